"""Natural cubic splines: cubic between the knots, and linear beyond the outer ones."""

import numpy as np

from regdesk.table.table_view import FloatArray

KNOT_COUNT = 8
MIN_KNOT_COUNT = 4  # if the column has that many distinct values
TAIL_FRACTION = 0.02  # of the values beyond each outer knot, so that no outlier bends the curve
MAX_BASIS_SAMPLE_SIZE = 5000  # values over which the basis is orthogonalized


def compute_piecewise_coefficients(
    knots: tuple[float, ...], heights: tuple[float, ...]
) -> FloatArray:
    """Return the coefficients (4, knots + 1) of 1, t, t², t³ on each interval, outer ones included.

    t is measured from the interval's left knot, and in the first interval from the first knot.
    """
    values, widths = np.array(heights), np.diff(knots)
    secants = np.diff(values) / widths
    tridiagonal = np.diag(2 * (widths[:-1] + widths[1:]))
    tridiagonal += np.diag(widths[1:-1], 1) + np.diag(widths[1:-1], -1)
    curvatures = np.pad(np.linalg.solve(tridiagonal, 6 * np.diff(secants)), 1)  # f″ at each knot
    slopes = secants - widths * (2 * curvatures[:-1] + curvatures[1:]) / 6  # f′ at each left knot
    inner = np.array([values[:-1], slopes, curvatures[:-1] / 2, np.diff(curvatures) / (6 * widths)])
    last_slope = secants[-1] + widths[-1] * curvatures[-2] / 6
    return np.column_stack([[values[0], slopes[0], 0, 0], inner, [values[-1], last_slope, 0, 0]])


def evaluate_natural_spline(
    x: FloatArray, knots: tuple[float, ...], heights: tuple[float, ...]
) -> FloatArray:
    """Return a + bt + ct² + dt³ at `x`, with the coefficients of each value's interval."""
    interval_indices = np.searchsorted(knots, x, side="right")
    t = x - np.array([knots[0], *knots])[interval_indices]
    a, b, c, d = compute_piecewise_coefficients(knots, heights).take(interval_indices, axis=1)
    return a + t * (b + t * (c + t * d))


def select_knots(x: FloatArray) -> tuple[float, ...]:
    """Return quantiles of `x`, or of its distinct values if ties leave too few knots."""
    knots = _compute_distinct_quantiles(x, TAIL_FRACTION, KNOT_COUNT)
    if len(knots) < MIN_KNOT_COUNT:
        knots = _compute_distinct_quantiles(np.unique(x), 0, MIN_KNOT_COUNT)
    return tuple(knots.tolist())


def compute_spline_basis(x: FloatArray, knots: tuple[float, ...]) -> FloatArray:
    """Return the heights (knots − 2, knots) of splines that, with a line, span all on `knots`.

    Over `x` they are uncorrelated with the line and with each other, and they come smoothest first
    (the Demmler–Reinsch basis), so a penalty that grows with their index favors smooth curves.
    """
    sample = np.append(np.sort(x)[:: 1 + len(x) // MAX_BASIS_SAMPLE_SIZE], knots)
    cardinal_basis = np.array(
        [evaluate_natural_spline(sample, knots, tuple(heights)) for heights in np.eye(len(knots))]
    ).T
    r_factor = np.linalg.qr(cardinal_basis, mode="r")
    linear_heights = np.column_stack([np.ones(len(knots)), np.subtract(knots, knots[0])])
    complement = np.linalg.qr(r_factor @ linear_heights, mode="complete").Q[:, 2:]
    nonlinear_heights = np.linalg.solve(r_factor, complement)
    heights = np.linalg.svd(np.diff(nonlinear_heights, axis=0)).Vh[::-1] @ nonlinear_heights.T
    return heights / np.abs(heights).max(axis=1, keepdims=True) * np.copysign(1, heights[:, :1])


def _compute_distinct_quantiles(x: FloatArray, tail_fraction: float, count: int) -> FloatArray:
    probabilities = np.linspace(tail_fraction, 1 - tail_fraction, count)
    return np.unique(np.quantile(x, probabilities, method="inverted_cdf"))
