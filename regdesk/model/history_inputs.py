"""The cleaning of the columns that lags read and add."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from msgspec.structs import replace

from regdesk.features.recipe_steps import RecipeStep, find_history_columns, find_row_sources
from regdesk.model.input_cleaning import InputColumn


def mark_history_inputs(
    inputs: Iterable[InputColumn], steps: Sequence[RecipeStep], term_input_names: Iterable[str]
) -> tuple[InputColumn, ...]:
    """Mark the `inputs` that no prediction reads in its own row."""
    if all(step.is_row_wise for step in steps):
        return tuple(inputs)
    key_names = {name for step in steps if not step.is_row_wise for name in step.source_names[1:]}
    row_names = {*find_row_sources(steps, name) for name in {*term_input_names, *key_names}}
    return tuple(replace(item, is_history_only=item.name not in row_names) for item in inputs)


def require_lag_values(
    added_inputs: Iterable[InputColumn], steps: Sequence[RecipeStep]
) -> tuple[InputColumn, ...]:
    """Give a row no prediction if a lag, or a column computed from one, is missing."""
    history_names = find_history_columns(steps)
    return tuple(
        replace(column, allows_missing=False, missing_reason="not known from the history")
        if column.name in history_names
        else column
        for column in added_inputs
    )


def create_missing_column(column: InputColumn, row_count: int) -> pd.Series:
    """Return the values of a history column that the new rows lack."""
    if column.column_type == "category":
        return pd.Series(np.full(row_count, np.nan), dtype="str").astype("category")
    is_date = column.column_type == "date"
    return pd.Series(np.full(row_count, np.datetime64("NaT", "us") if is_date else np.nan))
