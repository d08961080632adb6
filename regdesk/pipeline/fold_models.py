"""The models that were each trained without one partition of the rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from regdesk.common.progress import report_progress
from regdesk.core.arrays import Array, IndexArray, sample_sorted_indices, to_slice_if_contiguous
from regdesk.core.path_fitter import PathFitter
from regdesk.core.problem import Problem
from regdesk.core.training_data import RowBatch
from regdesk.core.validation.path_scoring import ScoredPath
from regdesk.core.validation.predictions import compute_one_vs_rest_log_odds
from regdesk.core.validation.splits import ValidationSplits

MAX_REFERENCE_ROW_COUNT = 1000
SCORE_DECIMALS = 10  # equal rows must tie, whatever the order of summation


@dataclass(frozen=True, eq=False)
class FoldModels:
    """`load_coefficients` returns θ (folds, C, n + 1), and is called on first use."""

    problem: Problem
    load_coefficients: Callable[[], Array]

    @cached_property
    def coefficients(self) -> Array:
        return self.load_coefficients()

    def compute_ranks(self, row_indices: IndexArray) -> Array:
        """Return the quantiles (C, rows) of ascending validation rows, comparable across folds.

        Pooled probabilities are not comparable: a fold that holds out more positives trains on
        fewer, which lowers its predictions. So each row is ranked among its own fold's predictions
        for a common set of reference rows. The reference rows' classes are not used.
        """
        data = self.problem.training_data
        reference_indices = sample_sorted_indices(data.row_count, MAX_REFERENCE_ROW_COUNT)
        reference_rows = data.get_rows(reference_indices)
        ranks = []
        for fold_index, rows in iterate_held_out_rows(self.problem, row_indices):
            coefficients = self.coefficients[fold_index]
            scores = _compute_log_odds(rows, coefficients)
            reference_scores = _compute_log_odds(reference_rows, coefficients)
            ranks.append(list(map(_compute_quantiles, scores, reference_scores, strict=True)))
        return np.concatenate(ranks, axis=1)


def solve_fold_coefficients(fitter: PathFitter, fits: ScoredPath) -> Array:
    """Return θ (L, folds, C, n + 1). Leave-one-out has no fold models, so k folds are solved."""
    if not fitter.problem.splits.is_leave_one_out:
        return fits.coefficients[:, :-1]
    is_penalized = fits.lambdas > 0
    groups = (fitter, is_penalized), (fitter.unpenalized_fitter, ~is_penalized)
    return np.concatenate(
        [
            group_fitter.influence.refit_without_partitions(fits.lambdas[mask])
            for group_fitter, mask in groups
            if mask.any()
        ]
    )


def iterate_held_out_rows(
    problem: Problem, row_indices: IndexArray
) -> Iterator[tuple[int, RowBatch]]:
    """Yield each fold's index with those of the ascending `row_indices` that it held out."""
    data, splits = problem.training_data, problem.splits
    bounds = np.searchsorted(row_indices, data.partition_offsets)
    if splits.is_leave_one_out:
        splits = ValidationSplits.create_k_fold(data.partition_count)
    for fold_index, (start, stop) in enumerate(splits.find_validation_ranges(bounds)):
        report_progress()
        if len(indices := row_indices[start:stop]):
            yield fold_index, data.get_rows(to_slice_if_contiguous(indices))


def _compute_log_odds(rows: RowBatch, coefficients: Array) -> Array:
    log_odds = compute_one_vs_rest_log_odds(rows.compute_linear_predictor(coefficients))
    return log_odds.round(SCORE_DECIMALS)


def _compute_quantiles(scores: Array, reference_scores: Array) -> Array:
    """Return the mid-ranks of `scores` in `reference_scores`, as a strictly increasing function."""
    values, counts = np.unique(reference_scores, return_counts=True)
    quantiles = (np.cumsum(counts) - counts / 2) / len(reference_scores)
    excess = scores - scores.clip(values[0], values[-1])
    return np.interp(scores, values, quantiles) + excess / len(reference_scores)
