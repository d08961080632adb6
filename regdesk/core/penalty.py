"""The elastic-net penalty, Σⱼ wⱼ·((1 − ρ)/2·θⱼ² + ρ·s·|θⱼ|), and its operations."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from regdesk.core.arrays import Array, BoolArray, IndexArray, prepend_intercept_entry


@dataclass(frozen=True, eq=False)
class Penalty:
    """A penalty, independent of λ and of the terms' scales.

    Attributes:
        factors: wⱼ (n,). 0 leaves a term unpenalized, and infinity fixes it at zero.
        l1_ratio: ρ, from 0 (ridge) to 1 (the lasso).
        reference_level_mask: The levels (n,) that the intercept absorbs at λ = 0.
        bounds: The least and greatest θ (2, n), in original units, if any term has a bound.
        group_ids: (n,), below n. The L1 part is √k·‖θ‖₂ over the k penalized terms of each group.
    """

    factors: Array
    l1_ratio: float = 0.0
    reference_level_mask: BoolArray | None = None
    bounds: Array | None = None
    group_ids: IndexArray | None = None

    @property
    def is_constrained(self) -> bool:
        """Whether there are bounds or groups, which only the general solvers handle."""
        return self.bounds is not None or (self.group_ids is not None and self.l1_ratio > 0)

    @property
    def is_smooth(self) -> bool:
        return self.l1_ratio == 0 and self.bounds is None

    @property
    def is_piecewise_linear(self) -> bool:
        return self.l1_ratio == 1

    @property
    def excluded_mask(self) -> BoolArray:
        return np.isinf(self.factors)

    @property
    def unpenalized_mask(self) -> BoolArray:
        return self.factors == 0

    @property
    def penalized_mask(self) -> BoolArray:
        return (self.factors > 0) & (self.factors < np.inf)

    def remove_regularization(self) -> Penalty:
        """Return the penalty for λ = 0: excluded terms and reference levels stay fixed at zero."""
        is_fixed = self.excluded_mask
        if self.reference_level_mask is not None:
            is_fixed |= self.reference_level_mask
        return Penalty(np.where(is_fixed, np.inf, 0.0), bounds=self.bounds)

    def find_free_coefficients(self, slopes: Array) -> BoolArray:
        """Return where θ (…, n) is neither held at zero by the L1 part, nor at a bound."""
        is_free = (slopes != 0) | (self.l1_ratio == 0)
        if self.bounds is None:
            return is_free
        return is_free & ~np.isclose(slopes[..., None, :], self.bounds, 1e-12, 0).any(axis=-2)

    def clip_l1_ratio(self, minimum: float) -> Self:
        return replace(self, l1_ratio=max(self.l1_ratio, minimum))

    def compute_weights(
        self, multipliers: Array, units: Array | float, l1_scale: Array | float
    ) -> PenaltyWeights:
        """Return the penalty on b = θ·`units`, with s = `l1_scale`.

        `multipliers` (…, n) scale the factors, and must be 0 for the excluded terms.
        """
        factors = np.where(multipliers > 0, self.factors, 0.0) * multipliers
        return PenaltyWeights(
            factors * (1 - self.l1_ratio) / units**2, factors * self.l1_ratio * l1_scale / units
        )


class PenaltyWeights(NamedTuple):
    """A penalty in a solver's coordinates: P(b) = Σ ½·l2·b² + l1·|b|. Each array is (…, q)."""

    l2: Array
    l1: Array

    @property
    def is_smooth(self) -> bool:
        return not self.l1.any()

    @property
    def unpenalized_mask(self) -> BoolArray:
        return self.l1 + self.l2 == 0

    @property
    def nonsmooth_mask(self) -> BoolArray:
        """The coefficients in which P has a kink at zero."""
        return self.l1 > 0

    def apply_lambda(self, lam: float) -> PenaltyWeights:
        return PenaltyWeights(lam * self.l2, lam * self.l1)

    def expand_to_outputs(self, output_count: int) -> PenaltyWeights:
        """Extend per-term weights (…, n) to (…, C·(n + 1)), with unpenalized intercepts."""
        l2, l1 = (np.tile(prepend_intercept_entry(weights, 0.0), output_count) for weights in self)
        return PenaltyWeights(l2, l1)

    def compute_value(self, coefficients: Array) -> Array:
        """Return P(b) (…) for b (…, q)."""
        return np.vecdot(self.l2 * coefficients / 2 + self.l1 * np.sign(coefficients), coefficients)

    def apply_proximal_operator(self, coefficients: Array, step_size: float) -> Array:
        """Return the x that minimizes ½‖x − b‖² + `step_size`·P(x)."""
        thresholds = step_size * self.l1
        shrunk = coefficients - np.clip(coefficients, -thresholds, thresholds)
        return shrunk / (1 + step_size * self.l2)

    def compute_kkt_violation(
        self, coefficients: Array, gradient: Array, signs: Array | None = None
    ) -> Array:
        """Return the smallest subgradient (…, q) of loss + P at b, which is zero at a minimum.

        `gradient` is that of the loss. `signs` defaults to sign(b); an active-set method passes
        the orthant that it is working in.
        """
        if signs is None:
            signs = np.sign(coefficients)
        subgradient_at_zero = np.minimum(np.maximum(-gradient, -self.l1), self.l1)
        l1_subgradient = np.where(signs, self.l1 * signs, subgradient_at_zero)
        return gradient + self.l2 * coefficients + l1_subgradient
