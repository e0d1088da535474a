"""Which way of setting α, γ and T works at any scale of reward, and under noise?"""

from collections.abc import Callable
from functools import partial

import numpy as np

from metarl.analysis.intervals import Interval
from metarl.studies import Claim, Figure, Study, Table, below

from . import figures, runs
from .excess import excess_steps

MEASURE = (
    "Excess steps are the total over a run, less the least that any policy can expect, as a mean "
    "over generated mazes."
)
OVERALL = "Each figure is a geometric mean over the 27 cells, with a 95% interval over mazes."


def _against(
    rival: str, text: str, limit: float, ratio: Callable[[np.ndarray, np.ndarray], Interval]
) -> Claim:
    where = "in the worst cell" if ratio is figures.worst_ratio else "over the grid"
    return Claim(
        text,
        f"Ratio of excess steps {where}",
        lambda results: ratio(excess_steps(results, "adaptive"), excess_steps(results, rival)),
        below(limit),
    )


CLAIMS = [
    _against(
        "td_error",
        "Adaptive wastes a tenth of TD error's steps, or less",
        0.1,
        figures.overall_ratio,
    ),
    _against(
        "best",
        "Adaptive wastes half of the best fixed setting's steps, or less",
        0.5,
        figures.overall_ratio,
    ),
    _against(
        "none", "Adaptive beats the paper's fixed setting in every cell", 1, figures.worst_ratio
    ),
    _against("vdbe", "Adaptive is ahead of VDBE", 1, figures.overall_ratio),
    _against("tidbd", "Adaptive is ahead of TIDBD", 1, figures.overall_ratio),
]

STUDY = Study(
    "Controllers across reward scales, reward schemes and noise",
    runs=runs.RUNS,
    core_minutes=6,
    quick=runs.QUICK,
    guest=runs.grid,
    fixed=[
        *(f"algo.{name}" for name in runs.LEARNER_KEYS),
        *(f"env.rewards.{kind}" for kind in ("goal", "wall", "step")),
        *("meta.sigma", "meta.softmax", "meta.theta"),
        *("env.layout", "env.slip", "env.reward_scale", "env.reward_noise", "trainer.steps"),
    ],
    outputs=[
        Table(
            "controllers_summary",
            "Excess steps over the whole grid",
            f"{MEASURE} {OVERALL} All settings were chosen on other mazes.",
            figures.summary,
            formats={
                "Excess steps": ",.0f",
                "Adaptive ÷ this": ".3f",
                "By the median maze": ".3f",
                "In the worst cell": ".2f",
            },
            claims=CLAIMS,
        ),
        Figure(
            "controllers_grid",
            "Excess steps in each cell of the grid",
            f"{MEASURE} Noise is added to the rewards before they are scaled.",
            figures.heat_map,
        ),
        Table(
            "controllers_search",
            "The best of each method's 48 settings on the tuning mazes",
            f"{OVERALL} A run was abandoned once its setting could not win, so where cells were "
            "abandoned the true figure is higher.",
            figures.settings_table,
            runs=[(method, cell) for method in runs.BEST for cell in runs.CELLS],
            formats={"Excess steps": ",.0f"},
            counts_seeds=False,
            claims=[
                Claim(
                    f"{figures.TUNED[method]} does best at {setting}",
                    "Candidates with fewer excess steps on the tuning mazes",
                    partial(figures.better_than_best, method),
                    below(1),
                )
                for method, setting in runs.BEST.items()
            ],
        ),
    ],
)
