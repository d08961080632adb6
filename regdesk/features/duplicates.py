"""Detects rows that repeat other rows more often than chance explains."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from regdesk.common.progress import report_progress
from regdesk.table.table_view import IndexArray, TableView

MIN_DUPLICATE_FRACTION = 0.02  # fewer duplicates cannot move a score
MIN_DUPLICATE_COUNT = 10
MAX_NEAR_DUPLICATE_RATIO = 0.1
MIN_GROUP_COUNT = 20
MAX_MEAN_GROUP_SIZE = 12  # larger groups are the levels of a category
SCREENING_COLUMN_COUNT = 3

type HashArray = NDArray[np.uint64]


def find_duplicate_groups(
    table_view: TableView, input_names: list[str], target_name: str
) -> IndexArray | None:
    """Return a group for each distinct row of inputs, or None if chance explains the repeats.

    Rows that are equal by chance come with many near-duplicates, which differ in one column. Copied
    rows do not. The test is made on the inputs, and then on the inputs with the target.
    """
    first_number = next(
        (name for name in input_names if table_view.get_column_type(name) == "number"), None
    )
    if first_number is not None:  # a measurement usually tells all rows apart, without a hash
        bit_patterns = table_view.get_numeric_values(first_number).view(np.uint64)
        if not _exceeds_duplicate_threshold(bit_patterns):
            return None
    row_hashes = np.zeros(len(table_view), np.uint64)
    for index, name in enumerate(input_names, 1):
        report_progress()
        row_hashes += hash_column(table_view, name)
        is_checkpoint = index in (SCREENING_COLUMN_COUNT, len(input_names))
        if is_checkpoint and not _exceeds_duplicate_threshold(row_hashes):
            return None
    group_ids = pd.factorize(row_hashes)[0]
    group_count = int(group_ids.max()) + 1
    if group_count < max(MIN_GROUP_COUNT, len(group_ids) / MAX_MEAN_GROUP_SIZE):
        return None
    if any(_identifies_groups(table_view, name, group_count) for name in input_names):
        return None
    full_hashes = row_hashes + hash_column(table_view, target_name)
    is_copied = _are_copies(table_view, input_names, row_hashes) or (
        _exceeds_duplicate_threshold(full_hashes)
        and _are_copies(table_view, [*input_names, target_name], full_hashes)
    )
    return group_ids if is_copied else None


def hash_column(table_view: TableView, column_name: str) -> HashArray:
    """Return hashes that differ between columns, so that their sum is a hash of the row."""
    if table_view.get_column_type(column_name) in ("number", "date"):
        hashes = pd.util.hash_array(table_view.get_numeric_values(column_name))
    else:
        hashes = pd.util.hash_array(table_view.get_category_codes(column_name).codes)
    return hashes * (pd.util.hash_array(np.array([column_name], object)) | np.uint64(1))


def count_distinct(hashes: HashArray) -> int:
    return int(np.count_nonzero(np.diff(np.sort(hashes)))) + 1


def _exceeds_duplicate_threshold(hashes: HashArray) -> bool:
    return len(hashes) - count_distinct(hashes) >= max(
        MIN_DUPLICATE_COUNT, MIN_DUPLICATE_FRACTION * len(hashes)
    )


def _identifies_groups(table_view: TableView, column_name: str, group_count: int) -> bool:
    """Test for a category input whose levels would all be unseen under grouped folds."""
    if table_view.get_column_type(column_name) in ("number", "date"):
        return False
    return 2 * len(table_view.get_category_codes(column_name).levels) > group_count


def _are_copies(table_view: TableView, column_names: list[str], row_hashes: HashArray) -> bool:
    distinct_hashes, row_indices = np.unique(row_hashes, return_index=True)
    distinct_count, distinct_view = len(row_indices), table_view.select_rows(row_indices)
    limit = MAX_NEAR_DUPLICATE_RATIO * min(len(row_hashes) - distinct_count, distinct_count)
    for name in column_names:
        report_progress()
        other_hashes = distinct_hashes - hash_column(distinct_view, name)
        if distinct_count - count_distinct(other_hashes) > limit:
            return False
    return True
