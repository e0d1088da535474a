"""A run's metrics. Summaries, wandb, `compare` and a tuner's objective all take them from here."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from metarl.analysis.episodes import cut_short, learners, seed_batches
from metarl.analysis.regret import Optimum, RunOptima, adaptation_regret, regret
from metarl.errors import UserError
from metarl.store.run import Run

FINAL_SHARE = 0.1
HIGHER_IS_BETTER = {"final_return", "total_return", "final_eval_return", "success_rate"}
REGRETS = ("starting_regret", "adaptation_regret", "final_regret")
COSTS = ("steps_spent", "updates_spent", "diverged")
METRICS = tuple(sorted({"total_steps", *HIGHER_IS_BETTER, *REGRETS, *COSTS}))


def seed_metrics(
    episodes: pd.DataFrame, config: Mapping[str, Any], optimum: Optimum | None = None
) -> pd.DataFrame:
    """A row for each seed, indexed by it, with NaN where a metric does not apply.

    Performance is that of the last checkpoint, averaged over the test tasks. A seed that diverged
    has none, and `diverged` counts it. `optimum` is as for `regret`.
    """
    rows = episodes.assign(learner=learners(episodes), cut=cut_short(episodes, config))
    tested = rows[rows["phase"] != "meta_train"]
    tested = tested[tested["tasks_seen"] == tested["tasks_seen"].max()]
    learn, trials = tested[tested["phase"] == "learn"], tested[tested["phase"] == "evaluate"]
    played, ends = learn[learn["episode"] > 0], learn.drop_duplicates("learner", keep="last")
    final = _final_episodes(played, config["env"].get("max_steps"))

    def over_tasks(frame: pd.DataFrame, column: str, how: str = "mean") -> pd.Series:
        """NaN for a seed that lacks any of its test tasks, lest the easy ones stand for all."""
        by_task = frame.groupby(["seed", "learner"])[column].agg(how).groupby("seed")
        tasks = (trials if frame is trials else learn).groupby("seed")["learner"].nunique()
        return by_task.mean().where(by_task.count().eq(tasks, axis=0, fill_value=0))

    metrics = {
        "total_steps": over_tasks(played, "steps", "sum"),
        "total_return": over_tasks(played, "return", "sum"),
        "final_return": over_tasks(final, "return"),
    }
    if "eval_return" in rows:
        metrics["final_eval_return"] = over_tasks(ends, "eval_return")
    if "success" in rows:
        judged = trials if config["trainer"]["trials"] else final
        metrics["success_rate"] = over_tasks(judged, "success")
    if "eval_return" in rows and config["env"]["optimum"]:
        learn = learn.assign(regret=regret(learn, config, optimum))
        metrics["starting_regret"] = over_tasks(learn[learn["episode"] == 0], "regret")
        metrics["adaptation_regret"] = adaptation_regret(learn)
        metrics["final_regret"] = over_tasks(learn.loc[ends.index], "regret")

    diverged = rows.groupby("seed")["diverged"].max()
    table = pd.DataFrame(metrics, index=diverged.index, dtype=float)
    table[diverged > 0] = np.nan
    spent = rows[rows["phase"] != "evaluate"].drop_duplicates("learner", keep="last")
    totals = spent.groupby("seed").sum(numeric_only=True).reindex(table.index, fill_value=0)
    table["steps_spent"] = totals["env_steps"]
    table["updates_spent"] = totals["updates" if "updates" in rows else "env_steps"]
    return table.assign(diverged=diverged)


def applicable(metrics: pd.DataFrame) -> pd.DataFrame:
    """The metrics that every seed has, diverged ones aside: a mean of the rest would be biased."""
    return metrics.loc[:, metrics[metrics["diverged"] == 0].notna().all()]


def run_metrics(
    run: Run, seeds: Sequence[int] | None = None, own_config: Mapping[str, Any] | None = None
) -> pd.DataFrame:
    """The metrics that apply to a stored run. `own_config` is as for `RunOptima`."""
    seeds, config = run.seeds() if seeds is None else seeds, own_config or run.config
    if not seeds:
        raise UserError(f"{run.path} has no finished seed")
    optima = RunOptima(run, own_config)
    batches = seed_batches(run, seeds)
    table = pd.concat(seed_metrics(run.episodes(batch), config, optima) for batch in batches)
    optima.keep()
    if not optima.complete:
        print(
            f"{run.path.name}: regret is left out, since the run does not hold the returns of "
            f"env.optimum={config['env']['optimum']}, and reading results imports no code",
            file=sys.stderr,
        )
        table = table.drop(columns=list(REGRETS))
    return applicable(table)


def _final_episodes(played: pd.DataFrame, max_steps: int | None) -> pd.DataFrame:
    """The last tenth of each learner's whole episodes."""
    all_cut = played.groupby("learner")["cut"].transform("all")
    whole = played[~played["cut"] | (all_cut & (played["steps"] == max_steps))]
    last = whole.groupby("learner")["episode"].transform("max")
    return whole[whole["episode"] > last * (1 - FINAL_SHARE)]
