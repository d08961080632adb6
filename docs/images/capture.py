"""Regenerate the manual's screenshots from the real window.

xvfb-run -a python docs/images/capture.py [OUTPUT_DIRECTORY]
"""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QSettings, QStandardPaths
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QWidget

from regdesk.common.resources import EXAMPLE_DATASETS
from regdesk.gui.application import configure_application
from regdesk.gui.main_window import MainWindow
from regdesk.gui.tabs.what_if_tab import WhatIfTab

POLL_INTERVAL_MS = 300


def wait_until_idle(window: MainWindow) -> None:
    QTest.qWait(POLL_INTERVAL_MS)
    while any(runner.is_busy for runner in window.session.runners):
        QTest.qWait(POLL_INTERVAL_MS)


def capture_tab(
    output_path: Path,
    example_name: str,
    tab_name: str,
    prepare_tab: Callable[[QWidget], None] = lambda _: None,
    **config_changes: object,
) -> None:
    window = MainWindow()
    window.resize(1280, 720)
    window.show()
    try:
        window.document_controller.open_example(EXAMPLE_DATASETS[example_name])
        wait_until_idle(window)
        window.session.edit_config("Set up", **config_changes)
        wait_until_idle(window)
        tab = window.workspace.show_tab(tab_name)
        wait_until_idle(window)
        prepare_tab(tab)
        slider = window.workspace.lambda_control.slider
        slider.setFocus()  # taking and clearing the focus leaves no focus ring on any control
        slider.clearFocus()
        wait_until_idle(window)
        if not window.grab().save(str(output_path)):
            raise OSError(f"Cannot write {output_path}.")
    finally:
        window.session.shut_down()
        window.document_controller.autosave_manager.shut_down()
        window.hide()


def set_living_area(tab: WhatIfTab) -> None:
    tab.input_model.input_changed.emit("living_m2", 140)
    tab.table_view.selectRow(tab.input_model.input_names.index("living_m2"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output_directory", nargs="?", type=Path, default=Path(__file__).parent)
    output_directory = parser.parse_args().output_directory
    with tempfile.TemporaryDirectory() as settings_directory:
        QStandardPaths.setTestModeEnabled(True)
        settings_format = QSettings.Format.IniFormat
        QSettings.setDefaultFormat(settings_format)
        QSettings.setPath(settings_format, QSettings.Scope.UserScope, settings_directory)
        application = QApplication([])
        configure_application(application)
        capture_tab(
            output_directory / "prepare.png",
            "houses",
            "Prepare",
            lambda tab: tab.show_column("age_years"),
            derive={"plot_ratio": "plot_m2 / area_m2"},
            bins={"age_years": (10.0, 25.0, 45.0, 70.0)},
        )
        capture_tab(output_directory / "tune.png", "houses", "Tune")
        capture_tab(output_directory / "fit.png", "curve", "Fit", lam=1e-6)
        capture_tab(output_directory / "diagnose.png", "churn", "Diagnose", threshold=0.4)
        capture_tab(output_directory / "what-if.png", "houses", "What if", set_living_area)


if __name__ == "__main__":
    main()
