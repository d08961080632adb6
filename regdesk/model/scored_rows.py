"""The rows of a scored file, as the writers and the window receive them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import pandas as pd
import pyarrow as pa

from regdesk.model.cell_arrays import concatenate_cells, format_cell_texts
from regdesk.readers import Cells


@dataclass(frozen=True, eq=False, kw_only=True)
class ScoredRows:
    """The input's columns as they were read, then the model's outputs and the flags.

    Attributes:
        batches: Each has one item per column. A stream can be iterated only once.
        header_cells: The input's header as it was written, then the added names.
        column_names: A unique name for each column.
        input_column_count: The number of columns before the added ones.
        label_column_indices: The input columns that the model reads as categories.
        number_decimal_marks: The decimal mark of each that it reads as numbers, by index.
        separator: That of a text file, and None for a file whose cells have types.
    """

    batches: Iterable[list[Cells]]
    header_cells: list[str]
    column_names: list[str]
    input_column_count: int
    label_column_indices: frozenset[int]
    number_decimal_marks: Mapping[int, str]
    separator: str | None
    decimal_mark: str

    def build_frame(self) -> pd.DataFrame:
        columns = map(concatenate_cells, zip(*self.batches, strict=True))
        series = map(_convert_to_series, columns)
        return pd.DataFrame(dict(zip(self.column_names, series, strict=True)), copy=False)


def _convert_to_series(cells: Cells) -> pd.Series:
    if isinstance(cells, pd.Series):
        return cells.reset_index(drop=True)
    if pa.types.is_nested(cells.type):
        cells = format_cell_texts(cells)
    series: pd.Series = cells.to_pandas(integer_object_nulls=True)
    return series
