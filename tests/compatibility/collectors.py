"""Collection of outputs through the public API and the command line.

Sentences are excluded: notices are counted, and advice and notes are dropped.
"""

import json
import os
import runpy
import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing
from pathlib import Path

import pandas as pd

import regdesk

COMMAND_TIMEOUT_SECONDS = 120


def collect_model(model):
    return {
        "lam": model.lam,
        "converged": model.converged,
        "notice_count": len(model.notices),
        "classes": model.classes,
        "intercept": model.intercept,
        "coefficients": model.coefficients,
        "scaled_coefficients": model.scaled_coefficients,
    }


def collect_predictions(model, rows):
    outputs = {"predict": model.predict(rows)}
    if model.classes:
        outputs["predict_proba"] = model.predict_proba(rows)
    return outputs


def collect_result(result):
    return collect_model(result) | {
        "path": result.path,
        "scores": result.scores,
        "validation": result.validation,
        "verdict": result.verdict.finding,
        "cost": result.cost,
        "cost_history": result.cost_history,
        "effective_terms": result.effective_terms,
        "selection": result.selection,
    }


def collect_diagnostics(result, test=False):
    diagnosis = result.diagnose(test=test)
    outputs = {
        "rows": diagnosis.rows,
        "influence": diagnosis.influence.sort_index(),
        "collinearity": diagnosis.collinearity.sort_index(),
    }
    if result.classes:
        outputs["confusion"] = diagnosis.confusion
        outputs["curves"] = diagnosis.curves(result.classes[-1])
        outputs["calibration"] = diagnosis.calibration(result.classes[-1])
    if len(result.classes) == 2:
        outputs["best_threshold"] = diagnosis.best_threshold(false_alarm=1, miss=5)
    return outputs


def collect_what_if(result, values, row=None):
    scenario = result.what_if(values, row)
    return {"prediction": scenario.prediction, "inputs": scenario.inputs}


def collect_comparison(result, other):
    comparison = result.compare(other)
    return {
        "finding": comparison.finding,
        "score_difference_se": [comparison.score, comparison.difference, comparison.se],
    }


def run_python_export(result, frame, output_directory):
    path = output_directory / "exported_model.py"
    result.save(path)
    namespace = runpy.run_path(str(path))
    rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
    outputs = {"predict": [namespace["predict"](row) for row in rows]}
    if result.classes:
        outputs["predict_proba"] = pd.DataFrame([namespace["predict_proba"](row) for row in rows])
    return outputs


def run_sql_export(result, frame, output_directory):
    path = output_directory / "exported_model.sql"
    result.save(path)
    with closing(sqlite3.connect(":memory:")) as connection:
        frame.to_sql("data", connection, index=False)
        scored = pd.read_sql_query(path.read_text(encoding="utf-8"), connection)
    return scored.drop(columns=frame.columns)


def collect_table(table):
    columns = {
        name: column.astype(float if column.dtype.kind == "f" else "str").tolist()
        for name, column in table.frame.items()
    }
    return {
        "column_names": list(columns),
        "dtype_kinds": [
            "category" if isinstance(dtype, pd.CategoricalDtype) else dtype.kind
            for dtype in table.frame.dtypes
        ],
        "columns": columns,
        "notice_count": len(table.notices),
    }


def read_project_settings(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("project.json"))


def fit_project(path, options):
    """Fit the project at `path` with stored `options`, since `regdesk.fit` reads only its table."""
    conditions = [
        "{column} {operator} {value}".format_map(condition).strip()
        for condition in options["where"]
    ]
    return regdesk.fit(path, **options | {"where": conditions})


def run_command(*arguments):
    """Run `python -m regdesk` on the package that this process imported, and return stdout."""
    package_parent = Path(regdesk.__file__).resolve().parents[1]
    process = subprocess.run(
        [sys.executable, "-m", "regdesk", *map(str, arguments)],
        cwd=package_parent,
        env=os.environ | {"PYTHONUTF8": "1"},
        capture_output=True,
        encoding="utf-8",
        timeout=COMMAND_TIMEOUT_SECONDS,
        check=False,
    )
    if process.returncode:
        raise RuntimeError(f"{arguments} exited with {process.returncode}: {process.stderr}")
    return process.stdout


def run_inspect_command(path, *options):
    summary = json.loads(run_command("inspect", path, "--json", *options))
    return summary | {"notices": len(summary["notices"]), "read_as": bool(summary["read_as"])}


def run_fit_command(path, *options):
    summary = json.loads(run_command("fit", path, "--json", *options))
    summary["notices"] = len(summary["notices"])
    summary["verdict"]["advice"] = bool(summary["verdict"]["advice"])
    summary["scores"] = pd.DataFrame(summary["scores"])
    if len(summary["classes"]) > 2:
        summary["intercept"] = pd.Series(summary["intercept"])
        summary["coefficients"] = pd.DataFrame.from_dict(summary["coefficients"], orient="index")
    else:
        summary["coefficients"] = pd.Series(summary["coefficients"])
    if selection := summary["selection"]:
        selection["note"] = bool(selection["note"])
        selection["steps"] = pd.DataFrame(selection["steps"])
    return summary


def run_predict_command(model_path, rows_path, output_directory):
    output_path = output_directory / "scored.csv"
    run_command("predict", model_path, rows_path, "--out", output_path)
    separator = regdesk.read_table(rows_path).options.separator
    scored = pd.read_csv(
        output_path, sep=separator, dtype=str, keep_default_na=False, encoding="utf-8-sig"
    )
    for name in scored:
        is_class_label = name == "prediction" and scored.columns.str.startswith("probability").any()
        if name.startswith(("prediction", "probability")) and not is_class_label:
            scored[name] = [float(cell.replace(",", ".") or "nan") for cell in scored[name]]
    scored["flags"] = scored["flags"] != ""
    return scored


def read_coefficient_csv(path):
    coefficients = pd.read_csv(path, encoding="utf-8-sig")
    if "note" in coefficients:
        coefficients["note"] = coefficients["note"].notna()
    return coefficients
