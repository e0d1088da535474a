"""Whose code is whose: metarl's own, an installed library's, or outside code, which is a user's."""

import os
import sys
import sysconfig
from collections.abc import Iterable, Mapping
from types import FunctionType, ModuleType
from typing import Any

_LIBRARY_FOLDERS = tuple(
    sysconfig.get_path(name) + os.sep for name in ("stdlib", "purelib", "platlib")
)
_NEVER_OUTSIDE = {"metarl", "gymnasium", "numba", "numpy", "torch", *sys.stdlib_module_names}
_claimed: set[str] = set()


def claim(parts: Iterable[object]) -> None:
    """A package that supplies part of a run is outside code, even if it is installed."""
    _claimed.update(package_of(namespace_of(part)) for part in parts)


def namespace_of(code: object) -> Mapping[str, Any]:
    """The globals of a module, or of the module that defines a function, class or instance."""
    if isinstance(code, ModuleType):
        return vars(code)
    if isinstance(code, FunctionType):
        return code.__globals__
    name = str((code if isinstance(code, type) else type(code)).__module__)
    return getattr(sys.modules.get(name), "__dict__", {"__name__": name})


def package_of(namespace: Mapping[str, Any]) -> str:
    return str(namespace.get("__name__")).partition(".")[0]


def is_outside(namespace: Mapping[str, Any]) -> bool:
    package = package_of(namespace)
    if package in _NEVER_OUTSIDE or package.startswith("namedtuple_"):
        return False
    if package in _claimed:
        return True
    if path := namespace.get("__file__") or next(iter(namespace.get("__path__", ())), None):
        return not is_installed(str(path))
    return package == "__main__" or package not in sys.modules


def is_installed(path: str) -> bool:
    return path.startswith(_LIBRARY_FOLDERS) or "site-packages" in path or "dist-packages" in path
