"""The three claims of Nguyen et al. that 16 seeds leave inconclusive, on 64 other seeds."""

import pandas as pd

from metarl.analysis.intervals import interval
from metarl.studies import Results, Study, Table

from ..nguyen2018 import claims, runs
from ..nguyen2018.measures import adaptation_regret, mean_regret, starting_regret

SEEDS = "seed=range(3000,3064)"  # neither the reproduction nor any tuning uses these
ONLY_WHAT_IS_TESTED = ["meta.checkpoints=[25,40]", "trainer.episodes=20"]


def tabulate(results: Results) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Start": f"Reptile, k = {k}" if k else "From scratch",
            "Starting regret": interval(starting_regret(results, k)),
            "Regret at episode 5": interval(mean_regret(results, k, 5, 5)),
            "Adaptation regret": interval(adaptation_regret(results, k)),
        }
        for k in (0, 25, 40)
    )


STUDY = Study(
    "Nguyen et al. (2018): three close claims, on more seeds",
    runs={
        "none": [*runs.RUNS["none"], SEEDS],
        "reptile": [*runs.RUNS["reptile"], *ONLY_WHAT_IS_TESTED, SEEDS],
    },
    quick=[*runs.QUICK, "seed=quick"],
    fixed=["meta.checkpoints", "trainer.evaluate", "env.optimum"],
    core_minutes=13,
    outputs=[
        Table(
            "nguyen2018_seeds_regrets",
            "The regrets behind the three claims",
            "Means over the test lengths, with 95% bootstrap intervals.",
            tabulate,
            claims=[claims.LEARNS_EVERY_LENGTH, claims.FORTY_BEAT_25, claims.SOON_SKILFUL],
        )
    ],
)
