"""A deep learner in ordinary Python is right on every path, or is refused."""

import itertools
import pickle
import random
import time
from dataclasses import dataclass, field
from functools import cache, partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from metarl.deep.program import Program
from metarl.errors import UserError

STEP = 0
both_paths = pytest.mark.parametrize("eager", [False, True])


def program_of(function, inputs, eager=False, keys=None):
    inputs = np.array(inputs, np.float32)
    out, active = np.zeros_like(inputs), np.ones(len(inputs), bool)
    return Program(function, (inputs,), out, active, "cpu", eager, keys), inputs, out, active


def global_counter(x):
    global STEP
    STEP += 1
    return x if STEP > 100 else 0 * x


@dataclass
class Learner:
    seen: list = field(default_factory=list)
    step: int = 0
    first: bool = True
    kept: object = None

    def alternate(self, x):
        self.step = 1 - self.step
        return x

    def remember(self, x):
        self.seen.append(1)
        return x

    def first_batch(self, x):
        if self.kept is None:
            self.kept = x.mean()
        return x - self.kept

    def first_number(self, x):
        self.kept = self.kept or x.sum().item()
        return x / self.kept

    def start_once(self, x):
        scale, self.first = 1 + self.first, False
        return x * scale

    def constant(self, x):
        if self.kept is None:
            self.kept = torch.ones_like(x) * 3
        return x * self.kept


def closing_over(state, change):
    @torch.no_grad()
    def function(x):
        change(state)
        return x

    return function


STATEFUL = {
    "STEP": lambda: global_counter,
    "Learner.step": lambda: Learner().alternate,
    "Learner.seen": lambda: partial(Learner.remember, Learner()),
    "Learner.kept": lambda: Learner().first_batch,
    "kept": lambda: Learner().first_number,
    "Learner.first": lambda: Learner().start_once,
    "tensor": lambda: closing_over(torch.zeros(1), lambda total: total.add_(1)),
    "count": lambda: closing_over(itertools.count(), next),
    "cycle": lambda: closing_over(itertools.cycle([0, 1]), next),
    "generator": lambda: closing_over((n for n in range(999)), next),
    "numpy": lambda: closing_over(np.random.default_rng(0), lambda rng: rng.random()),
    "torch": lambda: closing_over(torch.Generator(), lambda rng: torch.rand(1, generator=rng)),
    "namespace": lambda: closing_over(SimpleNamespace(n=0), lambda s: setattr(s, "n", s.n + 1)),
}


@both_paths
@pytest.mark.parametrize("name", STATEFUL)
def test_python_state_is_refused_by_name(name, eager):
    named = name if "." in name or name in ("STEP", "kept") else "state"
    with pytest.raises(UserError, match=rf"{named} is Python state.*steering\.updates"):
        program_of(STATEFUL[name](), [[1, 2]], eager)


def test_a_clock_is_refused():
    with pytest.raises(UserError, match="other numbers for the same inputs"):
        program_of(lambda x: x * (time.perf_counter_ns() % 1_000_003), [[1]])


@both_paths
def test_state_that_other_code_changes_is_refused(eager):
    schedule = {"rate": 1.0}
    program, *_ = program_of(lambda x: x * schedule["rate"], [[1]], eager)
    program.run()
    schedule["rate"] = 0.5
    with pytest.raises(UserError, match="schedule is Python state"):
        program.run()


@both_paths
def test_a_cache_of_a_constant_is_allowed(eager):
    three = cache(lambda: 3.0)
    for function in (Learner().constant, lambda x: x * three()):
        program, _, out, _ = program_of(function, [[1, 2]], eager)
        program.run()
        assert out.tolist() == [[3, 6]]


@both_paths
def test_a_mean_is_over_one_seed(eager):
    program, _, out, _ = program_of(lambda x: x - x.mean(), [[1, 3], [10, 30]], eager)
    program.run()
    assert out.tolist() == [[-1, 1], [-10, 10]]


def torch_noise(x):
    return x + torch.randn_like(x)


def numpy_noise(x):
    return x + np.random.normal()


def python_noise(x):
    return x + random.random()


@pytest.mark.parametrize("noisy", [torch_noise, numpy_noise, python_noise])
def test_noise_follows_the_key_alone_in_company_and_after_pickling(noisy):
    def draws(keys, pickled):
        state = program_of(noisy, [[0]] * len(keys), keys=np.array(keys, np.uint64))
        found = []
        for _ in range(3):
            state = pickle.loads(pickle.dumps(state)) if pickled else state
            state[0].run()
            found.append(state[2][:, 0].tolist())
        return np.array(found)

    alone, company = draws([7], False), draws([5, 7], True)
    assert alone[:, 0].tolist() == company[:, 1].tolist()
    assert len(set(company.flat)) == 6


def test_the_callers_generators_are_left_as_they_were():
    program, *_ = program_of(lambda x: python_noise(torch_noise(x)), [[0]])
    before = torch.get_rng_state(), random.getstate()
    program.run()
    assert torch.equal(before[0], torch.get_rng_state()) and before[1] == random.getstate()
