"""The inverted pendulum of Kobayashi et al. (2009), section 4.2: stay upright, seeing only θ."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import numpy as np
from annotated_types import Interval
from gymnasium.spaces import Discrete

from metarl.jit import compiled, inline
from metarl.protocols import Task
from metarl.ranges import Count, NonNegative, Positive
from metarl.streams import Stream

Degrees = Annotated[float, Interval(gt=0, le=180)]
SEMI_IMPLICIT, EULER, RUNGE_KUTTA = range(3)
INTEGRATORS = {"semi_implicit": SEMI_IMPLICIT, "euler": EULER, "runge_kutta": RUNGE_KUTTA}
_ROD = np.dtype(
    [(name, float) for name in ("weight_moment", "friction", "inertia", "angle", "speed", "widest")]
)


@inline
def speed_change(rod: Any, angle: float, speed: float, torque: float, dt: float) -> float:
    """Eq. 18's acceleration, times dt."""
    moment = rod.weight_moment * math.sin(angle) - rod.friction * speed + torque
    return moment * (dt / rod.inertia)


@inline
def advance(rod: Any, torque: float, dt: float, integrator: int) -> None:
    angle, speed = rod.angle, rod.speed
    k1 = speed_change(rod, angle, speed, torque, dt)
    if integrator == RUNGE_KUTTA:
        k2 = speed_change(rod, angle + speed * dt / 2, speed + k1 / 2, torque, dt)
        k3 = speed_change(rod, angle + (speed + k1 / 2) * dt / 2, speed + k2 / 2, torque, dt)
        k4 = speed_change(rod, angle + (speed + k2 / 2) * dt, speed + k3, torque, dt)
        rod.speed += (k1 + 2 * k2 + 2 * k3 + k4) / 6
        rod.angle += (speed + (k1 + k2 + k3) / 6) * dt
    else:
        rod.speed += k1
        rod.angle += (speed if integrator == EULER else rod.speed) * dt


@compiled
class BalanceWorld(NamedTuple):
    rods: np.ndarray
    torque: float
    torque_cost: float
    dt: float
    success_angle: float  # radians
    fall_angle: float
    bins: int
    integrator: int
    fall_cost: float
    terminal_fall: bool

    def reset(self, slot: int, rng: Stream) -> int:
        rod = self.rods[slot]
        rod.angle = rod.speed = rod.widest = 0.0
        return self.observe(0.0)

    def step(self, slot: int, action: int, rng: Stream) -> tuple[int, float, bool, bool]:
        """Eq. 18 and 19. Action 0 pushes one way and 1 the other."""
        rod, torque = self.rods[slot], (2 * action - 1) * self.torque
        advance(rod, torque, self.dt, self.integrator)
        rod.widest = max(rod.widest, abs(rod.angle))
        reward = math.cos(rod.angle) - self.torque_cost * torque**2
        observation = self.observe(rod.angle)
        if abs(rod.angle) > self.fall_angle:
            return observation, reward - self.fall_cost, self.terminal_fall, not self.terminal_fall
        return observation, reward, False, False

    def success(self, slot: int) -> float:
        return 1.0 if self.rods[slot].widest <= self.success_angle else 0.0

    def observe(self, angle: float) -> int:
        bins_from_centre = angle * (self.bins / (2 * self.fall_angle))
        return min(max(math.floor(bins_from_centre + self.bins / 2), 0), self.bins - 1)


@dataclass(frozen=True)
class Balance:
    max_steps: Count
    dt: Positive
    torque: Positive
    torque_cost: NonNegative
    success_angle: Degrees
    fall_angle: Degrees
    bins: Annotated[int, Interval(ge=1, le=1_000_000)]
    gravity_sign: Literal[1, -1]
    # A stored run may lack these keys
    integrator: Literal["semi_implicit", "euler", "runge_kutta"] = "semi_implicit"
    fall_cost: NonNegative = 0.0
    terminal_fall: bool = True

    task_parameters: ClassVar = {
        "length": Positive,
        "mass": Positive,
        "gravity": NonNegative,
        "friction": NonNegative,
    }
    columns: ClassVar = ("eval_return", "success")
    evaluation_starts: ClassVar = 1

    @property
    def observation_space(self) -> Discrete:
        return Discrete(self.bins)

    @property
    def action_space(self) -> Discrete:
        return Discrete(2)

    def world(self, tasks: Sequence[Task], changed: bool, evaluating: bool) -> BalanceWorld:
        length, mass, gravity, friction = (
            np.array([task[name] for task in tasks], float) for name in self.task_parameters
        )
        rods = np.zeros(len(tasks), _ROD).view(np.recarray)
        rods.weight_moment = self.gravity_sign * mass * gravity * length
        rods.friction, rods.inertia = friction, mass * length**2
        success, fall = math.radians(self.success_angle), math.radians(self.fall_angle)
        reading = self.bins, INTEGRATORS[self.integrator], self.fall_cost, self.terminal_fall
        return BalanceWorld(rods, self.torque, self.torque_cost, self.dt, success, fall, *reading)
