"""Reading a run's folder. This needs none of the code that made the run.

Every file is checked as it is read. `find_runs` and `Run.seeds` name what is damaged and leave it
out, so a reader that starts from them goes on with the rest.
"""

import io
import json
import os
import re
import zipfile
import zlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import yaml

from metarl.errors import UserError
from metarl.store import format_1
from metarl.store.checksums import SUMS, Damage, Damaged, Sums, as_written, read, tell

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 2
CONFIG, PROVENANCE = "config.yaml", "provenance.json"
EPISODES, UPDATES, WEIGHTS, DIVERGED = "episodes.csv", "updates.csv", "weights.npz", "DIVERGED"
UPDATE_KEYS = ("seed", "phase", "task", "tasks_seen", "episode", "env_steps", "updates")
LEFT_OUT = "it is left out until the command that made it is given again"
_MEASURES = ("return", "eval_return", "greedy_steps", "success", "alpha", "gamma", "temperature")
_FILES_AT_ONCE = 16
_SEED = re.compile("seed_(0|[1-9][0-9]*)")


@dataclass(frozen=True)
class SeedFolders:
    """A folder that holds a `seed_<n>/` for each finished seed."""

    path: Path
    needed: ClassVar[tuple[str, ...]] = ()
    optional: ClassVar[tuple[str, ...]] = ()

    def seed_path(self, seed: int) -> Path:
        return self.path / f"seed_{seed}"

    def stored(self) -> list[int]:
        """The seeds that have a folder, whatever state it is in."""
        matches = map(_SEED.fullmatch, os.listdir(self.path))  # noqa: PTH208
        return sorted(int(match[1]) for match in matches if match)

    def seed_damage(self, seed: int) -> Damage | None:
        try:
            self._check(seed)
        except Damaged as error:
            return error.args[0]
        return None

    def owner(self, seed: int) -> str:
        """What the seed's checksums say that they are of."""
        return f"seed {seed} of {self.path.name}"

    def _sums(self, seed: int) -> Sums:
        return Sums(self.seed_path(seed), self.owner(seed))

    def _check(self, seed: int) -> None:
        self._sums(seed).check(self.needed, self.optional)


class Run(SeedFolders):
    needed, optional = (EPISODES, WEIGHTS), (UPDATES, DIVERGED)

    @cached_property
    def config(self) -> dict[str, Any]:
        with suppress(yaml.YAMLError):
            config = yaml.load(self._own_file(CONFIG), yaml.CSafeLoader)
            if isinstance(config, dict) and (self._summed or format_1.config_is_whole(config)):
                return config
        raise Damaged(Damage(self.path / CONFIG, "it is cut or altered"))

    @cached_property
    def provenance(self) -> dict[str, Any]:
        with suppress(json.JSONDecodeError, UnicodeError):
            about = json.loads(self._own_file(PROVENANCE))
            if isinstance(about, dict) and isinstance(version := about.get("format_version"), int):
                if version > FORMAT_VERSION:
                    raise UserError(f"{self.path} has format {version}, which needs a newer metarl")
                if version > 1 and not self._summed:
                    raise Damaged(Damage(self.path / SUMS, "it is missing"))
                whole = self._summed or about.keys() >= format_1.PROVENANCE_KEYS
                if whole and re.fullmatch(
                    r"[\w-]+", str(about.get("meta_id"))
                ):  # it names a folder
                    return about
        raise Damaged(Damage(self.path / PROVENANCE, "it is cut or altered"))

    @property
    def damage(self) -> list[Damage]:
        """To the run's own files. Its seeds are checked apart."""
        found, fresh = [], Run(self.path)
        checks = [lambda: fresh.provenance, lambda: fresh.config]
        with suppress(Damaged):
            sums = Sums(self.path)
            checks += [lambda name=name: sums.read(name) for name in sums.digests]  # type: ignore[misc]
        for check in checks:
            try:
                check()
            except Damaged as error:
                found.append(error.args[0])
        return list({each.path: each for each in found}.values())

    def seeds(self) -> list[int]:
        """The seeds that have finished. Those that are damaged are named and left out."""
        return self.sound(self.stored())

    def sound(self, seeds: Iterable[int]) -> list[int]:
        """As `seeds`, but of these alone."""
        damage = {seed: self.seed_damage(seed) for seed in seeds if self.seed_path(seed).exists()}
        tell(list(dict.fromkeys(filter(None, damage.values()))), LEFT_OUT)
        return [seed for seed in damage if not damage[seed]]

    def diverged(self, seeds: Iterable[int]) -> list[int]:
        return [seed for seed in seeds if (self.seed_path(seed) / DIVERGED).exists()]

    def size(self, seed: int) -> int:
        """Of the seed's rows, in bytes."""
        return (self.seed_path(seed) / EPISODES).stat().st_size

    def episodes(self, seeds: Sequence[int] | None = None) -> "pd.DataFrame":
        """The rows of these seeds, or of all that have finished."""
        seeds = self.seeds() if seeds is None else seeds
        if not seeds:
            raise UserError(f"{self.path} has no finished seed")
        return self._rows(seeds, EPISODES, _MEASURES)

    def updates(self, seeds: Sequence[int] | None = None) -> "pd.DataFrame":
        """Losses and other scalars, a row for each stretch of updates. A run may have none."""
        import pandas as pd

        seeds = self.seeds() if seeds is None else seeds
        seeds = [seed for seed in seeds if self._has(seed, UPDATES)]
        rows = self._rows(seeds, UPDATES, ()) if seeds else pd.DataFrame(columns=UPDATE_KEYS)
        return rows.astype({name: float for name in rows if name not in UPDATE_KEYS})

    def weights(self, seed: int) -> dict[str, np.ndarray]:
        """`tasks_seen` [k], `initial` [k, P], `final` and perhaps `before_change` [k, task, P]."""
        return arrays_in(self._seed_file(seed, WEIGHTS), self.seed_path(seed) / WEIGHTS)

    def owner(self, seed: int) -> str:
        return f"seed {seed} of the settings {self.provenance['settings_id']}"

    @cached_property
    def _summed(self) -> bool:
        return (self.path / SUMS).exists()

    def _has(self, seed: int, name: str) -> bool:
        return self._summed and name in self._sums(seed).digests

    def _own_file(self, name: str) -> bytes:
        return Sums(self.path).read(name) if self._summed else as_written(read(self.path, name))

    def _seed_file(self, seed: int, name: str) -> bytes:
        if self.provenance["format_version"] > 1:
            return self._sums(seed).read(name)
        folder = self.seed_path(seed)
        if name == WEIGHTS:
            return read(folder, name)
        data = as_written(read(folder, name))
        format_1.check_episodes(folder / name, data, self.config, bool(self.diverged([seed])))
        return data

    def _check(self, seed: int) -> None:
        if self.provenance["format_version"] > 1:
            super()._check(seed)
        else:
            self._seed_file(seed, EPISODES)
            format_1.check_weights(self.seed_path(seed) / WEIGHTS)

    def _rows(self, seeds: Sequence[int], name: str, floats: Sequence[str]) -> "pd.DataFrame":
        import pyarrow as pa  # slow to import, and not every command reads rows
        from pyarrow import csv

        types = csv.ConvertOptions(column_types=dict.fromkeys(floats, pa.float64()))
        options = csv.ReadOptions(use_threads=False), None, types

        def parsed(files: dict[int, bytes]) -> list[pa.Table]:
            """As one table if they can be: a call for each small file takes twice as long."""
            headers, bodies = zip(*(x.partition(b"\n")[::2] for x in files.values()), strict=True)
            if len(set(headers)) == 1:
                with suppress(pa.ArrowInvalid):  # the empty lines that joining adds are skipped
                    text = b"\n".join([headers[0], *bodies, b""])
                    return [csv.read_csv(pa.BufferReader(text), *options)]
            if len(files) == 1:
                raise Damaged(Damage(self.seed_path(next(iter(files))) / name, "it is altered"))
            return [table for seed in files for table in parsed({seed: files[seed]})]

        tables = []
        for start in range(0, len(seeds), _FILES_AT_ONCE):
            some = seeds[start : start + _FILES_AT_ONCE]
            tables += parsed({seed: self._seed_file(seed, name) for seed in some})
        return pa.concat_tables(tables, promote_options="permissive").to_pandas()


def arrays_in(data: bytes, path: Path) -> dict[str, np.ndarray]:
    try:
        with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
            return dict(arrays)
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error):
        raise Damaged(Damage(path, "it holds something other than arrays of numbers")) from None


def is_run(folder: Path) -> bool:
    """Whether it is a run's folder, even one that has lost its provenance."""
    summed = (folder / SUMS).exists() and (folder / CONFIG).exists()
    return summed or (folder / PROVENANCE).exists() or any(folder.glob(f"seed_*/{WEIGHTS}"))


def all_runs(folder: str | Path) -> list[Run]:
    """The run at `folder`, or the runs of a results folder or of its `runs/`."""
    folder = Path(folder)
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder")
    if is_run(folder):
        return [Run(folder)]
    parent = folder / "runs" if (folder / "runs").is_dir() else folder
    return [Run(path) for path in sorted(parent.glob("[!.]*/")) if is_run(path)]


def find_runs(folder: str | Path) -> list[Run]:
    """As `all_runs`, but those whose own files are damaged are named and left out."""
    damage = {run: run.damage for run in all_runs(folder)}
    tell([found[0] for found in damage.values() if found], LEFT_OUT.replace("it", "the run", 1))
    return [run for run in damage if not damage[run]]
