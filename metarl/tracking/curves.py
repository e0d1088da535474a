"""From a job's CSV files to its wandb history and summary: means over seeds, with 95% intervals."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import pandas as pd

from metarl.analysis.curves import seed_curves, whole_episodes
from metarl.analysis.intervals import SHARES, column_bands
from metarl.store.run import Run

MOST_POINTS = 200  # in a curve; beyond that, a point is the mean of several episodes
RETURNS = ("return", "eval_return")
MEASURES = (*RETURNS, "steps", "greedy_steps", "success", "alpha", "gamma", "temperature")


def history(run: Run, seeds: Sequence[int]) -> dict[str, Any]:
    """Each section's x-axis, and rows such as {"episode": 3, "learn/return": ...}, in order."""
    tables = ("", whole_episodes, "episode", MEASURES), ("_updates", Run.updates, "env_steps", ())
    axes, rows = {}, defaultdict[tuple[str, int], dict[str, float]](dict)
    for suffix, read, x, columns in tables:
        for name, (means, _) in seed_curves(run, seeds, read, x, columns, MOST_POINTS).items():
            axes[name + suffix] = x
            earlier = name.startswith("learn_k") and not suffix
            for column in means.columns.intersection(RETURNS) if earlier else means:
                wide = means[column].unstack(x)
                for point, named in zip(wide, _means(wide, column, name + suffix), strict=True):
                    rows[x, int(point)] |= named
    return {"axes": axes, "rows": [{x: at, **rows[x, at]} for x, at in sorted(rows) if rows[x, at]]}


def summary(metrics: pd.DataFrame) -> dict[str, float]:
    """Each metric's mean under its own name. `diverged` is a count of seeds."""
    values = {"seed_count": len(metrics), "diverged": float(metrics["diverged"].sum())}
    for name in metrics.columns.drop("diverged"):
        values |= _means(metrics[[name]], name)[0]
    return values


def _means(table: pd.DataFrame, name: str, section: str = "") -> list[dict[str, float]]:
    """For each column. NaN is left out: the interval of a single seed, or a mean of none."""
    keys = [f"{section}/{name}{end}".lstrip("/") for end in ("", "_low", "_high")]
    bands = column_bands(table.to_numpy(float), name in SHARES).tolist()
    return [{k: v for k, v in zip(keys, band, strict=True) if v == v} for band in bands]
