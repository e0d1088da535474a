"""What the store writes is what it reads."""

import numpy as np
import pytest

from metarl.store.rows import SeedResult
from metarl.store.run import UPDATE_KEYS
from metarl.store.unfinished import Unfinished
from metarl.store.writing import seed_files, write_run, write_seeds


@pytest.fixture
def run(tmp_path):
    provenance = '{"format_version": 2, "settings_id": "0"}'
    return write_run(tmp_path / "run", {"provenance.json": provenance})


def result(seed, updates, goal=(None, None)):
    episodes = {"seed": np.array([seed] * 2), "diverged": np.zeros(2, int)}
    episodes["goal"] = np.fromiter(goal, object)
    return SeedResult(seed, episodes, {"final": np.ones(3)}, updates)


def test_updates_are_read_as_floats_and_are_empty_where_not_offered(run):
    first = {"seed": np.array([0]), "loss": np.array([2.0]), "entropy": np.array([np.nan])}
    second = {"seed": np.array([1]), "loss": np.array([0.5]), "info_x": np.array([1.0])}
    for seed, updates in enumerate([first, second, {}]):
        write_seeds(Unfinished(run), [result(seed, updates)], seed_files)
    rows = run.updates([0, 1, 2])
    assert rows.fillna(-1).to_numpy().tolist() == [[0, 2, -1, -1], [1, 0.5, -1, 1]]
    assert rows.dtypes.tolist() == [int, float, float, float]
    assert not (run.seed_path(2) / "updates.csv").exists()
    assert run.updates([2]).empty and tuple(run.updates([2])) == UPDATE_KEYS


@pytest.mark.parametrize(
    ("goal", "read"),
    [
        ((1, 2.5), [1, 2.5]),
        (([0.5, 1], "left"), ["[0.5, 1]", "left"]),
        (("a,b", 3), ["a,b", "3"]),
    ],
)
def test_task_parameters_of_any_kind_are_stored(goal, read, run):
    write_seeds(Unfinished(run), [result(0, {}, goal)], seed_files)
    assert run.episodes([0])["goal"].tolist() == read
