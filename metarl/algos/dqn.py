"""Deep Q-learning (Mnih et al., 2015) with the double estimator (van Hasselt et al., 2016).

An action of several parts is valued as the sum of a value for each, so the best is found by parts.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import huber_loss

from metarl.deep.agent import Agent, BatchSize
from metarl.deep.data import Batch, Steering, Timestep
from metarl.deep.experience import Replay
from metarl.deep.networks import Networks
from metarl.errors import UserError
from metarl.ranges import Count, CountOrZero, Fraction


@dataclass(frozen=True)
class DQN(Agent):
    batch_size: BatchSize
    warmup_steps: CountOrZero
    replay_size: Count
    target_period: Count
    n_step: Count
    final_epsilon: Fraction
    exploration_steps: Count

    @property
    def experience(self) -> Replay:
        sizes = self.replay_size, self.batch_size, self.warmup_steps
        return Replay(*sizes, delay=self.target_period, n_step=self.n_step)

    def check(self) -> None:
        if not self.spaces.choices:
            raise UserError("DQN needs discrete actions, and this env's are a Box; use sac or ppo")

    def networks(self, observations: int, actions: int) -> dict[str, tuple[int, ...]]:
        """The count that ε follows is a parameter, so that a meta-learned start keeps its ε."""
        return {"q": (observations, *self.hidden, actions), "updates": (0, 1)}

    def epsilon_greedy(self, values: Tensor, epsilon: Tensor | float) -> Tensor:
        """The probability of each choice. The best ones share theirs."""
        parts = []
        for part in values.split(self.spaces.choices, dim=-1):
            best = (part == part.amax(-1, keepdim=True)).float()
            share = best / best.sum(-1, keepdim=True)
            parts.append((1 - epsilon) * share + epsilon / part.shape[-1])
        return torch.cat(parts, dim=-1)

    def act(
        self, nets: Networks, memory: Tensor, timestep: Timestep, noise: Tensor, steering: Steering
    ) -> tuple[Tensor]:
        scheduled = 1 - nets["updates"].weights / self.exploration_steps
        epsilon = (steering.temperature * scheduled.clamp(self.final_epsilon, 1)).clamp(max=1)
        return (self.epsilon_greedy(nets["q"](timestep.observation), epsilon).log() + noise,)

    def act_greedily(self, nets: Networks, memory: Tensor, timestep: Timestep) -> Tensor:
        return nets["q"](timestep.observation)

    def update(self, nets: Networks, batch: Batch, steering: Steering) -> Tensor:
        best = self.epsilon_greedy(nets["q"](batch.next_observation), 0)
        next_value = (nets["q"].target(batch.next_observation) * best).sum(-1, keepdim=True)
        target = batch.reward + steering.gamma * next_value * (1 - batch.terminal)
        q = nets["q"].trainable()
        value = (q(batch.observation) * batch.action).sum(-1, keepdim=True)
        loss = huber_loss(value, target, reduction="none")
        q.descend(loss, steering.learning_rate)
        nets["updates"].weights.add_(1)
        steering.log(critic_loss=loss, value=value)
        return target - value.detach()

    def update_delayed(self, nets: Networks, batch: Batch, steering: Steering) -> None:
        nets["q"].target_weights.copy_(nets["q"].weights)
