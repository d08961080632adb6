"""When Newton's method computes new Hessians, and how much error each of its steps leaves.

Drift is the largest change in a row's z since the Hessians were computed, in units of its scale.
Where z has moved by D, the true curvature may be e⁻ᴰ of the Hessian's, and a step too short by that
factor. Fast convergence elsewhere can mask this in a term that few rows have, such as a rare level.
"""

from enum import Enum, auto
from typing import NamedTuple, Protocol

import numpy as np

from regdesk.core.arrays import Array, BoolArray
from regdesk.core.solvers.protocols import ObjectiveTraits

MIN_ACCELERATED_ITERATION_TIME = 2e6  # nanoseconds
MAX_CHEAP_REFRESH_COST = 1.25  # in iterations
FRESH_HESSIAN_RATE = 2e-4
MAX_APPROXIMATE_HESSIAN_DRIFT = 1.0
MAX_APPROXIMATE_RATE = 0.97
# The tolerance is a tenth of the required accuracy. A linear rate needs less margin.
LINEAR_ERROR_WEIGHT = 0.4


class Refresh(Enum):
    SHARED = auto()  # every split takes its curvature from the last split's b
    PER_SPLIT = auto()


class Progress(NamedTuple):
    """The state of one iteration. Each array is (S,), and steps are relative to the size of b."""

    iteration: int
    step_size: Array
    previous_step_size: Array  # infinite for a split that has stopped
    drift: Array


class RefreshPolicy(Protocol):
    max_iteration_count: int
    is_accelerated: bool  # whether an iteration costs far more than a secant correction

    def start_lambda(self, drift: Array | None) -> Refresh | None:
        """Return the Hessians to compute first. `drift` is None without any, or acceleration."""

    def estimate_error(self, progress: Progress) -> Array:
        """Return the relative error (S,) that remains after the step."""

    def select_refresh(self, progress: Progress, is_running: BoolArray) -> Refresh | None:
        """Return the Hessians to compute before taking the step of the last `estimate_error`."""

    def finish_lambda(self) -> None: ...


def create_refresh_policy(
    traits: ObjectiveTraits, split_count: int, tolerance: float
) -> RefreshPolicy:
    if traits.has_exact_hessians:
        return ExactHessianPolicy(traits, split_count, tolerance)
    return ApproximateHessianPolicy(split_count)


class ExactHessianPolicy:
    """New Hessians restore quadratic convergence, so they are bought when that is cheaper."""

    max_iteration_count = 200

    def __init__(self, traits: ObjectiveTraits, split_count: int, tolerance: float) -> None:
        self._tolerance = tolerance
        # These are rough nanoseconds: only their ratios matter, and only for speed.
        row_count, output_count, k = (
            traits.row_count,
            traits.output_count,
            traits.dense_column_count,
        )
        q, pair_count = output_count * k, max(1, output_count * (output_count - 1) / 2)
        iteration_time = 2e5 + split_count * (row_count * output_count * (k / 12 + 4) + q**2 / 2)
        gram_time = row_count * pair_count * (k**2 / 55 + k)
        factorization_time = 1e5 + split_count * (q**3 / 100 + 5 * q**2)
        self.is_accelerated = iteration_time > MIN_ACCELERATED_ITERATION_TIME
        self._refresh_costs = {  # in iterations
            Refresh.SHARED: (gram_time + factorization_time) / iteration_time,
            Refresh.PER_SPLIT: (split_count * gram_time + factorization_time) / iteration_time,
        }
        self._default_refresh = Refresh.SHARED if traits.can_share_hessians else Refresh.PER_SPLIT
        self._first_step_size = 0.0  # of a typical split, at the last λ
        self._is_stale = self._is_first_lambda = True
        self._is_refreshed = False  # at this λ
        # Since the last refresh: the worst convergence rate, the cost in iterations, and λ solved.
        self._worst_rate, self._cost, self._lambda_count = np.zeros(split_count), 0.0, 0

    @property
    def _has_cheap_refresh(self) -> bool:
        return (
            self.is_accelerated
            and self._refresh_costs[self._default_refresh] < MAX_CHEAP_REFRESH_COST
        )

    def start_lambda(self, drift: Array | None) -> Refresh | None:
        self._is_refreshed = False
        if drift is not None and self._has_cheap_refresh:
            # New Hessians cost about one pass, and save a second one for every split.
            self._is_stale = bool(
                self._first_step_size * _compute_drift_error(drift).max() > self._tolerance
            )
        refresh = self._record_refresh(self._default_refresh) if self._is_stale else None
        self._previous_cost = self._cost
        return refresh

    def estimate_error(self, progress: Progress) -> Array:
        iteration, step_size, previous_step_size, drift = progress
        self._cost += 1
        self._rate = rate = np.maximum(step_size / previous_step_size, self._worst_rate)
        if iteration:
            self._worst_rate = np.where(step_size > self._tolerance, rate, self._worst_rate)
        elif self._has_cheap_refresh:
            self._first_step_size = float(np.median(step_size))
            if self._is_refreshed:
                # Convergence is quadratic: only the drift and rounding limit the rate.
                self._rate = rate = np.minimum(rate, FRESH_HESSIAN_RATE)
        self._error = step_size * np.maximum(np.minimum(1, 3 * rate), _compute_drift_error(drift))
        return self._error

    def select_refresh(self, progress: Progress, is_running: BoolArray) -> Refresh | None:
        refresh = Refresh.PER_SPLIT if self._is_refreshed else self._default_refresh
        rate, error = self._rate[is_running], self._error[is_running]
        if rate.max() <= 0.5:
            remaining_iterations = np.log(self._tolerance / error) / np.log(rate)
            if remaining_iterations.max() <= 1.5 + self._refresh_costs[refresh]:
                return None
        if not self._is_first_lambda:
            # Splits that once needed separate Hessians only grow further apart as λ falls.
            self._default_refresh = refresh
        return self._record_refresh(refresh)

    def finish_lambda(self) -> None:
        self._lambda_count += 1
        self._is_first_lambda = False
        # A refresh pays once a λ costs more than the mean since the last refresh, that included.
        mean_cost = self._cost / self._lambda_count
        self._is_stale = self._lambda_count > 1 and self._cost - self._previous_cost > mean_cost

    def _record_refresh(self, refresh: Refresh) -> Refresh:
        self._cost, self._lambda_count = self._refresh_costs[refresh], 0
        self._worst_rate = np.zeros(len(self._worst_rate))
        self._is_stale, self._is_refreshed = False, True
        return refresh


class ApproximateHessianPolicy:
    """Convergence is linear even with new Hessians, so only drift justifies their cost."""

    max_iteration_count = 2000
    is_accelerated = True

    def __init__(self, split_count: int) -> None:
        self._rate = np.full(split_count, 0.9)  # a moving geometric mean, carried along the path

    def start_lambda(self, drift: Array | None) -> Refresh | None:
        is_stale = drift is None or drift.max() > MAX_APPROXIMATE_HESSIAN_DRIFT
        return Refresh.PER_SPLIT if is_stale else None

    def estimate_error(self, progress: Progress) -> Array:
        iteration, step_size, previous_step_size, drift = progress
        if iteration:
            ratio = np.clip(step_size / previous_step_size, 0.1, 2)
            rate = np.minimum(self._rate**0.7 * ratio**0.3, MAX_APPROXIMATE_RATE)
            self._rate = np.where(previous_step_size < np.inf, rate, self._rate)
        # One more factor 1/(1 − rate) than a geometric series has: slow rates are underestimated.
        remaining_steps = np.maximum(
            self._rate / (1 - self._rate) ** 2, _compute_drift_error(drift)
        )
        return LINEAR_ERROR_WEIGHT * step_size * remaining_steps

    def select_refresh(self, progress: Progress, is_running: BoolArray) -> Refresh | None:
        return self.start_lambda(progress.drift[is_running])

    def finish_lambda(self) -> None:
        pass


def _compute_drift_error(drift: Array) -> Array:
    """Return the error that a step may leave because of `drift`, as a multiple of the step."""
    return np.expm1(np.minimum(drift, 50)) / 3
