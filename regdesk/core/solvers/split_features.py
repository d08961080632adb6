"""The objective on a dense copy of each split's own features: few rows, axes or working terms."""

from typing import Self

import numpy as np

from regdesk.core.arrays import ALL, Array, IndexArray, Selector, multiply_batched
from regdesk.core.class_pair_hessians import extract_pair_curvatures
from regdesk.core.families.base import PointwiseLoss
from regdesk.core.likelihood import LossGradient
from regdesk.core.linear_algebra import compute_weighted_grams
from regdesk.core.penalty import PenaltyWeights
from regdesk.core.problem import Problem
from regdesk.core.solvers.class_block_hessian import ClassBlockHessian, build_hessians
from regdesk.core.solvers.coordinates import ScaledCoordinates
from regdesk.core.solvers.hessians import (
    DenseHessian,
    HessianOperator,
)
from regdesk.core.solvers.protocols import ObjectiveTraits

MIN_PARTIAL_PASS_ELEMENT_COUNT = 200_000  # below it, finding the unchanged splits costs more


class SplitFeaturesObjective:
    """Each split has k dense features of its own, of which the first is 1."""

    def __init__(
        self, problem: Problem, features: Array, splits: slice = ALL, rows: Selector = ALL
    ) -> None:
        """`features` (S, k, rows) are for `splits` and `rows` of `problem`."""
        data, family = problem.training_data, problem.family
        self.features, self.family = features, family
        training_mask = data.get_row_mask(problem.splits.training_mask[splits])
        self.row_weights = (training_mask * data.row_weights)[:, rows]
        self.traits = ObjectiveTraits(
            features.shape[2],
            family.output_count,
            features.shape[1],
            family.is_quadratic,
            can_share_hessians=False,
            has_exact_hessians=not problem.family.has_many_classes,
        )
        self._last_evaluation: tuple[Array, LossGradient] | None = None
        self._max_magnitudes = np.maximum(features.max(axis=2), -features.min(axis=2))
        intercepts = problem.initial_fit.intercepts[splits, None, None]
        self.target, self.initial_predictor = data.target[rows], None  # z at b = 0, unless 0
        if family.is_quadratic:  # subtracting from y, for each split, keeps the digits of z
            self.target = data.adjusted_target[rows] - intercepts
        elif data.offset is not None:
            self.initial_predictor = intercepts + data.offset[rows]
        elif intercepts.any():
            self.initial_predictor = intercepts

    @classmethod
    def from_columns(cls, coordinates: ScaledCoordinates, columns: IndexArray) -> Self:
        """Use `columns` of [1, X]: (S, k), or (k,) for every split."""
        splits = np.arange(coordinates.shape[0])[:, None]
        features = coordinates.standardize_columns(*np.broadcast_arrays(splits, columns))
        return cls(coordinates.problem, features)

    def compute_weighted_residuals(self, b: Array, splits: slice = ALL) -> PointwiseLoss:
        """Return the summed loss (S,), and each row's weighted ∂loss/∂z (S, C, rows)."""
        linear_predictor = self._compute_linear_predictor(b, splits)
        target = self.target[splits] if self.family.is_quadratic else self.target
        loss, residual = self.family.compute_pointwise_loss(linear_predictor, target)
        residual *= self.row_weights[splits, None]
        return PointwiseLoss(np.vecdot(loss, self.row_weights[splits]), residual)

    def compute_loss_gradient(self, b: Array) -> LossGradient:
        """Leading splits whose b is unchanged since the last call need no pass."""
        if self.features.size < MIN_PARTIAL_PASS_ELEMENT_COUNT:
            loss, residual = self.compute_weighted_residuals(b)
            return LossGradient(loss, (residual @ self.features.mT).reshape(b.shape))
        loss, gradient = np.empty(len(b)), np.empty(b.shape)
        first_index = 0
        if self._last_evaluation:
            last_b, (loss[:], gradient[:]) = self._last_evaluation
            first_index = int((b != last_b).any(axis=1).argmax())
        splits = slice(first_index, None)
        loss[splits], residual = self.compute_weighted_residuals(b, splits)
        gradient[splits] = (residual @ self.features[splits].mT).reshape(len(residual), -1)
        self._last_evaluation = b.copy(), LossGradient(loss, gradient)
        return LossGradient(loss, gradient)

    def compute_hessians(
        self, b: Array, is_shared: bool, penalty: PenaltyWeights
    ) -> HessianOperator:
        linear_predictor, is_exact = (
            self._compute_linear_predictor(b),
            self.traits.has_exact_hessians,
        )
        if is_exact:
            curvature = self.family.compute_curvature(linear_predictor, self.target)
            self._curvature = curvature * self.row_weights[:, None, None]
        else:
            curvature = self.family.compute_curvature_diagonal(linear_predictor, self.target)
            self._curvature = curvature * self.row_weights[:, None]

        def compute_grams(split: int) -> Array:
            curvature = self._curvature[split]
            weights = extract_pair_curvatures(curvature) if is_exact else curvature
            return compute_weighted_grams(self.features[split], weights)

        cost = self.features[0].size * b.shape[1]
        self._hessians = build_hessians(compute_grams, self.traits, penalty, cost)
        self._hessian_point = b.reshape(len(b), self.traits.output_count, -1).copy()
        return self._hessians

    def compute_predictor_drift(self, b: Array) -> Array:
        changes = np.abs(b.reshape(self._hessian_point.shape) - self._hessian_point)
        return (changes * self._max_magnitudes[:, None]).max(axis=(1, 2))

    def replace_features(self, split: int, indices: IndexArray, new_features: Array) -> None:
        """Write `new_features` (indices, rows) at `indices`, and update the last Hessians."""
        features, output_count = self.features[split], self.traits.output_count
        features[indices], self._last_evaluation = new_features, None
        self._max_magnitudes[split, indices] = np.abs(new_features).max(axis=1)
        self._hessian_point[split, :, indices] = 0
        if isinstance(self._hessians, ClassBlockHessian):
            block_rows = multiply_batched(
                self._curvature[split][:, None] * new_features, features.T
            )
            self._hessians.replace_block_rows(split, indices, block_rows)
            return
        weighted = self._curvature[split][:, None] * new_features[:, None]  # (C, indices, C, rows)
        hessian_rows = multiply_batched(weighted, features.T).reshape(
            output_count * len(indices), -1
        )
        term_indices = (indices + len(features) * np.arange(output_count)[:, None]).ravel()
        assert isinstance(self._hessians, DenseHessian)
        self._hessians.replace_rows(split, term_indices, hessian_rows)

    def _compute_linear_predictor(self, b: Array, splits: slice = ALL) -> Array:
        b = b.reshape(len(b), self.traits.output_count, -1)
        linear_predictor = b[splits] @ self.features[splits]
        if self.initial_predictor is not None:
            linear_predictor += self.initial_predictor[splits]
        return linear_predictor
