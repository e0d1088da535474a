"""The search that chose each method's settings: python -m experiments.initialisers.tuning --help

Every method gets as many settings, each with six learning rates on the test task, on seeds and
tasks that the study does not report. A seed is meta-trained once for all six rates.
"""

import argparse
from itertools import product
from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_limits

from metarl.analysis.metrics import seed_metrics
from metarl.api.jobs import plan
from metarl.trainer.training import Training

from .runs import best_trials

SEEDS = range(1000, 1004)
TEST_RATES = {
    "pendulum": [3e-3, 1e-3, 3e-4, 1e-4, 1e-5, 1e-6],
    "navigation": [3e-2, 1e-2, 3e-3, 1e-3, 1e-4, 1e-6],
}
STEP_SIZES = [f"meta.epsilon={epsilon}" for epsilon in (0.25, 0.5, 1.0)]
AVERAGING = [f"meta.averaged_share={share}" for share in (0.0, 0.1, 0.3)]
SETTINGS = {
    "none": [f"algo.tau={tau}" for tau in (0.005, 0.02, 0.05)],
    "reptile": STEP_SIZES,
    "fomaml": STEP_SIZES,
    "pretrain": AVERAGING,
    "joint": AVERAGING,
    "context": AVERAGING,
}
REWARD_SCALES = [f"env.reward_scale={scale}" for scale in (1, 0.1)]  # it steadies the critic
# On navigation the learner's discount outweighs any setting of the method, so all try the same.
DISCOUNTS = [f"algo.gamma={gamma}" for gamma in (0.2, 0.5)]
FAMILIES = {
    "pendulum": ["env=pendulum", "env.test_tasks.length=[0.55,0.9,1.4,1.9]"],
    "navigation": [
        "env=navigation",
        "algo.normalise=false",
        "env.test_tasks.goal_x=[-0.3,0.4]",
        "env.test_tasks.goal_y=[-0.45,0.1]",
    ],
}


def candidates(family: str, method: str) -> list[str]:
    if family == "navigation":
        return DISCOUNTS
    return [" ".join(pair) for pair in product(SETTINGS[method], REWARD_SCALES)]


def try_setting(family: str, method: str, setting: str) -> pd.DataFrame:
    """The adaptation regret of each seed at each test rate."""
    overrides = [*FAMILIES[family], f"meta={method}", *setting.split(), "trainer.episodes=20"]
    rates = TEST_RATES[family]
    plans = [plan(*overrides, f"trainer.test_algo.learning_rate={rate}") for rate in rates]
    trained, found = Training(plans[0].experiment, SEEDS), []
    while trained.meta_training:
        trained.advance()
    for rate, each in zip(rates, plans, strict=True):
        training = Training(each.experiment, SEEDS, {x.seed: x for x in trained.meta_results()})
        while not training.finished:
            training.advance()
        tables = [pd.DataFrame(result.episodes) for result in training.results()]
        metrics = seed_metrics(pd.concat(tables, ignore_index=True).infer_objects(), each.settings)
        trial = {"family": family, "method": method, "setting": setting, "test_rate": rate}
        found.append(trial | metrics["adaptation_regret"].round(3).add_prefix("seed_").to_dict())
    return pd.DataFrame(found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="the CSV to add to; trials in it are not repeated")
    parser.add_argument("--families", nargs="+", choices=FAMILIES, default=list(FAMILIES))
    parser.add_argument("--methods", nargs="+", choices=SETTINGS, default=list(SETTINGS))
    arguments = parser.parse_args()
    file = arguments.file
    for family, method in product(arguments.families, arguments.methods):
        for setting in candidates(family, method):
            if file.exists() and f"{family},{method},{setting}," in file.read_text():
                continue
            with threadpool_limits(1):
                trials = try_setting(family, method, setting)
            trials.to_csv(file, mode="a", header=not file.exists(), index=False)
    print(best_trials(file).to_string())


if __name__ == "__main__":
    main()
