"""The loops of the element-wise instructions."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import register_jitable

from metarl.tape.functions import FUNCTIONS
from metarl.tape.lanes import Lanes
from metarl.tape.simd import (
    FLOAT,
    INDEX,
    MATRIX,
    WIDTH,
    Matrix,
    cases,
    first_lanes,
    intrinsic,
    keep_apart,
    load,
    row_at,
    splat,
    store,
)


@register_jitable
def apply(op: int, m: int, n: int, out: Matrix, a: Matrix, b: Matrix, c: Matrix) -> None:
    """out[m, n] = op(a, b, c). An input's column step is 1, or 0 to repeat a number along a row."""
    keep_apart()
    _loops(op, m, n, out, a, b, c)


@intrinsic
def _loops(typing: Any, op: Any, m: Any, n: Any, out: Any, a: Any, b: Any, c: Any) -> Any:
    """A repeated number, and the end of a row that is short of a vector, pass through the stack,
    so that each function needs only one loop."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        op, m, n, *tuples = args
        matrices = [cgutils.unpack_tuple(builder, each) for each in tuples]
        vector = ir.VectorType(FLOAT, WIDTH)
        spares = [cgutils.alloca_once(builder, vector) for _ in matrices]
        places = [cgutils.alloca_once(builder, vector.as_pointer()) for _ in matrices]
        whole, rest = builder.udiv(n, INDEX(WIDTH)), builder.urem(n, INDEX(WIDTH))
        mask = first_lanes(builder, rest, WIDTH)
        no_body = builder.zext(cgutils.is_null(builder, whole), INDEX)
        parts = builder.add(INDEX(1), builder.zext(cgutils.is_not_null(builder, rest), INDEX))

        with (
            cgutils.for_range(builder, m) as row,
            cgutils.for_range(builder, parts, no_body) as part,
        ):
            is_end = cgutils.is_not_null(builder, part.index)
            for matrix, spare, place in zip(matrices, spares, places, strict=True):
                with builder.if_then(cgutils.is_not_null(builder, matrix[0])):
                    start = row_at(builder, matrix, row.index)
                    vectors = builder.bitcast(start, vector.as_pointer())
                    repeats = cgutils.is_null(builder, matrix[2])
                    on_stack = builder.or_(repeats, is_end)
                    builder.store(builder.select(on_stack, spare, vectors), place)
                    if matrix is matrices[0]:
                        continue
                    with builder.if_then(on_stack), builder.if_else(repeats) as (number, end):
                        with number:
                            builder.store(splat(builder, builder.load(start), WIDTH), spare)
                        with end:
                            builder.store(load(builder, builder.gep(vectors, [whole]), mask), spare)

            starts, count = map(builder.load, places), builder.select(is_end, INDEX(1), whole)
            operands = [(start, each[2]) for start, each in zip(starts, matrices, strict=True)]
            for case in cases(builder, op, FUNCTIONS):
                function = FUNCTIONS[case]
                with cgutils.for_range(builder, count) as loop:
                    to, *sources = (
                        builder.gep(start, [builder.mul(loop.index, step)])
                        for start, step in operands[: 1 + function.__code__.co_argcount]
                    )
                    inputs = [Lanes(builder, load(builder, source)) for source in sources]
                    store(builder, function(*inputs).value, to)

            with builder.if_then(is_end):
                end = builder.gep(row_at(builder, matrices[0], row.index, vector), [whole])
                store(builder, builder.load(spares[0]), end, mask)

    return types.void(*[types.int64] * 3, *[MATRIX] * 4), generate
