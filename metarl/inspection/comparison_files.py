"""A comparison as a folder of figures and tables."""

import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from metarl.analysis import plots, tables
from metarl.fingerprint import digest
from metarl.inspection import comparison_figures as figures
from metarl.inspection.comparison import Comparison
from metarl.inspection.comparison_curves import Line, column_for, curves
from metarl.inspection.folders import output_folder
from metarl.store.atomic import whole_file
from metarl.store.run import Run


class Look(NamedTuple):
    curve: str | None = None
    x: str | None = None
    title: str = ""
    size: figures.Size | None = None
    warnings: bool = True


def default_folder(runs: Sequence[Run], metric: str) -> Path:
    """Comparing the same runs again reuses it, and any other comparison gets its own."""
    paths = sorted({run.path for run in runs})
    name = f"{metric}-{digest(repr([path.name for path in paths]))[:8]}"
    return output_folder(Run(paths[0]), "comparisons") / name


def write_comparison(
    comparison: Comparison | None, lines: Sequence[Line], folder: Path, look: Look
) -> list[str]:
    """Returns the names of the figures. With no finished seed, there are only curves."""
    warnings = comparison.warnings if comparison and look.warnings else []
    column = column_for(lines, comparison.metric if comparison else "final_return", look.curve)
    total = len(comparison.entries) if comparison else 0
    with plots.style():
        learning = curves(lines, column, "learn", look.x, look.size, total)
        meta = curves(lines, look.curve or "return", "meta_train", None, look.size, total)
        plotted = {"curves": learning if len(learning[1]) or meta[1].empty else meta}
        if len(learning[1]) and len(meta[1]):
            plotted["meta_training"] = meta
        drawn = {name: figure for name, (figure, _) in plotted.items()}
        if comparison:
            drawn["ranking"] = figures.ranking(comparison)
            if sweep := figures.sweep(comparison, look.size):
                drawn["sweep"] = sweep
        for name, figure in drawn.items():
            _save(figure, folder / name, look.title, warnings)
    for name, (_, numbers) in plotted.items():
        tables.write_csv(numbers, folder / f"{name}.csv")
    if comparison:
        _write_ranking(comparison, folder, warnings)
    return list(drawn)


def _save(figure: Figure, stem: Path, title: str, warnings: Sequence[str]) -> None:
    """At exactly the figure's size, but for any warnings, which hang below it."""
    if title:
        figure.suptitle(plots.literal(title))
    if warnings:
        figure.draw_without_rendering()  # or a legend would follow the figure's edge onto them
        figure.set_layout_engine("none")
        for legend in figure.legends:
            legend.set_bbox_to_anchor((0, 0, 1, 1), figure.transFigure)
        notes = "\n".join(textwrap.fill(each, int(16 * figure.get_figwidth())) for each in warnings)
        figure.text(0.01, -0.02, plots.literal(notes), va="top", size="small", color=plots.WARNING)
    for suffix in (".pdf", ".png"):
        plots.save(figure, stem.with_suffix(suffix), crop=bool(warnings))


def _write_ranking(comparison: Comparison, folder: Path, warnings: Sequence[str]) -> None:
    runs = pd.Series([entry.run.path.name for entry in comparison.entries], name="run")
    numbers = tables.as_numbers(comparison.table())
    tables.write_csv(
        pd.concat([numbers, comparison.settings, runs], axis=1), folder / "ranking.csv"
    )
    texts, bold = comparison_text(comparison), comparison.best()
    marking = ["Bold marks a metric's best value, however small its lead."] * bool(bold)
    caption = " ".join([comparison.caption, *marking, *warnings])
    files = {
        "ranking.tex": tables.latex(texts, caption, bold, left=2),
        "ranking.md": f"{tables.markdown(texts, bold)}\n{tables.markdown_text(caption)}\n",
    }
    for name, text in files.items():
        with whole_file(folder / name) as draft:
            draft.write_text(text, encoding="utf-8")


def comparison_text(comparison: Comparison) -> pd.DataFrame:
    return tables.as_text(comparison.table(), {"P(improvement)": ".2f"})
