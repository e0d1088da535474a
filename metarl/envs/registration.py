"""Gymnasium ids for the built-in envs."""

import gymnasium

NAMES = ("pendulum", "maze", "balance", "navigation", "cartpole")


def register_envs() -> None:
    for name in NAMES:
        entry_point = "metarl.api.single_env:SingleEnv"
        gymnasium.register(f"metarl/{name.title()}-v0", entry_point, kwargs={"name": name})
