"""Reading a module as it was when Python imported it, without its comments and docstrings."""

import ast
import hashlib
import importlib.util
import marshal
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any, NamedTuple

from metarl.fingerprint.origin import is_installed
from metarl.fingerprint.user_cache import load, save

_ARITHMETIC = ast.Constant, ast.BinOp, ast.UnaryOp, ast.Tuple, ast.operator, ast.unaryop, ast.Load
_CHOICES_AND_CONTAINERS = ast.BoolOp, ast.IfExp, ast.Dict, ast.List, ast.Subscript
_STAMPING = {"time", "time_ns", "perf_counter", "monotonic", "process_time", "now", "today"}
_STAMPING |= {"utcnow", "strftime", "localtime", "uuid1", "uuid4", "getpid", "mkdtemp"}
_READER = hashlib.sha256(Path(__file__).read_bytes() + sys.version.encode()).hexdigest()
_texts: dict[tuple[str, str], bytes] = {}  # by module and path


class Source(NamedTuple):
    digest: str
    text_digest: str  # comments included, as format 1 stored it
    imports: frozenset[str]
    constants: Mapping[str, Any]  # those globals that the text sets to plain numbers or strings
    stamps: frozenset[str]  # those that it sets from a clock or a unique id, such as START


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
    """Kept on disk, since parsing all that a run imports would take a fifth of a second."""
    name = f"sources/{hashlib.sha256(f'{_READER} {package} '.encode() + text).hexdigest()[:32]}"
    if data := load(name):
        return Source(*marshal.loads(data))
    source = _parse(text, package)
    save(name, marshal.dumps(tuple[Any, ...](source)))
    return source


def _parse(text: bytes, package: str) -> Source:
    try:
        tree = ast.parse(text)
    except (SyntaxError, ValueError):  # a compiled extension, or an edit under way
        whole = hashlib.sha256(text).hexdigest()
        return Source(whole, whole, frozenset(), {}, frozenset())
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
    code_digest = digest(ast.unparse(tree))
    return Source(code_digest, text_digest, frozenset(imports), _constants(tree), _stamps(tree))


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


def _stamps(tree: ast.Module) -> frozenset[str]:
    """Globals and class attributes that are made from such calls, or from other stamps, alone."""
    stamps: set[str] = set()
    variables = {
        part.id
        for node in tree.body
        if isinstance(node, ast.Assign | ast.AnnAssign)
        for part in ast.walk(node)
        if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store)
    }
    classes = [(f"{node.name}.", node.body) for node in tree.body if isinstance(node, ast.ClassDef)]
    for prefix, body in [("", tree.body), *classes]:
        for node in body:
            match node:
                case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(
                    ast.Name(name), _, value
                ) if value:
                    parts = list(ast.walk(value))
                    used = {part.id for part in parts if isinstance(part, ast.Name)} & variables
                    calls = (part.func for part in parts if isinstance(part, ast.Call))
                    called = {ast.unparse(each).rpartition(".")[2] for each in calls}
                    plain = not any(isinstance(part, _CHOICES_AND_CONTAINERS) for part in parts)
                    if plain and used <= stamps and (used or called & _STAMPING):
                        stamps.add(prefix + name)
    return frozenset(stamps)


def _keep(name: str, path: object, again: bool) -> None:
    if isinstance(path, str) and (again or (name, path) not in _texts):
        with suppress(OSError):
            _texts[name, path] = Path(path).read_bytes()


class _Keeper:
    """An import hook that only keeps the text of each module that is about to load."""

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
