"""Models with every type of term, rows to score with them, and a runner for each export."""

import runpy
import shutil
import sqlite3
import subprocess
from contextlib import closing
from functools import cache
from typing import NamedTuple

import numpy as np
import openpyxl
import pandas as pd
import pytest

from regdesk.api import FitResult
from regdesk.config.fit_config import FitConfig
from regdesk.config.read_options import ReadOptions
from regdesk.export.format_registry import save_result
from regdesk.readers import read_dataframe
from regdesk.selection.selector import create_pipeline
from tests.support.frames import MIXED_FRAME_INPUTS, fit_frame, make_mixed_frame

HOSTILE_TEXTS = [
    "<b>x</b>",
    "=1+1",
    'a"; DROP TABLE t; --',
    "it's \\",
    "two\nlines = 1/0",
    '""" */ {0} %s',
    "<r>x</r>",
    "*",
    "Zürich",
]
TERM_OPTIONS = {
    "features": [*MIXED_FRAME_INPUTS, "shop", "depth", "rooms"],
    "logs": ["size"],
    "splines": ["size", "day"],
    "degrees": {"age": 3, "depth": 2},
    "interactions": ["size", "age", "colour", "depth"],
}
CASES = {
    "linear": {
        "target": "price",
        "derive": {"ratio": "age / size"},
        "features": [*TERM_OPTIONS["features"], "ratio"],
        "bins": {"ratio": 3},
        "date_parts": {"day": ["trend", "weekday", "month", "season"]},
    },
    "logged target": {"target": "price", "log_target": True},
    "varying smearing": {"target": "claim", "log_target": True},
    "lasso on raw powers": {"target": "price", "l1_ratio": 1, "raw_powers": True, "lambdas": [9]},
    "two classes": {"target": "sold", "threshold": 0.3},
    "numbers as classes": {"target": "flag"},
    "three classes": {"target": "grade"},
    "no terms left": {"target": "sold", "l1_ratio": 1, "lambdas": [1e9]},
}


class Predictions(NamedTuple):
    values: object  # numbers or classes (rows,)
    probabilities: object = None  # (rows, C) for a classifier


class CalculatorRows(NamedTuple):
    outputs: list  # the rows of the prediction and of the probabilities
    inputs: dict  # the row of each input, by column name


def make_export_frame(count=300, seed=0):
    """Extend the mixed frame with rare levels, a missing code, times of day and missing values."""
    frame, rng = make_mixed_frame(count, seed), np.random.default_rng(seed + 100)
    shops = [f"Shop {index}" for index in range(count)]
    frame["shop"] = np.where(rng.random(count) < 0.1, shops, rng.choice(shops[:3], count))
    frame["depth"] = np.where(rng.random(count) < 0.1, -200, rng.normal(-9, 2, count))
    frame["rooms"] = pd.Categorical(rng.choice(["1", "2", "3+"], count))
    ranks, noise = frame["size"].rank(pct=True), np.random.default_rng(seed).normal(size=count)
    frame["claim"] = np.exp(5 * ranks + ranks**2 * noise)
    frame["day"] += pd.to_timedelta(rng.integers(0, 86_400, count), "s")
    frame.loc[rng.random(count) < 0.05, "day"] = pd.NaT
    frame.loc[rng.random(count) < 0.05, "size"] = np.nan
    return frame.assign(flag=np.where(frame.sold == "yes", 7, 2))


@cache
def fit_export_case(case):
    table = read_dataframe(make_export_frame(), ReadOptions(missing=("-200",)))
    options = {"lambdas": [2], "folds": 2} | TERM_OPTIONS | CASES[case]
    return create_pipeline(table).fit_model(FitConfig.parse_options(**options))


def make_scoring_frame():
    """Return new rows. Rows 0 and 1 have variant spellings and lie beyond the outer knots.

    Every value of row 2 is missing.
    """
    frame = make_export_frame(60, seed=1)[TERM_OPTIONS["features"]].astype({"rooms": str})
    rare_shop = make_export_frame().shop.value_counts().index[-1]
    late_day, early_day = pd.Timestamp("2025-03-02 23:59:59"), pd.Timestamp("1965-12-31 06:00")
    frame.loc[0] = [900.0, 95.0, " RED ", "TRUE", late_day, rare_shop, 3, "2.0"]
    frame.loc[1] = [0.5, -4.0, "mauve", "n", early_day, "shop  1", -200, "3+"]
    frame.loc[2] = [np.nan, np.nan, "N/A", None, pd.NaT, None, np.nan, None]
    return frame


@cache
def make_hostile_case(target):
    """Return a fit and new rows, where each hostile text is a column name, a level and a class."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({name: rng.normal(size=200) for name in HOSTILE_TEXTS[1:]})
    frame[HOSTILE_TEXTS[0]] = pd.Categorical(rng.choice(HOSTILE_TEXTS, 200))
    name = "coding: utf-7\nraise SystemExit\r;--"
    frame[name] = rng.choice(HOSTILE_TEXTS, 200) if target == "classes" else rng.normal(size=200)
    return fit_frame(frame, name, lambdas=[1], folds=2), frame.drop(columns=name).head(12)


def export_result(result, output_directory, suffix):
    path = output_directory / f"model{suffix}"
    save_result(result, path)
    return path


def predict_with_api(result, frame):
    return collect_predictions(FitResult(result), frame)


def collect_predictions(predictor, frame):
    if not predictor.classes:
        return Predictions(predictor.predict(frame))
    probabilities = np.asarray(predictor.predict_proba(frame)).reshape(len(frame), -1)
    return Predictions(predictor.predict(frame), probabilities)


def predict_with_python(result, frame, output_directory):
    namespace = runpy.run_path(export_result(result, output_directory, ".py"))
    return collect_python_predictions(namespace, frame)


def collect_python_predictions(namespace, frame):
    rows = frame.to_dict("records")
    values = list(map(namespace["predict"], rows))
    if "predict_proba" not in namespace:
        return Predictions(values)
    probabilities = [
        list(output.values()) if isinstance(output, dict) else [output]
        for output in map(namespace["predict_proba"], rows)
    ]
    return Predictions(values, probabilities)


def run_sql_query(query, frame):
    with closing(sqlite3.connect(":memory:")) as connection:
        frame.to_sql("data", connection, index=False)
        return pd.read_sql(query, connection)  # refuses a second statement


def run_exported_sql(result, frame, output_directory):
    query = export_result(result, output_directory, ".sql").read_bytes().decode()
    return run_sql_query(query, frame)


def predict_with_sql(result, frame, output_directory):
    return collect_sql_predictions(run_exported_sql(result, frame, output_directory), frame)


def collect_sql_predictions(scored_frame, input_frame):
    outputs = scored_frame.iloc[:, len(input_frame.columns) :]
    probabilities = outputs.iloc[:, 1:].to_numpy() if len(outputs.columns) > 1 else None
    return Predictions(outputs.prediction.tolist(), probabilities)


def get_calculator_rows(workbook):
    rows = [row for row in workbook["Calculator"].iter_rows() if row[0].value is not None]
    titles = [row[0].value for row in rows]
    start = next(index for index, title in enumerate(titles) if title.startswith("Predicted "))
    header_index = titles.index("Input")
    input_rows = {row[0].value: row for row in rows[header_index + 1 : -1]}
    return CalculatorRows(rows[start:header_index], input_rows)


def collect_calculator_predictions(workbooks, value_type):
    """Return the outputs of `workbooks`, which hold one row each."""
    rows = [[row[1].value for row in get_calculator_rows(book).outputs] for book in workbooks]
    probabilities = [row[1:] for row in rows] if len(rows[0]) > 1 else None
    return Predictions([value_type(row[0]) for row in rows], probabilities)


def recalculate_workbooks(cases, output_directory):
    """Enter each row into a copy of its workbook, and recalculate all copies in LibreOffice.

    `cases` maps a key to a workbook file and a frame. Return a list of workbooks for each key.
    """
    if not shutil.which("soffice"):
        pytest.skip("LibreOffice is not installed")
    file_names = {}
    for case_index, (key, (workbook_file, frame)) in enumerate(cases.items()):
        workbook = openpyxl.load_workbook(workbook_file)  # saving it drops the cached values
        file_names[key] = [f"{case_index}-{row_index}.xlsx" for row_index in range(len(frame))]
        for file_name, values in zip(file_names[key], frame.to_dict("records"), strict=True):
            for column_name, (_, cell, *_) in get_calculator_rows(workbook).inputs.items():
                cell.value = None if pd.isna(values[column_name]) else values[column_name]
                if isinstance(cell.value, str):
                    cell.data_type = "s"  # as when typing into a cell that is formatted as text
            workbook.save(output_directory / file_name)
    profile_option = f"-env:UserInstallation={(output_directory / 'profile').as_uri()}"
    command = ["soffice", profile_option, "--headless", "--convert-to", "xlsx", "--outdir", "out"]
    command += [name for names in file_names.values() for name in names]
    subprocess.run(command, cwd=output_directory, check=True, capture_output=True)
    return {
        key: [
            openpyxl.load_workbook(output_directory / "out" / name, data_only=True)
            for name in names
        ]
        for key, names in file_names.items()
    }


def assert_predictions_agree(actual, expected):
    if expected.probabilities is None:
        np.testing.assert_allclose(actual.values, expected.values, rtol=1e-9, atol=0)
        assert actual.probabilities is None
    else:
        assert list(actual.values) == list(expected.values)
        np.testing.assert_allclose(actual.probabilities, expected.probabilities, rtol=1e-9, atol=0)
