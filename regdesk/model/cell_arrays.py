"""Operations on one column of cells: an Arrow array, or a Series of stored values."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from regdesk.core.arrays import IndexArray
from regdesk.readers import Cells
from regdesk.readers.raw_column import format_cell_value

FORMULA_GUARD = "'"  # precedes text that a spreadsheet would evaluate
FORMULA_START_PATTERN = r"\s*[-=+@]|[\t\r]"

_FORMULA_GUARD_PATTERN = re.compile(rf"^{FORMULA_GUARD}(?={FORMULA_START_PATTERN})")


def remove_formula_guard(text: str) -> str:
    return _FORMULA_GUARD_PATTERN.sub("", text)


def stores_numbers(cells: Cells) -> bool:
    if isinstance(cells, pd.Series):
        return cells.dtype.kind in "fiu"
    return bool(pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type))


def take_cells(cells: Cells, row_indices: IndexArray) -> Cells:
    return cells.iloc[row_indices] if isinstance(cells, pd.Series) else cells.take(row_indices)


def concatenate_cells(chunks: Sequence[Cells]) -> Cells:
    if len(chunks) == 1:
        return chunks[0]
    if isinstance(chunks[0], pd.Series):
        return pd.concat(chunks, ignore_index=True)
    return pa.concat_arrays(chunks)


def list_cell_values(cells: Cells) -> list[object]:
    """Return the cells as Python values. A missing one is None."""
    if isinstance(cells, pd.Series):
        return cells.astype(object).where(cells.notna(), None).tolist()
    values: list[object] = cells.to_pylist()
    return values


def select_text_cells(cells: Cells) -> pa.Array:
    """Return the cells that are stored as text."""
    if isinstance(cells, pa.Array):
        value_type = getattr(cells.type, "value_type", cells.type)
        is_text = value_type in (pa.string(), pa.large_string(), pa.string_view())
        has_text = is_text and not pa.types.is_nested(cells.type)
        return cells.cast(pa.string()).drop_null() if has_text else pa.array([], pa.string())
    values = cells.tolist() if cells.dtype.kind in "OUT" else []
    texts = [value.encode(errors="replace") for value in values if isinstance(value, str)]
    return pa.array(texts, pa.string())


def format_cell_texts(cells: Cells, decimal_mark: str = ".") -> pa.Array:
    """Return the text of each cell, with `decimal_mark` in stored floats. A missing one is ""."""
    if isinstance(cells, pa.Array):
        if pa.types.is_string(cells.type):
            return cells.fill_null("") if cells.null_count else cells
        if stores_numbers(cells):
            texts = pc.if_else(pc.is_nan(cells), None, cells).cast(pa.string()).fill_null("")
            return texts if decimal_mark == "." else pc.replace_substring(texts, ".", decimal_mark)
    return pa.array(
        [_format_value(value, decimal_mark) for value in list_cell_values(cells)], "str"
    )


def _format_value(value: object, decimal_mark: str) -> str:
    if isinstance(value, float | np.floating):
        return format_cell_value(value).replace(".", decimal_mark)
    if getattr(value, "tzinfo", None) or hasattr(value, "as_tuple"):
        return str(value)  # keeps a time zone, and all the digits of a Decimal
    return format_cell_value(value)
