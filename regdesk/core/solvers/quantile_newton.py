"""A primal-dual Newton method for the rounded pinball loss.

The curvature is concentrated on the few rows near the fit, so a plain Newton step overshoots.
Here each row's slope e/d, for the error e and d = √(e² + b²), is a separate unknown v in [−1, 1],
and the row's curvature is taken as (1 − v·e/d)/d. That is 1/d, a safe upper bound, while v is
unknown, and becomes exact as v converges (Chan, Golub and Mulet, 1999).
"""

import numpy as np

from regdesk.common.progress import report_progress
from regdesk.core.arrays import Array, BoolArray
from regdesk.core.decomposition import RidgeDecomposition
from regdesk.core.families.quantile import QuantileFamily
from regdesk.core.penalty import Penalty
from regdesk.core.problem import PathSolution, Problem
from regdesk.core.solvers.active_set import minimize_l1_quadratic
from regdesk.core.solvers.constrained_newton import build_constrained_penalty
from regdesk.core.solvers.constrained_quadratic import (
    ConstrainedPenalty,
    minimize_constrained_quadratic,
)
from regdesk.core.solvers.coordinates import ScaledCoordinates
from regdesk.core.solvers.hessians import create_dense_hessian

MAX_ITERATION_COUNT = 200
MAX_STEP_HALVING_COUNT = 40
OBJECTIVE_TOLERANCE = 1e-9  # on the decrease that the next step promises, relative to the objective
DAMPING = 1e-10
# With more rows the bandwidth is wide enough for the general solvers, which share their Hessians.
MAX_ROWS_PER_TERM = 1000
MAX_TERM_COUNT = 1000


class QuantileNewtonSolver:
    def __init__(self, decomposition: RidgeDecomposition) -> None:
        problem = decomposition.problem
        assert isinstance(problem.family, QuantileFamily)
        self.family, self.data = problem.family, problem.training_data
        self.coordinates = ScaledCoordinates(problem, decomposition.penalty)
        self._penalty = build_constrained_penalty(self.coordinates, decomposition.penalty)
        self._is_constrained = decomposition.penalty.is_constrained
        self._weights = self.data.get_row_mask(problem.splits.training_mask) * self.data.row_weights

    @staticmethod
    def supports_problem(problem: Problem, penalty: Penalty) -> bool:
        data = problem.training_data
        is_small = data.row_count / MAX_ROWS_PER_TERM - 1 <= data.term_count <= MAX_TERM_COUNT
        return isinstance(problem.family, QuantileFamily) and (
            is_small or penalty.is_constrained or not data.term_count
        )

    def solve_path(self, lambdas: Array, start: Array | None = None) -> PathSolution:
        solution = PathSolution.create_zeros(self.coordinates.problem, len(lambdas))
        b, duals = self.coordinates.scale_coefficients(start), np.zeros(self._weights.shape)
        b = b.clip(*self._penalty.bounds)
        for index, lam in enumerate(lambdas.tolist()):
            report_progress(index / len(lambdas))
            penalty = self._penalty.apply_lambda(lam)
            for _ in range(MAX_ITERATION_COUNT):
                b, duals, solution.converged[index] = self._take_step(b, duals, penalty)
                if solution.converged[index].all():
                    break
            solution.coefficients[index] = self.coordinates.unscale_coefficients(b)
        return solution

    def _take_step(
        self, b: Array, duals: Array, penalty: ConstrainedPenalty
    ) -> tuple[Array, Array, BoolArray]:
        """Return the next b (S, q) and v (S, rows), and which splits have converged."""
        coordinates, matrix, family = self.coordinates, self.data.design_matrix, self.family
        z = self._compute_linear_predictor(b)
        loss, residual = family.compute_pointwise_loss(z, self.data.target)
        errors = z[:, 0] - self.data.target
        distances = family.compute_distances(errors)
        slopes = errors / distances
        curvature = (1 - duals * slopes) / distances
        gradient = matrix.multiply_transpose(residual * self._weights[:, None])
        gradient = coordinates.scale_derivative_in_place(gradient)[:, 0]
        grams = matrix.compute_gram(family.target_std / 2 * curvature * self._weights)
        coordinates.scale_derivative_in_place(grams.mT)
        grams, scale = (
            coordinates.scale_derivative_in_place(grams),
            coordinates.loss_scales.predictor_scale,
        )
        if self._is_constrained:
            minimum = minimize_constrained_quadratic(grams, b, gradient, penalty, scale)
        else:
            hessians = create_dense_hessian(grams)
            minimum = minimize_l1_quadratic(hessians, b, gradient, penalty.weights, scale, DAMPING)
        step = minimum.scaled_coefficients - b
        z_change = self._compute_linear_predictor(b + step) - z

        penalty_value = penalty.compute_value(b)
        objective = np.vecdot(loss, self._weights) + penalty_value
        decrease = penalty_value - penalty.compute_value(b + step) - np.vecdot(gradient, step)
        fractions = np.ones((len(b), 1))
        for _ in range(MAX_STEP_HALVING_COUNT):
            trial_z = z + fractions[..., None] * z_change
            trial_loss = family.compute_pointwise_loss(trial_z, self.data.target).loss
            trial = np.vecdot(trial_loss, self._weights) + penalty.compute_value(
                b + fractions * step
            )
            if not (is_worse := trial > objective * (1 + 1e-12)).any():
                break
            fractions[is_worse] /= 2
        duals = (slopes + curvature * z_change[:, 0]).clip(-1, 1)
        return b + fractions * step, duals, decrease <= OBJECTIVE_TOLERANCE * objective

    def _compute_linear_predictor(self, b: Array) -> Array:
        return self.data.all_rows.compute_linear_predictor(self.coordinates.unscale_coefficients(b))
