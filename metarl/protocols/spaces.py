"""How a value of any usual Gymnasium space passes between a world and a learner.

A value of a `Discrete` space is an int. Any other is a flat sequence of numbers: the parts of a
`Dict` or `Tuple` follow one another, and each category counts from 0. Learners encode them further.
"""

import math
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple

from metarl.errors import UserError

NO_BOUND = 1e30  # envs write the largest float32, 3.4e38, where they mean infinity


def parts_of(space: Dict | Tuple) -> list[tuple[Any, Space]]:
    """Each part with its key or position, in the order of the flat numbers."""
    return list(space.items() if isinstance(space, Dict) else enumerate(space.spaces))


def category_counts(space: Space) -> np.ndarray:
    """For each number of a value, how many categories it has, or 0 if it is a real number."""
    match space:
        case Box():
            return np.zeros(space.low.size, np.int64)
        case Discrete():
            return np.array([space.n], np.int64)
        case MultiDiscrete():
            return space.nvec.ravel().astype(np.int64)
        case MultiBinary():
            return np.full(np.prod(space.shape), 2, np.int64)
        case Dict() | Tuple():
            return np.concatenate([category_counts(part) for _, part in parts_of(space)])
    raise UserError(
        f"{type(space).__name__} spaces are not supported; use Box, Discrete, MultiDiscrete or "
        "MultiBinary, or a Dict or Tuple of them"
    )


def action_bounds(space: Box) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and highest value of each number of an action."""
    low, high = (end.astype(np.float64).ravel() for end in (space.low, space.high))
    if not (space.is_bounded() and np.abs([low, high]).max() < NO_BOUND):
        raise UserError(
            f"a deep learner needs bounded actions, but this env's Box is unbounded ({low.min():g} "
            f"to {high.max():g}); give its action_space the range that actions should take"
        )
    return low, high


def first_categories(space: Space) -> np.ndarray:
    """For each number of a value, what Gymnasium calls the category that worlds call 0."""
    match space:
        case Discrete() | MultiDiscrete():
            return np.ravel(space.start).astype(np.int64)
        case Dict() | Tuple():
            return np.concatenate([first_categories(part) for _, part in parts_of(space)])
    return np.zeros_like(category_counts(space))


def count_values(space: Space) -> int | None:
    """How many values a space has, or None if it has a real number in it."""
    counts = category_counts(space).tolist()
    return math.prod(counts) if all(counts) else None
