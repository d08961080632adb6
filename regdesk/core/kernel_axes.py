"""Principal axes from the m × m kernel of the rows, for more terms than rows.

The axes are linear combinations of the rows, so their n × r basis need not be formed.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from regdesk.common.progress import report_progress
from regdesk.core.arrays import Array, IndexArray, compute_safe_reciprocal, multiply_batched
from regdesk.core.linear_algebra import compute_eigh, compute_gram, compute_svd
from regdesk.core.matrices.design_matrix import DesignMatrix
from regdesk.core.penalty import Penalty
from regdesk.core.principal_axes import (
    MAX_UNPENALIZED_CONDITION_NUMBER,
    PrincipalAxes,
    VaryingTerms,
    compute_min_accurate_lambda,
)
from regdesk.core.problem import Problem

BLOCK_TERM_COUNT = 512


@dataclass(frozen=True, eq=False)
class KernelAxes(PrincipalAxes):
    design_matrix: DesignMatrix
    term_means: Array  # (n,)
    inverse_penalty_weights: Array  # (n,): 1/scale² for a penalized term, else 0
    dual_basis: Array  # (r, m): the axes as combinations of centered rows, before those weights
    unpenalized_indices: IndexArray
    unpenalized_basis: Array  # (unpenalized terms, r)
    component_scores: Array  # X·basis on the training rows: (r, rows)

    @cached_property
    def basis(self) -> Array:
        return self.compute_slopes(np.eye(len(self.eigenvalues))).T

    def compute_slopes(self, axis_coefficients: Array) -> Array:
        dual_coefficients = multiply_batched(axis_coefficients, self.dual_basis)
        products = self.design_matrix.multiply_transpose(dual_coefficients)
        slopes = products[..., 1:]
        slopes -= products[..., :1] * self.term_means
        slopes *= self.inverse_penalty_weights
        slopes[..., self.unpenalized_indices] = axis_coefficients @ self.unpenalized_basis.T
        return slopes

    def compute_component_scores(self, problem: Problem, split: int) -> Array:
        return self.component_scores


def compute_kernel_axes(problem: Problem, penalty: Penalty, split: int) -> PrincipalAxes | None:
    """Return None if the unpenalized terms are too ill-conditioned for the kernel."""
    data, statistics = problem.training_data, problem.split_statistics
    row_indices = problem.get_training_row_indices(split)
    row_count, sqrt_weights = len(row_indices), np.sqrt(data.row_weights[row_indices])
    term_means = statistics.term_means[split]
    terms = VaryingTerms.from_problem(problem, penalty, split)
    unpenalized_indices, penalized_indices, penalty_scales = terms

    def standardize_terms(term_indices: IndexArray, scales: Array) -> Array:
        values = data.design_matrix.to_dense(term_indices + 1).take(row_indices, axis=1)
        values -= term_means[term_indices, None]
        values *= 1 / scales[:, None]
        return values if data.explicit_weights is None else values * sqrt_weights

    if len(unpenalized_indices) >= row_count:
        return None
    unpenalized_std = statistics.term_std[split, unpenalized_indices]
    u, singular_values, vt = compute_svd(standardize_terms(unpenalized_indices, unpenalized_std))
    rank, squares = len(singular_values), singular_values**2
    if rank and squares.min() * MAX_UNPENALIZED_CONDITION_NUMBER < squares.max():
        return None
    kernel = np.zeros((row_count, row_count))
    for start in range(0, len(penalized_indices), BLOCK_TERM_COUNT):
        report_progress()
        block = slice(start, start + BLOCK_TERM_COUNT)
        kernel += compute_gram(standardize_terms(penalized_indices[block], penalty_scales[block]).T)

    # The penalized axes are orthogonal to the unpenalized terms, whose span is that of `vt`.
    cross_kernel = vt @ kernel
    kernel -= vt.T @ cross_kernel
    eigenvalues, eigenvectors = compute_eigh(kernel - kernel @ vt.T @ vt)
    largest = slice(max(row_count - len(penalized_indices), 0), None)
    eigenvalues, row_vectors = eigenvalues[largest], eigenvectors[:, largest].T
    row_vectors = row_vectors - row_vectors @ vt.T @ vt
    # Any positive norm cancels between an axis and its projection, so null axes are harmless.
    eigenvalues = np.maximum(eigenvalues, 1e-16 * eigenvalues.max(initial=0) + 1e-300)
    norms, axis_count = np.sqrt(eigenvalues)[:, None], rank + len(eigenvalues)

    dual_vectors = row_vectors / norms
    dual_basis = np.zeros((axis_count, data.row_count))
    dual_basis[rank:, row_indices] = dual_vectors * sqrt_weights
    inverse_penalty_weights = np.zeros(data.term_count)
    inverse_penalty_weights[penalized_indices] = compute_safe_reciprocal(penalty_scales**2)
    unpenalized_axes = u / unpenalized_std[:, None]
    corrections = -unpenalized_axes / singular_values @ cross_kernel @ dual_vectors.T
    weighted_scores = np.vstack([vt * singular_values[:, None], row_vectors * norms])
    centered_target = data.adjusted_target[row_indices] - statistics.target_mean[split]
    return KernelAxes(
        eigenvalues=np.append(squares, eigenvalues),
        target_projections=weighted_scores @ (centered_target * sqrt_weights),
        penalty_indicator=(np.arange(axis_count) >= rank).astype(float),
        min_accurate_lambda=compute_min_accurate_lambda(problem, terms, split, eigenvalues),
        design_matrix=data.design_matrix,
        term_means=term_means,
        inverse_penalty_weights=inverse_penalty_weights,
        dual_basis=dual_basis,
        unpenalized_indices=unpenalized_indices,
        unpenalized_basis=np.hstack([unpenalized_axes, corrections]),
        component_scores=weighted_scores / sqrt_weights,
    )
