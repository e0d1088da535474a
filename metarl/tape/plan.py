"""From a recorded tape to code for the interpreter: shorten it, then give everything an address."""

from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from metarl.tape.blocks import in_blocks
from metarl.tape.matrices import scratch_size
from metarl.tape.ops import ENDINGS, Op
from metarl.tape.replay import HEADER, MOST_OPERANDS, OPERAND, replay
from metarl.tape.simd import LINE, WORD
from metarl.tape.values import Buffer, Instruction, address


def assemble(tape: list[Instruction], active: np.ndarray) -> Callable[[], None]:
    """A call that runs the tape for each member where `active` is set at the time."""
    tape = in_blocks(fuse(share(prune(tape))))
    places, size = allocate(tape)
    scratch = max((scratch_size(m, k) for _, (m, _, k), _ in tape), default=0)
    arena = np.zeros(size + scratch + LINE, np.float32)
    start = address(arena) + -address(arena) % LINE
    code = np.zeros((len(tape), HEADER + MOST_OPERANDS * OPERAND), np.int64)
    for row, (op, sizes, operands) in zip(code, tape, strict=True):
        row[:HEADER] = op, *sizes
        for fields, operand in zip(row[HEADER:].reshape(-1, OPERAND), operands, strict=False):
            if operand:
                buffer, offset, *steps = operand
                base = start + places[buffer] if buffer in places else address(buffer.data)
                fields[:] = base + offset, buffer.member_step, *steps
    run: Any = replay.bind(code, active, start + size).run
    # The code holds bare addresses, so the call must keep their memory alive.
    run.memory = arena, {each for step in tape for each in step.buffers if each not in places}
    return run


def prune(tape: list[Instruction]) -> list[Instruction]:
    """Drop the instructions that no argument's final value depends on."""
    needed: set[Buffer] = set()
    kept = []
    for instruction in reversed(tape):
        if any(buffer.kind == "argument" or buffer in needed for buffer in instruction.written):
            needed.update(instruction.buffers)
            kept.append(instruction)
    return kept[::-1]


def share(tape: list[Instruction]) -> list[Instruction]:
    """Where two instructions make the same from the same, let the first serve for both."""
    writes = Counter(buffer for step in tape for buffer in step.written)
    versions: Counter[Buffer | None] = Counter()
    known: dict[Any, Buffer] = {}
    same: dict[Buffer, Buffer] = {}
    kept = []
    for op, sizes, operands in tape:
        renamed = [x and x._replace(buffer=same.get(x.buffer, x.buffer)) for x in operands]
        step: Any = Instruction(op, sizes, tuple(renamed))
        (out, *place), *inputs = step.operands
        if out.kind == "temporary" and writes[out] == 1 and len(out.data) == sizes[0] * sizes[1]:
            state = [versions[_memory(each)] for each in step.buffers[1:]]
            same[out] = known.setdefault((op, sizes, *place, *inputs, *state), out)
            if same[out] is not out:
                continue
        versions.update(map(_memory, step.written))
        kept.append(step)
    return kept


def fuse(tape: list[Instruction]) -> list[Instruction]:
    """Where one instruction makes a temporary and one reads it, let a single one do both jobs."""
    uses = Counter(buffer for instruction in tape for buffer in instruction.buffers)
    assembled = _assembled(tape)
    kept: dict[int, Instruction] = {}
    last_write: dict[Buffer | None, int] = {}
    for index, instruction in enumerate(tape):
        (out, link, *_), place = instruction.buffers, index
        if link.kind == "temporary" and uses[link] == 2 and (made_at := last_write[link]) in kept:
            inputs = [_memory(buffer) for buffer in kept[made_at].buffers[1:]]
            unchanged = all(last_write.get(memory, -1) < made_at for memory in inputs)
            merged = _merge(kept[made_at], instruction) if _memory(out) not in inputs else None
            if merged and out in assembled:  # at the earlier place, while its inputs are in cache
                instruction, place = merged, made_at
            elif merged and unchanged:
                instruction = merged
                del kept[made_at]
        kept[place] = instruction
        last_write.update((_memory(buffer), index) for buffer in instruction.written)
    return list(kept.values())


def _assembled(tape: list[Instruction]) -> set[Buffer]:
    """The temporaries that are copied together, each element once, before anything reads them."""
    copied: Counter[Buffer] = Counter()
    read: set[Buffer] = set()
    others: set[Buffer] = set()
    for step in tape:
        read.update(step.buffers[1:])
        for buffer in step.written:
            copied[buffer] += step.sizes[0] * step.sizes[1]
            if step.op != Op.COPY or buffer in read or buffer.kind != "temporary":
                others.add(buffer)
    return {buffer for buffer, count in copied.items() if count == len(buffer.data)} - others


def _memory(buffer: Buffer) -> Buffer | None:
    """Arguments may overlap, so they all count as one."""
    return None if buffer.kind == "argument" else buffer


def _merge(first: Any, second: Any) -> Instruction | None:
    (made, *inputs), (out, read, *others) = first.operands, second.operands
    (m, n, _), size = first.sizes, len(made.buffer.data)
    makes_all = m * n == size and (m == 1 or made.row_step == n) and made.column_step == 1
    reads_all = second.sizes == (1, size, 0) and out.column_step == read.column_step == 1
    updates = first.op in (Op.ADAM, Op.LERP, Op.SCATTER, Op.SCATTER_ADD)
    if updates or not (makes_all and reads_all):
        return None
    out = out._replace(row_step=n, column_step=1)
    if second.op == Op.COPY:
        return Instruction(first.op, first.sizes, (out, *inputs))
    # One column is quicker as dot products, which take no ending.
    if first.op == Op.MATMUL and second.op in ENDINGS and (n > 1 or second.op != Op.TANH_SLOPE):
        gates = [gate._replace(row_step=n * gate.column_step) for gate in others]
        if all(gate.column_step == 1 for gate in gates):
            return Instruction(ENDINGS[second.op], first.sizes, (out, *inputs, *gates))
    return None


def allocate(tape: list[Instruction]) -> tuple[dict[Buffer, int], int]:
    """The place of each temporary, and the room for all. The place freed last is the warmest."""
    last_use: dict[Buffer, int] = {}
    reread: set[Buffer] = set()
    for index, step in enumerate(tape):
        if step.op == Op.REPEAT:  # each turn needs what came from outside again
            end = index + step.sizes[1]
            looped = {each for inner in tape[index : end + 1] for each in inner.buffers}
            last_use.update((each, end) for each in looped if each in last_use)
            reread.update(each for each in looped if each in last_use)
        last_use.update((each, max(index, last_use.get(each, 0))) for each in step.buffers)
    dying = defaultdict(list)
    for buffer, index in last_use.items():
        if buffer.kind == "temporary":
            dying[index].append(buffer)

    places: dict[Buffer, int] = {}
    free: dict[int, list[int]] = defaultdict(list)
    size = 0
    for index, instruction in enumerate(tape):
        for buffer in instruction.buffers:
            if buffer.kind != "temporary" or buffer in places:
                continue
            spent = [each for each in dying[index] if each not in reread]
            if spent := [each for each in spent if _may_overwrite(instruction, each)]:
                places[buffer] = places[spent[0]]
                dying[index].remove(spent[0])
                continue
            if not free[room := _room(buffer)]:
                free[room].append(size)
                size += room + LINE  # staggered, or equal sizes compete for cache sets
            places[buffer] = free[room].pop()
        for buffer in dying[index]:
            free[_room(buffer)].append(places[buffer])
    return places, size


def _room(buffer: Buffer) -> int:
    return len(buffer.data) + -len(buffer.data) % LINE


def _may_overwrite(instruction: Any, buffer: Buffer) -> bool:
    """Whether each element of `buffer` is read only for the same element of the result."""
    op, (_, _, k), (out, *inputs) = instruction
    if (
        op < Op.MATMUL
        or buffer not in instruction.buffers[1:]
        or _room(buffer) != _room(out.buffer)
    ):
        return False
    return all(
        each[1:] == out[1:] and (op >= Op.ADD or (index == 3 and k <= WORD))  # a product's gate
        for index, each in enumerate(inputs)
        if each and each.buffer is buffer
    )
