"""Parsing and evaluation of row filter conditions."""

import math
import operator
import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from regdesk.common.errors import UserError, build_not_found_error
from regdesk.config.read_options import ColumnType
from regdesk.config.stages import FilterCondition
from regdesk.table.levels import normalize_level
from regdesk.table.table_view import TableView

COMPARISON_OPERATORS = frozendict(
    {
        "=": operator.eq,
        "!=": operator.ne,
        "<": operator.lt,
        "<=": operator.le,
        ">": operator.gt,
        ">=": operator.ge,
    }
)
_OPERATOR_PATTERN = re.compile(r"<=|>=|!=|==?|<|>|(?<=\s)is (?:missing|present)$")
_QUOTED_NAME_PATTERN = re.compile(r'"(.+?)"|`(.+?)`|“(.+?)”', re.DOTALL)


def parse_condition(text: str) -> FilterCondition:
    """Parse `text`. Names and values may contain operators: “age>65 = yes”, “income = <=50K”."""
    text = text.strip()
    quoted_name = _QUOTED_NAME_PATTERN.match(text)
    matches = [
        match
        for match in _OPERATOR_PATTERN.finditer(text, quoted_name.end() if quoted_name else 1)
        if match.end() < len(text) or match[0].startswith("is")
    ]
    if not matches:
        raise UserError(
            f"“{text}” is not a condition. Write it like “age >= 18” or “note is missing”.",
            code="invalid_condition",
            text=text,
        )
    match = max(matches, key=_rank_operator_match)
    column_name, value = text[: match.start()].strip(), text[match.end() :].strip()
    if quoted_name and column_name == quoted_name[0]:
        column_name = column_name[1:-1]
    return FilterCondition(column_name, match[0].replace("==", "="), value)  # type: ignore[arg-type]


def evaluate_condition(table_view: TableView, condition: FilterCondition) -> NDArray[np.bool_]:
    """Return the mask of matching rows. Of the comparisons, a missing cell satisfies only !=."""
    name, symbol, value = condition.column, condition.operator, condition.value
    column_type = table_view.get_column_type(name)
    if symbol not in COMPARISON_OPERATORS:
        return table_view.get_missing_mask(name) == (symbol == "is missing")
    if column_type in ("category", "text"):
        if symbol not in ("=", "!="):
            raise UserError(
                f"“{name}” holds labels, which have no order. Use = or != instead of {symbol}.",
                code="unordered_comparison",
                column_name=name,
                operator=symbol,
            )
        codes, levels = table_view.get_category_codes(name)
        key = normalize_level(value)
        # The final entry is for the code -1 of missing cells.
        is_equal = np.array([*(normalize_level(level) == key for level in levels), False])
        if not is_equal.any():
            raise build_not_found_error(f"level of “{name}”", value, levels)
        return is_equal[codes] == (symbol == "=")
    operand = _parse_operand(value, column_type)
    if math.isnan(operand):
        example = "a date like 2024-01-31" if column_type == "date" else "a number like 1234.5"
        raise UserError(
            f"“{name}” can be compared only with {example}, not “{value}”.",
            code="invalid_comparison_value",
            column_name=name,
            value=value,
        )
    return COMPARISON_OPERATORS[symbol](table_view.get_numeric_values(name), operand)


def _rank_operator_match(match: re.Match[str]) -> tuple[bool, bool, bool]:
    """Return a sort key that is greatest for the most plausible operator of a condition."""
    left, right = match.string[: match.start()], match.string[match.end() :]
    # Only numbers and dates are ordered, and neither contains an operator.
    is_valid = match[0][0] not in "<>" or not _OPERATOR_PATTERN.search(right)
    is_outside_brackets = sum(map(left.count, "([")) <= sum(map(left.count, ")]"))
    has_surrounding_spaces = left[-1].isspace() and not right[:1].strip()
    return is_valid, is_outside_brackets, has_surrounding_spaces


def _parse_operand(value: str, column_type: ColumnType) -> float:
    """Return `value` as a number, or as days since 1970 for a date column; NaN if it is invalid."""
    try:
        if column_type == "date":
            elapsed = pd.to_datetime(value, format="ISO8601") - pd.Timestamp(0)
            return elapsed / pd.Timedelta(days=1)
        return float(value)
    except ValueError, TypeError:
        return math.nan
