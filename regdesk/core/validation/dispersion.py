"""Pearson's estimate of a regression's dispersion, and the test for overdispersed counts."""

import math
from typing import NamedTuple, Self

import numpy as np

from regdesk.core.arrays import Array

MIN_OVERDISPERSION = 1.2
MIN_OVERDISPERSION_Z_SCORE = 2.0


class DispersionEstimate(NamedTuple):
    """The variance of y, as a multiple of the family's variance function."""

    value: float
    standard_error: float

    @classmethod
    def from_residuals(cls, residuals: Array, weights: Array, correction: float = 1.0) -> Self:
        """Return `correction` times the weighted mean square of standardized `residuals`."""
        squares, fractions = correction * residuals**2, weights / weights.sum()
        mean = float(squares @ fractions)
        return cls(mean, math.sqrt(np.square((squares - mean) * fractions).sum()))

    @property
    def is_above_one(self) -> bool:
        lower_bound = self.value - MIN_OVERDISPERSION_Z_SCORE * self.standard_error
        return self.value > MIN_OVERDISPERSION and lower_bound > 1
