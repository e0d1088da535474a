"""Training through Hydra's launchers: basic, joblib, submitit or any other.

Each launched task trains one batch of seeds. A job may be several batches, to fill the cores or to
spread its seeds over a cluster, and is none if the store has all its seeds.
"""

import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any

from hydra._internal.callbacks import Callbacks
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn
from hydra.types import HydraContext, RunMode
from joblib.externals.loky.process_executor import TerminatedWorkerError
from omegaconf import DictConfig

from metarl.config.compose import config_loader, explained_errors
from metarl.config.overrides import rewrite
from metarl.errors import UserError
from metarl.execution.division import Batch, over_cores, over_tasks
from metarl.execution.hydra_setup import name_sweep, naming_extras
from metarl.execution.interrupts import GRACE_SECONDS, become_worker, handling_stops
from metarl.execution.jobs import cores_for
from metarl.execution.progress import Report
from metarl.execution.shard import Outcome, Shard, failure
from metarl.execution.task import LauncherTask

LONGEST_ARRAY = 1000  # Slurm's default MaxArraySize allows no more
JOBLIB_ATTEMPTS = 10
Result = list[Outcome] | BaseException  # of one launched task


class HydraLauncher:
    def __init__(self, context: HydraContext, config: DictConfig) -> None:
        self._context, self._config = context, config
        HydraConfig.instance().set_config(deepcopy(config))  # for ${hydra:runtime.cwd} and its like
        self.folder = Path(config.hydra.sweep.dir).expanduser()
        self.name = self.folder.name
        # Launched tasks compose the config anew, and must come to the same folder.
        config.hydra.sweep.dir = str(self.folder.absolute())
        quoted = QuotedString(config.hydra.sweep.dir, Quote.single).with_quotes()
        config.hydra.overrides.hydra.append(f"hydra.sweep.dir={quoted}")
        self._kind = config.hydra.launcher._target_.rpartition(".")[2]
        if self._kind == "SlurmLauncher":
            _mend_slurm_settings(config.hydra.launcher)
        self._launched = 0
        self.overrides_of: Callable[[Shard], Sequence[str]] = lambda shard: ()

    def divide(self, jobs: Sequence[Shard]) -> list[Batch]:
        settings, cores = self._config.hydra.launcher, cores_for(jobs[0].plan)
        if self._kind in ("BasicLauncher", "JoblibLauncher"):
            asked = settings.get("n_jobs", 1)
            if asked == 0:
                raise UserError("hydra.launcher.n_jobs=0: must be -1, or a number of jobs")
            self._at_once = asked if asked > 0 else max(1, cores + 1 + asked)  # as joblib counts
            self._cores = max(1, cores // self._at_once)
            return over_cores(jobs, self._at_once, self._cores)
        self._cores = settings.get("cpus_per_task") or 1
        local = self._kind == "LocalLauncher"  # which starts all the jobs that it is given
        self._at_once = max(1, cores // self._cores) if local else LONGEST_ARRAY
        return over_tasks(jobs, self._cores)

    def run(self, batches: Sequence[Batch], report: Callable[[int, Report], None]) -> list[Outcome]:
        self.folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(
            prefix=".batches-", dir=self.folder.absolute(), ignore_cleanup_errors=True
        ) as folder:
            task, slot = LauncherTask(Path(folder), self._cores, isolated=True), 0
            for number, batch in enumerate(batches, self._launched):
                task.leave(number, batch, slot)
                slot += len(batch)
            with task.relaying(batches, report):
                results = self._launch_all(task, batches)
        self._launched += len(batches)
        outcomes = []
        for batch, result in zip(batches, results, strict=True):
            outcomes += result if isinstance(result, list) else [failure(p, result) for p in batch]
        return outcomes

    def _launch_all(self, task: LauncherTask, batches: Sequence[Batch]) -> list[Result]:
        if self._kind == "JoblibLauncher":
            return self._launch_with_joblib(task, batches)
        if self._kind not in ("LocalLauncher", "SlurmLauncher"):
            return self._launch(self._plugin(task), batches, 0)
        from metarl.execution.cluster import seen_through

        results: list[Result] = []
        for start in range(0, len(batches), self._at_once):
            plugin, wave = self._plugin(task), batches[start : start + self._at_once]
            returns = seen_through(partial(self._launch, plugin, wave, start), plugin.params)
            results += map(_result, returns)
        return results

    def _launch_with_joblib(self, task: LauncherTask, batches: Sequence[Batch]) -> list[Result]:
        plugin = self._plugin(task)
        # The first worker to exit has joblib kill the rest, so none may while others checkpoint.
        setting_up = {"initializer": become_worker, "initargs": (os.getpid(), GRACE_SECONDS)}
        plugin.joblib |= {"n_jobs": self._at_once, **setting_up}
        task.isolated = self._at_once == 1  # joblib then runs the jobs in this process
        for attempt in range(JOBLIB_ATTEMPTS):
            try:
                with handling_stops(_stop_workers):
                    results = self._launch(plugin, batches, 0)
            except TerminatedWorkerError:  # joblib gives up on all its jobs when one worker dies
                task.isolated = True
            except multiprocessing.TimeoutError:
                return [UserError("the sweep was stopped by hydra.launcher.timeout")] * len(batches)
            else:
                return list(map(_as_our_own, results)) if attempt else results
        return [UserError("joblib's workers were killed again and again")] * len(batches)

    def _plugin(self, task: LauncherTask) -> Any:
        return Plugins.instantiate_launcher(Plugins.instance(), self._context, task, self._config)

    def _launch(self, plugin: Any, batches: Sequence[Batch], start: int) -> list[Result]:
        overrides = [self.overrides_of(batch[0]) for batch in batches]
        return [_result(each) for each in plugin.launch(overrides, self._launched + start)]


def launcher_for(
    overrides: Sequence[str], results_dir: str | Path, config_dir: str | Path | None = None
) -> HydraLauncher | None:
    """The launcher that overrides such as `hydra/launcher=slurm` choose, if there are any."""
    if not overrides:
        return None
    name_sweep(["reproduce"])
    with explained_errors(overrides, config_dir), naming_extras():
        loader = config_loader(config_dir)
        everything = rewrite([*overrides, f"results_dir={results_dir}"])
        config = loader.load_configuration("config", everything, RunMode.MULTIRUN)
        return HydraLauncher(HydraContext(loader, Callbacks(config)), config)


def _mend_slurm_settings(settings: DictConfig) -> None:
    further = {key.replace("-", "_") for key in settings.additional_parameters or ()}
    # Slurm takes one kind of memory limit.
    if settings.mem_gb or settings.mem_per_gpu or further & {"mem", "mem_per_cpu", "mem_per_gpu"}:
        settings.mem_per_cpu = None
    if settings.cpus_per_task:  # from Slurm 22.05, srun does not inherit this from sbatch
        export = f"export SRUN_CPUS_PER_TASK={settings.cpus_per_task}"
        settings.setup = [export, *(settings.setup or ())]


def _result(returned: Any) -> Result:
    # The public `return_value` prints a line and raises if the job failed.
    return returned._return_value if isinstance(returned, JobReturn) else returned


def _as_our_own(result: Result) -> Result:
    """Seeds that an earlier attempt finished do not count as reused."""
    return [Outcome(outcome.error) for outcome in result] if isinstance(result, list) else result


def _stop_workers(*_: Any) -> None:
    for worker in (workers := multiprocessing.active_children()):
        worker.terminate()
    time.sleep(GRACE_SECONDS / 2 * bool(workers))  # for their checkpoints
    raise KeyboardInterrupt
