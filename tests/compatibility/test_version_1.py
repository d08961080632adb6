"""Version 1 model and project files open and give the results of commit 4b69473, which wrote them.

The fixtures are synthetic and must not be regenerated. Each family's directory contains:

- model.json and project.regdesk: the saved files
- rows.csv: rows to score, with missing cells, unseen levels and out-of-range values
- read_options.json: the `read_table` options for rows.csv
- expected.json: snapshots of the outputs
"""

import json
import zipfile

import numpy as np
import pandas as pd
import pytest

import regdesk
from tests.compatibility import collectors
from tests.compatibility.paths import VERSION_1_DIRECTORY
from tests.compatibility.snapshots import assert_matches_snapshot, create_snapshot, read_json

FAMILIES = ["linear", "log_target", "logistic", "multinomial"]
NODE_TAGS = {"number", "missing", "level", "calendar", "log", "power", "product", "spline"}
COLUMN_KINDS = {"number", "category", "date", "text"}


@pytest.fixture(params=FAMILIES)
def fixture_directory(request):
    return VERSION_1_DIRECTORY / request.param


@pytest.fixture
def expected(fixture_directory):
    return read_json(fixture_directory / "expected.json")


@pytest.fixture
def rows(fixture_directory):
    options = read_json(fixture_directory / "read_options.json")
    return regdesk.read_table(fixture_directory / "rows.csv", **options)


def iterate_nodes(node):
    yield node
    children = node.get("of", [])
    for child in children if isinstance(children, list) else [children]:
        yield from iterate_nodes(child)


def fit_with_version_1_scaling(path, options):
    return collectors.fit_project(path, options | {"standardize_indicators": True})


def drop_assessments(*outputs):
    """A project is fitted again on opening, so its notices, verdict and AUC may change."""
    for output in outputs:
        scores = output["scores"]
        if isinstance(scores, dict):
            scores = pd.DataFrame(scores["columns"], scores["index"], dtype=float)
        scores = scores.drop("AUC", errors="ignore").to_dict("list")
        yield create_snapshot(output | {"notice_count": None, "verdict": None, "scores": scores})


def test_model_predicts_recorded_values(fixture_directory, rows, expected):
    model = regdesk.load_model(fixture_directory / "model.json")
    assert_matches_snapshot(collectors.collect_model(model), expected["model"])
    assert_matches_snapshot(collectors.collect_predictions(model, rows), expected["predictions"])


def test_predict_command_applies_stored_read_options(fixture_directory, expected, tmp_path):
    scored = collectors.run_predict_command(
        fixture_directory / "model.json", fixture_directory / "rows.csv", tmp_path
    )
    assert_matches_snapshot(scored, expected["predict_command"])


def test_project_contains_recorded_table(fixture_directory, expected):
    table = regdesk.read_table(fixture_directory / "project.regdesk")
    assert_matches_snapshot(collectors.collect_table(table), expected["table"])


def test_project_fit_matches_recorded_result(fixture_directory, expected):
    path = fixture_directory / "project.regdesk"
    options = collectors.read_project_settings(path)["spec"]
    result = fit_with_version_1_scaling(path, options)
    if options["log_target"]:
        # Version 1 tuned and scored in the target's units, so only its model at that λ is kept.
        result = result.at(expected["result"]["lam"])
    else:
        assert_matches_snapshot(
            *drop_assessments(collectors.collect_result(result), expected["result"])
        )
    # A new fit differs for unseen levels and beyond the training range, so compare training rows.
    rows = regdesk.read_table(path).frame.iloc[result.diagnose().rows.index - 1]
    model = regdesk.load_model(fixture_directory / "model.json")
    method_name = "predict_proba" if model.classes else "predict"
    actual, recorded = (getattr(predictor, method_name)(rows) for predictor in (result, model))
    np.testing.assert_allclose(actual, recorded, rtol=1e-9)


def test_pinned_models_match_recorded_results():
    path = VERSION_1_DIRECTORY / "pinned" / "project.regdesk"
    outputs = {
        pin["name"]: collectors.collect_result(fit_with_version_1_scaling(path, pin["spec"]))
        for pin in collectors.read_project_settings(path)["pins"]
    }
    expected = read_json(path.with_name("expected.json"))
    assert outputs.keys() == expected.keys()
    for name, output in outputs.items():
        assert_matches_snapshot(*drop_assessments(output, expected[name]))


def test_fixtures_have_version_1(fixture_directory):
    assert read_json(fixture_directory / "model.json")["version"] == 1
    assert collectors.read_project_settings(fixture_directory / "project.regdesk")["version"] == 1


def test_models_cover_every_node_tag():
    """Only terms with a non-zero coefficient count, since the others do not affect predictions."""
    nodes = [
        node
        for family in FAMILIES
        for term in read_json(VERSION_1_DIRECTORY / family / "model.json")["coefficients"]
        if any(term["theta"])
        for node in iterate_nodes(term["expression"])
    ]
    assert {node["is"] for node in nodes} == NODE_TAGS
    assert {node["part"] for node in nodes if node["is"] == "calendar"} == {"month", "weekday"}
    assert any(len(node["labels"]) > 1 for node in nodes if node["is"] == "level")


def test_project_covers_every_column_kind(fixture_directory):
    with zipfile.ZipFile(fixture_directory / "project.regdesk") as archive:
        columns = json.loads(archive.read("table.json"))["columns"]
    assert set(columns.values()) == COLUMN_KINDS
