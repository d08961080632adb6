"""Scoring and exports of a log-link regression with an offset, in a family defined by the tests."""

import io
import runpy

import numpy as np
import pandas as pd
import pytest

from regdesk import PredictionWarning
from regdesk.api import FitResult
from regdesk.config.fit_config import FitConfig
from regdesk.config.read_options import ReadOptions
from regdesk.export.excel_workbook import generate_excel_workbook
from regdesk.pipeline.model_builder import build_fitted_model
from regdesk.readers import read_dataframe
from regdesk.selection.selector import create_pipeline
from tests.support.assertions import raises_user_error
from tests.support.export_cases import (
    Predictions,
    assert_predictions_agree,
    collect_calculator_predictions,
    export_result,
    get_calculator_rows,
    predict_with_api,
    predict_with_python,
    predict_with_sql,
    recalculate_workbooks,
)

OFFSET = "log_exposure"
NEW_ROWS = pd.DataFrame({"x": [0.5, -1.0], "zone": ["b", "c"], OFFSET: [0.25, 1.5]})
MISSING_OFFSETS = [None, "N/A", -200]
UNUSABLE_OFFSETS = [*MISSING_OFFSETS, "long"]
UNUSABLE_ROWS = pd.DataFrame({"x": 0.5, "zone": "b", OFFSET: UNUSABLE_OFFSETS})


@pytest.fixture(scope="module")
def result():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "x": rng.normal(size=200),
            "zone": rng.choice(["a", "b", "c"], 200),
            OFFSET: rng.uniform(0, 2, 200),
        }
    )
    frame["claims"] = rng.poisson(np.exp(0.4 * frame.x + (frame.zone == "b") + frame[OFFSET]))
    table = read_dataframe(frame, ReadOptions(missing=("-200",)))
    config = FitConfig.parse_options(
        target="claims", model="poisson", offset=OFFSET, lambdas=[1], folds=2
    )
    return create_pipeline(table).fit_model(config)


@pytest.fixture(scope="module")
def expected(result):
    """exp(θ₀ + θ·x + offset) for `NEW_ROWS`."""
    predictor = FitResult(result)
    theta = predictor.coefficients
    zone_effects = [theta.get(f"zone={zone}", 0) for zone in NEW_ROWS.zone]
    linear_predictor = predictor.intercept + theta["x"] * NEW_ROWS.x + zone_effects
    return Predictions(np.exp(linear_predictor + NEW_ROWS[OFFSET]))


def test_offset_is_a_required_column_without_a_coefficient(result):
    model = build_fitted_model(result)
    assert model.offset_column == OFFSET
    assert [schema.name for schema in model.required_columns] == ["x", "zone", OFFSET]
    assert not any(OFFSET in coefficient.column_names for coefficient in model.coefficients)
    with raises_user_error("missing_columns", column_names=(OFFSET,)):
        predict_with_api(result, NEW_ROWS.drop(columns=OFFSET))


def test_api_adds_the_offset(result, expected):
    assert_predictions_agree(predict_with_api(result, NEW_ROWS), expected)


@pytest.mark.parametrize("predict", [predict_with_python, predict_with_sql])
def test_exported_code_adds_the_offset(result, expected, predict, tmp_path):
    assert_predictions_agree(predict(result, NEW_ROWS, tmp_path), expected)


@pytest.mark.parametrize("cell", UNUSABLE_OFFSETS)
def test_api_gives_no_prediction_for_an_unusable_offset(result, cell):
    reason = "missing" if cell in MISSING_OFFSETS else "unreadable"
    with pytest.warns(PredictionWarning, match=f"{reason}, but required"):
        values = predict_with_api(result, NEW_ROWS.assign(**{OFFSET: [0.25, cell]})).values
    assert pd.isna(values).tolist() == [False, True]


def test_batch_scoring_flags_an_unusable_offset(result, expected, score_rows):
    frame = score_rows(build_fitted_model(result), pd.concat([NEW_ROWS, UNUSABLE_ROWS])).frame
    assert_predictions_agree(Predictions(frame.prediction[:2]), expected)
    assert frame.prediction[2:].isna().all()
    reasons = ["missing, but required"] * len(MISSING_OFFSETS) + ["unreadable, but required"]
    assert frame["flags"].tolist() == ["", "", *(f"{OFFSET}: {reason}" for reason in reasons)]


def test_exported_python_refuses_an_unusable_offset(result, tmp_path):
    predict = runpy.run_path(export_result(result, tmp_path, ".py"))["predict"]
    for row in UNUSABLE_ROWS.to_dict("records"):
        with pytest.raises(ValueError, match=OFFSET):
            predict(row)


def test_exported_sql_returns_null_for_an_unusable_offset(result, tmp_path):
    assert predict_with_sql(result, UNUSABLE_ROWS, tmp_path).values == [None] * len(UNUSABLE_ROWS)


def test_calculator_adds_the_offset_and_refuses_an_unusable_one(result, expected, tmp_path):
    content = generate_excel_workbook(result)
    workbooks = recalculate_workbooks(
        {"valid": (io.BytesIO(content), NEW_ROWS), "invalid": (io.BytesIO(content), UNUSABLE_ROWS)},
        tmp_path,
    )
    assert_predictions_agree(collect_calculator_predictions(workbooks["valid"], float), expected)
    assert set(collect_calculator_predictions(workbooks["invalid"], str).values) == {"#N/A"}
    offset_row = get_calculator_rows(workbooks["invalid"][0]).inputs[OFFSET]
    assert offset_row[3].value == "missing, but required"
