"""Fingerprints of code: which modules some code depends on, and a digest of their text.

The results store and the cache of compiled kernels are both keyed on these, so an edit takes
effect on exactly the runs that use the edited code.
"""

import ast
import hashlib
import importlib.util
import inspect
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from importlib.machinery import ModuleSpec
from importlib.metadata import PackageNotFoundError, packages_distributions, version
from pathlib import Path
from typing import Any, NamedTuple

_LIBRARY_FOLDERS = [sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")]
_PLUMBING = {"annotated_types", "cloudpickle", "platformdirs", "threadpoolctl"}
_distributions = cache(packages_distributions)


class _Source(NamedTuple):
    digest: str
    imports: frozenset[str]
    spec: ModuleSpec | None


_sources: dict[str, _Source] = {}


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def code_digests(roots: Iterable[object]) -> dict[str, str]:
    """The digest of each module that the given classes, functions or modules depend on.

    Imports are followed through the roots' own packages and through any code that is not an
    installed library.
    """
    return _survey(roots)[0]


def library_versions(roots: Iterable[object]) -> dict[str, str]:
    """The version of each library that the same code imports, bar those that compute nothing."""
    versions = {}
    for name in sorted(_survey(roots)[1] - sys.stdlib_module_names - _PLUMBING):
        with suppress(PackageNotFoundError):
            versions[name] = _version(name)
    return versions


def changed_since(provenance: Mapping[str, Any]) -> list[str]:
    """Those of a stored run's libraries, and of metarl's own modules, that are different now."""
    modules = [name for name in provenance["modules"] if name.startswith("metarl.")]
    now = {name: getattr(_source(name), "digest", None) for name in modules}
    for name in filter(str.isidentifier, provenance["libraries"]):  # an env lists its files too
        with suppress(PackageNotFoundError):
            now[name] = _version(name)
    then = provenance["modules"] | provenance["libraries"]
    return [name for name in now if now[name] != then[name]]


@cache
def _version(package: str) -> str:
    try:
        return version(package)
    except PackageNotFoundError:  # such as PIL, which pillow provides
        return version(_distributions().get(package, [package])[0])


def _survey(roots: Iterable[object]) -> tuple[dict[str, str], set[str]]:
    digests, libraries, pending = {}, set(), []
    imported: list[str] = []
    for root in roots:
        module = inspect.getmodule(root)
        if module is not None and module.__spec__ is not None:
            pending.append(module.__spec__.name)
        else:  # defined in a script or a notebook
            source = _interactive_source(root)
            digests[repr(root).partition(" at ")[0]] = source.digest
            imported += source.imports
    packages = {name.partition(".")[0] for name in pending} | {"metarl"}
    pending += imported
    while pending:
        name = pending.pop()
        package = name.partition(".")[0]
        if package not in packages and _is_library(package):
            libraries.add(package)
        elif name not in digests and (found := _source(name)):
            digests[name] = found.digest
            pending.extend(found.imports)
    return dict(sorted(digests.items())), libraries


def _interactive_source(root: object) -> _Source:
    main = sys.modules["__main__"]
    if Path(getattr(main, "__file__", "")).is_file():
        text = inspect.getsource(main)
        return _Source(digest(text), frozenset(_imports(ast.parse(text), None)), None)
    # A notebook has no text to read, but this pickles its code by value, with all that it uses.
    import cloudpickle

    modules = filter(None, map(inspect.getmodule, list(vars(main).values())))
    imports = frozenset(module.__name__ for module in modules)
    return _Source(digest(cloudpickle.dumps(root).hex()), imports, None)


@cache
def _is_library(package: str) -> bool:
    if package in sys.stdlib_module_names:
        return True
    spec = _find(package)
    if spec is None:
        return True
    location = Path(spec.origin or next(iter(spec.submodule_search_locations or []), ""))
    return "site-packages" in location.parts or any(map(location.is_relative_to, _LIBRARY_FOLDERS))


def _find(name: str) -> ModuleSpec | None:
    try:
        return importlib.util.find_spec(name)
    except (ImportError, ValueError):  # `from module import name`, where the name is no module
        return None


def _source(name: str) -> _Source | None:
    """Read once for each time the module is loaded, to describe the code that really runs."""
    loaded = getattr(sys.modules.get(name), "__spec__", None)
    if name in _sources and _sources[name].spec is loaded:
        return _sources[name]
    parent = name.rpartition(".")[0]
    if parent and not getattr(_find(parent), "submodule_search_locations", None):
        return None
    spec = _find(name)
    if spec is None or not (spec.origin or "").endswith(".py"):
        return None
    text = importlib.util.decode_source(Path(str(spec.origin)).read_bytes())
    imports = frozenset(_imports(ast.parse(text), spec.parent))
    _sources[name] = _Source(digest(text), imports, loaded)
    return _sources[name]


def _imports(tree: ast.Module, package: str | None) -> Iterator[str]:
    pending: list[ast.AST] = [tree]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield module
            yield from (f"{module}.{alias.name}" for alias in node.names)
        else:  # imports are statements, so expressions need no visit
            pending.extend(n for n in ast.iter_child_nodes(node) if not isinstance(n, ast.expr))
