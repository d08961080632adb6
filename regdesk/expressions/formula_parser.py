"""A precedence-climbing parser from formula text to typed nodes. It executes nothing."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from regdesk.common.errors import build_not_found_error
from regdesk.common.formatting import format_list
from regdesk.config.formula_tokens import FormulaError, Token, match_column_names, tokenize_formula
from regdesk.config.read_options import ColumnType
from regdesk.expressions.formula_functions import (
    FUNCTIONS,
    CallBuilder,
    OperandTypeError,
    build_operation,
)
from regdesk.expressions.formula_nodes import ColumnValue, FormulaNode, FunctionCall, LiteralValue

MAX_NESTING_DEPTH = 60  # of parentheses, and of operations on the results of others

_NOT_PRECEDENCE, _COMPARISON_PRECEDENCE, _SIGN_PRECEDENCE = 3, 4, 7
_BINARY_PRECEDENCES = frozendict(
    {"or": 1, "and": 2}
    | dict.fromkeys(("=", "!=", "<", "<=", ">", ">="), _COMPARISON_PRECEDENCE)
    | {"+": 5, "-": 5, "*": 6, "/": 6, "^": 8}
)


class _Operand(NamedTuple):
    node: FormulaNode
    first_token: Token


def parse_formula(formula: str, column_types: Mapping[str, ColumnType]) -> FormulaNode:
    """Return the root node of `formula`. Raise `FormulaError` with the position of a defect."""
    return _Parser(formula, column_types).parse_formula()


class _Parser:
    def __init__(self, formula: str, column_types: Mapping[str, ColumnType]) -> None:
        self._formula = formula
        self._column_types = column_types
        self._tokens = tokenize_formula(formula)[::-1]  # a stack

    def parse_formula(self) -> FormulaNode:
        self._accept_symbol("=")  # as in a spreadsheet
        node = self._parse_expression(0, 0).node
        if (token := self._tokens[-1]).token_type != "end":
            reason = "This parenthesis was not opened." if token.value == ")" else ""
            raise self._build_syntax_error(token, reason or "Expected an operator.")
        return node

    def _parse_expression(self, min_precedence: int, depth: int) -> _Operand:
        self._check_depth(depth, self._tokens[-1])
        left, is_comparison = self._parse_operand(depth), False
        while (token := self._tokens[-1]).token_type == "symbol":
            precedence = _BINARY_PRECEDENCES.get(token.value, -1)
            if precedence < min_precedence:
                break
            if is_comparison and precedence == _COMPARISON_PRECEDENCE:
                raise self._build_syntax_error(token, "Join two comparisons with “and”.")
            is_comparison = precedence == _COMPARISON_PRECEDENCE
            self._tokens.pop()
            is_left_associative = token.value != "^"
            right = self._parse_expression(precedence + is_left_associative, depth + 1)
            left = left._replace(node=self._build_node(build_operation, token, [left, right]))
        return left

    def _parse_operand(self, depth: int) -> _Operand:
        token = self._tokens.pop()
        node: FormulaNode
        match token.token_type, token.value:
            case "number", text:
                if not math.isfinite(float(text)):
                    raise self._build_syntax_error(token, "This number is too large.")
                node = LiteralValue("number", float(text))
            case "text", text:
                node = LiteralValue("text", text or None)
            case "column", _:
                node = self._resolve_column(token)
            case "function", _:
                node = self._parse_call(token, depth)
            case "symbol", "(":
                node = self._parse_expression(0, depth + 1).node
                self._expect_closing_parenthesis("an operator or “)”")
            case "symbol", "-" | "not":
                precedence = _SIGN_PRECEDENCE if token.value == "-" else _NOT_PRECEDENCE
                operand = self._parse_expression(precedence, depth + 1)
                node = self._build_node(build_operation, token, [operand])
            case "symbol", "+":
                node = self._parse_expression(_SIGN_PRECEDENCE, depth + 1).node
            case _:
                reason = "Expected a column, a number, quoted text or a function."
                raise self._build_syntax_error(token, reason)
        return _Operand(node, token)

    def _parse_call(self, token: Token, depth: int) -> FormulaNode:
        if token.value not in FUNCTIONS:
            reason = str(build_not_found_error("function", token.value, FUNCTIONS))
            raise self._build_error(token, "formula_unknown_function", reason)
        function = FUNCTIONS[token.value]
        self._accept_symbol("(")
        arguments = [self._parse_expression(0, depth + 1)]
        while self._accept_symbol(","):
            arguments.append(self._parse_expression(0, depth + 1))
        self._expect_closing_parenthesis("an operator, “,” or “)”")
        if not function.min_argument_count <= len(arguments) <= function.max_argument_count:
            limits = function.min_argument_count, function.max_argument_count
            counts = dict.fromkeys(map(str, limits))
            reason = (
                f"{function.usage} takes {' to '.join(counts)} arguments, not {len(arguments)}."
            )
            raise self._build_error(token, "formula_argument_count", reason)
        return self._build_node(function.build_node, token, arguments)

    def _resolve_column(self, token: Token) -> ColumnValue:
        names = match_column_names(token.value, self._column_types)
        if len(names) > 1:
            reason = f"“{token.value}” could be {format_list(names)}. Match the letter case."
            raise self._build_error(token, "formula_ambiguous_column", reason)
        if not names:
            error = build_not_found_error("column", token.value, self._column_types)
            reason = str(error)
            if self._tokens[-1].token_type in ("column", "number"):
                reason += " Write a name with spaces in brackets, such as [Lot Area]."
            raise self._build_error(token, "formula_unknown_column", reason)
        column_type = self._column_types[names[0]]
        return ColumnValue("text" if column_type == "category" else column_type, names[0])

    def _build_node(
        self, build: CallBuilder, token: Token, operands: list[_Operand]
    ) -> FormulaNode:
        try:
            node = build(token.value, [operand.node for operand in operands])
        except OperandTypeError as error:
            operand_token = operands[error.operand_index].first_token
            raise self._build_error(operand_token, "formula_type", str(error)) from None
        if isinstance(node, FunctionCall):
            self._check_depth(node.depth, token)
        return node

    def _accept_symbol(self, symbol: str) -> bool:
        is_next = self._tokens[-1][:2] == ("symbol", symbol)
        if is_next:
            self._tokens.pop()
        return is_next

    def _expect_closing_parenthesis(self, expected: str) -> None:
        if not self._accept_symbol(")"):
            raise self._build_syntax_error(self._tokens[-1], f"Expected {expected}.")

    def _check_depth(self, depth: int, token: Token) -> None:
        if depth > MAX_NESTING_DEPTH:
            reason = (
                f"A formula nests at most {MAX_NESTING_DEPTH} operations. Split it into columns."
            )
            raise self._build_error(token, "formula_too_deep", reason)

    def _build_syntax_error(self, token: Token, reason: str) -> FormulaError:
        return self._build_error(token, "formula_syntax", reason)

    def _build_error(self, token: Token, code: str, reason: str) -> FormulaError:
        return FormulaError.from_token(self._formula, token, code, reason)
