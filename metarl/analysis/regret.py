"""Regret, and the optimal returns that it is measured from.

A stored run may be a stranger's, so its `env.optimum` is never imported unless it is metarl's own.
A user's own job keeps its optimal returns in the run, where readers look them up.
"""

import ast
import json
import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from metarl.config.optimum import is_foreign, locate_optimum
from metarl.errors import UserError
from metarl.fingerprint import digest
from metarl.store.atomic import whole_file
from metarl.store.checksums import Damaged, read
from metarl.store.run import Run

ADAPTATION_EPISODES = 20
OPTIMA = "optima.json"

Optimum = Callable[[dict[str, Any]], float]


def task_columns(config: Mapping[str, Any]) -> list[str]:
    env = config["env"]
    tasks = [env[name] for name in ("nominal_task", "train_tasks", "test_tasks", "changed_task")]
    tasks += env.get("test_list") or []
    return list(dict.fromkeys(name for task in tasks for name in task))


def regret(
    episodes: pd.DataFrame, config: Mapping[str, Any], optimum: Optimum | None = None
) -> pd.Series:
    """The task's optimal return minus `eval_return`, for each row that has one.

    With no `optimum`, the one that the config names is imported, so give the user's own config.
    """
    optimum = optimum or partial(_optimal_return, config["env"])
    names = [name for name in task_columns(config) if name in episodes]
    evaluated = episodes.loc[episodes["eval_return"].notna(), names]
    optimal = pd.Series(np.nan, episodes.index)
    for values, rows in evaluated.groupby(names, dropna=False) if names else [((), evaluated)]:
        task = {n: _parameter(v) for n, v in zip(names, values, strict=True) if not pd.isna(v)}
        optimal[rows.index] = optimum(task)
    return optimal - episodes["eval_return"]


def adaptation_regret(rows: pd.DataFrame) -> pd.Series:
    """Each seed's mean `regret` over episodes 1 to 20; NaN unless every test task has all 20."""
    early = rows[rows["episode"].between(1, ADAPTATION_EPISODES)]
    counts = early.pivot_table("regret", "seed", "episode", "count")
    counts = counts.reindex(columns=range(1, ADAPTATION_EPISODES + 1))
    tasks = early[early["episode"] == 1].groupby("seed").size()
    return early.groupby("seed")["regret"].mean().where(counts.eq(tasks, axis=0).all(axis=1))


class RunOptima:
    """A run's optimum. `own_config` is given by the job that has planned the run."""

    def __init__(self, run: Run, own_config: Mapping[str, Any] | None = None) -> None:
        self._env, self._path = (own_config or run.config)["env"], run.path / OPTIMA
        self._foreign = is_foreign(self._env["optimum"])
        self._trusted = own_config is not None or not self._foreign
        self._kept = self._read() if self._foreign else {}
        self._found: dict[str, float] = {}

    def __call__(self, task: dict[str, Any]) -> float:
        """NaN if it may not be computed and was not kept."""
        # A CSV file's 1 is read as an int or as a float, depending on the rows around it.
        plain = {name: float(v) if isinstance(v, int) else v for name, v in task.items()}
        key = json.dumps(plain, sort_keys=True)
        if key not in self._found:
            kept = self._kept.get(key, math.nan)
            self._found[key] = _optimal_return(self._env, task) if self._trusted else kept
        return self._found[key]

    @property
    def complete(self) -> bool:
        return not any(map(math.isnan, self._found.values()))

    def keep(self) -> None:
        """If the function now gives other values, all the old ones go."""
        if self._foreign and self._trusted and not self._found.items() <= self._kept.items():
            same = all(self._kept.get(key, new) == new for key, new in self._found.items())
            returns = self._kept | self._found if same else self._found
            contents = {"returns": returns, "checksum": digest(json.dumps(returns))}
            with suppress(OSError), whole_file(self._path) as draft:  # a store may be read-only
                draft.write_text(json.dumps(contents, indent=1), encoding="utf-8")

    def _read(self) -> dict[str, float]:
        with suppress(Damaged, OSError, ValueError, KeyError, TypeError):
            contents = json.loads(read(self._path.parent, OPTIMA))
            if contents["checksum"] == digest(json.dumps(contents["returns"])):
                return {key: float(value) for key, value in dict(contents["returns"]).items()}
        return {}


def _optimal_return(env: Mapping[str, Any], task: dict[str, Any]) -> float:
    found = float(locate_optimum(env["optimum"])(env, task))
    if not math.isfinite(found):
        raise UserError(f"env.optimum={env['optimum']} gave {found} for the task {task}")
    return found


def _parameter(cell: Any) -> Any:
    """A vector is stored as its text."""
    if isinstance(cell, str) and cell.startswith(("[", "{")):
        with suppress(ValueError, SyntaxError):
            return ast.literal_eval(cell)
    return cell.item() if isinstance(cell, np.generic) else cell
