"""Forecasts that repeat the target of the last period, or of the last season."""

import math
from typing import NamedTuple

import numpy as np

from regdesk.core.arrays import Array, BoolArray, IndexArray
from regdesk.core.problem import Problem
from regdesk.features.sample import ModelingSample
from regdesk.features.timeline import NO_ROW
from regdesk.table.table_view import TableView

PRIOR_TRANSITION_COUNT = 0.5


class NaiveForecast(NamedTuple):
    """An earlier target for each row: on the scale of z, or a class index. NaN if unknown."""

    duration: str  # back to the repeated period, such as "14 days"
    is_seasonal: bool
    training_values: Array  # in the order of the problem's rows
    test_values: Array

    @property
    def label(self) -> str:
        return f"{self.duration} ago"

    @property
    def description(self) -> str:
        return f"“same as last {'season' if self.is_seasonal else 'period'}” ({self.label})"

    def predict_rows(
        self, problem: Problem, split: int, values: Array, null_predictor: Array
    ) -> Array:
        """Return z (C, rows) for `values`, or `null_predictor` (C, rows) where they are NaN."""
        predictor = values[None]
        if problem.family.is_classifier:
            predictor = self._fit_transitions(problem, split)[:, np.nan_to_num(values).astype(int)]
        return np.where(np.isnan(values), null_predictor, predictor)

    def _fit_transitions(self, problem: Problem, split: int) -> Array:
        """Return z (C, classes): the frequencies after each class, in the split's training rows.

        Repeating a class with certainty would have an infinite log loss.
        """
        data, output_count = problem.training_data, problem.family.output_count
        rows = problem.get_training_row_indices(split)
        rows = rows[~np.isnan(self.training_values[rows])]
        counts = np.full((max(2, output_count),) * 2, PRIOR_TRANSITION_COUNT)
        indices = data.target[rows].astype(int), self.training_values[rows].astype(int)
        np.add.at(counts, indices, data.row_weights[rows] / data.row_weights.mean())
        return np.log(counts) if output_count > 1 else np.log(counts[1:] / counts[0])


def list_naive_forecasts(
    sample: ModelingSample, training_row_indices: IndexArray, test_row_indices: IndexArray
) -> tuple[NaiveForecast, ...]:
    """Return the candidates that the horizon allows, for the given rows of `sample`.

    A period without a value gives way to the season before it, and then to the latest value.
    """
    if (forecast := sample.forecast) is None:
        return ()
    targets, horizon = _read_table_targets(sample), forecast.horizon
    is_known: BoolArray = ~np.isnan(targets)
    table_row_indices = sample.table_view.table_row_indices

    def build_candidate(lag: int, is_seasonal: bool, source_rows: IndexArray) -> NaiveForecast:
        values = np.where(source_rows == NO_ROW, np.nan, targets[source_rows])[table_row_indices]
        duration = forecast.grid.format_duration(lag)
        return NaiveForecast(
            duration, is_seasonal, values[training_row_indices], values[test_row_indices]
        )

    latest_rows = forecast.timeline.find_latest_rows(is_known, horizon)
    candidates = []
    # Plain numbers have no calendar, so the target's lags stand for its seasons.
    season_lengths = forecast.grid.season_lengths or [
        lag for lag in forecast.target_lags if lag > horizon
    ]
    for length in season_lengths:
        rows = forecast.timeline.fold_seasons(length).find_latest_rows(is_known, horizon)
        lag = math.ceil(horizon / length) * length
        candidates.append(build_candidate(lag, True, np.where(rows == NO_ROW, latest_rows, rows)))
    return (*candidates, build_candidate(horizon, False, latest_rows))


def _read_table_targets(sample: ModelingSample) -> Array:
    """Return the target of every table row, since rows outside the sample are history too."""
    view, target = TableView(sample.table_view.column_accessor), sample.target
    if target.family.is_classifier or view.get_column_type(target.name) != "number":
        codes, levels = view.get_category_codes(target.name)
        values_by_code = np.full(len(levels) + 1, np.nan)  # the last is for the missing code, −1
        values_by_code[codes[sample.table_view.table_row_indices]] = target.values
        return values_by_code[codes]
    values = view.get_numeric_values(target.name)
    if target.family.link.effect_scale == "multiplicative":
        # A mean of 0 would have an infinite deviance.
        floor = np.min(values, initial=np.inf, where=values > 0) / 2
        return np.log(np.maximum(values, floor))
    return values
