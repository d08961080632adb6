"""Powers, products, logs, levels, missing values and dates, and their penalty factors."""

import numpy as np
import pandas as pd
import pytest

import regdesk
from tests.support.assertions import raises_user_error
from tests.support.frames import MIXED_FRAME_INPUTS, make_mixed_frame
from tests.support.problems import assert_close


def fit_term_names(frame, target="y", **options):
    return regdesk.fit(frame, target, lambdas=[1], **options).coefficients.index.tolist()


@pytest.fixture
def product_frame():
    x, z = np.random.default_rng(0).uniform(10, 15, (2, 200))
    return pd.DataFrame({"x": x - x.mean() + 12.5, "z": z, "y": x * z})


def test_power_and_product_names(product_frame):
    assert fit_term_names(product_frame, features="x", degree=3) == [
        "x",
        "(x-12.5)^2",
        "(x-12.5)^3",
    ]
    assert fit_term_names(product_frame, interactions=True, raw_powers=True) == ["x", "z", "x*z"]
    assert fit_term_names(product_frame, degrees={"z": 2}, scale=False) == ["x", "z", "z^2"]
    cubic = fit_term_names(product_frame, degree=3, interactions=True, raw_powers=True)
    assert sorted(cubic) == sorted("x x^2 x^3 z z^2 z^3 x*z x*z^2 x^2*z".split())  # noqa: SIM905


def test_large_factors_on_high_powers_reduce_quartic_to_parabola():
    rng = np.random.default_rng(1)
    x = rng.uniform(0, 10, 20)
    frame = pd.DataFrame({"x": x, "y": 5 * x - 0.4 * x**2 + rng.normal(size=20)})
    factors = {"x": 0, "x^2": 0, "x^3": 1e9, "x^4": 1e9}
    result = regdesk.fit(frame, "y", degree=4, lam=1, penalty_factors=factors)
    assert_close(result.predict(frame), np.polyval(np.polyfit(x, frame.y, 2), x))


def test_factors_match_normal_equation(product_frame):
    result = regdesk.fit(product_frame, "y", lam=7, scale=False, penalty_factors={"x": 0, "z": 30})
    x = np.column_stack([np.ones(200), product_frame.x, product_frame.z])
    coefficients = np.linalg.solve(x.T @ x + 7 * np.diag([0, 0, 30]), x.T @ product_frame.y)
    np.testing.assert_allclose([result.intercept, *result.coefficients], coefficients, rtol=1e-8)


def test_column_factor_applies_to_all_terms_and_unknown_term_raises(product_frame):
    result = regdesk.fit(product_frame, "y", degree=2, lam=1, penalty_factors={"x:all": 1e12})
    assert result.scaled_coefficients.filter(like="x").abs().max() < 1e-8
    with raises_user_error("name_not_found", category="term", name="x^5"):
        regdesk.fit(product_frame, "y", degree=2, penalty_factors={"x^5": 2})


def test_reference_level_is_dropped_only_without_penalty():
    frame, options = make_mixed_frame(), {"target": "price", "features": ["colour", "member"]}
    levels = ["colour=blue", "colour=green", "colour=red", "colour=(missing)", "member=yes"]
    assert fit_term_names(frame, **options) == levels
    levels.remove("colour=red")
    assert fit_term_names(frame, lam=0, **options) == levels
    assert fit_term_names(frame, penalty_factors={"colour": 0}, **options) == levels


def test_fit_is_invariant_to_level_order():
    frame = make_mixed_frame()
    renamed = frame.replace({"colour": {"blue": "violet"}})
    first, second = (
        regdesk.fit(f, "price", features=MIXED_FRAME_INPUTS, lam=50).predict(f)
        for f in (frame, renamed)
    )
    assert_close(first, second, 1e-10)


def test_missing_value_is_mean_imputed_with_indicator():
    frame = make_mixed_frame()
    filled = frame.assign(age=frame.age.fillna(frame.age.mean()), flag=frame.age.isna() * 1.0)
    first = regdesk.fit(frame, "price", features=["age"], lam=3)
    second = regdesk.fit(filled, "price", features=["age", "flag"], lam=3)
    assert first.coefficients.index.tolist() == ["age", "age was missing"]
    assert_close(first.predict(frame), second.predict(filled), 1e-10)


def test_log_target_is_back_transformed_with_smearing():
    frame = make_mixed_frame()
    result = regdesk.fit(frame, "price", features="size", logs="size", log_target=True, lam=0)
    log_predictions = np.polyval(
        np.polyfit(np.log(frame["size"]), np.log(frame.price), 1), np.log(frame["size"])
    )
    expected = np.exp(log_predictions) * (frame.price / np.exp(log_predictions)).mean()
    assert_close(result.predict(frame), expected, 1e-10)
    rmse = np.sqrt(((expected - frame.price) ** 2).mean())
    assert result.scores.training["RMSE"] == pytest.approx(rmse)
    assert rmse < result.scores.validation["RMSE"] < 1.1 * rmse


def test_log_of_zero_raises(product_frame):
    with pytest.raises(regdesk.UserError, match="“x” is zero or negative in 1 row"):
        regdesk.fit(product_frame.assign(x=np.arange(200.0)), "y", logs="x")


def test_date_yields_trend_month_and_weekday_terms():
    day = pd.Series(pd.date_range("2021-01-01", periods=800))
    y = 0.01 * np.arange(800) + 3 * (day.dt.month == 7) - 2 * (day.dt.day_of_week == 6)
    frame = pd.DataFrame({"day": day, "y": y})
    coefficients = regdesk.fit(frame, "y", lam=0).coefficients
    expected = {"day (days)": 0.01, "day month=Jul": 3, "day weekday=Sun": -2}
    assert coefficients[coefficients.abs() > 1e-9].to_dict() == pytest.approx(expected)


def test_spline_extrapolates_linearly():
    x = np.linspace(0, 6, 200)
    result = regdesk.fit(pd.DataFrame({"x": x, "y": np.sin(x)}), "y", splines="x")
    assert result.scores.validation["R²"] > 0.99
    for outside_values in ([7, 9, 11, 13], [-7, -5, -3, -1]):
        assert np.diff(result.predict(pd.DataFrame({"x": outside_values})), 2) == pytest.approx(
            0, abs=1e-9
        )


def test_too_many_terms_raise():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 51))).add_prefix("c")
    with raises_user_error("too_many_terms", limit=250_000):
        regdesk.fit(frame, "c0", degree=10, interactions=True)
