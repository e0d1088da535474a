"""`metarl export RUN`: a learned policy that loads without metarl."""

from argparse import ArgumentParser
from pathlib import Path

from metarl.cli.stored_seed import add_seed_arguments, open_seed


def main(arguments: list[str]) -> None:
    parser = ArgumentParser(
        "metarl export",
        description="Write one seed's greedy policy to a folder, with a short policy.py that "
        "loads it using PyTorch alone, or NumPy for a table.",
    )
    add_seed_arguments(parser)
    parser.add_argument(
        "--stage",
        choices=("initial", "before_change", "final"),
        default="final",
        help="which of the stored weights; default: %(default)s",
    )
    parser.add_argument("--out", type=Path, metavar="DIR", help="default: in results/exports")
    options = parser.parse_args(arguments)

    from metarl.inspection.export import export  # imported late, so that --help is quick

    stored = open_seed(options)
    tasks = stored.choose_tasks(options.task)
    [agent] = stored.agents(options.stage, tasks[:1])
    name = f"k_{stored.tasks_seen}-task_{tasks[0]}-{agent.stage}"
    folder = options.out or stored.output_path("exports") / name
    export(stored, agent, folder)
    task = stored.describe(agent.task)
    print(f"Exported the {agent.stage} policy of seed {stored.seed}" + f" for {task}" * bool(task))
    if len(tasks) > 1 and agent.stage != "initial":
        print(f"That is the first of {len(tasks):,} test tasks; --task chooses another.")
    print(f"It is in {folder}")
    if stored.experiment.test_footprint.shares_weights or stored.setup.augmentation:
        print(
            "It adapts through its memory; policy.py says how to call it, and to start a new task."
        )
    else:
        print("There: from policy import Policy; action = Policy()(observation)")
