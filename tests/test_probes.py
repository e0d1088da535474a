"""Tiny envs with known values, one for each way that a learner can be wrong."""

import pickle
from dataclasses import replace
from functools import cache

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete

from metarl.api.jobs import plan
from metarl.trainer.training import Training

DEEP, TABULAR = ["ddpg", "td3", "sac", "dqn", "ppo"], ["q_learning", "actor_critic"]
DISCRETE = ["dqn", "ppo", *TABULAR]
PROBES = ["reward", "discount", "time_limit", "truncation", "choice"]
GAMMA = 0.5
every_learner = pytest.mark.parametrize("algo", DEEP + TABULAR)


class Probe(gymnasium.Env):
    """Two states. Actions lie in [2, 6] and Discrete states start at -1, so that offsets matter."""

    def __init__(self, discrete: bool, probe="reward"):
        self.discrete, self.probe = discrete, probe
        self.observation_space = Discrete(2, start=-1) if discrete else Box(0, 1, (1,))
        self.action_space = Discrete(5, start=2) if discrete else Box(2, 6, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = int(self.np_random.integers(2)) if self.probe in ("choice", "wander") else 0
        return self.observe(), {}

    def step(self, action):
        assert action in self.action_space
        reward, terminated, truncated = getattr(self, self.probe)(np.ravel(action)[0])
        return self.observe(), reward, terminated, truncated, {}

    def observe(self):
        return self.state - 1 if self.discrete else np.array([self.state], np.float32)

    def reward(self, action):
        return 1.0, True, False

    def discount(self, action):
        last, self.state = self.state == 1, 1
        return float(last), last, False

    def time_limit(self, action):
        return 1.0, False, False

    def truncation(self, action):
        return 1.0, False, True

    def choice(self, action):
        return -abs(action - (3, 5)[self.state]), True, False

    def wander(self, action):
        reward, self.state = self.choice(action)[0], int(self.np_random.integers(2))
        return reward, self.np_random.random() < 0.2, False


gymnasium.register("Probe-v0", Probe)


def experiment(algo, *overrides):
    sizes = ["hidden=[32]", "learning_rate=0.005", "normalise=false"]
    replay = [*sizes, "batch_size=32", "warmup_steps=100"]
    own = {
        "ddpg": [*replay, "tau=0.1", "noise_dt=1"],
        "td3": [*replay, "tau=0.1", "noise_sigma=0.3"],
        # So small an entropy weight makes soft values plain ones.
        "sac": [*replay, "tau=0.1", "initial_entropy_weight=0.001"],
        "dqn": [*replay, "target_period=10"],
        "ppo": [*sizes, "envs=3", "rollout_steps=16"],
    }.get(algo, ["temperature=1"])
    env = ["env=gym", "env.id=Probe-v0", f"env.arguments.discrete={algo in DISCRETE}"]
    settings = [f"algo={algo}", f"algo.gamma={GAMMA}", *(f"algo.{each}" for each in own)]
    return plan(*env, *settings, *overrides).experiment


def finish(training):
    while not training.finished:
        training.advance()
    return list(training.results())


@cache
def learned(algo):
    """For each probe, the value and the greedy action of both states."""
    tasks = f"env.test_tasks.probe=[{','.join(PROBES)}]"
    probing = experiment(
        algo, tasks, "env.max_steps=2", "trainer.steps=1500", "trainer.evaluate=false"
    )
    [result] = finish(Training(probing, [0]))
    weights = result.weights["final"][0]
    if algo in TABULAR:
        tables = weights.reshape(len(PROBES), 2, -1)
        values = [[probing.setup.learner.value(table, s) for s in (0, 1)] for table in tables]
        actions = 2 + tables[..., :5].argmax(-1)
    else:
        population = probing.population(probing.setup, len(PROBES), 1)
        population.restart(weights)
        nets, states = population.nets, torch.eye(2).repeat(len(PROBES), 1, 1)
        if algo in DISCRETE:
            scores = nets["q" if algo == "dqn" else "actor"](states)
            values = (scores.amax(-1) if algo == "dqn" else nets["critic"](states)[..., 0]).tolist()
            actions = 2 + scores.argmax(-1).numpy()
        else:
            greedy = probing.setup.learner.greedy(nets, states[..., 1:])
            values = nets["critic"](states[..., 1:], greedy)[..., 0].tolist()
            actions = 4 + 2 * greedy[..., 0].numpy()
    return dict(zip(PROBES, values, strict=True)), dict(zip(PROBES, actions, strict=True))


@every_learner
def test_nothing_is_bootstrapped_through_termination(algo):
    assert learned(algo)[0]["reward"][0] == pytest.approx(1, abs=0.05)


@every_learner
def test_a_later_reward_is_discounted(algo):
    assert learned(algo)[0]["discount"] == pytest.approx([GAMMA, 1], abs=0.05)


@every_learner
@pytest.mark.parametrize("probe", ["time_limit", "truncation"])
def test_values_are_bootstrapped_through_a_cut_off_episode(algo, probe):
    assert learned(algo)[0][probe][0] == pytest.approx(1 / (1 - GAMMA), abs=0.05)


@every_learner
def test_each_state_gets_its_best_action_within_asymmetric_bounds(algo):
    assert learned(algo)[1]["choice"] == pytest.approx([3, 5], abs=0.3)


@cache
def wandering(algo):
    return experiment(algo, "env.test_tasks.probe=wander", "trainer.steps=200", "trainer.trials=2")


def numbers(result):
    return {**result.episodes, **result.weights}


@every_learner
def test_members_with_episodes_of_different_lengths_learn_as_they_would_alone(algo):
    together = finish(Training(wandering(algo), [0, 1, 2]))
    assert len({tuple(result.episodes["steps"]) for result in together}) == 3
    [alone] = finish(Training(wandering(algo), [1]))
    np.testing.assert_equal(numbers(alone), numbers(together[1]))


@pytest.mark.parametrize("algo", ["td3", "dqn", "ppo", "q_learning"])
def test_a_pickled_training_carries_on_with_the_same_numbers(algo):
    training = Training(wandering(algo), [0, 1])
    for _ in range(5):
        training.advance()
    copy = pickle.loads(pickle.dumps(training))
    for ours, theirs in zip(finish(training), finish(copy), strict=True):
        np.testing.assert_equal(numbers(ours), numbers(theirs))


@every_learner
def test_a_seed_that_turns_nan_leaves_its_neighbours_alone(algo):
    class Poison:
        def start(self, seed, fresh):
            return fresh * np.nan if seed == 1 else fresh

        def lessons(self):
            return []

    poisoned = finish(Training(replace(wandering(algo), initialiser=Poison()), range(3)))
    assert [result.episodes["diverged"].sum() for result in poisoned] == [0, 1, 0]
    for ours, theirs in zip(poisoned[::2], finish(Training(wandering(algo), [0, 2])), strict=True):
        np.testing.assert_equal(numbers(ours), numbers(theirs))
