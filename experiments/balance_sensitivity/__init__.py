"""Kobayashi et al.'s Table 2 under every plausible reading of what the paper leaves open.

The readings, seeds and tests were fixed before any was run. So was the second stage: since chance
favours some of so many readings, the one nearest to the paper's rates (by its largest gap) and the
three with the clearest order (by the lower end of the smaller lead) get 200 fresh seeds.
"""

import pandas as pd

from metarl.studies import Figure, Results, Study, Table

from ..kobayashi2009.runs import METHODS
from . import figures, measures, runs


def counts(results: Results) -> pd.DataFrame:
    found = measures.agreement(measures.by_seed(results))
    names = {"order": "TD error > reward > fixed", "rates": "All three rates within 5 points"}
    return pd.DataFrame({"Table 2": names[name], **each.sum()} for name, each in found.items())


def effects(results: Results) -> pd.DataFrame:
    seeds, rows = measures.by_seed(results), []
    for choice, (ours, *others) in runs.CHOICES.items():
        for option in others:
            changes = measures.effect(seeds, choice, option)
            row = {"Choice": choice.capitalize(), "From": ours, "To": option}
            rows.append(row | dict(zip(METHODS.values(), changes, strict=True)))
    return pd.DataFrame(rows)


STUDY = Study(
    "Kobayashi's Table 2 under other readings",
    runs=runs.RUNS,
    quick=["seed=range(6)", "trainer.episodes=30", "trainer.trials=5"],
    fixed=[
        *(f"env.{key}" for key in ("gravity_sign", "integrator", "bins", "fall_cost")),
        *("env.terminal_fall", "env.test_tasks", "env.test_list", "env.test_draws"),
        *("env.change_episode", "meta.noise_period", "trainer.trials", "trainer.steps", "algo"),
    ],
    core_minutes=15,
    outputs=[
        Figure(
            "balance_sensitivity_rates",
            "Success in balancing under every reading",
            "Dashed lines are the paper's rates, and the shaded column is the reproduction's "
            "reading. Bars are 95% intervals over seeds.",
            figures.all_readings,
        ),
        Table(
            "balance_sensitivity_counts",
            "How many readings agree with Table 2",
            f"Of {len(runs.READINGS)} readings. Shown: every 95% interval meets its condition. "
            "As measured: every mean does. Not ruled out: part of every interval does.",
            counts,
        ),
        Table(
            "balance_sensitivity_effects",
            "What each choice does to success",
            "Change in points, as a mean over all the other choices, with its 95% interval.",
            effects,
            formats=dict.fromkeys(METHODS.values(), "+.1f"),
        ),
    ],
)
