"""Random streams that derive from keys such as (seed, phase, task, episode).

Each member has its own streams, restarted from a fresh key every episode. So a member's numbers
do not depend on its neighbours, and a checkpoint needs no generator state. The generator is
SplitMix64 (Steele, Lea and Flood, 2014).
"""

import hashlib
import math
import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numba
import numpy as np
from numpy.typing import ArrayLike, NDArray

from metarl.jit import inline

Keys = NDArray[np.uint64]
Stream = Any  # one element of an array of STREAM, which kernels pass by reference

STREAM = np.dtype([("state", np.uint64)])
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@inline
def _mix(bits: Any) -> Any:
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


def key_of(*labels: object) -> int:
    return int.from_bytes(hashlib.blake2b(repr(labels).encode(), digest_size=8).digest())


@contextmanager
def seeded(key: int, device: str = "cpu") -> Iterator[None]:
    """The global generators of PyTorch, NumPy and Python start from `key`, and are put back."""
    torch = sys.modules.get("torch")  # tabular runs do without it
    generators = [torch.default_generator] if torch else []
    if torch and device == "cuda":
        generators.append(torch.cuda.default_generators[torch.cuda.current_device()])
    states = [generator.get_state() for generator in generators]
    numpy_state, python_state = np.random.get_state(), random.getstate()
    for generator in generators:
        generator.manual_seed(key)
    np.random.seed(key >> 32)
    random.seed(key)
    try:
        yield
    finally:
        for generator, state in zip(generators, states, strict=True):
            generator.set_state(state)
        np.random.set_state(numpy_state)
        random.setstate(python_state)


def derive(keys: Keys, index: ArrayLike) -> Keys:
    """The `index`-th child of each key."""
    return child(keys, np.array(index, np.uint64, ndmin=1))


@inline
def child(key: Any, index: Any) -> Any:
    return _mix(key ^ _mix((index + np.uint64(1)) * _GOLDEN))


@inline
def restart(world: Stream, agent: Stream, key: np.uint64) -> None:
    """The world has a stream of its own, so that all methods meet the same starts."""
    world.state = key
    agent.state = _mix(key)


@numba.njit(forceinline=True)  # compiled for Python's calls too, where overflow would warn
def uniform(rng: Stream) -> float:
    """In [0, 1)."""
    rng.state += _GOLDEN
    return np.int64(_mix(rng.state) >> np.uint64(11)) * 2.0**-53


@inline
def below(rng: Stream, count: int) -> int:
    return int(uniform(rng) * count)


@inline
def normal_pair(rng: Stream) -> tuple[float, float]:
    """Two independent standard normals, by Marsaglia's polar method."""
    while True:
        x, y = 2 * uniform(rng) - 1, 2 * uniform(rng) - 1
        square = x * x + y * y
        if 0 < square < 1:
            scale = math.sqrt(-2 * math.log(square) / square)
            return x * scale, y * scale


@inline
def normal(rng: Stream) -> float:
    return normal_pair(rng)[0]


@inline
def fill_normal(rng: Stream, out: np.ndarray) -> None:
    for index in range(1, len(out), 2):
        out[index - 1], out[index] = normal_pair(rng)
    if len(out) % 2:
        out[-1] = normal(rng)
