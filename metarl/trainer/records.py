"""The rows of a run so far, and each seed's table of them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from metarl.protocols import Rows, Task
from metarl.store.rows import MEANS, PHASES, ROW, Table


class Label(NamedTuple):
    """What a member's rows have in common."""

    seed: int
    phase: str
    tasks_seen: int
    task: Task


class Records:
    """The rows of a population's run so far."""

    def __init__(self) -> None:
        self._labels: list[Label] = []
        self._first_ids: list[int] = []
        self._rows = bytearray()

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

    def tables(self, optional: Sequence[str]) -> Iterator[tuple[int, Table]]:
        """Each seed's table, with the columns that every run has and the `optional` ones."""
        rows = np.frombuffer(self._rows, ROW)
        labels = self._labels
        shared = {
            "seed": np.array([label.seed for label in labels]),
            "phase": np.array([label.phase for label in labels], object),
            "tasks_seen": np.array([label.tasks_seen for label in labels]),
        }
        parameters = {
            name: np.array([label.task.get(name) for label in labels], object)
            for name in dict.fromkeys(name for label in labels for name in label.task)
        }
        phase_rank = np.array([PHASES.index(label.phase) for label in labels])
        label_rank = np.lexsort((np.array(self._first_ids), phase_rank, shared["seed"])).argsort()
        order = label_rank[rows["label"]].argsort(kind="stable")
        seed_of_row = shared["seed"][rows["label"][order]]
        for indices in np.split(order, np.flatnonzero(np.diff(seed_of_row)) + 1):
            own = rows[indices]
            label = own["label"]
            table = {
                "seed": shared["seed"][label],
                "phase": shared["phase"][label],
                "episode": own["episode"],
                "steps": own["steps"],
                "return": own["total_reward"],
                "env_steps": own["env_steps"],
                "tasks_seen": shared["tasks_seen"][label],
                **{name: values[label] for name, values in parameters.items()},
                **{name: own[name] for name in (*optional, *MEANS, "diverged")},
            }
            yield int(table["seed"][0]), table
