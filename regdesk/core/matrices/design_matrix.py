"""The interface of a design matrix X, whatever its storage.

X has k columns. Like every array of the core it is laid out as (k, rows). Operands are batched:
leading axes (…) hold folds, values of λ or outputs, and one pass over X serves them all.
"""

from typing import Protocol

from regdesk.core.arrays import ALL, Array, IndexArray, Selector
from regdesk.core.matrices.categorical import EncodedCategory
from regdesk.core.matrices.sufficient_statistics import ColumnMoments, GramSummary


class DesignMatrix(Protocol):
    @property
    def column_count(self) -> int: ...

    @property
    def row_count(self) -> int: ...

    @property
    def entries_per_row(self) -> int:
        """The number of values stored for a row, which sets the cost of a product."""

    @property
    def category_columns(self) -> list[IndexArray]:
        """The ascending column indices of each category that is stored as codes.

        No row is non-zero in two columns of one category. Their block of any weighted Gram matrix
        is therefore diagonal, and can be eliminated by a Schur complement.
        """

    @property
    def max_magnitudes(self) -> Array:
        """The largest absolute value in each column: (k,)."""

    def get_categories(self) -> list[EncodedCategory]:
        """Return the codes and values of each of `category_columns`."""

    def select_rows(self, rows: Selector) -> DesignMatrix:
        """Return the matrix of `rows`. A slice copies no values."""

    def select_columns(self, columns: Selector) -> DesignMatrix:
        """Return the matrix of `columns`, which must be distinct."""

    def to_dense(self, columns: Selector = ALL) -> Array:
        """Return the values (columns, rows): a new array for indices, possibly a view for a slice.

        This expands categories, so select a block of rows or a few columns first.
        """

    def multiply_coefficients(self, coefficients: Array) -> Array:
        """Return θᵀx (…, rows) for θ (…, k), as a new array."""

    def multiply_centered(self, coefficients: Array, means: Array) -> Array:
        """Return θᵀ(x − means) (…, rows) for θ (…, k) and `means` (k,)."""

    def multiply_transpose(self, residuals: Array) -> Array:
        """Return Σᵢ rᵢ·xᵢ (…, k) for r (…, rows), as a new array."""

    def estimate_transpose_product(self, residuals: Array) -> Array:
        """Return `multiply_transpose(residuals)`, in single precision if that is faster.

        The error is at most (rows + 2)·2⁻²⁴·Σ|r|·`max_magnitudes`.
        """

    def compute_gram(self, weights: Array) -> Array:
        """Return Σᵢ wᵢ·xᵢxᵢᵀ (B, k, k) for each non-negative w in `weights` (B, rows)."""

    def compute_gram_diagonal(self, weights: Array) -> Array:
        """Return Σᵢ wᵢ·xᵢ² (…, k) for w (…, rows)."""

    def compute_gram_summary(self, responses: Array, weights: Array | None) -> GramSummary:
        """Summarize the columns of X followed by those of `responses` (R, rows)."""

    def compute_column_moments(self, responses: Array, weights: Array | None) -> ColumnMoments:
        """Return the diagonal of `compute_gram_summary`, without any k × k array."""
