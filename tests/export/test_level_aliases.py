"""Cells that match a level by its value, in scoring and in every code export."""

import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest

import regdesk
from tests.support.export_cases import (
    collect_calculator_predictions,
    export_result,
    predict_with_api,
    predict_with_python,
    predict_with_sql,
    recalculate_workbooks,
)

# The levels of each column, then cells with the level that each matches. None is unseen.
CASES = {
    "branch": (["01", "02", "10"], {"1": "01", 2: "02", "010": "10", "+1": "01", "3": None}),
    "zip": (["501", "2134", "2.5"], {"00501": "501", 2134.0: "2134", "2.50": "2.5", "5e2": None}),
    "version": (["1.1", "2.50", "beta"], {"1.10": None, 2.5: "2.50", "01.1": "1.1", "1.1.0": None}),
    "padded": (["07", "007", "x"], {"7": None, "07": "07", "007": "007", "0007": None}),
    "active": (["TRUE", "FALSE"], {"1": "TRUE", 0: "FALSE", "y": "TRUE", "2": None}),
    "digit": (["0", "1"], {"TRUE": "1", "no": "0", "01": "1", "-": None}),
    "gene": (
        ["AA", "Aa", "aa", "Bb"],
        {"AA": "AA", " Aa": "Aa", "aa": "aa", "aA": None, "BB": "Bb"},
    ),
    "rating": (["AA", "AAA", "B"], {"aa": "AA", "aaa": "AAA", "BB": None}),
    "compass": (["N", "S", "E"], {"0": None, "n": "N"}),
}
ROW_COUNT = max(len(level_by_cell) for _, level_by_cell in CASES.values())


@cache
def fit_all_cases():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {name: pd.Categorical(rng.choice(levels, 200)) for name, (levels, _) in CASES.items()}
    )
    return regdesk.fit(frame.assign(y=rng.normal(9, 1, 200)), "y", lam=1, features=list(CASES))


def build_frame(select_cell):
    """Return the rows of all cases. `select_cell` takes a cell and its level."""
    columns = {}
    for name, (levels, level_by_cell) in CASES.items():
        cells = [select_cell(cell, level) for cell, level in level_by_cell.items()]
        columns[name] = cells + levels[:1] * (ROW_COUNT - len(cells))
    return pd.DataFrame(columns, dtype=object)


def predict_with_excel(result, frame, output_directory):
    cases = {"": (export_result(result, output_directory, ".xlsx"), frame)}
    return collect_calculator_predictions(recalculate_workbooks(cases, output_directory)[""], float)


@pytest.mark.parametrize(
    "predict",
    [
        lambda result, frame, _: predict_with_api(result, frame),
        predict_with_python,
        predict_with_sql,
        predict_with_excel,
    ],
    ids=["api", "python", "sql", "excel"],
)
def test_cell_matches_the_only_level_with_its_value(predict, tmp_path):
    result = fit_all_cases()
    assert [schema.levels for schema in result._model.required_columns] == [
        tuple(sorted(levels)) for levels, _ in CASES.values()
    ]
    with warnings.catch_warnings(action="ignore", category=regdesk.PredictionWarning):
        expected = result.predict(build_frame(lambda _, level: level or "unseen"))
        actual = predict(result._result, build_frame(lambda cell, _: cell), tmp_path)
    np.testing.assert_allclose(actual.values, expected, rtol=1e-9)


def test_genotypes_that_differ_by_case_are_fitted_as_distinct_levels():
    frame = pd.DataFrame({"gene": ["AA", "Aa", "aa"] * 9, "y": [0.5, 10.5, 20.5] * 9})
    result = regdesk.fit(frame, "y", model="linear", lam=0)
    np.testing.assert_allclose(result.predict(frame), frame.y)
