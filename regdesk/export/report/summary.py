"""The report's opening sections: the performance in words, the largest effects and the scores."""

from regdesk.analysis.effect_descriptions import EffectDescriber
from regdesk.analysis.evaluation import get_validation_caveat
from regdesk.analysis.gains import (
    GAINS_HEADERS,
    compute_gains_table,
    describe_gains,
    format_gains_rows,
)
from regdesk.analysis.headline_scores import describe_naive_baseline, describe_rare_outcome
from regdesk.analysis.importance import FeatureImportance
from regdesk.analysis.scores import (
    EXPLAINED_ERROR_NAME,
    LOG_R_SQUARED_NAME,
    MetricScore,
    get_metric_description,
)
from regdesk.analysis.verdict import classify_fit
from regdesk.common.formatting import format_count, format_parsable, format_percent
from regdesk.config.stages import format_offset
from regdesk.core.families.base import Family
from regdesk.export.report.tables import ReportTable
from regdesk.pipeline.fit_status import describe_known_entity_score, format_validation_label
from regdesk.pipeline.model_fit import ModelFit

MAX_EFFECT_COUNT = 5
EXPLAINED_QUANTITIES = frozendict(  # by score name, in order of preference
    {
        LOG_R_SQUARED_NAME: "the variation on the log scale",
        "R²": "the variation",
        EXPLAINED_ERROR_NAME: "the baseline’s error",
    }
)


def describe_performance(result: ModelFit, scores: list[MetricScore]) -> list[str]:
    """Return sentences that compare the validation scores with the baseline's."""
    target, family = result.target, result.target.family
    scores_by_name = {score.name: score for score in scores}
    metric = family.error_metric
    rare_outcome_text = describe_rare_outcome(result)
    if rare_outcome_text:
        score, score_noun = scores_by_name["AUC"], "AUC"
    elif family.is_classifier:
        score, score_noun = scores_by_name["Accuracy"], "accuracy"
    else:
        score = scores_by_name["RMSE" if metric.is_squared else metric.name]
        score_noun = "typical error" if metric.is_squared else _lowercase_initial(metric.mean_name)

    sentences = [rare_outcome_text or _compare_with_baseline(result, score, score_noun)]
    for name, quantity in EXPLAINED_QUANTITIES.items():
        if name in scores_by_name and (fraction := scores_by_name[name].validation) > 0:
            sentences.append(f"That explains {format_percent(fraction)} of {quantity}.")
            break
    if result.design.baseline.naive_forecast and (mae := scores_by_name.get("MAE")):
        values = map(mae.format_value, (mae.validation, mae.baseline))
        sentences.append("Its mean absolute error is {}, against {}.".format(*values))
    if family.task == "binary" and not rare_outcome_text:
        negative_class, positive_class = target.classes
        auc = format_percent(scores_by_name["AUC"].validation)
        sentences.append(
            f"It ranks “{positive_class}” above “{negative_class}” in {auc} of pairs; "
            "chance gives 50%."
        )
    if score.test is not None:
        size = result.design.test_size
        unit = "test observation" if size.is_expanded else "test row"
        test_rows = format_count(size.observation_count, unit)
        sentences.append(
            f"On {test_rows} kept apart from the fit, this model’s {score_noun} is "
            f"{score.format_value(score.test)}."
        )
    if known_entity_text := describe_known_entity_score(result):
        sentences.append(known_entity_text)
    finding = classify_fit(result).finding
    if finding == "no signal":
        sentences.insert(
            0, f"These inputs do not predict {target.name} clearly better than guessing."
        )
    elif finding == "inconclusive":
        sentences.append("There are too few rows to rule out chance: see the verdict.")
    elif finding != "balanced":
        sentences.append(f"There are signs of {finding}: see the verdict.")
    return sentences


def describe_largest_effects(result: ModelFit) -> list[str]:
    """Return one sentence for each of the most important inputs, unless the fit is unreliable."""
    if not result.is_converged or classify_fit(result).finding == "no signal":
        return []
    importance = FeatureImportance(result.validated_path)
    importances = importance.compute_importances(result)
    sentences: list[str] = []
    for index in importance.rank_inputs(result):
        if len(sentences) == MAX_EFFECT_COUNT or not importances[:, index].any():
            break
        describe_effect = EffectDescriber(result.validated_path, importance.column_schemas[index])
        if describe_effect.is_supported:
            sentences.append(describe_effect(result, int(importances[:, index].argmax())))
    return sentences


def build_score_table(family: Family, scores: list[MetricScore]) -> ReportTable:
    value_headers = ["Validation", "Baseline", "Training"]
    if scores[0].test is not None:
        value_headers.append("Test")
    rows = []
    for score in scores:
        values = score.validation, score.baseline, score.training, score.test
        texts = [score.format_value(value) for value in values if value is not None]
        rows.append([score.name, *texts, get_metric_description(family, score.name)])
    value_count = len(value_headers)
    widths = [13, *[12] * value_count, 87 - 12 * value_count]
    return ReportTable(["Score", *value_headers, ""], rows, widths, range(1, value_count + 1))


def build_gains_table(result: ModelFit) -> ReportTable | None:
    if result.target.family.task != "binary":
        return None
    curve = result.validation_predictions.get_ranking_curve(0)
    rows, note = format_gains_rows(compute_gains_table(curve)), describe_gains(result, curve)
    return ReportTable(GAINS_HEADERS, rows, [10, 13, 13, 12, 12, 12, 17, 11], range(8), note)


def build_scoring_notes(result: ModelFit) -> list[str]:
    family, config = result.target.family, result.config
    if config.offset_terms:
        baseline = f"fits only an intercept beside the offset {format_offset(config.offset_terms)}"
    else:
        baseline = "guesses each class’s share" if family.is_classifier else "guesses the average"
    validation_label = format_validation_label(result)
    notes = [
        f"Validation scores each row by a model fitted without it: {validation_label}.",
        describe_naive_baseline(result)
        or f"The baseline ignores the inputs and {baseline}, on the same folds.",
        "Training scores come from rows that the model has seen, so they are optimistic.",
    ]
    if family.task == "binary":
        notes.append(
            f"Precision and recall are of {result.target.classes[1]}, predicted from probability "
            f"{format_parsable(config.threshold)} up."
        )
    elif family.task == "multiclass":
        notes.append("AUC, precision and recall are means over the classes.")
    if selection := result.validated_path.selection:
        notes.append(selection.validation_note)
    if config.weights:
        notes.append(f"Rows are weighted by {config.weights}.")
    return [*notes, get_validation_caveat(result)]


def _compare_with_baseline(result: ModelFit, score: MetricScore, score_noun: str) -> str:
    target_name, value = result.target.name, score.format_value(score.validation)
    subject = "the model"
    if result.descent and not result.is_converged:
        # Validation uses the exact solution, which an unfinished descent has not reached.
        subject = "the exact solution, which this model falls short of,"
    if result.target.family.is_classifier:
        outcome = f"gets {target_name} right {value} of the time"
        baseline = "guessing without the inputs"
    else:
        outcome = f"predicts {target_name} with a {score_noun} of {value}"
        baseline = "always guessing the average"
    if result.config.offset_terms:
        baseline = "guessing from the offset alone"
    if naive := result.design.baseline.naive_forecast:
        baseline = naive.description
    return (
        f"On rows it has not seen, {subject} {outcome}, "
        f"against {score.format_value(score.baseline)} for {baseline}."
    )


def _lowercase_initial(text: str) -> str:
    return text[:1].lower() + text[1:]
