"""The rows of a stage so far, and each seed's tables of them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from metarl.protocols import Rows, Task
from metarl.store.rows import MEANS, PHASES, ROW, Table

_COUNTS = ("episode", "env_steps", "updates")
_OWN = ("seed", "phase", "task", "tasks_seen")
_LAST = ("eval_return", "greedy_steps", "success", "updates", *MEANS, "diverged")


class Label(NamedTuple):
    """What a member's rows have in common."""

    seed: int
    phase: str
    number: int  # of the test task, or of the draw in meta-training
    tasks_seen: int
    task: Task


class Records:
    def __init__(self) -> None:
        self._labels: list[Label] = []
        self._first_ids: list[int] = []
        self._rows = bytearray()
        self._stretches = bytearray()  # the label and the counts of each
        self._scalars: dict[str, bytearray] = defaultdict(bytearray)  # pairs: a stretch, a value

    def register(self, labels: Sequence[Label], continuing: np.ndarray | None = None) -> np.ndarray:
        """The values for the `label` field of these members' rows.

        Members whose task changes are `continuing` earlier labels, which their rows must follow.
        """
        ids = np.arange(len(self._labels), len(self._labels) + len(labels))
        self._labels.extend(labels)
        self._first_ids.extend(ids if continuing is None else continuing)
        return ids

    def append(self, rows: Rows) -> None:
        self._rows += rows.tobytes()

    def append_scalars(
        self, labels: np.ndarray, counts: Sequence[np.ndarray], scalars: Mapping[str, np.ndarray]
    ) -> None:
        """`counts` holds the episode, env steps and updates at which each stretch ended."""
        numbers = len(self._stretches) // 32 + np.arange(len(labels))
        self._stretches += np.array([labels, *counts], np.int64).T.tobytes()
        for name, values in scalars.items():
            self._scalars[name] += np.array([numbers, values], float).T.tobytes()

    def episodes(self, optional: Sequence[str]) -> dict[int, Table]:
        """Each seed's table, with the columns that every run has and the `optional` ones."""
        rows, labels, tables = np.frombuffer(self._rows, ROW), self._labels, {}
        parameters = {
            name: np.fromiter((label.task.get(name) for label in labels), object, len(labels))
            for name in dict.fromkeys(name for label in labels for name in label.task)
        }
        for seed, indices, shared in self._by_seed(rows["label"]):
            own = rows[indices]
            tables[seed] = {
                **{name: shared[name] for name in ("seed", "phase")},
                **{"episode": own["episode"], "steps": own["steps"], "return": own["total_reward"]},
                **{"env_steps": own["env_steps"], "tasks_seen": shared["tasks_seen"]},
                "task": shared["task"],
                **{name: values[own["label"]] for name, values in parameters.items()},
                **{name: own[name] for name in (*optional, *MEANS, "diverged")},
            }
        return tables

    def updates(self) -> dict[int, Table]:
        """Each seed's table, with the columns that it was offered."""
        stretches, tables = np.frombuffer(self._stretches, np.int64).reshape(-1, 4), {}
        scalars = {name: np.full(len(stretches), np.nan) for name in sorted(self._scalars)}
        for name, column in scalars.items():
            numbers, values = np.frombuffer(self._scalars[name]).reshape(-1, 2).T
            column[numbers.astype(int)] = values
        for seed, indices, shared in self._by_seed(stretches[:, 0]):
            own = {name: x[indices] for name, x in scalars.items() if np.isfinite(x[indices]).any()}
            if own:
                offered = ~np.isnan([*own.values()]).all(axis=0)
                table = shared | dict(zip(_COUNTS, stretches[indices, 1:].T, strict=True))
                named = {f"{name}_" if name in table else name: own[name] for name in own}
                tables[seed] = {name: x[offered] for name, x in (table | named).items()}
        return tables

    def _by_seed(self, ids: np.ndarray) -> Iterator[tuple[int, np.ndarray, Table]]:
        """Each seed's places among the label `ids`, learner by learner, and its labels' columns."""
        if not len(ids):
            return
        seeds, phases, *numbers, _ = zip(*self._labels, strict=True)
        fields = np.array(seeds), np.array(phases, object), *map(np.array, numbers)
        keys = self._first_ids, [PHASES.index(phase) for phase in phases], seeds
        order = np.lexsort(keys).argsort()[ids].argsort(kind="stable")
        for indices in np.split(order, np.flatnonzero(np.diff(fields[0][ids[order]])) + 1):
            own = ids[indices]
            yield seeds[own[0]], indices, {n: x[own] for n, x in zip(_OWN, fields, strict=True)}


def join(first: Table, second: Table) -> Table:
    """The rows of both, with empty cells where one lacks a column."""
    if not (first and second):
        return first or second

    def column(table: Table, other: Table, name: str) -> np.ndarray:
        if name in table:
            return table[name]
        return np.full(len(table["seed"]), None if other[name].dtype == object else np.nan)

    names = list(first | second)
    if "return" in first:
        names.sort(key=lambda name: _LAST.index(name) if name in _LAST else -1)
    return {n: np.concatenate([column(first, second, n), column(second, first, n)]) for n in names}
