"""Process-wide settings and the event loop."""

import gc
import signal
import sys
from pathlib import Path

from PySide6.QtCore import QEvent, QObject, QTimer
from PySide6.QtGui import QFileOpenEvent, QIcon
from PySide6.QtWidgets import QApplication

from regdesk.common.resources import EXAMPLE_DATASETS, RESOURCE_DIRECTORY
from regdesk.gui.error_reporting import report_error
from regdesk.gui.main_window import MainWindow

GARBAGE_COLLECTION_INTERVAL_MS = 3000


class FileOpenEventFilter(QObject):
    """macOS sends a double-clicked or dropped file as an event, not as an argument."""

    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self.document_controller = window.document_controller

    def eventFilter(self, _: QObject, event: QEvent, /) -> bool:
        if not isinstance(event, QFileOpenEvent):
            return False
        self.document_controller.open_file(Path(event.file()))
        return True


def configure_application(application: QApplication) -> None:
    application.setApplicationName("RegDesk")
    application.setOrganizationName("RegDesk")
    application.setDesktopFileName("regdesk")
    application.setWindowIcon(QIcon(str(RESOURCE_DIRECTORY / "icons" / "regdesk.svg")))
    application.setStyle("Fusion")
    # A worker looping over small NumPy calls would otherwise starve the UI thread of the GIL.
    sys.setswitchinterval(1e-4)
    # Garbage collection on a worker could free a QObject there, which causes a segfault.
    gc.disable()
    collection_timer = QTimer(application, interval=GARBAGE_COLLECTION_INTERVAL_MS)
    collection_timer.timeout.connect(gc.collect)
    collection_timer.start()


def run_application(file_paths: list[Path], example_name: str | None) -> int:
    """Show the main window, run the event loop, and return the exit status."""
    application = QApplication.instance()
    assert isinstance(application, QApplication)
    configure_application(application)
    window = MainWindow()
    sys.excepthook = lambda _, error, __: window.session.post_message(report_error(error))
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    window.show()
    if sys.platform == "darwin":  # an application filter slows down every event
        application.installEventFilter(FileOpenEventFilter(window))
    if example_name:
        window.document_controller.open_example(EXAMPLE_DATASETS[example_name])
    elif file_paths:
        window.document_controller.open_file(file_paths)
    return application.exec()
