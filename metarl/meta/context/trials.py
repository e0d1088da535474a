"""How a learner with a replay meets tasks: it strays in training, and in a test may learn."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from metarl.deep.binding import bind
from metarl.deep.encoding import Actions
from metarl.deep.vector_env import STARTING, Slots, VectorEnv
from metarl.jit import kernel
from metarl.meta.context.wrapper import BeliefWrapper
from metarl.streams import uniform

SPREAD = -2  # its place among the features


class Schedule(NamedTuple):
    trial_episodes: int
    strays: bool
    frozen_steps: int
    least_plasticity: float


class Detours(NamedTuple):
    chance: np.ndarray  # [1]; in the warm-up, which has no belief to go by, it is infinite
    searching: np.ndarray  # members that stray until the reward changes, if there is any chance
    sparse: np.ndarray  # members whose reward seldom changes; straying would only derail the others
    actions: np.ndarray
    ages: np.ndarray
    rewards: np.ndarray  # of the step before the latest


@kernel
def stray(slots: Slots, decoder: Actions, detours: Detours) -> None:
    """While the task is in doubt, now and then take a random action, and hold it.

    It lasts over n steps with chance 1/(n + 1): the εz-greedy rule of Dabney, Ostrovski and Barreto
    (2021). Doubt is the belief's spread or, in the warm-up, that the reward has not changed.
    """
    chance, ages = detours.chance[0], detours.ages
    for member in range(len(ages)):
        rng, reward = slots.streams[member, 0], slots.signals[member, 0, 0]
        flat, detours.rewards[member] = reward == detours.rewards[member], reward
        if detours.searching[member] and not flat and slots.steps[member, 0] > 1:
            detours.searching[member], ages[member] = False, 0
        if slots.steps[member, 0] == 0 or uniform(rng) * (ages[member] + 1) < 1:
            ages[member] = 0
        if ages[member] == 0:
            doubt = slots.observation[member, 0, SPREAD] * detours.sparse[member]
            own = 1 if detours.searching[member] else chance * doubt
            if not (flat if chance == math.inf else uniform(rng) < own):
                continue
            decoder.randomise(detours.actions[member], rng)
        ages[member] += 1
        for index in range(detours.actions.shape[1]):
            slots.action[member, 0, index] = detours.actions[member, index]


class TrialWrapper(BeliefWrapper):
    def __init__(
        self, belief: Any, inner: VectorEnv, parameters: Sequence[Tensor], learning: Any
    ) -> None:
        super().__init__(belief, inner, parameters, learning)
        members, self._testing = len(inner.slots.budget), inner.setup.testing
        self._schedule: Schedule = belief.schedule
        self._episodes, ages = np.zeros((2, members), np.int64)
        chance = np.array([math.inf if self._schedule.strays and not self._testing else 0.0])
        held, rewards = np.zeros_like(inner.slots.action[:, 0]), np.zeros(members, np.float32)
        searching, sparse = np.zeros((2, members), bool)
        self.detours = Detours(chance, searching, sparse, held, ages, rewards)
        self.hints = np.full(members, -1)  # the training task that a member is told it faces
        self._stray = bind(stray, self.slots, self.decoder, self.detours)

    def forget(self) -> None:
        super().forget()
        self._episodes[:] = 0

    def reset(self) -> None:
        for member in np.flatnonzero(self.slots.state[:, 0] == STARTING).tolist():
            if not self._testing and self._episodes[member] % self._schedule.trial_episodes == 0:
                for part in self.evidence:
                    part[member] = 0
                if (task := self.hints[member]) >= 0:
                    self.belief.suppose(self.parameters, self.evidence, member, task)
            elif self._testing and not self._learning:
                self.slots.plasticity[member] = self._plasticity(member)
            self._episodes[member] += 1
        self._shifted = bool(self.parameters[-1].any())
        super().reset()

    def step(self) -> None:
        if self.detours.chance[0]:
            self._stray.run()
        super().step()
        if self._shifted:
            self.slots.signals[..., :1] -= self.shift(self.slots.terminated[..., None])

    def shift(self, terminated: np.ndarray) -> np.ndarray:
        """An ending bears the offset of all the steps that it saves, so the best policy is kept."""
        offset = self.parameters[-1].sum(dim=1).cpu().numpy()[:, None, None]
        horizon = np.float32(1 / max(1 - self.inner.setup.learner.gamma, 1e-3))
        return offset * np.where(terminated, horizon, np.float32(1))

    def _plasticity(self, member: int) -> float:
        """On a task like the training tasks, there is little to learn and much to spoil."""
        _, seen = self.evidence
        if seen[member, 0] < self._schedule.frozen_steps:
            return 0.0
        novelty = self.belief.novelty(self.parameters, self.evidence, member)
        return min(max(novelty - 1, self._schedule.least_plasticity), 1.0)
