"""The total returns that score 0 and 1, on a seed's own test tasks."""

import json
import math

import numpy as np
from gymnasium.spaces import Box, Discrete

from metarl.config.optimum import locate_optimum
from metarl.config.plan import Plan
from metarl.fingerprint import digest
from metarl.protocols import Task
from metarl.streams import STREAM, key_of

from .runs import conditions

LENGTHS_TO_A_METRE = 10  # the pendulum is solved at these, and interpolated between them
FINE_STARTS = {"start_angles": 120, "start_speeds": 5}  # they stand for its random starts


def test_id(plan: Plan, seed: int) -> str:
    """Of the seed's test tasks themselves, and of the terms on which they are met."""
    tasks = plan.experiment.tasks.test_tasks(seed)
    return digest(json.dumps([seed, conditions(plan), tasks], sort_keys=True, default=list))[:10]


def random_return(plan: Plan, seed: int) -> float:
    """Measured, with actions drawn uniformly. No episode of these families ends early."""
    env, tasks = plan.experiment.setup.env, plan.experiment.tasks.test_tasks(seed)
    world, space = env.world(tasks, False, evaluating=False), env.action_space
    rng, stream = np.random.default_rng(key_of(seed, "random agent")), np.zeros(1, STREAM)
    stream["state"], total = rng.integers(2**63), 0.0
    for slot in list(range(len(tasks))) * plan.experiment.episodes:
        if isinstance(space, Discrete):
            actions: np.ndarray = rng.integers(space.n, size=env.max_steps)
        else:
            assert isinstance(space, Box)
            actions = rng.uniform(space.low, space.high, (env.max_steps, *space.shape))
        world.reset(slot, stream[0])
        total += sum(world.step(slot, action, stream[0])[1] for action in actions)
    return total / len(tasks)


def told_return(plan: Plan, seed: int) -> float:
    """The optimum. NaN where none is known, and a trained agent stands in."""
    config = plan.settings["env"]
    if not config["optimum"]:
        return math.nan
    optimum = locate_optimum(config["optimum"])

    def best(task: Task) -> float:
        if "length" not in task:
            return optimum(config, task)
        below = max(1, math.floor(task["length"] * LENGTHS_TO_A_METRE))
        lengths = [(below + step) / LENGTHS_TO_A_METRE for step in (0, 1)]
        solved = [optimum(config | FINE_STARTS, {**task, "length": each}) for each in lengths]
        return float(np.interp(task["length"], lengths, solved))

    tasks = plan.experiment.tasks.test_tasks(seed)
    return plan.experiment.episodes * float(np.mean([best(task) for task in tasks]))
