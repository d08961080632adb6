"""The cells of one column, before type inference."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from regdesk.common.errors import UserError
from regdesk.common.progress import iterate_batches, iterate_cancellable
from regdesk.config.read_options import DecimalMark

type Float64Array = NDArray[np.float64]
type BooleanMask = NDArray[np.bool_]
type IntegerArray = NDArray[np.integer]
type Cells = pa.Array | pd.Series

EXACT_INTEGER_LIMIT = 2**53  # from here on, float64 cannot represent consecutive integers


@dataclass(frozen=True, slots=True)
class RawColumn:
    """Each cell is a number, a text or empty. At least one of the two arrays is present."""

    numbers: Float64Array | None = None  # NaN where the cell is a text or empty
    texts: pa.Array | None = None  # null or "" where the cell is a number or empty
    decimal_mark: DecimalMark | None = None  # the mark that `numbers` were written with, if any

    @staticmethod
    def from_values(values: Sequence[object]) -> RawColumn:
        """Build a column from Python objects of any type. None is an empty cell."""
        cells = [
            value if value is None or type(value) in (float, str) else _convert_value(value)
            for value in iterate_cancellable(values)
        ]
        numbers = np.array([cell if type(cell) is float else np.nan for cell in cells], np.float64)
        texts = [cell if type(cell) is str else None for cell in cells]
        return RawColumn(numbers, _build_text_array(texts) if any(texts) else None)

    @staticmethod
    def from_cells(cells: Cells) -> RawColumn:
        """Build a column from an array of any type. A duration becomes a number of seconds."""
        if isinstance(cells, pa.StringArray | pa.LargeStringArray):
            return RawColumn(texts=cells)
        if isinstance(cells, pa.Array):
            cells = cells.to_pandas(integer_object_nulls=True)
        if pd.api.types.infer_dtype(cells) == "string":
            return RawColumn(texts=_build_text_array(cells))
        if cells.dtype.kind == "m":
            cells = cells.dt.total_seconds()
        if cells.dtype.kind in "fiu":
            numbers = np.asarray(cells.to_numpy(np.float64, na_value=np.nan), np.float64)
            if cells.dtype.kind == "f" or not (np.abs(numbers) >= EXACT_INTEGER_LIMIT).any():
                return RawColumn(numbers)
        if cells.dtype == object:  # cannot be factorized: it may hold lists, or True beside 1
            return RawColumn.from_values(cells.where(cells.notna(), None).tolist())
        codes, distinct_values = cells.factorize()
        distinct_cells = RawColumn.from_values([*distinct_values.tolist(), None])
        return distinct_cells.select_rows(codes % len(distinct_cells))

    def __len__(self) -> int:
        return len(self.texts or ()) if self.numbers is None else len(self.numbers)

    def get_numbers(self) -> Float64Array:
        return np.full(len(self), np.nan) if self.numbers is None else self.numbers

    def get_texts(self) -> pa.Array:
        return pa.nulls(len(self), pa.large_string()) if self.texts is None else self.texts

    def select_rows(self, indices: IntegerArray) -> RawColumn:
        return replace(
            self,
            numbers=None if self.numbers is None else self.numbers[indices],
            texts=None if self.texts is None else self.texts.take(indices),
        )

    def format_cells(self) -> pa.Array:
        """Return every cell as stripped text, with "" for an empty cell."""
        texts = pc.utf8_trim_whitespace(self.get_texts())
        if self.numbers is not None:
            codes, distinct_numbers = pd.factorize(self.numbers)
            batches = [[*map(format_cell_value, b)] for b in iterate_batches(distinct_numbers)]
            labels = pa.chunked_array(batches, texts.type).combine_chunks()
            texts = pc.coalesce(labels.take(pa.array(codes, mask=codes < 0)), texts)
        return texts.fill_null("")

    def format_cell(self, index: int) -> str:
        text = "" if self.texts is None else self.texts[index].as_py()
        if text or self.numbers is None:
            return (text or "").strip()
        return format_cell_value(float(self.numbers[index]))

    def find_empty_cells(self) -> BooleanMask:
        is_empty = np.isnan(self.get_numbers())
        if self.texts is not None:
            is_empty &= ~convert_mask(pc.not_equal(pc.utf8_trim_whitespace(self.texts), ""))
        return is_empty


class RawColumnBuilder:
    """Copies numbers into one buffer as they arrive, so that the table is never held twice."""

    def __init__(self) -> None:
        self._numbers: Float64Array | None = None
        self._text_chunks: list[Any] = []  # each an array, or the length of a chunk without text
        self._row_count = 0
        self._decimal_mark: DecimalMark | None = None

    def append_chunk(self, chunk: RawColumn, expected_row_count: int) -> None:
        """Append `chunk`. Overestimating the final row count is free: pages are mapped lazily."""
        start, end = self._row_count, self._row_count + len(chunk)
        self._text_chunks.append(end - start if chunk.texts is None else chunk.texts)
        self._row_count, self._decimal_mark = end, self._decimal_mark or chunk.decimal_mark
        if self._numbers is None and chunk.numbers is None:
            return
        if self._numbers is None or end > len(self._numbers):
            buffer = np.empty(max(end, expected_row_count) * 9 // 8)
            buffer[:start] = np.nan if self._numbers is None else self._numbers[:start]
            self._numbers = buffer
        self._numbers[start:end] = chunk.get_numbers()

    def build_column(self) -> RawColumn:
        numbers = None if self._numbers is None else self._numbers[: self._row_count]
        if all(type(chunk) is int for chunk in self._text_chunks):
            return RawColumn(numbers, None, self._decimal_mark)
        chunks = [pa.nulls(chunk) if type(chunk) is int else chunk for chunk in self._text_chunks]
        self._text_chunks.clear()
        texts = pa.concat_arrays([chunk.cast(pa.large_string()) for chunk in chunks])
        return RawColumn(numbers, texts, self._decimal_mark)


def convert_mask(mask: pa.Array) -> BooleanMask:
    """Return `mask` as a NumPy array, in which null is false."""
    return mask.fill_null(False).to_numpy(zero_copy_only=False)


def format_cell_value(value: object) -> str:
    """Return the canonical text of `value`, so that 3 and 3.0 are both "3"."""
    cell = None if value is None else _convert_value(value)
    if isinstance(cell, float):
        return "" if np.isnan(cell) else repr(cell + 0.0).removesuffix(".0")
    return cell or ""


def _build_text_array(texts: Sequence[str | None] | pd.Series) -> pa.Array:
    try:
        array = pa.array(texts, pa.large_string(), from_pandas=True)
    except UnicodeEncodeError as error:
        raise UserError(
            f"The cell {error.object[:40]!a} is not valid text. Read its source again, with the "
            "encoding that it was saved in.",
            code="invalid_unicode",
            text=error.object[:40],
        ) from None
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def _convert_value(value: object) -> float | str:
    """Return `value` as a float if it is a number that a float can represent, else as text."""
    is_inexact = isinstance(value, int | np.integer) and abs(int(value)) >= EXACT_INTEGER_LIMIT
    if isinstance(value, bool) or is_inexact:
        return str(value)
    if isinstance(value, Real | Decimal):
        return float(value)
    if isinstance(value, datetime):
        return value.replace(tzinfo=None).isoformat(" ").removesuffix(" 00:00:00")
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
