"""Predictions for individual rows, and paired comparisons of fits.

The standard error of a row-by-row difference is far smaller than that of either fit's error.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from regdesk.common.progress import report_progress
from regdesk.core.arrays import Array, BoolArray, IndexArray, Selector
from regdesk.core.families.decision import predict_class_indices
from regdesk.core.influence import InfluenceEstimator
from regdesk.core.problem import Problem
from regdesk.core.validation.classification_metrics import ThresholdCurve
from regdesk.core.validation.path_scoring import ScoredPath, iterate_held_out_predictions

MAX_RESPONSE_ERROR = 1e65  # keeps the squared error and its square finite


@dataclass(frozen=True, eq=False)
class RowPredictions:
    """A fit's linear predictor for some rows, with their targets.

    If several models made the predictions, `compute_ranks` returns scores (C, rows) that are
    comparable between them.
    """

    problem: Problem
    linear_predictor: Array  # (C, rows), including any offset
    target: Array
    row_weights: Array
    cluster_ids: IndexArray | None = None
    compute_ranks: Callable[[], Array] | None = None
    log_smearing: Array | None = None  # (1, rows): added to z before the inverse link
    _threshold_curves: dict[int, ThresholdCurve] = field(default_factory=dict, init=False)
    _ranking_curves: dict[int, ThresholdCurve] = field(default_factory=dict, init=False)

    @classmethod
    def from_rows(cls, problem: Problem, linear_predictor: Array, rows: Selector) -> Self:
        """Pair `linear_predictor` with `rows` of the training data."""
        data = problem.training_data
        cluster_ids = None if problem.cluster_ids is None else problem.cluster_ids[rows]
        return cls(
            problem, linear_predictor, data.target[rows], data.row_weights[rows], cluster_ids
        )

    @cached_property
    def row_errors(self) -> Array:
        return self.problem.family.compute_row_errors(self.linear_predictor, self.target)

    @cached_property
    def actual_values(self) -> Array:
        """In the units of the target column, or class indices."""
        return self.problem.family.decode_target(self.target)

    @cached_property
    def predicted_response(self) -> Array:
        linear_predictor = self.linear_predictor
        if self.log_smearing is not None:
            linear_predictor = linear_predictor + self.log_smearing
        return self.problem.family.link.apply_inverse(linear_predictor)

    @cached_property
    def squared_response_errors(self) -> Array:
        """Of a regression, in the units of the target column."""
        errors = self.predicted_response[0] - self.actual_values
        return errors.clip(-MAX_RESPONSE_ERROR, MAX_RESPONSE_ERROR) ** 2

    @cached_property
    def target_variance(self) -> float:
        """Of y, which is on the scale of `row_errors`."""
        return self.compute_variance(self.target)

    def compute_variance(self, values: Array) -> float:
        return self.compute_weighted_mean((values - self.compute_weighted_mean(values)) ** 2)

    def compute_weighted_mean(self, values: Array) -> float:
        return float(values @ self.row_weights / self.row_weights.sum())

    def compute_accuracy(self, threshold: float) -> float:
        is_correct = predict_class_indices(self.predicted_response, threshold) == self.target
        return self.compute_weighted_mean(is_correct.astype(float))

    def get_class_mask(self, output_index: int) -> BoolArray:
        """Return the rows of the class whose probability is output `output_index`."""
        return self.target == (output_index if len(self.linear_predictor) > 1 else 1)

    def get_threshold_curve(self, output_index: int) -> ThresholdCurve:
        if output_index not in self._threshold_curves:
            report_progress()
            self._threshold_curves[output_index] = ThresholdCurve.from_probabilities(
                self.predicted_response[output_index],
                self.get_class_mask(output_index),
                self.row_weights,
            )
        return self._threshold_curves[output_index]

    @cached_property
    def ranking_scores(self) -> Array:
        """The scores (C, rows) that order the rows for AUC and ROC curves."""
        return self.compute_ranks() if self.compute_ranks else self.predicted_response

    def get_ranking_curve(self, output_index: int) -> ThresholdCurve:
        """Return the curve of `ranking_scores`, whose thresholds need not be probabilities."""
        if self.compute_ranks is None:
            return self.get_threshold_curve(output_index)
        if output_index not in self._ranking_curves:
            report_progress()
            self._ranking_curves[output_index] = ThresholdCurve.from_probabilities(
                self.ranking_scores[output_index],
                self.get_class_mask(output_index),
                self.row_weights,
            )
        return self._ranking_curves[output_index]

    def compute_confusion_matrix(self, threshold: float) -> Array:
        """Return the weighted counts (classes, classes), actual by predicted."""
        class_count = max(2, len(self.linear_predictor))
        predicted = predict_class_indices(self.predicted_response, threshold)
        flat_indices = self.target.astype(np.intp) * class_count + predicted
        counts = np.bincount(flat_indices, self.row_weights, class_count**2)
        return counts.reshape(class_count, class_count).astype(float)


def compute_one_vs_rest_log_odds(linear_predictor: Array) -> Array:
    """Return each class's log-odds against all others, from z (C, rows). For C = 1, that is z."""
    if len(linear_predictor) == 1:
        return linear_predictor
    # The other classes are those before and those after, so two running sums serve every class.
    others = np.full(linear_predictor.shape, -np.inf)
    others[1:] = np.logaddexp.accumulate(linear_predictor[:-1])
    others[:-1] = np.logaddexp(others[:-1], np.logaddexp.accumulate(linear_predictor[:0:-1])[::-1])
    return linear_predictor - others


def find_validation_row_indices(problem: Problem) -> IndexArray:
    """Return the rows that some fold holds out: all but the earliest, for time-ordered folds."""
    partition_mask = problem.splits.validation_mask.any(axis=0) | problem.splits.is_leave_one_out
    return np.flatnonzero(problem.training_data.get_row_mask(partition_mask))


def predict_out_of_fold(
    influence: InfluenceEstimator, path: ScoredPath, row_indices: IndexArray
) -> Array:
    """Return z (L, C, rows) for ascending validation rows, each from the fold that held it out."""
    blocks = iterate_held_out_predictions(influence, path, row_indices)
    return np.concatenate([linear_predictor for _, linear_predictor in blocks], axis=-1)


def compute_paired_standard_error(
    predictions: RowPredictions, other: RowPredictions, row_count: int
) -> float:
    """Return the standard error of the difference in mean error, over `row_count` rows."""
    differences = predictions.row_errors - other.row_errors
    return compute_clustered_standard_error(
        differences, predictions.row_weights, row_count, predictions.cluster_ids
    )


def compute_clustered_standard_error(
    values: Array, weights: Array, row_count: int, cluster_ids: IndexArray | None
) -> float:
    """Return the standard error of the weighted mean of `row_count` rows, estimated from `values`.

    Values of one cluster are correlated, and that part does not shrink with more rows per cluster.
    """
    fractions = weights / weights.sum()
    scores = (values - values @ fractions) * fractions
    variance = scores @ (scores / fractions) * (fractions @ fractions) * len(values) / row_count
    if cluster_ids is not None:
        cluster_scores = np.bincount(cluster_ids, scores)
        bias_factor = max(1 - np.square(np.bincount(cluster_ids, fractions)).sum(), 1e-9)
        variance += max(cluster_scores @ cluster_scores / bias_factor - scores @ scores, 0)
    return float(np.sqrt(variance))
