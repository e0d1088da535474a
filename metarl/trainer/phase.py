"""A phase: a population's consecutive episodes of one kind, each member on its own task."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from metarl.jit import kernel
from metarl.protocols import UNLIMITED, Population, Quota, Rows, Task
from metarl.store.rows import blank_rows
from metarl.streams import Keys, derive, key_of
from metarl.trainer.records import Label, Records
from metarl.trainer.stretches import Stretches


def evaluation_keys(seeds: Sequence[int]) -> Keys:
    """By the seed alone, so that under one seed all methods are evaluated from the same starts."""
    return np.array([key_of(seed, "evaluation") for seed in seeds], np.uint64)


class Counters(NamedTuple):
    """What each member has spent so far, and whether it has diverged."""

    steps: np.ndarray
    diverged: np.ndarray

    @classmethod
    def zeros(cls, members: int) -> "Counters":
        return cls(np.zeros(members, np.int64), np.zeros(members, bool))


class _Ledger(NamedTuple):
    label_ids: np.ndarray
    playing: np.ndarray
    due: np.ndarray  # the members to evaluate
    last: np.ndarray  # the place in `rows` of each member's latest
    rows: Rows  # of the latest round


class Phase:
    """Plays the episodes that it is allowed, until each member has taken `steps` steps.

    With `evaluate_every`, it evaluates after the rounds that pass a multiple of so many steps, and
    after the last; 0 is after every round.
    """

    def __init__(
        self,
        population: Population,
        labels: Sequence[Label],
        keys: Keys,
        counters: Counters,
        records: Records,
        steps: int | None = None,
        episodes_before: int | np.ndarray = 0,
        evaluate_every: int | None = None,
        duration: int = 0,
        final: bool = True,
    ) -> None:
        self.population, self.counters, self.records = population, counters, records
        size, self._steps = len(labels), steps
        firsts, budget = np.full(size, episodes_before + 1), np.full(size, steps or UNLIMITED)
        self.quota = Quota(keys, firsts, np.zeros(size, np.int64), budget, duration, final)
        self._evaluate_every, self._first = evaluate_every, firsts.copy()
        self._evaluation_keys = evaluation_keys([label.seed for label in labels])
        self._frozen = labels[0].phase == "evaluate"
        places, flags = np.zeros(size, np.int64), np.zeros(size, bool)
        rows = blank_rows(len(population.rows))
        self._ledger = _Ledger(places, flags, flags.copy(), places.copy(), rows)
        self._stretches = Stretches(population, counters.steps, self._first)
        sources, every = (population.rows, population.updates), evaluate_every or 0
        self._tally = _tally.bind(*sources, self.quota, counters, self._ledger, every)
        self.labels: Sequence[Label] = ()
        self.relabel(labels, changed=False)

    def relabel(self, labels: Sequence[Label], changed: bool) -> None:
        ids = self._ledger.label_ids
        self.labels, ids[:] = labels, self.records.register(labels, ids if self.labels else None)
        if not self._frozen:  # trials stay in the world where learning ended
            self.assign([label.task for label in labels], changed)

    def assign(self, tasks: list[Task], changed: bool) -> None:
        self.population.assign(tasks, changed)

    def allow(self, episodes: int) -> None:
        """So many more for each member that can go on."""
        able = ~self.counters.diverged & (self.quota.steps > 0)
        self.quota.episodes[:], self._ledger.playing[:] = able * episodes, able * episodes > 0

    @property
    def finished(self) -> bool:
        return not self._ledger.playing.any()

    @property
    def can_go_on(self) -> bool:
        return bool((~self.counters.diverged & (self.quota.steps > 0)).any())

    def fraction(self, episodes: int) -> float:
        """Of its steps, or of so many episodes."""
        by_episodes = (self.quota.next_episode - self._first).mean() / max(episodes, 1)
        return 1 - self.quota.steps.mean() / self._steps if self._steps else by_episodes

    def record_start(self) -> None:
        """Row 0, which shows the policy before any step on the task."""
        ledger, rows = self._ledger, blank_rows(len(self.labels))
        rows["label"], ledger.last[:], ledger.due[:] = ledger.label_ids, range(len(rows)), True
        self._record(rows)

    def warm_up(self, steps: int) -> int:
        budget = np.where(self.counters.diverged, 0, steps)
        keys = derive(derive(self.quota.keys, self._first - 1), 0)
        self.population.warm_up(keys, budget)
        self.counters.steps[:] += budget
        return int(budget.sum())

    def play(self) -> Rows:
        """One round. Returns the rows of its episodes, which the next round overwrites."""
        (self.population.trial if self._frozen else self.population.learn)(self.quota)
        ledger = self._ledger
        rows = ledger.rows[: self._tally.run()]
        if not self._frozen:
            self._stretches.note(self.records, ledger.label_ids, self.quota, ledger.playing)
        self._record(rows)
        return rows

    def record_scalars(self, scalars: Mapping[str, np.ndarray]) -> None:
        """A row of updates.csv for each member, as things stand."""
        if scalars:
            ids, counts = self._ledger.label_ids, (self.counters.steps, self.population.updates)
            values = {name: np.broadcast_to(each, ids.shape) for name, each in scalars.items()}
            self.records.append_scalars(ids, (self.quota.next_episode - 1, *counts), values)

    def _record(self, rows: Rows) -> None:
        if self._evaluate_every is not None and (due := self._ledger.due).any():
            for name, values in self.population.evaluate(self._evaluation_keys, due).items():
                rows[name][self._ledger.last[due]] = values[due]
        self.records.append(rows)


@kernel
def _tally(
    played: Rows, updates: np.ndarray, quota: Quota, counters: Counters, ledger: _Ledger, every: int
) -> int:
    """Copy the round's rows to the ledger, and take them from the quota. Returns their number."""
    room, count = len(played) // len(updates), 0
    for member in range(len(updates)):
        before, ledger.due[member] = counters.steps[member], False
        reached = learned = 0
        for index in range(member * room, (member + 1) * room):
            if not played[index].steps:
                break
            ledger.rows[count] = played[index]
            ledger.last[member] = count
            row = ledger.rows[count]
            row.label, row.episode = ledger.label_ids[member], quota.next_episode[member]
            # An episode that ended before one that started earlier counts as ending with that.
            reached, learned = max(reached, row.env_steps, row.steps), max(learned, row.updates)
            row.env_steps, row.updates = before + reached, learned
            row.eval_return = row.greedy_steps = np.nan
            quota.next_episode[member] += 1
            quota.episodes[member] -= 1
            quota.steps[member] -= row.steps
            counters.steps[member] += row.steps
            counters.diverged[member] = row.diverged > 0
            count += 1
        after = counters.steps[member]
        if after > before:
            latest = ledger.rows[ledger.last[member]]
            latest.updates = updates[member]
            if counters.diverged[member] or quota.steps[member] == 0:
                quota.episodes[member] = 0
            ledger.playing[member] = quota.episodes[member] > 0
            passed = every == 0 or after // every > before // every
            ledger.due[member] = (passed or not ledger.playing[member]) and not counters.diverged[
                member
            ]
    return count
