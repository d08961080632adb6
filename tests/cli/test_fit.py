"""The `fit` and `inspect` commands."""

import json
import os
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pandas as pd
import pytest

import regdesk
from regdesk.analysis.learning_curves import compute_result_learning_curve
from regdesk.cli.arguments import FIT_FLAGS
from regdesk.config.fit_config import FitConfig
from regdesk.config.read_options import READ_FLAGS, ReadOptions
from tests.support.frames import fit_frame, make_mixed_frame


def test_every_option_has_flag():
    assert {flag.field_name for flag in FIT_FLAGS} == {field.name for field in fields(FitConfig)}
    assert {flag.field_name for flag in READ_FLAGS} == set(ReadOptions.__struct_fields__)


def test_json_matches_api_and_notices_go_to_stderr(run_regdesk, sales_path):
    flags = "--features size,age,colour --degree 2 --penalty age^2=0 --lambda 3 --no-scale --json"
    output = run_regdesk("fit", sales_path, "--target", "sold", *flags.split())
    options = {"degree": 2, "penalty_factors": {"age^2": 0}, "lam": 3, "scale": False}
    expected = regdesk.fit(sales_path, "sold", features=["size", "age", "colour"], **options)
    summary = json.loads(output.stdout)
    assert output.exit_status == 0
    assert (summary["model"], summary["lambda"], summary["rows_used"]) == ("logistic", 3, 300)
    assert summary["coefficients"] == expected.coefficients.to_dict()
    assert (summary["intercept"], summary["cost"]) == (expected.intercept, expected.cost)
    assert summary["cv"]["metric"] == "log_loss"
    assert summary["cv"]["mean"] == expected.scores.validation["Log loss"]
    assert summary["notices"][0] in output.stderr


@pytest.mark.parametrize("target", ["price", "sold", "grade"])
def test_summary_lists_model_scores_and_coefficients(run_regdesk, sales_path, target):
    stdout = run_regdesk("fit", sales_path, "--target", target, "--test-fraction", 0.2).stdout
    for text in (f"model of {target}", "240 rows", "baseline", "test", "colour=red"):
        assert text in stdout


def test_out_writes_each_file(run_regdesk, sales_path):
    run_regdesk("fit", sales_path, "--target", "price", "--out", "theta.csv", "--out", "model.json")
    table = pd.read_csv("theta.csv", index_col="term", converters={"coefficient": float})
    model = regdesk.load_model("model.json")
    assert table.coefficient.to_dict() == {"(intercept)": model.intercept, **model.coefficients}


def test_each_export_warns_of_unconverged_descent(run_regdesk, sales_path):
    flags = "--target price --solver gd --iterations 3 --out theta.csv --out model.json"
    first_notice = run_regdesk("fit", sales_path, *flags.split()).stderr.splitlines()[0]
    assert first_notice.startswith("Warning: Gradient descent")
    for name in ("theta.csv", "model.json"):
        assert first_notice.removeprefix("Warning: ") in Path(name).read_text(encoding="utf-8")


def test_inspect_summarizes_columns(run_regdesk, sales_path):
    summary = json.loads(
        run_regdesk("inspect", sales_path, "--json", "--rename", "day=when").stdout
    )
    columns = {column.pop("name"): column for column in summary["columns"]}
    age = pd.read_csv(sales_path).age
    assert summary["rows"] == 300
    assert columns["age"] == {
        "kind": "number",
        "missing": age.isna().sum(),
        "mean": pytest.approx(age.mean()),
    }
    assert columns["member"] == {"kind": "category", "missing": 0, "levels": ["no", "yes"]}
    assert columns["when"]["kind"] == "date"
    assert "blue, green and red" in run_regdesk("inspect", sales_path).stdout


@pytest.mark.parametrize(
    ("flags", "code", "cited_text"),
    [
        ("", "invalid_arguments", "--target"),
        ("--target cost", "name_not_found", "“cost”"),
        ("--target price --degree two", "invalid_option", "--degree must be an integer"),
        ("--target price --lambda best", "invalid_option", "--lambda must be min|1se|NUMBER"),
        ("--target price --lambda nan", "invalid_option", "--lambda"),
        (
            "--target price --penalty size",
            "invalid_option",
            "--penalty must be written as TERM=FACTOR",
        ),
        ("--target price --decimal x", "invalid_option", "--decimal"),
        ("--target price --l1-ratio 1 --solver gd", "conflicting_options", "--l1-ratio"),
        ("--target price --where age", "invalid_condition", "age"),
        ("--target price --out model.doc", "unsupported_extension", ".json"),
        ("--target price --out absent/model.csv", "write_failed", "directory does not exist"),
        ("--target price --out sales.csv", "output_is_input", "sales.csv"),
    ],
)
def test_user_error_prints_one_line_and_exits_with_2(
    run_regdesk, sales_path, flags, code, cited_text
):
    original_content = sales_path.read_bytes()
    output = run_regdesk("fit", sales_path, *flags.split())
    assert (output.exit_status, output.stdout, output.stderr.count("\n")) == (2, "", 1)
    assert output.error_code == code
    assert cited_text in output.stderr
    assert sales_path.read_bytes() == original_content


def test_missing_file_exits_with_2(run_regdesk, tmp_path):
    output = run_regdesk("inspect", tmp_path / "absent.csv")
    assert (output.exit_status, output.error_code) == (2, "file_not_found")


def test_learning_curve_ends_at_validation_error(run_regdesk, sales_path):
    arguments = "fit", sales_path, "--target", "price", "--learning-curve"
    summary = json.loads(run_regdesk(*arguments, "--json").stdout)
    assert summary["learning_curve"]["validation"][-1] == pytest.approx(summary["cv"]["mean"])
    curve = compute_result_learning_curve(fit_frame(make_mixed_frame(), "price"))
    assert curve.advice in run_regdesk(*arguments).stdout


def test_list_flag_accepts_line_breaks(run_regdesk, sales_path):
    arguments = "fit", sales_path, "--target", "price", "--json", "--features"
    assert run_regdesk(*arguments, "size\r\nage") == run_regdesk(*arguments, "size,age")


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_closed_pipe_is_ignored_and_full_disk_is_reported(sales_path, flags):
    def run_inspect(stdout):
        command = [sys.executable, "-m", "regdesk", "inspect", sales_path, *flags]
        return subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, text=True)

    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    with os.fdopen(write_descriptor) as closed_pipe, Path("/dev/full").open("w") as full_device:
        pipe_result, disk_result = run_inspect(closed_pipe), run_inspect(full_device)
    assert (pipe_result.returncode, disk_result.returncode) == (0, 2)
    expected_prefix = f"{pipe_result.stderr}regdesk: The output could not be written"
    assert disk_result.stderr.startswith(expected_prefix)
    assert disk_result.stderr.count("\n") == pipe_result.stderr.count("\n") + 1
