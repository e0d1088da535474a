import importlib
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import metarl
from metarl.analysis import optimum
from metarl.cli import compare
from metarl.envs.pendulum import Pendulum, cost, swing


@pytest.fixture(scope="module")
def env_config():
    return metarl.plan("env=pendulum").settings["env"]


@pytest.mark.parametrize(
    ("length", "expected"), [(0.5, -69.7), (1.0, -141.5), (1.5, -204.6), (2.0, -282.5)]
)
def test_agrees_with_a_separate_implementation(env_config, length, expected):
    assert optimum.pendulum(env_config, {"length": length}) == pytest.approx(expected, abs=1)


def test_agrees_with_trying_every_sequence_of_torques_in_a_short_episode():
    env, body = Pendulum(3, 0.05, 8.0, 2.0, 4, 2), (0.7, 0.5, 6.0)

    def least(angle, speed, left):
        if left == 1:
            return cost(angle, speed, 0.0)
        return min(
            cost(angle, speed, u) + least(*swing(angle, speed, u, body, 0.05, 8.0), left - 1)
            for u in np.linspace(-2, 2, 41)
        )

    expected = -np.mean([least(*start, 3) for start in env.fixed_starts()])
    assert optimum.solve(env, body) == pytest.approx(expected, abs=0.01)


def test_is_kept_on_disk_for_each_setting(env_config, tmp_path, monkeypatch):
    solved = []
    monkeypatch.setattr(optimum, "cache_folder", lambda: tmp_path)
    monkeypatch.setattr(optimum, "solve", lambda env, body: solved.append(body) or -len(solved))

    def in_a_new_process(config, task):
        optimum._cached.cache_clear()
        try:
            return optimum.pendulum(config, task)
        finally:
            optimum._cached.cache_clear()

    assert in_a_new_process(env_config, {"length": 1}) == -1
    assert in_a_new_process(env_config, {"length": 1.0, "mass": 1.0}) == -1
    assert in_a_new_process(env_config, {"mass": 2.0}) == -2
    assert in_a_new_process(env_config | {"max_torque": 1.0}, {"length": 1}) == -3
    for length in (0, 2):
        for path in tmp_path.glob("optima/*"):
            path.write_text(path.read_text()[:length])
        assert in_a_new_process(env_config, {"length": 1}) == -len(solved) < -3 - length / 2


OWN = "env=corridor", "env.optimum=best.best", "trainer.episodes=3", "seed=0,1"


@pytest.fixture
def own_run(folder):
    """Trains with an optimum of the user's, and then forgets that its module was imported."""
    shutil.copytree(Path(__file__).parents[1] / "examples/env", folder / "env")
    sys.path.append(str(Path(__file__).parents[1] / "examples"))
    paths = list(sys.path)

    def run(returned, *overrides):
        (folder / "best.py").write_text(f"def best(env_config, task):\n    return {returned}\n")
        importlib.invalidate_caches()
        job = metarl.run(*OWN, *overrides, config_dir=folder)
        del sys.modules["best"]
        return job

    yield run
    sys.path[:] = paths[:-1]


def test_a_users_optimum_gives_regret_to_readers_that_never_import_it(own_run, capsys):
    for alpha in (0.1, 0.2):
        own_run("100 * task['wind']", f"algo.alpha={alpha}")
    metrics = metarl.load("results", metrics=True)
    assert (metrics["final_regret"] + metrics["final_eval_return"]).tolist() == [17.5] * 4
    compare.main(["results", "--metric=final_regret"])
    for path in Path("results").glob("runs/*/optima.json"):
        path.write_text(path.read_text().replace("25.0", "26.0"))
    assert "final_regret" not in metarl.load("results", metrics=True)
    assert "regret is left out" in capsys.readouterr().err
    assert "best" not in sys.modules


def test_an_edited_optimum_replaces_the_kept_returns(own_run):
    own_run("1")
    own_run("1000")
    metrics = metarl.load("results", metrics=True)
    assert (metrics["final_regret"] + metrics["final_eval_return"]).iloc[-1] == 1000


@pytest.mark.parametrize("name", ["planted.best", "metarl.__main__.best"])
def test_a_stored_run_that_names_foreign_code_opens_without_regret(folder, monkeypatch, name):
    shutil.copytree(Path(__file__).parent / "stored/format_1", "results")
    (folder / "planted.py").write_text("raise SystemExit('imported')")
    monkeypatch.syspath_prepend(folder)
    [path] = folder.glob("results/runs/ddpg*/config.yaml")
    path.write_text(path.read_text().replace("metarl.analysis.optimum.pendulum", name))
    metrics = metarl.load(path.parent, metrics=True)
    assert "final_eval_return" in metrics and "final_regret" not in metrics
