"""Reading a run's rows a few seeds at a time, and telling its learners apart."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from metarl.store.run import Run

BYTES_AT_ONCE = 16 * 2**20
_TABLE_BYTES = 2**14  # about what holding a table costs, however few its rows


def seed_bytes(run: Run, seed: int) -> int:
    return _TABLE_BYTES + run.size(seed)


def seed_batches(run: Run, seeds: Sequence[int]) -> Iterator[Sequence[int]]:
    """So that memory stays bounded, however many seeds there are."""
    count = max(1, BYTES_AT_ONCE // seed_bytes(run, seeds[0])) if seeds else 1
    return (seeds[start : start + count] for start in range(0, len(seeds), count))


def learners(episodes: pd.DataFrame) -> pd.Series:
    """Numbers the learners: a seed's meta-training, then each test task of each checkpoint."""
    same = [episodes[name] == episodes[name].shift() for name in ("seed", "phase")]
    carries_on = (episodes["phase"] == "meta_train") | (episodes["episode"].diff() > 0)
    return (~(same[0] & same[1] & carries_on)).cumsum()


def cut_short(episodes: pd.DataFrame, config: Mapping[str, Any]) -> pd.Series:
    """The episodes that `trainer.steps` may have ended: those that end with their learner."""
    if not config["trainer"]["steps"]:
        return pd.Series(False, episodes.index)
    last = episodes["env_steps"].groupby(learners(episodes)).transform("max")
    played = (episodes["phase"] == "learn") & (episodes["episode"] > 0)
    return played & (episodes["env_steps"] == last)
