"""Estimates the bias from selecting the best of many validated models.

Each fold is scored twice: with the winner, and with the model selected without that fold. Adding
the difference to the winner's score gives the score of nested validation.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from regdesk.core.arrays import Array, IndexArray
from regdesk.core.path_fitter import PathFitter
from regdesk.core.validation.path_scoring import ScoredPath, sum_row_errors
from regdesk.core.validation.predictions import (
    RowPredictions,
    find_validation_row_indices,
    predict_out_of_fold,
)
from regdesk.pipeline.selection_result import SelectionOptimism
from regdesk.pipeline.validated_path import ValidatedPath

type PathFactory = Callable[[int], ValidatedPath]


class CandidateIndex(NamedTuple):
    step_index: int
    lambda_index: int  # on that step's path


class CandidateFit(NamedTuple):
    fitter: PathFitter
    fits: ScoredPath

    def predict_out_of_fold(
        self, lambda_index: int, row_indices: IndexArray | None = None
    ) -> RowPredictions:
        """Predict `row_indices`, by default all validation rows, at one λ."""
        problem = self.fitter.problem
        if row_indices is None:
            row_indices = find_validation_row_indices(problem)
        fits = self.fits.select_lambdas(np.array([lambda_index]))
        linear_predictor = predict_out_of_fold(self.fitter.influence, fits, row_indices)[0]
        return RowPredictions.from_rows(problem, linear_predictor, row_indices)


def find_minimum_error(error_curves: list[Array]) -> CandidateIndex:
    """Return the position of the least error, given each step's errors along its path."""
    step_index = int(np.argmin([curve.min() for curve in error_curves]))
    return CandidateIndex(step_index, int(error_curves[step_index].argmin()))


def compute_fold_errors(validated_path: ValidatedPath) -> Array:
    """Return each fold's summed error (S − 1, L)."""
    problem = validated_path.design.problem
    coefficients = validated_path.path_fits.coefficients
    return np.array(
        [
            sum_row_errors(problem, coefficients[:, split_index], partition_mask)
            for split_index, partition_mask in enumerate(problem.splits.validation_mask)
        ]
    )


def estimate_optimism(
    path_factory: PathFactory, winner: CandidateIndex, nested_winners: dict[int, CandidateIndex]
) -> SelectionOptimism:
    """Compare `winner` with `nested_winners`, the model selected without each of some folds."""
    if not nested_winners:
        return SelectionOptimism()
    fold_indices = sorted(nested_winners, key=nested_winners.__getitem__)  # fits each step once
    biased = _predict_folds(path_factory, dict.fromkeys(fold_indices, winner))
    nested = _predict_folds(path_factory, {index: nested_winners[index] for index in fold_indices})
    error = nested.compute_weighted_mean(nested.row_errors - biased.row_errors)
    accuracy = 0.0
    if nested.problem.family.is_classifier:
        accuracy = biased.compute_accuracy(0.5) - nested.compute_accuracy(0.5)
    return SelectionOptimism(max(0.0, error), max(0.0, accuracy))


def _predict_folds(
    path_factory: PathFactory, candidates_by_fold: dict[int, CandidateIndex]
) -> RowPredictions:
    """Return the concatenated predictions for each fold's held-out rows by its candidate."""
    parts = []
    for fold_index, candidate in candidates_by_fold.items():
        path = path_factory(candidate.step_index)
        problem = path.design.problem
        row_ranges = problem.splits.find_validation_ranges(problem.training_data.partition_offsets)
        row_indices = np.arange(*row_ranges[fold_index])
        candidate_fit = CandidateFit(path.fitter, path.path_fits)
        parts.append(candidate_fit.predict_out_of_fold(candidate.lambda_index, row_indices))
    return RowPredictions(
        parts[0].problem,
        np.hstack([part.linear_predictor for part in parts]),
        np.hstack([part.target for part in parts]),
        np.hstack([part.row_weights for part in parts]),
    )
