"""The figures of a comparison. However many runs it has, each shows only what can be read."""

import math
import textwrap
from collections.abc import Sequence

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from metarl.analysis import plots
from metarl.analysis.curves import Curves, Reader, seed_curves, whole_episodes
from metarl.analysis.episodes import seed_batches
from metarl.analysis.intervals import brief
from metarl.errors import UserError
from metarl.inspection.comparison import Comparison, Entry
from metarl.inspection.settings import labels, shown, swept_numbers
from metarl.store.run import UPDATE_KEYS, Run

MOST_CURVES, MOST_RANKS, MOST_POINTS, MOST_TICKS = 8, 20, 100, 12
GREY, *PALETTE = plots.COLOURS.values()
CURVE_OF_METRIC = {"total_steps": "steps", "success_rate": "success"}
CURVE_OF_METRIC |= dict.fromkeys(["final_return", "total_return"], "return")


def curves(comparison: Comparison, column: str | None) -> tuple[Figure, pd.DataFrame]:
    """Learning on the test tasks, from the last checkpoint. Also returns the plotted numbers."""
    entries = _leaders(comparison, MOST_CURVES)
    offered = [_columns(entry) for entry in entries]
    if not column:
        usual = CURVE_OF_METRIC.get(comparison.metric, "eval_return")
        column = usual if all(usual in own for own in offered) else "return"
    elif not any(column in own for own in offered):
        known = ", ".join(dict.fromkeys(name for own in offered for name in own))
        raise UserError(f"--curve {column} is not a column of these runs; try {known}")
    x = "env_steps" if any(each.run.config["trainer"]["steps"] for each in entries) else "episode"

    def read(phase: str, x: str) -> list[Curves | None]:
        return [
            seed_curves(e.run, e.seeds, own[column], x, [column], MOST_POINTS).get(phase)
            if column in own
            else None
            for e, own in zip(entries, offered, strict=True)
        ]

    found, where = read("learn", x), ""
    if not any(found) and Run.updates in (own.get(column) for own in offered):
        x, where = "env_steps", " of meta-training"
        found = read("meta_train", x)

    figure, [axes] = plots.new_figure()
    numbers, drawn = [], []
    for entry, own, colour in zip(entries, found, _colours(comparison, entries), strict=True):
        if own:
            rows, marker = own.means.reset_index(), "o" * (own.means.index.levshape[1] == 1)
            label = _wrapped(entry.label)
            numbers.append(plots.curve(axes, rows, x, column, label, colour, marker=marker))
            drawn.append(entry)
    widths = " or ".join(f"{width:,}" for width in sorted({own.width for own in found if own}))
    binning = f" (means over each {widths})" * (widths not in ("", "1"))
    axes.set(xlabel=x.replace("_", " ") + where + binning, ylabel=plots.literal(column))
    axes.locator_params(axis="x", integer=True)
    plotted = pd.concat(numbers) if numbers else pd.DataFrame(columns=["value"])
    if 0 < 20 * plotted["value"].min() < plotted["value"].max():
        plots.log_axis(axes, "y")
    _title(axes, "Means over seeds, with 95% bands", comparison, drawn)
    plots.legend(figure)
    return figure, plotted


def ranking(comparison: Comparison) -> Figure:
    entries = _leaders(comparison, MOST_RANKS)
    names = [plots.literal(_wrapped(entry.label, 44)) for entry in entries]
    height = 1.2 + len(entries) * (0.12 + 0.15 * max(name.count("\n") + 1 for name in names))
    figure, (left, right) = plots.new_figure(1, 2, height, sharey=True, width_ratios=[3, 2])
    for place, entry in enumerate(entries):
        colour = plots.INK if entry is comparison.reference else PALETTE[0]
        for axes, found in ((left, entry.score), (right, entry.improvement)):
            if found is not None:
                axes.plot(found.value, place, "o", color=colour, clip_on=False)
                axes.hlines(place, found.low, found.high, color=colour)
    left.set_yticks(range(len(entries)), names)
    left.set(xlabel=_score_label(comparison), ylim=(len(entries) - 0.5, -0.5))
    left.locator_params("x", nbins=4)
    right.axvline(0.5, color=plots.INK, lw=0.8, ls=":")
    reference = plots.literal(_wrapped(comparison.reference.label))
    right.set(xlabel=f"P(improvement) over\n{reference}", xlim=(-0.03, 1.03))
    _title(left, "95% intervals", comparison, entries)
    return figure


def sweep(comparison: Comparison) -> Figure | None:
    """The metric against one swept number, or over two. None for other comparisons."""
    settings, keys = comparison.settings, swept_numbers(comparison.settings)
    if len(keys) == 1:
        return _against_one(comparison, keys[0])
    if len(keys) == 2:
        scores = settings[keys].assign(score=[entry.score.value for entry in comparison.entries])
        scores = scores.dropna(subset=keys).astype(float)
        if len(scores) and not scores.duplicated(keys).any():
            return _over_two(comparison, scores, *keys)
    return None


def _against_one(comparison: Comparison, key: str) -> Figure:
    """A line for each combination of the other settings. Runs without the key lie level."""
    lines: dict[str, list[tuple[float, Entry]]] = {}
    names = labels(comparison.settings.drop(columns=key))
    for name, x, entry in zip(names, comparison.settings[key], comparison.entries, strict=True):
        lines.setdefault(entry.label if x is None else name, []).append((x, entry))
    lines = dict(list(lines.items())[:MOST_CURVES])
    figure, [axes] = plots.new_figure()
    colours = _colours(comparison, [members[0][1] for members in lines.values()])
    for (name, members), colour in zip(lines.items(), colours, strict=True):
        if members[0][0] is None:
            score = members[0][1].score
            axes.axhline(score.value, color=colour, ls="--", label=plots.literal(_wrapped(name)))
            axes.axhspan(score.low, score.high, color=colour, alpha=0.15, lw=0)
        else:
            members.sort(key=lambda member: member[0])
            xs, scores = [x for x, _ in members], [entry.score for _, entry in members]
            size = 5 if len(xs) < 40 else 2
            plots.points(axes, xs, scores, _wrapped(name), colour, markersize=size)
    if _spans_decades(comparison.settings[key].dropna()):
        plots.log_axis(axes, "x")
    axes.set(xlabel=plots.literal(key), ylabel=_score_label(comparison))
    drawn = [entry for members in lines.values() for _, entry in members]
    _title(axes, "95% intervals", comparison, drawn)
    if len(lines) > 1:
        plots.legend(figure)
    return figure


def _over_two(comparison: Comparison, scores: pd.DataFrame, y: str, x: str) -> Figure:
    """A heat map of a grid, or coloured points for a random search. Brighter is better."""
    figure, [axes] = plots.new_figure(height=5)
    colours = mpl.colormaps["viridis_r" if comparison.direction.startswith("lower") else "viridis"]
    if scores[x].nunique() * scores[y].nunique() > 4 * len(scores):
        marks: mpl.cm.ScalarMappable = axes.scatter(
            scores[x], scores[y], c=scores["score"], cmap=colours
        )
        for which, key in (("x", x), ("y", y)):
            if _spans_decades(scores[key]):
                plots.log_axis(axes, which)  # type: ignore[arg-type]
    else:
        grid = scores.pivot(index=y, columns=x, values="score")
        marks = axes.imshow(grid, cmap=colours, origin="lower", aspect="auto")
        axes.grid(False)
        for axis, values in ((axes.xaxis, grid.columns), (axes.yaxis, grid.index)):
            places = range(0, len(values), math.ceil(len(values) / MOST_TICKS))
            axis.set_ticks(places, [shown(float(f"{values[place]:.3g}")) for place in places])
        for (row, column), value in np.ndenumerate(grid if max(grid.shape) <= 10 else []):
            bright = sum(colours(marks.norm(value))[:3]) > 1.4 or np.isnan(value)
            text = "–" if np.isnan(value) else brief(value)
            ink = "black" if bright else "white"
            axes.text(column, row, text, ha="center", va="center", color=ink, size="small")
    axes.set(xlabel=plots.literal(x), ylabel=plots.literal(y))
    figure.colorbar(marks, label=_score_label(comparison))
    return figure


def _leaders(comparison: Comparison, most: int) -> list[Entry]:
    """The best, and the reference."""
    best = comparison.entries[:most]
    return (
        best
        if comparison.reference.run in [e.run for e in best]
        else [*best[:-1], comparison.reference]
    )


def _columns(entry: Entry) -> dict[str, Reader]:
    """What can be drawn, and the table that holds it."""
    seeds = next(seed_batches(entry.run, entry.seeds[:32]))  # an `info` key may be rare
    return {
        name: read
        for read in (Run.updates, whole_episodes)
        for name in read(entry.run, seeds).select_dtypes("number")
        if name not in UPDATE_KEYS
    }


def _colours(comparison: Comparison, entries: Sequence[Entry]) -> list[str]:
    """Each method's own colour, where that tells the entries apart."""
    runs = [entry.run for entry in comparison.entries]
    methods = dict(zip(runs, comparison.settings.get("meta", [""] * len(runs)), strict=True))
    own = [plots.colour(methods[entry.run]) for entry in entries]
    if "meta" in comparison.settings and len(set(own)) == len(own):
        return own
    pairs = zip(entries, PALETTE, strict=False)
    return [GREY if entry is comparison.reference else colour for entry, colour in pairs]


def _title(axes: Axes, text: str, comparison: Comparison, drawn: Sequence[Entry]) -> None:
    total = len(comparison.entries)
    axes.set_title(text + f"; {len(drawn)} of {total:,} runs" * (len(drawn) < total), loc="left")


def _score_label(comparison: Comparison) -> str:
    return f"{comparison.metric}, interquartile mean\n({comparison.direction})"


def _spans_decades(values: pd.Series) -> bool:
    """Whether the values are spread more evenly on a logarithmic axis."""
    least, middle, most = np.percentile(values.astype(float).unique(), [0, 50, 100])
    return bool(least > 0 and most >= 30 * least and (middle < most / 4 or values.nunique() == 2))


def _wrapped(label: str, width: int = 30) -> str:
    return textwrap.fill(label, width, max_lines=4, placeholder=" …")
