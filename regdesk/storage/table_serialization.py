"""Reading and writing a table in a project archive. The source file's path is not stored."""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from regdesk.common.progress import report_progress
from regdesk.config.read_options import ColumnType
from regdesk.readers.limits import validate_table_size
from regdesk.storage.conversion import decode_record, encode_record
from regdesk.storage.file_validation import check_integrity, treat_errors_as_corruption
from regdesk.storage.schema_v1 import SkippedRowV1
from regdesk.storage.schema_v2 import TableManifestV2
from regdesk.storage.zip_archive import ITEMS_PER_BLOCK, ProjectArchive
from regdesk.table.table import Table, classify_dtype

STORAGE_DTYPES = frozendict(number="<f8", category="<i4", date="<M8[us]")
ROW_INDEX_DTYPE = "<i8"


def write_archived_table(archive: ProjectArchive, table: Table) -> None:
    column_types = {str(name): classify_dtype(dtype) for name, dtype in table.frame.dtypes.items()}
    manifest = TableManifestV2(
        row_count=len(table.frame),
        column_types=column_types,
        line_number_mode="counted" if table.line_numbers is None else "stored",
        columns_with_parse_errors=list(table.unparsed_cells),
        notices=[encode_record(notice) for notice in table.notices],
        metadata=encode_record(table),
    )
    archive.write_json_value("table.json", manifest)
    for index, (name, column_type) in enumerate(column_types.items()):
        report_progress(index / len(column_types))
        _write_column(archive, f"columns/{index}", table.frame[name], column_type)
    if table.line_numbers is not None:
        archive.write_array("lines", table.line_numbers, ROW_INDEX_DTYPE)
    for index, texts in enumerate(table.unparsed_cells.values()):
        archive.write_array(f"unreadable/{index}.rows", texts.index.to_numpy(), ROW_INDEX_DTYPE)
        _write_column(archive, f"unreadable/{index}", texts, "text")
    for index, notice in enumerate(table.notices):
        row_indices = np.asarray(notice.row_indices)
        archive.write_array(f"notices/{index}.rows", row_indices, ROW_INDEX_DTYPE)
    archive.write_json_items("set_aside", encode_record(table.skipped_rows))


def read_archived_table(archive: ProjectArchive, path: Path) -> Table:
    """Return the table in `archive`, with `path` as its source."""
    # The manifest has no version header. A version 1 manifest is valid in version 2.
    manifest: TableManifestV2 = archive.read_json_value("table.json", TableManifestV2)
    row_count, column_types = manifest.row_count, manifest.column_types
    validate_table_size(row_count, len(column_types))
    check_integrity(column_types, "the table has no columns")
    for name in manifest.columns_with_parse_errors:
        check_integrity(name in column_types, f"`unreadable` lists the unknown column “{name}”")

    def read_row_indices(entry_name: str) -> NDArray[np.int64]:
        indices = archive.read_array(f"{entry_name}.rows", ROW_INDEX_DTYPE)
        is_in_range = (indices >= 0) & (indices < row_count)
        check_integrity(is_in_range.all(), f"{entry_name} has a row index out of range")
        return indices

    def check_row_count(description: str, count: int) -> None:
        check_integrity(count == row_count, f"{description} has {count} rows, not {row_count}")

    columns = {}
    for index, (name, column_type) in enumerate(column_types.items()):
        report_progress(index / len(column_types))
        columns[name] = _read_column(archive, f"columns/{index}", column_type)
        check_row_count(f"the column “{name}”", len(columns[name]))
    line_numbers = None
    if manifest.line_number_mode == "stored":
        line_numbers = archive.read_array("lines", ROW_INDEX_DTYPE)
        check_row_count("the entry lines", len(line_numbers))
    notices = tuple(
        decode_record(record, row_indices=read_row_indices(f"notices/{index}").tolist())
        for index, record in enumerate(manifest.notices)
    )
    unparsed_cells = {}
    for index, name in enumerate(manifest.columns_with_parse_errors):
        texts = _read_column(archive, f"unreadable/{index}", "text")
        unparsed_cells[name] = texts.set_axis(read_row_indices(f"unreadable/{index}"))
    skipped_rows = decode_record(tuple(archive.read_json_items("set_aside", SkippedRowV1)))
    with treat_errors_as_corruption():
        return decode_record(
            manifest.metadata,
            frame=pd.DataFrame(columns, copy=False),
            path=path,
            notices=notices,
            line_numbers=line_numbers,
            unparsed_cells=unparsed_cells,
            skipped_rows=skipped_rows,
        )


def _write_column(
    archive: ProjectArchive, entry_name: str, column: pd.Series, column_type: ColumnType
) -> None:
    if column_type == "text":
        archive.write_json_items(entry_name, np.asarray(column.array))
        return
    if column_type == "category":
        archive.write_json_items(f"{entry_name}.levels", column.cat.categories.tolist())
        column = column.cat.codes
    archive.write_array(entry_name, column.to_numpy(), STORAGE_DTYPES[column_type])


def _read_column(archive: ProjectArchive, entry_name: str, column_type: ColumnType) -> pd.Series:
    if column_type == "text":
        texts = archive.read_json_items(entry_name, str | None)
        blocks = []
        for start in range(0, max(1, len(texts)), ITEMS_PER_BLOCK):
            report_progress()
            blocks.append(pd.Series(texts[start : start + ITEMS_PER_BLOCK], dtype="str"))
        return pd.concat(blocks, ignore_index=True)
    values = archive.read_array(entry_name, STORAGE_DTYPES[column_type])
    if column_type == "category":
        levels = pd.Index(archive.read_json_items(f"{entry_name}.levels", str), dtype="str")
        return pd.Series(pd.Categorical.from_codes(values, levels))
    if column_type == "number":
        check_integrity(not np.isinf(values).any(), f"{entry_name} contains an infinite number")
    return pd.Series(values, copy=False)
