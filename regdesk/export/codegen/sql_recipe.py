"""Formulas in SQLite's dialect, in which NULL is missing and a division by zero gives NULL."""

from regdesk.export.codegen.formula_printer import KeyFormulaPrinter
from regdesk.export.codegen.sql_syntax import SqlPrinter, format_text_literal
from regdesk.expressions.formula_nodes import MAX_DATE_DAYS, MIN_DATE_DAYS
from regdesk.features.formula_step import FormulaStep

_FINITE_TEMPLATE = "NULLIF(NULLIF({}, 9E999), -9E999)"


class SqlFormulaPrinter(KeyFormulaPrinter):
    LANGUAGE_NAME = "SQL"
    MISSING_VALUE = "NULL"
    MASK_TEMPLATE = "NULLIF({}, {})"
    CONCATENATION_SEPARATOR = " || "
    REPLACE_TEMPLATE = "REPLACE({}, {}, {})"
    TRIM_TEMPLATE = "TRIM(REPLACE(REPLACE({}, '  ', ' '), '  ', ' '))"
    QUOTE = "'"
    TEMPLATES = frozendict(
        {name: f"({{0}} {name} {{1}})" for name in ("+", "-", "*", "=", "<", "<=", ">", ">=")}
        | {
            name: f"{name.upper()}({{all}})"
            for name in ("log10", "sqrt", "abs", "round", "min", "max", "coalesce")
        }
        | dict(SqlPrinter.DATE_PART_TEMPLATES)
        | {
            "/": "(1.0 * {0} / {1})",  # tests and date parts are integers
            "!=": "({0} <> {1})",
            "^": _FINITE_TEMPLATE.format("POWER({all})"),
            "exp": _FINITE_TEMPLATE.format("EXP({0})"),
            "log": "LN({0})",
            "negate": "(0.0 - {0})",
            "and": "MIN({0} <> 0, {1} <> 0)",  # AND and OR would not always propagate NULL
            "or": "MAX({0} <> 0, {1} <> 0)",
            "not": "({0} = 0)",
            "if": "(CASE {0} <> 0 WHEN 1 THEN {1} WHEN 0 THEN {2} END)",
            "is_missing": "({0} IS NULL)",
            "date": f"(CASE WHEN {{0}} BETWEEN {MIN_DATE_DAYS} AND {MAX_DATE_DAYS} THEN {{0}} END)",
            "text": "(CASE WHEN {0} IS NOT NULL THEN PRINTF('%.15g', {0} + 0.0) END)",
            "left": "SUBSTR({0}, 1, {1})",
            "right": "SUBSTR({0}, -{1})",
            "concat": "({all})",
            "contains": "(INSTR({all}) > 0)",
            "text_equals": "({0} = {1})",
        }
    )

    def format_step(self, step: FormulaStep) -> str:
        code = super().format_step(step)
        if step.column_type == "category":
            return f"NULLIF({self.TRIM_TEMPLATE.format(code)}, '')"
        return _FINITE_TEMPLATE.format(f"1.0 * {code}")

    def format_text_literal(self, text: str) -> str:
        return format_text_literal(text)

    def format_lower_case(self, text: str, alphabet: str) -> str:
        for letter in sorted(set(alphabet.lower() + alphabet.upper() + alphabet)):
            if not letter.isascii() and letter.lower() != letter:  # LOWER converts only ASCII
                literals = map(format_text_literal, (letter, letter.lower()))
                text = self.REPLACE_TEMPLATE.format(text, *literals)
        return f"LOWER({text})"
