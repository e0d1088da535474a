"""How much of Kobayashi et al.'s maze result rests on choices that the paper leaves open?"""

from operator import truediv

import pandas as pd

from metarl.analysis.intervals import paired
from metarl.studies import Claim, Figure, Results, Study, Table, above, between

from ..kobayashi2009.measures import CHANGE_EPISODES
from ..kobayashi2009.runs import METHODS
from . import figures, runs

BRACKETS = "Brackets hold 95% bootstrap intervals."


def _alpha(results: Results, when: str) -> pd.Series:
    """Adaptive's mean α over a few episodes, with noisy rewards."""
    key = ("trace", "adaptive", "noise 0.3")
    rows, change = results.episodes(key), results.config(key)["env"]["change_episode"]
    ends = {
        "before": change - 1,
        "after": change - 1 + CHANGE_EPISODES,
        "last": rows["episode"].max(),
    }
    rows = rows[rows["episode"].between(ends[when] - CHANGE_EPISODES + 1, ends[when])]
    return rows.groupby("seed")["alpha"].mean()


RELEARNING = [
    Claim(
        "Under reward noise, adaptive learns afresh when the maze changes",
        "Ratio of α in the 5 episodes after the change to α in the 5 before",
        lambda results: paired(truediv, _alpha(results, "after"), _alpha(results, "before")),
        above(2),
    ),
    Claim(
        "It then settles again",
        "Ratio of α in the last 5 episodes to α in the 5 after the change",
        lambda results: paired(truediv, _alpha(results, "last"), _alpha(results, "after")),
        between(0, 0.5),
    ),
]

STUDY = Study(
    "What the maze results are sensitive to",
    runs={**runs.BY_SCHEME, **runs.BY_TAU, **runs.BY_NOISE, **runs.TRACES},
    core_minutes=1,
    quick=runs.QUICK,
    fixed=[
        *(f"env.rewards.{kind}" for kind in ("goal", "wall", "step")),
        *(f"meta.{key}" for key in ("tau", "noise_period", "epsilon_min", "epsilon_max")),
        *("env.reward_noise", "trainer.evaluate", "trainer.steps"),
    ],
    outputs=[
        Table(
            "controller_sensitivity_claims",
            "In how many of nine reward schemes each maze claim holds",
            "Each claim has the same test as in the reproduction.",
            figures.claims_by_scheme,
            runs=list(runs.BY_SCHEME),
        ),
        Table(
            "controller_sensitivity_schemes",
            "Total steps under each reward scheme",
            f"Total steps in the paper's maze. {BRACKETS}",
            figures.steps_by_scheme,
            runs=list(runs.BY_SCHEME),
            formats=dict.fromkeys(METHODS.values(), ",.0f"),
        ),
        Figure(
            "controller_sensitivity_tau",
            "Total steps by the time constant τ",
            "Bars are 95% bootstrap intervals.",
            figures.tau,
            runs=list(runs.BY_TAU),
        ),
        Table(
            "controller_sensitivity_reward",
            "The reward method's best chance",
            f"Total steps, by the steps for which its noise σ is held. {BRACKETS}",
            figures.reward_settings,
            runs=list(runs.BY_NOISE),
            formats=dict.fromkeys(map(figures.period_name, runs.PERIODS), ",.0f"),
        ),
        Figure(
            "controller_sensitivity_traces",
            "α, γ and T around the change",
            "Means over each episode and over seeds, with 95% bootstrap intervals. "
            "Adaptive's T is 0, as it chooses actions in another way.",
            figures.traces,
            runs=list(runs.TRACES),
            claims=RELEARNING,
        ),
    ],
)
