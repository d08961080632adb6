"""Predictions for values that the training rows lack: unseen levels, and extrapolation."""

import numpy as np
import pandas as pd
import pytest

import regdesk
from regdesk.analysis.scenario import Scenario
from regdesk.pipeline.fit_status import collect_notices
from tests.support.assertions import get_notice, get_notice_codes
from tests.support.frames import fit_frame


def make_level_frame(levels, row_count=200):
    rng = np.random.default_rng(0)
    frequencies = 3.0 ** np.arange(len(levels))
    codes = rng.choice(len(levels), row_count, p=frequencies / frequencies.sum())
    x = rng.normal(size=row_count)
    return pd.DataFrame(
        {
            "x": x,
            "group": np.array(levels, object)[codes],
            "weight": rng.uniform(1, 2, row_count) + codes,
            "y": 3 * codes + x * (1 + codes) + rng.normal(size=row_count),
        }
    )


def make_line_frame(low, high, seed):
    rng = np.random.default_rng(seed)
    x, z = rng.uniform(low, high, (2, 100))
    return pd.DataFrame({"x": x, "z": z, "y": 3 * x + rng.normal(size=100)})


@pytest.mark.parametrize(
    "options", [{}, {"lam": 0}, {"interactions": True}, {"weights": "weight"}], ids=str
)
@pytest.mark.parametrize("levels", [["a", "b"], ["a", "b", "c"], [None, "a", "b"]], ids=str)
def test_unseen_level_predicts_the_training_average(levels, options, tmp_path):
    frame = make_level_frame(levels)
    result = regdesk.fit(frame, "y", features=["x", "group"], **options)
    weights = frame.weight if "weights" in options else None
    expected = np.average(result.predict(frame.assign(x=1.5)), weights=weights)
    rows = pd.DataFrame({"x": 1.5, "group": ["new", "new" if None in levels else None]})
    result.save(tmp_path / "model.json")
    for predictor in (result, regdesk.load_model(tmp_path / "model.json")):
        np.testing.assert_allclose(predictor.predict(rows), expected, rtol=1e-10)


def test_scenario_imputes_a_missing_level():
    frame = make_level_frame(["a", "b"]).drop(columns="weight")
    result = fit_frame(frame)
    scenario = Scenario(result.validated_path).replace_value("x", frame.x.mean())
    linear_predictor = scenario.replace_value("group", None).compute_linear_predictor(result)
    assert linear_predictor.item() == pytest.approx(frame.y.mean())


def test_unseen_weekday_and_missing_date_predict_the_training_average():
    days = pd.bdate_range("2024-01-01", periods=100)
    frame = pd.DataFrame({"day": days, "y": 5.0 * (days.day_of_week == 4) + np.cos(np.arange(100))})
    result = regdesk.fit(frame, "y", lam=0, validation="random")
    saturday, missing = result.predict(pd.DataFrame({"day": pd.to_datetime(["2024-03-09", None])}))
    assert missing == pytest.approx(frame.y.mean())
    assert saturday == pytest.approx(frame.y.mean(), abs=0.01)


@pytest.mark.parametrize("level_count", [2, 80])
def test_test_rows_are_predicted_as_in_scoring(level_count):
    frame = make_level_frame(["a", "b"], 800).drop(columns="weight")
    frame["group"] += (frame.index % (level_count // 2)).astype(str)
    options = {"degree": 3, "test_fraction": 0.2, "validation": "random", "keep_extremes": True}
    options |= {"interactions": True, "features": ["x", "group"], "lambdas": [1], "folds": 2}
    test_indices = fit_frame(frame, **options).design.test_row_indices
    frame.loc[test_indices[0], "group"] = "new"
    frame.loc[test_indices[1], "x"] = 8
    result = regdesk.fit(frame, "y", **options)
    assert result._result.design.test_rows.design_matrix.entries_per_row < 20
    np.testing.assert_allclose(
        result._result.test_predictions.linear_predictor[0],
        result.predict(frame.iloc[test_indices]),
    )


def test_cubic_is_accurate_half_a_range_beyond_its_data():
    errors = {False: [], True: []}
    for seed in range(8):
        frame, rows = make_line_frame(0, 1, seed), make_line_frame(1, 1.5, seed + 100)
        for raw_powers, squared_errors in errors.items():
            result = regdesk.fit(frame, "y", features=["x"], degree=3, lam=0, raw_powers=raw_powers)
            squared_errors.append((result.predict(rows) - rows.y) ** 2)
    assert np.sqrt(np.mean(errors[False])) < 1.6
    assert np.sqrt(np.mean(errors[True])) > 2.5


@pytest.mark.parametrize(
    "options", [{"degree": 3}, {"splines": ["x"]}, {"interactions": True}], ids=str
)
def test_only_the_linear_term_continues(options):
    frame = make_line_frame(0, 1, seed=0)
    result = regdesk.fit(frame, "y", lam=0, **options)
    near, far = result.predict(pd.DataFrame({"x": [1.2, 11.2], "z": 0.9}))
    assert far - near == pytest.approx(10 * result.coefficients["x"])

    notice = get_notice(collect_notices(result._result), "extrapolation_limited")
    exact = regdesk.fit(frame, "y", lam=0, **options, **notice.undo.options)
    assert "extrapolation_limited" not in get_notice_codes(collect_notices(exact._result))
    rows = make_line_frame(-0.05, 1.05, seed=1)
    np.testing.assert_allclose(result.predict(rows), exact.predict(rows), atol=1e-9)


@pytest.mark.parametrize("options", [{"raw_powers": True}, {"scale": False}], ids=str)
def test_raw_powers_stay_exact(options):
    x = np.linspace(0, 1, 30)
    result = regdesk.fit(pd.DataFrame({"x": x, "y": x**3 - x}), "y", degree=3, lam=0, **options)
    np.testing.assert_allclose(result.predict(pd.DataFrame({"x": [10.0]})), 990)


def test_each_level_keeps_its_slope_beyond_the_range():
    frame = make_level_frame(["a", "b"]).drop(columns="weight")
    frame["y"] = np.where(frame.group == "a", frame.x, -frame.x)
    result = regdesk.fit(frame, "y", interactions=True, lam=0)
    rows = pd.DataFrame({"x": 20.0, "group": ["a", "b"]})
    np.testing.assert_allclose(result.predict(rows), [20, -20])
    assert "extrapolation_limited" not in get_notice_codes(collect_notices(result._result))
