"""A shard: those seeds of a run that one process trains together, with checkpoints."""

import pickle
import time
import traceback
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from threadpoolctl import threadpool_limits

from metarl.config.plan import Plan
from metarl.errors import UserError, one_line
from metarl.execution.interrupts import deferred_stops
from metarl.execution.progress import REPORT_SECONDS, Report, announce
from metarl.execution.runs import watched
from metarl.store.partial import zipped_rows
from metarl.store.rows import PHASES
from metarl.store.run import Run
from metarl.store.stage import checkpoints_of, stage_files, stage_of
from metarl.store.unfinished import Checkpoint, Unfinished
from metarl.store.writing import seed_files, write_seeds
from metarl.trainer.so_far import results_so_far
from metarl.trainer.training import Training

Reporter = Callable[[Report], None]
ROWS_SHARE = 0.02  # of the time, at most, goes on writing the rows so far


class Shard(NamedTuple):
    plan: Plan
    run: Run
    seeds: list[int]
    job: int  # which of the command's jobs it belongs to

    @property
    def seconds(self) -> float:
        experiment = self.plan.experiment
        episodes = len(self.seeds) * max(experiment.episodes_per_seed, 1)
        return episodes * experiment.footprint.episode_seconds


class Outcome(NamedTuple):
    error: BaseException | None = None
    reused: Sequence[int] = ()  # seeds that another process turned out to have trained
    cpu_seconds: float | None = None  # of all its seeds; None if any of their work was done earlier


def train_shard(shard: Shard, report: Reporter) -> Outcome:
    """Bring the shard's seeds to the store, waiting for any that another process is training."""
    store, train = Unfinished(shard.run), partial(_train, shard, report)
    try:
        begun, started = _was_begun(shard), time.process_time()
        with threadpool_limits(1):
            trained = _complete(shard.plan, store, shard.seeds, train)
    except Exception as error:
        return failure(shard, error)
    reused = sorted(set(shard.seeds) - trained)
    return Outcome(None, reused, None if begun or reused else time.process_time() - started)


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


def _was_begun(shard: Shard) -> bool:
    stage, saved = stage_of(shard.run), checkpoints_of(shard.run)
    begun = {seed for each in saved for seed in each.seeds}
    return any(seed in begun or (stage and stage.seed_path(seed).exists()) for seed in shard.seeds)


def _complete(
    plan: Plan,
    store: Unfinished,
    wanted: list[int],
    train: Callable[[Unfinished, list[int], Checkpoint | None], None],
) -> set[int]:
    """Have `train` work on the seeds, from their checkpoints, until the store has them all."""
    trained: set[int] = set()
    while seeds := _next_population(store, wanted)[0]:
        with store.claim(seeds) as held:
            still, checkpoint = _next_population(store, wanted)
            if held and still == seeds:
                trained.update(store.among(seeds))
                store.drop_drafts(seeds)
                train(store, seeds, checkpoint)
        if not held:
            announce(f"{plan.name}: waiting for seeds that another process is training")
            time.sleep(REPORT_SECONDS)
    return trained


def _next_population(store: Unfinished, wanted: list[int]) -> tuple[list[int], Checkpoint | None]:
    """A checkpoint's seeds can only carry on together, whichever of them are wanted now."""
    checkpoints, seeds = store.checkpoints(), store.among(wanted)
    for checkpoint in checkpoints:
        if not set(checkpoint.seeds).isdisjoint(seeds):
            return checkpoint.seeds, checkpoint
    return seeds, None


def _train(
    shard: Shard, report: Reporter, store: Unfinished, seeds: list[int], saved: Checkpoint | None
) -> None:
    """Testing always starts from the stored stage, so it cannot matter who trained that."""
    plan, stage = shard.plan, stage_of(shard.run)
    with watched(plan, shard.run) as watch:
        training = _resumed(plan, store, saved)
        if saved and not training:
            return  # its seeds may be more than were asked for, or than fit in memory
        if stage and not training:
            _complete(plan, Unfinished(stage), seeds, partial(_meta_train, plan, report))
        watch.begin_testing()
        if not training:
            formed = {seed: stage.result(seed) for seed in seeds} if stage else None
            training = Training(plan.experiment, seeds, formed)
        _advance(plan, store, training, report, lambda: training.finished)
    if training.finished:
        write_seeds(store, training.results(), seed_files)


def _meta_train(
    plan: Plan, report: Reporter, store: Unfinished, seeds: list[int], saved: Checkpoint | None
) -> None:
    training = _resumed(plan, store, saved) if saved else Training(plan.experiment, seeds)
    if training:
        _advance(plan, store, training, report, lambda: not training.meta_training)
        if not training.meta_training:
            write_seeds(store, training.meta_results(), stage_files)


def _resumed(plan: Plan, store: Unfinished, saved: Checkpoint | None) -> Training | None:
    if saved:
        try:
            return saved.load()
        except Exception as error:
            announce(f"{plan.name}: starting again without {saved.path}: {one_line(error)}")
            store.set_aside(saved.path)
    return None


def _advance(
    plan: Plan, store: Unfinished, training: Training, report: Reporter, done: Callable[[], bool]
) -> None:
    interval, can_save = plan.options.checkpoint_seconds, True
    report_due, rows_due, checkpoint_due = 0.0, 0.0, time.monotonic() + interval
    with deferred_stops() as stops:
        while not done():
            rows, now = training.advance(), time.monotonic()
            if len(rows) and (now >= report_due or training.finished):
                phase, episode = PHASES.index(training.phase), int(rows["episode"][0])
                report(
                    Report(training.fraction, phase, episode, float(rows["total_reward"].mean()))
                )
                report_due = now + REPORT_SECONDS
            if (stopping := bool(stops)) or now >= checkpoint_due:
                try:
                    if can_save:
                        store.save(training.seeds, training.fraction, training)
                except (pickle.PicklingError, TypeError, AttributeError, UserError) as error:
                    announce(f"{plan.name}: training without checkpoints: {one_line(error)}")
                    can_save = False
                if stopping or now >= rows_due:
                    start, so_far = time.monotonic(), zipped_rows(results_so_far(training))
                    store.save_rows(training.seeds, training.fraction, so_far)
                    rows_due = start + (time.monotonic() - start) / ROWS_SHARE
                checkpoint_due = time.monotonic() + interval
            if stopping:
                return
