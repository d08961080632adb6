"""The table of a profile's levels or bins. Levels are dragged to merge or order them."""

from typing import NamedTuple

from PySide6.QtCore import (
    QItemSelection,
    QItemSelectionModel,
    QModelIndex,
    QPoint,
    QRectF,
    Qt,
    Signal,
)
from PySide6.QtGui import QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QApplication

from regdesk.gui import style
from regdesk.gui.painted_table import (
    PaintedTableView,
)
from regdesk.gui.prepare.group_table_model import COUNT_COLUMN, LABEL_COLUMN, GroupTableModel

COLUMN_WIDTHS_PIXELS = (76, 76, 72, 150)
INSERTION_MARGIN_PIXELS = 6  # a drop this near a row's edge orders the levels instead of merging


class DropTarget(NamedTuple):
    row_index: int
    is_merge: bool  # otherwise the levels are inserted before the row


class GroupTableView(PaintedTableView):
    selection_dropped = Signal(object)  # a `DropTarget`

    def __init__(self, table_model: GroupTableModel) -> None:
        super().__init__(table_model, "Levels and bins", COLUMN_WIDTHS_PIXELS)
        self.table_model = table_model
        self._press_position: QPoint | None = None
        self._drop_target: DropTarget | None = None
        self.setSelectionMode(self.SelectionMode.ExtendedSelection)
        header = self.horizontalHeader()
        # With the table's own, each paint would ask whether every row of a column is selected.
        header.setSelectionModel(QItemSelectionModel(table_model, self))
        header.setSortIndicatorShown(True)
        header.setTextElideMode(Qt.TextElideMode.ElideRight)
        header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        header.sectionClicked.connect(self._sort_rows)
        table_model.modelReset.connect(self._reset_interaction)

    @property
    def selected_level_rows(self) -> list[int]:
        """The selected rows that can be edited, in ascending order."""
        ranges = self.selectionModel().selection().toList()
        level_count = self.table_model.level_count
        return sorted(
            {
                row
                for span in ranges
                for row in range(span.top(), min(span.bottom() + 1, level_count))
            }
        )

    def select_rows(self, first_row: int, row_count: int) -> None:
        model, flags = self.table_model, QItemSelectionModel.SelectionFlag
        first_index = model.index(first_row, LABEL_COLUMN)
        selection = QItemSelection(first_index, model.index(first_row + row_count - 1, 0))
        self.setCurrentIndex(first_index)
        self.selectionModel().select(selection, flags.ClearAndSelect | flags.Rows)

    def handle_click(self, index: QModelIndex) -> None:
        """A click only selects."""

    def mousePressEvent(self, event: QMouseEvent, /) -> None:
        position = event.position().toPoint()
        index = self.indexAt(position)
        is_plain_press = event.button() == Qt.MouseButton.LeftButton and not event.modifiers()
        is_draggable = is_plain_press and 0 <= index.row() < self.table_model.level_count
        self._press_position = position if is_draggable else None
        # A press on the selection keeps it, since it may start a drag.
        if not (is_draggable and self.selectionModel().isSelected(index)):
            super().mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent, /) -> None:
        if self._press_position is None:
            super().mouseMoveEvent(event)
            return
        position = event.position().toPoint()
        distance = (position - self._press_position).manhattanLength()
        if self._drop_target or distance >= QApplication.startDragDistance():
            scroll_bar, height = self.verticalScrollBar(), self.viewport().height()
            scroll_bar.setValue(scroll_bar.value() + (position.y() > height) - (position.y() < 0))
            self._drop_target = self._find_drop_target(min(max(position.y(), 0), height))
            self.viewport().setCursor(Qt.CursorShape.ClosedHandCursor)
            self.viewport().update()

    def mouseReleaseEvent(self, event: QMouseEvent, /) -> None:
        press_position, drop_target = self._press_position, self._drop_target
        self._end_drag()
        if drop_target:
            self.selection_dropped.emit(drop_target)
        elif press_position is not None:
            self.select_rows(self.indexAt(press_position).row(), 1)
        else:
            super().mouseReleaseEvent(event)

    def paintEvent(self, event: QPaintEvent, /) -> None:
        super().paintEvent(event)
        if not (target := self._drop_target):
            return
        row_height = self.verticalHeader().defaultSectionSize()
        top = max(self.rowViewportPosition(0) + target.row_index * row_height, 1)
        with QPainter(self.viewport()) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(style.get_active_theme().get_color("accent"), 2))
            height = row_height if target.is_merge else 0
            painter.drawRoundedRect(QRectF(1, top, self.viewport().width() - 2, height), 4, 4)

    def _find_drop_target(self, y: int) -> DropTarget:
        row_height = self.verticalHeader().defaultSectionSize()
        row_index, offset = divmod(y - self.rowViewportPosition(0), row_height)
        if row_index >= self.table_model.level_count:
            return DropTarget(self.table_model.level_count, is_merge=False)
        if INSERTION_MARGIN_PIXELS <= offset < row_height - INSERTION_MARGIN_PIXELS:
            return DropTarget(row_index, is_merge=True)
        return DropTarget(row_index + (offset >= INSERTION_MARGIN_PIXELS), is_merge=False)

    def _end_drag(self) -> None:
        self._press_position = self._drop_target = None
        self.viewport().unsetCursor()
        self.viewport().update()

    def _reset_interaction(self) -> None:
        if len(self.table_model.headers) == COUNT_COLUMN + 1:
            self.setColumnWidth(COUNT_COLUMN, sum(COLUMN_WIDTHS_PIXELS))
        self._end_drag()
        model, orders = self.table_model, Qt.SortOrder
        self.horizontalHeader().setSortIndicator(
            -1 if model.sort_column == LABEL_COLUMN else model.sort_column,
            orders.DescendingOrder if model.is_descending else orders.AscendingOrder,
        )

    def _sort_rows(self, column_index: int) -> None:
        model = self.table_model
        model.sort_groups(
            column_index, column_index == model.sort_column and not model.is_descending
        )
