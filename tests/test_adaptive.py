from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metarl.api.jobs import plan
from metarl.control import new_controls
from metarl.envs.maze import Rewards
from metarl.protocols import Quota, RewardTransform, Step
from metarl.trainer.training import Training

MAZE = ("env=maze", "trainer.evaluate=false")
SHORT = ("trainer.episodes=20", "env.change_episode=11", "env.max_steps=500")


@cache
def planned(*overrides):
    return plan(*overrides).experiment


def train(experiment, seeds):
    training = Training(experiment, seeds)
    while not training.finished:
        training.advance()
    results = list(training.results())
    rows = pd.concat(pd.DataFrame(result.episodes) for result in results)
    return rows, np.array([result.weights["final"] for result in results])


def fresh(*overrides):
    setup = planned(*MAZE, *overrides).setup
    return setup.controller, new_controls(setup, 1)[0]


def test_rewards_are_taught_in_their_own_unit_less_the_toll():
    adaptive, control = fresh("meta=adaptive")
    assert adaptive.teach(control, 0.0, False) == -1
    for reward in (-2.0, 6.0):
        adaptive.on_reward(control, reward)
    # The mean is 2 and the spread (0 + 4) / 2, so the unit is 4.
    assert adaptive.teach(control, 6.0, False) == 0.5
    assert adaptive.teach(control, 6.0, True) == 0.5
    assert adaptive.teach(control, 2.0, True) == pytest.approx(0.5 - 1 / (1 - 0.95))
    control.gamma = 1.0
    assert adaptive.teach(control, 2.0, True) == pytest.approx(0.5 - 1000)


def test_errors_raise_alpha_and_temperature_only_if_they_share_a_sign():
    def after(*errors):
        adaptive, control = fresh("meta=adaptive", "meta.tau=2", "meta.tolerance=0.25")
        for error in errors:
            adaptive.after_step(control, Step(0, 0, 0.0, error, False))
        return control.alpha, control.gamma, control.temperature

    assert after() == (1, 0.95, 0.3)
    # The last error does not count yet. The mean |δ| is 0.75, and the mean δ 0.75 or −0.25.
    assert after(1.0, 1.0, 99.0) == pytest.approx((0.2 + 0.75, 0.95, 0.3 * 0.75))
    assert after(1.0, -1.0, 99.0) == pytest.approx((0.2 + 0.25, 0.95, 0.3 * 0.25))


def scaled(overrides, seed, power, rewards=(1.0, -1.0, -0.1), noise=0.0, slip=0.0):
    experiment = planned(*MAZE, *SHORT, *overrides)
    env = replace(experiment.setup.env, rewards=Rewards(*rewards), slip=slip)
    setup = experiment.setup._replace(env=env, transform=RewardTransform(2.0**power, noise))
    rows, tables = train(replace(experiment, setup=setup), [seed])
    return rows[["steps", "return", "alpha", "temperature"]].to_numpy().tolist(), tables.tobytes()


@pytest.mark.parametrize(
    "overrides",
    [("meta=adaptive",), ("meta=adaptive", "algo=actor_critic"), ("meta=td_error_normalised",)],
    ids=" ".join,
)
@given(
    seed=st.integers(0, 10**6),
    power=st.integers(-200, 200).filter(bool),
    rewards=st.tuples(*[st.sampled_from([0.0, 1.0, -1.0, -0.1, 7.3])] * 3),
    noise=st.sampled_from([0.0, 0.3]),
    slip=st.sampled_from([0.0, 0.2]),
)
def test_scaling_rewards_by_a_power_of_two_changes_no_action(
    overrides, seed, power, rewards, noise, slip
):
    """The tables agree to the bit as well, which a single other action would spoil."""
    world = rewards, noise, slip
    assert scaled(overrides, seed, power, *world) == scaled(overrides, seed, 0, *world)


def test_scaling_rewards_does_change_the_papers_rule():
    assert scaled(("meta=td_error",), 0, 3)[0] != scaled(("meta=td_error",), 0, 0)[0]


def test_the_normalised_rule_is_the_papers_when_rewards_have_size_one():
    rewards = (1.0, -1.0, -1.0)
    normalised = scaled(("meta=td_error_normalised",), 0, 5, rewards)
    assert normalised == scaled(("meta=td_error",), 0, 0, rewards)


@pytest.mark.parametrize("noise", [0, 0.3])
def test_it_settles_explores_at_the_change_and_finds_the_new_path(noise):
    rows, _ = train(planned(*MAZE, "meta=adaptive", f"env.reward_noise={noise}"), range(16))
    by_episode = rows.groupby("episode")
    alpha, steps = by_episode["alpha"].mean(), by_episode["steps"].median()
    assert alpha[300] < 0.35
    assert alpha[303] > 0.6
    assert alpha[600] < 0.35
    assert (steps[300], steps[600]) == (14, 14)


DEEP = ("env.test_tasks.length=1.0", "trainer.episodes=2", "trainer.evaluate=false")
SMALL = ("algo.hidden=[8]", "algo.batch_size=4", "algo.warmup_steps=20", "env.max_steps=20")


@pytest.mark.parametrize("algo", ["ddpg", "td3", "sac"])
def test_a_deep_learner_under_adaptive_ignores_the_scale_too(algo):
    def weights(*overrides):
        return train(planned(f"algo={algo}", *DEEP, *SMALL, *overrides), [0])[1]

    steered = weights("meta=adaptive")
    assert np.array_equal(steered, weights("meta=adaptive", "env.reward_scale=1024"))
    assert not np.array_equal(steered, weights("meta=adaptive", "meta.steer=false"))


def test_a_deep_learners_controller_sees_the_td_error_of_the_newest_step():
    """With zero weights that cannot move, δ is the reward. At τ = 1, T = exp|δ| − 1."""
    overrides = ("meta=td_error", "meta.tau=1", "algo.learning_rate=1e-30")
    experiment = planned(*DEEP, *SMALL, *overrides)
    population = experiment.population(experiment.setup, 1, 100)
    population.restart(np.zeros_like(population.parameters))
    population.assign(experiment.tasks.test_tasks(), False)
    keys = np.arange(3, dtype=np.uint64)[:, None]
    population.warm_up(keys[0], np.array([20]))
    one, rows = np.ones(1, np.int64), []
    for key in keys[1:]:
        population.learn(Quota(key, one, one, one))
        rows.append(population.rows[0].copy())
    assert np.log1p(rows[1]["temperature"]) == pytest.approx(-rows[0]["total_reward"], rel=1e-5)
