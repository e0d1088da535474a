"""Adding finished seeds to a run."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
from pyarrow import csv

from metarl.store.atomic import remove, whole_folder
from metarl.store.rows import SeedResult
from metarl.store.run import DIVERGED, EPISODES, WEIGHTS, Run
from metarl.store.unfinished import Unfinished


def write_seed(store: Unfinished, result: SeedResult) -> None:
    columns = {name: _column(values) for name, values in result.episodes.items()}
    with whole_folder(store.run.seed_path(result.seed), drafts=store.path) as draft:
        csv.write_csv(pa.table(columns), draft / EPISODES, csv.WriteOptions(quoting_header="none"))
        np.savez_compressed(draft / WEIGHTS, allow_pickle=False, **result.weights)
        if result.episodes["diverged"].any():
            (draft / DIVERGED).touch()


def discard_emptied(run: Run, seeds: Iterable[int]) -> None:
    """A power cut can leave a just-renamed folder with empty files. Syncing each seed would
    prevent that, but takes longer than most tabular seeds take to train.
    """
    for folder in map(run.seed_path, set(seeds).intersection(run.seeds())):
        if (folder / EPISODES).exists() and not (folder / EPISODES).stat().st_size:
            remove(folder)


def _column(values: np.ndarray) -> pa.Array:
    """NaN becomes an empty cell, and a task parameter that is no scalar becomes its text."""
    if values.dtype == object and isinstance(values[-1], list | dict):
        values = np.array([None if value is None else str(value) for value in values], object)
    return pa.array(values, from_pandas=True)
