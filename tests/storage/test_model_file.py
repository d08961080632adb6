"""Validation and content of model files."""

import json

import pytest

import regdesk
from regdesk.storage import model_file
from regdesk.storage.model_file import encode_model_json, read_model
from tests.support.assertions import raises_user_error
from tests.support.export_cases import fit_export_case
from tests.support.frames import make_mixed_frame


@pytest.fixture
def model_content():
    return json.loads(encode_model_json(fit_export_case("two classes")))


def read_model_content(content, directory):
    (directory / "model.json").write_text(json.dumps(content))
    return read_model(directory / "model.json")


def find_node(content, tag):
    nodes = (coefficient["expression"] for coefficient in content["coefficients"])
    return next(node for node in nodes if node["is"] == tag)


@pytest.mark.parametrize(
    "corrupt_content",
    [
        lambda content: content.update(format="other"),
        lambda content: content.update(version=0),
        lambda content: content.update(version=1),  # which has no `offset_column`
        lambda content: content.update(code="import os"),
        lambda content: content.update(family="linear"),
        lambda content: content.update(family="multinomial"),
        lambda content: content.update(threshold=2),
        lambda content: content.update(smearing=1.1),
        lambda content: content.update(intercept=[1, 2]),
        lambda content: content.update(intercept=[float("nan")]),
        lambda content: content.update(intercept=[10**400]),
        lambda content: content.update(offset_column="absent"),
        lambda content: content.update(offset_column="colour"),
        lambda content: content["target"].update(kind="number"),
        lambda content: content["target"]["levels"].append("maybe"),
        lambda content: content["sources"].pop(),
        lambda content: content["sources"][0].update(low=1e9),
        lambda content: content["coefficients"][0].update(theta=[]),
        lambda content: content["reading"].update(encoding="invalid"),
        lambda content: find_node(content, "spline")["knots"].reverse(),
        lambda content: find_node(content, "spline")["heights"].pop(),
        lambda content: find_node(content, "spline")["of"].update(minimum=1e99),
        lambda content: find_node(content, "level").update(fill_value=2),
        lambda content: find_node(content, "calendar").update(unseen_values=[13]),
        lambda content: find_node(content, "power").update(exponent=10**9),
        lambda content: find_node(content, "calendar").update(value=13),
        lambda content: find_node(content, "log")["of"].update(fill=0),
        lambda content: find_node(content, "level").update(column="age"),
        lambda content: find_node(content, "product").update(of=[]),
    ],
)
def test_inconsistent_model_is_rejected(corrupt_content, model_content, tmp_path):
    corrupt_content(model_content)
    with raises_user_error("corrupt_file", file_type="model"):
        read_model_content(model_content, tmp_path)


@pytest.mark.parametrize("family_name", ["cox", "auto"])
def test_unknown_family_is_rejected(family_name, model_content, tmp_path):
    with raises_user_error("unknown_family", family_name=family_name):
        read_model_content(model_content | {"family": family_name}, tmp_path)


def test_absent_optional_fields_have_defaults(model_content, tmp_path):
    expected = read_model_content(model_content, tmp_path)
    del model_content["offset_column"], model_content["spec"]["offset"]
    assert read_model_content(model_content, tmp_path) == expected


@pytest.mark.parametrize(
    ("content", "code"),
    [
        pytest.param(b"", "corrupt_file", id="empty"),
        pytest.param(b"\xff\xfe", "corrupt_file", id="binary"),
        pytest.param(b'{"a":' * 100_000, "corrupt_file", id="deeply_nested"),
        pytest.param(
            b'{"format": "regdesk-model", "version": 3}', "newer_file_version", id="newer"
        ),
    ],
)
def test_unsupported_content_is_rejected(content, code, tmp_path):
    (tmp_path / "model.json").write_bytes(content)
    with raises_user_error(code, file_name="model.json"):
        read_model(tmp_path / "model.json")


def test_oversized_model_is_rejected(model_content, tmp_path, monkeypatch):
    monkeypatch.setattr(model_file, "MAX_MODEL_FILE_BYTES", 100)
    with raises_user_error("file_too_large", max_byte_count=100):
        read_model_content(model_content, tmp_path)


@pytest.mark.parametrize("extension", [".json", ".py", ".sql", ".csv"])
def test_export_contains_no_paths_or_cell_values(extension, tmp_path):
    frame = make_mixed_frame().astype({"age": object})
    frame["patient"] = [f"Person {index}" for index in range(len(frame))]
    frame.loc[5, "age"] = "ask Dr Secret"
    frame.to_csv(tmp_path / "sales.csv", index=False)
    result = regdesk.fit(tmp_path / "sales.csv", "price", lambdas=[1])
    assert any("Secret" in notice for notice in result.notices)
    result.save(tmp_path / f"model{extension}")
    content = (tmp_path / f"model{extension}").read_text(encoding="utf-8")
    assert not [text for text in ("Secret", "Person", tmp_path.name) if text in content]
