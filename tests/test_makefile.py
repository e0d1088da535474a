"""What `make install` would fetch, on stand-ins for each kind of machine."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def install_steps(folder, **programs):
    for name, script in programs.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}")
        (folder / name).chmod(0o700)
    environment = {"PATH": os.pathsep.join([str(folder), os.environ["PATH"]])}
    command = ["make", "--dry-run", "--always-make", "install"]
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    return done.stdout + done.stderr


@pytest.mark.parametrize(
    ("system", "gpus", "cpu_build"),
    [("Linux", "No devices", True), ("Linux", "GPU 0: H100", False), ("Darwin", "", False)],
)
def test_only_linux_without_a_gpu_asks_for_torchs_cpu_build(system, gpus, cpu_build, tmp_path):
    programs = {"uname": f"echo {system}", "nvidia-smi": f"echo {gpus}", "python3": "exit 0"}
    steps = install_steps(tmp_path, **programs)
    assert ("+cpu" in steps) == cpu_build
    assert "--editable" in steps


def test_a_python_that_suits_is_found_or_asked_for(tmp_path):
    unsuited = dict.fromkeys(["python3", "python3.11", "python3.12", "python3.13"], "exit 1")
    assert "needs Python 3.11 to 3.13" in install_steps(tmp_path, **unsuited)
    assert "python3.12 -m venv" in install_steps(tmp_path, **{"python3.12": "exit 0"})
