"""Reading a module as it was when Python imported it, without its comments and docstrings."""

import ast
import hashlib
import importlib.util
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any, NamedTuple

from metarl.fingerprint.origin import is_installed

_ARITHMETIC = ast.Constant, ast.BinOp, ast.UnaryOp, ast.Tuple, ast.operator, ast.unaryop, ast.Load
_texts: dict[tuple[str, str], bytes] = {}  # by module and path


class Source(NamedTuple):
    digest: str
    text_digest: str  # comments included, as format 1 stored it
    imports: frozenset[str]
    constants: Mapping[str, Any]  # those globals that the text sets to plain numbers or strings


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def find(name: str) -> ModuleSpec | None:
    try:
        return importlib.util.find_spec(name)
    except (ImportError, ValueError):  # `from module import name`, where the name is no module
        return None


def source_of(name: str) -> Source | None:
    parent = name.rpartition(".")[0]
    if name in sys.modules:
        path = getattr(sys.modules[name], "__file__", None)
    elif not parent or getattr(find(parent), "submodule_search_locations", None):
        path = getattr(find(name), "origin", None)
    else:
        return None
    _keep(name, path, again=name not in sys.modules)
    if not path or (name, path) not in _texts:
        return None
    return parse(_texts[name, path], name if Path(path).stem == "__init__" else parent)


@cache
def parse(text: bytes, package: str) -> Source:
    try:
        tree = ast.parse(text)
    except (SyntaxError, ValueError):  # a compiled extension, or an edit under way
        whole = hashlib.sha256(text).hexdigest()
        return Source(whole, whole, frozenset(), {})
    imports: set[str] = set()
    for node in _statements(tree):
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [statement for statement in body if not _is_idle(statement)]
        if isinstance(node, ast.Import):
            imports.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):
                module = importlib.util.resolve_name(
                    "." * node.level + (node.module or ""), package
                )
                imports.update([module], (f"{module}.{alias.name}" for alias in node.names))
    text_digest = digest(importlib.util.decode_source(text))
    return Source(digest(ast.unparse(tree)), text_digest, frozenset(imports), _constants(tree))


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield from _statements(child)


def _is_idle(statement: ast.stmt) -> bool:
    bare = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return bare or isinstance(statement, ast.Pass)


def _constants(tree: ast.Module) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for node in tree.body:
        if isinstance(node, ast.Assign) and all(
            isinstance(part, _ARITHMETIC) for part in ast.walk(node.value)
        ):
            with suppress(Exception):  # importing it will say what is wrong
                exec(compile(ast.Module([node], []), "<constant>", "exec"), {}, found)
    return {name: value for name, value in found.items() if name.isupper()}


def _keep(name: str, path: object, again: bool) -> None:
    if isinstance(path, str) and (again or (name, path) not in _texts):
        with suppress(OSError):
            _texts[name, path] = Path(path).read_bytes()


class _Keeper:
    """A finder that finds nothing, but keeps the text of each module that is about to load."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: object = None) -> None:
        if _may_be_edited(name, next(iter(path or ()), "")):
            origin = getattr(PathFinder.find_spec(name, path), "origin", None)
            if origin and _may_be_edited(name, origin):
                _keep(name, origin, again=True)


def _may_be_edited(name: str, path: str) -> bool:
    return name.startswith("metarl.") or not is_installed(path)


sys.meta_path.insert(0, _Keeper)
for _name, _module in list(sys.modules.items()):
    _path = getattr(_module, "__dict__", {}).get("__file__")
    if isinstance(_path, str) and _may_be_edited(_name, _path):
        _keep(_name, _path, again=False)
