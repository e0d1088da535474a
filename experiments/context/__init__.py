"""meta=context with its defaults: against the best known returns, on new families, and in parts."""

from collections.abc import Callable
from operator import sub, truediv

import pandas as pd

from metarl.analysis.intervals import Interval, interval, paired
from metarl.analysis.regret import adaptation_regret, regret
from metarl.studies import Claim, Results, Study, Table, at_least, below

from .runs import ABLATED, ARMS, RIVALS, UNSEEN, all_runs, quick

RUNS, BEYOND = all_runs(), 2.6  # the length of a pendulum longer than all those of training
Measure = Callable[[Results], Interval]


def _tested(results: Results, family: str, method: str = "context") -> pd.DataFrame:
    rows = results.episodes(("target", family, method)).query("phase == 'learn' and episode > 0")
    played = rows if "eval_return" in rows else rows.assign(eval_return=rows["return"])
    known = family in ("half circle", "pendulum")
    return rows.assign(regret=known and regret(played, results.config(("target", family, method))))


def total(family: str) -> Measure:
    return lambda results: interval(results["target", family, "context"].metrics["total_return"])


def share_of_told(episode: int) -> Measure:
    def measure(results: Results) -> Interval:
        seeds = _tested(results, "half circle").query(f"episode == {episode}").groupby("seed")
        earned = 100 * seeds["return"].mean()
        return paired(truediv, earned, earned / 100 + seeds["regret"].mean())

    return measure


def regret_within(results: Results) -> Interval:
    return interval(adaptation_regret(_tested(results, "pendulum").query(f"length < {BEYOND}")))


def regret_beyond(method: str, results: Results) -> pd.Series:
    rows = _tested(results, "pendulum", method).query(f"length == {BEYOND} and episode == 20")
    return rows.set_index("seed")["regret"]


def lead_beyond(results: Results) -> Interval:
    return paired(sub, *(regret_beyond(method, results) for method in ("reptile", "context")))


# Each has the best value known, and the one that context was meant to reach.
TARGETS = [
    ("Bandits, 100 pulls of 5 arms", "Total return", total("bandit 5"), "78.6", at_least(78.1)),
    ("Bandits, 100 pulls of 10 arms", "Total return", total("bandit 10"), "83.9", at_least(83.4)),
    ("Bandits, 100 pulls of 50 arms", "Total return", total("bandit 50"), "85.5", at_least(85)),
    ("MDPs, 10 episodes", "Total return", total("mdp"), "163.2", at_least(160)),
    ("Gridworld, 4 episodes", "Total return", total("gridworld"), "37.2", at_least(36.5)),
    ("Half circle, episode 1", "% of the return if told", share_of_told(1), "", at_least(65)),
    ("Half circle, episode 2", "% of the return if told", share_of_told(2), "", at_least(90)),
    ("Pendulum", "Adaptation regret", regret_within, "10, if told", below(12)),
    ("Pendulum of length 2.6, episode 20", "Lead over Reptile", lead_beyond, "", at_least(0)),
    ("Cheetah's velocity, episode 1", "Return", total("cheetah"), "", at_least(-28)),
]


def targets(results: Results) -> pd.DataFrame:
    return pd.DataFrame(
        {"Family": text, "Measure": test, "Context": measure(results)}
        | {"Target": condition.text, "Best known": best}
        for text, test, measure, best, condition in TARGETS
    )


def unseen(results: Results) -> pd.DataFrame:
    rows = []
    for family in UNSEEN:
        for method, name in RIVALS.items():
            episodes = results.episodes(("unseen", family, method))
            means = episodes.query("phase == 'learn'").groupby(["episode", "seed"])["return"].mean()
            returns = {f"Episode {number}": interval(means[number]) for number in (1, 2)}
            steps = episodes.query("phase == 'meta_train'")["env_steps"].max()
            rows.append({"Family": family, "Method": name, **returns, "Steps": steps})
    return pd.DataFrame(rows)


def ablation(results: Results) -> pd.DataFrame:
    def cell(arm: str, family: str) -> Interval | str:
        if family not in ARMS[arm][1]:
            return ""
        own, whole = (
            results["ablation", family, x].metrics["total_return"] for x in (arm, "Nothing")
        )
        return interval(own) if arm == "Nothing" else paired(sub, own, whole)

    return pd.DataFrame({"Left out": arm} | {x: cell(arm, x) for x in ABLATED} for arm in ARMS)


def _runs(kind: str) -> list[tuple[str, str, str]]:
    return [key for key in RUNS if key[0] == kind]


STUDY = Study(
    "meta=context: its targets, two new families, and its parts",
    runs=RUNS,
    quick=quick,
    core_minutes=35,
    outputs=[
        Table(
            "context_targets",
            "Context with its defaults",
            "Test tasks are unseen, and brackets are 95% intervals over seeds.",
            targets,
            runs=_runs("target"),
            claims=[
                Claim(f"Context meets its target: {text}", test, measure, condition)
                for text, test, measure, _, condition in TARGETS
            ],
        ),
        Table(
            "context_unseen",
            "Two families that did not guide its design",
            "The return in each episode of 100 test tasks, with 95% intervals over seeds. Both "
            "methods have their defaults.",
            unseen,
            runs=_runs("unseen"),
            formats={"Steps": ",.0f"},
        ),
        Table(
            "context_ablation",
            "What each part earns",
            "The first row is the total return at a small budget, and the others are changes from "
            "it, paired by seed, with 95% intervals.",
            ablation,
            runs=_runs("ablation"),
        ),
    ],
)
