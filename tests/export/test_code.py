"""Exported Python and SQL, and the reloaded model file, against the API's predictions."""

import runpy
import sqlite3
import subprocess
import sys
from typing import get_args

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import regdesk
from regdesk.config.fit_config import FitConfig
from regdesk.config.read_options import ReadOptions
from regdesk.export.codegen.python_code import generate_python_code
from regdesk.expressions.nodes import CategoryIndicator, Expression, iterate_nodes
from regdesk.pipeline.model_builder import build_fitted_model
from regdesk.readers import read_dataframe
from regdesk.selection.selector import create_pipeline
from regdesk.table.levels import normalize_level
from tests.support.export_cases import (
    CASES,
    Predictions,
    assert_predictions_agree,
    collect_predictions,
    export_result,
    fit_export_case,
    make_export_frame,
    make_hostile_case,
    make_scoring_frame,
    predict_with_api,
    predict_with_python,
    predict_with_sql,
    run_exported_sql,
)
from tests.support.frames import MIXED_FRAME_INPUTS, fit_frame, make_mixed_frame


def predict_with_model_file(result, frame, output_directory):
    model = regdesk.load_model(export_result(result, output_directory, ".json"))
    return collect_predictions(model, frame)


CODE_RUNNERS = [predict_with_python, predict_with_sql]
parametrize_code_exports = pytest.mark.parametrize("predict", CODE_RUNNERS)
parametrize_all_exports = pytest.mark.parametrize(
    "predict", [*CODE_RUNNERS, predict_with_model_file]
)


def assert_export_agrees(predict, result, frame, output_directory):
    actual = predict(result, frame, output_directory)
    assert_predictions_agree(actual, predict_with_api(result, frame))


@pytest.fixture(scope="module")
def python_namespace():
    namespace = {}
    exec(generate_python_code(fit_export_case("linear")), namespace)
    return namespace


def test_cases_cover_every_term_node():
    coefficients = build_fitted_model(fit_export_case("linear")).nonzero_coefficients
    nodes = [node for coefficient in coefficients for node in iterate_nodes(coefficient.expression)]
    assert {type(node) for node in nodes} == set(get_args(Expression.__value__))
    assert any(isinstance(node, CategoryIndicator) and len(node.levels) > 1 for node in nodes)
    assert {getattr(node, "part", "") for node in nodes} == {"", "month", "weekday"}
    assert not build_fitted_model(fit_export_case("no terms left")).nonzero_coefficients


@pytest.mark.parametrize("case", CASES)
def test_api_reproduces_training_predictions(case):
    result = fit_export_case(case)
    training_frame = make_export_frame().iloc[result.design.training_view.row_indices]
    values, probabilities = predict_with_api(result, training_frame)
    expected = result.training_predictions.predicted_response
    actual = values[:, None] if probabilities is None else probabilities
    np.testing.assert_allclose(actual, expected.T, rtol=1e-9)


@parametrize_all_exports
@pytest.mark.parametrize("case", CASES)
def test_export_agrees_with_api(predict, case, tmp_path):
    assert_export_agrees(predict, fit_export_case(case), make_scoring_frame(), tmp_path)


@parametrize_code_exports
def test_export_accepts_text_in_every_cell(predict, tmp_path):
    result, frame = fit_export_case("linear"), make_scoring_frame()
    actual = predict(result, frame.astype(str).fillna(""), tmp_path)
    assert_predictions_agree(actual, predict_with_api(result, frame))


@parametrize_all_exports
@pytest.mark.parametrize("target", ["number", "classes"])
def test_export_escapes_names_and_labels(predict, target, tmp_path):
    assert_export_agrees(predict, *make_hostile_case(target), tmp_path)


@parametrize_code_exports
@pytest.mark.parametrize(("input_count", "interactions"), [(1100, False), (70, True)])
def test_export_handles_over_1000_terms(predict, input_count, interactions, tmp_path):
    values = np.random.default_rng(0).normal(size=(12, input_count + 1))
    frame = pd.DataFrame(values).add_prefix("x")
    result = fit_frame(frame, "x0", interactions=interactions, lambdas=[1], folds=2)
    assert len(result.validated_path.terms) > 1000
    assert_export_agrees(predict, result, frame.head(2), tmp_path)


@parametrize_code_exports
def test_export_handles_maximum_class_count(predict, tmp_path):
    frame = pd.DataFrame({"x": np.random.default_rng(0).normal(size=200), "y": np.arange(200) % 50})
    result = fit_frame(frame, model="logistic", lambdas=[1], folds=2)
    assert_export_agrees(predict, result, frame.head(5), tmp_path)


@parametrize_all_exports
def test_export_handles_free_text_with_two_spellings_of_a_level(predict, tmp_path):
    frame = pd.DataFrame({"note": ["red", "Red", "blue", "green"] * 5, "y": np.arange(20.0) % 7})
    table = read_dataframe(frame, ReadOptions(kinds={"note": "text"}))
    config = FitConfig(target="y", features=("note",), lambdas=(1.0,))
    result = create_pipeline(table).fit_model(config)
    table_order = np.argsort(result.design.training_view.row_indices)
    expected = Predictions(result.training_predictions.linear_predictor[0][table_order])
    assert_predictions_agree(predict(result, frame, tmp_path), expected)


def test_python_needs_only_the_standard_library(tmp_path):
    path = export_result(fit_export_case("three classes"), tmp_path, ".py")
    assert subprocess.run([sys.executable, "-I", "-S", path]).returncode == 0


@given(st.text("aAßİy3.0-  \n\xa0\u200bé\u0301ｘN"))
def test_python_normalizes_levels_like_the_package(python_namespace, label):
    assert python_namespace["_normalize_level"](label) == normalize_level(label)


def test_python_matches_column_names_in_any_case(python_namespace):
    predict, row = python_namespace["predict"], make_scoring_frame().to_dict("records")[0]
    assert predict({name.upper(): value for name, value in row.items()}) == predict(row)


def test_python_errors_name_the_column(python_namespace):
    predict, row = python_namespace["predict"], make_scoring_frame().to_dict("records")[0]
    with pytest.raises(KeyError, match="age"):
        predict({name: value for name, value in row.items() if name != "age"})
    with pytest.raises(ValueError, match="'age' should be a number"):
        predict(row | {"age": "1,5"})
    with pytest.raises(ValueError, match="'size' must be above zero"):
        predict(row | {"size": 0})


@pytest.mark.parametrize(("target_name", "input_name"), [("y", "X"), ("X", "y")])
def test_python_does_not_match_another_model_column_by_case(target_name, input_name, tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 3)), columns=["x", "X", "y"])
    path = export_result(fit_frame(frame, target_name, lambdas=[1]), tmp_path, ".py")
    with pytest.raises(KeyError, match="'x'"):
        runpy.run_path(path)["predict"]({target_name: 1, input_name: 2})


def test_sql_adds_only_the_output_columns(tmp_path):
    scored = run_exported_sql(fit_export_case("three classes"), make_scoring_frame(), tmp_path)
    output_names = ["prediction", "probability_A", "probability_B", "probability_C"]
    assert list(scored) == [*make_scoring_frame(), *output_names]


@pytest.mark.parametrize("case", ["two classes", "three classes"])
@pytest.mark.parametrize(
    ("column_name", "cell"), [("age", "1,5"), ("age", "old"), ("size", "0"), ("day", "03/04/2024")]
)
def test_sql_returns_null_for_an_unusable_row(case, column_name, cell, tmp_path):
    frame = make_scoring_frame().head(2).astype(str)
    frame.loc[0, column_name] = cell
    outputs = run_exported_sql(fit_export_case(case), frame, tmp_path).drop(columns=frame.columns)
    assert outputs.loc[0].isna().all()
    assert outputs.loc[1].notna().all()


def test_sql_fails_without_a_required_column(tmp_path):
    frame = make_scoring_frame().drop(columns="age")
    error_types = (sqlite3.Error, pd.errors.DatabaseError)
    with pytest.raises(error_types, match=r"no such column: data\.age"):
        run_exported_sql(fit_export_case("linear"), frame, tmp_path)


@pytest.mark.parametrize("suffix", [".py", ".sql", ".json", ".csv"])
@pytest.mark.parametrize(
    ("learning_rate", "expected_phrases"),
    [(1e-4, ["unfinished", "stopped short"]), (1e6, ["diverged"])],
)
def test_export_reports_failed_gradient_descent(suffix, learning_rate, expected_phrases, tmp_path):
    options = {"solver": "gd", "learning_rate": learning_rate, "iterations": 30, "log_target": True}
    result = fit_frame(
        make_mixed_frame(), "price", features=MIXED_FRAME_INPUTS, lambdas=[1], **options
    )
    path = export_result(result, tmp_path, suffix)
    assert any(phrase in path.read_text(encoding="utf-8") for phrase in expected_phrases)
    if suffix == ".json":
        assert not regdesk.load_model(path).converged
