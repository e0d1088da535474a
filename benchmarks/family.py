"""A user's own Gymnasium env, so cheap that what is timed is metarl's handling of it."""

from typing import Any

import gymnasium
import numpy as np


class Reach(gymnasium.Env):
    """Move along a line to an unseen goal."""

    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (1,))
    action_space = gymnasium.spaces.Box(-1, 1, (1,))

    def __init__(self, goal: float = 0.0) -> None:
        self.goal = goal

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self.place = 0.0
        return np.zeros(1, np.float32), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict]:
        self.place += 0.2 * float(action[0])
        return np.array([self.place], np.float32), -abs(self.place - self.goal), False, False, {}


gymnasium.register("Reach-v0", f"{__name__}:Reach", max_episode_steps=10)
