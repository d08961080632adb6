"""Conversion of the cells of one column to a model's input. No cell affects another."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from regdesk.config.read_options import ReadOptions
from regdesk.core.arrays import BoolArray
from regdesk.model.cell_arrays import format_cell_texts, remove_formula_guard, take_cells
from regdesk.model.cell_conventions import CellConventions
from regdesk.model.input_cleaning import InputColumn
from regdesk.model.level_matching import LevelMatcher
from regdesk.model.row_flags import RowFlag
from regdesk.model.unit_matching import generate_unit_flags
from regdesk.readers import Cells, ConvertedCells, convert_cells
from regdesk.readers.units import allows_bare_number
from regdesk.table.level_aliases import BOOLEAN_NUMBERS
from regdesk.table.levels import normalize_level


class ConvertedColumn(NamedTuple):
    """The values of one input.

    Attributes:
        values: float64, datetime64 or a Categorical.
        rejected_mask: The cells that were made missing, for a reason that `flags` gives.
        level_by_alias: The texts that matched a level only by their value.
    """

    values: Any
    flags: list[RowFlag]
    rejected_mask: BoolArray | np.bool_ = np.False_
    level_by_alias: Mapping[str, str] = frozendict()


class ColumnConverter:
    """Converts the cells of the source column `source_name` to `column`. It is thread-safe."""

    def __init__(self, column: InputColumn, source_name: str, conventions: CellConventions) -> None:
        self.column, self.source_name = column, source_name
        self._options = conventions.get_options(source_name)
        self._requested_options = conventions.requested_options
        self._accepts_bare_numbers = (
            column.column_type == "number"
            and allows_bare_number(column.schema.unit or "")
            and not self._options.missing
        )
        self._level_matcher = None
        if column.column_type == "category":
            self._level_matcher = LevelMatcher(column, self._options)

    def convert_column(self, cells: Cells, implied_unit: str = "") -> ConvertedColumn:
        """Convert `cells`. Those without a unit of their own are in `implied_unit`."""
        column = self.column
        if self._level_matcher:
            levels, level_by_alias, flags = self._level_matcher.match_cells(cells)
            return ConvertedColumn(levels, flags, level_by_alias=level_by_alias)
        if self._accepts_bare_numbers and not implied_unit and _needs_no_conversion(cells):
            return ConvertedColumn(np.asarray(cells), [])
        values, unparsed_mask, units = self._convert_values(cells)
        unreadable_flag = RowFlag(column.name, "unreadable, taken as missing", unparsed_mask)
        if not column.allows_missing:
            unreadable_flag = RowFlag(
                column.name, "unreadable, but required", unparsed_mask, "fatal"
            )
        if column.column_type == "date":
            return ConvertedColumn(values, [unreadable_flag], unparsed_mask)
        if implied_unit:
            units = pd.Categorical(np.where(units == "", implied_unit, units))
        known_values = values
        if column.missing_codes:
            known_values = np.where(np.isin(values, column.missing_codes), np.nan, values)
        unit_flags = list(generate_unit_flags(column.schema, known_values, units))
        rejected_mask = unparsed_mask
        for flag in unit_flags:
            if flag.severity == "fatal":
                values = np.where(flag.row_mask, np.nan, values)
                rejected_mask = rejected_mask | flag.row_mask
        return ConvertedColumn(values, [unreadable_flag, *unit_flags], rejected_mask)

    def _convert_values(self, cells: Cells) -> ConvertedCells:
        """Convert under the column's conventions, and retry the failures under any other."""
        converted = self._call_reader(cells, self._options)
        if not converted.unparsed_mask.any():
            return converted
        row_indices = np.flatnonzero(converted.unparsed_mask)
        encoded_texts = format_cell_texts(take_cells(cells, row_indices)).dictionary_encode()
        texts = [remove_formula_guard(text) for text in encoded_texts.dictionary.to_pylist()]
        retried = self._call_reader(
            pa.array(self._replace_booleans(texts)), self._requested_options
        )
        text_indices = encoded_texts.indices.to_numpy()

        def merge_rows(array: np.ndarray, retried_array: np.ndarray) -> np.ndarray:
            array = array.copy()
            array[row_indices] = retried_array[text_indices]
            return array

        units = converted.units.categories.union(retried.units.categories, sort=False)
        unit_codes = merge_rows(
            converted.units.set_categories(units).codes, retried.units.set_categories(units).codes
        )
        return ConvertedCells(
            merge_rows(converted.values, retried.values),
            merge_rows(converted.unparsed_mask, retried.unparsed_mask),
            pd.Categorical.from_codes(unit_codes, units),
        )

    def _call_reader(self, cells: Cells, options: ReadOptions) -> ConvertedCells:
        return convert_cells(cells, self.column.column_type, options, self.column.schema.unit or "")

    def _replace_booleans(self, texts: list[str]) -> list[str]:
        """Spell TRUE as 1 and FALSE as 0, if the training values ran from 0 to 1."""
        if (self.column.schema.minimum, self.column.schema.maximum) != (0, 1):
            return texts
        return [str(BOOLEAN_NUMBERS.get(normalize_level(text), text)) for text in texts]


def _needs_no_conversion(cells: Cells) -> bool:
    is_float = cells.dtype == np.float64 if isinstance(cells, pd.Series) else cells.type == "double"
    return is_float and not np.isinf(np.asarray(cells)).any()
