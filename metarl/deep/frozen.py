"""Agents that adapt to a test task through their memory alone, with their weights fixed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch

from metarl.deep.bookkeeping import FROZEN
from metarl.deep.collector import Collector
from metarl.deep.networks import Architecture, Network
from metarl.deep.population import AgentPopulation, with_spaces
from metarl.protocols import Footprint, Parameters, Quota, Scalars, Setup, Task


@dataclass(frozen=True)
class Frozen:
    """The experience of an agent that stores nothing and makes no update."""

    envs: ClassVar = 1
    warmup_steps: ClassVar = 0
    period: ClassVar = 2**62
    samples_per_step: ClassVar = 0

    def capacity(self, steps: int, max_steps: int) -> int:
        return 0


class FrozenPopulation(AgentPopulation):
    """The members share one set of weights, which `restart` takes, perhaps with a state after it.

    Their `parameters` are those states: the memory, then the latest action and reward.
    """

    most_episodes = 0

    @staticmethod
    def footprint(setup: Setup, steps: int) -> Footprint:
        whole, size = (
            AgentPopulation.footprint(setup, steps),
            _state_size(with_spaces(setup).learner),
        )
        added = setup.augmentation.state_size if setup.augmentation else 0
        return whole._replace(
            parameter_bytes=4 * size,
            state_bytes=(32 * size + 4 * added) * (1 + setup.env.evaluation_starts),
            best_size=1024,
            episode_seconds=whole.episode_seconds / 5,
            shares_weights=True,
        )

    @property
    def parameters(self) -> Parameters:
        return np.hstack([self.collector.memory[:, 0].cpu().numpy(), *self._latest(self.collector)])

    def load(self, parameters: Parameters) -> None:
        shared = AgentPopulation.footprint(self.setup, 1).parameter_bytes // 4
        super().load(parameters[:1, :shared])
        self._start = parameters[:, shared:].copy()

    def assign(self, tasks: Sequence[Task], changed: bool) -> None:
        super().assign(tasks, changed)
        if self._start.size:
            self._recall(self.collector, self._start)

    def learn(self, quota: Quota) -> None:
        self.collector.collect(quota._replace(duration=0), FROZEN)
        played = self.collector.actors.tally["ended"] > 0
        self.rows["diverged"] = played & np.isnan(self.rows["total_reward"])

    def trial(self, quota: Quota) -> None:
        """Each begins with the memory that learning left."""
        left = self.parameters
        super().trial(quota)
        self._recall(self.collector, left)

    def evaluator(self) -> Collector:
        evaluator = super().evaluator()
        self._recall(evaluator, self.parameters)
        return evaluator

    def take_scalars(self) -> Scalars:
        return self._take_info()

    def _new_network(self, architecture: Architecture) -> Network:
        _, *state = Network.zeros(architecture, 1, self.setup.device)
        return Network(architecture, *(each.expand(self.size, -1) for each in state))

    def _new_tensor(self, size: int) -> torch.Tensor:
        return torch.zeros((1, size), device=self.setup.device).expand(self.size, -1)

    def _weights(self) -> list[torch.Tensor]:
        return [each[:1] for each in super()._weights()]

    def _latest(self, collector: Collector) -> tuple[np.ndarray, np.ndarray]:
        slots = collector.envs.slots
        return slots.action[:, 0, : self.setup.learner.spaces.actions], slots.signals[:, 0, :1]

    def _recall(self, collector: Collector, state: np.ndarray) -> None:
        slots, size = collector.envs.slots, self.setup.learner.memory_size
        collector.memory.copy_(torch.tensor(state[:, None, :size]))
        slots.action[..., : state.shape[1] - size - 1] = state[:, None, size:-1]
        slots.signals[..., :1] = state[:, None, -1:]


def _state_size(agent: Any) -> int:
    return agent.memory_size + agent.spaces.actions + 1
