"""Separation is reported, and bounds the automatic λ."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import regdesk
from regdesk.pipeline.fit_status import collect_notices
from regdesk.pipeline.separation import MIN_RIDGE_LAMBDA
from tests.support.assertions import get_notice, get_notice_codes
from tests.support.frames import fit_frame

TARGET_RULES = {
    "threshold": lambda frame: frame.x0 > 0,
    "hyperplane": lambda frame: frame.x0 + frame.x1 > 0,
    "three classes": lambda frame: frame[["x0", "x1", "x2"]].idxmax(axis=1),
    "pure level": lambda frame: (frame.x0 + frame.noise > 0) | (frame.kind == "a"),
    "tied threshold": lambda frame: frame.k0 + frame.noise / 100 > 0,
    "tied hyperplane": lambda frame: frame.k0 + frame.k1 + frame.noise / 100 > 0,
    "overlapping": lambda frame: frame.x0 + frame.noise > 0,
    "steep": lambda frame: 4 * (frame.x0 + frame.x1) + frame.noise > 0,
}


def make_frame(rule, seed=0, row_count=240):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(row_count, 3))).add_prefix("x")
    frame[["k0", "k1"]] = rng.integers(-2, 3, (row_count, 2))
    frame["kind"], frame["noise"] = rng.choice([*"abcd"], row_count), rng.logistic(size=row_count)
    return frame.assign(y=TARGET_RULES[rule]).drop(columns="noise")


def get_separation_notice(result):
    return get_notice(collect_notices(result), "classes_separated")


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize(
    ("rule", "expected_names", "is_complete"),
    [
        ("threshold", {"x0"}, True),
        ("hyperplane", {"x0", "x1"}, True),
        ("three classes", {"x0", "x1", "x2"}, True),
        ("pure level", {"kind"}, False),
        ("tied threshold", {"k0"}, False),
        ("tied hyperplane", {"k0", "k1"}, False),
    ],
)
def test_separation_is_named_with_bounded_coefficients(rule, expected_names, is_complete, l1_ratio):
    for seed in range(3):
        result = fit_frame(make_frame(rule, seed), l1_ratio=l1_ratio)
        notice = get_separation_notice(result)
        assert set(notice.column_names) == expected_names
        assert notice.details["is_complete"] == is_complete
        assert np.abs(result.scaled_slopes).max() < 25


def test_rare_pure_levels_are_not_reported():
    for seed in range(10):
        frame = make_frame("overlapping", seed)
        frame["kind"] = [f"level {index % 50}" for index in range(len(frame))]
        assert "classes_separated" not in get_notice_codes(collect_notices(fit_frame(frame)))


def test_probabilities_are_not_overconfident():
    new_rows, features = make_frame("steep", 99, 3000), ["x0", "x1"]
    for seed in range(20):
        result = regdesk.fit(make_frame("steep", seed, 40), "y", features=features, positive=True)
        probabilities = np.asarray(result.predict_proba(new_rows))
        assert -np.log(np.where(new_rows.y, probabilities, 1 - probabilities)).mean() < 0.4


def test_typed_lambda_undoes_floor_and_is_solved_exactly():
    frame = make_frame("hyperplane")[["x0", "x1", "y"]]
    bounded = fit_frame(frame)
    assert bounded.lam == MIN_RIDGE_LAMBDA
    unbounded = fit_frame(frame, **get_separation_notice(bounded).undo.options)
    assert unbounded.lam < MIN_RIDGE_LAMBDA
    assert get_separation_notice(unbounded).undo is None
    inputs = frame[["x0", "x1"]] / frame[["x0", "x1"]].std(ddof=0)
    reference = LogisticRegression(alpha=unbounded.lam, solver="newton-cholesky", tol=1e-12)
    expected = reference.fit(inputs, frame.y).coef_
    np.testing.assert_allclose(np.abs(unbounded.scaled_slopes), expected, rtol=1e-5)


def test_floor_follows_units_of_unscaled_inputs():
    frame = make_frame("threshold")[["x0", "y"]]
    unscaled = fit_frame(frame.assign(x0=1000 * frame.x0), scale=False)
    np.testing.assert_allclose(unscaled.scaled_slopes, fit_frame(frame).scaled_slopes, rtol=1e-4)


def test_explicit_grid_has_no_floor():
    result = fit_frame(make_frame("threshold")[["x0", "y"]], lambdas=[1, 1e-2])
    assert result.lam == 1e-2
    assert get_separation_notice(result).undo is None
