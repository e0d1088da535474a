"""Seeding every generator that an env may draw from, and swapping in those of the process."""

import pickle
import random
import sys
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from gymnasium import Space

from metarl.streams import key_of

_KINDS = (np.random.Generator, np.random.RandomState, random.Random, Space)
_NUMPY: Any = np.random.mtrand._rand  # behind np.random.normal and its kin
_PYTHON: Any = random.random.__self__  # type: ignore[attr-defined]
_ENTROPY: Any = np.random.bit_generator  # its `randbits` seeds default_rng() when nothing else does
_SYSTEM_BITS = _ENTROPY.randbits
_ODD = 0x9E3779B97F4A7C15F39CC0605CEDC835


def is_generator(value: object) -> bool:
    if isinstance(value, _KINDS):
        return not isinstance(value, random.SystemRandom)  # which takes no seed
    return type(value).__name__ == "Generator" and _is_torch(value)


def global_generators() -> dict[str, Any]:
    torch = {"torch": sys.modules["torch"].default_generator} if "torch" in sys.modules else {}
    return {"np.random": _NUMPY, "random": _PYTHON, **torch}


def reseed(generators: Iterable[Any], seed: int) -> None:
    """Give each generator a stream of its own, in place."""
    for generator in generators:
        seed = (seed * _ODD + 1) % 2**128
        if (bits := _bits(generator)) is None:
            (generator.manual_seed if _is_torch(generator) else generator.seed)(seed >> 96)
        elif type(bits) is np.random.PCG64:  # a tenth of the time that making one takes
            state: Any = {"state": seed, "inc": _ODD}
            bits.state = {"bit_generator": "PCG64", "state": state, "has_uint32": 0, "uinteger": 0}
        else:
            bits.state = type(bits)(seed).state


def states_of(generators: Mapping[str, Any]) -> dict[str, bytes]:
    """To compare, and so tell which have been drawn from."""
    return {name: pickle.dumps(_state(generator)) for name, generator in generators.items()}


def _state(generator: Any) -> Any:
    if (bits := _bits(generator)) is not None:
        return bits.state
    if isinstance(generator, random.Random):
        return generator.getstate()
    return generator.get_state().numpy() if _is_torch(generator) else generator.get_state()


class SwappedGenerators:
    """One world's own states of the generators that all the code in a process shares.

    They are swapped in while that world runs, so nothing else moves them, and it moves no others.
    With `entropy`, NumPy's unseeded generators take their seeds from them too.
    """

    current: "SwappedGenerators | None" = None

    def __init__(self, entropy: bool = False) -> None:
        self.active, self._entropy = False, entropy
        self._states: dict[str, Any] = {}
        self.generators: dict[str, Any] = {}

    def swap_in(self, generators: dict[str, Any]) -> None:
        swap_out()
        SwappedGenerators.current, self.active, self.generators = self, True, generators
        for name, generator in generators.items():
            if name in self._states:
                self._states[name] = _swap(generator, self._states[name])
            else:
                fresh = np.random.MT19937(0) if generator is _NUMPY else _state(generator)
                self._states[name] = _swap(generator, fresh)
                reseed([generator], key_of(0, name))
        if self._entropy:
            _ENTROPY.randbits = _PYTHON.getrandbits

    def _end(self) -> None:
        _ENTROPY.randbits = _SYSTEM_BITS
        for name, generator in reversed(self.generators.items()):  # one may have two names
            self._states[name] = _swap(generator, self._states[name])
        SwappedGenerators.current, self.active, self.generators = None, False, {}


def swap_out() -> None:
    if SwappedGenerators.current:
        SwappedGenerators.current._end()


def _swap(generator: Any, state: Any) -> Any:
    if generator is _NUMPY:  # copying its state would take 80 µs
        before = np.random.get_bit_generator()  # type: ignore[attr-defined]
        np.random.set_bit_generator(state)  # type: ignore[attr-defined]
        return before
    before = _state(generator)
    if (bits := _bits(generator)) is not None:
        bits.state = state
    elif isinstance(generator, random.Random):
        generator.setstate(state)
    else:
        generator.set_state(sys.modules["torch"].tensor(state) if _is_torch(generator) else state)
    return before


def _bits(generator: Any) -> Any:
    generator = generator.np_random if isinstance(generator, Space) else generator
    return generator.bit_generator if isinstance(generator, np.random.Generator) else None


def _is_torch(generator: object) -> bool:
    return type(generator).__module__ == "torch._C"
