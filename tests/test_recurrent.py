"""RL² and VariBAD."""

import pickle
import runpy

import gymnasium
import numpy as np
import pytest
import torch

import metarl
from metarl.cli import export, play
from metarl.deep.buffer import Buffer
from metarl.deep.experience import trials
from metarl.errors import UserError
from metarl.inspection.comparison import compare
from metarl.meta.varibad import errors_of_all_steps, gaussian_kl
from metarl.trainer.training import Training

METHODS = ["meta=rl2", "meta=varibad"]
SMALL = ("meta.hidden_size=16", "meta.task_batch=32")
TWO_ARMS = ("env=bandit", "env.arms=2", "env.train_tasks.probabilities={choice:[[0,1],[1,0]]}")
BRIEF = ("env=bandit", *SMALL, "trainer.episodes=3", "meta.steps=4000", "env.test_draws=5")


class Doors(gymnasium.Env):
    """One of three doors pays, up to twice. A wrong one ends the episode."""

    observation_space, action_space = gymnasium.spaces.Box(0, 2, (1,)), gymnasium.spaces.Discrete(3)

    def __init__(self, door=0, prize=1.0):
        self.door, self.prize = door, prize

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._steps = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self._steps, right = self._steps + 1, action == self.door
        seen = np.full(1, self._steps, np.float32)
        return seen, self.prize * right, bool(self._steps == 2 or not right), False, {}


gymnasium.register("RecurrentDoors-v0", Doors)


def trained(*overrides, seed=0):
    training = Training(metarl.plan(*overrides).experiment, [seed])
    while not training.finished:
        training.advance()
    return next(training.results())


def by_episode(result):
    rows = result.episodes
    learned = (rows["phase"] == "learn") & (rows["episode"] > 0)
    return rows["return"][learned].reshape(-1, rows["episode"][learned].max())


@pytest.mark.parametrize("method", METHODS)
def test_it_solves_two_arms_and_remembers_across_episodes(method):
    """The first pull is right half the time, and tells it all."""
    sizes = "env.max_steps=2", "trainer.episodes=3", "env.test_draws=400", "meta.steps=100000"
    returns = by_episode(trained(method, *TWO_ARMS, *SMALL, *sizes)).mean(axis=0)
    assert returns == pytest.approx([1.5, 2, 2], abs=0.08)


def test_it_learns_a_users_env_with_episodes_of_any_length_and_rewards_of_any_size():
    family = "env=gym", "env.id=RecurrentDoors-v0", "+env.train_tasks.door={choice:[0,1,2]}"
    tests = "+env.arguments.prize=1e-4", "env.test_draws=30", "trainer.episodes=4"
    result = trained("meta=rl2", *family, *tests, *SMALL, "meta.steps=50000")
    assert by_episode(result)[:, 2:].mean() > 0.9 * 2e-4
    assert result.updates["env_steps"][result.updates["phase"] == "meta_train"][-1] == 50000


@pytest.mark.parametrize("method", METHODS)
def test_no_memory_passes_between_test_tasks(method):
    first, second = "{probabilities:[0.9,0.1]}", "{probabilities:[0.3,0.6]}"
    shared = method, *BRIEF[:-1], "env.arms=2"
    experiment = metarl.plan(*shared, f"env.test_list=[{first},{second}]").experiment
    vars(experiment)["most_members"] = 1  # so that one population meets both in turn
    training = Training(experiment, [0])
    while not training.finished:
        training.advance()
    after, alone = next(training.results()), trained(*shared, f"env.test_list=[{second}]")
    assert np.array_equal(after.weights["final"][0, 1], alone.weights["final"][0, 0])
    assert np.array_equal(by_episode(after)[1], by_episode(alone)[0])


def test_no_memory_passes_between_training_tasks():
    """The update unrolls each task from a blank state, so before any step it must act the same."""
    result = trained(
        "meta=rl2", *BRIEF, "algo.epochs=1", "algo.minibatches=1", "algo.entropy_weight=0"
    )
    assert len(result.updates["kl"]) == 5 and np.abs(result.updates["kl"]).max() < 1e-7
    assert result.updates["entropy"][-1] < result.updates["entropy"][0]


@pytest.mark.parametrize("method", METHODS)
def test_tasks_that_pay_alike_look_alike(method):
    """Within 4 steps no goal this far is reached, so nothing may tell the goals apart."""
    experiment = metarl.plan(method, "env=gridworld", "env.max_steps=4", *SMALL).experiment
    population = experiment.test_learner.population(experiment.test_setup, 2, 1)
    population.restart(experiment.population.initial_parameters(experiment.setup, 0)[None])
    population.normaliser.units[:, 1] = 1
    population.assign([{"goal": [4, 4]}, {"goal": [2, 4]}], False)
    ones = np.ones(2, np.int64)
    population.learn(metarl.protocols.Quota(ones.astype(np.uint64), ones, ones, 9 * ones))
    first, second = population.parameters
    assert np.array_equal(first, second) and first[:16].all()


def test_advantages_by_hand():
    """Trials of rewards (1, 3) and (1,), with γ = λ = ½, and a value of 0.75 at the very first."""
    rows = np.zeros((1, 3, 5), np.float32)
    rows[0, :, 0], rows[0, :, 1], rows[0, :, 3] = [0.75 / 0.375**0.5, 0, 0], [0, 1, 0], [1, 1, 3]
    tables = np.zeros((2, 2), np.int64), np.zeros((2, 2)), np.zeros((2, 2))
    work = trials._Work(np.zeros(2, np.int64), *tables, np.zeros(2), np.zeros(2))
    assert trials.estimate(Buffer(rows, np.array([3])), work, 0, 0.5, 0.5) == 2
    assert work.baselines == pytest.approx([1.75, 3])  # the returns are (2.5, 3) and (1,)
    assert work.spread[0] == pytest.approx(0.375)
    # The first trial's values are right, and the second's is 0.75 too high.
    assert work.advantages.ravel()[:3] == pytest.approx([0.5**0.5, -(2**0.5), 0.5**0.5], abs=1e-6)
    assert work.targets.ravel()[:3] * 0.375**0.5 == pytest.approx([0.75, -0.75, 0], abs=1e-6)


def test_a_later_error_reaches_back_by_gamma_times_lambda():
    """The same trials, with the second step's value 2 too low: δ is −1 and then 2."""
    spread, rows = 0.375**0.5, np.zeros((1, 3, 5), np.float32)
    rows[0, :, 0], rows[0, :, 1], rows[0, :, 3] = (
        [0.75 / spread, 0, -2 / spread],
        [0, 1, 0],
        [1, 1, 3],
    )
    tables = np.zeros((2, 2), np.int64), np.zeros((2, 2)), np.zeros((2, 2))
    work = trials._Work(np.zeros(2, np.int64), *tables, np.zeros(2), np.zeros(2))
    trials.estimate(Buffer(rows, np.array([3])), work, 0, 0.5, 0.25)
    first = 0.75 - 1 + 0.5 * 0.25 * 2
    assert work.targets.ravel()[:3] * spread == pytest.approx([first, -0.75, 0], abs=1e-6)


def test_the_last_state_and_action_are_one_input_in_an_export_too(tmp_path):
    family = "env=mdp", "env.states=3", "env.actions=2", "env.max_steps=4", "trainer.episodes=2"
    job = metarl.run(
        *("meta=rl2", *family, *SMALL, "meta.steps=2000", "env.test_draws=1"),
        *(f"results_dir={tmp_path}", "wandb.mode=disabled", "workers=1"),
    )
    export.main([str(job.run.path), "--stage=initial", f"--out={tmp_path / 'out'}"])
    policy = runpy.run_path(str(tmp_path / "out" / "policy.py"))["Policy"]()
    inputs = []
    policy.nets["input"].register_forward_hook(lambda _, given, out: inputs.append(given[0]))
    action = policy(2)
    policy(1, 0.5)
    assert not inputs[0][0, 0, 5:11].any()
    assert inputs[1][0, 0, 5:11].tolist() == np.eye(6)[2 * 2 + action].tolist()


def test_the_decoders_errors_are_those_of_every_pair_of_steps():
    torch.manual_seed(0)
    codes, features = torch.randn(2, 3, 7, 4, dtype=torch.float64)
    weight, targets = torch.randn(4, 2).double(), torch.randn(3, 7, 2).double()
    predicted = (codes[:, :, None] * features[:, None]) @ weight
    expected = ((predicted - targets[:, None]) ** 2).sum((2, 3))
    torch.testing.assert_close(
        errors_of_all_steps(codes, features, weight, targets)[..., 0], expected
    )


def test_the_kl_is_pytorchs():
    torch.manual_seed(0)
    a, b, c, d = torch.randn(4, 6, 3)
    normal = torch.distributions.Normal
    expected = torch.distributions.kl_divergence(normal(a, b.exp()), normal(c, d.exp())).sum(-1)
    torch.testing.assert_close(gaussian_kl(a, b, c, d)[:, 0], expected)


@pytest.mark.parametrize("method", METHODS)
def test_the_tape_learns_as_plain_pytorch_does(method, capsys):
    job = method, "env=navigation", "env.max_steps=5", *SMALL, "meta.steps=960"
    taped, eager = (trained(*job, f"trainer.eager={x}").weights["initial"] for x in (False, True))
    assert "cannot record" not in capsys.readouterr().err
    assert np.abs(taped - eager).mean() < 1e-4


@pytest.mark.parametrize("method", METHODS)
def test_it_resumes_after_any_round(method):
    experiment = metarl.plan(method, *BRIEF).experiment
    training = Training(experiment, [0])
    while not training.finished:
        training.advance()
        training = pickle.loads(pickle.dumps(training))
    resumed, whole = next(training.results()), trained(method, *BRIEF)
    for name in ("initial", "final"):
        assert np.array_equal(resumed.weights[name], whole.weights[name])
    assert np.array_equal(resumed.updates["return"], whole.updates["return"], equal_nan=True)


def test_a_checkpoint_is_the_same_whatever_follows_it():
    early, both = (
        trained("meta=rl2", *BRIEF, f"meta.checkpoints={x}") for x in ("[64]", "[64,134]")
    )
    assert np.array_equal(early.weights["initial"][0], both.weights["initial"][0])
    assert np.array_equal(early.weights["final"][0], both.weights["final"][0])


@pytest.mark.parametrize("method", METHODS)
def test_it_plays_and_exports_with_its_memory(method, tmp_path, capsys):
    store = f"results_dir={tmp_path}", "wandb.mode=disabled", "workers=1"
    tasks = "env.test_list=[{probabilities:[1,0]},{probabilities:[0,1]}]"
    sizes = "env.max_steps=2", "trainer.episodes=3", "meta.steps=100000", "env.reward_scale=5"
    job = metarl.run(method, *TWO_ARMS, *SMALL, *sizes, tasks, *store)
    assert job.metrics["steps_spent"].item() == 100000 + 2 * 6
    assert compare({job.run: job.run.seeds()}, [], {})[0].metric == "total_return"
    play.main([str(job.run.path)])
    played = [line for line in capsys.readouterr().out.splitlines() if " in 2 steps" in line]
    assert sorted(line.split("return ")[1][0] for line in played) == ["1", "2", "2", "2"]

    for good in (0, 1):
        export.main([str(job.run.path), f"--task=task={good}", f"--out={tmp_path / 'out'}"])
        policy = runpy.run_path(str(tmp_path / "out" / "policy.py"))["Policy"]()
        assert policy(0) == good
        policy.forget()
        assert policy(0, float(policy(0) != good)) != good  # on the other task, after one pull

    saved = "meta=saved", f"meta.run={job.run.path}", "algo=ppo", *TWO_ARMS, *sizes[:2], sizes[3]
    with pytest.raises(UserError, match="adapts by its own settings") as refusal:
        metarl.plan(*saved, tasks)
    again = metarl.run(*saved, *str(refusal.value).split("; add ")[1].split(), tasks, *store)
    assert np.array_equal(again.run.weights(0)["final"], job.run.weights(0)["final"])


@pytest.mark.parametrize(
    ("overrides", "episodes"),
    [
        ("env=mdp", 10),
        ("env=mdp trainer.episodes=25", 25),
        ("env=bandit trainer.steps=300", 30),
        ("env=gym env.id=RecurrentDoors-v0 +env.train_tasks.door=[0,2] trainer.episodes=30", 30),
        ("env=pendulum", 2),
        ("env=pendulum trainer.episodes=100", 2),
        ("env=gridworld trainer.episodes=6 meta.episodes_per_task=4", 4),
    ],
)
def test_a_training_task_lasts_as_a_test_task_does(overrides, episodes):
    plan = metarl.plan("meta=rl2", *overrides.split())
    assert plan.settings["meta"]["episodes_per_task"] == episodes
    warned = any("memory is trained for" in each for each in plan.notices())
    assert warned == (plan.experiment.test_episodes > episodes)


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("algo=dqn", "algo"),
        ("meta=[rl2,td_error]", "controller"),
        ("algo.minibatches=5", "must divide meta.task_batch"),
        ("meta.episodes_per_task=100000", "GiB"),
    ],
)
def test_what_it_cannot_do_is_refused(override, cause):
    with pytest.raises(UserError, match=cause):
        metarl.plan("env=bandit", *["meta=rl2"] * ("meta=" not in override), override)
