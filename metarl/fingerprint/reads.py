"""What outside code reads while it runs: files, folders, environment variables and modules.

Each is an entry such as `{"file data/costs.txt": digest}`, which `current` can work out again.
"""

import hashlib
import importlib
import importlib.util
import logging
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any

from metarl.fingerprint import code_digests
from metarl.fingerprint.origin import is_installed, is_outside, package_of
from metarl.fingerprint.settled import own_changes, remember
from metarl.fingerprint.sources import digest, parse
from metarl.fingerprint.values import Snapshot

Entries = dict[str, str]
Namespace = Mapping[str, Any]

MOST_WRITTEN = 64  # an env may write a new file for each episode
_SKIPPED = ("/proc/", "/sys/", "/dev/", str(Path(__file__).parents[1]) + os.sep)
_ENVIRON_MODULES = {"os", "collections.abc", "_collections_abc", "posixpath", "ntpath"}
_bootstrap: Any = importlib.import_module("importlib._bootstrap")
_watches: list["Watch"] = []
_written: set[str] = set()
_assigned: dict[str, tuple[str, str]] = {}  # variables that outside code set: now, and before
_lasting: dict[int, tuple[Namespace, Entries]] = {}  # what a module may have kept from its reads


class Watch:
    """`entries` has what was read so far. `sink` is told of each as it comes."""

    def __init__(self, sink: Callable[[Entries], None] | None) -> None:
        self.entries: Entries = {}
        self.modules: list[object] = []  # those asked of importlib
        self._sink, self._busy, self._writes, self._folder = sink, False, 0, Path.cwd()
        self._readers: dict[int, tuple[Namespace, Snapshot, Entries]] = {}

    def note(self, kind: str, name: str, readers: list[Namespace], value: str = "") -> None:
        if kind != "variable" and not Path(name).is_absolute():
            name = os.path.relpath(name, self._folder)
        self._writes += kind == "written"
        key = f"{kind} {name}"
        if key not in self.entries and (kind != "written" or self._writes <= MOST_WRITTEN):
            self.entries[key] = value or current(kind, name, self._folder)
            if self._sink:
                self._sink({key: self.entries[key]})
        for namespace in readers if key in self.entries else ():
            if id(namespace) not in self._readers:
                self._readers[id(namespace)] = namespace, _state(namespace), {}
            self._readers[id(namespace)][2][key] = self.entries[key]

    def close(self) -> None:
        """A module that changed after a read may have kept it, and need never read it again."""
        for namespace, before, entries in self._readers.values():
            kept = _lasting.setdefault(id(namespace), (namespace, {}))[1]
            changed = bool(_state(namespace).differences(before))
            kept |= {key: value for key, value in entries.items() if changed or key in kept}


@contextmanager
def watching(sink: Callable[[Entries], None] | None = None) -> Iterator[Watch]:
    _install()
    watch = Watch(sink)
    defaults = type(os.environ), _bootstrap._gcd_import
    _watches.append(watch)
    os.environ.__class__, _bootstrap._gcd_import = _Environ, _import
    try:
        with own_changes():
            yield watch
    finally:
        os.environ.__class__, _bootstrap._gcd_import = defaults
        _watches.remove(watch)
        watch.close()


def lasting(namespaces: Iterable[Namespace]) -> Entries:
    """What these modules read earlier in this process, and may still hold."""
    kept = [_lasting[id(each)][1] for each in namespaces if id(each) in _lasting]
    return {key: value for entries in kept for key, value in entries.items()}


def named_files(texts: Iterable[str], folders: Iterable[Path]) -> Entries:
    """A library may open a file without Python's knowing, so any text that names one counts."""
    names = {text for text in texts if len(text) < 1000 and ("." in text or os.sep in text)}
    paths = names | {str(folder / name) for folder in folders for name in names}
    files = (path for path in sorted(paths) if os.path.isfile(path) and _is_users(path))  # noqa: PTH113
    logs = _log_files()
    inputs = (path for path in files if not (path.endswith(".py") or Path(path).resolve() in logs))
    return {f"named {path}": current("named", path) for path in inputs}


def _log_files() -> set[Path]:
    """A script may have opened these before anything was watched."""
    loggers = logging.root, *logging.root.manager.loggerDict.values()
    handlers = (each for logger in loggers for each in getattr(logger, "handlers", ()))
    return {Path(h.baseFilename).resolve() for h in handlers if isinstance(h, logging.FileHandler)}


def current(kind: str, name: str, folder: Path = Path()) -> str:
    if kind == "variable":
        value = os.environ.get(name)
        assigned, before = _assigned.get(name, ("", ""))
        return before if before and value == assigned else digest(repr(value))[:16]
    path = folder / name
    with suppress(OSError, ValueError):
        if kind == "folder":
            return digest(repr(sorted({each.name for each in path.iterdir()} - {"__pycache__"})))
        if kind != "written" and path.is_file():
            if path.suffix == ".py":
                return parse(path.read_bytes(), "").digest
            status = path.stat()
            settled = time.time() - status.st_ctime > 2  # a clock's tick may hide an edit
            hashed = _file_digest if settled else _file_digest.__wrapped__
            return hashed(path.absolute(), status.st_ino, status.st_size, status.st_ctime_ns)
    return "none"


@cache
def _file_digest(path: Path, *version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _state(namespace: Namespace) -> Snapshot:
    return Snapshot([], moving=True, namespace=namespace)


def _is_users(path: str) -> bool:
    path = os.path.abspath(path)  # noqa: PTH100
    return not (is_installed(path) or path.startswith(_SKIPPED) or "__pycache__" in path)


def _readers(frame: FrameType | None) -> list[Namespace]:
    """The outside modules that this frame works for. A library's own start-up works for none."""
    readers: list[Namespace] = []
    while frame and package_of(frame.f_globals) != "metarl":
        if is_outside(frame.f_globals):
            readers.append(frame.f_globals)
        elif frame.f_code.co_name == "<module>":
            break
        frame = frame.f_back
    return readers


@contextmanager
def _noting() -> Iterator[Watch]:
    """Noting a read takes reads of its own."""
    watch = _watches[-1]
    watch._busy = True
    try:
        yield watch
    finally:
        watch._busy = False


def _listening() -> bool:
    return bool(_watches) and not _watches[-1]._busy


@cache
def _install() -> None:
    events = {"open", "os.listdir", "os.scandir", "sqlite3.connect"}

    def hook(event: str, args: tuple[Any, ...]) -> None:
        if event in events and _listening():
            with _noting() as watch:
                _on_event(watch, event, args, sys._getframe().f_back)

    sys.addaudithook(hook)


def _on_event(watch: Watch, event: str, args: tuple[Any, ...], frame: FrameType | None) -> None:
    target = "." if args[0] is None else args[0]
    if not (isinstance(target, str | bytes | os.PathLike) and (readers := _readers(frame))):
        return
    name = os.fsdecode(target)
    if name.endswith(".pyc"):
        with suppress(ValueError):
            name = importlib.util.source_from_cache(name)
    if not _is_users(name):
        return
    whole = os.path.abspath(name)  # noqa: PTH100
    if event.startswith("os."):
        if frame and package_of(frame.f_globals) not in ("importlib", "_frozen_importlib_external"):
            watch.note("folder", name, readers)
    elif event == "open" and args[2] & (os.O_TRUNC | os.O_APPEND | os.O_CREAT):
        _written.add(whole)  # what it reads back from there is its own work
        watch.note("written", name, readers)
    elif whole not in _written:
        watch.note("file", name, readers)


_plain_import = _bootstrap._gcd_import


def _import(*args: Any) -> Any:
    """`importlib.import_module` opens no file for a module that is already loaded."""
    module = _plain_import(*args)
    readers = _listening() and _readers(sys._getframe(1))
    if readers and is_outside(getattr(module, "__dict__", {"__name__": "builtins"})):
        with _noting() as watch:
            if module not in watch.modules:
                watch.modules.append(module)
                remember([module])
                for name, value in code_digests([module]).items():
                    path = getattr(sys.modules.get(name), "__file__", None)
                    if path and _is_users(path):
                        watch.note("file", path, readers, value)
    return module


_Plain: Any = type(os.environ)


class _Environ(_Plain):
    """Python raises no audit event when a variable is read."""

    def __getitem__(self, name: str) -> str:
        if readers := _direct_readers():
            with _noting() as watch:
                watch.note("variable", name, readers)
        return super().__getitem__(name)

    def __setitem__(self, name: str, value: str) -> None:
        if _direct_readers():
            _assigned[name] = value, current("variable", name)
        super().__setitem__(name, value)


def _direct_readers() -> list[Namespace]:
    """Libraries read many variables that decide nothing, and a copy is for another process."""
    frame: Any = sys._getframe(2)
    while frame and frame.f_globals.get("__name__") in _ENVIRON_MODULES:
        frame = None if frame.f_code.co_name == "copy" else frame.f_back
    return _readers(frame) if frame and _listening() and is_outside(frame.f_globals) else []
