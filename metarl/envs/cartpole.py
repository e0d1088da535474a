"""The cart and pole of Barto, Sutton and Anderson (1983), as Gymnasium's CartPole-v1 has it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np
from annotated_types import Interval
from gymnasium.spaces import Box, Discrete

from metarl.jit import compiled
from metarl.protocols import Task
from metarl.ranges import Count, NonNegative, Positive
from metarl.streams import Stream, uniform


@compiled
class CartpoleWorld(NamedTuple):
    bodies: np.ndarray  # the task: half the pole's length, its mass, the cart's mass, and gravity
    states: np.ndarray  # position, velocity, angle from upright, and angular speed
    force: float
    dt: float
    track: float
    fall_angle: float  # radians

    def reset(self, slot: int, rng: Stream) -> tuple[float, float, float, float]:
        for index in range(4):
            self.states[slot, index] = 0.1 * uniform(rng) - 0.05
        return self.observe(slot)

    def step(self, slot: int, action: int, rng: Stream) -> tuple[Any, float, bool, bool]:
        """By explicit Euler. Action 0 pushes left and 1 right."""
        length, pole_mass = self.bodies[slot, 0], self.bodies[slot, 1]
        mass, gravity = pole_mass + self.bodies[slot, 2], self.bodies[slot, 3]
        _, velocity, angle, spin = self.observe(slot)
        sine, cosine, moment = math.sin(angle), math.cos(angle), pole_mass * length
        push = ((2 * action - 1) * self.force + moment * spin**2 * sine) / mass
        inertia = length * (4 / 3 - pole_mass * cosine**2 / mass)
        angular_acceleration = (gravity * sine - cosine * push) / inertia
        acceleration = push - moment * angular_acceleration * cosine / mass
        self.states[slot, 0] += self.dt * velocity
        self.states[slot, 1] += self.dt * acceleration
        self.states[slot, 2] += self.dt * spin
        self.states[slot, 3] += self.dt * angular_acceleration
        return self.observe(slot), 1.0, self.failed(slot), False

    def success(self, slot: int) -> float:
        return 0.0 if self.failed(slot) else 1.0

    def failed(self, slot: int) -> bool:
        position, angle = self.states[slot, 0], self.states[slot, 2]
        return abs(position) > self.track or abs(angle) > self.fall_angle

    def observe(self, slot: int) -> tuple[float, float, float, float]:
        states = self.states
        return states[slot, 0], states[slot, 1], states[slot, 2], states[slot, 3]


@dataclass(frozen=True)
class Cartpole:
    max_steps: Count
    dt: Positive
    force: Positive
    track: Positive
    fall_angle: Annotated[float, Interval(gt=0, le=180)]
    evaluation_starts: Annotated[int, Interval(ge=1, le=1000)]

    task_parameters: ClassVar = {
        "length": Positive,
        "pole_mass": Positive,
        "cart_mass": Positive,
        "gravity": NonNegative,
    }
    columns: ClassVar = ("eval_return", "success")

    @property
    def observation_space(self) -> Box:
        limits = [2 * self.track, np.inf, 2 * math.radians(self.fall_angle), np.inf]
        high = np.array(limits, np.float32)
        return Box(-high, high)

    @property
    def action_space(self) -> Discrete:
        return Discrete(2)

    def world(self, tasks: Sequence[Task], changed: bool, evaluating: bool) -> CartpoleWorld:
        bodies = np.array([[task[name] for name in self.task_parameters] for task in tasks], float)
        limits = self.track, math.radians(self.fall_angle)
        return CartpoleWorld(bodies, np.zeros((len(tasks), 4)), self.force, self.dt, *limits)
