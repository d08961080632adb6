"""The width and cell types of a table's data rows, and comparison of other rows with them."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from regdesk.common.progress import report_progress
from regdesk.readers.raw_row import CellType, RawRow
from regdesk.readers.units import is_unit_label

_VALUE_CELL_WEIGHT = 10  # rows with numbers or dates outweigh text rows in the vote on the width


class DataRowProfile:
    """Built from the second half of the leading rows, which is past any titles.

    A value column is one that holds mostly numbers or dates.
    """

    def __init__(self, rows: Sequence[RawRow]) -> None:
        data_rows = rows[len(rows) // 2 :]
        if not any(row.value_count for row in data_rows):
            data_rows = rows  # a short table above long notes, or a table of text only
        width_votes: Counter[int] = Counter()
        for row in data_rows:
            report_progress()
            width_votes[len(row.cells)] += 1 + _VALUE_CELL_WEIGHT * row.value_count
        self.column_count = max(width_votes, key=lambda width: (width_votes[width], width))
        sample_rows = [row for row in data_rows if len(row.cells) == self.column_count]
        cell_columns = zip(*(row.cells for row in sample_rows), strict=True)
        self.filled_indices = [index for index, cells in enumerate(cell_columns) if any(cells)]
        self.value_type_by_column: dict[int, CellType] = {}
        for index, types in enumerate(zip(*(row.cell_types for row in sample_rows), strict=True)):
            value_type: CellType = max("number", "date", key=types.count)
            if types.count(value_type) >= max(1, types.count("word")):
                self.value_type_by_column[index] = value_type

    def count_type_matches(self, row: RawRow) -> int:
        """Return the number of value columns in which `row` has the column's type."""
        types = self.value_type_by_column
        return sum(types.get(index) == cell_type for index, cell_type in enumerate(row.cell_types))

    def count_type_mismatches(self, row: RawRow) -> int:
        """Return the number of value columns in which `row` has a value of another type."""
        lacks_first_name = len(row.cells) == self.filled_indices[-1]
        return sum(
            cell_type != "missing" and self.value_type_by_column.get(index, cell_type) != cell_type
            for index, cell_type in enumerate(row.cell_types, 1 if lacks_first_name else 0)
        )

    def spans_table_width(self, row: RawRow) -> bool:
        """Return whether `row` has cells across the table, unlike a title."""
        last_index, column_count = self.filled_indices[-1], len(self.filled_indices)
        has_unnamed_first_column = not row.cells[0] and row.trimmed_cell_count > last_index
        min_cell_count = max(
            1 if column_count == 1 or has_unnamed_first_column else 2, column_count / 2
        )
        has_value_names = self.count_type_mismatches(row) >= max(2, len(self.value_type_by_column))
        return len(row.cells) >= last_index and (
            len(row.nonempty_cells) >= min_cell_count or has_value_names
        )

    def is_data_row(self, row: RawRow) -> bool:
        has_data_types = self.count_type_matches(row) > self.count_type_mismatches(row)
        return (
            self.filled_indices[-1] < len(row.cells)
            and row.trimmed_cell_count <= self.column_count
            and (has_data_types if self.value_type_by_column else self.spans_table_width(row))
            and not self.is_metadata_row(row)
        )

    def is_metadata_row(self, row: RawRow) -> bool:
        first_cell = row.nonempty_cells[0]
        return first_cell.endswith(":") or (": " in first_cell and not self.value_type_by_column)

    def is_units_row(self, row: RawRow) -> bool:
        indices = [index for index in self.value_type_by_column if index < len(row.cells)]
        unit_count = sum(is_unit_label(row.cells[index]) for index in indices if row.cells[index])
        word_count = sum(row.cell_types[index] == "word" for index in indices)
        return unit_count > 0 and 2 * unit_count >= word_count and not self.count_type_matches(row)

    def is_placeholder_row(self, row: RawRow) -> bool:
        """Return whether labels precede one word, such as "suppressed", in every value column."""
        texts = [cell for index, cell in enumerate(row.cells) if index in self.value_type_by_column]
        has_labels = all(row.cells[self.filled_indices[0] : self.filled_indices[0] + 1])
        return has_labels and len(texts) > 1 and len(set(texts)) == 1

    def is_numeric_header(self, row: RawRow, later_rows: Sequence[RawRow]) -> bool:
        """Return whether the numbers in `row` are column names, such as years or wavelengths."""
        return bool(later_rows) and any(
            predicate(row) and not any(map(predicate, later_rows[:3]))
            for predicate in (self._is_year_sequence, _is_arithmetic_sequence)
        )

    def count_recurring_labels(self, row: RawRow, later_rows: Sequence[RawRow]) -> int:
        """Return the number of labels in `row` that recur in the same column of `later_rows`."""
        other_rows = [
            other for other in later_rows if other.cells != row.cells or len(row.cells) < 2
        ]
        return sum(
            any(other.cells[index : index + 1] == (cell,) for other in other_rows)
            for index, cell in enumerate(row.cells)
            if cell and index not in self.value_type_by_column
        )

    def _is_year_sequence(self, row: RawRow) -> bool:
        years = _parse_unsigned_numbers(row)
        steps = {second - first for first, second in pairwise(years)}
        return (
            len(years) >= max(1, min(2, len(self.value_type_by_column)))
            and len(row.nonempty_cells) > 1
            and all(year.is_integer() and 1900 <= year <= 2100 for year in years)
            and len(steps) <= max(1, len(years) // 2)
            and len(set(years)) == len(years)
        )


def _is_arithmetic_sequence(row: RawRow) -> bool:
    numbers = _parse_unsigned_numbers(row)
    steps = {round(second - first, 6) for first, second in pairwise(numbers)}
    return (len(numbers) >= 6 or numbers[:3] == [0, 1, 2]) and len(steps) == 1 and steps != {0}


def _parse_unsigned_numbers(row: RawRow) -> list[float]:
    """Return the numbers in `row` if all are plain and unsigned, else an empty list."""
    cells = [cell for index, cell in enumerate(row.cells) if row.cell_types[index] == "number"]
    are_plain = all(cell.replace(".", "", 1).isdecimal() for cell in cells)
    return [float(cell) for cell in cells] if are_plain else []
