"""Pickles that only the user who wrote them can load, since loading a stranger's runs their code.

Each ends with an HMAC under a secret in the user's home folder, which a cluster's nodes share.
"""

import hmac
import os
import pickle
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any, BinaryIO

import platformdirs

from metarl.errors import UserError

SIZE = 32  # of the secret, and of a signature


def dump(value: object, file: BinaryIO, context: bytes) -> None:
    """`context` is signed too, so that the pickle is of no use in any other."""
    signature = hmac.new(secret(), context, "sha256")

    def write(data: bytes) -> None:
        signature.update(data)
        file.write(data)

    pickle.dump(value, SimpleNamespace(write=write), protocol=5)
    file.write(signature.digest())


def load(file: BinaryIO, context: bytes) -> Any:
    data = memoryview(file.read())  # once, lest it change after the check
    signature = hmac.new(secret(), context, "sha256")
    signature.update(data[:-SIZE])
    if not hmac.compare_digest(signature.digest(), data[-SIZE:]):
        raise UserError("it is damaged, or another user or installation wrote it")
    return pickle.loads(data[:-SIZE])


def secret() -> bytes:
    path = Path(platformdirs.user_state_dir("metarl")) / "secret"
    try:
        if path.exists() and path.stat().st_size != SIZE:  # a short one could be guessed
            path.unlink(missing_ok=True)
        if not path.exists():
            _make_secret(path)
        return path.read_bytes()
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}; XDG_STATE_HOME moves it") from None


def _make_secret(path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, buffering=0) as draft:  # mode 600
        draft.write(secrets.token_bytes(SIZE))
        os.fsync(draft.fileno())
        with suppress(FileExistsError):  # another process was first, and all use its secret
            os.link(draft.name, path)
