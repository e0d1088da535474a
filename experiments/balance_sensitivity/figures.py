"""Every reading in one figure: a panel for each dynamics and kind of trial."""

from itertools import product

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from metarl.analysis import plots
from metarl.studies import Results

from ..kobayashi2009.measures import PAPER_SUCCESS
from ..kobayashi2009.runs import METHODS
from . import measures
from .runs import CHOICES, OURS, READINGS

WIDTHS = ["¼°", "1°", "2°", "5°"]
FALLS = list(CHOICES["fall"])
# Each mark's method, noise, label and shape. Only the reward method depends on the noise.
MARKS = [
    ("td_error", "1 step", "TD error", "o"),
    ("reward", "1 step", "Reward, σ held 1 step", "v"),
    ("reward", "300 steps", "Reward, σ held 300 steps", "^"),
    ("none", "1 step", "Fixed", "s"),
]


def place(fall: str, bins: str) -> float:
    return FALLS.index(fall) * (len(WIDTHS) + 0.5) + WIDTHS.index(bins)


def all_readings(results: Results) -> tuple[Figure, pd.DataFrame]:
    seeds = measures.by_seed(results)
    numbers = pd.DataFrame(
        [(*reading, meta) for reading in READINGS for meta in METHODS], columns=[*CHOICES, "method"]
    )
    numbers[["value", "low", "high"]] = measures.rates(seeds).reshape(-1, 3)
    numbers["seeds"] = (~np.isnan(seeds)).sum(axis=0).ravel()

    dynamics = list(product(CHOICES["gravity"], CHOICES["integrator"]))
    shape = len(dynamics), len(CHOICES["trials"])
    figure, panels = plots.new_figure(*shape, height=9.5, sharex=True, sharey=True)
    figure.set_figwidth(10)
    shown = numbers.groupby(["gravity", "integrator", "trials"], sort=False)
    for axes, ((gravity, integrator, trials), rows) in zip(panels, shown, strict=True):
        _panel(axes, rows)
        spec = axes.get_subplotspec()
        assert spec
        if spec.is_first_row():
            axes.set_title(f"{trials.capitalize()} trials")
        if spec.is_first_col():
            axes.set_ylabel(f"{gravity.capitalize()},\n{plots.wrapped(integrator, 14)}")
        if spec.is_last_row():
            below = axes.secondary_xaxis(-0.2)
            below.set_ticks([place(fall, "1°") + 0.5 for fall in FALLS], FALLS)
            below.tick_params(length=0)
            below.spines["bottom"].set_visible(False)
            below.set_xlabel("Width of a bin, and the fall")
    ours = place(OURS.fall, OURS.bins)
    panels[0].axvspan(ours - 0.5, ours + 0.5, color="#ffe9a8", zorder=0, label="Our reading")
    figure.supylabel("Success, %", fontsize="medium")
    plots.legend(figure, loc="outside lower center", ncols=4)
    return figure, numbers


def _panel(axes: Axes, rows: pd.DataFrame) -> None:
    for shift, (meta, noise, label, marker) in zip((-0.3, -0.1, 0.1, 0.3), MARKS, strict=True):
        own, colour = rows[rows["method"].eq(meta) & rows["noise"].eq(noise)], plots.colour(meta)
        xs = np.array([*map(place, own["fall"], own["bins"])]) + shift
        axes.vlines(xs, own["low"], own["high"], color=colour, lw=0.6, alpha=0.6)
        face = colour if noise == OURS.noise else "white"
        axes.plot(xs, own["value"], marker, color=colour, mfc=face, mew=0.8, ms=3.5, label=label)
    for meta, rate in PAPER_SUCCESS.items():
        label = f"The paper: {METHODS[meta]}, {rate}%"
        axes.axhline(rate, color=plots.colour(meta), lw=0.8, ls="--", zorder=1, label=label)
    for fall in FALLS[1:]:
        axes.axvline(place(fall, WIDTHS[0]) - 0.75, color="#cccccc", lw=0.6)
    axes.set_xticks([place(*each) for each in product(FALLS, WIDTHS)], WIDTHS * len(FALLS))
    axes.set(ylim=(-5, 105), yticks=[0, 50, 100])
    axes.grid(False, axis="x")
