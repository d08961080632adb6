"""The `predict` command, and projects as command-line input."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import regdesk
from tests.support.frames import MIXED_FRAME_INPUTS, make_mixed_frame


@pytest.fixture
def model(run_regdesk, sales_path):
    """The model in model.json, in the working directory."""
    flags = ["--features", ",".join(MIXED_FRAME_INPUTS), "--lambdas", 1]
    run_regdesk("fit", sales_path, "--target", "sold", *flags, "--out", "model.json")
    return regdesk.load_model("model.json")


@pytest.mark.parametrize("name", ["scored.csv", "scored.xlsx"])
def test_predict_writes_rows_and_prints_scores(run_regdesk, model, sales_path, name):
    frame = make_mixed_frame()
    output = run_regdesk("predict", "model.json", sales_path, "--out", name)
    scored = pd.read_csv(name) if name.endswith(".csv") else pd.read_excel(name, engine="openpyxl")
    assert output.exit_status == 0
    assert list(scored) == [*frame, "prediction", "probability", "flags"]
    np.testing.assert_allclose(scored.probability, model.predict_proba(frame), rtol=1e-9)
    assert scored.prediction.tolist() == model.predict(frame).tolist()
    assert f"{(scored.prediction == scored.sold).mean():.1%}" in output.stdout
    assert "age: missing" in output.stderr


def test_predict_applies_read_flags(run_regdesk, model):
    frame = make_mixed_frame(5)[MIXED_FRAME_INPUTS]
    frame.assign(age=-1).rename(columns={"size": "m2"}).to_csv("new.csv")
    flags = ["--out", "scored.csv", "--missing", "-1", "--rename", "m2=size"]
    assert run_regdesk("predict", "model.json", "new.csv", *flags).exit_status == 0
    expected = model.predict_proba(frame.assign(age=np.nan))
    np.testing.assert_allclose(pd.read_csv("scored.csv").probability, expected, rtol=1e-9)


@pytest.mark.parametrize(
    ("arguments", "code", "cited_text"),
    [
        ("model.json sales.csv", "invalid_arguments", "--out"),
        (
            "model.json sales.csv --out scored.txt",
            "unsupported_extension",
            ".csv, .xlsx and .parquet",
        ),
        ("model.json sales.csv --out sales.csv", "output_is_input", "sales.csv"),
        ("model.json absent.csv --out scored.csv", "file_not_found", "absent.csv"),
        ("absent.json sales.csv --out scored.csv", "file_unreadable", "absent.json"),
        ("sales.csv model.json --out scored.csv", "corrupt_file", "sales.csv"),
        ("model.json sales.csv --rename age=years --out scored.csv", "missing_columns", "“age”"),
    ],
)
def test_user_error_prints_one_line_and_exits_with_2(
    run_regdesk, model, sales_path, arguments, code, cited_text
):
    original_content = sales_path.read_bytes()
    output = run_regdesk("predict", *arguments.split())
    assert (output.exit_status, output.stdout, output.stderr.count("\n")) == (2, "", 1)
    assert output.error_code == code
    assert cited_text in output.stderr
    assert sales_path.read_bytes() == original_content


def test_fit_and_inspect_accept_project(run_regdesk, sales_path):
    project_name, flags = "sales.regdesk", ["--target", "price", "--json"]
    fit_json = run_regdesk("fit", sales_path, *flags, "--out", project_name).stdout
    inspect_json = run_regdesk("inspect", sales_path, "--json").stdout
    sales_path.unlink()
    assert json.loads(run_regdesk("fit", project_name, *flags).stdout) == json.loads(fit_json)
    assert run_regdesk("inspect", project_name, "--json").stdout == inspect_json
    output = run_regdesk("inspect", project_name, "--decimal", ",")
    assert output.error_code == "read_options_for_project"
    output = run_regdesk("fit", project_name, *flags, "--out", project_name)
    assert output.error_code == "output_is_input"


@pytest.mark.parametrize(
    ("output_name", "code"),
    [
        ("table.csv", "output_exists"),
        ("sales.csv", "output_is_input"),
        ("absent/theta.csv", "write_failed"),
        ("theta.doc", "unsupported_extension"),
    ],
)
def test_fit_checks_every_output_path_before_writing(run_regdesk, sales_path, output_name, code):
    Path("table.csv").write_text("a,b\n1,2\n")
    flags = ["--target", "price", "--lambdas", 1, "--out", "first.json", "--out", output_name]
    output = run_regdesk("fit", sales_path, *flags)
    assert output.error_code == code
    assert ("--force" in output.stderr) == (code == "output_exists")
    assert not Path("first.json").exists()
    forced_output = run_regdesk("fit", sales_path, *flags, "--force")
    assert (forced_output.exit_status == 0) == (code == "output_exists")


def test_predict_loads_no_solver(model, sales_path):
    script = (
        "import sys; from regdesk.cli.commands import run_command; "
        "status = run_command(sys.argv[1:]); "
        "sys.exit(status or 'regdesk.core.solvers' in sys.modules or 'scipy' in sys.modules)"
    )
    command = [sys.executable, "-c", script, "predict", "model.json", sales_path, "--out", "a.csv"]
    environment = os.environ | {"PYTHONPATH": str(Path(regdesk.__file__).parents[1])}
    assert subprocess.run(command, env=environment, check=False).returncode == 0
