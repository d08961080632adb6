"""Standard errors and intervals of θ."""

import numpy as np
import pandas as pd
import pytest

import regdesk
from tests.support.assertions import raises_user_error
from tests.support.frames import MIXED_FRAME_INPUTS, make_mixed_frame, make_numeric_frame


def build_design_matrix(frame):
    return np.column_stack([np.ones(len(frame)), frame.filter(like="x")])


def test_linear_standard_errors():
    frame = make_numeric_frame((80, 5))
    x = build_design_matrix(frame)
    dispersion = np.linalg.lstsq(x, frame.y)[1] / (80 - 6)
    expected = np.sqrt(dispersion * np.linalg.inv(x.T @ x).diagonal())
    errors = regdesk.fit(frame, "y", lam=0).standard_errors()
    np.testing.assert_allclose(errors.se, expected, 1e-7)
    assert errors.attrs["method"] == "classical"


def test_logistic_standard_errors():
    frame = make_numeric_frame((400, 3), 2)
    result, x = regdesk.fit(frame, "y", lam=0), build_design_matrix(frame)
    probabilities = result.predict_proba(frame)
    hessian = x.T * (probabilities * (1 - probabilities)) @ x
    expected = np.sqrt(np.linalg.inv(hessian).diagonal())
    np.testing.assert_allclose(result.standard_errors().se, expected, 1e-6)


def test_multinomial_standard_errors():
    frame = make_numeric_frame((600, 2), 3)
    result = regdesk.fit(frame, "y", model="logistic", lam=0)
    rows = zip(result.predict_proba(frame).to_numpy(), build_design_matrix(frame), strict=True)
    hessian = sum(
        np.kron(np.diag(probabilities) - np.outer(probabilities, probabilities), np.outer(x, x))
        for probabilities, x in rows
    )
    expected = np.sqrt(np.linalg.pinv(hessian, rtol=1e-12).diagonal())
    np.testing.assert_allclose(result.standard_errors().se, expected, 1e-5)


def test_groups_and_weights_use_sandwich_estimator():
    frame = make_numeric_frame((120, 3))
    frame = frame.assign(shop=frame.index % 15, weight=1 + frame.index % 4)
    result = regdesk.fit(frame, "y", lam=0, group_column="shop", weights="weight")
    x, weights = build_design_matrix(frame), frame.weight.to_numpy()
    residuals = frame.y.to_numpy() - result.predict(frame)
    row_gradients = pd.DataFrame(x * (weights * residuals)[:, None])
    gradients = row_gradients.groupby(frame.shop).sum().to_numpy()
    inverse_hessian = np.linalg.inv(x.T * weights @ x)
    covariance = inverse_hessian @ gradients.T @ gradients @ inverse_hessian
    expected = np.sqrt(covariance.diagonal() * 15 / 14 * 119 / 116)
    errors = result.standard_errors()
    np.testing.assert_allclose(errors.se, expected, 1e-7)
    assert errors.attrs["method"] == "sandwich, by shop groups"


def test_standard_errors_require_identifiable_unpenalized_fit():
    frame = make_numeric_frame((50, 3)).assign(copy=lambda frame: frame.x0)
    errors = regdesk.fit(frame, "y", lam=0).standard_errors().se
    assert errors.isna()[["x0", "copy", "x1"]].tolist() == [True, True, False]
    with raises_user_error("standard_errors_penalized"):
        regdesk.fit(frame, "y").standard_errors()
    with raises_user_error("no_degrees_of_freedom", row_count=10):
        regdesk.fit(make_numeric_frame((10, 20)), "y", lam=0).standard_errors()


@pytest.mark.parametrize("class_count", [0, 2])
def test_bootstrap_intervals_agree_with_standard_errors(class_count):
    result = regdesk.fit(make_numeric_frame((1000, 3), class_count), "y", lam=0)
    intervals, errors = result.bootstrap(400), result.standard_errors().se.iloc[1:]
    np.testing.assert_allclose((intervals.high - intervals.low) / (2 * 1.645), errors, rtol=0.15)
    assert intervals.coefficient.between(intervals.low, intervals.high, "neither").all()
    assert "400 resamples of rows" in intervals.attrs["method"]


def test_duplicate_rows_do_not_narrow_grouped_bootstrap():
    frame = make_numeric_frame((100, 2)).assign(person=range(100))
    original = regdesk.fit(frame, "y", features=["x0", "x1"], lam=0).bootstrap()
    repeated = regdesk.fit(pd.concat([frame] * 9), "y", group_column="person", lam=0).bootstrap()
    expected_widths = original.high - original.low
    np.testing.assert_allclose(repeated.high - repeated.low, expected_widths, rtol=0.25)


def test_bootstrap_reports_lasso_selection_frequency():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(200, 8))).add_prefix("x")
    frame["y"] = 2 * frame.x0 + rng.normal(size=200)
    result = regdesk.fit(frame, "y", l1_ratio=1, lam="1se")
    nonzero_fractions = result.bootstrap()["kept"]
    assert nonzero_fractions.x0 == 1
    assert nonzero_fractions.drop("x0").mean() < 0.3
    pd.testing.assert_series_equal(nonzero_fractions, result.bootstrap()["kept"])


def test_multiclass_bootstrap_is_indexed_by_class():
    result = regdesk.fit(make_mixed_frame(120), "grade", features=MIXED_FRAME_INPUTS[:3])
    assert result.bootstrap(20).index.names == ["class", "term"]


def test_rare_class_uses_debiased_intervals():
    frame = make_numeric_frame((60, 2)).assign(y=[1, 1] + [0] * 58)
    assert "debiased" in regdesk.fit(frame, "y").bootstrap().attrs["method"]
