"""The arguments with which `play` and `export` choose a seed of a stored run."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from metarl.inspection.agents import StoredSeed


def add_seed_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN", help="a folder in results/runs")
    parser.add_argument("--seed", type=int, help="default: the run's first")
    parser.add_argument(
        "--tasks-seen", type=int, metavar="K", help="one of meta.checkpoints; default: the last"
    )
    parser.add_argument(
        "--task",
        action="append",
        default=[],
        metavar="PARAMETER=VALUE",
        help="choose among the test tasks, such as length=1.5; may be repeated",
    )
    parser.add_argument(
        "--config-dir", type=Path, metavar="DIR", help="the folder of your own env or learner"
    )


def open_seed(options: Namespace) -> "StoredSeed":
    from metarl.inspection.agents import StoredSeed  # imported late, so that --help is quick
    from metarl.store.foreign import refuse_stored_code
    from metarl.store.run import Run, is_run

    if is_run(options.run):
        refuse_stored_code(Run(options.run), options.config_dir)
    return StoredSeed(options.run, options.seed, options.tasks_seen, options.config_dir)
