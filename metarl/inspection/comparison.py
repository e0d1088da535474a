"""Runs ranked on one metric, with warnings about whatever makes the ranking unfair."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from metarl.analysis.intervals import Interval
from metarl.analysis.metrics import lower_is_better
from metarl.errors import UserError
from metarl.inspection.folders import select
from metarl.inspection.loading import metrics_of
from metarl.inspection.ranking import interquartile_mean, probability_of_improvement
from metarl.inspection.settings import labels, telling_settings
from metarl.store.run import Run

FEW_SEEDS = 5
TRIMMED_SHARE = 0.25


class Entry(NamedTuple):
    run: Run
    seeds: list[int]
    label: str
    score: Interval
    improvement: Interval | None  # None for the reference itself
    diverged: int


@dataclass(frozen=True)
class Comparison:
    metric: str
    lower_wins: bool
    entries: list[Entry]  # the best first
    settings: pd.DataFrame  # what tells the entries apart, in the same order
    reference: Entry
    other_metrics: list[str]
    warnings: list[str]

    @property
    def direction(self) -> str:
        return f"{'lower' if self.lower_wins else 'higher'} is better"

    @property
    def caption(self) -> str:
        return (
            f"Ranked by the interquartile mean of {self.metric} over seeds ({self.direction}), "
            "with 95% bootstrap intervals. P(improvement) is the chance that a seed does better "
            f"than a seed of: {self.reference.label}."
        )

    def table(self) -> pd.DataFrame:
        rows = [
            (rank, each.label, each.score, each.improvement, len(each.seeds), each.diverged)
            for rank, each in enumerate(self.entries, start=1)
        ]
        columns = ["rank", "label", self.metric, "P(improvement)", "seeds", "seeds diverged"]
        table = pd.DataFrame(rows, columns=columns)
        return table if table["seeds diverged"].any() else table.drop(columns="seeds diverged")


def compare(
    folders: Sequence[str | Path], metric: str, baseline: str | Path | None = None
) -> Comparison:
    """The reference is `baseline`, or else the one run with no meta method, or else the best."""
    named = select([baseline] if baseline else [])
    if len(named) > 1:
        raise UserError(f"--baseline must be one run, but {baseline} holds {len(named)}")
    chosen = named | select(folders)
    found = metrics_of({run: seeds for run, seeds in chosen.items() if seeds})
    known = list(dict.fromkeys(name for table in found.values() for name in table))
    if not found:
        raise UserError("these runs have no finished seed")
    if metric not in known:
        raise UserError(f"these runs have no metric {metric}; they have {', '.join(known)}")
    runs = [run for run in chosen if run in found and metric in found[run]]
    if not named.keys() <= set(runs):
        raise UserError(f"the baseline has no finished seed with {metric}")

    lower_wins = any(lower_is_better(metric, run.config["env"]) for run in runs)
    sign = -1 if lower_wins else 1
    values = {run: found[run][metric].dropna().to_numpy(float) for run in runs}
    scores = {run: interquartile_mean(values[run]) for run in runs}

    def standing(run: Run) -> tuple[bool, float]:
        lost = 1 - len(values[run]) / len(chosen[run])  # the survivors alone would flatter it
        return lost > TRIMMED_SHARE, np.nan_to_num(-sign * scores[run].value, nan=np.inf)

    runs.sort(key=standing)
    plain = [run for run in runs if not _has_method(run)]
    reference = next(iter(named), plain[0] if len(plain) == 1 else runs[0])
    settings, entries = telling_settings(runs), []
    for run, label in zip(runs, labels(settings), strict=True):
        chance = probability_of_improvement(sign * values[run], sign * values[reference])
        improvement = None if run == reference else chance
        diverged = int(found[run]["diverged"].sum())
        entries.append(Entry(run, chosen[run], label, scores[run], improvement, diverged))

    absent = {"no finished seed": len(chosen) - len(found), f"no {metric}": len(found) - len(runs)}
    warnings = [f"Left out: {n} run{'s' * (n > 1)} with {why}." for why, n in absent.items() if n]
    warnings += _warnings(entries)
    known.remove(metric)
    referred = entries[runs.index(reference)]
    return Comparison(metric, lower_wins, entries, settings, referred, known, warnings)


def _has_method(run: Run) -> bool:
    return bool(run.config["meta"]["initialiser"] or run.config["meta"]["controller"])


def _warnings(entries: Sequence[Entry]) -> Iterator[str]:
    configs = [entry.run.config for entry in entries]
    if changed := _changed_code([entry.run for entry in entries]):
        yield f"The runs come from different code: {_some(changed)} changed."
    counts = [len(entry.seeds) for entry in entries]
    if min(counts) < max(counts):
        yield f"The runs have unequal numbers of seeds, from {min(counts)} to {max(counts)}."
    elif len({tuple(entry.seeds) for entry in entries}) > 1:
        yield "The runs have different seeds."
    if min(counts) < FEW_SEEDS:
        yield f"With under {FEW_SEEDS} seeds, intervals are too narrow; one seed gives none."
    lengths = {
        f"{trainer['steps']:,} steps" if trainer["steps"] else f"{trainer['episodes']:,} episodes"
        for trainer in (config["trainer"] for config in configs)
    }
    if len(lengths) > 1:
        yield f"The runs have unequal lengths ({_some(sorted(lengths))}); each counts in full."
    if len({repr(config["env"] | {"train_tasks": None}) for config in configs}) > 1:
        yield "The runs differ in their env or test tasks, so some may have had it easier."
    if diverged := sum(entry.diverged for entry in entries):
        yield (
            f"Seeds that diverged ({diverged}) have no score. A run that lost over a quarter of "
            "its seeds ranks last."
        )


def _changed_code(runs: Sequence[Run]) -> list[str]:
    """Methods use different modules anyway; what matters is one module in two versions."""
    versions = defaultdict(set)
    for run in runs:
        for name, version in (run.provenance["modules"] | run.provenance["libraries"]).items():
            versions[name].add(version)
    return [name for name, seen in versions.items() if len(seen) > 1]


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + " and more" * (len(names) > 3)
