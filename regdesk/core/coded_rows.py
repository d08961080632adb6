"""The stored entries of a design matrix with categories, from which sparse Gram matrices follow."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
lazy from scipy import sparse

from regdesk.common.progress import report_progress
from regdesk.core.arrays import Array, IndexArray
from regdesk.core.matrices.categorical import NO_LEVEL
from regdesk.core.matrices.design_matrix import DesignMatrix


class CategoryEntries(NamedTuple):
    columns: IndexArray  # (rows,): of the design matrix
    values: Array  # (rows,); 0 where the row has no level


class CodedRows:
    """X (k, rows), as dense columns and one entry per row and category."""

    def __init__(self, matrix: DesignMatrix) -> None:
        self.matrix = matrix
        is_dense = np.ones(matrix.column_count, bool)
        self.categories = []
        for level_columns, codes, values in matrix.get_categories():
            is_dense[level_columns] = False
            row_values = np.where(codes == NO_LEVEL, 0.0, 1.0 if values is None else values)
            self.categories.append(CategoryEntries(level_columns[codes], row_values))
        self.dense_columns = np.flatnonzero(is_dense)

    @property
    def dense_values(self) -> Array:
        return self.matrix.to_dense(self.dense_columns)

    @cached_property
    def levels(self) -> sparse.csr_array:
        """Xᵀ (rows, k), without the dense columns."""
        shape = self.matrix.row_count, self.matrix.column_count
        if not self.categories:
            return sparse.csr_array(shape)
        columns, values = (np.transpose(arrays) for arrays in zip(*self.categories, strict=True))
        row_starts = np.arange(shape[0] + 1) * len(self.categories)
        return sparse.csr_array((values.ravel(), columns.ravel(), row_starts), shape)

    def compute_gram(self, weights: Array) -> sparse.csr_array:
        """Return Σᵢ wᵢ·xᵢxᵢᵀ (k, k) for `weights` (rows,)."""
        report_progress()
        size, dense = self.matrix.column_count, self.dense_values
        weighted = dense * weights
        border = self.levels.T @ weighted.T
        border[self.dense_columns] = np.dot(weighted, dense.T) / 2  # it is added twice
        entries = sparse.coo_array(border)
        half = sparse.csr_array(
            (entries.data, (entries.row, self.dense_columns[entries.col])), (size, size)
        )
        report_progress()
        return half + half.T + self.levels.T @ (sparse.diags_array(weights) @ self.levels)
