"""Refusing outside code that keeps state in Python, which no tape, seed or checkpoint can own."""

import random
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map_only

from metarl.errors import UserError
from metarl.fingerprint.values import Snapshot
from metarl.streams import seeded

ADVICE = (
    "for a schedule use steering.updates, the count of updates so far, with torch.where; "
    "keep anything else in state tensors"
)
_READERS = {"item", "tolist", "numpy", "__array__", "__bool__", "__float__", "__int__", "__index__"}
_caches: set[str] = set()  # names that were filled once, with a constant
_refused: set[tuple[str, str]] = set()  # what a refused first call left, for the next try to meet


class Purity:
    """Tries a function three times on copies of one seed's arguments, and then keeps watch.

    The first call may fill a cache, if what it keeps owes nothing to the arguments.
    """

    def __init__(self, function: Callable[..., Tensor], args: tuple[Any, ...], device: str) -> None:
        self._function, self._args, self._device = function, args, device
        self.draws = False  # from NumPy's or Python's global generator, which a tape cannot see
        before, flow, loaded = self._snapshot(), _Flow(), set(sys.modules)
        results = [self._try(flow)]
        self._settled = self._snapshot()
        imported = tuple(f"{name}." for name in sys.modules.keys() - loaded)
        changed = self._settled.differences(before)
        filled = [name for name in changed if not f"{name}.".startswith(imported)]
        for name, _ in _refused.intersection(before.digests.items()):
            raise _refusal(name)
        _refused.update((name, self._settled.digests.get(name, "")) for name in filled)
        for name in filled:
            if flow.read or any(map(flow.reaches, self._settled.held.get(name, ()))):
                raise _refusal(name)
        for _ in range(2):
            results.append(self._try(_Flow()))
            for name in self._snapshot().differences(self._settled):
                raise _refusal(name)
        if not results[0] == results[1] == results[2]:
            raise _refusal(filled[0]) if filled else self._unrepeatable()
        _refused.difference_update(self._settled.digests.items())
        _caches.update(filled)

    def check(self) -> None:
        """For state that changes only on some inputs, or that other code changes."""
        now, then = self._snapshot().digests, self._settled.digests
        for name in sorted(now.keys() & then.keys() - _caches):
            if now[name] != then[name]:
                raise _refusal(name)

    def _snapshot(self) -> Snapshot:
        return Snapshot([self._function, self._args], moving=True)

    def _try(self, flow: "_Flow") -> list[bytes]:
        rng = np.random.default_rng(0)

        def stand_in(array: Tensor | np.ndarray) -> Tensor:
            if isinstance(array, np.ndarray):  # inputs may still be zeros, which would hide much
                array = torch.from_numpy(rng.random(array[:1].shape).astype(array.dtype))
            return flow.mark(array[:1].to(self._device, copy=True))

        args = tree_map_only((Tensor, np.ndarray), stand_in, self._args)
        with seeded(0, self._device):
            start = _global_positions()
            with flow:
                result = self._function(*args)
            self.draws |= _global_positions() != start
        tensors = [leaf for leaf in tree_leaves((result, args)) if isinstance(leaf, Tensor)]
        return [tensor.detach().cpu().numpy().tobytes() for tensor in tensors]

    def _unrepeatable(self) -> UserError:
        name = next(iter(self._settled.digests)).rpartition(".")[0]
        return UserError(
            f"{name} gives other numbers for the same inputs, as with a clock or an unseeded "
            f"generator; draw with torch.randn_like, and {ADVICE}"
        )


def _refusal(name: str) -> UserError:
    return UserError(f"{name} is Python state that changes while the learner runs; {ADVICE}")


def _global_positions() -> object:
    _, words, *position = np.random.get_state()
    return np.asarray(words).tobytes(), position, random.getstate()


class _Flow(TorchFunctionMode):
    """Follows which tensors owe their values to the marked ones, and whether Python read any."""

    def __init__(self) -> None:
        super().__init__()
        self.read = False
        self._storages: set[torch.UntypedStorage] = set()

    def mark(self, tensor: Tensor) -> Tensor:
        self._storages.add(tensor.untyped_storage())
        return tensor

    def reaches(self, value: object) -> bool:
        return isinstance(value, Tensor) and value.untyped_storage() in self._storages

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result, name = func(*args, **kwargs or {}), func.__name__
        shape_only = name.endswith("_like") or name.startswith("new_")
        inputs = args[:1] if name in ("to", "type_as") else (args, kwargs)
        if not shape_only and any(map(self.reaches, tree_leaves(inputs))):
            self.read |= name in _READERS
            for leaf in tree_leaves(args[0] if name == "__setitem__" else result):
                if isinstance(leaf, Tensor):
                    self.mark(leaf)
        return result
