"""The ridge path of a family that is not quadratic: Newton's method and Chebyshev interpolation.

θ(λ) is analytic, and nearly constant for λ outside the range [low, high] of the Hessian's
eigenvalues. In u = ln((λ + low)/(λ + high)) that leaves a short interval, on which a polynomial
through a few Chebyshev nodes gives θ·(λ + high) to full accuracy. So a long path is solved only at
those nodes, wherever the polynomial's last coefficients are small. A short path is solved directly.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebpts2, chebvander

from regdesk.common.concurrency import map_parallel
from regdesk.core.arrays import Array, BoolArray
from regdesk.core.decomposition import RidgeDecomposition
from regdesk.core.initial_fit import compute_class_intercepts
from regdesk.core.penalty import Penalty
from regdesk.core.problem import PathSolution, Problem
from regdesk.core.reference_path import ReferencePath
from regdesk.core.solvers.continuation import ReferenceIterates, solve_continuation_path
from regdesk.core.solvers.coordinates import ScaledCoordinates
from regdesk.core.solvers.newton import MIN_COEFFICIENT_SCALE, NewtonMinimizer
from regdesk.core.solvers.objectives import create_objective
from regdesk.core.solvers.principal_axes_newton import solve_on_principal_axes

EXTRAPOLATION_ORDER = 6  # of the warm starts along the path
CHEBYSHEV_TOLERANCE = 5e-7  # on the last two Chebyshev coefficients, which overstate the error
MAX_NODE_FRACTION = 0.7  # of the values of λ that the nodes replace
MIN_INTERPOLATED_LAMBDA_COUNT = 10


class LambdaTransform(NamedTuple):
    """u = ln((λ + min_curvature)/(λ + max_curvature))."""

    min_curvature: float
    max_curvature: float

    def transform_lambdas(self, lambdas: Array) -> Array:
        low, high = self
        return -np.log1p((high - low) / (lambdas + low))

    def compute_chebyshev_nodes(self, lambdas: Array, count: int) -> Array:
        """Return `count` Chebyshev points in u, as λ from the first of `lambdas` to the last."""
        low, high = self
        u = np.interp(chebpts2(count), [-1, 1], self.transform_lambdas(lambdas[[0, -1]]))[1:-1]
        return np.r_[lambdas[0], (high - low) / np.expm1(-u) - low, lambdas[-1]]


class InterpolatedPath(NamedTuple):
    coefficients: Array  # (L, S, C, n + 1)
    relative_errors: Array  # (L,): estimated, relative to the largest scaled coefficient


class NewtonRidgeSolver:
    def __init__(self, decomposition: RidgeDecomposition) -> None:
        self.decomposition, self.problem = decomposition, decomposition.problem
        self.reference_path: ReferencePath | None = None

    @staticmethod
    def supports_problem(problem: Problem, penalty: Penalty) -> bool:
        return penalty.is_smooth and not problem.family.is_quadratic

    def solve_path(self, lambdas: Array, start: Array | None = None) -> PathSolution:
        solution = PathSolution.create_zeros(self.problem, len(lambdas))
        data = self.problem.training_data
        if self.problem.family.is_classifier and not data.term_count and data.offset is None:
            intercepts = compute_class_intercepts(self._coordinates.class_weights)
            solution.coefficients[..., 0], solution.converged[...] = intercepts, True
            return solution
        is_unsolved = np.ones(len(lambdas), dtype=bool)
        for transform in self._build_transforms(lambdas):
            interval_length = np.ptp(transform.transform_lambdas(lambdas))
            node_count = 6 + int(2.7 * interval_length)
            if interval_length > 1e-6 and node_count <= MAX_NODE_FRACTION * is_unsolved.sum():
                coefficients, errors = self._solve_by_interpolation(
                    transform, node_count, lambdas, start
                )
                is_accurate = errors <= CHEBYSHEV_TOLERANCE
                if is_accurate.all():
                    return PathSolution(coefficients, np.ones_like(solution.converged))
                solution.coefficients[is_accurate] = coefficients[is_accurate]
                solution.converged[is_accurate] = True
                is_unsolved &= ~is_accurate
        if is_unsolved.any():
            if first_index := int(is_unsolved.argmax()):
                start = solution.coefficients[first_index - 1]
            remaining = lambdas[is_unsolved]
            solution.assign_lambdas(
                is_unsolved, self._solve_directly(remaining, start, np.log(remaining))
            )
        return solution

    def _build_transforms(self, lambdas: Array) -> list[LambdaTransform]:
        """Return the transforms to try in turn.

        The first assumes a lower bound on the curvature, which does not hold near separation.
        """
        if len(lambdas) < MIN_INTERPOLATED_LAMBDA_COUNT:
            return []
        axes = self.decomposition.get_axes(-1, lambdas[-1])
        mean_curvature = self.problem.initial_fit.mean_curvature[-1]
        curvatures = axes.eigenvalues[axes.penalty_indicator > 0] * mean_curvature
        if not curvatures.any():
            return []
        high, data = curvatures.max(), self.problem.training_data
        if 3 * data.term_count > data.row_count:  # separation is likely
            return [LambdaTransform(0.0, high)]
        low = curvatures[curvatures > 1e-10 * high].min() / 10
        if self.problem.family.has_many_classes:
            class_weights = self._coordinates.class_weights[-1]
            low *= class_weights.min() / class_weights.mean()
        return [LambdaTransform(low, high), LambdaTransform(0.0, high)]

    def _solve_by_interpolation(
        self, transform: LambdaTransform, node_count: int, lambdas: Array, start: Array | None
    ) -> InterpolatedPath:
        """Solve at `node_count` nodes, and double their number while that is likely to suffice."""
        nodes = transform.compute_chebyshev_nodes(lambdas, node_count)
        solution = self._solve_directly(nodes, start, transform.transform_lambdas(nodes))
        while True:
            path = self._interpolate_nodes(transform, nodes, solution.coefficients, lambdas)
            if not solution.converged.all():
                return path._replace(relative_errors=np.full(len(lambdas), np.inf))
            # Twice the nodes roughly square the error, and half of them are already solved.
            exponent = 1.9 if self.problem.family.has_many_classes else 1.7
            is_doubling_sufficient = path.relative_errors.max() ** exponent <= CHEBYSHEV_TOLERANCE
            inaccurate_count = np.count_nonzero(path.relative_errors > CHEBYSHEV_TOLERANCE)
            if not is_doubling_sufficient or len(nodes) > MAX_NODE_FRACTION * inaccurate_count:
                return path
            old_nodes, nodes = nodes, transform.compute_chebyshev_nodes(lambdas, 2 * len(nodes) - 1)
            new_nodes, path_parameter = nodes[1::2], transform.transform_lambdas(nodes[1::2])
            if self.problem.family.has_many_classes and self._has_accurate_grams(new_nodes).all():
                # Linear convergence gains most from a close start.
                path = self._interpolate_nodes(transform, old_nodes, solution.coefficients, nodes)
                new_solution = self._solve_on_terms(
                    new_nodes, None, path_parameter, path.coefficients[1::2], order=1
                )
            else:
                new_solution = self._solve_directly(
                    new_nodes, solution.coefficients[0], path_parameter
                )
            old_solution, solution = solution, PathSolution.create_zeros(self.problem, len(nodes))
            solution.assign_lambdas(np.s_[::2], old_solution)
            solution.assign_lambdas(np.s_[1::2], new_solution)

    def _interpolate_nodes(
        self, transform: LambdaTransform, nodes: Array, node_coefficients: Array, lambdas: Array
    ) -> InterpolatedPath:
        coordinates, degree = self._coordinates, len(nodes) - 1
        split_count, output_count, _ = coordinates.shape
        u = transform.transform_lambdas(lambdas)
        to_series = np.linalg.inv(chebvander(chebpts2(len(nodes)), degree))
        weights = chebvander(2 * (u - u[0]) / (u[-1] - u[0]) - 1, degree) @ to_series
        # Penalized coefficients fall as 1/λ. Times λ + high, they keep their digits at large λ.
        node_scales = nodes + transform.max_curvature
        inverse_scales = 1 / (lambdas + transform.max_curvature)
        penalized_weights = weights * node_scales * inverse_scales[:, None]
        coefficients = np.empty((len(lambdas), *coordinates.shape))

        def interpolate_split(split: int) -> Array:
            node_values = node_coefficients[:, split].reshape(len(nodes), -1)
            is_unpenalized = coordinates.penalty.l2[split] == 0
            unpenalized_values = node_values[:, is_unpenalized]
            values = np.dot(penalized_weights, node_values)
            values[:, is_unpenalized] = weights @ unpenalized_values
            coefficients[:, split] = values.reshape(len(lambdas), output_count, -1)

            column_std = coordinates.column_std[split] / self.problem.predictor_scale[split]
            max_slopes = np.abs(coefficients[:, split, :, 1:] * column_std[1:]).max(axis=(1, 2))
            column_std = np.tile(column_std, output_count)
            tails = np.abs(to_series[-2:] * node_scales @ node_values).sum(axis=0) * column_std
            penalized_errors = tails[~is_unpenalized].max(initial=0) * inverse_scales
            tails = np.abs(to_series[-2:] @ unpenalized_values).sum(axis=0)
            unpenalized_error = (tails * column_std[is_unpenalized]).max()
            return np.maximum(
                penalized_errors / np.maximum(max_slopes, MIN_COEFFICIENT_SCALE),
                unpenalized_error / np.maximum(max_slopes, 1),
            )

        errors = map_parallel(interpolate_split, range(split_count), 10 * coefficients[:, 0].size)
        factors = coordinates.loss_scales.tolerance_factor[:, None]
        return InterpolatedPath(coefficients, np.max(errors / factors, axis=0))

    @cached_property
    def _coordinates(self) -> ScaledCoordinates:
        return ScaledCoordinates(self.problem, self.decomposition.penalty)

    def _solve_directly(
        self, lambdas: Array, start: Array | None, path_parameter: Array
    ) -> PathSolution:
        """Solve on the terms where their Gram matrices are accurate, and on the axes below that."""
        solution = PathSolution.create_zeros(self.problem, len(lambdas))
        if (uses_terms := self._has_accurate_grams(lambdas)).any():
            reference = None
            if self.reference_path and len(lambdas) > 1:
                reference = self.reference_path.interpolate_coefficients(lambdas[uses_terms])
            term_solution = self._solve_on_terms(
                lambdas[uses_terms], start, path_parameter[uses_terms], reference
            )
            solution.assign_lambdas(uses_terms, term_solution)
            start = term_solution.coefficients[-1]
        if (uses_axes := ~uses_terms).any():
            axes_solution = solve_on_principal_axes(
                self.decomposition,
                lambdas[uses_axes],
                start,
                path_parameter[uses_axes],
                EXTRAPOLATION_ORDER,
            )
            solution.assign_lambdas(uses_axes, axes_solution)
        return solution

    def _has_accurate_grams(self, lambdas: Array) -> BoolArray:
        if self.problem.is_wide or self.problem.is_sparse:
            return np.zeros(len(lambdas), dtype=bool)
        return lambdas >= self.decomposition.compute_min_gram_lambda(lambdas[-1])

    def _solve_on_terms(
        self,
        lambdas: Array,
        start: Array | None,
        path_parameter: Array,
        reference_coefficients: Array | None,
        order: int = EXTRAPOLATION_ORDER,
    ) -> PathSolution:
        """`reference_coefficients` (L, S, C, n + 1) approximate the solutions."""
        coordinates, reference = self._coordinates, None
        if reference_coefficients is not None:
            b = coordinates.scale_coefficients(reference_coefficients)
            reference = ReferenceIterates(b, -lambdas[:, None, None] * coordinates.penalty.l2 * b)
            start = reference_coefficients[0] if start is None else start
        objective = create_objective(coordinates, is_path=len(lambdas) > 1)
        b, converged, _ = solve_continuation_path(
            NewtonMinimizer(objective, coordinates.penalty, coordinates.loss_scales),
            lambdas,
            coordinates.scale_coefficients(start),
            path_parameter,
            order,
            reference=reference,
        )
        return PathSolution(coordinates.unscale_coefficients(b), converged)
