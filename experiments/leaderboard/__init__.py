"""Every method on five families, scored by its return in a new task's first episodes."""

from functools import partial

from metarl.studies import Claim, Figure, Results, Study, Table, above, at_least

from . import measures, outputs, runs
from .cells import FAMILIES
from .kept import is_kept, shipped

RUNS = runs.all_runs()
MINUTES = shipped().groupby("run")["core_minutes"].sum()
SCORE = (
    "A score is the total return on a test task, exploration included: 0 for random actions, and 1 "
    "for an agent told the task. Steps are those of meta-training; core-minutes include the test."
)
READINGS = [
    "Every baseline had three tuning trials on each family, with a fifth of its budget, on another "
    "seed and other tasks. Context has its defaults everywhere.",
    "The agent told the task is optimal, but on the cheetah it is SAC, trained with the target "
    "velocity in its observation. A score there may exceed 1.",
]


def caption(results: Results) -> str:
    return (
        f"{SCORE} Brackets hold 95% bootstrap intervals over seeds; costs are for one seed. "
        f"Highest means: {outputs.winners(results)}. "
        f"The returns that score 0 and 1: {outputs.anchors(results)}."
    )


def beats(family: str) -> Claim:
    return Claim(
        f"Context beats the best baseline ({family})",
        "the difference in score",
        partial(measures.lead, family=family),
        above(0),
        runs=[f"{runs.CONTEXT}_{family}"],
    )


STUDY = Study(
    "A leaderboard of meta-RL methods",
    runs=RUNS,
    quick=runs.quick,
    common=["trainer.test_algo.warmup_steps=0"],
    fixed=["trainer.steps", "env.optimum", "env.change_episode"],
    guest=runs.guest,
    optional={f"{runs.CONTEXT}_{family}": True for family in FAMILIES},
    core_minutes=lambda key: MINUTES.get(key, 20),
    kept=is_kept,
    unfit=runs.unfit,
    outputs=[
        Figure(
            "leaderboard_scores",
            "Scores on five families",
            SCORE,
            outputs.figure,
            readings=READINGS,
            counts_seeds=False,
        ),
        Table(
            "leaderboard_table",
            "The leaderboard",
            caption,
            outputs.table,
            readings=READINGS,
            claims=[
                *map(beats, FAMILIES),
                Claim(
                    "Context reaches the best baseline's score in half its steps",
                    "on how many families",
                    measures.families_at_half,
                    at_least(3),
                    runs=[f"{runs.CONTEXT}_{family}" for family in FAMILIES],
                ),
            ],
            formats={"Score": ".3f", "Return": ",.1f", "Steps": ",.0f", "Core-minutes": ".2f"},
            counts_seeds=False,
        ),
    ],
)
