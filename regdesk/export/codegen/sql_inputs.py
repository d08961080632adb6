"""The SQL tables that clean a row's cells and compute its formula columns."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace as replace_fields

from regdesk.export.codegen.expression_printer import (
    ROUND_DAYS_TEMPLATE,
    ConditionalBranch,
    format_float_literal,
)
from regdesk.export.codegen.formula_printer import list_respelled_levels
from regdesk.export.codegen.level_spellings import build_input_aliases
from regdesk.export.codegen.sql_recipe import SqlFormulaPrinter
from regdesk.export.codegen.sql_syntax import (
    UNIX_EPOCH_JULIAN_DAY,
    SqlPrinter,
    format_select,
    format_text_literal,
    join_operands,
    quote_identifier,
)
from regdesk.model.input_cleaning import InputColumn
from regdesk.model.prediction_graph import PredictionGraph

WHITESPACE_LITERALS = ("CHAR(9)", "CHAR(10)", "CHAR(13)", "CHAR(160)", "'  '", "'  '")


class _ParsedCell(NamedTuple):
    value: str
    missing_test: str
    readability_test: str | None  # None if every cell is readable


def format_input_tables(graph: PredictionGraph, printer: SqlPrinter) -> dict[str, str]:
    """Return SELECTs by table name. The last has the cleaned row, or no row if one is unusable."""
    formula_printer, selects, source_values = SqlFormulaPrinter(graph), dict[str, str](), []
    references = formula_printer.references
    for number, (name, column) in enumerate(formula_printer.sources.items(), 1):
        references[name] = f"source{number}"
        source_values.append(f"{_format_source_value(column, printer)} AS {references[name]}")
    if graph.inputs:
        cells = [_format_parsed_cell(item, _format_cell(item), printer) for item in graph.inputs]
        selects["inputs"] = _format_cleaning(graph.inputs, cells, source_values, None, printer)
    for number, step in enumerate(formula_printer.steps, 1):
        source = next(reversed(selects), None)
        select_list = ["*"] * bool(source) + [
            f"{formula_printer.format_step(step)} AS column{number}"
        ]
        selects[f"formula{number}"] = format_select(select_list, source)
        references[step.name] = f"column{number}"
    if added_inputs := graph.added_inputs:
        cells = [
            _format_computed_cell(item, references[item.name], printer) for item in added_inputs
        ]
        selects["added"] = _format_cleaning(
            added_inputs, cells, ["*"], next(reversed(selects)), printer
        )
    return selects


def _format_cleaning(
    columns: Sequence[InputColumn],
    cells: Sequence[_ParsedCell],
    other_values: Sequence[str],
    source: str | None,
    printer: SqlPrinter,
) -> str:
    select_list, conditions = list(other_values), []
    for column, (value, missing_test, validity_test) in zip(columns, cells, strict=True):
        if column.is_term_input:
            cleaned_value = printer.format_conditional(
                [ConditionalBranch(missing_test, "NULL")], value
            )
            select_list.append(f"{cleaned_value} AS {printer.format_input_reference(column.name)}")
        if column.is_term_input and column.column_type == "category":
            is_unseen = printer.format_unseen_indicator(column.schema, value, missing_test)
            select_list.append(f"{is_unseen} AS {printer.format_unseen_test(column.name)}")
        if column.must_be_positive:
            validity_test = " AND ".join(filter(None, [validity_test, f"{value} > 0"]))
        if validity_test is not None:
            conditions.append(f"({validity_test} OR {missing_test})")
        if not column.allows_missing:
            conditions.append(f"NOT ({missing_test})")
    select = format_select(select_list, source)
    return f"{select}\nWHERE {join_operands(conditions, 'AND')}" if conditions else select


def _format_cell(column: InputColumn) -> str:
    # Without the table name, SQLite would take an unknown column for a string literal.
    return f"data.{quote_identifier(column.name)}"


def _format_trimmed_text(column: InputColumn, cell: str) -> str:
    text = f"COALESCE({cell}, '')"
    for whitespace in WHITESPACE_LITERALS if column.column_type == "category" else ():
        text = f"REPLACE({text}, {whitespace}, ' ')"
    return f"TRIM({text})"


def _format_source_value(column: InputColumn, printer: SqlPrinter) -> str:
    """Return a cell as formulas read it: with its missing codes, and in its own letter case."""
    cell = _format_cell(column)
    value, missing_test, _ = _format_parsed_cell(
        replace_fields(column, missing_codes=()), cell, printer
    )
    branches = [ConditionalBranch(missing_test, "NULL")]
    if column.column_type == "category":
        text = _format_trimmed_text(column, cell)
        branches += (
            ConditionalBranch(
                printer.format_membership_test(value, [level]), format_text_literal(level)
            )
            for level in list_respelled_levels(column)
        )
        branches.append(ConditionalBranch(f"{value} = LOWER({text})", text))
    return printer.format_conditional(branches, value)


def _format_computed_cell(column: InputColumn, alias: str, printer: SqlPrinter) -> _ParsedCell:
    if column.column_type == "category":
        return _format_parsed_cell(column, alias, printer)
    return _ParsedCell(alias, f"{alias} IS NULL", None)


def _format_parsed_cell(column: InputColumn, cell: str, printer: SqlPrinter) -> _ParsedCell:
    text = _format_trimmed_text(column, cell)
    key = f"LOWER({text})"
    missing_test = printer.format_membership_test(key, column.missing_markers)
    if column.column_type == "category":
        level_key = printer.format_level_key(text, build_input_aliases(column))
        return _ParsedCell(level_key, missing_test, None)
    if column.column_type == "date":
        days = ROUND_DAYS_TEMPLATE.format(f"JULIANDAY(TRIM({cell})) - {UNIX_EPOCH_JULIAN_DAY}")
        return _ParsedCell(days, missing_test, f"{key} LIKE '____-__-__%' AND {days} IS NOT NULL")
    number = f"CAST({cell} AS REAL)"
    numeric_test = f"{cell} = {number}"  # CAST alone converts a word to 0
    if column.missing_codes:
        codes = ", ".join(map(format_float_literal, column.missing_codes))
        missing_test += f" OR {numeric_test} AND {number} IN ({codes})"
    return _ParsedCell(number, missing_test, numeric_test)
