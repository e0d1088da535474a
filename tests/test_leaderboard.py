"""The leaderboard: its anchors, its claims, and when a kept result may stand in for a run."""

import importlib

import pandas as pd
import pytest

from metarl.studies import catalogue
from metarl.studies.planner import Planner
from metarl.studies.reproduction import reproduce
from metarl.studies.request import Request

STUDY = catalogue.load("leaderboard")
anchors, cells, kept, measures, runs = (
    importlib.import_module(f"{catalogue.PACKAGE}.leaderboard.{name}")
    for name in ("anchors", "cells", "kept", "measures", "runs")
)
PLANNER = Planner(None)


def plan(key, *overrides):
    return PLANNER.plan([*STUDY.runs[key], *overrides])


def test_a_guest_alone_is_trained_and_a_random_one_scores_zero(folder, monkeypatch):
    monkeypatch.setattr("metarl.analysis.plots.save", lambda _, path: path.write_text("a picture"))
    request = Request(guests=["algo=ucb algo.epsilon=1"], skipped=["context"])
    done = reproduce(["leaderboard_table"], request)
    assert [job.plan.name.split("-")[:2] for job in done.jobs] == [["ucb", "bandit"]]
    table = pd.read_csv(done.folder / "figures/leaderboard_table.csv", index_col=[1, 0])
    guest = table.loc["algo=ucb algo.epsilon=1"]
    assert guest.loc["Bandit", "Score"] == pytest.approx(0, abs=0.005)
    assert guest.loc["Bandit", "Core-minutes"] > 0
    assert guest.drop("Bandit")["Note"].str.match(r"not run: \w").all()
    assert table.loc["RL²", "Note"].str.startswith("kept from ").all()
    assert "needs continuous actions" in table.loc[("PEARL", "Bandit"), "Note"]
    assert table.loc[("Told the task", "Cheetah's velocity"), "Score"] == pytest.approx(1)
    rows = kept.shipped().query("run == 'rl2_bandit'")
    by_hand = (rows["total_return"] - rows["random"]) / (rows["told"] - rows["random"])
    assert table.loc[("RL²", "Bandit"), "Score"] == pytest.approx(by_hand.mean())


def test_a_kept_result_stands_only_for_its_own_settings_seeds_and_tasks(monkeypatch):
    key = "joint_gridworld"
    assert kept.is_kept(key, plan(key))
    assert kept.is_kept(key, plan(key, "seed=1"))
    for change in (["seed=2,7"], ["algo.alpha=0.11"], ["env.test_draws=999"], runs.quick(key)[1:]):
        assert not kept.is_kept(key, plan(key, *change))
    monkeypatch.setattr(
        "metarl.trainer.tasks.TaskFamily.test_tasks", lambda *_, **__: [{"goal": [4, 4]}]
    )
    assert not kept.is_kept(key, plan(key))


@pytest.mark.parametrize(
    ("overrides", "reason"),
    [
        (["env.reward_scale=0.1", "algo.alpha=0.3"], ""),
        (["env.max_steps=20", "trainer.episodes=5"], ""),
        (["trainer.episodes=2"], "it changes the test: env.max_steps"),
        (["env.test_draws=10"], "it changes the test: env.test_draws"),
        (["algo=dqn"], "it takes 1,000 steps on a test task that are not scored"),
    ],
)
def test_a_run_that_meets_another_test_is_given_no_score(overrides, reason):
    plans = {"joint_bandit": plan("joint_bandit"), "mine_bandit": plan("joint_bandit", *overrides)}
    assert runs.unfit("mine_bandit", plans) == reason


def test_the_anchors_are_those_of_the_test_tasks():
    tasks = "env.test_list=[{probabilities:[0.1,0.5]},{probabilities:[1.0,0.8]}]"
    bandit = PLANNER.plan(["env=bandit", "env.arms=2", "env.max_steps=2500", tasks])
    assert anchors.told_return(bandit, 0) == pytest.approx(2500 * 0.75)
    assert anchors.random_return(bandit, 0) == pytest.approx(2500 * 0.6, abs=50)


def test_the_pendulums_optimum_is_interpolated_between_lengths(monkeypatch):
    monkeypatch.setattr(anchors, "locate_optimum", lambda _: lambda _, task: -(task["length"] ** 2))
    pendulum = PLANNER.plan(["env=pendulum", "trainer.episodes=2", "env.test_tasks.length=1.25"])
    assert anchors.told_return(pendulum, 0) == pytest.approx(-(1.2**2) - 1.3**2)


def test_context_is_held_against_the_best_baseline_and_half_its_steps(monkeypatch):
    runs_made = [
        ("bandit", "maml", 0.2, 9000),
        ("bandit", "rl2", 0.7, 1000),
        ("bandit", "a guest", 0.95, 10),
        ("bandit", "context", 0.9, 501),
        ("gridworld", "rl2", 0.5, 1000),
        ("gridworld", "context", 0.8, 500),
        ("pendulum", "pearl", 0.5, 1000),
        ("pendulum", "context", 0.4, 100),
    ]
    rows = pd.DataFrame(runs_made, columns=["family", "method", "score", "steps"])
    monkeypatch.setattr(
        measures, "scores", lambda _: pd.concat(rows.assign(seed=s) for s in (0, 1))
    )
    assert measures.lead(None, "bandit").value == pytest.approx(0.2)
    assert measures.lead(None, "pendulum").value == pytest.approx(-0.1)
    assert measures.lead(None, "half_circle").seeds == 0
    assert measures.families_at_half(None).value == 1


def test_every_baseline_had_its_three_trials():
    trials = pd.read_csv(runs.TRIALS).fillna({"setting": ""})
    tried = trials.groupby(["family", "method"])["setting"].agg(sorted).to_dict()
    assert tried == {key: sorted(cell.trials) for key, cell in cells.CELLS.items()}
