"""The runs that a user's folders stand for, and where output about them goes."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from metarl.errors import UserError
from metarl.store.run import Run, find_runs
from metarl.store.sweeps import is_sweep, read_summary

Selection = dict[Run, list[int]]  # finished seeds, ascending


def select(folders: Iterable[str | Path]) -> Selection:
    """Each folder is a run, holds runs, or is a sweep, which stands for its own seeds alone."""
    chosen: dict[Run, set[int]] = {}
    for name in folders:
        folder = Path(name).expanduser()
        found = list(_swept(folder) if is_sweep(folder) else _stored(folder))
        if not found:
            raise UserError(f"{folder} holds no runs")
        for run, seeds in found:
            chosen.setdefault(Run(run.path.resolve()), set()).update(seeds)
    return {run: sorted(seeds) for run, seeds in chosen.items()}


def output_folder(run: Run, kind: str) -> Path:
    """In the results folder that holds the run, or else in the working folder."""
    runs = run.path.parent
    return (runs.parent if runs.name == "runs" else Path.cwd()) / kind


def _stored(folder: Path) -> Iterator[tuple[Run, Iterable[int]]]:
    return ((run, run.seeds()) for run in find_runs(folder))


def _swept(folder: Path) -> Iterator[tuple[Run, Iterable[int]]]:
    asked: dict[str, set[str]] = {}
    for row in read_summary(folder):
        if row["run"]:
            asked.setdefault(row["run"], set()).add(row["seed"])
    for path, seeds in asked.items():
        beside = folder.resolve().parent.parent / "runs" / Path(path).name  # if the folder moved
        for run in find_runs(beside if beside.is_dir() else path):
            yield run, [seed for seed in run.seeds() if str(seed) in seeds]
