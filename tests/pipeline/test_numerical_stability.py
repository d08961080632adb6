"""Ill-conditioned, singular and separable problems."""

import numpy as np
import pandas as pd
import pytest

import regdesk
from regdesk.common.resources import EXAMPLE_DATASETS
from regdesk.core.families.classification import LogisticFamily, MultinomialFamily
from regdesk.pipeline.fit_status import collect_notices
from tests.support.assertions import get_notice, get_notice_codes, raises_user_error
from tests.support.frames import MIXED_FRAME_INPUTS, fit_frame, make_mixed_frame, make_numeric_frame
from tests.support.problems import assert_close, compute_oracle_cv_error


@pytest.mark.parametrize("class_count", [0, 2])
@pytest.mark.parametrize(("shift", "unit"), [(1e9, 1), (0, 1e-12), (0, 1e15)])
def test_fit_is_invariant_to_input_shift_and_scale(class_count, shift, unit):
    frame = make_numeric_frame("tall", class_count)
    frame["x0"] = (frame.x0 / frame.x0.std() * 1024).round() / 1024  # exact beside 1e9
    transformed_frame = frame.assign(x0=frame.x0 * unit + shift)
    original, transformed = (
        regdesk.fit(f, "y", lambdas=[0, 1, 100], lam=1) for f in (frame, transformed_frame)
    )
    assert_close(transformed.scaled_coefficients, original.scaled_coefficients)
    assert_close(transformed.path.cv_mean, original.path.cv_mean)


def test_extreme_cell_does_not_affect_other_folds():
    frame = make_numeric_frame((100, 3)).assign(fold=np.arange(100) % 5)
    frame.loc[0, "x0"] = 999999999
    result = regdesk.fit(frame, "y", fold_column="fold", lambdas=[3], keep_extremes=True)
    x = frame.filter(like="x").to_numpy()
    expected = compute_oracle_cv_error(x, frame.y.to_numpy(), frame.fold.to_numpy(), 3)
    assert result.path.cv_mean[0] == pytest.approx(expected, rel=1e-5)


def test_term_constant_in_one_fold():
    frame = make_numeric_frame((60, 3)).assign(fold=np.arange(60) % 3, x3=[5.0] + [2.0] * 59)
    result = regdesk.fit(frame, "y", fold_column="fold", lambdas=[1], standardize_indicators=True)
    x = frame.filter(like="x").to_numpy()
    expected = compute_oracle_cv_error(x, frame.y.to_numpy(), frame.fold.to_numpy(), 1)
    assert result.path.cv_mean[0] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("class_count", [0, 2])
@pytest.mark.parametrize("options", [{"lam": 0}, {"penalty_factors": {"x0": 0, "copy": 0}}])
def test_unpenalized_duplicate_column_splits_coefficient_and_warns(class_count, options):
    frame = make_numeric_frame((200, 3), class_count)
    result = regdesk.fit(frame.assign(copy=frame.x0), "y", **options)
    assert result.coefficients["x0"] == pytest.approx(result.coefficients["copy"])
    notice = get_notice(collect_notices(result._result), "collinear_terms")
    assert notice.details == {"term_names": ("x0", "copy"), "outnumber_rows": False}
    assert not regdesk.fit(frame.assign(copy=frame.x0), "y", lam=1).notices


def test_more_terms_than_rows_gives_minimum_norm():
    frame = make_numeric_frame("wide")
    result = regdesk.fit(frame, "y", lam=0, solver="normal")
    x = frame.drop(columns="y")
    minimum_norm = np.linalg.pinv((x - x.mean()) / x.std(ddof=0), 1e-10) @ (
        frame.y - frame.y.mean()
    )
    assert_close(result.scaled_coefficients, minimum_norm)
    assert get_notice(collect_notices(result._result), "collinear_terms").details["outnumber_rows"]
    assert not result.at(1).notices


@pytest.mark.parametrize("options", [{"lam": 0}, {"penalty_factors": {"x1": 0}}])
def test_unpenalized_separation_raises(options):
    frame = make_numeric_frame((80, 3))
    frame["y"] = frame.x1 > frame.x1.median()
    with raises_user_error("separation") as error:
        regdesk.fit(frame, "y", **options)
    assert "x1" in error.value.details["term_names"]
    assert regdesk.fit(frame, "y", lam=1).converged


def test_quasi_complete_separation_raises():
    frame = make_mixed_frame()
    frame.loc[frame.colour == "blue", "sold"] = "no"
    with raises_user_error("separation") as error:
        regdesk.fit(frame, "sold", features=MIXED_FRAME_INPUTS[:4], lam=0)
    assert "colour=blue" in error.value.details["term_names"]


@pytest.mark.parametrize("class_count", [0, 2])
def test_divergence_is_detected_early_with_safe_rate(class_count):
    frame, options = make_numeric_frame((100, 3), class_count), {"solver": "gd", "lam": 5}
    diverged = regdesk.fit(frame, "y", learning_rate=200, **options)
    assert not diverged.converged
    assert len(diverged.cost_history) < 10
    notice = get_notice(collect_notices(diverged._result), "descent_diverged")
    rate = notice.details["suggested_learning_rate"]
    assert regdesk.fit(frame, "y", learning_rate=rate, **options).converged


def test_losses_do_not_overflow():
    z = np.array([[-1e4, 1e4]])
    assert LogisticFamily().compute_row_errors(z, np.array([1.0, 1.0])).tolist() == [1e4, 0]
    assert MultinomialFamily(2).compute_row_errors(np.vstack([z, -z]), np.zeros(2)).tolist() == [
        2e4,
        0,
    ]


def test_perfect_fit_has_nonnegative_error():
    frame = pd.DataFrame({"x": np.arange(30.0), "y": 3 * np.arange(30.0) + 1})
    result = regdesk.fit(frame, "y")
    assert (result.path[["cv_mean", "train"]] >= 0).all(axis=None)
    assert result.coefficients["x"] == pytest.approx(3, rel=1e-6)
    assert result.verdict.finding == "balanced"


def test_penalized_separation_warns():
    frame = make_numeric_frame((100, 2), 2)
    assert "classes_separated" not in get_notice_codes(collect_notices(fit_frame(frame)))
    frame["x0"] += 9 * frame.x0.std() * frame.y
    assert "classes_separated" in get_notice_codes(collect_notices(fit_frame(frame)))


def test_oscillating_descent_is_detected_early():
    result = regdesk.fit(EXAMPLE_DATASETS["churn"].path, "churned", solver="gd", learning_rate=5)
    assert collect_notices(result._result)[0].code == "descent_diverged"
    assert len(result.cost_history) < 1000
    assert result.cost_history[-1] < result.cost_history[0]
