"""Operates the main window through its controls, located by their accessible names."""

import faulthandler
import sys
from contextlib import contextmanager

from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtWidgets import QAbstractButton, QComboBox, QFileDialog, QLineEdit, QMessageBox

import regdesk
from regdesk.common.formatting import format_number
from regdesk.gui.prepare.prepare_tab import PrepareTab
from regdesk.gui.workspace import Workspace

LEFT_BUTTON = Qt.MouseButton.LeftButton
IDLE_TIMEOUT_MS = 120_000


class WindowDriver:
    """Each action waits until the window is idle, unless it is called with `wait=False`."""

    def __init__(self, window, qtbot, directory, monkeypatch):
        self.window = window
        self.session = window.session
        self.qtbot = qtbot
        self.directory = directory
        self.monkeypatch = monkeypatch
        self.messages = []
        self.session.message_posted.connect(lambda message, _: self.messages.append(message))
        self.stub_message_box(QMessageBox.StandardButton.Discard)

    @property
    def workspace(self) -> Workspace:
        return self.window.workspace

    @property
    def result(self):
        return self.session.result

    def wait_until_idle(self):
        """Wait until every task has finished and its result is drawn."""
        runners, prepare_tab = self.session.runners, self.window.findChild(PrepareTab)

        def is_idle():
            is_refresh_pending = prepare_tab is not None and prepare_tab.refresh_timer.isActive()
            return not (is_refresh_pending or any(runner.is_busy for runner in runners))

        for _ in range(2):
            try:
                self.qtbot.waitUntil(is_idle, timeout=IDLE_TIMEOUT_MS)
            except self.qtbot.TimeoutError:
                print(self.session.config, [runner.progress for runner in runners])
                faulthandler.dump_traceback(sys.__stderr__)
                raise
            self.qtbot.wait(1)

    def stub_message_box(self, button):
        """Make every later message box return `button`."""
        self.monkeypatch.setattr(QMessageBox, "exec", lambda _: button)

    def stub_file_dialog(self, file_name):
        """Make every later file dialog select `file_name`, and return its path."""
        path = self.directory / file_name
        self.monkeypatch.setattr(QFileDialog, "exec", lambda _: 1)
        self.monkeypatch.setattr(QFileDialog, "selectedFiles", lambda _: [str(path)])
        return path

    def open_frame(self, frame, file_name="table.csv"):
        frame.to_csv(self.stub_file_dialog(file_name), index=False)
        self.trigger_action("Open…")

    def trigger_action(self, name, wait=True):
        self.window.window_actions.actions_by_name[name].trigger()
        if wait:
            self.wait_until_idle()

    def find_control(self, widget_type, name, parent=None):
        """Return the `widget_type` with the accessible name `name`, preferring a visible one."""
        controls = (parent or self.window).findChildren(widget_type)
        matches = [control for control in controls if control.accessibleName() == name]
        return max(matches, key=lambda control: control.isVisible())

    def select_option(self, name, text, wait=True, parent=None):
        combo = self.find_control(QComboBox, name, parent)
        index = combo.findText(text)
        assert index >= 0, f"{name} has no item {text!r}"
        combo.setCurrentIndex(index)
        combo.activated.emit(index)
        combo.textActivated.emit(text)
        if wait:
            self.wait_until_idle()

    def click_button(self, name, wait=True, parent=None):
        self.find_control(QAbstractButton, name, parent).click()
        if wait:
            self.wait_until_idle()

    def type_text(self, name, text, wait=True):
        self.submit_text(self.find_control(QLineEdit, name), text)
        if wait:
            self.wait_until_idle()

    def submit_text(self, line_edit, text):
        """Replace the content of `line_edit` and press Return, without waiting."""
        line_edit.selectAll()
        line_edit.insert(text)
        self.qtbot.keyClick(line_edit, Qt.Key.Key_Return)

    def fit_target(self, target, **config_changes):
        """Select `target`, and apply `config_changes` directly instead of through controls."""
        self.select_option("Predict", target, wait=not config_changes)
        if config_changes:
            self.session.edit_config("Set up", **config_changes)
            self.wait_until_idle()

    def show_tab(self, name):
        tab = self.workspace.show_tab(name)
        self.wait_until_idle()
        return tab

    def click_cell(self, table_view, row, column):
        index = table_view.model().index(row, column)
        table_view.scrollTo(index)
        position = table_view.visualRect(index).center()
        self.qtbot.mouseClick(table_view.viewport(), LEFT_BUTTON, pos=position)
        self.wait_until_idle()

    def toggle_input(self, column_name):
        """Click the column's check box in the column list."""
        panel = self.workspace.data_panel
        index = panel.column_model.index(panel.column_model.column_names.index(column_name), 0)
        panel.table_view.scrollTo(index)
        position = QPoint(10, panel.table_view.visualRect(index).center().y())
        self.qtbot.mouseClick(panel.table_view.viewport(), LEFT_BUTTON, pos=position)
        self.wait_until_idle()

    def profile_column(self, column_name):
        """Click the column's name in the column list, and return the Prepare tab."""
        panel = self.workspace.data_panel
        self.click_cell(panel.table_view, panel.column_model.column_names.index(column_name), 0)
        return self.workspace.findChild(PrepareTab)

    def type_in_cell(self, table_view, row, column, text):
        self.click_cell(table_view, row, column)
        self.submit_text(table_view.indexWidget(table_view.currentIndex()), text)
        self.wait_until_idle()

    def map_to_pixel(self, chart, x, y):
        """Return the viewport position of the data coordinates (`x`, `y`) in `chart`."""
        frame = chart.plot_frame
        return QPointF(float(frame.map_x_to_pixels(x)), float(frame.map_y_to_pixels(y))).toPoint()

    def click_chart(self, chart, x, y):
        self.qtbot.mouseClick(chart.viewport(), LEFT_BUTTON, pos=self.map_to_pixel(chart, x, y))
        self.wait_until_idle()

    @contextmanager
    def drag_lambda(self, *fractions, widget=None):
        """Drag through `fractions` of the width of `widget` (default: the λ slider).

        The mouse button is released when the context exits.
        """
        widget = widget or self.workspace.lambda_control.slider
        points = [
            QPoint(round(fraction * widget.width()), widget.height() // 2) for fraction in fractions
        ]
        self.qtbot.mousePress(widget, LEFT_BUTTON, pos=points[0])
        for point in points:
            self.qtbot.mouseMove(widget, point)
            self.qtbot.wait(2)
        try:
            yield
        finally:
            self.qtbot.mouseRelease(widget, LEFT_BUTTON, pos=points[-1])
        self.wait_until_idle()

    def read_coefficients(self):
        """Return the text of each θ in the coefficient panel by term name, in display order."""
        model = self.workspace.coefficient_panel.table_model
        texts = {
            model.get_cell_text(row, 0): model.get_cell_text(row, 2)
            for row in range(model.row_count - 1)  # the last row is the intercept
        }
        return {name: text for name, text in texts.items() if text != "reference"}

    def assert_matches_api_fit(self, target, **options):
        """Assert that the panels show the same model as `regdesk.fit` on table.csv."""
        expected = regdesk.fit(self.directory / "table.csv", target, **options)
        assert self.session.displayed_result.is_exact
        assert self.read_coefficients() == expected.coefficients.map(format_number).to_dict()
        assert self.read_validation_score() == format_number(expected.scores.validation.iloc[0])

    def read_validation_score(self):
        return self.workspace.score_panel.score_labels[0][1].text()

    def export_result(self, suffix):
        """Request an export in the format of `suffix`, without waiting."""
        self.window.window_actions.export_controller.export_result(suffix)

    def close_window(self):
        self.stub_message_box(QMessageBox.StandardButton.Discard)
        self.window.close()
        self.qtbot.waitUntil(lambda: not self.window.isVisible())
