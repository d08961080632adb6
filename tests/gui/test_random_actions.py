"""A seeded fuzz test of the window. REGDESK_ACTIONS and REGDESK_SEED configure it."""

import gc
import os
import random
import threading
import time
from typing import NamedTuple

import numpy as np
import pytest
from PySide6.QtCore import QCoreApplication, QEvent, QPoint, Qt
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractScrollArea,
    QApplication,
    QComboBox,
    QInputDialog,
    QLineEdit,
    QMenu,
    QMessageBox,
    QTableView,
)

from regdesk.analysis.headline_scores import compute_headline_scores
from regdesk.analysis.verdict import classify_fit
from regdesk.common.errors import UserError
from regdesk.common.formatting import format_number
from regdesk.config.formula_tokens import quote_column_name
from regdesk.export.format_registry import EXPORT_FORMATS
from regdesk.gui.chart_view import ChartView
from regdesk.gui.option_labels import OPTION_LABELS
from regdesk.gui.prepare.prepare_tab import PrepareTab
from regdesk.gui.session import VIEW_CANCELLED_MESSAGE
from regdesk.gui.tabs.tune_tab import TuneTab
from regdesk.pipeline.design import ModelDesign
from regdesk.selection.selector import create_pipeline
from tests.support.frames import make_mixed_frame, make_numeric_frame
from tests.support.window_driver import LEFT_BUTTON

ACTION_COUNT = int(os.environ.get("REGDESK_ACTIONS", 300))
SEED = int(os.environ.get("REGDESK_SEED", 0))
TASK_TIMEOUT_SECONDS = 30
TEXTS = ["0", "1", "0.3", "7", "40", "1e-9", "1e9", "-1", "", "red", "2,5", "nan", "2023-01-01"]
FORMULAS = [
    *("{0} / {1}", "log({0})", "{0} - {1}", "if({0} > 20, 'high', 'low')", "is_missing({0})"),
    *("concat({0}, {1})", "{0}", "1 / 0", "{0} +", "unknown", "a + b"),
]
COMMON_MENU_ACTIONS = (
    ["Undo"] * 12 + ["Redo"] * 3 + ["Cancel the running work"] * 4 + ["Reload from disk", "Best λ"]
)
RARE_MENU_ACTIONS = ["Close", "Dark theme", "Light theme"]
FRAMES = [
    make_mixed_frame(80).drop(columns="day"),
    make_mixed_frame(40, seed=1)[["size", "day", "price"]],
    make_numeric_frame((50, 2), classes=2),
    make_numeric_frame((9, 12)),
]


class WindowFuzzer:
    """Performs random user actions, most of them without waiting for running tasks."""

    def __init__(self, driver, seed):
        self.driver = driver
        self.window = driver.window
        self.qtbot = driver.qtbot
        self.rng = random.Random(seed)
        self._wait_without_cancelling = driver.wait_until_idle
        driver.wait_until_idle = self.wait_or_cancel
        driver.monkeypatch.setattr(
            QInputDialog, "getText", lambda *_, **__: (self.rng.choice(TEXTS), True)
        )

    def wait_or_cancel(self):
        """Wait until idle, cancelling any task that times out. Some configs take minutes."""
        session = self.driver.session
        deadline = time.monotonic() + TASK_TIMEOUT_SECONDS
        while runner := next((runner for runner in session.runners if runner.is_busy), None):
            if time.monotonic() > deadline and runner is not session.write_runner:
                print(f"Cancelled “{runner.progress.label}” of {session.config}")
                session.cancel_runner(runner)
                deadline += TASK_TIMEOUT_SECONDS
            self.qtbot.wait(2)
        self._wait_without_cancelling()

    def perform_action(self):
        if not self.driver.session.state.loaded_table:
            weights = {self.open_file: 1}
        elif QApplication.activeModalWidget():
            weights = {self.select_option: 1, self.click_button: 2, self.type_text: 1}
        elif self.driver.session.fit_error and self.rng.random() < 0.3:
            weights = {self.undo_edit: 1}
        else:
            weights = {
                self.select_option: 10,
                self.click_button: 6,
                self.type_text: 4,
                self.drag_slider: 4,
                self.switch_tab: 5,
                self.click_cell: 3,
                self.drag_chart: 3,
                self.write_formula: 2,
                self.edit_column_steps: 5,
                self.trigger_menu_action: 5,
                self.export_result: 1,
                self.open_file: 0.3,
                self.wait_or_cancel: 8,
            }
        self.driver.stub_file_dialog("table.csv")
        (action,) = self.rng.choices(list(weights), list(weights.values()))
        action()
        self.close_popups()
        self.qtbot.wait(1)

    def sample_widget(self, widget_type, parent=None):
        """Return a random visible and enabled `widget_type`, or None if there is none."""
        parent = QApplication.activeModalWidget() or parent or self.window
        widgets = parent.findChildren(widget_type)
        candidates = [widget for widget in widgets if widget.isVisible() and widget.isEnabled()]
        return self.rng.choice(candidates) if candidates else None

    def select_option(self, parent=None):
        if (combo := self.sample_widget(QComboBox, parent)) and combo.count():
            max_item_count = 4 if combo.accessibleName() == "Curves" else 12
            index = self.rng.randrange(min(combo.count(), max_item_count))
            if combo.model().flags(combo.model().index(index, 0)) & Qt.ItemFlag.ItemIsEnabled:
                combo.setCurrentIndex(index)
                combo.textActivated.emit(combo.itemText(index))
                combo.activated.emit(index)

    def click_button(self, parent=None):
        button = self.sample_widget(QAbstractButton, parent)
        if button and button is not self.window.window_actions.export_button:
            if "Save" in button.text():
                file_name = "project.regdesk" if button.text() == "Save" else "scored.csv"
                self.driver.stub_file_dialog(file_name)
            button.click()

    def type_text(self, parent=None):
        if line_edit := self.sample_widget(QLineEdit, parent):
            self.driver.submit_text(line_edit, self.rng.choice(TEXTS))

    def write_formula(self):
        """Add a formula column, or replace the formula or name of one."""
        session = self.driver.session
        session.profile_requested.emit(self.rng.choice([None, *session.editable_config.derive]))
        names = map(quote_column_name, self.rng.choices(list(session.column_types), k=2))
        editor = self.window.findChild(PrepareTab).formula_editor
        self.driver.submit_text(editor.name_edit, self.rng.choice(["", "a", "b", "size"]))
        self.driver.submit_text(editor.formula_edit, self.rng.choice(FORMULAS).format(*names))

    def edit_column_steps(self):
        """Profile a column, and use a few of the controls of its levels, bins or date parts."""
        session = self.driver.session
        session.profile_requested.emit(self.rng.choice(list(session.column_types)))
        self.wait_or_cancel()
        view = self.window.findChild(PrepareTab).profile_view
        for _ in range(3):
            action = self.rng.choice([self.select_option, self.click_button, self.type_text, None])
            if action:
                action(view)
            elif widget := self.sample_widget(QAbstractScrollArea, view.page_stack):
                viewport = widget.viewport()
                position = QPoint(self.rng.randrange(viewport.width()), self.rng.randrange(100))
                self.qtbot.mouseDClick(viewport, LEFT_BUTTON, pos=position)
                self.drag_across(viewport, max_y=100)

    def undo_edit(self):
        self.driver.trigger_action("Undo", wait=False)

    def drag_slider(self):
        self.drag_across(self.driver.workspace.lambda_control.slider)

    def drag_chart(self):
        if chart := self.sample_widget(ChartView):
            self.drag_across(chart.viewport())
            self.qtbot.mouseMove(chart.viewport(), chart.rect().center())

    def drag_across(self, widget, max_y=None):
        max_y = max_y or widget.height()
        points = [
            QPoint(self.rng.randrange(1, widget.width()), self.rng.randrange(1, max_y))
            for _ in range(self.rng.randint(1, 3))
        ]
        self.qtbot.mousePress(widget, LEFT_BUTTON, pos=points[0])
        for point in points:
            self.qtbot.mouseMove(widget, point)
            self.qtbot.wait(1)
        if self.rng.random() < 0.1:
            self.undo_edit()
        self.qtbot.mouseRelease(widget, LEFT_BUTTON, pos=points[-1])

    def switch_tab(self):
        tab_widget = self.driver.workspace.tab_widget
        indices = [index for index in range(tab_widget.count()) if tab_widget.isTabVisible(index)]
        tab_widget.setCurrentIndex(self.rng.choice(indices))

    def click_cell(self):
        if not (table_view := self.sample_widget(QTableView)):
            return
        view = table_view.horizontalHeader() if self.rng.random() < 0.2 else table_view
        viewport = view.viewport()
        x, y = self.rng.randrange(viewport.width() + 1), self.rng.randrange(viewport.height() + 1)
        self.qtbot.mouseClick(viewport, LEFT_BUTTON, pos=QPoint(x, y))
        if isinstance(editor := table_view.indexWidget(table_view.currentIndex()), QLineEdit):
            self.driver.submit_text(editor, self.rng.choice(TEXTS))

    def trigger_menu_action(self):
        names = RARE_MENU_ACTIONS if self.rng.random() < 0.03 else COMMON_MENU_ACTIONS
        self.driver.trigger_action(self.rng.choice(names), wait=False)

    def export_result(self):
        if self.window.window_actions.export_button.isEnabled():
            suffix = self.rng.choice(list(EXPORT_FORMATS))
            self.driver.stub_file_dialog(f"out{suffix}")
            self.driver.export_result(suffix)

    def open_file(self):
        self.driver.stub_message_box(QMessageBox.StandardButton.Discard)
        project_path = self.driver.directory / "project.regdesk"
        if project_path.exists() and self.rng.random() < 0.2:
            self.window.document_controller.open_file(project_path)
            self.wait_or_cancel()
        else:
            frame = self.rng.choice(FRAMES)
            self.driver.open_frame(frame)
            self.driver.select_option("Predict", frame.columns[-1], wait=False)

    def close_popups(self):
        """Close every popup, triggering a random action in each menu."""
        while popup := QApplication.activePopupWidget():
            if isinstance(popup, QMenu) and (actions := popup.actions()):
                action = self.rng.choice(actions)
                if submenu := action.menu():
                    action = self.rng.choice(submenu.actions()[:4])
                action.trigger()
            popup.close()


class LiveObjectCounts(NamedTuple):
    designs: int
    widgets: int
    threads: int


def count_live_objects():
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    gc.collect()
    design_count = sum(isinstance(instance, ModelDesign) for instance in gc.get_objects())
    return LiveObjectCounts(design_count, len(QApplication.allWidgets()), threading.active_count())


def assert_idle_window_matches_fresh_fit(driver):
    driver.wait_until_idle()
    session, workspace = driver.session, driver.workspace
    if not session.config:
        assert session.displayed_result is None
        return
    pipeline = create_pipeline(session.state.loaded_table.table, ignore_unknown_factors=True)
    try:
        fresh_fit = pipeline.fit_model(session.config)
    except UserError as error:
        assert workspace.status_banner.message_label.text() == error.format_message(OPTION_LABELS)
        return
    assert session.fit_error is None
    assert session.displayed_result.is_exact
    assert session.displayed_result.lam == pytest.approx(fresh_fit.lam, rel=1e-6)
    table_model = workspace.coefficient_panel.table_model
    assert table_model.term_names == [term.name for term in fresh_fit.validated_path.terms]
    expected = fresh_fit.scaled_slopes[session.class_index]
    tolerance = 1e-6 * np.abs(expected).max(initial=0) + 1e-12
    np.testing.assert_allclose(table_model.scaled_coefficients, expected, atol=tolerance)
    expected_score = compute_headline_scores(fresh_fit)[0].validation
    assert driver.read_validation_score() == format_number(expected_score)
    if (tune_tab := workspace.findChild(TuneTab)).isVisible():
        if tune_tab.verdict_banner.verdict is None and VIEW_CANCELLED_MESSAGE in driver.messages:
            driver.messages.clear()
            for name in ("Table", "Tune"):
                driver.show_tab(name)
        assert tune_tab.verdict_banner.verdict == classify_fit(fresh_fit)


def test_random_actions_keep_the_window_consistent_without_leaks(driver):
    fuzzer = WindowFuzzer(driver, SEED)
    samples = []
    for action_number in range(1, ACTION_COUNT + 1):
        fuzzer.perform_action()
        if action_number % 20 == 0:
            assert_idle_window_matches_fresh_fit(driver)
        if action_number % 100 == 0 or action_number == ACTION_COUNT:
            samples.append(count_live_objects())
    peak_counts = LiveObjectCounts(*np.max(samples, axis=0).tolist())
    print(f"Peak: {peak_counts}")
    assert peak_counts.designs <= 12
    assert peak_counts.widgets <= 1500
    assert peak_counts.threads <= 24
