"""A design matrix stored as one array."""

from functools import cached_property

import numpy as np

from regdesk.common.concurrency import map_parallel
from regdesk.core.arrays import (
    ALL,
    Array,
    IndexArray,
    Selector,
    compute_safe_reciprocal,
    flatten_batch_axes,
    multiply_batched,
)
from regdesk.core.linear_algebra import compute_weighted_grams
from regdesk.core.matrices.categorical import EncodedCategory
from regdesk.core.matrices.sufficient_statistics import ColumnMoments, GramSummary, center_columns

SHIFT_SAMPLE_SIZE = 32
SCAN_ROW_COUNT = 16_384  # of one task in a parallel scan
PRODUCT_ELEMENT_COUNT = 800_000  # of one task in a parallel product
MIN_PARALLEL_COPY_ROW_COUNT = 100_000


def shift_columns_in_place(values: Array) -> Array:
    """Subtract a sample median from each column of `values` (k, rows), and return the shifts (k,).

    Unlike the mean, a median stays near the bulk of every fold.
    """
    sample = values[:, :: max(1, values.shape[1] // SHIFT_SAMPLE_SIZE)]
    shifts = np.sort(sample, axis=1)[:, sample.shape[1] // 2]
    values -= shifts[:, None]
    return shifts


class DenseMatrix:
    """Implements `DesignMatrix` for `values` (k, rows)."""

    def __init__(self, values: Array) -> None:
        self._values = values
        self.column_count, self.row_count = values.shape

    @property
    def entries_per_row(self) -> int:
        return self.column_count

    @property
    def category_columns(self) -> list[IndexArray]:
        return []

    def get_categories(self) -> list[EncodedCategory]:
        return []

    @cached_property
    def max_magnitudes(self) -> Array:
        def scan_block(start: int) -> Array:
            block = self._values[:, start : start + SCAN_ROW_COUNT]
            return np.maximum(block.max(axis=1), -block.min(axis=1))

        starts = range(0, self.row_count, SCAN_ROW_COUNT)
        return np.max(map_parallel(scan_block, starts, self._values.size), axis=0)

    def select_rows(self, rows: Selector) -> DenseMatrix:
        if isinstance(rows, slice):
            return DenseMatrix(self._values[:, rows])
        if len(rows) < MIN_PARALLEL_COPY_ROW_COUNT:
            return DenseMatrix(self._values.take(rows, axis=1))
        values = np.empty((self.column_count, len(rows)))
        map_parallel(
            lambda column: self._values[column].take(rows, out=values[column]),
            range(self.column_count),
            len(rows),
        )
        return DenseMatrix(values)

    def select_columns(self, columns: Selector) -> DenseMatrix:
        return DenseMatrix(self._values[columns])

    def to_dense(self, columns: Selector = ALL) -> Array:
        return self._values[columns]

    def multiply_coefficients(self, coefficients: Array) -> Array:
        return multiply_batched(coefficients, self._values)

    def multiply_centered(self, coefficients: Array, means: Array) -> Array:
        return multiply_batched(coefficients, self._values - means[:, None])

    def multiply_transpose(self, residuals: Array) -> Array:
        if self.column_count > self.row_count:
            return _multiply_transpose_parallel(self._values, residuals)
        products = (self._values @ flatten_batch_axes(residuals).T).T
        return products.reshape(*residuals.shape[:-1], self.column_count)

    def estimate_transpose_product(self, residuals: Array) -> Array:
        # Single precision is three times as fast. Normalizing both operands prevents overflow.
        norms = np.abs(residuals).sum(axis=-1, keepdims=True) + 1e-300
        products = _multiply_transpose_parallel(
            self._normalized_float32_values, (residuals / norms).astype(np.float32)
        )
        return products * (norms * self.max_magnitudes)

    def compute_gram(self, weights: Array) -> Array:
        return compute_weighted_grams(self._values, weights)

    def compute_gram_diagonal(self, weights: Array) -> Array:
        return multiply_batched(weights, np.square(self._values).T)

    def compute_gram_summary(self, responses: Array, weights: Array | None) -> GramSummary:
        return GramSummary.from_centered_rows(center_columns([self._values, responses], weights))

    def compute_column_moments(self, responses: Array, weights: Array | None) -> ColumnMoments:
        return ColumnMoments.from_centered_rows(center_columns([self._values, responses], weights))

    @cached_property
    def _normalized_float32_values(self) -> Array:
        scales = compute_safe_reciprocal(self.max_magnitudes)[:, None]
        return np.multiply(self._values, scales, out=np.empty(self._values.shape, np.float32))


def _multiply_transpose_parallel(values: Array, residuals: Array) -> Array:
    if values.size <= PRODUCT_ELEMENT_COUNT:
        return multiply_batched(residuals, values.T)
    blocks = np.array_split(values, -(-values.size // PRODUCT_ELEMENT_COUNT))
    products = map_parallel(
        lambda block: multiply_batched(residuals, block.T), blocks, 5 * PRODUCT_ELEMENT_COUNT
    )
    return np.concatenate(products, axis=-1)
