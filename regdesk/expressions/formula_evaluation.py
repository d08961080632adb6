"""NumPy evaluation of formula nodes.

Numbers are evaluated in blocks that fit in the processor's cache, with NaN as the missing value.
Text is held as codes, and each text function runs once for each distinct combination of operands.
"""

import operator
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from regdesk.common.concurrency import map_parallel
from regdesk.common.errors import UserError
from regdesk.common.progress import report_progress
from regdesk.core.arrays import BoolArray
from regdesk.expressions.calendar_parts import compute_date_part
from regdesk.expressions.formula_nodes import (
    MAX_DATE_DAYS,
    MIN_DATE_DAYS,
    ColumnValue,
    FormulaNode,
    FunctionCall,
    LiteralValue,
    iterate_formula_nodes,
)
from regdesk.table.levels import normalize_level
from regdesk.table.table_view import (
    OPERATIONS_PER_CELL,
    CategoryCodes,
    FloatArray,
    IndexArray,
    TableView,
)

BLOCK_ROW_COUNT = 65_536
MAX_TEXT_LENGTH = 32_767  # as in a spreadsheet's cell; chained formulas could grow exponentially


def _concatenate_texts(*texts: str) -> str:
    if (length := sum(map(len, texts))) > MAX_TEXT_LENGTH:
        raise UserError(
            f"concat would make a text of {length:,} characters; the limit is {MAX_TEXT_LENGTH:,}.",
            code="formula_text_too_long",
            limit=MAX_TEXT_LENGTH,
        )
    return "".join(texts)


_UFUNCS: Mapping[str, np.ufunc] = frozendict(
    {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "negate": np.negative}
    | {"log": np.log, "log10": np.log10, "exp": np.exp, "sqrt": np.sqrt, "abs": np.abs}
)
_TESTS: Mapping[str, Callable[..., Any]] = frozendict(
    {"=": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le}
    | {">": operator.gt, ">=": operator.ge}
    | {"and": np.logical_and, "or": np.logical_or, "not": np.logical_not}
)
_TEXT_FUNCTIONS: Mapping[str, Callable[..., str | bool]] = frozendict(
    text=lambda number: f"{number + 0.0:.15g}",
    left=lambda text, count: text[: int(count)],
    right=lambda text, count: text[-int(count) :],
    concat=_concatenate_texts,
    contains=lambda text, part: part.lower() in text.lower(),
    text_equals=lambda left, right: normalize_level(left) == normalize_level(right),
)


class FormulaValues(NamedTuple):
    values: FloatArray | CategoryCodes
    undefined_row_indices: IndexArray  # missing because of, say, a division by zero


def evaluate_formula(node: FormulaNode, table_view: TableView) -> FormulaValues:
    """Return the value of `node` for each row of `table_view`. It is never infinite."""
    row_count, nodes = len(table_view), list(iterate_formula_nodes(node))
    columns = {
        item.column_name: table_view.get_category_codes(item.column_name)
        if item.value_type == "text"
        else table_view.get_numeric_values(item.column_name)
        for item in dict.fromkeys(item for item in nodes if isinstance(item, ColumnValue))
    }
    if any(item.value_type == "text" for item in nodes):
        return _BlockEvaluator(columns, row_count).evaluate_root(node, np.empty(row_count))
    values = np.empty(row_count)

    def evaluate_block(start: int) -> IndexArray:
        rows = slice(start, start + BLOCK_ROW_COUNT)
        block = {name: column[rows] for name, column in columns.items()}
        result = _BlockEvaluator(block, len(values[rows])).evaluate_root(node, values[rows])
        return result.undefined_row_indices + start

    starts = range(0, row_count, BLOCK_ROW_COUNT)
    undefined_indices = map_parallel(evaluate_block, starts, OPERATIONS_PER_CELL * BLOCK_ROW_COUNT)
    return FormulaValues(values, np.concatenate([np.arange(0), *undefined_indices]))


class _BlockEvaluator:
    """A number is a scalar or an array (rows,). A test without missing values stays boolean."""

    def __init__(self, columns: Mapping[str, Any], row_count: int) -> None:
        self._columns = columns
        self._row_count = row_count
        self._has_floating_point_error = False
        self._undefined_mask: BoolArray | None = None

    def evaluate_root(self, node: FormulaNode, out: FloatArray) -> FormulaValues:
        """Evaluate `node`, into `out` unless it is text."""
        # The processor's error flags find undefined results without a pass over the values.
        with np.errstate(all="call", under="ignore", call=self._record_error):
            values = self._evaluate_node(node, out)
        if node.value_type != "text" and values is not out:
            out[:], values = values, out
        if self._undefined_mask is None:
            return FormulaValues(values, np.arange(0))
        return FormulaValues(values, np.flatnonzero(self._undefined_mask & _find_missing(values)))

    def _record_error(self, *_: object) -> None:
        self._has_floating_point_error = True

    def _evaluate_node(self, node: FormulaNode, out: FloatArray | None = None) -> Any:
        match node:
            case ColumnValue(_, column_name):
                return self._columns[column_name]
            case LiteralValue("text", value):
                codes = np.full(self._row_count, -1 if value is None else 0)
                return CategoryCodes(codes, [str(value)])
            case LiteralValue(_, value):
                return np.float64(np.nan if value is None else value)
        assert isinstance(node, FunctionCall)
        operands = [self._evaluate_node(operand) for operand in node.operands]
        self._has_floating_point_error = False
        values = self._apply_function(node, operands, out)
        if self._has_floating_point_error and node.value_type != "text":
            is_undefined = ~reduce(np.logical_or, map(_find_missing, operands), np.isfinite(values))
            previous_mask = False if self._undefined_mask is None else self._undefined_mask
            self._undefined_mask = is_undefined | previous_mask
            return np.where(is_undefined, np.nan, values)
        return values

    def _apply_function(self, node: FunctionCall, operands: list[Any], out: Any) -> Any:
        name, first = node.function_name, operands[0]
        if name in _TESTS:
            return _propagate_missing(_TESTS[name](*operands), operands)
        if name in _TEXT_FUNCTIONS:
            return self._apply_text_function(node, operands)
        if name == "is_missing":
            return _find_missing(first)
        if name == "coalesce":
            return _select_values(_find_missing(first), operands[1], first)
        if name == "if":
            return _select_values(first, *operands[1:])
        numbers = [np.asarray(operand, float) for operand in operands]
        if name in _UFUNCS:
            return _UFUNCS[name](*numbers, out=out)
        match name:
            case "^":  # NumPy gives 1 for NaN⁰ and 1ᴺᵃᴺ
                return _propagate_missing(np.power(*numbers), numbers)
            case "round":
                return np.trunc(first + np.copysign(0.5, first), out=out)
            case "min" | "max":
                return reduce(np.minimum if name == "min" else np.maximum, numbers)
            case "date":
                is_out_of_range = (first < MIN_DATE_DAYS) | (first > MAX_DATE_DAYS)
                self._has_floating_point_error = bool(is_out_of_range.any())
                return np.where(is_out_of_range, np.nan, first)
        return compute_date_part(first, name)

    def _apply_text_function(self, node: FunctionCall, operands: list[Any]) -> Any:
        function, columns = _TEXT_FUNCTIONS[node.function_name], map(self._encode_operand, operands)
        codes, arguments = np.zeros(self._row_count, np.intp), list[tuple[Any, ...]]([()])
        for column_codes, column_values in columns:
            report_progress()
            values = [None, *column_values]
            codes, keys = pd.factorize(codes * len(values) + column_codes + 1)
            pairs = (divmod(key, len(values)) for key in keys.tolist())
            arguments = [(*arguments[index], values[code]) for index, code in pairs]
        results = [None if None in items else function(*items) for items in arguments]
        if node.value_type != "text":
            return np.array(results, float)[codes]
        is_missing = np.array([result is None for result in results], bool)
        return CategoryCodes(np.where(is_missing[codes], -1, codes), list(map(str, results)))

    def _encode_operand(self, operand: Any) -> tuple[IndexArray, list[Any]]:
        if isinstance(operand, CategoryCodes):
            return operand
        codes, values = pd.factorize(np.broadcast_to(np.asarray(operand, float), self._row_count))
        return codes, values.tolist()


def _find_missing(values: Any) -> Any:
    return values.codes < 0 if isinstance(values, CategoryCodes) else np.isnan(values)


def _propagate_missing(values: Any, operands: list[Any]) -> Any:
    for operand in operands:
        if operand.dtype != bool and np.isnan(operand.min(initial=0)):
            values = np.where(np.isnan(operand), np.nan, values)
    return values


def _select_values(test: Any, if_true: Any, if_false: Any) -> Any:
    if not isinstance(if_true, CategoryCodes):
        return _propagate_missing(np.where(test, if_true, if_false), [test])
    false_codes = np.where(if_false.codes < 0, -1, if_false.codes + len(if_true.levels))
    codes = np.where(np.isnan(test), -1, np.where(test, if_true.codes, false_codes))
    return CategoryCodes(codes, if_true.levels + if_false.levels)
