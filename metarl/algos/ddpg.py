"""Deep deterministic policy gradient (Lillicrap et al., 2016)."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from metarl.deep.learner import Batch, DeepLearner, Networks, Steering, fit_critics
from metarl.ranges import NonNegative, Positive


@dataclass(frozen=True)
class DDPG(DeepLearner):
    noise_theta: NonNegative
    noise_sigma: NonNegative
    noise_dt: Positive

    def networks(self, observations: int, actions: int) -> dict[str, tuple[int, ...]]:
        return {
            "actor": (observations, *self.hidden, actions),
            "critic": (observations + actions, *self.hidden, 1),
        }

    def greedy(self, nets: Networks, observation: Tensor) -> Tensor:
        return torch.tanh(nets["actor"](observation))

    def explore(
        self, nets: Networks, observation: Tensor, draw: Tensor, drift: Tensor, steering: Steering
    ) -> Tensor:
        """The greedy action plus an Ornstein-Uhlenbeck process."""
        drift *= 1 - self.noise_theta * self.noise_dt
        drift += self.noise_sigma * math.sqrt(self.noise_dt) * draw
        return (self.greedy(nets, observation) + steering.temperature * drift).clamp(-1, 1)

    def update_critic(self, nets: Networks, batch: Batch, steering: Steering) -> Tensor:
        next_action = torch.tanh(nets["actor"].target(batch.next_observation))
        next_value = nets["critic"].target(batch.next_observation, next_action)
        return fit_critics([nets["critic"]], batch, next_value, steering)

    def update_actor(self, nets: Networks, batch: Batch, steering: Steering) -> None:
        actor = nets["actor"].trainable()
        value = nets["critic"](batch.observation, torch.tanh(actor(batch.observation)))
        actor.descend(-value, steering.learning_rate)
        steering.log(actor_loss=-value)
        for network in nets.values():
            network.move_target(self.tau)
