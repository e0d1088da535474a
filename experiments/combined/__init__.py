"""Both papers as one system: Reptile and a controller, on a pendulum whose length changes."""

import math
from operator import sub, truediv

import pandas as pd
from matplotlib.figure import Figure as Picture

from metarl.analysis.intervals import Interval, interval, paired
from metarl.analysis.plots import colour, curve, legend, new_figure
from metarl.analysis.regret import regret
from metarl.studies import Claim, Figure, Results, RunKey, Study, Table, above, below

STARTS = {"none": "From scratch", "reptile": "From Reptile"}
CONTROLLERS = {"none": "Fixed", "td_error": "TD error", "adaptive": "Adaptive"}
CHANGE = ["env.test_tasks.length=1.0", "env.change_episode=21", "env.changed_task.length=2.0"]
# This one did not guide the design.
HEAVIER = [
    "env.test_list=[{length:1.2,mass:0.6}]",
    "env.change_episode=21",
    "+env.changed_task.mass=1.3",
]
Arm = tuple[str, str]
ARMS = [(start, controller) for start in STARTS for controller in CONTROLLERS]
LEARNERS = {"ddpg": "DDPG", "td3": "TD3", "sac": "SAC"}


def _meta(arm: Arm) -> str:
    chosen = [name for name in arm if name != "none"] or ["none"]
    return f"meta=[{','.join(chosen)}]" if len(chosen) > 1 else f"meta={chosen[0]}"


def learning(results: Results, arm: RunKey) -> pd.DataFrame:
    rows, config = results.episodes(arm), results.config(arm)
    rows = rows[(rows["phase"] == "learn") & (rows["episode"] > 0)]
    changed = rows["episode"] >= (config["env"]["change_episode"] or math.inf)
    return rows.assign(regret=regret(rows, config), changed=changed)


def mean_regret(results: Results, arm: RunKey, changed: bool | None = None) -> pd.Series:
    rows = learning(results, arm)
    rows = rows if changed is None else rows[rows["changed"] == changed]
    return rows.groupby("seed")["regret"].mean()


def draw(results: Results) -> tuple[Picture, pd.DataFrame]:
    figure, panels = new_figure(2, 2, height=5, sharex=True, sharey="row", height_ratios=(2, 1))
    numbers = []
    for column, (start, title) in enumerate(STARTS.items()):
        upper, lower = panels[column::2]
        for controller, name in CONTROLLERS.items():
            rows = learning(results, (start, controller))
            for axes, y in ((upper, "regret"), (lower, "alpha")):
                line = curve(axes, rows, "episode", y, name, colour(controller))
                numbers.append(line.assign(start=title))
        change = results.config((start, "none"))["env"]["change_episode"] - 0.5
        for axes in (upper, lower):
            axes.axvline(change, color="black", linestyle=":", label="The length changes")
        upper.set(title=title)
        lower.set(xlabel="Episode", ylim=(0, 2.1))
    panels[0].set(ylabel="Regret of the greedy policy")
    panels[2].set(ylabel="α")
    legend(figure, loc="outside lower center", ncols=4)
    return figure, pd.concat(numbers)


def tabulate(results: Results) -> pd.DataFrame:
    periods = {"Before the change": False, "After": True, "Whole run": None}
    return pd.DataFrame(
        {
            "Start": STARTS[arm[0]],
            "Controller": CONTROLLERS[arm[1]],
            **{name: interval(mean_regret(results, arm, when)) for name, when in periods.items()},
        }
        for arm in ARMS
    )


def _helps(text: str, arm: Arm, without: Arm) -> Claim:
    return Claim(
        text,
        "Mean regret saved",
        lambda results: paired(sub, mean_regret(results, without), mean_regret(results, arm)),
        above(0),
    )


def _key(learner: str, controller: str, world: str) -> RunKey:
    return (
        ("none", controller)
        if (learner, world) == ("ddpg", "changing")
        else (learner, controller, world)
    )


def ratio(results: Results, learner: str, world: str) -> Interval:
    """Adaptive's regret over the fixed learner's: after the change, if there is one."""
    keys = (_key(learner, controller, world) for controller in ("adaptive", "none"))
    return paired(truediv, *(mean_regret(results, key, world != "steady") for key in keys))


def by_learner(results: Results) -> pd.DataFrame:
    return pd.DataFrame(
        {"Learner": name, **{title: ratio(results, learner, x) for x, title in WORLDS.items()}}
        for learner, name in LEARNERS.items()
    )


def _recovers(start: str) -> Claim:
    def measure(results: Results) -> Interval:
        regrets = (mean_regret(results, (start, x), True) for x in ("adaptive", "none"))
        return paired(truediv, *regrets)

    text = f"{STARTS[start]}, adaptive cuts the regret after the change by a quarter"
    return Claim(text, "Ratio of regrets", measure, below(0.75))


WORLDS = {"steady": "With no change", "changing": "After the change", "heavier": "After another"}
OVERRIDES = {
    "steady": ["seed=range(8)"],
    "changing": [*CHANGE, "seed=range(12)"],
    "heavier": [*HEAVIER, "seed=range(12)"],
}
BY_LEARNER = {
    _key(learner, controller, world): [
        "env=pendulum",
        f"algo={learner}",
        f"meta={controller}",
        *OVERRIDES[world],
    ]
    for learner in LEARNERS
    for controller in ("none", "adaptive")
    for world in WORLDS
}

STUDY = Study(
    "An initialiser and a controller together",
    runs=BY_LEARNER
    | {arm: ["env=pendulum", _meta(arm), *CHANGE, "seed=range(12)"] for arm in ARMS},
    core_minutes=12,
    quick=lambda key: [
        *("seed=range(2)", "trainer.episodes=6"),
        *["meta.tasks=2", "meta.episodes_per_task=2"] * (key[0] == "reptile"),
        *["env.change_episode=4"] * (key[-1] != "steady"),
    ],
    fixed=["trainer.evaluate"],
    outputs=[
        Figure(
            "combined_curves",
            "Learning a pendulum whose length changes",
            "Lines are means over seeds, and bands are 95% bootstrap intervals.",
            draw,
            runs=ARMS,
        ),
        Table(
            "combined_table",
            "Mean regret with neither, either and both",
            "Regret is the optimal return less the greedy policy's, as a mean over episodes. "
            "Brackets hold 95% bootstrap intervals.",
            tabulate,
            runs=ARMS,
            formats=dict.fromkeys(("Before the change", "After", "Whole run"), ",.0f"),
            claims=[
                _helps("Reptile alone helps", ("reptile", "none"), ("none", "none")),
                _helps("TD error alone helps", ("none", "td_error"), ("none", "none")),
                _helps("Adaptive alone helps", ("none", "adaptive"), ("none", "none")),
                _helps("TD error adds to Reptile", ("reptile", "td_error"), ("reptile", "none")),
                _helps("Adaptive adds to Reptile", ("reptile", "adaptive"), ("reptile", "none")),
                *map(_recovers, STARTS),
            ],
        ),
        Table(
            "combined_learners",
            "Adaptive's regret over the fixed learner's, from scratch",
            "With no change, each seed learns four lengths for 40 episodes. In the other change, "
            "the mass goes from 0.6 to 1.3. Brackets hold 95% bootstrap intervals.",
            by_learner,
            runs=list(BY_LEARNER),
            formats=dict.fromkeys(WORLDS.values(), ".2f"),
        ),
    ],
)
