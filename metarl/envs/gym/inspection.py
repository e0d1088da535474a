"""What a Gymnasium env shows of itself: the parameters that it has, and the code that it runs."""

import hashlib
import inspect
import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Annotated, Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec, load_env_creator

from metarl.envs.gym.contents import layers
from metarl.errors import UserError
from metarl.ranges import Resolve
from metarl.store.rows import ROW

# A task parameter becomes a column, so one with a name that the tables use goes by an alias.
_COLUMNS = {*(ROW.names or ()), "seed", "phase", "task", "return", "tasks_seen", "member", "regret"}
_ALIAS = "task_"
_SCALAR = bool | int | float | str
_VECTOR = list | tuple | np.ndarray
_NOT_PARAMETERS = {"self", "render_mode", "np_random", "np_random_seed", "spec"}


def own_name(parameter: str) -> str:
    """The env's name for a task parameter."""
    name = parameter.removeprefix(_ALIAS)
    return name if name in _COLUMNS else parameter


def creator_of(spec: EnvSpec) -> Any:
    entry_point = spec.entry_point
    return load_env_creator(entry_point) if isinstance(entry_point, str) else entry_point


def constructor_arguments(spec: EnvSpec, given: Mapping[str, Any]) -> dict[str, inspect.Parameter]:
    """Those that the creator names, and for its **kwargs, its bases' and any that are given."""
    creator = creator_of(spec)
    found: dict[str, inspect.Parameter] = {}
    for each in creator.__mro__ if inspect.isclass(creator) else [creator]:
        parameters = inspect.signature(each).parameters.values()
        named = {p.name: p for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}
        found = named | found
        if all(p.kind != p.VAR_KEYWORD for p in parameters):
            break
    for name, value in {**spec.kwargs, **given}.items():
        found.setdefault(name, inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY))
        if not isinstance(found[name].default, _SCALAR):
            found[name] = found[name].replace(default=value)
    return found


def task_parameters(
    attributes: Mapping[str, tuple[type, Any]], arguments: Mapping[str, inspect.Parameter]
) -> dict[str, Any]:
    """The type of each constructor argument and attribute."""
    types = {name: _type_of(value) for name, (_, value) in attributes.items()}
    for name, argument in arguments.items():
        declared = (t for t in (bool, int, float) if argument.annotation in (t, t.__name__))
        types[name] = next(declared, _type_of(argument.default))
    for name in types.keys() & _COLUMNS:
        problem = f"the results have a column named {name}; call this one {_ALIAS}{name}"
        types[_ALIAS + name], types[name] = types[name], _only((), problem)
    return {name: kind for name, kind in types.items() if name not in _NOT_PARAMETERS}


def code_of(id: str, spec: EnvSpec, env: gymnasium.Env) -> list[object]:
    """The module that registers the env, its creator and its classes, bar Gymnasium's own."""
    module = id.rpartition(":")[0]
    roots = [*([sys.modules[module]] if module else []), creator_of(spec), *_classes(env)]
    return [root for root in roots if _package(root) not in {"gymnasium", *sys.stdlib_module_names}]


def versions_of(env: gymnasium.Env, arguments: Mapping[str, Any]) -> dict[str, str]:
    """Of the simulators behind Gymnasium's classes, the registration, and files that it names."""
    versions = {}
    for cls in _classes(env):
        if cls.__module__.startswith("gymnasium.envs."):
            for _, module in inspect.getmembers(sys.modules[cls.__module__], inspect.ismodule):
                with suppress(PackageNotFoundError):
                    versions[_package(module)] = version(_package(module))
    # The registration may come from a script or a notebook, and differ the next time.
    spec = env.unwrapped.spec
    registered = re.sub(r" at 0x\w+", "", repr([gymnasium.spec(spec.id) if spec else None]))
    versions["env.id"] = hashlib.sha256(registered.encode()).hexdigest()
    for name, value in {**(spec.kwargs if spec else {}), **arguments}.items():
        with suppress(OSError, TypeError, ValueError):  # most arguments name no file
            if Path(value).is_file():
                versions[f"env.arguments.{name}"] = hashlib.sha256(
                    Path(value).read_bytes()
                ).hexdigest()
    return dict(sorted(versions.items()))


def attributes_of(env: gymnasium.Env) -> dict[str, tuple[type, Any]]:
    """For each that a task may set, the class of the innermost layer that has it, and its value."""
    found: dict[str, tuple[type, Any]] = {}
    for layer in layers(env):
        for name, member in inspect.getmembers_static(layer):
            if name.startswith("_") or name in _NOT_PARAMETERS:
                continue
            settable = isinstance(member, property) and member.fset
            value = getattr(layer, name, None) if settable else member
            if value is None or isinstance(value, _SCALAR | np.number | np.bool | _VECTOR):
                found.setdefault(name, (type(layer), value))
    return found


def _type_of(value: Any) -> Any:
    """A default such as `max_speed = 8` does not show that 7.5 is wrong, so ints allow floats."""
    if isinstance(value, bool | np.bool):
        return bool
    if isinstance(value, float | np.floating):
        return float
    if isinstance(value, int | np.integer):
        return _only(int | float, "must be a number")
    if isinstance(value, _VECTOR) and all(isinstance(x, float | np.floating) for x in value):
        return list[float]
    if isinstance(value, _VECTOR):
        return _only(list | tuple, "must be a list; in env.test_tasks, a list of them: [[1, 2]]")
    problem = "must be a number, a flag, a string or a list; env.arguments takes any value"
    return _only(_SCALAR | list | tuple, problem)


def _only(allowed: Any, problem: str) -> Any:
    return Annotated[Any, Resolve(partial(_require, allowed, problem))]  # checkpoints pickle it


def _require(allowed: Any, problem: str, value: Any) -> Any:
    if not isinstance(value, allowed):
        raise UserError(problem)
    return value


def _classes(env: gymnasium.Env) -> list[type]:
    return [cls for layer in reversed(layers(env)) for cls in type(layer).__mro__]


def _package(root: object) -> str:
    return getattr(inspect.getmodule(root), "__name__", "builtins").partition(".")[0]
