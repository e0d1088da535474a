"""The Python side of a world: an instance of the env in each slot, and the arrays they fill."""

import math
from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete

from metarl.envs.gym.conversion import action_reader, action_rows, observation_writer, place_of
from metarl.envs.gym.pool import EnvPool
from metarl.errors import UserError
from metarl.protocols import Task
from metarl.protocols.spaces import category_counts, first_categories


class Slots:
    def __init__(self, pool: EnvPool, tasks: Sequence[Task], success: str | None) -> None:
        self.pool, self.tasks, self.success = pool, tasks, success
        seen, count = pool.sample.observation_space, len(tasks)
        self.categories = np.column_stack([first_categories(seen), category_counts(seen)])
        discrete = isinstance(seen, Discrete)
        self.numbers = np.zeros((count, len(self.categories)), np.int64 if discrete else float)
        self.observations = self.numbers.reshape(count) if discrete else self.numbers
        self.actions = action_rows(pool.sample.action_space, count)
        self.outcome = np.zeros(4)  # reward, terminated, truncated, success
        self._write = observation_writer(seen, self.numbers, "observation")
        self._action = action_reader(pool.sample.action_space, self.actions)
        self._outcome = self.outcome.data
        self._envs: list[Any] = [None] * count
        self._endings: list[Any] = [None] * count

    def env(self, slot: int) -> gymnasium.Env:
        if self._envs[slot] is None:
            self._envs[slot] = self.pool.take(self.tasks[slot])
        return self._envs[slot]

    def reset(self, slot: int, seed: int) -> None:
        self._write(slot, self.env(slot).reset(seed=seed)[0])

    def step(self, slot: int, _: int) -> None:
        outcome = self._outcome
        result = self._endings[slot] = self._envs[slot].step(self._action(slot))
        observation, outcome[0], outcome[1], outcome[2], _ = result
        self._write(slot, observation)

    def judge(self, slot: int, _: int) -> None:
        *_, terminated, _, info = self._endings[slot]
        outcome = {**info, "terminated": terminated, "survived": not terminated}.get(self.success)
        self.outcome[3] = math.nan if outcome is None else bool(outcome)

    def refuse(self, slot: int, index: int) -> None:
        if index < 0:
            raise UserError(f"{self.pool.id} gave the reward {self.outcome[0]}")
        name, space = place_of(self.pool.sample.observation_space, index, "observation")
        number = self.numbers[slot, index]
        raise UserError(f"{self.pool.id} gave the {name} {number}, outside its {space}")

    def close(self) -> None:
        for task, env in zip(self.tasks, self._envs, strict=True):
            if env is not None:
                self.pool.put_back(task, env)

    def __reduce__(self) -> tuple[Any, ...]:
        return Slots, (self.pool, self.tasks, self.success)
