"""Several files with the same columns, read as one table."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd

from regdesk.common.errors import UserError
from regdesk.common.formatting import format_list
from regdesk.common.notices import Notice
from regdesk.config.read_options import ReadOptions
from regdesk.readers import limits
from regdesk.readers.dataframe_reader import read_dataframe
from regdesk.table.table import Table

# The code of the notice that reports a guess, by option.
ASSUMPTION_CODES = frozendict(decimal="decimal_mark_assumed", date_order="date_order_assumed")

type FileReader = Callable[[Path, ReadOptions], Table]


def read_concatenated(paths: Sequence[Path], options: ReadOptions, read_one: FileReader) -> Table:
    """Return the rows of all `paths` in order, typed as if they came from one file.

    Each file has its own layout. Columns are matched by name.
    """
    _validate_distinct_files(paths)

    def read_part(path: Path, part_options: ReadOptions) -> Table:
        try:
            return read_one(path, part_options)
        except UserError as error:
            if path.name not in str(error):
                error.args = (f"{path.name}: {error}",)
            raise

    parts: list[Table] = []
    for path in paths:
        parts.append(read_part(path, options))
        _validate_column_names(parts[0], parts[-1], paths[0], path)
        limits.validate_table_size(sum(len(part.frame) for part in parts), parts[0].frame.shape[1])

    label_names = [
        name
        for name in parts[0].frame.columns
        if _collect_column_types(parts, name) not in ({"number"}, {"date"})
        or len({part.units[name] for part in parts if name in part.units}) > 1
    ]
    for index, part in enumerate(parts):
        part_options = _reconcile_options(part, parts, label_names, options)
        if part_options != options:
            parts[index] = read_part(paths[index], part_options)
    return _concatenate_parts(parts, paths, label_names, options)


def _validate_distinct_files(paths: Sequence[Path]) -> None:
    resolved_paths = [path.resolve() for path in paths]
    for path in resolved_paths:
        if resolved_paths.count(path) > 1:
            raise UserError(
                f"“{path.name}” is listed twice, which would repeat its rows.",
                code="repeated_file",
                path=path,
            )


def _validate_column_names(first: Table, part: Table, first_path: Path, path: Path) -> None:
    if column_names := first.frame.columns.symmetric_difference(part.frame.columns).tolist():
        raise UserError(
            f"“{first_path.name}” and “{path.name}” cannot be read as one table: only one of them "
            f"has {format_list(column_names)}.",
            code="file_columns_differ",
            path=path,
            column_names=column_names,
        )


def _collect_column_types(parts: Sequence[Table], name: str) -> set[str]:
    """Return the column's types in the parts in which it has a value."""
    return {part.get_column_type(name) for part in parts if part.frame[name].notna().any()}


def _is_assumed(part: Table, option_name: str) -> bool:
    return any(notice.code == ASSUMPTION_CODES[option_name] for notice in part.notices)


def _reconcile_options(
    part: Table, parts: Sequence[Table], label_names: Sequence[str], options: ReadOptions
) -> ReadOptions:
    """Return options that keep labels as typed, and replace a guess by what other files show."""
    changes: dict[str, object] = {}
    for name in ASSUMPTION_CODES:
        values = {getattr(other.options, name) for other in parts if not _is_assumed(other, name)}
        if _is_assumed(part, name) and len(values := values - {None}) == 1:
            changes[name] = values.pop()
    text_types = {
        part.original_names.get(name, name): "text"
        for name in label_names
        if _collect_column_types([part], name) & {"number", "date"}
    }
    return msgspec.structs.replace(options, kinds=options.kinds | text_types, **changes)


def _concatenate_parts(
    parts: Sequence[Table], paths: Sequence[Path], label_names: list[str], options: ReadOptions
) -> Table:
    first = parts[0]
    columns = {name: _concatenate_column(parts, name) for name in first.frame.columns}
    label_types = {
        name: column_type
        for name in label_names
        if (column_type := options.get_column_type(first.original_names.get(name, name)))
    }
    label_options = msgspec.structs.replace(
        options, kinds=frozendict(label_types), rename=frozendict()
    )
    labels = read_dataframe(
        pd.DataFrame({name: columns[name] for name in label_names}), label_options
    )
    columns |= {name: labels.frame[name] for name in label_names}

    offsets = list(accumulate((len(part.frame) for part in parts[:-1]), initial=0))
    unparsed_cells = {
        name: pd.concat(
            part.unparsed_cells[name].rename(offset.__add__)
            for part, offset in zip(parts, offsets, strict=True)
            if name in part.unparsed_cells
        )
        for name in columns
        if any(name in part.unparsed_cells for part in parts)
    }
    shared_options = {
        name: getattr(first.options, name)
        for name in ASSUMPTION_CODES
        if all(getattr(part.options, name) == getattr(first.options, name) for part in parts)
    }
    return replace(
        first,
        frame=pd.DataFrame(columns, copy=False),
        other_paths=tuple(paths[1:]),
        options=msgspec.structs.replace(options, **shared_options),
        notices=(*_merge_notices(parts, paths, offsets), *labels.notices),
        description=f"{len(parts)} files, the first as {first.description}",
        modified_time_ns=max(part.modified_time_ns for part in parts),
        line_numbers=None,
        unparsed_cells=unparsed_cells | labels.unparsed_cells,
        skipped_rows=(),
        units={
            name: unit
            for part in parts
            for name, unit in part.units.items()
            if name not in label_names
        },
    )


def _concatenate_column(parts: Sequence[Table], name: str) -> pd.Series:
    """Labels become strings. A part without a value has an arbitrary dtype, so it is left out."""
    columns = [part.frame[name] for part in parts]
    offsets = accumulate(map(len, columns), initial=0)
    blocks = [
        column.set_axis(column.index + offset)
        for column, offset in zip(columns, offsets, strict=False)
        if column.notna().any()
    ]
    blocks = [block.astype("str") if block.dtype == "category" else block for block in blocks]
    return pd.concat(blocks or [columns[0]]).reindex(pd.RangeIndex(sum(map(len, columns))))


def _merge_notices(
    parts: Sequence[Table], paths: Sequence[Path], offsets: Sequence[int]
) -> list[Notice]:
    """Return each distinct notice once, after the names of the files that it concerns."""
    indices_by_notice: dict[Notice, list[tuple[int, Notice]]] = {}
    for index, part in enumerate(parts):
        for notice in part.notices:
            indices_by_notice.setdefault(notice, []).append((index, notice))
    return [
        replace(
            notice,
            text=f"{format_list([paths[index].name for index, _ in copies])}: {notice.text}",
            row_indices=np.concatenate(
                [np.asarray(copy.row_indices, np.int64) + offsets[index] for index, copy in copies]
            ),
        )
        for notice, copies in indices_by_notice.items()
    ]
