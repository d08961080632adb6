"""Exact minimization of a quadratic with an L1 penalty, for all splits together.

On the non-zero terms, with their signs fixed, the minimum is one linear solve. Terms that violate
the KKT conditions enter; a term that would change sign stops at zero and leaves.
"""

import numpy as np

from regdesk.common.progress import report_progress
from regdesk.core.arrays import Array, BoolArray
from regdesk.core.penalty import PenaltyWeights
from regdesk.core.solvers.hessians import MAX_BATCHED_TERM_COUNT, HessianOperator
from regdesk.core.solvers.protocols import MinimizationResult

# Relative to the gradient's scale. The condition number magnifies the remaining violation in b,
# so ill-conditioned systems are solved down to the rounding error.
KKT_TOLERANCE = 1e-11
GRADIENT_ROUNDING_ERROR = 1e-14
REFERENCE_CONDITION_NUMBER = 1e3
MIN_DAMPING = 1e-12
MAX_DAMPED_STEP_COUNT = 3  # on an unchanged active set, before the damping is lowered
MAX_REPEATED_STEP_COUNT = 20
MAX_MINOR_STEP = 2e-3  # relative to b
MAX_MINOR_STEP_CONDITION_NUMBER = 1e5  # far below that at which damping shortens a step


def minimize_l1_quadratic(
    hessians: HessianOperator,
    b: Array,
    gradient: Array,
    penalty: PenaltyWeights,
    min_coefficient_scale: Array,
    damping: float,
    reduction: float = 0.0,
) -> MinimizationResult:
    """Minimize gradientᵀ(x − b) + ½(x − b)ᵀH(x − b) + penalty(x) over x (S, q).

    `min_coefficient_scale` (S,) is added to the size of b in the tolerances. `damping` times its
    diagonal is added to H in solves only. Among collinear terms that makes the step long instead
    of undefined, so that it follows the null direction until one of them reaches zero. Damping is
    lowered where it slows convergence along a direction of small but non-zero curvature.

    A model that only approximates the loss is solved well enough once its largest KKT violation has
    fallen by the factor `reduction`, or after a minor step. The inactive terms' gradient is then
    not updated.
    """
    (l2, l1), diagonal = penalty, hessians.diagonal
    is_smooth = ~penalty.nonsmooth_mask
    signs = np.where(is_smooth, 0.0, np.sign(b))
    # The gradient's scale follows the curvature, which is small near separation.
    residual_norm = np.sqrt(diagonal.max(axis=1)) * (min_coefficient_scale + np.abs(b).max(axis=1))
    gradient_scale = np.sqrt(diagonal) * residual_norm[:, None] + l1 + l2 * np.abs(b)
    entry_tolerance = 10 * GRADIENT_ROUNDING_ERROR * gradient_scale
    ridge = l2 + damping * diagonal + 1e-30
    repeat_counts = np.zeros(len(b))  # of consecutive steps on the same active set
    took_full_step = np.ones(len(b), dtype=bool)  # only then may terms enter
    for iteration in range(100 + 10 * b.shape[1]):
        report_progress()
        violation = penalty.compute_kkt_violation(b, gradient, signs)
        magnitudes, is_active = np.abs(violation), is_smooth | (signs != 0)
        if not iteration:
            sufficient_violation = reduction * magnitudes.max(axis=1, keepdims=True)
        is_entering = (magnitudes > entry_tolerance) & ~is_active & took_full_step[:, None]
        tolerance = gradient_scale * _compute_relative_tolerance(hessians.condition_number)[:, None]
        tolerance += sufficient_violation
        is_solved = ~((magnitudes > tolerance) & is_active | is_entering).any(axis=1)
        converged = is_solved & took_full_step
        if converged.all():
            break
        signs = np.where(is_entering, -np.sign(gradient), signs)
        is_active |= is_entering
        violation *= is_active
        is_repeat = took_full_step & ~(is_solved | is_entering.any(axis=1))
        repeat_counts = np.where(is_repeat, repeat_counts + 1, 0)
        if (is_slow := repeat_counts > MAX_DAMPED_STEP_COUNT).any():
            ridge[is_slow] = (l2 + MIN_DAMPING * diagonal + 1e-30)[is_slow]
            if (converged | (repeat_counts > MAX_REPEATED_STEP_COUNT)).all():
                break
        step = hessians.solve_system(is_active & ~is_solved[:, None], ridge, -violation, b)
        crosses_zero = (b + step) * signs < 0
        took_full_step = ~crosses_zero.any(axis=1)
        if reduction and took_full_step.all() and _is_minor_step(hessians, step, b):
            return MinimizationResult(b + step, gradient - violation - l2 * step, took_full_step)
        gradient_change = hessians.multiply_vectors(step)
        if not took_full_step.all():
            step, gradient_change = _stop_at_zero(
                hessians, b, step, gradient_change, crosses_zero, violation, l2
            )
            # A term whose gradient ties with its threshold would enter and leave forever.
            entry_tolerance[crosses_zero & is_entering] *= 10
            signs[crosses_zero & (b + step == 0)] = 0
        b, gradient = b + step, gradient + gradient_change
    return MinimizationResult(b, gradient, converged)


def _is_minor_step(hessians: HessianOperator, step: Array, b: Array) -> bool:
    """Return whether `step` (S, q) is so short that the next pass can check its effect."""
    return bool(
        b.shape[1] > MAX_BATCHED_TERM_COUNT
        and hessians.condition_number.max() < MAX_MINOR_STEP_CONDITION_NUMBER
        and (np.abs(step).max(axis=1) <= MAX_MINOR_STEP * np.abs(b).max(axis=1)).all()
    )


def _compute_relative_tolerance(condition_number: Array) -> Array:
    """Return the KKT tolerance (S,); the strictest while `condition_number` is unknown (0)."""
    tolerance = KKT_TOLERANCE / (1 + condition_number / REFERENCE_CONDITION_NUMBER)
    return GRADIENT_ROUNDING_ERROR + np.where(condition_number > 0, tolerance, 0.0)


def _stop_at_zero(
    hessians: HessianOperator,
    b: Array,
    step: Array,
    gradient_change: Array,
    crosses_zero: BoolArray,
    subgradient: Array,
    l2: Array,
) -> tuple[Array, Array]:
    """Return a step that changes no sign, and H times it, given `gradient_change` = H·step.

    It is the better of `step` shortened to its first crossing, and clipped at every crossing.
    """
    fractions = np.divide(-b, step, out=np.ones(b.shape), where=crosses_zero)
    min_fraction = fractions.min(axis=1, keepdims=True)
    shortened = np.where(crosses_zero & (fractions <= min_fraction), -b, min_fraction * step)
    clipped = np.where(crosses_zero, -b, step)
    options = np.array(
        [[shortened, min_fraction * gradient_change], [clipped, hessians.multiply_vectors(clipped)]]
    )
    steps, products = options[:, 0], options[:, 1]
    objective_changes = np.vecdot(subgradient + (products + l2 * steps) / 2, steps)
    is_clipping_better = objective_changes[1] < objective_changes[0]
    step, gradient_change = np.where(is_clipping_better[:, None], options[1], options[0])
    return step, gradient_change
