"""Whether less of a metric is better. For `total_steps` that depends on the env."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from metarl.analysis.episodes import seed_batches
from metarl.analysis.metrics import HIGHER_IS_BETTER
from metarl.config.shipped import shipped_envs
from metarl.store.run import Run

UNSAID = "the env does not say if more steps are better; set env.longer_is_better=true or false"


def lower_is_better(metric: str, env: Mapping[str, Any]) -> bool | None:
    """None if the env's config does not say."""
    if metric != "total_steps":
        return metric not in HIGHER_IS_BETTER
    same_class = [each for each in shipped_envs() if each.get("_target_") == env.get("_target_")]
    answers = [
        env.get("longer_is_better"),
        {"survived": True, "terminated": False}.get(str(env.get("success"))),
        *(each.get("longer_is_better") for each in same_class),  # format 1 lacks the key
    ]
    return next((not longer for longer in answers if longer is not None), None)


def directions(metric: str, chosen: Mapping[Run, Sequence[int]]) -> dict[Run, bool | None]:
    """`lower_is_better` for each run. Where the config does not say, the rows may."""
    found = {run: lower_is_better(metric, run.config["env"]) for run in chosen}
    unsaid = defaultdict(list)
    for run in chosen:
        if found[run] is None:
            unsaid[repr(run.config["env"] | {"train_tasks": None})].append(run)
    for runs in unsaid.values():
        outcomes = pd.concat(
            run.episodes(batch)[["steps", "return"]].drop_duplicates()
            for run in runs
            for batch in seed_batches(run, chosen[run])
        )
        found |= dict.fromkeys(runs, _steps_cost(outcomes.dropna().query("steps > 0")))
    return found


def _steps_cost(outcomes: pd.DataFrame) -> bool | None:
    """If every step earns the same reward, ranking by steps is ranking by return."""
    rewards = (outcomes["return"] / outcomes["steps"]).to_numpy()
    if outcomes["steps"].nunique() > 1 and rewards[0] and np.allclose(rewards, rewards[0], atol=0):
        return bool(rewards[0] < 0)
    return None
