import os
import signal
import subprocess
import sys

import pytest
from hypothesis import settings

# Set before anything starts wandb, which otherwise looks for the network even when offline.
os.environ["WANDB_ERROR_REPORTING"] = "false"
os.environ["WANDB_MODE"] = "disabled"
os.environ["OMP_NUM_THREADS"] = "1"

# A shell starts background jobs with Ctrl-C ignored, which the commands under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working folder, so that `results/` lands in it."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def cli(folder):
    """Runs `metarl ARGUMENTS` as a user would, and checks that it succeeds (or fails, if asked)."""

    def run(*arguments, fails=False, env=None):
        command = [sys.executable, "-m", "metarl", *map(str, arguments)]
        done = subprocess.run(
            command, capture_output=True, text=True, cwd=folder, env=os.environ | (env or {})
        )
        assert (done.returncode != 0) == fails, done.stdout + done.stderr
        return done

    return run
