"""A claim, the condition that tests it, and the verdict."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from metarl.analysis.intervals import Interval
from metarl.studies.results import Results, RunKey

REPRODUCED, NOT_REPRODUCED, INCONCLUSIVE = "reproduced", "not reproduced", "inconclusive"
NOT_REACHED, NOT_RUN = "not reached at this budget", "not run"  # the second is also a table's cell
COLUMNS = ["paper", "claim", "test", "paper_value", "measured", "low", "high", "seeds", "verdict"]


class Condition(NamedTuple):
    """The values from `least` to `most`, both included."""

    least: float
    most: float
    text: str

    def verdict(self, measured: Interval) -> str:
        """An interval with NaN ends, as from one seed, fails every comparison: inconclusive."""
        if self.least <= measured.low and measured.high <= self.most:
            return REPRODUCED
        if measured.high < self.least or self.most < measured.low:
            return NOT_REPRODUCED
        return INCONCLUSIVE


def above(limit: float) -> Condition:
    return Condition(math.nextafter(limit, math.inf), math.inf, f"above {limit:g}")


def below(limit: float) -> Condition:
    return Condition(-math.inf, math.nextafter(limit, -math.inf), f"below {limit:g}")


def at_least(limit: float) -> Condition:
    return Condition(limit, math.inf, f"at least {limit:g}")


def between(least: float, most: float) -> Condition:
    return Condition(least, most, f"from {least:g} to {most:g}")


@dataclass(frozen=True)
class Claim:
    text: str
    test: str  # what is measured; the condition is added to it
    measure: Callable[[Results], Interval]
    condition: Condition
    paper_value: str = ""
    smaller_budget: bool = field(default=False, kw_only=True)  # or network, than the paper's
    runs: Sequence[RunKey] = field(default=(), kw_only=True)  # the optional runs that it needs

    def verdict(self, measured: Interval) -> str:
        verdict = self.condition.verdict(measured)
        return NOT_REACHED if self.smaller_budget and verdict == NOT_REPRODUCED else verdict

    def judge(self, paper: str, results: Results) -> dict[str, Any]:
        """A row of claims.csv."""
        was_run = all(key in results or key in results.kept for key in self.runs)
        measured = self.measure(results) if was_run else Interval(math.nan, math.nan, math.nan, 0)
        test, verdict = f"{self.test}: {self.condition.text}", self.verdict(measured)
        row = paper, self.text, test, self.paper_value, *measured, verdict if was_run else NOT_RUN
        return dict(zip(COLUMNS, row, strict=True))


def measured(row: dict[str, Any]) -> str:
    """A row's value and interval, for reading."""
    found = Interval(row["measured"], row["low"], row["high"], row["seeds"])
    return "not measured" if math.isnan(found.value) else f"{found}"
