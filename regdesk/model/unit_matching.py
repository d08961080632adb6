"""Comparison of each cell's unit with the unit that its column had in training."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from regdesk.core.arrays import Array, BoolArray
from regdesk.features.input_encoding import ColumnSchema
from regdesk.model.row_flags import RowFlag, find_extrapolated_values
from regdesk.readers.units import allows_bare_number

PERCENT = "%"
_UNIT_SYNONYMS = frozendict(
    {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "INR": "₹", "￥": "¥", "℃": "°C", "L": "l"}
    | {"m2": "m²", "㎡": "m²", "m3": "m³", "sqft": "ft²", "sq ft": "ft²", "ft2": "ft²"}
    | {"hr": "h", "hour": "h", "sec": "s", "yr": "year", "d": "day"}
)


def generate_unit_flags(
    schema: ColumnSchema, values: Array, cell_units: pd.Categorical
) -> Iterator[RowFlag]:
    """Yield a flag for each unit among `cell_units` that is not known to be that of `schema`."""
    if (training_unit := schema.unit) is None:
        return
    for code, unit in enumerate(cell_units.categories.tolist()):
        if _normalize_unit(unit) == _normalize_unit(training_unit):
            continue
        row_mask = (cell_units.codes == code) & ~np.isnan(values)
        reason = (
            f"{f'in {unit}' if unit else 'without a unit'}, but trained "
            f"{f'in {training_unit}' if training_unit else 'without a unit'}"
        )
        if not unit:
            # A workbook or a DataFrame stores 20% as 0.2, but a bare 20 is on another scale.
            if not allows_bare_number(training_unit):
                is_outside = find_extrapolated_values(schema, values).outside
                yield RowFlag(schema.name, reason, row_mask & is_outside, "fatal")
        elif training_unit:
            yield RowFlag(schema.name, reason, row_mask, "fatal")
        elif allows_bare_number(unit):
            yield RowFlag(schema.name, reason, row_mask)  # training may have implied this unit
        else:
            if unit == PERCENT:
                row_mask &= ~_find_certain_fractions(schema, values)
            yield RowFlag(schema.name, reason, row_mask, "fatal")


def _normalize_unit(unit: str) -> str:
    return _UNIT_SYNONYMS.get(unit, unit)


def _find_certain_fractions(schema: ColumnSchema, fractions: Array) -> BoolArray:
    """Mark the percentages that the bare training values can only have held as fractions."""
    has_fractions = all(abs(bound or 0) <= 1 for bound in (schema.minimum, schema.maximum))
    is_too_large = find_extrapolated_values(schema, 100 * fractions).outside
    return np.asarray((fractions == 0) | (has_fractions & is_too_large))
