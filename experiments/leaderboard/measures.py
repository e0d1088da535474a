"""Scores by seed, and the comparisons that the claims make."""

import math
from functools import lru_cache

import pandas as pd

from metarl.analysis.intervals import Interval, paired
from metarl.config.plan import Plan
from metarl.studies import Results

from .anchors import random_return, told_return
from .cells import FAMILIES
from .kept import kept_rows, trained_rows
from .runs import BASELINES, CONTEXT, TOLD_RUN, split

UNMEASURED = Interval(math.nan, math.nan, math.nan, 0)
_computed: dict[str, tuple[float, float]] = {}  # anchors, by the test's id


def anchored(rows: pd.DataFrame, plan: Plan, known: pd.DataFrame) -> pd.DataFrame:
    """With `random` and `told`: those of a `known` row for the same test, or else computed."""
    anchors = {row.test_id: (row.random, row.told) for row in known.itertuples()}
    for row in rows.itertuples():
        if row.test_id not in anchors | _computed:
            _computed[row.test_id] = random_return(plan, row.seed), told_return(plan, row.seed)
    random, told = zip(*map((_computed | anchors).get, rows["test_id"]), strict=True)
    return rows.assign(random=random, told=told)


@lru_cache(1)
def scores(results: Results) -> pd.DataFrame:
    """A row for each run and seed."""
    kept = [kept_rows(key, plan).assign(kept=True) for key, plan in results.kept.items()]
    known = pd.concat(kept) if kept else pd.DataFrame()
    trained = [
        anchored(trained_rows(key, job), job.plan, known).assign(kept=False)
        for key, job in results.items()
    ]
    rows = pd.concat(kept + trained, ignore_index=True)
    told = rows["told"].fillna(rows.loc[rows["run"] == TOLD_RUN, "total_return"].mean())
    methods, families = zip(*map(split, rows["run"]), strict=True)
    score = (rows["total_return"] - rows["random"]) / (told - rows["random"])
    return rows.assign(told=told, method=methods, family=families, score=score)


def _by_seed(results: Results, family: str, column: str = "score") -> pd.DataFrame:
    """A column for each method that has a score."""
    rows = scores(results).dropna(subset="score")
    return rows[rows["family"] == family].pivot(index="seed", columns="method", values=column)


def lead(results: Results, family: str) -> Interval:
    """Context's score less the best baseline's, on the seeds that all have."""
    table = _by_seed(results, family)
    rivals = [table[each] for each in BASELINES if each in table]
    if CONTEXT not in table or not rivals:
        return UNMEASURED
    return paired(lambda own, *others: own - max(others), table[CONTEXT], *rivals)


def _at_half(results: Results, family: str) -> list[pd.Series]:
    """The scores of context and of the best baseline, if context took at most half its steps."""
    table, steps = _by_seed(results, family), _by_seed(results, family, "steps").max()
    rivals = table.filter(BASELINES).mean()
    if rivals.empty or CONTEXT not in table:
        return []
    best = rivals.idxmax()
    return [table[CONTEXT], table[best]] if steps[CONTEXT] <= steps[best] / 2 else []


def families_at_half(results: Results) -> Interval:
    def count(*means: float) -> int:
        return sum(own >= best for own, best in zip(means[::2], means[1::2], strict=True))

    pairs = [series for family in FAMILIES for series in _at_half(results, family)]
    return paired(count, *pairs) if pairs else UNMEASURED
