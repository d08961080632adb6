"""A design matrix of categories, stored as one integer code per row and category.

Its columns are never shifted. Centering is implicit: the means are subtracted from
products instead of from the values.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
lazy from scipy import sparse

from regdesk.common.memory import check_allocation
from regdesk.common.progress import report_progress
from regdesk.core.arrays import ALL, Array, IndexArray, Selector, flatten_batch_axes
from regdesk.core.linear_algebra import compute_gram
from regdesk.core.matrices.sufficient_statistics import (
    CenteredRows,
    ColumnMoments,
    GramSummary,
    center_columns,
)

NO_LEVEL = -1
NO_CATEGORY = -1
# Up to this mean number of levels, a Gram product is faster with one of its operands expanded.
MAX_EXPANDED_LEVEL_COUNT = 32
MIN_SPARSE_OPERATION_COUNT = 1000  # below it, constructing a sparse array costs more than a product


class EncodedCategory(NamedTuple):
    """Columns of which at most one is non-zero in any row."""

    level_columns: IndexArray  # (levels,): the matrix column of each level
    codes: IndexArray  # (rows,): each row's level, or NO_LEVEL
    values: Array | None = None  # (rows,): the non-zero value, as in an interaction; by default 1


class CategoricalMatrix:
    """Implements `DesignMatrix` for G categories, which share each sparse product."""

    def __init__(
        self, codes: NDArray[np.int32], values: Array, column_categories: IndexArray
    ) -> None:
        self._codes = codes  # (rows, G): column indices
        self._values = values  # (rows, G); 0 where the row has no level, whatever the code
        self._column_categories = column_categories  # (k,); NO_CATEGORY for a column of zeros
        self.column_count = len(column_categories)
        self.row_count, self.entries_per_row = codes.shape

    @classmethod
    def from_categories(cls, categories: Sequence[EncodedCategory], column_count: int) -> Self:
        """Columns that belong to none of `categories` are zero."""
        shape = len(categories[0].codes), len(categories)
        codes, values = np.empty(shape, np.int32), np.empty(shape)
        column_categories = np.full(column_count, NO_CATEGORY)
        for index, category in enumerate(categories):
            column_categories[category.level_columns] = index
            codes[:, index] = category.level_columns[category.codes]
            level_values = 1.0 if category.values is None else category.values
            values[:, index] = np.where(category.codes == NO_LEVEL, 0.0, level_values)
        return cls(codes, values, column_categories)

    @cached_property
    def category_columns(self) -> list[IndexArray]:
        return [
            np.flatnonzero(self._column_categories == index)
            for index in range(self.entries_per_row)
        ]

    def get_categories(self) -> list[EncodedCategory]:
        categories, levels = [], np.zeros(self.column_count, np.intp)
        for index, columns in enumerate(self.category_columns):
            levels[columns] = np.arange(len(columns))
            values = self._values[:, index].copy()
            codes = np.where(values == 0, NO_LEVEL, levels.take(self._codes[:, index]))
            is_indicator = np.array_equal(values, codes != NO_LEVEL)
            categories.append(EncodedCategory(columns, codes, None if is_indicator else values))
        return categories

    @cached_property
    def max_magnitudes(self) -> Array:
        magnitudes = np.zeros(self.column_count)
        np.maximum.at(magnitudes, self._codes.ravel(), np.abs(self._values).ravel())
        return magnitudes

    def select_rows(self, rows: Selector) -> CategoricalMatrix:
        return CategoricalMatrix(self._codes[rows], self._values[rows], self._column_categories)

    def select_columns(self, columns: Selector) -> CategoricalMatrix:
        column_categories = self._column_categories[columns]
        new_indices = np.full(self.column_count, NO_LEVEL, np.int32)
        new_indices[columns] = np.arange(len(column_categories))
        categories = np.unique(column_categories[column_categories != NO_CATEGORY])
        codes = new_indices[self._codes.take(categories, axis=1)]
        values = np.where(codes == NO_LEVEL, 0.0, self._values.take(categories, axis=1))
        new_categories = np.where(
            column_categories == NO_CATEGORY,
            NO_CATEGORY,
            np.searchsorted(categories, column_categories),
        )
        return CategoricalMatrix(np.maximum(codes, 0), values, new_categories)

    def to_dense(self, columns: Selector = ALL) -> Array:
        column_indices = np.arange(self.column_count)[columns]
        check_allocation(
            2 * len(column_indices) * self.row_count,
            f"{self.row_count:,} rows with {len(column_indices):,} expanded terms",
        )
        if (self._column_categories[column_indices] == NO_CATEGORY).all():
            return np.zeros((len(column_indices), self.row_count))
        return self._sparse_columns[column_indices].toarray()

    def multiply_coefficients(self, coefficients: Array) -> Array:
        products = np.zeros((*coefficients.shape[:-1], self.row_count))
        self.add_product(coefficients, products)
        return products

    def add_product(self, coefficients: Array, out: Array) -> None:
        """Add `multiply_coefficients(coefficients)` to `out`."""
        products = self._sparse_rows @ flatten_batch_axes(coefficients).T
        out += products.T.reshape(out.shape)

    def multiply_centered(self, coefficients: Array, means: Array) -> Array:
        return self.multiply_coefficients(coefficients) - (coefficients @ means)[..., None]

    def multiply_transpose(self, residuals: Array) -> Array:
        if residuals.size * self.entries_per_row < MIN_SPARSE_OPERATION_COUNT:
            return self._sum_weighted_entries(self._values, residuals)
        products = self._sparse_transpose @ flatten_batch_axes(residuals).T
        return products.T.reshape(*residuals.shape[:-1], self.column_count)

    def estimate_transpose_product(self, residuals: Array) -> Array:
        return self.multiply_transpose(residuals)

    def compute_gram(self, weights: Array) -> Array:
        grams = np.zeros((len(weights), self.column_count, self.column_count))
        for row_weights, gram in zip(weights, grams, strict=True):
            report_progress()
            self._add_gram(row_weights, gram)
        return grams

    def compute_gram_diagonal(self, weights: Array) -> Array:
        return self._sum_weighted_entries(np.square(self._values), weights)

    def compute_gram_summary(self, responses: Array, weights: Array | None) -> GramSummary:
        size = self.column_count + len(responses)
        return self.summarize_with_dense_columns(
            center_columns([responses], weights), np.arange(self.column_count, size), size, weights
        )

    def summarize_with_dense_columns(
        self, dense: CenteredRows, dense_columns: IndexArray, size: int, weights: Array | None
    ) -> GramSummary:
        """Summarize `size` columns: this matrix, padded with zeros, with `dense` inserted.

        The categories must have no level at `dense_columns`.
        """
        row_weights = np.ones(self.row_count) if weights is None else weights
        moments, level_columns = self._compute_level_moments(row_weights), slice(self.column_count)
        mean = np.zeros(size)
        mean[level_columns] = moments.mean
        scaled_mean = math.sqrt(dense.total_weight) * mean
        scatter = np.outer(-scaled_mean, scaled_mean)
        self._add_gram(row_weights, scatter)
        np.fill_diagonal(scatter[level_columns, level_columns], moments.sum_of_squares)

        weighted = dense.values if weights is None else dense.values * np.sqrt(weights)
        # These sums are zero but for the rounding of the dense means, which matters at large means.
        cross_products = np.outer(-weighted.sum(axis=1), mean)
        cross_products[:, level_columns] += self.multiply_transpose(weighted)
        cross_products[:, dense_columns] = compute_gram(dense.values)
        scatter[dense_columns], scatter[:, dense_columns] = cross_products, cross_products.T
        mean[dense_columns] = dense.mean
        return GramSummary(dense.total_weight, mean, scatter)

    def compute_column_moments(self, responses: Array, weights: Array | None) -> ColumnMoments:
        dense = ColumnMoments.from_centered_rows(center_columns([responses], weights))
        levels = self._compute_level_moments(
            np.ones(self.row_count) if weights is None else weights
        )
        return ColumnMoments(
            dense.total_weight,
            np.append(levels.mean, dense.mean),
            np.append(levels.sum_of_squares, dense.sum_of_squares),
        )

    def _compute_level_moments(self, weights: Array) -> ColumnMoments:
        """Sum squared deviations directly: Σx² − m·mean² would cancel in a constant column."""
        total_weight, is_present = float(weights.sum()), self._values != 0
        entry_weights = np.where(is_present, weights[:, None], 0.0)
        present_weights = self._sum_by_column(entry_weights)
        is_always_present = self._sum_by_column(is_present.astype(float)) == self.row_count
        absent_weights = np.where(
            is_always_present, 0, np.maximum(total_weight - present_weights, 0)
        )
        mean = self._sum_by_column(entry_weights * self._values) / (
            present_weights + absent_weights
        )
        squares = self._sum_by_column(entry_weights * (self._values - mean[self._codes]) ** 2)
        return ColumnMoments(total_weight, mean, squares + absent_weights * mean**2)

    def _sum_by_column(self, entries: Array) -> Array:
        """Return the sums (k,) of `entries` (rows, G), grouped by their codes."""
        return np.asarray(np.bincount(self._codes.ravel(), entries.ravel(), self.column_count))

    def _sum_weighted_entries(self, entries: Array, weights: Array) -> Array:
        """Return the column sums (…, k) of `entries` (rows, G) under `weights` (…, rows)."""
        sums = [self._sum_by_column(entries * w[:, None]) for w in flatten_batch_axes(weights)]
        return np.array(sums, dtype=float).reshape(*weights.shape[:-1], self.column_count)

    def _add_gram(self, weights: Array, out: Array) -> None:
        if self.entries_per_row == 1:
            diagonal = np.arange(self.column_count)
            out[diagonal, diagonal] += self.compute_gram_diagonal(weights)
            return
        weighted_rows = self._build_sparse_rows(self._values * weights[:, None])
        if (k := self.column_count) <= MAX_EXPANDED_LEVEL_COUNT * self.entries_per_row:
            out[:k, :k] += self._sparse_transpose @ weighted_rows.toarray()
        else:
            gram = (self._sparse_columns @ weighted_rows).tocoo()
            out[gram.row, gram.col] += gram.data

    def _build_sparse_rows(self, values: Array) -> sparse.csr_array:
        index_type = np.int32 if values.size <= np.iinfo(np.int32).max else np.int64
        row_starts = np.arange(self.row_count + 1, dtype=index_type) * self.entries_per_row
        shape = self.row_count, self.column_count
        return sparse.csr_array((values.ravel(), self._codes.ravel(), row_starts), shape)

    @cached_property
    def _sparse_rows(self) -> sparse.csr_array:
        """(rows, k), sharing the codes and values."""
        return self._build_sparse_rows(self._values)

    @cached_property
    def _sparse_transpose(self) -> sparse.csc_array:
        """(k, rows), sharing the codes and values."""
        return self._sparse_rows.T

    @cached_property
    def _sparse_columns(self) -> sparse.csr_array:
        """(k, rows), sorted by column."""
        return self._sparse_transpose.tocsr()
