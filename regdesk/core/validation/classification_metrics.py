"""Ranking and classification metrics of probabilities. Every count is a sum of row weights."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from regdesk.core.arrays import Array, BoolArray, IndexArray

CALIBRATION_BIN_COUNT = 10


@dataclass(frozen=True, eq=False)
class ThresholdCurve:
    """The predicted positives as the threshold falls through each of k distinct probabilities."""

    thresholds: Array  # (k + 1,), starting at infinity
    true_positives: Array  # (k + 1,)
    false_positives: Array  # (k + 1,)

    @classmethod
    def from_probabilities(
        cls, probabilities: Array, is_positive: BoolArray, weights: Array
    ) -> Self:
        order = np.argsort(-probabilities)
        probabilities, weights, is_positive = (
            probabilities[order],
            weights[order],
            is_positive[order],
        )
        is_last_of_tie = np.append(probabilities[1:] != probabilities[:-1], True)
        return cls(
            np.append(np.inf, probabilities[is_last_of_tie]),
            np.append(0, np.cumsum(weights * is_positive)[is_last_of_tie]),
            np.append(0, np.cumsum(weights * ~is_positive)[is_last_of_tie]),
        )

    @property
    def predicted_positives(self) -> Array:
        return self.true_positives + self.false_positives

    @property
    def recall(self) -> Array:
        return divide_or_nan(self.true_positives, self.true_positives[-1])

    @property
    def false_positive_rate(self) -> Array:
        return divide_or_nan(self.false_positives, self.false_positives[-1])

    @property
    def precision(self) -> Array:
        return divide_or_nan(self.true_positives, self.predicted_positives)

    @property
    def predicted_positive_rate(self) -> Array:
        predicted_positives = self.predicted_positives
        return predicted_positives / predicted_positives[-1]

    @property
    def lift(self) -> Array:
        return divide_or_nan(self.recall, self.predicted_positive_rate)

    @property
    def auc(self) -> float:
        return float(np.trapezoid(self.recall, self.false_positive_rate))

    @property
    def average_precision(self) -> float:
        return float(np.diff(self.recall) @ self.precision[1:])

    def select_points(self, indices: IndexArray) -> Self:
        return type(self)(
            self.thresholds[indices], self.true_positives[indices], self.false_positives[indices]
        )

    def align_thresholds(self, other: Self) -> Self:
        """Return this curve with the thresholds at which `other` predicts as many positives."""
        counts = self.predicted_positives * (1 - 1e-12)  # sums in another order round differently
        indices = np.searchsorted(other.predicted_positives[:-1], counts)
        return type(self)(other.thresholds[indices], self.true_positives, self.false_positives)

    def find_threshold_index(self, threshold: float) -> int:
        """Return the point at which probabilities from `threshold` up are predicted positive."""
        return int(np.searchsorted(-self.thresholds, -threshold, "right")) - 1

    def compute_confusion_matrix(self, threshold: float) -> Array:
        """Return the counts (2, 2), actual by predicted."""
        index = self.find_threshold_index(threshold)
        positives = np.array([self.false_positives[index], self.true_positives[index]])
        class_totals = np.array([self.false_positives[-1], self.true_positives[-1]])
        return np.column_stack([class_totals - positives, positives])

    def find_min_cost_threshold(
        self, false_positive_cost: float, false_negative_cost: float
    ) -> float:
        """Return a threshold of minimum total cost, with as few decimals as possible."""
        costs = (
            false_positive_cost * self.false_positives - false_negative_cost * self.true_positives
        )
        index = int(np.argmin(costs))
        upper = min(float(self.thresholds[index]), 1.0)
        lower = float(self.thresholds[index + 1]) if index + 1 < len(costs) else 0.0
        midpoints = (round((lower + upper) / 2, digits) for digits in range(1, 17))
        return next((midpoint for midpoint in midpoints if lower < midpoint <= upper), upper)


class CalibrationBins(NamedTuple):
    """Bins of about equal weight, by increasing probability."""

    predicted: Array  # the mean probability
    observed: Array  # the fraction of positives
    weight: Array


def compute_calibration(curve: ThresholdCurve) -> CalibrationBins:
    weights, rates = np.diff(curve.predicted_positives), curve.predicted_positive_rate
    bins = ((1 - (rates[1:] + rates[:-1]) / 2) * CALIBRATION_BIN_COUNT).astype(int)
    predicted, observed, bin_weights = (
        np.bincount(bins, values).astype(float)
        for values in (curve.thresholds[1:] * weights, np.diff(curve.true_positives), weights)
    )
    has_rows = bin_weights > 0
    bin_weights = bin_weights[has_rows]
    return CalibrationBins(
        predicted[has_rows] / bin_weights, observed[has_rows] / bin_weights, bin_weights
    )


def divide_or_nan(numerator: Array, denominator: Array | float) -> Array:
    """Return the quotient, or NaN where `denominator` is 0."""
    quotient = np.full(np.shape(numerator), np.nan)
    return np.divide(numerator, denominator, out=quotient, where=denominator != 0)
