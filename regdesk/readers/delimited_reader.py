"""Delimited text, from a file or the clipboard, as a source of rows."""

import operator
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import override

import msgspec
import numpy as np

from regdesk.common.concurrency import iterate_parallel_results
from regdesk.common.errors import UserError
from regdesk.common.formatting import format_count
from regdesk.common.notices import Notice
from regdesk.config.read_options import SEPARATORS_BY_NAME, ReadOptions
from regdesk.readers.dialect import detect_dialect
from regdesk.readers.layout_detection import TableLayout, detect_layout, read_leading_rows
from regdesk.readers.plain_numbers import plan_conversion
from regdesk.readers.raw_row import RawRow, is_total_label
from regdesk.readers.record_parser import RecordParser
from regdesk.readers.record_scanner import iterate_record_blocks, iterate_rows
from regdesk.readers.row_source import RowBlock, RowSource
from regdesk.readers.text_source import TextSource
from regdesk.table.table import SkippedRow

_MAX_TRAILING_ROW_COUNT = 200
# If every row has one of these inside a cell, it may be the real separator.
_SUSPECT_SEPARATORS = frozendict(
    {"semicolon": ";", "tab": "\t", "bar": "|", "tilde": "~", "caret": "^", "run of spaces": "  "}
)
_SINGLE_COLUMN_SUSPECTS = frozendict({"colon": ":", "hash": "#", "full-width comma": "，"})


class DelimitedSource(RowSource):
    converts_numbers = True

    def __init__(self, text: TextSource, options: ReadOptions) -> None:
        self._text = text
        self._requested_options = options
        self._dialect = detect_dialect(text.leading_text, options)
        leading_rows = read_leading_rows(iterate_rows(text, self._dialect), options.header_row)
        self.layout = detect_layout(leading_rows, options.header_row)
        self._describe_format()

    @override
    def iterate_blocks(self, is_verbatim: bool) -> Iterator[RowBlock]:
        layout = self.layout
        plan = {} if is_verbatim else plan_conversion(layout, self.options)
        parser = RecordParser(self._dialect, layout, plan)
        tasks = (
            partial(parser.parse_block, records)
            for records in iterate_record_blocks(self._text, self._dialect, layout.first_data_line)
        )
        ragged_rows: list[RawRow] = []
        last_data_line = short_count = 0
        # Once glibc has freed a block this large, it reuses the tasks' buffers instead of
        # returning them to the system. Mapping them for each task costs a fifth of the read time.
        np.empty(30 << 20, np.uint8)
        # The first block is parsed alone, because a preview needs no other.
        results = chain(map(operator.call, islice(tasks, 1)), iterate_parallel_results(tasks))
        for block, block_ragged_rows in results:
            ragged_rows += block_ragged_rows
            short_count += int(block.short_mask.sum())
            last_data_line = int(block.line_numbers.max(initial=last_data_line))
            if ragged_rows and (
                ragged_rows[0].line_number < last_data_line
                or len(ragged_rows) > _MAX_TRAILING_ROW_COUNT
            ):
                raise self._build_ragged_error(ragged_rows[0])
            if block.fraction_read == 1:
                if short_count == 1 and block.short_mask[-1:].any():
                    self._reject_truncated_row(block)
                notes = [self._classify_trailing_row(row, last_data_line) for row in ragged_rows]
                block, ragged_rows = replace(block, skipped_rows=block.skipped_rows + notes), []
            self._describe_format()
            yield block

    def _describe_format(self) -> None:
        """Set what depends on the encoding, which is unknown while every byte is ASCII."""
        encoding, separator = self._text.encoding, self._dialect.separator
        options = self._requested_options
        self.options = msgspec.structs.replace(options, encoding=encoding, separator=separator)
        names = {mark: f"{name}-separated" for name, mark in SEPARATORS_BY_NAME.items()}
        structure = (
            names.get(separator, f"separated by “{separator}”") if separator else "one column"
        )
        self.description = f"{encoding.upper()} text, {structure}"
        self.notices = [*self._text.notices, *self._dialect.notices]
        if options.separator is None:
            self.notices += _iterate_separator_warnings(self.layout)

    def _reject_truncated_row(self, block: RowBlock) -> None:
        """The only short row ends the file without a line feed, so its last value may be cut."""
        row = block.format_row(len(block.line_numbers) - 1)
        if (
            row.value_count
            and self._text.lacks_final_line_feed
            and not is_total_label(row.cells[0])
        ):
            raise self._build_ragged_error(replace(row, cells=row.cells[: row.trimmed_cell_count]))

    def _classify_trailing_row(self, row: RawRow, last_data_line: int) -> SkippedRow:
        first_cell = row.nonempty_cells[0]
        is_total = is_total_label(first_cell)
        is_note = row.line_number > last_data_line + 1 or not row.value_count or ":" in first_cell
        if not (last_data_line and "word" in row.cell_types[:2] and (is_total or is_note)):
            raise self._build_ragged_error(row)
        return row.to_skipped_row("totals" if is_total else "note")

    def _build_ragged_error(self, row: RawRow) -> UserError:
        expected_count = len(self.layout.raw_column_names)
        remedy = "Put quotes around any cell that holds the separator"
        if len(row.cells) <= expected_count:
            expected_count, remedy = self.layout.min_cell_count, "Complete or remove the line"
        reference = "the header has" if self.layout.header else "other lines have"
        return UserError(
            f"Line {row.line_number:,} has {format_count(len(row.cells), 'cell')}, but "
            f"{reference} {expected_count:,}. {remedy}, or set `separator` or `header_row`.",
            code="ragged_row",
            option_names=["separator", "header_row"],
            line_number=row.line_number,
            cell_count=len(row.cells),
            expected_count=expected_count,
            has_header=self.layout.header is not None,
        )


def _iterate_separator_warnings(layout: TableLayout) -> Iterator[Notice]:
    rows = [layout.header, *layout.sample_rows] if layout.header else layout.sample_rows
    suspects = _SUSPECT_SEPARATORS
    if all(row.cell_types == ["word"] for row in rows):
        suspects |= _SINGLE_COLUMN_SUSPECTS
    for name, separator in suspects.items():
        if all(separator in "".join(row.cells) for row in rows):
            remedy = "set the separator" if separator.isascii() else "replace them with commas"
            text = f"Every row has a {name} inside a cell. If that is wrong, {remedy}."
            yield Notice(
                text, True, code="separator_inside_cells", details={"separator": separator}
            )
