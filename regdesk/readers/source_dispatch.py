"""Entry points that open a file or pasted text and pass it to the reader of its format."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import msgspec

from regdesk.common.errors import UserError
from regdesk.common.progress import track_stage
from regdesk.config.read_options import (
    DEFAULT_READ_OPTIONS,
    FileSource,
    ReadOptions,
    list_source_paths,
)
from regdesk.readers import limits
from regdesk.readers.archives import UnpackedFile, describe_archive_member, unpack_file
from regdesk.readers.dataframe_reader import read_dataframe
from regdesk.readers.delimited_reader import DelimitedSource
from regdesk.readers.html_reader import open_html_table
from regdesk.readers.row_source import RowSource
from regdesk.readers.table_assembly import assemble_table
from regdesk.readers.table_concatenation import read_concatenated
from regdesk.readers.text_source import TextSource
from regdesk.readers.typed_formats import detect_typed_format
from regdesk.readers.workbook_reader import OLE_SIGNATURE, ZIP_SIGNATURE, open_workbook
from regdesk.table.table import Table

_UNSUPPORTED_FORMATS = (
    (b"\x1f\x8b", "gzip archive inside another archive", "Unpack it first."),
    (b"%PDF", "PDF document", "Save the table as CSV or .xlsx."),
)
_MARKUP_PATTERN = re.compile(
    r"\s*(?:<(?:\?xml|!doctype|!--|(?:html|head|meta|style|body|div|table|h\d)[\s>])"
    r'|\[?\s*\{\s*"|\[\s*\[)',
    re.IGNORECASE,
)


@dataclass(frozen=True)
class PastedText:
    """Text from the clipboard, as opposed to a file path."""

    text: str


def read_file(source: FileSource, options: ReadOptions = DEFAULT_READ_OPTIONS) -> Table:
    """Read a file, or several as one table. The content determines the format, not the suffix."""
    return _read_files(source, options, None)


def read_pasted_text(text: str, options: ReadOptions = DEFAULT_READ_OPTIONS) -> Table:
    return _read_pasted_text(text, options, None)


def read_preview(
    source: FileSource | PastedText,
    options: ReadOptions = DEFAULT_READ_OPTIONS,
    row_count: int = 100,
) -> Table:
    """Read the first `row_count` rows. Types and notices reflect only the start of `source`."""
    if isinstance(source, PastedText):
        table = _read_pasted_text(source.text, options, max(1, row_count))
    else:
        table = _read_files(source, options, max(1, row_count))
    unparsed_cells = {
        name: texts[texts.index < row_count] for name, texts in table.unparsed_cells.items()
    }
    return replace(
        table,
        frame=table.frame.head(row_count),
        line_numbers=None if table.line_numbers is None else table.line_numbers[:row_count],
        unparsed_cells={name: texts for name, texts in unparsed_cells.items() if len(texts)},
    )


@contextmanager
def open_table_file(path: Path, options: ReadOptions) -> Iterator[UnpackedFile]:
    """Yield the content of `path`, or the table in it if it is an archive, as a seekable stream."""
    with track_stage(f"Reading {path.name}"), _translate_os_errors(path), path.open("rb") as file:
        limits.validate_file_size(os.fstat(file.fileno()).st_size)
        stream = file if file.seekable() else io.BytesIO(file.read(limits.MAX_FILE_BYTES))
        with unpack_file(stream, path.name, options) as unpacked_file:
            yield unpacked_file


def open_row_source(file: UnpackedFile) -> RowSource:
    """Open a workbook, an HTML table or delimited text, which have untyped cells."""
    leading_bytes = file.stream.read(len(ZIP_SIGNATURE))
    file.stream.seek(0)
    if leading_bytes in (ZIP_SIGNATURE, OLE_SIGNATURE):
        return open_workbook(file.stream, file.options)
    for signature, format_name, remedy in _UNSUPPORTED_FORMATS:
        if leading_bytes.startswith(signature):
            message = f"“{file.name}” is a {format_name}. {remedy}"
            raise UserError(message, code="unsupported_file_format", format_name=format_name)
    _reject_sheet_option(file, "text file")
    return _open_text(TextSource(file.stream, file.options.encoding), file.options)


def _open_text(text: TextSource, options: ReadOptions) -> RowSource:
    open_source = open_html_table if _MARKUP_PATTERN.match(text.leading_text) else DelimitedSource
    return open_source(text, options)


def _read_files(source: FileSource, options: ReadOptions, preview_row_count: int | None) -> Table:
    read_path = partial(_read_path, preview_row_count=preview_row_count)
    paths = list_source_paths(source)
    if len(paths) == 1:
        return read_path(paths[0], options)
    return read_concatenated(paths, options, read_path)


def _read_path(path: Path, options: ReadOptions, preview_row_count: int | None) -> Table:
    # Recorded before reading, so that a change during the read is detected later.
    modified_time_ns = 0
    with suppress(OSError):  # opening the file reports the error
        modified_time_ns = path.stat().st_mtime_ns
    if preview_row_count and path.is_fifo():
        raise UserError(
            f"“{path}” must be read twice, and a pipe cannot be. Save it to a file first.",
            code="unseekable_input",
            path=path,
        )
    with open_table_file(path, options) as file:
        if typed_format := detect_typed_format(file.stream):
            _reject_sheet_option(file, typed_format.name)
            frame, notices = typed_format.read_frame(
                file.stream, path, file.options, preview_row_count
            )
            table = read_dataframe(frame, file.options)
            table = replace(table, notices=notices + table.notices, description=typed_format.name)
        else:
            table = assemble_table(open_row_source(file), preview_row_count)
    name = Path(path.name.removesuffix(".gz")).stem
    table = replace(table, name=name, path=path, modified_time_ns=modified_time_ns)
    return describe_archive_member(table, file) if file.member_names else table


def _reject_sheet_option(file: UnpackedFile, format_name: str) -> None:
    if (sheet := file.options.sheet) is not None:
        raise UserError(
            f"`sheet` is “{sheet}”, but “{file.name}” has no sheets: its format is {format_name}.",
            code="sheet_not_applicable",
            option_names=["sheet"],
            sheet=sheet,
        )


def _read_pasted_text(text: str, options: ReadOptions, preview_row_count: int | None) -> Table:
    options = msgspec.structs.replace(options, sheet=None)
    if options.separator is None and "\t" in text:
        options = msgspec.structs.replace(options, separator="\t")
    with track_stage("Reading the pasted cells"):
        source = _open_text(TextSource(io.BytesIO(text.encode(errors="replace")), "utf-8"), options)
        return replace(assemble_table(source, preview_row_count), name="Pasted cells")


@contextmanager
def _translate_os_errors(path: Path) -> Iterator[None]:
    """Convert `OSError` and `MemoryError` to a `UserError` that cites `path`."""
    try:
        yield
    except OSError as error:
        if isinstance(error, FileNotFoundError):
            code, message = "file_not_found", f"There is no file at “{path}”."
        elif path.is_dir():
            code, message = "path_is_directory", f"“{path}” is a directory. Choose a file in it."
        elif isinstance(error, PermissionError):
            code = "file_locked"
            message = (
                f"“{path.name}” is locked. Close it in any program that has it open, "
                "or check that you have permission to read it."
            )
        else:
            code, message = "read_failed", f"“{path}” could not be read: {error.strerror or error}."
        raise UserError(message, code=code, path=path) from None
    except MemoryError:
        raise UserError(
            f"There is not enough memory to read “{path.name}”. Close other programs, "
            "or save a sample of the rows and open that.",
            code="out_of_memory",
            path=path,
        ) from None
