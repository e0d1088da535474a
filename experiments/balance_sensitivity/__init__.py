"""Kobayashi et al.'s Table 2 under every plausible reading of what the paper leaves open.

Chance favours some of so many readings, so those that come closest are run again on fresh seeds.
"""

import pandas as pd

from metarl.analysis.intervals import share
from metarl.studies import Figure, Results, Study, Table
from metarl.studies.claims import INCONCLUSIVE, NOT_REPRODUCED, REPRODUCED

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


def closest(results: Results) -> pd.DataFrame:
    seeds = measures.by_seed(results, "fresh")
    table = pd.DataFrame({"Reading": map(", ".join, runs.CLOSEST)})
    for name, readings in zip(METHODS.values(), seeds.T, strict=True):
        table[name] = [share(each, 100) for each in readings]
    for name, found in measures.agreement(seeds).items():
        verdicts = found["Not ruled out"].map({True: INCONCLUSIVE, False: NOT_REPRODUCED})
        table[name.capitalize()] = verdicts.mask(found["Shown"], REPRODUCED)
    return table


STUDY = Study(
    "Kobayashi's Table 2 under other readings",
    runs=runs.RUNS,
    quick=["seed=range(6)", "trainer.episodes=30", "trainer.trials=5"],
    fixed=[
        *(f"env.{key}" for key in ("gravity_sign", "integrator", "bins", "fall_cost")),
        *("env.terminal_fall", "env.test_tasks", "env.test_list", "env.test_draws"),
        *("env.change_episode", "meta.noise_period", "trainer.trials", "trainer.steps", "algo"),
    ],
    core_minutes=lambda key: 0.45 if key[0] == "fresh" else 0.055,
    outputs=[
        Figure(
            "balance_sensitivity_rates",
            "Success in balancing under every reading",
            "Dashed lines are the paper's rates, and the shaded column is the reproduction's "
            "reading. Bars are 95% intervals over seeds.",
            figures.all_readings,
            runs=runs.KEYS["all"],
        ),
        Table(
            "balance_sensitivity_counts",
            "How many readings agree with Table 2",
            f"Of {len(runs.READINGS)} readings. Shown: every 95% interval meets its condition. "
            "As measured: every mean does. Not ruled out: part of every interval does.",
            counts,
            runs=runs.KEYS["all"],
        ),
        Table(
            "balance_sensitivity_effects",
            "What each choice does to success",
            "Change in points, as a mean over all the other choices, with its 95% interval.",
            effects,
            runs=runs.KEYS["all"],
            formats=dict.fromkeys(METHODS.values(), "+.1f"),
        ),
        Table(
            "balance_sensitivity_closest",
            "The closest readings, on fresh seeds",
            "Success in %, with 95% intervals. A reading names its gravity, integrator, bins, "
            "fall, noise and trials.",
            closest,
            runs=runs.KEYS["fresh"],
            formats=dict.fromkeys(METHODS.values(), ".1f"),
        ),
    ],
)
