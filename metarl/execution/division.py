"""Dividing jobs into shards that fit in memory and keep every core busy."""

import math
from collections.abc import Sequence

from metarl.execution.shard import Shard
from metarl.store.unfinished import Unfinished

Share = list[Shard]  # shards of one job that travel together, as one of a Hydra launcher's jobs
TURNS = 4  # each core gets about this many pieces, since a job's length is only a guess


def over_cores(jobs: Sequence[Shard], cores: int) -> list[Share]:
    """Longest first. A job is split only as far as balance needs: large populations are faster."""
    total, shares = sum(job.seconds for job in jobs), []
    for job in jobs:
        pieces = math.ceil(job.seconds / total * cores * TURNS - 1e-9)
        shards = _split(job, min(pieces, cores))
        shares += [shards[start::pieces] for start in range(min(pieces, len(shards)))]
    return sorted(shares, key=lambda share: -sum(shard.seconds for shard in share))


def over_tasks(jobs: Sequence[Shard], cores: int) -> list[Share]:
    """A share for each `seeds_per_task` seeds of a job, in shards for that task's cores."""
    shares = []
    for job in jobs:
        resumed, fresh = _resumed_and_fresh(job)
        shares += [resumed[start : start + cores] for start in range(0, len(resumed), cores)]
        tasks = math.ceil(len(fresh.seeds) / job.plan.options.seeds_per_task)
        shares += [_split_fresh(task, cores) for task in _equal_parts(fresh, tasks)]
    return shares


def _split(job: Shard, cores: int) -> list[Shard]:
    resumed, fresh = _resumed_and_fresh(job)
    return resumed + _split_fresh(fresh, cores)


def _resumed_and_fresh(job: Shard) -> tuple[list[Shard], Shard]:
    fresh, resumed = set(job.seeds), []
    for checkpoint in Unfinished(job.run).checkpoints():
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
