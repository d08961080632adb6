"""A fit's local approximation as a weighted ridge regression."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from operator import iadd
from typing import Self

import numpy as np

from regdesk.common.memory import check_allocation
from regdesk.common.progress import report_progress
from regdesk.core.arrays import (
    Array,
    IndexArray,
    Selector,
    compute_safe_reciprocal,
    prepend_intercept_entry,
)
from regdesk.core.class_pair_hessians import compute_class_block_scales, compute_hessian
from regdesk.core.decomposition import RidgeDecomposition
from regdesk.core.linear_algebra import compute_weighted_grams
from regdesk.core.matrices.design_matrix import DesignMatrix
from regdesk.core.penalty import Penalty
from regdesk.core.problem import Problem
from regdesk.core.training_data import BLOCK_ROW_COUNT, TERM_COLUMNS, RowBatch


def compute_penalty_curvatures(
    problem: Problem, penalty: Penalty, split: int, coefficients: Array
) -> Array:
    """Return the diagonal (C, n) of the penalty's Hessian at λ = 1, in standardized units."""
    l2, l1 = (weights[split] for weights in problem.compute_penalty_weights(penalty))
    if (groups := penalty.group_ids) is None:
        return np.tile(l2, (len(coefficients), 1))
    squares = (l1 * coefficients[:, 1:] * problem.split_statistics.term_std[split]) ** 2
    inverse_sums = compute_safe_reciprocal(
        np.array([np.bincount(groups, values)[groups] for values in squares])
    )
    sizes = np.bincount(groups, penalty.penalized_mask)[groups]
    return l2 + l1**2 * np.sqrt(sizes * inverse_sums) * (1 - squares * inverse_sums)


@dataclass(frozen=True, eq=False)
class LinearizedFit:
    """One split's fit near θ, on k features: the intercept, then combinations of centered terms."""

    problem: Problem
    coefficients: Array  # θ (C, n + 1)
    columns: Selector  # of the design matrix: the terms that make up the features
    term_means: Array  # (terms,)
    basis: Array  # (terms, k − 1)
    ridge_diagonal: Array  # (C·k,)
    active_indicator: Array  # (C·k,): 0 for the coefficients that an L1 penalty fixes at zero

    @classmethod
    def from_coefficients(
        cls, decomposition: RidgeDecomposition, split: int, lam: float, coefficients: Array
    ) -> Self:
        problem, penalty = decomposition.problem, decomposition.penalty
        statistics, output_count = problem.split_statistics, len(coefficients)
        means = statistics.term_means[split]
        if penalty.is_smooth:
            axes = decomposition.get_axes(split, lam)
            indicator = np.tile(np.append(0, axes.penalty_indicator), output_count)
            ridge = indicator * lam * problem.training_fractions[split]
            is_active = np.ones_like(ridge)
            return cls(problem, coefficients, TERM_COLUMNS, means, axes.basis, ridge, is_active)
        is_free = penalty.find_free_coefficients(coefficients[:, 1:])
        terms = np.flatnonzero(is_free.any(axis=0) & coefficients[:, 1:].any(axis=0))
        basis = np.diag(1 / statistics.term_std[split, terms])
        curvatures = compute_penalty_curvatures(problem, penalty, split, coefficients)
        ridge = prepend_intercept_entry(lam * curvatures[:, terms], 0.0).ravel()
        is_active = np.column_stack([np.ones(output_count), is_free[:, terms]])
        return cls(problem, coefficients, terms + 1, means[terms], basis, ridge, is_active.ravel())

    def compute_features(self, design_matrix: DesignMatrix) -> Array:
        """Return the features (k, rows) of the rows of `design_matrix`."""
        terms = design_matrix.select_columns(self.columns)
        scores = terms.multiply_centered(self.basis.T, self.term_means)
        return np.vstack([np.ones(design_matrix.row_count), scores])

    def estimate_hessian(self, row_indices: IndexArray) -> Array:
        """Return the loss's Hessian (C·k, C·k) over all rows, extrapolated from `row_indices`."""
        size, family = len(self.ridge_diagonal), self.problem.family
        check_allocation(6 * size**2, f"The covariance of {size:,} coefficients")
        return self._sum_rows(
            row_indices,
            lambda features, rows: compute_hessian(features, rows, family, self.coefficients),
        )

    def estimate_class_blocks(self, row_indices: IndexArray) -> Array:
        """Return one block (C, k, k) per class, which together approximate `estimate_hessian`."""

        def compute_blocks(features: Array, rows: RowBatch) -> Array:
            linear_predictor = rows.compute_linear_predictor(self.coefficients)
            diagonal = self.problem.family.compute_curvature_diagonal(linear_predictor, rows.target)
            return compute_weighted_grams(features, diagonal * rows.row_weights)

        blocks = self._sum_rows(row_indices, compute_blocks)
        return blocks * compute_class_block_scales(blocks)[:, None, None]

    def invert_penalized_hessian(self, hessian: Array) -> Array:
        """Return the pseudo-inverse of H + λL on the active coefficients, and 0 elsewhere.

        H is (C·k, C·k), or its class blocks (C, k, k).
        """
        shape, penalized = hessian.shape[:-1], hessian.copy()
        diagonal = np.einsum("...ii->...i", penalized)
        diagonal += self.ridge_diagonal.reshape(shape)
        scales = self.active_indicator.reshape(shape) * compute_safe_reciprocal(np.sqrt(diagonal))
        scaling = scales[..., None] * scales[..., None, :]
        return np.linalg.pinv(penalized * scaling, rtol=1e-11, hermitian=True) * scaling

    def _sum_rows(
        self, row_indices: IndexArray, sum_block: Callable[[Array, RowBatch], Array]
    ) -> Array:
        """Sum `sum_block(features, rows)` over `row_indices`, and extrapolate to all rows."""
        data = self.problem.training_data

        def sum_indices(start: int) -> Array:
            report_progress()
            rows = data.get_rows(row_indices[start : start + BLOCK_ROW_COUNT])
            return sum_block(self.compute_features(rows.design_matrix), rows)

        total = reduce(iadd, map(sum_indices, range(0, len(row_indices), BLOCK_ROW_COUNT)))
        return total * data.row_count / len(row_indices)
