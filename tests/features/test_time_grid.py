"""Inference of a time column's period, and lookups of earlier rows."""

import numpy as np
import pandas as pd
import pytest

from regdesk.features.time_grid import infer_time_grid
from regdesk.features.timeline import NO_ROW, Timeline
from tests.support.assertions import raises_user_error


def convert_to_days(dates):
    return np.asarray((pd.DatetimeIndex(dates) - pd.Timestamp(0)) / pd.Timedelta(days=1))


def infer_grid(times, is_date=True):
    return infer_time_grid(times, np.zeros(len(times)), is_date, "t")


@pytest.mark.parametrize(
    ("frequency", "duration", "season_lengths"),
    [
        ("15min", "30 minutes", [96, 672]),
        ("h", "2 hours", [24, 168]),
        ("D", "2 days", [7]),
        ("B", "2 business days", [5]),
        ("10D", "20 days", []),
        ("W-WED", "2 weeks", [52]),
        ("4W", "8 weeks", [13]),
        ("MS", "2 months", [12]),
        ("ME", "2 months", [12]),
        ("BME", "2 months", [12]),
        ("WOM-1FRI", "2 months", [12]),
        ("QE", "2 quarters", [4]),
        ("YS", "2 years", []),
    ],
)
def test_period_is_inferred_from_shuffled_dates_with_gaps(frequency, duration, season_lengths):
    indices = np.random.default_rng(0).permutation(80)[:55]
    times = convert_to_days(pd.date_range("1962-01-01", periods=80, freq=frequency))[indices]
    grid = infer_grid(times)
    assert np.ptp(grid.compute_periods(times) - indices) == 0
    assert (grid.format_duration(2), grid.season_lengths) == (duration, season_lengths)


@pytest.mark.parametrize(
    ("times", "season_lengths"),
    [
        (np.arange(60.0), []),
        (1900.0 + 5 * np.arange(60), []),
        ((1949 + np.arange(60) / 12).round(2), [12]),
        (pd.date_range("2001", periods=60, freq="MS").strftime("%Y%m"), [12]),
        (pd.date_range("2001", periods=60).strftime("%Y%m%d"), [7]),
    ],
)
def test_period_is_inferred_from_numbers(times, season_lengths):
    indices = np.delete(np.arange(60), [3, 20, 21, 22])
    times = np.asarray(times, float)[indices]
    grid = infer_grid(times, is_date=False)
    assert np.ptp(grid.compute_periods(times) - indices) == 0
    assert grid.season_lengths == season_lengths


@pytest.mark.parametrize(("frequency", "max_shift_days"), [("D", 0.2), ("W", 2)])
def test_jitter_within_a_period_is_ignored(frequency, max_shift_days):
    times = convert_to_days(pd.date_range("2020-01-01 12:00", periods=50, freq=frequency))
    times[::7] += np.random.default_rng(0).uniform(-max_shift_days, max_shift_days, 8)
    assert (np.diff(infer_grid(times).compute_periods(times)) == 1).all()


def test_series_may_report_on_different_weekdays():
    times = np.append(np.arange(0.0, 70, 7), np.arange(3.0, 73, 7))
    grid = infer_time_grid(times, np.repeat([0.0, 1.0], 10), True, "t")
    assert grid.format_duration(1) == "1 week"


def test_weekend_has_no_business_day():
    grid = infer_grid(convert_to_days(pd.bdate_range("2024-01-01", periods=30)))
    assert np.isnan(grid.compute_periods(convert_to_days(["2024-03-02", None]))).all()


def test_times_without_a_period_are_refused():
    with raises_user_error("irregular_times", column_name="t"):
        infer_grid(np.random.default_rng(0).uniform(size=50), is_date=False)
    with raises_user_error("single_time", column_name="t"):
        infer_grid(np.ones(5))


@pytest.mark.parametrize("seed", range(5))
def test_lookups_match_a_row_by_row_search(seed):
    generator = np.random.default_rng(seed)
    series, periods = np.divmod(generator.permutation(120)[:90].astype(float), 40)
    values = np.where(generator.random(90) < 0.15, np.nan, generator.normal(size=90))
    periods[0] = series[1] = np.nan
    lag, length = generator.integers(1, 6, 2).tolist()
    timeline = Timeline(series, periods)
    lagged_rows = timeline.find_lagged_rows(~np.isnan(values), lag)
    means = timeline.compute_rolling_means(values, lag, length)
    for index in range(90):
        is_known = (series == series[index]) & ~np.isnan(values + periods)
        ages, known_values = periods[index] - periods[is_known], values[is_known]
        assert lagged_rows[index] == next(iter(np.flatnonzero(is_known)[ages == lag]), NO_ROW)
        window = known_values[(ages >= lag) & (ages < lag + length)]
        is_covered = len(window) and ages.min() <= lag and ages.max() >= lag + length - 1
        np.testing.assert_allclose(means[index], window.mean() if is_covered else np.nan)
