"""Intervals of θ contain the true values, whatever the penalty."""

import numpy as np
import pandas as pd
import pytest

import regdesk
from tests.support.frames import make_numeric_frame

LEVEL_EFFECTS = pd.Series({"a": -1.0, "b": -0.5, "c": 0.0, "d": 1.5})


def sample_frame(rng, row_count, slopes, correlation, is_logistic):
    x = np.sqrt(1 - correlation) * rng.normal(size=(row_count, len(slopes)))
    x += np.sqrt(correlation) * rng.normal(size=(row_count, 1))
    y = x @ slopes + (rng.logistic if is_logistic else rng.normal)(size=row_count)
    return pd.DataFrame(x).add_prefix("x").assign(y=(y > 0).astype(int) if is_logistic else y)


def check_containment(intervals, true_slopes):
    return ((intervals.low <= true_slopes) & (true_slopes <= intervals.high)).to_numpy()


@pytest.mark.parametrize(
    ("row_count", "slopes", "correlation", "is_logistic", "l1_ratio", "table_count"),
    [
        pytest.param(200, [1, -1, 0.5, 0, 0, 0], 0.9, False, 0, 25, id="correlated"),
        pytest.param(100, [0.1] * 20, 0, False, 0, 10, id="weak"),
        pytest.param(100, [0.1] * 20, 0, False, 1, 10, id="weak lasso"),
        pytest.param(300, [1, -1, 0.5, 0, 0, 0], 0.9, True, 0, 15, id="correlated logistic"),
        pytest.param(100, [0.2] * 20, 0, True, 1, 10, id="weak logistic lasso"),
        pytest.param(50, [1, -1, 0.5] + [0] * 77, 0.5, False, 0, 15, id="wide"),
        pytest.param(60, [8, -8, 4], 0, True, 0, 30, id="separable"),
    ],
)
def test_coverage(row_count, slopes, correlation, is_logistic, l1_ratio, table_count):
    rng, is_covered = np.random.default_rng(0), []
    for _ in range(table_count):
        frame = sample_frame(rng, row_count, np.array(slopes), correlation, is_logistic)
        intervals = regdesk.fit(frame, "y", l1_ratio=l1_ratio).bootstrap(40)
        is_covered.append(check_containment(intervals, slopes))
    assert 0.85 <= np.mean(is_covered) <= 0.98


@pytest.mark.parametrize("has_duplicate_column", [False, True])
def test_all_levels_of_a_category_have_narrow_intervals(has_duplicate_column):
    rng, is_covered = np.random.default_rng(0), []
    for _ in range(25):
        frame = sample_frame(rng, 400, np.ones(1), 0, False)
        frame["shop"] = rng.choice(LEVEL_EFFECTS.index, len(frame))
        frame["y"] += frame.shop.map(LEVEL_EFFECTS)
        if has_duplicate_column:
            frame["copy"] = frame.x0
        intervals = regdesk.fit(frame, "y", lam=100).bootstrap(40)
        assert ("debiased" in intervals.attrs["method"]) == has_duplicate_column
        level_intervals = intervals.filter(like="shop", axis=0).sort_index()
        assert (level_intervals.high - level_intervals.low < 0.5).all()
        is_covered.append(check_containment(level_intervals, LEVEL_EFFECTS.to_numpy()))
        if has_duplicate_column:
            assert intervals.high["copy"] - intervals.low["copy"] > 1
    assert np.mean(is_covered) >= 0.85


@pytest.mark.parametrize("class_count", [0, 2, 3])
def test_debiased_intervals_agree_with_standard_errors(class_count, monkeypatch):
    monkeypatch.setattr("regdesk.analysis.coefficient_intervals.MIN_VALID_RESAMPLE_FRACTION", 2)
    frame = make_numeric_frame((2000, 3), class_count)
    options = {"model": "logistic"} if class_count else {}
    intervals = regdesk.fit(frame, "y", lam=500, **options).bootstrap(20)
    expected = regdesk.fit(frame, "y", lam=0, **options).standard_errors().loc[intervals.index]
    np.testing.assert_allclose((intervals.high - intervals.low) / 3.29, expected.se, rtol=0.1)
    centers = (intervals.high + intervals.low) / 2
    assert (abs(centers - expected.coefficient) < 0.3 * expected.se).all()


def test_counts_are_resampled_as_observations(monkeypatch):
    monkeypatch.setattr("regdesk.features.frequency_weights.MAX_EXPANDED_ROW_COUNT", 10)
    frame = make_numeric_frame((30, 2)).assign(n=5000)
    result = regdesk.fit(frame, "y", weights="n", weight_type="frequency", lam=0)
    intervals, errors = result.bootstrap(), result.standard_errors().se.iloc[1:]
    np.testing.assert_allclose((intervals.high - intervals.low) / 3.29, errors, rtol=0.3)
