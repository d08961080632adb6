"""A model and view of a `Table`, whose cells are formatted only when they are visible."""

from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QPainter

from regdesk.common.formatting import format_number, format_parsable
from regdesk.core.arrays import IndexArray
from regdesk.gui import style
from regdesk.gui.painted_table import (
    ALIGN_LEFT,
    ALIGN_RIGHT,
    PaintedTableModel,
    PaintedTableView,
    paint_cell_text,
)
from regdesk.plotting.theme import ColorRole
from regdesk.table.table import Table, classify_dtype

# A table may have thousands of columns and rows, so only the first few are measured.
MAX_AUTOSIZE_COLUMN_COUNT = 60
MAX_AUTOSIZE_ROW_COUNT = 10


class FormattedCell(NamedTuple):
    text: str
    status: Literal["valid", "missing", "unparsed"] = "valid"


def format_cell_value(value: object, digit_count: int | None = None) -> str:
    """Return a non-missing cell. A number is rounded only if `digit_count` is given."""
    if isinstance(value, pd.Timestamp):
        return str(value).removesuffix(" 00:00:00")
    if not isinstance(value, float | np.floating):
        return str(value)
    number = float(value)
    if digit_count:
        return format_number(number, digit_count)
    # An integer may be an identifier, so all of its digits are displayed.
    return format_parsable(number, 16 if number.is_integer() else 10)


class DataTableModel(PaintedTableModel):
    """The leading columns, of which the first is the row number, and then the table's columns."""

    def __init__(self, round_numbers: bool = False) -> None:
        super().__init__()
        self.is_rounded = round_numbers
        self.table = Table(pd.DataFrame())
        self.leading_headers: tuple[str, ...] = ("Row",)
        self.row_order: IndexArray | None = None  # the displayed rows; None for all, in order
        self._is_numeric: list[bool] = []  # by table column
        self._column_arrays: dict[int, pd.api.extensions.ExtensionArray] = {}

    def set_table(
        self,
        table: Table,
        leading_headers: tuple[str, ...] = ("Row",),
        row_order: IndexArray | None = None,
    ) -> None:
        self.beginResetModel()
        if table is not self.table:
            self._is_numeric = [classify_dtype(dtype) == "number" for dtype in table.frame.dtypes]
        self.table = table
        self.leading_headers = leading_headers
        self.row_order = row_order
        self._column_arrays = {}
        self.headers = (*leading_headers, *table.frame.columns.tolist())
        self.row_count = len(table.frame if row_order is None else row_order)
        self.endResetModel()

    def get_source_row_index(self, view_row_index: int) -> int:
        return view_row_index if self.row_order is None else int(self.row_order[view_row_index])

    def is_row_used(self, source_row_index: int) -> bool:
        return True

    def get_column_alignment(self, column_index: int) -> Qt.AlignmentFlag:
        table_column_index = column_index - len(self.leading_headers)
        is_numeric = table_column_index < 0 or self._is_numeric[table_column_index]
        return ALIGN_RIGHT if is_numeric else ALIGN_LEFT

    def get_cell_text(self, row_index: int, column_index: int) -> str:
        source_row_index = self.get_source_row_index(row_index)
        if column_index == 0:
            return f"{source_row_index + 1:,}"
        return self._format_cell(source_row_index, column_index).text

    def get_cell_tooltip(self, row_index: int, column_index: int) -> str:
        source_row_index = self.get_source_row_index(row_index)
        if column_index == 0:
            return f"Line {self.table.get_line_number(source_row_index):,} of the file"
        text, status = self._format_cell(source_row_index, column_index)
        if status == "unparsed":
            return f"“{text}” could not be read, so it counts as missing."
        return text

    def paint_cell(self, painter: QPainter, box: QRect, row_index: int, column_index: int) -> None:
        text_box = box.adjusted(4, 0, -4, 0)
        color_role: ColorRole
        if column_index < len(self.leading_headers):
            text = self.get_cell_text(row_index, column_index)
            color_role = "accent" if column_index else "muted"
            paint_cell_text(painter, text_box, text, ALIGN_RIGHT, color_role)
            return
        source_row_index = self.get_source_row_index(row_index)
        text, status = self._format_cell(source_row_index, column_index)
        if status == "valid":
            color_role = "text" if self.is_row_used(source_row_index) else "muted"
        else:
            color_role = "warning" if status == "unparsed" else "muted"
            theme = style.get_active_theme()
            background = theme.get_color("warning_tint" if status == "unparsed" else "grid")
            painter.fillRect(box.adjusted(1, 1, -1, -1), background)
        alignment = self.get_column_alignment(column_index)
        if alignment == ALIGN_LEFT:
            # Elide the end, since the start of a text cell is the more informative part.
            text = painter.fontMetrics().elidedText(
                text[:300], Qt.TextElideMode.ElideRight, text_box.width() - 8
            )
        paint_cell_text(painter, text_box, text, alignment, color_role)

    def _format_cell(self, source_row_index: int, column_index: int) -> FormattedCell:
        column_name = self.headers[column_index]
        if column_index not in self._column_arrays:
            self._column_arrays[column_index] = self.table.frame[column_name].array
        value = self._column_arrays[column_index][source_row_index]
        if pd.isna(value):
            unparsed_cells = self.table.unparsed_cells.get(column_name)
            raw_text = None if unparsed_cells is None else unparsed_cells.get(source_row_index)
            if raw_text is None:
                return FormattedCell("missing", "missing")
            return FormattedCell(str(raw_text), "unparsed")
        return FormattedCell(format_cell_value(value, 4 if self.is_rounded else None))


class DataTableView(PaintedTableView):
    """A view whose columns are sized to their header and first cells."""

    def __init__(self, table_model: DataTableModel, accessible_name: str) -> None:
        super().__init__(table_model, accessible_name)
        self.table_model = table_model
        self.setObjectName("cells")
        self.setHorizontalScrollMode(self.ScrollMode.ScrollPerPixel)
        self.horizontalHeader().setDefaultSectionSize(120)
        table_model.modelAboutToBeReset.connect(self._restore_column_order)
        table_model.modelReset.connect(self._autosize_columns)

    def move_column_first(self, column_name: str) -> None:
        """Display `column_name` directly after the leading columns, until the model is reset."""
        first_index = len(self.table_model.leading_headers)
        column_names = self.table_model.headers[first_index:]
        if column_name in column_names:
            column_index = first_index + column_names.index(column_name)
            self.horizontalHeader().moveSection(column_index, first_index)

    def _restore_column_order(self) -> None:
        header = self.horizontalHeader()
        first_index = len(self.table_model.leading_headers)
        if first_index < header.count():
            header.moveSection(first_index, header.logicalIndex(first_index))

    def _autosize_columns(self) -> None:
        model = self.table_model
        row_indices = range(min(model.row_count, MAX_AUTOSIZE_ROW_COUNT))
        for column_index, header in enumerate(model.headers[:MAX_AUTOSIZE_COLUMN_COUNT]):
            if column_index == 0:
                texts = [f"{len(model.table.frame):,}"]
                min_width = 0
            else:
                texts = [model.get_cell_text(row_index, column_index) for row_index in row_indices]
                min_width = 76
            metrics = self.fontMetrics()
            text_width = max(metrics.horizontalAdvance(text[:60]) for text in (header, *texts))
            self.setColumnWidth(column_index, min(max(text_width + 24, min_width), 240))
