"""Start from the initialisation that an earlier run formed, with no meta-training."""

from collections.abc import Mapping, Sequence
from dataclasses import is_dataclass, replace
from hashlib import sha256
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Any

import numpy as np

from metarl.control import uses
from metarl.errors import UserError
from metarl.protocols import Lesson, Parameters, Population, Setup
from metarl.protocols.hooks import InitialiserHooks
from metarl.ranges import CountOrZero, Resolve
from metarl.ranges.validate import construct
from metarl.store.run import Run, is_run

# The weights' layout, and the unit of the values that they hold
MUST_MATCH = [("env", "reward_scale")]
MUST_MATCH += [
    ("algo", key) for key in ("_target_", "hidden", "activation", "layer_norm", "normalise")
]
_FORMAT_1 = {"activation": "relu", "layer_norm": False, "normalise": False}


def resolve_run(folder: str | None) -> str:
    if folder is None:
        raise UserError("give a run's folder, such as meta.run=results/runs/NAME")
    path = Path(folder).expanduser().resolve()
    if not is_run(path):
        raise UserError("this is not a run's folder; those are in results/runs")
    if damage := Run(path).damage:
        raise UserError(str(damage[0]))
    return str(path)


class Saved:
    """Seed n starts from what seed n of the stored run had after `tasks_seen` tasks."""

    def __init__(
        self, run: Annotated[str | None, Resolve(resolve_run)], tasks_seen: CountOrZero | None
    ) -> None:
        self._run = Run(Path(str(run)))
        self._stored = self._run.config["meta"]["checkpoints"]
        if not self._stored:
            raise UserError(f"meta.run={run} has no initialisation: it learned from scratch")
        self.tasks_seen = self._stored[-1] if tasks_seen is None else tasks_seen
        if self.tasks_seen not in self._stored:
            raise UserError(f"meta.tasks_seen={tasks_seen}: the run stored only {self._stored}")
        # These decide the stored numbers, so the run may move, or gain seeds, at no cost.
        source = "{settings_id}-{code_id}".format(**self._run.provenance)
        self.identity = {"run": source, "tasks_seen": self.tasks_seen}

    def prepare(self, setup: Setup, train_ranges: Mapping[str, Any]) -> Setup:
        """Give the learner whatever inputs or agent the stored run's method gave it."""
        if (
            is_dataclass(type(learner := setup.learner))
            and "normalise" not in self._run.config["algo"]
        ):
            setup = setup._replace(learner=replace(learner, normalise=False))  # as in format 1
        self._method = self._stored_method()
        hooks, path = InitialiserHooks(self._method), self._run.config["algo"]["_target_"]
        self._few_shot = "agent" in dir(self._method) and self._run.provenance["format_version"] > 1
        if self._few_shot and type(setup.learner).__module__ != path.rpartition(".")[0]:
            raise UserError(f"meta.run was made with algo={path.split('.')[-2]}; give that too")
        setup = hooks.prepare(setup, self._run.config["env"]["train_tasks"])
        self._own_unit = uses(setup.controller, "teach") and not getattr(
            setup.learner, "normalise", False
        )
        self.idle_keys = [key for key in hooks.idle_keys if key.startswith("trainer.")]
        return setup

    def agent(self, learner: Any, testing: bool) -> Any:
        return InitialiserHooks(self._method).agent(learner, testing)

    def _stored_method(self) -> object:
        meta = self._run.config["meta"]
        [path] = meta["initialiser"].values()
        # A user's own method may no longer be importable, and its weights must still load.
        if not path.startswith("metarl.meta."):
            return None
        if not isinstance(cls := resolve_name(path), type) or "lessons" not in dir(cls):
            raise UserError(f"meta.run names {path}, which is no initialiser")
        return construct(cls, meta, "meta")[0] if "prepare" in dir(cls) else None

    def check(self, settings: Mapping[str, Any], seeds: Sequence[int], size: int) -> None:
        """Refuse a job that cannot start from this run. `size` is a member's, in bytes."""
        finished = self._run.seeds()
        if missing := sorted(set(seeds) - set(finished)):
            has = f"{len(finished)}, from {finished[0]} to {finished[-1]}" if finished else "none"
            raise UserError(f"meta.run has no seed {missing[0]} to start from; it has {has}")
        if self._few_shot and (lacking := self._lacking(settings)):
            raise UserError(f"meta.run adapts by its own settings; add {' '.join(lacking)}")
        for section, key in MUST_MATCH:
            stored, asked = (
                each[section].get(key, _FORMAT_1.get(key)) for each in (self._run.config, settings)
            )
            if stored != asked:
                raise UserError(f"meta.run was made with {section}.{key}={stored}, not {asked}")
        stored, asked = (each["meta"]["controller"] for each in (self._run.config, settings))
        if self._own_unit and [*stored.values()] != [*asked.values()]:
            raise UserError(
                "meta.run was made without this controller, which learns in another "
                "unit; make it with both, as in meta=[pretrain,adaptive]"
            )
        if seeds and self._initialisation(seeds[0]).nbytes != size:
            raise UserError(
                "meta.run's weights do not fit: its learner had other observations or actions"
            )

    def _lacking(self, settings: Mapping[str, Any]) -> list[str]:
        """The stored learner's keys, as overrides. `trainer.test_algo` may still vary them."""
        algo, tested = self._run.config["algo"], self._run.config["trainer"]["test_algo"]
        keys = {f"algo.{k}": v for k, v in algo.items() if settings["algo"].get(k) != v}
        given = settings["trainer"]["test_algo"]
        keys |= {f"++trainer.test_algo.{k}": v for k, v in tested.items() if k not in given}
        return [f"{key}={value}".replace(" ", "") for key, value in keys.items()]

    def inputs(self, seeds: Sequence[int]) -> dict[int, str]:
        """The stored run may have been trained again under the same ids."""
        return {seed: sha256(self._initialisation(seed).tobytes()).hexdigest() for seed in seeds}

    def start(self, seed: int, fresh: np.ndarray) -> np.ndarray:
        return self._initialisation(seed)

    def lessons(self) -> list[Lesson]:
        return []

    def update(
        self, initialisation: Parameters, learners: Population, lesson: Lesson
    ) -> Parameters:
        return initialisation

    def _initialisation(self, seed: int) -> np.ndarray:
        return self._run.weights(seed)["initial"][self._stored.index(self.tasks_seen)]
