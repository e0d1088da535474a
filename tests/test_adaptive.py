import math
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import metarl
from metarl.api.jobs import plan
from metarl.control import new_controls
from metarl.envs.maze import Rewards
from metarl.errors import UserError
from metarl.meta.adaptive.conflict import conflicts
from metarl.protocols import Quota, RewardTransform, Step, Transition
from metarl.streams import STREAM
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


class Table:
    """Q-learning at γ = 0.5 under a controller, in plain Python, on steps that the test gives."""

    def __init__(self, *overrides):
        setup = planned(*MAZE, *overrides).setup
        self.learner, self.controller = setup.learner, setup.controller
        self.control, self.q = new_controls(setup, 1)[0], np.zeros((256, 4))
        self.control.gamma, self.rng = 0.5, np.ones(1, STREAM).view(np.recarray)[0]

    def learn(self, state, action, reward, reached=None):
        controller, control, ended = self.controller, self.control, reached is None
        step = Transition(state, action, float(reward), reached or 0, ended)
        controller.revise_table(control, self.learner, self.q, step)
        later = 0.0 if ended else control.gamma * self.q[reached].max()
        error = controller.teach(control, step.reward, ended) + later - self.q[state, action]
        controller.after_step(control, Step(state, action, step.reward, error, ended))
        self.q[state, action] += control.alpha * error
        return control.alpha

    def choose(self, state):
        with np.errstate(over="ignore"):
            return self.controller.choose_action(self.control, self.q, state, self.rng)


def test_the_shaping_lowers_every_policys_return_alike():
    table = Table("meta=adaptive")
    table.learn(0, 0, 2, 1)
    table.learn(1, 0, 10)
    control, teach = table.control, partial(table.controller.teach, table.control)
    # In the unit of 10: 0.1 + 0.7 × the best ending + the mean step's 0.2 ÷ (1 − γ).
    assert (control.unit, control.potential) == (10, pytest.approx(1.2))
    assert teach(3.0, True) == pytest.approx(0.3 - 1.2)
    longer = teach(1.0, False) + teach(0.0, False) / 2 + teach(8.0, True) / 4
    assert longer == pytest.approx(0.1 + 0.8 / 4 - 1.2)


def test_an_entry_is_the_mean_of_its_targets_at_todays_values():
    table = Table("meta=adaptive", "meta.toll=0")
    table.control.unforeseen = 99  # the task is known to be random
    table.q[1:3, 0] = 4, 8
    assert [table.learn(0, 0, 1, 1), table.learn(0, 0, 0, 2)] == [1, 1 / 2]
    assert table.q[0, 0] == (1 + 2 + 0 + 4) / 2
    table.q[1, 0] = 10
    assert table.learn(0, 0, 0.5, 2) == 1 / 3
    assert table.q[0, 0] == pytest.approx((1 + 5 + 0 + 4 + 0.5 + 4) / 3)


def test_next_states_beyond_the_slots_still_count():
    table = Table("meta=adaptive", "meta.toll=0")
    table.q[1:21, 0] = range(1, 21)
    for reached in np.random.default_rng(0).integers(1, 21, 1500):
        table.learn(0, 0, 0, int(reached))
    assert table.q[0, 0] == pytest.approx(0.5 * 10.5, rel=0.05)


def test_a_pair_forgets_its_outcomes_when_they_change_but_not_when_they_vary():
    table, rng = Table("meta=adaptive"), np.random.default_rng(0)
    weights = [table.learn(0, 0, rng.normal(), 1 + int(rng.random() < 0.2)) for _ in range(400)]
    assert weights[-1] < 1 / 350
    # A typical next state has the chance 0.68, so each of these adds 0.43 on the way to 2.5.
    assert [table.learn(0, 0, rng.normal(), 3) == 1 for _ in range(7)].index(True) in (4, 5, 6)


def test_a_surprise_is_a_change_until_the_old_outcome_returns():
    table = Table("meta=adaptive", "meta.toll=0")
    for _ in range(300):
        table.learn(9, 0, 0)
    table.q[1, 0] = 2
    weights = [table.learn(0, 0, 0, reached) for reached in [1] * 8 + [2, 1]]
    assert weights[-2:] == [1, 1 / 10]
    assert table.q[0, 0] == pytest.approx(0.5 * 2 * 0.9)


@pytest.mark.parametrize(("before", "after"), [(0.8, 0.2), (0.4, 0.8), (0.3, 0.05)])
def test_a_noisy_rewards_mean_is_followed_when_it_moves(before, after):
    table, rng = Table("meta=adaptive", "meta.toll=0"), np.random.default_rng(0)
    weights = [table.learn(0, 0, rng.random() < before) for _ in range(1000)]
    assert weights[-1] == 1 / 1000
    for _ in range(300):
        table.learn(0, 0, rng.random() < after)
    assert table.q[0, 0] * table.control.unit == pytest.approx(after, abs=0.07)


def test_a_change_in_the_chances_of_known_next_states_is_followed():
    table, rng = Table("meta=adaptive", "meta.toll=0"), np.random.default_rng(0)
    table.control.unforeseen, table.q[1, 0] = 99, 2
    weights = [table.learn(0, 0, 0, 1 + int(rng.random() < 0.5)) for _ in range(1000)]
    assert weights[-1] == 1 / 1000
    for _ in range(60):
        table.learn(0, 0, 0, 2)
    assert table.q[0, 0] == 0


@pytest.mark.parametrize("world", ["env.reward_noise=0.3", "env.slip=0.2"])
def test_actor_critic_learns_a_random_world_too(world):
    overrides = *MAZE, "algo=actor_critic", "meta=adaptive", "env.max_steps=1000", world
    assert train(planned(*overrides), range(8))[0]["steps"].mean() < 30


def test_a_saved_table_must_be_in_the_controllers_unit(folder):
    def start(*overrides):
        return metarl.run(*MAZE, *SHORT, *overrides, "wandb.mode=disabled").run.path

    plain, shaped = (
        start(f"meta={x}", "meta.tasks=2") for x in ("pretrain", "[pretrain,adaptive]")
    )
    assert start("meta=[saved,adaptive]", f"meta.run='{shaped}'").exists()
    with pytest.raises(UserError, match="another unit"):
        start("meta=[saved,adaptive]", f"meta.run='{plain}'")


@pytest.mark.parametrize("factor", [0.01, 100])
def test_the_unit_follows_all_rewards_but_not_one_jackpot(factor):
    table = Table("meta=adaptive")
    for reward in [2] * 200 + [2 * factor] + [2] * 200:
        table.learn(0, 0, reward)
    assert table.control.steps == 401
    before = table.q[0, 0]
    for _ in range(12):
        table.learn(0, 0, 2 * factor)
    assert table.control.unit == pytest.approx(2 * factor, rel=0.25)
    assert table.q[0, 0] == pytest.approx(before, abs=0.2)


def test_a_first_reward_counts_however_late_it_comes():
    table = Table("meta=adaptive", "meta.toll=0")
    for reward in [0] * 32 + [5] * 12:
        table.learn(0, 0, reward)
    assert table.q[0, 0] >= 1


def test_it_takes_the_better_exit_though_the_other_is_nearer():
    table, paid = Table("meta=adaptive"), []
    table.control.gamma = 0.99
    for _ in range(150):
        state = 2
        while state is not None:
            action = table.choose(state)
            reached = state + (-1, 1, 0, 0)[action]
            reward = {0: 3, 8: 10}.get(reached, 0)
            table.learn(state, action, reward, state := None if reward else reached)
        paid.append(reward)
    assert 3 in paid and np.mean(paid[-30:]) > 9


def test_vdbe_by_hand():
    table = Table("meta=vdbe", "meta.sigma=2")
    table.q[0, 3] = 1
    assert {table.choose(0) for _ in range(40)} == {0, 1, 2, 3}
    table.learn(0, 0, -10 * math.log(3))  # |αδ|/σ = ln 3, so ε moves from 1 towards (2/3)/(4/3)
    assert (1 - table.control.greed[:2]).tolist() == pytest.approx([1 - 0.5 / 4, 1])
    table.control.greed[0] = 1
    assert {table.choose(0) for _ in range(40)} == {3}


def test_tidbd_by_hand():
    table = Table("meta=tidbd", "meta.theta=1", "algo.alpha=0.5")
    assert table.learn(0, 0, 2) == 0.5  # Q and h are now 1
    assert table.learn(0, 0, 1 - math.log(2)) == pytest.approx(0.25)
    assert table.control.changes[0, 0] == pytest.approx(0.75 - 0.25 * math.log(2))
    assert table.learn(0, 1, 2) == 0.5
    assert table.learn(0, 1, 99) == 1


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
def test_it_finds_the_new_path_when_the_old_is_blocked(noise):
    rows, _ = train(planned(*MAZE, "meta=adaptive", f"env.reward_noise={noise}"), range(16))
    steps = rows.groupby("episode")["steps"].median()
    assert steps.loc[280:300].median() == steps.loc[580:600].median() == 14
    assert steps[301] > 20


def test_it_finds_a_shortcut_while_the_old_path_still_works(folder):
    (folder / "maze.txt").write_text("......G\n.#####o\n..S....\n")
    overrides = "meta=adaptive", "env.layout=maze.txt", "env.observation=position"
    steps = train(plan(*MAZE, *overrides).experiment, range(8))[0].groupby("episode")["steps"]
    assert (steps.median().loc[280:300].median(), steps.median().loc[580:].median()) == (10, 6)


DEEP = ("env.test_tasks.length=1.0", "trainer.episodes=2", "trainer.evaluate=false")
SMALL = ("algo.hidden=[8]", "algo.batch_size=4", "algo.warmup_steps=20", "env.max_steps=20")


@pytest.mark.parametrize("algo", ["ddpg", "td3", "sac"])
def test_a_deep_learner_under_adaptive_ignores_the_scale_too(algo):
    def weights(*overrides):
        """Without the last, which is the rewards' size if the learner normalises them."""
        return train(planned(f"algo={algo}", *DEEP, *SMALL, *overrides), [0])[1][..., :-1]

    steered = weights("meta=adaptive")
    assert np.array_equal(steered, weights("meta=adaptive", "env.reward_scale=1024"))
    assert np.array_equal(steered, weights("meta=none")) == (algo != "ddpg")  # which it rescales


def swings(count, seed, gain=1.0, centre=0.0):
    rng = np.random.default_rng(seed)
    inputs = centre + rng.normal(size=(count, 2))
    return inputs, gain * (np.sin(inputs[:, :1]) + inputs[:, 1:]) + 1


def test_other_outcomes_conflict_and_other_states_do_not():
    old = swings(1000, 0)
    assert conflicts(*swings(67, 1, gain=3), *old)
    assert not conflicts(*swings(67, 1), *old)
    assert not conflicts(*swings(67, 1, centre=4), *old)
    noise = np.random.default_rng(0).normal(size=(1067, 1))
    assert not conflicts(np.ones((67, 1)), noise[:67], np.ones((1000, 1)), noise[67:])


def test_a_change_of_task_is_noticed_and_the_older_replay_is_never_drawn_again():
    def population(length, unannounced=True):
        experiment = planned("algo=ddpg", *DEEP, *SMALL, "meta=adaptive", "meta.tau=50")
        learners = experiment.population(experiment.setup, 1, 2000)
        learners.restart(learners.initial_parameters(experiment.setup, 0)[None])
        [task], key = experiment.tasks.test_tasks(), np.zeros(1, np.uint64)
        learners.assign([task], False)
        learners.warm_up(key, np.array([1000]))
        learners.assign([{**task, "length": length}], unannounced)
        for episode in range(25):
            if episode == 20 and length != 1 and unannounced:
                learners.buffer.rows[0, :1000] = np.nan
            learners.learn(Quota(key + 1, np.array([episode]), np.array([1]), np.array([20])))
        return learners

    changed, steady = population(2.0), population(1.0).controls[0]
    assert (steady.changes, steady.span, steady.alpha, steady.temperature) == (0, 1500, 1, 1)
    assert (changed.controls[0].changes, changed.controls[0].span) == (1, 500)
    assert changed.controls[0].alpha == pytest.approx(1 + math.exp(-400 / 1500))
    assert np.isfinite(changed.parameters).all()
    assert population(2.0, False).controls[0].changes == 0  # as when `joint` turns to another task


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
