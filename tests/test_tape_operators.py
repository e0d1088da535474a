"""Layers, losses, indices and distributions on a tape, against eager PyTorch."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from test_tape import assert_replays, normal, quick, replayed
from torch.distributions import Bernoulli, Normal

from metarl.tape.plan import assemble
from metarl.tape.record import record
from metarl.tape.samples import COMPOUND, gradients, labels

DECOMPOSED = {
    "mish": lambda x, y: F.mish(x) + F.hardtanh(y) + F.logsigmoid(x),
    "logaddexp": torch.logaddexp,
    "bernoulli": lambda x, y: Bernoulli(logits=x).log_prob((y > 0).float()),
    "embedding": lambda x, y: F.embedding(labels(y), x[0]),
    "triangle": lambda x, y: x.tril() + y.roll(2, 1),
}


@pytest.mark.parametrize("name", COMPOUND | DECOMPOSED)
def test_operators_and_their_gradients(name):
    function, args = (COMPOUND | DECOMPOSED)[name], (normal(1, 7, 5), normal(1, 7, 5, seed=1))
    assert_replays(function, *args)
    assert_replays(gradients(function), *args, atol=5e-5)


def test_ordinary_operators_need_none_of_pytorchs_slow_imports():
    script = """
import sys
from test_tape_operators import COMPOUND, gradients, normal, np, record
for name, function in COMPOUND.items():
    record(gradients(function), (normal(1, 7, 5), normal(1, 7, 5)), np.ones((1, 70), "float32"))
    assert not {"sympy", "torch._dynamo"} & set(sys.modules), name
"""
    folder = str(Path(__file__).parent)
    subprocess.run(
        [sys.executable, "-c", f"import sys; sys.path[:0] = [{folder!r}]{script}"], check=True
    )


ALONG = [
    torch.softmax,
    torch.log_softmax,
    torch.logsumexp,
    torch.cumsum,
    lambda x, dim: F.layer_norm(x, x.shape[dim:], eps=0.1),
    lambda x, dim: x.var(dim, correction=0),
    lambda x, dim: x.norm(dim=dim),
    lambda x, dim: x.max(dim).values,
    lambda x, dim: x.gather(dim, x.argmin(dim, keepdim=True)),
    lambda x, dim: x.scatter(dim, x.argmax(dim, keepdim=True), 0),
]
SHAPES = st.lists(st.sampled_from([1, 2, 3, 9, 16, 33]), min_size=1, max_size=3)


@quick
@given(SHAPES, st.sampled_from(ALONG), st.booleans(), st.data())
def test_operators_along_any_axis_of_any_shape(shape, operator, transposed, data):
    dim = data.draw(st.integers(1, len(shape)) | st.integers(-len(shape), -1))

    def function(x):
        return operator(x.transpose(1, -1) if transposed else x, dim).reshape(len(x), -1)

    assert_replays(function, normal(2, *shape))
    assert_replays(gradients(function), normal(2, *shape), atol=1e-4)


def test_argmax_takes_the_first_of_equals_and_any_nan():
    x = torch.tensor([[1, 3, 3, 0], [2, torch.nan, 9, torch.nan], [-torch.inf] * 4])
    assert replayed(lambda x: x.argmax(1, keepdim=True), x).ravel().tolist() == [1, 1, 0]


def test_a_count_of_updates_chooses_a_branch():
    def every_other(updates):
        return torch.where(updates.add_(1) % 2 == 0, 10.0, -10.0)

    out = np.zeros((2, 1), np.float32)
    run = assemble(record(every_other, (torch.tensor([[0.0], [1]]),), out), np.ones(2, bool))
    assert [(run(), *out.ravel())[1:] for _ in range(3)] == [(-10, 10), (10, -10), (-10, 10)]


@pytest.mark.parametrize("stray", [3, -4, 1e30, torch.nan])
@pytest.mark.parametrize(
    "choose",
    [
        lambda x, index: x.gather(1, index),
        lambda x, index: x.scatter(1, index, 0).sum(1, keepdim=True),
        lambda x, index: x[:, index[0]],
        lambda x, index: F.one_hot(index[:, 0], 3).float()[:, :1],
    ],
)
def test_an_index_out_of_range_gives_its_member_nan(choose, stray):
    args, out = (torch.ones(2, 3), torch.tensor([[stray], [1.0]])), np.zeros((2, 1), np.float32)
    assemble(record(lambda x, index: choose(x, index.long()), args, out), np.ones(2, bool))()
    assert np.isnan(out).ravel().tolist() == [True, False]


@pytest.mark.parametrize(
    "checked", [lambda x: Normal(x, 3 - x).mean, lambda x: (x.long() * 2**23).float()]
)
def test_a_member_that_fails_a_check_turns_nan_with_its_state(checked):
    def function(total, x):
        return checked(x) + 0 * total.add_(1)

    total, x, out = torch.zeros(2, 1), torch.tensor([[4.0], [1]]), np.zeros((2, 1), np.float32)
    assemble(record(function, (total, x), out), np.ones(2, bool))()
    np.testing.assert_array_equal(total, [[np.nan], [1]])
    np.testing.assert_array_equal(out, [[np.nan], checked(x[1]).numpy()])
