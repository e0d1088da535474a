"""Blocks of a matrix product that are summed in registers. `matrices.matmul` has the arguments."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from metarl.tape.functions import FUNCTIONS
from metarl.tape.lanes import Lanes
from metarl.tape.ops import ENDINGS
from metarl.tape.simd import (
    FLOAT,
    INDEX,
    LANE,
    MATRIX,
    WIDTH,
    call,
    cases,
    first_lanes,
    for_set_bits,
    intrinsic,
    load,
    on_vectors,
    prefetch,
    row_at,
    shuffle,
    splat,
    store,
)

DOT_WIDTH, SHORT = WIDTH // 2, 4
_OPERANDS = types.UniTuple(MATRIX, 5)
_AFTER = {product: FUNCTIONS[ending] for ending, product in ENDINGS.items()}


def _up_to(builder: Any, count: Any, most: int) -> list[Any]:
    """Rows past the last repeat it, which spares a tile for every height."""
    last = builder.sub(count, INDEX(1))
    return [
        INDEX(0),
        *(call(builder, "llvm.smin.i64", INDEX, INDEX(i), last) for i in range(1, most)),
    ]


def _add_product(builder: Any, total: Any, left: Any, right: Any) -> None:
    builder.store(on_vectors(builder, "fmuladd", left, right, builder.load(total)), total)


class _Sums:
    """A vector of running sums for each of some rows, of which `mask` picks the lanes in use."""

    def __init__(self, builder: Any, operands: Any, rows: list[Any], width: int, mask: Any) -> None:
        self.builder, self.mask, self.vector = builder, mask, ir.VectorType(FLOAT, width)
        self.out, self.a, _, self.addend, self.gate = operands
        self.totals = {row: cgutils.alloca_once_value(builder, self.vector(None)) for row in rows}
        self.starts = [row_at(builder, self.a, row) for row in rows]

    def _read(self, matrix: Any, row: Any) -> Any:
        return load(self.builder, row_at(self.builder, matrix, row, self.vector), self.mask)

    def resume(self) -> None:
        for row, total in self.totals.items():
            self.builder.store(self._read(self.out, row), total)

    def add_term(self, index: Any, right: Any) -> None:
        builder = self.builder
        for start, total in zip(self.starts, self.totals.values(), strict=True):
            left = builder.load(builder.gep(start, [builder.mul(index, self.a[2])]))
            _add_product(builder, total, splat(builder, left, self.vector.count), right)

    def finish(self, op: Any) -> None:
        builder, totals = self.builder, self.totals.items()
        with builder.if_then(cgutils.is_not_null(builder, self.addend[0])):
            for row, total in totals:
                builder.store(
                    builder.fadd(builder.load(total), self._read(self.addend, row)), total
                )
        for case in cases(builder, op, _AFTER):
            for row, total in totals:
                gated = _AFTER[case].__code__.co_argcount == 2
                inputs = [builder.load(total), *([self._read(self.gate, row)] if gated else [])]
                builder.store(_AFTER[case](*(Lanes(builder, each) for each in inputs)).value, total)
        for row, total in totals:
            place = row_at(builder, self.out, row, self.vector)
            store(builder, builder.load(total), place, self.mask)


def _matrices(builder: Any, operands: Any) -> list[Any]:
    return [cgutils.unpack_tuple(builder, each) for each in cgutils.unpack_tuple(builder, operands)]


def tile(
    height: int, width: int, sparse: bool = False, partial: bool = False, step: int = 1
) -> Any:
    """A block of up to `height` rows and of `width` columns, or of fewer if `partial`.

    It reads the full width of `b`, and its sums carry on from those in `out` if `resume`. If
    `sparse`, `k` is a word whose bits choose the terms. Otherwise `step` divides it.
    """

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        op, m, n, k, operands, resume = args
        operands, mask = (
            _matrices(builder, operands),
            first_lanes(builder, n, width) if partial else None,
        )
        sums = _Sums(builder, operands, _up_to(builder, m, height), width, mask)
        with builder.if_then(resume):
            sums.resume()
        if height == 6:  # its sums last long enough to hide the wait
            with builder.if_then(cgutils.is_not_null(builder, sums.gate[0])):
                for row in sums.totals:
                    prefetch(builder, row_at(builder, sums.gate, row))
        turns = k if sparse else builder.udiv(k, INDEX(step))
        with (for_set_bits if sparse else cgutils.for_range)(builder, turns) as loop:
            first = loop if sparse else builder.mul(loop.index, INDEX(step))
            for index in (builder.add(first, INDEX(offset)) for offset in range(step)):
                sums.add_term(
                    index, load(builder, row_at(builder, operands[2], index, sums.vector))
                )
        sums.finish(op)

    @intrinsic
    def multiply(typing: Any, op: Any, m: Any, n: Any, k: Any, operands: Any, resume: Any) -> Any:
        return types.void(*[types.int64] * 4, _OPERANDS, types.boolean), generate

    return multiply


@intrinsic
def strip(typing: Any, op: Any, m: Any, k: Any, operands: Any) -> Any:
    """WIDTH columns of sums of 1 to SHORT terms, so few that `b` stays in registers."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        (op, m, k, _), operands = args, _matrices(builder, args[3])
        vector = ir.VectorType(FLOAT, WIDTH)
        for count in cases(builder, k, range(1, SHORT + 1)):
            terms = [INDEX(index) for index in range(count)]
            rights = [load(builder, row_at(builder, operands[2], each, vector)) for each in terms]
            with cgutils.for_range(builder, m) as loop:
                sums = _Sums(builder, operands, [loop.index], WIDTH, None)
                for index, right in zip(terms, rights, strict=True):
                    sums.add_term(index, right)
                sums.finish(op)

    return types.void(*[types.int64] * 3, _OPERANDS), generate


def _sum_each(builder: Any, vectors: list[Any]) -> Any:
    """The sums of four vectors, as one. All but the last shuffles stay within groups of four."""
    size = vectors[0].type.count
    groups = range(0, size, 4)
    for low in ([0, size, 1, size + 1], [0, 1, size, size + 1]):
        halves = [[group + lane + up for group in groups for lane in low] for up in (0, 2)]
        vectors = [
            builder.fadd(*(shuffle(builder, first, second, half) for half in halves))
            for first, second in zip(vectors[::2], vectors[1::2], strict=True)
        ]
    [total] = vectors
    while (size := total.type.count) > 4:
        parts = range(size // 2), range(size // 2, size)
        total = builder.fadd(*(shuffle(builder, total, total, part) for part in parts))
    return total


@intrinsic
def dots(typing: Any, m: Any, n: Any, k: Any, out: Any, a: Any, columns: Any, addend: Any) -> Any:
    """Up to 4 × 2 sums, each along a row of `a` and one of `columns`. DOT_WIDTH divides `k`."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        out, a, b, addend = (cgutils.unpack_tuple(builder, each) for each in args[3:])
        rows, columns = _up_to(builder, args[0], 4), _up_to(builder, args[1], 2)
        vector = ir.VectorType(FLOAT, DOT_WIDTH)
        sums = [[cgutils.alloca_once_value(builder, vector(None)) for _ in rows] for _ in columns]
        with cgutils.for_range(builder, builder.udiv(args[2], INDEX(DOT_WIDTH))) as loop:

            def read(matrix: Any, row: Any) -> Any:
                return load(
                    builder, builder.gep(row_at(builder, matrix, row, vector), [loop.index])
                )

            for column, totals in zip(columns, sums, strict=True):
                for row, total in zip(rows, totals, strict=True):
                    _add_product(builder, total, read(a, row), read(b, column))
        for column, totals in zip(columns, sums, strict=True):
            results = _sum_each(builder, [builder.load(total) for total in totals])
            for lane, row in enumerate(rows):
                start = builder.load(builder.gep(row_at(builder, addend, row), [column]))
                result = builder.fadd(start, builder.extract_element(results, LANE(lane)))
                builder.store(result, builder.gep(row_at(builder, out, row), [column]))

    return types.void(*[types.int64] * 3, *[MATRIX] * 4), generate
