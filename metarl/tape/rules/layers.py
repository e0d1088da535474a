"""Losses and layer normalisation."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from metarl.tape.ops import Op
from metarl.tape.rules.indexing import gather, index_select, scatter
from metarl.tape.rules.pointwise import clamp, power, scaled, sign, where
from metarl.tape.rules.reductions import mean, total
from metarl.tape.values import Value

_NONE, _MEAN, _SUM = range(3)  # PyTorch's codes for `reduction`


def loss(name: str, value: Callable[..., Any], slope: Callable[..., Any]) -> dict[str, Any]:
    """Both rules for a loss, given its value and its slope as functions of the error."""

    def forward(x: Value, target: Value, reduction: int = _MEAN, *options: float) -> Any:
        losses = value(x - target, *options)
        return losses if reduction == _NONE else (mean if reduction == _MEAN else total)(losses)

    def backward(grad: Any, x: Value, target: Value, reduction: int, *options: float) -> Any:
        error = x - target
        return (grad / error.size if reduction == _MEAN else grad) * slope(error, *options)

    return {name: forward, f"{name}_backward": backward}


def huber(error: Any, delta: float = 1) -> Any:
    return where(abs(error) < delta, 0.5 * error * error, scaled(abs(error) - 0.5 * delta, delta))


def huber_slope(error: Any, delta: float) -> Any:
    return clamp(error, -delta, delta)


def _labels(x: Value, target: Any, weight: Value | None, ignored: int) -> tuple[int, Any, Any]:
    """The axis of the classes, and each target's index along it and weight."""
    dim = min(1, len(x.shape) - 1)
    target = target.seen_as(np.expand_dims(target.layout, dim))
    counted = target != ignored
    index = where(counted, target, 0)
    if weight is None:
        return dim, index, counted
    return dim, index, counted * index_select(weight, 0, index).reshape(*index.shape)


def nll(x: Value, target: Value, weight: Any, reduction: int, ignored: int) -> tuple[Any, Any]:
    dim, index, weights = _labels(x, target, weight, ignored)
    losses = where(weights, -1 * weights * gather(x, dim, index), 0)
    if reduction != _NONE:
        losses = total(losses) / total(weights) if reduction == _MEAN else total(losses)
    return losses, total(weights)


def nll_backward(
    grad: Any, x: Value, target: Value, weight: Any, reduction: int, ignored: int, count: Value
) -> Value:
    dim, index, weights = _labels(x, target, weight, ignored)
    grad = grad.reshape(*index.shape) if reduction == _NONE else grad
    slopes = where(weights, -1 * weights * (grad / count if reduction == _MEAN else grad), 0)
    return scatter(Op.SCATTER, x.tape.spread(0, x.shape), dim, index, slopes)


def _by_rows(op: Op, x: Value, *others: Value) -> Value:
    """`x` is a matrix, and the others have its rows."""
    (rows, columns), out = x.shape, x.tape.temporary(*x.shape)
    x.tape.emit(op, (rows, columns, 0), out, x, *(each.reshape(rows, -1) for each in others))
    return out


def layer_norm(x: Any, shape: list[int], weight: Any, bias: Any, epsilon: float) -> tuple[Any, ...]:
    x = x.reshape(-1, math.prod(shape))
    both = x.tape.temporary(x.shape[0], 2)
    x.tape.emit(Op.MOMENTS, (*both.shape, x.shape[1]), both, x)
    centre, scale = both[:, 0].dense(), 1 / np.sqrt(both[:, 1] + epsilon)
    y = _by_rows(Op.STANDARDISE, x, centre, scale)
    y = y if weight is None else y * weight.reshape(-1)
    return y if bias is None else y + bias.reshape(-1), centre, scale


def layer_norm_backward(
    grad: Any, x: Any, shape: list[int], centre: Any, scale: Any, weight: Any, *_: Any
) -> tuple[Any, ...]:
    grad, x = (each.reshape(-1, math.prod(shape)) for each in (grad, x))
    y = _by_rows(Op.STANDARDISE, x, centre, scale)
    inner = grad if weight is None else grad * weight.reshape(-1)
    return _by_rows(Op.STANDARDISE_SLOPE, inner, y, scale), total(grad * y, 0), total(grad, 0)


RULES: dict[str, Callable[..., Any]] = {
    **loss("mse_loss", lambda error: power(error, 2), lambda error: 2 * error),
    **loss("huber_loss", huber, huber_slope),
    **loss(
        "smooth_l1_loss",
        lambda error, beta=1: scaled(huber(error, beta), 1 / beta) if beta else abs(error),
        lambda error, beta: scaled(huber_slope(error, beta), 1 / beta) if beta else sign(error),
    ),
    **dict.fromkeys(["nll_loss_forward", "nll_loss2d_forward"], nll),
    **dict.fromkeys(["nll_loss_backward", "nll_loss2d_backward"], nll_backward),
    "native_layer_norm": layer_norm,
    "native_layer_norm_backward": layer_norm_backward,
}
