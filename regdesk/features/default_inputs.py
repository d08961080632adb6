"""Selects the input columns, and decides which columns are not inputs by default."""

import re
from collections import defaultdict
from collections.abc import Container
from typing import NamedTuple

import numpy as np

from regdesk.common.errors import UserError
from regdesk.common.formatting import format_list
from regdesk.common.notices import Notice
from regdesk.common.progress import report_progress
from regdesk.config.stages import SampleConfig
from regdesk.core.arrays import BoolArray
from regdesk.features.entities import has_category_name, may_be_integer
from regdesk.features.input_encoding import MIN_LEVEL_ROW_COUNT
from regdesk.features.terms import MAX_LEVEL_COUNT
from regdesk.table.table_view import FloatArray, IndexArray, TableView

# With more levels than this, a column is an input only if its levels are likely to recur.
MAX_UNCHECKED_LEVEL_COUNT = 2000
MIN_RECURRING_LEVEL_ROW_COUNT = 5
MAX_DISTINCT_LEVEL_COUNT = 20  # up to this many levels, a column is never an identifier
MIN_IDENTIFIER_DISTINCT_FRACTION = 0.9
IDENTIFIER_NAME_PATTERN = re.compile(
    r"(?i:(^|[\W_])(id|key|uuid|index|idx|row.?names?|serial)([\W_]|$))|[a-z]I[Dd]$"
    r"|(?i:^(row|no|nr|obs|case|record|#|unnamed: 0|序号|编号)\.?$|[\W_](no|nr|number)\.?$)"
)
_IDENTIFIER_REASON = "an identifier"
_FREE_TEXT_REASON = "an identifier or free text"


class InputSelection(NamedTuple):
    column_names: list[str]
    notices: list[Notice]


def select_input_columns(
    table_view: TableView, config: SampleConfig, role_columns: Container[str]
) -> InputSelection:
    """Return `config.features`, or by default every usable column not in `role_columns`."""
    if config.features is not None:
        _validate_features(table_view, config.features, config.target)
        return InputSelection(list(dict.fromkeys(config.features)), [])
    names_by_reason = defaultdict[str, list[str]](list)
    names = [name for name in table_view.column_accessor.column_types if name not in role_columns]
    for name in table_view.screen_columns(names, _may_be_excluded):
        report_progress()
        if reason := find_exclusion_reason(table_view, name):
            names_by_reason[reason].append(name)
    excluded_names = {*names for names in names_by_reason.values()}
    input_names = [name for name in names if name not in excluded_names]
    descriptions = {
        reason: f"{format_list(names)} ({reason})" for reason, names in names_by_reason.items()
    }
    if not input_names:
        cause = "The table has no other column."
        if descriptions:
            cause = f"Not usable: {'; '.join(descriptions.values())}."
        raise UserError(
            f"There is no usable input to predict “{config.target}” from. {cause}",
            code="no_usable_inputs",
            column_names=tuple(name for names in names_by_reason.values() for name in names),
        )
    notices = [
        Notice(
            f"Not used: {descriptions[reason]}.",
            column_names=tuple(names),
            code="columns_not_used",
            details={"reason": reason},
        )
        for reason, names in names_by_reason.items()
    ]
    return InputSelection(input_names, notices)


def find_exclusion_reason(table_view: TableView, column_name: str) -> str | None:
    """Return why the column is not an input by default, or None if it is one."""
    match table_view.get_column_type(column_name):
        case "text":
            return _FREE_TEXT_REASON
        case "category":
            return _find_category_exclusion_reason(table_view, column_name)
        case _:
            return _find_numeric_exclusion_reason(table_view, column_name)


def _may_be_excluded(end_values: FloatArray) -> BoolArray:
    """Two different fractions prove that a number is not empty, constant or an identifier."""
    return ~(np.abs(end_values[0] - end_values[1]) > 0) | may_be_integer(end_values)


def _find_category_exclusion_reason(table_view: TableView, column_name: str) -> str | None:
    counts = np.bincount(table_view.get_category_codes(column_name).codes + 1)
    level_counts = counts[1:]  # the first entry counts the missing values
    if np.count_nonzero(level_counts) > max(MAX_DISTINCT_LEVEL_COUNT, level_counts.sum() / 2):
        return _FREE_TEXT_REASON
    level_count = np.count_nonzero(level_counts >= MIN_LEVEL_ROW_COUNT)
    if level_count > MAX_LEVEL_COUNT:
        return f"over {MAX_LEVEL_COUNT:,} levels"
    if level_count > MAX_UNCHECKED_LEVEL_COUNT and _is_identifier(column_name, level_counts):
        return _IDENTIFIER_REASON
    if not level_counts.any():
        return "empty"
    return "constant" if np.count_nonzero(counts) == 1 else None


def _is_identifier(column_name: str, level_counts: IndexArray) -> bool:
    """Test whether a category numbers cases, such as orders, whose values new rows will lack."""
    if has_category_name(column_name):
        return False
    recurring_row_count = level_counts[level_counts >= MIN_RECURRING_LEVEL_ROW_COUNT].sum()
    has_identifier_name = IDENTIFIER_NAME_PATTERN.search(column_name)
    return bool(has_identifier_name or 2 * recurring_row_count < level_counts.sum())


def _find_numeric_exclusion_reason(table_view: TableView, column_name: str) -> str | None:
    values = table_view.get_numeric_values(column_name)
    # Two different end values prove that the column varies, without a pass over it.
    if values[0] == values[-1] or np.isnan(values[0] + values[-1]):
        is_missing = np.isnan(values)
        if is_missing.all():
            return "empty"
        if not is_missing.any() and values.min() == values.max():
            return "constant"
    # Distinct integers may be years or doses, so the name must suggest an identifier too.
    column_types = table_view.column_accessor.column_types
    is_unnamed_index = column_name == "column1" and "column2" not in column_types
    has_identifier_name = is_unnamed_index or IDENTIFIER_NAME_PATTERN.search(column_name)
    if column_types[column_name] == "number" and has_identifier_name:
        values = values[~np.isnan(values)]
        is_integer = np.array_equal(values, values.round())
        if is_integer and len(np.unique(values)) >= MIN_IDENTIFIER_DISTINCT_FRACTION * len(values):
            return _IDENTIFIER_REASON
    return None


def _validate_features(table_view: TableView, features: tuple[str, ...], target: str) -> None:
    for name in features:
        table_view.get_column_type(name)  # raises for an unknown column
    if target in features:
        raise UserError(
            f"“{target}” is the target, so it cannot be an input too.",
            code="target_is_input",
            column_name=target,
        )
    if not features:
        raise UserError("No input is selected. Choose at least one column.", code="no_inputs")
