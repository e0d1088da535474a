"""PPO, DQN and a recurrent agent on the collector: their equations, rounds, spaces and units."""

import runpy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import gymnasium
import numpy as np
import pandas as pd
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from hypothesis import given, settings
from hypothesis import strategies as st
from training import assert_identical, finish, table, thawed, train

import metarl
from metarl.algos.ddpg import DDPG
from metarl.algos.ppo import PPO, clipped_objective
from metarl.cli import export
from metarl.control import controller
from metarl.deep.data import Batch, Spaces, Steering
from metarl.deep.networks import Architecture, Network, descend
from metarl.deep.policies import policy
from metarl.errors import UserError
from metarl.protocols import Quota, RewardTransform
from metarl.trainer.training import Training

EXAMPLES = Path(__file__).parents[1] / "examples"
SMALL = {
    "ppo": ["algo=ppo", "algo.hidden=[9]", "algo.envs=3", "algo.rollout_steps=13", "algo.epochs=2"],
    "dqn": ["algo=dqn", "algo.hidden=[9]", "algo.batch_size=37", "algo.warmup_steps=30"],
    "sac": ["algo=sac", "algo.hidden=[9]", "algo.batch_size=37", "algo.warmup_steps=30"],
}
CARTPOLE = "env=cartpole", "env.evaluation_starts=2", "trainer.episodes=11"


class Task(gymnasium.Env):
    """`echo` pays for naming what is seen, in any units; `recall` for naming it two steps later."""

    SPACES = {  # noqa: RUF012
        "box": Box(-1, 1, (1,)),
        "discrete": Discrete(2, start=3),
        "multi": MultiDiscrete([2, 3], start=[1, 0]),
        "binary": MultiBinary(2),
    }

    def __init__(self, actions="box", nested=False, delay=0, unit=1.0, shift=0.0, pay=1.0, sign=1):
        self.action_space, self.nested, self.delay = self.SPACES[actions], nested, delay
        self.unit, self.shift, self.pay, self.sign = unit, shift, pay, sign
        parts = Dict(cue=Tuple([MultiBinary(1), Discrete(2, start=5)]), noise=Box(-1, 1, (2,)))
        self.observation_space = parts if nested else Box(-np.inf, np.inf, (2,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.steps = int(self.np_random.integers(2)), 0
        return self.see(), {}

    def see(self):
        cue, noise = self.cue * (self.steps == 0), self.np_random.uniform(-1, 1, 2)
        if self.nested:
            return {"cue": (np.zeros(1, np.int8), 5 + cue), "noise": noise.astype(np.float32)}
        return np.float32([cue + self.shift, noise[0]]) * np.float32(self.unit)

    def right(self):
        cue = self.cue if self.sign > 0 else 1 - self.cue
        answers = {Box: [cue - 0.5], Discrete: 3 + cue, MultiDiscrete: [1 + cue, 2 * cue]}
        return np.array(answers.get(type(self.action_space), [cue, 1 - cue]))

    def step(self, action):
        assert action in self.action_space
        self.steps += 1
        ended, miss = self.steps > self.delay, float(np.abs(action - self.right()).sum())
        return self.see(), -miss * self.pay * ended, ended, False, {"miss": miss}


gymnasium.register("Task-v0", Task, max_episode_steps=4)


def task(**arguments):
    given = [f"env.arguments.{name}={value}" for name, value in arguments.items()]
    return "env=gym", "env.id=Task-v0", *given


def test_the_clipped_objective_by_hand():
    ratio, advantage = torch.tensor([[1.5, 1.5, 0.5, 0.5, 1.1], [2.0, -2, 2, -2, 2]])
    assert clipped_objective(ratio, advantage, 0.2).tolist() == pytest.approx(
        [2.4, -3, 1, -1.6, 2.2]
    )


def test_policies_match_torch_distributions():
    temperature = torch.tensor(0.5)
    output, log_std, action = torch.randn(3, 1, 7, 5, generator=torch.Generator().manual_seed(0))
    ours, theirs = (
        policy(Spaces(1, 5, ()), output, log_std, temperature),
        torch.distributions.Normal(output, log_std.exp() / 2),
    )
    torch.testing.assert_close(ours.log_prob(action)[..., 0], theirs.log_prob(action).sum(-1))
    torch.testing.assert_close(ours.entropy()[..., 0], theirs.entropy().sum(-1))
    ours = policy(Spaces(1, 5, (2, 3)), output, log_std, temperature)
    first, second = (
        torch.distributions.Categorical(logits=2 * x) for x in output.split((2, 3), -1)
    )
    chosen = first.log_prob(torch.tensor(1)) + second.log_prob(torch.tensor(0))
    torch.testing.assert_close(ours.log_prob(torch.tensor([0.0, 1, 1, 0, 0]))[..., 0], chosen)
    torch.testing.assert_close(ours.entropy()[..., 0], first.entropy() + second.entropy())


def test_several_networks_descend_one_loss_with_one_clipped_gradient():
    nets = [Network.zeros(Architecture((0, 1)), 1, "cpu") for _ in range(2)]
    first, second = (net.trainable() for net in nets)
    loss = 3 * first.layers[0].bias - 4 * second.layers[0].bias
    descend([first, second], loss, torch.full((1, 1, 1), 0.5), max_norm=1)
    assert [net.mean.item() for net in nets] == pytest.approx([0.06, -0.08])
    assert [net.weights.item() for net in nets] == pytest.approx([-0.5, 0.5], abs=1e-4)


def test_dqn_values_the_online_networks_choice_by_the_target_network():
    dqn = metarl.plan("env=cartpole", "algo=dqn").experiment.setup.learner
    q = Network.zeros(Architecture((1, 2)), 1, "cpu")
    q.weights[0, -2:], q.target_weights[0, -2:] = torch.tensor([[1.0, 2], [30, 20]])
    zero, one = torch.zeros(1, 1, 1), torch.ones(1, 1, 1)
    batch = Batch(zero, torch.tensor([[[1.0, 0]]]), 3 * one, zero, zero, ())
    agent = dqn.for_spaces(Spaces(1, 2, (2,)))
    td_error = agent.update(
        {"q": q, "updates": Network.zeros(Architecture((0, 1)), 1, "cpu")},
        batch,
        Steering(zero, one / 2, one, zero, {}),
    )
    assert td_error.item() == 3 + 20 / 2 - 1


def test_advantages_follow_each_env_and_stop_at_its_episodes_end(monkeypatch):
    """V is 2 and γλ is 1/4, so δ is r − 1 within an episode and r − 2 at its end."""
    seen = []
    monkeypatch.setattr(PPO, "value", lambda self, nets, observation: 0 * observation[..., :1] + 2)
    monkeypatch.setattr(PPO, "update", lambda self, nets, batch, _: seen.append([*batch[3:]]))
    monkeypatch.setattr("metarl.deep.program.Purity", lambda *_: None)
    batch = "algo.envs=2", "algo.rollout_steps=4", "algo.epochs=1", "algo.minibatches=1"
    plain = "algo.gamma=0.5", "algo.gae_lambda=0.5", "algo.normalise=false", "trainer.eager=true"
    lengths = "trainer.steps=8", "trainer.evaluate=false"
    train(*task(actions="discrete", delay=2, pay=0.0), "algo=ppo", *batch, *plain, *lengths)
    [(advantage, target)] = seen
    whole, cut = [-2, -1 - 2 / 4, -1 - 1.5 / 4], [-1]
    assert sorted(advantage.flatten().tolist()) == sorted(2 * (whole + cut))
    assert torch.equal(target, advantage + 2)


@pytest.mark.parametrize("extra", [[], ["meta=[reptile,td_error]", "meta.tasks=2"]], ids=len)
@pytest.mark.parametrize("algo", ["ppo", "dqn"])
def test_a_seed_is_the_same_in_company_and_when_pickled_after_each_round(algo, extra):
    config = *CARTPOLE, *SMALL[algo], *extra, *["meta.episodes_per_task=4"] * bool(extra)
    config += "trainer.evaluate_every=90", "trainer.episodes=14", "trainer.trials=2"
    together = train(*config, seeds=range(3))
    assert_identical(train(*config, seeds=[1], between=thawed)[1], together[1])
    assert not np.array_equal(together[0].weights["final"], together[1].weights["final"])


def test_many_envs_keep_to_the_episodes_the_steps_and_the_change():
    rows = table(*CARTPOLE, *SMALL["ppo"], "env.change_episode=5", "env.changed_task.length=1")
    assert rows["episode"].tolist() == list(range(12))
    assert rows["length"].tolist() == [0.5] * 5 + [1.0] * 7
    assert rows["env_steps"].iloc[-1] == rows["steps"].sum() == rows["return"].sum()
    rows = table(*CARTPOLE, *SMALL["ppo"], "trainer.steps=400", "trainer.evaluate_every=100")
    assert rows["steps"].sum() == rows["env_steps"].iloc[-1] == 400
    assert rows["env_steps"].is_monotonic_increasing
    evaluated = rows.dropna(subset="eval_return")["env_steps"]
    assert evaluated.iloc[-1] == 400 and len(evaluated) > 2


@pytest.mark.parametrize(
    "config",
    [
        [*CARTPOLE, *SMALL["dqn"]],
        [*CARTPOLE, *SMALL["ppo"], "trainer.episodes=60"],
        ["env=maze", "trainer.episodes=99"],
    ],
)
def test_evaluating_less_often_changes_nothing_else(config):
    every, sparse = table(*config), table(*config, "trainer.evaluate_every=1000")
    [column] = {"eval_return", "greedy_steps"} & set(every)
    pd.testing.assert_frame_equal(every.drop(columns=column), sparse.drop(columns=column))
    assert sparse[column].count() < every[column].count()
    np.testing.assert_equal(sparse[column].iloc[-1], every[column].iloc[-1])


def test_episodes_keep_the_order_in_which_they_started():
    """A policy that cannot learn meets the same episodes in one env as in many."""
    frozen = *CARTPOLE, *SMALL["ppo"], "algo.alpha=0", "algo.normalise=false"
    alone, many = (table(*frozen, f"algo.envs={envs}", "algo.rollout_steps=999") for envs in (1, 5))
    assert alone["steps"].tolist() == many["steps"].tolist() != sorted(many["steps"])


@dataclass(frozen=True)
class Stepping(PPO):
    memory_size = 1

    def act(self, nets, memory, timestep, noise, steering):
        memory += 1
        return super().act(nets, memory, timestep, noise, steering)


def test_an_env_that_waits_keeps_its_memory_and_a_new_task_clears_it():
    experiment = metarl.plan(
        *CARTPOLE, *SMALL["ppo"], f"algo._target_={__name__}.Stepping"
    ).experiment
    population, one = experiment.population(experiment.setup, 1, 1), np.ones(1, np.int64)
    population.restart(experiment.population.initial_parameters(experiment.setup, 0)[None])
    population.assign(experiment.tasks.test_tasks(), changed=False)
    population.learn(Quota(one.astype(np.uint64), one, 3 * one, 999 * one))
    slots, memory = population.collector.envs.slots, population.collector.memory
    assert memory.flatten().tolist() == slots.steps[0].tolist() and np.ptp(slots.steps) > 0
    assert set(slots.action[..., :2].flat) == {0, 1}
    population.assign(experiment.tasks.test_tasks(), changed=False)
    assert not memory.any()


def test_ppo_differentiates_the_policy_that_acted_at_any_temperature():
    """With no step taken, the new policy is the old, so their divergence is 0."""
    still = "algo.alpha=0", "algo.normalise=false", "algo.temperature=0.3", "algo.hidden=[]"
    updates = train(*task(), *SMALL["ppo"], *still, "trainer.episodes=80")[0].updates
    updated = ~np.isnan(updates["kl"])  # a round may end before the rollout is full
    assert updated.sum() == 80 // (3 * 13)
    assert updates["kl"][updated] == pytest.approx(0, abs=1e-6)
    entropy = 0.5 * np.log(2 * np.pi * np.e * 0.3**2)
    assert updates["entropy"][updated] == pytest.approx(entropy)


def test_a_meta_learned_dqn_keeps_its_epsilon():
    config = *task(actions="discrete"), *SMALL["dqn"], "algo.exploration_steps=200", "meta=pretrain"
    config += "meta.tasks=1", "meta.episodes_per_task=400", "algo.learning_rate=0.01"
    assert table(*config, "trainer.episodes=50")["return"].iloc[-50:].mean() > -0.15


def test_ppo_learns_from_a_task_shorter_than_its_rollout():
    weights = train(*CARTPOLE, "algo=ppo", "trainer.episodes=2")[0].weights
    assert not np.array_equal(weights["initial"][0, :100], weights["final"][0, 0, :100])


@pytest.mark.parametrize(
    ("algo", "actions"),
    [("ppo", name) for name in Task.SPACES] + [("dqn", "multi"), ("dqn", "binary"), ("sac", "box")],
)
def test_any_space_is_learned_and_exported(algo, actions, folder, capsys):
    quick = "algo.learning_rate=0.01", "trainer.steps=900", "trainer.evaluate_every=900"
    quick += ("algo.exploration_steps=500",) * (algo == "dqn")
    quick += ("algo.initial_entropy_weight=0.01",) * (algo == "sac")
    job = metarl.run(*task(actions=actions, nested=True), *SMALL[algo], *quick, "workers=1")
    assert job.metrics["final_eval_return"][0] > -0.15
    assert "plain PyTorch" not in capsys.readouterr().err
    export.main([str(job.run.path), "--out", "out"])
    exported, env = runpy.run_path("out/policy.py")["Policy"](), Task(actions, nested=True)
    for seed in range(8):
        action = exported(env.reset(seed=seed)[0])
        assert env.step(action)[1] > -0.25


@pytest.mark.parametrize("algo", SMALL)
@settings(max_examples=3)
@given(st.integers(-14, 14), st.integers(-14, 14))
def test_units_do_not_matter(algo, observations, rewards):
    """Powers of two change no rounding, so the numbers must be the very same, through Reptile."""

    def learned(unit, pay):
        env = task(actions="box" if algo == "sac" else "discrete", delay=1, unit=unit, pay=pay)
        meta = "meta=reptile", "meta.tasks=2", "env.train_tasks.shift=[0.0,1.0]"
        result = train(*env, *SMALL[algo], *meta, "trainer.episodes=25")[0]
        return result.episodes["return"] / pay, result.weights["final"][..., :-6]

    np.testing.assert_equal(learned(2.0**observations, 2.0**rewards), learned(1.0, 1.0))


def test_observations_far_from_zero_are_learned_by_default_but_not_without_normalising():
    raw = *task(unit=5000.0, shift=3.0, pay=0.001), "algo=td3", "algo.warmup_steps=200"
    raw += "trainer.steps=900", "trainer.evaluate_every=900", "env.evaluation_starts=20"
    assert table(*raw)["eval_return"].iloc[-1] > -0.05 * 0.001
    assert table(*raw, "algo.normalise=false")["eval_return"].iloc[-1] < -0.3 * 0.001


def test_controllers_see_td_errors_in_the_envs_unit():
    config = *CARTPOLE, *SMALL["dqn"], "meta=td_error", "algo.learning_rate=1e-30"
    experiment = metarl.plan(*config).experiment

    def mean_error(scale):
        setup = experiment.setup._replace(transform=RewardTransform(scale, 0.0))
        updates = finish(Training(replace(experiment, setup=setup), [0]))[0].updates
        return updates["control_mean_error"][-1], updates["td_error"][-1]

    (small, logged), (large, also_logged) = mean_error(1e-6), mean_error(1e-3)
    assert large / small == pytest.approx(1000, rel=0.5) and logged == pytest.approx(
        also_logged, 0.5
    )


def test_reptile_beats_learning_from_scratch_on_a_tiny_family():
    family = *task(actions="multi"), "env.train_tasks.pay=[0.5,2.0]", "env.test_draws=2"
    config = *family, *SMALL["ppo"], "algo.learning_rate=0.01", "trainer.episodes=20"
    reptile = "meta=reptile", "meta.tasks=8", "meta.episodes_per_task=120"

    def earned(*overrides):
        results = train(*config, "trainer.evaluate=false", *overrides, seeds=range(3)).values()
        rows = pd.concat(pd.DataFrame(result.episodes) for result in results)
        return rows.query("phase == 'learn'").groupby("seed")["return"].mean()

    assert (earned(*reptile) > earned() / 3).all()


def test_the_recurrent_example_remembers_and_exports_with_its_memory(folder, capsys):
    config = *task(actions="discrete", delay=2), "trainer.episodes=800", "env.evaluation_starts=16"
    config += "trainer.evaluate_every=2400", "workers=1"
    job = metarl.run(*config, "algo=recurrent", config_dir=EXAMPLES)
    assert job.metrics["final_eval_return"][0] == 0
    assert "plain PyTorch" not in capsys.readouterr().err
    assert table(*config[:-1], *SMALL["ppo"])["eval_return"].iloc[-1] < -0.1
    export.main([str(job.run.path), "--out", "out", "--config-dir", str(EXAMPLES)])
    exported, env = runpy.run_path("out/policy.py")["Policy"](), Task("discrete", delay=2)
    for seed in range(8):
        observation, _ = env.reset(seed=seed)
        exported.reset()
        for _ in range(3):
            observation, reward, *_ = env.step(exported(observation))
        assert reward == 0


@dataclass(frozen=True)
class Counting(DDPG):
    def update_actor(self, nets, batch, steering):
        steering.log(count=steering.updates)
        super().update_actor(nets, batch, steering)


class Telling:
    def lessons(self):
        return [metarl.protocols.Lesson(task, 1, task) for task in (1, 2)]

    def update(self, initialisation, learners, lesson):
        self.seen = lesson.task
        return initialisation + learners.parameters.mean(axis=0) + np.random.normal(0, 0.01)

    def scalars(self):
        return {"seen": self.seen}


def test_updates_csv_has_what_learner_method_controller_and_env_offer(folder):
    Path("meta").mkdir()
    Path("meta/telling.yaml").write_text(f"initialiser: {{telling: {__name__}.Telling}}")
    config = *task(), f"algo._target_={__name__}.Counting", "algo.hidden=[4]", "algo.warmup_steps=5"
    config += "meta=[telling,td_error]", "env.train_tasks.pay=[1.0,2.0]", "trainer.episodes=300"
    job = metarl.run(*config, "seed=0,1", "trainer.evaluate=false", "workers=1", config_dir=".")
    rows = pd.read_csv(job.run.seed_path(1) / "updates.csv")
    assert rows["seen"].dropna().tolist() == [1, 2]
    learn = rows[rows["phase"] == "learn"]
    assert learn["episode"].tolist()[9:14] == [10, 11, 13, 15, 17] and len(learn) < 50
    assert (learn["env_steps"] - 5 == learn["updates"]).all() and learn["updates"].max() == 300
    before = learn["updates"].shift(fill_value=0)
    assert learn["count"].tolist() == pytest.approx(((before + learn["updates"] - 1) / 2).tolist())
    offered = ["critic_loss", "value", "td_error", "control_mean_error", "info_miss"]
    assert learn[offered].notna().all(axis=None)
    # The method averages over its rows and draws from NumPy, yet a seed's numbers are its own.
    alone = train(*config, "trainer.evaluate=false", seeds=[1], config_dir=".")[1]
    np.testing.assert_array_equal(alone.weights["final"], job.run.weights(1)["final"])


@pytest.mark.parametrize("activation", ["tanh", "elu"])
def test_a_network_matches_torch_nn(activation):
    net = Network.zeros(Architecture((3, 5, 2), activation, layer_norm=True), 1, "cpu")
    draws = torch.Generator().manual_seed(0)
    net.weights.normal_(generator=draws)
    first, second = (
        part.view(-1, n) for part, n in zip(net.weights[0].split(20), (5, 2), strict=True)
    )
    inputs = torch.randn(1, 4, 6, 3, generator=draws)
    hidden = torch.nn.LayerNorm(5, elementwise_affine=False)(inputs @ first[:-1] + first[-1])
    hidden = {"tanh": torch.nn.Tanh(), "elu": torch.nn.ELU()}[activation](hidden)
    torch.testing.assert_close(net(inputs), hidden @ second[:-1] + second[-1])


@controller
class Piling(NamedTuple):
    memory = ("total",)

    def teach(self, control, reward, terminated):
        return reward - self.add(control, reward)

    def add(self, control, reward):
        control.total += reward
        return control.total


def test_a_controller_that_writes_while_teaching_is_refused():
    with pytest.raises(UserError, match=r"Piling\.teach writes to control"):
        metarl.plan(f"+meta.controller.piling={__name__}.Piling")


def test_context_has_the_same_settings_on_someone_elses_env_as_on_ours():
    families = [*task(), "env.train_tasks.pay=[1.0,2.0]"], ["env=pendulum"], ["env=half_circle"]
    first, *others = (metarl.plan(*each, "meta=context").settings for each in families)
    assert all(each[key] == first[key] for each in others for key in ("algo", "meta"))


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["algo=dqn"], "needs discrete actions"),
        (["env=cartpole", "algo=sac"], "needs Box actions"),
        (["env=cartpole", "algo.minibatches=1000"], "a minibatch must have"),
        (["env=cartpole", "algo=ppo", "meta=fomaml"], "with a replay"),
        (["env=cartpole", "meta=reptile", "meta.inner_updates=5"], "at every step"),
    ],
)
def test_what_cannot_work_is_refused(overrides, message):
    with pytest.raises(UserError, match=message):
        metarl.plan(*overrides)
