#!/usr/bin/env bash
# Runs tests at one end of the versions that pyproject.toml admits, in an environment under .peers/:
#   tests/versions.sh lowest [PYTEST ARGUMENTS]   Python 3.11, and each dependency's lower bound
#   tests/versions.sh newest [PYTEST ARGUMENTS]   Python 3.13, and each dependency's latest release
# With no arguments it runs a sample that uses each library; `tests -n auto` runs them all.
# It needs uv. UV_TORCH_BACKEND=cpu saves downloading CUDA.
set -euo pipefail
cd "$(dirname "$0")/.."
case ${1:-} in
  lowest) python=3.11 resolution=lowest-direct ;;
  newest) python=3.13 resolution=highest ;;
  *) echo "usage: $0 lowest|newest [PYTEST ARGUMENTS]" >&2; exit 2 ;;
esac
export VIRTUAL_ENV=$PWD/.peers/$1 PATH=$PWD/.peers/$1/bin:$PATH
shift

uv venv --quiet --allow-existing --python $python "$VIRTUAL_ENV"
# The dev extra is resolved apart, since its tools have no lower bounds.
uv pip compile --quiet --upgrade --resolution $resolution --extra slurm --extra tune \
  --extra dashboard --output-file "$VIRTUAL_ENV/pins.txt" pyproject.toml
uv pip install --quiet --constraint "$VIRTUAL_ENV/pins.txt" --editable '.[dev]'

if (($# == 0)); then
  set -- tests/test_{tape_check,binding,streams,device,store,stored_format,composing,install}.py \
    tests/test_compiled_code.py::test_{a_stray_index_names_the_users_method,global_generators_are_refused} \
    tests/test_compiled_code.py::test_a_kernel_follows_the_values_that_it_captures \
    tests/test_trainer.py::test_the_eager_path_gives_nearly_the_same_numbers \
    tests/test_command.py::test_a_run_ends_with_its_result_and_leaves_only_results \
    tests/test_compare.py::test_{two_swept_numbers_give_a_heat_map,a_figure_and_a_table_for_a_paper} \
    tests/test_play_and_export.py::test_the_maze_is_played_before_and_after_its_change \
    tests/test_gym.py::test_a_users_env_runs_on_workers_and_an_edit_to_it_trains_again \
    tests/test_sweeps.py::test_a_tuner_maximises_a_return_and_shuns_divergence \
    tests/test_wandb.py::test_an_online_run_mirrors_its_job
fi
python -m pytest "$@"
