"""What a run or a stage was trained on, beyond its settings and the text of its code.

`inputs.json` has what was known at the start, and `inputs/` a note for each later read. A note
holds digests, and nothing is imported or run to check one.
"""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from metarl.execution.probe import same_outcome
from metarl.fingerprint import digest
from metarl.fingerprint.reads import Entries, current
from metarl.store.atomic import whole_file
from metarl.store.unfinished import unlinked

FIRST, LATER = "inputs.json", "inputs"
_PATHS = ("file", "folder", "kept", "named")


class Note(NamedTuple):
    home: str  # the folder of the user's code
    entries: Entries

    @property
    def text(self) -> str:
        return json.dumps({"checksum": digest(json.dumps(self)), **self._asdict()}, indent=1)


class Ledger:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def add(self, note: Note) -> None:
        if note.entries:
            self._write(f"{digest(note.text)[:16]}.json", note.text.encode())

    def inherit(self, stage: "Ledger") -> None:
        """Its notes are copied as they are, so that a damaged one still shows."""
        for path in stage._later():
            self._write(path.name, path.read_bytes() if path.is_file() else b"")

    def _write(self, name: str, data: bytes) -> None:
        if not (path := unlinked(self.folder / LATER) / name).exists():
            with whole_file(path) as draft:
                draft.write_bytes(data)

    def _later(self) -> list[Path]:
        return sorted((self.folder / LATER).glob("[!.]*.json"))

    def changes(self, now: Note) -> list[str]:
        """What is not as it was, in words. A damaged ledger counts as a change."""
        if not now.entries and not (self.folder / FIRST).exists():
            return []
        try:
            notes = [_read(path) for path in (self.folder / FIRST, *self._later())]
        except (OSError, ValueError):
            return ["the record of its inputs"]
        keys = set(_changed(notes, now))
        return sorted(set(map(_in_words, keys - {"probe"} or keys)))


def _read(path: Path) -> Note:
    text = path.read_text(encoding="utf-8") if path.is_file() else ""
    match json.loads(text):
        case {"home": str(home), "entries": dict(entries)} if Note(home, entries).text == text:
            return Note(home, entries)
    raise ValueError(f"{path} is damaged")


def _changed(notes: list[Note], now: Note) -> Iterator[str]:
    then = {key: value for note in notes for key, value in note.entries.items()}
    written = {
        path
        for note in (*notes, now)
        for key in note.entries
        if key.startswith("written ")
        for path in _places(key.partition(" ")[2], note.home, now.home)
    }
    for note in notes:
        for key, value in note.entries.items():
            kind, _, name = key.partition(" ")
            if kind in _PATHS:
                places = _places(name, note.home, now.home)
                found = {current(kind, str(path)) for path in places} - {"none"} or {"none"}
                same = found == {value} or (kind == "named" and not written.isdisjoint(places))
            elif kind == "variable":
                same = current(kind, name) == value
            elif kind == "probe":
                same = same_outcome(value, now.entries.get(key, ""))
            else:  # which seeds start, and which modules importlib loads, may vary
                same = now.entries.get(key, None if kind == "value" else value) == value
            if not same:
                yield key
    known = set(then.values())
    for key, value in now.entries.items():
        kind, _, name = key.partition(" ")
        is_new = (
            kind in ("file", "named") and not name.endswith(".py") and value not in known | {"none"}
        )
        if (kind == "value" and key not in then) or (
            is_new and Path(name).absolute() not in written
        ):
            yield key


def _places(name: str, home_then: str, home_now: str) -> set[Path]:
    """In a project that has moved, a path may have moved with the code or stayed."""
    moved = Path(home_now, os.path.relpath(name, home_then)) if Path(name).is_absolute() else name
    same_home = home_then == home_now
    return {Path(name).absolute(), Path(name if same_home else os.path.normpath(moved)).absolute()}


def _in_words(key: str) -> str:
    kind, _, name = key.partition(" ")
    words = {
        "probe": "the outcome of a short trial",
        "variable": f"${name}",
        "start": f"the weights that seed {name} starts from",
    }
    return words.get(kind, name)
