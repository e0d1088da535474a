"""Each seed's result as a row, and the rows that ship with the package."""

from functools import cache
from pathlib import Path

import pandas as pd

from metarl.config.plan import Plan
from metarl.execution.jobs import Job
from metarl.studies.timing import cpu_seconds

from .anchors import test_id

FILE = Path(__file__).with_name("kept.csv")
TEXTS = ["run", "settings_id", "test_id", "commit"]


def read(file: Path) -> pd.DataFrame:
    return pd.read_csv(file, dtype=dict.fromkeys(TEXTS, str))


@cache
def shipped() -> pd.DataFrame:
    return read(FILE)


def kept_rows(key: str, plan: Plan) -> pd.DataFrame:
    """Those of the plan's seeds that were made with exactly its settings and test tasks."""
    rows = shipped()
    rows = rows[rows["run"].eq(key) & rows["settings_id"].eq(plan.settings_id)]
    rows = rows[rows["seed"].isin(plan.seeds)]
    return rows.loc[[row.test_id == test_id(plan, row.seed) for row in rows.itertuples()]]


def is_kept(key: str, plan: Plan) -> bool:
    return len(kept_rows(key, plan)) == len(plan.seeds)


def trained_rows(key: str, job: Job) -> pd.DataFrame:
    """As the kept ones, less the anchors. A seed that diverged has no return."""
    seeds, episodes = job.plan.seeds, job.episodes()
    steps = episodes.query("phase == 'meta_train'").groupby("seed")["env_steps"].max()
    seconds = pd.Series(cpu_seconds(job), dtype=float)
    columns = {
        "run": key,
        "seed": seeds,
        "total_return": job.metrics.reindex(seeds, columns=["total_return"]).to_numpy()[:, 0],
        "steps": steps.reindex(seeds, fill_value=0).to_numpy(),
        "core_minutes": seconds.reindex(seeds).to_numpy() / 60,
        "settings_id": job.plan.settings_id,
        "test_id": [test_id(job.plan, seed) for seed in seeds],
        "commit": job.run.provenance["git_commit"],
    }
    return pd.DataFrame(columns)
