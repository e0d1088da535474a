"""Adding finished seeds to a run."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from metarl.store.atomic import remove, whole_folder
from metarl.store.rows import SeedResult, Table
from metarl.store.run import DIVERGED, EPISODES, UPDATES, WEIGHTS, Run
from metarl.store.unfinished import Unfinished


def write_seed(store: Unfinished, result: SeedResult) -> None:
    with whole_folder(store.run.seed_path(result.seed), drafts=store.path) as draft:
        _write_table(result.episodes, draft / EPISODES)
        if result.updates:
            _write_table(result.updates, draft / UPDATES)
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


def _write_table(table: Table, path: Path) -> None:
    columns = {name: _column(values) for name, values in table.items()}
    csv.write_csv(pa.table(columns), path, csv.WriteOptions(quoting_header="none"))


def _column(values: np.ndarray) -> pa.Array:
    """NaN becomes an empty cell, and task parameters that are not all numbers become their text."""
    if values.dtype == object:
        kinds = set(map(type, values)) - {type(None)}
        if not (kinds <= {str} or kinds == {bool} or all(map(_is_number, kinds))):
            values = np.array([None if value is None else str(value) for value in values], object)
    return pa.array(values, from_pandas=True)


def _is_number(kind: type) -> bool:
    return kind is not bool and issubclass(kind, int | float | np.number)
