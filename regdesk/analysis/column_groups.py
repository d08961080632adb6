"""Partitions the rows of a column into levels, bins or calendar periods, for its profile."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from regdesk.analysis.input_sweeps import MISSING_VALUE_LABEL
from regdesk.common.formatting import format_count
from regdesk.config.fit_config import FitConfig
from regdesk.core.arrays import Array, IndexArray
from regdesk.expressions.nodes import CalendarPart, extract_calendar_part
from regdesk.features.bins import format_bin_labels
from regdesk.features.date_terms import LABELS_BY_PART
from regdesk.features.level_groups import group_levels
from regdesk.table.table_view import TableView

QUANTILE_GROUP_COUNT = 16
MAX_DISTINCT_GROUP_COUNT = 24  # a column with at most this many values has a group for each
MIN_MEAN_GROUP_SIZE = 10
MAX_LISTED_TEXT_COUNT = 200


@dataclass(frozen=True, eq=False)
class ColumnGroups:
    """A partition of rows. The missing values, if there are any, form the last group.

    Attributes:
        group_indices: The group of each row.
        member_levels: For a category, the levels in the table that each non-missing group holds.
        distinct_count: The number of levels or texts in the rows; 0 for numbers and dates.
    """

    group_indices: IndexArray
    labels: Sequence[str]
    member_levels: Sequence[tuple[str, ...]] = ()
    has_missing_group: bool = False
    distinct_count: int = 0

    def add_missing_group(self, is_missing: np.ndarray) -> Self:
        if not is_missing.any():
            return self
        return replace(
            self,
            group_indices=np.where(is_missing, len(self.labels), self.group_indices),
            labels=[*self.labels, MISSING_VALUE_LABEL],
            has_missing_group=True,
        )

    def sample_rows(self, rows_per_group: int) -> IndexArray:
        """Return (groups, `rows_per_group`) evenly spaced rows; arbitrary for an empty group."""
        row_counts = np.bincount(self.group_indices, minlength=len(self.labels))[:, None]
        starts = row_counts.cumsum(axis=0) - row_counts
        offsets = (np.arange(rows_per_group) + 0.5) / rows_per_group * row_counts
        row_order = np.argsort(self.group_indices, kind="stable")
        return row_order.take(starts + offsets.astype(np.intp), mode="clip")


def group_by_level(table_view: TableView, column_name: str, config: FitConfig) -> ColumnGroups:
    """Return the levels as `config` merges, pools and orders them."""
    codes, levels = table_view.get_category_codes(column_name)
    counts = np.bincount(codes + 1, minlength=len(levels) + 1)[1:].tolist()
    level_counts = {level: count for level, count in zip(levels, counts, strict=True) if count}
    level_groups = group_levels(level_counts, column_name, config)
    group_index_by_level = {
        level: index for index, group in enumerate(level_groups) for level in group.levels
    }
    group_index_by_code = np.array([*(group_index_by_level.get(level, 0) for level in levels), 0])
    return ColumnGroups(
        group_index_by_code[codes],
        [group.label for group in level_groups],
        [group.levels for group in level_groups],
        distinct_count=len(level_counts),
    ).add_missing_group(codes < 0)


def group_by_frequency(table_view: TableView, column_name: str) -> ColumnGroups:
    """Return the commonest values of a text column, which may differ in every row."""
    column = table_view.column_accessor.table.get_column(column_name)
    codes, texts = pd.factorize(column.take(table_view.table_row_indices))
    counts = np.bincount(codes + 1, minlength=len(texts) + 1)[1:]
    listed_codes = np.argsort(-counts, kind="stable")[:MAX_LISTED_TEXT_COUNT]
    labels = texts.take(listed_codes).tolist()
    group_index_by_code = np.full(len(texts) + 1, len(labels))
    group_index_by_code[listed_codes] = range(len(labels))
    if other_count := len(texts) - len(labels):
        labels.append(f"({format_count(other_count, 'other value')})")
    groups = ColumnGroups(group_index_by_code[codes], labels, distinct_count=len(texts))
    return groups.add_missing_group(codes < 0)


def group_by_cut_points(values: Array, cut_points: Sequence[float]) -> ColumnGroups:
    groups = ColumnGroups(
        np.searchsorted(cut_points, values, "right"), format_bin_labels(tuple(cut_points))
    )
    return groups.add_missing_group(np.isnan(values))


def group_by_quantile(values: Array, sorted_values: Array, is_date: bool) -> ColumnGroups:
    """Return groups of about equal size. `sorted_values` are the non-missing `values`."""
    lower_bounds = sorted_values[np.diff(sorted_values, prepend=-np.inf) > 0]
    if len(lower_bounds) > MAX_DISTINCT_GROUP_COUNT:
        lower_bounds = _find_quantile_bounds(sorted_values)
    upper_bounds = sorted_values[np.searchsorted(sorted_values, lower_bounds[1:]) - 1]
    labels = [
        " to ".join(dict.fromkeys(format_column_value(bound, is_date) for bound in bounds))
        for bounds in zip(lower_bounds, [*upper_bounds, *sorted_values[-1:]], strict=True)
    ]
    groups = ColumnGroups(np.searchsorted(lower_bounds[1:], values, "right"), labels)
    return groups.add_missing_group(np.isnan(values))


def _find_quantile_bounds(sorted_values: Array) -> Array:
    """Return the least value of each group. One that fills a group, as 0 may, has it to itself."""
    group_size = max(len(sorted_values) // QUANTILE_GROUP_COUNT, MIN_MEAN_GROUP_SIZE)
    starts = [0]
    while (end := starts[-1] + group_size) <= len(sorted_values) - group_size // 2:
        last_value = sorted_values[end - 1]
        first_tie = np.searchsorted(sorted_values, last_value)
        tie_end = np.searchsorted(sorted_values, last_value, "right")
        is_own_group = tie_end - first_tie >= group_size and first_tie > starts[-1]
        if (start := int(first_tie if is_own_group else tie_end)) == len(sorted_values):
            break
        starts.append(start)
    return sorted_values[starts]


def group_by_period(days: Array, period: CalendarPart) -> ColumnGroups:
    group_indices = extract_calendar_part(days, period).astype(np.intp) - 1
    return ColumnGroups(group_indices, LABELS_BY_PART[period]).add_missing_group(np.isnan(days))


def format_column_value(value: float, is_date: bool) -> str:
    """Return a number, or the date of `value` days since 1970."""
    if is_date:
        return str(np.datetime64(int(value // 1), "D"))
    digit_count = 12 if value.is_integer() else max(4, len(f"{abs(value):.0f}") + 2)
    separator = "," if abs(value) >= 10_000 else ""  # none in a year
    return f"{value + 0.0:{separator}.{min(digit_count, 12)}g}".replace("-", "−")
