"""Dividing jobs into shards that fit in memory and keep every core busy."""

import math
from collections import Counter
from collections.abc import Sequence

from metarl.execution.shard import Shard
from metarl.store.stage import checkpoints_of, stage_of

Batch = list[Shard]  # the seeds of one job that go to one of a Hydra launcher's tasks
TURNS = 4  # each task at once gets about this many batches, since a job's length is only a guess


def over_cores(jobs: Sequence[Shard], at_once: int, cores: int = 1) -> list[Batch]:
    """Longest first, for `at_once` tasks at a time that have `cores` each.

    A job is split only as far as balance needs: large populations are faster.
    """
    total, batches = sum(job.seconds for job in jobs), []
    stages = {job.job: stage_of(job.run) for job in jobs}
    sharing, first = Counter(stages.values()), {stage: n for n, stage in reversed(stages.items())}
    followers = {n for n, stage in stages.items() if stage and n != first[stage]}
    for job in jobs:
        pieces = math.ceil(job.seconds / total * at_once * TURNS - 1e-9)
        if (stage := stages[job.job]) and sharing[stage] > 1 and job.job not in followers:
            pieces = max(pieces, at_once)  # the others wait for its meta-training
        resumed, fresh = _resumed_and_fresh(job)
        shards = resumed + _split_fresh(fresh, min(pieces, at_once) * cores)
        pieces = min(pieces, math.ceil(len(shards) / cores))
        batches += [shards[start::pieces] for start in range(pieces)]
    return sorted(
        batches, key=lambda b: (b[0].job in followers, -sum(shard.seconds for shard in b))
    )


def over_tasks(jobs: Sequence[Shard], cores: int) -> list[Batch]:
    """A batch for each `seeds_per_task` seeds of a job, in shards for that task's cores."""
    batches = []
    for job in jobs:
        resumed, fresh = _resumed_and_fresh(job)
        batches += [resumed[start : start + cores] for start in range(0, len(resumed), cores)]
        tasks = math.ceil(len(fresh.seeds) / job.plan.options.seeds_per_task)
        batches += [_split_fresh(task, cores) for task in _equal_parts(fresh, tasks)]
    return batches


def _resumed_and_fresh(job: Shard) -> tuple[list[Shard], Shard]:
    fresh, resumed = set(job.seeds), []
    for checkpoint in checkpoints_of(job.run):
        if seeds := fresh.intersection(checkpoint.seeds):
            resumed.append(job._replace(seeds=sorted(seeds)))
            fresh -= seeds
    return resumed, job._replace(seeds=sorted(fresh))


def _split_fresh(job: Shard, cores: int) -> list[Shard]:
    rounds = math.ceil(len(job.seeds) / (job.plan.experiment.most_seeds * cores))
    return _equal_parts(job, min(len(job.seeds), rounds * cores))


def _equal_parts(job: Shard, count: int) -> list[Shard]:
    size = len(job.seeds)
    spans = [slice(size * index // count, size * (index + 1) // count) for index in range(count)]
    return [job._replace(seeds=job.seeds[span]) for span in spans]
