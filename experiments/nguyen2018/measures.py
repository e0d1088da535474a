"""What the figures and claims measure. k is the number of tasks seen; 0 is from scratch."""

import pandas as pd

from metarl.analysis import regret as regrets
from metarl.studies import Results

FINAL_EPISODES = 5


def run_of(k: int) -> str:
    return "reptile" if k else "none"


def learning(results: Results, k: int) -> pd.DataFrame:
    """The episodes on the test tasks, with their regret."""
    rows = results.episodes(run_of(k))
    rows = rows[(rows["phase"] == "learn") & (rows["tasks_seen"] == k)]
    return rows.assign(regret=regrets.regret(rows, results.config(run_of(k))))


def mean_regret(results: Results, k: int, first: int, last: int) -> pd.Series:
    """For each seed, over these episodes and the test tasks."""
    rows = learning(results, k)
    return rows[rows["episode"].between(first, last)].groupby("seed")["regret"].mean()


def starting_regret(results: Results, k: int) -> pd.Series:
    return mean_regret(results, k, 0, 0)


def adaptation_regret(results: Results, k: int) -> pd.Series:
    return regrets.adaptation_regret(learning(results, k))


def regret_by_task(results: Results, k: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """At the start, and over the last five episodes. Seeds are rows, and tasks are columns."""
    rows, tasks = learning(results, k), regrets.task_columns(results.config(run_of(k)))
    start = rows[rows["episode"] == 0]
    end = rows[rows["episode"] > max(0, rows["episode"].max() - FINAL_EPISODES)]
    return start.pivot_table("regret", "seed", tasks), end.pivot_table("regret", "seed", tasks)
