"""Access to a table's columns as NumPy arrays, for an ordered subset of its rows."""

from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cached_property
from itertools import compress, count, filterfalse
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from regdesk.common.errors import build_not_found_error
from regdesk.common.formatting import format_parsable
from regdesk.config.read_options import ColumnType
from regdesk.table.table import Table, classify_dtype

type FloatArray = NDArray[np.float64]
type IndexArray = NDArray[np.intp]

OPERATIONS_PER_CELL = 20  # the cost of a pass over a column, for `map_parallel`
BLOCK_CELL_COUNT = 50_000  # fits in the processor's cache
# Up to this row count, one copy of all numeric columns costs less than a Series for each.
_MAX_COPIED_ROW_COUNT = 2_000
_MIN_SCREENED_COLUMN_COUNT = 100


class CategoryCodes(NamedTuple):
    codes: IndexArray  # −1 where missing
    levels: list[str]


class _NumberMatrix(NamedTuple):
    values: FloatArray  # (columns, rows)
    index_by_name: dict[str, int]


class ColumnAccessor:
    """Column lookup that is faster than pandas, which matters with thousands of columns.

    `missing_codes` holds, for some number columns, values that are read as missing.
    """

    def __init__(
        self, table: Table, missing_codes: Mapping[str, tuple[float, ...]] = frozendict()
    ) -> None:
        self.table = table
        self.missing_codes = missing_codes
        dtypes = table.frame.dtypes.tolist()
        type_by_dtype = {dtype: classify_dtype(dtype) for dtype in set(dtypes)}
        self.column_types: dict[str, ColumnType] = dict(
            zip(table.frame.columns.tolist(), map(type_by_dtype.__getitem__, dtypes), strict=True)
        )
        self._numeric_values: dict[str, FloatArray] = {}
        self._category_codes: dict[str, CategoryCodes] = {}

    def get_column_type(self, name: str) -> ColumnType:
        if name not in self.column_types:
            raise build_not_found_error("column", name, self.column_types)
        return self.column_types[name]

    def get_numeric_values(self, name: str) -> FloatArray:
        """Return a number column, or a date column as days since 1970. Do not modify it."""
        if name not in self._numeric_values:
            self._numeric_values[name] = self._read_numeric_values(name)
        return self._numeric_values[name]

    def get_numeric_block(self, names: list[str]) -> FloatArray:
        """Return an array (column count, row count). It may share memory, so do not modify it."""
        matrix, index_by_name = self._copied_numbers
        if all(map(index_by_name.__contains__, names)):
            indices = list(map(index_by_name.__getitem__, names))
            start, stop = indices[0], indices[0] + len(indices)
            return matrix[start:stop] if indices == list(range(start, stop)) else matrix[indices]
        columns = list(map(self.get_numeric_values, names))
        return np.array(columns) if len(columns) > 1 else columns[0][None]

    def get_category_codes(self, name: str) -> CategoryCodes:
        """Return a column of any type as compact codes into its sorted levels."""
        if name not in self._category_codes:
            column = self.table.get_column(name)
            if self.column_types[name] == "category":
                codes, levels = column.array.codes, column.array.categories.tolist()
            else:
                codes, distinct_values = pd.factorize(column, sort=True)
                levels = [
                    format_parsable(value) if isinstance(value, float) else str(value)
                    for value in distinct_values.tolist()
                ]
            self._category_codes[name] = CategoryCodes(codes, levels)
        return self._category_codes[name]

    def _read_numeric_values(self, name: str) -> FloatArray:
        if self.get_column_type(name) == "date":
            elapsed = self.table.frame[name].to_numpy() - np.datetime64(0, "s")
            return elapsed / np.timedelta64(1, "D")
        matrix, index_by_name = self._copied_numbers
        if name in index_by_name:
            return matrix[index_by_name[name]]
        values = self.table.frame[name].to_numpy()
        if codes := self.missing_codes.get(name):
            return np.where(np.isin(values, codes), np.nan, values)
        return values

    @cached_property
    def _copied_numbers(self) -> _NumberMatrix:
        frame = self.table.frame
        if len(frame) > _MAX_COPIED_ROW_COUNT:
            return _NumberMatrix(np.empty((0, 0)), {})
        is_copied = [
            column_type == "number" and not self.missing_codes.get(name)
            for name, column_type in self.column_types.items()
        ]
        if not all(is_copied):
            frame = frame.loc[:, is_copied]
        index_by_name = dict(zip(compress(self.column_types, is_copied), count()))
        return _NumberMatrix(np.ascontiguousarray(frame.to_numpy().T), index_by_name)


class TableView:
    """The table rows at `row_indices`, in that order. None selects every row."""

    def __init__(
        self, column_accessor: ColumnAccessor, row_indices: IndexArray | None = None
    ) -> None:
        self.column_accessor = column_accessor
        self.row_indices = row_indices
        self.get_column_type = column_accessor.get_column_type

    def __len__(self) -> int:
        if self.row_indices is None:
            return len(self.column_accessor.table.frame)
        return len(self.row_indices)

    def select_rows(self, row_indices: IndexArray) -> TableView:
        """Return a view of the rows at `row_indices`, which index this view."""
        if self.row_indices is not None:
            row_indices = self.row_indices[row_indices]
        return TableView(self.column_accessor, row_indices)

    def mask_values(self, missing_codes: Mapping[str, tuple[float, ...]]) -> TableView:
        """Return a view in which the given values of each number column are missing."""
        return TableView(
            ColumnAccessor(self.column_accessor.table, missing_codes), self.row_indices
        )

    @property
    def table_row_indices(self) -> IndexArray:
        """The index in the table of each row of this view."""
        return np.arange(len(self)) if self.row_indices is None else self.row_indices

    def find_table_row_indices(self, row_mask: NDArray[np.bool_]) -> IndexArray:
        return np.flatnonzero(row_mask) if self.row_indices is None else self.row_indices[row_mask]

    def get_numeric_values(self, name: str) -> FloatArray:
        values = self.column_accessor.get_numeric_values(name)
        return values if self.row_indices is None else values.take(self.row_indices, mode="wrap")

    def get_numeric_block(self, column_names: list[str]) -> FloatArray:
        """Return an array (column count, row count). It may share memory, so do not modify it."""
        block = self.column_accessor.get_numeric_block(column_names)
        if self.row_indices is None:
            return block
        return block.take(self.row_indices, axis=1, mode="wrap")

    def list_columns(self, column_names: Iterable[str], *column_types: ColumnType) -> list[str]:
        """Return those of `column_names`, which must exist, that have one of `column_types`."""
        type_by_name = self.column_accessor.column_types
        return [name for name in column_names if type_by_name[name] in column_types]

    def screen_columns(
        self, column_names: Collection[str], may_qualify: Callable[[FloatArray], NDArray[np.bool_]]
    ) -> list[str]:
        """Return `column_names` without the number columns that their end values rule out.

        `may_qualify` maps the first and last values (2, columns) to a mask of the columns to keep.
        This spares a wide table a Python call for each column.
        """
        number_names = self.list_columns(column_names, "number")
        if len(number_names) < _MIN_SCREENED_COLUMN_COUNT or not len(self):
            return list(column_names)
        end_rows = [0, -1] if self.row_indices is None else self.row_indices[[0, -1]]
        table = TableView(self.column_accessor)
        blocks = map(table.get_numeric_block, table.split_column_batches(number_names))
        end_values = np.vstack([block[:, end_rows] for block in blocks])
        rejected_names = set(compress(number_names, (~may_qualify(end_values.T)).tolist()))
        return list(filterfalse(rejected_names.__contains__, column_names))

    def split_column_batches[T](self, items: list[T]) -> list[list[T]]:
        """Split `items`, one per column, into batches of about `BLOCK_CELL_COUNT` cells."""
        batch_size = BLOCK_CELL_COUNT // max(1, len(self)) + 1
        return [items[start : start + batch_size] for start in range(0, len(items), batch_size)]

    def get_category_codes(self, name: str) -> CategoryCodes:
        """Return a column of any type as codes into its sorted levels."""
        codes, levels = self.column_accessor.get_category_codes(name)
        if self.row_indices is not None:
            codes = codes.take(self.row_indices, mode="wrap")
        return CategoryCodes(codes.astype(np.intp), levels)

    def get_missing_mask(self, name: str) -> NDArray[np.bool_]:
        if self.get_column_type(name) == "number":
            return np.isnan(self.get_numeric_values(name))
        is_missing = self.column_accessor.table.get_column(name).isna().to_numpy()
        return is_missing if self.row_indices is None else is_missing[self.row_indices]
