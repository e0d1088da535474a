"""The rows of a run that is still under way."""

from collections.abc import Iterator

from metarl.store.rows import SeedResult
from metarl.trainer.records import join
from metarl.trainer.training import Training


def results_so_far(training: Training) -> Iterator[SeedResult]:
    """Of the seeds that have any rows, without weights. This leaves the training as it was."""
    experiment, records = training.experiment, training._stage._records
    columns = experiment.meta_columns if training.meta_training else experiment.columns
    episodes, updates = records.episodes(columns), records.updates()
    for seed in training.seeds:
        first = training._formed.get(seed, SeedResult(seed, {}, {}, {}))
        if rows := join(first.episodes, episodes.get(seed, {})):
            yield SeedResult(seed, rows, {}, join(first.updates, updates.get(seed, {})))
