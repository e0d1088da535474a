"""Stored runs as DataFrames, with their settings as columns."""

import json
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from metarl.analysis.episodes import BYTES_AT_ONCE, seed_bytes
from metarl.analysis.metrics import applicable, run_metrics, seed_metrics
from metarl.config.optimum import is_foreign
from metarl.errors import UserError
from metarl.inspection.folders import Selection, replaced_in, select, unfinished
from metarl.inspection.settings import GROUPS, differing, settings_table
from metarl.store.run import Run


def load(
    *folders: str | Path,
    metrics: bool = False,
    updates: bool = False,
    settings: Sequence[str] = (),
    partial: bool | None = None,
    replaced: bool = False,
) -> pd.DataFrame:
    """The episodes of run, results or sweep folders. With `metrics`, a row for each seed instead;
    with `updates`, the rows of updates.csv.

    Each row also has `run` (the folder's name), `algo`, `env`, `meta`, every setting that differs
    among the runs, and any further `settings`, under keys such as `meta.tau`.

    `partial` adds the rows so far of unfinished seeds, and a column `partial` that marks them. By
    default they are given only if no seed has finished, so they never mix with others unasked.

    Of a results folder's runs with the same settings, only the one that was last trained or reused
    is given. `replaced` adds the others, and a column `replaced` that marks them.
    """
    if metrics and updates:
        raise UserError("load gives metrics or updates, not both; call it once for each")
    if metrics and partial:
        raise UserError("an unfinished seed has no metrics; load its rows, without metrics=True")
    selected = select(folders := folders or ("results",))
    old = {run.path for run in replaced_in(folders, selected)}
    if old and not replaced:
        selected = {run: seeds for run, seeds in selected.items() if run.path not in old}
        hint = "left out; load(replaced=True) gives them too"
        print(f"Runs that a later one has replaced ({len(old):,}): {hint}.", file=sys.stderr)
    chosen = {run: seeds for run, seeds in selected.items() if seeds}
    so_far = {} if partial is False else unfinished(folders, selected)
    if so_far and partial is None:
        partial, count = not (chosen or metrics), sum(map(len, so_far.values()))
        left_out = "left out; load(partial=True) gives their rows so far"
        outcome = "these are their rows so far" if partial else left_out
        print(f"Unfinished seeds ({count:,}): {outcome}.", file=sys.stderr)
    chosen |= so_far if partial else {}
    if not chosen:
        raise UserError("these runs have no finished seed")
    table = settings_table(list(chosen))
    settings = [settings] if isinstance(settings, str) else settings
    for key in set(settings) - set(table):
        raise UserError(f"{key} is not a setting of these runs")
    table = table[list(dict.fromkeys([*GROUPS, *differing(table), *settings]))]
    table.insert(0, "run", [run.path.name for run in chosen])
    if partial:
        table.insert(1, "partial", [run in so_far for run in chosen])
    if replaced:
        table.insert(1, "replaced", [run.path in old for run in chosen])
    if metrics:
        found = metrics_of(chosen)
        parts = [found[run].reset_index() for run in chosen]
    else:
        read = Run.updates if updates else Run.episodes
        parts = [read(run, seeds) for run, seeds in chosen.items()]
    typed = pd.DataFrame(table.to_dict("list"))
    repeated = typed.loc[typed.index.repeat([len(part) for part in parts])].reset_index(drop=True)
    rows = pd.concat([part for part in parts if len(part)] or parts, ignore_index=True)
    return pd.concat([repeated, rows], axis=1)


def metrics_of(chosen: Selection) -> dict[Run, pd.DataFrame]:
    """`run_metrics` of each run. Small runs are measured together, which is many times quicker."""
    found = {}
    for batch in _batches(chosen):
        if len(batch) == 1:
            found[batch[0]] = run_metrics(batch[0], chosen[batch[0]])
            continue
        firsts = np.cumsum([0, *(len(chosen[run]) for run in batch)])
        parts = [run.episodes(chosen[run]) for run in batch]
        numbers = [
            first + np.searchsorted(chosen[run], part["seed"])
            for run, part, first in zip(batch, parts, firsts, strict=False)
        ]
        rows = pd.concat(parts, ignore_index=True).assign(seed=np.concatenate(numbers))
        together = seed_metrics(rows, batch[0].config)
        for run, first, end in zip(batch, firsts, firsts[1:], strict=False):
            seeds = pd.Index(chosen[run], name="seed")
            found[run] = applicable(together.iloc[first:end].set_axis(seeds))
    return found


def _batches(chosen: Selection) -> Iterator[list[Run]]:
    """Runs that differ only in how they learn, so that their metrics are defined alike."""
    alike: dict[str, list[Run]] = {}
    for run in chosen:
        algo, env, meta, trainer = (run.config[key] for key in (*GROUPS, "trainer"))
        key = json.dumps([algo["_target_"], env, meta["checkpoints"], trainer], sort_keys=True)
        alone = is_foreign(env["optimum"])  # only `run_metrics` reads it without importing it
        alike.setdefault(str(run.path) if alone else key, []).append(run)
    for runs in alike.values():
        batch: list[Run] = []
        total = 0
        for run in runs:
            size = len(chosen[run]) * seed_bytes(run, chosen[run][0])
            if batch and total + size > BYTES_AT_ONCE:
                yield batch
                batch, total = [], 0
            batch.append(run)
            total += size
        yield batch
