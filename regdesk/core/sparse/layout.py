"""A coded design matrix, rearranged for repeated products and weighted Gram matrices.

The columns are ordered as dense columns, the head's levels, and the tail's levels block by block.
The first two groups form the head. Vectors are (q,) or (q, batch), as SciPy's products need them.
"""

from itertools import accumulate, combinations, pairwise, starmap
from typing import NamedTuple

import numpy as np
lazy from scipy import sparse

from regdesk.common.progress import report_progress
from regdesk.core.arrays import Array, IndexArray
from regdesk.core.matrices.design_matrix import DesignMatrix
from regdesk.core.sparse.category_blocks import (
    MAX_PAIR_ENTRY_COUNT,
    Category,
    build_cross_table,
    select_category_blocks,
)

GRAM_BLOCK_ROW_COUNT = 4096


class TailBlock(NamedTuple):
    positions: slice  # within the tail
    is_diagonal: bool


class GramParts(NamedTuple):
    head_rows: Array  # (r, q)
    diagonal: Array  # (q,)
    tail_upper: sparse.csr_array  # (q − r, q − r): above the diagonal, for the indexed pairs


class SparseLayout:
    def __init__(self, matrix: DesignMatrix) -> None:
        categories = sorted(
            map(Category.from_encoded, matrix.get_categories()), key=lambda c: c.level_count
        )
        head, blocks = select_category_blocks(categories)
        categories = [categories[index] for block in (head, *blocks) for index in block]
        level_columns = np.concatenate([category.level_columns for category in categories])
        dense_columns = np.setdiff1d(np.arange(matrix.column_count), level_columns)
        self.column_order = np.append(dense_columns, level_columns)
        self._dense = matrix.to_dense(dense_columns)  # (d, rows)
        starts = [0, *accumulate(category.level_count for category in categories)]
        self._level_transpose = _stack_entries(
            (
                np.array([category.codes for category in categories], np.int32).T
                + np.int32(starts[:-1])
            ),
            np.array([category.values for category in categories]).T,
            starts[-1],
        )
        self.levels = self._level_transpose.T  # (rows, q − d)
        values = self.levels.data
        self._has_only_indicators = np.array_equal(values, values != 0)

        head_level_count = starts[len(head)]
        self.head_size = len(dense_columns) + head_level_count
        bounds = list(pairwise(accumulate(map(len, blocks), initial=len(head))))
        self.tail_blocks = [
            TailBlock(slice(starts[i] - head_level_count, starts[j] - head_level_count), j == i + 1)
            for i, j in bounds
        ]
        pairs = list(combinations(range(len(categories)), 2))
        self.has_all_pairs = len(pairs) * matrix.row_count <= MAX_PAIR_ENTRY_COUNT
        if not self.has_all_pairs:
            nested_pairs = [
                pair for block in starmap(range, bounds) for pair in combinations(block, 2)
            ]
            pairs = [pair for pair in pairs if pair[0] < len(head)] + nested_pairs
        self._pair_index = _PairIndex(categories, starts, len(head), pairs)

    def multiply_coefficients(self, coefficients: Array) -> Array:
        """Return X·θ (rows, …) for θ (q, …)."""
        dense_count = len(self._dense)
        products: Array = self.levels @ coefficients[dense_count:]
        products += np.dot(self._dense.T, coefficients[:dense_count])
        return products

    def multiply_transpose(self, residuals: Array) -> Array:
        """Return Xᵀ·r (q, …) for r (rows, …)."""
        return np.concatenate([np.dot(self._dense, residuals), self._level_transpose @ residuals])

    def compute_gram_parts(self, weights: Array, rows: IndexArray | None = None) -> GramParts:
        """Return XᵀWX over `rows`, by default all, which have `weights`."""
        report_progress()
        dense = self._dense if rows is None else self._dense.take(rows, axis=1)
        levels = _select_rows(self._level_transpose, rows)
        d, r = len(dense), self.head_size
        head_rows, weighted = np.zeros((r, len(self.column_order))), np.empty(dense.shape[::-1])
        for start in range(0, len(weights), GRAM_BLOCK_ROW_COUNT):
            block = slice(start, start + GRAM_BLOCK_ROW_COUNT)
            np.multiply(dense[:, block], weights[block], out=weighted[block].T)
            head_rows[:d, :d] += dense[:, block] @ weighted[block]
        head_rows[:d, d:] = (levels @ weighted).T
        head_rows[d:, :d] = head_rows[:d, d:r].T
        head_rows[d:, d:], tail_upper = self._pair_index.sum_products(weights, rows)
        head_rows[d:, d:r] += head_rows[d:, d:r].T
        squares = (
            head_rows[0, d:] if self._has_only_indicators else _square_entries(levels) @ weights
        )
        diagonal = np.append(head_rows.diagonal()[:d], squares)
        np.fill_diagonal(head_rows, diagonal[:r])
        return GramParts(head_rows, diagonal, tail_upper)


class _PairIndex:
    """Maps row weights to the products between the levels of different categories."""

    def __init__(
        self,
        categories: list[Category],
        starts: list[int],
        head_count: int,
        pairs: list[tuple[int, int]],
    ) -> None:
        head_size, level_count = self._head_shape = starts[head_count], starts[-1]
        cell_count, row_count = head_size * level_count, len(categories[0].codes)
        row_cells = np.empty((len(pairs), row_count), np.int32)
        products, tail_cells = np.ones(row_cells.shape[::-1]), [np.empty((2, 0), np.int32)]
        is_all_ones = [(category.values == 1).all() for category in categories]
        for index, (i, j) in enumerate(pairs):
            report_progress()
            first, second = categories[i], categories[j]
            if not (is_all_ones[i] and is_all_ones[j]):
                np.multiply(first.values, second.values, out=products[:, index])
            if i < head_count:
                offset = starts[i] * level_count + starts[j]
                row_cells[index] = first.codes * level_count + second.codes + offset
                continue
            table = build_cross_table(first, second)
            row_cells[index] = table.row_cells + cell_count
            cell_count += len(table.first_levels)
            cells = table.first_levels + starts[i], table.second_levels + starts[j]
            tail_cells.append(np.array(cells, np.int32) - head_size)
        self._summation = _stack_entries(row_cells.T, products, cell_count)
        cell_indices = np.arange(head_size * level_count, cell_count)
        self._tail_cells = sparse.csr_array(
            (cell_indices, tuple(np.hstack(tail_cells))), (level_count - head_size,) * 2
        )

    def sum_products(
        self, weights: Array, rows: IndexArray | None
    ) -> tuple[Array, sparse.csr_array]:
        """Return the parts above the diagonal: the head's rows, and the tail's."""
        sums, cells = _select_rows(self._summation, rows) @ weights, self._tail_cells
        tail = sparse.csr_array((sums.take(cells.data), cells.indices, cells.indptr), cells.shape)
        return sums[: np.prod(self._head_shape)].reshape(self._head_shape), tail


def _stack_entries(indices: np.ndarray, values: Array, size: int) -> sparse.csc_array:
    """Return the matrix (size, rows) with `values` at `indices`, both (rows, entries per row)."""
    row_count, entry_count = values.shape
    starts = np.arange(row_count + 1, dtype=np.int32) * entry_count
    return sparse.csc_array((values.ravel(), indices.ravel(), starts), (size, row_count))


def _select_rows(matrix: sparse.csc_array, rows: IndexArray | None) -> sparse.csc_array:
    """Select from the result of `_stack_entries`, several times faster than SciPy's indexing."""
    if rows is None:
        return matrix
    size, row_count = matrix.shape
    indices, values = (
        a.reshape(row_count, -1).take(rows, 0) for a in (matrix.indices, matrix.data)
    )
    return _stack_entries(indices, values, size)


def _square_entries(matrix: sparse.csc_array) -> sparse.csc_array:
    """Unlike `power`, this never sorts the indices of a matrix that other threads are reading."""
    return sparse.csc_array((matrix.data**2, matrix.indices, matrix.indptr), matrix.shape)
