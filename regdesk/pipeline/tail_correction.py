"""Flattens a log target's highest predictions where the training rows show that they overshoot.

An input with a long tail, entered as a straight line, gives a few rows a z far above their log(y).
The error is moderate on the log scale, but exp(z) makes it larger than that of all other rows.
"""

import math
from typing import NamedTuple

import numpy as np

from regdesk.core.arrays import Array
from regdesk.expressions.piecewise_linear import PiecewiseLinear
from regdesk.pipeline.binned_smoothing import RowWeighting

MAX_HINGE_COUNT = 3
MIN_T_STATISTIC = 4.0  # high, because the best of many knots is tested
MIN_LOG_REDUCTION = math.log(1.25)  # of the highest prediction
MIN_VARIANCE_ROW_COUNT = 30  # the highest rows, which estimate the noise in the tail
FINAL_KNOT_DISTANCE = 1000.0  # the last slope continues to where exp(z) would overflow anyway


class Hinge(NamedTuple):
    """The function slope · max(z − knot, 0)."""

    knot: float
    slope: float
    squared_error_reduction: float


def fit_tail_correction(
    linear_predictor: Array, residuals: Array, weighting: RowWeighting
) -> PiecewiseLinear | None:
    """Return a concave c for which z + c(z) never decreases, given z and log(y) − z (rows,)."""
    order = np.argsort(linear_predictor)
    positions, residuals = linear_predictor[order], residuals[order]
    weighting = weighting.select_rows(order)
    hinges: list[Hinge] = []
    while len(hinges) < MAX_HINGE_COUNT:
        min_slope = -1 - sum(hinge.slope for hinge in hinges)
        if not (hinge := _select_hinge(positions, residuals, weighting, min_slope)):
            break
        hinges.append(hinge)
        residuals = residuals - hinge.slope * np.maximum(positions - hinge.knot, 0)
    if not hinges:
        return None
    knots = np.unique([*(hinge.knot for hinge in hinges), positions[-1] + FINAL_KNOT_DISTANCE])
    values = sum(hinge.slope * np.maximum(knots - hinge.knot, 0) for hinge in hinges)
    return PiecewiseLinear.from_arrays(knots, np.asarray(values))


def _select_hinge(
    positions: Array, residuals: Array, weighting: RowWeighting, min_slope: float
) -> Hinge | None:
    """Return the best significant hinge below the top 1, 2, 4, … of the ascending `positions`."""
    tail_sizes = 2 ** np.arange(int(math.log2(len(positions))))
    deviations = residuals - weighting.compute_mean(residuals)
    hinges = (
        _fit_hinge(positions, deviations, weighting, tail_size, min_slope)
        for tail_size in tail_sizes.tolist()
    )
    return max(filter(None, hinges), key=lambda item: item.squared_error_reduction, default=None)


def _fit_hinge(
    positions: Array, deviations: Array, weighting: RowWeighting, tail_size: int, min_slope: float
) -> Hinge | None:
    """Fit the last `tail_size` rows by least squares. Return None for a small or noisy effect."""
    knot = float(positions[-tail_size - 1])
    rows = slice(-max(tail_size, MIN_VARIANCE_ROW_COUNT), None)
    weighting, deviations = weighting.select_rows(rows), deviations[rows]
    distances = np.maximum(positions[rows] - knot, 0)
    if not (sum_of_squares := weighting.weights @ distances**2):
        return None
    cross_product = weighting.weights @ (distances * deviations)
    slope = max(cross_product / sum_of_squares, min_slope)
    if slope * distances[-1] > -MIN_LOG_REDUCTION:
        return None
    variance = weighting.compute_mean((deviations - slope * distances) ** 2)
    standard_error = math.sqrt(variance * (weighting.variance_weights @ distances**2))
    if cross_product > -MIN_T_STATISTIC * standard_error:
        return None
    return Hinge(knot, float(slope), slope * (2 * cross_product - slope * sum_of_squares))
