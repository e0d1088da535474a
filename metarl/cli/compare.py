"""`metarl compare DIR...`: curves and a ranked table for any runs."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from metarl.errors import UserError

if TYPE_CHECKING:
    from metarl.inspection.comparison import Comparison

MOST_LINES = 20
INCHES = 2, 50


def _options(arguments: list[str]) -> Namespace:
    parser = ArgumentParser(
        "metarl compare",
        description="Rank runs on a metric, and draw their curves, labelled by the settings that "
        "differ. One swept number also gives a plot against it, and two give a heat map. "
        "Unfinished seeds are drawn as far as they have come, and not ranked.",
    )
    add = parser.add_argument
    add("folders", nargs="+", metavar="DIR", help="a run, a sweep, or a whole results folder")
    add(
        "--metric",
        action="extend",
        type=lambda names: names.split(","),
        default=[],
        help="or several, as a,b, of which the first ranks; default: total_return if that is all "
        "runs' objective, or final_return",
    )
    add("--better", choices=("higher", "lower"), help="default: as the metric and the env say")
    add(
        "--baseline",
        metavar="RUN",
        help="what improvement is over; default: the one run with meta=none, or else the best",
    )
    add("--out", type=Path, metavar="DIR", help="default: a folder in results/comparisons")
    add = parser.add_argument_group("figures").add_argument
    add(
        "--curve",
        metavar="COLUMN",
        help="what to draw from episodes.csv or updates.csv; default: by the metric",
    )
    add("--x", choices=("episode", "env_steps"), help="default: env_steps under trainer.steps")
    add(
        "--name",
        nargs=2,
        action="append",
        default=[],
        metavar=("RUN", "NAME"),
        help="name a run, given by its folder, its label or a part of that; repeatable",
    )
    add("--title", default="", help="default: none")
    add("--size", nargs=2, type=float, metavar=("WIDTH", "HEIGHT"), help="of the curves, in inches")
    add("--no-warnings", action="store_true", help="print them, but leave them out of the files")
    options = parser.parse_intermixed_args(arguments)
    if not all(INCHES[0] <= side <= INCHES[1] for side in options.size or ()):
        raise UserError("--size takes inches, from {} to {}".format(*INCHES))
    return options


def main(arguments: list[str]) -> None:
    options = _options(arguments)

    # Imported late, so that --help is quick
    from metarl.inspection.comparison import baseline_in, compare
    from metarl.inspection.comparison_curves import lines_of
    from metarl.inspection.comparison_files import Look, default_folder, write_comparison
    from metarl.inspection.folders import select, unfinished

    named = baseline_in(options.baseline)
    chosen = named | select(options.folders)
    so_far = unfinished([*options.folders, *filter(None, [options.baseline])], chosen)
    comparisons: Sequence[Comparison | None] = [None]
    if any(chosen.values()) or not so_far:
        lower_wins = options.better and options.better == "lower"
        comparisons = compare(chosen, options.metric, named, lower_wins)
    lines = [lines_of(comparison, so_far) for comparison in comparisons]
    labelled = [(e.run.path, e.label) for c in comparisons if c for e in c.entries]
    labelled += [(line.run.path, line.label) for own in lines for line in own]
    names = {_path_of(given, labelled): name for given, name in options.name}
    look = Look(options.curve, options.x, options.title, options.size, not options.no_warnings)

    for comparison, own in zip(comparisons, lines, strict=True):
        runs = [entry.run for entry in comparison.entries] if comparison else list(so_far)
        folder = options.out or default_folder(runs, comparison.metric if comparison else "partial")
        if comparison and len(comparisons) > 1:
            print(f"\nThe runs in which {comparison.direction}:")
            folder /= comparison.direction.replace(" ", "_")
        comparison = comparison and comparison.renamed(names)
        own = [line._replace(label=names.get(line.run.path, line.label)) for line in own]
        figures = write_comparison(comparison, own, folder, look)
        if comparison:
            _show(comparison)
        if so_far:
            drawn = sum(len(line.seeds) for line in own if line.run in so_far)
            count = sum(map(len, so_far.values()))
            print(f"Partial: unfinished seeds ({count:,}) are not ranked. Dashed: {drawn:,}.")
        print(f"Figures ({', '.join(figures)}) and tables are in {folder}")


def _path_of(given: str, labelled: Sequence[tuple[Path, str]]) -> Path:
    folder = Path(given).expanduser().resolve()
    found = {path for path, label in labelled if given in (label, path.name) or path == folder}
    parts = set(given.split(", "))
    found = found or {path for path, label in labelled if parts <= set(label.split(", "))}
    if len(found) != 1:
        some = "; ".join(list(dict.fromkeys(label for _, label in labelled))[:MOST_LINES])
        raise UserError(f"--name {given} must be one run's folder or label; the labels are {some}")
    return found.pop()


def _show(comparison: "Comparison") -> None:
    from metarl.inspection.comparison_files import comparison_text

    texts = comparison_text(comparison)
    rows = [list(texts), *texts.head(MOST_LINES).to_numpy()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
    if len(texts) > MOST_LINES:
        print(f"... and {len(texts) - MOST_LINES:,} more, in ranking.csv")
    print(f"\n{comparison.caption}")
    for warning in comparison.warnings:
        print(f"Warning: {warning}")
    print(f"Other values of --metric: {', '.join(comparison.other_metrics)}")
