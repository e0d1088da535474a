"""Figures 1 to 3, which differ only in how many tasks Reptile has seen."""

import pandas as pd
from matplotlib.figure import Figure

from metarl.analysis import plots
from metarl.analysis.intervals import interval
from metarl.studies import Results

from .measures import adaptation_regret, learning, starting_regret
from .runs import CHECKPOINTS

# Paul Tol's muted palette: nine hues that colour-blind readers can tell apart.
HUES = "#88ccee #cc6677 #ddcc77 #117733 #aa4499 #44aa99 #999933 #882255 #332288"
COLOURS = dict(zip(CHECKPOINTS, HUES.split(), strict=True))
REGRETS = {"Starting regret": starting_regret, "Adaptation regret": adaptation_regret}


def learning_curves(results: Results, most_tasks: int) -> tuple[Figure, pd.DataFrame]:
    """The paper's panel, and beside it the regrets on which its claims are judged."""
    figure, (curves, regrets) = plots.new_figure(1, 2, height=4.2, width_ratios=[2.2, 1])
    shown, numbers = [0, *(k for k in CHECKPOINTS if k <= most_tasks)], []
    for k in shown:
        rows = learning(results, k).query("episode > 0")
        line = (f"Reptile, k = {k}", COLOURS[k]) if k else ("From scratch", plots.colour("none"))
        banded = k in (0, 1, shown[-1])  # the others lie within one another's bands
        plotted = plots.curve(curves, rows, "episode", "return", *line, lw=1.8 if banded else 1)
        curves.collections[-1].set_visible(banded)
        numbers.append(plotted.assign(k=k))
    curves.set(xlabel="Episode on the test task", ylabel="Total reward in the episode")
    curves.margins(x=0)

    for (name, measure), style in zip(REGRETS.items(), ("o--", "s-"), strict=True):
        found = [interval(measure(results, k)) for k in shown]
        line_style = {"marker": style[0], "linestyle": style[1:], "markersize": 3.5, "lw": 1}
        plotted = plots.points(regrets, shown, found, name, plots.INK, **line_style)
        numbers.append(plotted.rename(columns={"x": "k"}).assign(quantity="regret"))
    regrets.set(xlabel="k, tasks seen", ylabel="Regret of the greedy policy")
    regrets.set_ylim(bottom=0)
    for axes in (curves, regrets):
        axes.locator_params(axis="x", integer=True)
    plots.legend(figure, loc="outside lower center", ncols=4)
    return figure, pd.concat(numbers).astype({"episode": "Int64"})


def caption(results: Results) -> str:
    config = results.config("reptile")
    lengths = ", ".join(f"{length:g}" for length in config["env"]["test_tasks"].get("length", ()))
    return (
        f"Left, the paper's figure: total reward while learning pendulums of length {lengths} from "
        f"the initialisation formed by k tasks. {config['algo']['warmup_steps']:,} random steps "
        "come before episode 1. Right, and not in the paper: the optimal return minus the greedy "
        "policy's, before any step (starting) and over episodes 1 to 20 (adaptation). Lines are "
        "means over seeds and lengths; bands and bars are 95% bootstrap intervals over seeds. "
        "Bands are drawn from scratch and for the least and greatest k."
    )
