"""Carrying out plans: reuse the seeds that the store has, and train the rest."""

import sys
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

from joblib import cpu_count

from metarl.config.plan import Plan
from metarl.execution.division import Batch, over_cores
from metarl.execution.progress import Board, Observer, ProgressBar, Report
from metarl.execution.runs import open_runs
from metarl.execution.shard import Outcome, Shard
from metarl.execution.workers import Workers
from metarl.store.run import Run, SeedFolders
from metarl.store.stage import checkpoints_of, stage_of
from metarl.store.unfinished import Unfinished
from metarl.store.writing import missing_seeds

if TYPE_CHECKING:
    import pandas as pd

WORTH_WORKERS_SECONDS = 1.0  # shorter work is done before workers would have started


@dataclass
class Job:
    """A plan and its place in the store."""

    plan: Plan
    run: Run
    missing: list[int]  # the seeds that this job has to train; the others are reused
    error: BaseException | None = None
    cpu_seconds: dict[int, float] = field(default_factory=dict)  # of the seeds trained whole now

    def episodes(self) -> "pd.DataFrame":
        """The rows of the plan's seeds."""
        return self.run.episodes(self.plan.seeds)

    @cached_property
    def metrics(self) -> "pd.DataFrame":
        """A row for each of the plan's seeds."""
        from metarl.analysis.metrics import run_metrics

        return run_metrics(self.run, self.plan.seeds, self.plan.settings)


class Launcher(Protocol):
    """Somewhere to train, other than this process and its workers."""

    name: str

    def divide(self, jobs: Sequence[Shard]) -> list[Batch]: ...

    def run(self, batches: Sequence[Batch], report: Callable[[int, Report], None]) -> list[Outcome]:
        """Reports and outcomes go by the shards' places, counted through all the batches."""


def prepare(plans: Sequence[Plan]) -> list[Job]:
    """Open the plans' runs, and tell the user what they should know before training starts."""
    jobs, notices, taken = [], [], set[tuple[SeedFolders, int]]()

    def take(folders: SeedFolders, seeds: list[int]) -> list[int]:
        """Those that neither the store nor an earlier job has."""
        own = [seed for seed in missing_seeds(folders, seeds) if (folders, seed) not in taken]
        taken.update((folders, seed) for seed in own)
        return own

    for plan, run in zip(plans, open_runs(plans), strict=True):
        jobs.append(Job(plan, run, missing := take(run, plan.seeds)))
        notices += plan.notices()
        stage = stage_of(run) if missing else None
        if stage and (reused := len(missing) - len(take(stage, missing))):
            some = f"{reused:,} of {len(missing):,} seeds"
            notices.append(f"Meta-training is reused for {some}, from {stage.path}")
        if resumed := _checkpointed(run, missing):
            notices.append(f"{plan.name}: carrying on from checkpoints, {resumed:.0%} done")
    for notice in dict.fromkeys(notices):
        print(notice, file=sys.stderr)
    return jobs


def train(
    jobs: Sequence[Job], observers: Sequence[Observer] = (), launcher: Launcher | None = None
) -> None:
    """Train the missing seeds. A job that fails gets its `error`, and the others carry on."""
    wholes = [
        Shard(job.plan, Run(job.run.path.absolute()), job.missing, index)
        for index, job in enumerate(jobs)
        if job.missing
    ]
    for whole in wholes:
        Unfinished(whole.run).request(whole.seeds)
    if wholes:
        for shard, outcome in _train(wholes, len(jobs), observers, launcher):
            job, reused = jobs[shard.job], set(outcome.reused)
            job.error = job.error or outcome.error
            job.missing = [seed for seed in job.missing if seed not in reused]
            if outcome.cpu_seconds is not None:
                job.cpu_seconds |= dict.fromkeys(
                    shard.seeds, outcome.cpu_seconds / len(shard.seeds)
                )
    errors = {job.run: job.error for job in jobs if job.error}
    for job in jobs:
        store = Unfinished(job.run)
        store.tidy()
        if job.run in errors:  # it may have left some of its seeds to the job that failed
            job.error = (job.error or errors[job.run]) if store.among(job.plan.seeds) else None


def cores_for(plan: Plan) -> int:
    on_cpu = plan.experiment.setup.device == "cpu"  # one process keeps a GPU busy
    return plan.options.workers or (cpu_count() if on_cpu else 1)


def _train(
    wholes: list[Shard], jobs: int, observers: Sequence[Observer], launcher: Launcher | None
) -> list[tuple[Shard, Outcome]]:
    plan = wholes[0].plan
    brief = sum(whole.seconds for whole in wholes) < WORTH_WORKERS_SECONDS
    cores = 1 if brief and not plan.options.workers else cores_for(plan)
    batches = launcher.divide(wholes) if launcher else over_cores(wholes, cores)
    shards = [shard for batch in batches for shard in batch]
    title = plan.name if len(wholes) == 1 else f"{len(wholes)} runs"
    with closing(ProgressBar(title)) as bar, closing(Workers()) as workers:
        board = Board([(shard.job, shard.seconds) for shard in shards], jobs, [bar, *observers])
        if launcher:
            outcomes = launcher.run(batches, board.post)
        else:  # alone, no other job is at risk, and a debugger can follow in this process
            alone = len(wholes) == 1 and min(cores, len(shards)) == 1
            outcomes = workers.run(shards, 0 if alone else cores, board.post)
        board.show()
    return list(zip(shards, outcomes, strict=True))


def _checkpointed(run: Run, missing: list[int]) -> float:
    wanted, checkpoints = set(missing), checkpoints_of(run)
    done = sum(each.fraction * len(wanted.intersection(each.seeds)) for each in checkpoints)
    return done and done / len(missing)
