"""A plan: a validated job, with the identity under which the store keeps its results."""

import json
import re
import sys
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from metarl.config.build import Config, build_experiment
from metarl.config.keys import SECTIONS, choices, flatten, unknown_key
from metarl.config.overrides import override_key
from metarl.config.schema import Options
from metarl.config.seeds import expand_seeds
from metarl.fingerprint import code_digests, digest, library_versions
from metarl.ranges.validate import construct, plain
from metarl.trainer.experiment import Experiment
from metarl.trainer.training import Training


@dataclass(frozen=True)
class Plan:
    experiment: Experiment
    settings: Config  # the keys that decide the numbers
    options: Options  # and those that do not
    seeds: list[int]
    overrides: tuple[str, ...]  # as typed; they only lend the run its name
    import_paths: tuple[str, ...]

    @property
    def config(self) -> Config:
        """A whole config for the same numbers, given a seed."""
        return plain(self.options) | {"seed": None, "seeds": []} | deepcopy(self.settings)

    @cached_property
    def code(self) -> dict[str, dict[str, str]]:
        """The digests of the modules that the run uses, and the versions of their libraries."""
        experiment = self.experiment
        learner, env, controller, *_ = experiment.setup
        parts = [
            part for part in (learner, env, controller, experiment.initialiser) if part is not None
        ]
        roots = [Training, experiment.population, *map(type, parts), *getattr(env, "code", ())]
        libraries = library_versions(roots) | getattr(env, "versions", {})
        return {"modules": code_digests(roots), "libraries": libraries}

    @cached_property
    def settings_id(self) -> str:
        settings = deepcopy(self.settings)
        settings["meta"] |= getattr(self.experiment.initialiser, "identity", {})
        return digest(json.dumps(settings, sort_keys=True))[:10]

    @cached_property
    def code_id(self) -> str:
        return digest(json.dumps(self.code))[:8]

    @cached_property
    def name(self) -> str:
        """Such as `q_learning-maze-td_error-tau=10`."""
        words = list(choices(self.settings).values())
        known = flatten(self.settings)
        for override in self.overrides:
            if (key := override_key(override)) in known and "=" in override:
                value = override.partition("=")[2].strip("'\"[]").rpartition("/")[2]
                words.append(f"{key.rpartition('.')[2]}={value}")
        return re.sub(r"[^A-Za-z0-9_.=+-]+", "_", "-".join(words))[:100]

    def notices(self) -> list[str]:
        """What the user should know before the run, though it is no error."""
        experiment = self.experiment
        env, controller = experiment.setup.env, experiment.setup.controller
        idle = [f"env.nominal_task.{name}" for name in experiment.tasks.test_values]
        idle = [] if experiment.initialiser else [*idle, "env.train_tasks"]
        idle += [*getattr(env, "idle_keys", ()), *getattr(controller, "idle_keys", ())]
        typed = list(map(override_key, self.overrides))
        job = "-".join(choices(self.settings).values())
        notices = [f"{key} has no effect on {job}" for key in typed if key.startswith(tuple(idle))]
        notices += [
            f"algo.{name} has no effect on the test tasks, where trainer.test_algo.{name}={value}"
            for name, value in self.settings["trainer"]["test_algo"].items()
            if f"algo.{name}" in typed
            and f"trainer.test_algo.{name}" not in typed
            and value != self.settings["algo"][name]
        ]
        tell = getattr(env, "notices", None)
        return notices + (tell(experiment.tasks.test_tasks()) if tell else [])

    def __reduce__(self) -> tuple[Any, ...]:
        # Another process must put the user's folders on its path before it can import their code.
        return make_plan, (self.config | {"seeds": self.seeds}, self.overrides, self.import_paths)


def make_plan(config: Config, overrides: Sequence[str], import_paths: Sequence[str | Path]) -> Plan:
    """Raises UserError for anything wrong with the config, before any work."""
    paths = tuple(str(Path(path).resolve()) for path in import_paths)
    sys.path += [path for path in paths if path not in sys.path]  # last, to shadow no library
    for key in config.keys() - {*SECTIONS, *Options._fields}:
        raise unknown_key(key, config)
    options, _ = construct(Options, config, "")
    presets = options.seed.values() if isinstance(options.seed, dict) else ()
    seeds = expand_seeds([*options.seeds, *(entry for preset in presets for entry in preset)])
    experiment, settings = build_experiment(deepcopy(config), options.device)
    if vet := getattr(experiment.initialiser, "check", None):
        vet(settings, seeds, experiment.footprint.parameter_bytes)
    return Plan(experiment, settings, options, seeds, tuple(overrides), paths)
