"""Every split's Hessian H, as an operator that multiplies and solves."""

from collections.abc import Callable
from functools import cache
from typing import Protocol

import numpy as np
from scipy.linalg import helmert

from regdesk.common.concurrency import map_parallel
from regdesk.core.arrays import ALL, Array, BoolArray, IndexArray
from regdesk.core.class_pair_hessians import assemble_hessian
from regdesk.core.penalty import PenaltyWeights
from regdesk.core.solvers.cholesky import IncrementalCholesky

MAX_BATCHED_TERM_COUNT = 40
MIN_SPARSE_PRODUCT_TERM_COUNT = 500


class HessianOperator(Protocol):
    @property
    def diagonal(self) -> Array:
        """(S, q)."""

    @property
    def condition_number(self) -> Array:
        """An estimate (S,) for the last system, scaled to unit diagonal; 0 before the first."""

    def multiply_vectors(self, vectors: Array) -> Array:
        """Return H·vectors (S, q)."""

    def solve_system(
        self, is_active: BoolArray, ridge: Array, right_side: Array, b: Array
    ) -> Array:
        """Return (H + diag(ridge))⁻¹·right_side on the active terms, and 0 elsewhere.

        All are (S, q). The current point `b` may determine the pivot order.
        """


class DenseHessian:
    def __init__(self, matrices: Array) -> None:
        self.matrices = matrices  # (S, q, q)
        self.diagonal = np.einsum("sii->si", matrices)
        self.condition_number = np.zeros(len(matrices))
        self._factors = [IncrementalCholesky(matrix) for matrix in matrices]
        self._factorized_ridge = np.full(matrices.shape[:2], np.nan)
        self._is_factorized = np.zeros(matrices.shape[:2], dtype=bool)
        # For a random v of the diagonal's scale, vᵀH⁻¹v estimates the trace of the scaled inverse.
        self._probes = np.sqrt(self.diagonal)[:, :, None] * _get_probe_vectors(matrices.shape[1])

    def multiply_vectors(self, vectors: Array) -> Array:
        return multiply_symmetric_matrices(self.matrices, vectors)

    def solve_system(
        self, is_active: BoolArray, ridge: Array, right_side: Array, b: Array
    ) -> Array:
        split_mask = np.logical_or.reduce(is_active, axis=1)
        self._update_factors(split_mask, is_active, ridge, np.abs(b))
        solution = np.zeros(right_side.shape)
        for split in split_mask.nonzero()[0].tolist():
            factor = self._factors[split]
            terms = factor.term_indices
            solution[split][terms] = factor.solve_system(right_side[split][terms])
        return solution

    def replace_rows(self, split: int, term_indices: IndexArray, rows: Array) -> None:
        """Overwrite `rows` (terms, q) of one split's matrix, and the same columns."""
        matrix = self.matrices[split]
        matrix[term_indices], matrix[:, term_indices] = rows, rows.T
        self._factorized_ridge[split][term_indices] = np.nan  # unequal to any ridge, hence stale

    def _update_factors(
        self, split_mask: BoolArray, is_active: BoolArray, ridge: Array, magnitudes: Array
    ) -> None:
        is_stale = (ridge != self._factorized_ridge) & self._is_factorized
        has_changed = split_mask & (is_stale | (is_active != self._is_factorized)).any(axis=1)
        if not has_changed.any():
            return

        def update_factor(split: int) -> None:
            factor = self._factors[split]
            factor.invalidate_terms(is_stale[split])
            factor.factorize_active_terms(is_active[split], ridge[split], magnitudes[split])
            solved_probes = factor.solve_lower_triangular(self._probes[split][factor.term_indices])
            self.condition_number[split] = np.vdot(solved_probes, solved_probes)

        term_count = np.count_nonzero(is_stale[-1] | (is_active[-1] & ~self._is_factorized[-1]))
        map_parallel(update_factor, has_changed.nonzero()[0].tolist(), term_count**3 / 3)
        self._factorized_ridge[has_changed] = ridge[has_changed]
        self._is_factorized[has_changed] = is_active[has_changed]


class BatchedInverseHessian(DenseHessian):
    """For few terms, one call that inverts all splits is faster than a factor for each."""

    def __init__(self, matrices: Array) -> None:
        super().__init__(matrices)
        self._inverses = np.zeros(matrices.shape)

    def solve_system(
        self, is_active: BoolArray, ridge: Array, right_side: Array, b: Array
    ) -> Array:
        ridge = np.where(is_active, ridge, np.inf)
        is_stale = (ridge != self._factorized_ridge).any(axis=1) & is_active.any(axis=1)
        if len(splits := is_stale.nonzero()[0]):
            self._factorized_ridge[splits] = ridge = ridge[splits]
            self._inverses[splits] = inverses = invert_regularized(self.matrices[splits], ridge)
            traces = np.einsum("sii,si->s", inverses, self.diagonal[splits])
            self.condition_number[splits] = np.abs(traces)
        return np.matvec(self._inverses, right_side * is_active)


class ContrastHessian:
    """Under a ridge penalty each term's coefficients sum to 0, which leaves C − 1 unknowns."""

    def __init__(self, reduced_hessian: DenseHessian, class_basis: Array) -> None:
        self._reduced_hessian, self._class_basis = reduced_hessian, class_basis
        self.condition_number = reduced_hessian.condition_number
        class_count, contrast_count = class_basis.shape
        diagonal = reduced_hessian.diagonal
        diagonal = diagonal.reshape(len(diagonal), contrast_count, -1).mean(axis=1)
        self.diagonal = np.tile(diagonal, class_count)

    def multiply_vectors(self, vectors: Array) -> Array:
        contrasts = _transform_outputs(self._class_basis.T, vectors)
        return _transform_outputs(
            self._class_basis, self._reduced_hessian.multiply_vectors(contrasts)
        )

    def solve_system(
        self, is_active: BoolArray, ridge: Array, right_side: Array, b: Array
    ) -> Array:
        right_side = _transform_outputs(self._class_basis.T, right_side)
        reduced = np.s_[:, : right_side.shape[1]]  # the operands are the same in every class
        contrasts = self._reduced_hessian.solve_system(
            is_active[reduced], ridge[reduced], right_side, b[reduced]
        )
        return _transform_outputs(self._class_basis, contrasts)


def create_dense_hessian(matrices: Array) -> DenseHessian:
    is_small = matrices.shape[1] <= MAX_BATCHED_TERM_COUNT
    return BatchedInverseHessian(matrices) if is_small else DenseHessian(matrices)


def build_hessian_operator(
    compute_pair_grams: Callable[[int], Array],
    output_count: int,
    penalty: PenaltyWeights,
    operation_count: float,
) -> HessianOperator:
    """`compute_pair_grams` maps a split to its class-pair Gram matrices, at `operation_count`."""
    uses_contrasts = output_count > 1 and penalty.is_smooth
    class_basis = helmert(output_count).T if uses_contrasts else np.eye(output_count)
    split_count, coefficient_count = penalty.l1.shape
    size = coefficient_count // output_count * class_basis.shape[1]
    matrices = np.empty((split_count, size, size))

    def assemble_split(split: int) -> None:
        matrices[split] = assemble_hessian(compute_pair_grams(split), class_basis)

    map_parallel(assemble_split, range(split_count), operation_count)
    if uses_contrasts:
        return ContrastHessian(create_dense_hessian(matrices), class_basis)
    add_sum_to_zero_curvature(matrices, output_count, penalty.unpenalized_mask)
    return create_dense_hessian(matrices)


def multiply_symmetric_matrices(matrices: Array, vectors: Array) -> Array:
    """Return `matrices` (S, q, q) times `vectors` (S, q), exploiting zeros if q is large."""
    if vectors.shape[1] <= MAX_BATCHED_TERM_COUNT:
        return np.matvec(matrices, vectors)
    if vectors.shape[1] < MIN_SPARSE_PRODUCT_TERM_COUNT:
        products = np.zeros(vectors.shape)
        for split in vectors.any(axis=1).nonzero()[0].tolist():
            np.dot(matrices[split], vectors[split], out=products[split])
        return products

    def multiply_split(split: int) -> Array:
        nonzero_indices = vectors[split].nonzero()[0]
        rows = nonzero_indices if 3 * len(nonzero_indices) < vectors.shape[1] else ALL
        return np.dot(vectors[split, rows], matrices[split, rows])

    return np.array(map_parallel(multiply_split, range(len(vectors)), 4 * matrices[0].size))


def invert_regularized(matrices: Array, ridge: Array) -> Array:
    """Return (matrices + diag(ridge))⁻¹, with zeros for the terms whose `ridge` is infinite."""
    is_active = ridge < np.inf
    entry_mask = is_active[..., None] & is_active[..., None, :]
    system = matrices * entry_mask
    np.einsum("...ii->...i", system)[...] += np.where(is_active, ridge, 1)
    inverses = 1 / system if ridge.shape[-1] == 1 else np.linalg.inv(system)
    # An inactive term's row and column are already zero, except for this diagonal entry.
    np.einsum("...ii->...i", inverses)[...] *= is_active
    return inverses


def add_sum_to_zero_curvature(
    matrices: Array, output_count: int, is_unpenalized: BoolArray
) -> None:
    """Remove the softmax's null directions from `matrices` (S, q, q), in place.

    Adding a constant to an unpenalized term in every class changes nothing. The gradient has no
    component in that direction, so curvature there keeps the coefficients summing to 0.
    """
    if output_count == 1:
        return
    column_count = matrices.shape[1] // output_count
    blocks = matrices.reshape(len(matrices), output_count, column_count, output_count, column_count)
    term_blocks = np.einsum("sajbj->sabj", blocks)
    traces = np.where(is_unpenalized[:, :column_count], np.einsum("saaj->sj", term_blocks), 0.0)
    term_blocks += (traces / output_count**2)[:, None, None]


def _transform_outputs(transform: Array, values: Array) -> Array:
    """Apply `transform` (a, b) to the output axis of `values` (S, b·k), giving (S, a·k)."""
    by_output = values.reshape(len(values), transform.shape[1], -1)
    return (transform @ by_output).reshape(len(values), -1)


@cache
def _get_probe_vectors(size: int) -> Array:
    return np.random.default_rng(0).normal(size=(size, 2)) / np.sqrt(2)
