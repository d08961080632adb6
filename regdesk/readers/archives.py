"""Extraction of a table from a .gz or .zip archive, within the file size limit."""

import gzip
import lzma
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import PurePosixPath
from typing import IO, BinaryIO, NamedTuple

import msgspec

from regdesk.common.errors import UserError, build_not_found_error
from regdesk.common.formatting import format_list
from regdesk.common.notices import Notice
from regdesk.common.progress import report_progress
from regdesk.config.read_options import TABLE_SUFFIXES, ReadOptions
from regdesk.readers import limits
from regdesk.table.table import Table

GZIP_SIGNATURE = b"\x1f\x8b"
COPY_BLOCK_BYTES = 1 << 22
WORKBOOK_ENTRY_PREFIXES = ("xl/", "content.xml")  # .xlsx and .ods


class UnpackedFile(NamedTuple):
    """A seekable stream at offset 0.

    Attributes:
        options: The options for `stream`, without a `sheet` that has selected it.
        member_names: The tables of an archive that has several. `name` is one of them.
    """

    stream: BinaryIO
    name: str
    options: ReadOptions
    member_names: tuple[str, ...] = ()


@contextmanager
def unpack_file(stream: BinaryIO, name: str, options: ReadOptions) -> Iterator[UnpackedFile]:
    """Yield the table in the archive `stream`, or `stream` itself if it is not an archive."""
    is_gzip = stream.read(len(GZIP_SIGNATURE)) == GZIP_SIGNATURE
    members = [] if is_gzip else _list_table_members(stream, name)
    stream.seek(0)
    if not (is_gzip or members):
        yield UnpackedFile(stream, name, options)
        return
    with tempfile.TemporaryFile() as unpacked_stream:
        with _translate_archive_errors(name):
            if is_gzip:
                _copy_within_limit(gzip.GzipFile(fileobj=stream), unpacked_stream)
                unpacked = UnpackedFile(unpacked_stream, name.removesuffix(".gz"), options)
            else:
                unpacked = _extract_member(stream, members, options, unpacked_stream)
        unpacked_stream.seek(0)
        yield unpacked


def describe_archive_member(table: Table, file: UnpackedFile) -> Table:
    """Return `table` with the archive's other tables as its sheets, and a notice of the choice."""
    other_names = [name for name in file.member_names if name != file.name]
    notice = Notice(
        f"“{file.name}” was read, and not {format_list(other_names)}. To read another file of "
        "the archive, set it as the sheet.",
        is_warning=True,
        code="archive_member_selected",
        details={"member_name": file.name},
    )
    return replace(
        table,
        options=msgspec.structs.replace(table.options, sheet=file.name),
        notices=(notice, *table.notices),
        description=f"“{file.name}” in the archive, {table.description}",
        sheets=file.member_names,
    )


def _list_table_members(stream: BinaryIO, name: str) -> list[zipfile.ZipInfo]:
    """Return the files in a zip archive, largest first. A workbook has none."""
    stream.seek(0)
    if stream.read(2) != b"PK" or not zipfile.is_zipfile(stream):
        return []
    with _translate_archive_errors(name), zipfile.ZipFile(stream) as archive:
        if any(entry.startswith(WORKBOOK_ENTRY_PREFIXES) for entry in archive.namelist()):
            return []
        members = [
            member
            for member in archive.infolist()
            if PurePosixPath(member.filename).suffix.lower() in TABLE_SUFFIXES
            and not PurePosixPath(member.filename).name.startswith(".")  # macOS resource forks
        ]
    if not members:
        raise UserError(
            f"“{name}” holds no file that is named as a table, such as .csv or .xlsx. "
            "Unpack it, and open the table.",
            code="no_table_in_archive",
            file_name=name,
        )
    return sorted(members, key=lambda member: -member.file_size)


def _extract_member(
    stream: BinaryIO, members: list[zipfile.ZipInfo], options: ReadOptions, destination: BinaryIO
) -> UnpackedFile:
    """Extract the member that `options.sheet` names, or else the largest."""
    members_by_name = {member.filename: member for member in members}
    member, member_names = members[0], tuple(members_by_name) if len(members) > 1 else ()
    if options.sheet in members_by_name:
        member = members_by_name[options.sheet]
        options = msgspec.structs.replace(options, sheet=None)
    elif options.sheet and member_names:
        raise build_not_found_error("file", options.sheet, member_names)
    limits.validate_file_size(member.file_size)
    with zipfile.ZipFile(stream) as archive, archive.open(member) as member_stream:
        _copy_within_limit(member_stream, destination)
    return UnpackedFile(destination, member.filename, options, member_names)


def _copy_within_limit(source: IO[bytes] | gzip.GzipFile, destination: BinaryIO) -> None:
    while block := source.read(COPY_BLOCK_BYTES):
        report_progress()
        destination.write(block)
        limits.validate_file_size(destination.tell())


@contextmanager
def _translate_archive_errors(name: str) -> Iterator[None]:
    try:
        yield
    # `zipfile` raises `RuntimeError` for an encrypted member or an unknown compression method.
    except (
        gzip.BadGzipFile,
        zipfile.BadZipFile,
        zlib.error,
        lzma.LZMAError,
        EOFError,
        RuntimeError,
    ) as error:
        raise UserError(
            f"“{name}” is damaged or protected, and cannot be unpacked ({error}).",
            code="corrupt_archive",
            file_name=name,
            reason=str(error),
        ) from None
