"""Starts Qt, or reports why it cannot start."""

import os
import sys
from typing import NoReturn

lazy from PySide6.QtCore import QtMsgType, qInstallMessageHandler
lazy from PySide6.QtWidgets import QApplication

from regdesk.gui.system_libraries import format_startup_error

NO_DISPLAY_MESSAGE = "there is no display to draw on. Run it from a desktop, or set DISPLAY."


def create_qt_application(offscreen: bool = False) -> None:
    """Create the QApplication, or exit with status 2."""
    try:
        _ = QApplication  # resolves the lazy import, which fails if a system library is missing
    except ImportError as error:
        _exit_with_error(f"{error}. Install RegDesk again.")

    def exit_if_fatal(message_type: QtMsgType, _: object, message: str) -> None:
        if message_type == QtMsgType.QtFatalMsg:
            needs_display = sys.platform == "linux" and not offscreen
            _exit_with_error(NO_DISPLAY_MESSAGE if needs_display else message)

    qInstallMessageHandler(exit_if_fatal)
    QApplication(["regdesk", "-platform", "offscreen"] if offscreen else ["regdesk"])
    qInstallMessageHandler(None)


def _exit_with_error(detail: str) -> NoReturn:
    print(format_startup_error(detail), end="", file=sys.stderr, flush=True)
    os._exit(2)  # SystemExit cannot propagate through Qt, which would then abort
