"""Figures 1 to 3 and Tables 1 and 2."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from metarl.analysis import plots
from metarl.analysis.intervals import interval, share
from metarl.envs.maze_layout import Grid
from metarl.studies import Results

from . import measures
from .runs import METHODS

CELLS = {
    "path": "#ffffff",
    "wall": "#333333",
    "wall that changes": "#999999",
    "path that changes": "#fbe6b5",
}
DASHES = {"td_error": "-", "reward": "-", "none": "--"}  # the fixed learner runs close to TD error
META_PARAMETERS = {
    "alpha": "Learning rate α",
    "gamma": "Discount γ",
    "temperature": "Temperature T",
}
PATH_SHARES = {
    "Walks old, %": ("steps", False),
    "Walks new, %": ("steps", True),
    "Knows old, %": ("greedy_steps", False),
    "Knows new, %": ("greedy_steps", True),
}


def mazes(results: Results) -> tuple[Figure, pd.DataFrame]:
    figure, panels = plots.new_figure(1, 2, height=3.4)
    grids = measures.maze(results, changed=False), measures.maze(results, changed=True)
    changes, numbers = grids[0].walls != grids[1].walls, []
    for axes, grid, when in zip(panels, grids, ("Before", "After"), strict=True):
        kinds = np.where(changes, 3 - grid.walls, grid.walls)
        axes.imshow(kinds, cmap=ListedColormap(list(CELLS.values())), vmin=0, vmax=3)
        route = _shortest_route(grid)
        _draw_route(axes, *np.divmod(route, grid.walls.shape[1]))
        axes.set_title(f"{when} the change: {len(route) - 1} steps")
        axes.set_axis_off()
        rows, columns = np.indices(kinds.shape).reshape(2, -1)
        cells = {"maze": when.lower(), "row": rows, "column": columns}
        step = pd.Series(range(len(route)), route, "Int64").reindex(range(kinds.size))
        numbers.append(pd.DataFrame(cells | {"cell": np.take([*CELLS], kinds.flat), "step": step}))
    keys = [Patch(facecolor=fill, edgecolor=plots.INK, label=name) for name, fill in CELLS.items()]
    figure.legend(handles=[*keys, *panels[0].lines], loc="outside right center")
    return figure, pd.concat(numbers)


def _shortest_route(grid: Grid) -> list[int]:
    distances, route = grid.distances(), [grid.goal]
    while route[-1] != grid.start:
        neighbours = [route[-1] + offset for offset in grid.offsets()]
        route.append(
            min((cell for cell in neighbours if cell in distances), key=distances.__getitem__)
        )
    return route[::-1]


def _draw_route(axes: Axes, rows: np.ndarray, columns: np.ndarray) -> None:
    axes.plot(columns, rows, color=plots.INK, linestyle=":", label="a shortest path")
    box = {"boxstyle": "circle,pad=0.15", "facecolor": "white", "edgecolor": plots.INK}
    for letter, end in (("S", 0), ("G", -1)):
        axes.text(columns[end], rows[end], letter, ha="center", va="center", bbox=box)


def steps(results: Results) -> tuple[Figure, pd.DataFrame]:
    """The paper's panel, and under it the meta-parameters that explain it."""
    figure, _ = plots.new_figure(height=5.6)
    figure.clear()
    panels = figure.subplot_mosaic([["steps"] * 3, [*META_PARAMETERS]], height_ratios=[2.2, 1])
    change, numbers = measures.change_episode(results), []
    for column, title in ({"steps": "Steps in the episode"} | META_PARAMETERS).items():
        axes = panels[column]
        for meta, name in METHODS.items():
            rows = measures.learning(results, ("maze", meta))
            line = name, plots.colour(meta)
            numbers.append(plots.curve(axes, rows, "episode", column, *line, linewidth=1.1))
        axes.axvline(change, color=plots.INK, lw=0.8, ls="--", zorder=1, label="The maze changes")
        axes.set(xlabel="Episode", ylabel=title)
        axes.margins(x=0)
    shortest = measures.shortest_path(results, changed=True)
    panels["steps"].axhline(shortest, color=plots.INK, lw=0.8, ls=":", label="New shortest path")
    plots.log_axis(panels["steps"])
    plots.log_axis(panels["temperature"])
    plots.legend(figure, loc="outside lower center", ncols=5)
    return figure, pd.concat(numbers)


def accumulated_reward(results: Results) -> tuple[Figure, pd.DataFrame]:
    figure, [axes] = plots.new_figure()
    numbers = []
    for meta, name in METHODS.items():
        rows = measures.learning(results, ("balance", meta))
        rows = rows.groupby(["seed", "episode"], as_index=False)["return"].mean()  # over tasks
        rows["accumulated"] = rows.groupby("seed")["return"].cumsum()
        line = name, plots.colour(meta)
        numbers.append(plots.curve(axes, rows, "episode", "accumulated", *line, ls=DASHES[meta]))
    axes.set(xlabel="Training episode", ylabel="Reward summed over training so far")
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.margins(x=0)
    plots.legend(figure)
    return figure, pd.concat(numbers)


def maze_table(results: Results) -> pd.DataFrame:
    def row(meta: str) -> dict[str, object]:
        shares = {
            name: share(measures.on_shortest_path(results, meta, column, changed), 100)
            for name, (column, changed) in PATH_SHARES.items()
        }
        total = interval(measures.total_steps(results, meta))
        diverged = len(results.diverged(("maze", meta)))
        return {"Method": METHODS[meta], "Total steps": total, **shares, "Diverged": diverged}

    before = measures.change_episode(results) - 1
    after = results.config(("maze", "td_error"))["trainer"]["episodes"] - before
    old, new = (measures.shortest_path(results, changed) for changed in (False, True))
    bound = {"Method": "Shortest possible", "Total steps": before * old + after * new}
    return pd.DataFrame([*map(row, METHODS), bound])


def balance_table(results: Results) -> pd.DataFrame:
    def row(meta: str) -> dict[str, object]:
        rates = measures.success_rate(results, meta).dropna()
        return {
            "Method": METHODS[meta],
            "The paper, %": measures.PAPER_SUCCESS[meta],
            "Ours, %": share(rates, 100),
            "Seeds under 10%": int((rates < 10).sum()),
            "Seeds over 90%": int((rates > 90).sum()),
            "Diverged": len(results.diverged(("balance", meta))),
        }

    return pd.DataFrame(map(row, METHODS))
