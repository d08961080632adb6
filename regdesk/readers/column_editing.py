"""Renaming and type conversion of a table's columns, without rereading its file."""

from collections.abc import Mapping
from dataclasses import replace

import msgspec

from regdesk.common.errors import UserError
from regdesk.config.read_options import ColumnType, ReadOptions
from regdesk.readers.dataframe_reader import read_dataframe
from regdesk.table.table import Table


def rename_table_column(table: Table, old_name: str, new_name: str) -> Table:
    if new_name in table.frame.columns:
        raise UserError(
            f"There is already a column named “{new_name}”.",
            code="duplicate_column_name",
            column_name=new_name,
        )
    original_names = dict(table.original_names)
    original_names[new_name] = original_names.pop(old_name, old_name)
    renames = table.options.rename | {original_names[new_name]: new_name}
    return replace(
        table,
        options=msgspec.structs.replace(table.options, rename=renames),
        frame=table.frame.rename(columns={old_name: new_name}),
        unparsed_cells={
            new_name if name == old_name else name: texts
            for name, texts in table.unparsed_cells.items()
        },
        original_names=original_names,
        units={new_name if name == old_name else name: unit for name, unit in table.units.items()},
    )


def convert_column_types(table: Table, column_types: Mapping[str, ColumnType]) -> Table:
    """Return `table` with `column_types` applied. Its keys are the column names in the file."""
    current_names = {original: current for current, original in table.original_names.items()}
    requested_types = frozendict(
        {current_names.get(name, name): column_type for name, column_type in column_types.items()}
    )
    converted_table = read_dataframe(
        table.frame[list(requested_types)],
        ReadOptions(kinds=requested_types, missing=table.options.missing),
    )
    frame = table.frame.copy(deep=False)
    for name in requested_types:
        frame[name] = converted_table.frame[name]
    all_types = table.options.kinds | frozendict(column_types)
    return replace(
        table,
        frame=frame,
        options=msgspec.structs.replace(table.options, kinds=all_types),
        unparsed_cells=table.unparsed_cells | converted_table.unparsed_cells,
        units={name: unit for name, unit in table.units.items() if name not in requested_types}
        | converted_table.units,
        notices=(*table.notices, *converted_table.notices),
    )
