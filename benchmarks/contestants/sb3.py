"""Stable-Baselines3 on Gymnasium's `Pendulum-v1`, or with PPO on its `CartPole-v1`."""

from typing import Any

import gymnasium
import numpy as np
import stable_baselines3
import torch
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.noise import NormalActionNoise, OrnsteinUhlenbeckActionNoise

from benchmarks import settings
from benchmarks.scoring import cartpole_return, greedy_return
from benchmarks.settings import Job


def learner_options(learner: str) -> dict[str, Any]:
    zero = np.zeros(1)
    options: dict[str, dict[str, Any]] = {
        "ddpg": {
            "action_noise": OrnsteinUhlenbeckActionNoise(
                zero, zero + settings.OU_SIGMA, settings.OU_THETA, settings.OU_DT
            )
        },
        "td3": {
            "action_noise": NormalActionNoise(zero, zero + settings.TD3_NOISE),
            "policy_delay": settings.TD3_DELAY,
            "target_policy_noise": settings.TD3_TARGET_NOISE,
            "target_noise_clip": settings.TD3_TARGET_CLIP,
        },
        "sac": {"ent_coef": "auto_1.0", "target_entropy": -1.0},
    }
    return options[learner]


class Contestant:
    """One seed: the library has no populations, so its rate is the same for any number."""

    library: Any = stable_baselines3

    def __init__(self, job: Job) -> None:
        torch.set_num_threads(1)
        self.job = job
        self.model = self._on_policy(job) if job.learner == "ppo" else self._off_policy(job)

    def _on_policy(self, job: Job) -> Any:
        return self.library.PPO(
            "MlpPolicy",
            make_vec_env("CartPole-v1", settings.PPO_ENVS),
            learning_rate=settings.LEARNING_RATE,
            n_steps=settings.PPO_ROLLOUT_STEPS,
            batch_size=settings.PPO_BATCH // settings.PPO_MINIBATCHES,
            n_epochs=settings.PPO_EPOCHS,
            gamma=settings.GAMMA,
            gae_lambda=settings.PPO_GAE_LAMBDA,
            clip_range=settings.PPO_CLIP,
            ent_coef=settings.PPO_ENTROPY,
            vf_coef=settings.PPO_VALUE,
            max_grad_norm=settings.PPO_MAX_NORM,
            policy_kwargs={"net_arch": [job.width, job.width], "activation_fn": torch.nn.Tanh},
            seed=job.first_seed,
            device="cpu",
        )

    def _off_policy(self, job: Job) -> Any:
        return getattr(self.library, job.learner.upper())(
            "MlpPolicy",
            gymnasium.make("Pendulum-v1"),
            learning_rate=settings.LEARNING_RATE,
            buffer_size=settings.REPLAY_SIZE,
            learning_starts=settings.WARMUP_STEPS,
            batch_size=job.batch,
            tau=settings.TAU,
            gamma=settings.GAMMA,
            train_freq=1,
            gradient_steps=1,
            policy_kwargs={"net_arch": [job.width, job.width]},
            seed=job.first_seed,
            device="cpu",
            **learner_options(job.learner),
        )

    def train_until(self, length: int) -> int:
        self.model.learn(length - self.model.num_timesteps, reset_num_timesteps=False)
        return self.model.num_timesteps

    def returns(self) -> list[float]:
        score = cartpole_return if self.job.learner == "ppo" else greedy_return
        return [score(lambda seen: self.model.predict(seen, deterministic=True)[0])]
