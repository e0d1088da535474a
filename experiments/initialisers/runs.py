"""Every method on three families of tasks. A run's key is (family, method)."""

from pathlib import Path

import pandas as pd

from metarl.studies.study import Runs

BASELINES = ["pretrain", "fomaml", "reptile", "joint"]
METHODS = ["none", *BASELINES, "context", "informed"]
SHARED = ["seed=paper", "trainer.episodes=20"]
FAMILIES = {
    "pendulum": ["env=pendulum", "env.test_tasks.length=[0.4,0.5,1.0,1.5,2.0,2.5]"],
    "three-parameter": [
        "env=pendulum",
        "env.train_tasks.mass=[0.5,1.5]",
        "env.train_tasks.gravity=[5.0,15.0]",
        "env.test_tasks.length=[0.75,1.75]",
        "env.test_tasks.mass=[0.7,1.3]",
        "env.test_tasks.gravity=[7.0,13.0]",
    ],
    "navigation": ["env=navigation", "algo.normalise=false"],
}
# What was not searched takes the settings of its nearest kin.
TUNED_AS = {"three-parameter": "pendulum", "informed": "context"}
TRIALS = Path(__file__).with_name("tuning.csv")

QUICK = ["paper_seeds=2", "meta.tasks=4", "meta.episodes_per_task=4"]


def best_trials(file: Path) -> pd.DataFrame:
    """The trial with the least mean regret, indexed by family and method."""
    trials = pd.read_csv(file)
    trials["regret"] = trials.filter(like="seed_").mean(axis=1, skipna=False)
    best = trials.sort_values("regret").drop_duplicates(["family", "method"])
    return best.set_index(["family", "method"]).sort_index()


def at_equal_budget(family: str, method: str) -> list[str]:
    """The others' learner and budget, which are not context's own defaults."""
    algo = "sac" if family == "navigation" else "ddpg"
    return [f"algo={algo}", "meta.tasks=40", "meta.episodes_per_task=10"] * (method == "context")


def tuned_runs() -> Runs:
    best, runs = best_trials(TRIALS), {}
    for family, tasks in FAMILIES.items():
        for method in METHODS:
            trial = best.loc[TUNED_AS.get(family, family), TUNED_AS.get(method, method)]
            rate = f"trainer.test_algo.learning_rate={trial['test_rate']}"
            met = [each for each in tasks if method != "none" or "train_tasks" not in each]
            runs[family, method] = [
                *met,
                *SHARED,
                f"meta={method}",
                *at_equal_budget(family, method),
                *trial["setting"].split(),
                rate,
            ]
    return runs


def guest(label: str, overrides: list[str]) -> Runs:
    return {(family, label): [*tasks, *SHARED, *overrides] for family, tasks in FAMILIES.items()}
