"""Excess steps: those taken, less the least that any policy can expect to take."""

from functools import cache
from typing import cast

import numpy as np
import pandas as pd

from metarl.envs.maze import Maze
from metarl.envs.maze_layout import grid
from metarl.studies import Results
from metarl.trainer.experiment import Experiment

from .runs import CELLS


@cache
def least_steps(drawing: str, changed: bool, slip: float) -> float:
    """In one episode, by value iteration. A slip replaces the move by any of the four."""
    maze = grid(drawing, changed)
    cells = np.array([cell for cell in maze.distances() if cell != maze.goal])
    ahead = cells[:, None] + maze.offsets()
    ahead = np.where(maze.walls.ravel()[ahead], cells[:, None], ahead)
    to_go = np.zeros(maze.walls.size)
    while True:
        before, after = to_go[cells], to_go[ahead]
        to_go[cells] = 1 + (1 - slip) * after.min(axis=1) + slip * after.mean(axis=1)
        if (to_go[cells] - before).max() < 1e-9:
            return float(to_go[maze.start])


def least_by_episode(experiment: Experiment) -> np.ndarray:
    """[episodes, test tasks]."""
    env, tasks = cast(Maze, experiment.setup.env), experiment.tasks
    old = [least_steps(env.drawing(task), False, env.slip) for task in tasks.test_tasks()]
    new = [least_steps(env.drawing(tasks.changed(t)), True, env.slip) for t in tasks.test_tasks()]
    episodes = np.arange(1, experiment.episodes + 1)[:, None]
    return np.where(episodes >= (tasks.change_episode or np.inf), new, old)


def excess_steps(results: Results, method: str) -> np.ndarray:
    """[mazes, cells], as means over the seeds."""
    columns = []
    for cell in CELLS:
        experiment, rows = results[method, cell].plan.experiment, results.episodes((method, cell))
        rows = rows[rows["phase"] == "learn"]
        totals = rows.groupby(["maze_seed", "seed", "tasks_seen"])["steps"].sum()
        mazes = pd.Index([task["maze_seed"] for task in experiment.tasks.test_tasks()])
        means = totals.groupby("maze_seed").mean().reindex(mazes).to_numpy()
        columns.append(means - least_by_episode(experiment).sum(axis=0))
    return np.stack(columns, axis=1)


def geometric_mean(excess: np.ndarray) -> float:
    """Over cells. With slip, luck can bring a very short run's excess below one step."""
    return float(np.exp(np.log(np.maximum(excess, 1)).mean()))
