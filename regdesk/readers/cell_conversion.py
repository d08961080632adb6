"""Conversion of cells to a given type, in which no cell depends on another."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from regdesk.config.read_options import ColumnType, ReadOptions
from regdesk.readers.date_parser import parse_dates
from regdesk.readers.duration_parser import parse_durations
from regdesk.readers.number_parser import NumberCells, is_letter_flag, mask_numeric_codes
from regdesk.readers.plain_numbers import cast_numbers
from regdesk.readers.raw_column import BooleanMask, Cells, RawColumn
from regdesk.readers.type_inference import mask_missing_codes
from regdesk.readers.units import DEBIT_UNIT, DURATION_UNIT


class ConvertedCells(NamedTuple):
    values: Any  # float64, datetime64, or a Categorical of the cells as typed
    unparsed_mask: BooleanMask
    units: Any  # a Categorical, spelled as in `Table.units`; "" for none


def convert_cells(
    cells: Cells, column_type: ColumnType, options: ReadOptions, unit: str = ""
) -> ConvertedCells:
    """Convert under the decimal mark, date order and missing codes of `options`.

    Without a mark or an order, each cell has the first that fits: a point, or the day first.
    `unit` is the expected unit. It selects a notation, and rejects no cell.
    """
    column = mask_missing_codes(RawColumn.from_cells(cells), options)
    unparsed_mask = np.zeros(len(column), bool)
    no_units = pd.Categorical.from_codes(np.zeros(len(column), np.int8), pd.Index([""]))
    if column_type == "number":
        numbers = _convert_numbers(column, options, unit, no_units)
        values = mask_numeric_codes(numbers.values, options)
        return numbers._replace(values=np.where(np.isinf(values), np.nan, values))
    if column_type == "date":
        dates = parse_dates(column, options.date_order or "dmy")
        indices = dates.unparsed_indices
        if len(indices) and not options.date_order:
            dates.values[indices] = parse_dates(column.select_rows(indices), "mdy").values
        unparsed_mask[indices] = np.isnat(dates.values[indices])
        return ConvertedCells(dates.values, unparsed_mask, no_units)
    texts = column.format_cells()
    labels = pc.if_else(pc.equal(texts, ""), None, texts).dictionary_encode()
    return ConvertedCells(labels.to_pandas().array, unparsed_mask, no_units)


def _convert_numbers(
    column: RawColumn, options: ReadOptions, unit: str, no_units: Any
) -> ConvertedCells:
    values = column.numbers
    if column.texts is not None:
        values = cast_numbers(column.texts, options.decimal) if values is None else None
    if values is not None:
        return ConvertedCells(values, np.zeros(len(column), bool), no_units)
    cells = NumberCells(column.texts)
    values = cells.compute_values([options.decimal] if options.decimal else [".", ","], unit)
    units = [literal.unit if literal else "" for literal in cells.literals]
    if not unit:
        units = ["" if is_letter_flag(cell_unit) else cell_unit for cell_unit in units]
    elif unit.endswith(DEBIT_UNIT):
        units = [cell_unit and cell_unit + DEBIT_UNIT for cell_unit in units]
    row_units = pd.Categorical(units).take(cells.codes)
    if unit == DURATION_UNIT:
        seconds = parse_durations(RawColumn(texts=column.texts)).values
        values = np.where(np.isnan(seconds), values, seconds)
        row_units = pd.Categorical(np.where(np.isnan(seconds), row_units, DURATION_UNIT))
    unparsed_mask = np.isnan(values) & ~cells.find_missing_rows()
    return ConvertedCells(np.fmax(values, column.get_numbers()), unparsed_mask, row_units)
