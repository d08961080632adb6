"""Converts exceptions to messages for the user, and logs the unexpected ones."""

import logging
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from logging.handlers import RotatingFileHandler
from pathlib import Path

from PySide6.QtCore import QStandardPaths, QTimer

from regdesk.common.errors import UserError
from regdesk.gui.option_labels import OPTION_LABELS

MAX_LOG_BYTES = 1 << 20  # an error in a paint handler repeats on every frame


def get_data_directory() -> Path:
    """Return the directory of the error log and the autosave files, creating it if necessary."""
    location = QStandardPaths.StandardLocation.AppLocalDataLocation
    directory = Path(QStandardPaths.writableLocation(location))
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    return directory


@contextmanager
def defer_paint_errors() -> Iterator[None]:
    """Report an exception after painting ends. Raising from a paint handler can crash PySide."""
    try:
        yield
    except Exception as error:
        QTimer.singleShot(0, partial(sys.excepthook, type(error), error, error.__traceback__))


def report_error(error: BaseException) -> str:
    """Return the message to show for `error`, and log its traceback if it is unexpected."""
    if isinstance(error, UserError):
        return error.format_message(OPTION_LABELS)
    if isinstance(error, MemoryError):
        return "There is not enough memory for that. Close other programs, or use fewer terms."
    message = "An internal error occurred in RegDesk. Your work is still open."
    try:
        return f"{message} The details are in {_log_error(error)}."
    except OSError:
        return message


def _log_error(error: BaseException) -> Path:
    """Append the traceback of `error` to the log, and return the log's path."""
    path = get_data_directory() / "errors.log"
    handler = RotatingFileHandler(path, maxBytes=MAX_LOG_BYTES, backupCount=1, encoding="utf-8")
    with closing(handler):
        handler.setFormatter(logging.Formatter("%(asctime)s", "%Y-%m-%d %H:%M:%S"))
        handler.handle(
            logging.makeLogRecord({"exc_info": (type(error), error, error.__traceback__)})
        )
    return path
