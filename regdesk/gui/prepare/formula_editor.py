"""Edits the name and formula of a column. Text that is not yet applied is kept for each column."""

from typing import NamedTuple

import pandas as pd
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QLineEdit, QWidget

from regdesk.common.errors import UserError
from regdesk.common.formatting import format_count
from regdesk.config.fit_config import FitConfig
from regdesk.expressions.formula_functions import FUNCTIONS
from regdesk.features.recipe_steps import PreparedTable
from regdesk.gui.option_labels import OPTION_LABELS
from regdesk.gui.painted_table import LeftAlignedTableModel, PaintedTableView
from regdesk.gui.prepare.column_types import list_source_columns
from regdesk.gui.prepare.formula_columns import set_formula_column
from regdesk.gui.prepare.formula_edit import FormulaEdit
from regdesk.gui.session import Session
from regdesk.gui.tabs.data_table import format_cell_value
from regdesk.gui.widgets import (
    create_button,
    create_hbox,
    create_label,
    create_vbox,
    repolish_widget,
    set_help_text,
)
from regdesk.table.table import Table

PREVIEW_ROW_COUNT = 5
DEFAULT_COLUMN_NAME = "new_column"
EMPTY_FORMULA_HINT = "Type a formula. Ctrl+Space lists the columns and functions."
SYNTAX_ROWS = (
    ("area,  [Lot Area]", "A column; brackets enclose a name with spaces"),
    ('12.5,  "north"', "A number, and text"),
    ("+  -  *  /  ^", "Arithmetic; a date minus a date is days"),
    ("=  !=  <  <=  >  >=  and  or  not", "A test, which is 1 or 0"),
)


class FormulaText(NamedTuple):
    name: str
    formula: str


class FormulaDraft(NamedTuple):
    column_name: str
    config: FitConfig  # with the typed formula applied


def format_formula_preview(table: Table, column_name: str) -> str:
    """Return the column's first values, and the number of rows in which it is undefined."""
    values = table.get_column(column_name).iloc[:PREVIEW_ROW_COUNT]
    is_rounded = values.dtype.kind == "f" and (values % 1).any()
    texts = [
        "missing" if pd.isna(value) else format_cell_value(value, 3 if is_rounded else None)[:20]
        for value in values
    ]
    preview = f"First rows: {';  '.join(texts)}"
    for notice in table.step_notices if isinstance(table, PreparedTable) else ():
        if notice.code == "formula_undefined" and column_name in notice.column_names:
            preview += f"  ·  undefined in {format_count(len(notice.row_indices), 'row')}"
    return preview


def create_syntax_table() -> PaintedTableView:
    model = LeftAlignedTableModel()
    function_rows = [(function.usage, function.description) for function in FUNCTIONS.values()]
    model.set_rows(("Write", "For"), [*SYNTAX_ROWS, *dict.fromkeys(function_rows)])
    return PaintedTableView(model, "Formula syntax", (350,))


class FormulaEditor(QWidget):
    draft_changed = Signal()
    editing_finished = Signal(object)  # the column's name; None if a new column was cancelled

    def __init__(self, session: Session) -> None:
        super().__init__(visible=False)
        self.session = session
        self.valid_draft: FormulaDraft | None = None  # None if the text is unchanged or invalid
        self._column_name: str | None = None
        self._typed_texts: dict[str | None, FormulaText] = {}  # by column; None is the new one
        self._error_message = self._preview_text = ""
        self.name_edit = set_help_text(QLineEdit(), "Column name", "The name of the new column.")
        self.name_edit.setFixedWidth(120)
        self.formula_edit = FormulaEdit()
        self.apply_button = create_button(
            "Apply", "Use this formula.", self._apply_draft, "primary"
        )
        self.cancel_button = create_button("Cancel", "Discard what was typed.", self._discard_draft)
        self.status_label = create_label(style_class="small", word_wrap=True)
        self.status_label.setMinimumHeight(28)
        status_layout = create_hbox(
            self.status_label, self.cancel_button, self.apply_button, spacing=6
        )
        status_layout.setStretch(0, 1)
        edit_layout = create_hbox(self.name_edit, create_label("=", "muted"), self.formula_edit)
        self.setLayout(layout := create_vbox(edit_layout, status_layout, spacing=4))
        layout.setContentsMargins(0, 2, 0, 0)

        for edit in (self.name_edit, self.formula_edit):
            edit.textEdited.connect(self._store_text)
        self.formula_edit.popup_toggled.connect(self._update_status)
        self.name_edit.returnPressed.connect(self.formula_edit.setFocus)
        self.formula_edit.returnPressed.connect(self._apply_draft)

    def set_column(self, column_name: str | None) -> None:
        """Edit `column_name`, or a new column for None. Hide for a column without a formula."""
        if column_name != self._column_name:
            self._column_name, self._preview_text = column_name, ""
        is_editable = column_name is None or column_name in self.session.editable_config.derive
        self.setVisible(is_editable)
        self.valid_draft = None
        if not is_editable:
            return
        texts = self._typed_texts.get(column_name, self._saved_text)
        for edit, text in zip((self.name_edit, self.formula_edit), texts, strict=True):
            if edit.text() != text:
                edit.setText(text)
        column_names = self.session.column_types
        self.formula_edit.column_names = [name for name in column_names if name != column_name]
        default_name, number = DEFAULT_COLUMN_NAME, 1
        while default_name in column_names:
            default_name = f"{DEFAULT_COLUMN_NAME}_{(number := number + 1)}"
        self.name_edit.setPlaceholderText(column_name or default_name)
        self._validate_text()

    @property
    def has_error(self) -> bool:
        return bool(self._error_message) and not self.isHidden()

    def show_preview(self, text: str) -> None:
        self._preview_text = text
        self._update_status()

    @property
    def _saved_text(self) -> FormulaText:
        name = self._column_name or ""
        return FormulaText(name, self.session.editable_config.derive.get(name, ""))

    @property
    def _current_text(self) -> FormulaText:
        return FormulaText(self.name_edit.text(), self.formula_edit.text())

    def _store_text(self) -> None:
        self._typed_texts[self._column_name] = self._current_text
        self._validate_text()
        self.draft_changed.emit()

    def _validate_text(self) -> None:
        name = self.name_edit.text().strip() or self.name_edit.placeholderText()
        formula, error_span = self.formula_edit.text(), None
        is_changed = self._current_text != self._saved_text
        self.valid_draft, self._error_message = None, ""
        if formula.strip():
            try:
                config = set_formula_column(self.session, self._column_name, name, formula)
                self.valid_draft = FormulaDraft(name, config) if is_changed else None
            except UserError as error:
                self._error_message = error.format_message(OPTION_LABELS)
                position, length = error.details.get("position"), error.details.get("length")
                is_in_formula = error.details.get("formula") == formula
                if is_in_formula and isinstance(position, int) and isinstance(length, int):
                    error_span = range(position, position + length)
        self.formula_edit.set_error_span(error_span)
        is_new = self._column_name is None
        self.apply_button.setText("Add" if is_new else "Apply")
        self.apply_button.setEnabled(self.valid_draft is not None)
        for button in (self.apply_button, self.cancel_button):
            button.setVisible(is_new or is_changed)
        self.status_label.setVisible(is_new or is_changed or bool(self._error_message))
        self._update_status()

    def _update_status(self) -> None:
        preview_text = (
            self._preview_text if self.formula_edit.text().strip() else EMPTY_FORMULA_HINT
        )
        # A name that is being completed is not yet an error.
        error_message = "" if self.formula_edit.popup.isVisible() else self._error_message
        self.status_label.setText(error_message or preview_text)
        repolish_widget(self.status_label, "smallWarning" if error_message else "small")

    def _apply_draft(self) -> None:
        if draft := self.valid_draft:
            self._typed_texts.pop(self._column_name, None)
            undo_text = "New column" if self._column_name is None else "Formula"
            self.session.edit_state(undo_text, config=draft.config)
            self.editing_finished.emit(draft.column_name)
            sources = list_source_columns(
                draft.config, draft.column_name, self.session.column_types
            )
            if undo_text == "New column" and draft.config.target in sources:
                self.session.post_message(
                    f"“{draft.column_name}” is computed from the target, so it is not an input. "
                    "It can be the target, a weight or a filter.",
                    is_warning=False,
                )
        elif (error_span := self.formula_edit.error_span) is not None:
            self.formula_edit.move_cursor(error_span.start)

    def _discard_draft(self) -> None:
        self._typed_texts.pop(self._column_name, None)
        self.editing_finished.emit(self._column_name)
