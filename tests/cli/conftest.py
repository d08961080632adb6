from typing import NamedTuple

import pytest

from regdesk.cli.commands import run_command
from regdesk.common.errors import UserError
from tests.support.frames import make_mixed_frame


class CommandResult(NamedTuple):
    exit_status: int
    stdout: str
    stderr: str
    error_code: str | None  # of the `UserError` that was printed


@pytest.fixture
def run_regdesk(capfd, monkeypatch):
    error_codes = []
    format_message = UserError.format_message

    def record_error_code(error, option_labels):
        error_codes.append(error.code)
        return format_message(error, option_labels)

    def run_and_capture(*arguments):
        exit_status = run_command([str(argument) for argument in arguments])
        error_code = error_codes.pop() if error_codes else None
        return CommandResult(exit_status, *capfd.readouterr(), error_code)

    monkeypatch.setattr(UserError, "format_message", record_error_code)
    return run_and_capture


@pytest.fixture
def sales_path(tmp_path, monkeypatch):
    """The path of sales.csv, in the working directory."""
    monkeypatch.chdir(tmp_path)
    make_mixed_frame().to_csv(tmp_path / "sales.csv", index=False)
    return tmp_path / "sales.csv"
