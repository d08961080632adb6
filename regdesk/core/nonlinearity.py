"""A test for curves and interactions that the model lacks, which no λ can compensate for.

Out-of-fold residuals are regressed on a spline of each number, and on the products of the pairs of
inputs that a score test ranks first. A candidate must be significant, and must also reduce the
leave-one-out error.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, fdtrc

from regdesk.common.progress import report_progress
from regdesk.core.arrays import Array, IndexArray
from regdesk.core.validation.predictions import compute_clustered_standard_error

FAMILYWISE_ERROR_RATE = 0.005  # over all candidates
MIN_ERROR_REDUCTION_FRACTION = 0.05
MAX_TESTED_PAIR_COUNT = 6
MAX_SCREENING_P_VALUE = 0.05
MAX_SCREENED_OUTPUT_COUNT = 4
STANDARD_ERROR_THRESHOLD = 2.0
CLUSTER_FOLD_COUNT = 10


class ResidualSample(NamedTuple):
    residuals: Array  # (C, rows)
    row_weights: Array
    cluster_ids: IndexArray | None


class NonlinearityCandidate(NamedTuple):
    input_indices: tuple[int, ...]  # one for a curve, two for a product
    error_reduction_fraction: float  # of the squared residuals


class _LeastSquaresFit(NamedTuple):
    rank: int
    squared_error: float
    leave_one_out_error: float


def detect_nonlinearity(
    numbers: list[Array],
    categories: list[Array],
    pairs: list[tuple[int, int]],
    sample: ResidualSample,
) -> NonlinearityCandidate | None:
    """Return the curve or product that best explains the residuals.

    Each of `numbers` is (rows,), and each of `categories` is indicators (levels − 1, rows).
    `pairs` and the result index the numbers followed by the categories.
    """
    inputs = [*(_scale_to_unit_interval(values)[None] for values in numbers), *categories]
    root_weights = np.sqrt(sample.row_weights)
    residuals, row_count = sample.residuals * root_weights, len(root_weights)
    candidates: list[tuple[int, ...]] = [(index,) for index in range(len(numbers))]
    candidates += _screen_pairs(inputs, pairs, sample)
    best_candidate, min_reduction = None, MIN_ERROR_REDUCTION_FRACTION
    for input_indices in candidates:
        report_progress()
        operands = [inputs[index] for index in input_indices]
        if len(operands) == 1:
            added = _compute_spline_terms(operands[0][0])
        else:
            added = (operands[0][:, None] * operands[1]).reshape(-1, row_count)
        linear = np.vstack([np.ones(row_count), *operands]) * root_weights
        extended = np.vstack([linear, added * root_weights])
        reduction, p_value = _compare_nested_fits(linear, extended, residuals)
        cluster_ids = sample.cluster_ids
        if cluster_ids is None and (np.ptp(root_weights) or max(input_indices) >= len(numbers)):
            # The F test assumes a constant variance, which levels and weights often violate.
            cluster_ids = np.arange(row_count)
        if (
            reduction > min_reduction
            and p_value < FAMILYWISE_ERROR_RATE / (len(numbers) + len(pairs))
            and (
                cluster_ids is None
                or _improves_held_out_clusters(linear, extended, residuals, cluster_ids)
            )
        ):
            best_candidate = NonlinearityCandidate(input_indices, reduction)
            min_reduction = reduction
    return best_candidate


def _scale_to_unit_interval(values: Array) -> Array:
    lower, upper = np.quantile(values, [0.01, 0.99])
    return (values.clip(lower, upper) - lower) / (upper - lower or 1)


def _screen_pairs(
    inputs: list[Array], pairs: list[tuple[int, int]], sample: ResidualSample
) -> list[tuple[int, int]]:
    """Return the `pairs` whose products correlate most with the residuals, by a score test."""
    if not pairs:
        return []
    values = np.vstack(inputs)
    values -= np.average(values, axis=1, weights=sample.row_weights, keepdims=True)
    squared_values, residuals = values**2, sample.residuals * sample.row_weights
    output_indices = np.argsort(-(residuals**2).sum(axis=1))[:MAX_SCREENED_OUTPUT_COUNT]
    statistics = np.zeros((len(values), len(values)))
    for output_residuals in residuals[output_indices]:
        report_progress()
        variances = (squared_values * output_residuals**2) @ squared_values.T
        statistics += ((values * output_residuals) @ values.T) ** 2 / (variances + 1e-300)
    sizes = np.array([len(operand) for operand in inputs])
    starts, (first, second) = np.cumsum(sizes) - sizes, np.transpose(pairs)
    sums = np.add.reduceat(np.add.reduceat(statistics, starts, 0), starts, 1)[first, second]
    degrees_of_freedom = sizes[first] * sizes[second] * len(output_indices)
    p_values = chdtrc(degrees_of_freedom, sums)
    order = np.lexsort([degrees_of_freedom - sums, p_values])[:MAX_TESTED_PAIR_COUNT]
    return [pairs[index] for index in order.tolist() if p_values[index] < MAX_SCREENING_P_VALUE]


def _compare_nested_fits(linear: Array, extended: Array, residuals: Array) -> tuple[float, float]:
    """Return the fraction of leave-one-out error that `extended` removes, and its F test's p."""
    linear_fit = _fit_least_squares(linear, residuals)
    extended_fit = _fit_least_squares(extended, residuals)
    added_rank = extended_fit.rank - linear_fit.rank
    degrees_of_freedom = residuals.shape[1] - extended_fit.rank
    if added_rank < 1 or degrees_of_freedom < 2 or not linear_fit.leave_one_out_error:
        return 0.0, 1.0
    explained_variance = (linear_fit.squared_error - extended_fit.squared_error) / added_rank
    residual_variance = max(extended_fit.squared_error / degrees_of_freedom, 1e-300)
    p_value = fdtrc(added_rank, degrees_of_freedom, explained_variance / residual_variance)
    return 1 - extended_fit.leave_one_out_error / linear_fit.leave_one_out_error, float(p_value)


def _improves_held_out_clusters(
    linear: Array, extended: Array, residuals: Array, cluster_ids: IndexArray
) -> bool:
    """Validate by cluster, since added features can memorize a cluster's mean from its rows."""
    row_count = len(cluster_ids)
    folds = np.unique(cluster_ids, return_inverse=True)[1] % CLUSTER_FOLD_COUNT

    def compute_held_out_errors(features: Array) -> Array:
        errors = np.zeros(row_count)
        for is_held_out in folds == np.unique(folds)[:, None]:
            training = features[:, ~is_held_out].T, residuals[:, ~is_held_out].T
            predictions = np.linalg.lstsq(*training, rcond=1e-9)[0].T @ features[:, is_held_out]
            errors[is_held_out] = ((residuals[:, is_held_out] - predictions) ** 2).sum(axis=0)
        return errors

    gains = compute_held_out_errors(linear) - compute_held_out_errors(extended)
    standard_error = compute_clustered_standard_error(
        gains, np.ones(row_count), row_count, cluster_ids
    )
    return bool(gains.mean() > STANDARD_ERROR_THRESHOLD * standard_error)


def _compute_spline_terms(values: Array) -> Array:
    """Return the nonlinear terms (knots − 2, rows) of a natural cubic spline."""
    knot_count = 6 if len(values) >= 30 else 3
    knots = np.unique(np.quantile(values, np.linspace(0.03, 0.97, knot_count)))
    cubes = np.maximum(values - knots[:, None], 0) ** 3
    divided_differences = (cubes[:-1] - cubes[-1]) / (knots[-1] - knots[:-1, None])
    return divided_differences[:-1] - divided_differences[-1:]


def _fit_least_squares(features: Array, targets: Array) -> _LeastSquaresFit:
    u, singular_values, _ = np.linalg.svd(features.T, full_matrices=False)
    u = u[:, singular_values > 1e-9 * singular_values[0]]
    residuals = targets - targets @ u @ u.T
    deleted_residuals = residuals / np.maximum(1 - (u**2).sum(axis=1), 0.05)
    return _LeastSquaresFit(
        u.shape[1], float((residuals**2).sum()), float((deleted_residuals**2).sum())
    )
