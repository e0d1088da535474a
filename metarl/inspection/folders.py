"""The runs that a user's folders stand for, and where output about them goes."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from metarl.errors import UserError
from metarl.store.checksums import Damage, Damaged, tell
from metarl.store.latest import replaced_among
from metarl.store.partial import Partial
from metarl.store.run import LEFT_OUT, Run, all_runs, find_runs, is_run
from metarl.store.sweeps import is_sweep, read_summary

Selection = dict[Run, list[int]]  # finished seeds, ascending


def select(folders: Sequence[str | Path]) -> Selection:
    """Each folder is a run, holds runs, or is a sweep, which stands for its own seeds alone.

    What is damaged or gone is named and left out.
    """
    chosen: dict[Run, set[int]] = {}
    for name in folders:
        folder = Path(name).expanduser()
        if not is_sweep(folder) and not all_runs(folder):
            raise UserError(f"{folder} holds no runs")
        try:
            for run, seeds in _swept(folder) if is_sweep(folder) else _stored(folder):
                chosen.setdefault(Run(run.path.resolve()), set()).update(seeds)
        except Damaged as error:
            if len(folders) == 1:
                raise
            tell([error.args[0]], "the sweep is left out")
    return {run: sorted(seeds) for run, seeds in chosen.items()}


def unfinished(folders: Sequence[str | Path], chosen: Selection) -> Selection:
    """The further seeds that have rows so far, given what `select` made of the same folders."""
    places = [Path(name).expanduser() for name in folders]
    whole = {run.path.resolve() for f in places if not is_sweep(f) for run in all_runs(f)}
    listed = set()
    for folder in filter(is_sweep, places):
        with suppress(Damaged):  # `select` has named it
            listed |= {(Path(row["run"]).name, row["seed"]) for row in read_summary(folder)}
    found: Selection = {}
    for run in (Partial(each.path) for each in chosen):
        seeds = run.seeds()
        if run.path not in whole:
            seeds = [seed for seed in seeds if (run.path.name, str(seed)) in listed]
        if seeds:
            found[run] = seeds
    return found


def replaced_in(folders: Sequence[str | Path], chosen: Selection) -> set[Run]:
    """The runs that a later one has replaced, but for those given by name or in a sweep."""
    places = [Path(name).expanduser() for name in folders]
    stores = [place for place in places if not (is_sweep(place) or is_run(place))]
    held = [{Run(run.path.resolve()) for run in all_runs(store)} & {*chosen} for store in stores]
    replaced = {run for runs in held for run in replaced_among(runs)}
    return replaced and replaced - {*select([place for place in places if place not in stores])}


def output_folder(run: Run, kind: str) -> Path:
    """In the results folder that holds the run, or else in the working folder."""
    runs = run.path.parent
    return (runs.parent if runs.name == "runs" else Path.cwd()) / kind


def _stored(folder: Path) -> Iterator[tuple[Run, Iterable[int]]]:
    return ((run, run.seeds()) for run in find_runs(folder))


def _swept(folder: Path) -> Iterator[tuple[Run, Iterable[int]]]:
    asked: dict[str, dict[int, str | None]] = {}
    for row in read_summary(folder):
        if row["run"] and row["seed"].isdecimal():
            asked.setdefault(row["run"], {})[int(row["seed"])] = row.get("status")
    gone = []
    for path, statuses in asked.items():
        beside = folder.resolve().parent.parent / "runs" / Path(path).name  # if the folder moved
        place = beside if beside.is_dir() else Path(path)
        if not is_run(place):
            gone.append(place)
            continue
        for run in find_runs(place):
            finished = [run.seed_path(seed) for seed in statuses if statuses[seed] != "failed"]
            gone += [each for each in finished if not each.exists()]
            yield run, run.sound(statuses)
    tell([Damage(each, "the sweep lists it, but it is missing") for each in gone], LEFT_OUT)
