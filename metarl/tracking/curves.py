"""A job's curves and summary: means over seeds, with their 95% bootstrap intervals."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import pandas as pd

from metarl.analysis.intervals import column_bands
from metarl.store.run import EPISODES, Run
from metarl.tracking.keys import EPISODE

MOST_POINTS = 200  # in a curve; beyond that, a point is the mean of several episodes
RETURNS = ("return", "eval_return")
MEASURES = (*RETURNS, "steps", "greedy_steps", "success", "alpha", "gamma", "temperature")
_BYTES_AT_ONCE = 20_000_000


def curve_rows(run: Run, seeds: Sequence[int]) -> list[dict[str, float]]:
    """Rows such as {"episode": 3, "learn/return": ..., "learn/return_low": ...}, in order.

    The seeds are read a few at a time, and those that diverged are left out.
    """
    sound = sorted(set(seeds) - set(run.diverged(seeds)))
    if not sound:
        return []
    count = max(1, _BYTES_AT_ONCE // (run.seed_path(sound[0]) / EPISODES).stat().st_size)
    widths: dict[str, int] = {}
    binned = defaultdict(list)
    for start in range(0, len(sound), count):
        for name, frame, measures in _sections(run.episodes(sound[start : start + count])):
            episode = frame["episode"]
            width = widths.setdefault(name, max(1, -(-int(episode.max()) // MOST_POINTS)))
            groups = frame.groupby(["seed", (-(-episode // width)).rename("point")])
            means = groups[[measure for measure in measures if measure in frame]].mean()
            binned[name].append(means.assign(episode=groups["episode"].max()))
    rows: dict[int, dict[str, float]] = defaultdict(dict)
    for name, parts in binned.items():
        table = pd.concat(parts)
        episodes = table.pop("episode").groupby("point").max().to_dict()
        wide = table.unstack("point")
        for (measure, point), numbers in zip(wide.columns, _bands(wide), strict=True):
            rows[episodes[point]] |= _named(f"{name}/{measure}", numbers)
    return [{EPISODE: episode, **rows[episode]} for episode in sorted(rows)]


def summary(metrics: pd.DataFrame) -> dict[str, float]:
    """Each metric's mean under its own name. `diverged` is a count of seeds."""
    averaged = metrics.drop(columns="diverged")
    values = {"seed_count": len(metrics), "diverged": float(metrics["diverged"].sum())}
    for name, numbers in zip(averaged, _bands(averaged), strict=True):
        values |= _named(name, numbers)
    return values


def _sections(episodes: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame, Sequence[str]]]:
    """A section for each phase at the last checkpoint, and `learn_k5` and so on for the others."""
    last = episodes.loc[episodes["phase"] == "learn", "tasks_seen"].max()
    for phase, rows in episodes.groupby("phase"):
        if phase == "meta_train":  # its episodes count on from one task to the next
            yield phase, rows.assign(episode=rows.groupby("seed").cumcount() + 1), MEASURES
            continue
        for tasks_seen, own in rows.groupby("tasks_seen"):
            if tasks_seen == last:
                yield phase, own, MEASURES
            elif phase == "learn":
                yield f"learn_k{tasks_seen}", own, RETURNS


def _bands(table: pd.DataFrame) -> list[list[float]]:
    return column_bands(table.to_numpy(float)).tolist()


def _named(name: str, numbers: Sequence[float]) -> dict[str, float]:
    """NaN is left out: the interval of a single seed, or a mean of none."""
    names = name, f"{name}_low", f"{name}_high"
    return {key: value for key, value in zip(names, numbers, strict=True) if value == value}
