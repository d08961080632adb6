"""Flags on scored rows whose prediction is unreliable or impossible."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from regdesk.core.arrays import Array, BoolArray
from regdesk.features.input_encoding import ColumnSchema
from regdesk.model.input_cleaning import InputColumn
from regdesk.table.levels import normalize_level
from regdesk.table.table_view import TableView

# A routine flag marks a case that the model is built for. A fatal one leaves no prediction.
type FlagSeverity = Literal["routine", "warning", "fatal"]

EXTRAPOLATION_MARGIN_FRACTION = 0.25  # beyond the training range, as a fraction of that range
FLAG_SEPARATOR = "; "


class RowFlag(NamedTuple):
    column_name: str
    reason: str
    row_mask: BoolArray
    severity: FlagSeverity = "warning"

    def __str__(self) -> str:
        return f"{self.column_name}: {self.reason}" if self.column_name else self.reason


class RangeMasks(NamedTuple):
    below: BoolArray
    above: BoolArray

    @property
    def outside(self) -> BoolArray:
        return self.below | self.above


def find_extrapolated_values(schema: ColumnSchema, values: Array) -> RangeMasks:
    """Mark the `values` that are far beyond the training range of a number or date column."""
    if schema.minimum is None or schema.maximum is None:
        return RangeMasks(*np.zeros((2, len(values)), bool))
    margin = EXTRAPOLATION_MARGIN_FRACTION * (schema.maximum - schema.minimum)
    return RangeMasks(values < schema.minimum - margin, values > schema.maximum + margin)


def generate_column_flags(
    column: InputColumn, table_view: TableView, rejected_mask: BoolArray | np.bool_ = np.False_
) -> Iterator[RowFlag]:
    """Yield the flags that the values of `column` raise, and possibly some that mark no row.

    `rejected_mask` marks the values that are missing for a reason that has its own flag.
    """
    if column.is_history_only:
        return  # its lags are flagged, in the rows that read them
    name, schema = column.name, column.schema
    if column.column_type == "number" and _has_only_unflagged_numbers(column, table_view):
        return
    missing_mask = table_view.get_missing_mask(name) & ~rejected_mask
    if column.allows_missing:
        yield RowFlag(name, "missing", missing_mask, "routine")
    else:
        yield RowFlag(name, column.missing_reason, missing_mask, "fatal")

    if schema.levels and column.is_term_input:
        yield RowFlag(name, "level not seen in training", _find_unseen_rows(schema, table_view))
    if column.column_type == "category":
        return
    values = table_view.get_numeric_values(name)
    below_mask, above_mask = find_extrapolated_values(schema, values)
    if column.must_be_positive:
        yield RowFlag(name, "not above zero, so it has no logarithm", values <= 0, "fatal")
        below_mask &= values > 0
    yield RowFlag(name, "far below the training range", below_mask, "routine")
    yield RowFlag(name, "far above the training range", above_mask, "routine")


def format_row_flags(flags: Sequence[RowFlag], row_count: int) -> pa.Array:
    """Return the text of each row's flags, which is empty for a row without any."""
    texts, codes = [""], np.zeros(row_count, np.intp)
    for flag in flags:
        previous_codes, indices = np.unique(codes[flag.row_mask], return_inverse=True)
        codes[flag.row_mask] = len(texts) + indices
        texts += [
            f"{texts[code]}{FLAG_SEPARATOR}{flag}" if code else str(flag)
            for code in previous_codes.tolist()
        ]
    return pa.array(texts).take(codes)


def _has_only_unflagged_numbers(column: InputColumn, table_view: TableView) -> bool:
    """Return whether no value raises a flag, which the two extremes show."""
    values = table_view.get_numeric_values(column.name)
    extremes = np.array([values.min(initial=np.inf), values.max(initial=-np.inf)])
    is_valid = extremes[0] > (0 if column.must_be_positive else -np.inf)  # False for NaN
    return bool(is_valid and not find_extrapolated_values(column.schema, extremes).outside.any())


def _find_unseen_rows(schema: ColumnSchema, table_view: TableView) -> BoolArray:
    codes, labels = table_view.get_category_codes(schema.name)
    unseen_labels = set(labels).difference(schema.levels)
    if unseen_labels:
        known_keys = set(map(normalize_level, schema.levels))
        unseen_labels = {text for text in unseen_labels if normalize_level(text) not in known_keys}
    return np.array([*(label in unseen_labels for label in labels), False])[codes]
