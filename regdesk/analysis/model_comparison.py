"""Paired comparison of two models that were validated on the same rows and folds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Literal, NamedTuple, Self

import numpy as np

from regdesk.common.errors import UserError
from regdesk.config.column_remapping import copy_row_formulas
from regdesk.config.fit_config import FitConfig
from regdesk.config.stages import SplitConfig
from regdesk.core.arrays import Array
from regdesk.core.families.base import ErrorMetric
from regdesk.core.families.linear import SQUARED_ERROR
from regdesk.core.validation.predictions import compute_clustered_standard_error
from regdesk.pipeline.metrics import ROW_METRICS, DecisionRule
from regdesk.pipeline.model_fit import ModelFit
from regdesk.pipeline.validation_scheme import get_fixed_validation_options

STANDARD_ERROR_THRESHOLD = 2.0
SHARED_VALIDATION_FIELDS = (
    *("positive", "weights", "weight_type", "where", "excluded", "keep_extremes"),
    *(field.name for field in fields(SplitConfig)),
)


class ScoreDifference(NamedTuple):
    """The result of `FitResult.compare`, in the displayed error metric, such as RMSE."""

    score: float  # of the other model
    difference: float  # negative if the other model is better
    se: float  # the paired standard error of `difference`

    @property
    def finding(self) -> Literal["better", "worse", "within noise"]:
        if abs(self.difference) <= STANDARD_ERROR_THRESHOLD * self.se + 1e-9 * self.score:
            return "within noise"
        return "better" if self.difference < 0 else "worse"


class ValidationErrors(NamedTuple):
    mean_error: float
    row_errors: Array  # out of fold, for each validation row


@dataclass(frozen=True, eq=False)
class ComparisonModel:
    """The part of a fit that a comparison needs. It holds no reference to the design."""

    lam: float
    nonzero_term_count: int
    errors_by_metric: dict[ErrorMetric, ValidationErrors]

    @classmethod
    def from_result(cls, other: ModelFit, result: ModelFit) -> Self:
        """Summarise `other`. Raise `UserError` if it cannot be compared with `result`."""
        _validate_comparable(other, result)
        errors = {
            metric: compute_validation_errors(other, metric, result.config)
            for metric in _list_metrics(other, result.config)
        }
        return cls(other.lam, count_nonzero_terms(other), errors)

    def compare_with(self, result: ModelFit, metric: ErrorMetric | None = None) -> ScoreDifference:
        """Return this model's score minus that of `result`, which may be a preview."""
        metric = metric or select_comparison_metric(result, [self])
        score, row_errors = self.errors_by_metric[metric]
        row_indices = result.design.baseline.validation_row_indices
        if not result.is_exact:
            row_errors = row_errors[np.searchsorted(row_indices, result.validation_row_indices)]
        predictions = result.validation_predictions
        result_score, result_row_errors = compute_validation_errors(result, metric, result.config)
        if metric != result.target.family.error_metric and len(row_errors) < len(row_indices):
            # The preview's error is known only on its rows, so scale it as this model's scales.
            result_score *= score / (predictions.compute_weighted_mean(row_errors) or score or 1)
        standard_error = compute_clustered_standard_error(
            row_errors - result_row_errors,
            predictions.row_weights,
            len(row_indices),
            predictions.cluster_ids,
        )
        if metric.is_squared:
            score, result_score = math.sqrt(score), math.sqrt(result_score)
            standard_error /= score + result_score or 1  # a − b = (a² − b²) / (a + b)
        return ScoreDifference(score, score - result_score, standard_error)


def select_comparison_metric(result: ModelFit, models: Sequence[ComparisonModel]) -> ErrorMetric:
    """Return the metric of `result` if all `models` have it, else the one in the target's units."""
    return next(
        metric
        for metric in _list_metrics(result, result.config)
        if all(metric in model.errors_by_metric for model in models)
    )


def compute_validation_errors(
    result: ModelFit, metric: ErrorMetric, config: FitConfig
) -> ValidationErrors:
    """`config` gives the costs of errors. Each model decides at its own threshold."""
    predictions, mean_error = result.validation_predictions, float(result.split_fits.cv_mean[0])
    if metric == result.target.family.error_metric:
        return ValidationErrors(mean_error, predictions.row_errors)
    rule = DecisionRule.from_config(config)._replace(threshold=result.config.threshold)
    row_metric = next(item for item in ROW_METRICS.values() if item.error_metric == metric)
    row_errors = row_metric.compute_row_errors(predictions, rule)
    error = predictions.compute_weighted_mean(row_errors)
    if selection := result.validated_path.selection:
        error *= mean_error / (mean_error - selection.optimism.error or 1)
    return ValidationErrors(error, row_errors)


def count_nonzero_terms(result: ModelFit) -> int:
    return int(result.slopes.any(axis=0).sum())


def copy_validation_settings(pinned: FitConfig, result: ModelFit) -> FitConfig:
    """Return `pinned` with the options that give it the rows and folds of `result`."""
    current = result.config.replace_fields(**get_fixed_validation_options(result.design.sample))
    if pinned.target != current.target:
        raise UserError(
            f"It predicts {pinned.target}, not {current.target}.",
            code="different_target",
            column_name=pinned.target,
        )
    shared_options = {name: getattr(current, name) for name in SHARED_VALIDATION_FIELDS}
    return copy_row_formulas(pinned.replace_fields(**shared_options), current)


def _list_metrics(result: ModelFit, config: FitConfig) -> list[ErrorMetric]:
    """Return the metrics in which `result` can be compared, from that of `config` down."""
    family = result.target.family
    metrics = (
        [family.error_metric] if family.is_classifier else [family.error_metric, SQUARED_ERROR]
    )
    chosen_metric = ROW_METRICS.get(config.metric)
    if chosen_metric and family.task in chosen_metric.tasks:
        metrics.insert(0, chosen_metric.error_metric)
    return metrics


def _validate_comparable(other: ModelFit, result: ModelFit) -> None:
    name, family = other.target.name, other.target.family
    if name != result.target.name:
        raise UserError(
            f"It is a {family.name} model of {name}, not of {result.target.name}.",
            code="different_target",
            column_name=name,
        )
    metric, expected_metric = family.error_metric, result.target.family.error_metric
    if set(_list_metrics(other, result.config)).isdisjoint(_list_metrics(result, result.config)):
        raise UserError(
            f"It is a {family.name} model of {name}, scored by {metric.name} instead of "
            f"{expected_metric.name}.",
            code="different_error_metric",
            metric_key=metric.key,
        )
    if not all(map(np.array_equal, _get_fold_arrays(other), _get_fold_arrays(result), strict=True)):
        raise UserError("It was validated on other rows or folds.", code="different_folds")
    actual_values = other.validation_predictions.actual_values
    expected_values = result.validation_predictions.actual_values
    if not np.allclose(actual_values, expected_values, rtol=1e-12, atol=0):
        raise UserError(
            f"Its rows hold other values of {name}.",
            code="different_target_values",
            column_name=name,
        )


def _get_fold_arrays(result: ModelFit) -> list[np.ndarray]:
    """Return the arrays that determine the rows, weights and folds of `result`."""
    problem = result.design.problem
    return [
        result.design.training_view.table_row_indices,
        problem.training_data.partition_offsets,
        problem.training_data.row_weights,
        problem.splits.training_mask,
    ]
