"""A design matrix of dense columns and categories, in any column order."""

from functools import cached_property

import numpy as np

from regdesk.core.arrays import ALL, Array, IndexArray, Selector, to_slice_if_contiguous
from regdesk.core.matrices.categorical import CategoricalMatrix, EncodedCategory
from regdesk.core.matrices.dense import DenseMatrix
from regdesk.core.matrices.design_matrix import DesignMatrix
from regdesk.core.matrices.sufficient_statistics import ColumnMoments, GramSummary, center_columns

NOT_DENSE = -1


class StackedMatrix:
    """Implements `DesignMatrix` for `dense` at `dense_columns`, and `categorical` elsewhere.

    `categorical` spans all k columns and has no level at `dense_columns`. Its results therefore
    have the final layout, and the dense results are written into them without a permutation.
    """

    def __init__(
        self, dense: DenseMatrix, dense_columns: IndexArray, categorical: CategoricalMatrix
    ) -> None:
        self._dense, self._dense_columns, self._categorical = dense, dense_columns, categorical
        self.column_count, self.row_count = categorical.column_count, categorical.row_count

    @property
    def entries_per_row(self) -> int:
        return self._dense.entries_per_row + self._categorical.entries_per_row

    @property
    def category_columns(self) -> list[IndexArray]:
        return self._categorical.category_columns

    def get_categories(self) -> list[EncodedCategory]:
        return self._categorical.get_categories()

    @cached_property
    def max_magnitudes(self) -> Array:
        magnitudes = self._categorical.max_magnitudes.copy()
        return self._insert_dense(magnitudes, self._dense.max_magnitudes)

    def select_rows(self, rows: Selector) -> StackedMatrix:
        return StackedMatrix(
            self._dense.select_rows(rows), self._dense_columns, self._categorical.select_rows(rows)
        )

    def select_columns(self, columns: Selector) -> DesignMatrix:
        dense_indices = self._dense_indices[columns]
        dense_columns = np.flatnonzero(dense_indices != NOT_DENSE)
        dense = self._dense.select_columns(to_slice_if_contiguous(dense_indices[dense_columns]))
        if len(dense_columns) == len(dense_indices):
            return dense
        categorical = self._categorical.select_columns(columns)
        return (
            StackedMatrix(dense, dense_columns, categorical) if len(dense_columns) else categorical
        )

    def to_dense(self, columns: Selector = ALL) -> Array:
        dense_indices = self._dense_indices[columns]
        is_dense = dense_indices != NOT_DENSE
        dense_values = self._dense.to_dense(dense_indices[is_dense])
        if is_dense.all():
            return dense_values
        values = self._categorical.to_dense(columns)
        values[is_dense] = dense_values
        return values

    def multiply_coefficients(self, coefficients: Array) -> Array:
        products = self._dense.multiply_coefficients(self._extract_dense(coefficients))
        self._categorical.add_product(coefficients, products)
        return products

    def multiply_centered(self, coefficients: Array, means: Array) -> Array:
        products = self._dense.multiply_centered(
            self._extract_dense(coefficients), self._extract_dense(means)
        )
        self._categorical.add_product(coefficients, products)
        products -= (coefficients @ self._insert_dense(means.copy(), 0.0))[..., None]
        return products

    def multiply_transpose(self, residuals: Array) -> Array:
        products = self._categorical.multiply_transpose(residuals)
        return self._insert_dense(products, self._dense.multiply_transpose(residuals))

    def estimate_transpose_product(self, residuals: Array) -> Array:
        products = self._categorical.estimate_transpose_product(residuals)
        return self._insert_dense(products, self._dense.estimate_transpose_product(residuals))

    def compute_gram(self, weights: Array) -> Array:
        grams, dense_values = self._categorical.compute_gram(weights), self._dense.to_dense()
        dense_grams = self._dense.compute_gram(weights)
        for gram, dense_gram, row_weights in zip(grams, dense_grams, weights, strict=True):
            cross_products = self._categorical.multiply_transpose(dense_values * row_weights)
            gram[self._dense_columns] = self._insert_dense(cross_products, dense_gram)
            gram[:, self._dense_columns] = cross_products.T
        return grams

    def compute_gram_diagonal(self, weights: Array) -> Array:
        diagonal = self._categorical.compute_gram_diagonal(weights)
        return self._insert_dense(diagonal, self._dense.compute_gram_diagonal(weights))

    def compute_gram_summary(self, responses: Array, weights: Array | None) -> GramSummary:
        size = self.column_count + len(responses)
        dense = center_columns([self._dense.to_dense(), responses], weights)
        dense_columns = np.append(self._dense_columns, np.arange(self.column_count, size))
        return self._categorical.summarize_with_dense_columns(dense, dense_columns, size, weights)

    def compute_column_moments(self, responses: Array, weights: Array | None) -> ColumnMoments:
        moments = self._categorical.compute_column_moments(responses, weights)
        dense_moments = self._dense.compute_column_moments(responses[:0], weights)
        self._insert_dense(moments.mean, dense_moments.mean)
        self._insert_dense(moments.sum_of_squares, dense_moments.sum_of_squares)
        return moments

    @cached_property
    def _dense_indices(self) -> IndexArray:
        """Each column's index in the dense block, or NOT_DENSE: (k,)."""
        indices = np.full(self.column_count, NOT_DENSE)
        indices[self._dense_columns] = np.arange(len(self._dense_columns))
        return indices

    def _extract_dense(self, values: Array) -> Array:
        return np.ascontiguousarray(values[..., self._dense_columns])

    def _insert_dense(self, values: Array, dense_values: Array | float) -> Array:
        """Overwrite the dense columns' entries of `values` (…, k), and return `values`."""
        values[..., self._dense_columns] = dense_values
        return values
