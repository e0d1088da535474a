"""The row that records one member's episode."""

from typing import Any, NamedTuple

import numpy as np

from metarl.jit import inline

PHASES = ("meta_train", "learn", "evaluate")
_COUNTS = ("label", "episode", "steps", "env_steps", "updates", "diverged")
_MEASURES = ("total_reward", "eval_return", "greedy_steps", "success")
MEANS = ("alpha", "gamma", "temperature")
ROW = np.dtype([(n, np.int64) for n in _COUNTS] + [(n, np.float64) for n in _MEASURES + MEANS])

Table = dict[str, np.ndarray]  # one seed's CSV file, by column


class SeedResult(NamedTuple):
    seed: int
    episodes: Table
    weights: dict[str, np.ndarray]
    updates: Table  # a row for each stretch of updates


def blank_rows(members: int) -> np.ndarray:
    rows = np.zeros(members, ROW)
    for name in _MEASURES + MEANS:
        rows[name] = np.nan
    return rows


@inline
def open_row(row: Any) -> None:
    row.steps = row.diverged = 0
    row.total_reward = row.alpha = row.gamma = row.temperature = 0.0


@inline
def close_row(row: Any) -> None:
    """Turn the sums of the meta-parameters into means."""
    row.alpha /= row.steps
    row.gamma /= row.steps
    row.temperature /= row.steps
