"""The scores that can choose λ in place of the family's own, each as a mean of row errors."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from regdesk.common.errors import UserError
from regdesk.config.stages import SolverConfig
from regdesk.core.arrays import Array
from regdesk.core.families.base import ErrorMetric, Family, Task
from regdesk.core.families.linear import SQUARED_ERROR
from regdesk.core.validation.predictions import RowPredictions


class DecisionRule(NamedTuple):
    threshold: float
    false_alarm_cost: float
    miss_cost: float

    @classmethod
    def from_config(cls, config: SolverConfig) -> DecisionRule:
        return cls(config.threshold, config.false_alarm_cost or 1.0, config.miss_cost or 1.0)


class RowMetric(NamedTuple):
    """Lower errors are better, so AUC is scored as 1 − AUC."""

    label: str
    error_metric: ErrorMetric
    tasks: tuple[Task, ...]
    compute_row_errors: Callable[[RowPredictions, DecisionRule], Array]


def _compute_absolute_errors(predictions: RowPredictions, _: DecisionRule) -> Array:
    return np.sqrt(predictions.squared_response_errors)


def _compute_percentage_errors(predictions: RowPredictions, rule: DecisionRule) -> Array:
    return _compute_absolute_errors(predictions, rule) / np.abs(predictions.actual_values)


def _compute_ranking_errors(predictions: RowPredictions, _: DecisionRule) -> Array:
    """Return each row's share of wrongly ranked pairs, scaled so that the mean is 1 − AUC."""
    errors, class_count = np.zeros(len(predictions.target)), 0
    for index, scores in enumerate(predictions.ranking_scores):
        curve = predictions.get_ranking_curve(index)
        if np.isnan(curve.auc):
            continue
        points = np.searchsorted(-curve.thresholds, -scores)
        # Of the other class, the fraction that ranks higher, with half of the ties.
        negatives_above, positives_above = (
            (rates[points - 1] + rates[points]) / 2
            for rates in (curve.false_positive_rate, curve.recall)
        )
        prevalence, class_count = curve.precision[-1], class_count + 1
        errors += np.where(
            predictions.get_class_mask(index),
            negatives_above / (2 * prevalence),
            (1 - positives_above) / (2 * (1 - prevalence)),
        )
    return errors / class_count if class_count else errors + 0.5


def _compute_costs(predictions: RowPredictions, rule: DecisionRule) -> Array:
    is_flagged = predictions.predicted_response[0] >= rule.threshold
    return np.where(
        predictions.target == 1, rule.miss_cost * ~is_flagged, rule.false_alarm_cost * is_flagged
    )


def _define_metric(key: str, name: str, description: str) -> ErrorMetric:
    return ErrorMetric(key, name, name, f"{description} Lower is better.")


ROW_METRICS: frozendict[str, RowMetric] = frozendict(
    rmse=RowMetric(
        "RMSE", SQUARED_ERROR, ("regression",), lambda rows, _: rows.squared_response_errors
    ),
    mae=RowMetric(
        "MAE",
        _define_metric("mae", "MAE", "The mean size of the errors."),
        ("regression",),
        _compute_absolute_errors,
    ),
    mape=RowMetric(
        "Percentage error",
        _define_metric("mape", "MAPE", "The mean error, as a share of the actual value."),
        ("regression",),
        _compute_percentage_errors,
    ),
    auc=RowMetric(
        "AUC",
        _define_metric("auc_error", "1 − AUC", "The share of pairs that are ranked wrongly."),
        ("binary", "multiclass"),
        _compute_ranking_errors,
    ),
    cost=RowMetric(
        "Cost of errors",
        _define_metric("cost", "Cost per row", "The cost of the errors at the threshold."),
        ("binary",),
        _compute_costs,
    ),
)


def find_metric_conflict(name: str, family: Family, target: Array) -> str | None:
    """Return why the metric `name` cannot score `family` on y = `target`, if it cannot."""
    if (metric := ROW_METRICS.get(name)) is None:
        return None
    if family.task not in metric.tasks:
        return f"{metric.label} does not apply to a {family.name} model."
    if metric.compute_row_errors is _compute_percentage_errors:
        has_zero = not family.decode_target(target).all()
        return "A percentage error is undefined where the target is 0." if has_zero else None
    return None


def select_row_metric(name: str, family: Family, target: Array) -> RowMetric | None:
    """Return the metric `name`, or None if it is the family's own."""
    if conflict := find_metric_conflict(name, family, target):
        raise UserError(
            f"`metric` cannot be “{name}”. {conflict}",
            code="unsupported_metric",
            option_names=["metric"],
            metric=name,
        )
    metric = ROW_METRICS.get(name)
    return None if metric is None or metric.error_metric == family.error_metric else metric
