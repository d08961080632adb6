"""Round trips and validation of project files and recovery files."""

import json
import os
from dataclasses import fields, replace
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

import numpy as np
import pandas as pd
import pytest

import regdesk
from regdesk.common.errors import UserError
from regdesk.config.fit_config import FitConfig
from regdesk.config.read_options import COLUMN_TYPES, ReadOptions
from regdesk.config.stages import FilterCondition
from regdesk.readers import read_dataframe, read_file
from regdesk.selection.selector import create_pipeline
from regdesk.storage import project_file, zip_archive
from regdesk.storage.project import PinnedModel, Project
from regdesk.storage.project_file import read_project, save_project
from regdesk.storage.recovery_file import read_recovery_settings, save_recovery_settings
from regdesk.table.table import Table
from tests.support.assertions import raises_user_error
from tests.support.export_cases import HOSTILE_TEXTS, make_export_frame

CONFIG = FitConfig(
    target="price",
    where=(FilterCondition("years", ">", "3"),),
    interactions=("size",),
    offset="depth",
    lam=2.0,
)
PINNED_MODELS = (PinnedModel("=first", CONFIG.replace_fields(lam="1se")),)


@pytest.fixture
def project(tmp_path):
    frame = make_export_frame(40).astype({"age": object})
    frame["note"] = [None, *(f"{HOSTILE_TEXTS[index % 9]} {index}" for index in range(39))]
    frame.loc[3, "age"] = "unknown"
    data_path = tmp_path / "sales.csv"
    data_path.write_text("Sales by shop\n\n" + frame.to_csv(index=False), "utf-8", newline="")
    table = read_file(data_path, ReadOptions(missing=("-200",), rename={"age": "years"}))
    return Project(table, CONFIG, PINNED_MODELS)


@pytest.fixture
def project_path(project, tmp_path):
    save_project(project, tmp_path / "sales.regdesk")
    return tmp_path / "sales.regdesk"


def assert_tables_equal(actual, expected):
    def list_notice_fields(table):
        return [(notice.code, list(notice.row_indices)) for notice in table.notices]

    def collect_unparsed_cells(table):
        return {name: texts.to_dict() for name, texts in table.unparsed_cells.items()}

    pd.testing.assert_frame_equal(actual.frame, expected.frame, check_exact=True)
    np.testing.assert_array_equal(actual.line_numbers, expected.line_numbers)
    assert list_notice_fields(actual) == list_notice_fields(expected)
    assert collect_unparsed_cells(actual) == collect_unparsed_cells(expected)
    for field in fields(Table):
        if field.name not in ("frame", "line_numbers", "unparsed_cells", "path"):
            assert getattr(actual, field.name) == getattr(expected, field.name)


def rewrite_entry(path, entry_name, modify_content, compression=ZIP_STORED):
    """Replace the entry with `modify_content(content)`, or remove it if that is None."""
    with ZipFile(path) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    entries[entry_name] = modify_content(entries[entry_name])
    with ZipFile(path, "w", compression) as archive:
        for name, content in entries.items():
            if content is not None:
                archive.writestr(name, content)


def update_json(**values):
    return lambda content: json.dumps(json.loads(content) | values)


def test_project_round_trip_needs_no_data_file(project, project_path):
    table = project.table
    assert {table.get_column_type(name) for name in table.frame} == set(COLUMN_TYPES)
    assert table.unparsed_cells and table.skipped_rows and table.original_names
    table.path.unlink()
    loaded_project = read_project(project_path)
    assert (loaded_project.config, loaded_project.pinned_models) == (CONFIG, PINNED_MODELS)
    assert loaded_project.table.path == project_path
    assert_tables_equal(loaded_project.table, table)
    assert project_path.parent.name.encode() not in project_path.read_bytes()


def test_notice_code_is_stored(project, project_path):
    notice = replace(project.table.notices[0], code="example_code")
    save_project(Project(replace(project.table, notices=(notice,)), None), project_path)
    assert read_project(project_path).table.notices[0].code == "example_code"


def test_round_trip_spans_multiple_blocks(project, tmp_path, monkeypatch):
    monkeypatch.setattr(zip_archive, "BLOCK_SIZE_BYTES", 50)
    monkeypatch.setattr(zip_archive, "ITEMS_PER_BLOCK", 7)
    save_project(project, tmp_path / "sales.regdesk")
    assert_tables_equal(read_project(tmp_path / "sales.regdesk").table, project.table)


def test_dataframe_table_without_config_round_trips(tmp_path):
    table = read_dataframe(make_export_frame(20).assign(empty=pd.Categorical([None] * 20)))
    save_project(Project(table, None), tmp_path / "sales.regdesk")
    loaded_project = read_project(tmp_path / "sales.regdesk")
    assert loaded_project.config is None
    assert_tables_equal(loaded_project.table, table)


def test_saved_project_reproduces_fit(tmp_path):
    result = regdesk.fit(make_export_frame(80), "price", degree=2)
    result.save(tmp_path / "sales.regdesk")
    loaded_project = read_project(tmp_path / "sales.regdesk")
    refit = create_pipeline(loaded_project.table).fit_model(loaded_project.config)
    np.testing.assert_array_equal(refit.slopes[0], result.coefficients)


def test_project_may_overwrite_itself_but_not_data_file(project, project_path):
    save_project(Project(read_project(project_path).table, None), project_path)
    assert read_project(project_path).config is None
    with raises_user_error("output_is_input"):
        save_project(project, project.table.path)


@pytest.mark.parametrize(
    ("entry_name", "modify_content", "cited_text"),
    [
        ("project.json", update_json(format="other"), "`format`"),
        ("project.json", update_json(spec={"target": "price", "degree": 99}), "`degree`"),
        ("project.json", lambda _: b"[" * 100_000, ""),
        ("table.json", update_json(rows=39), "40 rows, not 39"),
        ("table.json", update_json(plain={"path": "/somewhere"}), "unknown field `path`"),
        ("table.json", update_json(plain={"name": 3}), "plain.name"),
        ("table.json", update_json(plain={"options": {"encoding": "invalid"}}), "`encoding`"),
        ("columns/0", lambda _: None, "columns/0 is missing"),
        ("columns/0", lambda content: content[:-3], ""),
        ("columns/0", lambda _: np.full(40, np.inf).tobytes(), "infinite"),
        ("columns/2", lambda _: np.full(40, 99, "<i4").tobytes(), ""),
        ("columns/2.levels", lambda _: b'["a", "a", "a"]\n', ""),
        ("unreadable/0.rows", lambda _: np.array([40], "<i8").tobytes(), "row index"),
    ],
)
def test_corrupt_entry_is_rejected(project_path, entry_name, modify_content, cited_text):
    rewrite_entry(project_path, entry_name, modify_content)
    with raises_user_error("corrupt_file", file_type="project") as exception_info:
        read_project(project_path)
    assert cited_text in exception_info.value.details["reason"]


def test_newer_version_is_rejected(project_path):
    rewrite_entry(project_path, "project.json", update_json(version=3, new_key="new"))
    with raises_user_error("newer_file_version", version=3):
        read_project(project_path)


def test_excessive_row_count_is_rejected(project_path):
    rewrite_entry(project_path, "table.json", update_json(rows=10**12))
    with raises_user_error("table_too_large"):
        read_project(project_path)


def test_unknown_family_is_rejected_but_table_is_readable(project, project_path):
    pinned_model = PinnedModel("Cox", CONFIG.replace_fields(model="cox"))
    save_project(replace(project, pinned_models=(pinned_model,)), project_path)
    with raises_user_error("unknown_family", family_name="cox"):
        read_project(project_path)
    assert_tables_equal(regdesk.read_table(project_path), project.table)


def test_compressed_entry_is_rejected(project_path):
    """Decompression would let a small file exhaust the memory."""
    rewrite_entry(project_path, "columns/0", lambda _: bytes(10_000_000), ZIP_DEFLATED)
    with raises_user_error("corrupt_file") as exception_info:
        read_project(project_path)
    assert "compressed" in exception_info.value.details["reason"]


def test_oversized_project_is_rejected(project_path, monkeypatch):
    monkeypatch.setattr(project_file, "MAX_PROJECT_FILE_BYTES", 1000)
    with raises_user_error("file_too_large", max_byte_count=1000):
        read_project(project_path)


def test_truncation_or_bit_flip_is_rejected_or_harmless(project, project_path):
    content, stride, rejection_count = project_path.read_bytes(), 61, 0
    for index in range(0, len(content), stride):
        flipped_content = bytearray(content)
        flipped_content[index] ^= 1 << index % 8
        for corrupt_content in (content[:index], flipped_content):
            project_path.write_bytes(corrupt_content)
            try:
                assert_tables_equal(read_project(project_path).table, project.table)
            except UserError:
                rejection_count += 1
    assert rejection_count > len(content) / stride


def test_recovery_settings_apply_until_project_is_rewritten(project_path):
    config = CONFIG.replace_fields(degrees={"size": 2})
    save_recovery_settings(project_path, config, PINNED_MODELS)
    assert read_recovery_settings(project_path) == (config, PINNED_MODELS)
    os.utime(project_path, (0, 0))
    assert read_recovery_settings(project_path) is None
