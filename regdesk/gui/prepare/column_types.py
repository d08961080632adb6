"""The types and sources of the columns that a recipe adds, found without reading any row."""

from collections.abc import Collection, Mapping
from contextlib import suppress

from regdesk.config.fit_config import FitConfig
from regdesk.config.formula_tokens import FormulaError, list_formula_columns
from regdesk.config.read_options import ColumnType
from regdesk.expressions.formula_parser import parse_formula


def infer_column_types(
    table_types: Mapping[str, ColumnType], config: FitConfig
) -> dict[str, ColumnType]:
    """Return `table_types`, then those of the added columns. An invalid formula is a number."""
    added_names = [name for name in config.added_column_names if name not in table_types]
    column_types: dict[str, ColumnType] = {**table_types, **dict.fromkeys(added_names, "number")}
    for _ in added_names:  # each pass resolves one more level of dependencies
        previous_types = dict(column_types)
        for name in config.derive.keys() & added_names:
            with suppress(FormulaError):
                value_type = parse_formula(config.derive[name], column_types).value_type
                column_types[name] = "category" if value_type == "text" else value_type
        for column in config.lag_columns:
            if column.window_length is None and column.name in added_names:
                column_types[column.name] = column_types.get(column.source_name, "number")
        if column_types == previous_types:
            break
    return column_types


def list_source_columns(config: FitConfig, name: str, column_names: Collection[str]) -> list[str]:
    """Return the columns that the formula of `name` reads, directly or through other formulas."""
    source_names, pending_names = dict[str, None](), [name]
    while pending_names:
        with suppress(FormulaError):
            formula = config.derive.get(pending_names.pop(), "")
            names = list_formula_columns(formula, column_names)
            pending_names += [source for source in names if source not in source_names]
            source_names |= dict.fromkeys(names)
    return list(source_names)
