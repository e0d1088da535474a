"""Operators that move elements. An index is a float, and one that is out of range gives NaN."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from metarl.tape.ops import Op
from metarl.tape.rules.pointwise import scaled, where
from metarl.tape.values import LARGEST_WHOLE, Unsupported, Value


def cat(pieces: list[Value], dim: int = 0) -> Value:
    pieces = [piece for piece in pieces if piece.size]
    shape, start = list(pieces[0].shape), 0
    shape[dim] = sum(piece.shape[dim] for piece in pieces)
    out = pieces[0].tape.temporary(*shape)
    for piece in pieces:
        out.swap(0, dim)[start : start + piece.shape[dim]].swap(0, dim).assign(piece)
        start += piece.shape[dim]
    return out


def stack(pieces: list[Value], dim: int = 0) -> Value:
    return cat([piece.seen_as(np.expand_dims(piece.layout, dim)) for piece in pieces], dim)


def slice_backward(grad: Value, shape: list[int], dim: int, *bounds: int) -> Value:
    out = grad.tape.temporary(*shape).assign(0)
    out.swap(0, dim)[slice(*bounds)].swap(0, dim).assign(grad)
    return out


def select_backward(grad: Value, shape: list[int], dim: int, index: int) -> Value:
    grad, index = grad.seen_as(np.expand_dims(grad.layout, dim)), index % shape[dim]
    return slice_backward(grad, shape, dim, index, index + 1)


def _along(op: Op, dim: int, out: Value, source: Value, index: Value, length: int) -> Value:
    """Emit `op` for each line along `dim`, over the part that `index` spans."""
    if length > LARGEST_WHOLE:
        raise Unsupported(f"an index into more than {LARGEST_WHOLE:,} elements")
    values = [
        each[None, None].swap(dim - len(each.shape) * (dim >= 0)) for each in (out, source, index)
    ]
    *outer, count = values[2].shape
    longest = int(np.argmax(outer))
    values = [each.swap(longest, -2) for each in values]
    *leading, rows, _ = values[2].shape
    for at in np.ndindex(*leading):
        out.tape.emit(op, (rows, count, length), *(each[at] for each in values))
    return out


def gather(x: Value, dim: int, index: Value, sparse_grad: bool = False) -> Value:
    out = x.tape.temporary(*index.shape)
    return _along(Op.GATHER, dim, out, x, index, (x.shape or [1])[dim])


def scatter(op: Op, x: Value, dim: int, index: Value, source: Any) -> Value:
    source = source if isinstance(source, Value) else x.tape.spread(source, index.shape)
    out = x.tape.temporary(*x.shape).assign(x)
    return _along(op, dim, out, source, index, (x.shape or [1])[dim])


def _lines(index: Value, dim: int, shape: tuple[int, ...]) -> Value:
    """A list of indices along `dim`, repeated along the other axes of `shape`."""
    sizes = [1] * len(shape)
    sizes[dim] = index.size
    full = list(shape)
    full[dim] = index.size
    return index.tape.spread(index.reshape(*sizes), tuple(full))


def index_select(x: Value, dim: int, index: Value) -> Value:
    return gather(x, dim, _lines(index, dim, x.shape))


def index_add(x: Value, dim: int, index: Value, source: Value, alpha: float = 1) -> Value:
    return scatter(Op.SCATTER_ADD, x, dim, _lines(index, dim, x.shape), scaled(source, alpha))


def _places(x: Value, indices: list[Any]) -> Any:
    """Where each element of `x[indices]` lies in the flattened `x`."""
    axes = [axis for axis, index in enumerate(indices) if index is not None]
    start: Any = 0
    for axis in axes:
        index, length = indices[axis], x.shape[axis]
        index = where(index < 0, index + length, index)
        inside = (index >= 0) * (index < length)
        start = start + where(inside, index, np.nan) * math.prod(x.shape[axis + 1 :])
    firsts = tuple(0 if axis in axes else slice(None) for axis in range(len(x.shape)))
    rest = np.arange(x.size).reshape(x.shape)[firsts]
    # As in NumPy, adjacent indices leave their axes in place, and others put them first.
    before = axes[0] if axes[-1] - axes[0] < len(axes) else 0
    rest = np.expand_dims(rest, tuple(range(before, before + len(start.shape))))
    after = rest.ndim - before - len(start.shape)
    return start.reshape(*start.shape, *[1] * after) + x.tape.constant(rest)


def index_put(
    x: Value, indices: list[Any], values: Value, accumulate: bool = False, unsafe: bool = False
) -> Value:
    places, op = _places(x, indices), Op.SCATTER_ADD if accumulate else Op.SCATTER
    values = x.tape.spread(values, places.shape)
    return scatter(op, x.reshape(-1), 0, places.reshape(-1), values.reshape(-1))


def index(x: Value, indices: list[Any]) -> Value:
    return gather(x.reshape(-1), 0, _places(x, indices).reshape(-1))


INDEXED: dict[str, Callable[..., Any]] = {
    "gather": gather,
    "scatter": partial(scatter, Op.SCATTER),
    "scatter_add": partial(scatter, Op.SCATTER_ADD),
    "index_select": index_select,
    "index_add": index_add,
    **dict.fromkeys(["index", "_unsafe_index"], index),
    **dict.fromkeys(["index_put", "_unsafe_index_put", "_index_put_impl"], index_put),
}
RULES: dict[str, Callable[..., Any]] = {
    "cat": cat,
    "stack": stack,
    "flip": lambda x, dims: x.seen_as(np.flip(x.layout, dims)) if x.shape else x,
    "slice_backward": slice_backward,
    "select_backward": select_backward,
    **INDEXED,
}
