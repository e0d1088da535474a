"""Noticing that a task's rewards have all grown or shrunk."""

import numpy as np

from metarl.jit import inline
from metarl.meta.adaptive.memory import PAID, SIZE, SIZE_SPREAD
from metarl.protocols import Control

# In `control.unit_test`: the evidence each way; and from when it began, the unit, Σ|r| and the Σ|r|
# that was expected.
GROWN, SHRUNK, UNIT, SEEN, EXPECTED = range(5)
LEAST_PAID = 4  # a pair's size counts once it rests on so many rewards
ALARM = 8.0  # a step adds at most 1, so no single jackpot can raise it


@inline
def is_calm(control: Control) -> bool:
    return control.unit_test[GROWN] + control.unit_test[SHRUNK] == 0


@inline
def new_unit(control: Control, detail: np.ndarray, size: float, tolerance: float) -> float:
    """Page's CUSUM test of each |r| against its pair's usual size. 0 means no alarm."""
    test, gap = control.unit_test, size - detail[SIZE]
    calm = is_calm(control)
    if detail[PAID] >= LEAST_PAID and not (calm and abs(gap) < tolerance * detail[SIZE]):
        if calm:
            test[UNIT], test[SEEN], test[EXPECTED] = control.unit, 0.0, 0.0
        test[SEEN] += size
        test[EXPECTED] += detail[SIZE]
        score = min(max(gap / (detail[SIZE_SPREAD] + tolerance * detail[SIZE]), -2.0), 2.0)
        test[GROWN] = max(test[GROWN] + score - 1, 0.0)
        test[SHRUNK] = max(test[SHRUNK] - score - 1, 0.0)
        if max(test[GROWN], test[SHRUNK]) > ALARM:
            test[GROWN] = test[SHRUNK] = 0.0
            return test[UNIT] * (test[SEEN] / test[EXPECTED])
    detail[PAID] += 1
    weight = 1 / detail[PAID]
    detail[SIZE] += weight * gap
    if weight < 1:
        detail[SIZE_SPREAD] += weight * (abs(gap) - detail[SIZE_SPREAD])
    return 0.0
