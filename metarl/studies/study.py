"""What a folder in `experiments/` declares."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd
from matplotlib.figure import Figure as Picture

from metarl.config.plan import Plan
from metarl.studies.claims import Claim
from metarl.studies.results import Results, RunKey

Runs = Mapping[RunKey, Sequence[str]]  # each run's overrides, as typed after `metarl`


@dataclass(frozen=True)
class Output:
    name: str  # of its files, and for `metarl reproduce NAME`
    title: str
    caption: str | Callable[[Results], str]
    runs: Sequence[RunKey] | None = field(default=None, kw_only=True)  # None: all, guests too
    readings: Sequence[str] = field(default=(), kw_only=True)  # the choices that it rests on
    claims: Sequence[Claim] = field(default=(), kw_only=True)
    counts_seeds: bool = field(default=True, kw_only=True)  # at the end of the caption


@dataclass(frozen=True)
class Figure(Output):
    draw: Callable[[Results], tuple[Picture, pd.DataFrame]]  # the picture, and its numbers


@dataclass(frozen=True)
class Table(Output):
    tabulate: Callable[[Results], pd.DataFrame]  # a cell is a text, a number or an Interval
    formats: Mapping[str, str] = field(default_factory=dict, kw_only=True)  # by column: ".1f"


@dataclass(frozen=True)
class Study:
    """`quick` holds the overrides of --quick: one list for all runs, or a function of a run's key.

    `fixed` lists the keys that a user may not override, since the study varies or relies on them.
    `guest(label, overrides)` gives the runs that `--with OVERRIDES` adds.
    `optional` has the runs that --add and --skip can name, each with whether it runs by default.
    `core_minutes` is what the full form takes: in all, or as a function of a run's key.
    `common` has overrides for whichever runs read them, guests too.

    `kept(key, plan)` says whether the study ships this run's results; then only --fresh trains it.
    `unfit(key, plans)` says why a run has no place, or is empty. With it, a run that is unfit,
    fails or cannot be planned is in `Results.reasons`, and the outputs are made without it.
    """

    title: str
    runs: Runs
    outputs: Sequence[Figure | Table]
    quick: Sequence[str] | Callable[[RunKey], Sequence[str]]
    fixed: Sequence[str] = ()
    guest: Callable[[str, list[str]], Runs] | None = None
    paper: bool = False  # a paper's study also runs when no name is given
    optional: Mapping[str, bool] = field(default_factory=dict)
    core_minutes: float | Callable[[RunKey], float] | None = None
    common: Sequence[str] = ()
    kept: Callable[[RunKey, Plan], bool] | None = None
    unfit: Callable[[RunKey, Mapping[RunKey, Plan]], str] | None = None
