"""Styles for exported workbooks, and a writer that never interprets text as a formula."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from xlsxwriter import Workbook

from regdesk.common.errors import UserError
from regdesk.common.progress import report_progress

type CellStyle = dict[str, Any]
type SheetCellValue = str | float | ExcelFormula | None

MAX_EXCEL_ROW_COUNT = 1_048_576
MAX_EXCEL_COLUMN_COUNT = 16_384
MAX_CELL_CHARACTER_COUNT = 32_767
MAX_ROW_HEIGHT_POINTS = 409
A4_PAPER_INDEX = 9

ACCENT_COLOR = "#1F4E79"
HIGHLIGHT_COLOR = "#EAF1F8"
MUTED_COLOR = "#666666"
BORDER_COLOR = "#D0D7DE"
WARNING_COLOR = "#B3261E"

TITLE_STYLE: CellStyle = {"bold": True, "font_size": 16, "font_color": ACCENT_COLOR}
NOTE_STYLE: CellStyle = {"font_color": MUTED_COLOR, "text_wrap": True}
WARNING_STYLE: CellStyle = {"font_color": WARNING_COLOR, "bold": True, "text_wrap": True}
HEADER_STYLE: CellStyle = {"bold": True, "font_color": "white", "bg_color": ACCENT_COLOR}
BODY_CELL_STYLE: CellStyle = {"bottom": 1, "bottom_color": BORDER_COLOR}
RIGHT_ALIGNED_STYLE: CellStyle = {"align": "right"}
INDENTED_STYLE: CellStyle = {"align": "left", "indent": 1}


class ExcelFormula(NamedTuple):
    text: str
    cached_value: float | str  # for viewers that do not calculate, such as Protected View


def validate_excel_limits(
    row_count: int = 0, column_count: int = 0, character_count: int = 0
) -> None:
    for unit, count, max_count in (
        ("rows", row_count, MAX_EXCEL_ROW_COUNT),
        ("columns", column_count, MAX_EXCEL_COLUMN_COUNT),
        ("characters in one cell", character_count, MAX_CELL_CHARACTER_COUNT),
    ):
        if count > max_count:
            raise UserError(
                f"The workbook needs {count:,} {unit}, and Excel's limit is {max_count:,}. "
                "Save in another format.",
                code="excel_limit_exceeded",
                unit=unit,
                count=count,
                max_count=max_count,
            )


class SheetWriter:
    """Appends rows to a new worksheet. Row numbers count from 1."""

    def __init__(self, workbook: Workbook, name: str, column_widths: Sequence[float]) -> None:
        self.workbook = workbook
        self.name = name
        self.column_widths = column_widths
        self.next_row_number = 1
        self._formats: dict[str, Any] = {}
        self.worksheet = workbook.add_worksheet(name)
        self.worksheet.hide_gridlines(2)
        self.worksheet.set_paper(A4_PAPER_INDEX)
        self.worksheet.fit_to_pages(1, 0)
        for index, width in enumerate(column_widths):
            self.worksheet.set_column(index, index, width)

    def write_row(
        self, values: Sequence[SheetCellValue], styles: Sequence[CellStyle], height: float = 18
    ) -> int:
        """Append a row and return its number. The last style applies to all remaining values."""
        report_progress()
        row_number = self.next_row_number
        validate_excel_limits(row_count=row_number)
        self.worksheet.set_row(row_number - 1, min(height, MAX_ROW_HEIGHT_POINTS))
        for index, value in enumerate(values):
            self._write_cell(index, value, styles[min(index, len(styles) - 1)])
        self.next_row_number += 1
        return row_number

    def write_title(self, text: str) -> None:
        self.write_row([text], [TITLE_STYLE], 30)

    def write_paragraph(self, text: str, style: CellStyle = NOTE_STYLE) -> None:
        """Append `text` in a cell that spans all columns."""
        row_index, last_column_index = self.next_row_number - 1, len(self.column_widths) - 1
        cell_format = self._get_format(style)
        self.worksheet.merge_range(row_index, 0, row_index, last_column_index, "", cell_format)
        # Excel does not fit a row's height to merged cells, so it is estimated.
        line_count = math.ceil(1.1 * len(text) / sum(self.column_widths))
        self.write_row([text], [style], 15 * line_count + 2)

    def write_blank_row(self) -> None:
        self.write_row([], [], 10)

    def write_table(
        self, header: Sequence[str], rows: Sequence[Sequence[SheetCellValue]], *styles: CellStyle
    ) -> None:
        """Append `header` and `rows`. Each style applies to a column, including its header."""
        self.write_row(header, [style | HEADER_STYLE for style in styles], 20)
        for row in rows:
            self.write_row(row, [BODY_CELL_STYLE | style for style in styles])

    def _get_format(self, style: CellStyle) -> Any:
        if (key := repr(style)) not in self._formats:
            self._formats[key] = self.workbook.add_format({"valign": "vcenter"} | style)
        return self._formats[key]

    def _write_cell(self, column_index: int, value: SheetCellValue, style: CellStyle) -> None:
        position = self.next_row_number - 1, column_index
        cell_format = self._get_format(style)
        if isinstance(value, ExcelFormula):
            formula = f"={value.text}"
            self.worksheet.write_formula(*position, formula, cell_format, value.cached_value)
        elif isinstance(value, str):
            validate_excel_limits(character_count=len(value))
            self.worksheet.write_string(*position, value, cell_format)
        elif value is None or not math.isfinite(value):
            self.worksheet.write_blank(*position, None, cell_format)
        else:
            self.worksheet.write_number(*position, value, cell_format)


def build_number_style(magnitude: float, significant_digit_count: int = 5) -> CellStyle:
    """Return a style with a number format for values of about `magnitude`."""
    if not math.isfinite(magnitude) or (magnitude and not 1e-4 <= abs(magnitude) < 1e12):
        return RIGHT_ALIGNED_STYLE | {"num_format": "0.000E+00"}
    decimal_count = significant_digit_count - 1 - math.floor(math.log10(abs(magnitude) or 1))
    decimals = "." + "0" * decimal_count if decimal_count > 0 else ""
    return RIGHT_ALIGNED_STYLE | {"num_format": f"#,##0{decimals}"}
