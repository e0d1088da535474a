"""The policy for few states and actions: one network scores each action from its own features."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor

from metarl.deep.data import Steering, Timestep, Trial
from metarl.deep.networks import Networks, descend
from metarl.meta.context.table import ACTION_FEATURES, SHARED_FEATURES
from metarl.meta.trial_agent import TrialAgent

SHARPNESS = 10  # of the first policy, which follows the plan
CRITIC_WIDTH = 32


@dataclass(frozen=True)
class Scorer(TrialAgent):
    @property
    def extras_size(self) -> int:
        return super().extras_size + 1

    @property
    def working_size(self) -> int:
        return 4 * sum(self.hidden) * self.spaces.actions // self.minibatches

    def networks(self, observations: int, actions: int) -> dict[str, tuple[int, ...]]:
        states, features = self.spaces.states, SHARED_FEATURES + ACTION_FEATURES
        return {
            "actor": (features, *self.hidden, 1),
            "habit": (states, actions),
            "critic": (states + features, CRITIC_WIDTH, 1),
        }

    def initial_weights(
        self, name: str, sizes: tuple[int, ...], rng: np.random.Generator
    ) -> np.ndarray:
        return super().initial_weights(name, sizes, rng) * (name != "habit")

    def _split(self, observation: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        states, actions = self.spaces.states, self.spaces.actions
        state, shared = (
            observation[..., :states],
            observation[..., states : states + SHARED_FEATURES],
        )
        each = observation[..., states + SHARED_FEATURES :].unflatten(-1, (-1, actions)).mT
        return state, shared, each

    def scores(self, nets: Any, observation: Tensor) -> Tensor:
        """The plan's value, a learned correction, and a habit for each state."""
        state, shared, each = self._split(observation)
        learned = nets["actor"](shared[..., None, :].expand(-1, -1, self.spaces.actions, -1), each)
        return SHARPNESS * (each[..., 0] + learned[..., 0]) + nets["habit"](state)

    def _value(self, nets: Any, observation: Tensor, scores: Tensor) -> Tensor:
        """A rate for the rest of the trial, from the actions that the policy is likely to take."""
        state, shared, each = self._split(observation)
        likely = (scores.detach().softmax(-1)[..., None] * each).sum(-2)
        return (1 - shared[..., :1]) * nets["critic"](state, shared, likely)

    def act(
        self, nets: Networks, memory: Tensor, timestep: Timestep, noise: Tensor, steering: Steering
    ) -> tuple[Tensor, ...]:
        scores = self.scores(nets, timestep.observation)
        sampled = self.sample(nets, scores, noise, steering.temperature)
        return *sampled, self._value(nets, timestep.observation, scores)

    def act_greedily(self, nets: Networks, memory: Tensor, timestep: Timestep) -> Tensor:
        return self.scores(nets, timestep.observation)

    def update(self, nets: Networks, batch: Trial, steering: Steering) -> None:  # type: ignore[override]
        trained = {name: net.trainable() for name, net in nets.items()}
        scores = self.scores(trained, batch.observation)
        value = self._value(trained, batch.observation, scores)
        loss = self.trial_loss(trained, scores, value, batch, steering)
        rate = steering.learning_rate * (1 - batch.progress)
        descend([*trained.values()], loss, rate, self.max_gradient_norm)
