"""The Python API. It takes the same overrides as the command line, and shares its results."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from metarl.config.compose import compose
from metarl.config.optimum import is_foreign
from metarl.config.plan import Plan, make_plan
from metarl.errors import UserError
from metarl.execution.jobs import Job, Launcher, prepare, train
from metarl.tracking import Mirror, check_wandb, wait_for_files


def plan(*overrides: str, config_dir: str | Path | None = None) -> Plan:
    """Compose and check a job, without running it."""
    for each in overrides:
        if not isinstance(each, str) or re.match(r"[^'\"]*\s[\w.+~]+=", each):
            raise UserError(f"{each!r}: give each override as a string argument of its own")
    import_paths = [*([config_dir] if config_dir else []), Path.cwd()]
    return make_plan(compose(overrides, config_dir), overrides, import_paths)


def carry_out(
    plans: Sequence[Plan], job_type: str = "train", launcher: Launcher | None = None
) -> list[Job]:
    """Bring the store and wandb up to date with the plans. A failed job has its `error` set."""
    check_wandb(plans)
    if launcher is None and any(each.settings["device"] == "cuda" for each in plans):
        from metarl.deep.population import require_device  # a launcher's nodes check for themselves

        require_device("cuda")
    jobs = prepare(plans)
    with Mirror(jobs, job_type, group=getattr(launcher, "name", None)) as mirror:
        train(jobs, [mirror], launcher)
    for job in jobs:
        if is_foreign(job.plan.settings["env"]["optimum"]) and not job.error:
            with suppress(Exception):  # whoever asks for the metrics meets the error again
                _ = job.metrics  # this keeps the optimal returns, which readers may not compute
    return jobs


def run(*overrides: str, config_dir: str | Path | None = None) -> Job:
    """What `metarl OVERRIDES` does. The job has `.episodes()`, `.metrics` and `.run.path`."""
    if any(re.match(r"\+?hydra/launcher=(slurm|submitit)", str(each)) for each in overrides):
        raise UserError("run trains on this machine; to use that launcher, give `metarl -m ...`")
    [job] = carry_out([plan(*overrides, config_dir=config_dir)])
    wait_for_files()
    if job.error:
        raise job.error
    return job
