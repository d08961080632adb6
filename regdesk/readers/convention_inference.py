"""Parsing of all columns. Unambiguous columns determine the decimal mark and date order."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

import msgspec
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from regdesk.common.concurrency import map_parallel
from regdesk.common.formatting import format_count, format_list
from regdesk.common.notices import Notice
from regdesk.config.read_options import DATE_ORDER_LABELS, ReadOptions
from regdesk.readers.column_naming import format_quoted_names
from regdesk.readers.parsed_column import ColumnMessage, ParsedColumn
from regdesk.readers.raw_column import RawColumn
from regdesk.readers.type_inference import parse_column
from regdesk.table.table import Table, classify_dtype

_MAX_CITED_CELL_COUNT = 5
_OPERATIONS_PER_CELL = 50


def parse_columns(
    raw_columns: Mapping[str, RawColumn],
    options: ReadOptions,
    line_numbers: NDArray[np.int64] | None,
) -> Table:
    """Return the table of `raw_columns`, which is keyed by column name before renaming."""
    cost = _OPERATIONS_PER_CELL * len(next(iter(raw_columns.values()), ()))
    parsed_columns = map_parallel(
        lambda item: parse_column(*item, options), [*raw_columns.items()], cost
    )
    certain_columns = [column for column in parsed_columns if not column.ambiguous_example]
    file_mark = _get_single_value(column.decimal_mark for column in certain_columns)
    file_order = _get_single_value(column.date_order for column in certain_columns)

    columns, ambiguous_columns, unparsed_cells, notices = {}, {}, {}, []
    names_by_message: dict[ColumnMessage, list[str]] = defaultdict(list)
    for (name, raw_column), column in zip(raw_columns.items(), parsed_columns, strict=True):
        new_name = options.rename.get(name, name)
        if column.ambiguous_example:
            file_convention = file_order if column.date_order else file_mark
            if file_convention not in (None, column.date_order or column.decimal_mark):
                column = parse_column(name, raw_column, options, file_mark, file_order)
            if file_convention != (column.date_order or column.decimal_mark):
                ambiguous_columns[new_name] = column
        columns[new_name] = column
        for message in column.messages:
            names_by_message[message].append(new_name)
        if len(indices := column.unparsed_indices):
            texts = pd.Series(raw_column.select_rows(indices).format_cells(), indices, "str")
            unparsed_cells[new_name] = texts
            notices.append(_build_unparsed_notice(new_name, column, texts, line_numbers))
    return Table(
        pd.DataFrame({name: column.values for name, column in columns.items()}, copy=False),
        options=msgspec.structs.replace(
            options,
            decimal=options.decimal or _get_single_value(c.decimal_mark for c in columns.values()),
            date_order=options.date_order
            or _get_single_value(column.date_order for column in columns.values()),
        ),
        notices=(
            *_iterate_assumption_notices(ambiguous_columns, options.separator),
            *notices,
            *(message.to_notice(names) for message, names in names_by_message.items()),
        ),
        line_numbers=line_numbers,
        unparsed_cells=unparsed_cells,
        original_names={new: old for old, new in options.rename.items() if old in raw_columns},
        units={name: column.unit for name, column in columns.items() if column.unit},
    )


def _get_single_value[T](values: Iterable[T | None]) -> T | None:
    distinct_values = set(values) - {None}
    return distinct_values.pop() if len(distinct_values) == 1 else None


def _iterate_assumption_notices(
    columns: Mapping[str, ParsedColumn], separator: str | None
) -> Iterator[Notice]:
    """Report each guess. It is no warning for 1.234 in every cell, or for "1,234" beside 850."""
    names_by_assumption: dict[tuple[str, str, bool], list[str]] = defaultdict(list)
    for name, column in columns.items():
        if column.date_order:
            assumption = "date order", DATE_ORDER_LABELS[column.date_order], True
        else:
            has_comma, has_point_mark = "," in column.ambiguous_example, column.decimal_mark == "."
            role = "thousands" if has_comma == has_point_mark else "decimal"
            is_common = (
                has_point_mark and separator != ";" and has_comma == column.has_integer_cells
            )
            interpretation = f"with the {'comma' if has_comma else 'point'} as a {role} mark"
            assumption = "decimal mark", interpretation, not is_common
        names_by_assumption[assumption].append(name)
    for (option_label, interpretation, is_warning), names in names_by_assumption.items():
        example = columns[names[0]].ambiguous_example
        yield Notice(
            f"{format_quoted_names(names)}: cells such as “{example}” were read {interpretation}. "
            f"If that is wrong, set the {option_label}.",
            is_warning,
            tuple(names),
            code="date_order_assumed" if option_label == "date order" else "decimal_mark_assumed",
            details={"example": example, "interpretation": interpretation},
        )


def _build_unparsed_notice(
    name: str, column: ParsedColumn, texts: pd.Series, line_numbers: NDArray[np.int64] | None
) -> Notice:
    row_indices = column.unparsed_indices.tolist()
    # Without line numbers, the rows of a DataFrame are counted from 1.
    text_by_number = {
        index + 1 if line_numbers is None else int(line_numbers[index]): texts[index][:40]
        for index in row_indices[:_MAX_CITED_CELL_COUNT]
    }
    location = "in row" if line_numbers is None else "on line"
    citations = [f"“{text}” {location} {number:,}" for number, text in text_by_number.items()]
    if len(row_indices) > _MAX_CITED_CELL_COUNT:
        citations.append(f"{len(row_indices) - _MAX_CITED_CELL_COUNT:,} more")
    column_type = classify_dtype(column.values.dtype)
    return Notice(
        f"“{name}”: {format_count(len(row_indices), 'cell')} could not be read as a "
        f"{column_type} and became missing: {format_list(citations, len(citations))}.",
        column_names=(name,),
        row_indices=row_indices,
        code="unparsed_cells",
        details={"column_type": column_type, "examples": text_by_number},
    )
