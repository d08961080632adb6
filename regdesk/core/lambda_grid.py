"""The default values of λ, adapted to the scale of the data."""

import numpy as np

from regdesk.core.arrays import Array, compute_safe_reciprocal
from regdesk.core.decomposition import RidgeDecomposition
from regdesk.core.penalty import Penalty
from regdesk.core.principal_axes import MAX_PENALIZED_CONDITION_NUMBER
from regdesk.core.problem import Problem
from regdesk.core.validation.path_scoring import ScoredPath

GRID_LAMBDA_COUNT = 100
EXTENSION_LAMBDA_COUNT = 25
MIN_RELATIVE_IMPROVEMENT = 1e-4  # over the five values next to an edge, to extend the grid
MIN_GRID_L1_RATIO = 1e-3  # the largest λ grows as 1/ρ
MAX_SPARSE_GRID_MIN_LAMBDA = 0.1  # a prior so wide that it hardly shrinks a level


def build_ridge_grid(decomposition: RidgeDecomposition) -> Array:
    """Return values from a λ that shrinks every axis almost to zero, to one that shrinks none."""
    problem = decomposition.problem
    if problem.is_sparse:
        return _build_sparse_ridge_grid(problem, decomposition.penalty)
    fast_axes = decomposition.get_fast_axes(-1)
    l2 = problem.compute_penalty_weights(decomposition.penalty).l2[-1]
    # Under very unequal penalties, only the precise axes distinguish a small eigenvalue from zero.
    is_unequal = l2.max() > 1e3 * l2[l2 > 0].min(initial=np.inf)
    if fast_axes and not (is_unequal and fast_axes.min_accurate_lambda > 0):
        axes = fast_axes
    else:
        axes = decomposition.get_axes(-1, 0.0)
    curvatures = axes.eigenvalues[axes.penalty_indicator > 0] * problem.typical_curvature
    if not curvatures.any():
        return np.geomspace(1e4, 1e-4, GRID_LAMBDA_COUNT)
    max_curvature = curvatures.max()
    if axes is fast_axes:
        curvatures = curvatures[curvatures > 1e-12 * max_curvature]
    # For a log-likelihood, λ is the precision of a prior on θ. Its best value does not grow with
    # the curvature of a row, which for large counts is large.
    row_curvature = np.median(curvatures) / problem.split_statistics.total_weight[-1]
    prior_precision = row_curvature / max(problem.typical_curvature, 1)
    # The curvature of other losses can fall far below its typical value, as near separation.
    margin = 100 if problem.family.is_quadratic else 1000
    min_lambda = min(curvatures.min() / margin, prior_precision / 10)
    if axes is fast_axes and axes.min_accurate_lambda > 0:
        hessian_norm = max_curvature / problem.typical_curvature * problem.curvature_scale
        min_lambda = max(min_lambda, 2 * hessian_norm / MAX_PENALIZED_CONDITION_NUMBER)
    min_lambda = max(min_lambda, 1e-30 * max_curvature)
    return np.geomspace(100 * max_curvature, min_lambda, GRID_LAMBDA_COUNT)


def _build_sparse_ridge_grid(problem: Problem, penalty: Penalty) -> Array:
    """The Hessian's diagonal replaces its eigenvalues, which for levels are close to it."""
    l2 = problem.compute_penalty_weights(penalty).l2[-1]
    curvatures = problem.split_statistics.total_weight[-1] * problem.typical_curvature / l2[l2 > 0]
    if not len(curvatures):
        return np.geomspace(1e4, 1e-4, GRID_LAMBDA_COUNT)
    min_lambda = min(curvatures.min() / 100, MAX_SPARSE_GRID_MIN_LAMBDA)
    min_lambda = max(min_lambda, np.median(curvatures) / MAX_PENALIZED_CONDITION_NUMBER)
    return np.geomspace(100 * curvatures.max(), min_lambda, GRID_LAMBDA_COUNT)


def build_elastic_net_grid(problem: Problem, penalty: Penalty, null_coefficients: Array) -> Array:
    """Return values down from the λ at which the first term enters.

    `null_coefficients` (C, n + 1) is the fit with every penalized term at zero.
    """
    data = problem.training_data
    weights = data.get_row_mask(problem.splits.training_mask[-1]) * data.row_weights
    linear_predictor = data.all_rows.compute_linear_predictor(null_coefficients)
    residual = problem.family.compute_pointwise_loss(linear_predictor, data.target).residual
    gradient = data.design_matrix.multiply_transpose(residual * weights)[:, 1:]
    l1 = problem.compute_penalty_weights(penalty.clip_l1_ratio(MIN_GRID_L1_RATIO)).l1[-1]
    inverse_thresholds = compute_safe_reciprocal(l1 * problem.split_statistics.term_std[-1])
    max_lambda = (np.abs(gradient) * inverse_thresholds).max() * (1 + 1e-6) or 1.0
    # Terms on a small scale, or with a large factor, enter far below the first.
    weight_ratio = l1[l1 > 0].min() / l1.max() if l1.any() else 1.0
    min_lambda = max_lambda * (1e-2 if problem.is_wide else 1e-4) * max(weight_ratio, 1e-8)
    return np.geomspace(max_lambda, min_lambda, GRID_LAMBDA_COUNT)


def build_grid_extension(path: ScoredPath) -> Array | None:
    """Return more values if the best λ lies at an edge where the error is still falling."""
    lambdas, best_index = path.lambdas, path.min_error_index
    ratios = (lambdas[1] / lambdas[0]) ** np.arange(1, EXTENSION_LAMBDA_COUNT + 1)
    error_threshold = path.cv_mean[best_index] * (1 + MIN_RELATIVE_IMPROVEMENT)
    has_slopes = path.coefficients[0, ..., 1:].any()
    if best_index == 0 and path.cv_mean[5] > error_threshold and has_slopes:
        return (lambdas[0] / ratios)[::-1]
    if best_index == len(lambdas) - 1 and path.cv_mean[-6] > error_threshold:
        return lambdas[-1] * ratios
    return None
