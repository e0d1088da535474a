"""A shard: those seeds of a run that one process trains together, with checkpoints."""

import pickle
import time
import traceback
from collections.abc import Callable, Sequence
from typing import NamedTuple

from threadpoolctl import threadpool_limits

from metarl.config.plan import Plan
from metarl.errors import one_line
from metarl.execution.interrupts import deferred_stops
from metarl.execution.progress import REPORT_SECONDS, Report, announce
from metarl.execution.runs import watched
from metarl.store.rows import PHASES
from metarl.store.run import Run
from metarl.store.unfinished import Checkpoint, Unfinished
from metarl.store.writing import seed_files, write_seeds
from metarl.trainer.training import Training


class Shard(NamedTuple):
    plan: Plan
    run: Run
    seeds: list[int]
    job: int  # which of the command's jobs it belongs to

    @property
    def seconds(self) -> float:
        experiment = self.plan.experiment
        return len(self.seeds) * experiment.episodes_per_seed * experiment.footprint.episode_seconds


class Outcome(NamedTuple):
    error: BaseException | None = None
    reused: Sequence[int] = ()  # seeds that another process turned out to have trained


def train_shard(shard: Shard, report: Callable[[Report], None]) -> Outcome:
    """Bring the shard's seeds to the store, waiting for any that another process is training."""
    store, reused = Unfinished(shard.run), set(shard.seeds)
    try:
        while seeds := _next_population(store, shard.seeds)[0]:
            with store.claim(seeds) as held:
                still, checkpoint = _next_population(store, shard.seeds)
                if held and still == seeds:
                    reused -= set(store.among(seeds))
                    _train(shard.plan, store, seeds, checkpoint, report)
            if not held:
                announce(f"{shard.plan.name}: waiting for seeds that another process is training")
                time.sleep(REPORT_SECONDS)
    except Exception as error:
        return failure(shard, error)
    return Outcome(reused=sorted(reused))


def failure(shard: Shard, error: BaseException) -> Outcome:
    store = Unfinished(shard.run)
    if seeds := store.among(shard.seeds):
        store.fail(seeds, error)
    return Outcome(error)


def portable(outcome: Outcome) -> Outcome:
    """As another process can take it: tracebacks do not pickle, nor do some exceptions."""
    if outcome.error is None or outcome.error.__traceback__ is None:
        return outcome
    try:
        error = pickle.loads(pickle.dumps(outcome.error))
    except Exception:
        error = RuntimeError(one_line(outcome.error))
    error.add_note("In the worker:\n" + "".join(traceback.format_tb(outcome.error.__traceback__)))
    return Outcome(error)


def _next_population(store: Unfinished, wanted: list[int]) -> tuple[list[int], Checkpoint | None]:
    """A checkpoint's seeds can only carry on together, whichever of them are wanted now."""
    checkpoints, seeds = store.checkpoints(), store.among(wanted)
    for checkpoint in checkpoints:
        if not set(checkpoint.seeds).isdisjoint(seeds):
            return checkpoint.seeds, checkpoint
    return seeds, None


def _train(
    plan: Plan,
    store: Unfinished,
    seeds: list[int],
    checkpoint: Checkpoint | None,
    report: Callable[[Report], None],
) -> None:
    store.drop_drafts(seeds)
    with threadpool_limits(1), watched(plan, store.run):
        try:
            training = checkpoint.load() if checkpoint else Training(plan.experiment, seeds)
        except Exception as error:
            if checkpoint is None:
                raise
            announce(f"{plan.name}: starting again without {checkpoint.path}: {one_line(error)}")
            store.set_aside(checkpoint.path)
            return
        with deferred_stops() as stops:
            _advance(plan, store, training, report, stops)
    if training.finished:
        unfinished = set(store.among(seeds))
        write_seeds(store, (r for r in training.results() if r.seed in unfinished), seed_files)
        store.tidy()


def _advance(
    plan: Plan,
    store: Unfinished,
    training: Training,
    report: Callable[[Report], None],
    stops: list[int],
) -> None:
    interval = plan.options.checkpoint_seconds
    report_due, checkpoint_due = 0.0, time.monotonic() + interval
    while not training.finished:
        rows, now = training.advance(), time.monotonic()
        if len(rows) and (now >= report_due or training.finished):
            phase, episode = PHASES.index(training.phase), int(rows["episode"][0])
            report(Report(training.fraction, phase, episode, float(rows["total_reward"].mean())))
            report_due = now + REPORT_SECONDS
        if (stopping := bool(stops)) or now >= checkpoint_due:
            try:
                store.save(training.seeds, training.fraction, training)
            except (pickle.PicklingError, TypeError, AttributeError) as error:
                announce(f"{plan.name}: training without checkpoints: {one_line(error)}")
                interval = float("inf")
            checkpoint_due = time.monotonic() + interval
        if stopping:
            return
