"""An approximate softmax Hessian whose size and cost are linear in the number of classes.

It keeps each class's own k × k block B_c. The classes are coupled only by the softmax's invariance
to a common shift t of their coefficients:

    vᵀMv = min over t of Σ_c (v_c − t)ᵀ·B_c·(v_c − t)

So M is block-diagonal minus a matrix of rank k, and has the true Hessian's null space.
"""

from collections.abc import Callable

import numpy as np

from regdesk.common.concurrency import map_parallel
from regdesk.core.arrays import Array, BoolArray, IndexArray
from regdesk.core.class_pair_hessians import compute_class_block_scales
from regdesk.core.penalty import PenaltyWeights
from regdesk.core.solvers.hessians import (
    HessianOperator,
    build_hessian_operator,
    invert_regularized,
)
from regdesk.core.solvers.protocols import ObjectiveTraits

SHIFT_DAMPING = 1e-13  # relative to the diagonal; keeps the shift unique among collinear terms


class ClassBlockHessian:
    """Implements `HessianOperator`."""

    def __init__(self, blocks: Array, is_unpenalized: BoolArray) -> None:
        """`blocks` (S, C, k, k) are the true Hessian's diagonal blocks, and are overwritten."""
        self._class_scales = compute_class_block_scales(blocks)
        blocks *= self._class_scales[:, :, None, None]
        self._blocks, self._shape = blocks, blocks.shape[:3]
        self._is_unpenalized = is_unpenalized.reshape(self._shape)[:, 0]
        self.condition_number = np.zeros(len(blocks))
        self._factorized_ridge = np.full(self._shape, np.nan)
        self._inverses = np.zeros(blocks.shape)
        self._shift_blocks = np.zeros(blocks.shape)  # each class's Schur complement for t
        self._shift_inverse = np.zeros(blocks[:, 0].shape)
        self._total_inverse: Array | None = None

    @property
    def diagonal(self) -> Array:
        return np.einsum("scii->sci", self._blocks).reshape(len(self._blocks), -1)

    def multiply_vectors(self, vectors: Array) -> Array:
        if self._total_inverse is None:
            total = self._blocks.sum(axis=1)
            self._total_inverse = invert_regularized(total, self._compute_shift_damping())
        by_class = vectors.reshape(self._shape)
        shift = np.matvec(self._total_inverse, self._sum_block_products(by_class))
        return np.matvec(self._blocks, by_class - shift[:, None]).reshape(vectors.shape)

    def solve_system(
        self, is_active: BoolArray, ridge: Array, right_side: Array, b: Array
    ) -> Array:
        self._update_inverses(is_active.reshape(self._shape), ridge.reshape(self._shape))
        solution = np.matvec(self._inverses, (right_side * is_active).reshape(self._shape))
        shift = np.matvec(self._shift_inverse, self._sum_block_products(solution))
        solution += np.matvec(self._inverses, np.matvec(self._blocks, shift[:, None]))
        # An unpenalized term's shift is arbitrary. Its coefficients keep summing to zero.
        solution -= solution.mean(axis=1, keepdims=True) * self._is_unpenalized[:, None]
        return solution.reshape(right_side.shape) * is_active

    def replace_block_rows(self, split: int, indices: IndexArray, rows: Array) -> None:
        """Overwrite `rows` (C, indices, k) of one split's blocks, and the same columns."""
        blocks, rows = self._blocks[split], rows * self._class_scales[split, :, None, None]
        blocks[:, indices], blocks[:, :, indices] = rows, rows.mT
        self._factorized_ridge[split] = np.nan  # unequal to any ridge, hence stale
        self._is_unpenalized = self._is_unpenalized.copy()
        self._is_unpenalized[split, indices] = False
        self._total_inverse = None

    def _sum_block_products(self, by_class: Array) -> Array:
        """Return Σ_c B_c·v_c (S, k) for v (S, C, k)."""
        split_count, _, size = self._shape
        return np.vecmat(
            by_class.reshape(split_count, -1), self._blocks.reshape(split_count, -1, size)
        )

    def _compute_shift_damping(self) -> Array:
        return SHIFT_DAMPING * np.einsum("scii->si", self._blocks) + 1e-30

    def _update_inverses(self, is_active: BoolArray, ridge: Array) -> None:
        ridge = np.where(is_active, ridge, np.inf)
        is_stale = (ridge != self._factorized_ridge).any(axis=2)
        is_stale &= is_active.any(axis=(1, 2))[:, None]
        if not is_stale.any():
            return
        self._factorized_ridge[is_stale] = ridge = ridge[is_stale]
        blocks = self._blocks[is_stale]
        self._inverses[is_stale] = inverses = invert_regularized(blocks, ridge)
        # B − B·A⁻¹·B cancels under a weak ridge. In an active column it equals B·A⁻¹·ridge.
        products, is_active = blocks @ inverses, is_active[is_stale][:, None]
        active_columns = products * np.where(is_active, ridge[:, None], 0.0)
        inactive_columns = np.where(is_active.mT, active_columns.mT, blocks - products @ blocks)
        self._shift_blocks[is_stale] = np.where(is_active, active_columns, inactive_columns)
        damping = self._compute_shift_damping()
        damping[self._is_unpenalized] /= SHIFT_DAMPING
        self._shift_inverse = invert_regularized(
            np.einsum("scij->sij", self._shift_blocks), damping
        )
        traces = np.einsum("scii,scii->sc", self._inverses, self._blocks)
        self.condition_number = np.abs(traces).max(axis=1)


def build_hessians(
    compute_grams: Callable[[int], Array],
    traits: ObjectiveTraits,
    penalty: PenaltyWeights,
    operation_count: float,
) -> HessianOperator:
    """`compute_grams` maps a split to a matrix for each pair of classes, or for each class."""
    if traits.has_exact_hessians:
        return build_hessian_operator(compute_grams, traits.output_count, penalty, operation_count)
    blocks = map_parallel(compute_grams, range(len(penalty.l1)), operation_count)
    return ClassBlockHessian(np.array(blocks), penalty.unpenalized_mask)
