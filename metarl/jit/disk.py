"""Compiled kernels on disk: a file each, named for all that went into it.

Numba's own cache misses edits to callees, compiles again after a comment, and trusts its files.
"""

import pickle
import sys
from functools import cache
from typing import Any

import llvmlite
import numba
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.registry import cpu_target
from numba.core.serialize import dumps

from metarl.fingerprint.user_cache import load, save


def machine() -> tuple[str, ...]:
    """The system, the processor and its features, as the compiler sees them."""
    return cpu_target.target_context.codegen().magic_tuple()


def toolchain() -> tuple[str, ...]:
    return (*machine(), numba.__version__, llvmlite.__version__, sys.version)


class KernelFile(NullCache):
    """Takes the place of a dispatcher's cache."""

    def __init__(self, name: str) -> None:
        self._name = f"kernels/{name}.bin"

    def load_overload(self, sig: Any, target_context: Any) -> CompileResult | None:
        if data := load(self._name):
            target_context.refresh()
            return CompileResult._rebuild(target_context, *pickle.loads(data))
        _announce_compiling()
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        # Any other holds addresses in this process.
        if not cres.library.has_dynamic_globals and all(each.can_cache for each in cres.lifted):
            save(self._name, dumps(cres._reduce()))


@cache
def _announce_compiling() -> None:
    start = "\r\x1b[K" if sys.stderr.isatty() else ""
    print(f"{start}Compiling for this machine; later runs skip this.", file=sys.stderr, flush=True)
