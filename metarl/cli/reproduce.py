"""`metarl reproduce`: run what figures and tables need, draw them, and judge the claims."""

from argparse import ArgumentParser
from collections import Counter
from typing import TYPE_CHECKING

from metarl.errors import UserError, one_line

if TYPE_CHECKING:
    from metarl.studies.reproduction import Reproduction


def parser() -> ArgumentParser:
    parser = ArgumentParser(
        "metarl reproduce",
        description="Run what the named figures, tables or studies need, draw them, and judge "
        "their claims. No name means nguyen2018 and kobayashi2009. Finished runs are reused.",
        epilog="An override applies to the runs that read its key. With any option, or an "
        "override that can change numbers, output goes to variants/.",
    )
    add = parser.add_argument
    add("words", nargs="*", metavar="NAME|KEY=VALUE", help="what to make, and overrides")
    add("--quick", action="store_true", help="a first look, from fewer seeds and episodes")
    add("--fresh", action="store_true", help="train the runs whose results a study ships, too")
    add("--list", action="store_true", help="list the names, and stop")
    add("--config-dir", "-cd", metavar="DIR", help="a folder with your configs, code and studies")
    add(
        "--with",
        dest="guests",
        action="append",
        default=[],
        metavar="OVERRIDES",
        help="add your method to a study: --with meta=mine, or --with 'meta=mine meta.rate=2'",
    )
    for flag, what in (("--add", "also make"), ("--skip", "leave out")):
        text = f"{what} an optional run, or all whose names begin with these words"
        add(flag, action="append", default=[], metavar="RUN", help=text)
    return parser


def main(arguments: list[str]) -> None:
    options = parser().parse_intermixed_args(arguments)
    if options.list:
        print(listing(options.config_dir))
        return
    from metarl.studies.reproduction import reproduce
    from metarl.studies.request import Request

    overrides = [word for word in options.words if "=" in word or word.startswith("~")]
    names = [word for word in options.words if word not in overrides]
    choices = options.guests, options.config_dir, options.add, options.skip, options.fresh
    done = reproduce(names, Request(options.quick, overrides, *choices))
    print(summary(done))
    if failed := [f"{job.plan.name} ({one_line(job.error)})" for job in done.jobs if job.error]:
        raise UserError(f"some results are missing, since these failed: {'; '.join(failed)}")


def listing(config_dir: str | None = None) -> str:
    from metarl.studies.catalogue import catalogue

    rows = []
    for name, study in catalogue(config_dir).items():
        notes = " (runs by default)" * study.paper + " (takes --with)" * bool(study.guest)
        rows.append((name, study.title + notes))
        rows += [(f"  {output.name}", output.title) for output in study.outputs]
        for key, by_default in study.optional.items():
            rows.append((f"  {'--skip' if by_default else '--add'} {key}", "An optional run"))
    width = max(len(name) for name, _ in rows)
    return "\n".join(f"{name:<{width}}  {title}" for name, title in rows)


def summary(done: "Reproduction") -> str:
    from metarl.studies.claims import measured
    from metarl.studies.outputs import CLAIMS, FIGURES
    from metarl.studies.report import REPORT

    lines, study = [], None
    claims = [(record.study_title, row) for record in done.records for row in record.claims]
    width = max([15, *(len(row["verdict"]) for _, row in claims)])
    for title, row in claims:
        lines += ["", title] * (title != study)
        paper, study = f"; the paper: {row['paper_value']}" * bool(row["paper_value"]), title
        lines.append(f"  {row['verdict']:<{width}} {row['claim']}")
        lines.append(f"  {'':<{width}}   {row['test']}. Ours: {measured(row)}{paper}")
    lines.append("")
    if verdicts := Counter(row["verdict"] for _, row in claims):
        counts = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common())
        lines.append(f"Claims: {counts}, by 95% intervals.")
    lines += {record.warning for record in done.records} - {""}
    if done.outdated:
        lines.append(f"Kept from other code, and marked so: {', '.join(done.outdated)}.")
    finished = [job for job in done.jobs if not job.error]
    trained = sum(len(job.missing) for job in finished)
    reused = sum(len(job.plan.seeds) for job in finished) - trained
    diverged = sum(len(job.run.diverged(job.plan.seeds)) for job in finished)
    lost = f"; {diverged:,} diverged and are left out" * bool(diverged)
    kept = f", {done.kept:,} from kept results" * bool(done.kept)
    lines.append(f"Seeds: {trained:,} trained, {reused:,} reused{kept}{lost}.")
    lines.append(f"Figures and tables: {done.folder / FIGURES} ({len(done.records)} made)")
    lines.append(f"Claims: {done.folder / CLAIMS}")
    lines.append(f"Report: {done.folder / REPORT}")
    return "\n".join(lines)
