"""Averaging the scalars that learning offers over stretches, each a row of updates.csv."""

import numpy as np

from metarl.control import STEERED
from metarl.protocols import Population, Quota
from metarl.trainer.records import Records

SHARE = 0.1  # a stretch is whole rounds, with at least this share of the episodes before it


class Stretches:
    def __init__(
        self, population: Population, steps: np.ndarray, first_episodes: np.ndarray
    ) -> None:
        self._population, self._steps, self._last = population, steps, steps.copy()
        self._first, self._ends = first_episodes, first_episodes + 1
        self._sums: dict[str, np.ndarray] = {}
        fields = population.controls.dtype
        self._memory = [x for x in fields.names or () if x not in STEERED and not fields[x].shape]

    def note(self, records: Records, labels: np.ndarray, quota: Quota, playing: np.ndarray) -> None:
        """Add the latest round. The controller's memory is taken as it is at a stretch's end."""
        for name, offered in self._population.take_scalars().items():
            self._sums[name] = self._sums.get(name, 0) + offered
        if not (self._sums or self._memory):
            return
        ended = ((quota.next_episode >= self._ends) | ~playing) & (self._steps > self._last)
        if not ended.any():
            return
        steps, controls = self._steps[ended], self._population.controls.view(np.ndarray)
        scalars = {f"control_{name}": controls[name][ended] for name in self._memory}
        for name, sums in self._sums.items():
            with np.errstate(invalid="ignore"):
                scalars[name], sums[ended] = sums[ended, 0] / sums[ended, 1], 0
        counts = quota.next_episode[ended] - 1, steps, self._population.updates[ended]
        records.append_scalars(labels[ended], counts, scalars)
        following = quota.next_episode[ended]
        self._last[ended] = steps
        self._ends[ended] = following + np.ceil(SHARE * (following - self._first[ended]))
