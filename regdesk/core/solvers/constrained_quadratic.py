"""Minimizes a quadratic plus a penalty with groups and bounds, for all splits together.

A proximal gradient step T has the minimum as its fixed point. Newton's method on x − T(x) = 0 finds
it in a few solves, and the forward-backward envelope, a smooth function with the same minimum,
judges the steps (Patrinos and Bemporad, 2013).
"""

from typing import NamedTuple, Self

import numpy as np

from regdesk.common.concurrency import map_parallel
from regdesk.common.progress import report_progress
from regdesk.core.arrays import Array, BoolArray, IndexArray, compute_safe_reciprocal
from regdesk.core.penalty import Penalty, PenaltyWeights
from regdesk.core.solvers.protocols import MinimizationResult

MAX_ITERATION_COUNT = 2000
MAX_STEP_REDUCTION_COUNT = 30
STEP_TOLERANCE, RESIDUAL_ROUNDING_ERROR = 1e-9, 1e-15  # relative to the size of x
MIN_DAMPING, MAX_DAMPING = 1e-9, 1e-3
MAX_BATCHED_SIZE = 100


class ConstrainedPenalty(NamedTuple):
    """P(b) = ½·Σ l2·b² + Σ_g √k_g·‖l1_g∘b_g‖ within the bounds, for groups g of k_g coefficients.

    A group with bounds has only signs as bounds, so that its proximal operator has a closed form.
    """

    weights: PenaltyWeights  # (S, q)
    group_indices: IndexArray  # (q,), from 0 without gaps
    bounds: Array  # (2, S, q)

    @classmethod
    def from_penalty(
        cls, penalty: Penalty, weights: PenaltyWeights, term_std: Array, term_indices: IndexArray
    ) -> Self:
        """b is θ·`term_std` (S, n). `term_indices` (C, n) locate the slopes among its q entries."""
        bounds = np.multiply.outer([-np.inf, np.inf], np.ones(weights.l1.shape))
        groups = np.arange(weights.l1.shape[1])
        is_groupable = penalty.penalized_mask
        if penalty.bounds is not None:
            # A term that is constant in a split stays at zero there.
            scaled_bounds = np.where(term_std > 0, penalty.bounds[:, None], 0.0) * term_std
            bounds[..., term_indices] = scaled_bounds[:, :, None]
            is_groupable &= ((penalty.bounds == 0) | np.isinf(penalty.bounds)).all(axis=0)
        if penalty.group_ids is not None:
            ids = penalty.group_ids + len(groups) * np.arange(1, len(term_indices) + 1)[:, None]
            groups[term_indices[:, is_groupable]] = ids[:, is_groupable]
        return cls(weights, np.unique_inverse(groups).inverse_indices, bounds)

    def apply_lambda(self, lam: float) -> Self:
        return self._replace(weights=self.weights.apply_lambda(lam))

    def sum_groups(self, values: Array) -> Array:
        """Return, for each entry of `values` (S, q), the sum over its group."""
        indices = self.group_indices + values.shape[1] * np.arange(len(values))[:, None]
        return np.bincount(indices.ravel(), values.ravel())[indices]

    @property
    def group_sizes(self) -> IndexArray:
        """k (q,)."""
        return np.bincount(self.group_indices)[self.group_indices]

    def compute_value(self, b: Array) -> Array:
        norms = np.sqrt(self.sum_groups((self.weights.l1 * b) ** 2) / self.group_sizes)
        return np.vecdot(self.weights.l2 * b, b) / 2 + norms.sum(axis=1)


class _Point(NamedTuple):
    """Each array is (S, q), except `envelope` (S, 1)."""

    x: Array
    gradient: Array
    stepped: Array  # T(x)
    shrinkage: Array  # the factor of the group's norm: 0 where T does not depend on x
    directions: Array  # the group's unit vector
    envelope: Array


class _ScaledModel:
    """The model in x = scales∘b, where the Hessian's diagonal is at most 1 and l1 is even."""

    def __init__(self, hessians: Array, b: Array, gradient: Array, penalty: ConstrainedPenalty):
        (l2, l1), self.penalty = penalty.weights, penalty
        scales = np.sqrt(np.einsum("sii->si", hessians).clip(0) + l2)
        is_kinked = l1 > 0
        ratios = np.where(is_kinked, scales * compute_safe_reciprocal(l1), 0.0)
        group_ratios = np.sqrt(penalty.sum_groups(ratios**2) / penalty.group_sizes)
        scales = np.where(is_kinked, l1 * group_ratios, scales)
        self.scales = scales = np.where(scales > 0, scales, 1.0)
        self.matrices = hessians / (scales[:, :, None] * scales[:, None])
        np.einsum("sii->si", self.matrices)[...] += l2 / scales**2
        self.step_size = 0.95 / np.abs(self.matrices).sum(axis=2).max(axis=1)[:, None].clip(1)
        self.group_weights = np.sqrt(penalty.group_sizes) * compute_safe_reciprocal(group_ratios)
        self.bounds = penalty.bounds * scales
        self.sign_bounds = np.where(
            self.bounds == 0, 0.0, np.array([-np.inf, np.inf])[:, None, None]
        )
        self._group_shares = self.group_weights / penalty.group_sizes
        self.start = self.evaluate_point(
            b * scales, (gradient + l2 * b) / scales, np.zeros((len(b), 1))
        )

    def evaluate_point(self, x: Array, gradient: Array, value: Array) -> _Point:
        """`value` is the smooth part at x, up to a constant."""
        moved = x - self.step_size * gradient
        signed = moved.clip(*self.sign_bounds)
        inverse_norms = compute_safe_reciprocal(np.sqrt(self.penalty.sum_groups(signed**2)))
        shrinkage = np.maximum(1 - self.step_size * self.group_weights * inverse_norms, 0)
        shrunk = signed * shrinkage
        stepped = shrunk.clip(*self.bounds)
        is_free = (signed == moved) & (stepped == shrunk) & (self.bounds[0] < self.bounds[1])
        is_free &= (inverse_norms > 0) | (self.group_weights == 0)
        change = stepped - x
        terms = change * (gradient + change / (2 * self.step_size))
        terms += self._group_shares * np.sqrt(self.penalty.sum_groups(stepped**2))
        envelope = value + terms.sum(axis=1, keepdims=True)
        return _Point(x, gradient, stepped, shrinkage * is_free, signed * inverse_norms, envelope)

    def move_point(self, point: _Point, step: Array, product: Array) -> _Point:
        """Evaluate x + `step`, given `product` = A·step. The smooth part is 0 at x."""
        value = np.vecdot(point.gradient + product / 2, step)[:, None]
        return self.evaluate_point(point.x + step, point.gradient + product, value)

    def compute_newton_step(self, point: _Point, damping: Array) -> Array:
        """Solve (J⁻¹ − I + γA)·d = −J⁻¹·(x − T) on the free entries, for T's Jacobian J(I − γA).

        The other entries move to T.
        """
        is_free, change = point.shrinkage > 0, point.stepped - point.x
        fixed_step = np.where(is_free, 0.0, change)
        # J⁻¹ − I = excess·(I − uuᵀ) within a group of direction u.
        excess = np.where(is_free, compute_safe_reciprocal(point.shrinkage) - 1, 0.0)
        u, groups = point.directions * is_free, self.penalty.group_indices
        right_side = change + excess * (change - u * self.penalty.sum_groups(u * change))
        right_side = right_side / self.step_size - np.matvec(self.matrices, fixed_step)
        excess /= self.step_size

        def solve_splits(splits: slice) -> None:
            free = np.flatnonzero(is_free[splits].any(axis=0))
            mask, v = is_free[splits][:, free], u[splits][:, free]
            system = self.matrices[splits].take(free, axis=1).take(free, axis=2)
            curvature = excess[splits][:, free] * (self.penalty.group_sizes[free] > 1)
            if curvature.any():
                is_same_group = groups[free, None] == groups[free]
                system -= (curvature * v)[:, :, None] * v[:, None] * is_same_group
            if not mask.all():
                system *= mask[:, :, None] & mask[:, None]
            np.einsum("sii->si", system)[...] += curvature + damping[splits] + ~mask
            solution = np.linalg.solve(system, (right_side[splits][:, free] * mask)[..., None])
            fixed_step[splits, free] += solution[..., 0]

        split_count, size = is_free.shape
        batches = [slice(index, index + 1) for index in range(split_count)]
        map_parallel(solve_splits, batches if size > MAX_BATCHED_SIZE else [slice(None)], size**3)
        return fixed_step


def minimize_constrained_quadratic(
    hessians: Array, b: Array, gradient: Array, penalty: ConstrainedPenalty, min_scale: Array
) -> MinimizationResult:
    """Minimize gradientᵀ(x − b) + ½(x − b)ᵀH(x − b) + penalty(x), for H (S, q, q).

    `min_scale` (S,) is added to the size of b in the tolerances.
    """
    model = _ScaledModel(hessians, b, gradient, penalty)
    point, converged = model.start, np.zeros(len(b), dtype=bool)
    for _ in range(MAX_ITERATION_COUNT):
        report_progress()
        sizes = np.abs(point.stepped / model.scales).max(axis=1) + min_scale
        residuals = np.abs((point.stepped - point.x) / model.scales).max(axis=1) / sizes
        converged |= residuals <= RESIDUAL_ROUNDING_ERROR
        if converged.all():
            break
        damping = (residuals[:, None] / model.step_size).clip(MIN_DAMPING, MAX_DAMPING)
        step = model.compute_newton_step(point, damping)
        step[converged] = 0
        converged |= np.abs(step / model.scales).max(axis=1) <= STEP_TOLERANCE * sizes
        point = _search_line(model, point, step)
        change = point.stepped - point.x
        point = model.move_point(point, change, np.matvec(model.matrices, change))
    minimum = (point.stepped / model.scales).clip(*penalty.bounds)
    return MinimizationResult(minimum, gradient + np.matvec(hessians, minimum - b), converged)


def _search_line(model: _ScaledModel, point: _Point, step: Array) -> _Point:
    """Shorten each split's `step` until the envelope does not rise."""
    product = np.matvec(model.matrices, step)
    envelope = model.move_point(point, 0 * step, 0 * step).envelope
    max_envelope = envelope + 1e-14 * np.abs(point.gradient * point.x).sum(axis=1, keepdims=True)
    fractions = np.ones(envelope.shape)
    for _ in range(MAX_STEP_REDUCTION_COUNT):
        trial = model.move_point(point, fractions * step, fractions * product)
        is_worse: BoolArray = trial.envelope > max_envelope
        if not is_worse.any():
            break
        fractions[is_worse] /= 2
    return trial
