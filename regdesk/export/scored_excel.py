"""Scored rows as an Excel workbook with one sheet.

XlsxWriter generates everything but the rows. The rows are streamed as XML, which is several times
as fast, can be cancelled at any point, and needs no temporary copy of the data.
"""

import io
import math
import re
from collections.abc import Callable, Iterator
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import partial
from typing import Any, BinaryIO
from zipfile import ZIP_DEFLATED, ZipFile

from xlsxwriter import Workbook
from xlsxwriter.utility import xl_rowcol_to_cell

from regdesk.common.progress import report_progress
from regdesk.export.output_paths import create_content_detector
from regdesk.export.sheet_writer import (
    HEADER_STYLE,
    MAX_CELL_CHARACTER_COUNT,
    validate_excel_limits,
)
from regdesk.model.cell_arrays import list_cell_values
from regdesk.model.scored_rows import ScoredRows
from regdesk.readers import Cells

WORKSHEET_ENTRY_NAME = "xl/worksheets/sheet1.xml"
MAX_SIGNIFICANT_DIGIT_COUNT = 15  # Excel's precision
ZIP64_CELL_COUNT_THRESHOLD = 10_000_000
WIDTH_SAMPLE_ROW_COUNT = 100
CELLS_PER_BLOCK = 20_000  # few enough for prompt cancellation
EXCEL_EPOCH = datetime(1899, 12, 30)
MIN_SERIAL_DATE = datetime(1900, 3, 1)  # earlier serials are off by Excel's 29 February 1900

# Styles are numbered from 1 in order of first use: the header's, then one for each of these.
NUMBER_FORMATS = (
    "hh:mm:ss",
    "[h]:mm:ss",
    "yyyy-mm-dd",
    "yyyy-mm-dd hh:mm:ss",
    *("0." + "0" * count for count in range(1, MAX_SIGNIFICANT_DIGIT_COUNT + 1)),
)
HEADER_STYLE_INDEX = 1
TIME_STYLE_INDEX = 2
DURATION_STYLE_INDEX = 3
DATE_STYLE_INDEX = 4
DATETIME_STYLE_INDEX = 5  # the style for n decimals has this index plus n

_XML_SPECIAL_PATTERN = re.compile(
    r"[&<>\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)"
)
_XML_ENTITIES = frozendict({"&": "&amp;", "<": "&lt;", ">": "&gt;"})

# Only this module writes such a header: saving in a spreadsheet program rewrites it.
is_scored_workbook = create_content_detector(
    rb'.*?<sheetData><row>(?:(?!</row>).)*"preserve">flags(?:_\d+)?</t></is></c></row>',
    WORKSHEET_ENTRY_NAME,
)


def write_scored_excel(rows: ScoredRows, stream: BinaryIO) -> None:
    # The sheet starts with its size, and Excel's row limit bounds what is held until then.
    batches, row_count, column_count = [], 1, len(rows.header_cells)
    for columns in rows.batches:
        batches.append(columns)
        row_count += len(columns[0])
        validate_excel_limits(row_count, column_count)
    with (
        ZipFile(_build_template(rows.header_cells, batches[0])) as template,
        ZipFile(stream, "w", ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        for name in template.namelist():
            if name != WORKSHEET_ENTRY_NAME:
                archive.writestr(name, template.read(name))
        prefix, _, suffix = re.split("</?sheetData>", template.read(WORKSHEET_ENTRY_NAME).decode())
        last_cell = xl_rowcol_to_cell(row_count - 1, column_count - 1)
        prefix = re.sub("<dimension [^>]*>", f'<dimension ref="A1:{last_cell}"/>', prefix)
        needs_zip64 = row_count * column_count > ZIP64_CELL_COUNT_THRESHOLD
        with archive.open(WORKSHEET_ENTRY_NAME, "w", force_zip64=needs_zip64) as entry:
            entry.write(f"{prefix}<sheetData>".encode())
            for written_row_count, xml in _generate_row_blocks(rows, batches):
                report_progress(written_row_count / row_count)
                entry.write(xml.encode())
            entry.write(f"</sheetData>{suffix}".encode())


def _build_template(header_cells: list[str], columns: list[Cells]) -> io.BytesIO:
    """Return a workbook with widths that fit `columns`, and a blank cell in each style."""
    stream = io.BytesIO()
    with Workbook(stream, {"in_memory": True}) as workbook:
        worksheet = workbook.add_worksheet("Predictions")
        worksheet.freeze_panes(1, 0)
        for index, (name, cells) in enumerate(zip(header_cells, columns, strict=True)):
            report_progress()
            sample = list_cell_values(cells[:WIDTH_SAMPLE_ROW_COUNT])
            max_length = max(len(str(value)) for value in [name, *sample])
            worksheet.set_column(index, index, min(50, max(10, 1.1 * max_length + 2)))
        styles = [HEADER_STYLE, *({"num_format": code} for code in NUMBER_FORMATS)]
        for index, style in enumerate(styles):
            worksheet.write_blank(index, 0, None, workbook.add_format(style))
    return stream


def _generate_row_blocks(rows: ScoredRows, batches: list[list[Cells]]) -> Iterator[tuple[int, str]]:
    """Yield the XML of each block of rows, after the number of rows that precede it."""
    header = (_format_text_cell(name, f' s="{HEADER_STYLE_INDEX}"') for name in rows.header_cells)
    yield 0, f"<row>{''.join(header)}</row>"
    formatters = [_select_formatter(rows, index) for index in range(len(rows.header_cells))]
    block_row_count, row_count = max(1, CELLS_PER_BLOCK // len(formatters)), 1
    for columns in batches:
        for start in range(0, len(columns[0]), block_row_count):
            xml_columns = [
                map(format_cell, list_cell_values(cells[start : start + block_row_count]))
                for format_cell, cells in zip(formatters, columns, strict=True)
            ]
            xml_rows = list(map("".join, zip(*xml_columns, strict=True)))
            yield row_count, f"<row>{'</row><row>'.join(xml_rows)}</row>"
            row_count += len(xml_rows)


def _select_formatter(rows: ScoredRows, column_index: int) -> Callable[[Any], str]:
    if rows.separator is None or column_index >= rows.input_column_count:
        return _format_value_cell
    digits = rf"[1-9][0-9]{{0,{MAX_SIGNIFICANT_DIGIT_COUNT - 1}}}"
    if column_index in rows.label_column_indices:  # as a number, the level 1.10 would be 1.1
        return partial(_format_typed_cell, re.compile(f"0|-?{digits}"), "")
    decimal_mark = rows.number_decimal_marks.get(column_index, rows.decimal_mark)
    group_mark = "." if decimal_mark == "," else ","
    if column_index in rows.number_decimal_marks:  # as text, 1.250 would be ambiguous again
        digits += rf"|[1-9][0-9]{{0,2}}(?:[{group_mark}][0-9]{{3}}){{1,4}}"
    pattern = re.compile(rf"-?(?:0|{digits})(?:[{decimal_mark}]([0-9]{{1,20}}))?")
    return partial(_format_typed_cell, pattern, group_mark)


def _format_typed_cell(number_pattern: re.Pattern[str], group_mark: str, text: str) -> str:
    """Convert numeric text to a number with as many decimals. Text like "007" stays text."""
    if not (match := number_pattern.fullmatch(text)):
        return _format_text_cell(text) if text else "<c/>"
    style = ""
    if match.lastindex:
        decimal_count = min(len(match[1]), MAX_SIGNIFICANT_DIGIT_COUNT)
        style = f' s="{DATETIME_STYLE_INDEX + decimal_count}"'
    return f"<c{style}><v>{text.replace(group_mark, '').replace(',', '.')}</v></c>"


def _format_value_cell(value: object) -> str:
    if isinstance(value, float):
        return f"<c><v>{float(value)!r}</v></c>" if math.isfinite(value) else "<c/>"
    if isinstance(value, bool):
        return f'<c t="b"><v>{value:d}</v></c>'
    if isinstance(value, int | Decimal):
        # Excel would round a longer identifier or amount, so that is stored as text.
        if len(Decimal(value).as_tuple().digits) <= MAX_SIGNIFICANT_DIGIT_COUNT:
            return f"<c><v>{value}</v></c>"
    elif isinstance(value, time):
        elapsed = datetime.combine(EXCEL_EPOCH, value, None) - EXCEL_EPOCH
        return _format_elapsed_cell(elapsed, TIME_STYLE_INDEX)
    elif isinstance(value, timedelta):
        return _format_elapsed_cell(value, DURATION_STYLE_INDEX)
    elif isinstance(value, date):
        timestamp = datetime.fromisoformat(value.isoformat()).replace(tzinfo=None)
        if timestamp >= MIN_SERIAL_DATE:
            style_index = DATETIME_STYLE_INDEX if isinstance(value, datetime) else DATE_STYLE_INDEX
            return _format_elapsed_cell(timestamp - EXCEL_EPOCH, style_index)
    return _format_text_cell(text) if value is not None and (text := str(value)) else "<c/>"


def _format_elapsed_cell(elapsed: timedelta, style_index: int) -> str:
    return f'<c s="{style_index}"><v>{elapsed / timedelta(days=1)!r}</v></c>'


def _format_text_cell(text: str, attributes: str = "") -> str:
    if len(text) > MAX_CELL_CHARACTER_COUNT:
        validate_excel_limits(character_count=len(text))
    escaped_text = _XML_SPECIAL_PATTERN.sub(_escape_character, text)
    return f'<c{attributes} t="inlineStr"><is><t xml:space="preserve">{escaped_text}</t></is></c>'


def _escape_character(match: re.Match[str]) -> str:
    """Return an XML entity, or the format's _xHHHH_ escape for a character that XML forbids."""
    return _XML_ENTITIES.get(match[0]) or f"_x{ord(match[0]):04X}_"
