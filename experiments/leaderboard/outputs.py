"""The table and the figure."""

import math

import pandas as pd
from matplotlib.figure import Figure

from metarl.analysis import plots
from metarl.analysis.intervals import Interval, interval
from metarl.analysis.tables import as_numbers
from metarl.studies import NOT_RUN, Results

from .cells import FAMILIES
from .measures import scores
from .runs import BASELINES, CONTEXT, TOLD_RUN, split

NAMES = {"joint": "Joint training", "reptile": "Reptile", "maml": "MAML", "rl2": "RL²"}
NAMES |= {"varibad": "VariBAD", "pearl": "PEARL", CONTEXT: "Context"}
NAMES |= {"informed": "Told the task"}
TITLES = {"bandit": "Bandit", "gridworld": "Gridworld", "half_circle": "Half circle"}
TITLES |= {"pendulum": "Pendulum", "cheetah_velocity": "Cheetah's velocity"}
GREY = "#aab2b8"


def _cell(results: Results, key: str) -> dict[str, object]:
    method, family = split(key)
    rows = scores(results).query("run == @key")
    cell: dict[str, object] = {"Family": TITLES[family], "Method": NAMES.get(method, method)}
    if rows.empty:
        return cell | {"Note": f"{NOT_RUN}: {results.reasons.get(key, 'left out')}"}
    plan, lost = results.kept.get(key) or results[key].plan, rows["total_return"].isna().sum()
    notes = [f"kept from {rows['commit'].iloc[0][:7]}"] if key in results.kept else []
    notes += [f"{lost} of {len(rows)} seeds diverged and are left out"] * bool(lost)
    notes += ["cannot adapt in two episodes"] * (plan.settings["meta"].get("inner_steps") == 0)
    if rows["told"].isna().any():
        notes.append(f"no score, since {TOLD_RUN} gave no anchor")
    return cell | {
        "Score": interval(rows["score"]),
        "Return": rows["total_return"].mean(),
        "Steps": rows["steps"].max(),
        "Core-minutes": rows["core_minutes"].mean(skipna=False),
        "Note": "; ".join(notes),
    }


def _value(cell: object) -> float:
    return cell.value if isinstance(cell, Interval) else math.nan


def table(results: Results) -> pd.DataFrame:
    """Each family's methods, the best first."""
    cells = []
    for family in FAMILIES:
        keys = [f"{method}_{family}" for method in (*BASELINES, CONTEXT, *results.guests)]
        keys += [TOLD_RUN] * TOLD_RUN.endswith(family)
        found = pd.DataFrame([_cell(results, key) for key in keys], columns=_COLUMNS)
        cells.append(found.sort_values("Score", ascending=False, key=lambda x: x.map(_value)))
    return pd.concat(cells, ignore_index=True)


_COLUMNS = ["Family", "Method", "Score", "Return", "Steps", "Core-minutes", "Note"]


def winners(results: Results) -> str:
    rows = scores(results).dropna(subset="score").query("method != 'informed'")
    means = rows.groupby(["family", "method"])["score"].mean()
    best = {family: means[family].idxmax() for family in FAMILIES if family in means}
    return "; ".join(f"{TITLES[family]}, {NAMES.get(x, x)}" for family, x in best.items())


def anchors(results: Results) -> str:
    means = scores(results).drop_duplicates("test_id").groupby("family")[["random", "told"]].mean()
    pairs = ((TITLES[family], means.loc[family]) for family in FAMILIES if family in means.index)
    return "; ".join(f"{title}, {x['random']:,.1f} and {x['told']:,.1f}" for title, x in pairs)


def _cost(cell: pd.Series) -> str:
    steps, minutes = cell["Steps"], cell["Core-minutes"]
    text = f"{steps / 1e6:.2g}M" if steps >= 1e6 else f"{steps / 1e3:.0f}k"
    text = f"{steps / 1e6:.0f}M" if steps >= 1e7 else text
    time = ", <0.1 min" if minutes < 0.1 else f", {minutes:.1f} min" * (minutes >= 0)
    return text + time + " †" * ("kept from" in cell["Note"])


def figure(results: Results) -> tuple[Figure, pd.DataFrame]:
    methods = [CONTEXT, *results.guests, *reversed(BASELINES)]
    picture, panels = plots.new_figure(1, len(FAMILIES), 1 + 0.39 * len(methods), sharey=True)
    numbers = []
    for axes, family in zip(panels, FAMILIES, strict=True):
        cells = [_cell(results, f"{method}_{family}") for method in methods]
        numbers.append(pd.DataFrame(cells, columns=_COLUMNS))
        values = numbers[-1]["Score"].map(_value)
        for row, cell in numbers[-1].iterrows():
            if math.isnan(values[row]):
                axes.text(0.02, row, _absence(cell["Note"]), va="center", size=7, color="#666666")
                continue
            score, best = cell["Score"], values[row] == values.max()
            colour = GREY if methods[row] in BASELINES else plots.colour(methods[row])
            axes.barh(row - 0.17, score.value, 0.4, color=colour, lw=0)
            axes.hlines(row - 0.17, score.low, score.high, color="black", lw=1.2)
            end = max(0, score.value, score.high)
            weight = "bold" if best else "normal"
            axes.text(
                end + 0.03, row - 0.15, f"{score.value:z.2f}", va="center", size=8, weight=weight
            )
            axes.text(0.02, row + 0.27, _cost(cell), va="center", size=6.5, color="#555555")
        axes.set(xlim=(min(0, values.min()), max(1.05, values.max()) + 0.3), xticks=[0, 0.5, 1])
        axes.set_xticklabels(["0", "0.5", "1"])
        axes.set_title(TITLES[family], loc="left")
        axes.grid(False, axis="y")
    labels = [plots.literal(NAMES.get(method, method)) for method in methods]
    panels[0].set(ylim=(len(methods) - 0.45, -0.55))
    panels[0].set_yticks(range(len(methods)), labels)
    commits = ", ".join(scores(results).query("kept")["commit"].str[:7].unique())
    picture.supxlabel(
        "Score in a new task's first episodes: 0 for random actions, 1 when told the task.\n"
        "Lines are 95% intervals. Under each bar: a seed's env steps, and its minutes of one core."
        + f"\n† Kept result, from {commits}"
        * bool(commits),
        size=8,
    )
    return picture, pd.concat(numbers).pipe(as_numbers)


def _absence(note: str) -> str:
    return (
        "needs continuous\nactions" if "needs continuous actions" in note else "no score: see table"
    )
