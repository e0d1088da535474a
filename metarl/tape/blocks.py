"""Fusing runs of element-wise instructions on large arrays.

A run is done a block at a time, from its first instruction to its last. What only the run reads
then needs the room of one block, and never leaves the fastest cache.
"""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from metarl.tape.ops import Op
from metarl.tape.simd import WIDTH
from metarl.tape.values import Buffer, Instruction, Operand

BLOCK = 1024


def in_blocks(tape: list[Instruction]) -> list[Instruction]:
    uses = Counter(buffer for instruction in tape for buffer in instruction.buffers)
    return [instruction for run in _runs(tape) for instruction in _fused(run, uses)]


def _size(instruction: Instruction) -> int:
    return instruction.sizes[0] * instruction.sizes[1]


def _is_whole(operand: Operand, instruction: Instruction) -> bool:
    """Whether it covers a temporary, in order."""
    (buffer, offset, down, across, _), (m, n, _) = operand, instruction.sizes
    covers = buffer.kind == "temporary" and len(buffer.data) == m * n and not offset
    return covers and across == 1 and (m == 1 or down == n)


def _runs(tape: list[Any]) -> Iterator[list[Instruction]]:
    """Stretches in which each element depends only on the same element of earlier results."""
    run: list[Instruction] = []
    made: set[Buffer] = set()
    seen: set[Buffer] = set()
    for step in tape:
        out, *inputs = step.operands
        fusable = step.op >= Op.ADD and out.buffer not in seen and _is_whole(out, step)
        aligned = fusable and all(_is_whole(each, step) for each in inputs if each.buffer in made)
        if run and not (made and aligned and _size(step) == _size(run[0])):
            yield run
            run, made = [], set()
        run.append(step)
        made.update([out.buffer] if fusable else [])
        seen.update(step.buffers)
    yield run


def _fused(run: list[Any], uses: Counter[Buffer]) -> Iterator[Instruction]:
    unit = math.lcm(WIDTH, *(n for _, (m, n, _), _ in run if m > 1))  # a block is whole rows
    block = max(BLOCK // max(unit, 1), 1) * unit
    if len(run) < 2 or _size(run[0]) < 4 * block:
        yield from run
        return
    inside = Counter(buffer for step in run for buffer in step.buffers)
    local = {
        buffer: Buffer("temporary", np.empty(block, np.float32))
        for buffer in (step.buffers[0] for step in run)
        if inside[buffer] == uses[buffer]
    }

    def part(step: Any, start: int, size: int) -> Instruction:
        m, n, _ = step.sizes

        def moved(operand: Operand) -> Operand:
            if operand.buffer in local:
                return operand._replace(buffer=local[operand.buffer])
            stride = block // n * operand.row_step if m > 1 else block * operand.column_step
            return operand._replace(offset=operand.offset + start * stride, block_step=stride)

        sizes = (size // n, n, 0) if m > 1 else (1, size, 0)
        return Instruction(step.op, sizes, tuple(map(moved, step.operands)))

    blocks, rest = divmod(_size(run[0]), block)
    yield Instruction(Op.REPEAT, (blocks, len(run), 0), ())
    yield from (part(step, 0, block) for step in run)
    yield from (part(step, blocks, rest) for step in run if rest)
