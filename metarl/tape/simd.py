"""Building blocks for the vector code that Numba cannot express, as LLVM code for any processor.

An address is an integer that counts floats, and a matrix is (address, row step, column step).
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from typing import Any

from llvmlite import binding, ir
from numba import extending, types
from numba.core import cgutils

# Six rows of this width keep the multipliers busy and fit the registers of AVX2, AVX-512 and Arm.
WIDTH = 32 if binding.get_host_cpu_features().get("avx512f") else 16
WIDE = 64  # and so does one row of this width
WORD = 64  # the bits of an integer
LINE = 16  # the floats of a cache line

Matrix = tuple[int, int, int]  # the address 0 means none
MATRIX = types.UniTuple(types.int64, 3)
FLOAT, LANE, INDEX = ir.FloatType(), ir.IntType(32), ir.IntType(64)
intrinsic: Any = extending.intrinsic  # its annotations miss that callers omit the first argument


def pointer(builder: Any, address: Any, pointee: Any = FLOAT) -> Any:
    return builder.inttoptr(builder.shl(address, INDEX(2)), pointee.as_pointer())


def row_at(builder: Any, matrix: Any, row: Any, pointee: Any = FLOAT) -> Any:
    start = builder.gep(pointer(builder, matrix[0]), [builder.mul(row, matrix[1])])
    return builder.bitcast(start, pointee.as_pointer())


def shuffle(builder: Any, first: Any, second: Any, indices: Any) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(LANE, len(indices))(list(indices)))


def splat(builder: Any, value: Any, width: int) -> Any:
    single = builder.insert_element(ir.VectorType(value.type, 1)(None), value, LANE(0))
    return shuffle(builder, single, single, [0] * width)


def call(builder: Any, name: str, returns: Any, *args: Any) -> Any:
    kind = ir.FunctionType(returns, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def on_vectors(builder: Any, name: str, *args: Any) -> Any:
    """LLVM's own function of this name."""
    return call(builder, f"llvm.{name}.v{args[0].type.count}f32", args[0].type, *args)


def first_lanes(builder: Any, count: Any, width: int) -> Any:
    """A mask of the first `count` lanes."""
    counts = splat(builder, builder.trunc(count, LANE), width)
    return builder.icmp_signed("<", counts.type(list(range(width))), counts)


def load(builder: Any, source: Any, mask: Any = None) -> Any:
    if mask is None:
        return builder.load(source, align=4)
    vector = source.type.pointee
    name = f"llvm.masked.load.v{vector.count}f32.p0"
    return call(builder, name, vector, source, LANE(4), mask, vector(None))


def store(builder: Any, values: Any, place: Any, mask: Any = None) -> None:
    if mask is None:
        builder.store(values, place, align=4)
    else:
        name = f"llvm.masked.store.v{values.type.count}f32.p0"
        call(builder, name, ir.VoidType(), values, place, LANE(4), mask)


def prefetch(builder: Any, source: Any) -> None:
    call(builder, "llvm.prefetch.p0", ir.VoidType(), source, LANE(0), LANE(3), LANE(1))


def cases(builder: Any, subject: Any, values: Any) -> Iterator[Any]:
    """A switch: the body of a loop over this is the code for each of the values."""
    end = builder.append_basic_block()
    switch = builder.switch(subject, end)
    for value in values:
        block = builder.append_basic_block()
        switch.add_case(INDEX(int(value)), block)
        builder.position_at_end(block)
        yield value
        builder.branch(end)
    builder.position_at_end(end)


@contextmanager
def for_set_bits(builder: Any, word: Any) -> Iterator[Any]:
    """A loop over the places of a word's set bits, from the lowest."""
    remaining = cgutils.alloca_once_value(builder, word)
    body, end = builder.append_basic_block(), builder.append_basic_block()
    builder.cbranch(cgutils.is_not_null(builder, word), body, end)
    builder.position_at_end(body)
    bits = builder.load(remaining)
    yield builder.cttz(bits, cgutils.true_bit)
    bits = builder.and_(bits, builder.sub(bits, INDEX(1)))
    builder.store(bits, remaining)
    builder.cbranch(cgutils.is_not_null(builder, bits), body, end)
    builder.position_at_end(end)


@intrinsic
def keep_apart(typing: Any) -> Any:
    """Stops the calling function being inlined, so that its loops have all the registers."""

    def generate(context: Any, builder: Any, *_: Any) -> None:
        builder.function.attributes.add("noinline")

    return types.void(), generate


@intrinsic
def expect(typing: Any, address: Any) -> Any:
    """Start to bring the line at an address, which need not be valid, into the cache."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        prefetch(builder, pointer(builder, args[0]))

    return types.void(types.int64), generate


@intrinsic
def floats(typing: Any, address: Any) -> Any:
    """The memory at an address, to be indexed like an array."""
    signature = types.CPointer(types.float32)(types.int64)
    return signature, lambda context, builder, _, args: pointer(builder, args[0])


@intrinsic
def words(typing: Any, address: Any) -> Any:
    """The same as integers, which take the room of two floats each."""
    signature = types.CPointer(types.int64)(types.int64)
    return signature, lambda context, builder, _, args: pointer(builder, args[0], INDEX)


@intrinsic
def count_bits(typing: Any, word: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, _, args: builder.ctpop(args[0])


@intrinsic
def nonzero_bits(typing: Any, address: Any, count: Any) -> Any:
    """A word with a set bit for each of `count` floats, at most WORD, that is not zero."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        vector = ir.VectorType(FLOAT, WORD)
        mask = first_lanes(builder, args[1], WORD)
        values = load(builder, pointer(builder, args[0], vector), mask)
        return builder.bitcast(builder.fcmp_unordered("!=", values, vector(None)), INDEX)

    return types.int64(types.int64, types.int64), generate


def _transposed(builder: Any, rows: list[Any]) -> list[Any]:
    """Four vectors, with each square of 4 × 4 transposed."""
    size = rows[0].type.count
    low = [group + lane for group in range(0, size, 4) for lane in (0, size, 1, size + 1)]
    zips = low, [lane + 2 for lane in low]
    for _ in range(2):
        rows = [shuffle(builder, rows[i], rows[i + 2], z) for i in (0, 1) for z in zips]
    return rows


@intrinsic
def transpose_4x4(typing: Any, out: Any, out_step: Any, source: Any, source_step: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        vector = ir.VectorType(FLOAT, 4)
        rows = [load(builder, row_at(builder, args[2:], INDEX(i), vector)) for i in range(4)]
        for i, values in enumerate(_transposed(builder, rows)):
            store(builder, values, row_at(builder, args[:2], INDEX(i), vector))

    return types.void(*[types.int64] * 4), generate


def sum_lanes(builder: Any, values: Any) -> Any:
    name = f"llvm.vector.reduce.fadd.v{values.type.count}f32"
    result = call(builder, name, FLOAT, FLOAT(0), values)
    result.fastmath.add("reassoc")
    return result


@intrinsic
def pack(typing: Any, out: Any, source: Any, count: Any) -> Any:
    """Lay `count` rows of WIDE floats end to end. If one is not finite, nor is the sum returned.

    With no `out`, it only sums them.
    """

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        vector, source = ir.VectorType(FLOAT, WIDE), cgutils.unpack_tuple(builder, args[1])
        total = cgutils.alloca_once_value(builder, vector(None))
        with cgutils.for_range(builder, args[2]) as loop:
            row = load(builder, row_at(builder, source, loop.index, vector))
            with builder.if_then(cgutils.is_not_null(builder, args[0])):
                store(builder, row, row_at(builder, (args[0], INDEX(WIDE)), loop.index, vector))
            builder.store(builder.fadd(builder.load(total), row), total)
        return sum_lanes(builder, builder.load(total))

    return types.float32(types.int64, MATRIX, types.int64), generate


@intrinsic
def pack_columns(typing: Any, out: Any, source: Any, count: Any) -> Any:
    """The same from a `source` whose row step is 1, where 4 divides `count`."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        address, _, step = cgutils.unpack_tuple(builder, args[1])
        four, eight = ir.VectorType(FLOAT, 4), ir.VectorType(FLOAT, 8)
        totals = [cgutils.alloca_once_value(builder, eight(None)) for _ in range(4)]
        with (
            cgutils.for_range_slice(builder, INDEX(0), INDEX(WIDE), INDEX(8)) as (left, _),
            cgutils.for_range_slice(builder, INDEX(0), args[2], INDEX(4)) as (top, _),
        ):
            block = builder.add(builder.add(address, builder.mul(left, step)), top), step
            parts = [load(builder, row_at(builder, block, INDEX(i), four)) for i in range(8)]
            pairs = [shuffle(builder, parts[i], parts[i + 4], range(8)) for i in range(4)]
            corner = builder.add(builder.add(args[0], left), builder.mul(top, INDEX(WIDE)))
            for i, (row, total) in enumerate(zip(_transposed(builder, pairs), totals, strict=True)):
                store(builder, row, row_at(builder, (corner, INDEX(WIDE)), INDEX(i), eight))
                builder.store(builder.fadd(builder.load(total), row), total)
        return sum_lanes(builder, reduce(builder.fadd, map(builder.load, totals)))

    return types.float32(types.int64, MATRIX, types.int64), generate
