"""95% intervals over seeds: the percentile bootstrap, and Wilson's interval for a share."""

import math
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

if TYPE_CHECKING:
    import pandas as pd

RESAMPLES = 2000
SHARES = {"success", "success_rate", "diverged"}  # the columns and metrics that run from 0 to 1
AGREEING_SEEDS = 6  # the fewest whose range is a 95% interval for their median
_Z_SQUARED = 1.959963984540054**2
_COLUMNS_AT_ONCE, _DRAWS_AT_ONCE = 512, 1_000_000  # these bound the memory


class Interval(NamedTuple):
    """The ends are NaN where the seeds are too few to give any."""

    value: float
    low: float
    high: float
    seeds: int

    def __format__(self, spec: str) -> str:
        """With no `spec`, rounded to what the interval supports."""
        if self.low < self.high:
            value, low, high = (format(x, spec) if spec else self._rounded(x) for x in self[:3])
            return f"{value} [{low}, {high}]"
        value = format(self.value, spec) if spec else brief(self.value)
        return value + " (no spread)" * bool(self.low == self.high)

    def at_most(self, spec: str) -> str:
        """In a format such as ",.2f", but with no digit that the interval does not support."""
        fixed = re.fullmatch(r"(.*)\.(\d+)f", spec)
        if not (fixed and self._has_width and (places := self._places) < int(fixed[2])):
            return format(self, spec)
        value, low, high = (round(x, places) if places < 0 else x for x in self[:3])
        shown = self._replace(value=value, low=low, high=high)
        return format(shown, f"{fixed[1]}.{max(places, 0)}f")

    @property
    def _has_width(self) -> bool:
        return 0 < self.high - self.low < math.inf

    @property
    def _places(self) -> int:
        """The decimal place of the half-width's second digit."""
        return 1 - _exponent((self.high - self.low) / 2)

    def _rounded(self, number: float) -> str:
        if not self._has_width:
            return brief(number)
        size = _exponent(max(abs(self.low), abs(self.high)))
        places = self._places - (self._places + size > 3)  # a fifth digit only to part the ends
        if -5 < size < 12:
            return f"{round(number, places) + 0.0:,.{max(places, 0)}f}"
        return f"{round(number, places) + 0.0:.{size + places + 1}g}"


def _exponent(number: float) -> int:
    return int(f"{number:e}".partition("e")[2])


def brief(number: float) -> str:
    """About four significant digits, and no exponent for large counts."""
    return f"{number:,.0f}" if 1000 <= abs(number) < 1e12 else f"{number:.4g}"


def interval(samples: ArrayLike, statistic: Callable[..., Any] = np.mean) -> Interval:
    """The statistic and its interval. Seeds with a NaN are not counted.

    `samples` has the seeds on axis 0, so further columns stay paired when seeds are resampled.
    `statistic(samples, axis=0)` must give one number.
    """
    values = np.asarray(samples, float)
    values = values[~np.isnan(values).any(axis=tuple(range(1, values.ndim)))]
    return _estimate(lambda draws: [statistic(values[each], axis=0) for each in draws], len(values))


def share(samples: ArrayLike, whole: float = 1.0) -> Interval:
    """The mean of values from 0 to `whole`, such as whether each seed succeeded."""
    values = np.asarray(samples, float)
    value, low, high = whole * column_bands(values[:, None] / whole, shares=True)[0]
    return Interval(float(value), float(low), float(high), int((~np.isnan(values)).sum()))


def metric_interval(values: "pd.Series") -> Interval:
    """The mean of a column of a job's metrics."""
    return share(values) if values.name in SHARES else interval(values)


def paired(combine: Callable[..., Any], *samples: "pd.Series") -> Interval:
    """A function of several means, such as their difference. The series are indexed by seed, and
    are resampled together, since methods meet the same tasks and starts under one seed.
    """
    import pandas as pd

    with np.errstate(divide="ignore", invalid="ignore"):
        table = pd.concat(samples, axis=1).sort_index()
        return interval(table, lambda values, axis: combine(*values.mean(axis)))


def interquartile_mean(values: np.ndarray, is_share: bool = False) -> Interval:
    """The mean without the lowest and highest quarters, rounded down to whole seeds."""
    count = len(values)
    middle = slice(count // 4, count - count // 4)
    found = _estimate(lambda draws: np.sort(values[draws])[:, middle].mean(axis=1), count)
    return _as_share(found) if is_share else found


def probability_of_improvement(values: np.ndarray, others: np.ndarray) -> Interval:
    """The chance that a seed of the first run scores above one of the other. A tie counts half."""
    others = np.sort(others)
    below, level = (np.searchsorted(others, values, side) for side in ("left", "right"))

    def chances(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
        among_lowest = np.pad(_times_drawn(theirs).cumsum(axis=1), [(0, 0), (1, 0)])
        beaten = (among_lowest[:, below] + among_lowest[:, level]) / 2
        return np.take_along_axis(beaten, ours, axis=1).mean(axis=1) / len(others)

    return _as_share(_estimate(chances, len(values), len(others)))


def band(rows: "pd.DataFrame", x: str, y: str) -> "pd.DataFrame":
    """For each `x`, an Interval's fields for the mean of `y`. A seed's rows are averaged first."""
    import pandas as pd

    table = rows.groupby(["seed", x])[y].mean().unstack(x)
    bands = column_bands(table.to_numpy(float), shares=y in SHARES)
    found = pd.DataFrame(bands, table.columns, Interval._fields[:3])
    return found.assign(seeds=table.count()).reset_index()


def column_bands(table: np.ndarray, shares: ArrayLike = False) -> np.ndarray:
    """For a table [seed, column], each column's mean, low and high. NaN is a missing value.

    `shares` says whether values run from 0 to 1, for all the columns or for each.
    """
    present, values = ~np.isnan(table), np.nan_to_num(table)
    seeds, bands = present.sum(0), np.full((table.shape[1], 3), np.nan)
    with np.errstate(divide="ignore", invalid="ignore"):
        bands[:, 0] = values.sum(0) / seeds
        for start in range(0, table.shape[1] if len(table) > 1 else 0, _COLUMNS_AT_ONCE):
            part = slice(start, start + _COLUMNS_AT_ONCE)

            def means(draws: np.ndarray, part: slice = part) -> np.ndarray:
                times = _times_drawn(draws).astype(float)
                counts = len(table) if present[:, part].all() else times @ present[:, part]
                return times @ values[:, part] / counts

            bands[part, 1:] = _ends(_bootstrap(means, len(table)), seeds[part]).T
        if np.any(shares):
            all_or_nothing = np.isin(values, [0, 1]).all(axis=0)
            ends = _widened(bands[:, 0], bands[:, 1], bands[:, 2], seeds)
            as_shares = np.where(all_or_nothing, _wilson(bands[:, 0], seeds), ends)
            bands[:, 1:] = np.where(shares, as_shares, bands[:, 1:].T).T
    bands[seeds < 2, 1:] = np.nan
    return bands


def _estimate(statistic: Callable[..., Any], *counts: int) -> Interval:
    seeds, ends = min(counts), np.full(2, np.nan)
    value = statistic(*(np.arange(count)[None] for count in counts))[0] if seeds else np.nan
    if seeds > 1:
        estimates = _bootstrap(statistic, *counts)
        if not np.isnan(estimates).any():
            ends = _ends(estimates[:, None], np.array([seeds]))[:, 0]
    return Interval(float(value), float(ends[0]), float(ends[1]), seeds)


def _bootstrap(statistic: Callable[..., Any], *counts: int) -> np.ndarray:
    """A row for each resample. `statistic` takes the drawn indices [resample, count] of each of
    several independent samples.
    """
    streams = [(np.random.default_rng(number), count) for number, count in enumerate(counts)]
    block = max(1, _DRAWS_AT_ONCE // max(counts))
    sizes = [min(block, RESAMPLES - start) for start in range(0, RESAMPLES, block)]
    return np.concatenate(
        [statistic(*(rng.integers(n, size=(size, n)) for rng, n in streams)) for size in sizes]
    )


def _times_drawn(draws: np.ndarray) -> np.ndarray:
    places = draws + draws.shape[1] * np.arange(len(draws))[:, None]
    return np.bincount(places.ravel(), minlength=draws.size).reshape(draws.shape)


def _ends(estimates: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """As [2, column]. A few seeds that happen to agree give no interval, rather than a point."""
    # The numbers of np.nanpercentile, which would take longer than the whole bootstrap.
    ordered = estimates.T.copy()
    ordered.sort()
    places = np.outer([0.025, 0.975], np.maximum((~np.isnan(ordered)).sum(axis=1) - 1, 0))
    below, above = (ordered[range(len(seeds)), x(places).astype(int)] for x in (np.floor, np.ceil))
    part, gap = places % 1, above - below
    ends = np.where(part < 0.5, below + gap * part, above - gap * (1 - part))
    ends[:, seeds < 2] = np.nan
    agree = np.isclose(ends[0], ends[1], rtol=1e-13, atol=0)
    return np.where(agree, np.where(seeds < AGREEING_SEEDS, np.nan, ends[0]), ends)


def _wilson(value: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """Wilson's (1927) score interval, as [2, column]."""
    reach = np.sqrt(_Z_SQUARED * (seeds * value * (1 - value) + _Z_SQUARED / 4))
    ends = (seeds * value + _Z_SQUARED / 2 + np.outer([-1, 1], reach)) / (seeds + _Z_SQUARED)
    return ends.round(15).clip(0, 1)


def _widened(value: Any, low: Any, high: Any, seeds: Any) -> tuple[Any, Any]:
    """Resampling cannot draw a failure that no seed met. So allow for as many unseen seeds at 0,
    or at 1, as Wilson's interval does when all agree.
    """
    unseen = _Z_SQUARED / (seeds + _Z_SQUARED)
    return np.fmin(low, value * (1 - unseen)), np.fmax(high, value + (1 - value) * unseen)


def _as_share(found: Interval) -> Interval:
    low, high = _widened(*found) if found.seeds > 1 else found[1:3]
    return found._replace(low=float(low), high=float(high))
