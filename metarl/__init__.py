"""A reproduction suite for meta-reinforcement learning.

`metarl.run("env=maze", "meta=td_error")` does what the command line does. Importing the package
registers its envs with Gymnasium, as metarl/Pendulum-v0, metarl/Maze-v0 and so on.
"""

from importlib import import_module
from typing import Any

from metarl.envs.registration import register_envs

register_envs()

_LAZY = {"plan": "metarl.api.jobs", "run": "metarl.api.jobs", "load": "metarl.inspection.loading"}


def __getattr__(name: str) -> Any:
    """The API is imported when first used, so that `metarl --help` is quick."""
    if name not in _LAZY:
        raise AttributeError(f"module 'metarl' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)
