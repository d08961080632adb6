"""The generated command line reproduces the fit."""

import json
import shlex
from pathlib import Path

import pytest

from regdesk.cli.commands import run_command
from regdesk.config.fit_config import FitConfig
from regdesk.config.read_options import ReadOptions
from regdesk.config.stages import FilterCondition
from regdesk.export.fit_command import format_fit_command
from regdesk.readers import read_file
from regdesk.selection.selector import create_pipeline
from regdesk.storage.model_file import encode_model_json
from regdesk.storage.project import Project
from regdesk.storage.project_file import read_project, save_project
from tests.support.export_cases import make_export_frame
from tests.support.frames import fit_frame

QUOTED_COLUMN_NAME = 'age, in "years"'
OPTION_CASES = [
    {"target": "price"},
    {"target": "price", "features": ["-size", "depth"], "select": "forward", "step": 0},
    {"target": "price", "features": ["depth"], "offset": "-size"},
    {
        "target": "sold",
        "positive": "no",
        "features": ["-size", QUOTED_COLUMN_NAME, "it's $5", "depth"],
        "where": [FilterCondition("member", "=", "yes"), FilterCondition("day", "is present")],
        "excluded": [3, 17],
        "degrees": {QUOTED_COLUMN_NAME: 2},
        "interactions": ["-size", "depth"],
        "logs": ["-size"],
        "penalty_factors": {"it's $5=red": 0.25},
        "lambdas": [0.1, 1 / 3, 1e20],
        "lam": "1se",
        "stratify": False,
        "threshold": 0.35,
        "seed": 4,
    },
    {
        "target": "price",
        "features": ["-size", "depth"],
        "log_target": True,
        "interactions": True,
        "scale": False,
        "folds": "loo",
        "lam": 0.1 + 0.2,
        "solver": "gd",
        "iterations": 20,
    },
]


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def table(tmp_path):
    frame = make_export_frame(150).rename(columns={"age": QUOTED_COLUMN_NAME, "colour": "it's $5"})
    frame.to_csv(tmp_path / "-my sales.csv", sep="\t", decimal=",", index=False)
    options = ReadOptions(missing=("-200",), rename={"size": "-size"}, kinds={"flag": "category"})
    return read_file(tmp_path / "-my sales.csv", options)


def assert_command_reproduces_model(result):
    program, *arguments = shlex.split(format_fit_command(result))
    assert program == "regdesk"
    assert run_command([*arguments, "--out", "refit.json"]) == 0
    if result.config.features is None:  # the command lists the inputs
        config = result.config.replace_fields(features=tuple(result.design.sample.input_names))
        expected_coefficients = result.coefficients
        result = create_pipeline(result.table).fit_model(config)
        assert (result.coefficients == expected_coefficients).all()
    assert json.loads(Path("refit.json").read_bytes()) == json.loads(encode_model_json(result))


@pytest.mark.parametrize("options", OPTION_CASES)
def test_command_reproduces_model(table, options, tmp_path):
    result = create_pipeline(table).fit_model(FitConfig.parse_options(**options))
    assert_command_reproduces_model(result)
    assert str(tmp_path) not in format_fit_command(result)


def test_project_command_has_no_read_flags(table, tmp_path):
    save_project(Project(table, None), tmp_path / "sales.regdesk")
    project = read_project(tmp_path / "sales.regdesk")
    result = create_pipeline(project.table).fit_model(FitConfig(target="price"))
    *arguments, input_argument = shlex.split(format_fit_command(result))
    assert input_argument.startswith("--features=")
    assert arguments == ["regdesk", "fit", "sales.regdesk", "--target", "price"]
    assert_command_reproduces_model(result)


def test_table_without_file_is_named_as_project():
    result = fit_frame(make_export_frame(60), "price", features=["age"], lam=2)
    expected = "regdesk fit table.regdesk --target price --features age --lambda 2"
    assert format_fit_command(result) == expected


@pytest.mark.parametrize(("column_name", "label"), [("a = b", "c"), ("a", "b = c"), ('"a"', "b")])
def test_ambiguous_condition_is_quoted(column_name, label):
    frame = make_export_frame(60).assign(**{column_name: [label, "other"] * 30})
    frame.to_csv("sales.csv", index=False)
    condition = FilterCondition(column_name, "=", label)
    config = FitConfig(target="price", features=("age",), where=(condition,))
    assert_command_reproduces_model(create_pipeline(read_file("sales.csv")).fit_model(config))
