"""A PyTorch function tied to a population's state, to be run again and again."""

import sys
from collections.abc import Callable
from contextlib import nullcontext
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

from metarl.deep.purity import Purity
from metarl.deep.tape_check import tape_fault
from metarl.fingerprint.values import Snapshot
from metarl.streams import Keys, key_of, seeded
from metarl.tape.plan import assemble
from metarl.tape.record import Unsupported, record

CHECK_EVERY = 256  # runs of outside code, between looks at its Python state
ALIGNMENT = 64  # in bytes. BLAS rounds differently at other addresses.


class Program:
    """Runs `function(*args)` for the members where `active` is set, and writes its result to `out`.

    `args` may nest in tuples and dicts. Its tensors are state, which the function may change in
    place. Its NumPy arrays are inputs, read afresh at each run. All are float32, contiguous, and
    have the members on axis 0. The function sees one member at a time, as an axis of length 1.

    On the CPU, unless `eager`, the function is recorded once, and `run` replays what it did to
    tensors. Random numbers that it draws follow from the member's entry in `keys`, and from how
    often the member has run since that entry changed.
    """

    def __init__(
        self,
        function: Callable[..., Tensor],
        args: tuple[Any, ...],
        out: np.ndarray,
        active: np.ndarray,
        device: str,
        eager: bool,
        keys: Keys | None = None,
    ) -> None:
        arrays = [leaf for leaf in tree_leaves(args) if isinstance(leaf, Tensor | np.ndarray)]
        if any(len(array) != len(active) for array in [*arrays, out]):
            raise ValueError(f"every array must have the {len(active)} members on axis 0")
        self._definition = (function, args, out, active, device, eager, keys)
        self._calls = [(0, 0)] * len(active)  # each member's key, and its runs under that key
        self._runs = 0
        outside = Snapshot([function, args]).digests
        self._purity = Purity(function, args, device) if outside else None
        self._run: Callable[[], None] = self._run_eagerly
        if device == "cpu" and not eager:
            try:
                if fault := tape_fault():
                    raise Unsupported(fault)
                if self._purity and self._purity.draws:
                    raise Unsupported("np.random or random, which draw random numbers")
                self._run = assemble(record(function, args, out), active)
            except Unsupported as reason:
                _announce_eager(str(reason))
        self.run = self._run_and_check if outside else self._run

    def __reduce__(self) -> tuple[Any, ...]:
        return Program, self._definition, {"_calls": self._calls}

    def _run_and_check(self) -> None:
        self._run()
        self._runs += 1
        if self._purity and (self._runs % CHECK_EVERY == 0 or self._runs.bit_count() == 1):
            self._purity.check()

    def _run_eagerly(self) -> None:
        function, args, out, active, device, _, keys = self._definition
        may_draw = self._purity or keys is not None
        leaves, layout = tree_flatten(args)
        for member in np.flatnonzero(active).tolist():
            given, copied = list(leaves), []
            for index, leaf in enumerate(leaves):
                if isinstance(leaf, Tensor | np.ndarray):
                    row = torch.as_tensor(leaf[member : member + 1])
                    given[index] = row.to(device, copy=row.data_ptr() % ALIGNMENT != 0)
                    if given[index] is not row:
                        copied.append((row, given[index]))
            with seeded(self._next_seed(member), device) if may_draw else nullcontext():
                result = function(*tree_unflatten(given, layout))
            for row, copy in copied:
                row.copy_(copy.detach())
            out[member : member + 1] = result.detach().cpu().numpy()

    def _next_seed(self, member: int) -> int:
        function, *_, keys = self._definition
        key, (last, calls) = 0 if keys is None else int(keys[member]), self._calls[member]
        self._calls[member] = key, calls + 1 if key == last else 1
        return key_of(_label(function), *self._calls[member])


def _label(function: Any) -> object:
    """Tells apart the programs that share a member's key."""
    if isinstance(function, partial):
        return _label(function.func), [arg for arg in function.args if isinstance(arg, int | str)]
    return getattr(function, "__name__", None)


@cache
def _announce_eager(reason: str) -> None:
    start = "\r\x1b[K" if sys.stderr.isatty() else ""
    print(f"{start}Using plain PyTorch, which is slower: cannot record {reason}.", file=sys.stderr)
