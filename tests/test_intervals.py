"""Intervals against SciPy and against values worked out by hand."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from metarl.analysis import intervals
from metarl.analysis.intervals import (
    Interval,
    band,
    column_bands,
    interquartile_mean,
    interval,
    metric_interval,
    probability_of_improvement,
    share,
)

samples = st.lists(st.integers(-5, 5), min_size=1, max_size=12).map(lambda v: np.array(v, float))


@given(samples, samples)
def test_the_statistics_match_scipy(first, second):
    assert interquartile_mean(first).value == pytest.approx(stats.trim_mean(first, 0.25))
    wins = stats.mannwhitneyu(first, second).statistic / (len(first) * len(second))
    assert probability_of_improvement(first, second).value == pytest.approx(wins)


def test_the_intervals_match_scipy():
    first, second = np.random.default_rng(1).normal(size=(2, 30))
    options = {"method": "percentile", "n_resamples": 4000, "rng": 0}

    def middle(values, axis):
        return stats.trim_mean(values, 0.25, axis=axis)

    def wins(a, b, axis):
        return (a[..., :, None] > b[..., None, :]).mean(axis=(-1, -2))

    expected = stats.bootstrap([first], middle, **options).confidence_interval
    assert interquartile_mean(first)[1:3] == pytest.approx(expected, abs=0.04)
    expected = stats.bootstrap([first, second], wins, **options).confidence_interval
    assert probability_of_improvement(first, second)[1:3] == pytest.approx(expected, abs=0.02)


@given(st.lists(st.booleans(), min_size=2, max_size=200))
def test_a_share_of_seeds_has_wilsons_interval(outcomes):
    expected = stats.binomtest(sum(outcomes), len(outcomes)).proportion_ci(method="wilson")
    found = share(100 * np.array([*outcomes, np.nan]), 100)
    assert found[1:] == pytest.approx((100 * expected.low, 100 * expected.high, len(outcomes)))


def test_no_share_is_certain_because_its_seeds_agree():
    wilson = 5 / (5 + 1.96**2), 1
    ones, rows = np.ones(5), pd.DataFrame({"seed": range(5), "episode": 1, "success": 1.0})
    for found in (
        metric_interval(pd.Series(ones, name="success_rate")),
        interquartile_mean(ones, is_share=True),
        probability_of_improvement(ones, np.zeros(9)),
        next(band(rows, "episode", "success").itertuples()),
    ):
        assert (found.low, found.high) == pytest.approx(wilson, abs=1e-4)
    assert share([1, 1, 1, 1, 0.99]).low == pytest.approx(0.998 * wilson[0], abs=1e-4)


def test_seeds_that_agree_are_not_shown_as_an_interval():
    assert np.isnan(interval([0.1] * 5).low)
    assert f"{interval([0.1] * 5)}" == "0.1"
    assert f"{interval([0.1] * 6)}" == "0.1 (no spread)"
    assert f"{Interval(149.9, 149.88, 149.92, 9)}" == "149.90 [149.88, 149.92]"


@pytest.mark.parametrize(
    ("numbers", "spec", "shown"),
    [
        ((0.06585, 0.04364, 0.1321), "", "0.066 [0.044, 0.132]"),
        ((93437, 87287, 99765), "", "93,400 [87,300, 99,800]"),
        ((-0.004, -3.21, 2.87), "", "0.0 [-3.2, 2.9]"),
        ((2.345e-9, 1.234e-9, 3.456e-9), "", "2.3e-09 [1.2e-09, 3.5e-09]"),
        ((1.5, 1.0, np.inf), "", "1.5 [1, inf]"),
        ((19.24, 1.09, 59.26), "+.2f", "+19 [+1, +59]"),
        ((9.26, 9.04, 9.61), ".1f", "9.3 [9.0, 9.6]"),
    ],
)
def test_numbers_are_rounded_to_two_digits_of_the_half_width(numbers, spec, shown):
    assert Interval(*numbers, 9).at_most(spec) == shown


def test_ranking_needs_memory_linear_in_the_seeds():
    first, second = np.random.default_rng(0).normal(size=(2, 6000))
    tracemalloc.start()
    interquartile_mean(first), probability_of_improvement(first, second)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 100e6  # a table of all pairs would take 288 MB


def test_column_bands_agree_with_single_intervals():
    table = np.random.default_rng(1).normal(size=(9, 600))
    for column in (0, 599):
        assert column_bands(table)[column] == pytest.approx(interval(table[:, column])[:3])


def test_column_bands_skip_the_seeds_that_lack_a_column():
    bands = column_bands(np.array([[1, 5, np.nan], [3, np.nan, np.nan], [np.nan] * 3]))
    np.testing.assert_equal(bands, [[2, 1, 3], [5, np.nan, np.nan], [np.nan] * 3])


def test_the_ends_are_numpys_percentiles_of_the_resamples_that_have_a_value():
    rng = np.random.default_rng(0)
    estimates = rng.normal(size=(2000, 30))
    estimates[rng.random(estimates.shape) < np.linspace(0, 0.9, 30)] = np.nan
    expected = np.nanpercentile(estimates, [2.5, 97.5], axis=0)
    assert (intervals._ends(estimates, np.full(30, 8)) == expected).all()
