import gc
import os
import signal
from contextlib import closing
from importlib import import_module

import pytest
from commands import Commands
from hypothesis import settings

# Set before anything starts wandb, which otherwise looks for the network even when offline.
os.environ["WANDB_ERROR_REPORTING"] = "false"
os.environ["WANDB_MODE"] = "disabled"
os.environ["OMP_NUM_THREADS"] = "1"

# A shell starts background jobs with Ctrl-C ignored, which the commands under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")

gc.set_threshold(50_000)  # at the default, a twentieth of the time goes on collecting


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def shared_compositions():
    """The shipped configs do not change meanwhile, so each choice of groups is composed once."""
    module = import_module("metarl.config.compose")
    make, composed = module.config_loader, {}

    def config_loader(config_dir):
        loader = make(config_dir)
        if config_dir is None:
            loader._composed = composed
        return loader

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(module, "config_loader", config_loader)
        yield


@pytest.fixture(scope="session")
def commands():
    with closing(Commands()) as commands:
        yield commands


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working folder, so that `results/` lands in it."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def cli(folder, commands):
    """Runs `metarl ARGUMENTS` as a user would, and checks that it succeeds (or fails, if asked)."""

    def run(*arguments, fails=False, env=None):
        done = commands.run(list(map(str, arguments)), folder, os.environ | (env or {}))
        assert (done.returncode != 0) == fails, done.stdout + done.stderr
        return done

    return run
