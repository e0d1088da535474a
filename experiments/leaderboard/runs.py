"""The runs. A key is a method and a family, as in `rl2_half_circle`."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from metarl.config.keys import flatten
from metarl.config.plan import Plan
from metarl.studies.study import Runs

from .cells import CELLS, FAMILIES, TOLD

BASELINES = ["joint", "reptile", "maml", "rl2", "varibad", "pearl"]
CONTEXT, TOLD_RUN = "context", "informed_cheetah_velocity"
TRIALS = Path(__file__).with_name("tuning.csv")
SEEDS = "seed=0,1,2"


def split(key: str) -> tuple[str, str]:
    [family] = [each for each in FAMILIES if key.endswith(f"_{each}")]
    return key.removesuffix(f"_{family}"), family


def best_trials() -> dict[tuple[str, str], str]:
    trials = pd.read_csv(TRIALS).fillna({"setting": ""})
    best = trials.sort_values("total_return", ascending=False, kind="stable")
    return best.groupby(["family", "method"])["setting"].first().to_dict()


def all_runs() -> Runs:
    best, runs = best_trials(), {}
    for family, tasks in FAMILIES.items():
        for method in BASELINES:
            cell = CELLS.get((family, method))
            own = cell.overrides(method, best[family, method]) if cell else [f"meta={method}"]
            runs[f"{method}_{family}"] = [*tasks, SEEDS, *own]
        runs[f"{CONTEXT}_{family}"] = [*tasks, SEEDS, "meta=context"]
    return runs | {TOLD_RUN: [*FAMILIES["cheetah_velocity"], "meta=informed", *TOLD.split()]}


def guest(label: str, overrides: list[str]) -> Runs:
    return {f"{label}_{family}": [*tasks, SEEDS, *overrides] for family, tasks in FAMILIES.items()}


def quick(key: str) -> list[str]:
    method, family = split(key)
    steps = 40_000 if method in ("maml", "rl2", "varibad") else 10_000
    tasks = "env.test_draws=20" if family != "cheetah_velocity" else "env.test_tasks.velocity=[1,2]"
    few = ["meta.tasks=4", "meta.episodes_per_task=2"] * (
        method in ("joint", "reptile", "informed")
    )
    few += ["meta.tasks=8"] * (method == CONTEXT)  # each has a warm-up
    return [f"meta.steps={steps}", tasks, "seed=0,1", *few]


def reference(family: str) -> str:
    """The run that says what the family's test is. It is never left out."""
    return f"joint_{family}"


def unfit(key: str, plans: Mapping[str, Plan]) -> str:
    """Why a run's score could not be set beside the others'."""
    if (standard := plans.get(reference(split(key)[1]))) is None:
        return "joint training could not be planned on this family, and it defines the test"
    if steps := plans[key].experiment.test_warmup_steps:
        return f"it takes {steps:,} steps on a test task that are not scored"
    own, wanted = conditions(plans[key]), conditions(standard)
    differing = sorted(name for name in own | wanted if own.get(name) != wanted.get(name))
    return f"it changes the test: {', '.join(differing)}" if differing else ""


def conditions(plan: Plan) -> dict[str, object]:
    """Whatever defines the test, and is no part of a method."""
    found = flatten({"env": plan.settings["env"]})
    found |= {f"trainer.{name}": plan.settings["trainer"][name] for name in ("episodes", "steps")}
    del found["env.reward_scale"]  # only the learner sees it
    if "env.arms" in found:  # a bandit has no state, so its pulls may be divided into episodes
        found["env.max_steps"] *= found.pop("trainer.episodes")
    return found
