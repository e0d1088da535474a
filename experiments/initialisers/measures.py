"""Regrets, by seed. Those that rank the methods count only tasks inside the training ranges."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from metarl.analysis.intervals import Interval, paired
from metarl.analysis.regret import adaptation_regret, regret
from metarl.studies import Results

from .runs import BASELINES


def learning(results: Results, family: str, method: str, inside: bool = True) -> pd.DataFrame:
    """The episodes on the test tasks from the last initialisation, with their regret."""
    rows = results.episodes((family, method)).query("phase == 'learn'")
    rows = rows[rows["tasks_seen"] == rows["tasks_seen"].max()]
    ranges = results.config((family, "reptile"))["env"]["train_tasks"]
    for name, (low, high) in ranges.items() if inside else ():
        rows = rows[rows[name].between(low, high)]
    return rows.assign(regret=regret(rows, results.config((family, method))))


def starting_regret(rows: pd.DataFrame) -> pd.Series:
    return rows[rows["episode"] == 0].groupby("seed")["regret"].mean()


def budget(reptile: Mapping[str, Any]) -> dict[str, int]:
    """The most that Reptile may spend in meta-training, given its config."""
    tasks, episodes = reptile["meta"]["tasks"], reptile["meta"]["episodes_per_task"]
    updates = tasks * episodes * reptile["env"]["max_steps"]
    return {"env_steps": updates + tasks * reptile["algo"]["warmup_steps"], "updates": updates}


def spent(results: Results, family: str, method: str) -> pd.Series:
    """The most steps and updates that any seed took in meta-training."""
    rows = results[family, method].episodes()
    counts = rows.loc[rows["phase"] == "meta_train", ["env_steps", "updates"]]
    return counts.max().fillna(0).astype(int)


def ratio(results: Results, family: str, method: str, rivals: list[str] = BASELINES) -> Interval:
    """A method's adaptation regret over the least of its rivals', paired by seed."""
    regrets = [adaptation_regret(learning(results, family, each)) for each in (method, *rivals)]
    return paired(lambda own, *others: own / min(others), *regrets)
