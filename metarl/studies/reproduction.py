"""Reproducing: plan every run, train what the store lacks, then draw and judge."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

from metarl.analysis.tables import write_csv
from metarl.api.jobs import carry_out
from metarl.errors import one_line
from metarl.execution.jobs import Job
from metarl.execution.launcher import launcher_for
from metarl.execution.progress import announce
from metarl.studies.catalogue import select
from metarl.studies.outputs import (
    CLAIMS,
    FIGURES,
    OUTDATED,
    Record,
    claims_table,
    make_output,
    read_records,
)
from metarl.studies.report import write_report
from metarl.studies.request import Request
from metarl.studies.results import Results
from metarl.tracking import log_report


class Reproduction(NamedTuple):
    folder: Path
    jobs: list[Job]
    records: list[Record]  # of the outputs made now; one that needs a failed job is not made
    outdated: list[str]  # the outputs kept from earlier, which other code made
    kept: int  # how many seeds' results came with the studies


def reproduce(names: Sequence[str], request: Request) -> Reproduction:
    selections = select(names, request.config_dir)
    planned = request.plans(selections)
    plans = (plan for each in planned.values() for plan in each.plans.values())
    first = next(plans, None) or request.bare_plan()
    options = first.options
    launcher = launcher_for(request.hydra_overrides, options.results_dir, request.config_dir)
    folder = request.folder(options.results_dir)
    (folder / FIGURES).mkdir(parents=True, exist_ok=True)
    TemporaryFile(dir=folder / FIGURES).close()  # an unwritable folder fails before the training
    for selection in selections:
        if duration := request.duration(selection, planned[selection.name]):
            announce(duration)
    due = {(name, key): plan for name, each in planned.items() for key, plan in each.due.items()}
    jobs = dict(zip(due, carry_out(list(due.values()), "reproduce", launcher), strict=True))

    records = []
    for selection in selections:
        own = {key: job for (study, key), job in jobs.items() if study == selection.name}
        guests = request.guest_labels if selection.study.guest else []
        kept, reasons = planned[selection.name].kept, planned[selection.name].reasons
        if selection.study.unfit:
            reasons |= {key: one_line(job.error) for key, job in own.items() if job.error}
            own = {key: job for key, job in own.items() if not job.error}
        for output in selection.outputs:
            needed = own if output.runs is None else {k: own[k] for k in output.runs if k in own}
            if not any(job.error for job in needed.values()):
                results = Results(needed, guests if output.runs is None else [], kept, reasons)
                records.append(make_output(selection, output, results, request, folder))

    everything = read_records(folder, Path(options.results_dir).expanduser() / "runs")
    write_csv(claims_table(everything), folder / CLAIMS)
    write_report(everything, folder)
    pictures = [folder / FIGURES / f"{record.name}.png" for record in everything]
    log_report(first, folder.name if request.arguments else "papers", pictures, folder / CLAIMS)
    outdated = [record.name for record in everything if OUTDATED in record.warning]
    seeds = sum(len(plan.seeds) for each in planned.values() for plan in each.kept.values())
    return Reproduction(folder, list(jobs.values()), records, outdated, seeds)
