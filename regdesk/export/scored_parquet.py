"""Scored rows as Parquet. Columns keep their stored types, and those of a text file are strings."""

from contextlib import suppress
from datetime import date, datetime
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
lazy import pyarrow.parquet as pq

from regdesk.common.progress import report_progress
from regdesk.model.cell_arrays import format_cell_texts, list_cell_values
from regdesk.model.scored_rows import ScoredRows
from regdesk.readers import Cells

SCORED_FILE_METADATA = frozendict({b"regdesk": b"scored rows"})


def write_scored_parquet(rows: ScoredRows, stream: BinaryIO) -> None:
    tables = (_build_table(rows, columns) for columns in rows.batches)
    first_table = next(tables)
    schema = first_table.schema
    # Floats rarely repeat, and building their dictionaries would take most of the time.
    encoded_names = [field.name for field in schema if not pa.types.is_floating(field.type)]
    with pq.ParquetWriter(stream, schema, use_dictionary=encoded_names) as writer:
        for table in chain([first_table], tables):
            report_progress()
            writer.write_table(table)


def is_scored_parquet(path: Path) -> bool:
    schema = pq.read_schema(path)
    return schema.metadata == SCORED_FILE_METADATA and schema.names[-1].startswith("flags")


def _build_table(rows: ScoredRows, columns: list[Cells]) -> pa.Table:
    arrays = [
        _convert_series(cells) if isinstance(cells, pd.Series) else cells for cells in columns
    ]
    if rows.separator is not None:
        for index, texts in enumerate(arrays[: rows.input_column_count]):
            arrays[index] = pc.if_else(pc.equal(texts, ""), None, texts)
    return pa.table(arrays, rows.column_names, metadata=dict(SCORED_FILE_METADATA))


def _convert_series(cells: pd.Series) -> pa.Array:
    """Return `cells` in their common type, or as text if they have none."""
    if cells.dtype != object:
        return pa.array(cells)
    values = [
        None if isinstance(value, str) and not value else value for value in list_cell_values(cells)
    ]
    # Arrow would convert True to 1 beside numbers, and drop times of day after a date.
    types = {type(value) for value in values if value is not None}
    if types == {date, datetime}:
        values = [pd.Timestamp(value) if isinstance(value, date) else None for value in values]
    if len(types) <= 1 or types in ({int, float}, {date, datetime}):
        with suppress(pa.ArrowException, OverflowError):
            return pa.array(values)
    texts = format_cell_texts(cells)
    return pc.if_else(pc.equal(texts, ""), None, texts)
