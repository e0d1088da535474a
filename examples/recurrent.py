"""A new kind of agent: REINFORCE with a recurrent policy, which learns from whole episodes."""

from dataclasses import dataclass

import torch
from torch import Tensor

from metarl.deep.agent import Agent
from metarl.deep.data import Steering, Timestep, Trajectory
from metarl.deep.experience import Episodes
from metarl.deep.networks import Networks, descend
from metarl.deep.policies import policy
from metarl.ranges import Count


@dataclass(frozen=True)
class Recurrent(Agent):
    envs: Count
    state_size: Count

    @property
    def experience(self) -> Episodes:
        return Episodes(self.envs)

    @property
    def memory_size(self) -> int:
        return self.state_size

    def networks(self, observations: int, actions: int) -> dict[str, tuple[int, ...]]:
        return {
            "cell": (observations + self.state_size, self.state_size),
            "actor": (self.state_size, *self.hidden, actions),
        }

    def act_greedily(self, nets: Networks, memory: Tensor, timestep: Timestep) -> Tensor:
        """The state is cleared at an episode's first step. Kept, it would last the whole task."""
        memory.copy_(nets["cell"](timestep.observation, memory * (1 - timestep.first)).tanh())
        return nets["actor"](memory)

    def act(
        self, nets: Networks, memory: Tensor, timestep: Timestep, noise: Tensor, steering: Steering
    ) -> tuple[Tensor]:
        output = self.act_greedily(nets, memory, timestep)
        return (policy(self.spaces, output, 0 * output, steering.temperature).sample(noise),)

    def update(self, nets: Networks, batch: Trajectory, steering: Steering) -> None:
        """Tensors are [1, envs, time, features]."""
        cell, actor = nets["cell"].trainable(), nets["actor"].trainable()
        states = [torch.zeros(1, self.envs, self.state_size, device=batch.mask.device)]
        for observation in batch.observation.unbind(2):
            states.append(cell(observation, states[-1]).tanh())
        output = actor(torch.stack(states[1:], dim=2))

        later = [0.0]
        for reward in reversed(batch.reward.unbind(2)):
            later.append(reward + steering.gamma * later[-1])
        returns = torch.stack(later[:0:-1], dim=2)
        advantage = (returns - returns.mean(dim=1, keepdim=True)) * batch.mask

        acting = policy(self.spaces, output, 0 * output, steering.temperature)
        loss = -advantage * acting.log_prob(batch.action)
        descend([cell, actor], loss, steering.learning_rate)
        steering.log(actor_loss=loss)
