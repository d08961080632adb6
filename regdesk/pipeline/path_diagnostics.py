"""Quantities along a whole path that previews and the verdict need, computed on first use."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from regdesk.core.arrays import (
    Array,
    IndexArray,
    sample_sorted_indices,
    select_evenly_spaced_indices,
)
from regdesk.core.path_fitter import PathFitter
from regdesk.core.validation.path_scoring import ScoredPath
from regdesk.core.validation.predictions import RowPredictions, predict_out_of_fold
from regdesk.pipeline.design import ModelDesign
from regdesk.pipeline.fold_models import solve_fold_coefficients
from regdesk.pipeline.unmodeled_effects import UnmodeledEffect, find_unmodeled_effect

INTERPOLATION_KNOT_COUNT = 12
MAX_HESSIAN_ROW_COUNT = 2000


@dataclass(frozen=True, eq=False)
class PathDiagnostics:
    design: ModelDesign
    fitter: PathFitter
    path_fits: ScoredPath

    @property
    def preview_row_indices(self) -> IndexArray:
        return self.design.baseline.preview_row_indices

    @cached_property
    def preview_linear_predictors(self) -> Array:
        """Out-of-fold z (L, C, preview rows)."""
        return predict_out_of_fold(self.fitter.influence, self.path_fits, self.preview_row_indices)

    @cached_property
    def best_lambda_predictions(self) -> RowPredictions:
        """Out-of-fold predictions for the preview rows, at the λ of least error."""
        linear_predictor = self.preview_linear_predictors[self.path_fits.min_error_index]
        return self.design.baseline.build_predictions(linear_predictor, self.preview_row_indices)

    @cached_property
    def knot_indices(self) -> IndexArray:
        """The λ indices at which costly quantities are evaluated, to be interpolated between."""
        return select_evenly_spaced_indices(len(self.path_fits.lambdas), INTERPOLATION_KNOT_COUNT)

    @cached_property
    def knot_fold_coefficients(self) -> Array:
        """θ (knots, folds, C, n + 1)."""
        knot_fits = self.path_fits.select_lambdas(self.knot_indices)
        return solve_fold_coefficients(self.fitter, knot_fits)

    def find_knot_index(self, lambda_index: float) -> float:
        """Convert a fractional index on the path to one among the knots."""
        return float(np.interp(lambda_index, self.knot_indices, np.arange(len(self.knot_indices))))

    @cached_property
    def effective_term_counts(self) -> Array:
        """The effective number of terms (L,), interpolated between a few values of λ."""
        lambdas, preview_rows = self.path_fits.lambdas, self.preview_row_indices
        row_indices = preview_rows[sample_sorted_indices(len(preview_rows), MAX_HESSIAN_ROW_COUNT)]
        counts = [
            self.fitter.get_fitter_for_lambda(lambdas[index]).influence.compute_effective_terms(
                lambdas[index], self.path_fits.coefficients[index, -1], row_indices
            )
            for index in self.knot_indices.tolist()
        ]
        return np.interp(np.arange(len(lambdas)), self.knot_indices, counts)

    @cached_property
    def unmodeled_effect(self) -> UnmodeledEffect | None:
        return find_unmodeled_effect(
            self.design, self.best_lambda_predictions, self.preview_row_indices
        )
