"""The cells of a table from `read_table`, as they were before it typed them without a model."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from regdesk.common.errors import UserError
from regdesk.common.formatting import format_list
from regdesk.features.input_encoding import ColumnSchema
from regdesk.model.cell_arrays import concatenate_cells, format_cell_texts, take_cells
from regdesk.readers import convert_cells, open_cell_batches
from regdesk.storage.project_file import is_project_path
from regdesk.table.table import Table


def restore_cells(table: Table, schemas: Mapping[str, ColumnSchema]) -> dict[str, pd.Series]:
    """Return the columns that `schemas` names, with their unreadable cells and labels as text."""
    label_names = [
        name
        for name, schema in schemas.items()
        if schema.column_type == "category" and table.get_column_type(name) in ("number", "date")
    ]
    columns = _reread_labels(table, label_names) if label_names else {}
    for name in schemas.keys() - columns.keys():
        cells = table.frame[name]
        if name in label_names and schemas[name].levels:
            cells = _restore_labels(schemas[name], table, name)
        if name in table.unparsed_cells:
            cells = cells.astype(object)
            cells.update(table.unparsed_cells[name])
        columns[name] = cells
    return columns


def _reread_labels(table: Table, names: list[str]) -> dict[str, pd.Series]:
    """Return those of the columns `names` that the table's file still holds, as it spells them."""
    path = table.path
    if not path or table.other_paths or table.line_numbers is None or is_project_path(path):
        return {}
    if not path.is_file() or path.stat().st_mtime_ns != table.modified_time_ns:
        return {}
    with open_cell_batches(path, table.options) as source:
        names = [name for name in names if name in source.header_cells]
        batches = [
            (batch.line_numbers, *(batch.columns[name] for name in names))
            for batch in source.batches
        ]
    line_numbers, *chunk_lists = zip(*batches, strict=True)
    row_indices = pd.Index(np.concatenate(line_numbers)).get_indexer(table.line_numbers)
    if (row_indices < 0).any():
        return {}
    columns = {}
    for name, chunks in zip(names, chunk_lists, strict=True):
        texts = format_cell_texts(take_cells(concatenate_cells(chunks), row_indices))
        values = convert_cells(texts, table.get_column_type(name), table.options).values
        # The caller may have edited `table.frame`, and then its values count.
        if np.array_equal(values, table.frame[name].to_numpy(), equal_nan=True):
            columns[name] = texts.to_pandas()
    return columns


def _restore_labels(schema: ColumnSchema, table: Table, column_name: str) -> pd.Series:
    """Map a column that was parsed as numbers or dates back to the levels of `schema`.

    `read_table` does not know the model, so it may parse labels such as 1.10 or 5% as numbers.
    """
    column_type = table.get_column_type(column_name)
    column, levels = table.frame[column_name], pd.Series(schema.levels, dtype="str")
    level_values = pd.Series(convert_cells(levels, column_type, table.options).values)
    is_present = level_values.isin(column.dropna())
    if ambiguous_levels := tuple(levels[is_present & level_values.duplicated(keep=False)]):
        raise UserError(
            f"“{column_name}” was read as {column_type}s, so the levels "
            f"{format_list(ambiguous_levels)} are indistinguishable. Read it with "
            f"kinds={{{column_name!r}: 'category'}}.",
            code="ambiguous_levels",
            column_name=column_name,
            levels=ambiguous_levels,
        )
    labels = column.astype(object)
    labels.update(column.map(levels[is_present].set_axis(level_values[is_present])))
    return labels
