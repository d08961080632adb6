"""The path of a similar model, from which a solver predicts each of its own solutions."""

from typing import NamedTuple

import numpy as np

from regdesk.core.arrays import Array, compute_interpolation_weights

INTERPOLATION_ORDER = 8


class ReferencePath(NamedTuple):
    """It affects only the number of iterations, never the solution."""

    lambdas: Array  # (L,), positive and decreasing
    coefficients: Array  # (L, S, C, n + 1)

    def interpolate_coefficients(self, lambdas: Array) -> Array:
        """Return θ at `lambdas`, by local polynomials in log λ that end just beyond the path."""
        knots = -np.log(self.lambdas)
        margin = np.ptp(knots) / len(knots)
        points = np.clip(-np.log(lambdas), knots[0] - margin, knots[-1] + margin)
        weights = compute_interpolation_weights(knots, points, INTERPOLATION_ORDER)
        return np.tensordot(weights, self.coefficients, 1)
