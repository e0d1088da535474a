"""Success under each reading, and whether it is the paper's."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from metarl.analysis.intervals import Interval, column_bands, interval
from metarl.execution.jobs import Job
from metarl.meta.fixed import Fixed
from metarl.protocols import UNLIMITED, Quota
from metarl.studies import Results, above, between

from ..kobayashi2009.claims import SUCCESS_MARGIN
from ..kobayashi2009.measures import PAPER_SUCCESS
from ..kobayashi2009.runs import METHODS
from .runs import OURS, READINGS, STAGES


def greedy_success(job: Job, seeds: Sequence[int]) -> np.ndarray:
    """Of one trial at T = 0 for each seed. More would differ only where two actions tie."""
    experiment, one = job.plan.experiment, np.ones(len(seeds), np.int64)
    learner = experiment.setup.learner._replace(temperature=0.0)
    unsteered: Any = Fixed()
    setup = experiment.setup._replace(learner=learner, controller=unsteered)
    population = learner.population(setup, len(seeds), setup.env.max_steps)
    population.restart(np.array([job.run.weights(seed)["final"][0, 0] for seed in seeds]))
    population.assign([*experiment.tasks.test_tasks()] * len(seeds), changed=False)
    population.trial(Quota(np.array(seeds, np.uint64), 0 * one, one, UNLIMITED * one))
    return population.rows["success"]


def success(job: Job) -> pd.DataFrame:
    """In %, for each seed and each reading of the trials. NaN for a seed that diverged."""
    rows, trials = job.episodes(), job.plan.settings["trainer"]["trials"]
    rows = rows[~rows["seed"].isin(job.run.diverged(job.plan.seeds))]
    frozen = rows[rows["phase"] == "evaluate"]
    learning = rows[(rows["phase"] == "learn") & (rows["episode"] > 0)].groupby("seed").tail(trials)
    rates = pd.DataFrame(
        {
            "frozen": frozen.groupby("seed")["success"].mean(),
            "learning": learning.groupby("seed")["success"].mean(),
        }
    )
    rates["greedy"] = greedy_success(job, list(rates.index)) if len(rates) else np.nan
    return 100 * rates.reindex(job.plan.seeds)


def by_seed(results: Results, stage: str = "all") -> np.ndarray:
    """Success as [seed, reading, method]."""
    runs = {key: success(job) for key, job in results.items()}
    return np.array(
        [[runs[each.run(meta, stage)][each.trials] for meta in METHODS] for each in STAGES[stage]]
    ).transpose(2, 0, 1)


def rates(seeds: np.ndarray) -> np.ndarray:
    """As [reading, method, (mean, low, high)]."""
    bands = 100 * column_bands(seeds.reshape(len(seeds), -1) / 100, shares=True)
    return bands.reshape(*seeds.shape[1:], 3)


def leads(seeds: np.ndarray) -> np.ndarray:
    """As `rates`, but of each method's lead over the next in the paper's order."""
    differences = -np.diff(seeds)
    return column_bands(differences.reshape(len(seeds), -1)).reshape(*differences.shape[1:], 3)


def agreement(seeds: np.ndarray) -> dict[str, pd.DataFrame]:
    """Whether each reading passes the reproduction's tests of Table 2's order, and of its rates."""
    near = [between(x - SUCCESS_MARGIN, x + SUCCESS_MARGIN) for x in PAPER_SUCCESS.values()]
    found = {}
    for name, bands, tests in (
        ("order", leads(seeds), [above(0)] * 2),
        ("rates", rates(seeds), near),
    ):
        least, most = np.array([test[:2] for test in tests]).T
        mean, low, high = bands.transpose(2, 0, 1)
        found[name] = pd.DataFrame(
            {
                "Shown": ((least <= low) & (high <= most)).all(axis=1),
                "As measured": ((least <= mean) & (mean <= most)).all(axis=1),
                "Not ruled out": ~((high < least) | (most < low)).any(axis=1),
            }
        )
    return found


def having(choice: str, option: str) -> np.ndarray:
    return np.array([getattr(each, choice) == option for each in READINGS])


def effect(seeds: np.ndarray, choice: str, option: str) -> list[Interval]:
    """For each method, the change from our option to this one, as a mean over the other choices."""
    theirs, own = (seeds[:, having(choice, x)] for x in (option, getattr(OURS, choice)))
    return [interval(change) for change in (theirs - own).mean(axis=1).T]
