"""The inverse of a Hessian whose columns are mostly levels, without any k × k array.

The head is the r columns that are treated as dense, and each other category is a tail, whose own
block is diagonal. With one tail, a Schur complement gives the exact inverse. With more, each is
eliminated against the head separately, which neglects only the direct coupling between tails.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
lazy from scipy import sparse

from regdesk.common.concurrency import run_cancellable
from regdesk.common.memory import check_allocation
from regdesk.common.progress import report_progress
from regdesk.core.arrays import Array, IndexArray, compute_safe_reciprocal
from regdesk.core.coded_rows import CodedRows
from regdesk.core.matrices.design_matrix import DesignMatrix

MIN_RELATIVE_EIGENVALUE = 1e-11  # of the Hessian scaled to a unit diagonal


class ArrowLayout(NamedTuple):
    head: IndexArray  # ascending columns, among them all the dense ones
    tails: list[IndexArray]

    @classmethod
    def from_matrix(cls, matrix: DesignMatrix, max_operation_count: float) -> Self:
        """Move categories to the head, the smallest first, while an inversion stays affordable."""
        column_count, tails = matrix.column_count, sorted(matrix.category_columns, key=len)
        head_size = column_count - sum(map(len, tails))
        while len(tails) > 1:
            head_size += len(tails[0])
            if head_size**2 * (column_count + 5 * head_size) > max_operation_count:
                break
            del tails[0]
        head = np.setdiff1d(np.arange(column_count), np.concatenate(tails))
        check_allocation(5 * column_count * len(head), f"The Hessian of {column_count:,} terms")
        return cls(head, tails)

    @property
    def is_exact(self) -> bool:
        return len(self.tails) == 1


class ArrowMatrix(NamedTuple):
    """The entries of a symmetric matrix that the layout uses."""

    head_columns: Array  # (k, r)
    diagonal: Array  # (k,)

    @classmethod
    def from_sparse(cls, matrix: sparse.csr_array, layout: ArrowLayout) -> Self:
        return cls(np.ascontiguousarray(matrix[layout.head].toarray().T), matrix.diagonal())


class ArrowInverse:
    """The pseudo-inverse of `hessian` + diag(`ridge`), and 0 wherever `ridge` (k,) is infinite.

    Row j of the inverse is `reciprocals`[j]·eⱼ + `head_columns`·`loadings`[j].
    """

    def __init__(self, layout: ArrowLayout, hessian: ArrowMatrix, ridge: Array) -> None:
        self.layout = layout
        head, pivots = layout.head, hessian.diagonal + ridge
        self.reciprocals = compute_safe_reciprocal(pivots)
        head_scales = np.sqrt(self.reciprocals[head])
        self.reciprocals[head] = 0
        self.loadings = hessian.head_columns * -self.reciprocals[:, None]
        self.head_columns = np.zeros(self.loadings.shape)
        self._head_null_vectors: list[Array] = []

        head_block = hessian.head_columns[head] + np.diag(np.nan_to_num(ridge[head], posinf=0))
        if not layout.is_exact:
            head_inverse, _ = _invert_scaled(head_block, head_scales)
            self.head_columns[head] = (1 - len(layout.tails)) * head_inverse
        for tail in layout.tails:
            report_progress()
            loadings = self.loadings[tail]
            complement = head_block + np.dot(hessian.head_columns[tail].T, loadings)
            inverse, null_vectors = _invert_scaled(complement, head_scales)
            self._head_null_vectors.append(null_vectors)
            self.head_columns[head] += inverse
            self.head_columns[tail] = np.dot(loadings, inverse)
        self.loadings[head] = np.eye(len(head))
        self.diagonal = self.reciprocals + np.vecdot(self.head_columns, self.loadings)

    def compute_null_vectors(self) -> Array:
        """Return vectors (k, q) that span the null space, apart from any between two tails."""
        vectors = []
        for tail, head_vectors in zip(self.layout.tails, self._head_null_vectors, strict=True):
            columns = np.append(self.layout.head, tail)
            vectors.append(np.zeros((len(self.diagonal), head_vectors.shape[1])))
            vectors[-1][columns] = np.dot(self.loadings[columns], head_vectors)
        return np.hstack(vectors)

    def compute_trace(self, matrix: ArrowMatrix) -> float:
        """Return the trace of the inverse times `matrix`."""
        head, products = self.layout.head, np.vecdot(self.head_columns, matrix.head_columns)
        tail_sums = 2 * products + self.diagonal * matrix.diagonal
        return float(products[head].sum() + np.delete(tail_sums, head).sum())

    def compute_leverage(self, rows: CodedRows) -> Array:
        """Return xᵀ·inverse·x (rows,)."""
        positions = np.full(len(self.diagonal), -1)
        positions[self.layout.head] = np.arange(len(self.layout.head))
        dense, border = rows.dense_values, self.head_columns[:, positions[rows.dense_columns]]
        products = 2 * (rows.levels @ border) + np.dot(dense.T, border[rows.dense_columns])
        leverage = np.vecdot(products, dense.T)
        # Sorted so that the first of a pair is in the head if either is.
        categories = sorted(rows.categories, key=lambda entries: positions[entries.columns[0]] < 0)
        for index, (columns, values) in enumerate(categories):
            report_progress()
            sums = self.diagonal[columns] * values
            if positions[columns[0]] >= 0:
                row_positions = positions[columns]
                for other in categories[index + 1 :]:
                    sums += 2 * self.head_columns[other.columns, row_positions] * other.values
            leverage += sums * values
        return leverage

    def compute_sandwich_diagonal(
        self, multiply_middle: Callable[[Array], Array], middle_diagonal: Array
    ) -> Array:
        """Return the diagonal of inverse·G·inverse. `multiply_middle` maps V (k, r) to G·V."""
        products = multiply_middle(self.head_columns)
        head_covariance = np.dot(self.head_columns.T, products)
        products = 2 * self.reciprocals[:, None] * products + np.dot(self.loadings, head_covariance)
        return self.reciprocals**2 * middle_diagonal + np.vecdot(products, self.loadings)


def _invert_scaled(matrix: Array, scales: Array) -> tuple[Array, Array]:
    """Return the pseudo-inverse and null vectors of `matrix`, on the columns of non-zero scale.

    `scales` are the reciprocal roots of the diagonal, from before any elimination.
    """
    indices = np.flatnonzero(scales)
    scaled = matrix[np.ix_(indices, indices)] * np.outer(scales[indices], scales[indices])
    values, eigenvectors = run_cancellable(lambda: np.linalg.eigh(scaled), 10 * len(scaled) ** 3)
    vectors, is_kept = np.zeros((len(matrix), len(indices))), values > MIN_RELATIVE_EIGENVALUE
    vectors[indices] = eigenvectors * scales[indices, None]
    roots = vectors[:, is_kept] / np.sqrt(values[is_kept])
    return np.dot(roots, roots.T), vectors[:, ~is_kept]
