"""Describes a fit: its model, solver status, validation scheme and notices."""

import math
from collections.abc import Iterator

import numpy as np

from regdesk.common.formatting import (
    floor_to_significant_digits,
    format_count,
    format_list,
    format_number,
    format_parsable,
)
from regdesk.common.notices import Notice, OptionChange
from regdesk.core.path_fitter import SEPARATION_LOSS_FRACTION
from regdesk.core.solvers.gradient_descent import DescentHistory
from regdesk.model.scoring_metrics import format_score
from regdesk.pipeline.forecast_notices import iterate_forecast_notices
from regdesk.pipeline.model_fit import ModelFit
from regdesk.pipeline.rare_outcome import build_threshold_notice
from regdesk.pipeline.selection_result import SelectionResult

MIN_LEARNING_RATE_GAIN = 1.2  # a faster rate is suggested only if it is this many times larger


def format_penalty_name(l1_ratio: float) -> str:
    if l1_ratio in (0, 1):
        return "lasso" if l1_ratio else "ridge"
    return f"elastic net ({format_parsable(l1_ratio, 3)} L1)"


def describe_model(result: ModelFit) -> str:
    """Return a line such as 'Linear ridge model of price: 1,200 rows, 14 terms.'"""
    target, family = result.target, result.target.family
    target_name = f"log({target.name})" if family.has_log_target else target.name
    if family.task == "binary":
        target_name += f" ({target.classes[1]} counts as 1)"
    model_name = f"{family.title} {format_penalty_name(result.config.l1_ratio)}"
    term_count = format_count(len(result.validated_path.term_indices), "term")
    return f"{model_name} model of {target_name}: {result.design.training_size}, {term_count}."


def get_solver_name(result: ModelFit) -> str:
    """Return the solver that ran. For a quadratic loss, a Newton step is the normal equation."""
    if result.descent:
        return "gradient descent"
    if result.fitter.penalty.is_constrained:
        return "proximal Newton method"
    if result.config.l1_ratio and result.lam:
        return "active set"
    return "normal equation" if result.target.family.is_quadratic else "Newton's method"


def format_solver_status(result: ModelFit) -> str:
    """Return a few words on whether θ minimizes J."""
    if descent := result.descent:
        phrases = {"converged": "converged in", "diverged": "diverged after"}
        phrase = phrases.get(descent.status, "unfinished after")
        return f"Gradient descent {phrase} {format_count(descent.step_count, 'step')}"
    status = "Exact solution" if result.is_converged else "Not converged"
    return f"{status} ({get_solver_name(result)})"


def format_validation_label(result: ModelFit) -> str:
    label, problem = result.design.validation_label, result.design.problem
    if problem.splits.is_leave_one_out:
        is_exact = result.validated_path.fitter.influence.has_exact_leave_one_out
        label += ", exact at fixed scaling" if is_exact else ", approximate"
        if result.lam <= max(list(result.fitter.influence.refitted_coefficients), default=-1):
            fold_count = len(problem.training_data.partition_weights)
            label = f"leave-one-out, but {fold_count} folds for rows that fix their own prediction"
    if selection := result.validated_path.selection:
        label += f", {selection.validation_method}"
    if result.descent and not result.is_converged:
        label += ", for the exact solution"
    return label


def format_known_entity_score(result: ModelFit) -> str:
    """Return a text such as 'RMSE 0.43 and R² 0.66', or "" if no entity was detected."""
    if (score := result.validated_path.known_entity_score) is None:
        return ""
    metric = result.target.family.error_metric
    if not metric.is_squared:
        return f"{metric.name} {format_number(score.error)}"
    r_squared = format_score("R²", 1 - score.error / score.baseline_error)
    r_squared_name = "R² (log)" if result.target.family.has_log_target else "R²"
    return f"{metric.name} {format_number(score.error**0.5)} and {r_squared_name} {r_squared}"


def describe_known_entity_score(result: ModelFit) -> str:
    if (score := result.validated_path.known_entity_score) is None:
        return ""
    return (
        f"The scores are for a new {score.column_name}. For further rows of a known one, with it "
        f"as an input, validation gives {format_known_entity_score(result)}."
    )


def collect_notices(result: ModelFit) -> list[Notice]:
    """Return the notices about the table and the fit: warnings, then those with an `undo`."""
    notices = [
        *_iterate_solver_notices(result),
        *_iterate_separation_notices(result),
        *_iterate_identifiability_notices(result),
        *_iterate_unused_option_notices(result),
        *_iterate_known_entity_notices(result),
        *_iterate_smearing_notices(result),
        *iterate_forecast_notices(result),
        *result.table.notices,
    ]
    if selection := result.validated_path.selection:
        notices += _iterate_selection_notices(selection)
    notices += result.design.notices
    if threshold_notice := build_threshold_notice(result):
        notices.append(threshold_notice)
    return sorted(notices, key=lambda notice: (not notice.is_warning, notice.undo is None))


def collect_fit_notices(result: ModelFit) -> list[Notice]:
    """Return the notices except those from reading the file, which quote its cells."""
    read_notices = set(result.table.notices)
    return [notice for notice in collect_notices(result) if notice not in read_notices]


def suggest_learning_rate(descent: DescentHistory) -> float:
    return floor_to_significant_digits(descent.safe_learning_rate, 2)


def format_descent_advice(descent: DescentHistory, is_scaled: bool) -> str:
    """Return why `descent` did not converge, and which settings would."""
    rate = format_parsable(descent.learning_rate, 3)
    safe_rate = format_parsable(suggest_learning_rate(descent))
    if descent.status == "diverged":
        return (
            f"Gradient descent diverged: J rose at learning rate {rate}, so θ is not a solution. "
            f"A rate of {safe_rate} would work."
        )
    remedies = ["more iterations"]
    if descent.learning_rate < descent.safe_learning_rate / MIN_LEARNING_RATE_GAIN:
        remedies.append(f"the learning rate {safe_rate}")
    if not is_scaled:
        remedies.append("scaling")
    return (
        "Gradient descent stopped short of the optimum after "
        f"{format_count(descent.step_count, 'step')} at learning rate {rate}: θ is off by "
        f"{format_number(100 * descent.distance_history[-1], 2)}% of its largest value. "
        f"A rate of {safe_rate} is safe. Use {', '.join(remedies)} or the automatic solver."
    )


def _iterate_selection_notices(selection: SelectionResult) -> Iterator[Notice]:
    yield from selection.notices
    min_error_step = min(selection.steps, key=lambda step: step.error)
    if min_error_step.error < selection.steps[selection.best_step_index].error:
        yield Notice(
            f"“{min_error_step.label}” has the least error, but its lead is within noise, so "
            "plain ridge counts as the best.",
            code="insignificant_improvement",
            details={"label": min_error_step.label},
        )


def _iterate_known_entity_notices(result: ModelFit) -> Iterator[Notice]:
    if score := result.validated_path.known_entity_score:
        metric = result.target.family.error_metric
        error = score.error**0.5 if metric.is_squared else score.error
        explained_fraction = 1 - score.error / score.baseline_error
        yield Notice(
            describe_known_entity_score(result),
            column_names=(score.column_name,),
            code="known_entity_score",
            details={"error": error, "explained_fraction": explained_fraction},
        )


def _iterate_smearing_notices(result: ModelFit) -> Iterator[Notice]:
    undo = OptionChange("Use one factor", frozendict(smearing="constant"))
    if result.smearing and (correction := result.smearing.tail_correction):
        start = float(result.apply_inverse_link(np.array(correction.knots[:1]))[0])
        yield Notice(
            f"The highest predictions of {result.target.name} overshoot in the training rows, so "
            f"those above {format_number(start)} are flattened. Taking the log of long-tailed "
            "inputs may fit better.",
            column_names=(result.target.name,),
            code="tail_flattened",
            details={"start_value": start},
            undo=undo,
        )
    if result.smearing and (curve := result.smearing.spread_curve):
        log_factor = result.smearing.log_factor
        low, high = (math.exp(log_factor + select(curve.values)) for select in (min, max))
        yield Notice(
            f"The spread of log({result.target.name}) changes with the prediction, so the smearing "
            f"factor that returns it to a mean varies, from {low:.2f} to {high:.2f}.",
            column_names=(result.target.name,),
            code="varying_smearing",
            details={"min_factor": low, "max_factor": high},
            undo=undo,
        )


def _iterate_solver_notices(result: ModelFit) -> Iterator[Notice]:
    if result.descent and result.descent.status != "converged":
        advice = format_descent_advice(result.descent, result.config.scale)
        details = {"suggested_learning_rate": suggest_learning_rate(result.descent)}
        yield Notice(advice, True, code=f"descent_{result.descent.status}", details=details)
    *is_fold_converged, is_converged = result.split_fits.converged[0]
    if not is_converged:
        text = "The solver did not converge at this λ, so θ is approximate. Raise λ."
        yield Notice(text, True, code="not_converged")
    elif fold_count := is_fold_converged.count(False):
        text = (
            f"At this λ, {format_count(fold_count, 'fold')} had no converged fit, as happens "
            "when a fold's classes are separable. The validated score is approximate. Raise λ."
        )
        yield Notice(text, True, code="folds_not_converged", details={"fold_count": fold_count})


def _iterate_separation_notices(result: ModelFit) -> Iterator[Notice]:
    if not result.target.family.is_classifier:
        return
    separation, floor = result.validated_path.separation, result.validated_path.lambda_floor
    leakage_advice = "Check that no input reveals the target."
    if separation is None:
        baseline_error = result.design.baseline.null_model_fit.cv_mean[0]
        if result.split_fits.cv_mean[0] < SEPARATION_LOSS_FRACTION * baseline_error:
            text = f"The inputs predict the classes almost perfectly. {leakage_advice}"
            yield Notice(text, True, code="classes_nearly_separated")
        return
    if separation.is_complete:
        extent = "completely"
    else:
        extent = (
            f"in {format_count(separation.row_count, 'training row')}, where a class never occurs"
        )
    sentences = [
        f"The classes are separated by {format_list(separation.column_names)} {extent}, so only λ "
        "limits the size of θ."
    ]
    undo = None
    if floor and isinstance(result.config.lam, str) and result.lam == floor.lam:
        sentences.append(f"The automatic λ is therefore kept at {format_parsable(floor.lam, 2)}.")
        lam = floor_to_significant_digits(floor.unbounded_lambda, 2)
        undo = OptionChange(f"Use λ = {format_parsable(lam)}", frozendict(lam=lam))
    if separation.is_complete:
        sentences.append(leakage_advice)
    yield Notice(
        " ".join(sentences),
        separation.is_complete,
        separation.column_names,
        code="classes_separated",
        details={"row_count": separation.row_count, "is_complete": separation.is_complete},
        undo=undo,
    )


def _iterate_unused_option_notices(result: ModelFit) -> Iterator[Notice]:
    config = result.config
    if config.solver != "gd" and (config.learning_rate or config.iterations):
        text = "The learning rate and iterations apply only when the solver is gradient descent."
        yield Notice(text, code="descent_options_unused")
    if config.interactions and (names := (*config.increasing, *config.decreasing)):
        text = f"Left out of products, which could reverse a direction: {format_list(names)}."
        yield Notice(text, column_names=names, code="monotone_inputs_without_products")
    if config.group_penalty and not config.l1_ratio:
        text = "The group penalty applies only to the lasso and the elastic net."
        yield Notice(text, code="group_penalty_unused")
    transformed_names = {*config.logs, *config.splines, *config.degrees}
    unused_names = sorted(transformed_names.difference(result.design.sample.input_names))
    if unused_names and not config.select:
        text = f"Not an input, so its curve or logarithm is not used: {format_list(unused_names)}."
        yield Notice(text, code="transforms_unused", details={"column_names": tuple(unused_names)})


def _iterate_identifiability_notices(result: ModelFit) -> Iterator[Notice]:
    terms = result.design.terms
    if collinear_terms := [terms[index] for index in result.fitter.find_collinear_terms().tolist()]:
        is_wide = len(collinear_terms) >= result.design.problem.training_data.row_count
        term_names = tuple(term.name for term in collinear_terms)
        yield Notice(
            f"X′X is singular: {format_list(term_names)} "
            f"{'outnumber the rows' if is_wide else 'are collinear'} and have no penalty, so many "
            "θ fit equally well. This is the one of minimum norm. Penalise them (λ above 0), or "
            "leave some out.",
            is_warning=True,
            column_names=tuple(dict.fromkeys([*term.column_names for term in collinear_terms])),
            code="collinear_terms",
            details={"term_names": term_names, "outnumber_rows": is_wide},
        )
    input_names = result.validated_path.input_names
    reference_terms = [
        terms[index]
        for index in np.flatnonzero(np.isinf(result.fitter.penalty.factors)).tolist()
        if len(terms[index].column_names) == 1 and terms[index].column_names[0] in input_names
    ]
    if reference_terms:
        term_names = tuple(term.name for term in reference_terms)
        yield Notice(
            f"Without a penalty, other levels are measured from {format_list(term_names)}.",
            column_names=tuple(term.column_names[0] for term in reference_terms),
            code="reference_levels",
            details={"term_names": term_names},
        )
