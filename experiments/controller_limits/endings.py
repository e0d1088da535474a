"""How near to the best a table's greedy policy is, in random MDPs with endings."""

from typing import cast

import numpy as np

from metarl.envs.endings import ENDINGS, Endings
from metarl.execution.jobs import Job

NEAR = 0.02


def start_value(
    tables: tuple[np.ndarray, ...], gamma: float, policy: np.ndarray | None = None
) -> float:
    """Of a policy, or else of the best one, by policy iteration."""
    places, chances, rewards = tables
    states = np.arange(len(places))
    moves = (chances[..., None] * np.eye(len(states) + ENDINGS)[places]).sum(axis=2)[..., states]
    pay = (chances * rewards).sum(axis=2)
    actions = 0 * states if policy is None else policy
    while True:
        stays = np.eye(len(states)) - gamma * moves[states, actions]
        values = np.linalg.solve(stays, pay[states, actions])
        ahead = pay + gamma * moves @ values
        if policy is not None or (ahead.max(axis=1) < values + 1e-9).all():
            return float(values[0])
        actions = ahead.argmax(axis=1)


def near_optimal(job: Job) -> np.ndarray:
    """100 or 0 for each MDP, as a mean over the seeds."""
    experiment = job.plan.experiment
    env, gamma = cast(Endings, experiment.setup.env), experiment.setup.learner.gamma
    finals = np.array([job.run.weights(seed)["final"][0] for seed in job.plan.seeds])
    policies = finals.reshape(len(finals), -1, env.states, env.actions).argmax(axis=-1)
    shares = []
    for task, own in zip(experiment.tasks.test_tasks(), policies.swapaxes(0, 1), strict=True):
        best = start_value(tables := env.tables(task), gamma)
        shares.append([best - start_value(tables, gamma, x) <= NEAR * abs(best) for x in own])
    return 100 * np.mean(shares, axis=1)
