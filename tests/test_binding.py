"""Kernels that are bound to descriptions of their arrays."""

import gc
import pickle
from typing import NamedTuple

import numpy as np

from metarl.deep.binding import bind
from metarl.jit import kernel


class Inner(NamedTuple):
    steps: np.ndarray
    rate: float


class Outer(NamedTuple):
    total: np.ndarray
    inner: Inner
    enabled: bool
    name: str


@kernel
def accumulate(outer, extra):
    if outer.enabled and outer.name == "sum":
        outer.total[1, 0] += outer.inner.rate * outer.inner.steps.sum() + extra
    return outer.total[1, 0]


def test_a_kernel_sees_strided_nested_and_plain_fields_as_they_now_are():
    total, steps = np.zeros((2, 3), np.float32), np.arange(6)
    call = bind(accumulate, Outer(total, Inner(steps[::-2], 0.5), True, "sum"), 10)
    assert call.run() == 0.5 * (5 + 3 + 1) + 10
    steps[:] = 0
    assert call.run() == total[1, 0] == 24.5

    copy, copied = pickle.loads(pickle.dumps((call, total)))
    assert copy.run() == copied[1, 0] == 34.5 and total[1, 0] == 24.5


def test_the_call_keeps_its_arrays_alive():
    outer = Outer(np.zeros((2, 3), np.float32), Inner(np.ones(6, int)[::-2], 0.5), True, "sum")
    run, outer = bind(accumulate, outer, 0).run, None
    gc.collect()
    litter = [np.full(6, 7, kind) for kind in (int, np.float32) for _ in range(50)]
    assert run() == 1.5 and all((each == 7).all() for each in litter)
