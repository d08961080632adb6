"""The path, scored by the metric that chooses λ."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from regdesk.common.caching import memoize_weakly
from regdesk.common.progress import report_progress
from regdesk.config.fit_config import FitConfig
from regdesk.config.stages import LambdaRule
from regdesk.core.families.base import ErrorMetric
from regdesk.core.validation.path_scoring import ScoredPath
from regdesk.core.validation.predictions import RowPredictions, compute_clustered_standard_error
from regdesk.pipeline.metrics import DecisionRule, RowMetric, select_row_metric
from regdesk.pipeline.model_fit import ExactFit, FitPreview, ModelFit
from regdesk.pipeline.validated_path import ValidatedPath

MAX_EXACT_ROW_COUNT = 50_000  # beyond it, the path is scored on the preview rows


class MetricPath(NamedTuple):
    metric: ErrorMetric
    fits: ScoredPath  # whose errors are in `metric`
    baseline_error: float

    def select_lambda(self, rule: LambdaRule) -> float:
        return self.fits.select_best_lambda(within_one_standard_error=rule == "1se")


@memoize_weakly
def _select_metric(path: ValidatedPath, name: str) -> RowMetric | None:
    problem = path.design.problem
    return select_row_metric(name, problem.family, problem.training_data.target)


def get_row_metric(path: ValidatedPath, config: FitConfig) -> RowMetric | None:
    """Return the metric of `config`, or None if it is the family's own."""
    return _select_metric(path, config.metric)


def get_family_metric_path(path: ValidatedPath) -> MetricPath:
    baseline_error = float(path.design.baseline.null_model_fit.cv_mean[0])
    return MetricPath(path.design.problem.family.error_metric, path.path_fits, baseline_error)


def get_metric_path(path: ValidatedPath, config: FitConfig) -> MetricPath:
    if get_row_metric(path, config) is None:
        return get_family_metric_path(path)
    names = ("target", "metric", "threshold", "false_alarm_cost", "miss_cost", "smearing")
    return _score_path(path, FitConfig(**{name: getattr(config, name) for name in names}))


def resolve_lambda(path: ValidatedPath, config: FitConfig) -> float:
    if get_row_metric(path, config) is None or not isinstance(config.lam, str):
        return path.resolve_lambda(config.lam)
    return get_metric_path(path, config).select_lambda(config.lam)


def compute_mean_metric(metric: RowMetric, predictions: RowPredictions, config: FitConfig) -> float:
    errors = metric.compute_row_errors(predictions, DecisionRule.from_config(config))
    return predictions.compute_weighted_mean(errors)


@memoize_weakly
def _score_path(path: ValidatedPath, config: FitConfig) -> MetricPath:
    metric, fits = get_row_metric(path, config), path.path_fits
    assert metric
    row_count = len(path.design.baseline.validation_row_indices)
    scores = np.empty((3, len(fits.lambdas)))
    for index, lam in enumerate(fits.lambdas.tolist()):
        report_progress(index / len(fits.lambdas))
        arguments = config, path, lam, fits.select_lambdas(np.array([index]))
        fit: ModelFit = ExactFit(*arguments)
        if row_count > MAX_EXACT_ROW_COUNT:
            fit = FitPreview(*arguments, lambda_index=index)
        predictions = fit.validation_predictions
        errors = metric.compute_row_errors(predictions, DecisionRule.from_config(config))
        scores[:, index] = (
            predictions.compute_weighted_mean(errors),
            compute_clustered_standard_error(
                errors, predictions.row_weights, row_count, predictions.cluster_ids
            ),
            compute_mean_metric(metric, fit.training_predictions, config),
        )
    fits = replace(fits, cv_mean=scores[0], cv_standard_error=scores[1], training_error=scores[2])
    baseline_error = compute_mean_metric(metric, fit.baseline_predictions, config)
    return MetricPath(metric.error_metric, fits, baseline_error)
