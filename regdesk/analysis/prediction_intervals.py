"""Estimates prediction intervals from the out-of-fold residuals."""

import math
import re
from typing import NamedTuple

import numpy as np

from regdesk.analysis.scores import compute_mean_error
from regdesk.analysis.uncertainty import DEFAULT_CONFIDENCE_LEVEL, compute_tail_probability
from regdesk.common.errors import UserError
from regdesk.core.arrays import Array
from regdesk.expressions.piecewise_linear import PiecewiseLinear
from regdesk.features.entities import split_name_words
from regdesk.model.prediction_interval import PredictionInterval
from regdesk.pipeline.binned_smoothing import QuantileBins, RowWeighting, winsorize_extremes
from regdesk.pipeline.model_fit import ModelFit

MAX_BIN_COUNT = 20
# Predictions that vary less than this, relative to the residuals, differ mostly by their folds'
# intercepts, which depend on the held-out targets.
MIN_PREDICTION_STD_RATIO = 0.1
MIN_BIN_TAIL_ROW_COUNT = 5  # expected beyond a quantile, for it to be estimated in each bin
MIN_PERCENTAGE_MAXIMUM = 95.0  # a target that reaches this, and never 100, is taken as bounded
NO_SHIFT = PiecewiseLinear.from_constant(0.0)

_PERCENTAGE_NAME_PATTERN = re.compile(r"percent|\b(pct|perc|share|proportion)\b")


class TargetRange(NamedTuple):
    minimum: float | None
    maximum: float | None


def fit_prediction_interval(
    result: ModelFit, level: float = DEFAULT_CONFIDENCE_LEVEL
) -> PredictionInterval:
    """Return residual quantiles that follow the prediction as far as the rows support that.

    For m observations, the curves are shifted to the ⌈(m + 1)(1 − tail)⌉-th scaled residual from
    each end, so that the interval is not too narrow when m is small.
    """
    _validate_interval_support(result)
    predictions, tail = result.validation_predictions, compute_tail_probability(level)
    weighting = RowWeighting(
        predictions.row_weights, result.design.sample.has_frequency_weights, predictions.cluster_ids
    )
    probabilities = _compute_conformal_probabilities(weighting, level)
    linear_predictor = predictions.linear_predictor[0]
    shift = (result.smearing and result.smearing.tail_correction) or NO_SHIFT
    residuals = result.target.family.standardize_residuals(linear_predictor, predictions.target)
    residuals -= shift.evaluate_at(linear_predictor)
    if result.validated_path.selection:
        # A selected model's residuals are too small by the optimism that `cv_mean` includes.
        error_ratio = result.split_fits.cv_mean[0] / (compute_mean_error(predictions) or 1)
        residuals *= math.sqrt(max(error_ratio, 1))
    bins = None
    if linear_predictor.std() > MIN_PREDICTION_STD_RATIO * residuals.std():
        bins = QuantileBins.from_positions(linear_predictor, weighting, MAX_BIN_COUNT)
    if bins is None:
        knots = np.zeros(1)
        quantiles = _compute_quantiles(residuals, weighting.weights, probabilities)[:, None]
    else:
        knots, quantiles = bins.knots, _fit_quantile_curves(bins, residuals, probabilities, tail)
    data, family = result.design.problem.training_data, result.target.family
    extremes = family.decode_target(np.array([data.target.min(), data.target.max()]))
    target_range = infer_target_range(result.target.name, *extremes.tolist())
    return PredictionInterval(
        level=level,
        lower_residual=PiecewiseLinear.from_arrays(knots, quantiles.min(axis=0)) + shift,
        upper_residual=PiecewiseLinear.from_arrays(knots, quantiles.max(axis=0)) + shift,
        minimum=target_range.minimum,
        maximum=target_range.maximum,
        is_integer=family.target_domain is not None and not (data.target % 1).any(),
    )


def infer_target_range(name: str, min_value: float, max_value: float) -> TargetRange:
    """Return the possible values of a target, given its extremes in the training rows."""
    if min_value < 0:
        return TargetRange(None, 0.0 if max_value <= 0 else None)
    if max_value <= 1:
        return TargetRange(0.0, 1.0)
    has_percentage_name = "%" in name or _PERCENTAGE_NAME_PATTERN.search(split_name_words(name))
    is_percentage = has_percentage_name or max_value >= MIN_PERCENTAGE_MAXIMUM
    return TargetRange(0.0, 100.0 if is_percentage and max_value <= 100 + 1e-9 else None)


def _fit_quantile_curves(
    bins: QuantileBins, residuals: Array, probabilities: Array, tail: float
) -> Array:
    """Return (2, knots): location + scale · the quantile of the standardized residuals."""
    weights, zeros = bins.weighting.weights, np.zeros(len(bins.knots))
    winsorized = winsorize_extremes(residuals)
    means = bins.compute_means(winsorized)
    deviations = winsorized - means[bins.bin_indices]
    log_scale = bins.smooth_log_means(np.abs(deviations))
    scale = np.exp(zeros if log_scale is None else log_scale)
    row_scales = bins.evaluate_curve(scale)
    variances = bins.compute_mean_variances(deviations / row_scales) * scale[1:-1] ** 2
    location = bins.smooth_estimates(means, variances)
    if location is None:
        location = zeros
    else:
        # The deviations from a bin's mean include the location's slope within the bin.
        log_scale = bins.smooth_log_means(np.abs(winsorized - bins.evaluate_curve(location)))
        scale = np.exp(zeros if log_scale is None else log_scale)
        row_scales = bins.evaluate_curve(scale)
    standardized = (residuals - bins.evaluate_curve(location)) / row_scales
    curves = []
    for probability, shape in zip(
        probabilities, _fit_tail_shapes(bins, standardized, tail), strict=True
    ):
        curve = location + scale * shape
        excesses = (residuals - bins.evaluate_curve(curve)) / row_scales
        curves.append(curve + scale * _compute_quantiles(excesses, weights, probability))
    return np.array(curves)


def _fit_tail_shapes(bins: QuantileBins, standardized: Array, tail: float) -> Array:
    """Return how the two quantiles (2, knots) of `standardized` vary: 0 unless the shape does."""
    shapes, weights = np.zeros((2, len(bins.knots))), bins.weighting.weights
    if tail * len(standardized) < MIN_BIN_TAIL_ROW_COUNT * len(bins.bin_weights):
        return shapes
    probabilities = np.array([tail, 1 - tail])
    bin_quantiles = np.array(
        [
            _compute_quantiles(standardized[rows], weights[rows], probabilities)
            for rows in bins.row_indices_by_bin
        ]
    )
    neighbors = probabilities[:, None] + tail / 2 * np.array([-1, 1])
    inverse_densities = np.diff(_compute_quantiles(standardized, weights, neighbors))[:, 0] / tail
    for index, estimates in enumerate(bin_quantiles.T):
        is_below = standardized <= estimates[bins.bin_indices]
        influences = (is_below - probabilities[index]) * inverse_densities[index]
        shape = bins.smooth_estimates(estimates, bins.compute_mean_variances(influences))
        if shape is not None:
            shapes[index] = shape
    return shapes


def _compute_quantiles(values: Array, weights: Array, probabilities: Array) -> Array:
    if np.ptp(weights) == 0:
        return np.sort(values)[(probabilities * len(values)).astype(np.intp)]
    order = np.argsort(values)
    return values[order[np.searchsorted(np.cumsum(weights[order]), probabilities * weights.sum())]]


def _compute_conformal_probabilities(weighting: RowWeighting, level: float) -> Array:
    weights = weighting.weights
    row_count = round(weights.sum()) if weighting.has_frequency_weights else len(weights)
    rank = math.ceil((row_count + 1) * (1 - compute_tail_probability(level)) - 1e-9)
    if rank > row_count:
        raise UserError(
            f"{row_count} rows are too few for a {100 * level:g}% prediction interval.",
            code="too_few_rows_for_interval",
            row_count=row_count,
            level=level,
        )
    return np.array([row_count - rank + 0.5, rank - 0.5]) / row_count


def _validate_interval_support(result: ModelFit) -> None:
    family = result.target.family
    if family.is_classifier:
        message = f"A {family.name} model gives probabilities, not prediction intervals."
        raise UserError(message, code="interval_unsupported", family_name=family.name)
    if result.descent and not result.is_converged:
        raise UserError(
            "A descent that has not converged has no prediction interval.",
            code="interval_not_converged",
        )
