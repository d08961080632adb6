"""Alignment of the columns of new rows with those of a model."""

from collections import defaultdict
from collections.abc import Sequence

import pandas as pd

from regdesk.common.errors import UserError
from regdesk.common.formatting import format_list
from regdesk.features.input_encoding import ColumnSchema
from regdesk.model.cell_arrays import remove_formula_guard
from regdesk.model.fitted_model import FittedModel
from regdesk.model.input_cleaning import map_column_aliases
from regdesk.table.table import Table
from regdesk.table.table_view import ColumnAccessor, TableView

UNSEEN_LEVEL = ""  # represents every level that training lacked; no real level is empty


def find_matching_columns(
    model: FittedModel, schemas: Sequence[ColumnSchema], column_names: list[str]
) -> dict[str, str]:
    """Map the name of each of `schemas` to its match in `column_names`, if it has one.

    An exact match of an alias takes precedence over one that ignores letter case.
    """
    exact_names, reserved_names = set(column_names), set(model.prediction_graph.reserved_names)
    names_by_key = defaultdict(list)
    for name in column_names:
        if name not in reserved_names:
            names_by_key[remove_formula_guard(name).strip().casefold()].append(name)
    matched_names = {}
    for name, aliases in map_column_aliases(schemas, model.read_options).items():
        candidates = [alias for alias in aliases if alias in exact_names][:1]
        if not candidates:
            keys = dict.fromkeys(alias.casefold() for alias in aliases)
            candidates = [candidate for key in keys for candidate in names_by_key[key]]
        if len(candidates) > 1:
            raise UserError(
                f"{format_list(candidates)} could each be the column “{name}”. Rename one.",
                code="ambiguous_column",
                column_name=name,
                candidates=tuple(candidates),
            )
        if candidates:
            matched_names[name] = candidates[0]
    return matched_names


def match_required_columns(model: FittedModel, column_names: list[str]) -> dict[str, str]:
    """Map the name of each column that `model` needs to its match in `column_names`."""
    inputs = model.prediction_graph.inputs
    matched_names = find_matching_columns(model, [item.schema for item in inputs], column_names)
    required_names = [column.name for column in inputs if not column.is_history_only]
    if missing_names := [name for name in required_names if name not in matched_names]:
        raise UserError(
            f"The model needs {format_list([f'“{name}”' for name in missing_names], 10)}, which "
            "the new rows do not have.",
            code="missing_columns",
            column_names=tuple(missing_names),
        )
    return matched_names


def build_table_view(frame: pd.DataFrame) -> TableView:
    return TableView(ColumnAccessor(Table(frame)))
