"""What the store knows of a run's unfinished seeds. It is all in the run's `.unfinished/`:

    lock             byte n is locked while some process trains seed n
    request-<id>     the seeds that a command set out to train
    checkpoint-<n>   a line of JSON that names some seeds, the first being n, then a signed pickle
    rows-<n>         such a line, then a zip of each seed's CSV files so far
    failure-<n>      why some seeds failed

Whoever writes or removes a checkpoint or a seed's draft holds the locks of its seeds.
"""

import fcntl
import json
import os
import re
import traceback
import uuid
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from metarl.errors import UserError, one_line
from metarl.store import signed
from metarl.store.atomic import remove, whole_file
from metarl.store.checksums import Damage, tell
from metarl.store.run import SeedFolders

_DRAFT = re.compile(r"\.draft-\w+-(?:seed_|checkpoint-|rows-)(\d+)")
_FIELDS: dict[str, dict[str, type]] = {
    "request": {},
    "checkpoint": {"fraction": float},
    "rows": {"fraction": float},
    "failure": {"cause": str},
}
_MENDING = 2**32  # the byte of the lock after the last seed's


class Checkpoint(NamedTuple):
    path: Path
    seeds: list[int]
    fraction: float

    def load(self) -> Any:
        with self.path.open("rb") as file:
            return signed.load(file, _context(self.path, file.readline()))


class Failure(NamedTuple):
    path: Path
    seeds: list[int]
    cause: str


class Unfinished:
    def __init__(self, run: SeedFolders) -> None:
        self.run, self.path, self.aside = run, run.path / ".unfinished", run.path / "damaged"

    def among(self, seeds: Iterable[int]) -> list[int]:
        return [seed for seed in seeds if not self.run.seed_path(seed).exists()]

    @contextmanager
    def claim(self, seeds: Sequence[int]) -> Iterator[bool]:
        """Whether this process now holds all the seeds. The locks die with it."""
        with self._lock() as file:
            held = True
            try:
                for seed in seeds:
                    fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, seed)
            except (BlockingIOError, PermissionError):  # POSIX allows either
                held = False
            except OSError as error:
                raise OSError(error.errno, f"cannot lock: {error.strerror}", file.name) from None
            yield held

    @contextmanager
    def mending(self) -> Iterator[None]:
        """Keeps other processes from mending the run's own files at the same time."""
        with self._lock() as file:
            fcntl.lockf(file, fcntl.LOCK_EX, 1, _MENDING)
            yield

    def set_aside(self, path: Path) -> None:
        """Move a damaged file or folder out of the way. It may still be of use to its owner."""
        unlinked(self.aside).mkdir(exist_ok=True)
        with suppress(FileNotFoundError):
            path.rename(self.aside / f"{uuid.uuid4().hex[:6]}-{path.name}")

    def running(self, seeds: Iterable[int]) -> list[int]:
        """Those of the seeds that another process holds."""
        held: list[int] = []
        if not (self.path / "lock").is_file():
            return held
        with (self.path / "lock").open("rb", buffering=0) as file:
            for seed in seeds:
                file.seek(seed)
                try:
                    os.lockf(file.fileno(), os.F_TEST, 1)
                except (BlockingIOError, PermissionError):
                    held.append(seed)
        return held

    def busy(self) -> bool:
        """Whether another process holds any seed."""
        if (self.path / "lock").is_file():
            with (self.path / "lock").open("rb", buffering=0) as file:
                try:
                    os.lockf(file.fileno(), os.F_TEST, 0)
                except (BlockingIOError, PermissionError):
                    return True
        return False

    def request(self, seeds: Sequence[int]) -> None:
        """Note that the seeds are to be trained, which supersedes their failures."""
        self._write(f"request-{zlib.crc32(str(seeds).encode()):08x}", {"seeds": seeds})
        again = set(seeds)
        for path, note in self._notes("failure"):
            if left := [seed for seed in note["seeds"] if seed not in again]:
                self._write(path.name, note | {"seeds": left})
            else:
                remove(path)

    def requested(self) -> set[int]:
        return {seed for _, note in self._notes("request") for seed in note["seeds"]}

    def save(self, seeds: Sequence[int], fraction: float, state: object) -> None:
        path = self.path / f"checkpoint-{seeds[0]}"
        header = _header(seeds, fraction)
        with whole_file(path) as draft, draft.open("wb") as file:
            file.write(header)
            signed.dump(state, file, _context(path, header))

    def checkpoints(self) -> list[Checkpoint]:
        return [Checkpoint(path, **note) for path, note in self._notes("checkpoint")]

    def save_rows(self, seeds: Sequence[int], fraction: float, rows: bytes) -> None:
        with whole_file(self.path / f"rows-{seeds[0]}") as draft, draft.open("wb") as file:
            file.writelines([_header(seeds, fraction), rows])

    def rows_so_far(self) -> list[tuple[Path, list[int]]]:
        """Each file and its seeds, the furthest first."""
        notes = sorted(self._notes("rows"), key=lambda pair: -pair[1]["fraction"])
        return [(path, note["seeds"]) for path, note in notes]

    def fail(self, seeds: Sequence[int], error: BaseException) -> None:
        note = {"seeds": seeds, "cause": one_line(error)}
        with suppress(OSError):  # the disk may be the cause, and the command reports it anyway
            self._write(f"failure-{seeds[0]}", note, "".join(traceback.format_exception(error)))

    def failures(self) -> list[Failure]:
        return [Failure(path, **note) for path, note in self._notes("failure")]

    def drop_drafts(self, claimed: Sequence[int]) -> None:
        """Remove what a killed process was writing."""
        for path in self.path.glob(".draft-*"):
            if (match := _DRAFT.fullmatch(path.name)) and int(match[1]) in claimed:
                remove(path)

    def tidy(self) -> None:
        """Remove whatever concerns finished seeds alone."""
        for path, note in self._notes(*_FIELDS):
            if all(self.run.seed_path(seed).exists() for seed in note["seeds"]):
                remove(path)

    def damage(self) -> list[Damage]:
        paths = [path for path in self._paths(*_FIELDS) if not _note(path)]
        return [Damage(path, "it is cut or altered") for path in paths if os.path.lexists(path)]

    def clear_damaged_notes(self) -> None:
        unlinked(self.path)
        tell(damage := self.damage(), f"it is moved to {self.aside}")
        for each in damage:
            self.set_aside(each.path)

    def _lock(self) -> BinaryIO:
        unlinked(self.path).mkdir(parents=True, exist_ok=True)
        return unlinked(self.path / "lock").open("a+b", buffering=0)

    def _write(self, name: str, note: dict[str, Any], details: str = "") -> None:
        with whole_file(unlinked(self.path) / name) as draft:
            draft.write_text(f"{json.dumps(note)}\n{details}", "utf-8", "backslashreplace")

    def _notes(self, *kinds: str) -> Iterator[tuple[Path, dict[str, Any]]]:
        return ((path, note) for path in self._paths(*kinds) if (note := _note(path)))

    def _paths(self, *kinds: str) -> list[Path]:
        return [path for path in sorted(self.path.glob("*-*")) if _kind(path) in kinds]


def _header(seeds: Sequence[int], fraction: float) -> bytes:
    return json.dumps({"seeds": seeds, "fraction": float(fraction)}).encode() + b"\n"


def _kind(path: Path) -> str:
    return path.name.partition("-")[0]


def _note(path: Path) -> dict[str, Any] | None:
    """None if it is damaged, or if its owner has just removed it."""
    if not path.is_file():
        return None
    with suppress(FileNotFoundError, ValueError, AttributeError), path.open("rb") as file:
        note = json.loads(file.readline())
        fields = {name: type(value) for name, value in note.items()}
        seeds = note["seeds"] if fields == {"seeds": list} | _FIELDS[_kind(path)] else []
        if seeds and all(type(seed) is int and 0 <= seed < _MENDING for seed in seeds):
            return note
    return None


def _context(checkpoint: Path, header: bytes) -> bytes:
    """A checkpoint is good only for its own run and seeds."""
    return os.fsencode(checkpoint.parents[1].name) + b"/" + header


def unlinked(path: Path) -> Path:
    if path.is_symlink():
        raise UserError(f"{path} is a link, and metarl writes through none within a run; remove it")
    return path
