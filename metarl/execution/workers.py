"""Worker processes that share nothing, so that one may die without disturbing the others."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import Counter, deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection, wait
from typing import Any

from joblib.externals.loky.backend import get_context

from metarl.execution.interrupts import become_worker, stop_processes
from metarl.execution.progress import REPORT_SECONDS, Report
from metarl.execution.shard import Outcome, Shard, failure, portable, train_shard

ATTEMPTS = 2  # a worker may be killed by chance, but twice on one shard is the shard's doing
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class WorkerDied(ChildProcessError):
    pass


class Unpicklable:
    """A worker's word that it cannot rebuild the plan, whose env may be a notebook's own."""


Message = Report | Outcome | Unpicklable


class Workers:
    def __init__(self) -> None:
        self._processes: dict[Connection, Any] = {}

    def run(
        self, shards: Sequence[Shard], count: int, report: Callable[[int, Report], None]
    ) -> list[Outcome]:
        """Train the shards in order, on `count` workers or, with none, in this process."""
        if not count:
            return [train_shard(shard, partial(report, i)) for i, shard in enumerate(shards)]
        waiting, deaths = deque(range(len(shards))), Counter[int]()
        busy: dict[Connection, int] = {}
        outcomes = [Outcome()] * len(shards)
        while waiting or busy:
            while waiting and len(busy) < count:
                index = waiting.popleft()
                idle = next((each for each in self._processes if each not in busy), None)
                pipe = idle or self._start(shards[index])
                busy[pipe] = index
                with suppress(ConnectionError):  # its death is found below
                    pipe.send(shards[index])
            ready = wait(list(busy), REPORT_SECONDS)
            for pipe, index in list(busy.items()):
                message = self._receive(pipe, pipe in ready)
                if isinstance(message, Report):
                    report(index, message)
                elif isinstance(message, Outcome):
                    outcomes[busy.pop(pipe)] = Outcome(message.error) if deaths[index] else message
                elif isinstance(message, Unpicklable):
                    outcomes[busy.pop(pipe)] = train_shard(shards[index], partial(report, index))
                elif isinstance(message, WorkerDied):
                    deaths[busy.pop(pipe)] += 1
                    if deaths[index] < ATTEMPTS:
                        waiting.appendleft(index)
                    else:
                        outcomes[index] = failure(shards[index], message)
        return outcomes

    def close(self) -> None:
        processes, self._processes = self._processes, {}
        stop_processes(list(processes.values()))

    def _start(self, shard: Shard) -> Connection:
        pipe, far_end = multiprocessing.Pipe()
        work = {"target": _work, "args": (far_end, os.getpid()), "daemon": True}
        # A fork has its imports done and shares their memory, but breaks threads and CUDA.
        alone = sys.platform == "linux" and threading.active_count() == 1
        if alone and shard.plan.experiment.setup.device == "cpu":
            process = multiprocessing.get_context("fork").Process(**work)  # type: ignore[arg-type]
        else:
            process = get_context("loky").Process(**work, env=ONE_THREAD)
        process.start()
        far_end.close()
        self._processes[pipe] = process
        return pipe

    def _receive(self, pipe: Connection, ready: bool) -> Message | WorkerDied | None:
        process = self._processes[pipe]
        if ready:
            with suppress(EOFError, OSError):
                return pipe.recv()
        elif process.is_alive():  # if not, a child of the worker is holding the pipe open
            return None
        del self._processes[pipe]
        process.join()
        code = process.exitcode
        how = f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"
        hint = "; it may have run out of memory" * (code == -signal.SIGKILL)
        return WorkerDied(f"its process {how}{hint}")


def _work(pipe: Connection, parent: int) -> None:
    become_worker(parent)
    multiprocessing.current_process().daemon = False  # an env may start processes of its own
    while True:
        try:
            shard = pipe.recv()
            outcome = train_shard(shard, lambda report: _send(pipe, report))
        except (EOFError, ConnectionError, KeyboardInterrupt):
            return
        except Exception:
            _send(pipe, Unpicklable())
            continue
        sys.stdout.flush()
        _send(pipe, portable(outcome))


def _send(pipe: Connection, message: Message) -> None:
    with suppress(ConnectionError):  # the parent has gone, and a stop is on its way
        pipe.send(message)
