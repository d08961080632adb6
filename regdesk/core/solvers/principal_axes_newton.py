"""Newton's method on each split's principal axes, for wide or nearly collinear terms.

The axes span only the row space, so there are at most m of them, and their Hessian is well
conditioned. Staying in that space gives the minimum-norm solution.
"""

import numpy as np

from regdesk.common.concurrency import map_parallel
from regdesk.core.arrays import Array, compute_safe_reciprocal
from regdesk.core.decomposition import RidgeDecomposition
from regdesk.core.penalty import PenaltyWeights
from regdesk.core.problem import PathSolution
from regdesk.core.solvers.continuation import solve_continuation_path
from regdesk.core.solvers.coordinates import LossScales
from regdesk.core.solvers.newton import NewtonMinimizer
from regdesk.core.solvers.split_features import SplitFeaturesObjective


def solve_on_principal_axes(
    decomposition: RidgeDecomposition,
    lambdas: Array,
    start: Array | None,
    path_parameter: Array,
    order: int,
) -> PathSolution:
    """`start` is θ (S, C, n + 1); the last two arguments are for `solve_continuation_path`."""
    problem, data = decomposition.problem, decomposition.problem.training_data
    output_count, initial_intercepts = problem.family.output_count, problem.initial_fit.intercepts
    solution = PathSolution.create_zeros(problem, len(lambdas))

    def solve_split(split: int) -> None:
        axes = decomposition.get_axes(split, lambdas.min())
        rows, splits = problem.get_training_row_indices(split), slice(split, split + 1)
        total_weight = problem.split_statistics.total_weight[split]
        # The fast axes' smallest eigenvalues can be rounding error; the precise axes omit those.
        noise = 1e-14 * axes.eigenvalues.max(initial=0) if axes.min_accurate_lambda else 0
        variances = np.where(axes.eigenvalues > noise, axes.eigenvalues / total_weight, 0.0)
        inverse_std = compute_safe_reciprocal(np.sqrt(variances))
        scores = axes.compute_component_scores(problem, split) * inverse_std[:, None]
        features = np.vstack([np.ones(len(rows)), scores])
        b: Array = np.zeros((output_count, len(features)))
        if start is not None:
            # The features are orthogonal, so projecting the predictions gives their coefficients.
            predictions = data.design_matrix.multiply_coefficients(start[split])[:, rows]
            predictions -= initial_intercepts[split]
            b = predictions * data.row_weights[rows] @ features.T / total_weight
        l2 = (axes.penalty_indicator * inverse_std**2 * problem.training_fractions[split])[None]
        minimizer = NewtonMinimizer(
            SplitFeaturesObjective(problem, features[None], splits, rows),
            PenaltyWeights(l2, np.zeros(l2.shape)).expand_to_outputs(output_count),
            LossScales.from_problem(problem, splits),
            tolerance=1e-8,
        )
        iterates = solve_continuation_path(
            minimizer, lambdas, b.reshape(1, -1), path_parameter, order
        )
        b = iterates.scaled_coefficients.reshape(len(lambdas), output_count, -1)
        slopes = axes.compute_slopes(b[..., 1:] * inverse_std)
        solution.assign_split(problem, split, b[..., 0] + initial_intercepts[split], slopes)
        solution.converged[:, split] = iterates.converged[:, 0]

    map_parallel(solve_split, range(len(problem.splits)), decomposition.operation_count)
    return solution
