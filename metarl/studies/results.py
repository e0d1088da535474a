"""The finished runs that a figure, table or claim is given."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

if TYPE_CHECKING:
    from metarl.config.plan import Plan
    from metarl.execution.jobs import Job

RunKey = Any  # a text, or a tuple for a grid of runs


def label(key: RunKey) -> str:
    return ", ".join(map(str, key)) if isinstance(key, tuple) else str(key)


class Results(Mapping[RunKey, "Job"]):
    """Jobs by their keys in the study. `guests` holds the labels of what --with added.

    Some runs have no job: `kept` has those whose results the study ships, and `reasons` says why
    others were not made.
    """

    def __init__(
        self,
        jobs: Mapping[RunKey, "Job"],
        guests: Sequence[str] = (),
        kept: Mapping[RunKey, "Plan"] | None = None,
        reasons: Mapping[RunKey, str] | None = None,
    ) -> None:
        self._jobs, self.guests, self.kept, self.reasons = jobs, guests, kept or {}, reasons or {}
        self._episodes: dict[RunKey, pd.DataFrame] = {}

    __eq__, __hash__ = object.__eq__, object.__hash__  # so that a study can cache its measures

    def __getitem__(self, key: RunKey) -> "Job":
        return self._jobs[key]

    def __iter__(self) -> Iterator[RunKey]:
        return iter(self._jobs)

    def __len__(self) -> int:
        return len(self._jobs)

    def config(self, key: RunKey) -> dict[str, Any]:
        return self[key].plan.settings

    def diverged(self, key: RunKey) -> list[int]:
        return self[key].run.diverged(self[key].plan.seeds)

    def episodes(self, key: RunKey) -> pd.DataFrame:
        """The rows of the seeds that did not diverge."""
        if key not in self._episodes:
            rows = self[key].episodes()
            self._episodes[key] = rows[~rows["seed"].isin(self.diverged(key))]
        return self._episodes[key]

    def describe_seeds(self) -> str:
        """How many seeds there are, and how many of them diverged."""
        if not self:
            return ""
        counts = sorted({len(job.plan.seeds) for job in self.values()})
        span = f"{counts[0]:,}" + f" to {counts[-1]:,}" * (len(counts) > 1)
        text = f"{span} seed{'s' * (counts[-1] > 1)}{' a run' * (len(self) > 1)}"
        lost = [f"{len(seeds)} ({label(key)})" for key in self if (seeds := self.diverged(key))]
        if not lost:
            return f"{text}; none diverged."
        return f"{text}; diverged and left out: {'; '.join(lost)}."
