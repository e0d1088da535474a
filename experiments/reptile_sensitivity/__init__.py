"""How much Reptile's result owes to the settings that its paper leaves open."""

from operator import sub

import pandas as pd
from matplotlib.figure import Figure as Picture

from metarl.analysis import plots
from metarl.analysis.intervals import interval, paired
from metarl.studies import Figure, Results, RunKey, Study, Table

SHARED = ["algo=ddpg", "env=pendulum", "meta=reptile", "trainer.episodes=20"]
SEEDS = ["seed=paper", "paper_seeds=8"]
# For each key of meta: its title, and the values beside the default
VARIED: dict[str, tuple[str, list[float]]] = {
    "epsilon": ("ε₀", [0.1, 1.0]),
    "task_batch": ("Tasks in a batch", [2, 8]),
    "tasks": ("N, tasks in all", [5, 10, 20]),
    "inner_updates": ("Updates on a task", [1, 20, 200]),
}
REGRETS = {"Starting regret": "starting_regret", "Adaptation regret": "adaptation_regret"}


def regrets(results: Results, key: RunKey) -> pd.DataFrame:
    """A run of under 20 episodes has no adaptation regret."""
    return results[key].metrics.reindex(columns=list(REGRETS.values()))


def settings(results: Results, key: str) -> dict[float, pd.DataFrame]:
    """The metrics for each value of the key, the default among them."""
    config = results.config("default")
    whole_task = config["meta"]["episodes_per_task"] * config["env"]["max_steps"]
    found = {value: regrets(results, (key, value)) for value in VARIED[key][1]}
    return dict(
        sorted((found | {config["meta"][key] or whole_task: regrets(results, "default")}).items())
    )


def draw(results: Results) -> tuple[Picture, pd.DataFrame]:
    figure, panels = plots.new_figure(1, len(VARIED), height=3.4, sharey=True)
    numbers = []
    for (key, (title, _)), axes in zip(VARIED.items(), panels, strict=True):
        metrics = settings(results, key)
        for (name, metric), style in zip(REGRETS.items(), ("o--", "s-"), strict=True):
            found = [interval(each[metric]) for each in metrics.values()]
            line = {"marker": style[0], "linestyle": style[1:], "markersize": 3.5}
            plotted = plots.points(axes, [*metrics], found, name, plots.colour("reptile"), **line)
            numbers.append(plotted.assign(key=key))
        axes.set(xlabel=title, xscale="log")
        axes.set_xticks([*metrics], [f"{value:,g}" for value in metrics])
        axes.minorticks_off()
    plots.log_axis(panels[0])
    panels[0].set_ylabel("Regret of the greedy policy")
    plots.legend(figure, loc="outside lower center", ncols=2)
    return figure, pd.concat(numbers)


def tabulate(results: Results) -> pd.DataFrame:
    default = regrets(results, "default")["adaptation_regret"]
    return pd.DataFrame(
        {
            "Setting": "The defaults" if key == "default" else "meta.{}={}".format(*key),
            **{name: interval(regrets(results, key)[metric]) for name, metric in REGRETS.items()},
            "Change": paired(sub, regrets(results, key)["adaptation_regret"], default),
        }
        for key in results
    )


CAPTION = (
    "One setting changes at a time, and the rest are those of the paper's figures. Each N has its "
    "own schedule for ε. Fewer tasks or updates spend less of the budget. One update on each task "
    "is the other reading of the paper's k = 1. Intervals are 95% bootstrap intervals over seeds."
)

STUDY = Study(
    "Reptile's sensitivity",
    runs={"default": [*SHARED, *SEEDS]}
    | {
        (key, value): [*SHARED, *SEEDS, f"meta.{key}={value}"]
        for key, (_, values) in VARIED.items()
        for value in values
    },
    quick=[
        "paper_seeds=2",
        "meta.episodes_per_task=2",
        "trainer.episodes=20",
        "env.test_tasks.length=1.0",
    ],
    fixed=[*(f"meta.{key}" for key in VARIED), "trainer.evaluate", "env.optimum"],
    outputs=[
        Figure("reptile_sensitivity_curves", "Regret against Reptile's settings", CAPTION, draw),
        Table(
            "reptile_sensitivity_table",
            "Regret under each of Reptile's settings",
            f"{CAPTION} The change is in adaptation regret, paired by seed.",
            tabulate,
            formats=dict.fromkeys(REGRETS, ",.0f") | {"Change": "+,.0f"},
        ),
    ],
)
