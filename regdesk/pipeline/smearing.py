"""The smearing factor, which turns exp(z) of a log target from a median into a mean."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from regdesk.core.arrays import Array, IndexArray, sample_sorted_indices
from regdesk.core.problem import Problem
from regdesk.core.validation.predictions import RowPredictions
from regdesk.expressions.piecewise_linear import PiecewiseLinear
from regdesk.pipeline.binned_smoothing import QuantileBins, RowWeighting, winsorize_extremes
from regdesk.pipeline.tail_correction import fit_tail_correction

MAX_BIN_COUNT = 8
MAX_FOLD_ROW_COUNT = 100_000  # sampled to estimate the folds' factors
MAX_LOG_RESIDUAL = 50.0  # beyond it, as after a diverged descent, the factor stays constant
OUTLIER_FENCE_MULTIPLE = 3.0  # 7 standard deviations, for normal residuals
MIN_LOG_FACTOR_RANGE = 0.01  # a factor that varies by less than 1% stays constant


class Smearing(NamedTuple):
    """The prediction is exp(z + `log_factor` + `spread_curve`(z) + `tail_correction`(z))."""

    log_factor: float = 0.0  # of Duan's factor, the mean of exp(y − z)
    spread_curve: PiecewiseLinear | None = None
    tail_correction: PiecewiseLinear | None = None

    @property
    def curve(self) -> PiecewiseLinear | None:
        if self.spread_curve and self.tail_correction:
            return self.spread_curve + self.tail_correction
        return self.spread_curve or self.tail_correction

    def compute_log_factors(self, linear_predictor: Array) -> Array:
        if (curve := self.curve) is None:
            return np.full(linear_predictor.shape, self.log_factor)
        return self.log_factor + curve.evaluate_at(linear_predictor)


def fit_smearing(
    linear_predictor: Array, target: Array, weighting: RowWeighting, is_constant: bool
) -> Smearing:
    """Estimate the factor from z and y (rows,) of the training rows."""
    residuals = target - linear_predictor
    if is_constant or not np.abs(residuals).max() < MAX_LOG_RESIDUAL:
        return Smearing(_compute_log_mean_exp(residuals, weighting))
    residuals = _limit_outlier_residuals(linear_predictor, residuals, weighting)
    if correction := fit_tail_correction(linear_predictor, residuals, weighting):
        residuals = residuals - correction.evaluate_at(linear_predictor)
    return _fit_factor(linear_predictor, residuals, weighting)._replace(tail_correction=correction)


def _limit_outlier_residuals(
    linear_predictor: Array, residuals: Array, weighting: RowWeighting
) -> Array:
    """Let an outlier add no more than its own y to the total of all predictions.

    exp(residual) scales every prediction. If it is huge because the row's z is far too low, as
    after a mistyped input, a few rows could double them all.
    """
    median, upper_quantile = np.quantile(residuals, [0.5, 0.99])
    fence = median + OUTLIER_FENCE_MULTIPLE * (upper_quantile - median)
    log_mean_prediction = _compute_log_mean_exp(linear_predictor, weighting)
    limits = np.maximum(fence, linear_predictor + residuals - log_mean_prediction)
    return np.minimum(residuals, limits)


def _fit_factor(linear_predictor: Array, residuals: Array, weighting: RowWeighting) -> Smearing:
    log_factor = _compute_log_mean_exp(residuals, weighting)
    bins = QuantileBins.from_positions(linear_predictor, weighting, MAX_BIN_COUNT)
    if bins is None:
        return Smearing(log_factor)
    # Only the spread shapes the curve. A trend in the residuals' mean would undo the penalty.
    trend = bins.evaluate_curve(bins.extend_to_knots(bins.compute_means(residuals)))
    deviations = winsorize_extremes(residuals - trend)
    if bins.smooth_log_means(np.abs(deviations)) is None:  # a test that heavy tails do not mislead
        return Smearing(log_factor)
    # Subtracting the deviations, whose mean is 0, removes most of the noise in mean exp(·).
    log_excess = bins.smooth_log_means(np.expm1(deviations) - deviations)
    if log_excess is None or np.ptp(values := np.logaddexp(0, log_excess)) < MIN_LOG_FACTOR_RANGE:
        return Smearing(log_factor)
    values += _compute_log_mean_exp(residuals - bins.evaluate_curve(values), weighting)
    return Smearing(log_factor, PiecewiseLinear.from_arrays(bins.knots, values - log_factor))


def fit_split_smearings(
    problem: Problem, coefficients: Array, has_frequency_weights: bool, is_constant: bool
) -> list[Smearing]:
    """Estimate each split's factor from its own training rows and θ (S, 1, n + 1)."""
    data = problem.training_data
    row_indices = sample_sorted_indices(data.row_count, MAX_FOLD_ROW_COUNT)
    rows = data.all_rows if len(row_indices) == data.row_count else data.get_rows(row_indices)
    weighting = RowWeighting(data.row_weights, has_frequency_weights, problem.cluster_ids)
    partitions = np.searchsorted(data.partition_offsets, row_indices, "right") - 1
    smearings = []
    for partition_mask, linear_predictor in zip(
        problem.splits.training_mask, rows.compute_linear_predictor(coefficients[:, 0]), strict=True
    ):
        mask = partition_mask[partitions]
        smearings.append(
            fit_smearing(
                linear_predictor[mask],
                rows.target[mask],
                weighting.select_rows(row_indices[mask]),
                is_constant,
            )
        )
    return smearings


def apply_smearing(predictions: RowPredictions, smearing: Smearing | None) -> RowPredictions:
    if smearing is None:
        return predictions
    log_factors = smearing.compute_log_factors(predictions.linear_predictor)
    return replace(predictions, log_smearing=log_factors)


def apply_out_of_fold_smearing(
    predictions: RowPredictions, smearings: list[Smearing], row_indices: IndexArray
) -> RowPredictions:
    """Give each of the ascending `row_indices` the factor of the fold that held it out."""
    problem, linear_predictor = predictions.problem, predictions.linear_predictor
    if problem.splits.is_leave_one_out:
        return apply_smearing(predictions, smearings[0])
    log_factors = np.zeros_like(linear_predictor)
    bounds = np.searchsorted(row_indices, problem.training_data.partition_offsets)
    row_ranges = problem.splits.find_validation_ranges(bounds)
    for smearing, row_range in zip(smearings, row_ranges, strict=False):
        rows = slice(*row_range)
        log_factors[:, rows] = smearing.compute_log_factors(linear_predictor[:, rows])
    return replace(predictions, log_smearing=log_factors)


def _compute_log_mean_exp(values: Array, weighting: RowWeighting) -> float:
    max_value = float(values.max())
    return max_value + float(np.log(weighting.compute_mean(np.exp(values - max_value))))
