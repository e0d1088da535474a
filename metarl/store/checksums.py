"""A folder's SHA256SUMS, as `sha256sum` writes and checks it, and the damage that it reveals."""

import codecs
import os
import re
import stat
import sys
from collections.abc import Collection, Mapping, Sequence
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from metarl.errors import UserError

SUMS = "SHA256SUMS"
DAMAGE_SHOWN = 5
_LINE = re.compile(r"^([0-9a-f]{64})  (\w[^/\n]*)\n", re.MULTILINE)


class Damage(NamedTuple):
    path: Path
    fault: str

    def __str__(self) -> str:
        return f"{self.path} is damaged: {self.fault}"


class Damaged(UserError):
    """Raised with a Damage."""


def sums_of(files: Mapping[str, bytes], owner: str = "") -> bytes:
    """`owner` is a comment that ties the folder to its place, so that a stray copy is noticed."""
    lines = [f"{sha256(data).hexdigest()}  {name}\n" for name, data in sorted(files.items())]
    return (f"# {owner}\n" * bool(owner) + "".join(lines)).encode()


class Sums:
    """Reads the files of a folder. Whatever is not as it was written raises Damaged."""

    def __init__(self, folder: Path, owner: str = "") -> None:
        text = as_written(read(folder, SUMS)).decode(errors="replace")
        self.folder, self.digests = folder, {name: sum_ for sum_, name in _LINE.findall(text)}
        if not self.digests or len(self.digests) != text.count("\n") - bool(owner):
            raise Damaged(Damage(folder / SUMS, "it is cut or altered"))
        if owner and not text.startswith(f"# {owner}\n"):
            raise Damaged(Damage(folder / SUMS, "it is that of another seed or run"))

    def read(self, name: str) -> bytes:
        data = read(self.folder, name)
        if name not in self.digests:
            raise Damaged(Damage(self.folder / SUMS, f"it does not list {name}"))
        if sha256(data).hexdigest() != self.digests[name]:
            data = as_written(data)
            if sha256(data).hexdigest() != self.digests[name]:
                fault = "it is cut or altered" if data else "it is empty"
                raise Damaged(Damage(self.folder / name, fault))
        return data

    def check(self, needed: Collection[str], optional: Collection[str]) -> None:
        present = (name for name in optional if os.path.lexists(f"{self.folder}/{name}"))
        for name in dict.fromkeys([*needed, *self.digests, *present]):
            self.read(name)


def read(folder: Path, name: str) -> bytes:
    """Of a plain file alone: a pipe or a link to a device would never end."""
    path = f"{folder}/{name}"  # pathlib is too slow for ten thousand seeds
    try:
        if stat.S_ISREG(os.stat(path).st_mode):  # noqa: PTH116
            with open(path, "rb", buffering=0) as file:  # noqa: PTH123
                return file.readall()
        fault = "it is not a plain file"
    except (FileNotFoundError, NotADirectoryError):
        fault = "it is missing"
    raise Damaged(Damage(Path(path), fault))


def as_written(data: bytes) -> bytes:
    """Text as it was before an editor, or git on Windows, saved it again."""
    return data.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")


def tell(damage: Sequence[Damage], outcome: str) -> None:
    for each in damage[:DAMAGE_SHOWN]:
        print(f"{each}; {outcome}", file=sys.stderr)
    if more := len(damage[DAMAGE_SHOWN:]):
        print(f"The same goes for {more:,} more.", file=sys.stderr)
