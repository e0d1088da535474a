"""The study's curves and tables."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from metarl.analysis import plots
from metarl.analysis.intervals import interval
from metarl.analysis.regret import adaptation_regret
from metarl.studies import Results

from .measures import budget, learning, ratio, spent, starting_regret
from .runs import FAMILIES, METHODS, TRIALS, best_trials

NAMES = {
    "none": "From scratch",
    "pretrain": "Pretrain",
    "fomaml": "FOMAML",
    "reptile": "Reptile",
    "joint": "Joint",
    "context": "Context",
    "informed": "Told the task (bound)",
}
REGRETS = {"Starting regret": starting_regret, "Adaptation regret": adaptation_regret}


def methods(results: Results) -> dict[str, str]:
    return {method: NAMES.get(method, method) for method in (*METHODS, *results.guests)}


def line(method: str) -> dict[str, Any]:
    if method == "informed":
        return {"colour": "black", "linestyle": ":"}
    return {"colour": plots.colour(method)}


def curves(results: Results) -> tuple[Figure, pd.DataFrame]:
    figure, panels = plots.new_figure(1, len(FAMILIES), height=4.2)
    numbers = []
    for family, axes in zip(FAMILIES, panels, strict=True):
        for method, name in methods(results).items():
            rows = learning(results, family, method)
            plotted = plots.curve(axes, rows, "episode", "regret", name, **line(method))
            numbers.append(plotted.assign(family=family))
        axes.set(title=family.capitalize(), xlabel="Episode on the test task")
        axes.margins(x=0)
        axes.locator_params(axis="x", integer=True, steps=[1, 5, 10])
        plots.log_axis(axes)
    panels[0].set_ylabel("Regret of the greedy policy")
    plots.legend(figure, loc="outside lower center", ncols=4)
    return figure, pd.concat(numbers)


def by_length(results: Results) -> tuple[Figure, pd.DataFrame]:
    figure, panels = plots.new_figure(1, 2, height=4.2, sharey=True)
    trained_on = results.config(("pendulum", "reptile"))["env"]["train_tasks"]["length"]
    numbers = []
    for (quantity, measure), axes in zip(REGRETS.items(), panels, strict=True):
        axes.axvspan(*trained_on, color="0.94", zorder=0, label="Training range")
        for method, name in methods(results).items():
            rows = learning(results, "pendulum", method, inside=False)
            found = {length: interval(measure(own)) for length, own in rows.groupby("length")}
            plotted = plots.points(axes, [*found], [*found.values()], name, ms=3, **line(method))
            numbers.append(plotted.rename(columns={"x": "length"}).assign(quantity=quantity))
        axes.set(title=quantity, xlabel="Length of the test pendulum (m)")
    plots.log_axis(panels[0])
    panels[0].set_ylabel("Regret of the greedy policy")
    plots.legend(figure, loc="outside lower center", ncols=4)
    return figure, pd.concat(numbers)


def table(results: Results, family: str) -> pd.DataFrame:
    table, limits = [], budget(results.config((family, "reptile")))
    for method, name in methods(results).items():
        rows, cost = learning(results, family, method), spent(results, family, method)
        over = any(cost[what] > limit for what, limit in limits.items())
        table.append(
            {
                "Method": name + " (OVER BUDGET)" * over,
                **{title: interval(measure(rows)) for title, measure in REGRETS.items()},
                "Median": adaptation_regret(rows).median(),
                "Over Reptile's": ratio(results, family, method, ["reptile"]),
                "Steps": cost["env_steps"],
                "Updates": cost["updates"],
            }
        )
    return pd.DataFrame(table)


def tuned_settings(results: Results) -> pd.DataFrame:
    best = best_trials(TRIALS).reset_index()
    best["chosen"] = best["setting"] + ", test rate " + best["test_rate"].map("{:g}".format)
    wide = best.pivot(index="method", columns="family", values="chosen")
    wide = wide.reindex([method for method in METHODS if method in wide.index]).rename(index=NAMES)
    return wide.rename(columns=str.capitalize).rename_axis(index="Method").reset_index()
