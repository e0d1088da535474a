#!/usr/bin/env bash
# Runs the tape's and the kernels' tests on an x86 Linux machine, compiled for Apple's M1 and emulated:
#   tests/arm.sh [PYTEST ARGUMENTS]
# It needs uv, micromamba, and Debian's qemu-user, libc6-arm64-cross and libstdc++6-arm64-cross.
set -euo pipefail
cd "$(dirname "$0")/.."
home=$PWD/.peers/arm

if [[ ! -e $home/installed ]]; then
  micromamba create --quiet --yes --no-pyc --prefix "$home" --platform linux-aarch64 \
    --override-channels --channel conda-forge python=3.11
  # PyPI's later builds of torch for Arm need CUDA's libraries.
  uv pip install --quiet --python-version 3.11 --python-platform aarch64-manylinux_2_28 \
    --target "$home/lib/python3.11/site-packages" --requirements pyproject.toml pytest hypothesis \
    --constraints <(grep -v '^torch==' constraints.txt) --overrides <(echo torch==2.10.0)
  touch "$home/installed"
fi

if (($# == 0)); then  # less the slowest, the repeated, and those that start a second Python
  left_out='import or any_ or test_operators or test_gradients or recorded or no_bit or eager or wrong_tape'
  set -- tests/test_{tape,tape_check,tape_operators,tape_fusion,deep_updates,binding,streams}.py \
    -k "not ($left_out) or any_population or any_place or any_nan or products"
fi
NUMBA_CPU_NAME=apple-m1 NUMBA_CPU_FEATURES='' qemu-aarch64 -L /usr/aarch64-linux-gnu \
  -cpu max,sve=off,sme=off,pauth=off "$home/bin/python" -m pytest "$@"
