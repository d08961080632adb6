"""The interface of every file format with untyped cells: a layout, and blocks of data rows."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from regdesk.common.notices import Notice
from regdesk.common.progress import report_progress
from regdesk.config.read_options import ReadOptions
from regdesk.readers.layout_detection import TableLayout
from regdesk.readers.limits import validate_table_size
from regdesk.readers.raw_column import BooleanMask, RawColumn, RawColumnBuilder
from regdesk.readers.raw_row import RawRow
from regdesk.table.table import SkippedRow


@dataclass(frozen=True)
class RowBlock:
    columns: list[RawColumn]
    line_numbers: NDArray[np.int64]
    short_mask: BooleanMask  # of the rows whose trailing cells are omitted
    fraction_read: float
    skipped_rows: list[SkippedRow] = field(default_factory=list)
    stored_values: NDArray[np.object_] | None = None  # (row, column), of a verbatim worksheet

    def format_row(self, index: int) -> RawRow:
        cells = tuple(column.format_cell(index) for column in self.columns)
        return RawRow(int(self.line_numbers[index]), cells)

    def skip_rows(self, reason_by_index: dict[int, str]) -> RowBlock:
        if not reason_by_index:
            return self
        rows = [self.format_row(i).to_skipped_row(reason) for i, reason in reason_by_index.items()]
        indices = np.delete(np.arange(len(self.line_numbers)), list(reason_by_index))
        for index, column in enumerate(self.columns):  # in place, which frees each old column
            report_progress()
            self.columns[index] = column.select_rows(indices)
        return replace(
            self,
            line_numbers=self.line_numbers[indices],
            short_mask=self.short_mask[indices],
            skipped_rows=self.skipped_rows + rows,
            stored_values=None if self.stored_values is None else self.stored_values[indices],
        )


class RowSource(ABC):
    """Read `options`, `description` and `notices` after the rows, which may change them."""

    layout: TableLayout
    options: ReadOptions  # as requested, with the encoding, separator or sheet resolved
    description: str  # the start of `Table.description`, such as "sheet “Data”"
    notices: list[Notice]
    sheet_names: tuple[str, ...] = ()
    converts_numbers = False  # whether a block that is not verbatim loses spellings such as 1.10

    @abstractmethod
    def iterate_blocks(self, is_verbatim: bool) -> Iterator[RowBlock]:
        """Yield the rows from the first data line on. A block may be empty."""


def concatenate_blocks(
    blocks: Iterable[RowBlock], column_indices: Collection[int], max_row_count: int | None = None
) -> RowBlock:
    """Join the columns at `column_indices`. Stop after the block that reaches `max_row_count`."""
    builders = {index: RawColumnBuilder() for index in column_indices}
    parts, row_count = [], 0
    for block in blocks:
        row_count += len(block.line_numbers)
        expected_count = row_count if max_row_count else int(row_count / block.fraction_read)
        validate_table_size(expected_count, len(block.columns))
        report_progress(None if max_row_count else 0.9 * block.fraction_read)
        for index, builder in builders.items() if len(block.line_numbers) else ():
            builder.append_chunk(block.columns[index], expected_count)
        parts.append(replace(block, columns=[]))
        if max_row_count and row_count >= max_row_count and block.fraction_read < 1:
            break
    return RowBlock(
        [builder.build_column() for builder in builders.values()],
        np.concatenate([part.line_numbers for part in parts]),
        np.concatenate([part.short_mask for part in parts]),
        parts[-1].fraction_read,
        [row for part in parts for row in part.skipped_rows],
        parts[0].stored_values,  # a verbatim worksheet is one block
    )
