"""Prediction intervals: coverage overall and by prediction, and the target's possible range."""

import msgspec
import numpy as np
import pandas as pd
import pytest

import regdesk
from regdesk.analysis.prediction_intervals import fit_prediction_interval, infer_target_range
from regdesk.model.prediction_interval import PredictionInterval
from tests.support.assertions import raises_user_error
from tests.support.datasets import load_dataset
from tests.support.frames import make_mixed_frame, make_numeric_frame


def sample_frame(rng, row_count, noise_type):
    frame = pd.DataFrame(rng.normal(size=(row_count, 10))).add_prefix("x")
    noise = {
        "skewed": rng.exponential(size=row_count),
        "heavy-tailed": rng.standard_t(3, row_count),
        "heteroscedastic": rng.normal(size=row_count) * (0.2 + frame.x1.abs()),
    }.get(noise_type, rng.normal(size=row_count))
    target = frame.x0 + 0.5 * frame.x1 + noise
    if noise_type == "lognormal":
        target = np.exp(target / 2)
    return frame.assign(y=target, w=rng.uniform(1, 3, row_count))


@pytest.mark.parametrize(
    ("noise_type", "row_count", "options"),
    [
        ("normal", 60, {}),
        ("normal", 500, {"folds": "loo"}),
        ("skewed", 200, {"l1_ratio": 1}),
        ("heavy-tailed", 200, {"weights": "w"}),
        ("heteroscedastic", 200, {}),
        ("lognormal", 200, {"log_target": True}),
    ],
)
def test_prediction_intervals_have_nominal_coverage(noise_type, row_count, options):
    rng, coverages = np.random.default_rng(0), []
    for _ in range(40):
        result = regdesk.fit(sample_frame(rng, row_count, noise_type), "y", **options)
        new_rows = sample_frame(rng, 1000, noise_type)
        intervals = result.predict_interval(new_rows)
        coverages.append(new_rows.y.between(intervals.low, intervals.high).mean())
    np.testing.assert_allclose(intervals.prediction, result.predict(new_rows))
    print(f"Coverage: {np.mean(coverages):.3f}")
    assert 0.88 <= np.mean(coverages) <= 0.92


def test_invalid_interval_requests_are_rejected():
    frame = make_numeric_frame((12, 2))
    with raises_user_error("too_few_rows_for_interval", row_count=12):
        regdesk.fit(frame, "y").predict_interval(frame)
    with raises_user_error("invalid_confidence_level", level=90):
        regdesk.fit(frame, "y").predict_interval(frame, 90)
    with raises_user_error("interval_unsupported", family_name="logistic"):
        regdesk.fit(make_mixed_frame(), "sold").predict_interval(make_mixed_frame())


def compute_coverage_by_quintile(intervals, actual_values):
    is_covered = actual_values.between(intervals.low, intervals.high)
    return is_covered.groupby(pd.qcut(intervals.prediction, 5)).mean()


def test_diamond_prices_are_covered_in_each_quintile():
    frame = load_dataset("ggplot2::diamonds")
    new_rows = frame.sample(frac=0.25, random_state=0)
    intervals = regdesk.fit(frame.drop(new_rows.index), "price").predict_interval(new_rows)
    assert compute_coverage_by_quintile(intervals, new_rows.price).between(0.85, 0.95).all()
    assert (intervals.low >= 0).all()


@pytest.mark.parametrize("log_target", [False, True])
def test_width_follows_the_spread(log_target):
    rng = np.random.default_rng(0)
    x = rng.uniform(size=11_000)
    y = 3 * x + (0.1 + x) * rng.normal(size=len(x))
    frame = pd.DataFrame({"x": x, "y": np.exp(y) if log_target else y})
    result, new_rows = regdesk.fit(frame[:1000], "y", log_target=log_target), frame[1000:]
    coverages = compute_coverage_by_quintile(result.predict_interval(new_rows), new_rows.y)
    assert coverages.between(0.85, 0.95).all()


@pytest.mark.parametrize(("slope", "folds"), [(1, 10), (0, 10), (0, "loo")])
def test_constant_spread_gives_constant_width(slope, folds):
    rng, constant_count = np.random.default_rng(0), 0
    for _ in range(20):
        x, noise = rng.normal(size=(2, 150))
        frame = pd.DataFrame({"x": x, "y": slope * x + noise})
        intervals = regdesk.fit(frame, "y", folds=folds).predict_interval(frame)
        widths = intervals.high - intervals.low
        assert widths.min() > 1.5
        constant_count += np.ptp(widths) < 1e-9
    assert constant_count >= 18


@pytest.mark.parametrize("maximum", [1, 100])
def test_bounds_of_a_proportion_stay_in_range(maximum):
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 400))
    frame = pd.DataFrame({"x": x, "y": maximum / (1 + np.exp(-2 * x - noise))})
    new_rows = pd.DataFrame({"x": np.linspace(-9, 9, 50)})
    intervals = regdesk.fit(frame, "y").predict_interval(new_rows)
    assert ((intervals.low >= 0) & (intervals.low < intervals.high)).all()
    assert (intervals.high <= maximum).all()


@pytest.mark.parametrize(
    ("name", "extremes", "expected_range"),
    [
        ("profit", (-3, 50), (None, None)),
        ("depth", (-30, 0), (None, 0)),
        ("mpg", (9, 46), (0, None)),
        ("UrbanPct", (9, 46), (0, 100)),
        ("growth %", (9, 140), (0, None)),
        ("score", (31, 100), (0, 100)),
    ],
)
def test_target_range_inference(name, extremes, expected_range):
    assert infer_target_range(name, *extremes) == expected_range


def test_counts_are_observations(monkeypatch):
    monkeypatch.setattr("regdesk.features.frequency_weights.MAX_EXPANDED_ROW_COUNT", 10)
    frame = make_numeric_frame((12, 1)).assign(n=1000)
    result = regdesk.fit(frame, "y", weights="n", weight_type="frequency")
    intervals = result.predict_interval(frame, 0.999)
    assert (intervals.high > intervals.low).all()


@pytest.mark.parametrize("rare_row_count", [0, 12, 1000])
def test_tied_predictions_and_exact_fits_have_finite_bounds(rare_row_count):
    x = (np.arange(2000) < rare_row_count) + np.append(np.zeros(1999), 2)
    for noise_scale in (0, 0.01):
        noise = noise_scale * np.random.default_rng(0).normal(size=len(x))
        frame = pd.DataFrame({"x": x, "y": 5 * x + noise})
        result = regdesk.fit(frame, "y", model="linear", keep_extremes=True, validation="random")
        assert np.isfinite(result.predict_interval(frame)).all(axis=None)


def test_interval_is_a_small_serializable_value():
    frame = sample_frame(np.random.default_rng(0), 5000, "lognormal")
    interval = fit_prediction_interval(regdesk.fit(frame, "y")._result)
    content = msgspec.json.encode(interval)
    assert len(content) < 2000
    assert msgspec.json.decode(content, type=PredictionInterval) == interval
