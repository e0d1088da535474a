"""Making a run's folder, adding finished seeds to it, and clearing the way for damaged ones."""

import io
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from metarl.store.atomic import whole_file, whole_folders
from metarl.store.checksums import SUMS, Damaged, Sums, sums_of, tell
from metarl.store.rows import SeedResult, Table
from metarl.store.run import DIVERGED, EPISODES, UPDATES, WEIGHTS, Run, SeedFolders
from metarl.store.unfinished import Unfinished

Files = dict[str, bytes]


def write_run(path: Path, texts: Mapping[str, str]) -> Run:
    """Make a run's folder with these files. In one that exists, replace those that are damaged."""
    files, run = {name: text.encode() for name, text in texts.items()}, Run(path)
    if not path.exists():
        whole_folders({path: partial(_fill, lambda: files, "")}, path.parent)
        return run
    store = Unfinished(run)
    with store.mending():
        if damage := run.damage:
            tell(damage, f"it is written again, and the old one kept in {store.aside}")
            for name in (*files, SUMS):
                try:
                    files[name] = Sums(path).read(name)
                except Damaged:
                    store.set_aside(path / name)
                    with whole_file(path / name) as draft:
                        draft.write_bytes(files[name] if name in files else sums_of(files))
    return run


def write_seeds(
    store: Unfinished, results: Iterable[SeedResult], encode: Callable[[SeedResult], Files]
) -> None:
    """All at once, since they can then be synced together."""
    path, owner = store.run.seed_path, store.run.owner
    new = (result for result in results if not path(result.seed).exists())
    fills = {path(r.seed): partial(_fill, partial(encode, r), owner(r.seed)) for r in new}
    whole_folders(fills, store.path)
    store.tidy()


def seed_files(result: SeedResult) -> Files:
    return row_files(result) | {WEIGHTS: npz(result.weights)}


def row_files(result: SeedResult) -> Files:
    files = {EPISODES: _csv(result.episodes)}
    if result.updates:
        files[UPDATES] = _csv(result.updates)
    if result.episodes["diverged"].any():
        files[DIVERGED] = b""
    return files


def missing_seeds(folders: SeedFolders, seeds: Iterable[int]) -> list[int]:
    """Those of the seeds that must be trained. Damaged ones are set aside to join them."""
    store, stored, missing, damage = Unfinished(folders), set(folders.stored()), [], []
    for seed in seeds:
        if found := seed in stored and folders.seed_damage(seed):
            store.set_aside(folders.seed_path(seed))
            damage.append(found)
        if found or seed not in stored:
            missing.append(seed)
    tell(damage, f"the seed is trained again, and its old files kept in {store.aside}")
    store.clear_damaged_notes()
    return missing


def npz(arrays: Mapping[str, np.ndarray]) -> bytes:
    file = io.BytesIO()
    np.savez_compressed(file, allow_pickle=False, **arrays)
    return file.getvalue()


def _fill(encode: Callable[[], Files], owner: str, folder: Path) -> None:
    files = encode()
    for name, data in (files | {SUMS: sums_of(files, owner)}).items():
        (folder / name).write_bytes(data)


def _csv(table: Table) -> bytes:
    file, columns = io.BytesIO(), {name: _column(values) for name, values in table.items()}
    csv.write_csv(pa.table(columns), file, csv.WriteOptions(quoting_header="none"))
    return file.getvalue()


def _column(values: np.ndarray) -> pa.Array:
    """NaN becomes an empty cell, and task parameters that are not all numbers become their text."""
    if values.dtype == object:
        kinds = set(map(type, values)) - {type(None)}
        if not (kinds <= {str} or kinds == {bool} or all(map(_is_number, kinds))):
            values = np.array([None if value is None else str(value) for value in values], object)
    return pa.array(values, from_pandas=True)


def _is_number(kind: type) -> bool:
    return kind is not bool and issubclass(kind, int | float | np.number)
