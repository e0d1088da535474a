"""The numbers that all instances of an env share, through its classes and modules."""

from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

from metarl.envs.gym.contents import Path, within
from metarl.envs.gym.maker import EnvMaker


class SharedNumber(NamedTuple):
    name: str
    value: Any
    set: Callable[[Any], None]


def shared_numbers(maker: EnvMaker) -> dict[Path, SharedNumber]:
    """Those within containers and other objects too."""
    found, seen = {}, set[int]()
    for owner, name, held in maker.shared_values():
        if name.startswith("__"):
            continue
        top = (owner.__name__, name)
        values = {top[:1]: owner} | dict(within(held, top, seen))
        for path, value in values.items():
            if is_number(value) and (setter := _setter(values[path[:-1]], path[-1])):
                found[path] = SharedNumber(".".join(map(str, path)), value, setter)
    return found


def _setter(holder: Any, key: Any) -> Callable[[Any], None] | None:
    if isinstance(holder, dict | list):
        return partial(holder.__setitem__, key)
    return partial(setattr, holder, key) if key in getattr(holder, "__dict__", ()) else None


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and value == value
