"""The trainer core: what it records, and that a seed's numbers depend on nothing but the seed."""

import math

import numpy as np
import pandas as pd
import pytest
from training import assert_identical, table, thawed, train

import metarl
from metarl.meta.reptile import Reptile

SMALL_DEEP = (
    "algo.hidden=[13,7]",
    "algo.batch_size=37",
    "algo.warmup_steps=50",
    "env.max_steps=20",
    "env.test_tasks.length=[0.7,1.6]",
    "trainer.episodes=3",
)
REPTILE = ("meta=reptile", "meta.tasks=4", "meta.episodes_per_task=2")
CONFIGS = {
    "maze": (
        "env=maze",
        "meta=td_error",
        "env.slip=0.1",
        "env.change_episode=5",
        "trainer.episodes=9",
    ),
    "balance": ("env=balance", "meta=reward", "trainer.episodes=9", "trainer.trials=3"),
    "reptile": (*SMALL_DEEP, *REPTILE, "meta.checkpoints=[0,2,4]"),
    "sac": (*SMALL_DEEP, "algo=sac", "env.reward_noise=0.1"),
    "td3": (*SMALL_DEEP, "algo=td3"),
}


@pytest.mark.parametrize("name", CONFIGS)
def test_a_seed_is_identical_alone_and_among_others(name):
    together = train(*CONFIGS[name], seeds=range(5))
    assert_identical(train(*CONFIGS[name], seeds=[3])[3], together[3])
    assert not np.array_equal(together[2].weights["final"], together[3].weights["final"])


@pytest.mark.parametrize("name", ["maze", "balance", "reptile"])
def test_training_survives_pickling_after_any_episode(name):
    assert_identical(train(*CONFIGS[name], between=thawed)[0], train(*CONFIGS[name])[0])


@pytest.mark.parametrize("name", ["maze", "reptile"])
def test_files_are_identical_on_one_and_two_workers(name, folder):
    files = []
    for workers in (1, 2):
        job = metarl.run(
            *CONFIGS[name], "seed=0,1,2", f"workers={workers}", f"results_dir=w{workers}"
        )
        files.append(
            [path.read_bytes() for path in sorted(job.run.path.glob("seed_*/episodes.csv"))]
        )
    assert len(files[0]) == 3 and files[0] == files[1]


def test_a_test_task_is_identical_whichever_others_are_listed():
    both, alone = table(*SMALL_DEEP), table(*SMALL_DEEP, "env.test_tasks.length=1.6")
    pd.testing.assert_frame_equal(
        both[both["length"] == 1.6].reset_index(drop=True), alone.assign(task=1)
    )


def test_the_eager_path_gives_nearly_the_same_numbers():
    eager, taped = (train(*SMALL_DEEP, f"trainer.eager={flag}")[0] for flag in (True, False))
    assert eager.weights["final"] == pytest.approx(taped.weights["final"], abs=1e-3)
    assert eager.episodes["eval_return"] == pytest.approx(taped.episodes["eval_return"], rel=1e-3)


def test_what_a_reptile_run_records():
    rows = table(*CONFIGS["reptile"])
    meta, learn = rows[rows["phase"] == "meta_train"], rows[rows["phase"] == "learn"]
    assert meta["episode"].tolist() == [1, 2] * 4
    assert meta["tasks_seen"].tolist() == [0, 0, 1, 1, 2, 2, 3, 3]
    assert meta["env_steps"].tolist() == [70, 90, 160, 180, 250, 270, 340, 360]
    assert meta["length"].nunique() == 4 and meta["length"].between(0.5, 2).all()
    assert learn["episode"].tolist() == [0, 1, 2, 3] * 6
    assert learn["env_steps"].tolist() == [0, 70, 90, 110] * 6
    assert learn["updates"].tolist() == [0, 20, 40, 60] * 6
    scratch = learn[learn["tasks_seen"] == 0].reset_index(drop=True)
    pd.testing.assert_frame_equal(scratch, table(*SMALL_DEEP))


@pytest.mark.parametrize(("batch", "epsilons"), [(1, [0.375, 0.25, 0.125, 0]), (2, [0.25, 0])])
def test_reptile_moves_all_four_networks_towards_the_adapted_ones(batch, epsilons, monkeypatch):
    adapted, update = [], Reptile.update

    def spy(self, initialisation, learners, lesson):
        adapted.append(learners.parameters[0])
        assert learners.buffer.stored == 50 + 2 * 20  # cleared and refilled for each task
        return update(self, initialisation, learners, lesson)

    monkeypatch.setattr(Reptile, "update", spy)
    settings = f"meta.task_batch={batch}", "meta.checkpoints=[0,4]"
    phi, last = train(*SMALL_DEEP, *REPTILE, *settings)[0].weights["initial"]
    actor = 4 * 13 + 14 * 7 + 8
    edges = [actor, 2 * actor, 3 * actor + 13]
    assert all(piece.any() for piece in np.split(last - phi, edges))
    for number, epsilon in enumerate(epsilons):
        phi = phi + epsilon * (np.mean(adapted[number * batch :][:batch], axis=0) - phi)
    assert last == pytest.approx(phi, abs=1e-6)


def test_a_budget_of_steps_includes_the_warm_up_and_is_kept_exactly():
    rows = table(*SMALL_DEEP, "trainer.steps=95", "env.test_tasks.length=1")
    assert rows["env_steps"].tolist() == [0, 70, 90, 95]


def test_the_order_within_a_td_error_step():
    """The only move worth making ends the episode, with reward 2·ln 2 and so δ′ = ln 2."""
    rewards = f"env.rewards.goal={2 * math.log(2)}", "env.rewards.wall=0"
    settings = 'env.layout="SG\n"', "env.observation=position", "meta.tau=2", "trainer.episodes=2"
    result = train("env=maze", "meta=td_error", *rewards, *settings)[0]
    steps, gamma, temperature = (
        result.episodes[name] for name in ("steps", "gamma", "temperature")
    )
    assert (gamma[0], temperature[0]) == (1, 0)  # acting and δ use the values from before the step
    assert result.episodes["alpha"][0] * steps[0] == pytest.approx(1 / 3)  # and learning the new α
    assert temperature[1] > 0


def test_the_learner_receives_scaled_noisy_rewards_but_the_record_does_not():
    base = "env=maze", 'env.layout="SG\n"', "algo.alpha=1", "env.rewards.wall=0", "algo.gamma=0"
    results = train(
        *base, "trainer.episodes=1", "env.reward_scale=10", "env.reward_noise=0.1", seeds=range(200)
    )
    learned = [result.weights["final"].max() for result in results.values()]
    assert np.mean(learned) == pytest.approx(10, abs=0.3)
    assert np.std(learned) == pytest.approx(1, abs=0.2)
    assert {result.episodes["return"][0] for result in results.values()} == {1.0}


def test_the_maze_changes_at_its_episode_and_the_greedy_path_shows_it():
    layout = 'env.layout="Sx..G\n.###.\n.....\n"'
    settings = "env.observation=position", "env.change_episode=101", "trainer.episodes=200"
    result = train("env=maze", layout, *settings, "algo.alpha=1")[0]
    assert result.episodes["greedy_steps"][[99, 199]].tolist() == [4, 8]
    assert result.episodes["steps"][:100].min() == 4 and result.episodes["steps"][100:].min() >= 8
    assert not np.array_equal(result.weights["before_change"], result.weights["final"])


def test_trials_learn_nothing():
    with_trials = train(*CONFIGS["balance"])[0]
    without = train(*CONFIGS["balance"], "trainer.trials=0")[0]
    np.testing.assert_equal(with_trials.weights, without.weights)
    trials = pd.DataFrame(with_trials.episodes).query("phase == 'evaluate'")
    assert trials["episode"].tolist() == [1, 2, 3]
    assert trials["temperature"].to_numpy() == pytest.approx(trials["temperature"].iloc[0])


@pytest.mark.parametrize("algo", ["q_learning", "actor_critic"])
@pytest.mark.parametrize("env", ["maze", "balance"])
@pytest.mark.parametrize("meta", ["td_error", "reward"])
def test_each_controller_steers_each_tabular_learner_in_each_task(algo, env, meta):
    rows = table(
        f"algo={algo}", f"env={env}", f"meta={meta}", "trainer.episodes=5", "trainer.evaluate=false"
    )
    learn = rows[rows["phase"] == "learn"]
    assert learn["alpha"].between(0, 1).all() and not learn["diverged"].any()
    assert all(learn[name].nunique() == 5 for name in ("alpha", "gamma", "temperature"))


def test_each_learners_rows_stay_together_through_a_change_of_task(folder):
    short = "env=maze", "env.layout=random", "env.change_episode=3", "trainer.episodes=5"
    job = metarl.run(*short, "env.test_tasks.maze_seed=[0,1]", "seed=0,1")
    rows = job.episodes()
    assert rows["episode"].tolist() == [1, 2, 3, 4, 5] * 4
    steps = rows.groupby("seed")["steps"].sum()
    assert job.metrics["steps_spent"].tolist() == steps.tolist()
    assert job.metrics["total_steps"].tolist() == (steps / 2).tolist()
