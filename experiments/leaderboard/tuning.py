"""The search that chose the baselines' settings: python -m experiments.leaderboard.tuning FILE

Each trial has a fifth of its cell's budget, on a seed and tasks that the study does not report.
"""

import argparse
from pathlib import Path

import pandas as pd

from metarl.studies.planner import Planner
from metarl.trainer.training import Training

from .cells import CELLS, FAMILIES

SEED, SHARE = 1000, 0.2
TASKS = {"bandit": 2000, "gridworld": 500, "half_circle": 100, "pendulum": 60}


def total_return(planner: Planner, family: str, method: str, trial: str) -> float:
    drawn = [each for each in FAMILIES[family] if not each.startswith("env.test_")]
    tasks = TASKS.get(family, 15)
    own = CELLS[family, method].overrides(method, trial, SHARE)
    training = Training(planner.plan([*drawn, f"env.test_draws={tasks}", *own]).experiment, [SEED])
    while not training.finished:
        training.advance()
    [result] = training.results()
    rows = pd.DataFrame(result.episodes).query("phase == 'learn' and episode > 0")
    return round(rows["return"].sum(skipna=False) / tasks, 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="the CSV to add to; trials in it are not repeated")
    file, planner = parser.parse_args().file, Planner(None)
    for (family, method), cell in CELLS.items():
        for trial in cell.trials:
            if not (file.exists() and f"{family},{method},{trial}," in file.read_text()):
                row: dict[str, object] = {"family": family, "method": method, "setting": trial}
                row |= {"total_return": total_return(planner, family, method, trial)}
                pd.DataFrame([row]).to_csv(file, mode="a", header=not file.exists(), index=False)


if __name__ == "__main__":
    main()
