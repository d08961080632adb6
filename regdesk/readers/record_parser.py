"""Parsing of one block of records with Arrow, and selection of its data rows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from regdesk.config.read_options import DecimalMark
from regdesk.readers.dialect import CsvDialect
from regdesk.readers.layout_detection import TableLayout
from regdesk.readers.missing_markers import MISSING_MARKERS
from regdesk.readers.plain_numbers import ConversionPlan, convert_plain_columns
from regdesk.readers.raw_column import BooleanMask, RawColumn, convert_mask
from regdesk.readers.raw_row import (
    FOOTNOTE_PATTERN,
    HORIZONTAL_RULE_CHARACTERS,
    RawRow,
    is_footnote,
)
from regdesk.readers.record_scanner import RecordBlock
from regdesk.readers.row_source import RowBlock

_MAX_EXTRA_CELL_COUNT = 200  # a wider row is not padded, because every row would be padded as far
_FILLER_CHARACTERS = HORIZONTAL_RULE_CHARACTERS + "`\xa0\u3000\n"


class ParsedRecords(NamedTuple):
    block: RowBlock
    ragged_rows: list[RawRow]  # valid only as notes below the data


class RecordParser:
    """Parses blocks on any thread, and in any order."""

    def __init__(self, dialect: CsvDialect, layout: TableLayout, plan: ConversionPlan) -> None:
        self._dialect, self._layout, self._plan = dialect, layout, plan
        self._column_count = len(layout.raw_column_names)
        self._mark: DecimalMark = "," if "," in plan else "."
        # A header of numbers would be repeated unnoticed.
        self._is_regular = self._mark in plan and not (layout.header and layout.header.value_count)

    def parse_block(self, records: RecordBlock) -> ParsedRecords:
        if self._is_regular and (block := self._parse_regular_block(records)):
            return ParsedRecords(block, [])
        self._is_regular = False  # a failed attempt takes nearly as long as the parse below
        return self._parse_irregular_block(records)

    def _parse_regular_block(self, records: RecordBlock) -> RowBlock | None:
        """Let Arrow convert the fractional columns. Return None unless every row is plain data."""
        indices = self._plan[self._mark]
        convert_options = pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(map(str, indices), pa.float64()),
            null_values=MISSING_MARKERS,
            decimal_point=self._mark,
        )
        try:
            arrays = self._read_csv(records, self._column_count, convert_options).columns
        except pa.ArrowInvalid:
            return None
        null_masks = (convert_mask(arrays[index].is_null()) for index in indices)
        if all(arrays[index].null_count for index in indices) and np.all([*null_masks], 0).any():
            return None  # the row may be blank
        other_plan = {mark: self._plan[mark] for mark in self._plan if mark != self._mark}
        columns = convert_plain_columns(arrays, other_plan)
        for index in indices:
            columns[index] = RawColumn(arrays[index].to_numpy(False), None, self._mark)
        is_short = np.zeros(len(records.line_numbers), bool)
        return RowBlock(columns, records.line_numbers, is_short, records.fraction_read)

    def _parse_irregular_block(self, records: RecordBlock) -> ParsedRecords:
        layout = self._layout
        cells, ragged_rows = self._parse_texts(
            records, max(self._column_count, layout.profile.column_count)
        )
        oversized_lines = [row.line_number for row in ragged_rows]
        line_numbers = np.setdiff1d(records.line_numbers, oversized_lines, assume_unique=True)
        is_short = convert_mask(cells[layout.min_cell_count - 1].is_null())
        # Between spaces, or without a header, nothing shows which of a row's cells are omitted.
        is_ragged = is_short & (self._dialect.separator == " " or not layout.header)
        for column in cells.columns[self._column_count :]:
            is_ragged |= convert_mask(pc.not_equal(pc.utf8_trim_whitespace(column), ""))

        is_data, skipped_rows = ~is_ragged, []
        indices = np.flatnonzero(is_ragged | _find_possible_skipped_rows(cells, layout, is_short))
        columns = (
            [column.to_pylist() for column in cells.take(indices).columns] if len(indices) else []
        )
        for index, *texts in zip(indices.tolist(), *columns, strict=True):
            row_cells = tuple(text.strip() for text in texts if text is not None)
            row = RawRow(int(line_numbers[index]), row_cells)
            reason = row.find_skip_reason(layout.header)
            if not reason and is_footnote(first_cell := row.nonempty_cells[0]):
                is_prose = first_cell[0] == "#" or "number" not in row.cell_types[1:]
                reason = "note" if is_ragged[index] or (is_short[index] and is_prose) else None
            if reason:
                is_data[index] = False
                skipped_rows.append(row.to_skipped_row(reason))
            elif is_ragged[index]:
                ragged_rows.append(row)
        arrays = (cells if is_data.all() else cells.filter(is_data)).columns[: self._column_count]
        block = RowBlock(
            convert_plain_columns(arrays, self._plan),
            line_numbers[is_data],
            is_short[is_data],
            records.fraction_read,
            skipped_rows,
        )
        return ParsedRecords(block, sorted(ragged_rows, key=lambda row: row.line_number))

    def _parse_texts(self, records: RecordBlock, width: int) -> tuple[pa.RecordBatch, list[RawRow]]:
        """Return the cells, with null for each omitted one, and the rows that are far too wide."""
        wide_rows = []

        def skip_row(row: pyarrow.csv.InvalidRow) -> str:
            line_number = int(records.line_numbers[row.number - 1])
            wide_rows.append(RawRow(line_number, ("0",) * row.actual_columns))
            return "skip"

        cells = self._read_csv(records, width, pyarrow.csv.ConvertOptions(), skip_row)
        max_width = self._column_count + _MAX_EXTRA_CELL_COUNT
        widths = [len(row.cells) for row in wide_rows if len(row.cells) <= max_width]
        return self._parse_texts(records, max(widths)) if widths else (cells, wide_rows)

    def _read_csv(
        self,
        records: RecordBlock,
        width: int,
        convert_options: pyarrow.csv.ConvertOptions,
        skip_row: Callable[[pyarrow.csv.InvalidRow], str] | None = None,
    ) -> pa.RecordBatch:
        """Without `skip_row`, a row of another width raises `ArrowInvalid`."""
        read_options = pyarrow.csv.ReadOptions(
            use_threads=False, block_size=len(records.content) + 1
        )
        read_options.column_names = list(map(str, range(width)))
        convert_options.check_utf8, convert_options.default_column_type = False, pa.string()
        parse_options = pyarrow.csv.ParseOptions(
            delimiter=self._dialect.delimiter,
            quote_char=self._dialect.quote_character,
            newlines_in_values=True,
            ignore_empty_lines=False,
            pad_short_rows=bool(skip_row),
            invalid_row_handler=skip_row,
        )
        stream = pa.BufferReader(records.content)
        table = pyarrow.csv.read_csv(stream, read_options, parse_options, convert_options)
        batches = table.combine_chunks().to_batches()
        return batches[0] if batches else pa.RecordBatch.from_pylist([], table.schema)


def _find_possible_skipped_rows(
    cells: pa.RecordBatch, layout: TableLayout, is_short: BooleanMask
) -> BooleanMask:
    """Return a mask of every blank row, rule, repeated header and short note, and of few others."""
    is_candidate = np.zeros(len(cells), bool)
    indices = np.arange(len(cells))
    for column_index in range(cells.num_columns):
        texts = pc.utf8_ltrim(cells[column_index].take(indices), _FILLER_CHARACTERS)
        indices = indices[~convert_mask(pc.not_equal(texts, ""))]
        if not len(indices):
            break
    is_candidate[indices] = True
    if header := layout.header:
        name = header.nonempty_cells[0]
        texts = pc.utf8_trim_whitespace(cells[header.cells.index(name)])
        is_candidate |= convert_mask(pc.equal(texts, name))
    if is_short.any():
        is_candidate |= is_short & convert_mask(
            pc.match_substring_regex(cells[0], FOOTNOTE_PATTERN)
        )
    return is_candidate
