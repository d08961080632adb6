"""Which existing files an export replaces."""

import shutil
from pathlib import Path

import pytest

from regdesk.export.format_registry import EXPORT_FORMATS, save_result, validate_export_path
from tests.support.assertions import raises_user_error
from tests.support.export_cases import fit_export_case, make_scoring_frame

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "fixtures"


@pytest.fixture(scope="module")
def export_paths(tmp_path_factory):
    directory = tmp_path_factory.mktemp("exports")
    paths = {extension: directory / f"model{extension}" for extension in EXPORT_FORMATS}
    for path in paths.values():
        path.touch()  # an empty file is replaced
        save_result(fit_export_case("linear"), path)
    return paths


@pytest.mark.parametrize("extension", EXPORT_FORMATS)
def test_only_an_export_of_the_same_kind_is_replaceable(export_paths, extension, tmp_path):
    validate_export_path(export_paths[extension], [])
    path = tmp_path / f"other{extension}"
    for other_extension in EXPORT_FORMATS.keys() - {extension}:
        shutil.copyfile(export_paths[other_extension], path)
        with raises_user_error("output_exists", path=path):
            validate_export_path(path, [])


def test_exports_of_earlier_versions_are_replaceable(tmp_path):
    paths = [*FIXTURE_DIRECTORY.rglob("model.json"), *FIXTURE_DIRECTORY.rglob("*.regdesk")]
    assert len(paths) >= 2
    for path in paths:
        validate_export_path(Path(shutil.copyfile(path, tmp_path / path.name)), [])


@pytest.mark.parametrize("name", ["houses.csv", "houses.xlsx"])
def test_table_is_replaced_only_with_force(export_paths, name, tmp_path):
    path, frame = tmp_path / name, make_scoring_frame().select_dtypes("number")
    (frame.to_csv if path.suffix == ".csv" else frame.to_excel)(path)
    original_content = path.read_bytes()
    with raises_user_error("output_exists", path=path):
        save_result(fit_export_case("linear"), path)
    assert path.read_bytes() == original_content
    save_result(fit_export_case("linear"), path, force=True)
    assert EXPORT_FORMATS[path.suffix].is_earlier_export(path)
