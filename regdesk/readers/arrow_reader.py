"""Parquet and Arrow files, and in-memory tables that implement the Arrow stream protocol."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, Protocol

import pandas as pd
import pyarrow as pa
lazy import pyarrow.parquet as pq

from regdesk.common.errors import UserError
from regdesk.common.progress import report_progress
from regdesk.readers import limits

ARROW_FILE_SIGNATURE = b"ARROW1\0\0"
ROWS_PER_BATCH = 1 << 16
PARQUET_BUFFER_BYTES = 1 << 16  # per column, so that a large row group is never held whole

_UNNAMED_INDEX_PATTERN = re.compile(r"__index_level_\d+__")  # pandas stores its index thus


class ArrowStreamExporter(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


type FrameLike = pd.DataFrame | ArrowStreamExporter


def open_parquet_batches(stream: BinaryIO) -> pa.RecordBatchReader:
    file = pq.ParquetFile(stream, pre_buffer=False, buffer_size=PARQUET_BUFFER_BYTES)
    limits.validate_table_size(file.metadata.num_rows, len(file.schema_arrow))
    return pa.RecordBatchReader.from_batches(file.schema_arrow, file.iter_batches(ROWS_PER_BATCH))


def open_arrow_batches(stream: BinaryIO) -> pa.RecordBatchReader:
    """Open the Arrow IPC file format, which is also Feather 2, or the IPC stream format."""
    is_file_format = stream.read(len(ARROW_FILE_SIGNATURE)) == ARROW_FILE_SIGNATURE
    stream.seek(0)
    if not is_file_format:
        return pa.ipc.open_stream(stream)
    file = pa.ipc.open_file(stream)
    batches = map(file.get_batch, range(file.num_record_batches))
    return pa.RecordBatchReader.from_batches(file.schema, batches)


def collect_batches(reader: pa.RecordBatchReader, max_row_count: int | None = None) -> pa.Table:
    """Read `reader` within the size limits, and stop after `max_row_count` rows or more."""
    batches, row_count, size_bytes = [], 0, 0
    for batch in reader:
        report_progress()
        batches.append(batch)
        row_count += batch.num_rows
        size_bytes += batch.nbytes
        limits.validate_table_size(row_count, batch.num_columns)
        limits.validate_file_size(size_bytes)
        if max_row_count is not None and row_count >= max_row_count:
            break
    return pa.Table.from_batches(batches, reader.schema)


def convert_arrow_table(table: pa.Table) -> pd.DataFrame:
    """Return the columns of `table`, without an unnamed index that pandas has stored."""
    indices = [
        index
        for index, name in enumerate(table.column_names)
        if not _UNNAMED_INDEX_PATTERN.fullmatch(name)
    ]
    return table.select(indices).to_pandas(
        ignore_metadata=True, date_as_object=False, split_blocks=True
    )


def convert_to_dataframe(data: object) -> pd.DataFrame:
    """Return a pandas, polars or Arrow table as a pandas DataFrame."""
    if isinstance(data, pd.DataFrame):
        return data
    if hasattr(data, "__arrow_c_stream__") and not isinstance(data, pd.Series):
        with translate_arrow_errors(type(data).__name__):
            return convert_arrow_table(pa.table(data))
    raise UserError(
        f"Expected a pandas or polars DataFrame or an Arrow table, not {type(data).__name__}.",
        code="not_a_dataframe",
        type_name=type(data).__name__,
    )


@contextmanager
def translate_arrow_errors(source_name: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        if isinstance(error, MemoryError) or getattr(error, "errno", None):
            raise  # a failure of the system, not of the content
        raise build_corrupt_file_error(source_name, error) from None


def build_corrupt_file_error(source_name: str, error: Exception) -> UserError:
    reason = str(error).partition("\n")[0]
    return UserError(
        f"“{source_name}” is damaged, or is not a table that RegDesk can read ({reason}).",
        code="corrupt_table_file",
        reason=reason,
    )
