"""The log loss for two classes and for more."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from regdesk.core.arrays import Array, IndexArray
from regdesk.core.families.base import ErrorMetric, Family, PointwiseLoss
from regdesk.core.families.links import LogitLink, SoftmaxLink

# By item size in bytes. eᵘ is far from overflow here, and log(1 + eᵘ) equals u to rounding.
MAX_EXPONENTS = frozendict({4: 40.0, 8: 300.0})
MAX_UNSHIFTED_SCORE = 30.0  # below it, the softmax need not subtract each row's maximum

LOG_LOSS = ErrorMetric(
    "log_loss",
    "Log loss",
    "Mean log loss",
    "How surprised the model is by the true classes. Lower is better.",
)


class LogisticFamily(Family):
    """loss = −y·log h − (1 − y)·log(1 − h) = log(1 + eᵘ), with u = (1 − 2y)·z."""

    name = "logistic"
    task = "binary"
    link = LogitLink()
    error_metric = LOG_LOSS
    loss_formula = "−(1/m) Σ [y log h + (1 − y) log(1 − h)]"
    max_curvature = 0.25

    def compute_pointwise_loss(self, linear_predictor: Array, target: Array) -> PointwiseLoss:
        sign = 1 - 2 * target
        odds = linear_predictor * sign
        excess = _exponentiate_in_place(odds)
        denominator = odds + 1
        odds /= denominator
        odds *= sign
        return PointwiseLoss(_take_log_in_place(denominator, excess), odds)

    def compute_residuals(self, linear_predictor: Array, target: Array) -> Array:
        sign = 1 - 2 * target
        inverse_odds = linear_predictor * -sign
        _exponentiate_in_place(inverse_odds)
        inverse_odds += 1
        return np.divide(sign, inverse_odds, out=inverse_odds)

    def compute_curvature(self, linear_predictor: Array, target: Array) -> Array:
        minority_odds = np.exp(-np.abs(linear_predictor))
        return (minority_odds / (1 + minority_odds) ** 2)[..., None, :]

    def compute_row_errors(self, linear_predictor: Array, target: Array) -> Array:
        odds = linear_predictor * (1 - 2 * target)
        excess = _exponentiate_in_place(odds)
        odds += 1
        return _take_log_in_place(odds, excess)


@dataclass(frozen=True)
class MultinomialFamily(Family):
    """loss = −log h_y, with h = softmax(z) and y the class index."""

    class_count: int

    name = "multinomial"
    task = "multiclass"
    link = SoftmaxLink()
    error_metric = LOG_LOSS
    loss_formula = "−(1/m) Σ log h(y)"
    max_curvature = 0.5

    @property
    def output_count(self) -> int:
        return self.class_count

    def compute_pointwise_loss(self, linear_predictor: Array, target: Array) -> PointwiseLoss:
        odds, actual, actual_scores = _exponentiate_scores(linear_predictor, target)
        # h − 1 cancels when h is near 1, so it is computed as minus the sum of the other classes.
        flat_odds = odds.reshape(*odds.shape[:-2], self.class_count * len(target))
        odds_sum = flat_odds.take(actual, axis=-1)
        flat_odds[..., actual] = 0
        other_odds = odds.sum(axis=-2)
        flat_odds[..., actual] = -other_odds
        odds_sum += other_odds
        odds *= (1 / odds_sum)[..., None, :]
        return PointwiseLoss(np.maximum(np.log(odds_sum) - actual_scores, 0), odds)

    def compute_curvature(self, linear_predictor: Array, target: Array) -> Array:
        probabilities = self.link.apply_inverse(linear_predictor)
        curvature = -probabilities[..., None, :] * probabilities[..., None, :, :]
        # h·(1 − h) rounds to 0 when h is near 1, which would make the matrix indefinite.
        diagonal = np.arange(self.class_count)
        curvature[..., diagonal, diagonal, :] = 0
        curvature[..., diagonal, diagonal, :] = -curvature.sum(axis=-2)
        return curvature

    def compute_curvature_diagonal(self, linear_predictor: Array, target: Array) -> Array:
        # |residual| is h or 1 − h, and keeps its digits when the actual class is nearly certain.
        magnitudes = np.abs(self.compute_pointwise_loss(linear_predictor, target).residual)
        return magnitudes * np.abs(1 - magnitudes)

    def multiply_curvature(self, linear_predictor: Array, target: Array, changes: Array) -> Array:
        probabilities = self.link.apply_inverse(linear_predictor)
        return probabilities * (changes - (probabilities * changes).sum(axis=-2, keepdims=True))

    def compute_row_errors(self, linear_predictor: Array, target: Array) -> Array:
        odds, _, actual_scores = _exponentiate_scores(linear_predictor, target)
        return np.maximum(np.log(odds.sum(axis=-2)) - actual_scores, 0)


class _RelativeOdds(NamedTuple):
    odds: Array  # (…, C, rows), contiguous: exp(z), divided by any constant in each row
    actual_indices: IndexArray  # (rows,): of each row's class, in the flattened last two axes
    actual_scores: Array  # (…, rows): the log of its odds


def _exponentiate_scores(scores: Array, target: Array) -> _RelativeOdds:
    if (
        not -MAX_UNSHIFTED_SCORE
        < scores.min(initial=0)
        <= scores.max(initial=0)
        < MAX_UNSHIFTED_SCORE
    ):
        scores = scores - scores.max(axis=-2, keepdims=True)
    class_count, row_count = scores.shape[-2:]
    indices = target.astype(np.intp) * row_count + np.arange(row_count)
    flat_scores = scores.reshape(*scores.shape[:-2], class_count * row_count)
    return _RelativeOdds(np.exp(scores, order="C"), indices, flat_scores.take(indices, axis=-1))


def _exponentiate_in_place(exponent: Array) -> Array | None:
    """Overwrite u with exp(min(u, limit)). Return the clipped excess, if there is any."""
    excess, limit = None, MAX_EXPONENTS[exponent.itemsize]
    if exponent.max(initial=0) > limit:
        excess = np.maximum(exponent - limit, 0)
        np.minimum(exponent, limit, out=exponent)
    np.exp(exponent, out=exponent)
    return excess


def _take_log_in_place(denominator: Array, excess: Array | None) -> Array:
    """Return log(1 + eᵘ) (…, rows), overwriting `denominator` = 1 + eᵘ (…, 1, rows)."""
    np.log(denominator, out=denominator)
    return (denominator if excess is None else denominator + excess)[..., 0, :]
