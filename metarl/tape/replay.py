"""The interpreter: one kernel that runs any tape, for each active member in turn."""

import math
from enum import IntEnum
from functools import partial
from typing import Any

import numpy as np
from numba.extending import register_jitable

from metarl.jit import Kernel, inline
from metarl.tape.matrices import Matrix, copy, matmul
from metarl.tape.simd import floats

# An instruction is a row: its Op, m, n, k, then for each operand, the result first, its address,
# its step from member to member, its row step and its column step.
HEADER, OPERAND, MOST_OPERANDS = 4, 4, 7

Op = IntEnum(
    "Op",
    "COPY GATHER SCATTER SCATTER_ADD SPOIL MATMUL MATMUL_RELU ADAM LERP "
    # The rest map n adjacent floats to a new place. Most bear the name of a NumPy function.
    "ADD SUBTRACT MULTIPLY DIVIDE POWER MAXIMUM MINIMUM LESS LESS_EQUAL EQUAL NOT_EQUAL "
    "WHERE GATE RELU ABSOLUTE SQRT EXP EXPM1 LOG LOG1P TANH SIN COS ERF FLOOR TRUNC RINT FMOD",
)
ZERO = np.float32(0)


@inline
def _tanh(x: float) -> float:
    """Lambert's fraction for x/8, doubled three times. Unlike libm's, it vectorises."""
    y = np.float64(-10 if x < -10 else 10 if x > 10 else x) / 8
    s = y * y
    p = y * (135135 + s * (17325 + s * (378 + s)))
    q = 135135 + s * (62370 + s * (3150 + s * 28))
    for _ in range(3):
        p, q = 2 * p * q, p * p + q * q
    return p / q


@register_jitable(error_model="numpy")
def _elementwise(op: int, n: int, out: Any, a: Any, b: Any, c: Any) -> None:
    if op == Op.ADD:
        for i in range(n):
            out[i] = a[i] + b[i]
    elif op == Op.SUBTRACT:
        for i in range(n):
            out[i] = a[i] - b[i]
    elif op == Op.MULTIPLY:
        for i in range(n):
            out[i] = a[i] * b[i]
    elif op == Op.DIVIDE:
        for i in range(n):
            out[i] = a[i] / b[i]
    elif op == Op.MAXIMUM:
        for i in range(n):
            out[i] = np.maximum(a[i], b[i])
    elif op == Op.MINIMUM:
        for i in range(n):
            out[i] = np.minimum(a[i], b[i])
    elif op == Op.LESS:
        for i in range(n):
            out[i] = a[i] < b[i]
    elif op == Op.LESS_EQUAL:
        for i in range(n):
            out[i] = a[i] <= b[i]
    elif op == Op.EQUAL:
        for i in range(n):
            out[i] = a[i] == b[i]
    elif op == Op.NOT_EQUAL:
        for i in range(n):
            out[i] = a[i] != b[i]
    elif op == Op.WHERE:
        for i in range(n):
            out[i] = b[i] if a[i] else c[i]
    elif op == Op.GATE:
        for i in range(n):
            out[i] = ZERO if b[i] <= 0 else a[i]
    elif op == Op.RELU:
        for i in range(n):
            out[i] = ZERO if a[i] < 0 else a[i]
    elif op == Op.ABSOLUTE:
        for i in range(n):
            out[i] = abs(a[i])
    elif op == Op.SQRT:
        for i in range(n):
            out[i] = np.sqrt(a[i])
    elif op == Op.TANH:
        for i in range(n):
            out[i] = _tanh(a[i])
    elif op == Op.POWER:
        for i in range(n):
            out[i] = a[i] ** b[i]
    elif op == Op.EXP:
        for i in range(n):
            out[i] = np.exp(a[i])
    elif op == Op.EXPM1:
        for i in range(n):
            out[i] = np.expm1(a[i])
    elif op == Op.LOG:
        for i in range(n):
            out[i] = np.log(a[i])
    elif op == Op.LOG1P:
        for i in range(n):
            out[i] = np.log1p(a[i])
    elif op == Op.SIN:
        for i in range(n):
            out[i] = np.sin(a[i])
    elif op == Op.COS:
        for i in range(n):
            out[i] = np.cos(a[i])
    elif op == Op.ERF:
        for i in range(n):
            out[i] = math.erf(a[i])
    elif op == Op.FLOOR:
        for i in range(n):
            out[i] = np.floor(a[i])
    elif op == Op.TRUNC:
        for i in range(n):
            out[i] = np.trunc(a[i])
    elif op == Op.RINT:
        for i in range(n):
            out[i] = np.rint(a[i])
    elif op == Op.FMOD:
        for i in range(n):
            out[i] = np.fmod(a[i], b[i])


@register_jitable
def _by_index(op: int, m: int, n: int, k: int, out: Matrix, source: Matrix, index: Matrix) -> None:
    """Gather from, or scatter to, rows of k floats. An index out of range leaves NaN."""
    for i in range(m):
        to, of = floats(out[0] + i * out[1]), floats(source[0] + i * source[1])
        for j in range(n):
            place = floats(index[0])[i * index[1] + j * index[2]]
            valid = 0 <= place < k
            at = int(place) if valid else 0
            if op == Op.GATHER:
                to[j * out[2]] = of[at * source[2]] if valid else np.nan
            elif not valid:
                for at in range(k):
                    to[at * out[2]] = np.nan
                break
            else:
                start = to[at * out[2]] if op == Op.SCATTER_ADD else ZERO
                to[at * out[2]] = start + of[j * source[2]]


@register_jitable(error_model="numpy")
def _adam(
    n: int, weights: Any, gradient: Any, mean: Any, square: Any, steps: Any, rate: Any, fixed: Any
) -> None:
    """`networks.adam_step` in one pass. `fixed` holds 1 − β₁, 1 − β₂ and ε."""
    mean_rate, square_rate, epsilon = fixed[0], fixed[1], fixed[2]
    steps[0] += 1
    stride = np.float32(rate[0] / (1 - (1.0 - mean_rate) ** steps[0]))
    unbias = np.float32(1 / (1 - (1.0 - square_rate) ** steps[0]))
    for i in range(n):
        first = mean[i] + mean_rate * (gradient[i] - mean[i])
        second = square[i] + square_rate * (gradient[i] * gradient[i] - square[i])
        # A dead unit's moments would decay into denormal numbers, which are very slow.
        mean[i] = first = ZERO if abs(first) < np.float32(1e-25) else first
        square[i] = second = ZERO if second < np.float32(1e-30) else second
        weights[i] -= stride * first / (np.sqrt(second * unbias) + epsilon)


@register_jitable
def _lerp(n: int, values: Any, ends: Any, weight: float) -> None:
    for i in range(n):
        values[i] += weight * (ends[i] - values[i])


@register_jitable
def _operand(row: Any, index: int, member: int) -> Matrix:
    at = HEADER + OPERAND * index
    return row[at] + member * row[at + 1], row[at + 2], row[at + 3]


@partial(Kernel, _nrt=False)  # it allocates nothing, so it need not count references
def replay(code: np.ndarray, active: np.ndarray, panel: int) -> None:
    for member in range(len(active)):
        if not active[member]:
            continue
        for row in code:
            op, m, n, k = row[0], row[1], row[2], row[3]
            out, a = _operand(row, 0, member), _operand(row, 1, member)
            b, c = _operand(row, 2, member), _operand(row, 3, member)
            flat = floats(out[0]), floats(a[0]), floats(b[0]), floats(c[0])
            if op > Op.LERP:
                _elementwise(op, n, *flat)
            elif op == Op.COPY:
                copy(m, n, out, a)
            elif op == Op.SPOIL:
                for i in range(0 if flat[1][0] else n):
                    flat[0][i] = np.nan
            elif op < Op.SPOIL:
                _by_index(op, m, n, k, out, a, b)
            elif op == Op.LERP:
                _lerp(n, flat[0], flat[1], flat[2][0])
            elif op == Op.ADAM:
                steps, rate = (
                    floats(_operand(row, 4, member)[0]),
                    floats(_operand(row, 5, member)[0]),
                )
                _adam(n, *flat, steps, rate, floats(_operand(row, 6, member)[0]))
            else:
                matmul(m, n, k, out, a, b, c, _operand(row, 4, member), op == Op.MATMUL_RELU, panel)
