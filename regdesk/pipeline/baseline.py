"""The baseline and the preview rows, shared by all models of one design.

The baseline is the intercept-only (null) model, or a naive forecast that validates better.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from regdesk.core.arrays import Array, IndexArray, sample_sorted_indices
from regdesk.core.path_fitter import PathFitter
from regdesk.core.penalty import Penalty
from regdesk.core.problem import Problem
from regdesk.core.training_data import RowBatch
from regdesk.core.validation.path_scoring import ScoredPath
from regdesk.core.validation.predictions import (
    RowPredictions,
    find_validation_row_indices,
    predict_out_of_fold,
)
from regdesk.pipeline.naive_forecast import NaiveForecast
from regdesk.pipeline.smearing import Smearing, apply_out_of_fold_smearing, fit_split_smearings

# These limits keep a λ drag at sixty frames a second.
MAX_PREVIEW_ROW_COUNT = 10_000
MAX_PREVIEW_CELL_COUNT = 600_000
MIN_PREVIEW_ROW_COUNT = 500


@dataclass(frozen=True, eq=False)
class BaselineEvaluation:
    """Every attribute is computed on first use."""

    problem: Problem
    naive_forecasts: tuple[NaiveForecast, ...] = ()

    def build_predictions(
        self, linear_predictor: Array, row_indices: IndexArray | slice
    ) -> RowPredictions:
        return RowPredictions.from_rows(self.problem, linear_predictor, row_indices)

    @cached_property
    def validation_row_indices(self) -> IndexArray:
        return find_validation_row_indices(self.problem)

    @cached_property
    def preview_row_indices(self) -> IndexArray:
        """The sample of the validation rows that is evaluated while λ is dragged."""
        row_limit = min(
            MAX_PREVIEW_ROW_COUNT // self.problem.family.output_count,
            MAX_PREVIEW_CELL_COUNT // self.problem.training_data.term_count,
        )
        row_indices = self.validation_row_indices
        sample_size = max(row_limit, MIN_PREVIEW_ROW_COUNT)
        return row_indices[sample_sorted_indices(len(row_indices), sample_size)]

    @cached_property
    def preview_rows(self) -> RowBatch:
        return self.problem.training_data.get_rows(self.preview_row_indices)

    @cached_property
    def null_model_fit(self) -> ScoredPath:
        """The model of an intercept and any offset, on the same folds."""
        return self._null_model_fitter.fit_path(np.ones(1))

    @cached_property
    def split_smearings(self) -> list[Smearing]:
        """The null model's constant factor in each split, for a log target."""
        problem, coefficients = self._null_model_fitter.problem, self.null_model_fit.coefficients[0]
        return fit_split_smearings(problem, coefficients, False, is_constant=True)

    @cached_property
    def naive_forecast(self) -> NaiveForecast | None:
        """The candidate with the least validation error, if it beats the null model."""
        best_forecast, min_error = None, float(self.null_model_fit.cv_mean[0])
        for forecast in self.naive_forecasts:
            predictions = self._predict_naive_forecast(forecast)
            error = predictions.compute_weighted_mean(predictions.row_errors)
            if error < min_error:
                best_forecast, min_error = forecast, error
        return best_forecast

    @cached_property
    def validation_error(self) -> float:
        if self.naive_forecast is None:
            return float(self.null_model_fit.cv_mean[0])
        return self.baseline_predictions.compute_weighted_mean(self.baseline_predictions.row_errors)

    @cached_property
    def baseline_predictions(self) -> RowPredictions:
        """The baseline's out-of-fold predictions for all validation rows."""
        if self.naive_forecast:
            return self._predict_naive_forecast(self.naive_forecast)
        return self._build_baseline_predictions(self._null_predictor, self.validation_row_indices)

    @cached_property
    def preview_baseline_predictions(self) -> RowPredictions:
        indices = np.searchsorted(self.validation_row_indices, self.preview_row_indices)
        linear_predictor = self.baseline_predictions.linear_predictor[:, indices]
        return self._build_baseline_predictions(linear_predictor, self.preview_row_indices)

    def _build_baseline_predictions(
        self, linear_predictor: Array, row_indices: IndexArray
    ) -> RowPredictions:
        """Rank the rows by their offset alone, since the intercept differs only between folds."""
        if self.naive_forecast:
            return self.build_predictions(linear_predictor, row_indices)
        offset, shape = self.problem.training_data.offset, linear_predictor.shape
        predictions = replace(
            self.build_predictions(linear_predictor, row_indices),
            compute_ranks=lambda: np.zeros(shape) if offset is None else offset[None, row_indices],
        )
        if not self.problem.family.has_log_target:
            return predictions
        return apply_out_of_fold_smearing(predictions, self.split_smearings, row_indices)

    def _predict_naive_forecast(self, forecast: NaiveForecast) -> RowPredictions:
        problem, row_indices = self.problem, self.validation_row_indices
        bounds = np.searchsorted(row_indices, problem.training_data.partition_offsets)
        values = forecast.training_values[row_indices]
        parts = [
            forecast.predict_rows(
                problem, split, values[start:stop], self._null_predictor[:, start:stop]
            )
            for split, (start, stop) in enumerate(problem.splits.find_validation_ranges(bounds))
        ]
        return self.build_predictions(np.hstack(parts), row_indices)

    @cached_property
    def _null_predictor(self) -> Array:
        """The null model's out-of-fold z (C, validation rows)."""
        influence, row_indices = self._null_model_fitter.influence, self.validation_row_indices
        return predict_out_of_fold(influence, self.null_model_fit, row_indices)[0]

    @cached_property
    def _null_model_fitter(self) -> PathFitter:
        return PathFitter(self.problem.select_terms(np.arange(0)), Penalty(np.zeros(0)))
