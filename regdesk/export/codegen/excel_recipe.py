"""Formulas for the workbook. Inside a formula a missing value is an error, which propagates."""

import re

from msgspec.structs import replace as replace_fields

from regdesk.export.codegen.excel_formulas import (
    EMPTY_TEXT,
    LOCALE_DECIMAL_MARK,
    NOT_AVAILABLE,
    CellAddress,
    ExcelPrinter,
    format_trimmed_text,
)
from regdesk.export.codegen.expression_printer import ROUND_DAYS_TEMPLATE, ConditionalBranch
from regdesk.export.codegen.formula_printer import KeyFormulaPrinter, list_respelled_levels
from regdesk.expressions.formula_nodes import MAX_DATE_DAYS, MIN_DATE_DAYS
from regdesk.features.formula_step import FormulaStep
from regdesk.model.input_cleaning import InputColumn
from regdesk.model.prediction_graph import PredictionGraph

MAX_FUNCTION_DEPTH = 64


class ExcelFormulaPrinter(KeyFormulaPrinter):
    LANGUAGE_NAME = "Excel"
    MISSING_VALUE = NOT_AVAILABLE
    MASK_TEMPLATE = "IF({0} = {1}, NA(), {0})"
    CONCATENATION_SEPARATOR = " & "
    REPLACE_TEMPLATE = "SUBSTITUTE({}, {}, {})"
    TRIM_TEMPLATE = "TRIM({})"
    QUOTE = '"'
    MAX_CODE_LENGTH = 8_000  # of 8,192
    TEMPLATES = frozendict(
        {name: f"({{0}} {name} {{1}})" for name in ("+", "-", "*", "/")}
        # Excel compares two numbers to 15 digits, but a difference in parentheses exactly.
        | {name: f"IF(({{0}} - {{1}}) {name} 0, 1, 0)" for name in ("=", "<", "<=", ">", ">=")}
        | {name: f"{name.upper()}({{all}})" for name in ("log10", "exp", "sqrt", "abs")}
        | {name: f"{name.upper()}({{all}})" for name in ("min", "max", "left", "right")}
        | dict(ExcelPrinter.DATE_PART_TEMPLATES)
        | {
            "!=": "IF(({0} - {1}) <> 0, 1, 0)",
            # POWER has no 0⁰, and takes odd roots of negative numbers.
            "^": "IF({1} = 0, 1 + 0 * {0}, IF(AND({0} < 0, {1} <> INT({1})), NA(), POWER({all})))",
            "log": "LN({0})",
            "negate": "(0 - {0})",
            "round": "ROUND({0}, 0)",
            "and": "IF(AND({0} <> 0, {1} <> 0), 1, 0)",
            "or": "IF(OR({0} <> 0, {1} <> 0), 1, 0)",
            "not": "IF({0} = 0, 1, 0)",
            "if": "IF({0} <> 0, {1}, {2})",
            "is_missing": "IF(ISERROR({0}), 1, 0)",
            "coalesce": "IFERROR({all})",
            "date": f"IF(AND({{0}} >= {MIN_DATE_DAYS}, {{0}} <= {MAX_DATE_DAYS}), {{0}}, NA())",
            "text": f'SUBSTITUTE({{0}} & "", {LOCALE_DECIMAL_MARK}, ".")',
            "concat": "({all})",
            "contains": 'IF(LEN(SUBSTITUTE({all}, "")) < LEN({0}), 1, 0)',
            "text_equals": "IF(EXACT({all}), 1, 0)",
        }
    )

    def __init__(self, graph: PredictionGraph, term_printer: ExcelPrinter) -> None:
        super().__init__(graph)
        self.cells: dict[str, CellAddress] = {}
        self._term_printer = term_printer

    def register_cell(self, name: str, cell: CellAddress) -> None:
        """Let later formulas read `name` from `cell`, in which empty text is the missing value."""
        self.cells[name] = cell
        self.references[name] = f"IF({cell}={EMPTY_TEXT}, NA(), {cell})"

    def format_source_value(self, column: InputColumn, cell: CellAddress) -> str:
        """Return the value of the input `cell`, once `term_printer` has its cleaned cell."""
        printer = self._term_printer
        if column.column_type != "category":
            column = replace_fields(column, missing_codes=(), allows_missing=True)
            value = printer.format_input_cleaning(column, cell)
            if column.column_type == "number":
                return value
            return f"IF(ISNUMBER({cell}), {ROUND_DAYS_TEMPLATE.format(value)}, {value})"
        key, text = printer.format_input_reference(column.name), format_trimmed_text(cell)
        branches = [
            ConditionalBranch(
                printer.format_membership_test(key, [level]), self.format_text_literal(level)
            )
            for level in list_respelled_levels(column)
        ]
        branches.append(ConditionalBranch(f"EXACT({key}, LOWER({text}))", text))
        return printer.format_conditional(branches, key)

    def format_added_input(self, column: InputColumn) -> str:
        """Return the cleaned value of a formula's cell, which holds a date as days since 1970."""
        if column.column_type == "date":
            column = replace_fields(
                column, schema=replace_fields(column.schema, column_type="number")
            )
        return self._term_printer.format_input_cleaning(column, self.cells[column.name])

    def format_step(self, step: FormulaStep) -> str:
        """Return the formula, which is empty text if missing and #N/A for an unreadable input."""
        code = super().format_step(step)
        code = (
            f"IFERROR({f'TRIM({code})' if step.column_type == 'category' else code}, {EMPTY_TEXT})"
        )
        if tests := [f"ISERROR({self.cells[name]})" for name in step.source_names]:
            code = f"IF({' + '.join(tests)} > 0, NA(), {code})"
        if len(code) > self.MAX_CODE_LENGTH or _measure_function_depth(code) > MAX_FUNCTION_DEPTH:
            raise self.build_refusal(step, "its formula is too long, unless split into columns")
        return code

    def format_text_literal(self, text: str) -> str:
        return self._term_printer.register_list([text]).partition(":")[0]

    def format_lower_case(self, text: str, alphabet: str) -> str:
        return f"LOWER({text})"


def _measure_function_depth(code: str) -> int:
    """Count nested functions. A parenthesis that follows no name adds no level."""
    open_depths, max_depth = [0], 0
    for token in re.findall(r"\w?\(|\)", code):
        if token == ")":
            open_depths.pop()
        else:
            open_depths.append(open_depths[-1] + (token != "("))
            max_depth = max(max_depth, open_depths[-1])
    return max_depth
