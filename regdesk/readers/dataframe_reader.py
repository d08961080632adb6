"""Conversion of a pandas DataFrame to a typed `Table`."""

from collections.abc import Iterable
from dataclasses import replace

import msgspec
import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from regdesk.common.progress import report_progress, track_stage
from regdesk.config.read_options import DEFAULT_READ_OPTIONS, ReadOptions
from regdesk.readers.arrow_reader import convert_to_dataframe
from regdesk.readers.column_naming import (
    apply_column_renames,
    build_name_notices,
    deduplicate_names,
)
from regdesk.readers.convention_inference import parse_columns
from regdesk.readers.duration_parser import DURATIONS_MESSAGE
from regdesk.readers.number_parser import parse_missing_codes
from regdesk.readers.raw_column import RawColumn, format_cell_value
from regdesk.readers.type_inference import INFINITE_VALUES_MESSAGE, parse_column
from regdesk.table.table import Table


def read_dataframe(data: object, options: ReadOptions = DEFAULT_READ_OPTIONS) -> Table:
    """Return every row of a pandas, polars or Arrow table. float64 columns are not copied."""
    frame = convert_to_dataframe(data)
    labels = frame.columns.tolist()
    raw_names = format_column_names(labels)
    names = deduplicate_names(raw_names)
    new_names = apply_column_renames(names, options)
    frame = frame.reset_index(drop=True)
    if new_names != labels or frame.columns.dtype != "str":
        frame.columns = pd.Index(new_names, dtype="str")

    dtypes = frame.dtypes.tolist()
    distinct_dtypes = set(dtypes)
    numeric_dtypes = {dtype for dtype in distinct_dtypes if dtype.kind in "fiu"}
    parse_indices = []
    if options.kinds or numeric_dtypes != distinct_dtypes:
        parse_indices = [
            index
            for index, dtype in enumerate(dtypes)
            if dtype not in numeric_dtypes
            or options.get_column_type(names[index]) not in (None, "number")
        ]
    numeric_frame = frame
    if parse_indices:
        numeric_frame = frame.drop(columns=[new_names[index] for index in parse_indices])
    if any(dtype != np.float64 for dtype in numeric_dtypes):
        numeric_frame = numeric_frame.astype(np.float64)
    table = Table(
        numeric_frame,
        options=options,
        notices=tuple(build_name_notices(raw_names, names, options)),
        original_names={new: old for old, new in zip(names, new_names, strict=True) if old != new},
    )
    table = _mask_invalid_numbers(table)
    if not parse_indices:
        return table
    with track_stage("Reading the table"):
        columns = {names[index]: frame.iloc[:, index] for index in parse_indices}
        return _add_parsed_columns(table, columns, new_names)


def format_column_names(labels: Iterable[object]) -> list[str]:
    """Return a frame's column labels as strings. The parts of a tuple are joined by spaces."""
    return [label if type(label) is str else _format_column_label(label) for label in labels]


def _format_column_label(label: object) -> str:
    parts = label if isinstance(label, tuple) else (label,)
    return " ".join(filter(None, map(format_cell_value, parts)))


def _mask_invalid_numbers(table: Table) -> Table:
    """Return the all-numeric `table` with NaN for infinities and missing-value codes."""
    frame, notices = table.frame, table.notices
    # The ufunc works block by block, whereas `to_numpy` could copy the whole frame.
    is_infinite = np.asarray(np.isinf(frame), np.bool_)  # type: ignore[call-overload]
    if is_infinite.any():
        names = frame.columns[np.flatnonzero(is_infinite.any(axis=0))].tolist()
        row_indices = np.flatnonzero(is_infinite.any(axis=1)).tolist()
        notices += (INFINITE_VALUES_MESSAGE.to_notice(names, row_indices),)
        frame = frame.mask(is_infinite)
    if table.options.missing:
        frame = frame.mask(frame.isin(parse_missing_codes(tuple(table.options.missing))))
    return replace(table, frame=frame, notices=notices)


def _add_parsed_columns(
    table: Table, columns: dict[str, pd.Series], column_order: list[str]
) -> Table:
    """Parse `columns`, which is keyed by name before renaming, and add them to `table`."""
    options = table.options
    typed_columns, raw_columns, column_types, duration_names = {}, {}, {}, []
    for name, column in columns.items():
        report_progress()
        requested_type, new_name = options.get_column_type(name), options.rename.get(name, name)
        if column.dtype.kind == "M" and requested_type in (None, "date"):
            typed_columns[new_name] = column.dt.tz_localize(None).dt.as_unit("us")
            continue
        is_coded = column.dtype == "category" and requested_type in (None, "category")
        if is_coded and (values := _parse_categorical(name, column, options)) is not None:
            typed_columns[new_name] = pd.Series(values)
            continue
        raw_columns[name] = RawColumn.from_cells(column)
        if requested_type or isinstance(column.dtype, pd.CategoricalDtype):
            column_types[name] = requested_type or "category"
        if column.dtype.kind == "m":
            duration_names.append(new_name)
    parsed = parse_columns(raw_columns, msgspec.structs.replace(options, kinds=column_types), None)
    duration_notices = [DURATIONS_MESSAGE.to_notice(duration_names)] if duration_names else []
    return replace(
        parsed,
        frame=pd.concat([table.frame, parsed.frame, pd.DataFrame(typed_columns)], axis=1)[
            column_order
        ],
        options=msgspec.structs.replace(parsed.options, kinds=options.kinds),
        notices=(*table.notices, *parsed.notices, *duration_notices),
        original_names=table.original_names,
    )


def _parse_categorical(name: str, column: pd.Series, options: ReadOptions) -> ExtensionArray | None:
    """Parse each level once. Return None if spellings merge, since their counts then matter."""
    codes, levels = column.factorize()
    options = msgspec.structs.replace(options, kinds={name: "category"}, rename={})
    parsed = parse_column(name, RawColumn.from_cells(pd.Series(levels)), options)
    return None if parsed.messages else pd.Series(parsed.values).array.take(codes, allow_fill=True)
