"""How a learner with a replay meets its tasks: in short trials in training, and frozen at first."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from metarl.deep.binding import bind
from metarl.deep.encoding import Actions
from metarl.deep.vector_env import STARTING, Slots, VectorEnv
from metarl.jit import kernel
from metarl.meta.context.wrapper import BeliefWrapper
from metarl.streams import uniform


@kernel
def stray(
    slots: Slots, decoder: Actions, chance: np.ndarray, held: np.ndarray, ages: np.ndarray
) -> None:
    """By chance, take a random action, and hold it for over n steps with chance 1/(n + 1).

    This is the εz-greedy rule of Dabney, Ostrovski and Barreto (2021).
    """
    for member in range(len(held)):
        rng = slots.streams[member, 0]
        if slots.steps[member, 0] == 0 or uniform(rng) * (ages[member] + 1) < 1:
            ages[member] = 0
        if ages[member] == 0 and uniform(rng) >= chance[0]:
            continue
        if ages[member] == 0:
            decoder.randomise(held[member], rng)
        ages[member] += 1
        for index in range(held.shape[1]):
            slots.action[member, 0, index] = held[member, index]


class TrialWrapper(BeliefWrapper):
    def __init__(
        self, belief: Any, inner: VectorEnv, parameters: Sequence[Tensor], learning: Any
    ) -> None:
        super().__init__(belief, inner, parameters, learning)
        members, self._testing = len(inner.slots.budget), inner.setup.testing
        self._episodes, self._steps, ages = np.zeros((3, members), np.int64)
        self.straying = np.array([float(belief.strays and not self._testing)])
        held = np.zeros_like(inner.slots.action[:, 0])
        self._stray = bind(stray, inner.slots, self.decoder, self.straying, held, ages)

    def forget(self) -> None:
        super().forget()
        self._episodes[:] = self._steps[:] = 0
        self.slots.plasticity[:] = not (self._testing and self.belief.frozen_steps)

    def reset(self) -> None:
        if not self._testing:
            starting = self.slots.state[:, 0] == STARTING
            anew = torch.from_numpy(starting & (self._episodes % self.belief.trial_episodes == 0))
            for part in self.evidence:
                part[anew] = 0
            self._episodes += starting
        super().reset()

    def step(self) -> None:
        if self.straying[0]:
            self._stray.run()
        super().step()
        if self._testing and not self._learning:
            self._steps += self.slots.stepped[:, 0]
            self.slots.plasticity[:] = self._steps > self.belief.frozen_steps
