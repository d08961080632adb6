"""The window appears before the numerical libraries are imported."""

import json
import os
import subprocess
import sys

import pytest

SCRIPT = """
import json, os, sys, threading
from PySide6.QtCore import QSettings, QTimer

ini_format = QSettings.Format.IniFormat
QSettings.setDefaultFormat(ini_format)
QSettings.setPath(ini_format, QSettings.Scope.UserScope, os.environ["TEST_DIRECTORY"])
windows, first_imports = [], {}

class ImportRecorder:
    def find_spec(name, *_):
        if name in ("numpy", "pandas", "scipy"):
            is_worker = threading.current_thread() is not threading.main_thread()
            first_imports.setdefault(name, {"is_worker": is_worker, "is_shown": bool(windows)})

def exit_when_ready():
    if windows[0].workspace:
        print(json.dumps(first_imports), flush=True)
        os._exit(0)

def record_window(window, event):
    windows.append(window)
    QTimer(window, interval=10, timeout=exit_when_ready).start()

sys.meta_path.insert(0, ImportRecorder)
from regdesk.__main__ import main
from regdesk.gui.main_window import MainWindow

MainWindow.showEvent = record_window
main()
"""


@pytest.mark.parametrize("arguments", [[], ["--example", "churn"]], ids=["start page", "example"])
def test_libraries_are_first_imported_on_a_worker_after_the_window_is_shown(arguments, tmp_path):
    variables = dict.fromkeys(("TEST_DIRECTORY", "XDG_DATA_HOME"), str(tmp_path))
    output = subprocess.check_output(
        [sys.executable, "-c", SCRIPT, *arguments], env=os.environ | variables, timeout=300
    )
    expected = {"is_worker": True, "is_shown": True}
    assert json.loads(output) == dict.fromkeys(("numpy", "pandas", "scipy"), expected)
