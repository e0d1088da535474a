"""Copies and products of strided matrices, on one thread.

The order of every sum depends on shapes and steps alone, never on where the numbers lie. Every
tile adds its terms in the same order and a zero changes no sum, so the choice of tile never shows.
"""

import numpy as np
from numba.extending import register_jitable

from metarl.tape.ops import Op
from metarl.tape.simd import (
    WIDE,
    WIDTH,
    WORD,
    Matrix,
    floats,
    keep_apart,
    pack,
    pack_columns,
    transpose_4x4,
    words,
)
from metarl.tape.sparsity import find_nonzeros, looks_dense, pattern_at
from metarl.tape.tiles import DOT_WIDTH, SHORT, dots, strip, tile

Operands = tuple[Matrix, Matrix, Matrix, Matrix, Matrix]  # out, a, b, addend, gate
_NONE = (0, 0, 0)

NARROW = 8
_tall_tile, _short_tile, _pair_tile = tile(6, WIDTH), tile(4, WIDTH), tile(2, 2 * WIDTH)
_narrow_tile, _masked_tile = tile(8, NARROW), tile(8, NARROW, partial=True)
_row_tile, _sparse_tile = tile(1, WIDE), tile(1, WIDE, sparse=True)
_full_tile = tile(6, WIDTH, step=4)
_FEW = 4  # so few columns fill no vector, and are quicker as dot products
_PANEL = WORD * WIDE  # a block of `b` that stays in the fastest cache
_SPARSE_SHARE = 0.75  # up to this share of non-zeros, skipping pays: measured on Zen 3 and Zen 4


def scratch_size(m: int, k: int) -> int:
    """How many floats `matmul` needs to work in."""
    return max((k + 1) * _FEW, _PANEL + pattern_at(0, m, 0, k + WORD))


@register_jitable
def _from(matrix: Matrix, row: int, column: int) -> Matrix:
    address, down, across = matrix
    return (address + row * down + column * across if address else 0), down, across


@register_jitable(forceinline=True)
def _block(operands: Operands, row: int, column: int) -> Operands:
    """The operands of the part of a product that starts at this row and column."""
    out, a, b, addend, gate = operands
    out = out[0] + row * out[1] + column, out[1], 1
    a, b = (a[0] + row * a[1], a[1], a[2]), (b[0] + column, b[1], 1)
    return out, a, b, _from(addend, row, column), _from(gate, row, column)


@register_jitable
def copy(m: int, n: int, out: Matrix, source: Matrix) -> None:
    keep_apart()
    to, of = floats(out[0]), floats(source[0])
    if out[2] == source[2] == 1 and n >= NARROW:
        for i in range(m):
            for j in range(n):
                to[i * out[1] + j] = of[i * source[1] + j]
    elif out[2] == source[1] == 1 and m >= 4 and n >= 4:
        for j in range(0, n, 4):
            for i in range(0, m, 4):
                row, column = min(i, m - 4), min(j, n - 4)  # the last block overlaps
                start = out[0] + row * out[1] + column
                transpose_4x4(start, out[1], source[0] + row + column * source[2], source[2])
    elif n == 2 and out[1:] == (2, 1) and source[1:] == (1, 0):  # constant steps become shuffles
        for i in range(m):
            to[2 * i] = to[2 * i + 1] = of[i]
    elif m == 2 and out[2] == 1 and source[1:] == (1, 2):
        for i in range(2):
            for j in range(n):
                to[i * out[1] + j] = of[i + 2 * j]
    else:
        if n > m:  # the longer loop goes inside
            m, n, out, source = n, m, (0, out[2], out[1]), (0, source[2], source[1])
        for j in range(n):
            for i in range(m):
                to[i * out[1] + j * out[2]] = of[i * source[1] + j * source[2]]


@register_jitable(fastmath={"reassoc", "contract"})
def _dot(k: int, a: int, b: int) -> np.float32:
    total = np.float32(0)
    for i in range(k):
        total += floats(a)[i] * floats(b)[i]
    return total


@register_jitable
def _one_column(m: int, k: int, operands: Operands, panel: int) -> None:
    keep_apart()
    out, a, b, addend, _ = operands
    # Each row reads k afresh: where LLVM 22 can move the tests of k out, it loses that for k < 4.
    words(panel)[0] = k
    for i in range(m):
        start = floats(addend[0])[i * addend[1]] if addend[0] else np.float32(0)
        floats(out[0])[i * out[1]] = start + _dot(words(panel)[0], a[0] + i * a[1], b[0])


@register_jitable
def _few_columns(m: int, n: int, k: int, operands: Operands, panel: int) -> None:
    keep_apart()
    out, a, b, addend, _ = operands
    columns = (panel, k, 1)
    copy(n, k, columns, (b[0], b[2], b[1]))
    if not addend[0]:
        addend = (panel + n * k, 0, 1)
        for j in range(n):
            floats(addend[0])[j] = 0
    for j in range(0, n, 2):
        for i in range(0, m, 4):
            block = _from(out, i, j), _from(a, i, 0), _from(columns, j, 0), _from(addend, i, j)
            dots(m - i, n - j, k, *block)


@register_jitable
def _skipping_zeros(op: int, m: int, operands: Operands, resume: bool, pattern: int) -> None:
    """WIDE columns, given a packed `b` and the `pattern` of `a`."""
    keep_apart()
    out, a, b, addend, gate = operands
    for i in range(m):
        block = _block((out, a, (b[0], WIDE, 1), addend, gate), i, 0)
        _sparse_tile(op, 1, WIDE, words(pattern)[i], block, resume)


@register_jitable
def _full_block(op: int, m: int, n: int, operands: Operands, resume: bool) -> int:
    """The usual case, with its steps known to the compiler. Returns how many rows it has done."""
    keep_apart()
    (out, a, b, addend, gate), rows = operands, m - m % 6
    b = b[0], WIDE, 1
    if a[2] == 1:
        for i in range(0, rows, 6):
            for j in range(0, n, WIDTH):
                block = _block((out, (a[0], a[1], 1), b, addend, gate), i, j)
                _full_tile(op, 6, WIDTH, WORD, block, resume)
    elif a[1] == 1:
        for i in range(0, rows, 6):
            for j in range(0, n, WIDTH):
                block = _block((out, (a[0], 1, a[2]), b, addend, gate), i, j)
                _full_tile(op, 6, WIDTH, WORD, block, resume)
    else:
        return 0
    return rows


@register_jitable
def _dense(op: int, m: int, n: int, k: int, operands: Operands, resume: bool) -> None:
    """Up to WIDE columns, in whole tiles."""
    keep_apart()
    i = _full_block(op, m, n, operands, resume) if k == WORD and operands[2][1] == WIDE else 0
    while i < m:
        rows = m - i
        if rows == 1 and n == WIDE:
            _row_tile(op, 1, WIDE, k, _block(operands, i, 0), resume)
        elif rows <= 2 and n % (2 * WIDTH) == 0:
            for j in range(0, n, 2 * WIDTH):
                _pair_tile(op, rows, 2 * WIDTH, k, _block(operands, i, j), resume)
        elif rows <= 4:
            for j in range(0, n, WIDTH):
                _short_tile(op, rows, WIDTH, k, _block(operands, i, j), resume)
        else:
            for j in range(0, n, WIDTH):
                _tall_tile(op, rows, WIDTH, k, _block(operands, i, j), resume)
        i += 6


@register_jitable
def _short_sums(op: int, m: int, n: int, k: int, operands: Operands) -> None:
    keep_apart()
    for i in range(0, m, 32):
        for j in range(0, n, WIDTH):
            strip(op, min(32, m - i), k, _block(operands, i, j))


@register_jitable
def _edge(op: int, m: int, n: int, k: int, operands: Operands, resume: bool) -> None:
    """Fewer than WIDTH columns."""
    keep_apart()
    for j in range(0, n, NARROW):
        for i in range(0, m, 8):
            if n - j >= NARROW:
                _narrow_tile(op, m - i, NARROW, k, _block(operands, i, j), resume)
            else:
                _masked_tile(op, m - i, n - j, k, _block(operands, i, j), resume)


@register_jitable
def _prepare(
    k: int, n: int, b: Matrix, panel: int, tall: bool, sparse: bool
) -> tuple[Matrix, bool]:
    """A block of `b` as tiles read it best, and whether it was packed and found finite."""
    packed = (panel, WIDE, 1)
    if n == WIDE and b[1] == 1 and k % 4 == 0:
        return packed, np.isfinite(pack_columns(panel, b, k))
    if b[2] != 1 or n % NARROW:
        copy(k, n, packed, b)
        b = packed
    if n == WIDE and b[1] == WIDE and b[0] % DOT_WIDTH == 0:  # as good as packed
        return b, sparse and np.isfinite(pack(0, b, k))
    if n == WIDE and (sparse or (tall and k > SHORT)):
        return packed, np.isfinite(pack(panel, b, k))
    return b, False


@register_jitable
def matmul(op: int, m: int, n: int, k: int, operands: Operands, panel: int) -> None:
    """out[m, n] = a[m, k] @ b[k, n] + addend, and then the ending that `op` names, with `gate`.

    `out`, `addend` and `gate` have a column step of 1. `panel` has room for `scratch_size`.
    """
    out, a, b, addend, gate = operands
    if op == Op.MATMUL and a[2] == 1:
        if n == b[1] == 1:
            _one_column(m, k, operands, panel)
            return
        if 1 < n <= _FEW and b[2] == 1 and k % DOT_WIDTH == 0:
            _few_columns(m, n, k, operands, panel)
            return
    tall, pattern = m >= 16, panel + _PANEL
    sparse = tall and n >= WIDE and k > NARROW and (a[1] == 1 or a[2] == 1)
    sparse = sparse and not looks_dense(m, k, a)
    sparse = sparse and find_nonzeros(m, k, a, pattern) <= _SPARSE_SHARE * m * k
    j = 0
    while j < n:
        columns = n - j if n - j < WIDTH else min(WIDE, (n - j) // WIDTH * WIDTH)
        for first in range(0, max(k, 1), WORD):
            count = min(WORD, k - first)
            right, finite = _prepare(count, columns, _from(b, first, j), panel, tall, sparse)
            last = first + count == k
            ending, plus = (op, _from(addend, 0, j)) if last else (Op.MATMUL.value, _NONE)
            part = _from(out, 0, j), _from(a, 0, first), right, plus, _from(gate, 0, j)
            if sparse and finite:  # 0 × ∞ is not 0, and a member that diverges must show it
                _skipping_zeros(ending, m, part, first > 0, pattern_at(pattern, m, 0, first))
            elif columns < WIDTH:
                _edge(ending, m, columns, count, part, first > 0)
            elif 0 < k <= SHORT and tall:
                _short_sums(ending, m, columns, k, part)
            else:
                _dense(ending, m, columns, count, part, first > 0)
        j += columns
