"""The Hessian of one split's loss. A vector holds each output's q coefficients in turn."""

from functools import cached_property
from typing import Protocol

import numpy as np

from regdesk.core.arrays import Array, BoolArray
from regdesk.core.sparse.layout import GramParts, SparseLayout
from regdesk.core.sparse.preconditioner import ArrowheadFactorizer, Preconditioner

MAX_UPDATED_ROW_FRACTION = 0.6
MIN_UPDATED_DIAGONAL_RATIO = 1e-3


class SparseHessian(Protocol):
    @property
    def diagonal(self) -> Array: ...

    def multiply_vector(self, vector: Array) -> Array: ...

    def build_preconditioner(self, ridge: Array, is_active: BoolArray) -> Preconditioner:
        """Return an approximate inverse of H + diag(ridge) on `is_active`, and 0 elsewhere."""


class WeightedGram:
    """XᵀWX, the Hessian for one output. It is immutable, apart from its factorizer's cache."""

    def __init__(
        self,
        layout: SparseLayout,
        weights: Array,
        parts: GramParts | None = None,
        max_diagonal: Array | float = 0.0,
    ) -> None:
        """`parts` may result from updates, during which the diagonal has reached `max_diagonal`."""
        self._layout, self._weights = layout, weights
        self._parts = parts = parts or layout.compute_gram_parts(weights)
        self._tail_lower, self.diagonal = parts.tail_upper.T, parts.diagonal
        self._max_diagonal = np.maximum(max_diagonal, parts.diagonal)

    def replace_weights(self, weights: Array, tolerance: float, is_used: BoolArray) -> WeightedGram:
        """Adopt those of `weights` (rows,) whose relative change exceeds `tolerance`.

        Between folds or along a path that is a fraction of the rows, so only their difference is
        added, unless it would cancel most digits in a column of `is_used` (q,).
        """
        layout, differences = self._layout, weights - self._weights
        rows = np.flatnonzero(np.abs(differences) > tolerance * self._weights)
        if not len(rows):
            return WeightedGram(layout, self._weights, self._parts, self._max_diagonal)
        if len(rows) > MAX_UPDATED_ROW_FRACTION * len(weights):
            return WeightedGram(layout, weights)
        parts = layout.compute_gram_parts(differences.take(rows), rows)
        parts.head_rows[...] += self._parts.head_rows
        parts.diagonal[...] += self._parts.diagonal
        parts.tail_upper.data += self._parts.tail_upper.data
        if (parts.diagonal < MIN_UPDATED_DIAGONAL_RATIO * self._max_diagonal)[is_used].any():
            return WeightedGram(layout, weights)
        new_weights = self._weights.copy()
        new_weights[rows] = weights.take(rows)
        return WeightedGram(layout, new_weights, parts, self._max_diagonal)

    def multiply_vector(self, vector: Array) -> Array:
        """`vector` is (q,) or (batch, q)."""
        layout, (head_rows, diagonal, tail_upper) = self._layout, self._parts
        if not layout.has_all_pairs:
            row_values = layout.multiply_coefficients(vector.T).T * self._weights
            return layout.multiply_transpose(row_values.T).T
        r = layout.head_size
        product = np.dot(vector[..., :r], head_rows)
        product[..., :r] = np.dot(vector, head_rows.T)
        tail = vector[..., r:]
        product[..., r:] += diagonal[r:] * tail
        if tail_upper.nnz:
            product[..., r:] += (tail_upper @ tail.T + self._tail_lower @ tail.T).T
        return product

    def build_preconditioner(self, ridge: Array, is_active: BoolArray) -> Preconditioner:
        return self._factorizer.build_preconditioner(ridge, is_active)

    @cached_property
    def _factorizer(self) -> ArrowheadFactorizer:
        return ArrowheadFactorizer(self._parts, self._layout.tail_blocks)


class SoftmaxHessian:
    """Σᵢ wᵢ·(diag(hᵢ) − hᵢhᵢᵀ) ⊗ xᵢxᵢᵀ, applied by a pass over the rows."""

    def __init__(
        self,
        layout: SparseLayout,
        weights: Array,
        probabilities: Array,
        class_grams: list[WeightedGram],
        is_penalized: BoolArray,
    ) -> None:
        """`probabilities` is (C, rows), and `class_grams` approximate the blocks on the diagonal.

        Terms outside `is_penalized` (q,) keep their sum over the classes.
        """
        self._layout, self._class_grams, self._is_penalized = layout, class_grams, is_penalized
        self._class_count = len(probabilities)
        self._probabilities = np.ascontiguousarray(probabilities.T)
        self._weighted_probabilities = self._probabilities * weights[:, None]
        self.diagonal = np.concatenate([gram.diagonal for gram in class_grams])

    def multiply_vector(self, vector: Array) -> Array:
        changes = self._layout.multiply_coefficients(vector.reshape(self._class_count, -1).T)
        changes -= np.einsum("ic,ic->i", changes, self._probabilities)[:, None]
        changes *= self._weighted_probabilities
        return self._layout.multiply_transpose(changes).T.ravel()

    def build_preconditioner(self, ridge: Array, is_active: BoolArray) -> Preconditioner:
        """Solve each class alone. Along a term's sum over the classes, only the ridge remains."""
        shape = self._class_count, -1
        ridge, is_active = ridge.reshape(shape), is_active.reshape(shape)
        solvers = [
            gram.build_preconditioner(ridge[index], is_active[index])
            for index, gram in enumerate(self._class_grams)
        ]
        mean_weights = is_active.all(axis=0) / self._class_count
        inverse_ridge = self._is_penalized / ridge.mean(axis=0)

        def solve_system(right_side: Array) -> Array:
            right_side = right_side.reshape(shape)
            mean = right_side.sum(axis=0) * mean_weights
            sides = zip(solvers, right_side - mean, strict=True)
            solution = np.array([solve_class(side) for solve_class, side in sides])
            solution += mean * inverse_ridge - solution.sum(axis=0) * mean_weights
            return solution.ravel()

        return solve_system
