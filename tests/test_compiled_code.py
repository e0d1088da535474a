"""Users' compiled code is checked, and no kernel outlives what it was compiled from."""

import os
import random
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numba
import numpy as np
import pytest

from metarl import jit
from metarl.errors import UserError
from metarl.jit import compiled, disk, inline, kernel
from metarl.streams import STREAM, fill_normal

PRICES = np.array([1.0])
TAX = 0.0


@kernel
def ask(shop, index):
    return shop.quote(index)


@inline
def lookup(stock, index):
    return stock[index]


@numba.njit
def taxed(price):
    return price + TAX


@compiled
class Shop(NamedTuple):
    stock: np.ndarray

    def quote(self, index):
        return taxed(PRICES[0]) * self.stock[index]


@compiled
class Indirect(NamedTuple):
    stock: np.ndarray

    def quote(self, index):
        return lookup(self.stock, index)


@compiled
class Generators(NamedTuple):
    streams: np.ndarray

    def quote(self, index):
        fill_normal(self.streams[0], np.zeros(2))
        return np.random.random()


@compiled
class Python(NamedTuple):
    def quote(self, index):
        return random.random()


@pytest.fixture(autouse=True)
def cold(tmp_path, monkeypatch):
    monkeypatch.setenv("METARL_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(jit, "_compiled", {})


@pytest.mark.parametrize(("shop", "name"), [(Shop, "Shop.quote"), (Indirect, "lookup")])
def test_a_stray_index_names_the_users_method(shop, name):
    stocked = shop(np.array([2.0, 3.0]))
    assert (ask(stocked, 0), ask(stocked, -1)) == (2, 3)
    for index in (2, -3):
        with pytest.raises(UserError, match=f"^{name} used an index that is out of bounds"):
            ask(stocked, index)


@pytest.mark.parametrize("shop", [Generators(np.zeros(1, STREAM)), Python()])
def test_global_generators_are_refused(shop):
    with pytest.raises(UserError, match=f"{type(shop).__name__} draws from np.random or random"):
        ask(shop, 0)


def test_a_kernel_follows_the_values_that_it_captures(monkeypatch):
    shop, module = Shop(np.array([2.0])), sys.modules[__name__]
    quotes = [ask(shop, 0)]
    monkeypatch.setattr(module, "PRICES", np.array([7.0]))
    quotes.append(ask(shop, 0))
    monkeypatch.setattr(module, "TAX", 0.5)
    assert [*quotes, ask(shop, 0)] == [2, 14, 15]


@pytest.mark.parametrize("kept", [0, 1000])
def test_a_cut_file_is_compiled_again(tmp_path, kept):
    ask(Indirect(np.ones(1)), 0)
    [path] = tmp_path.glob("kernels/*")
    path.write_bytes(path.read_bytes()[:kept])
    jit._compiled.clear()
    assert ask(Indirect(np.ones(1)), 0) == 1 and path.stat().st_size > 1000


def test_another_processor_has_files_of_its_own(tmp_path, monkeypatch):
    ask(Indirect(np.ones(1)), 0)
    monkeypatch.setattr(disk, "machine", lambda: ("another",))
    ask(Indirect(np.ones(1)), 0)
    assert len(list(tmp_path.glob("kernels/*"))) == 2


def test_a_comment_compiles_nothing_but_an_environment_variable_does(folder):
    code = (
        "import os\nfrom metarl.jit import kernel\nSTEP = int(os.environ['STEP'])\n"
        "@kernel\ndef loop(x):\n    return x + STEP\n"
    )
    noted = '"""Notes."""\n' + code.replace("    return", '    """More."""  # and more\n    return')
    seen = []
    for text, step in ((code, "1"), (noted, "1"), (noted, "7")):
        Path("loop.py").write_text(text)
        command = [sys.executable, "-Bc", "from loop import loop; print(loop(0))"]
        done = subprocess.run(command, env=os.environ | {"STEP": step}, capture_output=True)
        seen.append((int(done.stdout), b"Compiling" in done.stderr))
    assert seen == [(1, True), (1, False), (7, True)]
