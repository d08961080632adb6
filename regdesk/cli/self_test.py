"""Checks that an installed copy reads, fits and exports correctly.

A trimmed bundle can start and still lack a codec or a compiled module, so these ship with it.
"""

import csv
import runpy
import sqlite3
import traceback
from collections.abc import Callable
from contextlib import closing
from datetime import datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from python_calamine import CalamineWorkbook
from xlsxwriter import Workbook

from regdesk.api import FitResult, fit, load_model, read_table
from regdesk.common.resources import EXAMPLE_DATASETS, ExampleDataset
from regdesk.export.format_registry import EXPORT_FORMATS
from regdesk.export.scored_formats import SCORED_FORMATS, save_scored_rows
from regdesk.model.batch_scoring import score_file
from regdesk.readers import read_pasted_text
from regdesk.storage.model_file import read_model
from regdesk.storage.project_file import read_project
from regdesk.table.table import Table

type SelfTestCheck = Callable[[Path], None]  # receives an empty directory, and raises on failure

SAMPLE_CSV_TEXT = (
    "town;größe;day\nZürich;1,5;31.01.2024\nKöln;2,25;01.02.2024\nMünchen;-3,0;02.02.2024\n"
)
SELF_TEST_LAMBDA = 3.0
INPUT_NAMES = ["a", "b", "c"]
ENCODINGS = ("utf-8", "utf-16", "cp1252")
SOLVER_CASES: frozendict[str, dict[str, Any]] = frozendict(
    {
        "linear, automatic solver": {"target": "amount"},
        "linear, normal equation": {"target": "amount", "solver": "normal"},
        "linear, gradient descent": {"target": "amount", "solver": "gd"},
        "linear, lasso": {"target": "amount", "l1_ratio": 1.0},
        "logistic, automatic solver": {"target": "sold"},
        "logistic, Newton": {"target": "sold", "solver": "newton"},
        "logistic, gradient descent": {"target": "sold", "solver": "gd"},
        "logistic, elastic net": {"target": "sold", "l1_ratio": 0.5},
        "three classes": {"target": "grade"},
    }
)


def run_checks(checks: dict[str, SelfTestCheck]) -> int:
    """Run all `checks`, print each outcome, and return the exit status."""
    failure_count = 0
    for name, run_check in checks.items():
        try:
            with TemporaryDirectory(prefix="regdesk é ") as directory:
                run_check(Path(directory))
        except Exception:
            failure_count += 1
            print(f"FAILED  {name}", flush=True)
            traceback.print_exc()
        else:
            print(f"ok      {name}", flush=True)
    print(f"{len(checks) - failure_count} of {len(checks)} checks passed.")
    return int(failure_count > 0)


def build_checks() -> dict[str, SelfTestCheck]:
    checks: dict[str, SelfTestCheck] = {}
    for encoding in ENCODINGS:
        checks[f"read {encoding} text"] = partial(_check_text_reader, encoding)
    checks["read pasted cells"] = _check_paste_reader
    checks["read a workbook"] = _check_workbook_reader
    for name, options in SOLVER_CASES.items():
        checks[f"fit {name}"] = partial(_check_solver, options)
    for name, example in EXAMPLE_DATASETS.items():
        checks[f"example {name}"] = partial(_check_example, example)
    for extension in EXPORT_FORMATS:
        checks[f"export {extension}"] = partial(_check_export, extension)
    for extension in SCORED_FORMATS:
        checks[f"score to {extension}"] = partial(_check_scoring, extension)
    return checks


def _assert_true(condition: object, message: str) -> None:
    if not condition:  # `python -O` would skip an assert statement
        raise AssertionError(message)


def _assert_close(actual: Any, expected: Any, tolerance: float = 1e-9) -> None:
    error = np.abs(np.asarray(actual, float) - np.asarray(expected, float)).max()
    _assert_true(error <= tolerance, f"The error is {error:.3g}; the tolerance is {tolerance:g}.")


def _assert_sample_table(table: Table) -> None:
    actual = table.frame.to_dict("list")
    expected = {
        "town": ["Zürich", "Köln", "München"],
        "größe": [1.5, 2.25, -3.0],
        "day": list(pd.date_range("2024-01-31", periods=3)),
    }
    _assert_true(actual == expected, f"The table was read as {actual}.")


def _check_text_reader(encoding: str, directory: Path) -> None:
    path = directory / "towns.csv"
    path.write_bytes(SAMPLE_CSV_TEXT.encode(encoding))
    _assert_sample_table(read_table(path))


def _check_paste_reader(_: Path) -> None:
    _assert_sample_table(read_pasted_text(SAMPLE_CSV_TEXT.replace(";", "\t")))


def _check_workbook_reader(directory: Path) -> None:
    path = directory / "towns.xlsx"
    with Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as workbook:
        worksheet = workbook.add_worksheet()
        worksheet.write_row(0, 0, ["town", "größe", "day"])
        worksheet.write_row(1, 0, ["Zürich", 1.5, datetime(2024, 1, 31)])
        worksheet.write_row(2, 0, ["Köln", 2.25, datetime(2024, 2, 1)])
        worksheet.write_row(3, 0, ["München", -3, datetime(2024, 2, 2)])
    _assert_sample_table(read_table(path))


def _make_training_frame() -> pd.DataFrame:
    *inputs, noise = np.random.default_rng(0).normal(size=(4, 120))
    amount = 1 + 2 * inputs[0] - inputs[1] + noise
    return pd.DataFrame(dict(zip(INPUT_NAMES, inputs, strict=True))).assign(
        amount=amount,
        sold=np.where(amount > 1, "yes", "no"),
        grade=pd.qcut(amount, 3, labels=list("pqr")),
    )


def _fit_frame(frame: pd.DataFrame, **options: Any) -> FitResult:
    return fit(frame, features=INPUT_NAMES, lam=SELF_TEST_LAMBDA, scale=False, **options)


def _check_solver(options: dict[str, Any], _: Path) -> None:
    """Check the optimality conditions, with formulas that are independent of the families.

    With inputs x, target y, response h and L1 ratio ρ, the subgradient xᵀ(y − h)/λ − (1 − ρ)θ is
    ρ·s·sign θ where θ ≠ 0, and within ±ρ·s elsewhere. s is the standard deviation of a numeric
    target, and 1 for classes.
    """
    frame, l1_ratio = _make_training_frame(), options.get("l1_ratio", 0.0)
    result = _fit_frame(frame, **options)
    x, y = frame[INPUT_NAMES].to_numpy(), frame[[options["target"]]].to_numpy()
    theta = result.coefficients.to_numpy().reshape(len(INPUT_NAMES), -1)
    linear_predictor = x @ theta + np.asarray(result.intercept)
    if not result.classes:
        residual = y - linear_predictor
    elif len(result.classes) == 2:
        residual = (y == result.classes[1]) - 1 / (1 + np.exp(-linear_predictor))
    else:
        odds = np.exp(linear_predictor)
        residual = (y == result.classes) - odds / odds.sum(axis=1, keepdims=True)
    subgradient = x.T @ residual / SELF_TEST_LAMBDA - (1 - l1_ratio) * theta
    bound = l1_ratio * (1.0 if result.classes else y.std())
    expected = np.where(theta, bound * np.sign(theta), subgradient.clip(-bound, bound))
    _assert_close(subgradient, expected, 1e-3)
    _assert_close(residual.mean(axis=0), 0, 1e-4)


def _check_example(example: ExampleDataset, _: Path) -> None:
    options: dict[str, Any] = dict(example.fit_options)
    result = fit(example.path, **options)
    errors = result.path["cv_mean"]
    _assert_true(result.converged, "The fit has not converged.")
    _assert_true(errors.min() < 0.9 * errors.iloc[-1], "No λ improves on the largest by 10%.")


def _check_export(extension: str, directory: Path) -> None:
    frame, path = _make_training_frame(), directory / f"model{extension}"
    result = _fit_frame(frame, target="amount")
    result.save(path)
    predictions, coefficient = result.predict(frame), result.coefficients["a"]
    match extension:
        case ".csv":
            records = csv.reader(path.read_text(encoding="utf-8-sig").splitlines())
            _assert_close(next(record[1] for record in records if record[:1] == ["a"]), coefficient)
        case ".xlsx":
            with CalamineWorkbook.from_path(path) as workbook:
                sheet = workbook.get_sheet_by_name("Coefficients", load_merged_cells=False)
                rows = sheet.to_python()
            _assert_close(next(row[1] for row in rows if row[0] == "a"), coefficient)
        case ".json":
            _assert_close(load_model(path).predict(frame), predictions)
        case ".py":
            predict = runpy.run_path(str(path))["predict"]
            _assert_close([predict(row) for row in frame.to_dict("records")], predictions)
        case ".sql":
            with closing(sqlite3.connect(":memory:")) as connection:
                frame.to_sql("data", connection)
                scored_frame = pd.read_sql(path.read_text(encoding="utf-8"), connection)
            _assert_close(scored_frame["prediction"], predictions)
        case ".regdesk":
            _assert_close(read_project(path).table.frame["amount"], frame["amount"])
        case ".html":
            html = path.read_text(encoding="utf-8")
            _assert_true("amount" in html and "</html>" in html, "The report is incomplete.")
            _assert_true("<svg" in html or "data:image/" in html, "The report has no figure.")
        case ".pdf":
            content = path.read_bytes()
            _assert_true(content.rstrip().endswith(b"%%EOF"), "The PDF is incomplete.")
            _assert_true(b"/FontFile" in content, "The PDF has no font.")
        case _:
            raise NotImplementedError(f"The self-test has no check for {extension} files.")


def _check_scoring(extension: str, directory: Path) -> None:
    model_path, input_path = directory / "model.json", directory / "new.csv"
    output_path = directory / f"scored{extension}"
    frame = _make_training_frame()
    result = _fit_frame(frame, target="sold")
    result.save(model_path)
    frame.to_csv(input_path, index=False)
    save_scored_rows(score_file(read_model(model_path), input_path).rows, output_path)
    _assert_close(read_table(output_path).frame["probability"], result.predict_proba(frame))
