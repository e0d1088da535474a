"""A stint: a population's consecutive episodes in one phase, each member on its own task."""

from collections.abc import Sequence

import numpy as np

from metarl.protocols import Population, Rows
from metarl.store.rows import blank_rows
from metarl.streams import Keys, derive
from metarl.trainer.records import Label, Records


class Counters:
    """What each member has spent so far, and whether it has diverged."""

    def __init__(self, members: int) -> None:
        self.steps = np.zeros(members, np.int64)
        self.diverged = np.zeros(members, bool)


class Phase:
    """Ends after `episodes` episodes, or once each member has taken `steps` more steps."""

    def __init__(
        self,
        population: Population,
        labels: Sequence[Label],
        keys: Keys,
        tally: Counters,
        records: Records,
        episodes: int | None,
        steps: int | None = None,
        episodes_before: int = 0,
    ) -> None:
        self.population, self.keys, self.tally, self.records = population, keys, tally, records
        self.episode, self._first = episodes_before, episodes_before
        self._episodes, self._steps = episodes, steps
        self._budget = np.where(tally.diverged, 0, steps or np.iinfo(np.int64).max)
        self._frozen = labels[0].phase == "evaluate"
        self._label_ids: np.ndarray | None = None
        self.relabel(labels, changed=False)

    def relabel(self, labels: Sequence[Label], changed: bool) -> None:
        self.labels, self._label_ids = labels, self.records.register(labels, self._label_ids)
        if not self._frozen:  # trials stay in the world where learning ended
            self.population.assign([label.task for label in labels], changed)

    @property
    def finished(self) -> bool:
        return self.episode - self._first == self._episodes or not self._budget.any()

    @property
    def fraction(self) -> float:
        by_episodes = (self.episode - self._first) / self._episodes if self._episodes else 0.0
        return max(by_episodes, 1 - self._budget.mean() / self._steps if self._steps else 0.0)

    def record_start(self, evaluate: bool) -> None:
        """Row 0, which shows the policy before any step on the task."""
        self._record(blank_rows(len(self.labels)), self._budget > 0, evaluate)

    def warm_up(self, steps: int) -> int:
        budget = np.where(self.tally.diverged, 0, steps)
        self.population.warm_up(derive(derive(self.keys, self.episode), 0), budget)
        self.tally.steps += budget
        return int(budget.sum())

    def play(self, evaluate: bool) -> Rows:
        """One episode. Returns the rows of the members that took part."""
        self.episode += 1
        play = self.population.trial if self._frozen else self.population.learn
        playing = self._budget > 0
        rows = play(derive(self.keys, self.episode), self._budget)
        self.tally.steps += rows["steps"]
        self.tally.diverged |= rows["diverged"] > 0
        self._budget -= rows["steps"]
        self._budget[self.tally.diverged] = 0
        return self._record(rows, playing, evaluate)

    def _record(self, rows: Rows, playing: np.ndarray, evaluate: bool) -> Rows:
        if evaluate:
            self.population.evaluate(rows)
        rows["label"], rows["episode"] = self._label_ids, self.episode
        rows["env_steps"], rows["updates"] = self.tally.steps, self.population.updates
        rows = rows if playing.all() else rows[playing]
        self.records.append(rows)
        return rows
