"""The elastic-net path of a small problem, with every λ and split in one batch.

A small problem's time goes to the overhead of NumPy calls, so nothing loops over λ. A few nodes
of the path are solved roughly. Interpolating b, the gradient and the Hessian between them gives a
close quadratic model at every λ, and steps on those models then advance all λ together. There is no
line search: the caller solves in turn whatever has not converged.
"""

from typing import NamedTuple

import numpy as np

from regdesk.common.concurrency import map_parallel
from regdesk.common.progress import report_progress
from regdesk.core.arrays import (
    Array,
    IndexArray,
    compute_interpolation_weights,
    divide_range,
    flatten_batch_axes,
)
from regdesk.core.linear_algebra import compute_weighted_grams
from regdesk.core.penalty import PenaltyWeights
from regdesk.core.single_precision import SINGLE_PRECISION_GRAM_ERROR
from regdesk.core.solvers.continuation import PathIterates
from regdesk.core.solvers.coordinates import ScaledCoordinates
from regdesk.core.solvers.hessians import MAX_BATCHED_TERM_COUNT
from regdesk.core.solvers.newton import MIN_COEFFICIENT_SCALE, MIN_STEP_SIZE
from regdesk.core.solvers.quadratic_batch import QuadraticBatch
from regdesk.core.solvers.split_features import SplitFeaturesObjective

MAX_NODE_SPACING = 0.6  # in log λ
MIN_NODE_STRIDE, MIN_NODE_COUNT = 4, 4
MAX_NODE_STEP = 0.15  # in b; a longer Newton step leaves a node too far from its solution
MAX_COEFFICIENT = 10.0  # in b; larger ones suggest separation, where curvature changes too quickly
MAX_GROUP_SPLIT_COUNT = 3  # of one parallel task
MAX_ITERATION_COUNT = 8
TOLERANCE = 1e-7
MAX_CURVATURE_CHANGE = 0.03  # relative, among the λ that share a Hessian
MIN_MEAN_SIGN = 0.6  # interpolated between nodes, for a term to start as non-zero
MAX_CONDITION_NUMBER = 2e4  # beyond it, single-precision Hessians may hide slow convergence
MIN_ERROR_RATIO = 0.1  # of the error after a step to the step, however fast the steps shrink


class _Models(NamedTuple):
    """Quadratic models of the loss. The leading axes are (splits, λ)."""

    center: Array  # b
    gradient: Array
    hessians: Array


@np.errstate(all="ignore")  # an overflow ends in a step that is rejected as too long
def solve_in_one_batch(
    objective: SplitFeaturesObjective, coordinates: ScaledCoordinates, lambdas: Array
) -> PathIterates | None:
    """Return None if the path does not suit this method."""
    split_count, output_count, size = coordinates.shape
    knots, last_index = -np.log(lambdas), len(lambdas) - 1
    stride = max(1, int(MAX_NODE_SPACING / np.diff(knots).max(initial=1e-3)))
    nodes = np.append(np.arange(0, last_index - stride // 2, stride), last_index)
    is_small = output_count == 1 and size <= MAX_BATCHED_TERM_COUNT
    if not is_small or stride < MIN_NODE_STRIDE or len(nodes) < MIN_NODE_COUNT:
        return None
    final_split = _SplitGroup(objective, coordinates, slice(split_count - 1, split_count))
    final_b = final_split.approach_minima(lambdas[nodes], np.zeros((1, len(nodes), size)))
    if final_b is None:
        return None
    cubic, linear = (compute_interpolation_weights(knots[nodes], knots, order) for order in (4, 2))

    def solve_splits(splits: slice) -> PathIterates | None:
        group, is_usable = _SplitGroup(objective, coordinates, splits), coordinates.column_std > 0
        b = group.approach_minima(lambdas[nodes], final_b * is_usable[splits, None])
        if b is None:
            return None
        _, gradient, hessians = group.build_models(b)
        hessians, hessian_indices = _interpolate_hessians(hessians, linear)
        minimizer = group.create_minimizer(lambdas, hessians, hessian_indices)
        return group.find_minima(minimizer, cubic @ b, cubic @ gradient, linear @ np.sign(b))

    groups = divide_range(split_count, MAX_GROUP_SPLIT_COUNT)
    parts = map_parallel(solve_splits, groups, objective.features[0].size * len(lambdas) * size)
    if not all(parts):
        return None
    return PathIterates(
        *(np.concatenate(arrays).swapaxes(0, 1) for arrays in zip(*parts, strict=True))
    )


def _interpolate_hessians(hessians: Array, weights: Array) -> tuple[Array, IndexArray]:
    """Return Hessians (splits, runs, q, q) for runs of λ that differ little, and each λ's run (L,).

    `weights` (L, nodes) must interpolate linearly, which keeps the nodes' `hessians` positive.
    """
    log_diagonals = np.log(np.einsum("snii->nsi", hessians) + 1e-300)
    changes = np.abs(np.diff(log_diagonals, axis=0, prepend=log_diagonals[:1])).max(axis=(1, 2))
    bins = weights @ changes.cumsum() // MAX_CURVATURE_CHANGE
    _, starts, run_indices, lengths = np.unique_all(bins)
    interpolated = weights[starts + lengths // 2] @ hessians.reshape(*hessians.shape[:2], -1)
    return interpolated.reshape(len(hessians), -1, *hessians.shape[2:]), run_indices


class _SplitRows(NamedTuple):
    """One split's rows in one precision."""

    features: Array  # (k, rows)
    weighted_features: Array
    row_weights: Array
    target: Array
    initial_predictor: Array | None

    def predict_points(self, b: Array) -> Array:
        """Return z (points, 1, rows) for b (points, k)."""
        report_progress()
        linear_predictor = np.dot(b.astype(self.features.dtype), self.features)[:, None]
        if self.initial_predictor is not None:
            linear_predictor += self.initial_predictor
        return linear_predictor


class _SplitGroup:
    """Some splits, each at several λ. Arrays are (splits, λ, …), or flattened to (problems, …).

    Single precision serves until the last passes, which verify every solution in double precision.
    """

    def __init__(
        self, objective: SplitFeaturesObjective, coordinates: ScaledCoordinates, splits: slice
    ) -> None:
        self._family, initial = objective.family, objective.initial_predictor
        self._penalty = PenaltyWeights(*(weights[splits] for weights in coordinates.penalty))
        self._predictor_scale = coordinates.loss_scales.predictor_scale[splits]
        self._double_rows, self._single_rows = [], []
        for split in range(splits.start, splits.stop):
            features, weights = objective.features[split], objective.row_weights[split]
            arrays = features, features * weights, weights, objective.target
            offset = None if initial is None else initial[split]
            self._double_rows.append(_SplitRows(*arrays, offset))
            self._single_rows.append(
                _SplitRows._make([*(values.astype(np.float32) for values in arrays), offset])
            )

    def approach_minima(self, lambdas: Array, b: Array) -> Array | None:
        """Take Newton steps from b until they are short. Return None if they do not settle."""
        scale, indices = self._predictor_scale[:, None, None], np.arange(b[..., 0].size)
        for _ in range(MAX_ITERATION_COUNT):
            _, gradient, hessians = self.build_models(b)
            if not np.isfinite(hessians).all():
                return None
            minimizer = self.create_minimizer(lambdas, hessians, np.arange(len(lambdas)))
            minimum = minimizer.minimize_models(indices, *map(flatten_batch_axes, (b, gradient)))
            previous_b, b = b, minimum.solutions.reshape(b.shape)
            if not (np.abs(b) < MAX_COEFFICIENT * scale).all():
                return None
            if (np.abs(b - previous_b) < MAX_NODE_STEP * scale * (1 + np.abs(b))).all():
                return b
        return None

    def build_models(self, b: Array) -> _Models:
        models = _Models(
            b, self._compute_gradients(self._single_rows, b), np.empty((*b.shape, b.shape[2]))
        )
        for rows, points, hessians in zip(self._single_rows, b, models.hessians, strict=True):
            curvatures = self._family.compute_curvature_diagonal(
                rows.predict_points(points), rows.target
            )
            weights = np.abs(curvatures[:, 0]) * rows.row_weights
            hessians[...] = compute_weighted_grams(rows.features, weights)
        np.einsum("snii->sni", models.hessians)[...] *= 1 + SINGLE_PRECISION_GRAM_ERROR
        return models

    def create_minimizer(
        self, lambdas: Array, hessians: Array, hessian_indices: IndexArray
    ) -> QuadraticBatch:
        """Each of `lambdas` has one of each split's `hessians` (splits, …, q, q)."""
        l2, l1 = (
            flatten_batch_axes(weights[:, None] * lambdas[:, None]) for weights in self._penalty
        )
        indices = hessian_indices + hessians.shape[1] * np.arange(len(hessians))[:, None]
        return QuadraticBatch(
            hessians.reshape(-1, *hessians.shape[2:]), indices.ravel(), PenaltyWeights(l2, l1)
        )

    def find_minima(
        self, minimizer: QuadraticBatch, center: Array, gradient: Array, mean_signs: Array
    ) -> PathIterates:
        """Converge from the models with `gradient` at `center`. `mean_signs` are nearby nodes'."""
        shape = center.shape
        center, gradient, mean_signs = map(flatten_batch_axes, (center, gradient, mean_signs))
        is_nonzero = np.sign(center) * mean_signs > MIN_MEAN_SIGN
        b, indices = (
            center * (is_nonzero | ~minimizer.penalty.nonsmooth_mask),
            np.arange(len(center)),
        )
        gradient = gradient + np.matvec(minimizer.hessians, b - center)
        b = minimizer.minimize_models(indices, b, gradient).solutions
        scale = np.repeat(self._predictor_scale, shape[1])
        converged, step_sizes = np.zeros(len(b), bool), np.full(len(b), MIN_STEP_SIZE)
        for iteration in range(MAX_ITERATION_COUNT):
            is_running = ~converged.reshape(shape[:2]).all(axis=0)
            if not is_running.any() or not np.abs(b).max() < 2 * MAX_COEFFICIENT * scale.max():
                break
            indices = np.tile(is_running, shape[0]).nonzero()[0]
            start, rows = b[indices], self._double_rows if iteration else self._single_rows
            gradient = self._compute_gradients(rows, start.reshape(shape[0], -1, shape[2]))
            b[indices], is_solved = minimizer.minimize_models(
                indices, start, flatten_batch_axes(gradient)
            )
            min_sizes = MIN_COEFFICIENT_SCALE * scale[indices]
            sizes = np.maximum(np.abs(start[:, 1:]).max(axis=1), min_sizes)
            step_size = np.abs(b[indices] - start).max(axis=1) / sizes + MIN_STEP_SIZE
            error = step_size * np.clip(3 * step_size / step_sizes[indices], MIN_ERROR_RATIO, 1)
            converged[indices] |= is_solved & (error <= TOLERANCE) & (iteration > 0)
            step_sizes[indices] = step_size
        condition_number = minimizer.compute_condition_numbers()
        converged &= condition_number < MAX_CONDITION_NUMBER
        return PathIterates(
            b.reshape(shape), converged.reshape(shape[:2]), condition_number.reshape(shape[:2])
        )

    def _compute_gradients(self, split_rows: list[_SplitRows], b: Array) -> Array:
        gradients = np.empty(b.shape)
        for rows, points, gradient in zip(split_rows, b, gradients, strict=True):
            residuals = self._family.compute_residuals(rows.predict_points(points), rows.target)
            gradient[...] = np.dot(residuals[:, 0], rows.weighted_features.T)
        return gradients
