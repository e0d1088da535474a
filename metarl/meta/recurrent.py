"""What RL² and VariBAD share: PPO on whole trials, with a GRU that reads each step of the task."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar

import numpy as np
import torch
from annotated_types import Interval
from torch import Tensor

from metarl.algos.ppo import PPO
from metarl.deep.agent import Width
from metarl.deep.data import Steering, Timestep, Trial
from metarl.deep.gru import gru, gru_cell, state_weights
from metarl.deep.networks import Networks, Trainable
from metarl.errors import UserError
from metarl.meta.budget import batch_lessons
from metarl.meta.fixed import Fixed
from metarl.meta.trial_agent import IDLE_KEYS, TrialAgent, longer_test
from metarl.protocols import Lesson, Parameters, Population, Setup, TaskBatch
from metarl.ranges import Count, CountOrZero, NonNegative


@dataclass
class Recurrent:
    """The initialiser. A subclass names its agent."""

    steps: Count
    task_batch: Annotated[int, Interval(ge=2, le=4096)]
    episodes_per_task: Count
    hidden_size: Width
    most_pairs: CountOrZero
    gaussian_entropy_share: NonNegative
    max_steps: int = field(default=0, init=False)

    agent_class: ClassVar[type["RecurrentAgent"]]
    idle_keys: ClassVar = IDLE_KEYS

    def prepare(self, setup: Setup, train_ranges: Mapping[str, Any]) -> Setup:
        name = type(self).__name__.lower()
        if type(setup.learner) is not PPO:
            raise UserError(f"meta={name} learns by PPO; use algo=ppo")
        if not isinstance(setup.controller, Fixed):
            raise UserError(
                f"meta={name} makes no updates on a test task for a controller to steer"
            )
        self.max_steps = setup.env.max_steps
        return setup

    @property
    def trial_episodes(self) -> int:
        return self.episodes_per_task

    def notices(self, test_episodes: int) -> list[str]:
        return longer_test(test_episodes, self, "episodes_per_task")

    def agent(self, learner: PPO, testing: bool) -> "RecurrentAgent":
        return self.agent_class.of(learner, self, testing)

    def lessons(self) -> list[Lesson]:
        batch = TaskBatch(self.task_batch, self.episodes_per_task)
        return batch_lessons(self.steps, batch, self.max_steps)

    def update(
        self, initialisation: Parameters, learners: Population, lesson: Lesson
    ) -> Parameters:
        return learners.parameters


@dataclass(frozen=True)
class RecurrentAgent(TrialAgent):
    """A subclass has `decide`, which gives the policy and the value from the GRU's state."""

    @property
    def states(self) -> int:
        """How many there are, if so few that each pair of a state and an action is an input."""
        observations, actions, choices, states = self.spaces
        few = choices and states == observations and states * actions <= self.method.most_pairs
        return states if few and states > 1 else 0

    @property
    def input_size(self) -> int:
        observations, actions, *_ = self.spaces
        return observations + 2 + (2 * self.states or 2) * actions

    @property
    def memory_size(self) -> int:
        return self.method.hidden_size + self.states

    @property
    def extras_size(self) -> int:
        """PPO's, the GRU's inputs, what `decide` keeps, and the value."""
        return super().extras_size + self.input_size + self.kept_size + 1

    @property
    def working_size(self) -> int:
        return (16 * self.method.hidden_size + 4 * self.extras_size) // self.minibatches

    @property
    def kept_size(self) -> int:
        return 0

    def networks(self, observations: int, actions: int) -> dict[str, tuple[int, ...]]:
        size = self.method.hidden_size
        sizes: dict[str, tuple[int, ...]] = {
            "input": (self.input_size, 3 * size),
            "state": (size, 3 * size),
        }
        return sizes if self.spaces.choices else sizes | {"log_std": (0, actions)}

    def initial_weights(
        self, name: str, sizes: tuple[int, ...], rng: np.random.Generator
    ) -> np.ndarray:
        if name == "state":
            horizon = self.method.episodes_per_task * self.method.max_steps
            return state_weights(sizes[0], horizon, rng)
        return super().initial_weights(name, sizes, rng)

    def decide(self, nets: Any, state: Tensor, observation: Tensor) -> tuple[Tensor, ...]:
        """The policy's logits or means, anything to keep for the update, and the value."""
        raise NotImplementedError

    def remember(self, nets: Networks, memory: Tensor, timestep: Timestep) -> tuple[Tensor, Tensor]:
        """The GRU's inputs, and its state after them. Nothing clears it between episodes."""
        observation, action, reward, first = timestep
        size, taken = self.method.hidden_size, action.clamp(-1, 1)
        if self.states:
            taken = (memory[..., size:, None] * taken[..., None, :]).flatten(-2)
        inputs = torch.cat([observation, first, reward, taken, taken * reward], dim=-1)
        state = memory[..., :size]
        state = gru_cell(nets["input"](inputs), nets["state"](state), state)
        memory.copy_(torch.cat([state, observation], dim=-1) if self.states else state)
        return inputs, state

    def act(
        self, nets: Networks, memory: Tensor, timestep: Timestep, noise: Tensor, steering: Steering
    ) -> tuple[Tensor, ...]:
        inputs, state = self.remember(nets, memory, timestep)
        output, *kept = self.decide(nets, state, timestep.observation)
        return *self.sample(nets, output, noise, steering.temperature), inputs, *kept

    def act_greedily(self, nets: Networks, memory: Tensor, timestep: Timestep) -> Tensor:
        return self.decide(nets, self.remember(nets, memory, timestep)[1], timestep.observation)[0]

    def unroll(self, trained: Mapping[str, Trainable], batch: Trial) -> Tensor:
        """The GRU's state at each step, from a blank one."""
        start, envs = super().extras_size, self.method.task_batch // self.minibatches
        inputs = batch.extras[..., start : start + self.input_size].unflatten(1, (-1, envs))
        blank = inputs.new_zeros(1, envs, self.method.hidden_size)
        layers = trained["input"].layers[0], trained["state"].layers[0]
        return gru(inputs, blank, *layers).flatten(1, 2)
