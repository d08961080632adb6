"""Textbook gradient descent from θ = 0: θⱼ ← θⱼ·(1 − αλwⱼ/m) − (α/m)·Σ (h − y)·xⱼ.

It descends on the scaled terms, or on the raw ones when scaling is off. An L1 penalty is applied
after each step by its proximal operator. The exact solution is known beforehand, so convergence is
measured as the distance to it, not inferred from slow progress.
"""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from regdesk.common.progress import report_progress
from regdesk.core.arrays import Array, compute_safe_reciprocal
from regdesk.core.likelihood import LossGradient, SplitLikelihood
from regdesk.core.penalty import Penalty
from regdesk.core.problem import Problem

TRACKED_COEFFICIENT_COUNT = 6  # whose values are recorded at every step
MAX_STEPS_WITHOUT_IMPROVEMENT = 20  # after which a J that has risen counts as oscillating
POWER_ITERATION_COUNT = 30
PROGRESS_INTERVAL_STEPS = 16

type DescentStatus = Literal["running", "converged", "unfinished", "diverged"]


class ExactOptimum(NamedTuple):
    coefficients: Array  # (C, n + 1)
    cost: float
    term_names: list[str]  # (n,)


@dataclass(frozen=True, eq=False)
class DescentHistory:
    """The record of a descent, from step 0 to step T."""

    status: DescentStatus
    learning_rate: float
    safe_learning_rate: float  # 1/L, for a bound L on the curvature of J
    coefficients: Array  # (C, n + 1) at the last step
    cost_history: Array  # J: (T + 1,)
    penalty_history: Array  # the penalty's part of J: (T + 1,)
    distance_history: Array  # to the exact solution, over its largest scaled coefficient: (T + 1,)
    optimal_cost: float  # J at the exact solution
    tracked_term_names: list[str]  # of the k largest coefficients
    optimal_coefficients: Array  # their exact values per standard deviation: (k,)
    coefficient_history: Array  # (T + 1, k)

    @property
    def step_count(self) -> int:
        return len(self.cost_history) - 1


class DescentObjective:
    """J in the coordinates φ (C, n + 1) of the descent."""

    def __init__(self, problem: Problem, penalty: Penalty, lam: float) -> None:
        self.problem = problem = problem.select_final_split()
        self.likelihood, statistics = SplitLikelihood(problem), problem.split_statistics
        self.total_weight = float(statistics.total_weight[0])
        self.term_means, self.term_std = statistics.term_means[0], statistics.term_std[0]
        usable_std = problem.compute_usable_term_std(penalty)[0]
        multipliers = np.where(usable_std > 0, lam / self.total_weight, 0.0)
        term_scales, units = problem.term_scales[0], np.ones(len(usable_std))
        if problem.is_standardized:
            self.term_centers = self.term_means
            # Where a scale exceeds the standard deviation, φ is rescaled to the curvature that a
            # standardized term has. A rare indicator would otherwise need thousands of steps.
            l2 = penalty.compute_weights(multipliers, 1.0, 0.0).l2 / problem.typical_curvature
            np.divide(usable_std, term_scales, out=units, where=usable_std > 0)
            units = np.sqrt((units**2 + l2) / (1 + l2))
        else:
            self.term_centers = -problem.training_data.term_shifts
        self.inverse_scales = compute_safe_reciprocal(term_scales * units * (usable_std > 0))
        weights = penalty.compute_weights(multipliers, units, problem.l1_scale[0])
        self.penalty = weights.expand_to_outputs(1)
        # The L2 part is in the gradient, as in the textbook's update.
        l1_part = self.penalty._replace(l2=np.zeros(self.penalty.l2.shape))
        self._nonsmooth_penalty = None if self.penalty.is_smooth else l1_part

    def unscale_coefficients(self, phi: Array) -> Array:
        slopes = phi[:, 1:] * self.inverse_scales
        return np.column_stack([phi[:, 0] - slopes @ self.term_centers, slopes])

    def standardize_coefficients(self, coefficients: Array) -> Array:
        """Return θ (C, n + 1) for centered terms of unit variance, even if scaling is off."""
        slopes = coefficients[:, 1:]
        intercepts = coefficients[:, 0] + slopes @ self.term_means
        return np.column_stack([intercepts, slopes * self.term_std])

    def compute_cost_gradient(self, phi: Array) -> LossGradient:
        """Return J, and the gradient of its smooth part."""
        loss, gradient = self.likelihood.compute_loss_gradient(self.unscale_coefficients(phi)[None])
        cost = loss[0] / self.total_weight + self.compute_penalty(phi)
        return LossGradient(cost, self._scale_gradient(gradient[0]) + self.penalty.l2 * phi)

    def compute_penalty(self, phi: Array) -> float:
        return float(self.penalty.compute_value(phi).sum())

    def apply_step(self, phi: Array, gradient: Array, learning_rate: float) -> Array:
        phi = phi - learning_rate * gradient
        if self._nonsmooth_penalty is None:
            return phi
        return self._nonsmooth_penalty.apply_proximal_operator(phi, learning_rate)

    def estimate_lipschitz_constant(self, optimum: Array) -> float:
        """Return the largest curvature of J, by power iteration on XᵀX/m.

        An unbounded curvature is replaced by its largest value at θ = 0 and at θ = `optimum`.
        """
        family, rows = self.problem.family, self.problem.training_data.all_rows
        max_curvature = family.max_curvature
        if math.isinf(max_curvature):
            endpoints = rows.compute_linear_predictor(np.array([np.zeros(optimum.shape), optimum]))
            max_curvature = family.compute_curvature(endpoints, rows.target).max()
        vector: Array = np.random.default_rng(0).uniform(0.5, 1, (1, optimum.shape[1]))
        for _ in range(POWER_ITERATION_COUNT):
            direction = self.unscale_coefficients(vector / np.linalg.norm(vector))
            vector = self._scale_gradient(self.likelihood.multiply_gram(direction))
        return float(max_curvature * np.linalg.norm(vector) + self.penalty.l2.max())

    def _scale_gradient(self, gradient: Array) -> Array:
        """Convert the summed loss's gradient by θ to the mean loss's gradient by φ."""
        gradient = gradient / self.total_weight
        slopes = (gradient[:, 1:] - gradient[:, :1] * self.term_centers) * self.inverse_scales
        return np.column_stack([gradient[:, 0], slopes])


def run_gradient_descent(
    objective: DescentObjective,
    optimum: ExactOptimum,
    learning_rate: float | None,
    max_step_count: int,
    tolerance: float,
    stop_at_tolerance: bool,
) -> DescentHistory:
    """Descend towards `optimum`, by default at the safe learning rate."""
    family = objective.problem.family
    safe_rate = 1 / objective.estimate_lipschitz_constant(optimum.coefficients)
    rate = learning_rate or safe_rate
    can_diverge = rate > safe_rate or math.isinf(family.max_curvature)
    optimal = objective.standardize_coefficients(optimum.coefficients)
    optimal_slopes = optimal[:, 1:]
    distance_scale = max(np.abs(optimal_slopes).max(), 1e-6 * np.abs(optimal).max(), 1e-300)
    tracked_indices = np.argsort(-np.abs(optimal_slopes), axis=None)[:TRACKED_COEFFICIENT_COUNT]
    term_names = optimum.term_names
    tracked_names = [term_names[index % len(term_names)] for index in tracked_indices.tolist()]
    costs, penalties, distances = np.empty((3, max_step_count + 1))
    tracked_values = np.empty((max_step_count + 1, len(tracked_indices)))

    def build_history(status: DescentStatus) -> DescentHistory:
        steps = slice(step + 1)
        return DescentHistory(
            status=status,
            learning_rate=rate,
            safe_learning_rate=safe_rate,
            coefficients=coefficients,
            cost_history=costs[steps],
            penalty_history=penalties[steps],
            distance_history=distances[steps],
            optimal_cost=optimum.cost,
            tracked_term_names=tracked_names,
            optimal_coefficients=optimal_slopes.flat[tracked_indices],
            coefficient_history=tracked_values[steps],
        )

    phi = np.zeros_like(optimum.coefficients)
    has_risen, min_cost, min_cost_step = False, np.inf, 0
    for step in range(max_step_count + 1):
        coefficients = objective.unscale_coefficients(phi)
        cost, gradient = objective.compute_cost_gradient(phi)
        standardized = objective.standardize_coefficients(coefficients)
        costs[step], penalties[step] = cost, objective.compute_penalty(phi)
        distances[step] = np.abs(standardized - optimal).max() / distance_scale
        tracked_values[step] = standardized[:, 1:].flat[tracked_indices]
        if can_diverge and step and cost > costs[step - 1] + 1e-12 * costs[0]:
            # A quadratic that has risen once keeps rising; other losses may still converge.
            has_risen = True
            if family.is_quadratic or cost > costs[0]:
                return build_history("diverged")
        if cost < min_cost:
            min_cost, min_cost_step = float(cost), step
        elif (
            has_risen
            and step - min_cost_step >= MAX_STEPS_WITHOUT_IMPROVEMENT
            and cost > min_cost * (1 + 1e-12)
        ):
            return build_history("diverged")
        if distances[step] <= tolerance and (stop_at_tolerance or step == max_step_count):
            return build_history("converged")
        history = build_history("running") if step % PROGRESS_INTERVAL_STEPS == 0 else None
        report_progress(step / max_step_count, history)
        phi = objective.apply_step(phi, gradient, rate)
    return build_history("diverged" if has_risen else "unfinished")
