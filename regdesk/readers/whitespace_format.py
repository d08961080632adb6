"""Splitting of lines whose cells are separated by spaces, including fixed-width columns."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, zip_longest

from regdesk.common.notices import Notice
from regdesk.common.progress import report_progress
from regdesk.readers.raw_row import RawRow, classify_cell, is_footnote

_WORD_PATTERN = re.compile(r'"(?:[^"]|"")*"(?!\S)|\S+', re.ASCII)
_PHRASE_PATTERN = re.compile(r'"(?:[^"]|"")*"(?!\S)|\S+(?: \S+)*', re.ASCII)
_MAX_TITLE_LINE_COUNT = 10


@dataclass(frozen=True)
class WhitespaceFormat:
    has_multiword_cells: bool = False  # a single space is part of a cell
    # The character positions between fixed-width columns. Only these can reveal an empty cell.
    separator_ranges: tuple[range, ...] = ()
    notices: tuple[Notice, ...] = ()

    def insert_delimiters(self, block: bytes, delimiter: bytes) -> bytes:
        """Return `block` with `delimiter` instead of the spaces between cells."""
        is_word_per_cell = not self.has_multiword_cells and b'"' not in block
        lines = []
        for line in block.split(b"\n"):
            words = line.split()
            if not words or (is_word_per_cell and len(words) > len(self.separator_ranges)):
                lines.append(delimiter.join(words))
            else:
                report_progress()
                lines.append(delimiter.decode().join(self._split_line(line.decode())).encode())
        return b"\n".join(lines)

    def _split_line(self, line: str) -> list[str]:
        cell_pattern = _PHRASE_PATTERN if self.has_multiword_cells else _WORD_PATTERN
        return _split_fixed_width(line, self.separator_ranges) or cell_pattern.findall(line)


def detect_whitespace_format(sample_lines: Sequence[str]) -> WhitespaceFormat:
    lines = [
        line
        for line in sample_lines
        if not (is_footnote(line) or RawRow(0, (line.strip(),)).find_skip_reason())
    ]
    if not any("  " in line for line in lines):
        return WhitespaceFormat()
    for start in range(min(_MAX_TITLE_LINE_COUNT, len(lines) - 2)):
        report_progress()
        ranges = _find_separator_ranges(lines[start:])
        rows = [_split_fixed_width(line, ranges) for line in lines[start:]]
        if all(rows) and _is_valid_table(rows):
            has_multiword_cells = any(" " in cell for row in rows for cell in row)
            return WhitespaceFormat(has_multiword_cells, ranges, _build_notices(rows, ranges))
    phrase_score = _count_consistent_lines(lines, _PHRASE_PATTERN)
    word_score = _count_consistent_lines(lines, _WORD_PATTERN)
    return WhitespaceFormat(has_multiword_cells=phrase_score > word_score)


def split_words(line: str) -> list[str]:
    """Return the words of `line`. A quoted phrase is one word."""
    return _WORD_PATTERN.findall(line)


def is_number_list(cell: str) -> bool:
    word_types = [classify_cell(word) for word in cell.split()] if " " in cell else []
    return word_types.count("number") > 1 and "word" not in word_types


def _find_separator_ranges(lines: Sequence[str]) -> tuple[range, ...]:
    """Return the ranges that are blank in every line, except those between the words of a cell."""
    occupancy = "".join(
        " " if set(characters) == {" "} else "x"
        for characters in zip_longest(*lines, fillvalue=" ")
    )
    ranges = [range(*match.span()) for match in re.finditer(r"(?<=x) +(?=x)", occupancy)]
    boundaries = [0, *(blank_range.start for blank_range in ranges), None]
    columns = [[line[start:end].strip() for line in lines] for start, end in pairwise(boundaries)]
    is_numeric = [any(classify_cell(cell) == "number" for cell in cells) for _, *cells in columns]
    single_space_indices = {index for index, blanks in enumerate(ranges) if len(blanks) == 1}
    intra_cell_indices = set()
    for index, (name, *cells) in enumerate(columns):
        # Range i is to the right of column i.
        adjacent_indices = sorted(single_space_indices & {index - 1, index})
        has_row_names = index == 0 and all(cells) and len(set(cells)) == len(cells)
        if not (any(cells) and (name or has_row_names)):  # the continuation of a name or a label
            intra_cell_indices.update(
                adjacent_indices[-1:] if is_numeric[index - 1] else adjacent_indices[:1]
            )
        elif len(single_space_indices) < len(ranges) and not all(cells):
            # The space in "New York" may align with the one in the name "net pay".
            intra_cell_indices.update(
                left for left in adjacent_indices if not (is_numeric[left] or is_numeric[left + 1])
            )
    return tuple(blanks for index, blanks in enumerate(ranges) if index not in intra_cell_indices)


def _split_fixed_width(line: str, separator_ranges: Sequence[range]) -> list[str]:
    """Return one cell per column, or an empty list if `line` is not aligned with the columns."""
    boundaries = [
        next((index for index in blanks if line[index : index + 1] in ("", " ")), None)
        for blanks in separator_ranges
    ]
    if not boundaries or None in boundaries or "\t" in line:
        return []
    cells = [line[start:end].strip() for start, end in pairwise([0, *boundaries, None])]
    return [] if any("  " in cell or cell.count('"') % 2 for cell in cells) else cells


def _is_valid_table(rows: Sequence[list[str]]) -> bool:
    """Return whether each column has a name, and no title line has merged numeric columns."""
    names, *data_rows = rows
    has_names = all(names[1:]) and (bool(names[0]) or all(row[0] for row in data_rows))
    return has_names and not any(is_number_list(cell) for row in data_rows for cell in row)


def _build_notices(
    rows: Sequence[list[str]], separator_ranges: Sequence[range]
) -> tuple[Notice, ...]:
    """Warn if a single space separates text columns that have empty or multiword cells."""
    names, *data_rows = rows
    for index, blanks in enumerate(separator_ranges):
        cells = [cell for row in data_rows for cell in row[index : index + 2]]
        if (
            len(blanks) == 1
            and any(len(cell.split()) != 1 for cell in cells)
            and all(classify_cell(cell) in ("word", "missing") for cell in cells)
        ):
            left_name, right_name = names[index : index + 2]
            notice = Notice(
                f"Only one space separates “{left_name}” from “{right_name}”. If their labels "
                "were split at the wrong position, save the table with commas or tabs.",
                is_warning=True,
                code="ambiguous_column_boundary",
                details={"names": (left_name, right_name)},
            )
            return (notice,)
    return ()


def _count_consistent_lines(lines: Sequence[str], cell_pattern: re.Pattern[str]) -> int:
    """Return the number of lines with the most common cell count above 1."""
    line_counts = Counter(len(cell_pattern.findall(line)) for line in lines)
    return max((count for width, count in line_counts.items() if width > 1), default=0)
