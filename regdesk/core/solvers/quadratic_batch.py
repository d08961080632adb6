"""Many small quadratics with an L1 penalty, minimized from close starts.

This is the primal-dual active-set method: solve with the signs fixed, correct every wrong sign at
once, and repeat for the few problems that had one. Unlike `minimize_l1_quadratic` it may cycle.
"""

from typing import NamedTuple

import numpy as np

from regdesk.core.arrays import ALL, Array, BoolArray, IndexArray
from regdesk.core.penalty import PenaltyWeights
from regdesk.core.solvers.hessians import invert_regularized
from regdesk.core.solvers.newton import L1_DAMPING

MAX_SOLVE_COUNT = 8
ENTRY_MARGIN = 1e-9  # relative to a term's threshold; a tie stays inactive


class BatchSolution(NamedTuple):
    solutions: Array  # (problems, q)
    is_solved: BoolArray  # (problems,)


class QuadraticBatch:
    def __init__(
        self, hessians: Array, hessian_indices: IndexArray, penalty: PenaltyWeights
    ) -> None:
        """Each problem has one of `hessians` (…, q, q). The `penalty` (problems, q) includes λ."""
        hessians, self._hessian_indices = hessians[hessian_indices], hessian_indices
        self.hessians, self.penalty = hessians, penalty
        self._diagonal = np.einsum("sii->si", hessians)
        self._ridge = penalty.l2 + L1_DAMPING * self._diagonal + 1e-30
        self._inverses = np.empty(hessians.shape)
        self._is_inverted = np.zeros(penalty.l1.shape, dtype=bool)  # the inverses' active sets

    def compute_condition_numbers(self) -> Array:
        return np.abs(np.einsum("sii,si->s", self._inverses, self._diagonal))

    def minimize_models(self, indices: IndexArray, b: Array, gradient: Array) -> BatchSolution:
        """Minimize the problems at ascending `indices`, whose losses have `gradient` at b."""
        result = BatchSolution(np.empty(b.shape), np.zeros(len(b), dtype=bool))
        pending, crosses_zero = np.arange(len(b)), np.zeros(b.shape, dtype=bool)
        for _ in range(MAX_SOLVE_COUNT):
            selector = ALL if len(indices) == len(self.hessians) else indices
            hessians, l2, l1 = (values[selector] for values in (self.hessians, *self.penalty))
            # A term that has just left stays out until the others have adapted.
            is_entering = (np.abs(gradient) > l1 * (1 + ENTRY_MARGIN)) & ~crosses_zero
            signs = np.sign(np.where(b, b, -gradient * is_entering))
            is_active = (signs != 0) | (l1 == 0)
            self._update_inverses(indices, is_active)
            step = -np.matvec(self._inverses[selector], gradient + l2 * b + l1 * signs)
            crosses_zero = (b + step) * signs * l1 < 0
            step = np.where(crosses_zero, -b, step)
            b, gradient = b + step, gradient + np.matvec(hessians, step)
            is_violated = ~is_active & (np.abs(gradient) > l1 * (1 + ENTRY_MARGIN))
            is_pending = (crosses_zero | is_violated).any(axis=1)
            result.solutions[pending], result.is_solved[pending] = b, ~is_pending
            if not is_pending.any():
                break
            pending, indices = pending[is_pending], indices[is_pending]
            b, gradient, crosses_zero = (
                b[is_pending],
                gradient[is_pending],
                crosses_zero[is_pending],
            )
        return result

    def _update_inverses(self, indices: IndexArray, is_active: BoolArray) -> None:
        is_stale = (is_active != self._is_inverted[indices]).any(axis=1)
        if len(indices := indices[is_stale]):
            self._is_inverted[indices] = is_active = is_active[is_stale]
            ridge = np.where(is_active, self._ridge[indices], np.inf)
            # Consecutive problems often have the same system.
            is_new = np.diff(self._hessian_indices[indices], prepend=-1) != 0
            is_new[1:] |= (ridge[1:] != ridge[:-1]).any(axis=1)
            inverses = invert_regularized(self.hessians[indices[is_new]], ridge[is_new])
            self._inverses[indices] = inverses[is_new.cumsum() - 1]
