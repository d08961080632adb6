"""The data panel: the file, the target and the input columns."""

from PySide6.QtCore import QModelIndex, QPoint, Qt, Signal
from PySide6.QtGui import QCursor, QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QLineEdit

from regdesk.common.formatting import format_count
from regdesk.config.column_remapping import replace_target
from regdesk.gui.option_labels import OPTION_LABELS
from regdesk.gui.painted_table import PaintedTableView
from regdesk.gui.panels.column_list_model import (
    CHECK_BOX_WIDTH_PIXELS,
    PENALTY_FACTOR_COLUMN,
    TYPE_COLUMN,
    ColumnListModel,
)
from regdesk.gui.panels.column_menu import create_column_menu
from regdesk.gui.panels.config_form import LABEL_WIDTH_PIXELS, ConfigForm
from regdesk.gui.panels.model_options import ModelOptionProvider
from regdesk.gui.read_options_dialog import ReadOptionsDialog
from regdesk.gui.session import Session
from regdesk.gui.widgets import (
    CardFrame,
    CompactComboBox,
    ElidedLabel,
    create_button,
    create_hbox,
    create_label,
    format_tooltip,
    set_help_text,
)


class ColumnListView(PaintedTableView):
    """Its signals carry a column name."""

    check_box_clicked = Signal(str)
    menu_requested = Signal(str)

    def __init__(self, column_model: ColumnListModel) -> None:
        super().__init__(column_model, "Columns", (32, 66, 38))
        self.setAccessibleDescription("Space uses a column, Enter profiles it, F2 edits its w.")
        self.column_model = column_model
        self._press_x = 0.0

    def mousePressEvent(self, event: QMouseEvent, /) -> None:
        self._press_x = event.position().x()
        super().mousePressEvent(event)

    def keyPressEvent(self, event: QKeyEvent, /) -> None:
        previous_row = self.currentIndex().row()
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and previous_row >= 0:
            if self.state() != self.State.EditingState:
                self.column_model.session.profile_requested.emit(self._get_name(previous_row))
        elif event.key() == Qt.Key.Key_Space and previous_row >= 0:
            self.check_box_clicked.emit(self._get_name(previous_row))
        else:
            super().keyPressEvent(event)
            if (row_index := self.currentIndex().row()) not in (previous_row, -1):
                self.column_model.session.column_selected.emit(self._get_name(row_index))

    def handle_click(self, index: QModelIndex) -> None:
        column_name = self._get_name(index.row())
        if index.column() == PENALTY_FACTOR_COLUMN:
            super().handle_click(index)
        elif index.column() == TYPE_COLUMN:
            self.menu_requested.emit(column_name)
        elif self._press_x < CHECK_BOX_WIDTH_PIXELS:
            self.check_box_clicked.emit(column_name)
        else:
            self.column_model.session.profile_requested.emit(column_name)

    def handle_activation(self, index: QModelIndex) -> None:
        """A double-click does no more than its first click."""

    def _get_name(self, row_index: int) -> str:
        return self.column_model.column_names[row_index]


class DataPanel(CardFrame):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.column_model = ColumnListModel(session)
        self.file_name_label = ElidedLabel(align_right=True)
        self.dimensions_label = ElidedLabel("small")
        self.read_options_button = create_button(
            "Reading options", "Change how the file is read.", self._open_read_options, "link"
        )
        self.target_combo = CompactComboBox(
            OPTION_LABELS["target"], "The column to predict. Everything else follows from it."
        )
        self.target_combo.setPlaceholderText("Choose a column…")
        # By default the minimum is the placeholder's width, which would overlap the label.
        self.target_combo.setMinimumWidth(100)
        self.filter_edit = QLineEdit(placeholderText="Filter columns", clearButtonEnabled=True)
        set_help_text(self.filter_edit, "Filter columns", "")
        self.table_view = ColumnListView(self.column_model)
        self.table_view.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.table_view.setMinimumHeight(126)  # the header and four rows
        self._create_layout()

        self.target_combo.textActivated.connect(self._set_target)
        self.filter_edit.textChanged.connect(self._filter_columns)
        self.table_view.check_box_clicked.connect(self._toggle_input)
        self.table_view.menu_requested.connect(self._show_type_menu)
        self.table_view.customContextMenuRequested.connect(self._show_column_menu)
        session.table_changed.connect(self._display_table)
        session.state_changed.connect(self._display_target)
        session.column_selected.connect(self._select_column)
        session.columns_requested.connect(self._select_first_column)
        self._display_table()

    def _create_layout(self) -> None:
        form = ConfigForm(self.session)
        target_label = create_label(OPTION_LABELS["target"], "strong")
        target_label.setFixedWidth(LABEL_WIDTH_PIXELS)
        form.addRow(target_label, self.target_combo)
        list_class_options = ModelOptionProvider(self.session).list_positive_class_options
        form.add_combo(
            OPTION_LABELS["positive"],
            "The class whose probability is predicted.",
            list_class_options,
            is_visible=list_class_options,
        )
        heading_layout = create_hbox(create_label("Data", "heading"), self.file_name_label)
        heading_layout.setStretch(1, 1)
        file_layout = create_hbox(self.dimensions_label, self.read_options_button)
        file_layout.setStretch(0, 1)
        all_button = create_button(
            "All", "Use all the columns listed.", lambda: self._set_listed_inputs(True), "link"
        )
        none_button = create_button(
            "None",
            "Use none of the columns listed.",
            lambda: self._set_listed_inputs(False),
            "link",
        )
        new_button = create_button(
            "+ New",
            "Compute a new column with a formula.",
            lambda: self.session.profile_requested.emit(None),
            "link",
        )
        filter_layout = create_hbox(self.filter_edit, all_button, none_button, new_button)
        self.set_contents(heading_layout, file_layout, form, filter_layout, self.table_view)

    def _display_table(self) -> None:
        self.filter_edit.clear()
        if not (loaded_table := self.session.state.loaded_table):
            return
        table = loaded_table.table
        self.file_name_label.setText(table.source_name)
        rows = format_count(len(table.frame), "row")
        columns = format_count(len(loaded_table.column_types), "column")
        self.dimensions_label.setText(f"{rows}, {columns}")
        self.dimensions_label.setToolTip(format_tooltip(f"Read as {table.description}."))
        # A table from a project file has no source that could be read again.
        self.read_options_button.setVisible(loaded_table.source is not None)

    def _display_target(self) -> None:
        names, target = list(self.session.column_types), self.session.editable_config.target
        self.target_combo.set_items(names)
        self.target_combo.setCurrentIndex(names.index(target) if target in names else -1)

    def _set_target(self, column_name: str) -> None:
        config = self.session.editable_config
        if column_name != config.target:
            self.session.edit_state("Target", config=replace_target(config, column_name))

    def _filter_columns(self, text: str) -> None:
        self.column_model.filter_text = text.strip().casefold()
        self.column_model.update_rows()

    def _set_listed_inputs(self, is_enabled: bool) -> None:
        self.column_model.set_inputs_enabled(self.column_model.column_names, is_enabled)

    def _toggle_input(self, column_name: str) -> None:
        model = self.column_model
        model.set_inputs_enabled([column_name], column_name not in model.input_names)

    def _show_type_menu(self, column_name: str) -> None:
        create_column_menu(self, self.session, column_name).popup(QCursor.pos())

    def _select_column(self, column_name: str) -> None:
        if column_name in (listed_names := self.column_model.column_names):
            self.table_view.doItemsLayout()  # the scroll range must include a row just added
            self.table_view.selectRow(listed_names.index(column_name))
        else:
            self.table_view.clearSelection()

    def _show_column_menu(self, position: QPoint) -> None:
        index = self.table_view.currentIndex()
        if index.isValid():
            column_name = self.column_model.column_names[index.row()]
            menu = create_column_menu(self, self.session, column_name)
            menu.popup(self.table_view.viewport().mapToGlobal(position))

    def _select_first_column(self, column_names: tuple[str, ...]) -> None:
        self.filter_edit.clear()
        listed_names = self.column_model.column_names
        if matches := [name for name in column_names if name in listed_names]:
            self.table_view.selectRow(listed_names.index(matches[0]))
            self.table_view.setFocus()

    def _open_read_options(self) -> None:
        ReadOptionsDialog.from_session(self, self.session).open()
