"""What `make install` would fetch, on stand-ins for each kind of machine."""

import os
import subprocess
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("system", "gpus", "cpu_build"),
    [("Linux", "No devices", True), ("Linux", "GPU 0: H100", False), ("Darwin", "", False)],
)
def test_only_linux_without_a_gpu_asks_for_torchs_cpu_build(system, gpus, cpu_build, tmp_path):
    for name, answer in {"uname": system, "nvidia-smi": gpus}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\necho {answer}")
        (tmp_path / name).chmod(0o700)
    environment = {"PATH": os.pathsep.join([str(tmp_path), os.environ["PATH"]])}
    command = ["make", "--dry-run", "--always-make", "install"]
    steps = subprocess.check_output(command, cwd=Path(__file__).parents[1], env=environment)
    assert (b"+cpu" in steps) == cpu_build
    assert b"--editable" in steps
