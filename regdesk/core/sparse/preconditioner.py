"""An approximate inverse of XᵀWX + diag(ridge), exact if the tail has a single block.

Eliminating the head leaves a system in the tail, of which the blocks on the diagonal are kept.
With A for the head's matrix and Kᵍ for that of the head and block g, that gives

    M⁻¹ = Σ (Kᵍ)⁻¹ − (G − 1)·A⁻¹

Each Kᵍ is an arrowhead matrix, solved by a Schur complement of the size of the head. So M is exact
along the directions that only λ determines, such as a category's levels against the intercept.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrs
lazy from scipy import sparse
lazy from scipy.sparse.linalg import splu

from regdesk.core.arrays import Array, BoolArray
from regdesk.core.sparse.layout import GramParts, TailBlock

# Relative to the diagonal. The first exceeds the rounding error of a Schur complement.
RELATIVE_JITTERS = 1e-12, 1e-10, 1e-8, 1e-5, 1e-2, 1e2
MAX_UPDATED_LEVEL_FRACTION = 0.25

type Preconditioner = Callable[[Array], Array]


class _Elimination(NamedTuple):
    """A tail block D, eliminated from the head through their border B."""

    inverse_diagonal: Array  # 0 for the inactive levels
    solve_levels: Callable[[Array], Array]  # applies D⁻¹ to (…, k)
    head_update: Array  # B·D⁻¹·Bᵀ


class ArrowheadFactorizer:
    """Builds the preconditioners of one Gram matrix, reusing the last where few levels changed."""

    def __init__(self, gram: GramParts, blocks: list[TailBlock]) -> None:
        self._gram, self._blocks = gram, blocks
        r = len(gram.head_rows)
        self._columns = [slice(r + b.positions.start, r + b.positions.stop) for b in blocks]
        self._borders = [np.ascontiguousarray(gram.head_rows[:, part]) for part in self._columns]
        self._eliminations: dict[int, _Elimination] = {}

    def build_preconditioner(self, ridge: Array, is_active: BoolArray) -> Preconditioner:
        """The preconditioner works on the coefficients of `is_active` (q,), and 0 elsewhere."""
        r = len(self._gram.head_rows)
        diagonal = (self._gram.diagonal + ridge) * (1 + RELATIVE_JITTERS[0])
        inverse_diagonal = np.divide(1, diagonal, out=np.zeros(len(ridge)), where=is_active)
        for index, columns in enumerate(self._columns):
            self._eliminations[index] = self._eliminate_block(index, inverse_diagonal[columns])
        eliminations, is_head_active = list(self._eliminations.values()), is_active[:r]
        heads = np.empty((len(eliminations) + 1, r, r))
        heads[:] = self._gram.head_rows[:, :r]
        heads.reshape(len(heads), -1)[:, :: r + 1] = diagonal[:r]
        for head, elimination in zip(heads[1:], eliminations, strict=True):
            head -= elimination.head_update
        if not is_head_active.all():
            heads = np.where(np.outer(is_head_active, is_head_active), heads, np.eye(r))
        head_factor, *factors = _factorize_with_jitter(heads, diagonal[:r]).mT
        blocks = list(zip(self._columns, self._borders, eliminations, factors, strict=True))

        def solve_system(right_side: Array) -> Array:
            head_side, solution = right_side[:r], np.empty(len(right_side))
            head_sum = (1 - len(blocks)) * dpotrs(head_factor, head_side * is_head_active)[0]
            for columns, border, (_, solve_levels, _), factor in blocks:
                level_side = right_side[columns]
                reduced_side = head_side - np.dot(border, solve_levels(level_side))
                head = dpotrs(factor, reduced_side * is_head_active)[0]
                solution[columns] = solve_levels(level_side - np.dot(head, border))
                head_sum += head
            solution[:r] = head_sum
            return solution

        return solve_system

    def _eliminate_block(self, index: int, inverse: Array) -> _Elimination:
        (positions, is_diagonal), border = self._blocks[index], self._borders[index]
        if previous := self._eliminations.get(index):
            changed = np.flatnonzero(inverse != previous.inverse_diagonal)
            if not len(changed):
                return previous
            if is_diagonal and len(changed) < MAX_UPDATED_LEVEL_FRACTION * len(inverse):
                rows, differences = (
                    border[:, changed],
                    (inverse - previous.inverse_diagonal)[changed],
                )
                update = previous.head_update + np.dot(rows * differences, rows.T)
                return _Elimination(inverse, partial(np.multiply, inverse), update)
        if is_diagonal:
            scaled = border * np.sqrt(inverse)
            return _Elimination(inverse, partial(np.multiply, inverse), np.dot(scaled, scaled.T))
        solve_levels = _factorize_nested_levels(
            self._gram.tail_upper[positions, positions], inverse
        )
        return _Elimination(inverse, solve_levels, np.dot(solve_levels(border), border.T))


def _factorize_with_jitter(matrices: Array, diagonal_scale: Array) -> Array:
    """Return lower Cholesky factors, with larger diagonals if rounding has made one indefinite."""
    for jitter in RELATIVE_JITTERS[1:]:
        try:
            return np.linalg.cholesky(matrices)
        except np.linalg.LinAlgError:
            matrices = matrices + np.diag(jitter * diagonal_scale)
    return np.linalg.cholesky(matrices)


def _factorize_nested_levels(
    upper: sparse.csr_array, inverse_diagonal: Array
) -> Callable[[Array], Array]:
    """Return a solver for right sides (…, k). Nested categories have a factor without fill-in."""
    active = np.flatnonzero(inverse_diagonal)
    upper = upper[active][:, active]
    matrix = (upper + upper.T + sparse.diags_array(1 / inverse_diagonal[active])).tocsc()
    options = {"SymmetricMode": True}
    factor = splu(matrix, "MMD_AT_PLUS_A", 0, relax=1, panel_size=1, options=options)

    def solve_levels(right_side: Array) -> Array:
        solution = np.zeros(right_side.shape)
        solution[..., active] = factor.solve(right_side[..., active].T).T
        return solution

    return solve_levels
