"""Stopping at once, yet with time for a checkpoint, and leaving no process behind."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from metarl.errors import INTERRUPTED

GRACE_SECONDS = 1.5
_STOPS = (signal.SIGINT, signal.SIGTERM)
os.register_at_fork(after_in_child=lambda: signal.set_wakeup_fd(-1))  # a child's stops are its own


@contextmanager
def handling_stops(handler: Callable[[int, Any], None]) -> Iterator[None]:
    """Handle Ctrl-C and SIGTERM, unless they are ignored or this is not the main thread."""
    main = threading.current_thread() is threading.main_thread()
    stops = [stop for stop in _STOPS if main and signal.getsignal(stop) != signal.SIG_IGN]
    before = {stop: signal.signal(stop, handler) for stop in stops}
    try:
        yield
    finally:
        for stop, previous in before.items():
            signal.signal(stop, previous)


@contextmanager
def deferred_stops() -> Iterator[list[int]]:
    """Yields a list that a stop is put in, to take effect when the block or the grace ends."""
    stops: list[int] = []
    if threading.current_thread() is not threading.main_thread():
        yield stops
        return
    overdue, ended = threading.Event(), threading.Event()

    def defer(stop: int, _: Any) -> None:
        stops.append(stop)
        # SIGTERM may come from both Slurm and the parent, but a second Ctrl-C is the user's.
        if overdue.is_set() or (len(stops) > 1 and stop == signal.SIGINT):
            raise KeyboardInterrupt

    signals, wakeup = os.pipe()
    os.set_blocking(wakeup, False)
    before = signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
    watchdog = threading.Thread(target=_insist, args=(signals, overdue, ended), daemon=True)
    watchdog.start()
    try:
        with handling_stops(defer):
            yield stops
    finally:
        ended.set()
        signal.set_wakeup_fd(before)
        os.write(wakeup, bytes([signal.SIGINT]))
        watchdog.join()
        os.close(signals)
        os.close(wakeup)
        if stops:
            signal.raise_signal(stops[0])


def _insist(signals: int, overdue: threading.Event, ended: threading.Event) -> None:
    """Python runs no handler until compiled code returns, but it writes each signal to a pipe."""
    while (stop := os.read(signals, 1)[0]) not in _STOPS:
        pass
    if ended.wait(GRACE_SECONDS):
        return
    overdue.set()
    os.kill(os.getpid(), stop)
    if ended.wait(GRACE_SECONDS):
        return
    if multiprocessing.parent_process() is None:
        if hasattr(sys, "ps1"):  # a notebook or prompt, whose variables would be lost
            os.read(signals, 4096)
            print("metarl: in a long episode; interrupt again to end Python", file=sys.stderr)
            while not ended.is_set() and os.read(signals, 1)[0] not in _STOPS:
                pass
            if ended.is_set():
                return
        print(INTERRUPTED, file=sys.stderr, flush=True)
    os._exit(128 + stop)


def become_worker(parent: int, linger: float = 0.0) -> None:
    """Leave quietly when told to stop, and when the parent has gone, however it went."""

    def leave(stop: int, _: Any) -> None:
        time.sleep(linger)
        os._exit(128 + stop)

    for stop in _STOPS:
        signal.signal(stop, leave)
    signal.signal(signal.SIGUSR2, signal.SIG_IGN)  # Slurm's warning, which the parent answers

    def follow_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(GRACE_SECONDS)
        os._exit(1)

    threading.Thread(target=follow_parent, daemon=True).start()


def stop_processes(processes: list[Any]) -> None:
    """Ask `multiprocessing` processes to stop, and kill those that outlast the grace."""
    deadline = time.monotonic() + GRACE_SECONDS
    try:
        for process in processes:
            process.terminate()
        for process in processes:
            process.join(max(0.01, deadline - time.monotonic()))
    finally:
        for process in processes:
            if process.is_alive():
                os.kill(process.pid, signal.SIGKILL)
                process.join()
