"""Rows to predict, in which a category that is stored as codes has unseen levels."""

from typing import NamedTuple

lazy from scipy import sparse

from regdesk.core.arrays import ALL, Array, Selector, flatten_batch_axes
from regdesk.core.matrices.stacked import StackedMatrix


class ImputedLevels(NamedTuple):
    """The values of coded terms in rows with an unseen level: fill_valuesᵀ·row_values.

    There is one of K keys for each category, and in a product for each known level beside it.
    """

    fill_values: sparse.csr_array  # (K, k)
    row_values: sparse.csc_array  # (K, rows); 0 where the levels are known


class ImputedMatrix(StackedMatrix):
    """Adds `imputed` to `matrix` without expanding its categories. For prediction only."""

    def __init__(self, matrix: StackedMatrix, imputed: ImputedLevels) -> None:
        super().__init__(matrix._dense, matrix._dense_columns, matrix._categorical)
        self._imputed = imputed

    def select_rows(self, rows: Selector) -> ImputedMatrix:
        imputed = self._imputed._replace(row_values=self._imputed.row_values[:, rows])
        return ImputedMatrix(super().select_rows(rows), imputed)

    def to_dense(self, columns: Selector = ALL) -> Array:
        fill_values, row_values = self._imputed
        return super().to_dense(columns) + (fill_values[:, columns].T @ row_values).toarray()

    def multiply_coefficients(self, coefficients: Array) -> Array:
        fill_values, row_values = self._imputed
        products = super().multiply_coefficients(coefficients)
        imputed = row_values.T @ (fill_values @ flatten_batch_axes(coefficients).T)
        return products + imputed.T.reshape(products.shape)
