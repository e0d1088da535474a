"""The grid as a heat map, its summary, and the outcome of the search."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from metarl.analysis.intervals import Interval, interval
from metarl.analysis.plots import literal, new_figure
from metarl.studies import Results

from .excess import excess_steps, geometric_mean
from .runs import BEST, CANDIDATES, CELLS, METHODS, NAMES, NOISES, SCALES, SCHEMES, scheme_name
from .search import best_in_each_cell, search

SETTINGS_SHOWN = 3
TUNED = {"best": "Fixed", "vdbe": "VDBE", "tidbd": "TIDBD"}


def _everything(results: Results) -> dict[str, np.ndarray]:
    measured = {method: excess_steps(results, method) for method in [*METHODS, *results.guests]}
    return measured | {f"{method}_by_cell": search(results, method).bound for method in BEST}


def _over_mazes(combine: Callable[..., float], *excess: np.ndarray) -> Interval:
    """A function of methods' mean excess in each cell, with the mazes resampled together."""
    return interval(np.stack(excess, axis=1), lambda values, axis: combine(*values.mean(axis)))


def overall_ratio(ours: np.ndarray, theirs: np.ndarray) -> Interval:
    return _over_mazes(lambda a, b: geometric_mean(a) / geometric_mean(b), ours, theirs)


def median_ratio(ours: np.ndarray, theirs: np.ndarray) -> Interval:
    """Unlike the mean, a cell's median ignores the few runs that get stuck for good."""

    def ratio(values: np.ndarray, axis: int) -> float:
        first, second = map(geometric_mean, np.median(values, axis))
        return first / second

    return interval(np.stack([ours, theirs], axis=1), ratio)


def worst_ratio(ours: np.ndarray, theirs: np.ndarray) -> Interval:
    return _over_mazes(lambda a, b: (a.clip(1) / b.clip(1)).max(), ours, theirs)


def summary(results: Results) -> pd.DataFrame:
    excess = _everything(results)
    ours = excess["adaptive"]
    table = pd.DataFrame(
        {
            "Method": NAMES.get(method, method),
            "Excess steps": _over_mazes(geometric_mean, theirs),
            "Adaptive ÷ this": overall_ratio(ours, theirs) if theirs is not ours else None,
            "By the median maze": median_ratio(ours, theirs) if theirs is not ours else None,
            "In the worst cell": worst_ratio(ours, theirs) if theirs is not ours else None,
            "Cells ahead of adaptive": int((theirs.mean(axis=0) < ours.mean(axis=0)).sum()),
        }
        for method, theirs in excess.items()
    )
    return table.sort_values("Excess steps")


def heat_map(results: Results) -> tuple[Figure, pd.DataFrame]:
    means = {method: each.mean(axis=0) for method, each in _everything(results).items()}
    order = sorted(means, key=lambda method: geometric_mean(means[method]))
    names = [NAMES.get(method, method) for method in order]
    values = np.array([means[method] for method in order]).clip(1)
    norm = LogNorm(np.nanmin(values), np.nanmax(values))
    figure, panels = new_figure(len(SCALES), height=1.2 + 0.95 * len(order), sharex=True)
    for axes, scale, part in zip(panels, SCALES, np.hsplit(values, len(SCALES)), strict=True):
        image = axes.imshow(part, norm=norm, cmap="viridis_r", aspect="auto")
        for (row, column), value in np.ndenumerate(part):
            ink = "black" if norm(value) < 0.4 else "white"
            text = f"{value / 1000:,.{1 if value < 99_950 else 0}f}"
            axes.text(column, row, text, ha="center", va="center", color=ink, fontsize=8)
        for edge in range(len(NOISES), part.shape[1], len(NOISES)):
            axes.axvline(edge - 0.5, color="white", linewidth=3)
        axes.set_yticks(range(len(names)), map(literal, names))
        axes.set_title(f"Rewards × {scale:g}")
        axes.grid(False)
    columns = [noise.replace(" ", "\n") for _ in SCHEMES for noise in NOISES]
    panels[-1].set_xticks(range(len(columns)), columns)
    groups = panels[-1].secondary_xaxis(-0.2, xlabel="Rewards for (goal, wall, step)")
    groups.set_xticks(range(1, len(columns), len(NOISES)), map(scheme_name, SCHEMES))
    groups.tick_params(length=0)
    groups.spines[:].set_visible(False)
    bar = figure.colorbar(image, ax=panels, aspect=45, pad=0.02)
    bar.set_label("Excess steps (the cells give thousands)")

    found = search(results)
    winners = [str(CANDIDATES["best"][x]) for x in best_in_each_cell(found.excess, found.finished)]
    cells = pd.DataFrame(CELLS).assign(rewards=[scheme_name(cell.rewards) for cell in CELLS])
    return figure, cells.assign(**means, bound_setting=winners)


def _ranked(results: Results, method: str) -> list[int]:
    scores = [geometric_mean(each.mean(axis=1)) for each in search(results, method).excess]
    return np.argsort(scores, kind="stable").tolist()


def settings_table(results: Results) -> pd.DataFrame:
    found = {method: search(results, method) for method in BEST}
    return pd.DataFrame(
        {
            "Method": TUNED[method],
            "Setting": str(CANDIDATES[method][index]),
            "Excess steps": _over_mazes(geometric_mean, found[method].excess[index].T),
            "Cells abandoned": int((~found[method].finished[index]).sum()),
        }
        for method in BEST
        for index in _ranked(results, method)[:SETTINGS_SHOWN]
    )


def better_than_best(method: str, results: Results) -> Interval:
    """A count, which has no spread: the race leaves the others' figures as lower bounds."""
    count = _ranked(results, method).index(CANDIDATES[method].index(BEST[method]))
    return Interval(count, count, count, search(results, method).excess.shape[2])
