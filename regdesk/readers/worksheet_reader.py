"""One worksheet, or one HTML table, as a source of rows."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import batched, islice
from typing import Any, override

import msgspec
import numpy as np

from regdesk.common.formatting import format_count, format_list
from regdesk.common.notices import Notice, OptionChange
from regdesk.common.progress import report_progress
from regdesk.config.read_options import ReadOptions
from regdesk.readers.layout_detection import detect_layout, read_leading_rows
from regdesk.readers.limits import validate_table_size
from regdesk.readers.raw_column import RawColumn, format_cell_value
from regdesk.readers.raw_row import RawRow
from regdesk.readers.row_source import RowBlock, RowSource

type Line = tuple[int, list[Any]]  # the line number and the cell values
type LineCells[T] = defaultdict[int, dict[int, T]]  # by line number, then by column index

_BATCH_CELL_COUNT = 50_000


@dataclass
class SheetAnnotations:
    """What a sheet shows besides its stored values."""

    hidden_lines: set[int] = field(default_factory=set)
    merge_heights: LineCells[int] = field(default_factory=lambda: defaultdict(dict))
    code_formats: LineCells[str] = field(default_factory=lambda: defaultdict(dict))  # as "00000"
    uncalculated_cells: LineCells[None] = field(default_factory=lambda: defaultdict(dict))


@dataclass(frozen=True)
class Sheet:
    iterate_values: Callable[[], Iterable[list[Any]]]  # from line 1, and all of one width
    line_count: int
    column_offset: int = 0  # the number of columns to the left of the values
    annotations: SheetAnnotations = field(default_factory=SheetAnnotations)

    def read_leading_rows(self, header_row: int | None) -> list[RawRow]:
        lines = enumerate(self.iterate_values(), 1)
        return read_leading_rows((_build_raw_row(*line) for line in lines), header_row)

    def iterate_lines(self, first_line: int) -> Iterator[Line]:
        """Yield the lines from `first_line` as they are shown, with merged cells filled down."""
        annotations, offset = self.annotations, self.column_offset
        merged_values: LineCells[object] = defaultdict(dict)
        for line_number, values in islice(
            enumerate(self.iterate_values(), 1), first_line - 1, None
        ):
            changes = merged_values.pop(line_number, {})
            changes |= annotations.uncalculated_cells.get(line_number, {})
            cells = (
                dict(enumerate(values, offset)) if line_number in annotations.code_formats else {}
            )
            for index, number_format in annotations.code_formats.get(line_number, {}).items():
                changes[index] = _format_code(cells.get(index), number_format)
            for index, value in changes.items():
                if 0 <= index - offset < len(values):
                    values[index - offset] = "" if value is None else value
            for index, height in annotations.merge_heights.get(line_number, {}).items():
                for line in range(line_number + 1, min(line_number + height, self.line_count + 1)):
                    merged_values[line] |= zip([index], values[index - offset :], strict=False)
            yield line_number, values


class SheetSource(RowSource):
    def __init__(self, sheet: Sheet, options: ReadOptions, description: str) -> None:
        self._sheet = sheet
        self.options = msgspec.structs.replace(options, separator=None)
        self.description = description
        self.layout = detect_layout(sheet.read_leading_rows(options.header_row), options.header_row)
        validate_table_size(sheet.line_count, len(self.layout.raw_column_names))
        self.notices = list(self._iterate_notices())

    @override
    def iterate_blocks(self, is_verbatim: bool) -> Iterator[RowBlock]:
        width, line_count = len(self.layout.raw_column_names), self._sheet.line_count
        hidden_lines = self._sheet.annotations.hidden_lines if self.options.skip_hidden_rows else ()
        lines = self._sheet.iterate_lines(self.layout.first_data_line)
        batch_size = line_count if is_verbatim else max(20, _BATCH_CELL_COUNT // width)
        for batch in batched(lines, batch_size, strict=False):
            data_rows, line_numbers, skipped_rows = [], [], []
            for line_number, values in batch:
                reason = "hidden" if line_number in hidden_lines else None
                if not reason and float not in map(type, values):  # a row with a number is data
                    reason = _build_raw_row(line_number, values).find_skip_reason(
                        self.layout.header
                    )
                if reason:
                    skipped_rows.append(_build_raw_row(line_number, values).to_skipped_row(reason))
                else:
                    data_rows.append(values)
                    line_numbers.append(line_number)
            report_progress()
            stored_values = np.array(data_rows, object).reshape(-1, width)
            yield RowBlock(
                [RawColumn.from_values(values.tolist()) for values in stored_values.T],
                np.array(line_numbers, np.int64),
                np.zeros(len(line_numbers), bool),
                batch[-1][0] / line_count,
                skipped_rows,
                stored_values if is_verbatim else None,
            )

    def _iterate_notices(self) -> Iterator[Notice]:
        annotations = self._sheet.annotations
        data_lines = range(self.layout.first_data_line, self._sheet.line_count + 1)
        hidden_lines = sorted(filter(data_lines.__contains__, annotations.hidden_lines))
        if hidden_lines and not self.options.skip_hidden_rows:
            yield Notice(
                f"{format_count(len(hidden_lines), 'hidden row')} of the sheet, from line "
                f"{hidden_lines[0]:,}, {'are' if len(hidden_lines) > 1 else 'is'} included.",
                is_warning=True,
                code="hidden_rows",
                details={"row_count": len(hidden_lines), "line_number": hidden_lines[0]},
                undo=OptionChange("Leave them out", frozendict(skip_hidden_rows=True)),
            )
        indices = {index for cells in annotations.uncalculated_cells.values() for index in cells}
        all_names = enumerate(self.layout.column_names, self._sheet.column_offset)
        if names := tuple(name for index, name in all_names if index in indices):
            text = (
                f"{format_list(names)}: the formulas were never calculated, so they are missing. "
                "Open the workbook in a spreadsheet program, recalculate it and save it."
            )
            yield Notice(text, True, names, code="uncalculated_formulas")


def _build_raw_row(line_number: int, values: list[Any]) -> RawRow:
    return RawRow(line_number, tuple(format_cell_value(value).strip() for value in values))


def _format_code(value: object, number_format: str) -> object:
    """Return an integer as `number_format` shows it, such as "00501" for "00000"."""
    width = number_format.count("0")
    if not (isinstance(value, float) and value.is_integer() and 0 <= value < 10**width):
        return value
    return number_format.replace("0", "{}").format(*f"{value:0{width}.0f}")
