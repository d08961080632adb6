"""A dialog for the reading options, with a live preview of the first rows."""

from collections.abc import Mapping
from typing import Any, Self

import msgspec
import pandas as pd
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QDialog, QGridLayout, QLineEdit, QVBoxLayout, QWidget

from regdesk.common.formatting import format_count
from regdesk.config.read_options import (
    DATE_ORDER_LABELS,
    DEFAULT_READ_OPTIONS,
    SEPARATORS_BY_NAME,
    FileSource,
    ReadOptions,
)
from regdesk.gui.option_labels import OPTION_LABELS
from regdesk.gui.session import Session
from regdesk.gui.table_reloader import TableReloader
from regdesk.gui.tabs.data_table import DataTableModel, DataTableView
from regdesk.gui.task_runner import TaskRunner
from regdesk.gui.widgets import (
    CompactComboBox,
    MessageBanner,
    create_button,
    create_hbox,
    create_label,
    create_vbox,
    resize_within_screen,
    set_help_text,
    truncate_messages,
)
from regdesk.readers import PastedText, read_preview
from regdesk.table.table import Table

ENCODINGS_BY_LABEL = frozendict(
    {
        "Unicode (UTF-8)": "utf-8",
        "Unicode (UTF-16)": "utf-16",
        "Western (1252)": "cp1252",
        "Central European (1250)": "cp1250",
        "Cyrillic (1251)": "cp1251",
        "Greek (1253)": "cp1253",
        "Turkish (1254)": "cp1254",
        "Mac Roman": "mac_roman",
        "Chinese (GB18030)": "gb18030",
        "Chinese (Big5)": "cp950",
        "Japanese (Shift JIS)": "cp932",
        "Korean (949)": "cp949",
    }
)
# For each option that has a combo box, its values by item text.
READ_OPTION_CHOICES: frozendict[str, Mapping[str, Any]] = frozendict(
    encoding=ENCODINGS_BY_LABEL,
    separator={name.capitalize(): name for name in SEPARATORS_BY_NAME},
    decimal={"Point: 1.5": ".", "Comma: 1,5": ","},
    date_order={label.capitalize(): order for order, label in DATE_ORDER_LABELS.items()},
    header_row={"No header": 0} | {f"Line {number}": number for number in range(1, 101)},
    sheet={},
)
LAYOUT_OPTION_NAMES = ("separator", "header_row", "sheet")


class ReadOptionsDialog(QDialog):
    def __init__(
        self,
        parent: QWidget,
        source: FileSource | PastedText,
        options: ReadOptions = DEFAULT_READ_OPTIONS,
        table: Table | None = None,
    ) -> None:
        """`table` is the result of reading all of `source` with `options`, if that succeeded."""
        super().__init__(parent)
        self.setWindowTitle("Reading options")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.source = source
        self.options = options
        self._initial_options = options
        self._initial_table = table
        self.preview_runner = TaskRunner(self)

        self.option_combos: dict[str, CompactComboBox] = {}
        grid = QGridLayout()
        for index, (option_name, choices) in enumerate(READ_OPTION_CHOICES.items()):
            label = OPTION_LABELS[option_name]
            combo = CompactComboBox(
                label, f"{label}: detected from the file unless you choose.", 12
            )
            self.option_combos[option_name] = combo
            self._populate_combo(option_name, choices)
            combo.activated.connect(self._update_options)
            grid.addLayout(_create_labeled_field(label, combo), index // 4, index % 4)
        self.missing_codes_edit = set_help_text(
            QLineEdit("; ".join(options.missing), placeholderText="such as -200; n.d."),
            OPTION_LABELS["missing"],
            "Cells that mean missing, separated by semicolons.",
        )
        self.missing_codes_edit.textEdited.connect(self._update_options)
        missing_field = _create_labeled_field(OPTION_LABELS["missing"], self.missing_codes_edit)
        grid.addLayout(missing_field, 1, 2, 1, 2)
        label = OPTION_LABELS["skip_hidden_rows"]
        self.hidden_rows_box = set_help_text(
            QCheckBox(label), label, "Skip the rows that the sheet hides or filters out."
        )
        self.hidden_rows_box.setChecked(options.skip_hidden_rows)
        self.hidden_rows_box.clicked.connect(self._update_options)
        grid.addWidget(self.hidden_rows_box, 2, 0, 1, 2)

        self.status_banner = MessageBanner()
        self.preview_model = DataTableModel()
        self.preview_view = DataTableView(self.preview_model, "Preview")
        self.skipped_lines_label = create_label(style_class="strong")
        self.skipped_lines_view = DataTableView(DataTableModel(), "Lines set aside")
        self.skipped_lines_view.setMaximumHeight(110)
        self.skipped_lines_view.horizontalHeader().setStretchLastSection(True)
        self.apply_button = create_button(
            "Apply", "Read the whole file this way.", self.accept, "primary"
        )
        self.apply_button.setDefault(True)
        cancel_button = create_button("Cancel", "Leave the table as it is.", self.reject)
        layout = create_vbox(
            grid,
            self.status_banner,
            self.preview_view,
            self.skipped_lines_label,
            self.skipped_lines_view,
            create_hbox(None, cancel_button, self.apply_button),
            spacing=10,
        )
        layout.setContentsMargins(14, 14, 14, 14)
        self.setLayout(layout)
        resize_within_screen(self, 860, 600)
        self.finished.connect(self.preview_runner.shut_down)
        self._update_options()

    @classmethod
    def from_session(cls, parent: QWidget, session: Session) -> Self:
        """Return a dialog for the open table, which reloads the table when it is accepted."""
        loaded_table = session.state.loaded_table
        assert loaded_table and loaded_table.source
        dialog = cls(
            parent, loaded_table.source, loaded_table.requested_options, loaded_table.table
        )
        dialog.accepted.connect(
            lambda: TableReloader(session).reload_with_options("Reading options", dialog.options)
        )
        return dialog

    def _populate_combo(self, option_name: str, choices: Mapping[str, Any]) -> None:
        items = [("Automatic", None), *choices.items()]
        current_value = getattr(self.options, option_name)
        if current_value is not None and current_value not in choices.values():
            items.append((str(current_value), current_value))
        combo = self.option_combos[option_name]
        combo.clear()
        for text, value in items:
            combo.addItem(text, value)
        combo.setCurrentIndex([value for _, value in items].index(current_value))

    def _update_options(self) -> None:
        """Read `options` from the controls, and start loading their preview."""
        values = {name: combo.currentData() for name, combo in self.option_combos.items()}
        values["skip_hidden_rows"] = self.hidden_rows_box.isChecked()
        is_layout_changed = any(
            values[name] != getattr(self._initial_options, name) for name in LAYOUT_OPTION_NAMES
        )
        # `kinds` and `rename` refer to columns that another layout may not have.
        base_options = DEFAULT_READ_OPTIONS if is_layout_changed else self._initial_options
        codes = tuple(filter(None, map(str.strip, self.missing_codes_edit.text().split(";"))))
        self.options = options = msgspec.structs.replace(base_options, missing=codes, **values)
        cached_table = self._initial_table if options == self._initial_options else None
        self.preview_runner.submit_task(
            lambda: cached_table or read_preview(self.source, options),
            self._show_preview,
            self._show_error,
        )

    def _show_preview(self, table: Table) -> None:
        self.preview_model.set_table(table)
        is_workbook = bool(table.sheets)
        if is_workbook:
            self._populate_combo("sheet", {name: name for name in table.sheets})
        self.option_combos["sheet"].setEnabled(is_workbook)
        self.hidden_rows_box.setEnabled(is_workbook)
        for option_name in ("encoding", "separator"):
            self.option_combos[option_name].setEnabled(not is_workbook)
        warnings = [notice.text for notice in table.notices if notice.is_warning]
        self.status_banner.show_message(
            "\n".join([f"Read as {table.description}.", *truncate_messages(warnings)]),
            "warning" if warnings else "plain",
        )
        self._show_skipped_lines(table)
        self.apply_button.setEnabled(True)

    def _show_error(self, message: str) -> None:
        empty_table = Table(pd.DataFrame())
        self.preview_model.set_table(empty_table)
        self._show_skipped_lines(empty_table)
        self.status_banner.show_message(message, "warning")
        self.apply_button.setEnabled(False)

    def _show_skipped_lines(self, table: Table) -> None:
        rows = table.skipped_rows
        columns = {
            "Line": [float(row.line_number) for row in rows],
            "Why": [row.reason for row in rows],
            "Text": [row.text for row in rows],
        }
        self.skipped_lines_view.table_model.set_table(Table(pd.DataFrame(columns)))
        self.skipped_lines_view.hideColumn(0)  # the row number
        self.skipped_lines_label.setText(f"{format_count(len(rows), 'line')} set aside")
        for widget in (self.skipped_lines_view, self.skipped_lines_label):
            widget.setVisible(bool(rows))


def _create_labeled_field(label: str, control: QWidget) -> QVBoxLayout:
    return create_vbox(create_label(label, "small"), control, spacing=2)
