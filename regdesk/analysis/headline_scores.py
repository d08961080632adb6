"""The scores that the window, the command line and the reports show first."""

from regdesk.analysis.evaluation import compute_all_scores
from regdesk.analysis.scores import MetricScore, compute_primary_scores
from regdesk.common.caching import memoize_weakly
from regdesk.common.formatting import format_number, format_parsable, format_percent
from regdesk.pipeline.metric_path import compute_mean_metric, get_row_metric
from regdesk.pipeline.model_fit import ModelFit
from regdesk.pipeline.rare_outcome import RareOutcome, find_rare_outcome


@memoize_weakly
def compute_headline_scores(result: ModelFit) -> list[MetricScore]:
    """Return the primary scores or, for a rare outcome, AUC, the fraction caught and the cost.

    A forecast has MAE in place of R², which is high for any persistent series. A chosen
    metric comes first.
    """
    scores = _compute_default_headline(result)
    if not (metric_score := _compute_metric_score(result)):
        return scores
    return [metric_score, next(score for score in scores if score.name != metric_score.name)]


def _compute_metric_score(result: ModelFit) -> MetricScore | None:
    """Return the score that chooses λ, if it is not the family's own."""
    if not (metric := get_row_metric(result.validated_path, result.config)):
        return None
    if score := next((s for s in compute_all_scores(result) if s.name == metric.label), None):
        return score
    validation, baseline, training, test = (
        compute_mean_metric(metric, predictions, result.config) if predictions else None
        for predictions in (
            result.validation_predictions,
            result.baseline_predictions,
            result.training_predictions,
            result.test_predictions,
        )
    )
    assert validation is not None and baseline is not None and training is not None
    return MetricScore(metric.error_metric.name, validation, baseline, training, test)


def _compute_default_headline(result: ModelFit) -> list[MetricScore]:
    if outcome := find_rare_outcome(result.design):
        auc = next(score for score in compute_all_scores(result) if score.name == "AUC")
        return [auc, *_compute_decision_scores(result, outcome)]
    scores = compute_primary_scores(result)
    if result.design.sample.forecast and not result.target.family.is_classifier:
        scores[1:] = [score for score in compute_all_scores(result) if score.name == "MAE"]
    return scores


def format_baseline_label(result: ModelFit, default: str = "guessing") -> str:
    """Return the name of a naive forecast, such as "14 days ago", if that is the baseline."""
    naive = result.design.baseline.naive_forecast
    return naive.label if naive else default


def describe_naive_baseline(result: ModelFit) -> str:
    """Return a sentence that names a forecast's baseline, or "" for any other model."""
    if naive := result.design.baseline.naive_forecast:
        return f"The baseline is {naive.description}, the best naive forecast."
    if result.design.sample.forecast:
        return "The baseline ignores the inputs, since repeating an earlier period does worse."
    return ""


def prepend_headline_scores(result: ModelFit, scores: list[MetricScore]) -> list[MetricScore]:
    """Return `scores`, after a chosen metric and a rare outcome's scores, without repeats."""
    leading_scores = list(filter(None, [_compute_metric_score(result)]))
    repeated_names = set()
    if outcome := find_rare_outcome(result.design):
        leading_scores += _compute_default_headline(result)
        repeated_names = {"Recall"} if outcome.class_index else set()
    scores_by_name = {score.name: score for score in (*leading_scores, *scores)}
    return [score for name, score in scores_by_name.items() if name not in repeated_names]


def describe_rare_outcome(result: ModelFit) -> str:
    """Return sentences on the out-of-fold decisions about a rare outcome, or "" without one."""
    if (outcome := find_rare_outcome(result.design)) is None:
        return ""
    threshold, auc = result.config.threshold, _compute_default_headline(result)[0]
    rates = outcome.compute_rates(result.validation_predictions.get_threshold_curve(0), threshold)
    return (
        f"On rows it has not seen, the model has an AUC of {auc.format_value(auc.validation)}, "
        f"against {auc.format_value(auc.baseline)} for guessing. "
        f"{format_percent(outcome.fraction)} of the rows are “{outcome.label}”. At the threshold "
        f"{format_parsable(threshold)} it {rates}: "
        f"a cost of {format_number(rates.cost)}, against 1 "
        f"for guessing, if a miss costs as much as {max(outcome.error_costs):,g} false alarms."
    )


def _compute_decision_scores(result: ModelFit, outcome: RareOutcome) -> list[MetricScore]:
    """The baseline always predicts the common class."""
    validation, training, test = (
        outcome.compute_rates(predictions.get_threshold_curve(0), result.config.threshold)
        if predictions
        else None
        for predictions in (
            result.validation_predictions,
            result.training_predictions,
            result.test_predictions,
        )
    )
    assert validation and training
    return [
        MetricScore(
            "Caught",
            validation.caught_fraction,
            0.0,
            training.caught_fraction,
            test.caught_fraction if test else None,
        ),
        MetricScore("Cost", validation.cost, 1.0, training.cost, test.cost if test else None),
    ]
