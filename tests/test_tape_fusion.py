"""The vectorised functions, and runs of element-wise instructions done a block at a time."""

from itertools import pairwise

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from test_tape import assert_replays, normal, quick, replayed

from metarl.tape.blocks import BLOCK, in_blocks
from metarl.tape.plan import allocate, fuse, prune, share
from metarl.tape.record import record
from metarl.tape.samples import gradients

SIZES = torch.cat([torch.logspace(-45, 38.5, 3001), torch.linspace(0, 110, 30_000)])
NUMBERS = torch.cat([SIZES, -SIZES, 1 + SIZES, 1 - SIZES, torch.tensor([torch.inf, -torch.inf])])
NUMBERS = torch.cat([NUMBERS, torch.tensor([torch.nan])])[None]


@pytest.mark.parametrize("function", [torch.exp, torch.expm1, torch.log, torch.log1p])
def test_exp_and_log_are_right_to_the_last_bit_or_two_everywhere(function):
    exact = function(NUMBERS.double()).float()
    np.testing.assert_allclose(replayed(function, NUMBERS), exact, rtol=2.4e-7, atol=1.5e-45)


def test_a_hidden_layers_tanh_is_close_and_stays_within_one():
    result = replayed(torch.tanh, NUMBERS[None])
    np.testing.assert_allclose(result, NUMBERS[None].double().tanh(), rtol=6e-7, atol=1.5e-45)
    assert np.nanmax(abs(result)) <= 1


@pytest.mark.parametrize("function", [torch.exp, torch.log, torch.tanh, torch.sigmoid, torch.sin])
def test_an_element_gets_the_same_bits_at_any_place(function):
    x = normal(1, 3, 1).abs().expand(1, 3, 77).contiguous()
    result = replayed(function, x)
    assert (result == result[..., :1]).all()


STEPS = [
    lambda a, b: a + b,
    lambda a, b: (a * 0.3).tanh() - b,
    lambda a, b: torch.where(a > b, a, 0.5),
    lambda a, b: a * b[:, :1].sigmoid(),
    lambda a, b: a - b[:, -1:],
    lambda a, b: a - b[..., :1],
    lambda a, b: a + b[:, :1, :1],
    lambda a, b: (a * 1).add_(b).relu_(),
    lambda a, b: a + b.flip(1),
    lambda a, b: a - b.mean(-1, keepdim=True),
]


@quick
@given(
    st.sampled_from([(3, 5), (5, 1024), (64, 64), (131, 33), (70, 100), (2500, 2), (1, 5001)]),
    st.lists(st.tuples(st.sampled_from(STEPS), st.integers(0, 9), st.integers(0, 9)), max_size=8),
)
def test_any_run_of_element_wise_operators(shape, steps):
    def function(x, y):
        values = [x, y]
        for step, first, second in steps:
            values.append(step(values[-1 - first % len(values)], values[second % len(values)]))
        return (values[-1] + values[len(values) // 2]) / 9

    args = normal(2, *shape), normal(2, *shape, seed=1)
    assert_replays(function, *args)
    assert_replays(gradients(function), *args, atol=2e-3)


def test_a_run_copies_no_broadcast_and_keeps_only_its_result_whole():
    def function(x, row):
        return (((x + row) * 0.5).exp() - x[..., :1]).sum(1)

    tape = record(function, (normal(1, 512, 64), normal(1, 1, 64)), np.zeros((1, 64), np.float32))
    tape = in_blocks(fuse(prune(tape)))
    names = ["REPEAT", "ADD", "MULTIPLY", "EXP", "SUBTRACT", "MATMUL"]
    assert [instruction.op.name for instruction in tape] == names
    assert allocate(tape)[1] < 512 * 64 + 2 * BLOCK


def test_repeated_work_is_done_once_unless_its_inputs_changed():
    def function(x):
        first, second = x.exp(), x.exp()
        second[:, 0] = 0
        return first + x.exp() + second + x.mul_(2).exp()

    tape = share(prune(record(function, (normal(1, 3),), np.zeros((1, 3), np.float32))))
    assert [instruction.op.name for instruction in tape].count("EXP") == 3
    assert_replays(function, normal(2, 3))


WIDTHS = st.sampled_from([1, 2, 3, 4, 16, 24, 64, 70, 130])


@quick
@given(st.sampled_from([1, 7, 16, 75]), st.lists(WIDTHS, min_size=2, max_size=4), st.booleans())
def test_the_gradients_of_any_perceptron(rows, sizes, rectified):
    def perceptron(hidden, *layers):
        for layer in layers:
            hidden = torch.baddbmm(layer[:, -1:], hidden, layer[:, :-1])
            hidden = hidden.relu() if rectified else hidden.tanh()
        return hidden

    layers = [normal(2, m + 1, n, seed=n) / m**0.5 for m, n in pairwise(sizes)]
    assert_replays(gradients(perceptron), normal(2, rows, sizes[0]), *layers, atol=2e-4)
