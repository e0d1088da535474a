"""Making one figure or table: its files, and a record of what it shows and rests on."""

import json
import textwrap
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pandas as pd

from metarl.analysis import plots, tables
from metarl.fingerprint import changed_since
from metarl.store.atomic import whole_file
from metarl.store.checksums import Damage, Damaged, read, tell
from metarl.store.run import Run, is_run
from metarl.studies.catalogue import Selection
from metarl.studies.claims import COLUMNS
from metarl.studies.request import Request
from metarl.studies.results import Results, label
from metarl.studies.study import Figure, Table

FIGURES, CLAIMS = "figures", "claims.csv"
OUTDATED = "OUTDATED:"


@dataclass(frozen=True)
class Record:
    """`figures/<name>.json`. The claims and the report are gathered from all such records, so
    remaking one figure keeps what the others found.
    """

    name: str
    study: str
    study_title: str
    position: tuple[bool, str, int]  # the papers first, then by study, then as the study lists them
    title: str
    caption: str
    warning: str  # empty, unless this is a variant
    readings: list[str]
    command: str
    claims: list[dict[str, Any]]
    table: list[list[str]] | None  # the header, then the rows
    runs: list[dict[str, str]]
    made: str


def make_output(
    selection: Selection, output: Figure | Table, results: Results, request: Request, folder: Path
) -> Record:
    caption = output.caption(results) if callable(output.caption) else output.caption
    if output.counts_seeds:
        caption = f"{caption} {results.describe_seeds()}".strip()
    warning = _warning(request)
    claims = [claim.judge(selection.name, results) for claim in output.claims]

    def path(suffix: str) -> Path:
        return folder / FIGURES / f"{output.name}{suffix}"

    cells = None
    with plots.style():
        if isinstance(output, Figure):
            picture, numbers = output.draw(results)
        else:
            table = output.tabulate(results)
            texts, numbers = tables.as_text(table, output.formats), tables.as_numbers(table)
            picture, cells = plots.table_picture(texts), [list(texts), *texts.to_numpy().tolist()]
            below = f"{warning} {caption}".strip()
            _write(path(".md"), f"{tables.markdown(texts)}\n{tables.markdown_text(below)}\n")
            _write(path(".tex"), tables.latex(texts, f"{output.title}. {below}"))
        if warning:
            plots.stamp(picture, textwrap.fill(warning, 90))
        plots.save(picture, path(".png"))
        plots.save(picture, path(".pdf"))
    tables.write_csv(numbers, path(".csv"))

    study = selection.study
    record = Record(
        name=output.name,
        study=selection.name,
        study_title=study.title,
        position=(not study.paper, selection.name, study.outputs.index(output)),
        title=output.title,
        caption=caption,
        warning=warning,
        readings=list(output.readings),
        command=request.command(output.name),
        claims=claims,
        table=cells,
        runs=_runs(results),
        made=datetime.now(UTC).isoformat(timespec="seconds"),
    )
    _write(path(".json"), json.dumps(asdict(record), indent=1, ensure_ascii=False))
    return record


def read_records(folder: Path, runs: Path) -> list[Record]:
    """Of every output that is still in the folder. Those that other code made say so."""
    records = []
    for path in (folder / FIGURES).glob("[!.]*.json"):
        try:
            record = Record(**json.loads(read(path.parent, path.name)) | {"name": path.stem})
            if path.with_suffix(".png").is_file():
                records.append(_dated(record, runs))
        except (Damaged, ValueError, TypeError, KeyError):
            remedy = f"it is left out until `metarl reproduce {path.stem}` remakes it"
            tell([Damage(path, "it is cut or altered")], remedy)
    return sorted(records, key=lambda each: tuple(each.position))


def _dated(record: Record, runs: Path) -> Record:
    stored = [Run(runs / Path(run["folder"]).name) for run in record.runs]
    if not any(
        changed_since(run.provenance) for run in stored if is_run(run.path) and not run.damage
    ):
        return record
    warning = f"{OUTDATED} {record.name} came from other code; `{record.command}` remakes it."
    claims = [row | {"verdict": f"{row['verdict']} (other code)"} for row in record.claims]
    return replace(record, warning=f"{record.warning} {warning}".strip(), claims=claims)


def claims_table(records: list[Record]) -> pd.DataFrame:
    return pd.DataFrame([row for record in records for row in record.claims], columns=COLUMNS)


def _warning(request: Request) -> str:
    changes = [*(f"with {guest}" for guest in request.guests), *request.changes]
    quick = ["QUICK: too few seeds and episodes to judge by."] * request.quick
    return " ".join(quick + [f"VARIANT: {', '.join(changes)}."] * bool(changes))


def _runs(results: Results) -> list[dict[str, str]]:
    return [
        {"label": label(key), "folder": job.run.path.name, "software": _software(job.run)}
        for key, job in results.items()
    ]


def _software(run: Run) -> str:
    made = run.provenance
    commit = f" at commit {made['git_commit']}" if made["git_commit"] else ""
    libraries = ", ".join(f"{name} {version}" for name, version in made["libraries"].items())
    python = f"Python {made['python']} on {made['platform']}"
    return f"metarl {made['metarl']}{commit}; {python}; {libraries}"


def _write(path: Path, text: str) -> None:
    with whole_file(path) as draft:
        draft.write_text(text, encoding="utf-8")
