"""Training through Hydra's launchers: basic, joblib, submitit or any other.

Each launched job trains one share. A sweep's job may be several shares, to fill the cores or to
spread its seeds over a cluster, and is none if the store has all its seeds.
"""

import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from hydra._internal.callbacks import Callbacks
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn
from hydra.types import HydraContext, RunMode
from joblib.externals.loky.process_executor import TerminatedWorkerError
from omegaconf import DictConfig

from metarl.config.compose import config_loader, explained_errors
from metarl.config.overrides import rewrite
from metarl.errors import UserError
from metarl.execution.division import Share, over_cores, over_tasks
from metarl.execution.errand import Errand
from metarl.execution.hydra_setup import name_sweep, naming_extras
from metarl.execution.interrupts import GRACE_SECONDS, become_worker, handling_stops
from metarl.execution.jobs import cores_for
from metarl.execution.progress import Report
from metarl.execution.shard import Outcome, Shard, failure

LONGEST_ARRAY = 1000  # Slurm's default MaxArraySize allows no more
JOBLIB_ATTEMPTS = 10
Result = list[Outcome] | BaseException  # of one launched job


class HydraLauncher:
    def __init__(self, context: HydraContext, config: DictConfig) -> None:
        self._context, self._config = context, config
        self.folder = Path(config.hydra.sweep.dir).expanduser()
        self.name = self.folder.name
        # Launched jobs compose the config anew, and must come to the same folder.
        config.hydra.sweep.dir = str(self.folder.absolute())
        quoted = QuotedString(config.hydra.sweep.dir, Quote.single).with_quotes()
        config.hydra.overrides.hydra.append(f"hydra.sweep.dir={quoted}")
        self._kind = config.hydra.launcher._target_.rpartition(".")[2]
        self._launched = 0
        self.overrides_of: Callable[[Shard], Sequence[str]] = lambda shard: ()

    def divide(self, jobs: Sequence[Shard]) -> list[Share]:
        settings, cores = self._config.hydra.launcher, cores_for(jobs[0].plan)
        if self._kind in ("BasicLauncher", "JoblibLauncher"):
            asked = settings.get("n_jobs", 1)
            if asked == 0:
                raise UserError("hydra.launcher.n_jobs=0: must be -1, or a number of jobs")
            self._at_once = asked if asked > 0 else max(1, cores + 1 + asked)  # as joblib counts
            self._cores = max(1, cores // self._at_once)
            shares = over_cores(jobs, self._at_once * self._cores)
            return shares if self._cores == 1 else _merged(shares, self._at_once)
        self._cores = settings.get("cpus_per_task") or 1
        local = self._kind == "LocalLauncher"  # which starts all the jobs that it is given
        self._at_once = max(1, cores // self._cores) if local else LONGEST_ARRAY
        return over_tasks(jobs, self._cores)

    def run(self, shares: Sequence[Share], report: Callable[[int, Report], None]) -> list[Outcome]:
        self.folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(
            prefix=".shares-", dir=self.folder.absolute(), ignore_cleanup_errors=True
        ) as folder:
            errand, slot = Errand(Path(folder), self._cores, shielded=True), 0
            for number, share in enumerate(shares, self._launched):
                errand.leave(number, share, slot)
                slot += len(share)
            with errand.relaying(shares, report):
                results = self._launch_all(errand, shares)
        self._launched += len(shares)
        outcomes = []
        for share, result in zip(shares, results, strict=True):
            outcomes += result if isinstance(result, list) else [failure(p, result) for p in share]
        return outcomes

    def _launch_all(self, errand: Errand, shares: Sequence[Share]) -> list[Result]:
        if self._kind == "JoblibLauncher":
            return self._launch_with_joblib(errand, shares)
        if self._kind not in ("LocalLauncher", "SlurmLauncher"):
            return self._launch(self._plugin(errand), shares, 0)
        from metarl.execution.cluster import seen_through

        results: list[Result] = []
        for start in range(0, len(shares), self._at_once):
            wave = shares[start : start + self._at_once]
            returns = seen_through(self._launch, self._plugin(errand), wave, start)
            results += map(_result, returns)
        return results

    def _launch_with_joblib(self, errand: Errand, shares: Sequence[Share]) -> list[Result]:
        plugin = self._plugin(errand)
        # The first worker to exit has joblib kill the rest, so none may while others checkpoint.
        setting_up = {"initializer": become_worker, "initargs": (os.getpid(), GRACE_SECONDS)}
        plugin.joblib |= {"n_jobs": self._at_once, **setting_up}
        errand.shielded = self._at_once == 1  # joblib then runs the jobs in this process
        for attempt in range(JOBLIB_ATTEMPTS):
            try:
                with handling_stops(_stop_workers):
                    results = self._launch(plugin, shares, 0)
            except TerminatedWorkerError:  # joblib gives up on all its jobs when one worker dies
                errand.shielded = True
            except multiprocessing.TimeoutError:
                return [UserError("the sweep was stopped by hydra.launcher.timeout")] * len(shares)
            else:
                return list(map(_as_our_own, results)) if attempt else results
        return [UserError("joblib's workers were killed again and again")] * len(shares)

    def _plugin(self, errand: Errand) -> Any:
        return Plugins.instantiate_launcher(Plugins.instance(), self._context, errand, self._config)

    def _launch(self, plugin: Any, shares: Sequence[Share], start: int) -> list[Result]:
        overrides = [self.overrides_of(share[0]) for share in shares]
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


def _merged(shares: list[Share], at_once: int) -> list[Share]:
    """Fewer and larger shares, for launched jobs that have several cores each."""
    by_job: dict[int, Share] = {}
    for share in shares:
        by_job.setdefault(share[0].job, []).extend(share)
    pieces = -(-at_once // len(by_job))
    return [
        shards[i::pieces] for shards in by_job.values() for i in range(min(pieces, len(shards)))
    ]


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
