"""The element-wise instructions. An element's result never depends on its place in a vector."""

import math
from collections.abc import Callable
from typing import Any

from llvmlite import ir

from metarl.tape.ops import Op
from metarl.tape.simd import FLOAT, LANE

_LN2_HIGH = 355 / 512  # so short that its multiples are exact
_LN2_LOW = math.log(2) - _LN2_HIGH
_ROUNDER = 1.5 * 2**23  # adding it leaves the nearest integer in the last bits
_ROUNDER_BITS, _ROOT_HALF_BITS = 0x4B400000, 0x3F3504F3


def _split_exp(x: Any) -> tuple[Any, Any]:
    """The integer n and the small q for which exp(x) = 2ⁿ(1 + q)."""
    rounded = x.times_plus(1 / math.log(2), _ROUNDER)
    n = rounded - _ROUNDER
    r = n.times_plus(-_LN2_LOW, n.times_plus(-_LN2_HIGH, x))
    series = r.polynomial(1.98909809e-4, 1.3933641e-3, 8.33331093e-3, 4.1666465e-2, 1 / 6, 1 / 2)
    return rounded.cast("bitcast", LANE) - _ROUNDER_BITS, (r * r).times_plus(series, r)


def _two_to(n: Any) -> Any:
    return ((n + 127) << 23).cast("bitcast", FLOAT)


def exp(x: Any) -> Any:
    n, q = _split_exp(x.clamp(-105, 89))
    return (1 + q) * _two_to(n >> 1) * _two_to(n - (n >> 1))  # 2ⁿ itself may be out of range


def expm1(x: Any) -> Any:
    n, q = _split_exp(x.clamp(-30, 89))
    half = _two_to(n - 1)
    return 2 * half.times_plus(q, half - 0.5)


def log(x: Any) -> Any:
    """With x = 2ⁿ(1 + f) and s = f / (2 + f), log(1 + f) is 2 artanh(s)."""
    bits = x.choose("<", 2**-126, x * 2**23, x).cast("bitcast", LANE)
    power = (bits - _ROOT_HALF_BITS) >> 23
    f = (bits - (power << 23)).cast("bitcast", FLOAT) - 1
    n = power.cast("sitofp", FLOAT) - x.choose("<", 2**-126, 23, 0)
    s, half_square = f / (2 + f), 0.5 * f * f
    series = (s * s).times_plus(
        (s * s).polynomial(0.295800462, 0.399887784, 0.66666685), half_square
    )
    result = n.times_plus(_LN2_HIGH, f - (half_square - s.times_plus(series, n * _LN2_LOW)))
    result = x.choose("<", math.inf, result, x)
    return x.choose("<", 0, math.nan, x.choose("==", 0, -math.inf, result))


def log1p(x: Any) -> Any:
    rounded = 1 + x
    lost = (x - (rounded - 1)) / rounded
    return log(rounded) + lost.choose("==", lost, lost, 0)


def tanh(x: Any) -> Any:
    """Lambert's fraction for x/8, doubled three times, in double precision."""
    y = x.clamp(-10, 10).cast("fpext", ir.DoubleType()) / 8
    s = y * y
    p = y * (135135 + s * (17325 + s * (378 + s)))
    q = 135135 + s * (62370 + s * (3150 + s * 28))
    for _ in range(3):
        p, q = 2 * p * q, p * p + q * q
    return (p / q).cast("fptrunc", FLOAT)


def fast_tanh(x: Any) -> Any:
    """A minimax ratio of polynomials, good to 5 parts in 10 million."""
    x = x.clamp(-7.75, 7.75)
    s = x * x
    p = s.polynomial(46.3971765, 11951.1609, 522810.219, 4043277.5)
    return x * p / s.polynomial(1, 967.618078, 96374.7363, 1870566.18, 4043277.5)


FUNCTIONS: dict[Op, Callable[..., Any]] = {
    Op.ADD: lambda a, b: a + b,
    Op.SUBTRACT: lambda a, b: a - b,
    Op.MULTIPLY: lambda a, b: a * b,
    Op.DIVIDE: lambda a, b: a / b,
    Op.POWER: lambda a, b: a.libm("powf", b),
    Op.FMOD: lambda a, b: a.libm("fmodf", b),
    Op.MAXIMUM: lambda a, b: a.choose("!=", a, a, a.choose(">=", b, a, b)),
    Op.MINIMUM: lambda a, b: a.choose("!=", a, a, a.choose("<=", b, a, b)),
    Op.LESS: lambda a, b: a.choose("<", b, 1, 0),
    Op.LESS_EQUAL: lambda a, b: a.choose("<=", b, 1, 0),
    Op.EQUAL: lambda a, b: a.choose("==", b, 1, 0),
    Op.NOT_EQUAL: lambda a, b: a.choose("!=", b, 1, 0),
    Op.WHERE: lambda a, b, c: a.choose("!=", 0, b, c),
    Op.GATE: lambda grad, y: y.choose("<=", 0, 0, grad),
    Op.RELU: lambda a: a.choose("<", 0, 0, a),
    Op.TANH: tanh,
    Op.FAST_TANH: fast_tanh,
    Op.TANH_SLOPE: lambda grad, y: grad * (1 - y * y),
    Op.ABSOLUTE: lambda a: a.llvm("fabs"),
    Op.SQRT: lambda a: a.llvm("sqrt"),
    Op.FLOOR: lambda a: a.llvm("floor"),
    Op.TRUNC: lambda a: a.llvm("trunc"),
    Op.RINT: lambda a: a.llvm("rint"),
    Op.EXP: exp,
    Op.EXPM1: expm1,
    Op.LOG: log,
    Op.LOG1P: log1p,
    Op.SIN: lambda a: a.libm("sinf"),
    Op.COS: lambda a: a.libm("cosf"),
    Op.ERF: lambda a: a.libm("erff"),
}
