"""The proximal Newton method for penalties with groups or bounds, on dense Hessians."""

import numpy as np

from regdesk.common.errors import UserError
from regdesk.core.arrays import Array
from regdesk.core.decomposition import RidgeDecomposition
from regdesk.core.penalty import Penalty
from regdesk.core.problem import PathSolution, Problem
from regdesk.core.solvers.constrained_quadratic import (
    ConstrainedPenalty,
    minimize_constrained_quadratic,
)
from regdesk.core.solvers.continuation import solve_continuation_path
from regdesk.core.solvers.coordinates import LossScales, ScaledCoordinates
from regdesk.core.solvers.hessians import DenseHessian
from regdesk.core.solvers.newton import MAX_STEP_HALVING_COUNT, MIN_COEFFICIENT_SCALE
from regdesk.core.solvers.objectives import GramObjective, SharedRowsObjective
from regdesk.core.solvers.protocols import MinimizationResult, SmoothObjective, WarmStart

MAX_COEFFICIENT_COUNT = 3000
MAX_ITERATION_COUNT = 100
TOLERANCE = 2e-7  # on the last step, relative to the largest slope
MAX_CONVERGENCE_RATE = 0.1  # beyond it, the Hessians are computed again
EXTRAPOLATION_ORDER = 3


class ConstrainedNewtonMinimizer:
    def __init__(
        self, objective: SmoothObjective, penalty: ConstrainedPenalty, scales: LossScales
    ) -> None:
        self._objective, self._penalty, self._scales = objective, penalty, scales
        self._hessians: Array | None = None
        self.condition_number = np.zeros(len(scales.predictor_scale))

    def minimize_objective(self, lam: float, warm_start: WarmStart) -> MinimizationResult:
        objective, penalty = self._objective, self._penalty.apply_lambda(lam)
        b, gradient_point, gradient = warm_start
        b, min_scale = b.clip(*penalty.bounds), MIN_COEFFICIENT_SCALE * self._scales.predictor_scale
        if self._hessians is None:
            self._hessians = self._compute_hessians(b, is_shared=True)
        elif (
            gradient is not None
            and gradient_point is not None
            and not objective.traits.is_quadratic
        ):
            # A step on the extrapolated gradient needs no pass over the rows.
            gradient = gradient + np.matvec(self._hessians, b - gradient_point)
            b = minimize_constrained_quadratic(self._hessians, b, gradient, penalty, min_scale)[0]
        loss, gradient = objective.compute_loss_gradient(b)
        previous_sizes, is_shared = np.full(len(b), np.inf), True
        for _ in range(MAX_ITERATION_COUNT):
            minimum = minimize_constrained_quadratic(
                self._hessians, b, gradient, penalty, min_scale
            )
            if objective.traits.is_quadratic:
                return minimum
            step = minimum.scaled_coefficients - b
            sizes = np.abs(step).max(axis=1) / (np.abs(b[:, 1:]).max(axis=1, initial=0) + min_scale)
            is_accurate = sizes <= TOLERANCE
            if is_accurate.all():
                return minimum
            max_value = (loss + penalty.compute_value(b)) * (1 + 1e-12)
            for _ in range(MAX_STEP_HALVING_COUNT):
                loss, gradient = objective.compute_loss_gradient(b + step)
                if (is_accepted := loss + penalty.compute_value(b + step) <= max_value).all():
                    break
                step[~is_accepted] /= 2
            b = b + step
            if (sizes > MAX_CONVERGENCE_RATE * previous_sizes)[~is_accurate].any():
                self._hessians, is_shared = self._compute_hessians(b, is_shared), False
                sizes = np.full(len(b), np.inf)
            previous_sizes = sizes
        return MinimizationResult(b, gradient, is_accurate & minimum.converged)

    def _compute_hessians(self, b: Array, is_shared: bool) -> Array:
        hessians = self._objective.compute_hessians(b, is_shared, self._penalty.weights)
        assert isinstance(hessians, DenseHessian)
        return hessians.matrices


class ConstrainedSolver:
    def __init__(self, decomposition: RidgeDecomposition) -> None:
        self.coordinates = ScaledCoordinates(decomposition.problem, decomposition.penalty)
        self._penalty = build_constrained_penalty(self.coordinates, decomposition.penalty)

    @staticmethod
    def supports_problem(problem: Problem, penalty: Penalty) -> bool:
        return penalty.is_constrained

    def solve_path(self, lambdas: Array, start: Array | None = None) -> PathSolution:
        coordinates = self.coordinates
        is_quadratic = coordinates.problem.family.is_quadratic
        objective = GramObjective(coordinates) if is_quadratic else SharedRowsObjective(coordinates)
        b, converged, _ = solve_continuation_path(
            ConstrainedNewtonMinimizer(objective, self._penalty, coordinates.loss_scales),
            lambdas,
            coordinates.scale_coefficients(start),
            np.log(lambdas),
            EXTRAPOLATION_ORDER,
            coordinates.penalty.nonsmooth_mask,
        )
        return PathSolution(coordinates.unscale_coefficients(b, overwrite=True), converged)


def build_constrained_penalty(
    coordinates: ScaledCoordinates, penalty: Penalty
) -> ConstrainedPenalty:
    _, output_count, column_count = coordinates.shape
    validate_coefficient_count(output_count * column_count)
    indices = np.arange(output_count * column_count).reshape(output_count, -1)[:, 1:]
    term_std = coordinates.column_std[:, 1:]
    return ConstrainedPenalty.from_penalty(penalty, coordinates.penalty, term_std, indices)


def validate_coefficient_count(coefficient_count: int) -> None:
    if coefficient_count > MAX_COEFFICIENT_COUNT:
        raise UserError(
            f"Bounds, monotone effects and the group penalty allow {MAX_COEFFICIENT_COUNT:,} "
            f"coefficients, and this model has {coefficient_count:,}. Pool rare levels, or remove "
            "inputs.",
            code="too_many_constrained_terms",
            coefficient_count=coefficient_count,
            limit=MAX_COEFFICIENT_COUNT,
        )
