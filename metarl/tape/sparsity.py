"""Where a matrix is not zero. After a ReLU, and in its gradient, that is half or less of it.

A pattern has a bit for each element. It holds every row's word for the first WORD columns, then
those for the next WORD columns, and so on.
"""

from typing import Any

from numba.extending import register_jitable

from metarl.tape.simd import WORD, Matrix, count_bits, nonzero_bits, words


@register_jitable
def pattern_at(pattern: int, m: int, row: int, column: int) -> int:
    """The address of the word for an element, in the pattern of a matrix with m rows."""
    return pattern + 2 * (column // WORD * (m + -m % WORD) + row)


@register_jitable
def _swap_corners(square: Any, side: int, corner: int) -> None:
    for start in range(0, WORD, 2 * side):
        for i in range(start, start + side):
            difference = ((square[i] >> side) ^ square[i + side]) & corner
            square[i] ^= difference << side
            square[i + side] ^= difference


@register_jitable
def _transpose_bits(square: Any) -> None:
    """Swap the two off-diagonal quarters of WORD words, then those of each quarter, and so on."""
    _swap_corners(square, 32, 0x00000000FFFFFFFF)
    _swap_corners(square, 16, 0x0000FFFF0000FFFF)
    _swap_corners(square, 8, 0x00FF00FF00FF00FF)
    _swap_corners(square, 4, 0x0F0F0F0F0F0F0F0F)
    _swap_corners(square, 2, 0x3333333333333333)
    _swap_corners(square, 1, 0x5555555555555555)


@register_jitable
def find_nonzeros(m: int, k: int, matrix: Matrix, pattern: int) -> int:
    """Write the pattern of matrix[m, k], one of whose steps is 1, and count its set bits."""
    address, down, across = matrix
    total = 0
    for row in range(0, m, WORD):
        for column in range(0, k, WORD):
            square = words(pattern_at(pattern, m, row, column))
            corner = address + row * down + column * across
            rows, columns = min(WORD, m - row), min(WORD, k - column)
            lines, length, step = (rows, columns, down) if across == 1 else (columns, rows, across)
            for i in range(WORD):
                if lines == length == WORD:  # a constant count spares the masking
                    square[i] = nonzero_bits(corner + i * step, WORD)
                else:
                    square[i] = nonzero_bits(corner + i * step, length) if i < lines else 0
                total += count_bits(square[i])
            if across != 1:
                _transpose_bits(square)
    return total


@register_jitable
def looks_dense(m: int, k: int, matrix: Matrix) -> bool:
    """Whether the first and last lines hold no zero, so that a search is unlikely to pay."""
    address, down, across = matrix
    lines, length, step = (m, min(k, WORD), down) if across == 1 else (k, min(m, WORD), across)
    ends = nonzero_bits(address, length) & nonzero_bits(address + (lines - 1) * step, length)
    return count_bits(ends) == length
