"""The values that outside code holds, less the changes that it made itself in earlier runs.

A counter or a cache that training fills is no reason to train again. A script's assignment is.
Nor is a stamp such as `START = time.time()`, which the probe notices if it alters any number.
"""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from pathlib import Path, PurePath
from typing import Any
from uuid import UUID

from metarl.fingerprint.origin import namespace_of
from metarl.fingerprint.sources import source_of
from metarl.fingerprint.values import Snapshot

_roots: dict[object, object] = {}  # the latest outside code under each name
_own_changes: dict[str, tuple[str | None, str | None]] = {}  # a digest now, and what it stands for
_open: list[list[tuple[object, Snapshot]]] = []


def settled_values(roots: Sequence[object]) -> dict[str, str]:
    """A digest for each global, attribute and function that the roots reach."""
    remember(roots)
    found: dict[str, list[str]] = {}
    for root in roots:
        for name, value in _snapshot(root).digests.items():
            if (settled := _settled(f"{_name(root)} {name}", value)) and not _is_stamp(name):
                found.setdefault(name, []).append(settled)
    return {name: " ".join(dict.fromkeys(values)) for name, values in found.items()}


def remember(roots: Iterable[object]) -> None:
    for root in roots:
        if _roots.get(_name(root)) is not root:
            _roots[_name(root)] = root
            for befores in _open:
                befores.append((root, _snapshot(root)))


@contextmanager
def own_changes() -> Iterator[None]:
    """Whatever changes meanwhile was the doing of a run's own code."""
    _open.append([(root, _snapshot(root)) for root in _roots.values()])
    try:
        yield
    finally:
        befores = _open.pop()
        for root, before in befores if not _open else ():
            after = _snapshot(root)
            for name in after.differences(before):
                key = f"{_name(root)} {name}"
                _own_changes[key] = after.digests.get(name), _settled(key, before.digests.get(name))


def home_of(root: object) -> Path:
    """The folder that the root's package is imported from."""
    namespace = namespace_of(root)
    if not namespace.get("__file__"):
        return Path.cwd()
    path = Path(namespace["__file__"]).absolute()
    depth = str(namespace["__name__"]).count(".") + (path.stem == "__init__")
    return path.parents[min(depth, len(path.parents) - 1)]


def _is_stamp(name: str) -> bool:
    parts = name.split(".")
    for cut in (-1, -2):  # a global, or an attribute of a class
        module, rest = ".".join(parts[:cut]), ".".join(parts[cut:])
        if module in sys.modules and (source := source_of(module)) and rest in source.stamps:
            value: Any = sys.modules[module]
            for key in parts[cut:]:
                value = getattr(value, key, None)
            return isinstance(value, float | int | str | PurePath | date | UUID)
    return False


def _settled(key: str, value: str | None) -> str | None:
    now, before = _own_changes.get(key, (value, value))
    return before if now == value else value


def _name(root: object) -> str:
    return f"{namespace_of(root).get('__name__')}.{getattr(root, '__qualname__', '')}"


def _snapshot(root: object) -> Snapshot:
    return Snapshot([root], folder=str(home_of(root)))
