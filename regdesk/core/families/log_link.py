"""Counts and amounts: the mean is h = exp(z), and the loss is half the unit deviance."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
lazy from scipy.special import digamma

from regdesk.core.arrays import Array
from regdesk.core.families.base import ErrorMetric, Family, PointwiseLoss, TargetDomain
from regdesk.core.families.links import LogLink

MAX_LOG_MEAN = 150.0  # keeps the deviance and its square finite
MIN_DISPERSION, MAX_DISPERSION = 1e-6, 1e4
DISPERSION_TOLERANCE = 1e-8  # relative

NON_NEGATIVE = TargetDomain("0 or more", lambda target: target >= 0)
POSITIVE = TargetDomain("above 0", lambda target: target > 0)


class LogLinkFamily(Family):
    task = "regression"
    link = LogLink()
    max_curvature = math.inf
    target_domain = NON_NEGATIVE

    @abstractmethod
    def compute_variance(self, mean: Array) -> Array:
        """Return V(h), to which the variance of y is proportional."""

    @property
    def error_metric(self) -> ErrorMetric:
        description = (
            f"The mean {self.description} deviance: the misfit, given the expected spread."
        )
        return ErrorMetric(
            "deviance", "Deviance", "Mean deviance", f"{description} Lower is better."
        )

    def compute_row_errors(self, linear_predictor: Array, target: Array) -> Array:
        return 2 * self.compute_pointwise_loss(linear_predictor, target).loss

    def standardize_residuals(self, linear_predictor: Array, target: Array) -> Array:
        """Return Pearson residuals, (y − h)/√V(h)."""
        mean = np.exp(_clip_log_mean(linear_predictor))
        return (target - mean) / np.sqrt(self.compute_variance(mean))

    def restore_target(self, linear_predictor: Array, residuals: Array) -> Array:
        mean = np.exp(_clip_log_mean(linear_predictor))
        return mean + residuals * np.sqrt(self.compute_variance(mean))


class PoissonFamily(LogLinkFamily):
    """loss = y·log(y/h) − y + h."""

    name = "poisson"
    description = "Poisson"
    loss_formula = "(1/m) Σ [y log(y/h) − y + h]"

    def compute_variance(self, mean: Array) -> Array:
        return mean

    def compute_pointwise_loss(self, linear_predictor: Array, target: Array) -> PointwiseLoss:
        z = _clip_log_mean(linear_predictor)
        residual = np.exp(z)
        residual -= target
        loss = _compute_log_or_zero(target) - z
        loss *= target
        loss += residual
        return _build_pointwise_loss(loss, residual)

    def compute_curvature(self, linear_predictor: Array, target: Array) -> Array:
        return np.exp(_clip_log_mean(linear_predictor))[..., None, :]


class GammaFamily(LogLinkFamily):
    """loss = y/h − log(y/h) − 1."""

    name = "gamma"
    description = "gamma"
    loss_formula = "(1/m) Σ [y/h − log(y/h) − 1]"
    target_domain = POSITIVE
    has_free_dispersion = True

    def compute_variance(self, mean: Array) -> Array:
        return mean**2

    def compute_pointwise_loss(self, linear_predictor: Array, target: Array) -> PointwiseLoss:
        log_ratio = _clip_log_mean(np.log(target) - linear_predictor)
        residual = np.exp(log_ratio)
        np.subtract(1, residual, out=residual)
        loss = -log_ratio
        loss -= residual
        return _build_pointwise_loss(loss, residual)

    def compute_curvature(self, linear_predictor: Array, target: Array) -> Array:
        return np.exp(_clip_log_mean(np.log(target) - linear_predictor))[..., None, :]


@dataclass(frozen=True)
class TweedieFamily(LogLinkFamily):
    """loss = h²⁻ᵖ/(2 − p) + y·h¹⁻ᵖ/(p − 1) − y²⁻ᵖ/((p − 1)(2 − p)), for 1 < p < 2."""

    tweedie_power: float = 1.5

    name = "tweedie"
    loss_formula = "(1/m) Σ [h^(2−p)/(2 − p) + y h^(1−p)/(p − 1) − y^(2−p)/((p − 1)(2 − p))]"
    has_free_dispersion: ClassVar[bool] = True

    @property
    def description(self) -> str:
        return f"Tweedie (power {self.tweedie_power:g})"

    def compute_variance(self, mean: Array) -> Array:
        return mean**self.tweedie_power

    def compute_pointwise_loss(self, linear_predictor: Array, target: Array) -> PointwiseLoss:
        p = self.tweedie_power
        rising, falling = self._compute_powers(linear_predictor, target)
        residual = rising - falling
        rising *= 1 / (2 - p)
        falling *= 1 / (p - 1)
        rising += falling
        rising -= target ** (2 - p) / ((p - 1) * (2 - p))
        return _build_pointwise_loss(rising, residual)

    def compute_curvature(self, linear_predictor: Array, target: Array) -> Array:
        p = self.tweedie_power
        rising, falling = self._compute_powers(linear_predictor, target)
        return ((2 - p) * rising + (p - 1) * falling)[..., None, :]

    def _compute_powers(self, linear_predictor: Array, target: Array) -> tuple[Array, Array]:
        """Return h²⁻ᵖ and y·h¹⁻ᵖ."""
        p, z = self.tweedie_power, _clip_log_mean(linear_predictor)
        rising = np.exp((2 - p) * z)
        # At the default power, one exponential gives both.
        return rising, target / rising if p == 1.5 else target * np.exp((1 - p) * z)


@dataclass(frozen=True)
class NegativeBinomialFamily(LogLinkFamily):
    """loss = y·log(y/h) − (y + 1/α)·log((1 + α·y)/(1 + α·h)), with α = `dispersion`."""

    dispersion: float = 1.0

    name = "negative-binomial"
    loss_formula = "(1/m) Σ [y log(y/h) − (y + 1/α) log((1 + αy)/(1 + αh))]"
    calibration_tolerance: ClassVar[float] = 1e-6

    @property
    def description(self) -> str:
        return f"negative binomial (α = {self.dispersion:.3g})"

    def compute_variance(self, mean: Array) -> Array:
        return mean * (1 + self.dispersion * mean)

    def compute_pointwise_loss(self, linear_predictor: Array, target: Array) -> PointwiseLoss:
        alpha, z = self.dispersion, _clip_log_mean(linear_predictor)
        mean = np.exp(z)
        loss = (np.log1p(alpha * mean) - np.log1p(alpha * target)) * (target + 1 / alpha)
        loss += target * (_compute_log_or_zero(target) - z)
        return _build_pointwise_loss(loss, (mean - target) / (1 + alpha * mean))

    def compute_curvature(self, linear_predictor: Array, target: Array) -> Array:
        alpha, mean = self.dispersion, np.exp(_clip_log_mean(linear_predictor))
        return (mean * (1 + alpha * target) / (1 + alpha * mean) ** 2)[..., None, :]

    def calibrate_parameters(self, linear_predictor: Array, target: Array, weights: Array) -> Self:
        """Return the family with the α of greatest likelihood."""
        mean = np.exp(_clip_log_mean(linear_predictor))
        values, value_indices = np.unique(target[target > 0], return_inverse=True)
        value_weights = np.bincount(value_indices, weights[target > 0])

        def compute_score(alpha: float) -> float:
            """Return a positive multiple of the log-likelihood's derivative by α."""
            value_terms = digamma(1 / alpha) - digamma(values + 1 / alpha)
            row_terms = np.log1p(alpha * mean) + alpha * (target - mean) / (1 + alpha * mean)
            return value_weights @ value_terms + weights @ row_terms

        lower, upper = MIN_DISPERSION, MAX_DISPERSION
        while upper > lower * (1 + DISPERSION_TOLERANCE):
            middle = math.sqrt(lower * upper)
            lower, upper = (middle, upper) if compute_score(middle) > 0 else (lower, middle)
        return type(self)(lower)


def _clip_log_mean(values: Array) -> Array:
    """Return `values` itself if no entry needs clipping, which saves a copy."""
    if -MAX_LOG_MEAN <= values.min(initial=0) <= values.max(initial=0) <= MAX_LOG_MEAN:
        return values
    return values.clip(-MAX_LOG_MEAN, MAX_LOG_MEAN)


def _compute_log_or_zero(target: Array) -> Array:
    return np.log(np.where(target > 0, target, 1.0))


def _build_pointwise_loss(loss: Array, residual: Array) -> PointwiseLoss:
    """Rounding can take `loss` (…, 1, rows) just below zero, so it is clipped in place."""
    return PointwiseLoss(np.maximum(loss, 0, out=loss)[..., 0, :], residual)
