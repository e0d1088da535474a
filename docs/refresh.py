"""Bring the figures and tables that the docs quote up to date: python docs/refresh.py RESULTS_DIR

What the pages mention is copied from the results folder, if it is there, to docs/results/. Then
whatever stands between `<!-- results: NAME -->` and `<!-- /results -->` is replaced by that table,
less a caption that the page already has. `<!-- results: claims STUDY -->` gives a study's claims.
A page may instead link to a table, as `../results/NAME.md`.
"""

import re
import shutil
import sys
from pathlib import Path

import pandas as pd
from PIL import Image

from metarl.analysis.tables import markdown, write_csv
from metarl.studies.claims import measured
from metarl.studies.outputs import CLAIMS, FIGURES

DOCS = Path(__file__).resolve().parent
KEPT = DOCS / "results"
BLOCK = re.compile(r"(<!-- results: ([\w ]+) -->\n).*?(<!-- /results -->)", re.DOTALL)
PICTURE = re.compile(r"\]\((?:docs|\.\.)/results/(\w+\.png)\)")
LINKED = re.compile(r"\]\(\.\./results/(\w+)\.md\)")


def pages() -> dict[Path, str]:
    paths = [DOCS.parent / "README.md", *sorted({*DOCS.rglob("*.md")} - {*KEPT.iterdir()})]
    return {path: path.read_text(encoding="utf-8") for path in paths}


def mentioned_files() -> set[str]:
    text = "".join(pages().values())
    tables = [name for _, name, _ in BLOCK.findall(text) if not name.startswith("claims ")]
    tables += LINKED.findall(text)
    return {*PICTURE.findall(text), *(name + end for name in tables for end in (".md", ".csv"))}


def read_claims(folder: Path) -> pd.DataFrame:
    claims = pd.read_csv(folder / CLAIMS, dtype={"paper_value": str})
    values = claims["paper_value"].fillna("").str.removeprefix("'")  # which was for spreadsheets
    return claims.assign(paper_value=values)


def copy_from(results: Path) -> None:
    claims = read_claims(results)
    if (KEPT / CLAIMS).exists():  # other studies' claims stay
        kept = read_claims(KEPT)
        claims = pd.concat([kept[~kept["paper"].isin(claims["paper"])], claims])
    write_csv(claims.sort_values("paper", kind="stable"), KEPT / CLAIMS)
    for name in mentioned_files():
        source = results / FIGURES / name
        if source.exists() and source.suffix == ".png":
            Image.open(source).convert("RGB").quantize().save(KEPT / name)  # a third of the size
        elif source.exists():
            shutil.copyfile(source, KEPT / name)


def claims_of(study: str) -> str | None:
    claims = read_claims(KEPT).query("paper == @study")
    if claims.empty:
        return None
    shown = {
        "Claim": claims["claim"],
        "Test": claims["test"],
        "Paper": claims["paper_value"],
        "Ours": claims.apply(measured, axis=1),
        "Seeds": claims["seeds"].astype(str),
        "Verdict": claims["verdict"],
    }
    return markdown(pd.DataFrame({name: cells for name, cells in shown.items() if cells.any()}))


def table(name: str) -> str | None:
    """None if docs/results/ does not have it."""
    if name.startswith("claims "):
        return claims_of(name.removeprefix("claims "))
    path = KEPT / f"{name}.md"
    return path.read_text(encoding="utf-8") if path.exists() else None


def filled(page: str) -> str:
    captions = set()

    def quoted(block: re.Match[str]) -> str:
        text = table(block[2]) or ""
        cells, _, caption = text.partition("\n\n")
        text = f"{cells}\n" if caption and caption in captions else text
        captions.add(caption)
        return block[1] + text + block[3]

    return BLOCK.sub(quoted, page)


if __name__ == "__main__":
    if len(sys.argv) != 2 or not Path(sys.argv[1], CLAIMS).is_file():
        sys.exit("usage: python docs/refresh.py RESULTS_DIR, a folder that metarl reproduce wrote")
    copy_from(Path(sys.argv[1]))
    for path, page in pages().items():
        if filled(page) != page:
            path.write_text(filled(page), encoding="utf-8")
            print(f"Updated {path.relative_to(DOCS.parent)}")
