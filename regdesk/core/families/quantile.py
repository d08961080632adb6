"""Quantile regression: the pinball loss, with its corner rounded so that it has a curvature."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from regdesk.core.arrays import Array
from regdesk.core.families.base import ErrorMetric, Family, PointwiseLoss
from regdesk.core.families.links import IdentityLink

MAX_RELATIVE_DUALITY_GAP = 9e-4
MAX_RELATIVE_BANDWIDTH, MIN_RELATIVE_BANDWIDTH = 0.1, 1e-9  # of the target's standard deviation
BANDWIDTH_REDUCTION = 0.6


@dataclass(frozen=True)
class QuantileFamily(Family):
    """loss = σ·[(τ − ½)·u + ½·√(u² + b²)], with u = y − z, τ = `quantile` and b = `bandwidth`.

    As b → 0 the bracket is the pinball loss. σ = `target_std` gives the loss the units of y², like
    the squared loss, which equals fitting y/σ.
    """

    quantile: float = 0.5
    target_std: float = 1.0
    bandwidth: float = 1.0

    name = "quantile"
    task = "regression"
    link = IdentityLink()
    loss_formula = "(s/m) Σ max(τ(y − h), (τ − 1)(y − h))"
    max_curvature = math.inf
    predicts_mean: ClassVar[bool] = False
    calibration_tolerance: ClassVar[float] = 1e-9

    @property
    def description(self) -> str:
        return "median" if self.quantile == 0.5 else f"{self.quantile:g} quantile"

    @property
    def error_metric(self) -> ErrorMetric:
        under, over = self.quantile, 1 - self.quantile
        description = (
            f"The mean error, counted {under:g} times where the prediction is too low and {over:g} "
            "times where it is too high. Lower is better."
        )
        return ErrorMetric("pinball", "Pinball loss", "Mean pinball loss", description)

    @property
    def loss_per_error(self) -> float:
        return self.target_std

    def compute_pointwise_loss(self, linear_predictor: Array, target: Array) -> PointwiseLoss:
        tilt, half_scale = 2 * self.quantile - 1, self.target_std / 2
        errors = linear_predictor - target
        distances = self.compute_distances(errors)
        residual = errors / distances
        residual -= tilt
        residual *= half_scale
        errors *= tilt
        distances -= errors
        distances *= half_scale
        return PointwiseLoss(distances[..., 0, :], residual)

    def compute_curvature(self, linear_predictor: Array, target: Array) -> Array:
        distances = self.compute_distances(linear_predictor - target)
        return (self.target_std / 2 * (self.bandwidth / distances) ** 2 / distances)[..., None, :]

    def compute_row_errors(self, linear_predictor: Array, target: Array) -> Array:
        errors = target - linear_predictor[..., 0, :]
        return errors * (self.quantile - (errors < 0))

    def calibrate_parameters(self, linear_predictor: Array, target: Array, weights: Array) -> Self:
        """Return the family with the target's scale, and a bandwidth that is narrow enough.

        At the minimum of the rounded loss, the slopes e/d are feasible for the dual linear program.
        So ½·Σ(|e| − e²/d) bounds how far the pinball loss is above the linear program's.
        """
        deviations = target - np.average(target, weights=weights)
        target_std = math.sqrt(np.average(deviations**2, weights=weights)) or 1.0
        fraction = min(self.bandwidth / self.target_std, MAX_RELATIVE_BANDWIDTH)
        errors = np.abs(linear_predictor - target)
        max_gap = MAX_RELATIVE_DUALITY_GAP * self.compute_row_errors(linear_predictor[None], target)
        while True:
            family = replace(self, target_std=target_std, bandwidth=fraction * target_std)
            gaps = errors * (1 - errors / family.compute_distances(errors)) / 2
            if gaps @ weights <= max_gap @ weights or fraction < MIN_RELATIVE_BANDWIDTH:
                return family
            fraction *= BANDWIDTH_REDUCTION

    def compute_distances(self, errors: Array) -> Array:
        """Return √(e² + b²), as a new array."""
        distances = errors * errors
        distances += self.bandwidth**2
        return np.sqrt(distances, out=distances)
