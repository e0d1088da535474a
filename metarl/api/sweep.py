"""`metarl -m`: a sweeper proposes batches of jobs, and each batch is carried out as a whole."""

import logging
import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from copy import deepcopy
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn, JobStatus
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig, ListConfig, OmegaConf

from metarl.analysis.direction import UNSAID, lower_is_better
from metarl.analysis.metrics import METRICS
from metarl.api.jobs import carry_out
from metarl.api.summary import Entry, describe, list_failures, write_summary
from metarl.config.compose import to_plain
from metarl.config.loader import replaced
from metarl.config.overrides import override_key, rewrite
from metarl.config.plan import Plan
from metarl.config.seeds import expand_seeds
from metarl.errors import UserError, one_line
from metarl.execution.launcher import HydraLauncher
from metarl.store.atomic import remove
from metarl.store.sweeps import seal_summary


class Sweep:
    """Stands between Hydra and its sweeper, and between that and its launcher."""

    def __init__(
        self, context: HydraContext, config: DictConfig, plan_job: Callable[[DictConfig], Plan]
    ) -> None:
        config = _with_params_typed(context, config)
        self._context, self._config, self._plan_job = context, config, plan_job
        self._launcher = HydraLauncher(context, config)
        self._entries: list[Entry] = []
        self._objective = config.objective
        if self._objective not in METRICS:
            raise UserError(f"objective={self._objective}: must be one of {', '.join(METRICS)}")
        self._tuning = "direction" in config.hydra.sweeper
        typed = any("hydra.sweeper.direction=" in each for each in config.hydra.overrides.hydra)
        # Optuna's default is to minimise, so a YAML file that says the same cannot be told from it.
        self._directed = typed or "maximize" in str(config.hydra.sweeper.get("direction"))
        self._lower_wins = self._direct() if self._tuning else None

    def sweep(self, arguments: list[str]) -> None:
        """As a sweeper, called by Hydra. Its `arguments` lack the params."""
        plugins, folder = Plugins.instance(), self._launcher.folder
        with replaced(plugins, "instantiate_launcher", lambda **_: self):
            sweeper: Any = Plugins.instantiate_sweeper(
                plugins, hydra_context=self._context, task_function=print, config=self._config
            )
        sweeper.validate_batch_is_legal = lambda batch: None  # `launch` composes them all first
        logging.getLogger("optuna").setLevel(logging.WARNING)
        new = not folder.exists()
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with self._opening_studies():
                sweeper.sweep(_unresolved(self._config.hydra.overrides.task))
        except Exception:
            if new and not self._entries and not (folder / ".submitit").exists():
                remove(folder)
            raise
        print(describe(self._entries, self._objective, self._lower_wins, folder), flush=True)
        if failed := [entry for entry in self._entries if entry.error]:
            raise SystemExit(list_failures(failed, self._entries))

    def launch(self, batch: Sequence[Sequence[str]], initial_job_idx: int) -> list[JobReturn]:
        """As a launcher, called by the sweeper."""
        entries = [self._enter(n, list(each)) for n, each in enumerate(batch, initial_job_idx)]
        causes = {entry.error and one_line(entry.error) for entry in entries}
        if not self._entries and len(causes) == 1 and entries[0].error:  # no job's own fault
            raise entries[0].error
        planned = {entry: entry.plan for entry in entries if entry.plan}
        if self._tuning and not self._directed:
            ways = {lower_is_better(self._objective, p.settings["env"]) for p in planned.values()}
            if ways - {self._lower_wins}:
                raise UserError(
                    f"objective={self._objective}: the trials' envs disagree on whether more steps "
                    "are better; tune each env alone, or set hydra.sweeper.direction"
                )
        overrides = [entry.overrides for entry in planned]
        self._launcher.overrides_of = lambda part: overrides[part.job]
        if planned:
            jobs = carry_out(list(planned.values()), job_type="sweep", launcher=self._launcher)
            for entry, job in zip(planned, jobs, strict=True):
                entry.record(job)
        self._entries += entries
        write_summary(self._launcher.folder, self._entries)
        seal_summary(self._launcher.folder)
        return [self._returned(entry) for entry in entries]

    def _opening_studies(self) -> AbstractContextManager[None]:
        """Optuna would carry on a stored study of another objective, and mix the values."""
        if not (self._tuning and self._config.hydra.sweeper.get("storage")):
            return nullcontext()
        import optuna

        create, objective = optuna.create_study, self._objective

        def open_study(**keys: Any) -> Any:
            try:
                study = create(**keys)
            except Exception as error:
                raise UserError(f"hydra.sweeper.storage: {one_line(error)}") from None
            if (stored := study.user_attrs.get("objective", objective)) != objective:
                raise UserError(
                    f"the stored study {study.study_name} seeks {stored}, not {objective}; "
                    "give another hydra.sweeper.study_name"
                )
            study.set_user_attr("objective", objective)
            return study

        return replaced(optuna, "create_study", open_study)

    def _enter(self, number: int, overrides: list[str]) -> Entry:
        config = self._context.config_loader.load_sweep_config(self._config, overrides)
        config.hydra.job.num = config.hydra.job.id = number
        HydraConfig.instance().set_config(config)
        entry = Entry(number, overrides)
        try:
            entry.plan = self._plan_job(config)
            entry.seeds = entry.plan.seeds
        except Exception as error:
            entry.error = error
            with suppress(UserError, AttributeError, TypeError):
                keys = to_plain(config)
                entry.seeds = expand_seeds(sum((keys["seed"] or {}).values(), keys["seeds"]))
        return entry

    def _returned(self, entry: Entry) -> JobReturn:
        """A failed job counts as the worst, and is no error to the sweeper, which would stop."""
        if self._tuning and not entry.error and self._objective not in entry.metrics:
            known = ", ".join(entry.metrics)
            raise UserError(f"objective={self._objective} does not apply here; try one of {known}")
        score, returned = entry.score(self._objective), JobReturn(entry.overrides)
        worst = math.inf if self._lower_wins else -math.inf
        returned.status = JobStatus.COMPLETED
        returned.return_value = worst if math.isnan(score) else score
        return returned

    def _direct(self) -> bool:
        """Whether the tuner minimises. Optuna does by default, which suits only some metrics."""
        hydra = self._config.hydra
        lower_wins = lower_is_better(self._objective, self._config.env)
        if not self._directed and not lower_wins:
            if lower_wins is None:
                raise UserError(f"objective={self._objective}: {UNSAID}")
            hydra.sweeper.direction = "maximize"
        direction = getattr(hydra.sweeper.direction, "name", hydra.sweeper.direction)
        if direction not in ("minimize", "maximize"):
            raise UserError(f"hydra.sweeper.direction={direction}: must be minimize or maximize")
        return direction == "minimize"


def _with_params_typed(context: HydraContext, config: DictConfig) -> DictConfig:
    """The config as if `hydra.sweeper.params` had been typed, but for the keys that were."""
    if not (params := config.hydra.sweeper.get("params")):
        return config
    HydraConfig.instance().set_config(deepcopy(config))  # for ${hydra:runtime.cwd} and its like
    typed = [*_unresolved(config.hydra.overrides.hydra), *_unresolved(config.hydra.overrides.task)]
    taken = set(map(override_key, typed))
    written = rewrite(f"{key}={params[key]}" for key in params if override_key(key) not in taken)
    name, overrides = config.hydra.job.config_name, [*written, *typed]
    whole = context.config_loader.load_configuration(name, overrides, RunMode.MULTIRUN)
    OmegaConf.copy_cache(config, whole)
    whole.hydra.sweeper.params = {}
    return whole


def _unresolved(overrides: ListConfig) -> Any:
    return OmegaConf.to_container(overrides)
