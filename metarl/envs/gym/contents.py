"""What an instance of an env holds: its wrappers, the values deep inside it, and copies of them."""

import io
import pickle
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import islice
from logging import Logger
from types import FunctionType, MethodType, ModuleType
from typing import Any

import cloudpickle
import gymnasium
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils import EzPickle
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, TimeLimit

Path = tuple[Any, ...]  # the number of a layer, the name of an attribute, then any further keys
IDLE = (TimeLimit, OrderEnforcing, PassiveEnvChecker)  # wrappers that change no number
MOST_ITEMS = 256  # looked at in one container
_SEEDED = ("_np_random", "_np_random_seed")  # through the env or space that has them
_NOT_STATE = type | ModuleType | Logger | EnvSpec


def layers(env: gymnasium.Env) -> list[Any]:
    """The unwrapped env, and then its wrappers from the inside out."""
    return [*layers(env.env), env] if isinstance(env, gymnasium.Wrapper) else [env]


def named(stack: list[Any]) -> dict[str, object]:
    """Layers as `dumps` takes them, so that an attribute which refers to one does not copy it."""
    return {f"layer {number}": layer for number, layer in enumerate(stack)}


def held_by(env: gymnasium.Env) -> Iterator[tuple[Path, Any]]:
    """Each value that the env's attributes lead to."""
    stack = layers(env)
    seen = {id(layer) for layer in stack}
    for number, layer in enumerate(stack):
        for name, value in [] if type(layer) in IDLE else list(vars(layer).items()):
            yield from within(value, (number, name), seen)


def value_at(stack: list[Any], path: Path) -> Any:
    """Through dicts and attributes. None if the path leads nowhere."""
    value = stack[path[0]]
    for key in path[1:]:
        value = (value if isinstance(value, dict) else getattr(value, "__dict__", {})).get(key)
    return value


def within(value: Any, path: Path, seen: set[int]) -> Iterator[tuple[Path, Any]]:
    if isinstance(value, _NOT_STATE) or len(path) > 8 or path[-1] in _SEEDED:
        return
    yield path, value
    if id(value) not in seen and (items := list(islice(_items(value), MOST_ITEMS))):
        seen.add(id(value))
        for key, item in items:
            yield from within(item, (*path, key), seen)


def _items(value: Any) -> Iterator[tuple[Any, Any]]:
    match value:
        case int() | float() | str():
            pass
        case dict():
            yield from value.items()
        case list() | tuple() | deque():
            yield from enumerate(value)
        case FunctionType():
            yield from enumerate(value.__defaults__ or ())
            for name, cell in zip(value.__code__.co_freevars, value.__closure__ or (), strict=True):
                with suppress(ValueError):  # the variable has no value yet
                    yield name, cell.cell_contents
        case MethodType():
            yield "self", value.__self__
        case partial():
            yield from (*enumerate((value.func, *value.args)), *value.keywords.items())
        case _ if type(value).__dictoffset__:
            yield from vars(value).items()


def dumps(value: Any, outside: Mapping[str, object]) -> bytes:
    """A pickle that only refers to the objects `outside`. `loads` takes their counterparts."""
    pickler = _Pickler(file := io.BytesIO())
    pickler.names = {id(each): name for name, each in outside.items()}
    pickler.dump(value)
    return file.getvalue()


def loads(data: bytes, outside: Mapping[str, object]) -> Any:
    unpickler = _Unpickler(io.BytesIO(data))
    unpickler.outside = outside
    return unpickler.load()


class _Pickler(cloudpickle.Pickler):
    names: dict[int, str]

    def persistent_id(self, each: Any) -> str | None:
        return self.names.get(id(each))

    def reducer_override(self, each: Any) -> Any:
        if isinstance(each, EzPickle):  # which would keep only the constructor's arguments
            return object.__new__, (type(each),), vars(each), None, None, _fill
        if isinstance(each, type) and each.__module__ != "builtins":
            return NotImplemented  # by name: loading one by value would rewrite the live class
        return super().reducer_override(each)


class _Unpickler(pickle.Unpickler):
    outside: Mapping[str, object]

    def persistent_load(self, name: str) -> object:
        return self.outside[name]


def _fill(instance: object, attributes: dict[str, Any]) -> None:
    vars(instance).update(attributes)
