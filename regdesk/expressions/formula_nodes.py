"""The typed nodes of a parsed formula.

A date is days since 1970, and a test is the number 1 or 0. Empty text is missing.
"""

from collections.abc import Iterator
from typing import Literal

import msgspec

type ValueType = Literal["number", "date", "text"]
type FormulaNode = LiteralValue | ColumnValue | FunctionCall

# The dates of the years 1 to 9999, as days since 1970
MIN_DATE_DAYS = -719_162
MAX_DATE_DAYS = 2_932_896


class LiteralValue(msgspec.Struct, frozen=True, gc=False):
    value_type: ValueType
    value: float | str | None  # None is the missing value


class ColumnValue(msgspec.Struct, frozen=True, gc=False):
    value_type: ValueType
    column_name: str


class FunctionCall(msgspec.Struct, frozen=True, gc=False):
    """A primitive, which every backend implements. `formula_functions` reduces calls to these.

    Attributes:
        depth: The length of the longest chain of calls, including this one.
    """

    value_type: ValueType
    function_name: str
    operands: tuple[FormulaNode, ...]
    depth: int


def build_call(value_type: ValueType, function_name: str, *operands: FormulaNode) -> FunctionCall:
    depths = [operand.depth for operand in operands if isinstance(operand, FunctionCall)]
    return FunctionCall(value_type, function_name, operands, 1 + max(depths, default=0))


def iterate_formula_nodes(node: FormulaNode) -> Iterator[FormulaNode]:
    """Yield `node` and its descendants, in pre-order."""
    yield node
    if isinstance(node, FunctionCall):
        for operand in node.operands:
            yield from iterate_formula_nodes(operand)
