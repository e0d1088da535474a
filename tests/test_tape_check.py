"""The tape's check of itself, with tapes that are made wrong on purpose."""

import numba
import numpy as np
import pytest
import torch
from test_tape import replayed

from metarl.deep.program import Program, _announce_eager
from metarl.deep.tape_check import tape_fault
from metarl.tape import plan
from metarl.tape.ops import Op
from metarl.tape.record import Recorder
from metarl.tape.rules import RULES
from metarl.tape.values import Tape


@pytest.fixture(autouse=True)
def new_machine(tmp_path, monkeypatch):
    replayed(torch.exp, torch.ones(1, 1))  # so that the kernel is loaded from the usual cache
    monkeypatch.setenv("METARL_CACHE_DIR", str(tmp_path))
    tape_fault.cache_clear()
    _announce_eager.cache_clear()
    yield
    tape_fault.cache_clear()


def wrong_rule(patch):
    patch.setitem(RULES, "mul", lambda x, y: x * y * 1.001)


def wrong_instruction(patch):
    emit = Tape.emit
    patch.setattr(Tape, "emit", lambda t, op, *a: emit(t, Op.ADD if op == Op.MULTIPLY else op, *a))


def private_name_gone(patch):
    patch.setattr(Recorder, "__torch_dispatch__", lambda self, func, *_: func._renamed)


@pytest.mark.parametrize("damage", [wrong_rule, wrong_instruction, private_name_gone])
def test_a_wrong_tape_is_not_used(damage, monkeypatch, capsys, tmp_path):
    damage(monkeypatch)
    x, out = torch.tensor([[3.0]]), np.zeros((1, 1), np.float32)
    Program(lambda x: x * x, (x,), out, np.ones(1, bool), "cpu", False).run()
    assert out.item() == 9
    [line] = capsys.readouterr().err.splitlines()
    assert "plain PyTorch" in line and f"torch {torch.__version__}" in line
    assert not list(tmp_path.glob("kernels/*"))


def test_the_check_reaches_everything_and_is_made_once_for_each_version(monkeypatch):
    rules, ops, allocate = dict(RULES), set(), plan.allocate
    unused = set(rules.values())

    def noting(rule):
        return lambda *args, **options: unused.discard(rule) or rule(*args, **options)

    for name, rule in rules.items():
        monkeypatch.setitem(RULES, name, noting(rule))
    monkeypatch.setattr(plan, "allocate", lambda t: ops.update(i.op for i in t) or allocate(t))
    with torch.no_grad():
        assert tape_fault() is None
    assert not unused and ops == set(Op)

    wrong_rule(monkeypatch)
    tape_fault.cache_clear()
    assert tape_fault() is None
    for change in [(torch, "__version__", "9.9"), (numba, "__version__", "9.9")]:
        with monkeypatch.context() as patch:
            patch.setattr(*change)
            tape_fault.cache_clear()
            assert "9.9" in tape_fault()
