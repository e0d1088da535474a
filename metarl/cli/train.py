"""`metarl [OVERRIDES]`: the Hydra app."""

import gc
import os
import re
import signal
import sys
from argparse import Namespace
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import hydra
from hydra._internal.utils import get_args_parser
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.types import HydraContext
from omegaconf import DictConfig

from metarl.config.compose import explained_errors, to_plain
from metarl.config.keys import SECTIONS
from metarl.config.loader import GROUPS, Loader, replaced
from metarl.config.overrides import override_key, rewrite
from metarl.config.shipped import CONF
from metarl.errors import UserError, one_line
from metarl.execution.hydra_setup import name_sweep, naming_extras

if TYPE_CHECKING:
    from metarl.api.sweep import Sweep
    from metarl.config.plan import Plan

# A run's stored config.yaml says nothing about Hydra, which would then write logs of its own.
NO_HYDRA_OUTPUT = ["hydra.run.dir=.", "hydra.output_subdir=null", "hydra/job_logging=none"]


def main(arguments: list[str]) -> None:
    if arguments == ["--version"]:  # Hydra would give its own
        print(f"metarl {version('metarl')}")
        return
    options, unknown = get_args_parser().parse_known_intermixed_args(arguments)
    if unknown:
        raise UserError(f"{unknown[0]} is not a flag; settings are given as key=value, like seed=3")
    flags = [argument for argument in arguments if argument not in options.overrides]
    for override in options.overrides:
        if "=" not in override and not override.startswith("~") and not options.shell_completion:
            raise UserError(f"{override} is neither a command nor a key=value; see metarl --help")
    overrides = rewrite(options.overrides)
    if options.config_path:  # Hydra would take it as relative to this file
        flags += ["--config-path", str(Path(options.config_path).resolve())]
        overrides = NO_HYDRA_OUTPUT + _for_stored_config(options) + overrides
    if "COMP_LINE" in os.environ:
        *done, current = os.environ["COMP_LINE"].split(" ")
        os.environ["COMP_LINE"] = " ".join([*(w for w in done if w[:5] != "seed="), current])
    os.environ["HYDRA_FULL_ERROR"] = "1"  # errors then reach us, to be put in one line
    sys.argv = ["metarl", *flags, *overrides]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    name_sweep([word for each in options.overrides for word in _naming_words(each)])
    Plugins.instance().instantiate_sweeper = start_sweep  # type: ignore[method-assign, assignment]
    loading = replaced(hydra._internal.hydra, "ConfigLoaderImpl", Loader)
    with loading, explained_errors(options.overrides, options.config_dir), naming_extras():
        hydra.main(str(CONF), "config", version_base="1.3")(run_job)()


def _for_stored_config(options: Namespace) -> list[str]:
    """A stored config decides the numbers alone: not what runs, nor where results go."""
    from metarl.config.schema import Options
    from metarl.store.foreign import refuse_hydra_directives, refuse_stored_code
    from metarl.store.run import Run, is_run

    run = Run(Path(options.config_path))
    if not is_run(run.path):
        return []
    refuse_hydra_directives(run, {*SECTIONS, *Options._fields})
    refuse_stored_code(run, options.config_dir and Path(options.config_dir))
    runs = run.path.resolve().parent
    results = os.path.relpath(runs.parent) if runs.name == "runs" else "results"
    mode = "disabled" if run.config["wandb"]["mode"] == "disabled" else "offline"
    wandb = [f"wandb.mode=${{oc.env:WANDB_MODE,{mode}}}", "wandb.entity=null"]
    return rewrite([f"results_dir={results}", *wandb])


def start_sweep(hydra_context: HydraContext, config: DictConfig, **_: Any) -> "Sweep":
    from metarl.api.sweep import Sweep

    return Sweep(hydra_context, config, plan_job)


def _naming_words(override: str) -> list[str]:
    """A swept key lends the sweep's folder its name, and a group its chosen option."""
    key, value = override_key(override), override.partition("=")[2]
    if key != "seed" and re.match(r"[^\[{]*[,(]|.*\],", value):
        return [key.rpartition(".")[2]]
    return [value] if key in (*GROUPS, "search") else []


def plan_job(config: DictConfig) -> "Plan":
    from metarl.config.plan import make_plan

    if not gc.isenabled():
        gc.freeze()
        gc.enable()
    about = HydraConfig.get()
    sources = about.runtime.config_sources
    folders = [source.path for source in sources if source.provider == "command-line"]
    return make_plan(to_plain(config), list(about.overrides.task), [*folders, about.runtime.cwd])


def run_job(config: DictConfig) -> None:
    from metarl.api.jobs import carry_out
    from metarl.cli.brief import describe

    about = HydraConfig.get()
    try:
        if "submitit" in about.launcher._target_:
            raise UserError("this launcher is used only by a sweep; add -m, even for one job")
        if Path.cwd() != Path(about.runtime.cwd):  # hydra.job.chdir would make printed paths wrong
            config.results_dir = str(Path(str(config.results_dir)).expanduser().absolute())
        [job] = carry_out([plan_job(config)])
        if job.error:
            raise job.error
    except (UserError, OSError) as error:  # leaving at once keeps Hydra from adding a line
        sys.exit(f"metarl: {one_line(error)}")
    print(describe(job))
