"""Detection of the header: each leading row is scored by the reading that it implies."""

from collections.abc import Iterator, Sequence

from regdesk.common.notices import Notice
from regdesk.common.progress import report_progress
from regdesk.readers.raw_row import RawRow
from regdesk.readers.row_profile import DataRowProfile

# A row of distinct names above numbers scores 2, and one above labels scores 1.
_MIN_HEADER_SCORE = 0.5
_DISCARDED_ROW_COST = 3.0  # of a data row directly above the header
_METADATA_ROW_COST = 0.1  # of one that is narrower than the header, such as "Rows,120"
_MISFIT_ROW_COST = 0.1  # of a row of another width between the header and the data
_BLANK_LINE_BONUS = 0.3  # which the data rows above the blank line use up
_MAX_METADATA_ROW_COUNT = 10


def find_header_index(rows: Sequence[RawRow], profile: DataRowProfile) -> int | None:
    """Return the index in `rows` of the header, or None if there is no header."""
    best_index, best_score = None, 0.0
    data_rows: list[RawRow] = []
    misfit_count = 0
    for index, row in enumerate(rows):
        report_progress()
        later_rows = rows[index + 1 :]
        is_numeric_header = profile.is_numeric_header(row, later_rows)
        score = _score_names(row, later_rows, profile, is_numeric_header)
        if index and score > 0 and any(row.cells == earlier.cells for earlier in rows[:index]):
            score = 0  # a repeated header
        # In a table of labels, only a value distinguishes metadata from data.
        follows_metadata = _follows_blank_line(rows, index) and bool(
            profile.value_type_by_column or rows[index - 1].value_count
        )
        if not (follows_metadata and index > 1):  # "day" and "week" are also names
            score -= 0.5 * profile.is_units_row(row)
        if follows_metadata:
            max_count = min(_MAX_METADATA_ROW_COUNT, len(later_rows))
            score += _BLANK_LINE_BONUS * (1 - len(data_rows) / max_count) * (score > 0)
            score -= _DISCARDED_ROW_COST * (len(data_rows) >= max_count)
        else:
            for data_row in data_rows:
                is_narrower = data_row.trimmed_cell_count < row.trimmed_cell_count
                score -= _METADATA_ROW_COST if is_narrower else _DISCARDED_ROW_COST
        # Charging the misfits below a candidate ranks as crediting those above it does.
        total_score = score + _MISFIT_ROW_COST * misfit_count
        if score >= _MIN_HEADER_SCORE and total_score > best_score:
            best_index, best_score = index, total_score
        if profile.is_data_row(row) and not is_numeric_header:
            data_rows.append(row)
        elif not data_rows:
            misfit_count += len(row.cells) != profile.column_count
        if len(data_rows) > _MAX_METADATA_ROW_COUNT:
            break
    return best_index


def find_first_data_index(rows: Sequence[RawRow], profile: DataRowProfile) -> int:
    """Return the index in `rows` of the first data row of a table without a header."""
    for index, row in enumerate(rows):
        if (
            (len(row.cells) >= profile.column_count and profile.spans_table_width(row))
            or profile.is_data_row(row)
            or (len(row.nonempty_cells) > 1 and "word" not in row.cell_types)
        ):
            return index
    return 0


def iterate_header_notices(
    rows: Sequence[RawRow], header_index: int | None, profile: DataRowProfile
) -> Iterator[Notice]:
    index = find_first_data_index(rows, profile) if header_index is None else header_index
    row, *later_rows = rows[index:]
    if header_index is None:
        code, text = "no_header", "looks like data, so the columns were numbered"
        # Labels that occur only at the top of columns whose other labels repeat may be column
        # names. So may the text of a row directly above that has too few cells.
        previous_row = rows[index - 1]
        is_warning = bool(
            later_rows
            and not profile.count_recurring_labels(row, later_rows)
            and profile.count_recurring_labels(later_rows[0], later_rows[1:])
        ) or (
            previous_row.line_number + 1 == row.line_number
            and previous_row.cell_types.count("word") > 1
        )
    elif profile.is_numeric_header(row, later_rows):
        code, text, is_warning = "numeric_header", "has numbers that were taken as names", False
    elif profile.count_type_matches(row) >= max(1, profile.count_type_mismatches(row)):
        code, is_warning = "header_resembles_data", True
        text = "was taken as the header, though much of it looks like data"
    else:
        return
    text = f"Line {row.line_number} {text}. If that is wrong, set the header row (0 for none)."
    yield Notice(text, is_warning, code=code, details={"line_number": row.line_number})


def _score_names(
    row: RawRow, later_rows: Sequence[RawRow], profile: DataRowProfile, is_numeric_header: bool
) -> float:
    """Score `row` by itself as a header. 0 means that it cannot be one."""
    value_count = len(profile.value_type_by_column)
    name_count = value_count if is_numeric_header else profile.count_type_mismatches(row)
    if not profile.spans_table_width(row) or (value_count and not name_count):
        return 0
    indices = profile.filled_indices
    cells = ("", *row.cells) if len(row.cells) == indices[-1] else row.cells
    names = [
        cells[index] or "\0" * (index == indices[0]) for index in indices
    ]  # row names need none
    names = [name for name in names if name]
    score = (len(names) + len(set(names))) / (2 * len(indices))
    score -= profile.count_recurring_labels(row, later_rows) / len(row.nonempty_cells)
    score += 0.5 + 0.5 * name_count / value_count if value_count else 0
    score -= 0.9 * profile.is_placeholder_row(row)
    is_comment = row.nonempty_cells[0].startswith("#") or profile.is_metadata_row(row)
    widths = [len(other.cells) for other in later_rows] or [len(row.cells)]
    score -= 0.2 * (is_comment or row.trimmed_cell_count > max(widths))
    # Of two equal rows the first is the header, unless it may be metadata such as "Author,Bob".
    may_be_metadata = is_comment or value_count == len(indices) == 2
    return max(0, score - 1e-5 * len(later_rows) * may_be_metadata)


def _follows_blank_line(rows: Sequence[RawRow], index: int) -> bool:
    """Return whether the row starts a block of lines, in a file that may be double-spaced."""
    if not 0 < index < len(rows) - 1:
        return False
    previous_line, line, next_line = (row.line_number for row in rows[index - 1 : index + 2])
    return line - previous_line >= 2 and line - previous_line != next_line - line
