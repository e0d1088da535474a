"""Stable-Baselines3 with the settings that RL Baselines3 Zoo tuned, or else with metarl's."""

from typing import Any

import numpy as np
import stable_baselines3
import torch
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecNormalize

from benchmarks.contestants.sb3 import learner_options
from benchmarks.settings import LEARNING_RATE, SCORED_EPISODES, WARMUP_STEPS, Job

WIDE = {"policy_kwargs": {"net_arch": [256, 256]}}
# The number of envs, whether they are normalised, and the learner's arguments.
TUNED: dict[tuple[str, str], tuple[int, bool, dict[str, Any]]] = {
    ("ppo", "CartPole-v1"): (
        *(8, False),
        {"n_steps": 32, "batch_size": 256, "gae_lambda": 0.8, "gamma": 0.98, "n_epochs": 20}
        | {"learning_rate": lambda left: 1e-3 * left, "clip_range": lambda left: 0.2 * left},
    ),
    ("ppo", "Acrobot-v1"): (16, True, {"n_steps": 256, "gae_lambda": 0.94, "n_epochs": 4}),
    ("ppo", "InvertedPendulum-v5"): (  # tuned on v2
        *(1, True),
        {"n_steps": 32, "batch_size": 64, "gamma": 0.999, "learning_rate": 0.000222425}
        | {"ent_coef": 1.37976e-07, "clip_range": 0.4, "n_epochs": 5, "gae_lambda": 0.9}
        | {"max_grad_norm": 0.3, "vf_coef": 0.19816},
    ),
    ("dqn", "CartPole-v1"): (
        *(1, False),
        {"learning_rate": 2.3e-3, "batch_size": 64, "buffer_size": 100_000, **WIDE}
        | {"learning_starts": 1000, "target_update_interval": 10, "train_freq": 256}
        | {"gradient_steps": 128, "exploration_fraction": 0.16, "exploration_final_eps": 0.04},
    ),
    ("dqn", "Acrobot-v1"): (
        *(1, False),
        {"learning_rate": 6.3e-4, "batch_size": 128, "buffer_size": 50_000, **WIDE}
        | {"learning_starts": 0, "target_update_interval": 250, "train_freq": 4}
        | {"gradient_steps": -1, "exploration_fraction": 0.12, "exploration_final_eps": 0.1},
    ),
}


def _ours(job: Job) -> dict[str, Any]:
    sizes = {"batch_size": job.batch, "policy_kwargs": {"net_arch": [job.width] * 2}}
    rates = {"learning_rate": LEARNING_RATE, "learning_starts": WARMUP_STEPS}
    return sizes | rates | learner_options(job.learner)


class Contestant:
    def __init__(self, job: Job) -> None:
        torch.set_num_threads(1)
        envs, normalised, options = TUNED.get((job.learner, job.env)) or (1, False, _ours(job))
        self.job, env = job, make_vec_env(job.env, envs, seed=job.first_seed)
        env = VecNormalize(env, gamma=options.get("gamma", 0.99)) if normalised else env
        learner = getattr(stable_baselines3, job.learner.upper())
        self.model = learner("MlpPolicy", env, seed=job.first_seed, device="cpu", **options)

    def train_until(self, length: int) -> int:
        return self.model.learn(length).num_timesteps

    def returns(self) -> list[float]:
        env = make_vec_env(self.job.env, 10, seed=10_000 * (1 + self.job.first_seed))
        if trained := self.model.get_vec_normalize_env():
            env = VecNormalize(env, training=False, norm_reward=False)
            env.obs_rms = trained.obs_rms
        return [float(np.mean(evaluate_policy(self.model, env, SCORED_EPISODES)[0]))]
