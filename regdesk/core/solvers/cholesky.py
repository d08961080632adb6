"""The Cholesky factor of a submatrix, updated as terms enter and leave."""

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtrs

from regdesk.core.arrays import Array, BoolArray, IndexArray
from regdesk.core.linear_algebra import factorize_cholesky_in_place

# SciPy's wrappers have little overhead but hold the GIL, so they are used for small jobs only.
MAX_SCIPY_BLOCK_SIZE = 96
MAX_APPEND_OPERATION_COUNT = 5e8
RELATIVE_DIAGONAL_JITTERS = 1e-11, 1e-9, 1e-6, 1e-3, 1.0


class IncrementalCholesky:
    """UᵀU = matrix + diag(ridge) on `term_indices`, in that order.

    The factor of a leading block is the leading block of the factor. So appending terms is cheap,
    and removing one requires refactorizing only those after it.
    """

    def __init__(self, matrix: Array) -> None:
        self.matrix = matrix
        self.term_indices: IndexArray = np.arange(0)
        self._upper = np.empty(matrix.shape, order="F")

    def factorize_active_terms(self, is_active: BoolArray, ridge: Array, magnitudes: Array) -> None:
        """Update the factor. Terms of small `magnitudes` go last, as the likeliest to leave."""
        self.invalidate_terms(~is_active)
        is_missing = is_active.copy()
        is_missing[self.term_indices] = False
        new_terms, valid_count = is_missing.nonzero()[0], len(self.term_indices)
        if not len(new_terms):
            return
        if valid_count**2 * len(new_terms) > MAX_APPEND_OPERATION_COUNT:
            new_terms, valid_count = is_active.nonzero()[0], 0
        new_terms = new_terms[(-magnitudes[new_terms]).argsort(kind="stable")]
        self.term_indices = np.concatenate([self.term_indices[:valid_count], new_terms])
        if len(new_terms) == len(is_active) and not magnitudes.any():
            new_rows = self.matrix.copy()  # every term, in the original order
        else:
            new_rows = self.matrix.take(new_terms, axis=0).take(self.term_indices, axis=1)
        new_rows.ravel()[valid_count :: len(self.term_indices) + 1] += ridge[new_terms]
        complement, appended = new_rows[:, valid_count:], slice(valid_count, len(self.term_indices))
        if valid_count:
            border = self.solve_lower_triangular(new_rows[:, :valid_count].T)
            self._upper[:valid_count, appended] = border
            complement = complement - np.dot(border.T, border)
        _factorize_with_jitter(
            complement, self.matrix.diagonal()[new_terms], out=self._upper[appended, appended]
        )

    def invalidate_terms(self, term_mask: BoolArray) -> None:
        """Truncate the factor before the first term in `term_mask`."""
        positions = term_mask[self.term_indices].nonzero()[0]
        if len(positions):
            self.term_indices = self.term_indices[: positions[0]]

    def solve_lower_triangular(self, right_side: Array) -> Array:
        """Return U⁻ᵀ·right_side, for as many leading terms as `right_side` has rows."""
        return dtrtrs(self._upper[:, : len(right_side)], right_side, trans=1)[0]

    def solve_system(self, right_side: Array) -> Array:
        return dtrtrs(self._upper[:, : len(right_side)], self.solve_lower_triangular(right_side))[0]


def _factorize_with_jitter(matrix: Array, diagonal_scale: Array, out: Array) -> None:
    """Write U to `out`. If rounding has made `matrix` indefinite, raise its diagonal as needed."""
    for jitter in RELATIVE_DIAGONAL_JITTERS:
        if len(matrix) <= MAX_SCIPY_BLOCK_SIZE:
            out[...], has_failed = dpotrf(matrix.T, clean=0)
        else:
            out[...] = matrix.T
            has_failed = not factorize_cholesky_in_place(out)
        if not has_failed:
            return
        matrix = matrix + np.diag(jitter * diagonal_scale)
    out[...] = np.diag(np.sqrt(diagonal_scale) + 1e-15)
