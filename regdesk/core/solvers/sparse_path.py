"""The path of a problem whose terms are mostly levels. Each split is solved on its own thread."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from regdesk.common.concurrency import map_parallel
from regdesk.common.progress import report_progress
from regdesk.core.arrays import Array, BoolArray, IndexArray, compute_lagrange_weights
from regdesk.core.decomposition import RidgeDecomposition
from regdesk.core.penalty import Penalty
from regdesk.core.principal_axes import MAX_PENALIZED_CONDITION_NUMBER
from regdesk.core.problem import PathSolution, Problem
from regdesk.core.solvers.continuation import solve_continuation_path
from regdesk.core.solvers.newton_ridge import NewtonRidgeSolver
from regdesk.core.solvers.normal_equation import NormalEquationSolver
from regdesk.core.solvers.protocols import MinimizationResult, WarmStart
from regdesk.core.sparse.collinearity import find_collinear_terms
from regdesk.core.sparse.newton import SparseNewtonMinimizer
from regdesk.core.sparse.reduced_basis import solve_in_reduced_basis
from regdesk.core.sparse.split_objective import TOLERANCE, SplitObjective

MAX_DENSE_TERM_COUNT = 3000  # up to here, the solvers with n × n arrays remain an alternative
OPERATIONS_PER_ROW = 200  # of one split, at least
RIDGE_EXTRAPOLATION_ORDER = 6
INTERPOLATION_KNOT_COUNT = 12
MAX_KNOT_SPACING = 0.5  # in ln λ
MAX_INTERPOLATION_DIFFERENCE = 2 * TOLERANCE  # from the polynomial through two knots fewer


class SplitPath(NamedTuple):
    unknowns: Array  # (L, C·q)
    converged: BoolArray  # (L,)


class SparsePathSolver:
    def __init__(self, decomposition: RidgeDecomposition) -> None:
        self.decomposition = decomposition
        self.problem, self.penalty = decomposition.problem, decomposition.penalty

    @staticmethod
    def supports_problem(problem: Problem, penalty: Penalty) -> bool:
        """Only the principal axes give the θ of least norm for collinear, unpenalized terms."""
        return problem.is_sparse and (
            problem.training_data.term_count > MAX_DENSE_TERM_COUNT
            or not len(find_collinear_terms(problem, penalty))
        )

    def solve_path(self, lambdas: Array, start: Array | None = None) -> PathSolution:
        problem, solution = self.problem, self._solve_splits(lambdas, start)
        # Only λ divides a constant between a category's levels and the intercept. If it is below
        # the gradient's rounding error, that takes the principal axes.
        needs_axes = ~solution.converged.all(axis=1) & (lambdas < self._min_reliable_lambda)
        if needs_axes.any() and problem.training_data.term_count <= MAX_DENSE_TERM_COUNT:
            solver_type = NormalEquationSolver if problem.family.is_quadratic else NewtonRidgeSolver
            dense_solution = solver_type(self.decomposition).solve_path(lambdas[needs_axes], start)
            solution.assign_lambdas(needs_axes, dense_solution)
        return solution

    @property
    def _min_reliable_lambda(self) -> float:
        problem, l2 = self.problem, self.problem.compute_penalty_weights(self.penalty).l2[-1]
        if not (self.penalty.is_smooth and l2.any()):
            return 0.0
        curvature = problem.split_statistics.total_weight[-1] * problem.curvature_scale
        return float(curvature / l2[l2 > 0].min() / MAX_PENALIZED_CONDITION_NUMBER)

    def _solve_splits(self, lambdas: Array, start: Array | None) -> PathSolution:
        problem, data = self.problem, self.problem.training_data
        solution, counter = PathSolution.create_zeros(problem, len(lambdas)), itertools.count()
        weights = problem.compute_penalty_weights(self.penalty)
        # The shared caches are filled before the threads start.
        _ = (
            problem.initial_fit,
            data.sparse_gram if problem.family.is_quadratic else data.sparse_layout,
        )

        def report_solves(count: int) -> None:
            *_, solved_count = itertools.islice(counter, count)
            report_progress(min(solved_count / solution.converged.size, 1.0))

        def solve_split(split: int) -> None:
            objective = SplitObjective(problem, self.penalty, weights, split)
            x = objective.convert_to_unknowns(None if start is None else start[split])
            path = _SplitPathSolver(objective, report_solves).solve_path(lambdas, x)
            objective.store_coefficients(path.unknowns, out=solution.coefficients[:, split])
            solution.converged[:, split] = path.converged

        map_parallel(solve_split, range(len(problem.splits)), OPERATIONS_PER_ROW * data.row_count)
        return solution


class _SplitPathSolver:
    """Solves one split. For `solve_continuation_path` it is a `Minimizer` of a batch of one."""

    condition_number = np.zeros(1)

    def __init__(self, objective: SplitObjective, report_solves: Callable[[int], None]) -> None:
        self._objective, self._report_solves = objective, report_solves
        self._minimizer = SparseNewtonMinimizer(objective)

    def solve_path(self, lambdas: Array, start: Array) -> SplitPath:
        is_quadratic, penalty = self._objective.family.is_quadratic, self._objective.penalty
        if not penalty.is_smooth:
            is_piecewise_linear = is_quadratic and not penalty.l2.any()
            return self._solve_each(lambdas, start, lambdas, 2 if is_piecewise_linear else 3)
        if is_quadratic and len(lambdas) > 1 and penalty.l2.any():
            unknowns = solve_in_reduced_basis(self._objective, lambdas)
            if unknowns is not None:
                self._report_solves(len(lambdas))
                return SplitPath(unknowns, np.ones(len(lambdas), dtype=bool))
        return self._solve_by_interpolation(lambdas, start)

    def minimize_objective(self, lam: float, warm_start: WarmStart) -> MinimizationResult:
        x, gradient_point, gradient = (None if value is None else value[0] for value in warm_start)
        assert x is not None
        minimum = self._minimizer.minimize_objective(lam, x, gradient_point, gradient)
        return MinimizationResult(*(np.array([value]) for value in minimum))

    def _solve_each(
        self, lambdas: Array, start: Array, path_parameter: Array, order: int
    ) -> SplitPath:
        iterates = solve_continuation_path(
            self,
            lambdas,
            start[None],
            path_parameter,
            order,
            self._objective.penalty.nonsmooth_mask[None],
            report_fraction=lambda _: self._report_solves(1),
        )
        return SplitPath(iterates.scaled_coefficients[:, 0], iterates.converged[:, 0])

    def _solve_by_interpolation(self, lambdas: Array, start: Array) -> SplitPath:
        """Solve a ridge path at some knots, and between those only where it is not smooth.

        With h for the largest curvature, θ·(λ + h) tends to a constant as λ grows. Warm starts are
        extrapolated in u = ln(λ/(λ + h)), in which θ is then linear.
        """
        objective, logs = self._objective, np.log(lambdas)
        u, is_knot = -np.log1p(objective.max_curvature / lambdas), _select_knots(logs)
        knots = self._solve_each(lambdas[is_knot], start, u[is_knot], RIDGE_EXTRAPOLATION_ORDER)
        path = SplitPath(np.empty((len(lambdas), len(start))), np.empty(len(lambdas), dtype=bool))
        path.unknowns[is_knot], path.converged[is_knot] = knots
        knot_logs, scales = logs[is_knot], lambdas + objective.max_curvature

        def interpolate_knots(index: int, stencil: IndexArray) -> Array:
            weights = compute_lagrange_weights(knot_logs[stencil], logs[[index]])[0]
            ratios = scales[is_knot][stencil] / scales[index]
            plain, scaled = np.dot([weights, weights * ratios], knots.unknowns[stencil])
            return np.where(objective.penalty.l2, scaled, plain)

        for index in np.flatnonzero(~is_knot).tolist():
            self._report_solves(1)
            stencil = np.argsort(np.abs(knot_logs - logs[index]))[:INTERPOLATION_KNOT_COUNT]
            x = interpolate_knots(index, stencil)
            errors = (x - interpolate_knots(index, stencil[:-2])) * objective.compute_error_weights(
                x
            )
            converged = float(np.abs(errors).max()) <= MAX_INTERPOLATION_DIFFERENCE
            if not (converged and knots.converged[stencil].all()):
                x, _, converged = self._minimizer.minimize_objective(lambdas[index], x)
            path.unknowns[index], path.converged[index] = x, converged
        return path


def _select_knots(positions: Array) -> BoolArray:
    """Select few of the decreasing `positions`, with both ends; all if too few would remain."""
    is_knot, previous = np.ones(len(positions), dtype=bool), positions[0]
    for index in range(1, len(positions) - 1):
        is_knot[index] = previous - positions[index + 1] > MAX_KNOT_SPACING
        previous = positions[index] if is_knot[index] else previous
    return is_knot | (np.count_nonzero(is_knot) < INTERPOLATION_KNOT_COUNT)
