"""What a results folder and the user's cache hold that nothing needs any more."""

import json
import os
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from metarl.errors import UserError
from metarl.fingerprint import changed_since
from metarl.fingerprint.user_cache import cache_folder
from metarl.store.atomic import discard
from metarl.store.latest import is_marked
from metarl.store.run import Run, SeedFolders, all_runs
from metarl.store.stage import stage_of
from metarl.store.status import Status, status_of
from metarl.store.unfinished import Unfinished

KINDS = SUPERSEDED, LEFTOVERS, KERNELS = "superseded", "leftovers", "kernels"
IDLE_DAYS, UNUSED_DAYS = 7, 30  # a job may wait for days in a cluster's queue, holding no lock
_READS = ("file ", "folder ", "named ", "variable ", "start ")


class Clutter(NamedTuple):
    kind: str
    place: Path
    why: str
    files: Sequence[Path] = ()  # where only some of the place is to go

    @property
    def size(self) -> int:
        return sum(stat.st_size for path in self.files or [self.place] for stat in _stats(path))

    def remove(self) -> None:
        for path in self.files or [self.place]:
            discard(path)


def find_clutter(results: Path, kinds: Sequence[str]) -> list[Clutter]:
    """What can go if just these kinds do: a run that stays keeps whatever it needs."""
    if not (results / "runs").is_dir():
        raise UserError(f"{results} is not a results folder, which has runs/ in it")
    statuses = [status_of(run) for run in all_runs(results / "runs")]
    found = [*_superseded(statuses), *_dead(statuses)]
    going = {each.place.name: each for each in found if each.kind in kinds}
    going = {name: each for name, each in going.items() if not each.place.is_symlink()}
    runs, needed = [status.run for status in statuses], _shown_in_figures(results)
    while True:
        staying = [run for run in runs if run.path.name not in going and not run.damage]
        needed |= {Path(str(run.config["meta"].get("run"))).name for run in staying}
        if needed.isdisjoint(going):
            break
        going = {name: each for name, each in going.items() if name not in needed}
    clutter = list(going.values())
    if LEFTOVERS in kinds:
        clutter += _strays([status for status in statuses if status.run.path.name not in going])
        if len(staying) + len(going) == len(runs):  # a damaged run cannot name its stage
            clutter += _stages(results, staying, [Run(each.place) for each in going.values()])
    return clutter + list(_kernels() if KERNELS in kinds else ())


def _superseded(statuses: Sequence[Status]) -> Iterator[Clutter]:
    alike = defaultdict(list)
    for status in statuses:
        if status.finished:
            alike[status.run.provenance["settings_id"]].append(status)
    for group in alike.values():
        tries = Counter(map(_code, group))  # several from one code had different inputs
        for old in group:
            newer = (each.run for each in group if _replaces(each, old))
            if tries[_code(old)] == 1 and _is_at_rest(old) and (new := next(newer, None)):
                why = f"{new.path.name} has the same settings and seeds, from newer code"
                yield Clutter(SUPERSEDED, old.run.path, why)


def _code(status: Status) -> str:
    return status.run.provenance["code_id"].partition("-")[0]


def _replaces(new: Status, old: Status) -> bool:
    """Not if it read other data, nor if the older code is installed again."""
    return (
        old.run.provenance["created"] < new.run.provenance["created"]
        and not is_marked(old.run)
        and set(old.finished) <= set(new.finished)
        and bool(changed_since(old.run.provenance) or _same_metarl(old.run, new.run))
        and _reads(old.run) == _reads(new.run)
    )


def _same_metarl(old: Run, new: Run) -> bool:
    """Then it is the user's own code that changed."""
    return not changed_since(new.provenance) and all(
        new.provenance["modules"].get(name, digest) == digest
        for name, digest in old.provenance["modules"].items()
        if name.startswith("metarl.")
    )


def _reads(run: Run) -> object:
    """The digests of the data that the user's code read. Unreadable ones equal no others."""
    try:
        paths = [*run.path.glob("inputs.json"), *run.path.glob("inputs/[!.]*.json")]
        entries = [
            pair for path in paths for pair in json.loads(path.read_bytes())["entries"].items()
        ]
        return {pair for pair in entries if pair[0].startswith(_READS) and pair[0][-3:] != ".py"}
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return object()


def _is_at_rest(status: Status) -> bool:
    """Whether no job is training the run, or may be waiting to."""
    if status.damage or Unfinished(status.run).busy():
        return False
    return not status.stopped or (
        bool(changed_since(status.run.provenance)) and _is_idle(status.run.path)
    )


def _dead(statuses: Sequence[Status]) -> Iterator[Clutter]:
    """Runs with no result, and no checkpoint that today's code could carry on from."""
    busy = any(status.running for status in statuses)  # its command has yet to sum up its failures
    for status in statuses:
        run = status.run
        if status.finished or not _is_at_rest(status) or Unfinished(run).aside.exists():
            continue
        if status.saved and not changed_since(run.provenance):
            continue
        if status.failures and not busy:
            yield Clutter(LEFTOVERS, run.path, f"no seed finished: {status.failures[0].cause}")
        elif _is_idle(run.path):
            yield Clutter(LEFTOVERS, run.path, "no seed finished, and it was given up")


def _shown_in_figures(results: Path) -> set[str]:
    """The report needs a figure's runs to tell whether it is out of date."""
    texts = (
        path.read_text("utf-8", "replace")
        for pattern in ("figures/*.json", "variants/*/figures/*.json")
        for path in results.glob(pattern)
        if path.is_file()
    )
    return {word for text in texts for word in text.split('"')}


def _strays(statuses: Sequence[Status]) -> Iterator[Clutter]:
    for status in statuses:
        store = Unfinished(status.run)
        if store.path.is_symlink() or store.aside.is_symlink() or store.busy():
            continue
        if store.aside.exists() and status.state == "finished":
            yield Clutter(LEFTOVERS, store.aside, "damaged files that training has replaced")
        for draft in filter(_is_idle, store.path.glob(".draft-*")):
            yield Clutter(LEFTOVERS, draft, "a killed process was writing it")


def _stages(results: Path, staying: Sequence[Run], going: Sequence[Run]) -> Iterator[Clutter]:
    used, freed = ({s.path.name for s in map(stage_of, runs) if s} for runs in (staying, going))
    if (results / "stages").is_symlink():  # other results folders may share it
        return
    for path in sorted(results.glob("stages/[!.]*/")):
        unused = path.name not in used and (path.name in freed or _is_idle(path))
        if unused and not Unfinished(SeedFolders(path)).busy():
            yield Clutter(LEFTOVERS, path, "meta-training that no remaining run uses")


def _kernels() -> Iterator[Clutter]:
    limit, folder = time.time() - UNUSED_DAYS * 86400, cache_folder()
    for place in (folder / "kernels", folder / "sources"):
        files = [
            path
            for path in place.glob("*")
            if path.is_file() and all(max(s.st_atime, s.st_mtime) < limit for s in _stats(path))
        ]
        if files:
            why = f"{len(files):,} of its files, unused for {UNUSED_DAYS} days"
            yield Clutter(KERNELS, place, why, files)


def _is_idle(path: Path) -> bool:
    return all(stat.st_mtime < time.time() - IDLE_DAYS * 86400 for stat in _stats(path))


def _stats(path: Path) -> Iterator[os.stat_result]:
    for each in (path, *(path.rglob("*") if path.is_dir() and not path.is_symlink() else ())):
        with suppress(FileNotFoundError):
            yield each.lstat()
