"""The registry of file formats that store column names and types, and need no layout detection."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

import pyarrow as pa

from regdesk.config.read_options import ReadOptions
from regdesk.readers.arrow_reader import (
    ARROW_FILE_SIGNATURE,
    collect_batches,
    convert_arrow_table,
    open_arrow_batches,
    open_parquet_batches,
    translate_arrow_errors,
)
from regdesk.readers.statistical_reader import TypedFrame, read_statistical_file

MAX_SIGNATURE_BYTES = 64

type BatchOpener = Callable[[BinaryIO], pa.RecordBatchReader]


class TypedFormat(NamedTuple):
    """A format that is recognized by content, whatever the file's extension.

    Attributes:
        name: A noun for messages.
        signature: A pattern for the file's first bytes.
        read_frame: Takes a seekable stream at offset 0, the file's path, the options, and a row
            count after which it may stop. The row count is None for a complete read.
        open_batches: Streams the rows in their stored types, if the format allows that.
    """

    name: str
    signature: bytes
    read_frame: Callable[[BinaryIO, Path, ReadOptions, int | None], TypedFrame]
    open_batches: BatchOpener | None = None


def _define_arrow_format(name: str, signature: bytes, open_batches: BatchOpener) -> TypedFormat:
    def read_frame(
        stream: BinaryIO, path: Path, _: ReadOptions, max_row_count: int | None
    ) -> TypedFrame:
        with translate_arrow_errors(path.name):
            table = collect_batches(open_batches(stream), max_row_count)
            return TypedFrame(convert_arrow_table(table))

    return TypedFormat(name, signature, read_frame, open_batches)


TYPED_FORMATS = (
    _define_arrow_format("Parquet file", rb"PAR1[\x00-\x08\x15]", open_parquet_batches),
    _define_arrow_format("Arrow file", ARROW_FILE_SIGNATURE + rb"|\xff{4}", open_arrow_batches),
    TypedFormat("SPSS file", rb"\$FL[23]@", partial(read_statistical_file, "sav")),
    TypedFormat(
        "Stata file",
        rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",  # before release 117: release, byte order, type
        partial(read_statistical_file, "dta"),
    ),
    TypedFormat("SAS file", rb"\0{12}\xc2\xea\x81\x60", partial(read_statistical_file, "sas7bdat")),
    TypedFormat(
        "SAS transport file", rb"HEADER RECORD\*{7}LIB", partial(read_statistical_file, "xport")
    ),
)


def detect_typed_format(stream: BinaryIO) -> TypedFormat | None:
    """Return the format whose signature starts `stream`, if any, and rewind `stream`."""
    leading_bytes = stream.read(MAX_SIGNATURE_BYTES)
    stream.seek(0)
    return next((item for item in TYPED_FORMATS if re.match(item.signature, leading_bytes)), None)
