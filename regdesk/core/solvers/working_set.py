"""For more terms than rows: solve on a working set of terms, then check the KKT conditions of all.

Every split has the same number of slots for its working terms. A new term takes the slot of an
inactive one, so that the Hessians and their factors carry over from one λ to the next.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from regdesk.core.arrays import Array, IndexArray, compute_safe_reciprocal
from regdesk.core.penalty import PenaltyWeights
from regdesk.core.solvers.coordinates import ScaledCoordinates
from regdesk.core.solvers.newton import NewtonMinimizer
from regdesk.core.solvers.protocols import MinimizationResult, WarmStart
from regdesk.core.solvers.split_features import SplitFeaturesObjective

SPARE_SLOT_COUNT = 32  # added when the working set grows
SCREENING_THRESHOLD_RATIO = 0.97  # the expected |gradient|/(λ·l1) at which a term is added


class _Screening(NamedTuple):
    gradient: Array  # (S, q), approximate
    threshold_ratios: Array  # (S, n + 1): an upper bound on |gradient|/(λ·l1)


class WorkingSetMinimizer:
    def __init__(self, coordinates: ScaledCoordinates) -> None:
        self.coordinates = coordinates
        self._matrix = matrix = coordinates.problem.training_data.design_matrix
        split_count, _, column_count = coordinates.shape
        l1 = coordinates.penalty.l1[:, :column_count]
        self._inverse_l1 = compute_safe_reciprocal(l1)
        self._is_always_active = (l1 == 0) & (coordinates.column_std > 0)
        self._splits = np.arange(split_count)[:, None]
        self._columns: IndexArray = np.zeros((split_count, 0), dtype=np.intp)  # (S, slots)
        # The error of a threshold ratio in single precision, if Σ|residual| is λ.
        relative_error = (matrix.row_count + 2) * float(np.finfo(np.float32).eps) / 2
        magnitudes = matrix.max_magnitudes + np.abs(coordinates.column_means)
        self._ratio_errors = (
            relative_error * (magnitudes * coordinates.inverse_std) * self._inverse_l1
        )

    @property
    def condition_number(self) -> Array:
        return self._newton.condition_number

    def minimize_objective(self, lam: float, warm_start: WarmStart) -> MinimizationResult:
        b, gradient_point, gradient = warm_start
        if gradient is None:
            gradient = self._compute_initial_gradient(b)
        ratios = self._compute_threshold_ratios(lam, gradient)
        while True:
            self._update_working_set(b, ratios)
            indices = self._flat_indices
            if gradient_point is None:
                inner_start = WarmStart(b.take(indices))
            else:
                inner_start = WarmStart(
                    b.take(indices), gradient_point.take(indices), gradient.take(indices)
                )
            result = self._newton.minimize_objective(lam, inner_start)
            gradient_point = b = np.zeros(b.shape)
            b.put(indices, result.scaled_coefficients)
            residual = self._objective.compute_weighted_residuals(
                result.scaled_coefficients
            ).residual
            gradient, ratios = self._screen_terms(lam, residual)
            gradient.put(indices, result.gradient)
            is_violated = ratios > 1 + 1e-10
            is_violated[self._splits, self._columns] = False
            if not is_violated.any():
                return MinimizationResult(b, gradient, result.converged)

    def _compute_threshold_ratios(self, lam: float, gradient: Array) -> Array:
        """Return |gradient|/(λ·l1) (S, n + 1). Above 1, a zero violates the KKT conditions."""
        magnitudes = np.abs(gradient).reshape(self.coordinates.shape)
        ratios = magnitudes[:, 0] if magnitudes.shape[1] == 1 else magnitudes.max(axis=1)
        ratios *= self._inverse_l1
        ratios *= 1 / lam
        return ratios

    def _screen_terms(self, lam: float, residual: Array) -> _Screening:
        """Use the faster single-precision product, if its error bound permits."""
        errors = np.abs(residual).sum(axis=2, keepdims=True).max(axis=1) / lam * self._ratio_errors
        if errors.max() > 1 - SCREENING_THRESHOLD_RATIO:
            gradient = self._scale_gradient(self._matrix.multiply_transpose(residual))
            return _Screening(gradient, self._compute_threshold_ratios(lam, gradient))
        # BLAS processes four vectors at a time, and is slower on eleven than on twelve.
        padded = np.concatenate([residual, residual[: int(residual[..., 0].size % 4 == 3)]])
        gradient = self._scale_gradient(
            self._matrix.estimate_transpose_product(padded)[: len(residual)]
        )
        return _Screening(gradient, self._compute_threshold_ratios(lam, gradient) + errors)

    def _scale_gradient(self, gradient: Array) -> Array:
        """Convert a gradient by θ (S, C, n + 1) to a contiguous one by b (S, q)."""
        gradient = self.coordinates.scale_derivative_in_place(np.ascontiguousarray(gradient))
        return gradient.reshape(len(gradient), -1)

    def _compute_initial_gradient(self, b: Array) -> Array:
        self._update_working_set(b, np.zeros(self._is_always_active.shape))
        residual = self._objective.compute_weighted_residuals(b.take(self._flat_indices)).residual
        self._columns = self._columns[
            :, :0
        ]  # forces a rebuild: there are no Hessians to update yet
        return self._scale_gradient(self._matrix.multiply_transpose(residual))

    def _update_working_set(self, b: Array, ratios: Array) -> None:
        """Include the active terms of `b`, and the others with the highest threshold `ratios`."""
        is_active = self._is_always_active | b.reshape(self.coordinates.shape).any(axis=1)
        priorities = np.where(is_active, np.inf, ratios)
        is_required, slot_count = priorities > SCREENING_THRESHOLD_RATIO, self._columns.shape[1]
        required_count = int(is_required.sum(axis=1).max())
        if required_count > slot_count:
            # After a long step in λ nearly every term passes the screen, but few become active.
            max_count = max(slot_count, 2 * int(is_active.sum(axis=1).max())) + SPARE_SLOT_COUNT
            padded_count = required_count + max(SPARE_SLOT_COUNT, required_count // 8)
            self._rebuild_working_set(priorities, min(padded_count, max_count, priorities.shape[1]))
            return
        is_required[self._splits, self._columns] = False
        splits, columns = is_required.nonzero()
        if not len(splits):
            return
        slots_by_priority = np.argsort(priorities[self._splits, self._columns], axis=1)
        features = self.coordinates.standardize_columns(splits, columns)
        bounds = np.searchsorted(splits, np.arange(len(b) + 1)).tolist()
        for split, (start, stop) in enumerate(pairwise(bounds)):
            if stop > start:
                slots = slots_by_priority[split, : stop - start]
                self._columns[split][slots] = columns[start:stop]
                self._objective.replace_features(split, slots, features[start:stop])
        self._update_flat_indices()
        self._newton.penalty = self._get_working_penalty()

    def _rebuild_working_set(self, priorities: Array, slot_count: int) -> None:
        columns = np.argpartition(-priorities, slot_count - 1, axis=1)[:, :slot_count]
        self._columns = np.sort(columns, axis=1)
        self._update_flat_indices()
        self._objective = SplitFeaturesObjective.from_columns(self.coordinates, self._columns)
        self._newton = NewtonMinimizer(
            self._objective, self._get_working_penalty(), self.coordinates.loss_scales
        )

    def _update_flat_indices(self) -> None:
        """Locate the working coefficients (S, C·slots) in the flattened b."""
        split_count, output_count, column_count = self.coordinates.shape
        starts = column_count * np.arange(split_count * output_count).reshape(split_count, -1, 1)
        self._flat_indices = (starts + self._columns[:, None]).reshape(split_count, -1)

    def _get_working_penalty(self) -> PenaltyWeights:
        l2, l1 = self.coordinates.penalty
        return PenaltyWeights(l2.take(self._flat_indices), l1.take(self._flat_indices))
