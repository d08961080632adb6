"""Detects constant terms, rare indicators, and terms that leak the target."""

import numpy as np

from regdesk.common.errors import UserError
from regdesk.common.formatting import format_list
from regdesk.common.notices import Notice
from regdesk.core.arrays import Array
from regdesk.core.problem import Problem
from regdesk.features.input_encoding import Term
from regdesk.pipeline.indicator_scaling import build_rare_indicator_notices

LEAKAGE_CORRELATION_THRESHOLD = 0.999


def check_terms(problem: Problem, terms: list[Term], target_name: str) -> list[Notice]:
    """Return notices about the final split's terms, or raise if nothing can be fitted."""
    term_std, notices = problem.split_statistics.term_std[-1], []
    is_constant = term_std == 0
    if problem.allowed_term_mask is not None:
        is_constant &= problem.allowed_term_mask[-1]
    constant_terms = [terms[index] for index in np.flatnonzero(is_constant)]
    if not term_std.any():
        column_names = tuple(dict.fromkeys(term.column_names[0] for term in constant_terms))
        raise UserError(
            f"There is no usable input: {format_list(column_names)} never varies.",
            code="no_usable_inputs",
            column_names=column_names,
        )
    _validate_target_variance(problem, target_name)
    if constant_terms:
        term_names = tuple(term.name for term in constant_terms)
        notices.append(
            Notice(
                f"Constant in the training rows, so given θ = 0: {format_list(term_names)}.",
                column_names=constant_terms[0].column_names,
                code="constant_terms",
                details={"term_names": term_names},
            )
        )
    is_leak = _compute_target_covariances(problem) > LEAKAGE_CORRELATION_THRESHOLD * term_std
    leak_indices = np.flatnonzero(is_leak & (term_std > 0))
    if column_names := tuple(dict.fromkeys(terms[index].column_names[0] for index in leak_indices)):
        text = (
            f"{format_list(column_names)} almost equals {target_name}. If it would not be known "
            "when predicting, leave it out: the scores are too good to be true."
        )
        notices.append(Notice(text, True, column_names, code="target_leakage"))
    return notices + build_rare_indicator_notices(problem, terms)


def _validate_target_variance(problem: Problem, target_name: str) -> None:
    data = problem.training_data
    if not np.ptp(data.target):
        subject = f"The target “{target_name}”"
    elif problem.family.is_quadratic and not problem.split_statistics.target_std[-1]:
        subject = f"The target “{target_name}” minus the offset"
    else:
        return
    raise UserError(
        f"{subject} is constant in the training rows.",
        code="constant_target",
        column_name=target_name,
    )


def _compute_target_covariances(problem: Problem) -> Array:
    """Return each term's |covariance| with the standardized target, or the maximum over classes."""
    data, statistics = problem.training_data, problem.split_statistics
    output_count, total_weight = problem.family.output_count, statistics.total_weight[-1]
    if output_count == 1 and problem.has_gram_matrices and data.offset is None:
        scatter = problem.grams[-1].scatter[-1, :-1]
        return np.abs(scatter) / (total_weight * statistics.target_std[-1])
    targets = data.target == np.arange(output_count)[:, None] if output_count > 1 else data.target
    weights = data.row_weights / total_weight
    centered = np.atleast_2d(targets - (targets @ weights)[..., None])
    covariances = data.design_matrix.multiply_transpose(centered * weights)[:, 1:]
    return (np.abs(covariances) / np.sqrt(centered**2 @ weights)[:, None]).max(axis=0)
