"""Classification of a fit as balanced, over-fitting or under-fitting, or by its lack of signal."""

import math
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from regdesk.analysis.evaluation import compute_auc
from regdesk.analysis.scores import MetricScore, compute_primary_scores, convert_to_display_error
from regdesk.common.formatting import format_compact, format_list, format_percent
from regdesk.core.validation.predictions import compute_paired_standard_error
from regdesk.pipeline.family_suggestion import suggest_family
from regdesk.pipeline.metric_path import get_metric_path, get_row_metric
from regdesk.pipeline.model_fit import ModelFit, find_fractional_index, interpolate_path
from regdesk.pipeline.unmodeled_effects import UnmodeledEffect

# Fractions of the minimum validation error.
MIN_EXCESS_ERROR_FRACTION = 0.01
SIGNIFICANT_EXCESS_ERROR_FRACTION = 0.2  # an excess above this needs no significance test

# Fractions of the baseline's validation error.
RELATIVE_ERROR_TOLERANCE = 1e-6
PERFECT_FIT_ERROR_FRACTION = 1e-12
MAX_GENERALIZATION_GAP_FRACTION = 0.25  # validation error minus training error

# In paired standard errors.
STANDARD_ERROR_THRESHOLD = 1.5  # against the best λ
BASELINE_STANDARD_ERROR_THRESHOLD = 2.0

MIN_LIKELIHOOD_RATIO_STATISTIC = 12.0  # of the best λ against the baseline, on held-out rows

# "balanced" needs the first score, and "no signal" is never stated beside the second.
MIN_BALANCED_EXPLAINED_FRACTION, MAX_NO_SIGNAL_EXPLAINED_FRACTION = 0.02, 0.15
MIN_BALANCED_AUC, MAX_NO_SIGNAL_AUC = 0.55, 0.7

OUTLIER_ERROR_FRACTION = 0.05  # one row's fraction of the total error
MAX_OUTLIER_COUNT = 3
MIN_OUTLIER_CHECK_ROW_COUNT = 50  # with fewer, three rows can make half of the error by chance

type VerdictFinding = Literal[
    "balanced", "over-fitting", "under-fitting", "weak signal", "inconclusive", "no signal"
]

FINDING_TITLES: frozendict[VerdictFinding, str] = frozendict(
    {
        "balanced": "Good balance.",
        "over-fitting": "Over-fitting (high variance).",
        "under-fitting": "Under-fitting (high bias).",
        "weak signal": "Weak signal.",
        "inconclusive": "Too few rows to be sure.",
        "no signal": "No better than guessing.",
    }
)


class FitVerdict(NamedTuple):
    finding: VerdictFinding
    advice: str

    @property
    def title(self) -> str:
        return FINDING_TITLES[self.finding]

    def __str__(self) -> str:
        return f"{self.title} {self.advice}"


def classify_fit(result: ModelFit) -> FitVerdict:
    verdict = _classify_bias_and_variance(result)
    if suggestion := suggest_family(result.validated_path):
        return verdict._replace(advice=f"{suggestion.reason} {verdict.advice}")
    return verdict


def _classify_bias_and_variance(result: ModelFit) -> FitVerdict:
    if result.config.lambdas is not None and result.is_exact:
        # An explicit grid may not contain the best λ, so compare against the default grid.
        result = replace(
            result,
            config=result.config.replace_fields(lambdas=None),
            validated_path=result.validated_path.default_grid_path,
        )
    path = result.validated_path.path_fits
    error = float(result.split_fits.cv_mean[0])
    min_error = float(path.cv_mean[path.min_error_index])
    baseline_error = result.design.baseline.validation_error
    best_lam = float(path.lambdas[path.min_error_index])
    has_signal = _is_better_than_baseline(result, min_error, baseline_error)

    if get_row_metric(result.validated_path, result.config):
        if verdict := _compare_with_best_metric(result):
            return verdict
    elif _is_worse_than_best(result, error, min_error, baseline_error):
        excess, lam_text = _format_excess_error(result, error, min_error), format_compact(best_lam)
        if result.lam < best_lam:
            return FitVerdict("over-fitting", f"{excess} Raise λ towards {lam_text}.")
        if has_signal or min_error < (1 - MAX_NO_SIGNAL_EXPLAINED_FRACTION) * baseline_error:
            return FitVerdict("under-fitting", f"{excess} Lower λ towards {lam_text}.")
    # Under complete separation, the residuals are due to the penalty alone.
    separation = result.validated_path.separation
    is_perfect = min_error <= PERFECT_FIT_ERROR_FRACTION * baseline_error or (
        separation and separation.is_complete
    )
    if not is_perfect and (effect := result.validated_path.diagnostics.unmodeled_effect):
        advice = _format_effect_advice(effect)
        if not has_signal and (naive := result.design.baseline.naive_forecast):
            advice = f"It does not clearly beat {naive.description}. {advice}"
        return FitVerdict("under-fitting", advice)
    if not has_signal:
        return _classify_insignificant_fit(result)
    training_error = float(result.split_fits.training_error[0])
    max_difference = MAX_GENERALIZATION_GAP_FRACTION * baseline_error
    if error - training_error > max_difference and training_error < error / 2:
        advice = "Training error is far below validation error, and no λ does clearly better. "
        if result.config.l1_ratio:
            return FitVerdict("over-fitting", advice + "Get more rows or remove terms.")
        return FitVerdict("over-fitting", advice + "Get more rows, remove terms, or try the lasso.")
    if score := _find_weak_score(result, error, baseline_error):
        advice = f"The model beats the baseline, but {score.name} is only {_format_score(score)}. "
        return FitVerdict("weak signal", advice + (_format_outliers(result) or "Try other inputs."))
    advice = "No other λ does clearly better on rows the model has not seen. "
    if naive := result.design.baseline.naive_forecast:
        advice = f"It beats {naive.description}, and no other λ does clearly better. "
        if _has_higher_absolute_error(result):
            metric_name = result.target.family.error_metric.name
            advice = (
                f"It beats {naive.description} in {metric_name}, but not in MAE. Try tuning "
                "λ for MAE, a quantile model of the median, or a lag of a whole year. "
            )
    return FitVerdict("balanced", (advice + _format_outliers(result)).strip())


def _has_higher_absolute_error(result: ModelFit) -> bool:
    """Return whether a regression's validation MAE is above the baseline's."""
    if result.target.family.is_classifier:
        return False
    error, baseline_error = (
        item.compute_weighted_mean(np.abs(item.predicted_response[0] - item.actual_values))
        for item in (result.validation_predictions, result.baseline_predictions)
    )
    return error > baseline_error


def _compare_with_best_metric(result: ModelFit) -> FitVerdict | None:
    """Return a verdict if the chosen metric is over one standard error above its best."""
    metric, fits, _ = get_metric_path(result.validated_path, result.config)
    index = find_fractional_index(fits.lambdas, result.lam or 1e-300)
    best_index, best_lam = fits.min_error_index, fits.select_best_lambda(False)
    max_error = (fits.cv_mean + fits.cv_standard_error)[best_index] * (1 + RELATIVE_ERROR_TOLERANCE)
    if interpolate_path(fits.cv_mean, index)[0] <= max_error:
        return None
    advice = f"{metric.name} is clearly above its best. {{}} λ towards {format_compact(best_lam)}."
    if result.lam < best_lam:
        return FitVerdict("over-fitting", advice.format("Raise"))
    return FitVerdict("under-fitting", advice.format("Lower"))


def _format_effect_advice(effect: UnmodeledEffect) -> str:
    names = format_list(effect.column_names)
    if len(effect.column_names) == 1:
        return (
            f"The model misses a curve in {names}, which no λ can mend. "
            "Raise its degree, or give it a spline."
        )
    return f"{names} act together, which no λ can mend. Include both in interactions."


def _classify_insignificant_fit(result: ModelFit) -> FitVerdict:
    """Distinguish a score at chance level from a good score that has too little support."""
    if naive := result.design.baseline.naive_forecast:
        # R² and AUC compare with the average, which any persistent series beats.
        advice = _format_outliers(result) or "Try other lags or inputs."
        return FitVerdict(
            "no signal", f"At no λ does it clearly beat {naive.description}. {advice}"
        )
    score, outlier_advice = _compute_skill_score(result), _format_outliers(result)
    is_classifier = result.target.family.is_classifier
    limit = MAX_NO_SIGNAL_AUC if is_classifier else MAX_NO_SIGNAL_EXPLAINED_FRACTION
    if score.validation < limit:
        advice = outlier_advice or "Try other inputs or more rows."
        return FitVerdict(
            "no signal", f"At no λ do these inputs clearly beat the baseline. {advice}"
        )
    unit = "groups" if result.design.sample.groups else "rows"
    advice = (
        f"{score.name} is {_format_score(score)}, but the lead over the baseline may be chance."
    )
    return FitVerdict("inconclusive", f"{advice} {outlier_advice or f'Get more {unit}.'}")


def _find_weak_score(result: ModelFit, error: float, baseline_error: float) -> MetricScore | None:
    """Return the skill score if it is too low for the fit to be called balanced."""
    is_classifier = result.target.family.is_classifier
    if is_classifier and error < (1 - MAX_NO_SIGNAL_EXPLAINED_FRACTION) * baseline_error:
        return None  # avoids the sort that AUC needs
    score = _compute_skill_score(result)
    limit = MIN_BALANCED_AUC if is_classifier else MIN_BALANCED_EXPLAINED_FRACTION
    return score if score.validation < limit else None


def _compute_skill_score(result: ModelFit) -> MetricScore:
    """Return the displayed score that has an absolute scale: AUC, R² or D²."""
    if result.target.family.is_classifier:
        return MetricScore("AUC", compute_auc(result.validation_predictions), 0.5, math.nan, None)
    return compute_primary_scores(result)[1]


def _format_score(score: MetricScore) -> str:
    return score.format_value(score.validation)


def _compute_likelihood_ratio(result: ModelFit, min_error: float, baseline_error: float) -> float:
    """Return twice the held-out log likelihood ratio, counting each cluster as one observation.

    The paired test has little power if a few rows or weights dominate the baseline's error.
    """
    predictions = result.design.baseline.preview_baseline_predictions
    weights = predictions.row_weights
    if predictions.cluster_ids is not None:
        weights = np.bincount(predictions.cluster_ids, weights)
    effective_count = float(weights.sum() ** 2 / (weights @ weights))
    if result.target.family.is_classifier:
        return 2 * effective_count * (baseline_error - min_error)
    return effective_count * math.log(max(baseline_error, 1e-300) / max(min_error, 1e-300))


def _is_better_than_baseline(result: ModelFit, min_error: float, baseline_error: float) -> bool:
    """Return whether the best λ on the path is significantly better than the baseline."""
    likelihood_ratio = _compute_likelihood_ratio(result, min_error, baseline_error)
    if likelihood_ratio > MIN_LIKELIHOOD_RATIO_STATISTIC:
        return True
    baseline = result.design.baseline
    standard_error = compute_paired_standard_error(
        result.validated_path.diagnostics.best_lambda_predictions,
        baseline.preview_baseline_predictions,
        len(baseline.validation_row_indices),
    )
    return baseline_error - min_error > max(
        BASELINE_STANDARD_ERROR_THRESHOLD * standard_error,
        RELATIVE_ERROR_TOLERANCE * baseline_error,
    )


def _is_worse_than_best(
    result: ModelFit, error: float, min_error: float, baseline_error: float
) -> bool:
    """Return whether `result` is significantly worse than the best λ on its path."""
    excess = error - min_error
    # For a nearly perfect fit, any fraction of `min_error` is negligible, hence the second bound.
    tolerance = max(
        MIN_EXCESS_ERROR_FRACTION * min_error, RELATIVE_ERROR_TOLERANCE * baseline_error
    )
    if excess <= tolerance:
        return False
    standard_error = compute_paired_standard_error(
        result.preview_predictions,
        result.validated_path.diagnostics.best_lambda_predictions,
        len(result.design.baseline.validation_row_indices),
    )
    return excess > min(
        SIGNIFICANT_EXCESS_ERROR_FRACTION * min_error, STANDARD_ERROR_THRESHOLD * standard_error
    )


def _format_excess_error(result: ModelFit, error: float, min_error: float) -> str:
    ratio = float(convert_to_display_error(result.validated_path, error / max(min_error, 1e-300)))
    if ratio >= 2:
        return f"Validation error is {format_compact(ratio, 2)} times the best."
    return f"Validation error is {format_compact(100 * (ratio - 1), 2)}% above the best."


def _format_outliers(result: ModelFit) -> str:
    """Name up to three rows that make over half of a regression's validation error, if any do."""
    family, baseline = result.target.family, result.design.baseline
    predictions = result.validated_path.diagnostics.best_lambda_predictions
    row_count = len(predictions.target)
    is_subsample = row_count < len(baseline.validation_row_indices)
    if family.is_classifier or is_subsample or row_count < MIN_OUTLIER_CHECK_ROW_COUNT:
        return ""
    errors = predictions.row_errors * predictions.row_weights
    total_error = errors.sum()
    outlier_indices = np.argpartition(-errors, MAX_OUTLIER_COUNT)[:MAX_OUTLIER_COUNT]
    is_outlier = errors[outlier_indices] > OUTLIER_ERROR_FRACTION * total_error
    outlier_indices = outlier_indices[is_outlier]
    outlier_error = errors[outlier_indices].sum()
    if 2 * outlier_error <= total_error:
        return ""
    table_row_indices = result.design.training_view.table_row_indices[baseline.preview_row_indices]
    row_numbers = np.unique(table_row_indices[outlier_indices] + 1).tolist()
    if len(row_numbers) > 1:
        subject = f"Rows {format_list(row_numbers)} make"
    else:
        subject = f"Row {row_numbers[0]:,} makes"
    percentage = format_percent(outlier_error / total_error)
    error_name = "squared error" if family.error_metric.is_squared else "validation error"
    return f"{subject} {percentage} of the {error_name}: check for mistakes."
