"""The off-policy actor-critic kind of agent."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from metarl.deep.agent import Agent, BatchSize, Width
from metarl.deep.data import Batch, Steering, Timestep
from metarl.deep.experience import Replay
from metarl.deep.networks import Network, Networks
from metarl.errors import WrongLearner
from metarl.ranges import Count, CountOrZero, Fraction

__all__ = ["Batch", "DeepLearner", "Networks", "Steering", "Width", "fit_critics"]


@dataclass(frozen=True)
class DeepLearner(Agent):
    tau: Fraction
    batch_size: BatchSize
    warmup_steps: CountOrZero
    replay_size: Count
    policy_delay: Count

    noise_draws: ClassVar[int] = 0

    @abstractmethod
    def greedy(self, nets: Networks, observation: Tensor) -> Tensor:
        """The action with no exploration."""

    @abstractmethod
    def explore(
        self, nets: Networks, observation: Tensor, draw: Tensor, drift: Tensor, steering: Steering
    ) -> Tensor:
        """The action while learning.

        `draw` is a fresh standard normal. `drift` is 0 when an episode starts and keeps whatever
        is written to it, for noise that is correlated in time.
        """

    @abstractmethod
    def update_critic(self, nets: Networks, batch: Batch, steering: Steering) -> Tensor:
        """One step for the critics. Returns the TD errors."""

    @abstractmethod
    def update_actor(self, nets: Networks, batch: Batch, steering: Steering) -> None:
        """One step for the actor and the targets, after every `policy_delay` critic steps."""

    @property
    def experience(self) -> Replay:
        schedule = self.warmup_steps, self.policy_delay, self.noise_draws
        return Replay(self.replay_size, self.batch_size, *schedule)

    @property
    def memory_size(self) -> int:
        return self.spaces.actions

    @property
    def return_discount(self) -> float:
        """Their settings, such as SAC's first entropy weight, expect rewards near 1."""
        return 0.0

    def check(self) -> None:
        if self.spaces.choices:
            raise WrongLearner(
                f"{type(self).__name__} needs Box actions, and this env's are discrete; "
                "use algo=ppo or algo=dqn, or for finite observations algo=q_learning"
            )

    def act(
        self, nets: Networks, memory: Tensor, timestep: Timestep, noise: Tensor, steering: Steering
    ) -> tuple[Tensor, ...]:
        memory.copy_(torch.where(timestep.first > 0, 0.0, memory))
        return (self.explore(nets, timestep.observation, noise, memory, steering),)

    def act_greedily(self, nets: Networks, memory: Tensor, timestep: Timestep) -> Tensor:
        return self.greedy(nets, timestep.observation)

    def update(self, nets: Networks, batch: Batch, steering: Steering) -> Tensor:
        return self.update_critic(nets, batch, steering)

    def update_delayed(self, nets: Networks, batch: Batch, steering: Steering) -> None:
        self.update_actor(nets, batch, steering)


def td_target(batch: Batch, next_value: Tensor, steering: Steering) -> Tensor:
    return batch.reward + steering.gamma * (next_value * (1 - batch.terminal))


def fit_critics(
    critics: list[Network], batch: Batch, next_value: Tensor, steering: Steering
) -> Tensor:
    """Regress each critic on r + γ·V(s′), and return the first one's TD errors."""
    target = td_target(batch, next_value, steering)
    for network in reversed(critics):
        critic = network.trainable()
        value = critic(batch.observation, batch.action)
        error = target - value
        critic.descend(loss := error * error, steering.learning_rate)
    steering.log(critic_loss=loss, value=value)
    return error.detach()
