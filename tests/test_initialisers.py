"""Joint, pretrain, FOMAML, the bound and navigation; and the budget that all methods share."""

import gymnasium
import numpy as np
import pandas as pd
import pytest
from gymnasium.utils.env_checker import check_env
from training import thawed, train

import metarl
from metarl.envs.navigation import optimal_return
from metarl.errors import UserError
from metarl.meta.fomaml import fomaml_step
from metarl.studies.catalogue import load
from metarl.studies.reproduction import reproduce
from metarl.studies.request import Request

SMALL = (
    "algo.hidden=[8]",
    "algo.batch_size=8",
    "algo.warmup_steps=30",
    "env.max_steps=10",
    "env.test_tasks.length=[0.7,1.6]",
    "trainer.episodes=2",
)
FEW = ("meta.tasks=3", "meta.episodes_per_task=4")
METHODS = ["joint", "pretrain", "fomaml", "informed", "context"]


def watch(monkeypatch, *overrides):
    """What the learner held as each episode of meta-training began and ended, and the result."""
    population, seen = metarl.plan(*overrides).experiment.population, []
    learn = population.learn

    def watched(self, quota):
        before = self.parameters[0]
        learn(self, quota)
        replay = self.buffer.rows[0, : self.buffer.stored[0]].copy()
        seen.append({"before": before, "after": self.parameters[0], "replay": replay})

    monkeypatch.setattr(population, "learn", watched)
    result = train(*overrides)[0]
    rows = pd.DataFrame(result.episodes).query("phase == 'meta_train'")
    return pd.DataFrame(seen[: len(rows)]).join(rows["length"]), result.weights["initial"][0]


def test_joint_is_one_learner_with_one_replay_that_takes_reptiles_tasks_in_turns(monkeypatch):
    reptile = pd.DataFrame(train(*SMALL, *FEW, "meta=reptile")[0].episodes)
    seen, initial = watch(monkeypatch, *SMALL, *FEW, "meta=joint", "meta.averaged_share=0")
    assert list(seen["length"]) == 4 * list(reptile["length"][:12:4])
    np.testing.assert_array_equal([*seen["before"][1:]], [*seen["after"][:-1]])
    assert list(seen["replay"].map(len)) == list(range(3 * 30 + 10, 3 * 30 + 130, 10))
    np.testing.assert_array_equal(initial, seen["after"].iloc[-1])


def test_joint_averages_the_last_share_of_its_episodes(monkeypatch):
    seen, initial = watch(monkeypatch, *SMALL, *FEW, "meta=joint", "meta.averaged_share=0.25")
    np.testing.assert_allclose(initial, np.mean([*seen["after"][-3:]], axis=0), atol=1e-6)


def test_pretrain_spends_every_episode_on_the_middle_task(monkeypatch):
    seen, initial = watch(monkeypatch, *SMALL, *FEW, "meta=pretrain", "meta.averaged_share=0")
    assert list(seen["length"]) == 12 * [1.25]
    np.testing.assert_array_equal([*seen["before"][1:], initial], [*seen["after"]])


def test_fomaml_step_by_hand():
    phi, adapted, queried = np.array([[1.0, 2.0], [5.0, 0.0], [7.0, -1.0]])
    assert fomaml_step(phi, adapted, queried, 0.5).tolist() == [2.0, 1.5]


def test_fomaml_moves_by_the_query_alone_and_keeps_tasks_apart(monkeypatch):
    seen, initial = watch(monkeypatch, *SMALL, *FEW, "meta=fomaml", "meta.epsilon=0.6")
    phi = seen["before"][0]
    for visit, epsilon in enumerate([0.6, 0.5, 0.4, 0.3, 0.2, 0.1]):
        support, query = seen.loc[2 * visit], seen.loc[2 * visit + 1]
        np.testing.assert_allclose(support["before"], phi, atol=1e-6)
        np.testing.assert_array_equal(query["before"], support["after"])
        phi = phi + epsilon * (query["after"] - query["before"])
    np.testing.assert_allclose(initial, phi, atol=1e-6)
    assert list(seen["replay"].map(len)) == 3 * [40, 50] + 3 * [60, 70]
    np.testing.assert_array_equal(seen["replay"][8][:50], seen["replay"][3])


def test_the_bound_observes_its_tasks_parameters(monkeypatch):
    seen, _ = watch(monkeypatch, *SMALL, *FEW, "meta=informed")
    told = [replay[-1, 3] for replay in seen["replay"]]
    np.testing.assert_allclose(told, (seen["length"].astype(float) - 1.25) / 0.4330, atol=1e-3)


@pytest.mark.parametrize("method", METHODS)
def test_a_seed_is_the_same_among_others_and_when_pickled_after_each_episode(method):
    config = (*SMALL, "meta.tasks=2", "meta.episodes_per_task=2", f"meta={method}")
    together = train(*config, seeds=range(3))[1]
    alone = train(*config, seeds=[1], between=thawed)[1]
    np.testing.assert_equal(alone.episodes, together.episodes)
    np.testing.assert_equal(alone.weights, together.weights)


@pytest.mark.parametrize("algo", ["td3", "sac"])
@pytest.mark.parametrize("method", METHODS)
def test_every_method_works_with_every_deep_learner(method, algo, capsys):
    result = train(*SMALL, *FEW, f"meta={method}", f"algo={algo}")[0]
    assert np.isfinite(result.episodes["eval_return"][-3:]).all()
    assert "plain PyTorch" not in capsys.readouterr().err


@pytest.mark.parametrize("method", ["joint", "pretrain"])
def test_a_table_trained_beforehand_knows_the_maze(method):
    def first_episode(*overrides):
        rows = pd.DataFrame(train("env=maze", "trainer.episodes=1", *overrides)[0].episodes)
        return rows["greedy_steps"].iloc[-1]

    assert first_episode(f"meta={method}") == 14 != first_episode()


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["env=maze", "algo=q_learning", "meta=fomaml"], "needs a deep learner"),
        (["env=maze", "algo=q_learning", "meta=context"], "needs a deep learner"),
        (["algo=ppo", "meta=context"], "at most 256 pairs"),
        (["meta=context", "meta.steps=100"], "meta.steps must be at least"),
        (["meta=informed", "env.train_tasks.length=[1.0,1.0]"], "needs tasks that differ"),
        (["meta=context", "env.train_tasks.length=[1.0,1.0]"], "needs tasks that differ"),
        (["meta=context", "algo.warmup_steps=0"], "algo.warmup_steps"),
        (["meta=context", "algo.replay_size=100"], "algo.replay_size"),
        (["meta=context", "meta.tasks=1"], "meta.tasks=1"),
        (["meta=fomaml", "meta.episodes_per_task=1"], "leave one for the query"),
    ],
)
def test_what_cannot_work_is_refused_before_any_work(overrides, message):
    with pytest.raises(UserError, match=message):
        metarl.plan(*overrides)


@pytest.mark.parametrize("method", METHODS)
def test_no_method_spends_more_than_reptile(method):
    def spent(method):
        rows = pd.DataFrame(train(*SMALL, *FEW, f"meta={method}")[0].episodes)
        return rows.query("phase == 'meta_train'").iloc[-1]

    own, reptile = spent(method), spent("reptile")
    assert own["env_steps"] <= reptile["env_steps"] == 3 * (30 + 4 * 10)
    rounding = 2 * (method == "context")  # its model's 12 updates do not divide among its fits
    assert own["updates"] + rounding == reptile["updates"] == 3 * 4 * 10


def test_every_run_of_the_study_keeps_to_the_budget():
    for key, overrides in load("initialisers").runs.items():
        steps, updates = (80_000, 40_000) if key[0] == "navigation" else (120_000, 80_000)
        experiment = metarl.plan(*overrides).experiment
        lessons, length = experiment.lessons, experiment.setup.env.max_steps
        learning = sum(lesson.steps or lesson.episodes * length for lesson in lessons)
        warm_ups = sum(lesson.warm_up for lesson in lessons)
        assert learning + warm_ups * experiment.warmup_steps <= steps, key
        assert learning <= updates * (1 - getattr(experiment.initialiser, "model_share", 0)), key


def test_the_study_marks_a_guest_that_spends_more_than_reptile(folder):
    tiny = ["paper_seeds=1", "meta.tasks=2", "trainer.episodes=1", "workers=1", *SMALL[:4]]
    guest = "meta=joint meta.episodes_per_task=11"
    done = reproduce(["initialisers_navigation"], Request(overrides=tiny, guests=[guest]))
    table = pd.read_csv(done.folder / "figures/initialisers_navigation.csv")
    assert list(table["Method"].str.contains("OVER BUDGET")) == 7 * [False] + [True]


def test_navigation_by_hand():
    env = gymnasium.make("metarl/Navigation-v0", goal_x=0.15, goal_y=-0.1)
    check_env(env.unwrapped, skip_render_check=True)
    assert env.reset()[0].tolist() == [0, 0]
    point, reward, ended, *_ = env.step(np.array([5.0, 0.1]))
    assert (*point, reward, ended) == pytest.approx((0.1, 0.1, -(0.05**2 + 0.2**2), False))
    env.step(np.array([0.05, -0.1]))
    assert env.step(np.array([0.0, -0.095]))[2]


@pytest.mark.parametrize(
    ("goal", "best"), [((0.25, -0.1), -(0.15**2 + 0.05**2)), ((-0.205, 0), -(0.105**2 + 0.005**2))]
)
def test_heading_straight_for_the_goal_earns_navigations_optimum(goal, best):
    task = dict(zip(("goal_x", "goal_y"), goal, strict=True))
    env = gymnasium.make("metarl/Navigation-v0", **task)
    point, total, ended = env.reset()[0], 0, False
    while not ended:
        point, reward, ended, *_ = env.step(goal - point)
        total += reward
    config = metarl.plan("env=navigation").settings["env"]
    assert total == pytest.approx(best) == optimal_return(config, task)
