"""Opening of an .xlsx, .xls or .ods workbook, and selection of its sheet."""

import io
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import replace
from typing import BinaryIO
from xml.etree.ElementTree import ParseError

import msgspec
import python_calamine as calamine

from regdesk.common.concurrency import run_cancellable
from regdesk.common.errors import UserError, build_not_found_error
from regdesk.common.notices import Notice
from regdesk.config.read_options import ReadOptions
from regdesk.readers import limits, ods_structure, xlsx_structure
from regdesk.readers.column_naming import format_quoted_names
from regdesk.readers.worksheet_reader import Sheet, SheetAnnotations, SheetSource

ZIP_SIGNATURE = b"PK\x03\x04"
OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"

_OPEN_ERRORS = (calamine.CalamineError, zipfile.BadZipFile, zlib.error, RuntimeError, ParseError)
_MIN_DATA_SHEET_ROW_COUNT = 10  # a sheet with this many numeric rows is not a cover page


def open_workbook(stream: BinaryIO, options: ReadOptions) -> SheetSource:
    content = stream.read()
    try:
        archive = zipfile.ZipFile(stream) if content.startswith(ZIP_SIGNATURE) else None
        if archive:
            _validate_archive_size(archive)
        workbook = _call_calamine(lambda: calamine.load_workbook(io.BytesIO(content)))
        if options.sheet:
            sheet = _load_sheet(workbook, _resolve_sheet_name(workbook, str(options.sheet)))
        else:
            sheet = _select_data_sheet(workbook)
        annotations = _read_annotations(archive, sheet, workbook.sheet_names.index(sheet.name))
    except _OPEN_ERRORS as error:
        raise _build_open_error(content, error) from None
    source = SheetSource(
        replace(_wrap_sheet(sheet), annotations=annotations),
        msgspec.structs.replace(options, sheet=sheet.name, encoding=None),
        f"sheet “{sheet.name}”",
    )
    source.sheet_names = tuple(workbook.sheet_names)
    names = tuple(name for name in source.sheet_names if name != sheet.name)
    if options.sheet is None and names:
        text = f"Read the sheet “{sheet.name}”. The workbook also has {format_quoted_names(names)}."
        details = {"sheet": sheet.name, "other_sheets": names}
        source.notices.append(Notice(text, code="sheet_selected", details=details))
    return source


def _validate_archive_size(archive: zipfile.ZipFile) -> None:
    entries = [entry for entry in archive.infolist() if entry.filename.endswith((".xml", ".bin"))]
    if (size_bytes := sum(entry.file_size for entry in entries)) > limits.MAX_WORKBOOK_BYTES:
        raise UserError(
            f"The workbook unpacks to {size_bytes / 1e9:.1f} GB, and RegDesk reads up to "
            f"{limits.MAX_WORKBOOK_BYTES / 1e9:g} GB. Save the sheet as CSV and open that.",
            code="workbook_too_large",
            size_bytes=size_bytes,
            limit=limits.MAX_WORKBOOK_BYTES,
        )
    xlsx_structure.validate_xlsx_extents(archive)
    if ods_structure.ODS_CONTENT_ENTRY in archive.namelist():
        ods_structure.validate_ods_extents(archive)


def _read_annotations(
    archive: zipfile.ZipFile | None, sheet: calamine.CalamineSheet, sheet_index: int
) -> SheetAnnotations:
    if archive and ods_structure.ODS_CONTENT_ENTRY in archive.namelist():
        return ods_structure.read_ods_annotations(archive, sheet_index)
    annotations = SheetAnnotations()
    if archive and xlsx_structure.XLSX_WORKBOOK_ENTRY in archive.namelist():
        annotations = xlsx_structure.read_xlsx_annotations(archive, sheet_index)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges:
        annotations.merge_heights[top + 1][left] = bottom - top + 1
    return annotations


def _wrap_sheet(sheet: calamine.CalamineSheet) -> Sheet:
    if sheet.start is None:
        return Sheet(list, 0)
    return Sheet(sheet.iter_rows, sheet.start[0] + sheet.height, sheet.start[1])


def _build_open_error(content: bytes, error: Exception) -> UserError:
    is_encrypted = "EncryptedPackage".encode("utf-16-le") in content
    # `zipfile` raises a plain `RuntimeError` for an encrypted entry, else a subclass of it.
    if is_encrypted or isinstance(error, calamine.PasswordError) or type(error) is RuntimeError:
        return UserError(
            "The workbook is protected by a password. Save a copy without one.",
            code="encrypted_workbook",
        )
    return UserError(
        f"This file is damaged, or is an archive or document and not a workbook ({error}). "
        "Unpack it, or save it again as .xlsx or CSV.",
        code="corrupt_workbook",
        reason=str(error),
    )


def _call_calamine[T](function: Callable[[], T]) -> T:
    """Run `function` cancellably, and convert a Rust panic to `CalamineError`."""

    def translate_panic() -> T:
        try:
            return function()
        except Exception:
            raise
        except BaseException as panic:  # a malformed file can cause one
            raise calamine.CalamineError(str(panic)) from None

    return run_cancellable(translate_panic)


def _load_sheet(workbook: calamine.CalamineWorkbook, name: str) -> calamine.CalamineSheet:
    try:
        return _call_calamine(lambda: workbook.get_sheet_by_name(name, load_merged_cells=True))
    except calamine.MergedCellsNotSupported:  # .ods
        return _call_calamine(lambda: workbook.get_sheet_by_name(name, load_merged_cells=False))


def _resolve_sheet_name(workbook: calamine.CalamineWorkbook, requested_name: str) -> str:
    for name in workbook.sheet_names:
        if name.strip().casefold() == requested_name.strip().casefold():
            return name
    raise build_not_found_error("sheet", requested_name, workbook.sheet_names)


def _select_data_sheet(workbook: calamine.CalamineWorkbook) -> calamine.CalamineSheet:
    """Return the first visible sheet with `_MIN_DATA_SHEET_ROW_COUNT` numeric rows, or the most."""
    worksheet_type, visible = calamine.SheetTypeEnum.WorkSheet, calamine.SheetVisibleEnum.Visible
    worksheets = [item for item in workbook.sheets_metadata if item.typ == worksheet_type]
    visible_worksheets = [item for item in worksheets if item.visible == visible]
    best_sheet, best_score = None, (0, 0)
    for metadata in visible_worksheets or worksheets:
        sheet = _load_sheet(workbook, metadata.name)
        rows = _wrap_sheet(sheet).read_leading_rows(None)
        numeric_row_count = sum(
            len(row.nonempty_cells) > 1 and "number" in row.cell_types for row in rows
        )
        if numeric_row_count >= _MIN_DATA_SHEET_ROW_COUNT:
            return sheet
        score = (numeric_row_count, sum(len(row.nonempty_cells) for row in rows))
        if score > best_score:
            best_sheet, best_score = sheet, score
    if best_sheet is None:
        raise UserError("There is no table to read: every sheet is empty.", code="empty_table")
    return best_sheet
