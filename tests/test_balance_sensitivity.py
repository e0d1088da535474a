from importlib import import_module

import gymnasium
import numpy as np
import pytest

import metarl
from metarl.studies.catalogue import PACKAGE, load

STUDY = load("balance_sensitivity")
measures, runs = (import_module(f"{PACKAGE}.balance_sensitivity.{x}") for x in ("measures", "runs"))


def test_the_first_reading_is_the_reproductions():
    for meta in ("td_error", "reward", "none"):
        assert STUDY.runs[runs.OURS.run(meta)][:-1] == load("kobayashi2009").runs["balance", meta]


def test_each_kind_of_trial_is_measured_on_the_same_run(folder):
    sizes = "trainer.episodes=30", "trainer.trials=5", "seed=range(8)", "env.max_steps=100"
    job = metarl.run(*STUDY.runs[runs.OURS.run("reward")], *sizes)
    found, last = measures.success(job), job.episodes().query("phase == 'learn' and episode > 25")
    assert found["frozen"].tolist() == (100 * job.metrics["success_rate"]).tolist()
    assert found["learning"].tolist() == (100 * last.groupby("seed")["success"].mean()).tolist()

    env = gymnasium.make("metarl/Balance-v0", max_steps=100)
    for seed, greedy in found["greedy"].items():
        values = job.run.weights(seed)["final"].reshape(90, 3)[:, :2]
        state, info = env.reset()
        while not info:
            state, *_, info = env.step(int(values[state].argmax()))
        assert greedy == 100 * info["is_success"]
    assert set(found["greedy"]) == {0, 100}


def test_agreement_tells_what_is_shown_from_what_is_only_possible():
    spread = np.resize([-1, 1], 200)[:, None]
    readings = [
        np.array([88, 85, 77]) + spread * [1, 0, 1],
        np.array([60, 59, 10]) + spread * [40, 0, 0],  # the first lead may be chance
        np.array([59, 60, 10]) + spread * [40, 0, 0],
        np.array([85, 88, 60]) + spread * [1, 0, 1],
        np.zeros((200, 3)),  # a tie is no order
    ]
    found = measures.agreement(np.stack(readings, axis=1))
    assert found["order"].sum(axis=1).tolist() == [3, 2, 1, 0, 0]
    assert found["rates"].sum(axis=1).tolist() == [3, 0, 0, 0, 0]


def test_an_effect_is_a_mean_over_the_other_choices():
    seeds = np.zeros((6, len(runs.READINGS), 3))
    seeds[:, measures.having("bins", "5°") & measures.having("gravity", "hanging"), 1] = 40
    for choice, option, change in [
        ("bins", "5°", 20),
        ("gravity", "hanging", 10),
        ("bins", "2°", 0),
    ]:
        found = measures.effect(seeds, choice, option)
        assert [each.value for each in found] == pytest.approx([0, change, 0])
