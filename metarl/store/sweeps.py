"""A sweep's summary.csv, which says which runs and seeds the sweep stands for."""

import csv
import io
from pathlib import Path

from metarl.store.atomic import whole_file
from metarl.store.checksums import SUMS, Damage, Damaged, Sums, as_written, read, sums_of

SUMMARY = "summary.csv"


def is_sweep(folder: Path) -> bool:
    """Whether it is a sweep's folder, even one that has lost its summary."""
    summed = (folder / SUMS).is_file() and SUMMARY.encode() in read(folder, SUMS)
    return summed or (folder / SUMMARY).exists()


def seal_summary(folder: Path) -> None:
    with whole_file(folder / SUMS) as draft:
        draft.write_bytes(sums_of({SUMMARY: read(folder, SUMMARY)}))


def read_summary(folder: Path) -> list[dict[str, str]]:
    """Raises Damaged. A summary with no checksum, as in format 1, need only be well formed."""
    data = Sums(folder).read(SUMMARY) if (folder / SUMS).exists() else read(folder, SUMMARY)
    text = as_written(data).decode(errors="replace")
    try:
        rows = list(csv.DictReader(io.StringIO(text), strict=True))
    except csv.Error:
        rows = []
    if not rows or not text.endswith("\n") or any(None in (*row, *row.values()) for row in rows):
        raise Damaged(Damage(folder / SUMMARY, "it is cut or altered"))
    if not {"run", "seed"} <= rows[0].keys():
        raise Damaged(Damage(folder / SUMMARY, "it needs the columns run and seed"))
    return rows
