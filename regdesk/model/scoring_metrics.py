"""Unweighted scores of new rows that include their target."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from regdesk.common.formatting import format_number, format_percent
from regdesk.core.arrays import Array, IndexArray
from regdesk.model.fitted_model import FittedModel

MIN_PROBABILITY = 1e-300  # replaces a probability that rounded to 0
PERCENT_SCORE_NAMES = ("Accuracy", "Precision", "Recall", "Caught", "MAPE")


class BatchScores(NamedTuple):
    """Means over the rows of one batch that have both a prediction and a target."""

    row_count: int = 0
    loss: float = 0.0  # the squared error, or the log loss
    accuracy: float = 0.0
    target_mean: float = 0.0
    target_variance: float = 0.0


def compute_regression_scores(predicted: Array, actual: Array) -> BatchScores:
    """Return the scores over the rows where neither value (rows,) is NaN."""
    valid_mask = ~np.isnan(predicted + actual)
    predicted, actual = predicted[valid_mask], actual[valid_mask]
    if not len(actual):
        return BatchScores()
    with np.errstate(over="ignore", invalid="ignore"):
        loss = np.mean((predicted - actual) ** 2)
        return BatchScores(len(actual), loss, 0.0, actual.mean(), actual.var())


def compute_classification_scores(
    model: FittedModel, probabilities: Array, actual: IndexArray
) -> BatchScores:
    """Return the scores for `probabilities` (C, rows) and `actual` class indices (rows,).

    Rows without a prediction, or with the index −1 for a missing or unseen class, are excluded.
    """
    row_indices = np.flatnonzero((actual >= 0) & ~np.isnan(probabilities[0]))
    if not len(row_indices):
        return BatchScores()
    class_indices = actual[row_indices]
    if len(probabilities) == 1:
        positive_probabilities = probabilities[0, row_indices]
        likelihoods = np.where(class_indices, positive_probabilities, 1 - positive_probabilities)
    else:
        likelihoods = probabilities[class_indices, row_indices]
    is_correct = model.predict_class_indices(probabilities)[row_indices] == class_indices
    loss = -np.log(np.maximum(likelihoods, MIN_PROBABILITY)).mean()
    return BatchScores(len(row_indices), loss, is_correct.mean())


def format_total_scores(
    model: FittedModel, batches: Sequence[BatchScores]
) -> list[tuple[str, str]]:
    """Return the name and formatted value of each score over all `batches`, if they have rows."""
    if not (row_count := sum(batch.row_count for batch in batches)):
        return []
    row_counts, losses, accuracies, means, variances = np.array(batches).T
    weights = row_counts / row_count
    with np.errstate(over="ignore", invalid="ignore"):
        loss, offsets = float(weights @ losses), means - means[row_counts.argmax()]
        variance = float(weights @ (variances + (offsets - weights @ offsets) ** 2))
    if model.family.is_classifier:
        scores = {"Log loss": loss, "Accuracy": float(weights @ accuracies)}
    else:
        scores = {"RMSE": math.sqrt(loss), "R²": compute_r_squared(loss, variance)}
    formatted_scores = [(name, format_score(name, value)) for name, value in scores.items()]
    return [*formatted_scores, ("Rows compared", f"{row_count:,}")]


def compute_r_squared(mean_squared_error: float, variance: float) -> float:
    return 1 - mean_squared_error / variance if variance else math.nan


def format_score(name: str, value: float) -> str:
    if name in PERCENT_SCORE_NAMES:
        return format_percent(value)
    if name.startswith("R²") and value > -10:
        return f"{value:z.3f}".replace("-", "−")
    return format_number(value)
