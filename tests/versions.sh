#!/usr/bin/env bash
# Runs the tests at one end of the versions that pyproject.toml admits, in a throwaway environment:
#   tests/versions.sh lowest [PYTEST ARGUMENTS]   Python 3.11, and each dependency's lower bound
#   tests/versions.sh newest [PYTEST ARGUMENTS]   Python 3.13, and each dependency's latest release
# It needs uv. UV_TORCH_BACKEND=cpu saves downloading CUDA.
set -euo pipefail
cd "$(dirname "$0")/.."
case ${1:-} in
  lowest) python=3.11 resolution=lowest-direct ;;
  newest) python=3.13 resolution=highest ;;
  *) echo "usage: $0 lowest|newest [PYTEST ARGUMENTS]" >&2; exit 2 ;;
esac
shift

home=$(mktemp -d)
trap 'rm -rf "$home"' EXIT
export VIRTUAL_ENV=$home/venv PATH=$home/venv/bin:$PATH
uv venv --quiet --python $python "$VIRTUAL_ENV"
# The dev extra is resolved apart, since its tools have no lower bounds.
uv pip compile --quiet --resolution $resolution --extra slurm --extra tune --extra dashboard \
  --output-file "$home/pins.txt" pyproject.toml
uv pip install --constraint "$home/pins.txt" --editable '.[dev]'
python -m pytest --numprocesses auto --maxprocesses 8 --dist worksteal "$@"
