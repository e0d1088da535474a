"""How a value of any usual Gymnasium space passes between a world and a learner.

A value of a `Discrete` space is an int. Any other is a flat sequence of numbers: the parts of a
`Dict` or `Tuple` follow one another, and each category counts from 0. Learners encode them further.
"""

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple

from metarl.errors import UserError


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
            parts = space.spaces.values() if isinstance(space, Dict) else space.spaces
            return np.concatenate([category_counts(part) for part in parts])
    raise UserError(
        f"{type(space).__name__} spaces are not supported; use Box, Discrete, MultiDiscrete or "
        "MultiBinary, or a Dict or Tuple of them"
    )
