"""Replaces each large category by its out-of-fold contribution, so that stepwise ranking is dense.

The contributions come from a ridge fit of all terms, on the same inner folds as the ranking.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from regdesk.core.arrays import Array, BoolArray, IndexArray
from regdesk.core.matrices.dense import DenseMatrix
from regdesk.core.path_fitter import PathFitter
from regdesk.core.penalty import Penalty
from regdesk.core.problem import MIN_SPARSE_CATEGORY_SIZE, Problem

RELATIVE_LAMBDAS = np.array([1000.0, 100.0, 10.0, 1.0])  # to the curvature of a typical row


class RankingProblem(NamedTuple):
    """The arguments of `StepwiseSearch`."""

    problem: Problem
    penalty_factors: Array
    term_column_mask: BoolArray


def find_summarized_groups(problem: Problem, term_column_mask: BoolArray) -> list[IndexArray]:
    """Return the terms of each large category, or product with one, that is a single candidate."""
    if not problem.is_sparse:
        return []
    groups = (columns - 1 for columns in problem.training_data.design_matrix.category_columns)
    return [
        terms
        for terms in groups
        if len(terms) >= MIN_SPARSE_CATEGORY_SIZE
        and (term_column_mask[terms] == term_column_mask[terms[0]]).all()
    ]


def summarize_categories(ranking: RankingProblem, groups: list[IndexArray]) -> RankingProblem:
    """Return `ranking` with one term for each output in place of each of `groups`."""
    if not groups:
        return ranking
    problem, factors, term_column_mask = ranking
    data, output_count = problem.training_data, problem.family.output_count
    kept = np.setdiff1d(np.arange(data.term_count), np.concatenate(groups))
    contributions = _compute_held_out_contributions(problem, factors, groups)
    values = np.vstack([data.design_matrix.to_dense(np.append(0, kept + 1)), *contributions])
    sources = np.append(kept, np.repeat([terms[0] for terms in groups], output_count))

    def extend_terms(term_values: Any, fill_value: float) -> Any:
        """Map an optional array (…, n) to the new terms."""
        if term_values is None:
            return None
        extended = term_values[..., sources]
        extended[..., len(kept) :] = fill_value
        return extended

    summarized = replace(
        problem,
        training_data=replace(
            data, design_matrix=DenseMatrix(values), term_shifts=extend_terms(data.term_shifts, 0)
        ),
        allowed_term_mask=extend_terms(problem.allowed_term_mask, True),
        min_term_scales=extend_terms(problem.min_term_scales, 0),
    )
    return RankingProblem(summarized, extend_terms(factors, 1), term_column_mask[sources])


def _compute_held_out_contributions(
    problem: Problem, factors: Array, groups: list[IndexArray]
) -> Array:
    """Return Σ θⱼxⱼ (groups, C, m) from the fold that holds each row out, or 0 if none does."""
    data = problem.training_data
    contributions = np.zeros((len(groups), problem.family.output_count, data.row_count))
    if len(problem.splits) < 2:
        return contributions
    # Every term is penalized, so that no fold can be separable.
    fitter = PathFitter(problem, Penalty(np.where(factors > 0, factors, 1.0)))
    path = fitter.fit_path(RELATIVE_LAMBDAS * problem.typical_curvature * data.row_weights.mean())
    row_ranges = problem.splits.find_validation_ranges(data.partition_offsets)
    for split, (start, stop) in enumerate(row_ranges):
        matrix = data.term_matrix.select_rows(slice(start, stop))
        slopes = path.coefficients[path.min_error_index, split, :, 1:]
        means = problem.split_statistics.term_means[split]
        for index, terms in enumerate(groups):
            contributions[index, :, start:stop] = matrix.select_columns(terms).multiply_centered(
                slopes[:, terms], means[terms]
            )
    return contributions
