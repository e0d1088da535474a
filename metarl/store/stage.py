"""Meta-training, stored apart from testing so that every run with that stage can start from it."""

import json
from pathlib import Path

import numpy as np

from metarl.store.rows import SeedResult
from metarl.store.run import Run, SeedFolders, arrays_in
from metarl.store.unfinished import Checkpoint, Unfinished
from metarl.store.writing import Files, npz

ARRAYS = "stage.npz"
_TABLES = SeedResult._fields[1:]


class Stage(SeedFolders):
    """A seed's arrays are named `<table>/<column>`. Columns of objects are kept as JSON."""

    needed = (ARRAYS,)

    def result(self, seed: int) -> SeedResult:
        tables: dict[str, dict[str, np.ndarray]] = {table: {} for table in _TABLES}
        stored = arrays_in(self._sums(seed).read(ARRAYS), self.seed_path(seed) / ARRAYS)
        for key, array in stored.items():
            table, _, name = key.partition("/")
            is_json = array.dtype.kind == "S"
            tables[table][name] = np.array(json.loads(array.item()), object) if is_json else array
        return SeedResult(seed, **tables)


def stage_files(result: SeedResult) -> Files:
    arrays = {
        f"{table}/{name}": _as_json(array) if array.dtype == object else array
        for table in _TABLES
        for name, array in getattr(result, table).items()
    }
    return {ARRAYS: npz(arrays)}


def stage_of(run: Run) -> Stage | None:
    name = run.provenance.get("meta_id")
    return Stage(Path(run.path.parent.parent, "stages", name)) if name else None


def checkpoints_of(run: Run) -> list[Checkpoint]:
    """The run's own, then its stage's for other seeds."""
    own, stage = Unfinished(run).checkpoints(), stage_of(run)
    testing = {seed for each in own for seed in each.seeds}
    staged = Unfinished(stage).checkpoints() if stage else []
    return own + [each for each in staged if testing.isdisjoint(each.seeds)]


def _as_json(column: np.ndarray) -> np.ndarray:
    """Whatever is no scalar becomes its text, as it will in episodes.csv."""
    values = [value.item() if isinstance(value, np.generic) else value for value in column]
    cells = [v if isinstance(v, int | float | str | None) else str(v) for v in values]
    return np.array(json.dumps(cells).encode())
