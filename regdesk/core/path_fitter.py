"""The entry point to the exact solvers: fits and validates a problem under a penalty."""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from regdesk.core import lambda_grid
from regdesk.core.arrays import Array, IndexArray
from regdesk.core.decomposition import RidgeDecomposition
from regdesk.core.influence import InfluenceEstimator
from regdesk.core.penalty import Penalty
from regdesk.core.problem import PathSolution, Problem
from regdesk.core.reference_path import ReferencePath
from regdesk.core.solvers.newton_ridge import NewtonRidgeSolver
from regdesk.core.solvers.protocols import PathSolver
from regdesk.core.solvers.registry import select_solver_type
from regdesk.core.sparse import collinearity
from regdesk.core.validation.path_scoring import ScoredPath, score_path
from regdesk.core.validation.splits import ValidationSplits

MAX_GRID_EXTENSION_COUNT = 4
SEPARATION_LOSS_FRACTION = 0.005  # of the baseline's validation log loss
SEPARATION_PENALTY_FRACTION = 1e-3  # of the smallest positive penalty factor
MIN_RELATIVE_DRIFT = 0.05  # of a separating term, relative to the largest


class SeparationError(Exception):
    """The cost has no minimum: it keeps falling as unpenalized coefficients grow.

    They separate the classes, or isolate rows at the boundary of the target's domain, such as zero
    counts. `term_indices` is empty if the intercept alone does so.
    """

    def __init__(self, term_indices: IndexArray) -> None:
        self.term_indices = term_indices


class PathFitter:
    def __init__(
        self, problem: Problem, penalty: Penalty, reference_path: ReferencePath | None = None
    ) -> None:
        self.problem, self.penalty, self._reference_path = problem, penalty, reference_path
        self.decomposition = RidgeDecomposition(problem, penalty)
        self.influence = InfluenceEstimator(
            self.decomposition, partial(_refit_without_partitions, problem, penalty)
        )

    @property
    def unpenalized_fitter(self) -> PathFitter:
        """The fitter for λ = 0."""
        return self._distinct_unpenalized_fitter or self

    def get_fitter_for_lambda(self, lam: float) -> PathFitter:
        return self if lam > 0 else self.unpenalized_fitter

    def fit_default_path(self) -> ScoredPath:
        """Fit the default grid, and extend it while the best λ lies at an edge."""
        if not self.penalty.l1_ratio:
            lambdas = lambda_grid.build_ridge_grid(self.decomposition)
        else:
            null_coefficients = self._null_solution.coefficients[0, -1]
            lambdas = lambda_grid.build_elastic_net_grid(
                self.problem, self.penalty, null_coefficients
            )
        path = self.fit_path(lambdas)
        for _ in range(MAX_GRID_EXTENSION_COUNT):
            extension = lambda_grid.build_grid_extension(path)
            # Separable classes gain from any smaller λ, while θ only grows.
            is_separated = (
                self.problem.family.is_classifier
                and path.cv_mean.min() < SEPARATION_LOSS_FRACTION * path.cv_mean[0]
            )
            if extension is None or is_separated:
                break
            path = path.merge_path(self.fit_path(extension, warm_start_path=path))
        return path

    def fit_path(self, lambdas: Array, warm_start_path: ScoredPath | None = None) -> ScoredPath:
        """Fit distinct, decreasing `lambdas`, starting from the nearest λ of `warm_start_path`."""
        if lambdas[-1] == 0 and self.unpenalized_fitter is not self:
            unpenalized_path = self.unpenalized_fitter.fit_path(lambdas[-1:])
            if len(lambdas) == 1:
                return unpenalized_path
            return self.fit_path(lambdas[:-1], warm_start_path).merge_path(unpenalized_path)
        start = None
        if warm_start_path is not None and lambdas[0] > 0:
            distances = np.abs(np.log(warm_start_path.lambdas + 1e-300) - np.log(lambdas[0]))
            nearest = warm_start_path.select_lambdas(np.array([np.argmin(distances)]))
            is_solved = np.array_equal(nearest.lambdas, lambdas) and nearest.converged.all()
            if is_solved and self.problem.is_sparse:  # solving again would repeat the whole setup
                solution = PathSolution(nearest.coefficients, nearest.converged)
                return score_path(self.influence, lambdas, solution)
            start = nearest.coefficients[0]
        return score_path(self.influence, lambdas, self.solve_path(lambdas, start))

    def solve_path(self, lambdas: Array, start: Array | None = None) -> PathSolution:
        """Solve without scoring. `start` (S, C, n + 1) is a warm start for the first λ."""
        self._check_intercepts()
        if not self.penalty.penalized_mask.any():
            coefficients, converged = self._unpenalized_solution
            count = len(lambdas)
            return PathSolution(coefficients.repeat(count, axis=0), converged.repeat(count, axis=0))
        if not self._can_diverge or self._null_solution.converged.all():
            return self._solver.solve_path(lambdas, start)
        return self._solve_with_separable_folds(lambdas, start)

    def find_collinear_terms(self) -> IndexArray:
        """Return the unpenalized terms whose coefficients are not identifiable."""
        if self.problem.is_sparse:
            return collinearity.find_collinear_terms(self.problem, self.penalty)
        term_std = self.problem.split_statistics.term_std[-1]
        term_indices = np.flatnonzero(self.penalty.unpenalized_mask & (term_std > 0))
        if not len(term_indices):
            return term_indices
        axes = self.decomposition.get_axes(-1, 1e300)
        loadings = axes.basis[term_indices][:, axes.penalty_indicator == 0]
        spanned_fractions = ((loadings * term_std[term_indices, None]) ** 2).sum(axis=1)
        return term_indices[spanned_fractions < 1 - 1e-8]

    def _check_intercepts(self) -> None:
        if not self.problem.has_finite_intercept.all():
            raise SeparationError(np.arange(0))

    def _solve_with_separable_folds(self, lambdas: Array, start: Array | None) -> PathSolution:
        """Solve although the unpenalized terms have no minimum in some folds, at any λ.

        Those folds are reported as not converged, and a small penalty keeps their θ finite.
        """
        has_minimum, factors = self._null_solution.converged[0], self.penalty.factors
        small_factor = SEPARATION_PENALTY_FRACTION * factors[factors > 0].min()
        bounding_factors = np.where(self.penalty.unpenalized_mask, small_factor, factors)
        solution = PathSolution.create_zeros(self.problem, len(lambdas))
        for splits, split_factors in ((has_minimum, factors), (~has_minimum, bounding_factors)):
            penalty = replace(self.penalty, factors=split_factors)
            solver = PathFitter(self.problem.select_splits(splits), penalty)._solver
            solution.coefficients[:, splits], solution.converged[:, splits] = solver.solve_path(
                lambdas, None if start is None else start[splits]
            )
        solution.converged[:, ~has_minimum] = False
        return solution

    @property
    def _can_diverge(self) -> bool:
        return not self.problem.family.is_quadratic and bool(self.penalty.unpenalized_mask.any())

    @cached_property
    def _distinct_unpenalized_fitter(self) -> PathFitter | None:
        """None stands for this fitter: a reference to itself would delay its deallocation."""
        penalty = self.penalty.remove_regularization()
        if not self.penalty.l1_ratio and np.array_equal(self.penalty.factors, penalty.factors):
            return None
        return PathFitter(self.problem, penalty)

    @cached_property
    def _solver(self) -> PathSolver:
        solver = select_solver_type(self.problem, self.penalty)(self.decomposition)
        if isinstance(solver, NewtonRidgeSolver):
            solver.reference_path = self._reference_path
        return solver

    @cached_property
    def _unpenalized_solution(self) -> PathSolution:
        """The solution for every λ, if no term is penalized."""
        self._check_intercepts()
        solver_type = select_solver_type(self.problem, self.penalty.remove_regularization())
        solver = solver_type(self.decomposition)
        solution = solver.solve_path(np.ones(1))
        if solution.converged[0, -1]:
            return solution
        # The separating terms are those that keep growing when the solver continues.
        continued = solver.solve_path(np.ones(1), solution.coefficients[0])
        changes = np.abs(continued.coefficients - solution.coefficients)[0, -1, :, 1:].max(axis=0)
        drift = changes * self.problem.split_statistics.term_std[-1]
        order = np.argsort(-drift)
        raise SeparationError(order[drift[order] >= MIN_RELATIVE_DRIFT * drift.max(initial=0)])

    @cached_property
    def _null_solution(self) -> PathSolution:
        """The fit with every penalized term at zero. It includes folds only if they can diverge."""
        term_indices = np.flatnonzero(self.penalty.unpenalized_mask)
        problem = self.problem if self._can_diverge else self.problem.select_final_split()
        bounds = None if self.penalty.bounds is None else self.penalty.bounds[:, term_indices]
        penalty = Penalty(np.zeros(len(term_indices)), bounds=bounds)
        fitter = PathFitter(problem.select_terms(term_indices), penalty)
        try:
            coefficients, converged = fitter._unpenalized_solution
        except SeparationError as error:
            raise SeparationError(term_indices[error.term_indices]) from None
        solution = PathSolution.create_zeros(problem, 1)
        solution.coefficients[..., np.append(0, term_indices + 1)] = coefficients
        return solution._replace(converged=converged)


def _refit_without_partitions(problem: Problem, penalty: Penalty, lambdas: Array) -> Array:
    """Return θ (L, P, C, n + 1) without each partition; 0 where the intercept would be infinite."""
    splits = ValidationSplits.create_k_fold(problem.training_data.partition_count)
    mask = problem.allowed_term_mask
    if mask is not None:
        mask = np.tile(mask[-1], (len(splits), 1))
    problem = replace(problem, splits=splits, allowed_term_mask=mask)
    is_solvable = problem.has_finite_intercept
    coefficients = PathSolution.create_zeros(problem, len(lambdas)).coefficients
    fitter = PathFitter(problem.select_splits(is_solvable), penalty)
    coefficients[:, is_solvable] = fitter.solve_path(lambdas).coefficients
    return coefficients[:, :-1]
