"""Finding the function that `env.optimum` names."""

from collections.abc import Callable
from inspect import isfunction, signature
from pkgutil import resolve_name

from metarl.config.shipped import shipped_envs
from metarl.errors import UserError


def locate_optimum(path: str) -> Callable[..., float]:
    """This imports a module, so the path of a stored run may come here only if it is shipped."""
    try:
        function = resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(f"env.optimum={path} cannot be imported: {error}") from None
    if not isfunction(function) or list(signature(function).parameters) != ["env_config", "task"]:
        raise UserError(f"env.optimum={path} must be a function of (env_config, task)")
    return function


def is_foreign(path: str | None) -> bool:
    """Whether the path names an optimum, and none of metarl's envs has it."""
    return bool(path) and all(path != env.get("optimum") for env in shipped_envs())
