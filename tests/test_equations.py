"""The papers' equations, against values worked out by hand."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metarl.algos.actor_critic import ActorCritic
from metarl.algos.q_learning import QLearning
from metarl.api.jobs import plan
from metarl.control import new_controls
from metarl.meta import reward, td_error
from metarl.meta.reptile import reptile_step, step_size
from metarl.protocols import Step
from metarl.streams import STREAM
from metarl.tabular.policy import boltzmann

LN2 = math.log(2)


def steered(*overrides):
    setup = plan("env=maze", *overrides).experiment.setup
    return setup.controller, new_controls(setup, 1)[0]


def step(reward=0.0, td_error=0.0):
    return Step(0, 0, reward, td_error, False)


def triple(control):
    return control.alpha, control.gamma, control.temperature


def shares(values, temperature, draws=600):
    table, scratch = np.array([values], float), np.zeros(len(values))
    quantiles = (np.arange(draws) + 0.5) / draws
    chosen = [boltzmann(table, 0, temperature, draw, scratch) for draw in quantiles]
    return np.bincount(chosen, minlength=len(values)) / draws


def test_q_learning_eq_1_and_2():
    learner, table = QLearning(0.5, 0.9, 0), np.array([[1.0, 2.0], [3.0, 5.0]])
    delta = learner.td_error(table, 0, 1, 1 + 0.9 * learner.value(table, 1))
    assert delta == pytest.approx(1 + 0.9 * 5 - 2)
    learner.learn(table, 0, 1, 0.5 * delta)
    assert table.tolist() == [[1, 3.75], [3, 5]]


def test_actor_critic_eq_3_to_5():
    learner, table = ActorCritic(0.5, 0.9, 0), np.array([[1.0, 7.0, 2.0], [30.0, 50.0, 10.0]])
    delta = learner.td_error(table, 0, 0, 1 + 0.9 * learner.value(table, 1))
    assert delta == pytest.approx(1 + 0.9 * 10 - 2)
    learner.learn(table, 0, 0, 0.5 * delta)
    assert table.tolist() == [[5, 7, 6], [30, 50, 10]]


def test_boltzmann_eq_6():
    assert shares([0, 2 * LN2, 2 * math.log(3)], 2.0) == pytest.approx([1 / 6, 2 / 6, 3 / 6])


def test_boltzmann_at_zero_is_greedy_with_uniform_ties():
    assert shares([1, 0, 1, 1], 0.0) == pytest.approx([1 / 3, 0, 1 / 3, 1 / 3])


@given(
    st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=6),
    st.floats(1e-3, 1e3),
)
def test_boltzmann_is_the_softmax_for_any_values(values, temperature):
    weights = np.exp((np.array(values) - max(values)) / temperature)
    assert shares(values, temperature, 200) == pytest.approx(weights / weights.sum(), abs=0.006)


def test_td_error_controller_eq_14_to_17():
    controller, control = steered("meta=td_error", "meta.tau=4")
    assert triple(control) == (0, 1, 0)
    controller.after_step(control, step(td_error=-4 * LN2))
    assert triple(control) == pytest.approx((1 / 3, 2 / 3, 1))
    controller.after_step(control, step(td_error=2.0))
    assert control.mean_error == pytest.approx(0.75 * LN2 + 0.5)


@given(st.floats(0, 1e308))
def test_td_error_meta_parameters_stay_finite(mean_error):
    alpha, gamma, temperature = td_error.meta_parameters(mean_error)
    assert 0 <= alpha <= 1 and 0 <= gamma <= 1 and 0 <= temperature < math.inf


def test_reward_controller_eq_9_12_and_13():
    assert reward.meta_parameters(LN2) == pytest.approx((0.5, 0.5, 1))
    assert reward.meta_parameters(math.log(4)) == pytest.approx((0.25, 0.75, 1 / 3))


@pytest.mark.parametrize(
    ("printed", "mid", "long"),
    [(False, 0.5 * 2 + 8 / 2, 0.75 * 4 + 5 / 4), (True, 0.5 * 2 + 8, 0.75 * 4 + 9)],
)
def test_reward_controller_eq_7_8_and_11(printed, mid, long):
    settings = "meta.tau_mid=2", "meta.tau_long=4", f"meta.printed_averages={printed}"
    controller, control = steered("meta=reward", *settings)
    control.mid, control.long, control.centre, control.noise = 2, 4, 1, -2
    controller.after_step(control, step(reward=8.0))
    assert (control.mid, control.long) == (mid, long)
    assert control.centre == pytest.approx(1 + 0.1 * (mid - long) * -2)


def test_reward_controller_acts_on_held_noise_and_freezes_without_it():
    controller, control = steered("meta=reward", "meta.noise_period=3")
    control.centre, rng, noises = 5.0, np.zeros(1, STREAM)[0], []
    for _ in range(6):
        controller.before_step(control, rng)
        noises.append(control.noise)
        assert control.alpha == pytest.approx(math.exp(-5 - control.noise))  # eq. 10
    assert len(set(noises[:3])) == len(set(noises[3:])) == 1 and noises[0] != noises[3]
    controller.freeze(control)
    assert control.alpha == pytest.approx(math.exp(-5))
    control.centre = -3.0
    controller.freeze(control)
    assert control.alpha == pytest.approx(math.exp(-0.01))


def test_reptile_step_and_schedule():
    phi = np.array([[1.0, 2.0]])
    assert reptile_step(phi, [np.array([[3.0, 0.0]])], 0.25).tolist() == [[1.5, 1.5]]
    batch = [np.array([[3.0, 0.0]]), np.array([[7.0, 2.0]])]
    assert reptile_step(phi, batch, 0.5).tolist() == [[3.0, 1.5]]
    assert [step_size(0.5, task, 4) for task in (1, 2, 3, 4)] == [0.375, 0.25, 0.125, 0]
