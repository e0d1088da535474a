"""What goes to wandb: a run for each job, and one for a reproduction's figures and claims."""

import json
import os
import re
import sys
import time
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any, Self

from metarl.config.keys import choices, flatten
from metarl.config.overrides import override_key
from metarl.config.plan import Plan
from metarl.config.schema import Options
from metarl.errors import UserError, one_line
from metarl.execution.jobs import Job
from metarl.execution.progress import Progress
from metarl.store.partial import Partial
from metarl.tracking.client import client_for, harmless, wait
from metarl.tracking.uploads import WandbRun, wandb_folder

FRACTION, FIGURES, CLAIMS = "progress/fraction", "figures", "claims"
PROGRESS_SECONDS = 1.0
CURVES_SHARE = 0.02  # of a core, at most, goes on each job's live curves
_trials_taken: set[str] = set()


class Mirror:
    """An observer of training. Leaving its `with` block logs the jobs that are not yet logged."""

    def __init__(self, jobs: Sequence[Job], job_type: str, group: str | None) -> None:
        self._jobs, self._job_type, self._group = jobs, job_type, group
        self._runs: dict[int, WandbRun] = {}  # those not yet finished
        self._shown: dict[int, tuple[float, float]] = {}  # when, and at what fraction
        self._curves: dict[int, tuple[float, dict[str, float]]] = {}  # when due, and how far sent
        seen = set()
        for index, job in enumerate(jobs):
            if (options := _options(job.plan)).wandb.mode != "disabled":
                with harmless():
                    run = WandbRun(options, job.run.path.name, sorted(job.plan.seeds))
                    trial = _trial() if index == 0 else {}
                    if trial or job.missing or not (run.name in seen or run.is_logged()):
                        client_for(run.folder)  # it starts while we train
                        self._runs[index] = run
                    if trial:
                        _trials_taken.add(trial["id"])
                        self._start(index, **trial)
                    seen.add(run.name)

    def __enter__(self) -> Self:
        return self

    def __call__(self, progress: Sequence[Progress]) -> None:
        for index in list(self._runs):
            if self._jobs[index].missing and progress[index].fraction > 0:
                with harmless():
                    self._show(index, progress[index])

    def __exit__(self, kind: type | None, error: BaseException | None, trace: object) -> None:
        if kind is None:
            for index in list(self._runs):
                with harmless():
                    self._finish(index)
        elif self._runs:
            wait(hurry=not isinstance(error, Exception))  # this marks the open runs as interrupted

    def _show(self, index: int, progress: Progress) -> None:
        job, now = self._jobs[index], time.monotonic()
        when, fraction = self._shown.get(index, (-PROGRESS_SECONDS, 0.0))
        if now - when < PROGRESS_SECONDS:
            return
        self._shown[index] = now, progress.fraction
        if progress.fraction != fraction:
            row = {FRACTION: float(progress.fraction), "progress/episode": progress.episode}
            row[f"progress/{progress.phase}_return"] = float(progress.mean_return)
            self._start(index).send(rows=[row])
            if self._runs[index].online:
                self._stream(index, now)
        elif all(job.run.seed_path(seed).exists() for seed in reversed(job.plan.seeds)):
            self._finish(index)  # without waiting for the other jobs

    def _stream(self, index: int, now: float) -> None:
        """The rows so far reach the store with the checkpoints, wherever the seeds train."""
        job, interval = self._jobs[index], self._jobs[index].plan.options.checkpoint_seconds
        due, reached = self._curves.setdefault(index, (now + interval, {}))
        if now < due:
            return
        from metarl.tracking.curves import live_history  # pandas is slow to import

        started, run = time.thread_time(), Partial(job.run.path)
        try:
            if seeds := sorted(set(run.seeds()).intersection(job.plan.seeds)):
                self._runs[index].send(**live_history(run, seeds, reached))
        finally:
            rest = max(interval / 4, (time.thread_time() - started) / CURVES_SHARE)
            self._curves[index] = now + rest, reached

    def _finish(self, index: int) -> None:
        from metarl.tracking.curves import history, summary  # pandas is slow to import

        job, run = self._jobs[index], self._start(index)
        del self._runs[index]
        try:
            if job.error:
                raise job.error
            run.send(**history(job.run, job.plan.seeds), summary=summary(job.metrics), exit_code=0)
        except Exception as error:
            run.send(summary={"error": one_line(error)}, exit_code=1)
            if error is not job.error:
                raise

    def _start(self, index: int, **trial: Any) -> WandbRun:
        job, run = self._jobs[index], self._runs[index]
        if not run.started:
            names = choices(job.plan.settings)
            facts = {"choice": names, "seeds": job.plan.seeds, "run_folder": job.run.path.name}
            run.start(
                list(names.values()),
                self._group or "-".join(names.values()),
                name=os.environ.get("WANDB_NAME") or job.plan.name,
                job_type=os.environ.get("WANDB_JOB_TYPE") or self._job_type,
                config=flatten(job.plan.settings | facts),
                **trial,
            )
            run.send(axes={"progress": FRACTION})
        return run


def check_wandb(plans: Sequence[Plan]) -> None:
    """Raises UserError for a project's name that wandb refuses, or for online with no key."""
    for options in (each for each in map(_options, plans) if each.wandb.mode != "disabled"):
        if not re.fullmatch(r"[^/\\#?%:]{1,128}", project := options.wandb.project):
            raise UserError(rf"wandb.project={project}: give 1 to 128 characters, none of /\#?%:")
        problem = None
        if options.wandb.mode == "online":
            with harmless():
                problem = client_for(wandb_folder(options)).account.get("key_problem")
        if problem:
            wait()  # the next call starts afresh, since the user may have logged in
            raise UserError(f"{problem}, or use wandb.mode=offline")


def log_report(plan: Plan, name: str, figures: Sequence[Path], claims: Path) -> None:
    """Log a reproduction's PNG figures and `claims.csv` as one run, where the plan's runs go."""
    import pandas as pd

    if (options := _options(plan)).wandb.mode == "disabled":
        return
    with harmless():
        digests = [sha256(path.read_bytes()).hexdigest() for path in (*figures, claims)]
        if not (run := WandbRun(options, name, digests)).is_logged():
            table = pd.read_csv(claims).to_json(orient="split", index=False)
            run.start(["report", name], "report", name=f"report-{name}", job_type="report")
            run.send(
                images={f"{FIGURES}/{path.stem}": str(path.resolve()) for path in figures},
                tables={CLAIMS: json.loads(table)},
                exit_code=0,
            )


def _trial() -> dict[str, Any]:
    """Under `wandb agent`, the run that it expects. A script that imports wandb starts its own."""
    run, sweep = os.environ.get("WANDB_RUN_ID"), os.environ.get("WANDB_SWEEP_ID")
    if run and sweep and run not in _trials_taken and "wandb" not in sys.modules:
        return {"id": run, "settings": {"sweep_id": sweep}}
    return {}


def _options(plan: Plan) -> Options:
    """wandb still takes its old names for the modes. An agent's trial is online by default."""
    keys = plan.options.wandb
    chosen = "WANDB_MODE" in os.environ or "wandb.mode" in map(override_key, plan.overrides)
    mode: Any = {"dryrun": "offline", "run": "online"}.get(keys.mode, keys.mode)
    mode = "online" if mode == "offline" and not chosen and _trial() else mode
    return plan.options._replace(wandb=keys._replace(mode=mode))
