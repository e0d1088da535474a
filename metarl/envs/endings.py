"""Random small MDPs with three endings, which pay from −5 to 10. Every episode starts in state 0.

An action pays from −1 to 1, and leads to one of three places, with chances from a flat Dirichlet.
So the best policy may end quickly, or late, or never. It takes the keys of `env=mdp`.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from metarl.envs.mdp import MDP
from metarl.jit import compiled
from metarl.protocols import Task
from metarl.ranges import Fraction
from metarl.streams import Stream, uniform

ENDINGS = OUTCOMES = 3


@compiled
class EndingsWorld(NamedTuple):
    """The tables are [slots, states, actions, outcomes]. Places beyond the states are endings."""

    places: np.ndarray
    chances: np.ndarray
    rewards: np.ndarray
    current: np.ndarray

    def reset(self, slot: int, rng: Stream) -> int:
        self.current[slot] = 0
        return 0

    def step(self, slot: int, action: int, rng: Stream) -> tuple[int, float, bool, bool]:
        state, point, outcome = self.current[slot], uniform(rng), 0
        for each in range(OUTCOMES - 1):
            point -= self.chances[slot, state, action, each]
            outcome += point >= 0
        place = self.places[slot, state, action, outcome]
        ended = place >= self.places.shape[1]
        self.current[slot] = state if ended else place
        return self.current[slot], self.rewards[slot, state, action, outcome], ended, False

    def success(self, slot: int) -> float:
        return math.nan


@dataclass(frozen=True)
class Endings(MDP):
    certain: Fraction = 0.0  # the share of actions that always lead to their first place

    def tables(self, task: Task) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rng, shape = np.random.default_rng(task["mdp_seed"]), (self.states, self.actions)
        prizes = np.append(np.zeros(self.states), rng.uniform(-5, 10, ENDINGS))
        drawn = [rng.choice(len(prizes), OUTCOMES, replace=False) for _ in np.ndindex(shape)]
        places, chances = np.reshape(drawn, (*shape, -1)), rng.dirichlet(np.ones(OUTCOMES), shape)
        rewards = rng.uniform(-1, 1, (*shape, 1)) + prizes[places]
        chances[rng.random(shape) < self.certain] = np.eye(OUTCOMES)[0]
        return places, chances, rewards

    def world(self, tasks: Sequence[Task], changed: bool, evaluating: bool) -> EndingsWorld:  # type: ignore[override]
        places, chances, rewards = map(np.array, zip(*map(self.tables, tasks), strict=True))
        return EndingsWorld(places, chances, rewards, np.zeros(len(tasks), np.int64))
