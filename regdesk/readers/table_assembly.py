"""Conversion of a `RowSource` to a typed `Table`, with notices about how it was read."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import msgspec
import numpy as np
import pyarrow as pa

from regdesk.common.errors import UserError
from regdesk.common.formatting import format_count, format_list
from regdesk.common.notices import Notice
from regdesk.common.progress import track_stage
from regdesk.config.read_options import DATE_ORDER_LABELS, ReadOptions
from regdesk.readers.column_naming import apply_column_renames, build_name_notices
from regdesk.readers.convention_inference import parse_columns
from regdesk.readers.footer_detection import skip_non_data_rows
from regdesk.readers.layout_detection import build_no_data_error
from regdesk.readers.number_parser import NumberCells, parse_numbers
from regdesk.readers.raw_column import RawColumn
from regdesk.readers.row_source import RowBlock, RowSource, concatenate_blocks
from regdesk.readers.type_inference import is_mostly_numeric
from regdesk.table.table import SkippedRow, Table


def assemble_table(source: RowSource, preview_row_count: int | None) -> Table:
    """Read all of `source`, or stop after the block that reaches `preview_row_count` rows."""
    layout = source.layout
    apply_column_renames(layout.column_names, source.options)  # rejects duplicates before reading
    indices = range(len(layout.column_names))
    block = concatenate_blocks(source.iterate_blocks(False), indices, preview_row_count)
    if not len(block.line_numbers):
        raise build_no_data_error(layout.first_data_line - 1)
    for pool in (pa.default_memory_pool(), pa.system_memory_pool()):
        pool.release_unused()  # other threads cannot reuse what the parsers have freed
    if source.converts_numbers:
        _restore_spellings(block, source, preview_row_count)
    block, footer_notices = skip_non_data_rows(block, source)
    raw_columns = {
        name: column
        for name, raw_name, column in zip(
            layout.column_names, layout.raw_column_names, block.columns, strict=True
        )
        if raw_name or not column.find_empty_cells().all()
    }
    table = parse_columns(raw_columns, source.options, block.line_numbers)
    skipped_rows = sorted(layout.skipped_rows + block.skipped_rows, key=lambda row: row.line_number)
    header_row = layout.header.line_number if layout.header else 0
    options = msgspec.structs.replace(table.options, header_row=header_row)
    names = [options.rename.get(name, name) for name in layout.column_names]
    units = {names[i]: unit for i, unit in layout.units.items() if i < len(names)}
    number_names = table.frame.select_dtypes("number") if units else ()
    return replace(
        table,
        units={name: units[name] for name in units if name in number_names} | table.units,
        options=options,
        notices=(
            *source.notices,
            *layout.notices,
            *build_name_notices(layout.raw_column_names, layout.column_names, options),
            *footer_notices,
            *_iterate_second_table_notices(table),
            *iterate_short_row_notices(block.line_numbers[block.short_mask].tolist()),
            *_iterate_skipped_row_notices(skipped_rows),
            *table.notices,
        ),
        description=_build_description(source.description, options),
        sheets=source.sheet_names,
        skipped_rows=tuple(skipped_rows),
    )


def iterate_short_row_notices(line_numbers: Sequence[int]) -> Iterator[Notice]:
    if line_numbers:
        yield Notice(
            f"{format_count(len(line_numbers), 'row')} had fewer cells than the header, the first "
            f"on line {line_numbers[0]:,}. Their last columns were read as missing.",
            is_warning=True,
            code="short_rows",
            details={"row_count": len(line_numbers), "line_number": line_numbers[0]},
        )


def _restore_spellings(block: RowBlock, source: RowSource, preview_row_count: int | None) -> None:
    """Reread each column whose texts show that it was wrong to convert some of its blocks."""
    indices = [
        index
        for index, column in enumerate(block.columns)
        if column.numbers is not None and column.texts is not None and _needs_spellings(column)
    ]
    if not indices:
        return
    with track_stage("Reading again"):
        verbatim_block = concatenate_blocks(source.iterate_blocks(True), indices, preview_row_count)
    if not np.array_equal(verbatim_block.line_numbers, block.line_numbers):
        text = "The file changed while it was being read. Open it again."
        raise UserError(text, code="file_changed_during_read")
    for index, column in zip(indices, verbatim_block.columns, strict=True):
        block.columns[index] = column


def _needs_spellings(column: RawColumn) -> bool:
    literals = NumberCells(column.get_texts().drop_null()).count_literals()
    if any(
        item.may_be_code or (column.decimal_mark and column.decimal_mark not in item.templates)
        for item in literals
    ):
        return True
    numbers = parse_numbers(column)
    is_uncertain = numbers.is_code_like or numbers.unit or numbers.ambiguous_example
    return bool(is_uncertain) or not is_mostly_numeric(column, numbers)


def _iterate_second_table_notices(table: Table) -> Iterator[Notice]:
    """Warn about a row that follows skipped lines and has text in every numeric column."""
    if not table.unparsed_cells or table.line_numbers is None:
        return
    indices = np.flatnonzero(np.diff(table.line_numbers[:-1]) > 1) + 1
    names = table.frame.select_dtypes("number").columns
    for name in names:
        indices = np.intersect1d(indices, list(table.unparsed_cells.get(name, {}).keys()))
    if len(names) and len(indices):
        line_number = table.get_line_number(int(indices[0]))
        text = (
            f"Line {line_number:,} looks like the header of a second table, whose rows were "
            "read as part of the first. Save each table in a file or on a sheet of its own."
        )
        yield Notice(text, True, code="second_table", details={"line_number": line_number})


def _iterate_skipped_row_notices(rows: Sequence[SkippedRow]) -> Iterator[Notice]:
    lines_by_reason = defaultdict(list)
    for row in rows:
        lines_by_reason[row.reason].append(row.line_number)
    summaries = [
        f"{format_count(len(lines), f'{reason} row')} "
        f"({'lines' if len(lines) > 1 else 'line'} {format_list(lines, 4)})"
        for reason, lines in lines_by_reason.items()
    ]
    if rows:
        text = f"Set aside {format_list(summaries, 8)}."
        yield Notice(text, code="rows_skipped", details={"lines_by_reason": dict(lines_by_reason)})


def _build_description(format_description: str, options: ReadOptions) -> str:
    header = f"header on line {options.header_row}" if options.header_row else "no header"
    parts = [format_description, header]
    if options.decimal:
        parts.append("decimal comma" if options.decimal == "," else "decimal point")
    if options.date_order:
        parts.append(f"dates {DATE_ORDER_LABELS[options.date_order]}")
    return ", ".join(parts)
