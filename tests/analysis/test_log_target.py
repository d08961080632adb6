"""A log target: tuning on the log scale, scores in both units, and the smearing factor."""

import json

import numpy as np
import pandas as pd
import pytest

import regdesk
from regdesk.analysis.model_comparison import ComparisonModel, select_comparison_metric
from regdesk.export.equation import describe_prediction_formula
from regdesk.pipeline.fit_status import collect_notices
from regdesk.pipeline.metric_path import get_family_metric_path
from regdesk.pipeline.model_builder import build_fitted_model
from regdesk.plotting.plots.regularization_path import build_validation_curve_figure
from tests.support.assertions import get_notice, get_notice_codes, raises_user_error
from tests.support.datasets import load_dataset
from tests.support.frames import fit_frame


def make_lognormal_frame(row_count=20_000, spread_slope=1.1, seed=0):
    rng = np.random.default_rng(seed)
    x, noise = rng.uniform(size=row_count), rng.normal(size=row_count)
    return pd.DataFrame({"x": x, "y": np.exp(2 * x + (0.1 + spread_slope * x) * noise)})


def test_ames_is_tuned_on_the_log_scale():
    result = regdesk.fit(load_dataset("modeldata::ames"), "Sale_Price", log_target=True)
    assert result.scores.index.tolist() == ["RMSE (log)", "R² (log)", "RMSE", "MAE", "R²"]
    assert result.scores.validation["MAE"] < 16_500
    path = result._result.validated_path
    figure = build_validation_curve_figure(path, get_family_metric_path(path))
    assert "log" in figure.title
    assert "log" in figure.y_axis.label


@pytest.mark.parametrize("options", [{}, {"l1_ratio": 1}, {"folds": "loo"}, {"select": "forward"}])
def test_tuning_equals_that_of_a_logged_column(options):
    frame = make_lognormal_frame(200).assign(noise=np.random.default_rng(1).normal(size=200))
    result = regdesk.fit(frame, "y", log_target=True, **options)
    expected = regdesk.fit(frame.assign(y=np.log(frame.y)), "y", **options)
    pd.testing.assert_frame_equal(result.path, expected.path)
    np.testing.assert_allclose(result.scores.iloc[:2], expected.scores.loc[["RMSE", "R²"]])
    assert result.verdict == expected.verdict


def test_comparison_with_a_plain_model_is_in_target_units():
    frame = make_lognormal_frame(300)
    logged, plain = regdesk.fit(frame, "y", log_target=True), regdesk.fit(frame, "y")
    difference = logged.scores.validation["RMSE"] - plain.scores.validation["RMSE"]
    assert plain.compare(logged).difference == pytest.approx(difference)
    assert logged.compare(plain).difference == pytest.approx(-difference)
    assert logged.compare(logged).score == pytest.approx(logged.scores.validation["RMSE (log)"])
    models = [ComparisonModel.from_result(fit._result, logged._result) for fit in (logged, plain)]
    assert select_comparison_metric(logged._result, models).name == "RMSE"
    preview = logged._result.interpolate_preview(logged.lam)
    score, preview_difference, _ = models[1].compare_with(preview)
    assert preview_difference == pytest.approx(-difference, abs=0.01 * score)


def test_predictions_are_unbiased_when_the_spread_grows():
    frame = make_lognormal_frame()
    result = regdesk.fit(frame, "y", log_target=True)
    expected_means = np.exp(2 * frame.x + (0.1 + 1.1 * frame.x) ** 2 / 2)
    predictions, quintiles = pd.Series(result.predict(frame)), pd.qcut(frame.x, 5)
    assert predictions.sum() == pytest.approx(expected_means.sum(), rel=0.03)
    ratios = predictions.groupby(quintiles).sum() / expected_means.groupby(quintiles).sum()
    np.testing.assert_allclose(ratios, 1, atol=0.05)
    out_of_fold = result._result.validation_predictions.predicted_response
    assert out_of_fold.sum() == pytest.approx(frame.y.sum(), rel=0.03)
    assert result.what_if(row=1).prediction == pytest.approx(predictions[0])


def test_factor_is_constant_outside_the_training_range():
    result = regdesk.fit(make_lognormal_frame(2000), "y", log_target=True)
    x = np.array([-9, -1, 2, 9])
    log_factors = np.log(result.predict(pd.DataFrame({"x": x}))) - result.coefficients.x * x
    np.testing.assert_allclose(log_factors[[0, 2]], log_factors[[1, 3]])


def test_notice_can_be_undone():
    frame = make_lognormal_frame(2000)
    result = fit_frame(frame, "y", log_target=True)
    notice = get_notice(collect_notices(result), "varying_smearing")
    constant = fit_frame(frame, "y", log_target=True, **notice.undo.options)
    assert "varying_smearing" not in get_notice_codes(collect_notices(constant))
    assert constant.smearing == (result.smearing.log_factor, None, None)
    assert "s(z)" in describe_prediction_formula(build_fitted_model(result))


@pytest.mark.parametrize("lam", ["min", 1e5])
def test_constant_spread_keeps_duans_factor(lam):
    for seed in range(10):
        frame = make_lognormal_frame(500, spread_slope=0, seed=seed)
        frame.loc[0, "y"] *= 100
        assert fit_frame(frame, "y", log_target=True, lam=lam).smearing.curve is None


def test_test_rows_do_not_affect_the_factor():
    frame = make_lognormal_frame(2000)
    result = fit_frame(frame, "y", log_target=True, test_fraction=0.2)
    frame.loc[result.design.test_row_indices, "y"] *= 3
    assert fit_frame(frame, "y", log_target=True, test_fraction=0.2).smearing == result.smearing


def test_saved_model_keeps_the_curve(tmp_path):
    frame, path = make_lognormal_frame(2000), tmp_path / "model.json"
    result = regdesk.fit(frame, "y", log_target=True)
    result.save(path)
    np.testing.assert_array_equal(regdesk.load_model(path).predict(frame), result.predict(frame))
    content = json.loads(path.read_bytes())
    content["smearing_curve"]["knots"].reverse()
    path.write_text(json.dumps(content))
    with raises_user_error("corrupt_file"):
        regdesk.load_model(path)
