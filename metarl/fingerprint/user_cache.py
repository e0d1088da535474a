"""Files in the user's cache, which is safe to delete. Each starts with a checksum of the rest."""

import hashlib
import os
import uuid
from contextlib import suppress
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    return Path(os.environ.get("METARL_CACHE_DIR") or platformdirs.user_cache_dir("metarl"))


def load(name: str) -> bytes | None:
    """None if it is missing or damaged."""
    with suppress(OSError):
        data = (cache_folder() / name).read_bytes()
        if data[:32] == hashlib.sha256(data[32:]).digest():
            return data[32:]
    return None


def save(name: str, data: bytes) -> None:
    """A cache that cannot be written is no error."""
    path = cache_folder() / name
    draft = path.with_suffix(f".{uuid.uuid4().hex}")
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(hashlib.sha256(data).digest() + data)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
