"""Covariance and collinearity of the terms over the final split's training rows."""

from collections.abc import Callable, Sequence

import numpy as np

from regdesk.core.arrays import Array, IndexArray, flatten_batch_axes
from regdesk.core.coded_rows import CodedRows
from regdesk.core.problem import Problem

MAX_DENSE_COVARIANCE_SIZE = 100
DIAGONAL_JITTER = 1e-10  # makes an exactly collinear matrix invertible


def compute_term_covariance(problem: Problem, term_indices: IndexArray) -> Array:
    data = problem.training_data
    if not problem.has_gram_matrices:
        matrix = data.design_matrix.select_columns(term_indices + 1)
        summary = matrix.compute_gram_summary(np.empty((0, data.row_count)), data.explicit_weights)
        return summary.scatter / summary.total_weight
    summary = problem.grams[-1]
    return summary.scatter[np.ix_(term_indices, term_indices)] / summary.total_weight


def build_variance_function(problem: Problem, term_indices: IndexArray) -> Callable[[Array], Array]:
    """Return a function from θ (…, terms) of `term_indices` to the variance (…) of Σ θⱼxⱼ."""
    if problem.has_gram_matrices or len(term_indices) <= MAX_DENSE_COVARIANCE_SIZE:
        covariance = compute_term_covariance(problem, term_indices)
        return lambda slopes: np.vecdot(slopes @ covariance, slopes)
    data, means = problem.training_data, problem.split_statistics.term_means[-1, term_indices]
    rows = CodedRows(data.design_matrix.select_columns(term_indices + 1))
    moments = rows.compute_gram(data.row_weights / data.row_weights.sum())

    def compute_variance(slopes: Array) -> Array:
        products = (moments @ flatten_batch_axes(slopes).T).T.reshape(slopes.shape)
        return np.vecdot(products, slopes) - (slopes @ means) ** 2

    return compute_variance


def compute_variance_inflation(correlation: Array, groups: Sequence[IndexArray]) -> Array:
    """Return each group's variance inflation factor 1/(1 − R²), given all other groups.

    For a group of k terms this is the k-th root of Fox and Monette's det(R_g)·det((R⁻¹)_g).
    """
    jittered = correlation + DIAGONAL_JITTER * np.eye(len(correlation))
    matrices = np.array([jittered, np.linalg.inv(jittered)])
    log_determinants = np.array(
        [np.linalg.slogdet(matrices[:, group[:, None], group]).logabsdet.sum() for group in groups]
    )
    is_finite = log_determinants < -np.log(1e3 * DIAGONAL_JITTER)
    return np.where(is_finite, np.exp(log_determinants / list(map(len, groups))), np.inf)
