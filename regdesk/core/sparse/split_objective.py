"""One split's objective, on the columns of a `SparseLayout`.

The unknowns x are θ in the layout's order, output by output, less the initial intercept. They are
neither centered nor scaled, since the preconditioner makes the iterations invariant to both.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from regdesk.common.progress import report_progress
from regdesk.core.arrays import Array, prepend_intercept_entry
from regdesk.core.penalty import Penalty, PenaltyWeights
from regdesk.core.problem import Problem
from regdesk.core.sparse.hessians import SoftmaxHessian, SparseHessian, WeightedGram

TOLERANCE = 1e-7  # on the error of x, as measured by `SplitObjective.compute_error_weights`
# The final θ is measured per standard deviation and, with this multiple of the tolerance, per
# divisor of the penalty. The latter is far stricter for a rare level.
DIVISOR_TOLERANCE_RATIO = 5
# Errors are relative to the largest slope, clipped to these multiples of the scale of z.
MIN_COEFFICIENT_SCALE, MAX_COEFFICIENT_SCALE = 1e-5, 100.0
# Relative to the Hessian's diagonal. The lasso's minimum is often not unique in the levels, where a
# step is the gradient's rounding error over the damping. That error is larger from a Gram matrix.
MIN_DAMPING, L1_DAMPING, GRAM_L1_DAMPING = 1e-11, 1e-10, 1e-7
# On a row's curvature. It limits Newton's rate of convergence, and in a preconditioner little.
CURVATURE_TOLERANCE, PRECONDITIONER_TOLERANCE = 0.02, 0.3


class LossEvaluation(NamedTuple):
    loss: float
    gradient: Array  # (C·q,)
    linear_predictor: Array  # (C, rows)


class SplitObjective:
    def __init__(
        self, problem: Problem, penalty: Penalty, weights: PenaltyWeights, split: int
    ) -> None:
        """`weights` is `problem.compute_penalty_weights(penalty)`."""
        data, self.family = problem.training_data, problem.family
        self._data, self._layout = data, data.sparse_layout
        self._partition_mask = problem.splits.training_mask[split]
        self._initial_intercept = problem.initial_fit.intercepts[split]
        self.initial_loss = float(problem.initial_fit.loss[split])
        self.predictor_scale = float(problem.predictor_scale[split])
        std = np.where(penalty.excluded_mask, 0.0, problem.split_statistics.term_std[split])
        self.is_free = self._arrange_terms(std, 1.0) > 0
        self.min_dampings = self._select_dampings(penalty)
        self._is_column_free = self.is_free[: data.term_count + 1]
        self.penalty = PenaltyWeights(
            self._arrange_terms(weights.l2[split] * std**2, 0.0),
            self._arrange_terms(weights.l1[split] * std, 0.0),
        )
        # The largest diagonal entry of the initial Hessian, in units of the L2 penalty.
        l2 = weights.l2[split]
        self.max_curvature = float(
            problem.split_statistics.total_weight[split]
            * problem.initial_fit.mean_curvature[split]
            / (l2[l2 > 0].min() if l2.any() else 1.0)
        )
        divisors = problem.term_scales[split] if problem.is_standardized else std
        measures = [(std, 1)]
        if split >= len(problem.splits.validation_partitions):  # not a fold
            measures.append((divisors, DIVISOR_TOLERANCE_RATIO))
        self._slope_scales = np.array([self._arrange_terms(units, 0.0) for units, _ in measures])
        self._scales = np.array(
            [self._arrange_terms(units, 1.0) / ratio for units, ratio in measures]
        )
        self._output_grams: dict[int, WeightedGram] = {}

    @cached_property
    def column_magnitudes(self) -> Array:
        return self._arrange_terms(self._data.design_matrix.max_magnitudes[1:], 1.0)

    def store_coefficients(self, unknowns: Array, out: Array) -> None:
        """Write θ (L, C, n + 1) for x (L, C·q) to `out`."""
        positions = np.argsort(self._layout.column_order)
        for x, coefficients in zip(unknowns, out, strict=True):
            coefficients[:] = x.reshape(coefficients.shape).take(positions, axis=1)
        out[..., 0] += self._initial_intercept

    def convert_to_unknowns(self, coefficients: Array | None) -> Array:
        """Return x for θ (C, n + 1), or the initial fit for None."""
        if coefficients is None:
            return np.zeros(len(self.is_free))
        x = coefficients[:, self._layout.column_order]
        x[:, 0] -= self._initial_intercept
        return x.ravel() * self.is_free

    def compute_error_weights(self, x: Array) -> Array:
        """Return w for which max |w·Δx| is the size of Δx, relative to the largest scaled slope."""
        largest_slopes = np.abs(x * self._slope_scales).max(axis=1) / self.predictor_scale
        largest_slopes = largest_slopes.clip(MIN_COEFFICIENT_SCALE, MAX_COEFFICIENT_SCALE)
        return (self._scales / (largest_slopes[:, None] * self.predictor_scale)).max(axis=0)

    def evaluate_loss(self, x: Array) -> LossEvaluation:
        report_progress()
        coefficients = x.reshape(self.family.output_count, -1)
        # SciPy and BLAS have faster routines for a single vector.
        predictor = np.atleast_2d(self._layout.multiply_coefficients(coefficients.T.squeeze()).T)
        predictor = np.ascontiguousarray(predictor)
        if self.family.is_quadratic:  # added to z, a large intercept would round away its changes
            target = self._centered_target
        else:
            target, offset = self._data.target, self._data.offset
            predictor += self._initial_intercept + (0.0 if offset is None else offset)
        loss, residual = self.family.compute_pointwise_loss(predictor, target)
        residual *= self._row_weights
        gradient = self._layout.multiply_transpose(residual.T.squeeze()).T.ravel()
        return LossEvaluation(float(np.dot(loss, self._row_weights)), gradient, predictor)

    def update_hessian(self, linear_predictor: Array) -> SparseHessian:
        """Return the Hessian at z (C, rows), to `CURVATURE_TOLERANCE`. The last one is reused."""
        if self.family.is_quadratic:
            return self.gram
        if (count := self.family.output_count) == 1:
            curvature = self.family.compute_curvature(linear_predictor, self._data.target)[0]
            return self._update_grams(curvature, CURVATURE_TOLERANCE)[0]
        probabilities = self.family.link.apply_inverse(linear_predictor)
        # With this factor the preconditioner is exact for equal probabilities.
        curvatures = probabilities * (1 - probabilities) * (count / (count - 1))
        grams = self._update_grams(curvatures, PRECONDITIONER_TOLERANCE)
        is_penalized = ~self.penalty.unpenalized_mask[: len(self._is_column_free)]
        return SoftmaxHessian(self._layout, self._row_weights, probabilities, grams, is_penalized)

    @cached_property
    def gram(self) -> WeightedGram:
        """XᵀWX over the split's rows: the Hessian of a quadratic loss."""
        return self._data.sparse_gram.replace_weights(self._row_weights, 0.0, self._is_column_free)

    @cached_property
    def target_products(self) -> Array:
        """Xᵀ·W·y: the gradient of a quadratic loss is `gram`·x minus this."""
        return self._layout.multiply_transpose(self._centered_target * self._row_weights)

    @cached_property
    def _centered_target(self) -> Array:
        return self._data.adjusted_target - float(self._initial_intercept)

    @cached_property
    def _row_weights(self) -> Array:
        return self._data.get_row_mask(self._partition_mask) * self._data.row_weights

    def _select_dampings(self, penalty: Penalty) -> Array:
        """Dense columns keep the least, which would otherwise hide their near collinearity."""
        dampings = np.full(self._data.term_count, MIN_DAMPING)
        if penalty.is_smooth:
            return self._arrange_terms(dampings, MIN_DAMPING)
        level_damping = GRAM_L1_DAMPING if self.family.is_quadratic else L1_DAMPING
        dampings[np.concatenate(self._data.design_matrix.category_columns) - 1] = level_damping
        return self._arrange_terms(dampings, level_damping)

    def _update_grams(self, curvatures: Array, tolerance: float) -> list[WeightedGram]:
        for output, weights in enumerate(curvatures * self._row_weights):
            if previous := self._output_grams.get(output):
                gram = previous.replace_weights(weights, tolerance, self._is_column_free)
            else:
                gram = WeightedGram(self._layout, weights)
            self._output_grams[output] = gram
        return list(self._output_grams.values())

    def _arrange_terms(self, values: Array, intercept_value: float) -> Array:
        """Convert per-term `values` (n,) to the layout of x."""
        columns = prepend_intercept_entry(values, intercept_value)[self._layout.column_order]
        return np.tile(columns, self.family.output_count)
