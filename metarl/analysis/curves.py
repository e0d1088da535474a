"""Each seed's learning curves, in a bounded number of points. `compare` and wandb draw these."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from metarl.analysis.episodes import cut_short, seed_batches
from metarl.store.partial import Partial
from metarl.store.run import UPDATE_KEYS, Run

Reader = Callable[[Run, Sequence[int]], pd.DataFrame]


class Curves(NamedTuple):
    means: pd.DataFrame  # indexed by seed and by the x at which the point's stretch ends
    width: int  # of a stretch


def whole_episodes(run: Run, seeds: Sequence[int]) -> pd.DataFrame:
    """What was measured in an episode that `trainer.steps` cut short is left empty."""
    rows = run.episodes(seeds)
    measured = rows.columns.intersection(["steps", "return", "success"])
    rows[measured] = rows[measured].mask(cut_short(rows, run.config), axis=0)
    return rows


def seed_curves(
    run: Run,
    seeds: Sequence[int],
    read: Reader,
    x: str,
    columns: Sequence[str],
    points: int,
    shared: bool = False,
) -> dict[str, Curves]:
    """The curves of each section, without the seeds that diverged.

    A section is a phase at the last checkpoint, or `learn_k5` and so on for the earlier ones.
    No `columns` means all the open columns of updates.csv. With `shared`, and for a partial run,
    a curve spans only what every one of its learners has reached.
    """
    sound = sorted(set(seeds) - set(run.diverged(seeds)))
    parts, widths, ends = defaultdict(list), dict[str, int](), dict[str, int]()
    for batch in seed_batches(run, sound):
        for name, rows in _sections(read(run, batch)):
            ends[name] = max(ends.get(name, 0), int(rows[x].max()))
            width = widths.setdefault(name, max(1, math.ceil(ends[name] / points)))
            if known := [c for c in rows if (c in columns if columns else c not in UPDATE_KEYS)]:
                parts[name].append(_binned(rows, -(-rows[x] // width) * width, known))
    partial = isinstance(run, Partial)
    end_together = x == "env_steps" and bool(run.config["trainer"]["steps"]) and not partial
    how = end_together, shared or partial
    means = {name: _joined(own, x, ends[name], *how) for name, own in parts.items()}
    return {name: Curves(own, widths[name]) for name, own in means.items() if len(own)}


def _sections(rows: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    if rows.empty:
        return
    last = rows.loc[rows["phase"] != "meta_train", "tasks_seen"].max()
    for phase, own in rows.groupby("phase"):
        if phase == "meta_train":  # one learner, whose episodes count on from task to task
            yield phase, own.assign(task=0, episode=own.groupby("seed").cumcount() + 1)
            continue
        for tasks_seen, checkpoint in own.groupby("tasks_seen"):
            if tasks_seen == last or phase == "learn":
                yield f"learn_k{tasks_seen}" if tasks_seen < last else phase, checkpoint


def _binned(rows: pd.DataFrame, ends: pd.Series, columns: Sequence[str]) -> pd.DataFrame:
    task = rows["task"] if "task" in rows else pd.Series(0, rows.index)  # format 1 has none
    keys = [rows["seed"], task.rename("task"), ends.rename("end")]
    return rows[list(columns)].groupby(keys).mean()


def _joined(
    parts: Sequence[pd.DataFrame], x: str, last: int, end_together: bool, shared: bool
) -> pd.DataFrame:
    """Between two of its points a learner keeps the earlier, so that every point is a mean over
    the same tasks and seeds, however seldom each is measured.
    """
    table, means = pd.concat(parts), {}
    learner, learners = table.index.droplevel("end").factorize()
    point, ends = table.index.get_level_values("end").factorize(sort=True)
    seeds = learners.get_level_values(0)
    for column in table:
        grid = np.full((len(learners), len(ends)), np.nan)
        grid[learner, point] = table[column]
        wide, unmeasured = pd.DataFrame(grid), np.isnan(grid).all(axis=0)
        if column != "greedy_steps":  # there, empty means that the path never arrives
            wide = wide.ffill(axis=1, limit_area=None if end_together else "inside")
        if shared:
            present = wide.notna().to_numpy()
            if column == "greedy_steps":
                present = np.zeros_like(present)
                present[learner, point] = True
            unmeasured |= ~_spans(present[present.any(axis=1)], end_together).all(axis=0)
        means[column] = np.where(unmeasured, np.nan, wide.groupby(seeds).mean()).ravel()
    points = [seeds.unique().sort_values(), ends.to_numpy().clip(max=last)]
    joined = pd.DataFrame(means, pd.MultiIndex.from_product(points, names=["seed", x]))
    return joined[joined.notna().any(axis=1).groupby(x).transform("any")]


def _spans(present: np.ndarray, to_the_end: bool) -> np.ndarray:
    """Each row, true from its first true value to its last."""
    begun, going = (np.logical_or.accumulate(each, axis=1) for each in (present, present[:, ::-1]))
    return begun & (going[:, ::-1] | to_the_end)
