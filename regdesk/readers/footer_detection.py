"""Detection of totals, notes and section titles among rows that have the width of data."""

from collections import ChainMap, Counter
from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from regdesk.common.concurrency import map_parallel
from regdesk.common.notices import Notice
from regdesk.common.progress import report_progress
from regdesk.readers.layout_detection import TableLayout
from regdesk.readers.number_parser import parse_numbers
from regdesk.readers.raw_column import Float64Array, IntegerArray, RawColumn, convert_mask
from regdesk.readers.raw_row import TOTAL_PATTERN, RawRow, classify_cell, is_footnote
from regdesk.readers.row_source import RowBlock, RowSource

_MAX_NOTE_ROW_COUNT = 50
_MAX_CANDIDATE_ROW_COUNT = 2_000
_LABEL_COLUMN_COUNT = 3  # the leading columns in which a total's label may appear
_MIN_PROSE_WORD_COUNT = 5
_MIN_STALE_TOTAL_TERM_COUNT = 5
_MIN_UNLABELED_TOTAL_TERM_COUNT = 10  # with fewer, one column may add up by chance


def skip_non_data_rows(
    block: RowBlock, source: RowSource, requires_total_label: bool = False
) -> tuple[RowBlock, list[Notice]]:
    """Return `block` without its totals, section titles and, at the end of the file, notes."""
    layout, row_count = source.layout, len(block.line_numbers)
    data_end = _find_first_note_index(block, layout) if block.fraction_read == 1 else row_count
    labels = _find_total_labels(block, layout)
    reasons = dict.fromkeys(_find_section_titles(block, layout, data_end), "section")
    reasons |= dict.fromkeys(range(data_end, row_count), "note")
    candidates = {index: label for index, label in labels.items() if index < data_end}
    if not requires_total_label and data_end > 3:
        first_cell = block.columns[layout.first_column_index].format_cell(data_end - 1)
        first_type = layout.profile.value_type_by_column.get(layout.first_column_index)
        if not first_cell or (first_type and classify_cell(first_cell) == "word"):
            candidates.setdefault(data_end - 1, "")
    reasons |= dict.fromkeys(_verify_totals(block, source, candidates, data_end), "totals")
    notices = []
    if list(labels) == [data_end - 1] and data_end - 1 not in reasons and block.fraction_read == 1:
        line_number = int(block.line_numbers[data_end - 1])
        text = (
            f"Line {line_number:,} is labelled like a total but does not add up, so it was "
            "kept as data. If it is a total, filter it out."
        )
        notices.append(
            Notice(text, True, code="total_mismatch", details={"line_number": line_number})
        )
    return block.skip_rows(reasons if len(reasons) < row_count else {}), notices


def _follows_skipped_line(block: RowBlock, index: int) -> bool:
    """Return whether a blank line or a rule precedes the row, unless one precedes most rows."""
    skipped_lines = {row.line_number for row in block.skipped_rows}
    is_double_spaced = len(skipped_lines) >= max(3, len(block.line_numbers) - 1)
    lines = block.line_numbers[index] - 1 - np.arange(1 + is_double_spaced)
    return skipped_lines.issuperset(lines.tolist())


def _find_first_note_index(block: RowBlock, layout: TableLayout) -> int:
    """Return the row index at which the trailing notes start, or the row count."""
    first_note_index = row_count = len(block.line_numbers)
    value_indices = layout.profile.value_type_by_column
    if len(block.columns) < 2:
        return row_count
    for index in range(row_count - 1, max(0, row_count - _MAX_NOTE_ROW_COUNT), -1):
        value_texts = (
            block.columns[i].format_cell(index) for i in value_indices if i < len(block.columns)
        )
        has_values = any(classify_cell(text) in ("number", "date") for text in value_texts)
        if has_values and not block.short_mask[index]:
            break
        row = block.format_row(index)
        if not row.nonempty_cells:
            continue
        first_cell, is_lone = row.nonempty_cells[0], len(row.nonempty_cells) == 1
        # A short row is evidence of a note only if the data rows are all complete.
        is_short = block.short_mask[index:].all() and not block.short_mask[:index].any()
        is_separated = _follows_skipped_line(block, index) or ":" in first_cell
        if has_values:
            is_note = is_short and is_separated and classify_cell(first_cell) == "word"
        else:
            is_note = (
                is_separated
                or is_footnote(first_cell)
                or _is_prose(row, layout)
                or (is_lone and (is_short or row.cells.index(first_cell) in value_indices))
            ) and "word" in row.cell_types
        if not (value_indices or is_lone) or (has_values and not block.short_mask[index:].all()):
            break
        if is_note:
            first_note_index = index
    return first_note_index


def _is_prose(row: RawRow, layout: TableLayout) -> bool:
    """Return whether `row` ends in a sentence that is longer than its column's labels."""
    text, index = row.nonempty_cells[-1], row.trimmed_cell_count - 1
    data_rows = [
        other for other in layout.sample_rows if len(other.nonempty_cells) > len(row.nonempty_cells)
    ]
    lengths = [len(other.cells[index]) for other in data_rows if index < len(other.cells)]
    return len(text.split()) >= _MIN_PROSE_WORD_COUNT and len(text) > max(
        lengths, default=len(text)
    )


def _find_section_titles(block: RowBlock, layout: TableLayout, data_end: int) -> Iterator[int]:
    """Yield the indices of the rows that have one label only, and that head the rows below."""
    first_index = layout.first_column_index
    indices = np.arange(data_end - 1)
    if len(layout.profile.filled_indices) < 3:
        return
    for column in block.columns[:first_index:-1]:
        if len(indices):
            indices = indices[column.select_rows(indices).find_empty_cells()]
    if not 0 < len(indices) <= min(_MAX_CANDIDATE_ROW_COUNT, data_end / 2):
        return
    is_outline = len(indices) > 1 and indices[0] == 0 and (np.diff(indices) > 1).all()
    are_short = np.array_equal(np.flatnonzero(block.short_mask[: data_end - 1]), indices)
    are_titles = is_outline or are_short or first_index in layout.profile.value_type_by_column
    for index in indices.tolist():
        text = block.columns[first_index].format_cell(index)
        is_title = are_titles or text.endswith(":") or _follows_skipped_line(block, index)
        if is_title and classify_cell(text) == "word":
            yield index


def _find_total_labels(block: RowBlock, layout: TableLayout) -> dict[int, str]:
    """Return the labels such as "Total" in the leading columns, by row index."""

    def find_labels(column: RawColumn) -> dict[int, str]:
        is_label = convert_mask(pc.match_substring_regex(column.texts, TOTAL_PATTERN))
        indices = np.flatnonzero(is_label)[: _MAX_CANDIDATE_ROW_COUNT + 1].tolist()
        return {index: column.format_cell(index) for index in indices}

    columns = block.columns[layout.first_column_index :][:_LABEL_COLUMN_COUNT]
    text_columns = [column for column in columns if column.texts is not None]
    labels = dict(ChainMap(*map_parallel(find_labels, text_columns, 10 * len(block.line_numbers))))
    return labels if len(labels) <= _MAX_CANDIDATE_ROW_COUNT else {}


def _verify_totals(
    block: RowBlock, source: RowSource, labels: dict[int, str], data_end: int
) -> list[int]:
    """Return those indices of `labels` whose rows aggregate the rows above them.

    A label is not proof: a company may be named Total. An empty label marks an unlabeled last row.
    """
    if not labels:
        return []
    value_types = source.layout.profile.value_type_by_column
    value_columns = {i: column for i, column in enumerate(block.columns) if i in value_types}
    arrays = [parse_numbers(column, source.options).values for column in value_columns.values()]
    is_data = np.ones(data_end, bool)
    section_start = 0
    for index, label in sorted(labels.items()):
        present_arrays = [values for values in arrays if not np.isnan(values[index])]
        if label:
            is_misplaced = any(
                column.format_cell(index) == label for column in value_columns.values()
            )
            min_match_count = 0 if is_misplaced else max(1, len(present_arrays) / 2)
        elif index >= _MIN_UNLABELED_TOTAL_TERM_COUNT and len(present_arrays) > 1:
            min_match_count = 1  # the other cells may be means
        else:
            min_match_count = max(2, len(present_arrays))
        sections: list[slice | IntegerArray] = [slice(section_start, index)]
        if section_start and index >= data_end - 3:  # a grand total excludes the subtotals
            sections.append(np.flatnonzero(is_data[:index]))
        match_count = sum(
            any(_is_aggregate(values[index], values[rows], bool(label)) for rows in sections)
            for values in present_arrays
        )
        if match_count >= min_match_count:
            is_data[index] = False
            section_start = index + 1
    # "Average" may be a grade, and one of its rows may equal the mean above it by chance.
    total_indices = np.flatnonzero(~is_data).tolist()
    label_counts = Counter(labels.values())
    verified_counts = Counter(labels[index] for index in total_indices)
    return [i for i in total_indices if 2 * verified_counts[labels[i]] > label_counts[labels[i]]]


def _is_aggregate(value: float, terms: Float64Array, is_labeled: bool) -> bool:
    """Return whether `value` is the sum of `terms`. If labeled, it may be a mean or out of date."""
    report_progress()
    terms = terms[np.isfinite(terms)]
    if len(terms) < 2 or value == 0:
        return False
    with np.errstate(over="ignore"):
        total = terms.sum()
    exceeds_terms = abs(value) > max(np.abs(terms).max(), 0.5 * abs(total))
    if not is_labeled:  # among zeros, a sum is no evidence
        return bool(np.count_nonzero(terms) > 2 and np.isclose(value, total, rtol=1e-6, atol=0))
    is_stale_total = exceeds_terms and len(terms) >= _MIN_STALE_TOTAL_TERM_COUNT
    return bool(is_stale_total or np.isclose(value, [total, total / len(terms)], 5e-3, 0).any())
