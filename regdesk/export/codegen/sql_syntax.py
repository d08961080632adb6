"""Expressions, literals and identifiers in SQLite's dialect."""

import math
import re
import string
from collections.abc import Sequence
from functools import lru_cache
from itertools import batched

from regdesk.export.codegen.expression_printer import (
    ConditionalBranch,
    ExpressionPrinter,
    format_float_literal,
)
from regdesk.export.codegen.level_spellings import (
    format_case_encoding,
    list_level_spellings,
    spell_lookup_rows,
)
from regdesk.export.codegen.sql_search import SearchRow, format_search
from regdesk.export.header_text import replace_nonprintable_characters
from regdesk.expressions.graph_nodes import (
    ArgmaxChoice,
    ClassLabels,
    Lookup,
    MaximumNode,
    ThresholdChoice,
)
from regdesk.expressions.nodes import LevelKey
from regdesk.model.input_cleaning import InputColumn
from regdesk.table.level_aliases import LevelAliases

MAX_CHAINED_OPERAND_COUNT = 40  # each + or AND of a chain counts toward a depth limit of 1,000
MAX_FUNCTION_ARGUMENT_COUNT = 100  # the limit is 127 before SQLite 3.48
UNSEEN_KEY = "0"  # a number, which equals no text
UNIX_EPOCH_JULIAN_DAY = 2440587.5

_ASCII_LOWERCASE_TABLE = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_QUOTED_TEXT_OR_NEWLINE_PATTERN = re.compile(r"""('[^']*'|"[^"]*")|\n""")
_CASE_CONVERSIONS = (str, str.lower, str.upper, str.title, str.capitalize)


def _format_date_field(code: str) -> str:
    return f"CAST(STRFTIME('%{code}', {{0}} + {UNIX_EPOCH_JULIAN_DAY}) AS INTEGER)"


class SqlPrinter(ExpressionPrinter):
    """Refers to the cleaned inputs as x1, x2, …, and to a category's unseen flag as x1_unseen."""

    LANGUAGE_NAME = "SQL"
    IS_MISSING_TEMPLATE = "{} IS NULL"
    IMPUTE_TEMPLATE = "COALESCE({}, {})"
    DATE_PART_TEMPLATES = frozendict(
        {
            part: _format_date_field(code)
            for part, code in zip(("year", "month", "day", "hour"), "YmdH", strict=True)
        }
        | {"weekday": f"(({_format_date_field('w')} + 6) % 7 + 1)"}
    )

    def __init__(self, inputs: Sequence[InputColumn]) -> None:
        self._input_aliases = {column.name: f"x{number}" for number, column in enumerate(inputs, 1)}

    def format_input_reference(self, column_name: str) -> str:
        return self._input_aliases[column_name]

    def format_unseen_test(self, column_name: str) -> str:
        return f"{self._input_aliases[column_name]}_unseen"

    def format_membership_test(self, key: str, levels: Sequence[str]) -> str:
        return f"{key} IN ({_format_spelling_list(tuple(levels))})"

    def format_conditional(self, branches: Sequence[ConditionalBranch], default: str) -> str:
        clauses = "".join(f"WHEN {condition} THEN {value} " for condition, value in branches)
        return f"CASE {clauses}ELSE {default} END"

    def format_threshold_choice(self, node: ThresholdChoice) -> str:
        negative_class, positive_class = _format_class_literals(node.classes)
        branch = ConditionalBranch(self.format_threshold_test(node), positive_class)
        return self.format_conditional([branch], negative_class)

    def format_argmax_choice(self, node: ArgmaxChoice) -> str:
        literals = _format_class_literals(node.classes)
        clauses = " ".join(
            f"WHEN {self.format_expression(operand)} THEN {literal}"
            for operand, literal in zip(node.operands, literals, strict=True)
        )
        return f"CASE {self.format_expression(MaximumNode(node.operands))} {clauses} END"

    def format_level_key(self, text: str, aliases: LevelAliases) -> str:
        """Return the expression that membership tests take for the trimmed cell `text`."""
        key = f"LOWER({text})"
        level_key = self._format_alias_resolution(key, aliases) if aliases.keys_by_number else key
        if not (words := aliases.case_sensitive_words):
            return level_key
        encoded_text = format_case_encoding(text, words, "REPLACE({}, '{}', '{}')")
        branch = ConditionalBranch(
            self.format_membership_test(key, words), f"{encoded_text} || '^'"
        )
        return self.format_conditional([branch], level_key)

    def _format_alias_resolution(self, key: str, aliases: LevelAliases) -> str:
        """Return the expression for `aliases.resolve_key(key)`."""
        tests = [
            f"SUBSTR({key}, 1 + ({key} GLOB '[-+]*')) NOT GLOB '*[^0-9.]*'",
            f"{key} GLOB '*[0-9]*'",
            f"{key} NOT GLOB '*.*.*'",
        ]
        if not aliases.is_numeric:
            tests.append(f"{key} NOT GLOB '*.*[1-9]*0'")
        rows = [
            SearchRow((number, ""), (format_float_literal(number),), format_text_literal(level_key))
            for number, level_key in aliases.keys_by_number.items()
        ]
        lookup = f"COALESCE({format_search([f'CAST({key} AS REAL)'], rows)}, {key})"
        branches = [
            ConditionalBranch(self.format_membership_test(key, [word]), format_text_literal(digit))
            for word, digit in aliases.keys_by_boolean.items()
        ]
        branches.append(ConditionalBranch(join_operands(tests, "AND"), lookup))
        return self.format_conditional(branches, key)

    def format_lookup(self, lookup: Lookup) -> list[str | None]:
        """Return an expression for each linear predictor, or None if its weights are all 0."""
        keys = [
            f"IIF({self.format_unseen_test(name)}, {UNSEEN_KEY}, {self._input_aliases[name]})"
            for name in lookup.column_names
        ]
        spelled_rows = [
            (_get_sort_key(key[0]), tuple(map(_format_level_key, key)), weights)
            for key, weights in spell_lookup_rows(lookup, _list_spellings).items()
        ]
        factor = f" * {self.format_expression(lookup.factor)}" if lookup.factor else ""
        expressions = []
        for output_index in range(len(lookup.terms[0].weights)):
            rows = [
                SearchRow(sort_key, literals, format_float_literal(weights[output_index]))
                for sort_key, literals, weights in spelled_rows
                if weights[output_index]
            ]
            expressions.append(
                f"COALESCE({format_search(keys, rows)}, 0){factor}" if rows else None
            )
        return expressions


def _get_sort_key(key: LevelKey) -> tuple[float, str]:
    """In SQLite, text follows NULL and every number."""
    return (math.inf, key) if isinstance(key, str) else (0.0, "")


def _format_level_key(key: LevelKey) -> str:
    if isinstance(key, str):
        return format_text_literal(key)
    return "NULL" if key is None else UNSEEN_KEY


def join_operands(operands: Sequence[str], operator: str) -> str:
    """Join `operands` on separate lines, in nested groups that keep the expression tree shallow."""
    if len(operands) <= MAX_CHAINED_OPERAND_COUNT:
        return f"\n{operator} ".join(operands)
    groups = batched(operands, MAX_CHAINED_OPERAND_COUNT, strict=False)
    return join_operands([f"({join_operands(group, operator)})" for group in groups], operator)


def _list_spellings(levels: Sequence[str]) -> list[str]:
    # LOWER converts only ASCII, so other letters are listed in each common letter case.
    spellings = [
        convert_case(spelling).translate(_ASCII_LOWERCASE_TABLE)
        for spelling in list_level_spellings(levels)
        for convert_case in ((str,) if spelling.isascii() else _CASE_CONVERSIONS)
    ]
    return list(dict.fromkeys(spellings))


@lru_cache  # every number column has the same missing markers
def _format_spelling_list(levels: tuple[str, ...]) -> str:
    return ", ".join(map(format_text_literal, _list_spellings(levels)))


def format_table(name: str, select: str) -> str:
    return f"{name} AS (\n{indent_sql(select)}\n)"


def format_select(select_list: Sequence[str], source: str | None) -> str:
    # DISTINCT keeps SQLite from copying an expression into every reference to its alias.
    select = f"SELECT DISTINCT\n{indent_sql(',\n'.join(select_list))}"
    return f"{select}\nFROM {source}" if source else select


def indent_sql(sql: str) -> str:
    """Indent each line, except within quotes, where a line break is part of the name or text."""
    return "  " + _QUOTED_TEXT_OR_NEWLINE_PATTERN.sub(lambda match: match[1] or "\n  ", sql)


def quote_identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def format_text_literal(text: str) -> str:
    """Quote `text`, as code points if it has control characters or backslashes.

    Some clients interpret those.
    """
    if text == replace_nonprintable_characters(text) and "\\" not in text:
        return "'" + text.replace("'", "''") + "'"
    chunks = batched(map(ord, text), MAX_FUNCTION_ARGUMENT_COUNT, strict=False)
    calls = [f"CHAR({', '.join(map(str, code_points))})" for code_points in chunks]
    return f"({' || '.join(calls)})"


def _format_class_literals(classes: ClassLabels) -> list[str]:
    return [
        format_text_literal(value) if isinstance(value, str) else format_float_literal(value)
        for value in classes.values
    ]
