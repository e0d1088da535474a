"""Replayed tapes against eager PyTorch."""

import gc
import pickle
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.utils._pytree import tree_leaves, tree_map_only

from metarl.deep.networks import adam_step
from metarl.deep.program import Program, _announce_eager
from metarl.tape.plan import assemble, fuse, prune
from metarl.tape.record import record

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


def gradients(function):
    def differentiate(*args):
        leaves = [arg.detach().requires_grad_() for arg in args]
        loss = function(*leaves).sin().sum()
        pieces = torch.autograd.grad(loss, leaves, materialize_grads=True)
        return torch.cat([piece.flatten(1) for piece in pieces], dim=1)

    return differentiate


DIFFERENTIABLE = {
    "add": lambda x, y: torch.add(x, y, alpha=0.5) + 1,
    "sub": lambda x, y: torch.sub(x, y, alpha=2) - (1 - x),
    "mul": lambda x, y: -x * y * 0.3,
    "div": lambda x, y: x / (y.abs() + 1) / 3 + 1 / (2 + x * x),
    "pow": lambda x, y: x**2 + y**3 / 9 + 2**x + (x.abs() + 1) ** y.tanh() + y**1,
    "roots": lambda x, y: (x * x + 1).sqrt() + (y * y + 1).rsqrt(),
    "exp": lambda x, y: (x / 2).exp() + (y / 2).expm1(),
    "log": lambda x, y: (x * x + 1).log() + y.abs().log1p(),
    "trigonometry": lambda x, y: x.sin() + y.cos(),
    "tanh": lambda x, y: x.tanh(),
    "sigmoid": lambda x, y: x.sigmoid(),
    "softplus": lambda x, y: F.softplus(x) + F.softplus(y, beta=2, threshold=1),
    "relu": lambda x, y: x.relu() + F.leaky_relu(y) + F.leaky_relu(x, 0.2),
    "lerp": lambda x, y: x.lerp(y, 0.3) + x.lerp(y, y.sigmoid()),
    "addc": lambda x, y: x.addcmul(x, y, value=0.5) + x.addcdiv(y, 1 + x * x, value=2),
    "minimum": lambda x, y: torch.min(x, y) + 2 * torch.maximum(x, y),
    "ties": lambda x, y: torch.minimum(x.relu(), y.relu() * 1) + x.relu().amin(1, keepdim=True),
    "clamp": lambda x, y: x.clamp(-0.5, 1) + y.clamp(min=0) + x.clamp(max=y),
    "clamp_min": lambda x, y: x.clamp_min(0.1) + y.clamp_max(0.2),
    "where": lambda x, y: torch.where(x > y, x, 0.5) + x.masked_fill(y <= 0, 2),
    "sum": lambda x, y: x.sum(1, keepdim=True) * y.sum(-1, keepdim=True) / 9,
    "mean": lambda x, y: x.mean((1, 2)) + y.mean(1).sum(1),
    "amax": lambda x, y: x.amax(1).sum(1) + y.amin((1, 2)),
    "cat": lambda x, y: torch.cat([x, y[..., :0], y], -1) + torch.cat([y, x], 1).view(-1, 7, 10),
    "stack": lambda x, y: torch.stack([x, y], 1).amin(1) + torch.stack([x, y], -1).sum(-1),
    "views": lambda x, y: x[:, 1::2, -2] * y.mT[:, 0, :3] + x.chunk(2, -1)[1].unbind(-1)[0][:, 4:],
    "broadcast": lambda x, y: x[:, :, None] * y[:, None, :, :1],
    "bmm": lambda x, y: (x @ y.mT).relu() @ x / 9,
    "baddbmm": lambda x, y: torch.baddbmm(x[..., :1], x, y.mT, beta=0.5, alpha=0.2),
    "column bias": lambda x, y: torch.baddbmm(x[..., :1], x, y.mT),
    "inner batch": lambda x, y: x[..., None] @ y[:, :, None],
    "constants": lambda x, y: x * torch.arange(5).cos() + torch.tensor([1.0, 2, 3, 4, 5]),
}


def written_in_pieces(x, y):
    z = torch.zeros_like(x)
    before = z + y
    z[:, 1:3] += x[:, :2]
    z[..., 0] = 4
    return before + z


def read_before_a_change(x, y):
    product, copy = x @ y.mT, x.clone()
    x *= 2
    return product.relu()[..., :5] + copy


def temporary_changed_after_use(x, y):
    z = x + y
    product, copy = z @ y.mT, z.clone()
    z[:, 0] = 0
    return product.relu()[..., :5] + copy + z


OTHERS = {
    "comparisons": lambda x, y: torch.stack([x < y, x <= x, x > 0, x >= y, x == x, x != y], 1),
    "logic": lambda x, y: ((x > 0) & ~(y > 0) | (x < -1)).float() + x.logical_and(y.relu()),
    "truth": lambda x, y: ((x > 0) + (y > 0)).float() + x.relu().bool() + x.sign(),
    "max": lambda x, y: x.max(1).values + y.min(dim=1)[0],
    "not a number": lambda x, y: torch.stack(
        [x.log().relu(), x.log().clamp(-1, 1), x.log().tanh(), x.log().isnan(), x / 0], 1
    ),
    "in place": lambda x, y: x.mul_(0.5).add_(y).tanh_().lerp_(y, 0.1).lerp_(y[:, :1], 0.2),
    "strided in place": lambda x, y: x[:, ::2].relu_() + y[:, ::2].zero_(),
    "within one tensor": lambda x, y: x[:, :5].copy_(x[:, 2:].mT * 2),
    "empty": lambda x, y: torch.baddbmm(y[:, :1], x[..., :0] * 2, y[:, :0]),
    "identity": lambda x, y: x,
    "written in pieces": written_in_pieces,
    "read before a change": read_before_a_change,
    "temporary changed after use": temporary_changed_after_use,
}


@pytest.mark.parametrize("name", DIFFERENTIABLE | OTHERS)
def test_operators(name):
    assert_replays((DIFFERENTIABLE | OTHERS)[name], normal(3, 7, 5), normal(3, 7, 5, seed=1))


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_gradients(name):
    assert_replays(gradients(DIFFERENTIABLE[name]), normal(3, 7, 5), normal(3, 7, 5, seed=1))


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
