"""The window's part of the self-test: opens examples and draws every tab."""

import pkgutil
import sys
import time
from importlib import import_module
from pathlib import Path

import numpy as np
from PySide6.QtCore import QEvent, QSettings, qInstallMessageHandler
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QApplication, QWidget

from regdesk import gui
from regdesk.common.resources import EXAMPLE_DATASETS, ExampleDataset
from regdesk.gui.application import configure_application
from regdesk.gui.help_dialogs import UserGuideDialog, list_guide_pages
from regdesk.gui.main_window import MainWindow
from regdesk.gui.style import get_active_theme
from regdesk.gui.workspace import TAB_FACTORIES

TIMEOUT_SECONDS = 120
MIN_CURVE_PIXEL_FRACTION = 0.001


def check_window(settings_directory: Path) -> None:
    """Raise `AssertionError` if the window fails. The user's settings are not touched."""
    application = QApplication.instance()
    assert isinstance(application, QApplication)
    configure_application(application)
    ini_format = QSettings.Format.IniFormat
    QSettings.setDefaultFormat(ini_format)
    QSettings.setPath(ini_format, QSettings.Scope.UserScope, str(settings_directory))
    for module in pkgutil.walk_packages(gui.__path__, "regdesk.gui."):
        import_module(module.name)  # some are otherwise imported only by a menu action

    failures: list[str] = []

    def record_warning(message: str, is_warning: bool) -> None:
        if is_warning:
            failures.append(message)

    window = MainWindow()
    window.session.message_posted.connect(record_warning)
    sys.excepthook = lambda _, error, __: failures.append(repr(error))
    qInstallMessageHandler(_print_qt_message)
    try:
        window.show()
        _check_resources(window)
        for name in ("houses", "churn"):
            _check_example(window, EXAMPLE_DATASETS[name])
    except AssertionError as error:
        failures.append(str(error))
    finally:
        sys.excepthook = sys.__excepthook__
        qInstallMessageHandler(None)
        window.close()
        window.deleteLater()
        application.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    if failures:
        raise AssertionError(" ".join(failures))


def _print_qt_message(_: object, __: object, message: str) -> None:
    # The offscreen platform emits this warning, which is harmless.
    if not message.startswith("This plugin does not support"):
        print(message, file=sys.stderr)


def _check_resources(window: MainWindow) -> None:
    if window.windowIcon().pixmap(32).isNull():
        raise AssertionError("The icon does not load.")
    if not window.start_page.fontInfo().family().startswith("Inter"):
        raise AssertionError("The bundled font does not load.")
    if not (list_guide_pages() and UserGuideDialog(window).page_browser.toPlainText()):
        raise AssertionError("The user guide is missing.")


def _check_example(window: MainWindow, example: ExampleDataset) -> None:
    window.document_controller.open_example(example)
    _wait_until_idle(window)
    if not (window.workspace and window.session.is_result_current):
        raise AssertionError(window.session.fit_error or f"{example.title} has no model.")
    tune_tab = window.workspace.show_tab("Tune")
    _wait_until_idle(window)
    if _measure_curve_pixel_fraction(tune_tab) < MIN_CURVE_PIXEL_FRACTION:
        raise AssertionError("The tuning curves are not drawn.")
    for name in TAB_FACTORIES:
        window.workspace.show_tab(name)
        _wait_until_idle(window)
        window.grab()


def _measure_curve_pixel_fraction(tab: QWidget) -> float:
    """Return the fraction of the pixels of `tab` that have the training curve's color."""
    image = tab.grab().toImage().convertToFormat(QImage.Format.Format_RGB32)
    pixels = np.frombuffer(image.constBits(), np.uint32)
    return float(np.mean(pixels == get_active_theme().get_color(1).rgb()))


def _wait_until_idle(window: MainWindow) -> None:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    QApplication.processEvents()
    while any(runner.is_busy for runner in window.session.runners):
        if time.monotonic() > deadline:
            raise AssertionError(f"A task did not finish within {TIMEOUT_SECONDS} s.")
        time.sleep(0.005)
        QApplication.processEvents()
