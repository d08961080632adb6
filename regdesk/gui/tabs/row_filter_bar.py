"""Controls that exclude rows, by a condition or individually."""

from collections.abc import Callable
from functools import partial
from typing import get_args

from PySide6.QtCore import QStringListModel, Qt, QTimer
from PySide6.QtWidgets import QCompleter, QLineEdit, QWidget

from regdesk.common.errors import UserError
from regdesk.common.formatting import format_count, format_parsable
from regdesk.config.stages import FilterCondition, FilterOperator
from regdesk.gui.session import Session
from regdesk.gui.widgets import (
    CompactComboBox,
    create_button,
    create_hbox,
    create_label,
    create_vbox,
    parse_number_input,
    set_help_text,
)

FILTER_OPERATORS: tuple[FilterOperator, ...] = get_args(FilterOperator.__value__)
UNARY_OPERATORS = ("is missing", "is present")
MAX_COMPLETION_COUNT = 5000


class RowFilterBar(QWidget):
    def __init__(self, session: Session, get_selected_row_index: Callable[[], int | None]) -> None:
        super().__init__()
        self.session = session
        self.get_selected_row_index = get_selected_row_index
        self.column_combo = CompactComboBox("Column", "The column that the condition tests.", 8)
        self.operator_combo = CompactComboBox("Test", "How it is compared.", 4)
        self.operator_combo.addItems(list(FILTER_OPERATORS))
        self.value_edit = set_help_text(
            QLineEdit(placeholderText="value"),
            "Value",
            "A number, a label, or a date like 2024-01-31.",
        )
        self.add_button = create_button(
            "Add", "Use only the rows that pass this condition.", self._add_condition
        )
        self.exclude_button = create_button(
            "Exclude row",
            "Leave the selected row out of the model, or put it back.",
            self._toggle_row_exclusion,
        )
        self.active_filters_layout = create_hbox(spacing=14)
        controls_layout = create_hbox(
            create_label("Use rows where", "muted"),
            self.column_combo,
            self.operator_combo,
            self.value_edit,
            self.add_button,
            self.exclude_button,
            spacing=6,
        )
        self.setLayout(create_vbox(controls_layout, self.active_filters_layout, spacing=4))
        self.completion_model = QStringListModel(self)
        completer = QCompleter(self.completion_model, self)
        self.value_edit.setCompleter(completer)
        completer.setCaseSensitivity(Qt.CaseSensitivity.CaseInsensitive)
        completer.setFilterMode(Qt.MatchFlag.MatchContains)
        if popup := completer.popup():
            popup.setObjectName("popup")
            popup.setMinimumWidth(220)
        for combo in (self.column_combo, self.operator_combo):
            combo.currentTextChanged.connect(self._update_value_edit)
        session.table_changed.connect(self._update_value_edit)
        session.result_changed.connect(self._update_value_edit)
        self.value_edit.returnPressed.connect(self._add_condition)
        session.state_changed.connect(self.update_controls)
        self.update_controls()

    def update_controls(self) -> None:
        loaded_table, config = self.session.state.loaded_table, self.session.config
        if self.parent():  # without a parent, the bar would open as a top-level window
            self.setVisible(config is not None)
        while item := self.active_filters_layout.takeAt(0):
            if widget := item.widget():
                widget.deleteLater()
        if not (loaded_table and config):
            return
        self.column_combo.set_items(list(self.session.column_types))
        row_index = self.get_selected_row_index()
        is_excluded = row_index is not None and row_index + 1 in config.excluded
        self.exclude_button.setEnabled(row_index is not None)
        self.exclude_button.setText("Include row" if is_excluded else "Exclude row")
        for condition in config.where:
            remaining = tuple(other for other in config.where if other != condition)
            self._add_removal_button(str(condition), "Remove this condition.", where=remaining)
        if config.excluded:
            text = f"{format_count(len(config.excluded), 'row')} excluded"
            self._add_removal_button(text, "Put them all back.", excluded=())
        self.active_filters_layout.addStretch(1)

    def _update_value_edit(self) -> None:
        """Offer a category's levels as completions, and disable the edit for a unary operator."""
        loaded_table, result = self.session.state.loaded_table, self.session.result
        column_name = self.column_combo.currentText()
        levels: list[str] = []
        table = result.prepared_table if result else loaded_table and loaded_table.table
        if (
            table
            and column_name in table.frame
            and table.get_column_type(column_name) == "category"
        ):
            categories = table.get_column(column_name).cat.categories
            levels = list(map(str, categories[:MAX_COMPLETION_COUNT]))
        self.completion_model.setStringList(levels)
        self.value_edit.setEnabled(self.operator_combo.currentText() not in UNARY_OPERATORS)

    def _add_removal_button(self, text: str, description: str, **config_changes: object) -> None:
        remove_filter = partial(self.session.edit_config, "Row filter", False, **config_changes)
        button = create_button(f"{text[:28]}  ×", f"{text}\n{description}", remove_filter, "link")
        self.active_filters_layout.addWidget(button)

    def _add_condition(self) -> None:
        config = self.session.config
        assert config
        column_name = self.column_combo.currentText()
        operator = FILTER_OPERATORS[self.operator_combo.currentIndex()]
        value = self.value_edit.text().strip()
        if operator in UNARY_OPERATORS:
            value = ""
        elif self.session.column_types[column_name] == "number":
            try:
                value = format_parsable(parse_number_input(value), 17 if len(value) > 15 else 15)
            except UserError as error:
                self.session.post_message(str(error))
                return
        # Deferred, because the completer inserts its completion after this slot returns.
        QTimer.singleShot(0, self, self.value_edit.clear)
        conditions = [*config.where, FilterCondition(column_name, operator, value)]
        self.session.edit_config("Row filter", where=tuple(dict.fromkeys(conditions)))

    def _toggle_row_exclusion(self) -> None:
        config, row_index = self.session.config, self.get_selected_row_index()
        if config and row_index is not None:
            row_numbers = tuple(sorted({row_index + 1} ^ set(config.excluded)))
            self.session.edit_config(self.exclude_button.text(), excluded=row_numbers)
