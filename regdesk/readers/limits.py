"""Input size limits. Each is checked before the memory is allocated."""

from regdesk.common.errors import UserError

MAX_FILE_BYTES = 4_000_000_000
MAX_ROW_COUNT = 20_000_000
MAX_COLUMN_COUNT = 20_000
MAX_CELL_COUNT = 250_000_000
MAX_ROW_BYTES = 8_000_000
MAX_WORKBOOK_BYTES = 1_000_000_000  # uncompressed
MAX_SHEET_CELL_COUNT = 30_000_000  # in the bounding box of the non-empty cells, which is dense


def validate_file_size(size_bytes: int) -> None:
    if size_bytes > MAX_FILE_BYTES:
        raise UserError(
            f"The file is {size_bytes / 1e9:.1f} GB, and RegDesk reads up to "
            f"{MAX_FILE_BYTES / 1e9:g} GB. Save a sample of the rows and open that.",
            code="file_too_large",
            size_bytes=size_bytes,
            limit=MAX_FILE_BYTES,
        )


def validate_table_size(row_count: int, column_count: int) -> None:
    for dimension, count, limit in (
        ("columns", column_count, MAX_COLUMN_COUNT),
        ("rows", row_count, MAX_ROW_COUNT),
        ("cells", row_count * column_count, MAX_CELL_COUNT),
    ):
        if count > limit:
            raise UserError(
                f"The table has about {count:,} {dimension}, and RegDesk reads up to {limit:,}. "
                "Save a sample of the rows, or fewer columns, and open that.",
                code="table_too_large",
                dimension=dimension,
                count=count,
                limit=limit,
            )


def validate_sheet_extent(cell_count: int, last_column: str, last_row: int) -> None:
    if cell_count > MAX_SHEET_CELL_COUNT:
        raise UserError(
            f"A sheet extends to column {last_column} and row {last_row:,}, and RegDesk reads up "
            f"to {MAX_SHEET_CELL_COUNT:,} cells. Clear any stray cells far from the table, "
            "or save the sheet as CSV and open that.",
            code="sheet_too_large",
            last_column=last_column,
            last_row=last_row,
            limit=MAX_SHEET_CELL_COUNT,
        )
