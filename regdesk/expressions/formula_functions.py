"""The functions and operators of formulas: their type rules, and their reduction to primitives."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple

from regdesk.expressions.formula_nodes import FormulaNode, LiteralValue, ValueType, build_call

MAX_ARGUMENT_COUNT = 50
MAX_ROUNDING_DIGITS = 15
MAX_CHARACTER_COUNT = 10_000
TEXT_DECIMAL_COUNT = 4  # of a number that is used as text
# 1.005 · 100 is 100.49999999999999 in binary. This factor rounds it up, as spreadsheets do.
_ROUNDING_FACTOR = 1 + 2**-51
_TYPE_NOUNS = frozendict(number="a number", date="a date", text="text")

type CallBuilder = Callable[[str, Sequence[FormulaNode]], FormulaNode]


class OperandTypeError(Exception):
    """The operand at `operand_index` is unsuitable. The parser adds its position."""

    def __init__(self, operand_index: int, reason: str) -> None:
        super().__init__(reason)
        self.operand_index = operand_index


class FormulaFunction(NamedTuple):
    usage: str
    description: str
    build_node: CallBuilder
    min_argument_count: int = 1
    max_argument_count: int = 1


def build_operation(symbol: str, operands: Sequence[FormulaNode]) -> FormulaNode:
    """Return the node for a unary or binary operator."""
    types = tuple(operand.value_type for operand in operands)
    if symbol in ("=", "!=", "<", "<=", ">", ">="):
        return _build_comparison(symbol, operands)
    if symbol == "-" and len(operands) == 1:
        node = build_call("number", "negate", _convert_operand(symbol, operands, 0, "number"))
        if isinstance(literal := operands[0], LiteralValue) and isinstance(literal.value, float):
            return LiteralValue("number", -literal.value)
        return node
    if (symbol, *types) in (
        ("+", "date", "number"),
        ("+", "number", "date"),
        ("-", "date", "number"),
    ):
        return build_call("date", "date", build_call("number", symbol, *operands))
    if symbol == "-" and "date" in types:
        return build_call("number", symbol, *_convert_operands(symbol, operands, "date"))
    return _build_numeric_call(symbol, operands)


def _convert_operand(
    name: str, operands: Sequence[FormulaNode], index: int, value_type: ValueType
) -> FormulaNode:
    """Return the operand as `value_type`. Quoted text may be a date, and "" is of any type."""
    operand = operands[index]
    if operand.value_type == value_type:
        return operand
    expected = _TYPE_NOUNS[value_type]
    if isinstance(operand, LiteralValue):
        if operand.value is None:
            return LiteralValue(value_type, None)
        if value_type == "date":
            expected += ' such as "2024-01-31"'
            with suppress(ValueError, TypeError):
                elapsed = datetime.fromisoformat(operand.value) - datetime(1970, 1, 1)  # type: ignore[arg-type]
                return LiteralValue("date", elapsed / timedelta(days=1))
    reason = f"“{name}” needs {expected} here, not {_TYPE_NOUNS[operand.value_type]}."
    raise OperandTypeError(index, reason)


def _convert_operands(
    name: str, operands: Sequence[FormulaNode], value_type: ValueType, start: int = 0
) -> list[FormulaNode]:
    indices = range(start, len(operands))
    return [_convert_operand(name, operands, index, value_type) for index in indices]


def _find_common_type(operands: Sequence[FormulaNode]) -> ValueType:
    """Return the type of the first operand other than quoted text, which may be converted."""
    types = (
        operand.value_type
        for operand in operands
        if not (isinstance(operand, LiteralValue) and operand.value_type == "text")
    )
    return next(types, "text")


def _convert_to_text(name: str, operands: Sequence[FormulaNode], index: int) -> FormulaNode:
    if operands[index].value_type == "number":
        return build_call("text", "text", _round_number(operands[index], TEXT_DECIMAL_COUNT))
    return _convert_operand(name, operands, index, "text")


def _get_integer(name: str, operands: Sequence[FormulaNode], minimum: int, maximum: int) -> int:
    """Return the second operand, which must be a literal integer from `minimum` to `maximum`."""
    match operands[1]:
        case LiteralValue("number", float(value)) if minimum <= value <= maximum and not value % 1:
            return int(value)
    raise OperandTypeError(1, f"“{name}” needs an integer from {minimum} to {maximum:,} here.")


def _build_numeric_call(name: str, operands: Sequence[FormulaNode]) -> FormulaNode:
    primitive_name = "log" if name == "ln" else name
    return build_call("number", primitive_name, *_convert_operands(name, operands, "number"))


def _build_comparison(symbol: str, operands: Sequence[FormulaNode]) -> FormulaNode:
    for index, operand in enumerate(operands):
        if isinstance(operand, LiteralValue) and operand.value is None:
            raise OperandTypeError(index, "To test for a missing value, use is_missing(x).")
    value_type = _find_common_type(operands)
    if value_type != "text":
        return build_call("number", symbol, *_convert_operands(symbol, operands, value_type))
    if symbol not in ("=", "!="):
        raise OperandTypeError(0, f"Text has no order. Use = or != instead of {symbol}.")
    texts = [_convert_to_text(symbol, operands, index) for index in range(2)]
    is_equal = build_call("number", "text_equals", *texts)
    return is_equal if symbol == "=" else build_call("number", "not", is_equal)


def _round_number(operand: FormulaNode, digit_count: int) -> FormulaNode:
    factor = LiteralValue("number", 10.0**digit_count * _ROUNDING_FACTOR)
    integer = build_call("number", "round", build_call("number", "*", operand, factor))
    if not digit_count:
        return integer
    scale = LiteralValue("number", math.pow(10, abs(digit_count)))
    return build_call("number", "/" if digit_count > 0 else "*", integer, scale)


def _build_round(name: str, operands: Sequence[FormulaNode]) -> FormulaNode:
    limit = MAX_ROUNDING_DIGITS
    digit_count = _get_integer(name, operands, -limit, limit) if len(operands) > 1 else 0
    return _round_number(_convert_operand(name, operands, 0, "number"), digit_count)


def _build_extremum(name: str, operands: Sequence[FormulaNode]) -> FormulaNode:
    value_type: ValueType = "date" if _find_common_type(operands) == "date" else "number"
    return build_call(value_type, name, *_convert_operands(name, operands, value_type))


def _build_if(name: str, operands: Sequence[FormulaNode]) -> FormulaNode:
    test = _convert_operand(name, operands, 0, "number")
    value_type = _find_common_type(operands[1:])
    return build_call(value_type, name, test, *_convert_operands(name, operands, value_type, 1))


def _build_coalesce(name: str, operands: Sequence[FormulaNode]) -> FormulaNode:
    value_type = _find_common_type(operands)
    *preferred_operands, node = _convert_operands(name, operands, value_type)
    for operand in reversed(preferred_operands):
        node = build_call(value_type, name, operand, node)
    return node


def _build_missing_test(name: str, operands: Sequence[FormulaNode]) -> FormulaNode:
    return build_call("number", name, *operands)


def _build_date_part(name: str, operands: Sequence[FormulaNode]) -> FormulaNode:
    return build_call("number", name, *_convert_operands(name, operands, "date"))


def _build_substring(name: str, operands: Sequence[FormulaNode]) -> FormulaNode:
    count = _get_integer(name, operands, 1, MAX_CHARACTER_COUNT) if len(operands) > 1 else 1
    text = _convert_to_text(name, operands, 0)
    return build_call("text", name, text, LiteralValue("number", float(count)))


def _build_text_call(name: str, operands: Sequence[FormulaNode]) -> FormulaNode:
    texts = [_convert_to_text(name, operands, index) for index in range(len(operands))]
    return build_call("text" if name == "concat" else "number", name, *texts)


FUNCTIONS: Mapping[str, FormulaFunction] = frozendict(
    {
        function.usage.partition("(")[0]: function
        for function in (
            FormulaFunction("log(x)", "The natural logarithm", _build_numeric_call),
            FormulaFunction("ln(x)", "The natural logarithm", _build_numeric_call),
            FormulaFunction("log10(x)", "The logarithm to base 10", _build_numeric_call),
            FormulaFunction("exp(x)", "e to the power x", _build_numeric_call),
            FormulaFunction("sqrt(x)", "The square root", _build_numeric_call),
            FormulaFunction("abs(x)", "The absolute value", _build_numeric_call),
            FormulaFunction("round(x, digits)", "Halves round away from zero", _build_round, 1, 2),
            FormulaFunction("min(a, b, …)", "The smallest", _build_extremum, 2, MAX_ARGUMENT_COUNT),
            FormulaFunction("max(a, b, …)", "The largest", _build_extremum, 2, MAX_ARGUMENT_COUNT),
            FormulaFunction("if(test, a, b)", "a where the test holds, else b", _build_if, 3, 3),
            FormulaFunction("is_missing(x)", "1 where x is missing, else 0", _build_missing_test),
            FormulaFunction(
                "coalesce(a, b, …)", "The first present", _build_coalesce, 2, MAX_ARGUMENT_COUNT
            ),
            FormulaFunction("year(date)", "The year", _build_date_part),
            FormulaFunction("month(date)", "1 for January to 12 for December", _build_date_part),
            FormulaFunction("day(date)", "The day of the month", _build_date_part),
            FormulaFunction("weekday(date)", "1 for Monday to 7 for Sunday", _build_date_part),
            FormulaFunction("hour(date)", "0 to 23", _build_date_part),
            FormulaFunction("left(text, count)", "The first characters", _build_substring, 1, 2),
            FormulaFunction("right(text, count)", "The last characters", _build_substring, 1, 2),
            FormulaFunction(
                "contains(text, part)", "1 or 0, in any letter case", _build_text_call, 2, 2
            ),
            FormulaFunction(
                "concat(a, b, …)", "The texts joined", _build_text_call, 1, MAX_ARGUMENT_COUNT
            ),
        )
    }
)
