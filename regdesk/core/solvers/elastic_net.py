"""The lasso and elastic-net path of any family."""

from functools import cached_property

import numpy as np

from regdesk.core.arrays import Array
from regdesk.core.decomposition import RidgeDecomposition
from regdesk.core.penalty import Penalty
from regdesk.core.problem import PathSolution, Problem
from regdesk.core.solvers.batched_path import solve_in_one_batch
from regdesk.core.solvers.continuation import PathIterates, solve_continuation_path
from regdesk.core.solvers.coordinates import ScaledCoordinates
from regdesk.core.solvers.homotopy import solve_by_homotopy
from regdesk.core.solvers.newton import NewtonMinimizer
from regdesk.core.solvers.objectives import GramObjective, create_objective
from regdesk.core.solvers.protocols import Minimizer
from regdesk.core.solvers.split_features import SplitFeaturesObjective
from regdesk.core.solvers.working_set import WorkingSetMinimizer

MAX_CONDITION_NUMBER = 2e7  # beyond it, Gram matrices do not guarantee six digits


class ElasticNetSolver:
    def __init__(self, decomposition: RidgeDecomposition) -> None:
        self.problem, self.penalty = decomposition.problem, decomposition.penalty
        self.coordinates = ScaledCoordinates(self.problem, self.penalty)

    @staticmethod
    def supports_problem(problem: Problem, penalty: Penalty) -> bool:
        return not penalty.is_smooth

    def solve_path(self, lambdas: Array, start: Array | None = None) -> PathSolution:
        coordinates = self.coordinates
        weights, scales = coordinates.penalty, coordinates.loss_scales
        b, converged, condition_number = self._solve_iterates(
            lambdas, coordinates.scale_coefficients(start)
        )
        # The active set is unreliable when λ·l1 is below the gradient's rounding error.
        max_thresholds = lambdas[:, None] * weights.l1.max(axis=1)
        is_unreliable = max_thresholds * MAX_CONDITION_NUMBER < scales.gradient_scale
        is_unreliable |= condition_number > MAX_CONDITION_NUMBER
        if is_unreliable.any() and self._is_ill_conditioned:
            converged &= ~is_unreliable
        return PathSolution(
            coordinates.unscale_coefficients(np.ascontiguousarray(b), overwrite=True), converged
        )

    def _solve_iterates(self, lambdas: Array, start: Array) -> PathIterates:
        """Small problems are solved for many λ at once, and in turn from wherever that fails."""
        coordinates, iterates = self.coordinates, None
        if self.problem.is_wide:
            return self._solve_in_turn(WorkingSetMinimizer(coordinates), lambdas, start)
        objective = create_objective(coordinates, is_path=len(lambdas) > 1)
        if isinstance(objective, GramObjective) and self.penalty.is_piecewise_linear:
            iterates = solve_by_homotopy(objective, coordinates.penalty.l1, lambdas)
        elif isinstance(objective, SplitFeaturesObjective):
            iterates = solve_in_one_batch(objective, coordinates, lambdas)
        if iterates and iterates.converged.all():
            return iterates
        minimizer = NewtonMinimizer(objective, coordinates.penalty, coordinates.loss_scales)
        if not iterates or not (first_index := int(iterates.converged.all(axis=1).argmin())):
            return self._solve_in_turn(minimizer, lambdas, start)
        start = iterates.scaled_coefficients[first_index - 1]
        remainder = self._solve_in_turn(minimizer, lambdas[first_index:], start)
        for values, remaining_values in zip(iterates, remainder, strict=True):
            values[first_index:] = remaining_values
        return iterates

    def _solve_in_turn(self, minimizer: Minimizer, lambdas: Array, start: Array) -> PathIterates:
        is_path_piecewise_linear = (
            self.problem.family.is_quadratic and self.penalty.is_piecewise_linear
        )
        return solve_continuation_path(
            minimizer,
            lambdas,
            start,
            path_parameter=lambdas,
            order=2 if is_path_piecewise_linear else 3,
            nonsmooth_mask=self.coordinates.penalty.nonsmooth_mask,
        )

    @cached_property
    def _is_ill_conditioned(self) -> bool:
        """Whether terms are nearly collinear. Under exact collinearity, any minimum is valid."""
        no_penalty = Penalty(np.where(self.penalty.excluded_mask, np.inf, 0.0))
        eigenvalues = RidgeDecomposition(self.problem, no_penalty).get_axes(-1, 0.0).eigenvalues
        total_weight = self.problem.split_statistics.total_weight[-1]
        return bool(eigenvalues.min(initial=np.inf) * MAX_CONDITION_NUMBER < 100 * total_weight)
