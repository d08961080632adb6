"""Detection of the column names and the first data row among a file's leading rows."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, zip_longest

from regdesk.common.errors import UserError
from regdesk.common.notices import Notice
from regdesk.common.progress import report_progress
from regdesk.readers.column_naming import deduplicate_names, normalize_column_name
from regdesk.readers.header_detection import (
    find_first_data_index,
    find_header_index,
    iterate_header_notices,
)
from regdesk.readers.limits import validate_table_size
from regdesk.readers.number_literal import parse_number_literal
from regdesk.readers.raw_row import RawRow, count_preamble_lines, is_comment_or_blank
from regdesk.readers.row_profile import DataRowProfile
from regdesk.readers.units import parse_unit_label
from regdesk.table.table import SkippedRow

_GROUPED_NUMBER_PATTERN = re.compile(r"\D*\d{1,3},\d{3}(?:\.\d+)?")
_SAMPLE_ROW_COUNT = 200
_SAMPLE_CELL_COUNT = 6_000
_MIN_SAMPLE_ROW_COUNT = 12
_MAX_TITLE_ROW_COUNT = 10_000


@dataclass
class TableLayout:
    raw_column_names: list[str]  # as written, so possibly empty or repeated
    min_cell_count: int  # of a complete data row
    header: RawRow | None
    sample_rows: list[RawRow]  # the first data rows
    profile: DataRowProfile
    skipped_rows: list[SkippedRow]  # above the data
    notices: list[Notice]
    units: dict[int, str]  # by column index, from a row of units

    @property
    def first_data_line(self) -> int:
        return self.sample_rows[0].line_number

    def get_header_cell(self, index: int) -> str:
        """Return the name with its own spacing, unless it was combined from several cells."""
        name, cells = self.raw_column_names[index], self.header.written_cells if self.header else ()
        return (
            cells[index] if cells[index:] and normalize_column_name(cells[index]) == name else name
        )

    @cached_property
    def first_column_index(self) -> int:
        """The index of the first column that has a name, or a value in `sample_rows`."""
        for index, name in enumerate(self.raw_column_names):
            if name or any(any(row.cells[index : index + 1]) for row in self.sample_rows):
                return index
        return 0

    @cached_property
    def column_names(self) -> list[str]:
        """A unique name for every column. Unnamed ones are numbered from `first_column_index`."""
        start = self.first_column_index
        names = deduplicate_names(self.raw_column_names[start:])
        return deduplicate_names([*names, *[""] * start])[len(names) :] + names


def read_leading_rows(rows: Iterable[RawRow], header_row: int | None) -> list[RawRow]:
    """Consume and return as many of `rows` as `detect_layout` needs."""
    leading_rows = []
    row_count = cell_count = 0
    for row in rows:
        report_progress()
        validate_table_size(0, row.trimmed_cell_count)
        leading_rows.append(row)
        if not row.nonempty_cells or row.line_number < (header_row or 0):
            continue
        # Comments, and rows with one cell, may all be titles.
        is_title = len(row.nonempty_cells) == 1 and not row.value_count
        is_title |= is_comment_or_blank(row.nonempty_cells[0])
        if row_count or not is_title or len(leading_rows) > _MAX_TITLE_ROW_COUNT:
            row_count += 1
            cell_count += len(row.cells)
        cell_limit = _SAMPLE_CELL_COUNT * (1 if row_count >= _MIN_SAMPLE_ROW_COUNT else 5)
        if row_count >= _SAMPLE_ROW_COUNT or (cell_count >= cell_limit and row_count > 4):
            break
    return leading_rows


def detect_layout(leading_rows: Sequence[RawRow], header_row: int | None) -> TableLayout:
    """Return the layout. `header_row` is a line number, 0 for no header, or None to detect it."""
    rows = [row for row in leading_rows if not row.find_skip_reason()]
    if not rows:
        raise UserError("There is no table to read: it is empty.", code="empty_table")
    if not header_row:
        del rows[: count_preamble_lines(row.nonempty_cells[0] for row in rows)]
    line_numbers = [row.line_number for row in rows]
    if header_row and header_row not in line_numbers:
        raise UserError(
            f"`header_row` must be a line with column names; line {header_row} is empty.",
            code="empty_header_row",
            option_names=["header_row"],
            line_number=header_row,
        )
    profile = DataRowProfile([row for row in rows if row.line_number > (header_row or 0)] or rows)
    notices: list[Notice] = []
    if header_row is None:
        header_index = find_header_index(rows, profile)
        notices += iterate_header_notices(rows, header_index, profile)
    else:
        header_index = line_numbers.index(header_row) if header_row else None

    skip_reasons = {}
    if header_index is None:
        header, data_rows = None, rows[find_first_data_index(rows, profile) :]
        names, min_cell_count = [""] * profile.column_count, profile.filled_indices[-1] + 1
    else:
        header, data_rows = rows[header_index], rows[header_index + 1 :]
        while len(data_rows) > 1 and (reason := _classify_subheader(data_rows, profile)):
            skip_reasons[data_rows.pop(0).line_number] = reason
        subheaders = rows[header_index + 1 :][: len(skip_reasons)]
        names = _combine_names(header, rows[:header_index], subheaders, profile)
        if _is_first_name_missing(names, data_rows):
            names = ["", *names]
            notices.append(_build_short_header_notice(header, data_rows))
        min_cell_count = max((number for number, name in enumerate(names, 1) if name), default=1)
    if not data_rows:
        raise build_no_data_error(line_numbers[header_index or 0])
    skipped_rows = [
        row.to_skipped_row(row.find_skip_reason() or skip_reasons.get(row.line_number, "title"))
        for row in leading_rows
        if row.line_number < data_rows[0].line_number and row is not header
    ]
    units = {
        index: unit
        for row in rows
        if skip_reasons.get(row.line_number) == "units"
        for index, cell in enumerate(row.cells)
        if (unit := parse_unit_label(cell))
    }
    return TableLayout(
        names, min_cell_count, header, data_rows, profile, skipped_rows, notices, units
    )


def build_no_data_error(line_number: int) -> UserError:
    text = f"There are no rows of data below the header on line {line_number}."
    return UserError(text, code="no_data_rows", line_number=line_number)


def _combine_names(
    header: RawRow,
    upper_rows: Sequence[RawRow],
    lower_rows: Sequence[RawRow],
    profile: DataRowProfile,
) -> list[str]:
    """Return the header's names, joined with adjacent rows until each value column has its own."""
    names = [normalize_column_name(cell) for cell in header.cells]
    if len(names) == profile.column_count + 1 and (names[0] == "#" or names[0].endswith(":")):
        del names[0]
    if names[0].startswith("# ") and not names[0].startswith("# of"):
        names[0] = names[0][2:]
    value_indices = [
        index for index in profile.value_type_by_column if index > profile.filled_indices[0]
    ]

    def has_duplicates() -> bool:
        return len(set(filter(None, names))) < len([*filter(None, names)])

    for row in lower_rows:
        if has_duplicates() or any(names[index : index + 1] == [""] for index in value_indices):
            names = _merge_names(names, row.cells)
    for distance, row in enumerate(reversed(upper_rows), 1):
        if row.line_number + distance != header.line_number or len(row.cells) < 2:
            break
        if has_duplicates() and any(row.cells[1:]):
            names = _merge_names(row.cells, names)[: len(names)]
        elif distance == 1 and len(row.nonempty_cells) > 1:  # a name may be merged down
            pairs = zip_longest(names, row.cells[: len(names)], fillvalue="")
            names = [name or normalize_column_name(upper_name) for name, upper_name in pairs]
    return names


def _merge_names(group_names: Sequence[str], names: Sequence[str]) -> list[str]:
    """Prefix each name with its group. A group name extends over the empty cells to its right."""
    merged_names = []
    current_group = ""
    for group_name, name in zip_longest(group_names, names, fillvalue=""):
        current_group = group_name or current_group
        merged_names.append(
            normalize_column_name(f"{current_group} {name}" if name else group_name)
        )
    return merged_names


def _classify_subheader(rows: Sequence[RawRow], profile: DataRowProfile) -> str | None:
    """Return the reason to skip `rows[0]`, which is directly below the header, or None."""
    row, *later_rows = rows
    if profile.is_units_row(row) or (len(row.cells) > 1 and set(row.cells) == {"-"}):
        return "units"
    mismatch_count = profile.count_type_mismatches(row)
    has_labels = len(row.nonempty_cells) > mismatch_count or len(profile.filled_indices) == 1
    is_data = (
        profile.count_type_matches(row)
        or any(literal and literal.is_limit for literal in map(parse_number_literal, row.cells))
        or profile.is_placeholder_row(row)
        or profile.count_recurring_labels(row, later_rows)
    )
    has_label_columns = len(profile.filled_indices) > len(profile.value_type_by_column)
    min_mismatch_count = 1 if has_label_columns and not has_labels else 2
    return "heading" if mismatch_count >= min_mismatch_count and not is_data else None


def _is_first_name_missing(names: Sequence[str], data_rows: Sequence[RawRow]) -> bool:
    rows = [row for row in data_rows if len(row.cells) > 1]
    has_extra_cell = all(len(row.cells) == len(names) + 1 for row in rows)
    return has_extra_cell and 2 * sum(row.trimmed_cell_count > len(names) for row in rows) > len(
        rows
    )


def _build_short_header_notice(header: RawRow, data_rows: Sequence[RawRow]) -> Notice:
    first_cells = [row.cells[0] for row in data_rows]
    has_row_numbers = any(
        first_cells == [str(start + index) for index in range(len(data_rows))] for start in (0, 1)
    )
    has_row_labels = len(set(first_cells)) == len(first_cells) and all(
        row.cell_types[0] != "number" for row in data_rows
    )
    cell_pairs_by_row = (pairwise(row.cells[1:]) for row in data_rows if len(row.cells) > 1)
    has_split_numbers = any(
        all(_GROUPED_NUMBER_PATTERN.fullmatch(",".join(pair)) for pair in column_pairs)
        for column_pairs in zip(*cell_pairs_by_row, strict=False)
    )
    code, remedy = "short_header", " If another column lacks its name, rename the columns."
    if has_split_numbers:
        code = "split_numbers"
        remedy = " If numbers such as 52,000 were cut in two, put quotes around them."
    elif has_row_numbers or has_row_labels:
        remedy = ""
    text = (
        f"The header on line {header.line_number} is one name short, "
        f"so the first column was taken to hold row names.{remedy}"
    )
    return Notice(text, bool(remedy), code=code, details={"line_number": header.line_number})
