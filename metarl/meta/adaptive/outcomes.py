"""What a state and action has led to, since it last seemed to change."""

import math
from typing import Any

import numpy as np

from metarl.jit import inline
from metarl.meta.adaptive import memory
from metarl.meta.adaptive.memory import (
    COUNT,
    FORMER_COUNT,
    KINDS,
    MOVED,
    NEXT,
    REWARD,
    SLOTS,
    VARIANCE,
)
from metarl.protocols import Control

ALLOWANCE, MOVED_ALARM, MEAN_ALARM = 0.25, 2.5, 18.0  # of the CUSUM tests
LARGEST_SCORE = 2.25  # so an alarm takes ten rewards, and a new unit of reward is noticed first
TRUST = 100.0  # a pair that never varied counts for at most this × the share of unforeseen steps
POOL_PATIENCE = 5.0  # the n-th pooled value has the weight 5/(4 + n), since old ones go stale


@inline
def value_of(control: Control, learner: Any, table: np.ndarray, reached: int) -> float:
    """An ending is worth 0, which shaping lowers by the potential like any other value."""
    value = learner.value(table, max(reached, 0))
    return -control.potential if reached == memory.END else value


@inline
def recall(brief: np.ndarray, detail: np.ndarray, reached: int) -> None:
    """If a displaced outcome returns, what seemed a change was luck, and it counts again."""
    if detail[FORMER_COUNT] and reached == detail[memory.FORMER_NEXT] and detail[KINDS] == 1:
        brief[COUNT] += detail[FORMER_COUNT]
        share, detail[FORMER_COUNT] = detail[FORMER_COUNT] / brief[COUNT], 0.0
        brief[REWARD] += share * (detail[memory.FORMER_REWARD] - brief[REWARD])
        detail[NEXT + 1], detail[NEXT + 2], detail[NEXT + 3] = 1 - share, reached, share
        detail[KINDS] = 2


@inline
def survey(
    control: Control, learner: Any, table: np.ndarray, detail: np.ndarray, reached: int
) -> tuple[float, float, float, int]:
    """The next states' values' mean and variance today, a typical chance, and `reached`'s slot."""
    kinds = found = int(detail[KINDS])
    mean = square = typical = 0.0
    for slot in range(kinds):
        earlier, chance = int(detail[NEXT + 2 * slot]), detail[NEXT + 2 * slot + 1]
        value = value_of(control, learner, table, earlier)
        value = value if slot < SLOTS else detail[memory.POOLED]
        mean, square = mean + chance * value, square + chance * value * value
        typical += chance * chance
        found = slot if earlier == reached else found
    return mean, square - mean * mean, typical, min(found, SLOTS)


@inline
def test_mean(brief: np.ndarray, detail: np.ndarray, rose: int, miss: float, spread: float) -> None:
    """A two-sided CUSUM test of standard scores, with its evidence at `rose` and the next place."""
    score = miss / max(spread, abs(miss) / LARGEST_SCORE)
    detail[rose] = max(detail[rose] + score - ALLOWANCE, 0.0)
    detail[rose + 1] = max(detail[rose + 1] - score - ALLOWANCE, 0.0)
    brief[COUNT] *= max(detail[rose], detail[rose + 1]) <= MEAN_ALARM


@inline
def test_means(
    brief: np.ndarray,
    detail: np.ndarray,
    reward: float,
    gain: float,
    variance: float,
    tolerance: float,
) -> None:
    """Of the rewards, and of the next states' values, which `gain` and `variance` describe."""
    miss, spread = reward - brief[REWARD], math.sqrt(detail[VARIANCE])
    if miss or spread:
        detail[VARIANCE] += (miss * miss - detail[VARIANCE]) / brief[COUNT]
        test_mean(
            brief, detail, memory.REWARD_ROSE, miss, max(spread, tolerance * abs(brief[REWARD]))
        )
    if variance > 1e-12:
        test_mean(brief, detail, memory.VALUE_ROSE, gain, math.sqrt(variance))


@inline
def test_next_state(
    control: Control, brief: np.ndarray, detail: np.ndarray, slot: int, typical: float
) -> None:
    """A CUSUM test of next states that are less likely than usual."""
    chance = detail[NEXT + 2 * slot + 1]
    control.unforeseen += 1 - chance
    detail[MOVED] = max(detail[MOVED] + typical - chance - ALLOWANCE, 0.0)
    if detail[MOVED] > MOVED_ALARM:
        brief[COUNT] = detail[FORMER_COUNT] = 0.0
    elif typical - chance == 1:  # where little else is random, one surprise is a change
        trusted = min(brief[COUNT], math.floor(TRUST * (control.unforeseen - 1) / control.steps))
        detail[memory.FORMER_NEXT], detail[memory.FORMER_REWARD] = detail[NEXT], brief[REWARD]
        detail[FORMER_COUNT], brief[COUNT] = brief[COUNT] * (trusted == 0), trusted


@inline
def add(
    brief: np.ndarray,
    detail: np.ndarray,
    reward: float,
    reached: int,
    value: float,
    found: int,
    least_weight: float,
) -> float:
    """Returns the weight that this outcome has among the pair's."""
    if not brief[COUNT]:
        found = 0
        for index in range(memory.PAID, len(detail)):
            detail[index] = 0.0
    kinds = detail[KINDS] = max(int(detail[KINDS]), found + 1)
    detail[NEXT + 2 * found], brief[memory.ONLY_NEXT] = (
        reached,
        reached if kinds == 1 else memory.MANY,
    )
    brief[COUNT] += 1
    weight = max(1 / brief[COUNT], least_weight)
    brief[REWARD] = reward + (1 - weight) * (brief[REWARD] - reward)
    for slot in range(kinds):
        detail[NEXT + 2 * slot + 1] += weight * ((slot == found) - detail[NEXT + 2 * slot + 1])
    if found == SLOTS:
        pooled_count = detail[NEXT + 2 * found + 1] / weight
        rate = POOL_PATIENCE / (POOL_PATIENCE - 1 + pooled_count)
        detail[memory.POOLED] += rate * (value - detail[memory.POOLED])
    return weight
