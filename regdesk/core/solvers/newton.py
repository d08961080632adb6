"""Newton's method for all splits together, with an active set if the penalty is not smooth.

The Hessians affect only the direction of a step, so they are shared between splits and reused from
one λ to the next while that is cheaper. For a quadratic loss they are exact, and one step suffices.
Where passes are long, recent steps correct the Hessians and converged splits drop out.
"""

from typing import NamedTuple

import numpy as np

from regdesk.common.progress import report_progress
from regdesk.core.arrays import Array, BoolArray
from regdesk.core.penalty import PenaltyWeights
from regdesk.core.solvers.active_set import minimize_l1_quadratic
from regdesk.core.solvers.coordinates import LossScales
from regdesk.core.solvers.hessians import HessianOperator
from regdesk.core.solvers.objectives import MixedPrecisionObjective
from regdesk.core.solvers.protocols import MinimizationResult, SmoothObjective, WarmStart
from regdesk.core.solvers.refresh_policies import Progress, Refresh, create_refresh_policy
from regdesk.core.solvers.secant_history import SecantHistory

MAX_STEP_HALVING_COUNT = 60
MODEL_REDUCTION = 1e-6  # of the KKT violation, in the quadratic model of another loss
# Relative to the Hessian's diagonal. Where the lasso's minimum is not unique, the gradient's
# rounding error over the damping is a step along the null direction, which must stay negligible.
DEFAULT_DAMPING, L1_DAMPING = 1e-12, 1e-8
# Steps are measured against the largest slope, clipped to these multiples of the scale of z.
MIN_COEFFICIENT_SCALE, MAX_COEFFICIENT_SCALE = 1e-5, 100.0
MIN_STEP_SIZE = 1e-100  # avoids dividing by a step of zero
DOUBLE_LOSS_PRECISION, SINGLE_LOSS_PRECISION = 1e-12, 1e-6  # relative
# Single precision is abandoned beyond any of these.
MAX_SINGLE_PRECISION_ERROR = 4e-7  # in b, relative to its size
MAX_SINGLE_PRECISION_CONDITION_NUMBER = 1e5
MAX_SINGLE_PRECISION_ITERATION_COUNT = 30


class NewtonIterate(NamedTuple):
    scaled_coefficients: Array  # (S, q)
    objective_value: Array  # (S,)
    gradient: Array  # (S, q), of the loss only


class NewtonMinimizer:
    def __init__(
        self,
        objective: SmoothObjective,
        penalty: PenaltyWeights,
        scales: LossScales,
        tolerance: float = 1e-7,
    ) -> None:
        self.objective, self.penalty, self.scales = objective, penalty, scales
        self.tolerance = tolerance
        traits, (split_count, size) = objective.traits, penalty.l1.shape
        self._is_smooth = penalty.is_smooth
        self._is_unpenalized = bool(penalty.unpenalized_mask.all())
        self._damping = DEFAULT_DAMPING if self._is_smooth or traits.is_quadratic else L1_DAMPING
        self._is_slope = np.arange(size) % (size // traits.output_count) > 0
        self._min_coefficient_scale = MIN_COEFFICIENT_SCALE * scales.predictor_scale
        self._max_coefficient_scale = MAX_COEFFICIENT_SCALE * scales.predictor_scale
        self._loss_rounding_error = 1e-14 * scales.loss_scale
        self._policy = create_refresh_policy(traits, split_count, tolerance)
        self._hessians: HessianOperator | None = None
        self._freezes_splits = self._policy.is_accelerated or scales.tolerance_factor.max() > 1
        self._last_refresh = Refresh.PER_SPLIT
        self._secants = SecantHistory(split_count, size)
        self._mixed_objective = (
            objective if isinstance(objective, MixedPrecisionObjective) else None
        )

    @property
    def condition_number(self) -> Array:
        assert self._hessians
        return self._hessians.condition_number

    def minimize_objective(self, lam: float, warm_start: WarmStart) -> MinimizationResult:
        b, gradient_point, gradient = warm_start
        if self.objective.traits.is_quadratic:
            if not self._hessians:
                self._refresh_hessians(b, Refresh.PER_SPLIT)
            return self._minimize_model(lam, b, self.objective.compute_loss_gradient(b).gradient)
        drift = self._measure_drift(b) if self._hessians and self._policy.is_accelerated else None
        if refresh := self._policy.start_lambda(drift):
            self._refresh_hessians(b, refresh)
        assert self._hessians
        previous_step_size = np.full(len(b), MIN_STEP_SIZE)
        if gradient_point is not None and gradient is not None:
            # A step on the extrapolated gradient needs no pass over the rows.
            if b is not gradient_point:
                gradient = gradient + self._hessians.multiply_vectors(b - gradient_point)
            b = self._minimize_corrected_model(lam, b, gradient).scaled_coefficients
            previous_step_size = self._measure_step(b - gradient_point, b)
        self._select_precision(lam, b)
        result = self._run_iterations(lam, self._evaluate_start(lam, b), previous_step_size)
        self._policy.finish_lambda()
        return result

    def _select_precision(self, lam: float, b: Array) -> None:
        """Use single precision if the objective offers it, and its error hardly moves b."""
        if not (objective := self._mixed_objective):
            return
        assert self._hessians
        is_active = (b != 0) | ~self.penalty.nonsmooth_mask
        ridge = lam * self.penalty.l2 + self._damping * self._hessians.diagonal + 1e-30
        error = self._hessians.solve_system(is_active, ridge, objective.rounding_error, b)
        is_accurate = (
            self._measure_step(error, b).max() < MAX_SINGLE_PRECISION_ERROR
            and self.condition_number.max() < MAX_SINGLE_PRECISION_CONDITION_NUMBER
        )
        if is_accurate:
            objective.is_single_precision = True
        else:
            self._use_double_precision(b)

    def _use_double_precision(self, b: Array) -> None:
        if self._mixed_objective and self._mixed_objective.is_single_precision:
            self._mixed_objective.is_single_precision = False
            self._refresh_hessians(b, self._last_refresh)

    def _evaluate_start(self, lam: float, b: Array) -> NewtonIterate:
        """Evaluate b, shrunk towards the initial fit if it is far worse than that.

        The objective only falls from here, which bounds every penalized coefficient.
        """
        origin = NewtonIterate(np.zeros(b.shape), 2 * self.scales.initial_loss, b)
        return self._run_line_search(lam, origin, b.copy())

    def _run_iterations(
        self, lam: float, point: NewtonIterate, previous_step_size: Array
    ) -> MinimizationResult:
        policy = self._policy
        is_diverging = np.zeros(len(previous_step_size), dtype=bool)
        is_frozen = is_diverging.copy()  # converged, and no longer worth a pass over the rows
        minimum = MinimizationResult(point.scaled_coefficients, point.gradient, is_frozen)
        for iteration in range(policy.max_iteration_count):
            b = point.scaled_coefficients
            if iteration == MAX_SINGLE_PRECISION_ITERATION_COUNT and self._mixed_objective:
                self._use_double_precision(b)
                point = self._evaluate_objective(lam, b)
            minimum = self._update_minimum(lam, point, minimum, is_frozen)
            step = minimum.scaled_coefficients - b
            step_size = self._measure_step(step, b)
            # A step that may be accepted unverified must include its own drift.
            drift = self._measure_drift(b + step if policy.is_accelerated else b)
            progress = Progress(iteration, step_size, previous_step_size, drift)
            is_accurate = policy.estimate_error(progress) <= self.tolerance
            converged = is_frozen | (minimum.converged & ~is_diverging & is_accurate)
            is_running = ~(converged | is_diverging)
            if (
                iteration
                and is_running.any()
                and (refresh := policy.select_refresh(progress, is_running))
            ):
                self._refresh_hessians(b, refresh)
                minimum = self._update_minimum(lam, point, minimum, is_frozen)
                step = minimum.scaled_coefficients - b
                step_size = self._measure_step(step, b)
                if refresh is Refresh.PER_SPLIT and self._is_unpenalized:
                    # Long steps that gain nothing: the minimum lies at infinity.
                    is_long = step_size > np.maximum(0.7 * previous_step_size, 1e-4)
                    is_flat = -np.vecdot(point.gradient, step) < 1e-12 * self.scales.loss_scale
                    is_diverging |= is_running & is_long & is_flat
                    is_running &= ~is_diverging
            if not is_running.any():
                break
            previous_gradient, previous_step_size = point.gradient, step_size
            if self._freezes_splits:
                is_frozen = converged
                step[is_frozen], previous_step_size[is_frozen] = 0, np.inf
            step[is_diverging] = 0
            point = self._run_line_search(lam, point, step)
            if policy.is_accelerated:
                self._secants.add_secant(step, point.gradient - previous_gradient)
        b = np.where(converged[:, None], minimum.scaled_coefficients, point.scaled_coefficients)
        return MinimizationResult(b, minimum.gradient, converged)

    def _measure_drift(self, b: Array) -> Array:
        drift = self.objective.compute_predictor_drift(b) / self.scales.predictor_scale
        if (
            self._mixed_objective and self._hessians
        ):  # their rounding slows convergence as drift does
            drift += 3 * self._mixed_objective.likelihood.gram_error * self.condition_number
        return drift

    def _update_minimum(
        self, lam: float, point: NewtonIterate, previous: MinimizationResult, is_frozen: BoolArray
    ) -> MinimizationResult:
        """Minimize the model at `point`. Frozen splits keep their `previous` minimum."""
        b, gradient, mask = point.scaled_coefficients, point.gradient, is_frozen[:, None]
        if not (self._freezes_splits and is_frozen.any()):
            return self._minimize_corrected_model(lam, b, gradient)
        frozen_b, frozen_gradient, _ = previous

        def restore_splits(b: Array, gradient: Array) -> tuple[Array, Array]:
            return np.where(mask, frozen_b, b), np.where(mask, frozen_gradient, gradient)

        # Starting at their minima leaves nothing to solve for them.
        b, gradient, converged = self._minimize_corrected_model(lam, *restore_splits(b, gradient))
        return MinimizationResult(*restore_splits(b, gradient), converged)

    def _minimize_corrected_model(
        self, lam: float, b: Array, gradient: Array
    ) -> MinimizationResult:
        """Minimize the model as corrected by recent steps, unless that would not descend."""
        assert self._hessians
        if not self._policy.is_accelerated:
            return self._minimize_model(lam, b, gradient)
        penalty = self.penalty.apply_lambda(lam)
        corrected = self._secants.correct_gradient(self._hessians, penalty, b, gradient)
        minimum = self._minimize_model(lam, b, corrected)
        if corrected is gradient:
            return minimum
        step = minimum.scaled_coefficients - b
        is_ascent = np.vecdot(penalty.compute_kkt_violation(b, gradient), step) > 0
        if not is_ascent.any():
            return minimum
        return self._minimize_model(lam, b, np.where(is_ascent[:, None], gradient, corrected))

    def _minimize_model(self, lam: float, b: Array, gradient: Array) -> MinimizationResult:
        """Minimize the penalized quadratic model of the loss around b."""
        assert self._hessians
        if not self._is_smooth:
            penalty, scale = self.penalty.apply_lambda(lam), self.scales.predictor_scale
            return minimize_l1_quadratic(
                self._hessians,
                b,
                gradient,
                penalty,
                scale,
                self._damping,
                0.0 if self.objective.traits.is_quadratic else MODEL_REDUCTION,
            )
        report_progress()
        l2, is_active = lam * self.penalty.l2, np.ones(b.shape, dtype=bool)
        ridge = l2 + self._damping * self._hessians.diagonal + 1e-30
        b = b - self._hessians.solve_system(is_active, ridge, gradient + l2 * b, np.zeros(b.shape))
        if (output_count := self.objective.traits.output_count) > 1:
            # Steps preserve the sum over the classes, so nothing else corrects its rounding error.
            by_class = b.reshape(len(b), output_count, -1)
            by_class -= by_class.mean(axis=1, keepdims=True)
        return MinimizationResult(b, -l2 * b, converged=is_active[:, 0])

    def _measure_step(self, step: Array, b: Array) -> Array:
        """Return the size (S,) of `step` relative to the largest slope of `b`."""
        scale = np.maximum(np.abs(b * self._is_slope).max(axis=1), self._min_coefficient_scale)
        scale = np.minimum(scale, self._max_coefficient_scale)
        if self._mixed_objective:
            # Tiny slopes do not make an intercept's rounding error matter.
            intercept_scale = np.maximum(scale, self.scales.predictor_scale)
            step = np.where(self._is_slope, step, step * (scale / intercept_scale)[:, None])
        return np.abs(step).max(axis=1) / (scale * self.scales.tolerance_factor) + MIN_STEP_SIZE

    def _evaluate_objective(self, lam: float, b: Array) -> NewtonIterate:
        loss, gradient = self.objective.compute_loss_gradient(b)
        return NewtonIterate(b, loss + lam * self.penalty.compute_value(b), gradient)

    def _run_line_search(self, lam: float, point: NewtonIterate, step: Array) -> NewtonIterate:
        """Halve each split's `step`, in place, until its objective does not rise."""
        is_single = self._mixed_objective and self._mixed_objective.is_single_precision
        precision = SINGLE_LOSS_PRECISION if is_single else DOUBLE_LOSS_PRECISION
        max_value = point.objective_value * (1 + precision) + self._loss_rounding_error
        for _ in range(MAX_STEP_HALVING_COUNT):
            trial = self._evaluate_objective(lam, point.scaled_coefficients + step)
            is_accepted = trial.objective_value <= max_value
            if is_accepted.all():
                break
            step[~is_accepted] /= 2
        return trial

    def _refresh_hessians(self, b: Array, refresh: Refresh) -> None:
        self._hessians, self._last_refresh = None, refresh  # frees their memory first
        self._hessians = self.objective.compute_hessians(b, refresh is Refresh.SHARED, self.penalty)
        self._secants.clear_secants()
