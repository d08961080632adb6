"""Assigns rows to the test set and to validation partitions."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from regdesk.common.errors import InvalidOptionError, UserError
from regdesk.common.formatting import format_count
from regdesk.common.notices import Notice
from regdesk.config.stages import MAX_FOLD_COUNT, SplitConfig
from regdesk.core.arrays import BoolArray, IndexArray
from regdesk.core.validation.splits import (
    ValidationSplits,
    assign_grouped_folds,
    assign_shuffled_folds,
    assign_time_partitions,
)
from regdesk.features.row_selection import MIN_ROW_COUNT
from regdesk.features.sample import ModelingSample, RowGroups
from regdesk.table.table_view import TableView

DEFAULT_FOLD_COUNT = 10


class FoldAssignment(NamedTuple):
    partition_indices: IndexArray  # for each row
    splits: ValidationSplits
    label: str
    notices: tuple[Notice, ...] = ()

    @property
    def partition_offsets(self) -> IndexArray:
        """The first row of each partition once rows are sorted by partition, then the row count."""
        return np.append(0, np.cumsum(np.bincount(self.partition_indices)))

    def compute_row_order(self) -> IndexArray:
        """Return the row indices sorted by partition."""
        return np.argsort(self.partition_indices.astype(np.uint8), kind="stable")  # a radix sort


def split_test_rows(sample: ModelingSample, config: SplitConfig) -> BoolArray:
    """Return the test rows: the latest, whole groups, or an equal fraction of each class."""
    generator = np.random.default_rng([config.seed, 1])
    table_view, class_indices = sample.table_view, sample.class_indices
    row_count = len(table_view)
    test_count = max(1, round(config.test_fraction * row_count))
    if sample.time_column:
        ranks = _rank_times(sample, sample.time_column)
        return _select_first_clusters(ranks.max() - ranks, test_count)
    if sample.groups:
        groups = sample.groups.ids
        return _select_first_clusters(generator.permutation(groups.max() + 1)[groups], test_count)
    order = generator.permutation(row_count)
    if class_indices is not None and config.stratify:
        order = order[np.argsort(class_indices[order], kind="stable")]
    is_test = np.zeros(row_count, dtype=bool)
    is_test[order[((np.arange(test_count) + 0.5) * row_count / test_count).astype(np.intp)]] = True
    return is_test


def find_training_rows(sample: ModelingSample, is_test: BoolArray) -> BoolArray:
    """Return the rows outside the test set, except those within a forecast's horizon of it."""
    if not sample.forecast:
        return ~is_test
    periods = sample.forecast.get_periods(sample.table_view)
    return periods <= periods[is_test].min() - sample.forecast.horizon


def assign_folds(
    sample: ModelingSample, config: SplitConfig, is_nested: bool = False
) -> FoldAssignment:
    """Partition the rows. If `is_nested`, k folds replace leave-one-out."""
    table_view = sample.table_view
    requested_count = DEFAULT_FOLD_COUNT if config.folds == "loo" else config.folds
    if config.fold_column:
        return _assign_from_column(table_view, config.fold_column)
    if sample.time_column:
        return _assign_by_time(sample, sample.time_column, requested_count)
    if sample.groups:
        return _assign_by_group(sample.groups, requested_count, config.seed)
    fold_count = min(requested_count, len(table_view))
    strata = sample.class_indices if config.stratify else None
    partitions = assign_shuffled_folds(len(table_view), fold_count, config.seed, strata)
    if config.folds == "loo" and not is_nested:
        splits = ValidationSplits.create_leave_one_out(fold_count)
        return FoldAssignment(partitions, splits, "leave-one-out")
    label = f"{fold_count} {'' if strata is None else 'stratified '}folds"
    notices = _check_fold_count(fold_count, requested_count, "rows")
    if config.folds == "loo":
        text = f"{label} instead of leave-one-out, since a selection is repeated inside each fold."
        notices = (Notice(text, code="leave_one_out_replaced"),)
    return FoldAssignment(partitions, ValidationSplits.create_k_fold(fold_count), label, notices)


def compute_cluster_ids(sample: ModelingSample) -> IndexArray | None:
    """Return an id shared by dependent rows: those of one group, or of one span of time."""
    if sample.time_column:
        ranks = _rank_times(sample, sample.time_column)
        return assign_time_partitions(np.bincount(ranks), round(len(ranks) ** (2 / 3)))[ranks]
    return sample.groups.ids if sample.groups else None


def _assign_from_column(table_view: TableView, column_name: str) -> FoldAssignment:
    partitions = rank_values(table_view, column_name)
    fold_count = int(partitions.max()) + 1
    if not 2 <= fold_count <= MAX_FOLD_COUNT:
        raise UserError(
            f"“{column_name}” has {format_count(fold_count, 'value')}, and a fold column needs 2 "
            f"to {MAX_FOLD_COUNT}. To keep many groups whole, make it the group column.",
            code="invalid_fold_count",
            column_name=column_name,
            fold_count=fold_count,
        )
    splits = ValidationSplits.create_k_fold(fold_count)
    return FoldAssignment(partitions, splits, f"{fold_count} folds from {column_name}")


def _assign_by_time(
    sample: ModelingSample, column_name: str, requested_count: int
) -> FoldAssignment:
    """Validate on consecutive spans of time. Each fold trains on what precedes its horizon."""
    ranks, forecast = _rank_times(sample, column_name), sample.forecast
    sizes = np.bincount(ranks)  # like `periods` and `spans`, by distinct time
    periods = np.unique(forecast.get_periods(sample.table_view)) if forecast else np.cumsum(sizes)
    spans = assign_time_partitions(sizes, requested_count + 1)
    if not spans[-1]:
        raise _build_single_value_error(column_name, "time")
    validation_starts = training_stops = np.flatnonzero(np.diff(spans)) + 1
    label_suffix = ""
    if forecast and forecast.horizon > 1:
        latest_periods = periods[validation_starts] - forecast.horizon
        training_stops = np.searchsorted(periods, latest_periods, "right")
        # The gap may not take more than half of the rows that the first fold would train on.
        training_counts = np.append(0, np.cumsum(sizes))[training_stops]
        is_usable = training_counts >= max(sizes[spans == 0].sum() / 2, MIN_ROW_COUNT)
        if not is_usable.any():
            raise forecast.build_short_history_error()
        validation_starts, training_stops = validation_starts[is_usable], training_stops[is_usable]
        label_suffix = f", {forecast.format_horizon()} ahead"
    boundaries = np.union1d(training_stops, validation_starts)
    fold_count = len(validation_starts)
    return FoldAssignment(
        np.searchsorted(boundaries, np.arange(len(sizes)), "right")[ranks],
        ValidationSplits.create_forward_chaining(
            np.searchsorted(boundaries, training_stops, "right"),
            np.searchsorted(boundaries, validation_starts, "right"),
            len(boundaries) + 1,
        ),
        f"{format_count(fold_count, 'fold')} in order of {column_name}{label_suffix}",
        _check_fold_count(fold_count, requested_count, "distinct times"),
    )


def _assign_by_group(groups: RowGroups, requested_count: int, seed: int) -> FoldAssignment:
    fold_count = min(requested_count, int(groups.ids.max()) + 1)
    if fold_count < 2:
        raise _build_single_value_error(groups.name, "group")
    return FoldAssignment(
        assign_grouped_folds(groups.ids, fold_count, seed),
        ValidationSplits.create_k_fold(fold_count),
        f"{fold_count} folds by {groups.name}",
        _check_fold_count(fold_count, requested_count, "groups"),
    )


def _select_first_clusters(cluster_ids: IndexArray, row_count: int) -> BoolArray:
    """Return the rows of the lowest cluster ids that together hold at least `row_count` rows."""
    return cluster_ids <= np.searchsorted(np.cumsum(np.bincount(cluster_ids)), row_count)


def rank_values(table_view: TableView, column_name: str) -> IndexArray:
    """Return each row's dense rank, from 0."""
    if table_view.get_column_type(column_name) in ("number", "date"):
        return pd.factorize(table_view.get_numeric_values(column_name), sort=True)[0]
    return pd.factorize(table_view.get_category_codes(column_name).codes, sort=True)[0]


def _rank_times(sample: ModelingSample, column_name: str) -> IndexArray:
    table_view = sample.table_view
    if sample.forecast:
        return pd.factorize(sample.forecast.get_periods(table_view), sort=True)[0]
    if table_view.get_column_type(column_name) not in ("number", "date"):
        raise InvalidOptionError("time_column", "a column of dates or numbers", column_name)
    return rank_values(table_view, column_name)


def _build_single_value_error(column_name: str, noun: str) -> UserError:
    return UserError(
        f"“{column_name}” has only one {noun}, so no rows can be held out by it.",
        code=f"single_{noun}",
        column_name=column_name,
    )


def _check_fold_count(fold_count: int, requested_count: int, unit: str) -> tuple[Notice, ...]:
    if fold_count >= requested_count:
        return ()
    text = (
        f"{format_count(fold_count, 'fold')} instead of {requested_count}, "
        f"since there are too few {unit}."
    )
    return (Notice(text, code="fewer_folds", details={"fold_count": fold_count}),)
