"""Fingerprints of code, on which the results store and the cache of kernels are keyed.

`sources` reads a module's text, `values` looks at what outside code holds in this process, and
`reads` notes the files and environment variables that it reads. Here, imports are followed.
"""

import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, packages_distributions, version
from inspect import ismodule
from itertools import chain
from typing import Any

from metarl.fingerprint.origin import is_installed, is_outside, namespace_of, package_of
from metarl.fingerprint.sources import Source, digest, find, source_of
from metarl.fingerprint.values import Snapshot

__all__ = ["changed_since", "code_digests", "digest", "library_versions"]

_PLUMBING = {
    "annotated_types",
    "hydra",
    "omegaconf",
    "platformdirs",
    "pydantic",
    "threadpoolctl",
    "yaml",
}
_distributions = cache(packages_distributions)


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
    changed = []
    for name, then in provenance["modules"].items():
        if name.startswith("metarl."):
            source = source_of(name)
            if not source or then not in (_digest_now(name, source), source.text_digest):
                changed.append(name)
    for name, then in provenance["libraries"].items():
        with suppress(PackageNotFoundError):
            if name.isidentifier() and _version(name) != then:  # an env lists other things too
                changed.append(name)
    return changed


@cache
def _version(package: str) -> str:
    try:
        return version(package)
    except PackageNotFoundError:  # such as PIL, which pillow provides
        return version(_distributions().get(package, [package])[0])


def _survey(roots: Iterable[object]) -> tuple[dict[str, str], set[str]]:
    digests, libraries, pending = {}, set(), []
    packages = {"metarl"}
    for root in roots:
        namespace = namespace_of(root)
        name = str(namespace.get("__name__"))
        packages.add(package_of(namespace))
        if source_of(name) or not is_outside(namespace):
            pending.append(name)
        else:  # a notebook has no text to read
            reached = Snapshot([root])
            code = {name: value for name, value in reached.digests.items() if name.endswith("()")}
            digests[f"{name}.{getattr(root, '__qualname__', '')}"] = digest(repr(code))
            used = (x for x in chain(*reached.held.values()) if callable(x) or ismodule(x))
            pending += [str(namespace_of(each).get("__name__")) for each in used]
    seen = {""}
    while pending:
        if (name := pending.pop()) in seen:
            continue
        seen.add(name)
        package = name.partition(".")[0]
        if name == "metarl" or name.startswith("metarl.fingerprint"):
            continue  # these compute nothing
        if package not in packages and _is_library(package):
            libraries.add(package)
            continue
        pending.append(name.rpartition(".")[0])  # its package is run first
        if source := source_of(name):
            digests[name] = _digest_now(name, source)
            pending += source.imports
    return dict(sorted(digests.items())), libraries


def _digest_now(name: str, source: Source) -> str:
    """A script may have set one of metarl's constants. `values` sees those of outside code."""
    live = getattr(sys.modules.get(name), "__dict__", {}) if name.startswith("metarl.") else {}
    altered = {
        key: live[key]
        for key, value in source.constants.items()
        if repr(live.get(key, value)) != repr(value)
    }
    return digest(repr((source.digest, altered))) if altered else source.digest


@cache
def _is_library(package: str) -> bool:
    spec = None if package in sys.stdlib_module_names else find(package)
    if spec is None:
        return True
    return is_installed(spec.origin or next(iter(spec.submodule_search_locations or []), ""))
