"""Which tasks a run meets: drawn for meta-training, listed for testing, changed in mid-run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from metarl.protocols import Task
from metarl.streams import key_of


@dataclass(frozen=True)
class TaskFamily:
    nominal: Task  # for the parameters that nothing else sets
    train_ranges: Mapping[str, Sequence[float]]
    test_values: Mapping[str, Sequence[Any]]
    change_episode: int | None
    changes: Task

    def training_task(self, seed: int, draw: int | None) -> Task:
        """A seed's `draw`-th task, or the middle one. A range of ints gives ints."""
        task = dict(self.nominal)
        for name, (low, high) in self.train_ranges.items():
            rng = np.random.default_rng(key_of(seed, "task", draw, name))
            if isinstance(low, int) and isinstance(high, int):
                middle, drawn = (low + high) // 2, int(rng.integers(low, high, endpoint=True))
                task[name] = middle if draw is None else drawn
            else:
                task[name] = (low + high) / 2 if draw is None else float(rng.uniform(low, high))
        return task

    def test_tasks(self) -> list[Task]:
        """Every combination of the listed values."""
        names = list(self.test_values)
        combinations = product(*self.test_values.values())
        return [
            {**self.nominal, **dict(zip(names, values, strict=True))} for values in combinations
        ]

    def changed(self, task: Task) -> Task:
        return {**task, **self.changes}
