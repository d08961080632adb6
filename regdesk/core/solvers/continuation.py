"""Solves along decreasing λ, starting each solve from an extrapolation of the last solutions."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from regdesk.common.progress import report_progress
from regdesk.core.arrays import Array, BoolArray, compute_lagrange_weights
from regdesk.core.solvers.protocols import Minimizer, WarmStart

MAX_EXTRAPOLATION_STEP = 3.0  # beyond it, a step without a line search is unsafe
MAX_EXTRAPOLATION_WEIGHT_SUM = 300  # of |weights|; beyond it, a polynomial magnifies errors


class PathIterates(NamedTuple):
    scaled_coefficients: Array  # (L, S, q)
    converged: BoolArray  # (L, S)
    condition_number: Array  # (L, S)


class ReferenceIterates(NamedTuple):
    """The solutions of a similar problem at the same λ. Each is (L, S, q)."""

    scaled_coefficients: Array
    gradient: Array


def solve_continuation_path(
    minimizer: Minimizer,
    lambdas: Array,
    start: Array,
    path_parameter: Array,
    order: int,
    nonsmooth_mask: BoolArray | None = None,
    report_fraction: Callable[[float], None] = report_progress,
    reference: ReferenceIterates | None = None,
) -> PathIterates:
    """Minimize at each of `lambdas`, beginning at b = `start` (S, q).

    b is extrapolated by the polynomial through `order` solutions in `path_parameter` (L,), which
    falls with λ. So is the gradient: its part that is linear in b then stays exact, so that one
    step corrects most of the error, even where terms of `nonsmooth_mask` (S, q) enter or leave.
    With a `reference`, only the differences from it are extrapolated.
    """
    shape = len(lambdas), len(start)
    solutions = np.empty((len(lambdas), *start.shape))
    iterates = PathIterates(solutions, np.empty(shape, bool), np.empty(shape))
    gradients = np.zeros((order, start.size))  # a ring buffer
    weights_by_order = _compute_extrapolation_weights(path_parameter, order)
    step_lengths = np.minimum(-np.diff(path_parameter), -np.diff(np.log(lambdas)))
    converged_count = 0  # of the immediately preceding solutions
    for index, lam in enumerate(lambdas.tolist()):
        report_fraction(index / len(lambdas))
        previous = solutions[index - 1] if index else start
        warm_start = WarmStart(previous)
        if converged_count and step_lengths[index - 1] < MAX_EXTRAPOLATION_STEP:
            count = min(converged_count, order)
            weights = weights_by_order[count - 1][index]
            recent_solutions = solutions[index - count : index].reshape(count, -1)
            ring_weights = np.zeros(order)
            ring_weights[np.arange(index - count, index) % order] = weights
            b = extrapolated = np.dot(weights, recent_solutions).reshape(start.shape)
            gradient = np.dot(ring_weights, gradients).reshape(start.shape)
            if reference:
                for estimate, values in zip((b, gradient), reference, strict=True):
                    estimate += values[index] - np.tensordot(
                        weights, values[index - count : index], 1
                    )
            if nonsmooth_mask is not None:
                b = np.where(nonsmooth_mask & (extrapolated * previous <= 0), 0.0, extrapolated)
            warm_start = WarmStart(b, extrapolated, gradient)
        elif reference and converged_count:
            b_reference = reference.scaled_coefficients
            warm_start = WarmStart(previous + b_reference[index] - b_reference[index - 1])
        result = minimizer.minimize_objective(lam, warm_start)
        solutions[index] = result.scaled_coefficients
        iterates.converged[index] = result.converged
        iterates.condition_number[index] = minimizer.condition_number
        gradients[index % order] = result.gradient.ravel()
        converged_count = converged_count + 1 if result.converged.all() else 0
    return iterates


def _compute_extrapolation_weights(path_parameter: Array, order: int) -> list[Array]:
    """Return, for each count up to `order`, the weights (L, count) of the preceding solutions."""
    weights_by_order: list[Array] = [np.ones((len(path_parameter), 1))]
    for count in range(2, order + 1):
        weights = np.pad(weights_by_order[-1], ((0, 0), (1, 0)))
        if len(path_parameter) > count:
            knots = np.lib.stride_tricks.sliding_window_view(path_parameter[:-1], count)
            higher_order = compute_lagrange_weights(knots, path_parameter[count:])
            max_weight_sum = min(MAX_EXTRAPOLATION_WEIGHT_SUM, 4**count)
            is_stable = np.abs(higher_order).sum(axis=1) <= max_weight_sum
            weights[count:][is_stable] = higher_order[is_stable]
        weights_by_order.append(weights)
    return weights_by_order
