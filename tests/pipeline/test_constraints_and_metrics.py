"""Directions, bounds, groups and the metric, through `regdesk.fit` and the command line."""

import json
import shlex

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import regdesk
from regdesk.cli.commands import run_command
from regdesk.export.fit_command import format_fit_command
from regdesk.pipeline.metric_path import get_metric_path
from tests.support.assertions import raises_user_error

GRADES = ["low", "mid", "high", "top"]
FAST = {"lambdas": [30, 1], "folds": 3}


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    x, grade = rng.uniform(0, 10, 400), rng.integers(4, size=400)
    signal = 0.3 * x + np.sin(1.5 * x) + np.array([0, 2, 0.5, 2.5])[grade]
    columns = {"x": x, "grade": np.take(GRADES, grade), "noise": rng.normal(size=400)}
    return pd.DataFrame(columns).assign(
        y=signal + 5 + rng.normal(0, 0.5, 400), is_high=signal + rng.logistic(size=400) > 3
    )


def fit_inputs(frame, target="y", **options):
    return regdesk.fit(frame, target, features=["x", "grade", "noise"], **FAST | options)


def sweep_input(result, name, values):
    rows = pd.DataFrame({"x": 5.0, "grade": "mid", "noise": 0.0} | {name: values})
    return np.asarray(result.predict_proba(rows) if result.classes else result.predict(rows))


@pytest.mark.parametrize("model_options", [{}, {"target": "is_high", "l1_ratio": 0.5, "lam": 0.1}])
@pytest.mark.parametrize(
    "term_options",
    [
        {"splines": ["x"]},
        {"degree": 5, "interactions": True},
        {"bins": {"x": 8}},
        {"bins": {"x": "auto"}},
    ],
)
def test_increasing_curve_never_falls(frame, model_options, term_options):
    grid, options = np.linspace(-5, 15, 400), model_options | term_options
    assert np.diff(sweep_input(fit_inputs(frame, **options), "x", grid)).min() < 0
    result = fit_inputs(frame, increasing=["x"], **options)
    predictions = sweep_input(result, "x", grid)
    assert result.converged
    assert np.diff(predictions).min() >= -1e-12
    assert predictions[-1] > predictions[0]


@pytest.mark.parametrize("options", [{}, {"bins": {"x": "monotone"}}, {"lam": 0}])
def test_direction_against_the_data_gives_no_effect(frame, options):
    result = fit_inputs(frame, decreasing=["x"], **options)
    assert np.ptp(sweep_input(result, "x", np.linspace(0, 10, 9))) == 0


def test_ordered_levels_match_isotonic_regression(frame, tmp_path):
    options = {"increasing": ["grade"], "level_order": {"grade": GRADES}, "lam": 0}
    result = regdesk.fit(frame, "y", features=["grade"], **FAST | options)
    means = frame.groupby("grade")["y"].mean()
    pooled_mean = frame["y"][frame["grade"].isin(["mid", "high"])].mean()
    expected = [means["low"], pooled_mean, pooled_mean, means["top"], frame["y"].mean()]
    rows = pd.DataFrame({"grade": [*GRADES, "unseen"]})
    result.save(tmp_path / "model.json")
    with pytest.warns(UserWarning, match="grade"):
        predictions = regdesk.load_model(tmp_path / "model.json").predict(rows)
    np.testing.assert_allclose(predictions, expected, rtol=1e-7)


def test_bounds_are_in_original_units_and_repeat_on_the_command_line(
    frame, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    frame.to_csv("rows.csv", index=False)
    bounds = {"x": (None, 0.125), "noise": (0.25, 1), "grade": (-0.5, None)}
    result = fit_inputs("rows.csv", bounds=bounds)
    assert result.coefficients[["x", "noise", "grade=low"]].tolist() == pytest.approx(
        [0.125, 0.25, -0.5], abs=1e-14
    )
    assert run_command([*shlex.split(format_fit_command(result._result))[1:], "--json"]) == 0
    coefficients = json.loads(capsys.readouterr().out)["coefficients"]
    assert coefficients == pytest.approx(result.coefficients.to_dict())


def test_group_penalty_keeps_or_drops_a_whole_category(frame):
    def count_levels(group_penalty):
        path = fit_inputs(frame, l1_ratio=1, group_penalty=group_penalty, lambdas=None)._result
        return set((path.validated_path.scaled_coefficient_path[:, 0, 1:5] != 0).sum(axis=1))

    assert count_levels(True) == {0, 4}
    assert count_levels(False) > {0, 4}


@pytest.mark.parametrize(
    ("options", "code", "details"),
    [
        ({"bounds": {"x": (1, 0)}}, "contradictory_bounds", {"term_name": "x"}),
        (
            {"bounds": {"x": (None, -1)}, "increasing": ["x"]},
            "contradictory_bounds",
            {"term_name": "x"},
        ),
        ({"increasing": ["x"], "decreasing": ["x"]}, "contradictory_directions", {}),
        ({"bounds": {"xx": (0, 1)}}, "name_not_found", {"suggestion": "x"}),
        ({"increasing": ["grade"]}, "monotone_without_order", {"column_name": "grade"}),
        ({"increasing": ["x"], "solver": "gd"}, "conflicting_options", {}),
        ({"metric": "auc"}, "unsupported_metric", {"metric": "auc"}),
    ],
)
def test_invalid_options_are_rejected(frame, options, code, details):
    with raises_user_error(code, **details):
        fit_inputs(frame, **options)


def test_unordered_classes_have_no_direction(frame):
    with raises_user_error("bounds_unsupported"):
        regdesk.fit(frame, "grade", increasing=["x"])


@pytest.mark.parametrize(
    ("target", "metric", "compute_expected"),
    [
        ("y", "mae", lambda p: metrics.mean_absolute_error(p.target, p.predicted_response[0])),
        (
            "y",
            "mape",
            lambda p: metrics.mean_absolute_percentage_error(p.target, p.predicted_response[0]),
        ),
        ("is_high", "auc", lambda p: 1 - metrics.roc_auc_score(p.target, p.ranking_scores[0])),
        (
            "is_high",
            "cost",
            lambda p: np.mean(((p.predicted_response[0] >= 0.5) != p.target) * (1 + 3 * p.target)),
        ),
    ],
)
def test_metric_chooses_lambda_and_compares_models(frame, target, metric, compute_expected):
    lambdas = [1e4, 300, 10, 0.1]
    options = {"lambdas": lambdas, "metric": metric, "miss_cost": 4, "degree": 4}
    result = fit_inputs(frame, target, **options)
    fits = [fit_inputs(frame, target, lam=lam, **options) for lam in lambdas]
    expected = [compute_expected(fit._result.validation_predictions) for fit in fits]
    curve = get_metric_path(result._result.validated_path, result._result.config).fits.cv_mean
    np.testing.assert_allclose(curve, expected, rtol=1e-6)
    assert result.lam == lambdas[np.argmin(expected)]
    assert result.compare(fits[0]).difference == pytest.approx(expected[0] - min(expected))


def test_percentage_error_of_a_zero_target_is_rejected(frame):
    with raises_user_error("unsupported_metric", metric="mape"):
        fit_inputs(frame.assign(y=frame["x"].round()), metric="mape")


def test_term_at_its_bound_has_no_standard_error(frame):
    errors = fit_inputs(frame, decreasing=["x"], lam=0).standard_errors()["se"]
    expected = regdesk.fit(frame, "y", features=["grade", "noise"], lam=0).standard_errors()["se"]
    assert np.isnan(errors.pop("x"))
    pd.testing.assert_series_equal(errors, expected)
