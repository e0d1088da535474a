"""Results that a released version stored keep opening. Never regenerate tests/stored/."""

import shutil
from pathlib import Path

import pytest

import metarl
from metarl.cli import compare, export, play, status
from metarl.store.run import find_runs
from metarl.store.stage import Stage


@pytest.fixture
def runs(folder):
    shutil.copytree(Path(__file__).parent / "stored" / "format_1", "results")
    deep, maze = find_runs("results")
    return deep, maze


def test_format_1_opens_whole(runs):
    deep, maze = runs
    assert [run.provenance["format_version"] for run in runs] == [1, 1]
    episodes = metarl.load("results")
    assert episodes.groupby(["env", "phase"]).size().to_dict() == {
        ("maze", "learn"): 2 * 4,
        ("pendulum", "learn"): 2 * 3,
        ("pendulum", "meta_train"): 2 * 2,
    }
    metrics = metarl.load("results", metrics=True)
    assert metrics["steps_spent"].tolist()[:2] == [2 * 20 + 30] * 2
    assert "adaptation_regret" not in metrics  # it needs 20 episodes
    assert metrics["final_regret"].notna().tolist() == [True, True, False, False]
    assert deep.weights(0)["final"].shape == (1, 1, 2 * (21 + 25))
    assert maze.weights(1)["before_change"].any() and "S" in maze.config["env"]["layout"]


def test_format_1_serves_every_command(runs, capsys):
    deep, maze = runs
    status.main([])
    assert "2 finished" in capsys.readouterr().out
    compare.main(["results", "--metric", "total_steps"])
    play.main([str(maze.path), "--out", "maze.gif"])
    export.main([str(deep.path), "--out", "policy"])
    assert Path("maze.gif").stat().st_size and Path("policy/policy.py").exists()
    short = "algo.hidden=[4]", "env.max_steps=10", "trainer.episodes=1"
    job = metarl.run("meta=saved", f"meta.run={deep.path}", *short)
    assert (job.run.weights(0)["initial"] == deep.weights(0)["initial"]).all()


def test_a_context_run_of_format_1_keeps_its_policy_and_its_belief(folder):
    shutil.copytree(Path(__file__).parent / "stored" / "format_1_context", "results")
    [run] = find_runs("results")
    same = "algo.hidden=[4]", "env.max_steps=10", "env.reward_scale=0.1", "env.test_tasks.length=1"
    job = metarl.run("meta=saved", f"meta.run={run.path}", *same, "trainer.episodes=0")
    [start] = run.episodes([0]).query("phase == 'learn' and episode == 0")["eval_return"]
    assert job.episodes()["eval_return"].tolist() == [pytest.approx(start, rel=1e-6)]
    play.main([str(run.path), "--out", "context.gif"])
    export.main([str(run.path), "--out", "policy"])
    assert (
        Path("context.gif").stat().st_size
        and "class Belief" in Path("policy/policy.py").read_text()
    )


def test_format_2_opens_whole_and_serves_every_command(folder, capsys):
    shutil.copytree(Path(__file__).parent / "stored" / "format_2", "results")
    deep, maze = find_runs("results")
    assert [run.provenance["format_version"] for run in (deep, maze)] == [2, 2]
    episodes = metarl.load("results")
    assert episodes.groupby(["env", "phase"]).size().to_dict() == {
        ("cartpole", "learn"): 2 * 2 * 4,
        ("cartpole", "meta_train"): 2 * 2 * 2,
        ("maze", "learn"): 2 * 4,
    }
    updates = metarl.load("results", updates=True).groupby("env")
    assert updates["entropy"].count()["cartpole"] and updates["control_mean_error"].count()["maze"]
    assert deep.weights(1)["final"].shape == (1, 2, 2 * (30 + 25) + 10)
    [stage] = Path("results/stages").iterdir()
    assert (Stage(stage).result(1).weights["initial"] == deep.weights(1)["initial"]).all()

    status.main([])
    compare.main(["results"])
    play.main([str(deep.path), "--out", "cartpole.gif"])
    export.main([str(deep.path), "--out", "policy"])
    said = capsys.readouterr()
    assert "2 finished" in said.out and "damaged" not in said.out + said.err
    assert Path("cartpole.gif").stat().st_size and Path("policy/policy.py").exists()
    job = metarl.run(
        "env=cartpole",
        "algo.hidden=[4]",
        "meta=saved",
        f"meta.run={deep.path}",
        "trainer.episodes=0",
    )
    assert (job.run.weights(0)["initial"] == deep.weights(0)["initial"]).all()


def test_adaptive_runs_of_format_1_serve_every_command(folder):
    shutil.copytree(Path(__file__).parent / "stored" / "format_1_adaptive", "results")
    assert metarl.load("results", settings="meta.toll")["meta.toll"].tolist() == [1.0] * 6
    compare.main(["results", "--metric", "total_steps"])
    for number, run in enumerate(find_runs("results")):
        play.main([str(run.path), "--out", f"{number}.gif"])
        export.main([str(run.path), "--out", f"policy{number}"])
        assert Path(f"{number}.gif").stat().st_size and Path(f"policy{number}/policy.py").exists()
