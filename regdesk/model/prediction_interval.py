"""Prediction intervals as a function of the linear predictor. They hold no training rows."""

import math

import msgspec
import numpy as np

from regdesk.core.arrays import Array
from regdesk.core.families.base import Family
from regdesk.expressions.piecewise_linear import PiecewiseLinear


class PredictionInterval(msgspec.Struct, frozen=True, kw_only=True):
    """Two quantiles of the family's standardized residual, each a function of z.

    Attributes:
        level: The fraction of new rows that the bounds should contain.
        minimum: The least value that the target can take, in its own units, if it has one.
        maximum: Likewise the greatest.
        is_integer: Whether the bounds are rounded, as for counts.
    """

    level: float
    lower_residual: PiecewiseLinear
    upper_residual: PiecewiseLinear
    minimum: float | None = None
    maximum: float | None = None
    is_integer: bool = False

    def compute_bounds(self, linear_predictor: Array, family: Family) -> Array:
        """Return the bounds (2, rows) in the target's units, for z (rows,) without smearing."""
        minimum = -math.inf if self.minimum is None else self.minimum
        maximum = math.inf if self.maximum is None else self.maximum
        curves = self.lower_residual, self.upper_residual
        if family.link.effect_scale == "additive":
            # Far outside the possible range, clipping alone would leave an interval of no width.
            knots = () if curves[0].is_constant else curves[0].knots
            linear_predictor = linear_predictor.clip(min((minimum, *knots)), max((maximum, *knots)))
        residuals = np.array([curve.evaluate_at(linear_predictor) for curve in curves])
        bounds = family.restore_target(linear_predictor, residuals).clip(minimum, maximum)
        return bounds.round() if self.is_integer else bounds
