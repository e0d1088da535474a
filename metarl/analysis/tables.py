"""Tables as CSV, Markdown and LaTeX. Whatever a cell says, it stays text."""

import re
from collections.abc import Callable, Collection, Mapping
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import pandas as pd

from metarl.analysis.intervals import Interval, brief
from metarl.store.atomic import whole_file

Cells = Collection[tuple[int, str]]  # by row and column

_LATEX = {mark: "\\" + mark for mark in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after a row's \\, a bare bracket would open its optional argument
    "]": "{]}",
    "*": "{*}",
    "\n": " ",
}
_SYMBOLS = {"α": "alpha", "γ": "gamma", "δ": "delta", "ε": "varepsilon", "θ": "theta", "τ": "tau"}
_SYMBOLS |= {"μ": "mu", "σ": "sigma", "±": "pm", "×": "times", "≤": "le", "≥": "ge"}
_LATEX |= {symbol: f"$\\{name}$" for symbol, name in _SYMBOLS.items()}
_LATEX |= {"−": "$-$", "′": "$'$", "₀": "$_0$", "°": r"$^\circ$", "²": "$^2$", "÷": r"$\div$"}
_FITTED = [  # a wide table shrinks to the line, if the document loads graphicx
    r"\providecommand{\resizebox}[3]{#3}%",
    r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
]


def as_text(table: pd.DataFrame, formats: Mapping[str, str] | None = None) -> pd.DataFrame:
    """Every cell as it is shown. `formats` has a format such as ".1f" for some of the columns,
    and a wide interval gets fewer digits than that.
    """
    formats = formats or {}
    return pd.DataFrame(
        {str(name): [_shown(cell, formats.get(name, "")) for cell in table[name]] for name in table}
    )


def _shown(cell: Any, spec: str) -> str:
    if pd.isna(cell.value if isinstance(cell, Interval) else cell) is True:
        return "–"
    if isinstance(cell, Interval):
        return cell.at_most(spec)
    if spec and isinstance(cell, Real):
        return format(cell, spec)
    if isinstance(cell, Real) and not isinstance(cell, Integral):
        return brief(float(cell))
    return str(cell)


def as_numbers(table: pd.DataFrame) -> pd.DataFrame:
    """With a column for each field of an Interval."""
    columns: dict[str, list[Any]] = {}
    for name in table:
        cells = list(table[name])
        columns[name] = [cell.value if isinstance(cell, Interval) else cell for cell in cells]
        if any(isinstance(cell, Interval) for cell in cells):
            for part in Interval._fields[1:]:
                columns[f"{name} {part}"] = [getattr(cell, part, None) for cell in cells]
    return pd.DataFrame(columns)


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """A spreadsheet would run a text that starts like a formula, so that gets an apostrophe."""

    def inert(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and re.match(r"[=+\-@\t\r]", cell) else cell

    texts = table.select_dtypes(exclude="number")
    safe = table.copy()
    safe[texts.columns] = texts.map(inert)
    with whole_file(path) as draft:
        safe.rename(columns=inert).to_csv(draft, index=False)


def markdown_text(text: str) -> str:
    """Brackets stay, for intervals: without a parenthesis after them they make no link."""
    return re.sub(r"[\\`*|<>&$~]|(?<!\w)_|_(?!\w)|(?<=\])\(", r"\\\g<0>", " ".join(text.split()))


def _cells(
    texts: pd.DataFrame, escape: Callable[[str], str], bold: Cells, template: str
) -> list[list[str]]:
    """The header, then the rows."""
    rows = [list(map(escape, row)) for row in [texts.columns, *texts.to_numpy()]]
    for row, name in bold:
        column = list(texts).index(name)
        rows[row + 1][column] = template % rows[row + 1][column]
    return rows


def markdown(texts: pd.DataFrame, bold: Cells = ()) -> str:
    rows = _cells(texts, markdown_text, bold, "**%s**")
    lines = [f"| {' | '.join(row)} |\n" for row in rows]
    return "".join([lines[0], "|---" * texts.shape[1] + "|\n", *lines[1:]])


def latex_text(text: str) -> str:
    return text.translate(str.maketrans(_LATEX))


def _latex_cell(text: str) -> str:
    return re.sub(r"(?<![^ }])-(?=\d)", "$-$", latex_text(text))


def latex(texts: pd.DataFrame, caption: str, bold: Cells = (), left: int = 1) -> str:
    """A table environment that needs the booktabs package. `left` columns hold names."""
    cells = _cells(texts, _latex_cell, bold, r"\textbf{%s}")
    header, *rows = (" & ".join(row) + r" \\" for row in cells)
    columns = "l" * left + "r" * (texts.shape[1] - left)
    opening = [r"\begin{table}", r"\centering", rf"\caption{{{latex_text(caption)}}}"]
    body = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", header, r"\midrule", *rows]
    closing = [r"\bottomrule", r"\end{tabular}}", r"\end{table}", ""]
    return "\n".join([*opening, *_FITTED, *body, *closing])
