"""The schemas of the raw columns that recipe steps read."""

from collections.abc import Sequence

import numpy as np

from regdesk.features.input_encoding import ColumnSchema
from regdesk.features.recipe_steps import RecipeStep
from regdesk.table.table_view import TableView

MAX_LISTED_LEVEL_COUNT = 2000  # more are free text or identifiers, which a model should not hold


def describe_source_columns(
    steps: Sequence[RecipeStep], table_view: TableView, known_schemas: Sequence[ColumnSchema] = ()
) -> tuple[ColumnSchema, ...]:
    """Describe the raw sources of `steps` in the rows of `table_view`, except `known_schemas`."""
    skipped_names = {step.name for step in steps} | {schema.name for schema in known_schemas}
    names = dict.fromkeys(name for step in steps for name in step.source_names)
    return tuple(_describe_column(table_view, name) for name in names if name not in skipped_names)


def _describe_column(table_view: TableView, name: str) -> ColumnSchema:
    column_type = table_view.get_column_type(name)
    if column_type in ("category", "text"):
        codes, levels = table_view.get_category_codes(name)
        used_codes = np.unique(codes[codes >= 0]).tolist()
        if column_type == "text" or len(used_codes) > MAX_LISTED_LEVEL_COUNT:
            used_codes = []
        return ColumnSchema(name, "category", levels=tuple(levels[code] for code in used_codes))
    values = table_view.get_numeric_values(name)
    values = np.zeros(1) if np.isnan(values).all() else values
    return ColumnSchema(name, column_type, float(np.nanmin(values)), float(np.nanmax(values)))
