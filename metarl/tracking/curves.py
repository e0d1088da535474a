"""From a job's CSV files to its wandb history and summary: means over seeds, with 95% intervals."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any

import pandas as pd

from metarl.analysis.curves import seed_curves, whole_episodes
from metarl.analysis.intervals import SHARES, column_bands
from metarl.store.run import Run

MOST_POINTS = 200  # in a curve; beyond that, a point is the mean of several episodes
RETURNS = ("return", "eval_return")
MEASURES = (*RETURNS, "steps", "greedy_steps", "success", "alpha", "gamma", "temperature")


def history(run: Run, seeds: Sequence[int]) -> dict[str, Any]:
    """Each section's x-axis, and rows such as {"episode": 3, "learn/return": ...}.

    A row holds the next point along each of the two axes, since wandb spends its time by the row.
    """
    tables = ("", whole_episodes, "episode", MEASURES), ("_updates", Run.updates, "env_steps", ())
    axes, series = {}, []
    for suffix, read, x, columns in tables:
        points = defaultdict[int, dict[str, float]](dict)
        for name, (means, _) in seed_curves(run, seeds, read, x, columns, MOST_POINTS).items():
            axes[name + suffix] = x
            earlier = name.startswith("learn_k") and not suffix
            wide = (means[means.columns.intersection(RETURNS)] if earlier else means).unstack(x)
            for (_, at), named in zip(wide, _means(wide, name + suffix), strict=True):
                points[int(at)] |= named
        series.append([{x: at, **points[at]} for at in sorted(points) if points[at]])
    rows: list[dict[str, float]] = [a | b for a, b in zip_longest(*series, fillvalue={})]
    return {"axes": axes, "rows": rows}


def live_history(run: Run, seeds: Sequence[int], reached: dict[str, float]) -> dict[str, Any]:
    """The points of unfinished seeds beyond the x that each curve has `reached`, which is updated.

    They have names of their own, since wandb cannot replace a point when all seeds have come in.
    """
    whole, rows, count = history(run, seeds), [], len(seeds) - len(run.diverged(seeds))
    for row in whole["rows"]:
        new: dict[str, float] = {}
        for key, value in row.items():
            if (x := whole["axes"].get(key.partition("/")[0])) and row[x] > reached.get(key, -1):
                reached[key] = row[x]
                new |= {x: row[x], f"live_{key}": value}
        if new:
            rows.append(new | {"live_seed_count": count})
    return {"axes": {f"live_{name}": x for name, x in whole["axes"].items()}, "rows": rows}


def summary(metrics: pd.DataFrame) -> dict[str, float]:
    """Each metric's mean under its own name. `diverged` is a count of seeds."""
    values = {"seed_count": len(metrics), "diverged": float(metrics["diverged"].sum())}
    for named in _means(metrics.drop(columns="diverged")):
        values |= named
    return values


def _means(table: pd.DataFrame, section: str = "") -> Iterator[dict[str, float]]:
    """For each column. NaN is left out: the interval of a single seed, or a mean of none."""
    names = table.columns.get_level_values(0)
    bands = column_bands(table.to_numpy(float), names.isin(SHARES)).tolist()
    for name, band in zip(names.tolist(), bands, strict=True):
        ends = zip(("", "_low", "_high"), band, strict=True)
        yield {f"{section}/{name}{end}".lstrip("/"): v for end, v in ends if v == v}
