"""What came of a sweep: its summary.csv, and its result in brief."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import pandas as pd
from hydra.core.override_parser.overrides_parser import OverridesParser

from metarl.analysis.direction import UNSAID, directions
from metarl.analysis.intervals import metric_interval
from metarl.analysis.metrics import run_metrics
from metarl.analysis.tables import write_csv
from metarl.config.overrides import override_key
from metarl.config.plan import Plan
from metarl.errors import one_line
from metarl.execution.jobs import Job
from metarl.store.run import Run
from metarl.store.sweeps import SUMMARY
from metarl.store.unfinished import Unfinished

JOBS_SHOWN = 10


@dataclass(eq=False)
class Entry:
    """One job of a sweep. It has no plan if its config was refused."""

    number: int
    overrides: list[str]
    plan: Plan | None = None
    seeds: list[int] = field(default_factory=list)
    error: BaseException | None = None
    run: Path | None = None
    trained: set[int] = field(default_factory=set)
    metrics: pd.DataFrame = field(default_factory=pd.DataFrame)  # a row for each finished seed

    def __post_init__(self) -> None:
        self.values = {override_key(each): each.partition("=")[2] for each in self.overrides}

    def record(self, job: Job) -> None:
        self.run, self.error, self.trained = job.run.path, job.error, set(job.missing)
        try:
            if not job.error:
                self.metrics = job.metrics
            elif finished := set(self.seeds) - set(Unfinished(job.run).among(self.seeds)):
                self.metrics = run_metrics(job.run, sorted(finished), job.plan.settings)
        except Exception as error:
            self.error = self.error or error

    def score(self, objective: str) -> float:
        """The mean over all seeds. NaN if any has none, lest losing its worst seeds help a job."""
        if self.error or objective not in self.metrics:
            return math.nan
        diverged = objective != "diverged" and self.metrics["diverged"].any()
        return math.nan if diverged else float(self.metrics[objective].mean(skipna=False))

    def status(self, seed: int | None) -> str:
        if seed not in self.metrics.index:
            return "failed"
        return "trained" if seed in self.trained else "reused"

    def label(self, keys: Sequence[str]) -> str:
        words = [f"{key}={self.values[key]}" for key in keys if key in self.values]
        return " ".join([f"#{self.number}", *words])


def swept_keys(entries: Sequence[Entry]) -> list[str]:
    keys = dict.fromkeys(key for entry in entries for key in entry.values)
    return [key for key in keys if len({entry.values.get(key) for entry in entries}) > 1]


def write_summary(folder: Path, entries: Sequence[Entry]) -> None:
    keys, rows, ends = swept_keys(entries), [], []
    for entry in entries:
        swept = {key: _unquoted(entry.values.get(key)) for key in keys}
        metrics = entry.metrics.to_dict("index")
        for seed in entry.seeds or [None]:  # type: ignore[list-item]
            status = entry.status(seed)
            head = {"job": entry.number, **swept, "seed": seed, "status": status}
            rows.append(head | metrics.get(seed, {}))
            error = one_line(entry.error) if entry.error and status == "failed" else None
            ends.append({"run": entry.run and str(entry.run), "error": error})
    table = pd.DataFrame(rows, dtype=object).join(pd.DataFrame(ends, dtype=object))
    write_csv(table, folder / SUMMARY)


def describe(
    entries: Sequence[Entry], objective: str, lower_wins: bool | None, folder: Path
) -> str:
    """With no `lower_wins`, each job's env decides, and the two directions are ranked apart."""
    states = [entry.status(seed) for entry in entries for seed in entry.seeds]
    counts = {state: states.count(state) for state in ("trained", "reused", "failed")}
    tally = ", ".join(f"{n} {state}" for state, n in counts.items() if n or state != "failed")
    if diverged := sum(_diverged(entry) for entry in entries):
        tally += f"; {diverged} diverged"
    lines = [f"{_some(len(entries), 'job')}, {_some(len(states), 'seed')} ({tally})"]
    scored = {e: Run(e.run) for e in entries if e.run and not e.error and objective in e.metrics}
    seeds = {run: entry.seeds for entry, run in scored.items()}
    lower = directions(objective, seeds) if lower_wins is None else dict.fromkeys(seeds, lower_wins)
    for direction in (True, False, None):
        if group := [entry for entry, run in scored.items() if lower[run] is direction]:
            lines += _ranking(group, swept_keys(entries), objective, direction)
    return "\n".join([*lines, f"The summary is in {folder / SUMMARY}"])


def _ranking(
    entries: list[Entry], keys: Sequence[str], objective: str, lower_wins: bool | None
) -> list[str]:
    def rank(entry: Entry) -> float:
        score = entry.score(objective)
        return math.inf if math.isnan(score) else score if lower_wins else -score

    if lower_wins is None:
        lines = [f"Not ranked by {objective}: {UNSAID}"]
    else:
        entries, way = sorted(entries, key=rank), "lower" if lower_wins else "higher"
        lines = [f"Best first by {objective} ({way} is better; mean over seeds, 95% interval):"]
    shown = entries[:JOBS_SHOWN]
    width = max(len(entry.label(keys)) for entry in shown)
    for entry in shown:
        note = f"  ({_diverged(entry)} diverged)" * bool(_diverged(entry))
        found = metric_interval(entry.metrics[objective])
        lines.append(f"  {entry.label(keys):<{width}}  {found}{note}")
    return lines + [f"  and {len(entries) - len(shown)} more"] * (len(entries) > len(shown))


def list_failures(failed: Sequence[Entry], entries: Sequence[Entry]) -> str:
    keys = swept_keys(entries)
    causes = [f"  {entry.label(keys)}: {one_line(entry.error)}" for entry in failed if entry.error]
    return "\n".join([f"metarl: {len(failed)} of {_some(len(entries), 'job')} failed", *causes])


def _diverged(entry: Entry) -> int:
    return int(entry.metrics["diverged"].sum()) if len(entry.metrics) else 0


def _some(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


@cache
def _unquoted(text: str | None) -> object:
    """A value as Hydra reads it, if that is a number or a text; otherwise as it was typed."""
    if not text:
        return text
    value = OverridesParser.create().parse_override(f"key={text}").value()
    return value if isinstance(value, int | float | str) else text
