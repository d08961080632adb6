"""Each self-test check fails when the feature that it checks is broken."""

from functools import partial

import pytest

from regdesk import api
from regdesk.cli import self_test
from regdesk.export.format_registry import EXPORT_FORMATS

CHECKS = self_test.build_checks()


def is_check_passing(name):
    return self_test.run_checks({name: CHECKS[name]}) == 0


def test_failure_is_reported_and_later_checks_run(capsys):
    assert self_test.run_checks({"first": lambda _: 1 / 0, "second": lambda _: None}) == 1
    stdout, stderr = capsys.readouterr()
    assert stdout.splitlines() == ["FAILED  first", "ok      second", "1 of 2 checks passed."]
    assert "ZeroDivisionError" in stderr


@pytest.mark.parametrize("name", [name for name in CHECKS if name.startswith("fit")])
def test_solver_check_detects_perturbed_lambda(name, monkeypatch):
    def fit_with_perturbed_lambda(frame, lam, **options):
        return api.fit(frame, lam=1.02 * lam, **options)

    assert is_check_passing(name)
    monkeypatch.setattr(self_test, "fit", fit_with_perturbed_lambda)
    assert not is_check_passing(name)


@pytest.mark.parametrize("extension", EXPORT_FORMATS)
def test_export_check_detects_truncated_file(extension, monkeypatch, qapp):
    export_format = EXPORT_FORMATS[extension]

    def write_truncated(result, stream):
        export_format.writer(result, stream)
        stream.truncate(60)

    assert is_check_passing(f"export {extension}")
    monkeypatch.setitem(EXPORT_FORMATS, extension, export_format._replace(writer=write_truncated))
    assert not is_check_passing(f"export {extension}")


@pytest.mark.parametrize("extension", [".csv", ".json", ".py", ".sql", ".xlsx"])
def test_export_check_detects_different_model(extension, monkeypatch):
    save = api.FitResult.save
    monkeypatch.setattr(api.FitResult, "save", lambda result, path: save(result.at(3.01), path))
    assert not is_check_passing(f"export {extension}")


def test_format_without_check_fails(monkeypatch):
    monkeypatch.setitem(EXPORT_FORMATS, ".new", EXPORT_FORMATS[".csv"])
    assert self_test.run_checks({"new": self_test.build_checks()["export .new"]}) == 1


def test_reader_check_detects_wrong_encoding(monkeypatch):
    monkeypatch.setattr(self_test, "read_table", partial(api.read_table, encoding="cp1251"))
    assert not is_check_passing("read cp1252 text")
