"""Actual against expected totals of held-out rows, by decile and by input, and the Lorenz curve.

With an exposure, a value is a rate: Σ w·y / Σ w·exposure. Without one, each exposure is 1.
"""

from typing import NamedTuple, Self

import numpy as np

from regdesk.analysis.evaluation import EvaluationData
from regdesk.common.formatting import format_compact
from regdesk.core.arrays import Array, IndexArray, sample_sorted_indices
from regdesk.core.families.base import Family
from regdesk.core.validation.classification_metrics import divide_or_nan
from regdesk.pipeline.model_fit import ModelFit
from regdesk.table.table_view import TableView

DECILE_COUNT = 10
MAX_GROUP_COUNT = 12
MAX_QUANTILE_SAMPLE_SIZE = 100_000
OTHER_LABEL, MISSING_LABEL = "(other)", "(missing)"


def has_expected_values(family: Family) -> bool:
    return family.predicts_mean and family.output_count == 1


class GroupRates(NamedTuple):
    """Each array is (groups,). A group without rows has NaN rates."""

    exposure: Array
    actual: Array
    expected: Array


class LorenzCurve(NamedTuple):
    """Cumulative fractions from 0 to 1, in the order of increasing predicted rate."""

    exposure: Array
    actual: Array

    @property
    def gini(self) -> float:
        return 1 - 2 * float(np.trapezoid(self.actual, self.exposure))


class RowTotals(NamedTuple):
    """Weighted values (rows,)."""

    exposure: Array
    actual: Array
    expected: Array

    @classmethod
    def from_evaluation(cls, result: ModelFit, evaluation: EvaluationData) -> Self:
        """For two classes, the actual value is 1 in the positive class."""
        predictions, exposure = evaluation.predictions, evaluation.predictions.row_weights
        if name := result.config.exposure:
            values = result.design.sample.table_view.column_accessor.get_numeric_values(name)
            exposure = exposure * values[evaluation.table_row_indices]
        actual = predictions.actual_values * predictions.row_weights
        return cls(exposure, actual, predictions.predicted_response[0] * predictions.row_weights)

    def compute_group_rates(self, group_indices: IndexArray, group_count: int) -> GroupRates:
        exposure, actual, expected = (
            np.bincount(group_indices, values, group_count).astype(float) for values in self
        )
        return GroupRates(
            exposure, divide_or_nan(actual, exposure), divide_or_nan(expected, exposure)
        )

    def merge_by_predicted_rate(self) -> RowTotals:
        """Return the totals of each distinct predicted rate, in increasing order."""
        # Rounding keeps rows of one rate together, although their exposures differ.
        rates = (self.expected / self.exposure).astype(np.float32)
        indices = np.unique_inverse(rates).inverse_indices
        return RowTotals(*(np.bincount(indices, values).astype(float) for values in self))


def compute_decile_rates(ordered_totals: RowTotals) -> GroupRates:
    """Return ten groups of about equal exposure, given the result of `merge_by_predicted_rate`."""
    exposure = ordered_totals.exposure
    midpoints = (np.cumsum(exposure) - exposure / 2) / exposure.sum()
    return ordered_totals.compute_group_rates((midpoints * DECILE_COUNT).astype(int), DECILE_COUNT)


def compute_lorenz_curve(ordered_totals: RowTotals) -> LorenzCurve:
    exposure, actual = (
        np.cumulative_sum(sums, include_initial=True) for sums in ordered_totals[:2]
    )
    return LorenzCurve(exposure / exposure[-1], divide_or_nan(actual, actual[-1]))


class InputGroups(NamedTuple):
    group_indices: IndexArray  # by table row
    labels: tuple[str, ...]


def group_rows_by_input(table_view: TableView, name: str) -> InputGroups:
    """Group all table rows: by the commonest levels in `table_view`, or by its quantiles."""
    whole_table = TableView(table_view.column_accessor)
    rows = table_view.table_row_indices
    rows = rows[sample_sorted_indices(len(rows), MAX_QUANTILE_SAMPLE_SIZE)]
    column_type = whole_table.get_column_type(name)
    if column_type in ("number", "date"):
        values = whole_table.get_numeric_values(name)
        indices, labels = _group_numbers(values, values[rows], is_date=column_type == "date")
    else:
        codes, levels = whole_table.get_category_codes(name)
        counts = np.bincount(codes[rows] + 1, minlength=len(levels) + 1)[1:]
        common_codes = np.sort(np.argsort(-counts, kind="stable")[:MAX_GROUP_COUNT])
        group_by_code = np.full(len(levels) + 1, len(common_codes))
        group_by_code[common_codes] = range(len(common_codes))
        indices, labels = group_by_code[codes], [*(levels[i] for i in common_codes), OTHER_LABEL]
    indices[whole_table.get_missing_mask(name)] = len(labels)
    return InputGroups(indices, (*labels, MISSING_LABEL))


def _group_numbers(values: Array, sample: Array, is_date: bool) -> tuple[IndexArray, list[str]]:
    """Return each value's bin and the bins' labels. Few distinct values each get their own."""
    sample = sample[~np.isnan(sample)]
    edges, prefix = np.unique(sample), ""
    if len(edges) > MAX_GROUP_COUNT:
        fractions = np.arange(DECILE_COUNT) / DECILE_COUNT
        edges, prefix = np.unique(np.quantile(sample, fractions, method="lower")), "from "
    labels = [
        prefix + (str(np.datetime64(int(edge), "D")) if is_date else format_compact(edge, 4))
        for edge in edges.tolist()
    ]
    return np.searchsorted(edges[1:], values, "right"), labels
