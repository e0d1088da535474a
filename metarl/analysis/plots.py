"""The style that all figures share, and the marks that they are made of."""

import textwrap
import zlib
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Literal

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from metarl.analysis.intervals import Interval, band
from metarl.store.atomic import whole_file

WIDTH, DPI = 8.0, 130  # inches, and pixels to the inch
NARROW = 6  # inches, under which a figure has fewer ticks and its legend below
INK, WARNING = "#333333", "#b3261e"
# Okabe and Ito's palette, then colours from Paul Tol's: all are made for colour-blind readers.
COLOURS = {
    "none": "#666666",
    "reptile": "#0072b2",
    "td_error": "#d55e00",
    "reward": "#56b4e9",
    "joint": "#e69f00",
    "pretrain": "#cc79a7",
    "fomaml": "#332288",
    "context": "#009e73",
    "adaptive": "#117733",
    "rl2": "#ee3377",
    "varibad": "#004488",
    "maml": "#cc3311",
    "pearl": "#009988",
}
SPARE_COLOURS = ("#882255", "#999933", "#aa4499", "#44aa99")


def style() -> AbstractContextManager[None]:
    """Draw and save figures inside this."""
    import seaborn as sns  # slow to import

    rc = dict(sns.axes_style("whitegrid")) | dict(sns.plotting_context("paper", font_scale=1.1))
    rc |= {
        "font.sans-serif": ["DejaVu Sans"],  # ships with Matplotlib, so figures look alike anywhere
        "axes.spines.top": False,
        "axes.spines.right": False,
        "grid.color": "#ebebeb",
        "legend.frameon": False,
        "lines.linewidth": 1.5,
        "pdf.fonttype": 42,
    }
    del rc["image.cmap"]
    return mpl.rc_context(rc)


def colour(method: str) -> str:
    """By the method's name in the `meta` group. Any other name keeps one of the spare colours."""
    return COLOURS.get(method, SPARE_COLOURS[zlib.crc32(method.encode()) % len(SPARE_COLOURS)])


def literal(text: str) -> str:
    """Matplotlib reads what stands between dollar signs as mathematics."""
    return text.replace("$", r"\$")


def wrapped(label: str, width: int = 30) -> str:
    return textwrap.fill(label, width, max_lines=4, placeholder=" …", break_long_words=False)


def new_figure(
    rows: int = 1, columns: int = 1, height: float = 3.8, **options: Any
) -> tuple[Figure, list[Axes]]:
    """A figure and its axes, row by row. `options` go to `Figure.subplots`."""
    figure = Figure(figsize=(WIDTH, height), layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False, **options).flat)


def curve(
    axes: Axes, rows: pd.DataFrame, x: str, y: str, label: str, colour: Any, **line: Any
) -> pd.DataFrame:
    """The mean over seeds with its 95% band. Returns the plotted numbers."""
    numbers = band(rows, x, y)
    axes.plot(numbers[x], numbers["value"], label=literal(label), color=colour, **line)
    axes.fill_between(numbers[x], numbers["low"], numbers["high"], color=colour, alpha=0.2, lw=0)
    return numbers.assign(curve=label, quantity=y)[["curve", "quantity", x, *Interval._fields]]


def points(
    axes: Axes, xs: Sequence[Any], found: Sequence[Interval], label: str, colour: Any, **line: Any
) -> pd.DataFrame:
    """Values joined by a line, with their intervals as bars. Returns the plotted numbers."""
    numbers = pd.DataFrame(found, columns=list(Interval._fields))
    axes.plot(xs, numbers["value"], label=literal(label), color=colour, **{"marker": "o", **line})
    axes.vlines(xs, numbers["low"], numbers["high"], color=colour)
    return numbers.assign(curve=label, x=list(xs))[["curve", "x", *Interval._fields]]


def log_axis(axes: Axes, which: Literal["x", "y"] = "y") -> None:
    """A logarithmic scale, labelled 10, 20, 50, 100 and so on."""
    axis = axes.xaxis if which == "x" else axes.yaxis
    if np.isinf(axis.get_minpos()):
        return  # there is nothing to show, as when every seed has diverged
    axes.set(**{f"{which}scale": "log"})
    least, most = axis.get_view_interval()
    narrow = which == "x" and axes.figure.bbox.width / axes.figure.dpi < NARROW
    subs, span = ((1, 3), 100) if narrow else ((1, 2, 5), 2000)
    axis.set_major_locator(LogLocator(subs=subs if most < span * least else (1,)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))
    axis.set_minor_formatter(NullFormatter())


def legend(figure: Figure, **options: Any) -> None:
    """One legend for all the axes, beside them, where it can cover no data."""
    entries = {
        name: handle
        for axes in figure.axes
        for handle, name in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(entries.values(), entries.keys(), **{"loc": "outside right center", **options})


def table_picture(texts: pd.DataFrame) -> Figure:
    """The table, ruled as in a journal."""
    header = [textwrap.fill(name, max([14, *map(len, texts[name])])) for name in texts]
    cells = [[literal(cell) for cell in row] for row in [header, *texts.to_numpy()]]
    header_lines = 1 + max(name.count("\n") for name in header)
    heights = [0.14 + 0.16 * header_lines] + [0.3] * len(texts)
    figure = Figure(figsize=(1, sum(heights)))
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set_axis_off()
    table = axes.table(cells, loc="center", edges="open")
    table.auto_set_font_size(False)
    table.auto_set_column_width(range(len(header)))
    for (row, column), cell in table.get_celld().items():
        cell.set(height=heights[row] / sum(heights), edgecolor=INK, linewidth=0.8)
        cell.visible_edges = "TB" if row == 0 else "B" if row == len(texts) else "open"
        cell.set_text_props(ha="right" if column else "left", weight="normal" if row else "bold")
    return figure


def stamp(figure: Figure, text: str) -> None:
    """A warning above the figure, which travels with the picture."""
    box = {"facecolor": "white", "edgecolor": WARNING}
    above = 1 + 0.12 / figure.get_figheight()
    figure.text(0.5, above, literal(text), color=WARNING, ha="center", va="bottom", bbox=box)


def save(figure: Figure, path: Path, crop: bool = True) -> None:
    """In the format of the path's suffix. The same figure gives the same bytes."""
    undated = {"CreationDate": None} if path.suffix == ".pdf" else None
    with whole_file(path) as draft:
        figure.savefig(draft, dpi=DPI, bbox_inches="tight" if crop else None, metadata=undated)
