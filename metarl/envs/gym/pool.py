"""Making instances of a Gymnasium env for tasks, and keeping idle ones to use again."""

import importlib
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec, find_highest_version, get_env_id, parse_env_id
from gymnasium.spaces import Box

from metarl.envs.gym.inspection import constructor_arguments, own_name
from metarl.errors import UserError, one_line
from metarl.protocols import Task

MOST_IDLE = 256


class EnvPool:
    """Instances that differ only in the values of attributes stand in for one another."""

    def __init__(
        self, id: str, arguments: dict[str, Any], max_steps: int | None, step_cap: int
    ) -> None:
        self.id, self.arguments = id, arguments
        with _explained(f"env.id={id}"):
            self.spec = _find_spec(id)
            self.constructor_arguments = constructor_arguments(self.spec, arguments)
        self.max_steps = max_steps or self.spec.max_episode_steps or step_cap
        self._idle: list[tuple[str, gymnasium.Env]] = []
        self._checked: set[str] = set()
        weakref.finalize(self, _close, self._idle)
        self.sample = self._make({})
        weakref.finalize(self, self.sample.close)

    def __reduce__(self) -> tuple[Any, ...]:
        return EnvPool, (self.id, self.arguments, self.max_steps, self.max_steps)

    def take(self, task: Task) -> gymnasium.Env:
        arguments, attributes = self._split(task)
        kind = self._kind(task)
        index = next((i for i, (each, _) in enumerate(self._idle) if each == kind), None)
        env = self._make(arguments) if index is None else self._idle.pop(index)[1]
        while len(self._idle) > MOST_IDLE:
            self._idle.pop(0)[1].close()
        for name, value in attributes.items():
            setattr(env.unwrapped, name, value)
        if _layout(env) != _layout(self.sample):
            env.close()
            raise UserError(
                f"the task {_shown(task)} changes the spaces of {self.id}, which all tasks must "
                "share; set it for the whole run under env.arguments"
            )
        return env

    def put_back(self, task: Task, env: gymnasium.Env) -> None:
        """Only appends, since the garbage collector may call it in the middle of `take`."""
        self._idle.append((self._kind(task), env))

    def check(self, task: Task) -> None:
        """Try out one task of each sort, so that a mistake shows before any work."""
        sort = repr({name: isinstance(value, float) or value for name, value in task.items()})
        if sort in self._checked:
            return
        env = self.take(task)
        with _explained(f"env.id={self.id} failed to reset"):
            env.reset(seed=0)
        for name, value in self._split(task)[1].items():
            if (found := getattr(env.unwrapped, name)) != value and not _near(found, value):
                raise UserError(f"{name} is no task parameter of {self.id}: reset() overwrites it")
        self.put_back(task, env)
        self._checked.add(sort)

    def _split(self, task: Task) -> tuple[dict[str, Any], dict[str, Any]]:
        """The task's constructor arguments, and its attributes."""
        values = {own_name(name): value for name, value in sorted(task.items())}
        arguments = {n: value for n, value in values.items() if n in self.constructor_arguments}
        return arguments, {n: value for n, value in values.items() if n not in arguments}

    def _kind(self, task: Task) -> str:
        arguments, attributes = self._split(task)
        return repr((arguments, list(attributes)))

    def _make(self, arguments: dict[str, Any]) -> gymnasium.Env:
        arguments = self.arguments | arguments
        try:
            with _explained(f"env.id={self.id}" + f" with {_shown(arguments)}" * bool(arguments)):
                return gymnasium.make(self.spec, self.max_steps, True, **arguments)
        except UserError as error:
            known = constructor_arguments(self.spec, {})
            for name in arguments.keys() - known.keys():  # **kwargs might have taken it
                if f"unexpected keyword argument '{name}'" in str(error):
                    hint = " or ".join(get_close_matches(name, known, 1) or known)
                    problem = f"{self.id} takes no such argument" + f"; try {hint}" * bool(hint)
                    raise UserError(f"env.arguments.{name}: {problem}") from None
            raise


def _find_spec(id: str) -> EnvSpec:
    """As `gymnasium.make` reads an id."""
    module, _, name = id.rpartition(":")
    if module:
        importlib.import_module(module)
    namespace, stem, version = parse_env_id(name)
    if version is None:
        name = get_env_id(namespace, stem, find_highest_version(namespace, stem))
    if name not in gymnasium.registry:
        close = get_close_matches(name, gymnasium.registry, 1, cutoff=0.7)
        hint = f"did you mean {close[0]}? " if close else ""
        hint += "" if module else "For an env that a module registers, write module:Id"
        raise UserError(f"env.id={id} is not a registered env; {hint}".rstrip("; "))
    return gymnasium.registry[name]


@contextmanager
def _explained(context: str) -> Iterator[None]:
    """An env's own code may raise anything."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        missing = isinstance(error, ImportError | gymnasium.error.DependencyNotInstalled)
        if missing and getattr(error.__cause__ or error, "name", None) == "mujoco":
            extra = "install metarl's mujoco extra, from its folder: pip install '.[mujoco]'"
            raise UserError(f"{context} needs MuJoCo; {extra}") from None
        raise UserError(f"{context}: {one_line(error)}") from error


def _layout(env: gymnasium.Env) -> tuple[object, object]:
    """What learners rely on. The bounds of Box observations are not part of it."""
    seen = env.observation_space
    return seen.shape if isinstance(seen, Box) else seen, env.action_space


def _near(found: Any, value: Any) -> bool:
    """A property may keep its value as a float32."""
    return isinstance(value, float) and abs(found - value) <= 1e-6 * abs(value)


def _shown(values: Task) -> str:
    return ", ".join(f"{name}={value}" for name, value in values.items())


def _close(idle: list[tuple[str, gymnasium.Env]]) -> None:
    for _, env in idle:
        env.close()
