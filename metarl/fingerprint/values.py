"""What outside code holds in this process: its bytecode, and every value that it can reach.

A module's text does not show what a script has set since, or what the code changes as it runs.
"""

import dis
import gc
import hashlib
import operator
import random
import sys
from argparse import Namespace
from collections import UserDict, UserList, deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache, cached_property, partial
from importlib.util import resolve_name
from itertools import count, pairwise, takewhile
from pathlib import PurePath
from types import (
    CodeType,
    FunctionType,
    GeneratorType,
    MappingProxyType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

import gymnasium
import numpy as np

from metarl.fingerprint.origin import is_outside, namespace_of, package_of

_PLAIN = type(None), int, float, complex, bytes, bytearray, range, slice, np.generic
_ATTRIBUTE = {"LOAD_ATTR", "LOAD_METHOD", "STORE_ATTR"}
# Libraries whose objects hold what users put in them, and those whose objects print it.
_OPEN_PACKAGES = {"metarl", "gymnasium", "omegaconf", "scipy", "sklearn", "torch"}
_PRINTED_PACKAGES = {"datetime", "decimal", "fractions"}
_BOOKKEEPING = sys.modules, sys.path, sys.argv, gymnasium.registry  # these differ in each process
_DEEPEST = 40


class Snapshot:
    """`digests` has an entry for each outside function, global and attribute that `roots` reach.

    With `moving`, the positions of random generators and iterators and the sizes of caches count.
    Strings are described without `folder`, so that a project can move. All of a module's
    `namespace` is taken as reached.
    """

    def __init__(
        self,
        roots: Iterable[object],
        moving: bool = False,
        folder: str = "",
        namespace: Mapping[str, Any] | None = None,
    ) -> None:
        self.digests: dict[str, str] = {}
        self.held: dict[str, list[Any]] = {}  # the objects that make up each entry
        self._moving, self._folder = moving, folder
        self._seen: dict[tuple[int, bool], tuple[object, str]] = {}
        self._entered: set[tuple[str, int]] = set()
        self._pending: deque[tuple[str, object]] = deque()
        self._name = ""  # of the entry being described; none while looking through our own objects
        for root in roots:
            self._describe(root, 0)
        self._enter_all("", namespace or {})
        while self._pending:
            self._name, value = self._pending.popleft()
            text = self.digests.get(self._name, "") + self._describe(value, 0)
            self.digests[self._name] = _digest(text.encode(errors="replace"))

    def differences(self, other: "Snapshot") -> list[str]:
        names = self.digests | other.digests
        return [name for name in names if self.digests.get(name) != other.digests.get(name)]

    def _enter(self, name: str, value: object) -> None:
        if (name, id(value)) not in self._entered:
            self._entered.add((name, id(value)))
            self._pending.append((name, value))

    def _enter_all(self, owner: str, members: Mapping[str, Any]) -> None:
        for name, value in list(members.items()):
            if not str(name).startswith("__") or isinstance(value, FunctionType):
                self._enter(f"{owner}.{name}", value)

    def _describe(self, value: Any, depth: int) -> str:
        if isinstance(value, _PLAIN):
            return repr(value)
        beside = not self._name and isinstance(value, gymnasium.Env)  # held by an object of ours
        if (beside and depth) or any(value is each for each in _BOOKKEEPING):
            return ""
        if self._name:
            self.held.setdefault(self._name, []).append(value)
        if isinstance(value, str | PurePath):
            return repr(str(value).replace(self._folder, "") if self._folder[1:] else str(value))
        key = id(value), bool(self._name)
        if key not in self._seen:
            self._seen[key] = value, "..."  # kept, so that no other object takes its id
            parts = self._parts(value) if depth < _DEEPEST else ()
            texts = [self._describe(part, depth + 1) for part in parts]
            texts = sorted(texts) if isinstance(value, set | frozenset) else texts
            self._seen[key] = value, _digest(repr((type(value).__name__, texts)).encode())
        return self._seen[key][1]

    def _parts(self, value: Any) -> Iterator[object]:
        namespace = namespace_of(value)
        outside, package = is_outside(namespace), package_of(namespace)
        if isinstance(value, CodeType):
            yield _read(value)[0]
        elif package_of(namespace_of(type(value))) in _PRINTED_PACKAGES:
            yield str(value)
        elif isinstance(value, ModuleType):
            yield value.__name__
            self._enter_all(value.__name__, namespace if outside else {})
        elif isinstance(value, type):
            yield from (value.__qualname__, *value.__bases__)
            self._enter_all(_title(value), vars(value) if outside else {})
        elif isinstance(value, FunctionType):
            yield value.__qualname__
            if outside:
                self._follow(value)
            else:  # it may wrap outside code
                cells = _cells(value).values()
                yield from (cell for cell in cells if package == "metarl" or callable(cell))
        else:
            yield from _contents(value, hashed=bool(self._name))
            yield from _position(value) if self._moving and self._name else ()
            if outside:
                yield type(value)
            if outside and not self._name:
                self._enter_all(type(value).__name__, _attributes(value))
            elif (
                outside or package in _OPEN_PACKAGES or type(value) in (SimpleNamespace, Namespace)
            ):
                yield _attributes(value)

    def _follow(self, function: FunctionType) -> None:
        title, namespace = _title(function), function.__globals__
        defaults = function.__defaults__, function.__kwdefaults__
        self._enter(f"{title}()", (function.__code__, *defaults))
        self._enter_all(title, _cells(function) | vars(function))
        self._enter(f"{title}()", _cells(function).get("__class__"))
        _, chains, imports, strings = _read(function.__code__)
        self.held.setdefault(f"{title}()", []).extend(strings)
        for first, *rest in chains:
            if first == "globals":
                self._enter_all(str(namespace.get("__name__")), namespace)
            elif first in namespace:
                name, value = f"{namespace.get('__name__')}.{first}", namespace[first]
                while rest and isinstance(value, ModuleType) and rest[0] in vars(value):
                    self.held[f"{title}()"].append(value)
                    name, value = f"{value.__name__}.{rest[0]}", vars(value)[rest.pop(0)]
                self._enter(name, value)
        for name in imports:
            with suppress(ImportError, KeyError):  # not loaded, so no one has set anything in it
                module = sys.modules[resolve_name(name, namespace.get("__package__"))]
                if is_outside(vars(module)):
                    self._enter(module.__name__, module)


def _digest(data: Any) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def _title(code: Any) -> str:
    return f"{code.__module__}.{code.__qualname__}".replace(".<locals>", "")


def _cells(function: FunctionType) -> dict[str, Any]:
    cells = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not yet assigned
            cells[name] = cell.cell_contents
    return cells


def _attributes(value: object) -> dict[str, Any]:
    found = dict(getattr(value, "__dict__", {}))
    for cls in type(value).__mro__:
        for name, member in vars(cls).items() if "__slots__" in vars(cls) else ():
            if isinstance(member, MemberDescriptorType):
                found[name] = getattr(value, name, None)
    return found


def _contents(value: Any, hashed: bool) -> Iterable[object]:
    """What a container, an array or a wrapper of functions holds."""
    if isinstance(value, dict | MappingProxyType):
        return [part for pair in list(value.items()) for part in pair]
    if isinstance(value, list | tuple | set | frozenset | deque):
        return list(value)
    if isinstance(value, UserDict | UserList):
        return [value.data]
    if isinstance(value, partial):
        return value.func, value.args, value.keywords
    if isinstance(value, MethodType):
        return value.__func__, value.__self__
    if isinstance(value, property):
        return value.fget, value.fset
    if isinstance(value, cached_property):
        return [value.func]
    if isinstance(value, staticmethod | classmethod):
        return [value.__func__]
    if "__wrapped__" in getattr(value, "__dict__", ()):
        return [value.__wrapped__]
    if hashed and hasattr(type(value), "__array__"):
        with suppress(TypeError, ValueError, RuntimeError):  # such as a sparse tensor
            array = np.asarray(value.detach().cpu() if hasattr(value, "detach") else value)
            data = (
                array.tolist() if array.dtype.hasobject else _digest(array.ravel().view(np.uint8))
            )
            return str(array.dtype), array.shape, data
    return [value.__name__] if isinstance(value, np.ufunc | type(len)) else ()


def _position(value: Any) -> Iterable[object]:
    """How far a generator, an iterator or a cache has come."""
    if isinstance(value, np.random.Generator):
        return [value.bit_generator.state]
    if isinstance(value, random.Random) and not isinstance(value, random.SystemRandom):
        return [hash(value.getstate()[1])]
    if isinstance(value, np.random.RandomState) or type(value).__name__ == "Generator":
        return [value.get_state()] if hasattr(value, "get_state") else ()
    if isinstance(value, GeneratorType):
        frame = value.gi_frame
        return (frame.f_lasti, dict(frame.f_locals), gc.get_referents(value)) if frame else ()
    if isinstance(value, count):
        return [repr(value)]
    if isinstance(value, Iterator) and type(value).__module__ in ("builtins", "itertools"):
        return operator.length_hint(value), gc.get_referents(value)
    return [value.cache_info().currsize] if hasattr(type(value), "cache_info") else ()


@cache
def _read(code: CodeType) -> tuple[str, list[tuple[str, ...]], list[str], list[str]]:
    """A digest that no comment or docstring alters, and the globals, imports and strings used."""
    steps = [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]
    texts: list[object] = []
    chains: list[tuple[str, ...]] = []
    imports: list[str] = []
    strings: list[str] = []
    for index, (step, following) in enumerate(pairwise([*steps, steps[-1]])):
        value = step.argval
        stored = {each.argval for each in (step, following) if each.opname == "STORE_NAME"}
        if stored & {"__doc__", "__firstlineno__"}:
            continue
        if isinstance(value, CodeType):
            value, more_chains, more_imports, more_strings = _read(value)
            chains += more_chains
            imports += more_imports
            strings += more_strings
        elif step.opname in ("LOAD_GLOBAL", "LOAD_NAME", "STORE_GLOBAL"):
            attributes = takewhile(lambda each: each.opname in _ATTRIBUTE, steps[index + 1 :])
            chains.append((value, *(each.argval for each in attributes)))
        elif step.opname == "IMPORT_NAME":
            imports.append("." * steps[index - 2].argval + value)
        elif step.opname == "LOAD_CONST" and isinstance(value, str):
            strings.append(value)
        texts.append((step.opname, sorted(map(repr, value)) if type(value) is frozenset else value))
    return _digest(repr(texts).encode()), chains, imports, strings
