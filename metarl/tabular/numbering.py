"""Numbering the values of finite spaces, which gives a table its rows and columns.

Values with several parts are numbered as `np.ravel_multi_index` would: the last moves fastest.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box, Dict, Discrete, Tuple

from metarl.errors import UserError
from metarl.jit import compiled
from metarl.protocols import Env, World
from metarl.protocols.spaces import category_counts, parts_of
from metarl.streams import Stream

MOST_CELLS = 2**24  # states × actions


def axes_of(space: Space) -> tuple[np.ndarray, np.ndarray]:
    """For each number of a world's value, its lowest value and how many it has (0: endless)."""
    if isinstance(space, Dict | Tuple):
        lowest, counts = zip(*(axes_of(part) for _, part in parts_of(space)), strict=True)
        return np.concatenate(lowest), np.concatenate(counts)
    if isinstance(space, Box) and not np.issubdtype(space.dtype, np.floating):
        low, high = (
            end.astype(float).ravel().clip(-(2**53), 2**53) for end in (space.low, space.high)
        )
        return low.astype(np.int64), (high - low + 1).astype(np.int64)
    counts = category_counts(space)
    return 0 * counts, counts


def table_size(env: Env) -> tuple[int, int]:
    """How many states and actions an env has. Raises UserError if no table could hold them."""
    counts = [axes_of(space)[1] for space in (env.observation_space, env.action_space)]
    for what, each in zip(("observations", "actions"), counts, strict=True):
        if not each.all():
            raise UserError(
                f"a tabular learner needs finitely many {what}, but this env's have real numbers; "
                "use a deep learner such as algo=ppo"
            )
    if (digits := sum(np.log10(each).sum() for each in counts)) > math.log10(MOST_CELLS) + 1e-9:
        raise UserError(
            f"a table for this env would have about 10^{digits:.0f} cells, and the limit is "
            f"{MOST_CELLS:,}; use a deep learner such as algo=ppo"
        )
    return int(counts[0].prod()), int(counts[1].prod())


def row_of(space: Space, observation: Any) -> int:
    """The row for an observation as a world gives it."""
    return int(numbering(space).number(observation))


def action_of(space: Space, column: int) -> Any:
    """A column's action as a world takes it."""
    return numbering(space).value(column)


@compiled
class OnePart(NamedTuple):
    size: int

    def number(self, value: Any) -> int:
        if not (0 <= value < self.size and value % 1 == 0):
            raise StrayObservation(value, 0, self.size)
        return int(value)

    def value(self, number: int) -> int:
        return number


@compiled
class SeveralParts(NamedTuple):
    lowest: np.ndarray
    counts: np.ndarray
    scratch: np.ndarray

    def number(self, value: Any) -> int:
        if len(value) != len(self.counts):
            raise UserError("the env gave an observation that is not the size of its space")
        number = 0
        for part in range(len(self.counts)):
            digit = value[part] - self.lowest[part]
            if not (0 <= digit < self.counts[part] and digit % 1 == 0):
                raise StrayObservation(value[part], self.lowest[part], self.counts[part])
            number = number * self.counts[part] + int(digit)
        return number

    def value(self, number: int) -> np.ndarray:
        for part in range(len(self.counts) - 1, -1, -1):
            self.scratch[part] = self.lowest[part] + number % self.counts[part]
            number //= self.counts[part]
        return self.scratch


class StrayObservation(UserError):
    """Kernels can raise numbers, but cannot format them."""

    def __str__(self) -> str:
        value, lowest, count = self.args
        return (
            f"the env gave the observation {value:g}, outside its space, which has the whole "
            f"numbers from {lowest} to {lowest + count - 1}"
        )


def numbering(space: Space) -> OnePart | SeveralParts:
    lowest, counts = axes_of(space)
    if isinstance(space, Discrete):
        return OnePart(int(space.n))
    return SeveralParts(
        lowest, counts, np.zeros(len(counts), float if isinstance(space, Box) else int)
    )


@compiled
class NumberedWorld(NamedTuple):
    """A world whose observations are a table's rows, checked, and whose actions are its columns."""

    world: World
    rows: Any
    columns: Any

    def reset(self, slot: int, rng: Stream) -> int:
        return self.rows.number(self.world.reset(slot, rng))

    def step(self, slot: int, action: int, rng: Stream) -> tuple[int, float, bool, bool]:
        observation, reward, terminated, truncated = self.world.step(
            slot, self.columns.value(action), rng
        )
        if not math.isfinite(reward):
            raise UserError("the env gave NaN or infinity as a reward")
        return self.rows.number(observation), reward, terminated, truncated

    def success(self, slot: int) -> float:
        return self.world.success(slot)


def numbered(env: Env, world: World) -> World:
    """The world as a table meets it. metarl's own Discrete envs need no numbering and no check."""
    spaces = env.observation_space, env.action_space
    ours = type(env).__module__.startswith("metarl.")
    if ours and all(isinstance(space, Discrete) for space in spaces):
        return world
    return NumberedWorld(world, *map(numbering, spaces))
