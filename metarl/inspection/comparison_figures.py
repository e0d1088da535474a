"""The figures of a comparison's scores. However many runs it has, each shows what can be read."""

import math
from collections.abc import Sequence
from itertools import combinations, cycle

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from metarl.analysis import plots
from metarl.analysis.intervals import brief
from metarl.config.keys import choices
from metarl.inspection.comparison import Comparison, Entry
from metarl.inspection.settings import labels, shown, swept_numbers
from metarl.store.run import Run

MOST_CURVES, MOST_RANKS, MOST_TICKS = 8, 20, 12
GREY, *PALETTE = plots.COLOURS.values()
ALIKE = 0.25  # two colours that are nearer than this in RGB are hard to tell apart
Size = tuple[float, float]  # in inches


def ranking(comparison: Comparison) -> Figure:
    entries = leaders(comparison, MOST_RANKS)
    names = [plots.literal(plots.wrapped(entry.label, 44)) for entry in entries]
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
    reference = plots.literal(plots.wrapped(comparison.reference.label))
    right.set(xlabel=f"P(improvement) over\n{reference}", xlim=(-0.03, 1.03))
    left.set_title(_share(len(entries), len(comparison.entries)), loc="left")
    return figure


def sweep(comparison: Comparison, size: Size | None = None) -> Figure | None:
    """The metric against one swept number, or over two. None for other comparisons."""
    settings, keys = comparison.settings, swept_numbers(comparison.settings)
    if len(keys) == 1:
        return _against_one(comparison, keys[0], size)
    if len(keys) == 2:
        scores = settings[keys].assign(score=[entry.score.value for entry in comparison.entries])
        scores = scores.dropna(subset=keys).astype(float)
        if len(scores) and not scores.duplicated(keys).any():
            return _over_two(comparison, scores, size, *keys)
    return None


def _against_one(comparison: Comparison, key: str, size: Size | None) -> Figure:
    """A line for each combination of the other settings. Runs without the key lie level."""
    lines: dict[str, list[tuple[float, Entry]]] = {}
    names = labels(comparison.settings.drop(columns=key))
    for name, x, entry in zip(names, comparison.settings[key], comparison.entries, strict=True):
        lines.setdefault(entry.label if x is None else name, []).append((x, entry))
    lines = dict(list(lines.items())[:MOST_CURVES])
    figure, [axes] = plots.new_figure()
    tints = colours([members[0][1].run for members in lines.values()], comparison.reference.run)
    for (name, members), colour in zip(lines.items(), tints, strict=True):
        if members[0][0] is None:
            score = members[0][1].score
            axes.axhline(
                score.value, color=colour, ls="--", label=plots.literal(plots.wrapped(name))
            )
            axes.axhspan(score.low, score.high, color=colour, alpha=0.15, lw=0)
        else:
            members.sort(key=lambda member: member[0])
            xs, scores = [x for x, _ in members], [entry.score for _, entry in members]
            label = plots.wrapped(name) * (len(lines) > 1)
            plots.points(axes, xs, scores, label, colour, markersize=5 if len(xs) < 40 else 2)
    add_legend(figure, size, sum(map(len, lines.values())), len(comparison.entries))
    if _spans_decades(comparison.settings[key].dropna()):
        plots.log_axis(axes, "x")
    axes.set(xlabel=plots.literal(key), ylabel=_score_label(comparison))
    return figure


def _over_two(
    comparison: Comparison, scores: pd.DataFrame, size: Size | None, y: str, x: str
) -> Figure:
    """A heat map of a grid, or coloured points for a random search. Brighter is better."""
    figure, [axes] = plots.new_figure(height=5)
    if size:
        figure.set_size_inches(size)
    ramp = mpl.colormaps["viridis_r" if comparison.direction.startswith("lower") else "viridis"]
    if scores[x].nunique() * scores[y].nunique() > 4 * len(scores):
        marks: mpl.cm.ScalarMappable = axes.scatter(
            scores[x], scores[y], c=scores["score"], cmap=ramp
        )
        for which, key in (("x", x), ("y", y)):
            if _spans_decades(scores[key]):
                plots.log_axis(axes, which)  # type: ignore[arg-type]
    else:
        grid = scores.pivot(index=y, columns=x, values="score")
        marks = axes.imshow(grid, cmap=ramp, origin="lower", aspect="auto")
        axes.grid(False)
        for axis, values in ((axes.xaxis, grid.columns), (axes.yaxis, grid.index)):
            places = range(0, len(values), math.ceil(len(values) / MOST_TICKS))
            axis.set_ticks(places, [shown(float(f"{values[place]:.3g}")) for place in places])
        for (row, column), value in np.ndenumerate(grid if max(grid.shape) <= 10 else []):
            bright = sum(ramp(marks.norm(value))[:3]) > 1.4 or np.isnan(value)
            text = "–" if np.isnan(value) else brief(value)
            ink = "black" if bright else "white"
            axes.text(column, row, text, ha="center", va="center", color=ink, size="small")
    axes.set(xlabel=plots.literal(x), ylabel=plots.literal(y))
    figure.colorbar(marks, label=_score_label(comparison))
    return figure


def leaders(comparison: Comparison, most: int) -> list[Entry]:
    """The best, and the reference."""
    best = comparison.entries[:most]
    return (
        best
        if comparison.reference.run in [e.run for e in best]
        else [*best[:-1], comparison.reference]
    )


def colours(runs: Sequence[Run], reference: Run | None) -> list[str]:
    """Each method's own colour, where that tells the runs apart."""
    own = [plots.colour(choices(run.config)["meta"]) for run in runs]
    if all(math.dist(*map(mpl.colors.to_rgb, pair)) > ALIKE for pair in combinations(own, 2)):
        return own
    spare = cycle(PALETTE)
    return [GREY if run == reference else next(spare) for run in runs]


def add_legend(figure: Figure, size: Size | None, drawn: int, total: int) -> None:
    """Also sizes the figure. A narrow one has its legend below."""
    if size:
        figure.set_size_inches(size)
    names = [name for axes in figure.axes for name in axes.get_legend_handles_labels()[1]]
    if names and (width := figure.get_figwidth()) < plots.NARROW:
        longest = max(len(line) for name in names for line in name.splitlines() or [""])
        tight = {"fontsize": "small", "columnspacing": 1, "labelspacing": 0.2, "borderpad": 0}
        place = {"loc": "outside lower center", "ncols": max(1, int(16 * width / (longest + 7)))}
        plots.legend(figure, title=_share(drawn, total), **place, **tight)
    elif names:
        plots.legend(figure, title=_share(drawn, total))


def _share(drawn: int, total: int) -> str:
    return f"{drawn} of {total:,} runs" * (drawn < total)


def _score_label(comparison: Comparison) -> str:
    return f"{comparison.metric}, IQM\n({comparison.direction})"


def _spans_decades(values: pd.Series) -> bool:
    """Whether the values are spread more evenly on a logarithmic axis."""
    least, middle, most = np.percentile(values.astype(float).unique(), [0, 50, 100])
    return bool(least > 0 and most >= 30 * least and (middle < most / 4 or values.nunique() == 2))
