"""The search for the best settings, on mazes and a seed that no other result uses.

Most of a method's 1,296 runs are hopeless within a few episodes, and would take millions of steps.
So it drives the trainer itself, abandons a run once that cannot win, and keeps only the totals.
"""

import math
import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from metarl.errors import UserError
from metarl.fingerprint import code_digests, digest
from metarl.jit import cache_folder
from metarl.store.atomic import whole_file
from metarl.studies import Results
from metarl.trainer.experiment import Experiment
from metarl.trainer.training import Training

from .excess import geometric_mean, least_by_episode
from .runs import BEST, CANDIDATES, CELLS, Setting

FIRST_TUNING_SEED = 1000


class Search(NamedTuple):
    excess: np.ndarray  # [settings, cells, tuning mazes]; so far, where a run was abandoned
    finished: np.ndarray  # [settings, cells]
    bound: np.ndarray  # [reported mazes, cells], each cell with its own best setting


def try_setting(
    experiment: Experiment, setting: Setting, seed: int, limit: float = math.inf
) -> tuple[np.ndarray, bool]:
    """Each maze's excess steps, and whether the run finished before their mean passed `limit`."""
    learner: Any = experiment.setup.learner._replace(**setting.learner)
    steering: Any = experiment.setup.controller
    steering = steering._replace(**{k: type(getattr(steering, k))(v) for k, v in setting.own})
    setup = experiment.setup._replace(learner=learner, controller=steering)
    training = Training(replace(experiment, setup=setup, test_learner=learner), [seed])
    excess = np.zeros(experiment.members_per_seed)
    for least in least_by_episode(experiment):
        if excess.mean() > limit:
            return excess, False
        excess += training.advance()["steps"] - least
    return excess, True


def race(
    cells: Sequence[Experiment], settings: Sequence[Setting], favourite: Setting
) -> tuple[np.ndarray, np.ndarray]:
    """Run each setting until it is known to lose, in each cell and over all of them.

    Every run first gets twice the favourite's excess in its cell. A setting that might still be
    the best over all cells gets more, until it has finished or fallen behind.
    """
    seed = FIRST_TUNING_SEED
    to_beat = np.array([try_setting(cell, favourite, seed)[0].mean() for cell in cells]).clip(1)
    excess = np.zeros((len(settings), len(cells), cells[0].members_per_seed))
    finished = np.zeros(excess.shape[:2], bool)
    for setting, own, done in zip(settings, excess, finished, strict=True):
        limits = 2 * to_beat
        while not done.all() and geometric_mean(own.mean(axis=1)) <= geometric_mean(to_beat):
            for index in np.flatnonzero(~done).tolist():
                own[index], done[index] = try_setting(cells[index], setting, seed, limits[index])
            limits *= 4
    return excess, finished


def best_in_each_cell(excess: np.ndarray, finished: np.ndarray) -> np.ndarray:
    return np.where(finished, excess.mean(axis=2), np.inf).argmin(axis=0)


def search(results: Results, method: str = "best") -> Search:
    """Under the study's own settings. It is computed once, and kept on disk."""
    plans = [results[method, cell].plan for cell in CELLS]
    identity = [(plan.settings_id, plan.code_id, plan.seeds) for plan in plans]
    key = digest(repr((identity, code_digests([race]))))[:24]
    path = cache_folder() / "searches" / f"{key}.npz"
    if not path.exists():
        if (most := plans[0].experiment.most_members) < plans[0].experiment.members_per_seed:
            raise UserError(f"the search for settings takes at most {most} mazes")
        settings, cells = CANDIDATES[method], [_for_tuning(plan.experiment) for plan in plans]
        print(f"Racing {len(settings)} settings for {method} on tuning mazes.", file=sys.stderr)
        excess, finished = race(cells, settings, BEST[method])
        bound = [
            np.mean([try_setting(plan.experiment, settings[best], s)[0] for s in plan.seeds], 0)
            for plan, best in zip(plans, best_in_each_cell(excess, finished), strict=True)
        ]
        with whole_file(path) as draft, draft.open("wb") as file:
            np.savez(file, excess=excess, finished=finished, bound=np.transpose(bound))
    with np.load(path) as arrays:
        return Search(**arrays)


def _for_tuning(experiment: Experiment) -> Experiment:
    mazes = range(FIRST_TUNING_SEED, FIRST_TUNING_SEED + experiment.members_per_seed)
    return replace(experiment, tasks=replace(experiment.tasks, test_values={"maze_seed": mazes}))
