"""meta=context on few states and actions: its posterior, its prior, and what it earns."""

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.spaces import Discrete
from test_context import meta_trained
from training import assert_identical, table, thawed, train

import metarl
from metarl.meta.context.prior import Prior
from metarl.meta.context.table import TableBelief, plan
from metarl.meta.context.wrapper import Transition
from metarl.protocols import Quota

BANDIT = "meta=context", "env=bandit", "env.test_draws=200"


def test_the_posterior_by_hand():
    """Two cells and the noise each have a variance of 1/3, so a reward of 3 moves both by 1."""
    belief = TableBelief(1, 2, max_steps=4, trial_episodes=2, horizon=1)
    flat = torch.tensor(belief.initial_parameters(0), dtype=torch.float32)[None]
    prior = Prior(*flat.split(belief.parameter_sizes, dim=1))
    prior.unit[0] = torch.tensor([10, 0.5])
    evidence = belief.blank(prior, slots=1)
    values = [1], [0, 1], [1], [16], [1], [0], [0]
    seen = belief.observe(
        prior, evidence, Transition(*(torch.tensor([[x]]).float() for x in values))
    )
    assert evidence.mean.flatten().tolist() == pytest.approx([0, 1, 1, 0])
    expected = np.eye(4) / 3 - np.outer([0, 1, 1, 0], [0, 1, 1, 0]) / 9
    np.testing.assert_allclose(evidence.covariance[0, 0], expected, atol=1e-6)
    # The pulled arm stays with chance 3/4 and the other with 1/2, so they expect 1.75 and 0.5.
    _, trial, episode, best, _, _, _, gap, no_gap, _, _, unvisited, visited = (
        seen.flatten().tolist()
    )
    assert (trial, episode, no_gap, unvisited, visited) == (1 / 8, 1 / 4, 0, 1, 1 / 2)
    assert (best, gap) == pytest.approx((1.75 / 2.75**0.5, -1.25 / 2.25**0.5))


def test_the_plan_by_hand():
    """In state 0, stay for 1 or move for 0; in state 1, stay for 3 or end for 5."""
    chances = torch.tensor([[1.0, 0, 0, 0], [0, 1, 1, 0]])
    assert plan(torch.tensor([1.0, 0, 3, 5]), chances, horizon=3).tolist() == [6, 8, 11, 5]


def test_the_prior_learns_how_much_the_arms_vary_and_their_noise():
    """A uniform chance p has a variance of 1/12, and p(1 − p) a mean of 1/6."""
    prior = meta_trained("env=bandit", "env.arms=2", "meta.steps=60000")[
        0
    ].collector.envs.parameters
    cells, scale = np.array([[1, 0, 1, 0], [0, 1, 1, 0]]), prior.unit[0, 1].item()
    variances = cells @ prior.variance[0].numpy() / scale**2
    np.testing.assert_allclose(variances, 1 / 12, rtol=0.4)  # the arms are no Gaussians
    np.testing.assert_allclose(prior.noise[0] / scale**2, 1 / 6, atol=0.02)


def test_the_prior_learns_how_much_transitions_differ_between_tasks():
    prior = meta_trained("env=mdp", "env.states=4", "env.actions=2", "meta.steps=30000")[0]
    assert prior.collector.envs.parameters.strength.item() == pytest.approx(4, abs=1)


def test_it_searches_the_gridworld_and_then_goes_straight_to_the_goal(capsys):
    goals = [[x, y] for x in range(5) for y in range(5) if max(x, y) > 1]
    rows = table(
        "meta=context", "env=gridworld", "meta.steps=80000", f"env.test_tasks.goal={goals}"
    )
    first, _, _, last = (
        rows.query("phase == 'learn' and episode > 0").groupby("episode")["return"].mean()
    )
    assert first > 2.5 and last > 10.5  # the best are 4.0 and 11.07
    assert "plain PyTorch" not in capsys.readouterr().err


def test_the_unit_of_reward_changes_nothing():
    plain, scaled = (table(*BANDIT, "meta.steps=3000", f"env.reward_scale={x}") for x in (1, 1024))
    assert plain["return"].equals(scaled["return"])


def test_a_seed_is_the_same_when_pickled_after_each_batch():
    plain = train(*BANDIT, "meta.steps=1000")[0]
    assert_identical(plain, train(*BANDIT, "meta.steps=1000", between=thawed)[0])


class Chain(gymnasium.Env):
    """Every step pays the same, until the end of the chain that is the exit."""

    observation_space, action_space = Discrete(7), Discrete(2)

    def __init__(self, side=0):
        self.side = side

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = 3
        return 3, {}

    def step(self, action):
        self.place = min(6, max(0, self.place + 2 * int(action) - 1))
        return self.place, -1.0, self.place == 6 * self.side, False, {}


gymnasium.register("ContextChain-v0", Chain, max_episode_steps=20)


def test_a_constant_cost_makes_it_seek_the_exit():
    family = "env=gym env.id=ContextChain-v0 env.train_tasks.side=[0,1] env.test_tasks.side=[0,1]"
    rows = table(*family.split(), "meta=context", "meta.steps=6000", "trainer.episodes=3")
    assert rows.query("phase == 'learn' and episode == 3")["steps"].tolist() == [3, 3]


def test_an_offset_of_the_reward_does_not_drown_the_arms(monkeypatch):
    observe = TableBelief.observe

    def shifted(self, parameters, evidence, step):
        return observe(self, parameters, evidence, step._replace(reward=step.reward + 100))

    monkeypatch.setattr(TableBelief, "observe", shifted)
    rows = table(*BANDIT, "meta.steps=20000", "env.max_steps=40")
    assert rows.query("phase == 'learn' and episode == 1")["return"].mean() > 28  # chance is 20


def test_a_frozen_trial_leaves_the_belief_as_learning_left_it():
    setup = metarl.plan(*BANDIT).experiment.test_setup
    population, one = setup.learner.population(setup, 1, 1), np.ones(1, np.int64)
    population.restart(population.initial_parameters(setup, 0)[None])
    population.assign([{"probabilities": [0.5] * 5}], False)
    for play in (population.learn, population.trial, population.trial):
        play(Quota(np.ones(1, np.uint64), one, one, 99 * one))
        assert population.rows["steps"][0] == population.collector.envs.evidence.counts.sum() == 10
