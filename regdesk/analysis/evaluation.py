"""All scores of a fit, and the predictions behind them and behind the diagnostic plots."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from regdesk.analysis.scores import (
    EXPLAINED_ERROR_NAME,
    LOG_R_SQUARED_NAME,
    MAJORITY_CLASS_THRESHOLD,
    MetricScore,
    compute_explained_fraction,
    compute_mean_error,
    compute_primary_scores,
    predict_baseline_test_rows,
)
from regdesk.common.errors import UserError
from regdesk.core.arrays import Array, IndexArray
from regdesk.core.validation.classification_metrics import divide_or_nan
from regdesk.core.validation.predictions import RowPredictions
from regdesk.model.scoring_metrics import compute_r_squared
from regdesk.pipeline.model_fit import ModelFit

MAX_MISCLASSIFICATION_COST = 1e100


class EvaluationData(NamedTuple):
    """Predictions for rows that the predicting model was not trained on."""

    predictions: RowPredictions
    table_row_indices: IndexArray  # from 0
    label: str


def get_evaluation_data(result: ModelFit, test: bool = False) -> EvaluationData:
    """Return the test predictions if `test` is set and there are any, else the out-of-fold ones."""
    design = result.design
    if test and result.test_predictions:
        row_indices = design.sample.table_view.table_row_indices[design.test_row_indices]
        return EvaluationData(result.test_predictions, row_indices, "test rows")
    row_indices = design.training_view.table_row_indices[result.validation_row_indices]
    return EvaluationData(result.validation_predictions, row_indices, "out of fold")


def compute_training_residuals(result: ModelFit) -> Array:
    """Return the standardized residuals (rows,) of a regression's exact solution."""
    exact_result = replace(result, descent=None) if result.descent else result
    predictions = exact_result.training_predictions
    return result.target.family.standardize_residuals(
        predictions.linear_predictor[0], predictions.target
    )


def compute_all_scores(result: ModelFit) -> list[MetricScore]:
    """Return the primary scores and the rest. A mean over classes weights each class equally."""
    threshold = result.config.threshold
    primary_scores = {score.name: score for score in compute_primary_scores(result)}
    validation = _compute_metrics(result.validation_predictions, threshold)
    training = _compute_metrics(result.training_predictions, threshold)
    baseline = _compute_metrics(result.baseline_predictions, MAJORITY_CLASS_THRESHOLD)
    test = _compute_metrics(result.test_predictions, threshold) if result.test_predictions else {}
    return [
        primary_scores.get(name)
        or MetricScore(name, validation[name], baseline[name], training[name], test.get(name))
        for name in validation
    ]


def compare_scores_with_baseline(result: ModelFit, test: bool) -> dict[str, tuple[float, float]]:
    """Return (model, baseline) by score name, on the rows of `get_evaluation_data`."""
    if not (test and (predictions := result.test_predictions)):
        scores = compute_all_scores(result)
        return {score.name: (score.validation, score.baseline) for score in scores}
    baseline_predictions = predict_baseline_test_rows(result, predictions)
    baseline_error = compute_mean_error(baseline_predictions)
    metrics = _compute_metrics(predictions, result.config.threshold, baseline_error)
    baseline = _compute_metrics(baseline_predictions, MAJORITY_CLASS_THRESHOLD, baseline_error)
    return {name: (metrics[name], baseline[name]) for name in metrics}


def get_validation_caveat(result: ModelFit) -> str:
    """Return a warning about the out-of-fold scores, or "" if none applies."""
    if result.descent and not result.is_converged:
        return (
            "Out-of-fold figures are those of the exact solution, which the descent did not reach."
        )
    selection = result.validated_path.selection
    if selection and selection.optimism.error:
        names = " and ".join(score.name for score in compute_primary_scores(result))
        return f"Only {names} allow for the model having been selected; the rest may flatter it."
    return ""


def compute_auc(predictions: RowPredictions) -> float:
    """Return the mean AUC of the classes that are present, or NaN if only one is."""
    output_indices = range(len(predictions.linear_predictor))
    aucs = np.array([predictions.get_ranking_curve(index).auc for index in output_indices])
    return math.nan if np.isnan(aucs).all() else float(np.nanmean(aucs))


def validate_misclassification_cost(cost: float) -> float:
    if not 0 < cost < MAX_MISCLASSIFICATION_COST:
        raise UserError(
            f"The cost of an error must be a number above 0 and below 1e100; got {cost:g}.",
            code="invalid_misclassification_cost",
            value=cost,
        )
    return cost


def _compute_metrics(
    predictions: RowPredictions, threshold: float, baseline_error: float = math.nan
) -> dict[str, float]:
    """Return every score by name, in display order. Only D² depends on `baseline_error`."""
    family, error = predictions.problem.family, compute_mean_error(predictions)
    error_name = family.error_metric.name
    if family.is_classifier:
        return {error_name: error, **_compute_classification_metrics(predictions, threshold)}
    residuals = predictions.predicted_response[0] - predictions.actual_values
    mean_absolute_error = predictions.compute_weighted_mean(np.abs(residuals))
    if family.has_log_target:
        squared_error = predictions.compute_weighted_mean(predictions.squared_response_errors)
        variance = predictions.compute_variance(predictions.actual_values)
        return {
            error_name: math.sqrt(error),
            LOG_R_SQUARED_NAME: compute_r_squared(error, predictions.target_variance),
            "RMSE": math.sqrt(squared_error),
            "MAE": mean_absolute_error,
            "R²": compute_r_squared(squared_error, variance),
        }
    if family.error_metric.is_squared:
        return {
            error_name: math.sqrt(error),
            "MAE": mean_absolute_error,
            "R²": compute_r_squared(error, predictions.target_variance),
        }
    return {
        error_name: error,
        EXPLAINED_ERROR_NAME: compute_explained_fraction(error, baseline_error),
        "RMSE": math.sqrt(predictions.compute_weighted_mean(residuals**2)),
        "MAE": mean_absolute_error,
    }


def _compute_classification_metrics(
    predictions: RowPredictions, threshold: float
) -> dict[str, float]:
    probabilities = predictions.predicted_response
    output_indices, is_binary = range(len(probabilities)), len(probabilities) == 1
    confusion = predictions.compute_confusion_matrix(threshold)
    precision = divide_or_nan(confusion.diagonal(), confusion.sum(axis=0))
    recall = divide_or_nan(confusion.diagonal(), confusion.sum(axis=1))
    is_present = ~np.isnan(recall)
    squared_errors = (
        (probabilities[index] - predictions.get_class_mask(index)) ** 2 for index in output_indices
    )
    return {
        "AUC": compute_auc(predictions),
        "Brier score": sum(map(predictions.compute_weighted_mean, squared_errors)),
        "Accuracy": float(confusion.trace() / confusion.sum()),
        "Precision": precision[1] if is_binary else np.nan_to_num(precision[is_present]).mean(),
        "Recall": recall[1] if is_binary else recall[is_present].mean(),
    }
