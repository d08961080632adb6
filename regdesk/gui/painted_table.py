"""A table whose model paints its cells, which is much faster than Qt's query for each role."""

from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import (
    QAbstractTableModel,
    QModelIndex,
    QPersistentModelIndex,
    QRect,
    Qt,
    QTimer,
)
from PySide6.QtGui import QPainter, QShortcut
from PySide6.QtWidgets import (
    QHeaderView,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableView,
    QWidget,
)

from regdesk.gui import style
from regdesk.gui.error_reporting import defer_paint_errors
from regdesk.gui.widgets import CompactComboBox, format_tooltip, set_help_text
from regdesk.plotting.theme import ColorRole

type AnyModelIndex = QModelIndex | QPersistentModelIndex

ItemDataRole = Qt.ItemDataRole
ALIGN_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
ALIGN_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
MIN_NUMBER_SCALE = 0.6  # a number that would have to shrink further is elided
_READ_ONLY_FLAGS = Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable
_EDITABLE_FLAGS = _READ_ONLY_FLAGS | Qt.ItemFlag.ItemIsEditable


class PaintedTableModel(QAbstractTableModel):
    """A subclass must provide `row_count`, `headers` and `get_cell_text`."""

    row_count = 0
    headers: tuple[str, ...] = ()
    header_tooltips: tuple[str, ...] = ()  # default: the headers
    editable_column: int | None = None

    def get_cell_text(self, row_index: int, column_index: int) -> str:
        raise NotImplementedError

    def get_cell_tooltip(self, row_index: int, column_index: int) -> str:
        return self.get_cell_text(row_index, column_index)

    def get_column_alignment(self, column_index: int) -> Qt.AlignmentFlag:
        return ALIGN_RIGHT if column_index else ALIGN_LEFT

    def paint_cell(self, painter: QPainter, rect: QRect, row_index: int, column_index: int) -> None:
        text = self.get_cell_text(row_index, column_index)
        paint_cell_text(painter, rect, text, self.get_column_alignment(column_index))

    def commit_edit(self, row_index: int, text: str) -> None:
        raise NotImplementedError

    def get_editor_choices(self, row_index: int) -> Sequence[str]:
        """Return the combo box items for the row's editable cell, or none for a text editor."""
        return ()

    def rowCount(self, /, parent: AnyModelIndex | None = None) -> int:
        return self.row_count

    def columnCount(self, /, parent: AnyModelIndex | None = None) -> int:
        return len(self.headers)

    def data(self, index: AnyModelIndex, /, role: int = ItemDataRole.DisplayRole) -> Any:
        if role in (ItemDataRole.DisplayRole, ItemDataRole.EditRole):
            return self.get_cell_text(index.row(), index.column())
        if role == ItemDataRole.ToolTipRole:
            return format_tooltip(self.get_cell_tooltip(index.row(), index.column()))
        return None

    def setData(
        self, index: AnyModelIndex, value: Any, /, role: int = ItemDataRole.EditRole
    ) -> bool:
        if value != self.get_cell_text(index.row(), index.column()):
            self.commit_edit(index.row(), value)
        return True

    def flags(self, index: AnyModelIndex, /) -> Qt.ItemFlag:
        return _EDITABLE_FLAGS if index.column() == self.editable_column else _READ_ONLY_FLAGS

    def headerData(
        self, section: int, orientation: Qt.Orientation, /, role: int = ItemDataRole.DisplayRole
    ) -> Any:
        if orientation == Qt.Orientation.Vertical:
            return None
        if role == ItemDataRole.TextAlignmentRole:
            return self.get_column_alignment(section)
        if role == ItemDataRole.ToolTipRole:
            return format_tooltip((self.header_tooltips or self.headers)[section])
        return self.headers[section] if role == ItemDataRole.DisplayRole else None


class TextTableModel(PaintedTableModel):
    """A small table of preformatted text."""

    text_rows: Sequence[Sequence[str]] = ()

    def set_rows(self, headers: tuple[str, ...], rows: Sequence[Sequence[str]]) -> None:
        """Replace the content. An unchanged shape preserves the selection and scroll position."""
        is_shape_changed = (len(headers), len(rows)) != (len(self.headers), self.row_count)
        is_header_changed = headers != self.headers
        if is_shape_changed:
            self.beginResetModel()
        self.headers = headers
        self.text_rows = rows
        self.row_count = len(rows)
        if is_shape_changed:
            self.endResetModel()
            return
        if is_header_changed:
            self.headerDataChanged.emit(Qt.Orientation.Horizontal, 0, len(headers) - 1)
        if rows:
            self.dataChanged.emit(self.index(0, 0), self.index(len(rows) - 1, len(headers) - 1))

    def get_cell_text(self, row_index: int, column_index: int) -> str:
        return self.text_rows[row_index][column_index]


class LeftAlignedTableModel(TextTableModel):
    def get_column_alignment(self, column_index: int) -> Qt.AlignmentFlag:
        return ALIGN_LEFT


class _PaintedCellDelegate(QStyledItemDelegate):
    def __init__(self, view: QTableView, model: PaintedTableModel) -> None:
        super().__init__(view)
        self.model = model

    def paint(
        self, painter: QPainter, option: QStyleOptionViewItem, index: AnyModelIndex, /
    ) -> None:
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(option.rect, style.get_active_theme().get_color("tint"))
        with defer_paint_errors():
            self.model.paint_cell(painter, option.rect, index.row(), index.column())

    def createEditor(
        self, parent: QWidget, option: QStyleOptionViewItem, index: AnyModelIndex, /
    ) -> QWidget:
        if not (choices := self.model.get_editor_choices(index.row())):
            return super().createEditor(parent, option, index)
        editor = CompactComboBox("Value", "")
        editor.setParent(parent)
        editor.addItems(choices)
        editor.activated.connect(lambda _: self.commitData.emit(editor))
        editor.activated.connect(lambda _: self.closeEditor.emit(editor))
        QTimer.singleShot(0, editor, editor.showPopup)
        return editor


class PaintedTableView(QTableView):
    def __init__(
        self, model: PaintedTableModel, accessible_name: str, widths: tuple[int, ...] = ()
    ) -> None:
        """`widths` are the pixel widths of the columns after the first, which then stretches."""
        super().__init__(showGrid=False, wordWrap=False)
        self.setTabKeyNavigation(False)
        set_help_text(self, accessible_name, "")
        model.setParent(self)
        self.setModel(model)
        self.setItemDelegate(_PaintedCellDelegate(self, model))
        self.setSelectionBehavior(self.SelectionBehavior.SelectRows)
        self.setSelectionMode(self.SelectionMode.SingleSelection)
        self.setEditTriggers(self.EditTrigger.NoEditTriggers)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(25)
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.horizontalHeader().setHighlightSections(False)
        self.horizontalHeader().setMinimumSectionSize(20)
        self._model = model
        self._column_widths = widths
        self._apply_column_widths()
        model.modelReset.connect(self._apply_column_widths)
        if model.editable_column is not None:
            self.clicked.connect(self.handle_click)
            self.activated.connect(self.handle_activation)
            shortcut = QShortcut(Qt.Key.Key_F2, self, context=Qt.ShortcutContext.WidgetShortcut)
            shortcut.activated.connect(self.edit_current_row)

    def handle_click(self, index: QModelIndex) -> None:
        if index.column() == self._model.editable_column:
            self.edit(index)

    def handle_activation(self, index: QModelIndex) -> None:
        """Respond to Return or a double-click."""
        self.edit_current_row()

    def edit_current_row(self) -> None:
        if self.state() != self.State.EditingState and self._model.editable_column is not None:
            index = self.currentIndex().siblingAtColumn(self._model.editable_column)
            if index.isValid() and index.flags() & Qt.ItemFlag.ItemIsEditable:
                self.setCurrentIndex(index)
                self.edit(index)

    def _apply_column_widths(self) -> None:
        header = self.horizontalHeader()
        if self._column_widths and header.count():
            header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
            for column_index, width in enumerate(self._column_widths[: header.count() - 1], 1):
                header.resizeSection(column_index, width)


def paint_cell_text(
    painter: QPainter,
    rect: QRect,
    text: str,
    alignment: Qt.AlignmentFlag,
    color_role: ColorRole = "text",
) -> None:
    """Paint `text` in `rect`. If it is too wide, a name is elided and a number is scaled down.

    Right-aligned text counts as a number.
    """
    painter.setPen(style.get_active_theme().get_color(color_role))
    rect = rect.adjusted(4, 0, -4, 0)
    line = " ".join(text[:300].splitlines())
    metrics = painter.fontMetrics()
    scale = rect.width() / max(metrics.horizontalAdvance(line), 1)
    is_number = alignment == ALIGN_RIGHT
    if scale >= 1:  # `elidedText` measures fractional pixels, and would cut text that just fits
        painter.drawText(rect, alignment | Qt.TextFlag.TextDontClip, line)
    elif is_number and scale > MIN_NUMBER_SCALE:
        painter.save()
        painter.translate(rect.right(), rect.center().y())
        painter.scale(scale, scale)
        painter.drawText(QRect(-400, -20, 400, 42), alignment, line)
        painter.restore()
    else:
        elide_mode = Qt.TextElideMode.ElideRight if is_number else Qt.TextElideMode.ElideMiddle
        painter.drawText(rect, alignment, metrics.elidedText(line, elide_mode, rect.width()))


def paint_effect_bar(painter: QPainter, rect: QRect, fraction: float) -> None:
    """Paint a bar from the center of `rect`. A `fraction` of 1 or −1 reaches the edge."""
    if not fraction:
        return
    length = max(1, round(min(abs(fraction), 1) * (rect.width() // 2 - 2)))
    center = rect.center()
    left = center.x() - length if fraction < 0 else center.x()
    color = style.get_active_theme().get_color(1 if fraction < 0 else 0)
    painter.fillRect(QRect(left, center.y() - 4, length, 10), color)
