"""meta=context with a replay: its posterior, its model, and what it may and may not see."""

import gymnasium
import numpy as np
import pandas as pd
import pytest
import torch
from gymnasium.spaces import Box
from test_initialisers import FEW, SMALL
from training import table, train

import metarl
from metarl.deep.bookkeeping import GREEDY
from metarl.deep.experience.updater import columns_of
from metarl.envs.pendulum import Pendulum
from metarl.meta.context import offpolicy
from metarl.meta.context.belief import LatentBelief, TaskModel, as_row, posterior_mean, rank, weigh
from metarl.meta.context.chart import chart
from metarl.meta.context.fitting import fit, scarcity
from metarl.meta.context.wrapper import Transition
from metarl.protocols import Quota
from metarl.trainer.meta_training import MetaTraining

CONTEXT = (*SMALL, *FEW, "meta=context")


def blank_model(sizes, latents, memory, particles=0):
    belief = LatentBelief(sizes, latents, memory, particles, False, None)
    return belief, TaskModel(*(torch.zeros(1, width) for width in belief.parameter_sizes))


def step(observation, action, following, reward, moved=1):
    moved = torch.full_like(reward, moved)
    return Transition(observation, action, following, reward, moved, 0 * moved, 0 * moved)


def meta_trained(*overrides):
    training = MetaTraining(metarl.plan("meta=context", *overrides).experiment, [0])
    while not training.finished:
        training.advance()
    return training._learners, next(training.results())


def test_the_posterior_by_hand():
    """One latent. Δs = 1 + 2z + ε and r = 0·z + ε, so Δs = 5 gives z = 2·4/(1 + 2²)."""
    belief, model = blank_model((2, 6), latents=1, memory=2)
    model.weights[0, -6:] = torch.tensor([2.0, 0, 1, 0, 0, 0])  # the biases: Φ, f, log σ
    model.relevance.fill_(0.5)
    model.quantiles[0] = torch.linspace(-(3**0.5), 3**0.5, 9)  # so that a rank is z itself
    evidence = belief.blank(model, slots=1)

    def see(next_observation, moved):
        values = torch.tensor([10.0, 0, next_observation, 7]).reshape(4, 1, 1, 1)
        return belief.observe(model, evidence, step(*values, moved)).flatten().tolist()

    assert see(99, moved=0) == pytest.approx([99, 0, 1], abs=1e-6)
    assert see(15, moved=1) == pytest.approx([15, 0.5 * 8 / 5, 1 / 2])
    assert see(12, moved=1) == pytest.approx([12, 0.5 * (8 / 2 + 2) / (1 + 4 / 2 + 4), 1 / 3])


def test_particles_are_weighed_by_their_likelihood():
    """y = 2z + ε was 4, which leaves z = 0, 1 and 2 errors of 4, 2 and 0."""
    chances = weigh(torch.tensor([[[0.0], [1], [2]]]), torch.tensor([4.0, 8]).reshape(1, 1, 2, 1))
    expected = np.exp([-8, -2, 0])
    assert chances.flatten().tolist() == pytest.approx(expected / expected.sum())


def test_novelty_is_in_units_of_the_gaps_between_training_tasks():
    belief, model = blank_model((2, 6), latents=1, memory=2, particles=20)
    model.relevance[:], model.particles[0] = 1, torch.arange(20)
    evidence = belief.blank(model, slots=1)
    for latent, expected in ((9.4, 0.4 / 4), (35, 16 / 8)):
        evidence.sums[0, 0, :, 0] = torch.tensor([1, 2 * latent])
        assert belief.novelty(model, evidence, 0) == pytest.approx(expected, rel=1e-4)


def test_the_chart_unbends_a_spiral_and_keeps_its_bearing():
    turns = np.linspace(1, 3, 100) ** 2
    points = np.column_stack([turns * np.cos(turns), turns * np.sin(turns)])
    line = np.linspace(-1, 1, 100)[:, None] * [0, -1, 0, 0]
    np.testing.assert_allclose(chart(points, line), line / line[:, 1].std(), atol=0.15)


def test_the_belief_stays_finite_far_from_the_states_that_it_was_fitted_on():
    rng = np.random.default_rng(0)
    belief, model = blank_model((2, 16, 12), latents=4, memory=1000, particles=5)
    for part in model:
        part[:] = torch.from_numpy(rng.normal(0, 0.5, part.shape))
    evidence = belief.blank(model, slots=64)
    for transition in torch.from_numpy(rng.normal(0, 500, (5, 4, 1, 64, 1))).float():
        assert belief.observe(model, evidence, step(*transition)).isfinite().all()


def test_ranks_spread_tasks_evenly_and_stop_at_the_outermost():
    quantiles = torch.tensor([[0.0, 1, 2, 3, 4, 8, 16, 32, 64]])
    ranks = rank(torch.tensor([[[-9.0, 0, 4, 12, 64, 999]]]), quantiles)
    shares = (ranks / 12**0.5 + 0.5).flatten().tolist()
    assert shares == pytest.approx([0, 0, 0.5, 5.5 / 8, 1, 1], abs=1e-6)


def test_elimination_solves_the_normal_equations():
    rows = torch.randn(2, 3, 9, 5, generator=torch.Generator().manual_seed(0))
    sums = rows[..., :4].mT @ rows
    expected = torch.linalg.solve(sums[..., :4] + torch.eye(4), sums[..., 4])
    torch.testing.assert_close(posterior_mean(sums.movedim(1, -1)), expected.mT)


def test_the_model_finds_one_hidden_parameter_and_infers_it_for_new_tasks():
    rng = np.random.default_rng(0)

    def transitions(gains):
        state, action = torch.from_numpy(rng.normal(size=(2, 1, len(gains), 1))).float()
        following = state + torch.tensor(gains).float()[:, None] * action
        return 100 + 10 * state, action, 100 + 10 * following, -state.abs()

    belief, model = blank_model((2, 32, 10), latents=3, memory=1000)
    trained_on, unseen, owners = (
        rng.uniform(1, 3, 20),
        np.array([1.2, 2, 2.9]),
        np.arange(4000) % 20,
    )
    rows = as_row(*transitions(trained_on[owners])).numpy()
    keys, backend = np.ones(1, np.uint64), ("cpu", False)
    earlier = fit(belief, model, rows.copy(), owners, keys, 1500, backend)
    fit(belief, model, rows, owners, keys, 0, backend, earlier)  # goes on from where that ended
    assert model.relevance[0, 1] < 0.1

    evidence = belief.blank(model, slots=3)
    for _ in range(5):
        belief.observe(model, evidence, step(*transitions(unseen)))
    latent = posterior_mean(evidence.sums)[0, 0].numpy()
    expected = (unseen - trained_on.mean()) / trained_on.std()
    np.testing.assert_allclose(latent * np.sign(latent[-1]), expected, atol=0.1)


@pytest.mark.parametrize(("method", "peeks"), [("context", False), ("informed", True)])
def test_context_cannot_see_a_test_tasks_parameters(method, peeks, monkeypatch):
    """Test tasks are given false lengths, while the physics stays. Only the bound may notice."""
    world = Pendulum.world

    def true_world(self, tasks, changed, evaluating):
        tasks = [task | {"length": 1.0} if task["length"] > 5 else task for task in tasks]
        return world(self, tasks, changed, evaluating)

    monkeypatch.setattr(Pendulum, "world", true_world)
    monkeypatch.setattr(
        "metarl.trainer.testing._keys", lambda labels, _: np.ones(len(labels), np.uint64)
    )
    result = train(*SMALL, *FEW, f"meta={method}", "env.test_tasks.length=[1.0,9.0]")[0]
    rows = pd.DataFrame(result.episodes).query("phase == 'learn'")
    honest, misled = rows["eval_return"].to_numpy().reshape(2, -1)
    assert np.array_equal(honest, misled) != peeks
    assert np.array_equal(*result.weights["final"][0]) != peeks


def test_the_replay_holds_the_latest_models_beliefs_in_trials_of_two_episodes():
    learners, _ = meta_trained(*SMALL, "meta.tasks=3", "meta.steps=600")
    rows = learners.buffer.rows[0]
    assert learners.buffer.stored[0] == 600 and np.ptp(rows[:90, 3]) > 0.1
    blank = np.flatnonzero(rows[:, learners.setup.learner.spaces.observations - 1] == 1)
    assert blank.tolist() == [0, 20, 30, 50, 60, 80, *range(90, 600, 20)]
    collected = rows.copy()  # the last of them were formed step by step
    offpolicy.relabel(learners)
    np.testing.assert_allclose(rows, collected, atol=0.02)


def test_short_episodes_spend_the_whole_budget_and_none_is_played_twice():
    family = "env=navigation", "env.goal_radius=0.4", "env.max_steps=10"
    rows = pd.DataFrame(
        meta_trained(*family, *SMALL[:3], "meta.tasks=2", "meta.steps=1000")[1].episodes
    )
    assert rows["env_steps"].max() == 1000 and rows["steps"].min() < 10
    assert not rows.duplicated(["task", "episode"]).any()


@pytest.mark.parametrize(("family", "held"), [("half_circle", True), ("navigation", False)])
def test_the_warm_up_holds_its_actions_only_while_the_reward_is_flat(family, held):
    learners, _ = meta_trained(f"env={family}", *SMALL[:3], "meta.tasks=4", "meta.steps=500")
    actions = learners.buffer.rows[0, 30:120, learners.setup.learner.spaces.observations]
    repeats = (np.diff(actions) == 0).mean()
    assert repeats > 0.5 if held else repeats == 0


def test_only_tasks_that_have_shown_nothing_are_searched_and_only_at_first(monkeypatch):
    searched, update = [], offpolicy.OffPolicy.update

    def watched(self, initialisation, learners):
        formed, detours = update(self, initialisation, learners), learners.collector.envs.detours
        searched.append(bool(detours.chance[0] and detours.searching[0]))
        return formed

    monkeypatch.setattr(offpolicy.OffPolicy, "update", watched)
    small = *SMALL[:3], "meta.tasks=2", "meta.steps=2400", "meta.refits=[]", "env.max_steps=20"
    meta_trained("env=half_circle", "env.max_speed=0.001", *small)  # no goal is within reach
    assert searched[1:13] == [True] * 7 + [False] * 5  # 60% of 12 visits
    searched.clear()
    meta_trained("env=navigation", *small)
    assert len(searched) > 10 and not any(searched)


@pytest.mark.parametrize(("family", "strays"), [("half_circle", True), ("navigation", False)])
def test_it_strays_from_the_policy_only_where_rewards_are_sparse(family, strays):
    small = *SMALL[:3], "meta.tasks=2", "meta.steps=1200", "env.max_steps=20", "meta.straying=1"
    learners, _ = meta_trained(f"env={family}", *small)
    actions = learners.buffer.rows[0, 300:700, learners.setup.learner.spaces.observations]
    assert (np.diff(actions) == 0).any() == strays


def test_a_rare_reward_weighs_more_in_a_task_that_has_had_few():
    rewards, owners = np.zeros(200), np.repeat([0, 1], 100)
    rewards[0], rewards[100:139] = 1, 1  # shares of 0.01 and 0.39, about a mean of 0.2
    assert scarcity(rewards, owners).tolist() == pytest.approx([0.2 / 0.02] + [1] * 199)
    assert (scarcity(np.arange(200.0), owners) == 1).all()


def test_a_task_that_the_policy_has_lost_is_named_to_the_belief(monkeypatch):
    named, suppose = [], LatentBelief.suppose

    def watched(self, model, evidence, member, task):
        suppose(self, model, evidence, member, task)
        z = model.particles[member].view(-1, self.latents)[task]
        assert posterior_mean(evidence.sums)[member, :, 0] == pytest.approx(z * 30 / 31, abs=1e-5)
        named.append(task)

    monkeypatch.setattr(LatentBelief, "suppose", watched)
    small = *SMALL[:3], "meta.tasks=8", "meta.steps=8000", "env.max_steps=20"
    meta_trained("env=navigation", *small, "meta.refits=[0.9]")
    sparse = "env=half_circle", "env.goal_radius=0.7", *small
    meta_trained(*sparse, "meta.refits=[]")  # nothing would undo it
    assert not named
    meta_trained(*sparse, "meta.refits=[0.9]")
    assert named


def test_it_takes_no_hidden_step_on_a_test_task_and_then_learns_by_how_new_that_is():
    tested = "env.test_tasks.length=[1.2,8]", "meta.frozen_steps=20", "trainer.episodes=3"
    rows = table(
        "meta=context",
        *SMALL[:4],
        *tested,
        "meta.tasks=30",
        "meta.steps=3000",
        "meta.model_share=0.9",
    )
    familiar, new = (each for _, each in rows.query("phase == 'learn'").groupby("task"))
    assert familiar["env_steps"].tolist() == [0, 10, 20, 30]
    assert familiar["updates"].tolist() == new["updates"].tolist() == [0, 0, 0, 10]
    assert familiar["alpha"].tolist()[1:] == pytest.approx([0, 0, 0.03])
    assert new["alpha"].iloc[-1] > 0.2


def test_evaluation_leaves_no_trace_on_learning():
    with_it, without = (train(*CONTEXT, f"trainer.evaluate={on}")[0] for on in (True, False))
    np.testing.assert_array_equal(with_it.weights["final"], without.weights["final"])


def test_rollouts_start_from_what_was_gathered_on_the_task_and_no_more():
    experiment = metarl.plan(*CONTEXT).experiment
    weights, task = train(*CONTEXT)[0].weights["initial"], experiment.tasks.test_tasks()[0]
    population = experiment.population(experiment.test_setup, 1, 100)
    population.restart(weights)
    population.assign([task], False)

    def first_belief():
        evaluator, one = population.evaluator(), np.ones(1, np.int64)
        steps = evaluator.steps(Quota(np.ones(1, np.uint64), one, 2 * one, 20 * one), GREEDY)
        beliefs = [evaluator.envs.slots.observation[0, 1, 3:].copy() for _ in steps]
        assert beliefs[1][-1] < beliefs[0][-1]
        return beliefs[0]

    blank = first_belief().tolist()
    assert blank[-1] == 1
    assert first_belief().tolist() == blank
    population.warm_up(np.ones(1, np.uint64), np.array([19]))
    assert first_belief()[-1] == pytest.approx(1 / 20)
    population.restart(weights)
    assert first_belief().tolist() == blank


def test_the_belief_gets_the_same_noisy_reward_as_the_replay():
    experiment = metarl.plan(*CONTEXT, "env.reward_noise=3", "env.reward_scale=2").experiment
    population = experiment.population(experiment.setup, 1, 100)
    population.restart(train(*CONTEXT)[0].weights["initial"])
    population.assign(experiment.tasks.test_tasks()[:1], False)
    population.warm_up(np.ones(1, np.uint64), np.array([1]))
    row = torch.from_numpy(population.buffer.rows[:, :1])
    observation, action, reward, following, *_ = columns_of(population.setup.learner).split(row)
    belief, model = experiment.setup.augmentation, population.added
    evidence = belief.blank(model, slots=1)
    belief.observe(model, evidence, step(observation[..., :3], action, following[..., :3], reward))
    torch.testing.assert_close(
        population.collector.envs.evidence.sums, evidence.sums, rtol=1e-3, atol=1e-5
    )


def test_plain_pytorch_gives_the_tapes_result():
    taped, eager = (train(*CONTEXT, f"trainer.eager={on}")[0] for on in (False, True))
    np.testing.assert_allclose(eager.episodes["return"], taped.episodes["return"], rtol=1e-2)


def test_it_combines_with_a_controller():
    rows = pd.DataFrame(train(*SMALL, *FEW, "meta=[context,td_error]")[0].episodes)
    assert rows["alpha"].nunique() > 5
    assert not rows["diverged"].any()


class Line(gymnasium.Env):
    observation_space, action_space = Box(-2, 2, (1,)), Box(-1, 1, (1,))

    def __init__(self, goal=0.0, offset=0.0):
        self.goal, self.offset = goal, offset

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = 0.0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.place = min(2, max(-2, self.place + 0.5 * float(action[0])))
        return np.float32([self.place]), self.offset - abs(self.place - self.goal), False, False, {}


gymnasium.register("ContextLine-v0", Line, max_episode_steps=6)


def test_it_heads_for_an_unseen_goal_whatever_the_rewards_unit_and_offset():
    family = "env=gym env.id=ContextLine-v0 env.train_tasks.goal=[-1.0,1.0]"
    units = "env.arguments.offset=100 env.reward_scale=1e-10"
    tests = "env.test_tasks.goal=[-0.7,0.7] trainer.episodes=2 trainer.evaluate=false"
    budget = "meta=context meta.tasks=20 meta.steps=6000 algo.hidden=[32,32]"
    rows = table(*f"{family} {units} {tests} {budget}".split())
    returns = rows.query("phase == 'learn' and episode == 2")["return"] - 600
    assert len(returns) == 2 and returns.min() > -1.5  # standing still earns -4.2


def test_an_ending_bears_the_offset_of_the_steps_that_it_saves():
    envs = meta_trained(*SMALL, *FEW)[0].collector.envs
    envs.parameters.offset[:] = 2
    assert envs.shift(np.array([[[False], [True]]])).ravel() == pytest.approx([2, 2 / (1 - 0.98)])


def test_a_long_time_limit_still_leaves_many_tasks_and_a_small_replay_a_refit():
    sizes = "env.max_steps=200000", "algo.replay_size=50000", "trainer.episodes=1"
    experiment = metarl.plan("meta=context", "env=cartpole", *sizes).experiment
    assert len({lesson.task for lesson in experiment.lessons if lesson.episodes}) == 50
    assert experiment.initialiser._off_policy._fits == {0, 1}
