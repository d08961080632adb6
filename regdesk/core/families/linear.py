"""Least squares, on the target or on its logarithm."""

from typing import ClassVar

import numpy as np

from regdesk.core.arrays import Array
from regdesk.core.families.base import ErrorMetric, Family, PointwiseLoss
from regdesk.core.families.links import IdentityLink, Link, LogLink

SQUARED_ERROR = ErrorMetric(
    "mse",
    "RMSE",
    "Mean squared error",
    "The typical error, in the target's units. Lower is better.",
    is_squared=True,
)
SQUARED_LOG_ERROR = ErrorMetric(
    "log_mse",
    "RMSE (log)",
    "Mean squared error (log)",
    "The typical error in the target's logarithm: 0.1 is about 10%. Lower is better.",
    is_squared=True,
)


class LinearFamily(Family):
    """loss = ½(z − y)²."""

    name = "linear"
    task = "regression"
    link: ClassVar[Link] = IdentityLink()
    error_metric = SQUARED_ERROR
    loss_formula = "(1/2m) Σ (h − y)²"
    max_curvature = 1.0
    is_quadratic = True
    has_free_dispersion = True

    def compute_pointwise_loss(self, linear_predictor: Array, target: Array) -> PointwiseLoss:
        residual = linear_predictor - target
        return PointwiseLoss(residual[..., 0, :] ** 2 / 2, residual)

    def compute_curvature(self, linear_predictor: Array, target: Array) -> Array:
        return np.ones(linear_predictor.shape)[..., None, :]

    def compute_row_errors(self, linear_predictor: Array, target: Array) -> Array:
        return (linear_predictor[..., 0, :] - target) ** 2


class LogTargetFamily(LinearFamily):
    """The squared loss on y = log(target), which is also the scale of its row errors."""

    link = LogLink()
    error_metric = SQUARED_LOG_ERROR
    has_log_target = True

    def decode_target(self, target: Array) -> Array:
        return np.exp(target)
