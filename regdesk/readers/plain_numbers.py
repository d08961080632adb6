"""Conversion of plain numbers while a text file is parsed, so that their texts are never held.

A column of a block is converted only if `parse_numbers` would give the same values.
"""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regdesk.common.progress import report_progress
from regdesk.config.read_options import DecimalMark, ReadOptions
from regdesk.readers.digit_patterns import get_string_buffers
from regdesk.readers.layout_detection import TableLayout
from regdesk.readers.missing_markers import MISSING_MARKERS
from regdesk.readers.number_literal import (
    NumberLiteral,
    is_ip_or_phone_number,
    parse_number_literal,
)
from regdesk.readers.number_parser import NumberCells
from regdesk.readers.raw_column import EXACT_INTEGER_LIMIT, Float64Array, RawColumn, convert_mask

# The indices of the columns to convert, by their decimal mark. None is for integers.
type ConversionPlan = Mapping[DecimalMark | None, list[int]]

_SAMPLE_CELL_COUNT = 1_500
_NONZERO_DIGITS_TO_ONE = str.maketrans("23456789", "11111111")  # so that literals are cached


def plan_conversion(layout: TableLayout, options: ReadOptions) -> ConversionPlan:
    """Select the columns whose first cells are plain numbers with a known decimal mark."""
    rows = layout.sample_rows[: _SAMPLE_CELL_COUNT // len(layout.raw_column_names) + 2]
    literals_by_index: dict[int, list[NumberLiteral]] = {}
    for index, name in enumerate(layout.column_names):
        report_progress()
        cells = [cell for row in rows for cell in row.cells[index : index + 1]]
        texts = {cell.translate(_NONZERO_DIGITS_TO_ONE) for cell in cells} - {*MISSING_MARKERS}
        literals = [item for item in map(parse_number_literal, texts) if item and _is_plain(item)]
        is_requested_label = options.get_column_type(name) in ("category", "text")
        is_address = bool(cells) and is_ip_or_phone_number(cells[0])
        if len(literals) == len(texts) and not (is_requested_label or is_address):
            literals_by_index[index] = literals
    marks_by_index = {
        index: {literal.required_mark for literal in literals} - {None}
        for index, literals in literals_by_index.items()
    }
    file_marks = set().union(*marks_by_index.values())
    plan = defaultdict[DecimalMark | None, list[int]](list)
    for index, literals in literals_by_index.items():
        marks = {options.decimal} if options.decimal else marks_by_index[index] or file_marks
        if all(literal.digits.isdigit() and not literal.exponent for literal in literals):
            plan[None].append(index)
        elif len(marks) == 1:
            plan[next(iter(marks))].append(index)
    return plan


def convert_plain_columns(arrays: list[pa.Array], plan: ConversionPlan) -> list[RawColumn]:
    """Return `arrays` as columns: as numbers if `plan` lists them and every cell is plain."""
    columns = [RawColumn(texts=array) for array in arrays]
    for mark, indices in plan.items():
        # One call converts all the columns, of which there may be thousands.
        values = _convert_cells(pa.concat_arrays([arrays[index] for index in indices]), mark)
        values = values.reshape(len(indices), -1)
        # A larger integer would lose digits. The infinities are the cells that are not plain.
        is_plain = np.fmax.reduce(np.abs(values), axis=1, initial=0) < EXACT_INTEGER_LIMIT
        for position in np.flatnonzero(is_plain).tolist():
            columns[indices[position]] = RawColumn(values[position], None, mark)
    return columns


def cast_numbers(texts: pa.Array, mark: DecimalMark | None) -> Float64Array | None:
    """Return the values if Arrow can convert every cell that is not missing, else None."""
    offsets, data = get_string_buffers(texts)
    if not len(data):
        return np.full(len(texts), np.nan)
    is_numeral = (data.take(offsets[1:] - 1) - ord("0") < 10) & (offsets[1:] > offsets[:-1])
    if not is_numeral.all():
        if not set(pc.unique(texts.filter(~is_numeral)).to_pylist()) <= {*MISSING_MARKERS, None}:
            return None
        texts = pc.if_else(is_numeral, texts, None)
    if mark and (texts := _remove_grouping(texts, mark)) is None:
        return None
    try:
        texts[:100].cast(pa.float64())  # a failing cast is slow, so it is tried on a few cells
        return texts.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def _convert_cells(texts: pa.Array, mark: DecimalMark | None) -> Float64Array:
    """Return NaN for a missing cell, and infinity for a cell that is not a plain number."""
    is_castable = mark or _has_only_unpadded_integers(texts)
    if is_castable and (values := cast_numbers(texts, mark)) is not None:
        return values
    cells = NumberCells(texts)
    is_plain = cells.find_rows(
        lambda item: _is_plain(item) and (mark in item.templates if mark else item.digits.isdigit())
    )
    return np.where(
        is_plain | cells.find_missing_rows(), cells.compute_values([mark or "."]), np.inf
    )


def _is_plain(literal: NumberLiteral) -> bool:
    return literal.is_plain and not literal.may_be_code


def _remove_grouping(texts: pa.Array, mark: DecimalMark) -> pa.Array | None:
    """Return `texts` with a decimal point only, or None if the other mark is not between groups."""
    separator = "," if mark == "." else "."
    offsets, data = get_string_buffers(texts)
    if (is_separator := data == ord(separator)).any():
        removed_counts = np.cumsum(
            np.bincount(
                np.searchsorted(offsets, np.flatnonzero(is_separator), "right"),
                minlength=len(offsets),
            ),
            dtype=offsets.dtype,
        )
        pattern = rf"^-?[1-9]\d{{0,2}}(?:[{separator}]\d{{3}})+(?:[{mark}]\d*)?$"
        grouped_texts = texts.filter(np.diff(removed_counts) > 0)
        if not pc.all(pc.match_substring_regex(grouped_texts, pattern)).as_py():
            return None
        offsets, data = offsets - removed_counts, data[~is_separator]
    if mark == ",":
        data = data + (data == ord(",")) * np.uint8(ord(".") - ord(","))
    validity = pa.array(convert_mask(texts.is_valid())).buffers()[1] if texts.null_count else None
    buffers = [validity, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(texts.type, len(texts), buffers)


def _has_only_unpadded_integers(texts: pa.Array) -> bool:
    offsets, data = get_string_buffers(texts)
    first_bytes = data.take(offsets[:-1][np.diff(offsets) > 1])
    has_other_notation = (data == ord(".")) | (data == ord("+")) | (data == ord("E"))
    return not (has_other_notation.any() or (first_bytes == ord("0")).any())
