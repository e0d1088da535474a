"""What Hydra's submitit launchers leave undone.

They raise at the first job that Slurm ends, while the others are still running, and they leave
their jobs running on Ctrl-C. Both need the submitted jobs, which the launchers keep to themselves.
"""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Mapping
from functools import partial
from itertools import count
from types import SimpleNamespace
from typing import Any

import submitit
from submitit.local import local

from metarl.config.loader import replaced
from metarl.errors import UserError
from metarl.execution.interrupts import handling_stops
from metarl.execution.progress import announce

QUEUE_SECONDS = 15  # between questions to Slurm, which many users share


def seen_through(launch: Callable[[], Any], settings: Mapping[str, Any]) -> list[Any]:
    """Call `launch`, wait for every job that it submits, and give each one's result or error."""
    jobs: list[submitit.Job] = []
    slurm = partial(_slurm, settings.get("additional_parameters") or {})
    try:
        with handling_stops(signal.default_int_handler):
            _submit(launch, jobs)
            if array := _array(jobs):
                logs = jobs[0].paths.folder.parent
                announce(f"Submitted Slurm job {array}; its tasks' logs are in {logs}")
                _wait_for_array(array, jobs, slurm)
            else:
                while not all(job.done() for job in jobs):
                    time.sleep(0.1)
    except KeyboardInterrupt:
        if array := _array(jobs):
            slurm("scancel", array)
        else:
            for job in jobs:
                job.cancel()
        raise
    return [_result(job) for job in jobs]


def _submit(launch: Callable[[], Any], jobs: list[Any]) -> None:
    map_array = submitit.AutoExecutor.map_array

    def keep_jobs(*args: Any) -> list[submitit.Job]:
        jobs.extend(map_array(*args))
        return []  # so that the launcher has nothing to wait for

    # A local job's controller prints a traceback on Ctrl-C. The job itself has log files.
    muted = SimpleNamespace(Popen=partial(subprocess.Popen, stderr=subprocess.DEVNULL))
    try:
        with (
            replaced(submitit.AutoExecutor, "map_array", keep_jobs),
            replaced(local, "subprocess", muted),
        ):
            launch()
    except (RuntimeError, ValueError) as error:
        cause = " ".join(str(error).split())
        raise UserError(f"the jobs could not be submitted: {cause}") from None


def _array(jobs: list[submitit.Job]) -> str | None:
    on_slurm = jobs and isinstance(jobs[0], submitit.SlurmJob)
    return jobs[0].job_id.partition("_")[0] if on_slurm else None


def _slurm(sbatch: Mapping[str, Any], command: str, *arguments: str) -> str | None:
    """Ask the cluster that sbatch was sent to, without the filters in the user's environment."""
    clusters = sbatch.get("clusters") or sbatch.get("cluster") or os.environ.get("SBATCH_CLUSTERS")
    env = {k: v for k, v in os.environ.items() if not k.startswith(("SQUEUE_", "SCANCEL_"))}
    words = [command, *[f"--clusters={clusters}"] * bool(clusters), *arguments]
    done = subprocess.run(words, stdout=subprocess.PIPE, text=True, env=env, check=False)
    return None if done.returncode else done.stdout


def _wait_for_array(array: str, jobs: list[submitit.Job], slurm: Callable[..., str | None]) -> None:
    """This asks squeue. submitit asks sacct, and so waits for ever where accounting is off."""
    waiting, absences = list(jobs), 0
    for second in count(1):
        waiting = [job for job in waiting if not job.paths.result_pickle.exists()]
        if not waiting or absences == 2:  # twice, as a shared file system may show results late
            return
        time.sleep(1)
        if second % QUEUE_SECONDS == 0:
            queue = slurm("squeue", "--me", "--all", "--noheader", "--format=%F")
            absences = absences + 1 if queue is not None and array not in queue.split() else 0


def _result(job: submitit.Job) -> Any:
    if job.paths.result_pickle.exists() and job.exception() is None:
        return job.results()[0]
    return UserError(f"task {job.job_id} was ended before its result; see {job.paths.stderr}")
