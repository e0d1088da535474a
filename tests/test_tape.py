"""Replayed tapes against eager PyTorch."""

import gc
import pickle
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.utils._pytree import tree_leaves, tree_map_only

from metarl.deep.networks import adam_step
from metarl.deep.program import Program, _announce_eager
from metarl.tape.plan import assemble, fuse, prune
from metarl.tape.record import record
from metarl.tape.samples import BASIC, FORWARD_ONLY, gradients

quick = settings(max_examples=60, deadline=None, derandomize=True, database=None)


def normal(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def cloned(args):
    return tree_map_only(torch.Tensor, torch.clone, args)


def assert_replays(function, *args, atol=1e-5):
    """Two runs on a tape leave the same result and state as two plain calls."""
    plain = cloned(args)
    out = np.zeros(function(*cloned(args)).shape, np.float32)
    run = assemble(record(function, args, out), np.ones(len(out), bool))
    for _ in range(2):
        run()
        expected = [function(*plain).detach().float(), *tree_leaves(plain)]
        for ours, theirs in zip([out, *tree_leaves(args)], expected, strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=2e-5, atol=atol)


@pytest.mark.parametrize("name", BASIC | FORWARD_ONLY)
def test_operators(name):
    assert_replays((BASIC | FORWARD_ONLY)[name], normal(3, 7, 5), normal(3, 7, 5, seed=1))


@pytest.mark.parametrize("name", BASIC)
def test_gradients(name):
    assert_replays(gradients(BASIC[name]), normal(3, 7, 5), normal(3, 7, 5, seed=1))


def test_tanh_is_right_to_the_last_bit_or_two():
    sizes = torch.cat([torch.logspace(-30, 3, 500), torch.linspace(0, 12, 500)])
    x = torch.cat([sizes, -sizes, torch.tensor([torch.inf])])[None]
    out = np.zeros(x.shape, np.float32)
    Program(torch.tanh, (x,), out, np.ones(1, bool), "cpu", False).run()
    np.testing.assert_allclose(out, x.double().tanh(), rtol=1.2e-7)
    assert abs(out).max() == 1


LAYOUTS = st.sampled_from(
    [
        lambda x, m, n: x.flatten(1)[:, : m * n].unflatten(1, (m, n)),
        lambda x, m, n: x[:, 1 : m + 1, 1 : n + 1],
        lambda x, m, n: x[:, :n, :m].mT,
        lambda x, m, n: x[:, : 2 * m : 2, : 2 * n : 2],
        lambda x, m, n: x[:, :1, :n].expand(-1, m, n),
        lambda x, m, n: x[:, :m, :1].expand(-1, m, n),
    ]
)
SIZES = st.sampled_from([1, 1, 2, 3, 4, 5, 8, 9, 16, 17, 37, 64, 70, 300])


@quick
@given(SIZES, SIZES, SIZES, LAYOUTS, LAYOUTS, LAYOUTS, st.integers(0, 3))
def test_products_of_any_shape_and_layout(m, n, k, left, right, third, ending):
    def function(x):
        a, b, c = left(x[:, 0], m, k), right(x[:, 1], k, n), third(x[:, 2], m, n)
        if ending == 0:
            return a @ b
        product = torch.baddbmm(c, a, b)
        return [product, product.relu(), torch.ops.aten.threshold_backward(product, c, 0)][
            ending - 1
        ]

    side = 2 * max(m, n, k)
    assert_replays(function, normal(2, 3, side, side), atol=2e-4)


def replayed(function, *args):
    out = np.zeros(function(*args).shape, np.float32)
    assemble(record(function, args, out), np.ones(len(out), bool))()
    return out


ENDINGS = [
    lambda product, c: product,
    lambda product, c: product.relu(),
    lambda product, c: torch.ops.aten.threshold_backward(product, c, 0),
]
LARGE = st.sampled_from([64, 65, 128, 150])


@quick
@given(
    st.sampled_from([16, 37]) | LARGE,
    LARGE,
    st.sampled_from([1, 4, 9, 63]) | LARGE,
    st.sampled_from([0, 0.02, 0.3]),
    LAYOUTS,
    LAYOUTS,
    st.sampled_from(ENDINGS),
)
def test_skipping_zeros_changes_no_bit(m, n, k, share, left, right, ending):
    def function(x, width):
        a, b, c = left(x[:, 0], m, k), right(x[:, 1], k, n), x[:, 2, :m, :n]
        parts = zip(b.split(width, -1), c.split(width, -1), strict=True)
        return torch.cat([ending(torch.baddbmm(c, a, b), c.clone()) for b, c in parts], -1)

    x = normal(2, 3, 300, 300)
    x[:, 0] *= torch.special.ndtr(normal(2, 300, 300, seed=1)) < share
    whole = replayed(partial(function, width=n), x)
    too_narrow_to_skip = replayed(partial(function, width=43), x)
    assert whole.tobytes() == too_narrow_to_skip.tobytes()
    np.testing.assert_allclose(whole, function(x, n), atol=1e-4)


@pytest.mark.parametrize("fault", [torch.nan, torch.inf])
@pytest.mark.parametrize("multiply", [lambda a, b: a @ b, lambda a, b: a.mT @ b.mT])
def test_skipping_zeros_hides_nothing_that_is_not_finite(multiply, fault):
    a, b = (normal(3, 70, 70) - 1).relu(), normal(3, 70, 70, seed=1)
    a[0, 5, 7] = b[1, 3, 9] = b[2, 66, 2] = fault
    np.testing.assert_allclose(replayed(multiply, a, b), multiply(a, b), atol=1e-4)


@quick
@given(SIZES, SIZES, LAYOUTS, LAYOUTS, st.sampled_from([1, 2, -1, (1, 2)]))
def test_arithmetic_and_reductions_of_any_shape_and_layout(m, n, first, second, axes):
    def function(x):
        a, b = first(x[:, 0], m, n), second(x[:, 1], m, n)
        return (a * b).mean(axes, keepdim=True) + a.amax(axes, keepdim=True) - b

    assert_replays(function, normal(2, 2, 2 * max(m, n), 2 * max(m, n)))


def adam(weights, gradient, mean, square, steps, rate):
    adam_step(weights, gradient, mean, square, steps, rate)
    return weights


def test_adam_matches_its_plain_definition():
    moments = normal(2, 37, seed=2), normal(2, 37, seed=3).abs()
    steps, rate = torch.tensor([[0.0], [500]]), torch.tensor([[0.01], [0.1]])
    assert_replays(adam, normal(2, 37), normal(2, 37, seed=1), *moments, steps, rate)


def test_adam_lets_moments_decay_to_zero_rather_than_to_denormals():
    mean, square = torch.full((1, 9), 1e-20), torch.full((1, 9), 1e-37)
    args = (normal(1, 9), torch.zeros(1, 9), mean, square, torch.zeros(1, 1), torch.ones(1, 1))
    program = Program(adam, args, np.zeros((1, 9), np.float32), np.ones(1, bool), "cpu", False)
    for _ in range(450):
        program.run()
    assert not mean.any() and not square.any()


def test_dead_work_constants_and_relu_cost_no_instructions():
    def function(x):
        x.exp()
        return torch.baddbmm(torch.ones(4).cos() * 2, x, x).relu_().clone()

    tape = record(function, (normal(1, 4, 4),), np.zeros((1, 4, 4), np.float32))
    assert [instruction.op.name for instruction in fuse(prune(tape))] == ["MATMUL_RELU", "COPY"]


def accumulate(total, step):
    total += step
    return 2 * total


def accumulator(eager=False, function=accumulate):
    total, step = torch.ones(3, 1), np.float32([[1], [2], [3]])
    out, active = np.zeros((3, 1), np.float32), np.ones(3, bool)
    return Program(function, (total, step), out, active, "cpu", eager), total, step, out, active


@pytest.mark.parametrize("eager", [False, True])
def test_inputs_are_read_afresh_and_idle_members_are_left_alone(eager, capsys):
    program, total, step, out, active = accumulator(eager)
    assert total.tolist() == [[1], [1], [1]] and not out.any()
    program.run()
    step[:], active[1] = 10, False
    program.run()
    assert total.tolist() == [[12], [3], [14]] and out.tolist() == [[24], [6], [28]]
    assert "plain PyTorch" not in capsys.readouterr().err


def test_a_pickled_program_works_on_the_state_pickled_with_it():
    original = accumulator()
    original[0].run()
    program, total, step, out, active = pickle.loads(pickle.dumps(original))
    step[:], active[0] = 10, False
    program.run()
    assert total.tolist() == [[2], [13], [14]] and out.tolist() == [[4], [26], [28]]
    assert original[1].tolist() == [[2], [3], [4]]


def test_the_call_outlives_its_program():
    out = np.zeros((2, 99), np.float32)
    run = Program(
        lambda x: x * 2 + 1, (torch.ones(2, 99),), out, np.ones(2, bool), "cpu", False
    ).run
    gc.collect()
    litter = [np.full(99, 7, np.float32) for _ in range(50)], torch.zeros(2, 99)
    run()
    assert (out == 3).all() and all((each == 7).all() for each in litter[0])


def test_arrays_with_too_few_members_are_refused():
    out, active = np.zeros((3, 1), np.float32), np.ones(3, bool)
    with pytest.raises(ValueError, match="3 members"):
        Program(torch.exp, (torch.ones(2, 1),), out, active, "cpu", False)


OUTSIDE = torch.ones(1)
UNRECORDABLE = {
    "aten.lgamma": lambda x: x.lgamma(),
    "_local_scalar_dense": lambda x: x if x[0] > 1 else -x,
    "tolist": lambda x: torch.tensor(x.tolist()),
    "numpy": lambda x: torch.tensor(x.numpy() * 2),
    "as_tensor": lambda x: x * torch.as_tensor([x[0, 0]]),
    "random numbers": lambda x: x + 0 * torch.randn_like(x),
    "a tensor from outside": lambda x: x * OUTSIDE,
    "a NumPy array from outside": lambda x: x * torch.from_numpy(np.ones(1, np.float32)),
    "float64": lambda x: x.double().float(),
    "with these options": lambda x: x.round(decimals=1),
    "aten.mul.out": lambda x: torch.mul(x, x, out=torch.empty_like(x)),
    "aten.view.dtype": lambda x: x.view(torch.int32).float(),
    "indexing by a mask": lambda x: x[x > 0][:, None],
    "torch.int64": lambda x: (x.long() & 1).float(),
}


@pytest.mark.parametrize("cause", UNRECORDABLE)
def test_what_cannot_be_recorded_runs_eagerly_and_is_named_once(cause, capsys):
    def function(total, step):
        return UNRECORDABLE[cause](total.add_(step))

    accumulator()  # so that any compiling is announced first
    capsys.readouterr()
    _announce_eager.cache_clear()
    accumulator(function=function)
    program, total, _, out, _ = accumulator(function=function)
    program.run()
    assert total.tolist() == [[2], [3], [4]]
    np.testing.assert_array_equal(out, torch.cat([UNRECORDABLE[cause](t) for t in total.split(1)]))
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line


def test_recording_does_not_import_pytorchs_compiler():
    script = """
import sys, numpy, torch
from metarl.tape.record import record
record(torch.exp, (torch.ones(1, 1),), numpy.ones((1, 1), "float32"))
sys.exit("torch._dynamo" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
