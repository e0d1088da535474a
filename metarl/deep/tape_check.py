"""Checking the tape against plain PyTorch, once for each processor and version of its libraries.

The tape uses private parts of PyTorch and Numba, which any release may change without notice.
"""

from collections.abc import Iterator
from functools import cache, partial

import numba
import numpy as np
import torch
from torch import Tensor

from metarl.deep.gru import gru
from metarl.deep.networks import Activation, Architecture, Layer, adam_step
from metarl.fingerprint import code_digests, digest
from metarl.fingerprint.user_cache import load, save
from metarl.jit.disk import toolchain
from metarl.tape.plan import assemble
from metarl.tape.record import Unsupported, record
from metarl.tape.samples import BASIC, COMPOUND, FORWARD_ONLY, Sample, gradients

Shapes = list[tuple[int, ...]]  # of one member's arguments
MEMBERS = 2
TOLERANCE = 1e-4  # of 1 + |value|. Sums differ in their order.


@cache
def tape_fault() -> str | None:
    """Why no tape can be trusted here. Only a pass is remembered, since a fault may be mended."""
    versions = toolchain(), torch.__version__, np.__version__, code_digests([samples])
    passed = f"kernels/tape_checked_{digest(repr(versions))[:16]}.bin"
    if load(passed) is None:
        for name, function, shapes in samples():
            if not agrees(function, shapes):
                libraries = f"torch {torch.__version__} and numba {numba.__version__}"
                return f"anything, since with {libraries} the tape gets '{name}' wrong"
        save(passed, b"")
    return None


@torch.enable_grad()
def agrees(function: Sample, shapes: Shapes) -> bool:
    """Whether a replay leaves the result and the arguments as plain calls do."""
    rng = np.random.default_rng(0)
    args = tuple(rng.standard_normal((MEMBERS, *shape), np.float32) for shape in shapes)
    plain = [torch.tensor(arg) for arg in args]
    results = [function(*rows).detach() for rows in zip(*(x.split(1) for x in plain), strict=True)]
    expected = [each.numpy() for each in (torch.cat(results).float(), *plain)]
    out = np.zeros_like(expected[0])
    try:
        assemble(record(function, args, out), np.ones(MEMBERS, bool))()
    except Unsupported:  # a learner that does the same is left to plain PyTorch
        return True
    except Exception:  # a private part has changed
        return False
    close = partial(np.allclose, rtol=TOLERANCE, atol=TOLERANCE, equal_nan=True)
    return all(map(close, (out, *args), expected))


def samples() -> Iterator[tuple[str, Sample, Shapes]]:
    """Every rule on small tensors, and then the kernels that only large ones reach."""
    pair: Shapes = [(7, 5), (7, 5)]
    for name, function in FORWARD_ONLY.items():
        yield name, function, pair
    for name, function in (BASIC | COMPOUND).items():
        yield name, function, pair
        yield f"the gradient of {name}", gradients(function), pair
    layers: Shapes = [(75, 3), (4, 70), (71, 64), (65, 2)]
    yield "ReLU layers", gradients(partial(_perceptron, "relu", False)), layers
    yield "tanh layers", gradients(partial(_perceptron, "tanh", False)), layers
    yield "normalised layers", gradients(partial(_perceptron, "gelu", True)), layers
    yield "the GRU", gradients(_recurrent), [(3, 4, 5), (4, 19), (6, 57), (20, 57)]
    yield "Adam", _adam, [(37,), (37,), (37,), (37,), (1,), (1,)]


def _layer(block: Tensor) -> Layer:
    return Layer(block[:, :-1] / block.shape[1] ** 0.5, block[:, -1:])


def _perceptron(activation: Activation, norm: bool, inputs: Tensor, *blocks: Tensor) -> Tensor:
    return Architecture((), activation, norm).apply([*map(_layer, blocks)], inputs)


def _recurrent(inputs: Tensor, state: Tensor, *blocks: Tensor) -> Tensor:
    return gru(inputs, state, *map(_layer, blocks))


def _adam(
    weights: Tensor, gradient: Tensor, mean: Tensor, square: Tensor, steps: Tensor, rate: Tensor
) -> Tensor:
    adam_step(weights, gradient, mean, square.abs_(), steps.fill_(99), rate)
    return weights
