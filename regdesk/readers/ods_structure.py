"""Scanning of .ods XML for what calamine does not report."""

import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from regdesk.common.progress import report_progress
from regdesk.readers.limits import validate_sheet_extent
from regdesk.readers.worksheet_reader import SheetAnnotations

ODS_CONTENT_ENTRY = "content.xml"

_ROW_OR_SHEET_PATTERN = re.compile(rb"<table:table(?=(?:-row)?[\s>/])")
_CELL_PATTERN = re.compile(rb"<table:(?:covered-)?table-cell[^>]*")
_HIDDEN_ROW_PATTERN = re.compile(rb"""[^>]*visibility=["'](?:collapse|filter)""")


def validate_ods_extents(archive: zipfile.ZipFile) -> None:
    """Check the cell count of all sheets together, because calamine loads them all at once."""
    widths, cell_counts = Counter[int](), Counter[int]()
    for sheet_index, lines, xml in _iterate_filled_rows(archive):
        xml = xml[: xml.find(b">", xml.rfind(b"value-type="))]  # up to the last non-empty cell
        repeat_counts = re.findall(rb"""number-columns-repeated=["'](\d{1,18})""", xml)
        width = xml.count(b"<table:table-cell") + xml.count(b"<table:covered-table-cell")
        width = max(widths[sheet_index], width + sum(int(count) - 1 for count in repeat_counts))
        widths[sheet_index], cell_counts[sheet_index] = width, width * lines[-1]
        validate_sheet_extent(cell_counts.total(), f"{width:,}", lines[-1])


def read_ods_annotations(archive: zipfile.ZipFile, sheet_index: int) -> SheetAnnotations:
    annotations = SheetAnnotations()
    for row_sheet_index, lines, xml in _iterate_filled_rows(archive):
        if row_sheet_index != sheet_index:
            continue
        if _HIDDEN_ROW_PATTERN.match(xml):
            annotations.hidden_lines.update(lines)
        column_index = 0
        for cell in _CELL_PATTERN.findall(xml) if b"rows-spanned" in xml else ():
            annotations.merge_heights[lines[0]][column_index] = _parse_count(b"rows-spanned", cell)
            column_index += _parse_count(b"columns-repeated", cell)
    return annotations


def _iterate_filled_rows(archive: zipfile.ZipFile) -> Iterator[tuple[int, range, bytes]]:
    """Yield the sheet index, the lines and the XML of each row element that has a value."""
    sheet_index, line_number = -1, 1
    for xml in islice(_split_at_tags(archive), 1, None):
        if not xml.startswith(b"-row"):
            sheet_index, line_number = sheet_index + 1, 1
            continue
        lines = range(line_number, line_number + _parse_count(b"rows-repeated", xml))
        if lines and b"value-type=" in xml:
            yield sheet_index, lines, xml
        line_number = lines.stop


def _split_at_tags(archive: zipfile.ZipFile) -> Iterator[bytes]:
    """Yield the XML before the first sheet, then the XML after each `<table:table` prefix."""
    remainder = b""
    with archive.open(ODS_CONTENT_ENTRY) as content:
        while chunk := content.read(max(1 << 20, len(remainder))):
            report_progress()
            *fragments, remainder = _ROW_OR_SHEET_PATTERN.split(remainder + chunk)
            yield from fragments
    yield remainder


def _parse_count(attribute: bytes, xml: bytes) -> int:
    match = re.search(rb"""number-%b=["'](\d{1,18})""" % attribute, xml)
    return int(match[1]) if match else 1
