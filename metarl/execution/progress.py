"""How far work has come, and showing it: a bar on a terminal, plain lines elsewhere."""

import math
import sys
import threading
import time
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

from tqdm import tqdm

from metarl.store.rows import PHASES

REPORT_SECONDS, QUIET_SECONDS, LINE_SECONDS = 0.2, 2.0, 15.0


class Report(NamedTuple):
    """Of one shard."""

    fraction: float = 0.0
    phase: int = 0  # its index in PHASES
    episode: int = 0
    mean_return: float = math.nan


class Progress(NamedTuple):
    """Of one plan. `episode` and `mean_return` are the latest that its workers have reported."""

    fraction: float
    seconds: float  # a guess at the whole of its work, to weigh plans against each other
    phase: str
    episode: int
    mean_return: float


Observer = Callable[[Sequence[Progress]], None]  # is shown one Progress for each job


class Board:
    """Gathers the reports of shards, each given as (job, seconds), and shows them job by job."""

    def __init__(
        self, shards: Sequence[tuple[int, float]], jobs: int, observers: Sequence[Observer]
    ) -> None:
        self._observers, self._due = observers, 0.0
        self._reports = [Report()] * len(shards)
        self._parts: list[dict[int, float]] = [{} for _ in range(jobs)]
        for index, (job, seconds) in enumerate(shards):
            self._parts[job][index] = seconds

    def post(self, shard: int, report: Report) -> None:
        self._reports[shard] = report
        if time.monotonic() >= self._due:
            self.show()

    def show(self) -> None:
        progress = [self._progress(shards) for shards in self._parts]
        for observer in self._observers:
            observer(progress)
        self._due = time.monotonic() + REPORT_SECONDS

    def _progress(self, shards: dict[int, float]) -> Progress:
        if not shards:
            return Progress(1.0, 0.0, PHASES[-1], 0, math.nan)
        total = sum(shards.values())
        done = sum(self._reports[index].fraction * seconds for index, seconds in shards.items())
        _, phase, episode, mean_return = self._reports[min(shards)]
        return Progress(done / total, total, PHASES[phase], episode, mean_return)


@cache
def announce(text: str) -> None:
    """Say something once, in place of the bar if there is one."""
    print("\r\x1b[K" * sys.stderr.isatty() + text, file=sys.stderr, flush=True)


class _Bar(tqdm):
    monitor_interval = 0  # its thread would keep workers from being forked


_Bar.set_lock(threading.RLock())  # the default is a semaphore, which a killed process leaks


class ProgressBar:
    def __init__(self, title: str) -> None:
        self._title, self._started = title, time.monotonic()
        self._next_line = self._started + LINE_SECONDS / 3
        self._origin: tuple[float, float] | None = None
        self._bar = _Bar(
            total=1.0,
            bar_format="{desc} {percentage:3.0f}%|{bar}|{postfix}",
            desc=title,
            delay=QUIET_SECONDS,
            leave=False,
            miniters=0,
            disable=not sys.stderr.isatty(),
        )

    def __call__(self, plans: Sequence[Progress]) -> None:
        now = time.monotonic()
        done = sum(p.fraction * p.seconds for p in plans) / (sum(p.seconds for p in plans) or 1)
        if self._origin is None and done > 0:  # start-up and compiling say nothing of the pace
            self._origin = now, done
        timing = f"{tqdm.format_interval(now - self._started)} so far"
        if self._origin and done > self._origin[1]:
            left = (1 - done) * (now - self._origin[0]) / (done - self._origin[1])
            timing += f", about {tqdm.format_interval(left)} left"
        if not self._bar.disable:
            self._bar.set_postfix_str(timing, refresh=False)
            self._bar.update(done - self._bar.n)
        elif now >= self._next_line:
            self._next_line = now + LINE_SECONDS
            print(f"{self._title}: {done:.0%}, {timing}", file=sys.stderr, flush=True)

    def close(self) -> None:
        self._bar.close()
