"""Scanning of .xlsx XML for what calamine does not report."""

import posixpath
import re
import zipfile
from collections.abc import Iterator
from xml.etree import ElementTree

from regdesk.common.progress import report_progress
from regdesk.readers.limits import MAX_SHEET_CELL_COUNT, validate_sheet_extent
from regdesk.readers.worksheet_reader import SheetAnnotations

XLSX_WORKBOOK_ENTRY = "xl/workbook.xml"

_DIMENSION_PATTERN = re.compile(rb'<(?:\w+:)?dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')
_NONEMPTY_CELL_PATTERN = re.compile(rb' r="([A-Z]+)(\d+)"[^>/]*>')
_HIDDEN_ROW_PATTERN = re.compile(rb'row (?=[^>]*hidden="[1t])[^>]*?\br="(\d+)"')
# The formula's stored value is in the third group, unless it is absent or 0.
_FORMULA_PATTERN = re.compile(
    rb' r="([A-Z]+)(\d+)"([^>]*)><(?:\w+:)?f\b(?:[^>]*/>|[^<]*<[^>]*>)(?:<(?:\w+:)?v>([^<]*))?'
)
_CODE_FORMAT_PATTERN = re.compile(r"00+(?:-0+)*")


def validate_xlsx_extents(archive: zipfile.ZipFile) -> None:
    """Scan the cells if a declared dimension is large: it includes empty formatted cells."""
    for entry in archive.namelist():
        if not re.fullmatch(r"xl/worksheets/[^/]+\.xml", entry):
            continue
        last_column, last_row = b"A", 1
        for xml in _iterate_chunks(archive, entry):
            size = _DIMENSION_PATTERN.search(xml, 0, 1 << 16)
            if size and _parse_column_letters(size[1]) * int(size[2]) <= MAX_SHEET_CELL_COUNT:
                break
            if cells := _NONEMPTY_CELL_PATTERN.findall(xml):
                columns = {last_column, *(column for column, _ in cells)}
                last_column = max(columns, key=_parse_column_letters)
                last_row = max(last_row, int(cells[-1][1]))
            cell_count = _parse_column_letters(last_column) * last_row
            validate_sheet_extent(cell_count, last_column.decode(), last_row)


def read_xlsx_annotations(archive: zipfile.ZipFile, sheet_index: int) -> SheetAnnotations:
    workbook = _parse_entry(archive, XLSX_WORKBOOK_ENTRY)
    sheet_attributes = workbook.findall("{*}sheets/{*}sheet")[sheet_index].attrib
    sheet_id = next(value for name, value in sheet_attributes.items() if name.endswith("}id"))
    relationships = _parse_entry(archive, "xl/_rels/workbook.xml.rels")
    target = next(item.attrib["Target"] for item in relationships if item.get("Id") == sheet_id)
    code_formats = _read_code_formats(archive)
    code_pattern = re.compile(rb' r="([A-Z]+)(\d+)"[^>]*? s="(%b)"' % b"|".join(code_formats))
    # Libraries that cannot calculate store no value, or store 0 and request a full calculation.
    has_only_zeros = any(
        item.get("fullCalcOnLoad") in ("1", "true") for item in workbook.findall("{*}calcPr")
    )
    annotations, zero_cells = SheetAnnotations(), []
    for xml in _iterate_chunks(archive, posixpath.join("/xl", target).removeprefix("/")):
        if re.search(rb'hidden="[1t]', xml):
            annotations.hidden_lines.update(map(int, _HIDDEN_ROW_PATTERN.findall(xml)))
        for letters, line, style in code_pattern.findall(xml) if code_formats else ():
            annotations.code_formats[int(line)][_parse_column_letters(letters) - 1] = code_formats[
                style
            ]
        has_formulas = b"f>" in xml or b"<f " in xml
        for letters, line, attributes, value in (
            _FORMULA_PATTERN.findall(xml) if has_formulas else ()
        ):
            has_only_zeros &= value in (b"", b"0")
            if not value and b'"str"' not in attributes:
                annotations.uncalculated_cells[int(line)][_parse_column_letters(letters) - 1] = None
            elif has_only_zeros:
                zero_cells.append((int(line), _parse_column_letters(letters) - 1))
    for line, index in zero_cells if has_only_zeros else ():
        annotations.uncalculated_cells[line][index] = None
    return annotations


def _read_code_formats(archive: zipfile.ZipFile) -> dict[bytes, str]:
    """Return the number formats that pad with zeros, by style index."""
    if "xl/styles.xml" not in archive.namelist():
        return {}
    styles = _parse_entry(archive, "xl/styles.xml")
    formats = {
        item.get("numFmtId"): item.get("formatCode", "").replace("\\", "")
        for item in styles.findall("{*}numFmts/{*}numFmt")
    }
    return {
        b"%d" % index: number_format
        for index, style in enumerate(styles.findall("{*}cellXfs/{*}xf"))
        if _CODE_FORMAT_PATTERN.fullmatch(number_format := formats.get(style.get("numFmtId"), ""))
    }


def _parse_entry(archive: zipfile.ZipFile, entry: str) -> ElementTree.Element:
    return ElementTree.fromstring(archive.read(entry))


def _iterate_chunks(archive: zipfile.ZipFile, entry: str) -> Iterator[bytes]:
    """Yield the XML of a sheet in chunks that do not split a row."""
    remainder = b""
    with archive.open(entry) as content:
        while chunk := content.read(max(1 << 18, len(remainder))):
            report_progress()
            xml, _, remainder = (remainder + chunk).rpartition(b"row>")
            yield xml
    yield remainder


def _parse_column_letters(letters: bytes) -> int:
    """Return 1 for b"A" and 27 for b"AA"."""
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(letters[::-1]))
