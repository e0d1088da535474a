"""Checking settings against the annotations of the classes that take them."""

import inspect
from collections.abc import Mapping
from functools import cache
from typing import Any, get_type_hints

from pydantic import ConfigDict, TypeAdapter, ValidationError

from metarl.errors import UserError
from metarl.ranges import Resolve


def check(key: str, value: Any, annotation: Any) -> Any:
    """The value as the annotated type."""
    try:
        checked = _adapter(annotation).validate_python(value)
        for note in getattr(annotation, "__metadata__", ()):
            checked = note.function(checked) if isinstance(note, Resolve) else checked
    except ValidationError as error:
        first = error.errors()[0]
        fields = "".join(f".{part}" for part in first["loc"] if isinstance(part, str))
        problem = first["msg"].replace("Input should", "must")
        if first["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
            raise UserError(f"{key}{fields} is not a key") from None
        raise UserError(f"{key}{fields}={first['input']}: {problem}") from None
    except UserError as error:
        shown = key if "\n" in str(value) else f"{key}={value}"
        raise UserError(f"{shown}: {error}") from None
    return checked


def construct(cls: type, values: Mapping[str, Any], section: str) -> tuple[Any, dict[str, Any]]:
    """An instance from those of `values` that the class takes, and the same values, checked."""
    arguments = {}
    for name, (annotation, required) in _parameters(cls).items():
        if name in values:
            arguments[name] = check(f"{section}.{name}".lstrip("."), values[name], annotation)
        elif required:
            raise UserError(f"{section}.{name} is missing from the config; {cls.__name__} needs it")
    instance = cls(**arguments)
    if isinstance(instance, tuple) and hasattr(instance, "__post_init__"):
        instance.__post_init__()  # as a dataclass would, to check settings against each other
    return instance, plain(arguments)


def plain(value: Any) -> Any:
    """As YAML would hold it."""
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, Mapping):
        return {name: plain(each) for name, each in value.items()}
    return [plain(each) for each in value] if isinstance(value, list | tuple) else value


@cache
def _parameters(cls: type) -> dict[str, tuple[Any, bool]]:
    hints = get_type_hints(cls, include_extras=True)
    if inspect.isfunction(initialiser := inspect.getattr_static(cls, "__init__")):
        hints = get_type_hints(initialiser, include_extras=True) | hints
    return {
        name: (hints.get(name, Any), parameter.default is parameter.empty)
        for name, parameter in inspect.signature(cls).parameters.items()
    }


@cache
def _adapter(annotation: Any) -> TypeAdapter:
    return TypeAdapter(annotation, config=ConfigDict(allow_inf_nan=False))
