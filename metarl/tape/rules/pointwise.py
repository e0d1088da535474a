"""Operators that treat each element alone."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from metarl.tape.ops import Op
from metarl.tape.values import Value, elementwise

where = partial(elementwise, Op.WHERE)
erf = partial(elementwise, Op.ERF)


def scaled(x: Any, factor: float) -> Any:
    return x if factor == 1 else x * factor


def sign(x: Any) -> Any:
    return (x > 0) - (x < 0)


def clamp(x: Any, min: Any = None, max: Any = None) -> Any:
    x = x if min is None else np.maximum(x, min)
    return x if max is None else np.minimum(x, max)


def power(x: Any, exponent: Any) -> Any:
    if isinstance(exponent, Value) or exponent not in (1, 2):
        return x**exponent
    return x * x if exponent == 2 else x


def remainder(x: Any, y: Any) -> Any:
    """With the sign of `y`, as Python's."""
    rest = np.fmod(x, y)
    return where(rest * (sign(y) if isinstance(y, Value) else np.sign(y)) < 0, rest + y, rest)


def divide(x: Any, y: Any, rounding_mode: str | None = None) -> Any:
    if rounding_mode == "floor":
        return where(abs(x / y) == np.inf, x / y, np.rint((x - remainder(x, y)) / y))
    return np.trunc(x / y) if rounding_mode else x / y


def tanh(x: Any) -> Value:
    """A batch of hidden layers gives up the last bits for speed. An action is correctly rounded."""
    hidden = len(x.shape) > 2 and x.shape[-1] >= 16
    return elementwise(Op.FAST_TANH if hidden else Op.TANH, x)


def sigmoid(x: Any) -> Any:
    return 1 / (1 + np.exp(-1 * x))


def elu(x: Any, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> Any:
    return scaled(where(x > 0, x, scaled(np.expm1(scaled(x, input_scale)), alpha)), scale)


def elu_backward(
    grad: Any, alpha: float, scale: float, input_scale: float, is_result: bool, x: Any
) -> Any:
    curve = x + alpha * scale if is_result else alpha * scale * np.exp(scaled(x, input_scale))
    return grad * where(x > 0, scale, scaled(curve, input_scale))


def gaussian(x: Any, approximate: str) -> tuple[Any, Any]:
    """The standard normal's distribution function and its slope, as GELU takes them."""
    if approximate == "none":
        return 0.5 + 0.5 * erf(x * 0.5**0.5), np.exp(-0.5 * x * x) / math.sqrt(2 * math.pi)
    scale, cubic = math.sqrt(2 / math.pi), 0.044715
    curve = tanh(scale * (x + cubic * x * x * x))
    return 0.5 + 0.5 * curve, 0.5 * scale * (1 - curve * curve) * (1 + 3 * cubic * x * x)


def gelu_backward(grad: Any, x: Any, approximate: str = "none") -> Any:
    share, slope = gaussian(x, approximate)
    return grad * (share + x * slope)


RULES: dict[str, Callable[..., Any]] = {
    "clone": lambda x, memory_format=None: x,
    "_to_copy": lambda x, **options: x,
    "copy": lambda x, source, non_blocking=False: x.tape.spread(source, x.shape),
    "fill": lambda x, value: x.tape.spread(value, x.shape),
    "zero": lambda x: x.tape.spread(0, x.shape),
    # Arithmetic
    "add": lambda x, y, alpha=1: x + scaled(y, alpha),
    "sub": lambda x, y, alpha=1: x - scaled(y, alpha),
    "rsub": lambda x, y, alpha=1: y - scaled(x, alpha),
    "mul": lambda x, y: x * y,
    "div": divide,
    "floor_divide": partial(divide, rounding_mode="floor"),
    "remainder": remainder,
    "neg": lambda x: -1 * x,
    "reciprocal": lambda x: 1 / x,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "pow": power,
    "lerp": lambda x, end, weight: x + weight * (end - x),
    "addcmul": lambda x, y, z, value=1: x + value * y * z,
    "addcdiv": lambda x, y, z, value=1: x + value * y / z,
    "ceil": lambda x: -1 * np.floor(-1 * x),
    "round": lambda x: np.rint(x),
    "erf": erf,
    **{name: getattr(np, name) for name in ("abs", "sqrt", "exp", "expm1", "log", "log1p")},
    **{name: getattr(np, name) for name in ("sin", "cos", "minimum", "maximum")},
    **{name: getattr(np, name) for name in ("floor", "trunc", "fmod")},
    # Choices
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "eq": np.equal,
    "ne": np.not_equal,
    "isnan": lambda x: x != x,
    "isinf": lambda x: abs(x) == np.inf,
    **dict.fromkeys(["logical_and", "bitwise_and"], lambda x, y: where(x, y != 0, 0)),
    **dict.fromkeys(["logical_or", "bitwise_or"], lambda x, y: where(x, 1, y != 0)),
    **dict.fromkeys(["logical_not", "bitwise_not"], lambda x: x == 0),
    **dict.fromkeys(["sign", "sgn"], sign),
    "where": where,
    "masked_fill": lambda x, mask, value: where(mask, value, x),
    "clamp": clamp,
    "clamp_min": np.maximum,
    "clamp_max": np.minimum,
    # Activations, and the gradients that PyTorch does not spell out
    "relu": partial(elementwise, Op.RELU),
    "threshold_backward": lambda grad, x, at: elementwise(Op.GATE, grad, x - at if at else x),
    "leaky_relu": lambda x, slope=0.01: where(x > 0, x, slope * x),
    "leaky_relu_backward": lambda grad, x, slope, is_result: where(x > 0, grad, slope * grad),
    "tanh": tanh,
    "tanh_backward": partial(elementwise, Op.TANH_SLOPE),
    "sigmoid": sigmoid,
    "sigmoid_backward": lambda grad, y: grad * y * (1 - y),
    "softplus": lambda x, beta=1, linear=20: where(
        beta * x > linear, x, np.log1p(np.exp(beta * x)) / beta
    ),
    "softplus_backward": lambda grad, x, beta, linear: where(
        beta * x > linear, grad, grad * sigmoid(beta * x)
    ),
    "elu": elu,
    "elu_backward": elu_backward,
    "gelu": lambda x, approximate="none": x * gaussian(x, approximate)[0],
    "gelu_backward": gelu_backward,
    "silu": lambda x: x * sigmoid(x),
}
