"""Minimizes a quadratic model plus the penalty, by conjugate gradients on an active set.

Each round solves for the non-zero and the entering coefficients with their signs fixed, and sets
those that change sign to zero. Without an L1 penalty, one round is enough.
"""

from typing import NamedTuple

import numpy as np

from regdesk.common.progress import report_progress
from regdesk.core.arrays import Array, BoolArray
from regdesk.core.penalty import PenaltyWeights
from regdesk.core.sparse.hessians import SparseHessian
from regdesk.core.sparse.preconditioner import Preconditioner

MAX_ROUND_COUNT = 200
MAX_ITERATION_COUNT = 2000
MAX_L1_ITERATION_COUNT = 100  # of one round
MIN_RAISED_DAMPING, MAX_RAISED_DAMPING, DAMPING_FACTOR = 1e-5, 1.0, 10.0
MAX_UNDAMPED_SEARCH_COUNT = 3
MAX_NOISE_RATIO = 300  # of a step that no longer shrinks, to the permitted error
UNSETTLED_ERROR_REDUCTION = 0.05  # sought by a round whose active set is still changing
MAX_ERROR_AMPLIFICATION = 1e3


class Accuracy(NamedTuple):
    """Iteration stops at an error max |weights·Δx| under `absolute`, or `relative` to the step."""

    weights: Array
    absolute: float
    relative: float = 0.0

    def measure_change(self, change: Array) -> float:
        return float(np.abs(change * self.weights).max())

    def compute_max_error(self, step: Array) -> float:
        return max(self.absolute, self.relative * self.measure_change(step))


class ModelMinimum(NamedTuple):
    point: Array
    gradient: Array  # of the model, without the penalty
    converged: bool


class _Step(NamedTuple):
    change: Array
    product: Array  # H·change
    has_crossed: BoolArray  # the terms whose sign the full step changes
    is_accurate: bool


class QuadraticModel:
    def __init__(
        self,
        hessian: SparseHessian,
        penalty: PenaltyWeights,
        is_free: BoolArray,
        min_dampings: Array | float,
        amplification: float = 1.0,
    ) -> None:
        """`penalty` includes λ, and coefficients outside `is_free` stay at zero.

        `min_dampings`, relative to the Hessian's diagonal, bound the steps along which the minimum
        is not unique. `amplification` is carried over from a similar model.
        """
        self._hessian, self._penalty = hessian, penalty
        self._is_free, self._min_dampings = is_free, min_dampings
        self._is_smooth, self._has_kink = penalty.is_smooth, penalty.nonsmooth_mask
        self._factorized: tuple[BoolArray, float, Preconditioner] | None = None
        # How far M⁻¹·residual can understate the error: 1/(the least eigenvalue of M⁻¹H so far).
        self.amplification = amplification

    def minimize_objective(self, x: Array, gradient: Array, accuracy: Accuracy) -> ModelMinimum:
        """Minimize the model that has `gradient` at `x`."""
        if not self._is_smooth:
            return self._run_active_set_rounds(x, gradient, accuracy)
        step = self._solve_active_set(x, gradient, self._is_free, 0.0, accuracy)
        return ModelMinimum(x + step.change, gradient + step.product, step.is_accurate)

    def _run_active_set_rounds(self, x: Array, gradient: Array, accuracy: Accuracy) -> ModelMinimum:
        start, damping, search_count, previous_size = x, 0.0, 0, np.inf
        previous_active = self._is_free
        is_blocked = np.zeros(len(x), dtype=bool)  # terms that may not enter before a full step
        for _ in range(MAX_ROUND_COUNT):
            violations = (np.abs(gradient) - self._penalty.l1) * (self._has_kink & (x == 0))
            is_entering = (violations > 0) & ~is_blocked
            is_active = self._is_free & ((x != 0) | is_entering | ~self._has_kink)
            max_error = accuracy.compute_max_error(x - start)
            step = self._solve_active_set(
                x, gradient, is_active, damping, accuracy._replace(absolute=max_error)
            )
            size = accuracy.measure_change(step.change)
            # Where the minimum is not unique, rounding errors cause tiny steps that never shrink.
            is_settled = step.is_accurate and not step.has_crossed.any() and not damping
            is_noise = (
                is_settled
                and np.array_equal(is_active, previous_active)
                and previous_size / 2 < size < MAX_NOISE_RATIO * max_error
            )
            previous_size, previous_active = size if is_settled else np.inf, is_active
            if is_noise or (step.is_accurate and size == 0):
                is_violated = violations * accuracy.weights > max_error * self._hessian.diagonal
                if (is_violated & is_blocked).any():
                    is_blocked[:], damping = False, MAX_RAISED_DAMPING
                elif damping:
                    damping = 0.0
                else:
                    return ModelMinimum(x, gradient, True)
                previous_size = np.inf
                continue
            if projected := self._project_step(x, gradient, step):
                step, damping = projected, damping / DAMPING_FACTOR
                damping = damping if damping >= MIN_RAISED_DAMPING else 0.0
                is_blocked &= step.has_crossed.any()
            elif (step.has_crossed & is_entering).any():
                is_blocked |= step.has_crossed & is_entering
                continue
            else:
                # A line search removes one term. With more damping, projections remove many.
                step, search_count = self._search_line(x, gradient, step), search_count + 1
                is_blocked |= step.has_crossed & (x + step.change == 0)
                if search_count > MAX_UNDAMPED_SEARCH_COUNT:
                    damping = max(damping, MIN_RAISED_DAMPING) * DAMPING_FACTOR
            x, gradient = x + step.change, gradient + step.product
        return ModelMinimum(x, gradient, False)

    def _solve_active_set(
        self, x: Array, gradient: Array, is_active: BoolArray, damping: float, accuracy: Accuracy
    ) -> _Step:
        """Run preconditioned conjugate gradients for the step on `is_active`, with fixed signs."""
        (l2, l1), signs = self._penalty, np.sign(np.where(x, x, -gradient)) * self._has_kink
        residual = -(gradient + l2 * x + l1 * signs) * is_active
        ridge = l2 + np.maximum(self._min_dampings, damping) * self._hessian.diagonal + 1e-100
        precondition = self._get_preconditioner(ridge, is_active, damping)
        change, total_product = np.zeros(len(x)), np.zeros(len(x))
        direction = precondition(residual)
        first_error, max_error = (
            accuracy.measure_change(direction),
            accuracy.compute_max_error(direction),
        )
        energy, is_accurate = residual @ direction, first_error * self.amplification <= max_error
        direction_norm = 1.0  # directionᵀ·M·direction / energy
        max_count = MAX_ITERATION_COUNT if self._is_smooth else MAX_L1_ITERATION_COUNT
        for _ in range(0 if is_accurate and not self._is_smooth else max_count):
            report_progress()
            product = self._hessian.multiply_vector(direction)
            penalized_product = (product + ridge * direction) * is_active
            if not (energy > 0 and (curvature := direction @ penalized_product) > 0):
                break
            length = energy / curvature
            inverse_quotient = min(length * direction_norm, MAX_ERROR_AMPLIFICATION)
            self.amplification = max(self.amplification, inverse_quotient)
            change += length * direction
            total_product += length * product
            residual -= length * penalized_product
            preconditioned = precondition(residual)
            error = accuracy.measure_change(preconditioned) * self.amplification
            if is_accurate := error <= max_error:
                break
            if (
                error <= UNSETTLED_ERROR_REDUCTION * first_error
                and ((x + change) * signs < 0).any()
            ):
                break
            previous_energy, energy = energy, residual @ preconditioned
            direction = preconditioned + (energy / previous_energy) * direction
            direction_norm = 1 + (energy / previous_energy) * direction_norm
        return _Step(change, total_product, (x + change) * signs < 0, is_accurate)

    def _get_preconditioner(
        self, ridge: Array, is_active: BoolArray, damping: float
    ) -> Preconditioner:
        cached = self._factorized
        if not (cached and cached[1] == damping and np.array_equal(cached[0], is_active)):
            preconditioner = self._hessian.build_preconditioner(ridge, is_active)
            cached = self._factorized = is_active, damping, preconditioner
        return cached[2]

    def _project_step(self, x: Array, gradient: Array, step: _Step) -> _Step | None:
        """Stop at zero the terms that change sign. Return None if the objective would not fall."""
        if not step.has_crossed.any():
            return step
        (l2, l1), change = self._penalty, np.where(step.has_crossed, -x, step.change)
        product = self._hessian.multiply_vector(change)
        smooth_change = change @ (gradient + product / 2 + l2 * (x + change / 2))
        is_descent = smooth_change + l1 @ (np.abs(x + change) - np.abs(x)) < 0
        return step._replace(change=change, product=product) if is_descent else None

    def _search_line(self, x: Array, gradient: Array, step: _Step) -> _Step:
        """Return the fraction of `step` that minimizes the objective."""
        (l2, l1), direction, product = self._penalty, step.change, step.product
        slope = direction @ (gradient + l2 * x + l1 * np.sign(np.where(x, x, direction)))
        curvature = max(direction @ (product + l2 * direction), 1e-300)
        kinks = np.flatnonzero((x * direction < 0) & self._has_kink)
        kinks = kinks[np.argsort(-x[kinks] / direction[kinks])]
        kink_lengths = -x[kinks] / direction[kinks]
        # The slope rises at each kink. The minimum is in the first segment that ends uphill.
        slopes = slope + np.append(0, np.cumsum(2 * l1[kinks] * np.abs(direction[kinks])))
        segment = np.searchsorted(slopes[:-1] + curvature * kink_lengths, 0)
        segment_start = kink_lengths[segment - 1] if segment else 0.0
        length = max(segment_start, min(-slopes[segment] / curvature, 1.0))
        change, at_kink = length * direction, kinks[kink_lengths == length]
        change[at_kink] = -x[at_kink]
        return step._replace(change=change, product=length * product)
