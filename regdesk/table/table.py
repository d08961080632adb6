"""The typed table that every reader produces and the pipeline consumes."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from regdesk.common.errors import build_not_found_error
from regdesk.common.formatting import format_list
from regdesk.common.notices import Notice
from regdesk.config.read_options import ColumnType, ReadOptions

_COLUMN_TYPE_BY_DTYPE_KIND: frozendict[str, ColumnType] = frozendict({"f": "number", "M": "date"})


@dataclass(frozen=True, slots=True)
class SkippedRow:
    """A row of the file that is not data."""

    line_number: int
    reason: str  # title, units, heading, blank, rule, repeated header, totals or note
    text: str


@dataclass(frozen=True, eq=False)
class Table:
    """Rows indexed from 0, and uniquely named columns whose dtype determines their type.

    A number is a finite float64, a category is a Categorical of str with sorted levels, a date is
    a naive datetime64, and text is str. A missing cell is NaN or NaT.

    Attributes:
        other_paths: The files after `path`, if the table was read from several.
        options: The read options, including the values that were detected.
        description: A one-line summary of `options`, displayed after "Read as".
        modified_time_ns: The file's modification time when it was read.
        checksum: The file's SHA-256; empty until `add_checksum` sets it.
        sheets: The names of all sheets, for a workbook.
        line_numbers: Each row's line in the file, from 1; None for a DataFrame.
        unparsed_cells: By column name, the text of each cell that became missing, by row index.
        original_names: The name in the file of each renamed column, by its new name.
        units: The unit that was removed from the cells of a number column, by column name.
    """

    frame: pd.DataFrame
    name: str = "table"
    path: Path | None = None
    options: ReadOptions = field(default_factory=ReadOptions)
    notices: tuple[Notice, ...] = ()
    description: str = ""
    modified_time_ns: int = 0
    checksum: str = ""
    sheets: tuple[str, ...] = ()
    line_numbers: NDArray[np.int64] | None = None
    unparsed_cells: dict[str, pd.Series] = field(default_factory=dict)
    skipped_rows: tuple[SkippedRow, ...] = ()
    original_names: dict[str, str] = field(default_factory=dict)
    other_paths: tuple[Path, ...] = ()
    units: dict[str, str] = field(default_factory=dict)

    @property
    def source_paths(self) -> tuple[Path, ...]:
        return (self.path, *self.other_paths) if self.path else ()

    @property
    def source_name(self) -> str:
        """The names of the files, or `name` if there is none."""
        return format_list([path.name for path in self.source_paths], 3) or self.name

    def get_line_number(self, row_index: int) -> int:
        """Return the row's line in the file, or `row_index + 1` if there is no file."""
        return row_index + 1 if self.line_numbers is None else int(self.line_numbers[row_index])

    def get_column(self, name: str) -> pd.Series:
        if name not in self.frame.columns:
            raise build_not_found_error("column", name, self.frame.columns)
        return self.frame[name]

    def get_column_type(self, name: str) -> ColumnType:
        return classify_dtype(self.get_column(name).dtype)


def classify_dtype(dtype: object) -> ColumnType:
    if isinstance(dtype, pd.CategoricalDtype):
        return "category"
    return _COLUMN_TYPE_BY_DTYPE_KIND.get(getattr(dtype, "kind", ""), "text")
