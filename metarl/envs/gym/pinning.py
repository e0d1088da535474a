"""Setting an env's attributes as if its constructor had, so that what it derives follows them."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any

import numpy as np


@contextmanager
def pinned(cls: type, name: str, value: Any) -> Iterator[None]:
    """Meanwhile its instances have this value, whatever their constructor is given or sets."""
    initialise = cls.__init__  # type: ignore[misc]
    signature = inspect.signature(initialise)

    @wraps(initialise)
    def initialise_with_value(*args: Any, **kwargs: Any) -> None:
        call = signature.bind_partial(*args, **kwargs)
        call.arguments[name] = value
        initialise(*call.args, **call.kwargs)

    pin = _Pin(name, value, inspect.getattr_static(cls, name, None))
    takes_it = name in signature.parameters
    with (
        _replaced(cls, name, pin),
        _replaced(cls, "__init__", initialise_with_value if takes_it else initialise),
    ):
        yield


def in_form_of(default: Any, value: Any) -> Any:
    """A task's vector as the kind of sequence that the env has of its own."""
    if not isinstance(value, list | tuple):
        return value
    if not isinstance(default, np.ndarray):
        return tuple(value) if isinstance(default, tuple) else list(value)
    array = np.array(value)
    fits = np.can_cast(array.dtype, default.dtype, "same_kind")  # or else 0.5 would become 0
    array = array.astype(default.dtype) if fits else array
    return array.reshape(default.shape) if array.size == default.size else array


@contextmanager
def _replaced(cls: type, name: str, value: Any) -> Iterator[None]:
    own = dict(vars(cls))
    setattr(cls, name, value)
    try:
        yield
    finally:
        setattr(cls, name, own[name]) if name in own else delattr(cls, name)


class _Pin:
    def __init__(self, name: str, value: Any, original: Any) -> None:
        self.name, self.value, self.original = name, value, original

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self.value

    def __set__(self, instance: object, _: Any) -> None:
        if hasattr(self.original, "__set__"):  # a property's setter may derive other values
            self.original.__set__(instance, self.value)
        else:
            vars(instance)[self.name] = self.value
