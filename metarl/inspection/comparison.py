"""Runs ranked on one metric, with warnings about whatever makes the ranking unfair."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from metarl.analysis.direction import UNSAID, directions
from metarl.analysis.intervals import (
    SHARES,
    Interval,
    interquartile_mean,
    probability_of_improvement,
)
from metarl.errors import UserError
from metarl.inspection.folders import Selection, select
from metarl.inspection.loading import metrics_of
from metarl.inspection.settings import differing_envs, labels, telling_settings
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
    further: dict[str, Interval]  # the other metrics asked for, of those that the run has


@dataclass(frozen=True)
class Comparison:
    metric: str
    lower_wins: bool
    entries: list[Entry]  # the best first
    settings: pd.DataFrame  # what tells the entries apart, in the same order
    reference: Entry
    other_metrics: list[str]
    warnings: list[str]
    further: dict[str, bool | None]  # whether less is better; None if not so for all runs alike

    @property
    def direction(self) -> str:
        return f"{'lower' if self.lower_wins else 'higher'} is better"

    @property
    def caption(self) -> str:
        ways = {True: "lower is better", False: "higher is better", None: "not ranked"}
        also = ", ".join(f"{name} ({ways[lower]})" for name, lower in self.further.items())
        return (
            f"Ranked by the interquartile mean of {self.metric} over seeds ({self.direction}), "
            f"with 95% intervals{also and f'; likewise {also}'}. "
            "P(improvement) is the chance that a seed does better "
            f"than a seed of: {self.reference.label}."
        )

    def table(self) -> pd.DataFrame:
        rows = [
            (rank, each.label, each.score, each.improvement, len(each.seeds), each.diverged)
            for rank, each in enumerate(self.entries, start=1)
        ]
        columns = ["rank", "label", self.metric, "P(improvement)", "seeds", "seeds diverged"]
        table = pd.DataFrame(rows, columns=columns)
        for place, name in enumerate(self.further, start=3):
            cells = [each.further.get(name) for each in self.entries]
            table.insert(place, name, pd.Series(cells, dtype=object))
        return table if table["seeds diverged"].any() else table.drop(columns="seeds diverged")

    def renamed(self, names: Mapping[Path, str]) -> "Comparison":
        entries = [
            each._replace(label=names.get(each.run.path, each.label)) for each in self.entries
        ]
        reference = next(each for each in entries if each.run == self.reference.run)
        return replace(self, entries=entries, reference=reference)

    def best(self) -> list[tuple[int, str]]:
        """The row and column of each metric's best cells, among runs that kept enough seeds."""
        table, cells = self.table(), []
        for name, lower in ({self.metric: self.lower_wins} | self.further).items():
            scores = {
                row: cell.value
                for row, (cell, each) in enumerate(zip(table[name], self.entries, strict=True))
                if cell and cell.seeds >= (1 - TRIMMED_SHARE) * len(each.seeds)
            }
            if lower is not None and len(scores) > 1:
                top = (min if lower else max)(scores.values())
                cells += [(row, name) for row in scores if scores[row] == top]
        return cells


def baseline_in(folder: str | Path | None) -> Selection:
    named = select([folder] if folder else [])
    if len(named) > 1:
        raise UserError(f"--baseline must be one run, but {folder} holds {len(named)}")
    return named


def compare(
    chosen: Selection,
    metrics: Sequence[str],
    named: Selection,
    lower_wins: bool | None = None,
) -> list[Comparison]:
    """One comparison, or two if less of the metric is better for some runs and more for others.

    The first of the metrics ranks. The reference is the run that is `named`, or else the one run
    with no meta method, or else the best.
    """
    found = metrics_of({run: seeds for run, seeds in chosen.items() if seeds})
    known = list(dict.fromkeys(name for table in found.values() for name in table))
    if not found:
        raise UserError("these runs have no finished seed")
    few_shot = all(run.config["objective"] == "total_return" for run in found)
    metric, *further = dict.fromkeys(metrics or ["total_return" if few_shot else "final_return"])
    for name in (metric, *further):
        if name not in known:
            raise UserError(f"these runs have no metric {name}; they have {', '.join(known)}")
    runs = [run for run in chosen if run in found and metric in found[run]]
    if named and not named.keys() & runs:
        raise UserError(f"the baseline has no finished seed with {metric}")

    seeds = {run: found[run].index.tolist() for run in runs}
    lower = directions(metric, seeds) if lower_wins is None else dict.fromkeys(runs, lower_wins)
    unsaid = [run for run in runs if lower[run] is None]
    advice = f"{UNSAID}, or give compare --better higher or lower"
    if len(unsaid) == len(runs) or named.keys() & unsaid:
        raise UserError(f"{metric} cannot be ranked: {advice}")
    absent = {
        "with no finished seed to rank": len(chosen) - len(found),
        f"with no {metric}": len(found) - len(runs),
        f"where {advice}": len(unsaid),
    }
    notes = [f"Left out: {n} run{'s' * (n > 1)} {why}." for why, n in absent.items() if n]
    groups = {wins: {r: found[r] for r in runs if lower[r] is wins} for wins in (True, False)}
    return [
        _ranked(group, metric, further, wins, next(iter(named), None), notes)
        for wins, group in groups.items()
        if group
    ]


def _ranked(
    found: Mapping[Run, pd.DataFrame],
    metric: str,
    further: Sequence[str],
    lower_wins: bool,
    baseline: Run | None,
    notes: list[str],
) -> Comparison:
    sign = -1 if lower_wins else 1
    values = {run: found[run][metric].dropna().to_numpy(float) for run in found}
    scores = {run: interquartile_mean(values[run], metric in SHARES) for run in found}

    def standing(run: Run) -> tuple[bool, float]:
        lost = 1 - len(values[run]) / len(found[run])  # the survivors alone would flatter it
        return lost > TRIMMED_SHARE, np.nan_to_num(-sign * scores[run].value, nan=np.inf)

    runs = sorted(found, key=standing)
    plain = [run for run in runs if not _has_method(run)]
    default = plain[0] if len(plain) == 1 else runs[0]
    reference = baseline if baseline and baseline in found else default
    settings, entries = telling_settings(runs), []
    for run, label in zip(runs, labels(settings), strict=True):
        chance = probability_of_improvement(sign * values[run], sign * values[reference])
        improvement = None if run == reference else chance
        seeds, diverged = found[run].index.tolist(), int(found[run]["diverged"].sum())
        more = {
            name: interquartile_mean(found[run][name].dropna().to_numpy(float), name in SHARES)
            for name in further
            if name in found[run]
        }
        entries.append(Entry(run, seeds, label, scores[run], improvement, diverged, more))
    others = list(dict.fromkeys(name for run in runs for name in found[run] if name != metric))
    referred, warnings = (
        entries[runs.index(reference)],
        [*notes, *_warnings(entries, [metric, *further])],
    )
    ways = {name: _shared_direction(name, entries) for name in further}
    return Comparison(metric, lower_wins, entries, settings, referred, others, warnings, ways)


def _shared_direction(metric: str, entries: Sequence[Entry]) -> bool | None:
    ways = set(directions(metric, {entry.run: entry.seeds for entry in entries}).values())
    return ways.pop() if len(ways) == 1 else None


def _has_method(run: Run) -> bool:
    return bool(run.config["meta"]["initialiser"] or run.config["meta"]["controller"])


def _warnings(entries: Sequence[Entry], metrics: Sequence[str]) -> Iterator[str]:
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
    sums = [name for name in metrics if name.startswith("total_")]
    if sums and len(warm_ups := set(map(_warm_up, entries))) > 1:
        yield (
            f"The runs take from {min(warm_ups):,} to {max(warm_ups):,} random steps before a test "
            f"task's first episode, which {sums[0]} leaves out; trainer.test_algo.warmup_steps "
            "sets them."
        )
    evaluated = any("eval" in name or "regret" in name for name in metrics)
    keys = differing_envs([entry.run for entry in entries])
    if keys := [key for key in keys if evaluated or key != "env.evaluation_starts"]:
        yield (
            f"The runs differ in their env or test tasks ({_some(keys)}), so some may have had "
            "it easier."
        )
    if diverged := sum(entry.diverged for entry in entries):
        yield (
            f"Seeds that diverged ({diverged}) have no score. A run that lost over a quarter of "
            "its seeds ranks last."
        )


def _warm_up(entry: Entry) -> int:
    """From the rows, since a method may do without its learner's."""
    if "warmup_steps" not in entry.run.config["algo"]:
        return 0
    first = entry.run.episodes(entry.seeds[:1]).query("phase == 'learn' and episode == 1")
    return int(min(first["env_steps"] - first["steps"], default=0))


def _changed_code(runs: Sequence[Run]) -> list[str]:
    """Methods use different modules anyway; what matters is one module in two versions."""
    versions = defaultdict(set)
    for run in runs:
        for name, version in (run.provenance["modules"] | run.provenance["libraries"]).items():
            versions[name].add(version)
    return [name for name, seen in versions.items() if len(seen) > 1]


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + " and more" * (len(names) > 3)
