"""The two primary scores of a fit, with those of the baseline, the training and the test rows."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from regdesk.core.arrays import Array
from regdesk.core.families.base import Family
from regdesk.core.validation.predictions import RowPredictions
from regdesk.model.scoring_metrics import compute_r_squared, format_score
from regdesk.pipeline.model_fit import ModelFit
from regdesk.pipeline.smearing import apply_smearing
from regdesk.pipeline.validated_path import ValidatedPath

EXPLAINED_ERROR_NAME = "D²"  # the analogue of R² for an error that is not squared
LOG_R_SQUARED_NAME = "R² (log)"
MAJORITY_CLASS_THRESHOLD = 0.5  # the baseline predicts the most frequent class at any `threshold`

METRIC_DESCRIPTIONS = frozendict(
    {
        "RMSE": "The typical error, in the target's units. Lower is better.",
        "MAE": "The mean size of the errors, which minds a few large ones less than RMSE does.",
        "R²": "The share of the target's variance that is explained. 1 is perfect.",
        LOG_R_SQUARED_NAME: "The share of the logged target's variance that is explained.",
        EXPLAINED_ERROR_NAME: "The share of the baseline's error that is explained. 1 is perfect.",
        "Log loss": "How surprised the model is by the true classes. Lower is better.",
        "AUC": "The chance that a row of a class is ranked above a row that is not. 1 is perfect.",
        "Brier score": "The mean squared error of the probabilities. Lower is better.",
        "Accuracy": "The share of rows that are put in the right class.",
        "Precision": "Of the rows that are put in a class, the share that belong there.",
        "Recall": "Of the rows that belong in a class, the share that are put there.",
        "MAPE": "The mean error, as a share of the actual value. Lower is better.",
        "Cost per row": "The mean cost of false alarms and misses, at the threshold.",
        "Caught": "The share of the rare class that is found at the threshold: its recall.",
        "Cost": "The share of the rare class missed, plus the share of the others falsely flagged.",
    }
)


class MetricScore(NamedTuple):
    """One row of `FitResult.scores`. The field names are its column names and JSON keys."""

    name: str
    validation: float
    baseline: float
    training: float
    test: float | None

    def format_value(self, value: float) -> str:
        return format_score("R²" if self.name == EXPLAINED_ERROR_NAME else self.name, value)


def get_metric_description(family: Family, name: str) -> str:
    """Return the description of the score `name`, which may be the error metric of `family`."""
    if name == family.error_metric.name:
        return family.error_metric.description
    return METRIC_DESCRIPTIONS[name]


def get_metric_key(result: ModelFit) -> str:
    """Return the JSON name of the errors on the path."""
    return result.target.family.error_metric.key


def get_error_metric_name(validated_path: ValidatedPath) -> str:
    return validated_path.design.target.family.error_metric.name


def convert_to_display_error(validated_path: ValidatedPath, errors: ArrayLike) -> Array:
    return validated_path.design.target.family.error_metric.convert_to_display(errors)


def compute_mean_error(predictions: RowPredictions) -> float:
    return predictions.compute_weighted_mean(predictions.row_errors)


def compute_training_error(result: ModelFit) -> float:
    if result.descent:
        return compute_mean_error(result.training_predictions)
    return float(result.split_fits.training_error[0])


def compute_explained_fraction(error: float, baseline_error: float) -> float:
    return 1 - error / baseline_error if baseline_error else math.nan


def predict_baseline_test_rows(
    result: ModelFit, test_predictions: RowPredictions
) -> RowPredictions:
    """Return the baseline's predictions for the rows of `test_predictions`."""
    design = result.design
    intercepts = design.baseline.null_model_fit.coefficients[0, -1]
    rows = design.test_rows
    offset = np.zeros(len(rows.target)) if rows.offset is None else rows.offset
    predictions = replace(test_predictions, linear_predictor=intercepts + offset)
    if naive := design.baseline.naive_forecast:
        predictor = naive.predict_rows(design.problem, -1, naive.test_values, intercepts + offset)
        return replace(predictions, linear_predictor=predictor, log_smearing=None)
    smearing = design.baseline.split_smearings[-1] if result.smearing else None
    return apply_smearing(predictions, smearing)


def compute_primary_scores(result: ModelFit) -> list[MetricScore]:
    """Return the family's error metric, followed by accuracy, R² or D²."""
    family, test_predictions = result.target.family, result.test_predictions
    errors = MetricScore(
        family.error_metric.name,
        float(result.split_fits.cv_mean[0]),
        result.design.baseline.validation_error,
        compute_training_error(result),
        compute_mean_error(test_predictions) if test_predictions else None,
    )
    if family.is_classifier:
        return [errors, _compute_accuracy_score(result)]
    if not family.error_metric.is_squared:
        return [errors, _compute_explained_error_score(result, errors)]
    root_errors = MetricScore(
        errors.name,
        math.sqrt(errors.validation),
        math.sqrt(errors.baseline),
        math.sqrt(errors.training),
        None if errors.test is None else math.sqrt(errors.test),
    )
    return [root_errors, _compute_r_squared_score(result, errors)]


def _compute_accuracy_score(result: ModelFit) -> MetricScore:
    threshold, test_predictions = result.config.threshold, result.test_predictions
    validation_accuracy = result.validation_predictions.compute_accuracy(threshold)
    if selection := result.validated_path.selection:
        validation_accuracy = max(0.0, validation_accuracy - selection.optimism.accuracy)
    return MetricScore(
        "Accuracy",
        validation_accuracy,
        result.baseline_predictions.compute_accuracy(MAJORITY_CLASS_THRESHOLD),
        result.training_predictions.compute_accuracy(threshold),
        test_predictions.compute_accuracy(threshold) if test_predictions else None,
    )


def _compute_r_squared_score(result: ModelFit, errors: MetricScore) -> MetricScore:
    baseline = result.design.baseline
    validation_variance = baseline.baseline_predictions.target_variance
    if result.design.sample.offset is None:
        # The intercept-only error is the variance, and needs no pass over the rows.
        training_variance = float(baseline.null_model_fit.training_error[0])
    else:
        training_variance = result.training_predictions.target_variance
    test_score = None
    if result.test_predictions and errors.test is not None:
        test_score = compute_r_squared(errors.test, result.test_predictions.target_variance)
    return MetricScore(
        LOG_R_SQUARED_NAME if result.target.family.has_log_target else "R²",
        compute_r_squared(errors.validation, validation_variance),
        compute_r_squared(errors.baseline, validation_variance),
        compute_r_squared(errors.training, training_variance),
        test_score,
    )


def _compute_explained_error_score(result: ModelFit, errors: MetricScore) -> MetricScore:
    """Return 1 − error / baseline error, with the baseline evaluated on the same rows."""
    baseline_training_error = float(result.design.baseline.null_model_fit.training_error[0])
    test_score = None
    if result.test_predictions and errors.test is not None:
        test_baseline = predict_baseline_test_rows(result, result.test_predictions)
        test_score = compute_explained_fraction(errors.test, compute_mean_error(test_baseline))
    return MetricScore(
        EXPLAINED_ERROR_NAME,
        compute_explained_fraction(errors.validation, errors.baseline),
        0.0,
        compute_explained_fraction(errors.training, baseline_training_error),
        test_score,
    )
