import gc
import shutil

import pytest
from PySide6.QtCore import QCoreApplication, QEvent, QSettings, QStandardPaths

from regdesk.gui import autosave, error_reporting
from regdesk.gui.application import configure_application
from regdesk.gui.main_window import MainWindow
from regdesk.gui.task_runner import TaskRunner
from tests.support.frames import make_mixed_frame
from tests.support.window_driver import WindowDriver


@pytest.fixture(scope="package")
def application(qapp, tmp_path_factory):
    QStandardPaths.setTestModeEnabled(True)
    QSettings.setDefaultFormat(QSettings.Format.IniFormat)
    settings_directory = str(tmp_path_factory.mktemp("settings"))
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, settings_directory)
    configure_application(qapp)
    yield qapp
    gc.enable()


@pytest.fixture
def driver(application, qtbot, tmp_path, monkeypatch):
    """A driver for a new window. Teardown asserts that no thread runs and no error was logged."""
    data_directory = tmp_path / "data"
    data_directory.mkdir()
    for module in (error_reporting, autosave):
        monkeypatch.setattr(module, "get_data_directory", lambda: data_directory)
    QSettings().clear()
    window = MainWindow()
    window.resize(1280, 720)
    window.show()
    window_driver = WindowDriver(window, qtbot, tmp_path, monkeypatch)
    yield window_driver
    window_driver.close_window()
    assert not any(runner.isRunning() for runner in window.findChildren(TaskRunner))
    window.deleteLater()
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    log_path = data_directory / "errors.log"
    assert not log_path.exists(), log_path.read_text()
    shutil.rmtree(data_directory)


@pytest.fixture
def sales_driver(driver):
    """A driver whose open table has a numeric, a binary and a three-class target."""
    driver.open_frame(make_mixed_frame())
    return driver
