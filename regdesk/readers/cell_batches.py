"""Reading of a file's cells in batches and as written, for scoring."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain, pairwise
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from regdesk.common.notices import Notice
from regdesk.config.read_options import DEFAULT_READ_OPTIONS, FilePath, ReadOptions
from regdesk.readers.archives import UnpackedFile
from regdesk.readers.arrow_reader import translate_arrow_errors
from regdesk.readers.footer_detection import skip_non_data_rows
from regdesk.readers.raw_column import Cells
from regdesk.readers.row_source import RowBlock, RowSource, concatenate_blocks
from regdesk.readers.source_dispatch import open_row_source, open_table_file, read_preview
from regdesk.readers.table_assembly import iterate_short_row_notices
from regdesk.readers.typed_formats import TypedFormat, detect_typed_format
from regdesk.table.table import SkippedRow, Table


@dataclass(frozen=True)
class CellBatch:
    """Text is an Arrow array without nulls. Other formats give their stored values."""

    columns: dict[str, Cells]
    line_numbers: NDArray[np.int64]
    fraction_read: float


@dataclass
class CellBatchSource:
    """`skipped_rows` and `notices` are complete once `batches` is exhausted."""

    preview: Table
    header_cells: dict[str, str]  # as written, by column name
    batches: Iterator[CellBatch] = field(init=False)
    column_units: dict[str, str] = field(default_factory=dict)  # from a row of units
    skipped_rows: list[SkippedRow] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)


@contextmanager
def open_cell_batches(
    path: FilePath, options: ReadOptions = DEFAULT_READ_OPTIONS, preview: Table | None = None
) -> Iterator[CellBatchSource]:
    """Yield every data row of the file. A row is skipped as a total only if it is labeled so.

    `preview` is the result of `read_preview` with the same layout options, if the caller has it.
    """
    preview = preview or read_preview(path, options)
    result = CellBatchSource(
        preview, {name: preview.original_names.get(name, name) for name in preview.frame.columns}
    )
    with open_table_file(Path(path), options) as file:
        if typed_format := detect_typed_format(file.stream):
            result.batches = _iterate_typed_batches(typed_format, file, Path(path), result)
        else:
            source = open_row_source(file)
            layout = source.layout
            index_by_name = {name: index for index, name in enumerate(layout.column_names)}
            indices = {
                name: index_by_name[original] for name, original in result.header_cells.items()
            }
            result.header_cells = {name: layout.get_header_cell(i) for name, i in indices.items()}
            result.column_units = {
                name: layout.units[i] for name, i in indices.items() if i in layout.units
            }
            result.batches = _iterate_untyped_batches(source, indices, result)
        yield result


def _iterate_untyped_batches(
    source: RowSource, indices: dict[str, int], result: CellBatchSource
) -> Iterator[CellBatch]:
    result.skipped_rows += source.layout.skipped_rows
    short_lines: list[int] = []
    for block in _merge_last_blocks(source.iterate_blocks(True)):
        block, notices = skip_non_data_rows(block, source, requires_total_label=True)
        result.notices += notices
        result.skipped_rows += sorted(block.skipped_rows, key=lambda row: row.line_number)
        short_lines += block.line_numbers[block.short_mask].tolist()
        if not len(block.line_numbers):
            continue
        columns = {
            name: block.columns[index].get_texts().fill_null("").cast("string")
            if block.stored_values is None
            else pd.Series(block.stored_values[:, index], dtype=object)
            for name, index in indices.items()
        }
        yield CellBatch(columns, block.line_numbers, block.fraction_read)
    result.notices += [
        *source.notices,
        *source.layout.notices,
        *iterate_short_row_notices(short_lines),
    ]


def _merge_last_blocks(blocks: Iterator[RowBlock]) -> Iterator[RowBlock]:
    """Join the last two blocks, because totals and notes are recognized by the rows above them."""
    for block, next_block in pairwise(chain(blocks, [None])):
        assert block
        if next_block and next_block.fraction_read == 1:
            yield concatenate_blocks([block, next_block], range(len(block.columns)), 1 << 62)
            return
        yield block


def _iterate_typed_batches(
    typed_format: TypedFormat, file: UnpackedFile, path: Path, result: CellBatchSource
) -> Iterator[CellBatch]:
    names = list(result.header_cells)
    if not typed_format.open_batches:
        frame, notices = typed_format.read_frame(file.stream, path, file.options, None)
        result.notices += notices
        columns = {name: frame.iloc[:, index] for index, name in enumerate(names)}
        yield CellBatch(columns, np.arange(len(frame)) + 1, 1.0)
        return
    row_count, size_bytes = 0, file.stream.seek(0, 2)
    file.stream.seek(0)
    with translate_arrow_errors(path.name):
        for batch in filter(len, typed_format.open_batches(file.stream)):
            line_numbers = np.arange(row_count, row_count := row_count + len(batch)) + 1
            # An index that pandas has stored follows the columns.
            columns = dict(zip(names, batch.columns, strict=False))
            yield CellBatch(columns, line_numbers, min(1.0, file.stream.tell() / size_bytes))
