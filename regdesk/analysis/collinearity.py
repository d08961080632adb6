"""Variance inflation factors and pairwise correlations of the inputs."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from regdesk.analysis.input_sweeps import compute_term_magnitudes
from regdesk.core.variance_inflation import compute_term_covariance, compute_variance_inflation
from regdesk.expressions.nodes import CategoryIndicator, ImputedColumn, LogNode
from regdesk.pipeline.validated_path import ValidatedPath

MAX_COLLINEARITY_TERM_COUNT = 1500  # the terms with the largest scaled coefficients are used


class InputCollinearity(NamedTuple):
    """One row of `Diagnosis.collinearity`. The field names are its column names."""

    column: str
    vif: float  # NaN if terms outnumber rows, because every term then depends on the others
    closest: str  # the most correlated other input
    correlation: float  # the largest in magnitude between a term of `column` and one of `closest`


def compute_collinearity(validated_path: ValidatedPath) -> list[InputCollinearity]:
    """Return the collinearity of each input, highest first.

    Powers and products are omitted, because they are collinear by construction.
    """
    is_main_effect = [
        isinstance(term.expression, ImputedColumn | LogNode | CategoryIndicator)
        and not term.is_reference
        for term in validated_path.terms
    ]
    candidates = np.flatnonzero(is_main_effect & (validated_path.term_std > 0))
    order = np.argsort(-compute_term_magnitudes(validated_path)[candidates], kind="stable")
    term_indices = np.sort(candidates[order[:MAX_COLLINEARITY_TERM_COUNT]])
    input_names = [validated_path.terms[index].column_names[0] for index in term_indices.tolist()]
    indices_by_input = defaultdict[str, list[int]](list)
    for index, name in enumerate(input_names):
        indices_by_input[name].append(index)
    if len(indices_by_input) < 2:
        return []

    problem, term_std = validated_path.design.problem, validated_path.term_std[term_indices]
    covariance = compute_term_covariance(problem, validated_path.term_indices[term_indices])
    correlation = covariance / np.outer(term_std, term_std)
    groups = [np.array(indices) for indices in indices_by_input.values()]
    is_underdetermined = sum(is_main_effect) >= problem.training_data.row_count - 1
    if is_underdetermined:
        vifs = np.full(len(groups), np.nan)
    else:
        vifs = compute_variance_inflation(correlation, groups)

    records = []
    for name, group, vif in zip(indices_by_input, groups, vifs.tolist(), strict=True):
        magnitudes = np.abs(correlation[group])
        magnitudes[:, group] = -1
        row, column = np.unravel_index(magnitudes.argmax(), magnitudes.shape)
        max_correlation = float(correlation[group[row], column])
        records.append(InputCollinearity(name, vif, input_names[column], max_correlation))
    if is_underdetermined:
        return sorted(records, key=lambda record: -abs(record.correlation))
    return sorted(records, key=lambda record: -record.vif)
