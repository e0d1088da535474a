"""Which of the adaptive controller's ingredients keeps Kobayashi et al.'s pendulum upright?"""

from operator import sub

import pandas as pd

from metarl.analysis.intervals import paired, share
from metarl.studies import Claim, Results, Study, Table, above, at_least

# Whether rewards get their own unit, whether the potential is on, and whether T is lowered
ARMS = {
    "Fixed learner": ("no", "no", "no"),
    "Unit alone": ("yes", "no", "no"),
    "Adaptive without the potential": ("yes", "no", "yes"),
    "Fixed learner with the potential": ("yes", "yes", "no"),
    "Adaptive": ("yes", "yes", "yes"),
}


def _overrides(unit: str, potential: str, steer: str) -> list[str]:
    left_out = ["meta.toll=0"] * (potential == "no") + ["meta.steer=false"] * (steer == "no")
    meta = ["meta=adaptive", *left_out] if unit == "yes" else ["meta=none"]
    return ["env=balance", *meta, "seed=range(100)", "trainer.evaluate=false"]


def success(results: Results, arm: str) -> pd.Series:
    return 100 * results[arm].metrics["success_rate"]


def tabulate(results: Results) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Method": arm,
            **dict(zip(("Unit", "Potential", "Lower T"), ingredients, strict=True)),
            "Success, %": share(success(results, arm), 100),
        }
        for arm, ingredients in ARMS.items()
    )


def _potential_helps(text: str, shaped: str, free: str) -> Claim:
    return Claim(
        text,
        "Gain in success, in points",
        lambda results: paired(sub, success(results, shaped), success(results, free)),
        above(0),
    )


STUDY = Study(
    "The adaptive controller's ingredients, in the balance task",
    runs={arm: _overrides(*ingredients) for arm, ingredients in ARMS.items()},
    core_minutes=0.5,
    quick=["seed=range(8)", "trainer.episodes=100", "trainer.trials=10"],
    fixed=["meta.toll", "meta.steer"],
    outputs=[
        Table(
            "controller_ablation_balance",
            "Success in balancing, ingredient by ingredient",
            "The share of frozen trials in which the pendulum stays upright, with 95% intervals.",
            tabulate,
            formats={"Success, %": ".1f"},
            claims=[
                Claim(
                    "Adaptive balances the pendulum in at least 95% of trials",
                    "Success rate in %",
                    lambda results: share(success(results, "Adaptive"), 100),
                    at_least(95),
                ),
                _potential_helps(
                    "Adaptive needs the potential", "Adaptive", "Adaptive without the potential"
                ),
                _potential_helps(
                    "The potential helps the fixed learner too",
                    "Fixed learner with the potential",
                    "Unit alone",
                ),
            ],
        )
    ],
)
