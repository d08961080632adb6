"""Version 1 files load correctly, and are saved as version 2 with the same keys and values."""

import json
from dataclasses import asdict
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest

import regdesk
from regdesk.config.fit_config import FitConfig
from regdesk.config.read_options import COLUMN_TYPES
from regdesk.config.stages import FilterCondition
from regdesk.selection.selector import create_pipeline
from regdesk.storage.model_file import encode_fitted_model, read_model
from regdesk.storage.project import PinnedModel
from regdesk.storage.project_file import read_project, save_project
from regdesk.storage.recovery_file import read_recovery_settings

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "fixtures"
VERSION_1_DIRECTORY = FIXTURE_DIRECTORY / "version_1"
INPUT_NAMES = ("area", "age", "score", "region", "member")
EXPECTED_CONFIGS = {
    "linear": FitConfig(
        target="price",
        weights="weight",
        where=(FilterCondition("score", ">", "-2.2"), FilterCondition("price", "is present")),
        excluded=(3, 17),
        features=(*INPUT_NAMES, "day", "postcode"),
        degrees=frozendict(age=3),
        interactions=("age", "member"),
        logs=("area",),
        splines=("area", "score"),
        folds=5,
        seed=4,
        penalty_factors=frozendict({"age^3": 20.0, "region": 0.5, "log(area)": 0.0}),
        spline_factor=2.0,
        interaction_factor=3.0,
    ),
    "log_target": FitConfig(
        target="price",
        log_target=True,
        drop_incomplete=True,
        features=INPUT_NAMES,
        degrees=frozendict(score=3),
        logs=("area",),
        raw_powers=True,
        folds=5,
        test_fraction=0.2,
        l1_ratio=0.5,
        lam="1se",
    ),
    "logistic": FitConfig(
        target="sold",
        positive="no",
        weights="weight",
        where=(FilterCondition("postcode", "!=", "1010"),),
        features=(*INPUT_NAMES, "day"),
        interactions=("area", "region"),
        splines=("score",),
        folds=5,
        stratify=False,
        penalty_factors=frozendict({"score:all": 2.0}),
        threshold=0.4,
    ),
    "multinomial": FitConfig(
        target="grade",
        features=INPUT_NAMES,
        degrees=frozendict(age=2),
        logs=("area",),
        folds=4,
        group_column="postcode",
        lambdas=(0.3, 1.0, 3.0, 10.0, 30.0),
    ),
}
PINNED_BASE_CONFIG = FitConfig(target="price", features=INPUT_NAMES, folds=4)
EXPECTED_PINNED_CONFIGS = {
    "Lasso": PINNED_BASE_CONFIG.replace_fields(l1_ratio=1.0, lam="1se"),
    "Spline, λ = 2": PINNED_BASE_CONFIG.replace_fields(splines=("score",), lam=2.0),
    "Forward step 2": PINNED_BASE_CONFIG.replace_fields(select="forward", step=2),
}


def assert_configs_equal(actual, expected):
    assert asdict(actual) == asdict(expected)
    assert hash(actual) == hash(expected)


def assert_pinned_models_match_fixture(pinned_models):
    assert [model.name for model in pinned_models] == list(EXPECTED_PINNED_CONFIGS)
    for model in pinned_models:
        assert_configs_equal(model.config, EXPECTED_PINNED_CONFIGS[model.name])


def assert_json_extends(actual, original):
    """Assert that `actual` has all of `original` in order, and at most additional object keys."""
    if isinstance(original, dict):
        assert [key for key in actual if key in original] == list(original)
        for key, value in original.items():
            assert_json_extends(actual[key], value)
    elif isinstance(original, list):
        for actual_item, original_item in zip(actual, original, strict=True):
            assert_json_extends(actual_item, original_item)
    else:
        assert (type(actual), actual) == (type(original), original)


def read_entries(path):
    with ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@pytest.mark.parametrize("name", EXPECTED_CONFIGS)
def test_model_and_project_load_expected_config(name):
    model = read_model(VERSION_1_DIRECTORY / name / "model.json")
    project = read_project(VERSION_1_DIRECTORY / name / "project.regdesk")
    assert_configs_equal(model.config, EXPECTED_CONFIGS[name])
    assert_configs_equal(project.config, EXPECTED_CONFIGS[name])
    assert (model.offset_column, project.pinned_models) == (None, ())


def test_project_loads_expected_pinned_models():
    project = read_project(VERSION_1_DIRECTORY / "pinned" / "project.regdesk")
    assert_configs_equal(project.config, PINNED_BASE_CONFIG)
    assert_pinned_models_match_fixture(project.pinned_models)


def test_recovery_file_loads_expected_settings(tmp_path):
    project_path = (VERSION_1_DIRECTORY / "pinned" / "project.regdesk").copy_into(tmp_path)
    stored_settings = json.loads(read_entries(project_path)["project.json"])
    content = [project_path.stat().st_mtime_ns, stored_settings["spec"], stored_settings["pins"]]
    project_path.with_suffix(".json").write_text(json.dumps(content))
    settings = read_recovery_settings(project_path)
    assert_configs_equal(settings.config, PINNED_BASE_CONFIG)
    assert_pinned_models_match_fixture(settings.pinned_models)


@pytest.mark.parametrize(
    "name", ["model-1.json", *(f"version_1/{name}/model.json" for name in EXPECTED_CONFIGS)]
)
def test_resaved_model_extends_version_1(name, tmp_path):
    model, output_path = read_model(FIXTURE_DIRECTORY / name), tmp_path / "model.json"
    output_path.write_bytes(encode_fitted_model(model))
    original_content = json.loads((FIXTURE_DIRECTORY / name).read_bytes())
    assert_json_extends(json.loads(output_path.read_bytes()), original_content | {"version": 2})
    assert read_model(output_path) == model


def test_resaved_project_extends_version_1(tmp_path):
    fixture_path, output_path = FIXTURE_DIRECTORY / "project-1.regdesk", tmp_path / "output.regdesk"
    save_project(read_project(fixture_path), output_path)
    entries, original_entries = read_entries(output_path), read_entries(fixture_path)
    assert list(entries) == list(original_entries)
    original_settings = json.loads(original_entries.pop("project.json"))
    assert_json_extends(json.loads(entries.pop("project.json")), original_settings | {"version": 2})
    original_manifest = json.loads(original_entries.pop("table.json"))
    for notice in original_manifest["notices"]:
        notice.append("")  # the code
    assert_json_extends(json.loads(entries.pop("table.json")), original_manifest)
    assert entries == original_entries


def test_model_predicts_recorded_probabilities():
    table = read_project(FIXTURE_DIRECTORY / "project-1.regdesk").table
    probabilities = regdesk.load_model(FIXTURE_DIRECTORY / "model-1.json").predict_proba(table)
    expected = pd.read_csv(FIXTURE_DIRECTORY / "predicted-1.csv").probability
    np.testing.assert_allclose(probabilities, expected, rtol=1e-9)


def test_project_loads_table_and_fits():
    project = read_project(FIXTURE_DIRECTORY / "project-1.regdesk")
    table, lasso_config = project.table, project.config.replace_fields(l1_ratio=1.0)
    assert project.pinned_models == (PinnedModel("Lasso", lasso_config),)
    assert (table.name, table.frame.shape, len(table.checksum)) == ("sales", (60, 13), 64)
    assert tuple(map(table.get_column_type, ["age", "colour", "day", "id"])) == COLUMN_TYPES
    assert (table.unparsed_cells["age"].to_dict(), table.get_line_number(3)) == ({3: "unknown"}, 7)
    assert [row.text for row in table.skipped_rows] == ["Synthetic sales", ""]
    assert create_pipeline(table).fit_model(project.config).is_converged
