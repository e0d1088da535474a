"""The code that an experiment runs, and what the outside part of it holds and has read."""

import re
import sys
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import chain
from pathlib import Path, PurePath
from types import FunctionType
from typing import Any

from metarl.config.build import build_experiment
from metarl.fingerprint import code_digests, library_versions
from metarl.fingerprint.origin import claim, is_outside, namespace_of
from metarl.fingerprint.reads import Entries, Watch, lasting, named_files
from metarl.fingerprint.settled import home_of, remember, settled_values
from metarl.fingerprint.values import Snapshot
from metarl.protocols.hooks import EnvHooks
from metarl.store.foreign import strings_in
from metarl.trainer.experiment import Experiment
from metarl.trainer.training import Training

EQUATIONS = ("metarl.algos", "metarl.envs", "metarl.meta")  # where a script might swap a function


class Dependencies:
    """`built` watched the experiment being built."""

    def __init__(self, experiment: Experiment, built: Watch) -> None:
        setup, self._env, self._built = experiment.setup, EnvHooks(experiment.setup.env), built
        parts = setup.learner, setup.env, setup.controller, experiment.initialiser
        self._roots = [*(type(part) for part in parts if part is not None), *self._env.code]
        claim(self._roots)
        self._roots += [Training, build_experiment, experiment.population]
        remember(root for root in self._roots if is_outside(namespace_of(root)))

    @cached_property
    def code(self) -> dict[str, dict[str, str]]:
        """The digests of the modules that the run uses, and the versions of their libraries."""
        libraries = library_versions(self._roots) | dict(self._env.versions)
        return {"modules": code_digests(self._roots), "libraries": libraries}

    @cached_property
    def outside(self) -> list[object]:
        """The classes, functions and modules in it that are not metarl's."""
        equations = [name for name in self.code["modules"] if name.startswith(EQUATIONS)]
        swapped = [each for name in equations for each in _functions(name)]
        return [root for root in (*self._roots, *swapped) if is_outside(namespace_of(root))]

    @property
    def home(self) -> Path:
        """The user's project, from which paths are taken if it moves."""
        return home_of(self.outside[0]) if self.outside else Path.cwd()

    def values(self) -> Entries:
        return {f"value {name}": value for name, value in settled_values(self.outside).items()}

    def named(self, settings: Mapping[str, Any]) -> Entries:
        """The files that the settings or the outside code hold the name of."""
        held = chain(*Snapshot([*self.outside, *self._built.modules]).held.values())
        texts = [str(each) for each in held if isinstance(each, str | PurePath)]
        files = filter(None, (each.get("__file__") for each in self._namespaces()))
        return named_files([*texts, *strings_in(settings)], {Path(file).parent for file in files})

    def reads(self) -> Entries:
        """What the outside code read as it was built, or earlier and may have kept."""
        kept = self.beyond_imports(lasting([*map(namespace_of, self.outside), *self._namespaces()]))
        earlier = {re.sub("^file ", "kept ", key): value for key, value in kept.items()}
        return earlier | self.seen_by(self._built)

    def seen_by(self, watch: Watch) -> Entries:
        imported = settled_values(watch.modules)
        entries = {f"imported {name}": value for name, value in imported.items()}
        return self.beyond_imports(watch.entries) | entries

    def beyond_imports(self, entries: Entries) -> Entries:
        """Without the files of the modules that `code` describes."""
        known = {f"file {namespace.get('__file__')}" for namespace in self._namespaces()}
        return {key: value for key, value in entries.items() if key not in known}

    def _namespaces(self) -> list[Mapping[str, Any]]:
        loaded = (vars(sys.modules[name]) for name in self.code["modules"] if name in sys.modules)
        return list(filter(is_outside, loaded))


def _functions(module: str) -> Iterator[FunctionType]:
    for value in list(getattr(sys.modules.get(module), "__dict__", {}).values()):
        members = vars(value).values() if isinstance(value, type) else [value]
        yield from (member for member in members if isinstance(member, FunctionType))
