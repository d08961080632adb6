"""Analysis of a regression family that is not quadratic."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import regdesk
from regdesk.analysis.cost_formula import format_cost_formula
from regdesk.analysis.evaluation import (
    compare_scores_with_baseline,
    compute_all_scores,
    get_validation_caveat,
)
from regdesk.analysis.importance import format_link_scale
from regdesk.analysis.model_comparison import ComparisonModel
from regdesk.analysis.row_predictions import RowPredictionView
from regdesk.analysis.scenario import Scenario
from regdesk.analysis.scenario_prediction import IntervalSamples, ScenarioPrediction
from regdesk.analysis.scores import compute_primary_scores, get_metric_description
from regdesk.core.families.log_link import PoissonFamily
from regdesk.plotting.plots.diagnostic_pages import create_residual_page
from regdesk.plotting.plots.fit_plots import create_fit_plots
from regdesk.plotting.plots.report_figures import build_report_figures
from tests.support.frames import fit_frame

ROW_COUNT = 400
OPTIONS = frozendict(model="poisson", features=["x0", "x1"])


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(ROW_COUNT, 2))).add_prefix("x")
    frame["log_exposure"] = rng.uniform(0, 1, ROW_COUNT)
    return frame.assign(y=rng.poisson(np.exp(frame.log_exposure + 0.5 * frame.x0 - 0.3 * frame.x1)))


def test_scores_match_scikit_learn(frame):
    result = fit_frame(frame, test_fraction=0.25, **OPTIONS)
    scores = {score.name: score for score in compute_all_scores(result)}
    assert list(scores) == ["Deviance", "D²", "RMSE", "MAE"]
    assert compute_primary_scores(result) == [scores["Deviance"], scores["D²"]]
    assert all(get_metric_description(result.target.family, name) for name in scores)
    assert get_validation_caveat(result) == ""
    training_mean = result.training_predictions.target.mean()
    for field in ("validation", "training", "test"):
        predictions = getattr(result, f"{field}_predictions")
        actual, predicted = predictions.actual_values, predictions.predicted_response[0]
        deviance = metrics.mean_poisson_deviance(actual, predicted)
        if field == "validation":
            baseline = result.baseline_predictions.predicted_response[0]
        else:
            baseline = np.full(len(actual), training_mean)
        expected = {
            "Deviance": deviance,
            "D²": 1 - deviance / metrics.mean_poisson_deviance(actual, baseline),
            "RMSE": metrics.root_mean_squared_error(actual, predicted),
            "MAE": metrics.mean_absolute_error(actual, predicted),
        }
        values = {name: getattr(score, field) for name, score in scores.items()}
        assert values == pytest.approx(expected, rel=1e-6)
    test_scores = compare_scores_with_baseline(result, test=True)
    assert test_scores["D²"] == pytest.approx((scores["D²"].test, 0))


def test_standard_errors_and_cooks_distance_use_unit_dispersion(frame):
    result = regdesk.fit(frame, "y", lam=0, **OPTIONS)
    x, means = np.column_stack([np.ones(ROW_COUNT), frame.x0, frame.x1]), result.predict(frame)
    covariance = np.linalg.inv(x.T * means @ x)
    np.testing.assert_allclose(result.standard_errors().se, np.sqrt(covariance.diagonal()), 1e-6)
    leverage = means * np.vecdot(x @ covariance, x)
    expected = (frame.y - means) ** 2 / means * leverage / (1 - leverage) ** 2 / 3
    np.testing.assert_allclose(result.diagnose().influence.sort_index(), expected, 1e-5)


def test_descriptions_follow_link_and_loss(frame):
    result = regdesk.fit(frame, "y", **OPTIONS)
    percentage = 100 * np.expm1(result.coefficients["x0"])
    assert f"raises y by about {percentage:.2g}%" in result.importance.sentence["x0"]
    assert result.verdict.finding == "balanced"
    lasso_result = fit_frame(frame, l1_ratio=1, **OPTIONS)
    assert format_link_scale(lasso_result, 0) == "log(y)"
    assert format_cost_formula(lasso_result).endswith(
        f"{PoissonFamily.loss_formula} + (λ/m) Σ |θⱼ|"
    )


def test_what_if_shows_interval_of_whole_counts(frame):
    result = fit_frame(frame, **OPTIONS)
    samples = IntervalSamples.from_result(result, "")
    prediction = ScenarioPrediction(result, Scenario(result.validated_path), 0, samples)
    lower_bound, upper_bound = prediction.compute_interval()[:, 0]
    assert lower_bound % 1 == upper_bound % 1 == 0
    assert lower_bound < prediction.prediction[0] < upper_bound


def test_other_family_is_compared_in_rmse(frame):
    result, other = fit_frame(frame, **OPTIONS), fit_frame(frame, lam=1e5, **OPTIONS)
    difference = ComparisonModel.from_result(other, result).compare_with(result)
    assert difference.score == compute_primary_scores(other)[0].validation
    assert difference.finding == "worse"
    linear = fit_frame(frame)
    difference = ComparisonModel.from_result(linear, result).compare_with(result)
    assert difference.score == compute_primary_scores(linear)[0].validation


def test_row_view_reports_residuals_in_target_units(frame):
    result = fit_frame(frame, **OPTIONS)
    columns = RowPredictionView(result.design).compute_columns(result, np.arange(ROW_COUNT))
    np.testing.assert_allclose(columns.sum(axis=0), frame.y, atol=1e-12)


def test_scenario_uses_row_offset_or_mean_offset(frame):
    result = regdesk.fit(frame, "y", offset="log_exposure", excluded=[1], **OPTIONS)
    values = {"x0": 0.5, "x1": -1.0}
    rate = np.exp(result.intercept + result.coefficients @ pd.Series(values))
    mean_offset = frame.log_exposure[1:].mean()
    assert result.what_if(values).prediction == pytest.approx(rate * np.exp(mean_offset))
    for row_index in (0, 7):  # an excluded row, and a training row
        expected = rate * np.exp(frame.log_exposure[row_index])
        assert result.what_if(values, row_index + 1).prediction == pytest.approx(expected)


def test_residual_plot_shows_deviance_residuals(frame):
    result = fit_frame(frame, **OPTIONS)
    figure, _ = create_residual_page(result, test=False, output_index=0)(result)
    (points,), predictions = figure.dynamic_marks, result.validation_predictions
    signs = np.sign(predictions.actual_values - predictions.predicted_response[0])
    np.testing.assert_allclose(points.y, signs * np.sqrt(predictions.row_errors))
    assert figure.title in [figure.title for row in build_report_figures(result) for figure in row]


def test_binned_partial_residuals_follow_effect_curve(frame):
    result = fit_frame(frame, **OPTIONS)
    figure = create_fit_plots(result, "x0")[-1](result)
    points, curve = figure.dynamic_marks
    assert figure.y_axis.label == "log(y)"
    assert np.abs(points.y - np.interp(points.x, curve.x, curve.y)).mean() < 0.2


def test_fitted_curve_uses_target_units_and_mean_offset(frame):
    options = OPTIONS | {"features": ["x0"], "offset": "log_exposure"}
    result = fit_frame(frame, **options)
    figure = create_fit_plots(result, None)[0](result)
    (points,), (curve,) = figure.static_marks, figure.dynamic_marks
    np.testing.assert_array_equal(points.y, frame.y[points.keys])
    expected = result.intercepts[0] + result.slopes[0, 0] * curve.x + frame.log_exposure.mean()
    np.testing.assert_allclose(curve.y, np.exp(expected))
