"""The speed benchmark's table, CSV and plot."""

import platform
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import mean

import pandas as pd
from matplotlib.figure import Figure

from benchmarks.cases import Comparison
from benchmarks.environments import RESULTS
from benchmarks.timing import CORES, Timing

NOTES = """\
Rates are environment steps per second over all seeds, on one core. PPO has tanh layers, and makes
4 epochs of 4 minibatches after 128 steps in each env. The other deep learners update at every
step, and DQN, on the cartpole, uses double Q-learning. A loop is timed in alternating rounds, after
warm-up and compilation, with evaluation and normalisation off. A whole command is timed from
launch: metarl's evaluates each episode and writes its results, and a peer's only trains.
Stable-Baselines3, SBX and MushroomRL train one seed after another, so their rate does not depend on
the number of seeds. The two-worker loop is the whole command less the same with one episode.

RL² meets 64 bandits an iteration and makes two epochs on the whole batch, with a linear head. The
JAX contestant compiles tasks, rollout and update as one function. sb3-contrib's RecurrentPPO has an
LSTM of the same width. Their returns are totals over 1,024 new bandits.

rejax draws a batch in time proportional to its replay's capacity. In the loops it has its best
case, a replay of 1,000, while metarl keeps every step. In the whole command both do.

Returns are means over the number of seeds in brackets. They are the greedy policy's, from 36 fixed
starts on the pendulum and 10 on the cartpole; in the maze, those of the last 60 episodes.
"""


def hardware() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = model[1] if model else platform.machine()
    return f"{processor}, {len(CORES)} cores, Linux, Python {platform.python_version()}"


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def write_table(
    name: str, header: Sequence[str], rows: Iterable[Sequence[str]], numbers: pd.DataFrame
) -> None:
    provenance = f"`python -m benchmarks.{name}` on one core of: {hardware()}."
    RESULTS.mkdir(parents=True, exist_ok=True)
    text = f"{markdown_table(header, rows)}\n{provenance}\n"
    (RESULTS / f"{name}.md").write_text(text, encoding="utf-8")
    numbers.to_csv(RESULTS / f"{name}.csv", index=False)
    print(f"Written to {RESULTS / name}.md and .csv")


def table(comparisons: Sequence[Comparison]) -> str:
    def final_return(timing: Timing) -> str:
        return f"{mean(timing.returns):,.1f} ({len(timing.returns):,})" if timing.returns else ""

    def target(ratio: float, wanted: float | None) -> str:
        return f"{wanted:,g}x: {'met' if ratio >= wanted else 'missed'}" if wanted else ""

    header = ["Case", "Against", "Our steps/s", "Its steps/s", "Ratio", "Required", "Aim"]
    rows = [
        [
            each.title,
            each.peer.name,
            f"{each.ours.rate:,.0f}",
            f"{each.peer.rate:,.0f}",
            f"{each.ratio:,.2f}x",
            target(each.ratio, each.required),
            target(each.ratio, each.aim),
            final_return(each.ours),
            final_return(each.peer),
        ]
        for each in comparisons
    ]
    return markdown_table([*header, "Our return", "Its return"], rows)


def frame(comparisons: Sequence[Comparison]) -> pd.DataFrame:
    def columns(side: str, timing: Timing) -> dict[str, object]:
        values = {
            "steps_per_second": timing.rate,
            "slowest_round": min(timing.round_rates, default=None),
            "fastest_round": max(timing.round_rates, default=None),
            "seconds": timing.seconds,
            "seeds": len(timing.returns),
            "return": mean(timing.returns) if timing.returns else None,
        }
        return {f"{side}_{name}": value for name, value in values.items()}

    return pd.DataFrame(
        {"case": each.title, "peer": each.peer.name, "ratio": each.ratio}
        | {"required": each.required, "aim": each.aim}
        | columns("our", each.ours)
        | columns("peer", each.peer)
        | {"hardware": hardware()}
        for each in comparisons
    )


def plot(rows: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(11, 1.6 + 0.45 * len(rows)), layout="constrained")
    axes = figure.subplots()
    ratios, places = rows["ratio"], rows.index
    axes.axvline(1, color="grey", linewidth=1)
    axes.barh(places, ratios - 1, left=1, height=0.5, color="#56B4E9", label="measured")
    axes.plot(rows["required"].astype(float), places, "k|", markersize=16, label="required")
    axes.plot(rows["aim"].astype(float), places, "D", color="#D55E00", markersize=5, label="aim")
    axes.set_yticks(places, rows["case"] + "\nagainst " + rows["peer"], fontsize=9)
    axes.secondary_yaxis("right").set_yticks(places, [f"{ratio:,.2f}x" for ratio in ratios])
    axes.invert_yaxis()
    axes.set_xscale("log")
    axes.set_xlabel("metarl's steps per second ÷ the other's (log scale)")
    axes.set_title(hardware(), fontsize=10)
    figure.legend(loc="outside lower right", ncols=3, frameon=False)
    return figure


def write(comparisons: Sequence[Comparison], provenance: str, stem: Path) -> None:
    stem.parent.mkdir(parents=True, exist_ok=True)
    text = f"{table(comparisons)}\n{provenance}\n\n{NOTES}"
    stem.with_suffix(".md").write_text(text, encoding="utf-8")
    rows = frame(comparisons)
    rows.to_csv(stem.with_suffix(".csv"), index=False)
    plot(rows).savefig(stem.with_suffix(".png"), dpi=150)
