"""Compiled kernels on disk: a file each, named for all that went into it.

Numba's own cache misses edits to callees, compiles again after a comment, and trusts its files.
"""

import hashlib
import os
import pickle
import sys
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
import platformdirs
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.registry import cpu_target
from numba.core.serialize import dumps


def cache_folder() -> Path:
    return Path(os.environ.get("METARL_CACHE_DIR") or platformdirs.user_cache_dir("metarl"))


def machine() -> tuple[str, ...]:
    """The system, the processor and its features, as the compiler sees them."""
    return cpu_target.target_context.codegen().magic_tuple()


def toolchain() -> tuple[str, ...]:
    return (*machine(), numba.__version__, llvmlite.__version__, sys.version)


class KernelFile(NullCache):
    """Takes the place of a dispatcher's cache. The file starts with a checksum of the rest."""

    def __init__(self, name: str) -> None:
        self._path = cache_folder() / "kernels" / f"{name}.bin"

    def load_overload(self, sig: Any, target_context: Any) -> CompileResult | None:
        with suppress(OSError):
            data = self._path.read_bytes()
            if data[:32] == hashlib.sha256(data[32:]).digest():
                target_context.refresh()
                return CompileResult._rebuild(target_context, *pickle.loads(data[32:]))
        _announce_compiling()
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals or not all(each.can_cache for each in cres.lifted):
            return  # it holds addresses in this process
        data, draft = dumps(cres._reduce()), self._path.with_suffix(f".{uuid.uuid4().hex}")
        with suppress(OSError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            try:
                draft.write_bytes(hashlib.sha256(data).digest() + data)
                draft.replace(self._path)
            finally:
                draft.unlink(missing_ok=True)


@cache
def _announce_compiling() -> None:
    start = "\r\x1b[K" if sys.stderr.isatty() else ""
    print(f"{start}Compiling for this machine; later runs skip this.", file=sys.stderr, flush=True)
