"""Statistics from the Hessian of J for a problem whose terms are mostly levels.

Several classes are treated one at a time: each gets the curvature p(1 − p)·C/(C − 1), and the
results are projected so that θ sums to zero over the classes. That is exact for equal p.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
lazy from scipy import sparse

from regdesk.common.progress import report_progress
from regdesk.core.arrays import Array, IndexArray, prepend_intercept_entry
from regdesk.core.arrow_inverse import ArrowInverse, ArrowLayout, ArrowMatrix
from regdesk.core.coded_rows import CodedRows
from regdesk.core.penalty import Penalty
from regdesk.core.problem import Problem

# Of one inversion: for diagnostics, which repeat it along the path, and for inference.
MAX_DIAGNOSTIC_OPERATION_COUNT = 1e10
MAX_INFERENCE_OPERATION_COUNT = 3e11
MAX_DENSE_COEFFICIENT_COUNT = 3000  # up to which several classes use the exact, dense Hessian
PRODUCT_ELEMENT_COUNT = 4_000_000  # of one block of vectors times the rows


def needs_coded_hessian(problem: Problem) -> bool:
    output_count = problem.family.output_count
    coefficient_count = output_count * problem.training_data.term_count
    return problem.is_sparse and (
        output_count == 1 or coefficient_count > MAX_DENSE_COEFFICIENT_COUNT
    )


class OutputHessian(NamedTuple):
    """One output's H and (H + λL)⁻¹, on the columns of the design matrix."""

    curvatures: Array  # (m,), with the row weights
    hessian: ArrowMatrix
    inverse: ArrowInverse


class CodedHessian:
    """H + λL of the summed loss over all training rows, for θ (C, n + 1) in original units."""

    def __init__(
        self,
        problem: Problem,
        penalty: Penalty,
        max_operation_count: float = MAX_DIAGNOSTIC_OPERATION_COUNT,
    ) -> None:
        self.problem, self.penalty = problem, penalty
        self._matrix = problem.training_data.design_matrix
        self._layout = ArrowLayout.from_matrix(self._matrix, max_operation_count)
        output_count = problem.family.output_count
        # Of the outputs' coefficients, which sum to zero over the classes.
        self.free_fraction = 1 - 1 / output_count if output_count > 1 else 1.0

    @property
    def is_exact(self) -> bool:
        return self._layout.is_exact and self.problem.family.output_count == 1

    @cached_property
    def rows(self) -> CodedRows:
        return CodedRows(self._matrix)

    def iterate_outputs(
        self, lam: float, coefficients: Array, split: int = -1
    ) -> Iterator[OutputHessian]:
        problem, ridge = self.problem, self._compute_ridge(lam, split)
        for index, curvatures in enumerate(self._compute_curvatures(coefficients)):
            is_active = np.append(
                True, self.penalty.find_free_coefficients(coefficients[index, 1:])
            )
            weights = curvatures * problem.training_data.row_weights
            hessian = self._gram if problem.family.is_quadratic else self._compute_gram(weights)
            inverse = ArrowInverse(self._layout, hessian, np.where(is_active, ridge, np.inf))
            yield OutputHessian(weights, hessian, inverse)

    def compute_null_vectors(self) -> Array:
        """Return changes of θ (n + 1, q) that alter no training row's prediction."""
        ridge = self._compute_ridge(0.0, -1)
        return ArrowInverse(self._layout, self._gram, ridge).compute_null_vectors()

    def compute_effective_terms(self, lam: float, coefficients: Array) -> float:
        """Return tr[(H + λL)⁻¹H] without the intercepts."""
        outputs = self.iterate_outputs(lam, coefficients)
        trace = sum(inverse.compute_trace(hessian) - 1 for _, hessian, inverse in outputs)
        return max(0.0, self.free_fraction * trace)

    def compute_leverage(
        self, lam: float, coefficients: Array, split: int, rows: CodedRows
    ) -> Array:
        """Return xᵀ(H + λL)⁻¹x (C, rows), before `project_leverage`."""
        outputs = self.iterate_outputs(lam, coefficients, split)
        return np.array([output.inverse.compute_leverage(rows) for output in outputs])

    def compute_coefficient_variances(
        self, coefficients: Array, cluster_ids: IndexArray | None
    ) -> Array:
        """Return `InfluenceEstimator.compute_coefficient_variances` for a single output."""
        [(_, _, inverse)] = self.iterate_outputs(0.0, coefficients)
        intercept = np.append(1, -self.problem.training_data.term_shifts)
        intercept_row = inverse.head_columns @ intercept[self._layout.head]  # no level is shifted
        if cluster_ids is None:
            return np.append(intercept @ intercept_row, inverse.diagonal[1:])[None]
        [gradients] = self.compute_row_gradients(coefficients)
        variances = self.compute_sandwich_diagonal(inverse, gradients, cluster_ids)
        scores = gradients * self._matrix.multiply_coefficients(intercept_row)
        variances[0] = np.square(np.bincount(cluster_ids, scores)).sum()
        return variances[None]

    def compute_row_gradients(self, coefficients: Array) -> Array:
        """Return w·∂loss/∂z (C, m), on the scale of `OutputHessian.curvatures`."""
        data = self.problem.training_data
        linear_predictor = data.all_rows.compute_linear_predictor(coefficients)
        losses = self.problem.family.compute_pointwise_loss(linear_predictor, data.target)
        return losses.residual * data.row_weights / np.sqrt(self.free_fraction)

    def compute_sandwich_diagonal(
        self, inverse: ArrowInverse, row_factors: Array, cluster_ids: IndexArray | None = None
    ) -> Array:
        """Return the diagonal of inverse·(Σ ggᵀ)·inverse, for each cluster's g = Σ factorᵢ·xᵢ."""
        matrix, row_indices = self._matrix, np.arange(self._matrix.row_count)
        if cluster_ids is None:
            gram = self.rows.compute_gram(row_factors**2)
            return inverse.compute_sandwich_diagonal(gram.__matmul__, gram.diagonal())
        summation = sparse.csr_array((row_factors, (cluster_ids, row_indices)))

        def multiply_middle(vectors: Array) -> Array:
            products = np.empty(vectors.shape)
            block_size = 1 + PRODUCT_ELEMENT_COUNT // matrix.row_count
            for start in range(0, vectors.shape[1], block_size):
                report_progress()
                block = np.s_[:, start : start + block_size]
                scores = summation @ matrix.multiply_coefficients(vectors[block].T).T
                products[block] = matrix.multiply_transpose((summation.T @ scores).T).T
            return products

        level_diagonal = (summation @ self.rows.levels).power(2).sum(axis=0)
        return inverse.compute_sandwich_diagonal(multiply_middle, level_diagonal)

    def _compute_ridge(self, lam: float, split: int) -> Array:
        """Return the diagonal (n + 1,) of λL, with infinity for the terms that are fixed at 0."""
        term_std = self.problem.compute_usable_term_std(self.penalty)[split]
        l2 = self.problem.compute_penalty_weights(self.penalty).l2[split]
        return prepend_intercept_entry(np.where(term_std > 0, lam * l2 * term_std**2, np.inf), 0)

    def _compute_curvatures(self, coefficients: Array) -> Array:
        """Return each output's ∂²loss/∂z² (C, m)."""
        data, family = self.problem.training_data, self.problem.family
        if family.is_quadratic:
            return np.ones((1, data.row_count))
        linear_predictor = data.all_rows.compute_linear_predictor(coefficients)
        if family.output_count == 1:
            return family.compute_curvature(linear_predictor, data.target)[0]
        probabilities = family.link.apply_inverse(linear_predictor)
        return probabilities * (1 - probabilities) / self.free_fraction

    def _compute_gram(self, weights: Array) -> ArrowMatrix:
        return ArrowMatrix.from_sparse(self.rows.compute_gram(weights), self._layout)

    @cached_property
    def _gram(self) -> ArrowMatrix:
        return self._compute_gram(self.problem.training_data.row_weights)


def project_leverage(leverage: Array) -> Array:
    """Expand `leverage` (L, C, rows) of separate outputs to (L, C, C, rows)."""
    if (output_count := leverage.shape[1]) == 1:
        return leverage[:, None]
    projection = np.eye(output_count) - 1 / output_count
    return np.einsum("ac,bc,lci->labi", projection, projection, leverage, optimize=True)


def project_variances(variances: Array) -> Array:
    """Return the variances (C, n) of independent outputs once their mean is subtracted."""
    if (output_count := len(variances)) == 1:
        return variances
    return variances * (1 - 2 / output_count) + variances.sum(axis=0) / output_count**2
