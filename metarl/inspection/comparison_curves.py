"""The curves of a comparison, and those of its runs' unfinished seeds."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from metarl.analysis import plots
from metarl.analysis.curves import Curves, Reader, seed_curves, whole_episodes
from metarl.analysis.episodes import seed_batches
from metarl.errors import UserError
from metarl.inspection.comparison import Comparison
from metarl.inspection.comparison_figures import MOST_CURVES, Size, add_legend, colours, leaders
from metarl.inspection.folders import Selection
from metarl.inspection.settings import legend_labels
from metarl.store.partial import Partial
from metarl.store.run import UPDATE_KEYS, Run

MOST_POINTS = 100
CURVE_OF_METRIC = {"total_steps": "steps", "success_rate": "success"}
CURVE_OF_METRIC |= dict.fromkeys(["final_return", "total_return"], "return")
_AXES = {"episode": "Episode", "env_steps": "Environment steps"}
_AXES |= {"return": "Return", "eval_return": "Greedy return", "steps": "Episode length"}


class Line(NamedTuple):
    run: Run
    seeds: list[int]
    label: str
    colour: str
    columns: dict[str, list[Reader]]  # what can be drawn, and the tables that hold it


def lines_of(comparison: Comparison | None, so_far: Selection) -> list[Line]:
    """The leading runs, then unfinished seeds in the colour of their run."""
    chosen = {e.run: e.seeds for e in leaders(comparison, MOST_CURVES)} if comparison else {}
    chosen |= dict(list(so_far.items())[:MOST_CURVES])
    runs = list({run.path: Run(run.path) for run in chosen}.values())
    tints = colours(runs, comparison.reference.run if comparison else None)
    looks = dict(zip(runs, zip(legend_labels(runs), tints, strict=True), strict=True))
    return [Line(r, seeds, *looks[Run(r.path)], _columns(r, seeds)) for r, seeds in chosen.items()]


def column_for(lines: Sequence[Line], metric: str, asked: str | None) -> str:
    if not asked:
        usual = CURVE_OF_METRIC.get(metric, "eval_return")
        return usual if all(usual in line.columns for line in lines) else "return"
    if not any(asked in line.columns for line in lines):
        known = ", ".join(dict.fromkeys(name for line in lines for name in line.columns))
        raise UserError(f"--curve {asked} is not a column of these runs; try {known}")
    return asked


def curves(
    lines: Sequence[Line],
    column: str,
    phase: str = "learn",
    x: str | None = None,
    size: Size | None = None,
    total: int = 0,
) -> tuple[Figure, pd.DataFrame]:
    """Of meta-training, or of learning the test tasks from the last checkpoint. Also returns the
    plotted numbers. `total` is how many runs there are, drawn or not.
    """
    by_steps = phase != "learn" or any(line.run.config["trainer"]["steps"] for line in lines)
    x = "env_steps" if phase != "learn" else x or ("env_steps" if by_steps else "episode")
    read = [(line, *own) for line in lines if (own := _read(line, column, phase, x))]
    units = sorted({unit for *_, unit in read}) or [_AXES.get(column, column)]
    figure, panels = plots.new_figure(len(units), 1, sharex=True)
    numbers = []
    for line, found, unit in read:
        partial = isinstance(line.run, Partial)
        label = plots.wrapped(line.label) + " (partial)" * partial
        style = {"marker": "o" * (found.means.index.unique(x).size == 1)}
        style["linestyle"] = "--" if partial else "-"
        axes, rows = panels[units.index(unit)], found.means.reset_index()
        drawn = plots.curve(axes, rows, x, column, label, line.colour, **style)
        numbers.append(drawn.assign(partial=partial, bin=found.width, quantity=unit))
    plotted = pd.concat(numbers) if numbers else pd.DataFrame(columns=["value"])
    for axes, unit in zip(panels, units, strict=True):
        axes.set_ylabel(plots.literal(unit))
        if 0 < 20 * plotted["value"].min() < plotted["value"].max():
            plots.log_axis(axes, "y")
    axes.set_xlabel(_AXES[x] if phase == "learn" else "Meta-training env steps")
    axes.locator_params(axis="x", integer=True, nbins=4 if size and size[0] < plots.NARROW else 6)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    add_legend(figure, size, len({line.run.path for line in lines}), total)
    return figure, plotted


def _read(line: Line, column: str, phase: str, x: str) -> tuple[Curves, str] | None:
    """With the name of its axis. Where meta-training plays too many episodes to list, updates.csv
    has their sum over a task, which must not share an axis with the returns of single episodes.
    """
    readers = line.columns.get(column, [])
    for read in readers if phase == "learn" else readers[::-1]:
        found = seed_curves(line.run, line.seeds, read, x, [column], MOST_POINTS, x == "env_steps")
        if phase in found:
            summed = column == "return" and read is Run.updates
            return found[phase], "Task's return" if summed else _AXES.get(column, column)
    return None


def _columns(run: Run, seeds: Sequence[int]) -> dict[str, list[Reader]]:
    some = next(seed_batches(run, seeds[:32]))  # an `info` key may be rare
    columns: dict[str, list[Reader]] = {}
    for read in (whole_episodes, Run.updates):
        for name in read(run, some).select_dtypes("number"):
            if name not in UPDATE_KEYS:
                columns.setdefault(name, []).append(read)
    return columns
