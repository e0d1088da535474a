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
from test_tape import assert_replays, gradients, normal, quick, replayed
from torch.distributions import Bernoulli, Categorical, Independent, Normal, kl_divergence

from metarl.tape.plan import assemble
from metarl.tape.record import record


def labels(y):
    return y.argmax(-1)


def gru(x, y):
    (x,), (y,) = x, y
    weights = torch.cat([x[:5], y[:5], x[2:]]) / 3
    hidden = y
    for _ in range(2):
        hidden = torch.gru_cell(x, hidden, weights, weights.flip(0), weights[:, 0], weights[:, 1])
    return hidden[None]


def lstm(x, y):
    (x,), (y,) = x, y
    weights = torch.cat([x[:5], y[:5], x[2:], y[2:]]) / 3
    return torch.cat(torch.lstm_cell(x, (y, x), weights, weights.flip(1)))[None]


def reduced(loss, **options):
    def function(x, y):
        none, mean, total = (
            loss(x, y, reduction=way, **options) for way in ("none", "mean", "sum")
        )
        return none + mean + total / 30

    return function


def cross_entropy(x, y, **options):
    rows = F.cross_entropy(x[0], labels(y)[0], **options)
    return (rows + F.cross_entropy(x.mT, labels(y), **options)).reshape(1, -1)


def categorical(x, y):
    first, second = Categorical(logits=x), Categorical(probs=y.softmax(-1))
    chosen = labels(y).float()
    return first.log_prob(chosen) + second.log_prob(first.mode) + first.entropy()


def gaussian(x, y):
    first, second = Normal(x, y.exp() + 1), Normal(0.5, 2)
    spread = first.entropy() + kl_divergence(first, second)
    return Independent(first, 1).log_prob(y)[..., None] / 5 + spread


def assigned(x, y):
    z = x.clone()
    z[0, torch.arange(7), labels(y)[0]] = y[0, :, 0]
    return z


RULED = {
    "softmax": lambda x, y: x.softmax(-1) + y.softmax(1),
    "log_softmax": lambda x, y: x.log_softmax(-1) + y.log_softmax(1),
    "masked softmax": lambda x, y: x.masked_fill(y < y.mean(-1, True), -torch.inf).softmax(-1),
    "logsumexp": lambda x, y: x.logsumexp(-1, keepdim=True) + (99 * y).logsumexp((1, 2)) / 99,
    "spread": lambda x, y: x.std(1, keepdim=True) + y.var(-1, True, True) + x.std(correction=0),
    "var_mean": lambda x, y: sum(torch.var_mean(x, 1)) + sum(torch.std_mean(y, 1)),
    "norm": lambda x, y: x.norm(dim=1) + y.norm(1, 1) + x.norm(torch.inf, 1) + y.norm(3, 1),
    "normalize": lambda x, y: F.normalize(x, dim=-1) + y.norm(),
    "mse": reduced(F.mse_loss),
    "l1": reduced(F.l1_loss),
    "huber": lambda x, y: reduced(F.huber_loss, delta=0.7)(x, y) + F.huber_loss(x, y),
    "smooth_l1": lambda x, y: reduced(F.smooth_l1_loss, beta=0.7)(x, y) + F.smooth_l1_loss(x, y),
    "cross_entropy": reduced(cross_entropy),
    "weighted": reduced(lambda *a, **k: cross_entropy(*a, weight=torch.arange(1.0, 6) / 5, **k)),
    "ignored and smoothed": reduced(cross_entropy, ignore_index=1, label_smoothing=0.1),
    "soft targets": lambda x, y: F.cross_entropy(x[0], y[0].softmax(-1)).reshape(1, 1),
    "layer_norm": lambda x, y: F.layer_norm(x, [5], y[0, 0], y[0, 1]) + F.layer_norm(y, [7, 5]),
    "elu": lambda x, y: F.elu(x) + F.elu(y * 1, 0.5, inplace=True) + F.selu(x),
    "gelu": lambda x, y: F.gelu(x) + F.gelu(y, approximate="tanh") + x.erf(),
    "silu": lambda x, y: F.silu(x),
    "cumsum": lambda x, y: x.cumsum(1) + y.cumsum(-1),
    "gru": gru,
    "lstm": lstm,
    "max": lambda x, y: x.max(1).values + y.min(1, keepdim=True)[0] + x.max() + x.min(1).indices,
    "gather": lambda x, y: x.gather(2, labels(y)[..., None]) + x.gather(1, y.argmin(1, True)),
    "gather from a part": lambda x, y: x.gather(-1, (y[:, :3, :2] > 0).long() * 3),
    "take_along_dim": lambda x, y: x.take_along_dim(labels(y)[..., None], -1),
    "scatter": lambda x, y: x.scatter(2, labels(y)[..., None], y[..., :1]).scatter(
        1, y.argmin(1, True), 2
    ),
    "scatter_add": lambda x, y: x.scatter_add(1, (y > 0).long(), y),
    "one_hot": lambda x, y: x * F.one_hot(labels(y), 5),
    "index": lambda x, y: x[:, torch.arange(7), labels(y)[0]] + x[:, -1 - labels(y)[0]].sum(-1),
    "indices apart": lambda x, y: x[..., None][:, labels(y)[0], :, [0]].transpose(0, 1),
    "index_select": lambda x, y: x.index_select(1, labels(y)[0]),
    "assigned": assigned,
    "rounding": lambda x, y: x.floor() + y.ceil() + x.round() + y.trunc() + x.long() * y,
    "remainder": lambda x, y: x % 0.3 + y % -2 + x % y + y.fmod(0.4) + x.detach() // 0.1,
    "integers": lambda x, y: x * ((labels(y) * 3 - 4) // 2 % 3 + (y > 0).sum(-1))[..., None],
    "any and all": lambda x, y: x * (y > 1).any(-1, keepdim=True) + y * (x > -1).all(1),
    "categorical": categorical,
    "gaussian": gaussian,
    "vectors": lambda x, y: (x[0] @ y[0, 0] + x[0, 0] @ y[0, 1])[None],
}
DECOMPOSED = {
    "mish": lambda x, y: F.mish(x) + F.hardtanh(y) + F.logsigmoid(x),
    "logaddexp": torch.logaddexp,
    "bernoulli": lambda x, y: Bernoulli(logits=x).log_prob((y > 0).float()),
    "embedding": lambda x, y: F.embedding(labels(y), x[0]),
    "triangle": lambda x, y: x.tril() + y.roll(2, 1),
}


@pytest.mark.parametrize("name", RULED | DECOMPOSED)
def test_operators_and_their_gradients(name):
    function, args = (RULED | DECOMPOSED)[name], (normal(1, 7, 5), normal(1, 7, 5, seed=1))
    assert_replays(function, *args)
    assert_replays(gradients(function), *args, atol=5e-5)


def test_ordinary_operators_need_none_of_pytorchs_slow_imports():
    script = """
import sys
from test_tape_operators import RULED, gradients, normal, np, record
for name, function in RULED.items():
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
