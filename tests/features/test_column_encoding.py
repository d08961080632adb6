"""Merged levels, bins and date parts."""

import numpy as np
import pandas as pd
import pytest

import regdesk
from regdesk.config.fit_config import FitConfig
from regdesk.readers import read_dataframe
from regdesk.selection.selector import create_pipeline
from tests.support.assertions import get_notice, raises_user_error
from tests.support.frames import fit_frame

FAST_OPTIONS = frozendict(folds=3, lambdas=[1.0], validation="random")


@pytest.fixture
def frame():
    generator = np.random.default_rng(1)
    x, other = generator.uniform(0, 100, (2, 600))
    town = np.repeat(["ash", "elm", "fir", "oak", "yew"], [250, 200, 130, 12, 8])
    y = 3.0 * (x >= 30) + 2 * (x >= 70) + (town == "elm") + generator.normal(0, 0.3, 600)
    return pd.DataFrame({"x": x, "other": other, "town": town, "y": y})


def list_term_names(result, column_name):
    return [
        term.name for term in result.validated_path.terms if term.column_names == (column_name,)
    ]


def test_merged_levels_equal_a_recoded_column(frame):
    merges = {"town": {"ash": ["FIR"], "rare": ["oak", "yew"]}}
    result = regdesk.fit(frame, "y", merge_levels=merges, **FAST_OPTIONS)
    recoded = frame.replace({"town": {"fir": "ash", "oak": "rare", "yew": "rare"}})
    expected = regdesk.fit(recoded, "y", **FAST_OPTIONS)
    pd.testing.assert_series_equal(result.coefficients, expected.coefficients)
    np.testing.assert_allclose(result.predict(frame), expected.predict(recoded))


def test_levels_are_pooled_and_ordered_without_the_reference(frame):
    options = {"level_order": {"town": ["fir", "elm"]}, "reference_levels": {"town": "elm"}}
    result = fit_frame(frame, "y", min_level_count=13, **options, **FAST_OPTIONS)
    assert list_term_names(result, "town") == ["town=fir", "town=ash", "town=(other)"]
    assert get_notice(result.design.notices, "levels_pooled").details["level_count"] == 2


def test_unknown_level_is_refused_except_in_the_window(frame):
    config = FitConfig.parse_options(target="y", merge_levels={"town": {"a": ["ash", "elms"]}})
    with raises_user_error("name_not_found", suggestion="elm"):
        create_pipeline(read_dataframe(frame)).fit_model(config)
    result = create_pipeline(read_dataframe(frame), ignore_unknown_factors=True).fit_model(config)
    assert get_notice(result.design.notices, "unknown_levels").details["levels"] == ("elms",)


def test_bin_includes_its_lower_cut_and_missing_is_a_bin(frame):
    frame.loc[::20, "x"] = np.nan
    result = regdesk.fit(frame[["x", "y"]], "y", bins={"x": [70, 30, 500]}, **FAST_OPTIONS)
    labels = ["under 30", "30 to under 70", "70 and over", "(missing)"]
    assert result.coefficients.index.tolist() == [f"x={label}" for label in labels]
    predictions = result.predict(pd.DataFrame({"x": [29.999, 30, 600, np.nan]}))
    np.testing.assert_allclose(predictions, result.intercept + result.coefficients)
    assert get_notice(result.notices, "empty_bins_merged").details["cut_points"] == (500,)


def test_quantile_bins_are_even_and_keep_ties_together(frame):
    frame["other"] = np.where(frame.other < 80, 0, frame.other)
    x_input, other_input, _ = fit_frame(
        frame, "y", bins={"x": 4, "other": 3}, **FAST_OPTIONS
    ).design.inputs
    np.testing.assert_allclose(np.bincount(np.digitize(frame.x, x_input.cut_points)), 150, atol=6)
    [cut_point] = other_input.cut_points
    assert 0 < cut_point < 81


@pytest.mark.parametrize("rule", ["auto", "monotone"])
def test_target_bins_find_steps_and_have_importance(frame, rule):
    result = regdesk.fit(frame, "y", bins={"x": rule}, **FAST_OPTIONS)
    np.testing.assert_allclose(result._result.design.inputs[0].cut_points, [30, 70], atol=1)
    assert result.importance.iloc[0, 0] == pytest.approx(frame.y.std(), rel=0.1)


def test_monotone_effect_survives_a_correlated_input(frame):
    frame["other"] = np.sin(frame.x / 8) + frame.other / 200
    frame["y"] = frame.x / 15 + frame.other + np.random.default_rng(0).logistic(size=600) > 3
    result = regdesk.fit(frame, "y", bins={"x": "monotone"}, **FAST_OPTIONS)
    rows = pd.DataFrame({"x": np.arange(100.0), "other": 0, "town": "ash"})
    changes = np.diff(result.predict_proba(rows))
    assert changes.min() == 0 and np.count_nonzero(changes) > 1


def test_fold_bins_ignore_the_targets_that_validate_them(frame):
    def predict_first_fold(data):
        result = fit_frame(data, "y", bins={"x": "auto"}, fold_column="fold", lambdas=[1.0])
        is_first = data.fold.to_numpy()[result.design.training_row_indices] == 0
        return result.validation_predictions.linear_predictor[0, is_first]

    frame["fold"] = np.arange(600) % 3
    changed = frame.assign(y=frame.y + 9 * ((frame.fold == 0) & (frame.x > 50)))
    np.testing.assert_allclose(predict_first_fold(changed), predict_first_fold(frame))


@pytest.mark.parametrize(
    ("rule", "select"),
    [("auto", None), ("monotone", None), ("auto", "forward"), ("monotone", "auto")],
)
def test_target_bins_of_noise_validate_no_better_than_guessing(rule, select):
    noise = pd.DataFrame(np.random.default_rng(2).normal(size=(200, 9)), columns=list("abcdefghy"))
    result = fit_frame(noise, "y", bins=dict.fromkeys("abcdefgh", rule), folds=5, select=select)
    assert result.split_fits.cv_mean[0] > 0.99 * result.design.baseline.null_model_fit.cv_mean[0]
    assert result.validated_path.path_fits.training_error.min() < 0.9 * noise.y.var()


def test_target_bins_refuse_leave_one_out_and_unordered_classes(frame):
    with raises_user_error("conflicting_options"):
        fit_frame(frame, "y", bins={"x": "auto"}, folds="loo")
    with raises_user_error("monotone_bins_of_classes", column_name="x"):
        fit_frame(frame, "town", bins={"x": "monotone"})


def test_timestamps_get_hour_terms_by_default():
    times = pd.date_range("2024-01-01", periods=240, freq="h")
    hourly = pd.DataFrame({"time": times, "y": 5.0 * (times.hour == 7) + np.sin(np.arange(240))})
    coefficients = regdesk.fit(hourly, "y", **FAST_OPTIONS).coefficients
    assert coefficients.idxmax() == "time hour=07:00"
    assert len(coefficients) == 25


def test_season_continues_into_later_years():
    days = pd.date_range("2020-01-01", periods=400, freq="5D")
    seasonal = pd.DataFrame({"day": days, "y": np.cos(2 * np.pi * days.day_of_year / 365.25 - 1)})
    result = regdesk.fit(seasonal[:200], "y", date_parts={"day": ["season"]}, **FAST_OPTIONS)
    np.testing.assert_allclose(result.predict(seasonal[200:]), seasonal.y[200:], atol=0.03)
