"""Anderson acceleration: recent steps correct a stale or approximate Hessian.

Each step s and the change y in the gradient across it give the true product H·s. So the gradient is
known on the whole span of the steps, and a model is best expanded around the minimum in that span.
For a quadratic loss this takes the iterates of preconditioned conjugate gradients.
"""

import numpy as np

from regdesk.core.arrays import Array, compute_safe_reciprocal
from regdesk.core.penalty import PenaltyWeights
from regdesk.core.solvers.hessians import HessianOperator

SECANT_COUNT = 8
SECANT_DAMPING = 1e-3  # relative to each step's curvature; nearly parallel steps magnify errors


class SecantHistory:
    def __init__(self, split_count: int, size: int) -> None:
        self._steps = np.zeros((split_count, SECANT_COUNT, size))  # a ring buffer
        self._gradient_changes = np.zeros(self._steps.shape)
        self._count = 0

    def clear_secants(self) -> None:
        self._count = 0

    def add_secant(self, step: Array, gradient_change: Array) -> None:
        index = self._count % SECANT_COUNT
        self._steps[:, index], self._gradient_changes[:, index] = step, gradient_change
        self._count += 1

    def correct_gradient(
        self, hessians: HessianOperator, penalty: PenaltyWeights, b: Array, gradient: Array
    ) -> Array:
        """Return the gradient (S, q) at b of the model that is exact at the span's minimum."""
        if not self._count:
            return gradient
        steps, changes = self._steps[:, : self._count], self._gradient_changes[:, : self._count]
        curvatures = steps @ (changes + penalty.l2[:, None] * steps).mT
        diagonal = np.einsum("sii->si", curvatures)
        scales = compute_safe_reciprocal(np.sqrt(np.maximum(diagonal, 0)))
        curvatures *= scales[:, None]
        curvatures *= scales[:, :, None]
        diagonal[...] = 1 + SECANT_DAMPING
        slopes = scales * np.matvec(steps, penalty.compute_kkt_violation(b, gradient))
        weights = -scales * np.linalg.solve(curvatures, slopes[..., None])[..., 0]
        model_change = hessians.multiply_vectors(np.vecmat(weights, steps))
        return gradient + np.vecmat(weights, changes) - model_change
