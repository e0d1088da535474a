"""A plan: a validated job, with the identity under which the store keeps its results."""

import json
import sys
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from metarl.config.build import Config, build_experiment
from metarl.config.dependencies import Dependencies
from metarl.config.keys import SECTIONS, choices, flatten, unknown_key
from metarl.config.overrides import override_key
from metarl.config.run_names import folder_name, short_key
from metarl.config.schema import Options
from metarl.config.seeds import expand_seeds
from metarl.errors import UserError
from metarl.fingerprint import digest
from metarl.fingerprint.reads import watching
from metarl.jit import recheck_kernels
from metarl.protocols.hooks import EnvHooks, InitialiserHooks
from metarl.ranges.validate import construct, plain
from metarl.trainer.experiment import Experiment

# These decide nothing in meta-training. Any other key is taken to.
TESTING_KEYS = {
    "env": {"test_tasks", "test_list", "test_draws", "change_episode", "changed_task"}
    | {"optimum", "longer_is_better", "evaluation_starts"},
    "trainer": {"episodes", "steps", "evaluate", "evaluate_every", "trials", "test_algo"},
}


@dataclass(frozen=True)
class Plan:
    experiment: Experiment
    settings: Config  # the keys that decide the numbers
    options: Options  # and those that do not
    seeds: list[int]
    overrides: tuple[str, ...]  # as typed; they only lend the run its name
    import_paths: tuple[str, ...]
    dependencies: Dependencies

    @property
    def config(self) -> Config:
        """A whole config for the same numbers, given a seed."""
        return plain(self.options) | {"seed": None, "seeds": []} | deepcopy(self.settings)

    @property
    def code(self) -> dict[str, dict[str, str]]:
        return self.dependencies.code

    @cached_property
    def settings_id(self) -> str:
        return digest(json.dumps(self._identity(), sort_keys=True))[:10]

    @cached_property
    def code_id(self) -> str:
        return digest(json.dumps(self.code))[:8]

    @cached_property
    def meta_id(self) -> str | None:
        """Of meta-training's settings and code. A run's provenance names the stage that it uses."""
        if not self.experiment.lessons:
            return None
        settings = self._identity()
        for section, keys in TESTING_KEYS.items():
            settings[section] = {k: v for k, v in settings[section].items() if k not in keys}
        return digest(json.dumps([settings, self.code], sort_keys=True))[:16]

    def _identity(self) -> Config:
        settings = deepcopy(self.settings)
        settings["meta"] |= InitialiserHooks(self.experiment.initialiser).identity
        return settings

    @cached_property
    def name(self) -> str:
        """Such as `q_learning-maze-td_error-tau=10`."""
        words = list(choices(self.settings).values())
        known = [f"{key}." for key in flatten(self.settings)]
        for override in self.overrides:
            key = override_key(override)
            if "." in key and "=" in override and any(k.startswith(f"{key}.") for k in known):
                value = override.partition("=")[2].strip("'\"[]{}").rpartition("/")[2]
                words.append(f"{short_key(key)}={value}")
        return folder_name(words)

    def notices(self) -> list[str]:
        """What the user should know before the run, though it is no error."""
        experiment = self.experiment
        idle = experiment.idle_keys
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
        notices += experiment.notices()
        notices += InitialiserHooks(experiment.initialiser).notices(experiment.test_episodes)
        tasks = experiment.tasks.test_tasks(most=64 if experiment.tasks.test_draws else None)
        return notices + EnvHooks(experiment.setup.env).notices(tasks)

    def rebuilt(self) -> "Plan":
        """The same plan, with an env and a learner that nothing has used yet."""
        return make_plan(*self._definition())

    def __reduce__(self) -> tuple[Any, ...]:
        # Another process must put the user's folders on its path before it can import their code.
        values = None if _started_as_command() else self.dependencies.values()
        return _receive, (self._definition(), values)

    def _definition(self) -> tuple[Config, tuple[str, ...], tuple[str, ...]]:
        return self.config | {"seeds": self.seeds}, self.overrides, self.import_paths


def _started_as_command() -> bool:
    """If so, no script has set anything that another process would lack."""
    main = sys.modules["__main__"]
    return main.__package__ == "metarl" or Path(getattr(main, "__file__", "")).name == "metarl"


def _receive(definition: tuple[Any, ...], values: dict[str, str] | None) -> Plan:
    plan = make_plan(*definition)
    if values is not None and (differing := values.items() ^ plan.dependencies.values().items()):
        name = min(differing)[0].partition(" ")[2]
        raise UserError(f"{name} has another value in a worker; set it where it is defined")
    return plan


def make_plan(config: Config, overrides: Sequence[str], import_paths: Sequence[str | Path]) -> Plan:
    """Raises UserError for anything wrong with the config, before any work."""
    paths = tuple(str(Path(path).resolve()) for path in import_paths)
    sys.path += [path for path in paths if path not in sys.path]  # last, to shadow no library
    for key in config.keys() - {*SECTIONS, *Options._fields}:
        raise unknown_key(key, config)
    options, _ = construct(Options, config, "")
    presets = options.seed.values() if isinstance(options.seed, dict) else ()
    seeds = expand_seeds([*options.seeds, *(entry for preset in presets for entry in preset)])
    recheck_kernels()
    with watching() as watch:
        experiment, settings = build_experiment(deepcopy(config), options.device)
        size = experiment.footprint.parameter_bytes
        InitialiserHooks(experiment.initialiser).check(settings, seeds, size)
    dependencies = Dependencies(experiment, watch)
    return Plan(experiment, settings, options, seeds, tuple(overrides), paths, dependencies)
