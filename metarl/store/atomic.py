"""Files and folders that appear whole or not at all, after a power cut too."""

import ctypes
import os
import shutil
import sys
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

FEW = 8


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yields a path to write to, which replaces `path` on success."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = _draft(path, path.parent)
    try:
        with _naming(path, draft):
            yield draft
            sync([draft])
            draft.replace(path)
    finally:
        remove(draft)


def whole_folders(folders: Mapping[Path, Callable[[Path], None]], drafts: Path) -> None:
    """Each function fills a draft, which becomes its folder unless another process was first."""
    drafts.mkdir(parents=True, exist_ok=True)
    filled = {path: _draft(path, drafts) for path in folders}
    try:
        for path, draft in filled.items():
            with _naming(path, draft):
                draft.mkdir()
                folders[path](draft)
        sync(list(filled.values()))
        for path, draft in filled.items():
            try:
                draft.rename(path)
            except OSError:
                if not path.is_dir():
                    raise
    finally:
        for draft in filter(Path.exists, filled.values()):
            remove(draft)
    for parent in {path.parent for path in folders}:
        _fsync(parent)  # the checkpoint that these replace is about to go


def sync(paths: Sequence[Path]) -> None:
    """Wait until these files, and the files in these folders, are on the disk."""
    if len(paths) > FEW and sys.platform == "linux":  # an fsync outlasts a maze's seed
        with _opened(paths[0].parent) as descriptor:
            if ctypes.CDLL(None).syncfs(descriptor) == 0:
                return
    for path in paths:
        for each in (*path.iterdir(), path) if path.is_dir() else (path,):
            _fsync(each)


def remove(path: Path) -> None:
    """Of a file or folder that is only clutter, so that failing is no error."""
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()


def discard(path: Path) -> None:
    """A folder loses its name first, so that no reader finds half of it."""
    with suppress(FileNotFoundError):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path.rename(_draft(path, path.parent)))
        else:
            path.unlink()


def _draft(path: Path, folder: Path) -> Path:
    return folder / f".draft-{uuid.uuid4().hex[:12]}-{path.name}"


@contextmanager
def _naming(path: Path, draft: Path) -> Iterator[None]:
    """A failed write names no file, or else the draft, which the user will never see."""
    try:
        yield
    except OSError as error:
        if error.errno and str(error.filename or draft).startswith(str(draft)):
            raise OSError(error.errno, os.strerror(error.errno), str(path)) from None
        raise


def _fsync(path: Path) -> None:
    with _opened(path) as descriptor:
        os.fsync(descriptor)


@contextmanager
def _opened(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
