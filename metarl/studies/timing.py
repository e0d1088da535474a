"""What a run's seeds cost in CPU time. It varies, so it is kept beside the store, not in it."""

import json
from contextlib import suppress

from metarl.execution.jobs import Job
from metarl.store.atomic import whole_file


def cpu_seconds(job: Job) -> dict[int, float]:
    """By seed, remembered for later commands. A seed that was not trained in one go has none."""
    path, known = job.run.path.parents[1] / "timings" / f"{job.run.path.name}.json", {}
    with suppress(OSError, ValueError, TypeError, AttributeError):
        known = {int(seed): float(x) for seed, x in json.loads(path.read_bytes()).items()}
    if job.cpu_seconds:
        known |= job.cpu_seconds
        with whole_file(path) as draft:
            draft.write_text(json.dumps(known))
    return known
