"""meta=context: its posterior, its model, and what it may and may not see."""

import numpy as np
import pandas as pd
import pytest
import torch
from test_initialisers import FEW, SMALL, train, watch

import metarl
from metarl.deep.bookkeeping import GREEDY
from metarl.deep.networks import xavier
from metarl.envs.pendulum import Pendulum
from metarl.meta.context.belief import TaskModel, blank_evidence, observe, posterior_mean, rank
from metarl.meta.context.fitting import fit
from metarl.meta.context.wrapper import Belief
from metarl.protocols import Quota

CONTEXT = (*SMALL, *FEW, "meta=context")


def blank_model(sizes, latents, memory):
    widths = Belief(sizes, latents, memory).parameter_sizes
    return TaskModel(sizes, memory, *(torch.zeros(1, width) for width in widths))


def test_the_posterior_by_hand():
    """One latent. Δs = 1 + 2z + ε and r = 0·z + ε, so Δs = 5 gives z = 2·4/(1 + 2²)."""
    model = blank_model((2, 6), latents=1, memory=2)
    model.weights[0, -6:] = torch.tensor([2.0, 0, 1, 0, 0, 0])  # the biases: Φ, f, log σ
    model.relevance.fill_(0.5)
    model.quantiles[0] = torch.linspace(-(3**0.5), 3**0.5, 9)  # so that a rank is z itself
    evidence = blank_evidence(model, slots=1)

    def see(next_observation, moved):
        values = torch.tensor([10.0, 0, next_observation, 7, moved]).reshape(5, 1, 1, 1)
        return observe(model, evidence, *values).flatten().tolist()

    assert see(99, moved=0) == pytest.approx([99, 0, 1], abs=1e-6)
    assert see(15, moved=1) == pytest.approx([15, 0.5 * 8 / 5, 1 / 2])
    assert see(12, moved=1) == pytest.approx([12, 0.5 * (8 / 2 + 2) / (1 + 4 / 2 + 4), 1 / 3])


def test_the_belief_stays_finite_far_from_the_states_that_it_was_fitted_on():
    rng = np.random.default_rng(0)
    model = blank_model((2, 16, 12), latents=4, memory=1000)
    model.weights[0] = torch.from_numpy(xavier(model.sizes, rng))
    model.relevance.fill_(1)
    evidence, moved = blank_evidence(model, slots=64), torch.ones(1, 64, 1)
    for transition in torch.from_numpy(rng.normal(0, 500, (5, 4, 1, 64, 1))).float():
        assert observe(model, evidence, *transition, moved).isfinite().all()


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

    def transitions(gains, count):
        state, action = rng.normal(size=(2, 1, len(gains), count, 1)).astype(np.float32)
        following = state + gains[:, None, None].astype(np.float32) * action
        return 100 + 10 * state, action, -np.abs(state), 100 + 10 * following

    model = blank_model((2, 32, 10), latents=3, memory=1000)
    model.weights[0] = torch.from_numpy(xavier(model.sizes, rng))
    trained_on, unseen = rng.uniform(1, 3, 20), np.array([1.2, 2.0, 2.9])
    fit(model, transitions(trained_on, 200), np.ones(1, np.uint64), 1500, ("cpu", False))
    assert model.relevance[0, 1] < 0.3

    evidence, moved = blank_evidence(model, slots=3), torch.ones(1, 3, 1)
    for _ in range(5):
        state, action, reward, following = (
            torch.tensor(x[:, :, 0]) for x in transitions(unseen, 1)
        )
        observe(model, evidence, state, action, following, reward, moved)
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


def test_the_learner_trains_on_the_fitted_models_beliefs(monkeypatch):
    seen, _ = watch(monkeypatch, *CONTEXT)
    latent, ignorance = 3, 7  # columns of the replay
    assert np.ptp(seen["replay"][0][: 3 * 30, latent]) > 0.1  # the warm-ups, relabelled
    starts_blank = [replay[-10, ignorance] == 1 for replay in seen["replay"][:4]]
    assert starts_blank == [False, True, False, True]


def test_evaluation_leaves_no_trace_on_learning():
    with_it, without = (train(*CONTEXT, f"trainer.evaluate={on}")[0] for on in (True, False))
    np.testing.assert_array_equal(with_it.weights["final"], without.weights["final"])


def test_rollouts_start_from_what_was_gathered_on_the_task_and_no_more():
    experiment = metarl.plan(*CONTEXT).experiment
    weights, task = train(*CONTEXT)[0].weights["initial"], experiment.tasks.test_tasks()[0]
    population = experiment.population(experiment.setup, 1, 100)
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
    seen = row[..., :3], row[..., 8:9], row[..., 9:12], row[..., -2:-1], torch.ones(1, 1, 1)
    evidence = blank_evidence(population.collector.envs.model, slots=1)
    observe(population.collector.envs.model, evidence, *seen)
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


def test_it_runs_on_a_gymnasium_env_with_a_task_distribution():
    env = ["env=gym", "env.id=Pendulum-v1", "env.train_tasks.g=[2.0,20.0]", "env.test_tasks.g=5.0"]
    result = train(*env, *SMALL[:4], *FEW, "meta=context", "trainer.episodes=2")[0]
    assert np.isfinite(result.episodes["eval_return"][-3:]).all()
