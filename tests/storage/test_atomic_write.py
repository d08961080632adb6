"""A failed save leaves the existing file intact."""

import errno
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import pytest

import regdesk
from regdesk.common import atomic_write
from regdesk.common.progress import CancelledError, observe_progress
from regdesk.export.format_registry import EXPORT_FORMATS, save_result
from regdesk.export.scored_formats import save_scored_rows
from regdesk.model.batch_scoring import score_file
from regdesk.pipeline.model_builder import build_fitted_model
from regdesk.storage.project import Project
from regdesk.storage.project_file import read_project, save_project
from tests.support.assertions import raises_user_error
from tests.support.export_cases import fit_export_case, make_scoring_frame
from tests.support.frames import make_mixed_frame

EXTENSIONS = list(EXPORT_FORMATS)
OUTPUT_NAMES = [
    *(f"model{extension}" for extension in EXTENSIONS),
    "rows.csv",
    "rows.xlsx",
    "rows.parquet",
    "project.regdesk",
]
ORIGINAL_CONTENT = b"the original file"
PERMISSION_REASON = "it is read-only, or open in another program"
BLOCKING_SAVE_SCRIPT = """
import sys
from pathlib import Path
from regdesk.storage.project_file import read_project, save_project
from regdesk.common.progress import observe_progress

def block_halfway(progress):
    if (progress.fraction or 0) > 0.5:
        print("halfway", flush=True)
        sys.stdin.read()

path = Path(sys.argv[1])
project = read_project(path)
with observe_progress(block_halfway):
    save_project(project, path)
"""


class SaveOperation(NamedTuple):
    path: Path
    run: Callable[[], None]


def assert_only_original_file(path):
    assert path.read_bytes() == ORIGINAL_CONTENT
    assert list(path.parent.iterdir()) == [path]


@pytest.fixture(scope="module")
def scoring_result(tmp_path_factory):
    path = tmp_path_factory.mktemp("scoring") / "new.csv"
    make_scoring_frame().to_csv(path, index=False)
    return score_file(build_fitted_model(fit_export_case("linear")), path)


@pytest.fixture(params=OUTPUT_NAMES)
def failing_save(request, tmp_path, scoring_result):
    """An overwrite of an existing file. The teardown asserts that the directory is unchanged."""
    path, result = tmp_path / request.param, fit_export_case("linear")
    path.write_bytes(ORIGINAL_CONTENT)
    save_functions = {
        "model": lambda: save_result(result, path, force=True),
        "rows": lambda: save_scored_rows(scoring_result.rows, path, force=True),
        "project": lambda: save_project(Project(result.table, None), path),
    }
    yield SaveOperation(path, save_functions[path.stem])
    assert_only_original_file(path)


def test_write_failure_preserves_file(failing_save):
    """A file size limit makes the operating system fail a write, as a full disk does."""
    resource = pytest.importorskip("resource")
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_FSIZE)
    with raises_user_error("write_failed", path=failing_save.path):
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, hard_limit))
        try:
            failing_save.run()
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, (soft_limit, hard_limit))


def test_fsync_failure_preserves_file(failing_save, monkeypatch):
    def raise_disk_full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with raises_user_error("write_failed", reason="no space left on device"):
        failing_save.run()


def test_read_only_file_is_preserved(failing_save):
    failing_save.path.chmod(0o444)
    with raises_user_error("write_failed", reason=PERMISSION_REASON):
        failing_save.run()


def test_locked_file_is_preserved(failing_save, monkeypatch):
    def raise_permission_error(*_):
        raise PermissionError

    monkeypatch.setattr(Path, "replace", raise_permission_error)
    with raises_user_error("write_failed", reason=PERMISSION_REASON):
        failing_save.run()


@pytest.mark.parametrize("name", ["rows.csv", "rows.xlsx", "rows.parquet"])
def test_cancellation_preserves_file(scoring_result, tmp_path, name):
    def cancel_after_start(_):
        if len(list(tmp_path.iterdir())) > 1:
            raise CancelledError

    path = tmp_path / name
    path.write_bytes(ORIGINAL_CONTENT)
    with pytest.raises(CancelledError), observe_progress(cancel_after_start):
        save_scored_rows(scoring_result.rows, path, force=True)
    assert_only_original_file(path)


def test_killed_process_preserves_file(tmp_path):
    path = tmp_path / "project.regdesk"
    save_project(Project(fit_export_case("linear").table, None), path)
    original_content = path.read_bytes()
    command = [sys.executable, "-c", BLOCKING_SAVE_SCRIPT, path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline().strip() == b"halfway"
        process.kill()
    (temporary_path,) = set(tmp_path.iterdir()) - {path}
    assert 0 < temporary_path.stat().st_size < len(original_content)
    assert path.read_bytes() == original_content
    assert len(read_project(path).table.frame) == 300


def test_save_removes_only_stale_temporary_files(tmp_path):
    recent_path = tmp_path / ".regdesk-000000000000.tmp"
    stale_path = tmp_path / ".regdesk-aaaaaaaaaaaa.tmp"
    unrelated_path = tmp_path / ".regdesk-notes.tmp"
    for path in (recent_path, stale_path, unrelated_path):
        path.touch()
    for path in (stale_path, unrelated_path):
        os.utime(path, (0, 0))
    save_result(fit_export_case("linear"), tmp_path / "model.json")
    assert set(tmp_path.iterdir()) == {tmp_path / "model.json", recent_path, unrelated_path}


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_export_rejects_hard_link_to_input(extension, tmp_path):
    input_path, link_path = tmp_path / "sales.txt", tmp_path / f"link{extension}"
    make_mixed_frame(40).to_csv(input_path, index=False)
    link_path.hardlink_to(input_path)
    with raises_user_error("output_is_input"):
        regdesk.fit(input_path, "price", lambdas=[1]).save(link_path)


def test_export_rejects_directory(tmp_path):
    (tmp_path / "model.json").mkdir()
    with raises_user_error("output_not_regular_file"):
        save_result(fit_export_case("linear"), tmp_path / "model.json")


def test_input_is_protected_after_working_directory_changes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_mixed_frame(40).to_csv("sales.csv", index=False)
    result = regdesk.fit("sales.csv", "price", lambdas=[1])
    monkeypatch.chdir(tmp_path.parent)
    with raises_user_error("output_is_input"):
        result.save(tmp_path / "sales.csv")


@pytest.mark.parametrize("name_template", ["{}.csv", "{}/theta.csv"])
def test_overlong_name_creates_no_file(name_template, tmp_path):
    with raises_user_error("write_failed"):
        save_result(fit_export_case("linear"), tmp_path / name_template.format("a" * 300))
    assert not list(tmp_path.iterdir())


def test_project_save_syncs_between_cancellation_checks(tmp_path, monkeypatch):
    events = []
    monkeypatch.setattr(atomic_write, "MAX_UNSYNCED_BYTES", 5000)
    monkeypatch.setattr(os, "fsync", lambda _: events.append("sync"))
    with observe_progress(lambda _: events.append("progress")):
        save_result(fit_export_case("linear"), tmp_path / "project.regdesk")
    assert " ".join(events).count("sync progress") > 2
