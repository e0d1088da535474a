"""Which settings tell runs apart."""

from collections.abc import Sequence
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from metarl.config.keys import SECTIONS, choices, flatten
from metarl.config.overrides import override_key
from metarl.config.run_names import short_key
from metarl.fingerprint import digest
from metarl.store.run import Run

GROUPS = ("algo", "env", "meta")
_NAMED_BY_GROUPS = ("algo._target_", "env._target_", "meta.initialiser.", "meta.controller.")
_BOOKKEEPING = ("env.optimum", "env.longer_is_better")
# These change what a learner is given, and not the test on which it is scored.
_PART_OF_THE_METHOD = ("env.train_tasks", "env.reward_scale")


def settings_table(runs: Sequence[Run]) -> pd.DataFrame:
    """A row for each run and a column for each key. A key that a run lacks is None."""
    rows = []
    for run in runs:
        flat = flatten({key: run.config[key] for key in (*SECTIONS, "device")})
        own = {k: _cell(value) for k, value in flat.items() if not k.startswith(_NAMED_BY_GROUPS)}
        rows.append(choices(run.config) | own)
    keys = dict.fromkeys(key for row in rows for key in row)
    table = pd.DataFrame({key: [row.get(key) for row in rows] for key in keys}, dtype=object)
    for group in GROUPS:  # a name that stands for several classes gives way to their paths
        classes = pd.Series([_classes(run.config[group]) for run in runs])
        shared = classes.groupby(table[group]).transform("nunique") > 1
        table.loc[shared, group] = classes[shared]
    return table


def _classes(section: dict[str, Any]) -> str:
    if "_target_" in section:
        return section["_target_"]
    return "+".join([*section["initialiser"].values(), *section["controller"].values()])


def differing(table: pd.DataFrame) -> list[str]:
    return [str(key) for key in table if len(set(table[key])) > 1]


def differing_envs(runs: Sequence[Run]) -> list[str]:
    """The keys by which the runs are scored on different problems."""
    table, others = settings_table(runs), _BOOKKEEPING + _PART_OF_THE_METHOD
    keys = [key for key in differing(table) if key.split(".")[0] == "env"]
    return ["env"] if "env" in keys else [key for key in keys if not key.startswith(others)]


def telling_settings(runs: Sequence[Run]) -> pd.DataFrame:
    """The columns of `settings_table` that label the runs.

    These are the differing keys, whether a user or a method set them. Left out are a learner's, an
    env's and a method's own defaults, unless they are needed to tell the runs apart.
    """
    table = settings_table(runs)
    table["code"] = [run.provenance["code_id"] for run in runs]
    table["folder"] = [str(run.path) for run in runs]
    typed = {override_key(each) for run in runs for each in run.provenance["overrides"]}

    def distinct(columns: list[str]) -> int:
        return len(set(zip(*(table[key] for key in columns), strict=True))) or 1

    def is_own_default(key: str) -> bool:
        if key in typed:
            return distinct(["env", key]) == distinct(["env"])
        if key.startswith(("meta.", "env.train_tasks", "code", "folder", *_BOOKKEEPING)):
            return True
        owners = [each for each in ("env", "env.id") if each in table]
        owners += ["algo"] * key.startswith(("algo.", "device"))
        copies = (table[key].equals(table[other]) for other in typed if other in table)
        return distinct([*owners, key]) == distinct(owners) or any(copies)

    keys = [key for key in differing(table) if key in GROUPS or not is_own_default(key)]
    for key in differing(table):
        if distinct([*keys, key]) > distinct(keys):
            keys.append(key)
    return table[keys or list(GROUPS)].apply(_by_name, runs=runs)


def _by_name(column: pd.Series, runs: Sequence[Run]) -> pd.Series:
    """An input file or a stored run goes by its name, unless two different ones share it."""
    if column.name not in ("env.layout", "meta.run"):
        return column
    names = {
        value: Path(override.partition("=")[2].strip("'\"")).name
        for value, run in zip(column, runs, strict=True)
        for override in run.provenance["overrides"]
        if override_key(override) == column.name
    }
    if len(set(names.values())) < len(names):
        return column
    return pd.Series([names.get(value, value) for value in column], dtype=object)


def labels(table: pd.DataFrame) -> list[str]:
    """Such as `td_error, tau=10`. A key keeps its dots only where its last part is ambiguous."""
    ends = list(map(short_key, table))
    names = [end if ends.count(end) == 1 else key for key, end in zip(table, ends, strict=True)]
    return [
        ", ".join(
            value if name in GROUPS else f"{name}={shown(value)}"
            for name, value in zip(names, row, strict=True)
            if value is not None
        )
        or "defaults"
        for row in table.to_numpy()
    ]


def legend_labels(runs: Sequence[Run]) -> list[str]:
    """Shorter than a table's: without the keys that merely come with a method."""
    table = telling_settings(runs)
    typed = {override_key(each) for run in runs for each in run.provenance["overrides"]}
    methods = pd.Series(labels(table[table.columns.intersection(GROUPS)]), table.index)
    for key in table.columns.difference(GROUPS):
        if not (key in typed and len(set(table[key]) - {None}) > 1):
            varies = table[key].map(repr).groupby(methods).transform("nunique") > 1
            table[key] = pd.Series(np.where(varies, table[key], None), dtype=object)
    if "meta" in table and "algo" in table and "algo" not in typed and table["meta"].is_unique:
        table = table.drop(columns="algo")
    return labels(table)


def swept_numbers(table: pd.DataFrame) -> list[str]:
    """The keys that take several values under one method, all of them numbers."""
    methods, swept = table.get("meta", [None] * len(table)), []
    for key in table:
        pairs = {pair for pair in zip(methods, table[key], strict=True) if pair[1] is not None}
        numbers = all(isinstance(v, Real) and not isinstance(v, bool) for _, v in pairs)
        if numbers and len(pairs) > len(dict(pairs)):
            swept.append(str(key))
    return swept


def shown(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def _cell(value: Any) -> Any:
    """A list becomes its one number or its text, and an input file's text becomes a digest."""
    if isinstance(value, dict):
        return " ".join(f"{name} {each}" for name, each in value.items())
    if isinstance(value, list):
        return _cell(value[0]) if len(value) == 1 else str(value)
    return f"file {digest(value)[:6]}" if isinstance(value, str) and "\n" in value else value
