"""Products, and operators that work along an axis. Each keeps the axes that it collapses."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from metarl.tape.rules.indexing import cat
from metarl.tape.rules.pointwise import power, where
from metarl.tape.values import Value, product

_SHORT = 8  # rows up to this long are summed as columns, which fill whole vectors


def add_product(addend: Any, a: Value, b: Value, beta: float = 1, alpha: float = 1) -> Any:
    if alpha == beta == 1:
        return product(a, b, addend)
    return alpha * product(a, b) + (beta * addend if beta else 0)


def reduction(collapse: Callable[[Value], Value]) -> Callable[..., Any]:
    """The rule for any axes, given the way to collapse the middle one of three."""

    def rule(x: Value, dim: Any = None, keepdim: bool = False) -> Value:
        shape = list(x.shape)
        axes = [dim] if isinstance(dim, int) else dim or range(len(shape))
        for axis in axes if shape else ():
            if shape[axis] != 1:
                before, after = math.prod(shape[:axis]), math.prod(shape[axis:][1:])
                x, shape[axis] = collapse(x.reshape(before, shape[axis], after)), 1
        return x.reshape(*shape)

    return rule


@reduction
def total(x: Value) -> Any:
    before, length, after = x.shape
    if 1 < length <= min(_SHORT, before):
        first, *others = x.swap(0, 1).dense()
        return sum(others, first)
    if after == 1:
        return product(x[:, :, 0], x.tape.constant(np.ones((length, 1))))
    return product(x.tape.constant(np.ones((before, 1, length))), x)


def mean(x: Value, dim: Any = None, keepdim: bool = False) -> Any:
    sums = total(x, dim)
    return sums / (x.size // sums.size)


def tournament(choose: Any, x: Value) -> Value:
    x = x.swap(0, 1).dense()
    while x.shape[0] > 1:
        half = (x.shape[0] + 1) // 2
        x = choose(x[:half], x[-half:])
    return x


largest = reduction(partial(tournament, np.maximum))
smallest = reduction(partial(tournament, np.minimum))


def place(
    extreme: Callable[..., Any], x: Any, dim: int | None = None, keepdim: bool = False
) -> Any:
    """The index of the first extreme value, or of the first NaN."""
    x = x.reshape(-1) if dim is None or not x.shape else x
    x = x.seen_as(np.moveaxis(x.layout, dim or 0, 0)).dense()
    places = x.tape.constant(np.indices(x.shape)[0])
    return smallest(where((x == extreme(x, 0)) + (x != x), places, np.inf), 0)


def with_place(
    extreme: Callable[..., Any], x: Value, dim: Any = None, keepdim: bool = False
) -> Any:
    return extreme(x) if dim is None else (extreme(x, dim), place(extreme, x, dim))


def var_mean(
    x: Value, dim: Any = None, correction: float | None = None, keepdim: bool = False
) -> tuple[Any, Any]:
    centre = mean(x, dim)
    freedom = x.size // centre.size - (1 if correction is None else correction)
    return total(power(x - centre, 2), dim) / max(freedom, 0), centre


def std_mean(*args: Any, **options: Any) -> tuple[Any, Any]:
    variance, centre = var_mean(*args, **options)
    return np.sqrt(variance), centre


def norm(x: Any, ord: float = 2, dim: Any = None, keepdim: bool = False) -> Any:
    if ord == 2:
        return np.sqrt(total(x * x, dim))
    if math.isinf(ord):
        return (largest if ord > 0 else smallest)(abs(x), dim)
    return power(total(power(abs(x), ord), dim), 1 / ord) if ord else total(x != 0, dim)


def logsumexp(x: Any, dim: Any, keepdim: bool = False) -> Any:
    top = largest(x, dim)
    top = where(abs(top) == np.inf, 0, top)
    return np.log(total(np.exp(x - top), dim)) + top


def softmax(x: Any, dim: int, half_to_float: bool) -> Any:
    weights = np.exp(x - largest(x, dim))
    return weights / total(weights, dim)


def log_softmax(x: Any, dim: int, half_to_float: bool) -> Any:
    shifted = x - largest(x, dim)
    return shifted - np.log(total(np.exp(shifted), dim))


def scan(combine: Any, x: Value, dim: int) -> Value:
    """Running totals, by Hillis and Steele's doubling."""
    if not x.shape:
        return x
    x, reach = x.swap(0, dim).dense(), 1
    while reach < x.shape[0]:
        x, reach = cat([x[:reach], combine(x[:-reach], x[reach:])]), 2 * reach
    return x.swap(0, dim)


RULES: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(["mm", "bmm"], lambda a, b: product(a, b)),
    **dict.fromkeys(["addmm", "baddbmm"], add_product),
    "mv": lambda a, b: product(a, b[:, None]),
    "dot": lambda a, b: total(a * b),
    "sum": total,
    "mean": mean,
    "amax": largest,
    "amin": smallest,
    "max": partial(with_place, largest),
    "min": partial(with_place, smallest),
    "argmax": partial(place, largest),
    "argmin": partial(place, smallest),
    "any": lambda x, dim=None, keepdim=False: total(x != 0, dim) > 0,
    "all": lambda x, dim=None, keepdim=False: total(x == 0, dim) == 0,
    "var_mean": var_mean,
    "std_mean": std_mean,
    "var": lambda *args, **options: var_mean(*args, **options)[0],
    "std": lambda *args, **options: std_mean(*args, **options)[0],
    "linalg_vector_norm": norm,
    "logsumexp": logsumexp,
    "_softmax": softmax,
    "_softmax_backward_data": lambda grad, y, dim, dtype: y * (grad - total(grad * y, dim)),
    "_log_softmax": log_softmax,
    "_log_softmax_backward_data": lambda grad, y, dim, dtype: grad - np.exp(y) * total(grad, dim),
    "cumsum": partial(scan, np.add),
    "cumprod": partial(scan, np.multiply),
}
