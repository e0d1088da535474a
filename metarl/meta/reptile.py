"""Reptile over all of a learner's parameters: Nguyen, Ngo and Chung (2018), Algorithm 2."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from metarl.errors import UserError
from metarl.protocols import Lesson, Parameters, Population, Setup
from metarl.ranges import Count, Fraction, TaskCount


def step_size(epsilon: float, task: int, tasks: int) -> float:
    """ε = ε₀(1 − i/N), with i counted from 1."""
    return epsilon * (1 - task / tasks)


def reptile_step(phi: Parameters, adapted: list[Parameters], epsilon: float) -> Parameters:
    """φ ← φ + ε·mean(φ̃ᵢ − φ), the batched update of section 1. With one task, Algorithm 1."""
    return phi + epsilon * sum((each - phi for each in adapted), np.zeros_like(phi)) / len(adapted)


@dataclass
class Reptile:
    tasks: TaskCount
    episodes_per_task: Count
    epsilon: Fraction
    task_batch: Count
    inner_updates: Count | None
    _adapted: list[Parameters] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        if self.task_batch >= self.tasks:
            raise UserError(
                f"meta.tasks={self.tasks} with meta.task_batch={self.task_batch} leaves one "
                "meta-update, and the last has ε = 0, so nothing is learned; raise meta.tasks"
            )

    def prepare(self, setup: Setup, train_ranges: Mapping[str, Any]) -> Setup:
        if (
            self.inner_updates
            and not setup.learner.population.footprint(setup, 1).updates_each_step
        ):
            raise UserError(
                "meta.inner_updates needs a learner that updates at every step; "
                "set meta.episodes_per_task instead"
            )
        return setup

    def lessons(self) -> list[Lesson]:
        return [
            Lesson(task, self.episodes_per_task, self._seen(task), steps=self.inner_updates)
            for task in range(1, self.tasks + 1)
        ]

    def update(
        self, initialisation: Parameters, learners: Population, lesson: Lesson
    ) -> Parameters:
        self._adapted.append(learners.parameters)
        if lesson.tasks_seen != lesson.task:  # the batch is not complete
            return initialisation
        adapted, self._adapted = self._adapted, []
        epsilon = step_size(self.epsilon, lesson.tasks_seen, self.tasks)
        return reptile_step(initialisation, adapted, epsilon)

    def _seen(self, task: int) -> int:
        return task if task == self.tasks else task - task % self.task_batch
