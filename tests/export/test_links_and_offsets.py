"""Exports of models with a log link or an offset, including a family from outside the package."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from openpyxl import load_workbook

import regdesk
from regdesk.cli.terminal_output import format_fit_result
from regdesk.core.families.log_link import PoissonFamily
from regdesk.core.families.registry import FAMILIES
from regdesk.export.coefficient_table import format_coefficient_table
from regdesk.export.equation import describe_prediction_formula, format_equation_lines
from regdesk.export.json_summary import build_fit_summary
from regdesk.pipeline.model_builder import build_fitted_model
from regdesk.storage.project_file import read_project
from tests.export.report_reading import read_report_text
from tests.support.assertions import raises_user_error
from tests.support.export_cases import export_result
from tests.support.frames import fit_frame

OFFSET_NOTE = "The offset log_years is added to θ·x, with its coefficient fixed at 1."
POISSON_OPTIONS = {"target": "claims", "model": "poisson", "offset": "log_years"}
MODEL_OPTIONS = {
    "poisson": POISSON_OPTIONS,
    "log_target": {"target": "cost", "log_target": True},
    "log_target_offset": {"target": "cost", "log_target": True, "offset": "log_years"},
    "linear_offset": {"target": "cost", "offset": "log_years"},
    "logistic_offset": {"target": "has_claim", "offset": "log_years"},
}


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    risk, log_years = rng.normal(size=300), rng.uniform(0, 2, 300)
    log_mean = 0.5 * risk + log_years - 1
    claims = rng.poisson(np.exp(log_mean))
    cost = np.exp(log_mean + rng.normal(0, 0.3, 300))
    columns = {"risk": risk, "log_years": log_years, "claims": claims, "cost": cost}
    return pd.DataFrame(columns).assign(has_claim=claims > 0)


def fit_claims(frame, options):
    return fit_frame(frame, features=["risk"], lambdas=[0.1, 1, 10], test_fraction=0.2, **options)


def read_sheet_values(path, sheet_name):
    return [value for row in load_workbook(path)[sheet_name].values for value in row]


@pytest.mark.parametrize("name", MODEL_OPTIONS)
def test_each_coefficient_export_states_link_and_offset(name, frame, tmp_path):
    options = MODEL_OPTIONS[name]
    result = fit_claims(frame, options)
    note = describe_prediction_formula(build_fitted_model(result))
    assert (OFFSET_NOTE in note) == ("offset" in options)
    has_log_link = name.startswith(("poisson", "log_target"))
    assert note.startswith(f"For log({options['target']}): predict ") == has_log_link
    assert set(pd.read_csv(io.StringIO(format_coefficient_table(result))).note) == {note}
    assert note in format_fit_result(result)
    assert note in read_sheet_values(export_result(result, tmp_path, ".xlsx"), "Coefficients")
    report_text = read_report_text(export_result(result, tmp_path, ".html"))
    assert (f"the change in log({options['target']})" in report_text) == has_log_link
    for text in ("+ log_years (offset)", "Offset log_years", "offset number log_years"):
        assert (text in report_text) == ("offset" in options)


def test_poisson_csv_formula_reproduces_predictions(frame):
    result = fit_claims(frame, POISSON_OPTIONS)
    table = pd.read_csv(io.StringIO(format_coefficient_table(result)))
    assert table.note[0] == f"For log(claims): predict exp(θ·x + log_years). {OFFSET_NOTE}"
    intercept, slope = table.coefficient
    expected = np.exp(intercept + slope * frame.risk + frame.log_years)
    np.testing.assert_allclose(regdesk.FitResult(result).predict(frame), expected, rtol=1e-9)


def test_poisson_equation_has_log_link_and_offset(frame):
    model = build_fitted_model(fit_claims(frame, POISSON_OPTIONS))
    response_line, intercept_line, term_line, offset_line = format_equation_lines(model)
    assert (response_line, offset_line) == ("claims = exp(z)", "    + log_years (offset)")
    assert intercept_line.startswith("z = ") and term_line.endswith(" × risk")


@pytest.mark.parametrize("extension", [".html", ".pdf"])
def test_poisson_report_uses_deviance(extension, frame, tmp_path):
    text = read_report_text(export_result(fit_claims(frame, POISSON_OPTIONS), tmp_path, extension))
    assert "predicts claims with a mean deviance of" in text
    assert "for guessing from the offset alone" in text
    assert "this model’s mean deviance is" in text
    assert PoissonFamily().error_metric.description in text
    assert "--model poisson --offset log_years" in text
    assert "Score Validation Baseline Training Test Deviance" in text
    assert "log loss" not in text.lower()


def test_poisson_workbook_and_summaries_use_deviance(frame, tmp_path):
    result = fit_claims(frame, POISSON_OPTIONS)
    path = export_result(result, tmp_path, ".xlsx")
    assert "Deviance" in read_sheet_values(path, "Scores")
    assert "Mean deviance at each λ." in read_sheet_values(path, "Path")
    assert any(line.startswith("Deviance") for line in format_fit_result(result))
    summary = build_fit_summary(result)
    assert (summary["model"], summary["cv"]["metric"]) == ("poisson", "deviance")
    assert summary["scores"][0]["validation"] == summary["cv"]["mean"]


def test_poisson_model_and_project_round_trip(frame, tmp_path, monkeypatch):
    result = fit_claims(frame, POISSON_OPTIONS)
    model_path = export_result(result, tmp_path, ".json")
    content = json.loads(model_path.read_bytes())
    assert (content["version"], content["family"]) == (2, "poisson")
    assert content["offset_column"] == content["spec"]["offset"] == "log_years"
    expected = regdesk.FitResult(result).predict(frame)
    np.testing.assert_array_equal(regdesk.load_model(model_path).predict(frame), expected)
    assert read_project(export_result(result, tmp_path, ".regdesk")).config == result.config

    other_families = {name: family for name, family in FAMILIES.items() if name != "poisson"}
    monkeypatch.setattr("regdesk.storage.file_validation.FAMILIES", other_families)
    with raises_user_error("unknown_family", family_name="poisson"):
        regdesk.load_model(model_path)


def test_poisson_diagnosis_and_what_if_use_target_units(frame):
    result = regdesk.FitResult(fit_claims(frame, POISSON_OPTIONS))
    predictions, rows = result.predict(frame), result.diagnose(test=True).rows
    np.testing.assert_allclose(rows.predicted, predictions[rows.index - 1], rtol=1e-9)
    np.testing.assert_allclose(rows.residual, rows.actual - rows.predicted)
    assert result.what_if(row=3).prediction == pytest.approx(predictions[2], rel=1e-9)
