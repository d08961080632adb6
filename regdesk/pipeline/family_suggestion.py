"""Suggests a count or amount family where the one in use is the wrong shape for the target."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from regdesk.common.caching import memoize_weakly
from regdesk.common.formatting import format_number, format_percent
from regdesk.common.notices import OptionChange
from regdesk.config.fit_config import FitConfig
from regdesk.core.arrays import Array
from regdesk.core.families.base import Family
from regdesk.core.families.linear import LinearFamily
from regdesk.core.families.log_link import (
    GammaFamily,
    NegativeBinomialFamily,
    PoissonFamily,
    TweedieFamily,
)
from regdesk.core.path_fitter import PathFitter, SeparationError
from regdesk.core.validation.dispersion import DispersionEstimate
from regdesk.core.validation.predictions import (
    compute_clustered_standard_error,
    predict_out_of_fold,
)
from regdesk.features.model_switching import build_model_changes
from regdesk.pipeline.validated_path import ValidatedPath

MIN_SKEWNESS = 1.0
MAX_COUNT_MEDIAN = 100  # whole numbers that are typically larger are amounts, such as prices
MIN_NEGATIVE_FRACTION = 0.02
MIN_ERROR_REDUCTION = 0.04  # of the mean squared error
MIN_Z_SCORE = 2.0
MAX_TRIAL_OPERATION_COUNT = (
    5e8  # rows × terms², which keeps the trial fit to a fraction of a second
)


class FamilySuggestion(NamedTuple):
    family: Family
    reason: str  # a sentence

    def build_option_change(self, config: FitConfig) -> OptionChange:
        options = frozendict(build_model_changes(config, self.family.name))
        return OptionChange(f"Use {self.family.name.capitalize().replace('-', ' ')}", options)


@memoize_weakly
def suggest_family(path: ValidatedPath) -> FamilySuggestion | None:
    problem = path.design.problem
    if problem.family == PoissonFamily():
        return _check_overdispersion(path)
    if problem.family == LinearFamily() and problem.training_data.offset is None:
        return _check_linear_fit(path)
    return None


def _check_overdispersion(path: ValidatedPath) -> FamilySuggestion | None:
    predictions = path.diagnostics.best_lambda_predictions
    residuals = PoissonFamily().standardize_residuals(
        predictions.linear_predictor[0], predictions.target
    )
    dispersion = DispersionEstimate.from_residuals(residuals, predictions.row_weights)
    if not dispersion.is_above_one or (predictions.target % 1).any():
        return None
    reason = (
        f"The counts vary {format_number(dispersion.value, 2)} times as much as a Poisson model "
        "expects. A negative binomial model allows for that."
    )
    return FamilySuggestion(NegativeBinomialFamily(), reason)


def _check_linear_fit(path: ValidatedPath) -> FamilySuggestion | None:
    """Suggest a family if it clearly validates better, or if the fit predicts below zero."""
    data = path.design.problem.training_data
    if not (candidate := _match_target_shape(data.target)):
        return None
    family, target_noun = candidate
    opening, model = f"The target looks like {target_noun}", f"a {family.description} model"
    is_affordable = data.row_count * data.term_count**2 <= MAX_TRIAL_OPERATION_COUNT
    if is_affordable and (reduction := _measure_rmse_reduction(path, family)):
        reason = f"{opening}, and {model} has a {format_percent(reduction)} lower RMSE."
        return FamilySuggestion(family, reason)
    predictions = path.diagnostics.best_lambda_predictions
    fraction = predictions.compute_weighted_mean(predictions.linear_predictor[0] < 0)
    if fraction < MIN_NEGATIVE_FRACTION:
        return None
    reason = f"{opening}, but {format_percent(fraction)} of predictions are negative. Try {model}."
    return FamilySuggestion(family, reason)


def _match_target_shape(target: Array) -> tuple[Family, str] | None:
    """Return the family and a noun for a target that is never negative and has a long tail."""
    if target.min() < 0:
        return None
    deviations = (target - target.mean()) / target.std()
    is_skewed = (deviations * deviations) @ deviations / len(target) >= MIN_SKEWNESS
    if not (target % 1).any() and np.median(target) <= MAX_COUNT_MEDIAN:
        return (PoissonFamily(), "a count") if is_skewed or target.min() == 0 else None
    if not is_skewed:
        return None
    return GammaFamily() if target.min() > 0 else TweedieFamily(), "a skewed amount"


def _measure_rmse_reduction(path: ValidatedPath, family: Family) -> float | None:
    """Fit `family` on the same folds, at the λ that shrinks as much as the linear model's best."""
    problem, penalty = replace(path.design.problem, family=family), path.fitter.penalty
    statistics, predictions = problem.split_statistics, path.diagnostics.best_lambda_predictions
    if not problem.has_finite_intercept.all():
        return None
    variation = statistics.target_std[-1] / statistics.target_mean[-1]
    lam = path.resolve_lambda("min") * problem.typical_curvature * variation**penalty.l1_ratio
    fitter = PathFitter(problem, penalty)
    try:
        fits = fitter.fit_path(np.array([lam]))
    except SeparationError:
        return None
    linear_predictor = predict_out_of_fold(
        fitter.influence, fits, path.diagnostics.preview_row_indices
    )[0]
    errors = replace(predictions, problem=problem, linear_predictor=linear_predictor)
    gains = predictions.squared_response_errors - errors.squared_response_errors
    mean_gain = predictions.compute_weighted_mean(gains)
    linear_error = predictions.compute_weighted_mean(predictions.squared_response_errors)
    standard_error = compute_clustered_standard_error(
        gains, predictions.row_weights, len(gains), predictions.cluster_ids
    )
    if mean_gain <= max(MIN_ERROR_REDUCTION * linear_error, MIN_Z_SCORE * standard_error):
        return None
    return 1 - float(np.sqrt(1 - mean_gain / linear_error))
