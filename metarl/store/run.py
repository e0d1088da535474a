"""Reading a run's folder. This needs none of the code that made the run."""

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import yaml

from metarl.errors import UserError

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 2
CONFIG, PROVENANCE = "config.yaml", "provenance.json"
EPISODES, UPDATES, WEIGHTS, DIVERGED = "episodes.csv", "updates.csv", "weights.npz", "DIVERGED"
UPDATE_KEYS = ("seed", "phase", "task", "tasks_seen", "episode", "env_steps", "updates")
_MEASURES = ("return", "eval_return", "greedy_steps", "success", "alpha", "gamma", "temperature")


@dataclass(frozen=True)
class Run:
    path: Path

    @cached_property
    def config(self) -> dict[str, Any]:
        if (version := self.provenance["format_version"]) > FORMAT_VERSION:
            raise UserError(f"{self.path} has format {version}, which needs a newer metarl")
        return yaml.load((self.path / CONFIG).read_text(encoding="utf-8"), yaml.CSafeLoader)

    @cached_property
    def provenance(self) -> dict[str, Any]:
        return json.loads((self.path / PROVENANCE).read_text(encoding="utf-8"))

    def seed_path(self, seed: int) -> Path:
        return self.path / f"seed_{seed}"

    def seeds(self) -> list[int]:
        """The seeds that have finished."""
        numbers = (name[5:] for name in os.listdir(self.path) if name.startswith("seed_"))  # noqa: PTH208
        return sorted(int(number) for number in numbers if number.isdecimal())

    def diverged(self, seeds: Iterable[int]) -> list[int]:
        return [seed for seed in seeds if (self.seed_path(seed) / DIVERGED).exists()]

    def episodes(self, seeds: Sequence[int] | None = None) -> "pd.DataFrame":
        """The rows of these seeds, or of all that have finished."""
        seeds = self.seeds() if seeds is None else seeds
        if not seeds:
            raise UserError(f"{self.path} has no finished seed")
        return _read([self.seed_path(seed) / EPISODES for seed in seeds], _MEASURES)

    def updates(self, seeds: Sequence[int] | None = None) -> "pd.DataFrame":
        """Losses and other scalars, a row for each stretch of updates. A run may have none."""
        import pandas as pd

        seeds = self.seeds() if seeds is None else seeds
        paths = [path for seed in seeds if (path := self.seed_path(seed) / UPDATES).exists()]
        rows = _read(paths, ()) if paths else pd.DataFrame(columns=UPDATE_KEYS)
        return rows.astype({name: float for name in rows if name not in UPDATE_KEYS})

    def weights(self, seed: int) -> dict[str, np.ndarray]:
        """`tasks_seen` [k], `initial` [k, P], `final` and perhaps `before_change` [k, task, P]."""
        with np.load(self.seed_path(seed) / WEIGHTS, allow_pickle=False) as arrays:
            return dict(arrays)


def find_runs(folder: str | Path) -> list[Run]:
    """The run at `folder`, or the runs of a results folder or of its `runs/`."""
    folder = Path(folder)
    if (folder / PROVENANCE).is_file():
        return [Run(folder)]
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder")
    parent = folder / "runs" if (folder / "runs").is_dir() else folder
    return [Run(found.parent) for found in sorted(parent.glob(f"[!.]*/{PROVENANCE}"))]


def _read(paths: Sequence[Path], floats: Sequence[str]) -> "pd.DataFrame":
    import pyarrow as pa  # slow to import, and not every command reads rows
    from pyarrow import csv

    types = csv.ConvertOptions(column_types=dict.fromkeys(floats, pa.float64()))
    tables = [csv.read_csv(path, csv.ReadOptions(use_threads=False), None, types) for path in paths]
    return pa.concat_tables(tables, promote_options="permissive").to_pandas()
