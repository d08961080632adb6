"""The unknowns of the iterative solvers: b, the coefficients of centered and scaled terms.

For each output, b holds θᵀx at the terms' means minus the initial intercept, and then θⱼ·stdⱼ. The
outputs are concatenated, so b is (S, q) with q = C·(n + 1), and b = 0 is the initial fit.
"""

from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from regdesk.core.arrays import (
    ALL,
    Array,
    IndexArray,
    compute_safe_reciprocal,
    prepend_intercept_entry,
)
from regdesk.core.initial_fit import compute_class_intercepts, count_class_weights
from regdesk.core.penalty import Penalty
from regdesk.core.problem import Problem
from regdesk.core.single_precision import supports_single_precision

# With many rows, terms or classes, each digit of θ costs a long pass. A fold's θ serves only its
# validation errors, which need one digit fewer than the model's θ.
FOLD_TOLERANCE_FACTOR = 10.0
MIN_LARGE_ELEMENT_COUNT = 200_000


class LossScales(NamedTuple):
    """The magnitudes that make tolerances independent of the family. Each is (S,)."""

    initial_loss: Array  # at b = 0
    total_curvature: Array  # the order of magnitude of the Hessian's diagonal
    predictor_scale: Array  # a typical change in z, and hence in b
    tolerance_factor: Array  # multiplies the error that is allowed in b

    @classmethod
    def from_problem(cls, problem: Problem, splits: slice = ALL) -> Self:
        total_curvature = problem.split_statistics.total_weight * problem.curvature_scale
        initial_loss = problem.initial_fit.loss
        is_large_and_wide = (
            problem.is_wide and problem.training_data.element_count > MIN_LARGE_ELEMENT_COUNT
        )
        factors = np.ones(len(initial_loss))
        if (
            problem.family.has_many_classes
            or supports_single_precision(problem)
            or is_large_and_wide
        ):
            factors[:-1] = FOLD_TOLERANCE_FACTOR
        scales = initial_loss, total_curvature, problem.predictor_scale, factors
        return cls(*(values[splits] for values in scales))

    @property
    def gradient_scale(self) -> Array:
        return self.total_curvature * self.predictor_scale

    @property
    def loss_scale(self) -> Array:
        return self.total_curvature * self.predictor_scale**2


class ScaledCoordinates:
    def __init__(self, problem: Problem, penalty: Penalty) -> None:
        self.problem, output_count = problem, problem.family.output_count
        self.column_std = prepend_intercept_entry(problem.compute_usable_term_std(penalty), 1.0)
        self.column_means = prepend_intercept_entry(problem.split_statistics.term_means, 0.0)
        self.inverse_std = compute_safe_reciprocal(self.column_std)
        self.shape = len(problem.splits), output_count, self.column_std.shape[1]
        # Measured from 0, an intercept near 1e9 would leave no digits for its steps.
        self.initial_intercepts = problem.initial_fit.intercepts[:, None]
        self.penalty = problem.compute_penalty_weights(penalty).expand_to_outputs(output_count)
        self.loss_scales = LossScales.from_problem(problem)

    @cached_property
    def class_weights(self) -> Array:
        """Each split's total weight (S, classes) in each class."""
        problem = self.problem
        return count_class_weights(
            problem.training_data, problem.splits.training_mask, max(2, self.shape[1])
        )

    def unscale_coefficients(self, b: Array, overwrite: bool = False) -> Array:
        """Return θ (…, S, C, n + 1) for b (…, S, q)."""
        b = b.reshape(*b.shape[:-2], *self.shape)
        coefficients = np.multiply(b, self.inverse_std[:, None], out=b if overwrite else None)
        coefficients[..., 0] += self.initial_intercepts - np.matvec(coefficients, self.column_means)
        return coefficients

    def scale_coefficients(self, coefficients: Array | None) -> Array:
        """Return b (…, S, q) for θ (…, S, C, n + 1), or a model without slopes for None."""
        if coefficients is None:
            b = np.zeros(self.shape)
            if self.problem.family.has_many_classes:
                b[..., 0] = compute_class_intercepts(self.class_weights)
            return b.reshape(len(b), -1)
        b = coefficients * self.column_std[:, None]
        b[..., 0] += np.matvec(coefficients, self.column_means) - self.initial_intercepts
        return b.reshape(*b.shape[:-2], -1)

    def scale_derivative_in_place(self, derivative: Array, split: int | None = None) -> Array:
        """Convert ∂/∂θ to ∂/∂b: (S, C, n + 1), or one split's (…, n + 1)."""
        selector = np.s_[:, None] if split is None else split
        derivative -= derivative[..., :1] * self.column_means[selector]
        derivative *= self.inverse_std[selector]
        return derivative

    def standardize_columns(self, splits: IndexArray, columns: IndexArray) -> Array:
        """Return `columns` (…) of [1, X], centered and scaled for `splits` (…), as (…, m)."""
        matrix = self.problem.training_data.design_matrix
        values = matrix.to_dense(columns.ravel()).reshape(*columns.shape, matrix.row_count)
        values -= self.column_means[splits, columns][..., None]
        values *= self.inverse_std[splits, columns][..., None]
        return values
