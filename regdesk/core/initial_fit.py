"""The intercept-only model from which the iterative solvers start."""

from itertools import pairwise, starmap
from typing import NamedTuple

import numpy as np

from regdesk.common.concurrency import sum_parallel
from regdesk.core.arrays import Array, BoolArray
from regdesk.core.families.base import Family
from regdesk.core.training_data import RowBlock, TrainingData

MAX_ITERATION_COUNT = 100
INTERCEPT_TOLERANCE = 1e-3  # relative to the scale of z; the solvers refine the intercept


class InitialFit(NamedTuple):
    """Each array is (S,)."""

    intercepts: Array  # the same for every output
    loss: Array  # summed over the split's training rows, at `intercepts`
    mean_curvature: Array  # ∂²loss/∂z² at the best intercept
    converged: BoolArray  # false if the best intercept is infinite


def count_class_weights(data: TrainingData, training_mask: BoolArray, class_count: int) -> Array:
    """Return each split's total weight (S, classes) in each class."""
    partition_weights = [
        np.bincount(data.target[rows].astype(np.intp), data.row_weights[rows], class_count)
        for rows in starmap(slice, pairwise(data.partition_offsets))
    ]
    return training_mask @ np.array(partition_weights)


def compute_class_intercepts(class_weights: Array) -> Array:
    """Return the intercepts (S, C) that predict the class frequencies. Several sum to zero."""
    log_weights = np.log(class_weights)
    if log_weights.shape[1] == 2:
        return np.diff(log_weights, axis=1)
    return log_weights - log_weights.mean(axis=1, keepdims=True)


def fit_intercepts(
    data: TrainingData, training_mask: BoolArray, family: Family, start: Array, scale: Array
) -> InitialFit:
    """Minimize each split's loss over the intercept of a single-output `family`.

    This is Newton's method from `start` (S,). A step that does not halve the previous one is
    replaced by bisection or, until the minimum is bracketed, by a step that doubles from `scale`.
    """
    intercepts, search_radius, max_step = start, scale, scale
    lower, upper = np.full(len(start), -np.inf), np.full(len(start), np.inf)
    for _ in range(MAX_ITERATION_COUNT):
        loss, gradient, curvature = _sum_loss_derivatives(data, training_mask, family, intercepts)
        lower = np.where(gradient < 0, intercepts, lower)
        upper = np.where(gradient > 0, intercepts, upper)
        with np.errstate(all="ignore"):  # a step that is not finite fails every test below
            step, midpoint = -gradient / curvature, (lower + upper) / 2
        converged = np.fmin(np.abs(step), upper - lower) <= INTERCEPT_TOLERANCE * scale
        if converged.all():
            break
        trial = intercepts + step
        is_accepted = (np.abs(step) <= max_step) & (lower < trial) & (trial < upper)
        expanded = intercepts - np.sign(gradient) * search_radius
        trial = np.where(is_accepted, trial, np.where(np.isfinite(midpoint), midpoint, expanded))
        search_radius = np.where(is_accepted, search_radius, 2 * search_radius)
        max_step = np.abs(trial - intercepts) / 2
        intercepts = np.where(converged, intercepts, trial)
    total_weight = training_mask @ data.partition_weights
    return InitialFit(intercepts, loss, curvature / total_weight, converged)


def _sum_loss_derivatives(
    data: TrainingData, training_mask: BoolArray, family: Family, intercepts: Array
) -> Array:
    """Return each split's loss and its first two derivatives by the intercept: (3, S)."""

    def sum_block(block: RowBlock) -> Array:
        rows, splits = block.rows, training_mask[:, block.partition_index]
        offset = np.zeros(len(rows.target)) if rows.offset is None else rows.offset
        linear_predictor = intercepts[splits, None, None] + offset
        loss, residual = family.compute_pointwise_loss(linear_predictor, rows.target)
        curvature = family.compute_curvature(linear_predictor, rows.target)
        sums = np.zeros((3, len(intercepts)))
        sums[:, splits] = np.array([loss, residual[:, 0], curvature[:, 0, 0]]) @ rows.row_weights
        return sums

    cost = 50 * len(intercepts) * data.row_count / len(data.row_blocks)
    return sum_parallel(sum_block, data.get_row_blocks(training_mask.any(axis=0)), cost)
