"""Layer normalisation and its gradient, a row at a time. Every matrix has a column step of 1."""

from collections.abc import Callable, Iterator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from metarl.tape.lanes import Lanes
from metarl.tape.simd import (
    FLOAT,
    INDEX,
    MATRIX,
    WIDTH,
    first_lanes,
    intrinsic,
    load,
    row_at,
    splat,
    store,
    sum_lanes,
)

_VECTOR = ir.VectorType(FLOAT, WIDTH)


class _Row:
    """Loops along one row of n floats, in any of some matrices."""

    def __init__(self, builder: Any, row: Any, n: Any) -> None:
        self.builder, self.row, self.n = builder, row, n
        self.share = builder.fdiv(FLOAT(1), builder.sitofp(n, FLOAT))

    def _parts(self) -> Iterator[tuple[Any, Any]]:
        builder = self.builder
        whole, rest = builder.udiv(self.n, INDEX(WIDTH)), builder.urem(self.n, INDEX(WIDTH))
        with cgutils.for_range(builder, whole) as loop:
            yield loop.index, None
        with builder.if_then(cgutils.is_not_null(builder, rest)):
            yield whole, first_lanes(builder, rest, WIDTH)

    def _at(self, matrix: Any, index: Any) -> Any:
        return self.builder.gep(row_at(self.builder, matrix, self.row, _VECTOR), [index])

    def _apply(self, function: Callable[..., Any], inputs: Any, index: Any, mask: Any) -> Any:
        loaded = (load(self.builder, self._at(each, index), mask) for each in inputs)
        return function(*(Lanes(self.builder, each) for each in loaded)).value

    def repeated(self, number: Any) -> Any:
        return Lanes(self.builder, splat(self.builder, number, WIDTH))

    def first(self, matrix: Any) -> Any:
        return self.repeated(self.builder.load(row_at(self.builder, matrix, self.row)))

    def mean(self, function: Callable[..., Any], *inputs: Any) -> Any:
        builder = self.builder
        total = cgutils.alloca_once_value(builder, _VECTOR(None))
        for index, mask in self._parts():
            terms = self._apply(function, inputs, index, mask)
            terms = terms if mask is None else builder.select(mask, terms, _VECTOR(None))
            builder.store(builder.fadd(builder.load(total), terms), total)
        return builder.fmul(sum_lanes(builder, builder.load(total)), self.share)

    def write(self, out: Any, function: Callable[..., Any], *inputs: Any) -> None:
        for index, mask in self._parts():
            result = self._apply(function, inputs, index, mask)
            store(self.builder, result, self._at(out, index), mask)


@intrinsic
def moments(typing: Any, m: Any, n: Any, out: Any, x: Any) -> Any:
    """out[m, 2] holds each row's mean and variance."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        out, x = (cgutils.unpack_tuple(builder, each) for each in args[2:])
        with cgutils.for_range(builder, args[0]) as loop:
            mean = _Row(builder, loop.index, args[1]).mean(lambda x: x, x)
            builder.store(mean, row_at(builder, out, loop.index))
        with cgutils.for_range(builder, args[0]) as loop:
            row = _Row(builder, loop.index, args[1])
            centre = row.first(out)
            variance = row.mean(lambda x: (x - centre) * (x - centre), x)
            builder.store(variance, builder.gep(row_at(builder, out, loop.index), [INDEX(1)]))

    return types.void(types.int64, types.int64, MATRIX, MATRIX), generate


@intrinsic
def standardise(typing: Any, m: Any, n: Any, out: Any, x: Any, centre: Any, scale: Any) -> Any:
    """out = (x − centre) × scale, with one of each to a row."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        out, x, *columns = (cgutils.unpack_tuple(builder, each) for each in args[2:])
        with cgutils.for_range(builder, args[0]) as loop:
            row = _Row(builder, loop.index, args[1])
            centre, scale = map(row.first, columns)
            row.write(out, lambda x: (x - centre) * scale, x)

    return types.void(types.int64, types.int64, *[MATRIX] * 4), generate


@intrinsic
def standardise_slope(typing: Any, m: Any, n: Any, out: Any, grad: Any, y: Any, scale: Any) -> Any:
    """The gradient of x, where y is x standardised by its own moments."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        out, grad, y, scales = (cgutils.unpack_tuple(builder, each) for each in args[2:])
        with cgutils.for_range(builder, args[0]) as loop:
            row = _Row(builder, loop.index, args[1])
            shift = row.repeated(row.mean(lambda grad: grad, grad))
            tilt, scale = (
                row.repeated(row.mean(lambda grad, y: grad * y, grad, y)),
                row.first(scales),
            )
            row.write(out, lambda grad, y: scale * (grad - shift - y * tilt), grad, y)

    return types.void(types.int64, types.int64, *[MATRIX] * 4), generate
