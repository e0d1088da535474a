"""Two plain Gymnasium families that were written only once the design of meta=context was fixed."""

import math
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete

Step = tuple[np.ndarray, float, bool, bool, dict[str, Any]]


class Dock(gymnasium.Env):
    """A cart is pushed left, not at all or right, and is paid only at an unseen dock."""

    def __init__(self, dock: float = 0.0) -> None:
        self.dock = dock
        self.observation_space, self.action_space = Box(-5, 5, (2,)), Discrete(3)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        self._position, self._speed = self.np_random.uniform(-0.5, 0.5), 0.0
        return np.array([self._position, self._speed], np.float32), {}

    def step(self, action: int) -> Step:
        self._speed = 0.8 * self._speed + 0.08 * (action - 1)
        self._position = min(max(self._position + self._speed, -5.0), 5.0)
        reward = 50.0 if abs(self._position - self.dock) < 0.4 else -2.0
        return np.array([self._position, self._speed], np.float32), reward, False, False, {}


class Boat(gymnasium.Env):
    """It must hold the origin in an unseen current, with its thrust turned by an unseen angle."""

    def __init__(self, turn: float = 0.0, current_x: float = 0.0, current_y: float = 0.0) -> None:
        self.turn, self.current_x, self.current_y = turn, current_x, current_y
        self.observation_space, self.action_space = Box(-np.inf, np.inf, (4,)), Box(-1, 1, (2,))

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        self._position: complex = complex(*self.np_random.uniform(-10, 10, 2))
        self._velocity: complex = 0j
        return self._observation(), {}

    def step(self, action: np.ndarray) -> Step:
        angle = math.radians(self.turn)
        thrust = complex(*action) * complex(math.cos(angle), math.sin(angle))
        self._velocity += 0.3 * (thrust + complex(self.current_x, self.current_y) - self._velocity)
        self._position += self._velocity
        return self._observation(), -abs(self._position), False, False, {}

    def _observation(self) -> np.ndarray:
        return np.array([self._position, self._velocity]).view(float).astype(np.float32)


gymnasium.register("HiddenDock-v0", f"{__name__}:Dock", max_episode_steps=80)
gymnasium.register("TurnedBoat-v0", f"{__name__}:Boat", max_episode_steps=60)
