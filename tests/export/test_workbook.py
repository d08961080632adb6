"""The exported workbook's content, and its formulas as LibreOffice calculates them."""

import io

import numpy as np
import openpyxl
import pandas as pd
import pytest

from regdesk.analysis.scores import compute_primary_scores
from regdesk.export import sheet_writer
from regdesk.export.excel_workbook import generate_excel_workbook
from regdesk.pipeline.model_builder import build_fitted_model
from tests.support.assertions import raises_user_error
from tests.support.export_cases import (
    CASES,
    HOSTILE_TEXTS,
    assert_predictions_agree,
    collect_calculator_predictions,
    export_result,
    fit_export_case,
    get_calculator_rows,
    make_hostile_case,
    make_scoring_frame,
    predict_with_api,
    recalculate_workbooks,
)
from tests.support.frames import MIXED_FRAME_INPUTS, fit_frame, make_mixed_frame

HOSTILE_CASE = "hostile text"
UNREADABLE_CASE = "unreadable cell"
MAX_FORMULA_LENGTH = 8192


def make_case(case):
    """Return the fit of `case`, and the rows to enter into its calculator."""
    if case == HOSTILE_CASE:
        result, frame = make_hostile_case("classes")
        return result, frame.head(3)
    if case == UNREADABLE_CASE:
        return fit_export_case("linear"), make_scoring_frame().head(1).assign(age="old")
    return fit_export_case(case), make_scoring_frame().head(4 if case == "linear" else 2)


def assert_calculators_agree(workbooks, result, frame):
    value_type = float if build_fitted_model(result).target.column_type == "number" else str
    actual = collect_calculator_predictions(workbooks, value_type)
    assert_predictions_agree(actual, predict_with_api(result, frame))


def load_exported_workbook(result, output_directory, **options):
    return openpyxl.load_workbook(export_result(result, output_directory, ".xlsx"), **options)


def list_numeric_rows(sheet):
    """Return the first two cells of each row whose second cell is a number."""
    return [row[:2] for row in sheet.values if isinstance(row[1], int | float)]


@pytest.fixture(scope="module")
def recalculated_workbooks(tmp_path_factory):
    cases = {}
    for case in [*CASES, HOSTILE_CASE, UNREADABLE_CASE]:
        result, frame = make_case(case)
        cases[case] = io.BytesIO(generate_excel_workbook(result)), frame
    return recalculate_workbooks(cases, tmp_path_factory.mktemp("workbooks"))


@pytest.mark.parametrize("case", [*CASES, HOSTILE_CASE])
def test_formulas_agree_with_api(recalculated_workbooks, case):
    assert_calculators_agree(recalculated_workbooks[case], *make_case(case))


def test_calculator_flags_unusual_inputs(recalculated_workbooks):
    input_rows = get_calculator_rows(recalculated_workbooks["linear"][1]).inputs
    checks = {name: row[3].value for name, row in input_rows.items()}
    assert checks["colour"] == "unseen level"
    assert checks["depth"] == "missing"
    assert checks["size"] == "outside that range"
    assert not checks["shop"]


def test_unreadable_input_gives_not_available(recalculated_workbooks):
    output_rows, input_rows = get_calculator_rows(recalculated_workbooks[UNREADABLE_CASE][0])
    assert output_rows[0][1].value == "#N/A"
    assert input_rows["age"][3].value == "not a number"


@pytest.mark.parametrize("case", ["logged target", "two classes", "three classes"])
def test_cached_values_agree_with_api(case, tmp_path):
    workbook = load_exported_workbook(fit_export_case(case), tmp_path, data_only=True)
    input_rows = get_calculator_rows(workbook).inputs
    frame = pd.DataFrame({name: [row[1].value] for name, row in input_rows.items()})
    assert_calculators_agree([workbook], fit_export_case(case), frame)


def test_sheets_hold_coefficients_scores_and_path(tmp_path):
    result = fit_frame(make_mixed_frame(), "price", features=MIXED_FRAME_INPUTS)
    workbook = load_exported_workbook(result, tmp_path)

    coefficients = {"(intercept)": result.intercepts[0]} | {
        coefficient.term_name: coefficient.values[0]
        for coefficient in build_fitted_model(result).coefficients
    }
    actual_coefficients = dict(list_numeric_rows(workbook["Coefficients"]))
    assert actual_coefficients == pytest.approx(coefficients, rel=1e-14)

    scores = {score.name: score.validation for score in compute_primary_scores(result)}
    assert dict(list_numeric_rows(workbook["Scores"])) == pytest.approx(scores)

    path = result.validated_path.path_fits
    expected_path = np.column_stack([path.lambdas, path.cv_mean])
    np.testing.assert_allclose(list_numeric_rows(workbook["Path"]), expected_path, rtol=1e-14)


def test_formulas_contain_no_name_or_label(tmp_path):
    result, _ = make_hostile_case("classes")
    workbook = load_exported_workbook(result, tmp_path)
    cells = [cell for sheet in workbook for row in sheet.iter_rows() for cell in row]
    assert set(HOSTILE_TEXTS) <= {cell.value for cell in cells if cell.data_type == "s"}
    formulas = [cell.value for cell in cells if cell.data_type == "f"]
    assert not [formula for formula in formulas for text in HOSTILE_TEXTS[:7] if text in formula]


def test_formula_length_is_within_limit_for_many_levels(tmp_path):
    labels = [f"a rather long label, number {index}" for index in range(1000)] + list("abc") * 10
    frame = pd.DataFrame({"x": pd.Categorical(labels), "y": np.arange(1030.0)})
    result = fit_frame(frame, features=["x"], lambdas=[1], folds=2)
    workbook = load_exported_workbook(result, tmp_path)
    cells = [cell for sheet in workbook for row in sheet.values for cell in row]
    assert max(len(str(cell)) for cell in cells) < MAX_FORMULA_LENGTH


def test_model_over_the_row_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(sheet_writer, "MAX_EXCEL_ROW_COUNT", 30)
    with raises_user_error("excel_limit_exceeded", max_count=30):
        export_result(fit_export_case("linear"), tmp_path, ".xlsx")
    assert not list(tmp_path.iterdir())


def test_divergence_is_reported_on_each_result_sheet(tmp_path):
    options = {"features": MIXED_FRAME_INPUTS, "lam": 1, "solver": "gd", "learning_rate": 50}
    workbook = load_exported_workbook(fit_frame(make_mixed_frame(), "price", **options), tmp_path)
    for sheet_name in ("Calculator", "Coefficients", "Scores", "Path"):
        assert any("diverged" in str(row[0]) for row in workbook[sheet_name].values)
