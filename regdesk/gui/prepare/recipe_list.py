"""The recipe as an ordered list, in which each step can be edited or removed."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QHeaderView, QWidget

from regdesk.gui.painted_table import LeftAlignedTableModel, PaintedTableView
from regdesk.gui.prepare.recipe_entries import RecipeEntry, list_recipe_entries
from regdesk.gui.session import Session
from regdesk.gui.widgets import create_button, create_hbox, create_label, create_vbox

HEADERS = ("", "Column", "Step", "")
COLUMN_WIDTHS_PIXELS = (28, 130, 96)  # the last column stretches
EMPTY_RECIPE_TEXT = (
    "No steps yet. Press New column to write a formula, or choose a column to merge its levels, "
    "bin its numbers or pick the parts of its dates."
)
RECIPE_TEXT = "These steps are part of the model. Scoring and exports repeat them on raw rows."


class RecipeList(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.entries: list[RecipeEntry] = []
        self.table_model = LeftAlignedTableModel()
        self.table_model.set_rows(HEADERS, [])
        self.table_view = PaintedTableView(self.table_model, "Recipe steps")
        header = self.table_view.horizontalHeader()
        header.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        header.setStretchLastSection(True)
        for column_index, width in enumerate(COLUMN_WIDTHS_PIXELS):
            header.resizeSection(column_index, width)
        self.note_label = create_label(style_class="small", word_wrap=True)
        self.note_label.setMinimumHeight(28)
        self.buttons = [
            create_button("Edit step", "Show the step's column. (Enter)", self._edit_step),
            create_button("Remove step", "Take the step out. (Delete)", self._remove_step),
        ]
        button_layout = create_hbox(*self.buttons, None, spacing=6)
        self.setLayout(create_vbox(self.note_label, self.table_view, button_layout))

        self.table_view.activated.connect(self._edit_step)
        shortcut = QShortcut(self.table_view)
        shortcut.setContext(Qt.ShortcutContext.WidgetShortcut)
        shortcut.setKeys([QKeySequence(Qt.Key.Key_Delete), QKeySequence(Qt.Key.Key_Backspace)])
        shortcut.activated.connect(self._remove_step)

    def update_steps(self) -> int:
        """Reload the steps from the config, and return their number."""
        row_index = self.table_view.currentIndex().row()
        self.entries = list_recipe_entries(self.session.editable_config)
        rows = [
            (str(number), entry.column_name or "(all)", entry.title, entry.description)
            for number, entry in enumerate(self.entries, 1)
        ]
        self.table_model.set_rows(HEADERS, rows)
        self.table_view.selectRow(min(max(row_index, 0), len(rows) - 1))
        self.note_label.setText(RECIPE_TEXT if rows else EMPTY_RECIPE_TEXT)
        for button in self.buttons:
            button.setEnabled(bool(rows))
        return len(rows)

    @property
    def _current_entry(self) -> RecipeEntry | None:
        index = self.table_view.currentIndex()
        return self.entries[index.row()] if index.isValid() else None

    def _edit_step(self) -> None:
        if (entry := self._current_entry) and entry.column_name:
            self.session.profile_requested.emit(entry.column_name)

    def _remove_step(self) -> None:
        if entry := self._current_entry:
            entry.remove_step(self.session)
