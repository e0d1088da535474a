"""One yardstick for every library's policies: Gymnasium's own envs, from fixed starts."""

from collections.abc import Callable

import gymnasium
import numpy as np

from benchmarks.settings import EPISODE_STEPS

STARTS = np.array(
    [
        (-np.pi + (i + 0.5) * 2 * np.pi / 12, speed)
        for i in range(12)
        for speed in (-2 / 3, 0.0, 2 / 3)
    ]
)


def greedy_return(policy: Callable[[np.ndarray], np.ndarray]) -> float:
    """The mean return of `policy`, which maps a batch of observations to torques in [-2, 2]."""
    envs = [gymnasium.make("Pendulum-v1").unwrapped for _ in STARTS]
    for env, start in zip(envs, STARTS, strict=True):
        setattr(env, "state", start.copy())  # noqa: B010 (`Env` does not declare it)
    angles, speeds = STARTS.T
    observations = np.stack([np.cos(angles), np.sin(angles), speeds], axis=1).astype(np.float32)
    total = 0.0
    for _ in range(EPISODE_STEPS):
        torques = np.asarray(policy(observations))
        steps = [env.step(torque) for env, torque in zip(envs, torques, strict=True)]
        observations = np.stack([step[0] for step in steps])
        total += sum(float(step[1]) for step in steps)
    return total / len(envs)


def cartpole_return(policy: Callable[[np.ndarray], np.ndarray], starts: int = 10) -> float:
    """The same on `CartPole-v1`, where `policy` gives each observation the action 0 or 1."""
    envs = [gymnasium.make("CartPole-v1") for _ in range(starts)]
    observations = np.stack([env.reset(seed=seed)[0] for seed, env in enumerate(envs)])
    running, steps = set(range(starts)), 0
    while running:
        actions, steps = np.asarray(policy(observations)), steps + len(running)
        for index in list(running):
            observations[index], _, terminated, truncated, _ = envs[index].step(int(actions[index]))
            if terminated or truncated:
                running.remove(index)
    return steps / starts
