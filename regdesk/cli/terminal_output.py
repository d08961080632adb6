"""Table summaries and fit results as lines of aligned text."""

from typing import Any

from regdesk.analysis.evaluation import compute_all_scores, get_validation_caveat
from regdesk.analysis.headline_scores import (
    describe_naive_baseline,
    describe_rare_outcome,
    prepend_headline_scores,
)
from regdesk.analysis.learning_curves import LearningCurveAtLambda
from regdesk.analysis.scores import convert_to_display_error
from regdesk.analysis.verdict import classify_fit
from regdesk.cli.streams import align_columns
from regdesk.common.formatting import format_count, format_list, format_number
from regdesk.export.coefficient_table import build_coefficient_rows
from regdesk.export.equation import describe_prediction_formula
from regdesk.pipeline.fit_status import (
    describe_known_entity_score,
    describe_model,
    format_solver_status,
    format_validation_label,
)
from regdesk.pipeline.model_builder import build_fitted_model
from regdesk.pipeline.model_fit import ModelFit


def format_table_summary(summary: dict[str, Any]) -> list[str]:
    rows = [["column", "kind", "missing", ""]]
    for column in summary["columns"]:
        if "mean" in column:
            description = f"mean {format_number(column['mean'], 5)}"
        else:
            description = format_list(column.get("levels", ()))
        rows.append([column["name"], column["kind"], f"{column['missing']:,}", description])
    size = f"{format_count(summary['rows'], 'row')}, {format_count(len(rows) - 1, 'column')}"
    heading = f"{size}. Read as {summary['read_as']}."
    return [heading, "", *align_columns(rows, left_aligned_count=4)]


def format_fit_result(result: ModelFit) -> list[str]:
    return [
        describe_model(result),
        f"λ = {format_number(result.lam)}, J = {format_number(result.cost, 6)}, "
        f"{result.effective_term_count:.1f} effective terms. {format_solver_status(result)}.",
        str(classify_fit(result)),
        *filter(None, [describe_rare_outcome(result)]),
        "",
        *_format_scores(result),
        *filter(None, [describe_known_entity_score(result), describe_naive_baseline(result)]),
        f"Validation: {format_validation_label(result)}. {get_validation_caveat(result)}".strip(),
        "",
        *_format_selection(result),
        *_format_coefficients(result),
    ]


def format_learning_curve(result: ModelFit, curve: LearningCurveAtLambda) -> list[str]:
    rows = [["rows", f"{result.target.family.error_metric.name}: training", "validation"]]
    for row_count, *errors in zip(*curve, strict=True):
        display_errors = convert_to_display_error(result.validated_path, errors)
        rows.append([f"{row_count:,.0f}", *(format_number(error, 4) for error in display_errors)])
    return ["", *align_columns(rows, left_aligned_count=0), curve.advice]


def _format_scores(result: ModelFit) -> list[str]:
    scores = prepend_headline_scores(result, compute_all_scores(result))
    field_names = ["validation", "baseline", "training"]
    if scores[0].test is not None:
        field_names.append("test")
    rows = [
        [score.name, *(score.format_value(getattr(score, name)) for name in field_names)]
        for score in scores
    ]
    return align_columns([["", *field_names], *rows])


def _format_selection(result: ModelFit) -> list[str]:
    if (selection := result.validated_path.selection) is None:
        return []
    labels = {selection.best_step_index: "best", selection.selected_step_index: "chosen"}
    rows = [["step", "", "terms", result.target.family.error_metric.name, ""]]
    for index, step in enumerate(selection.steps):
        error = format_number(float(convert_to_display_error(result.validated_path, step.error)), 4)
        rows.append([str(index), step.label, f"{step.term_count:,}", error, labels.get(index, "")])
    return [*align_columns(rows, left_aligned_count=2), selection.validation_note, ""]


def _format_coefficients(result: ModelFit) -> list[str]:
    rows = [
        [value if isinstance(value, str) else format_number(value, 6) for value in row]
        for row in build_coefficient_rows(result, include_note=False)
    ]
    lines = align_columns(rows)
    if formula := describe_prediction_formula(build_fitted_model(result)):
        lines.append(formula)
    return lines
