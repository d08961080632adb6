"""Detects a time column along which residuals persist, which random folds would ignore."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from regdesk.common.errors import UserError
from regdesk.config.stages import PenaltyConfig, SplitConfig, TermConfig
from regdesk.core.arrays import Array, BoolArray, sample_sorted_indices
from regdesk.core.validation.predictions import RowPredictions, predict_out_of_fold
from regdesk.features.entities import may_be_integer, split_name_words
from regdesk.features.sample import ModelingSample
from regdesk.pipeline.design import build_design
from regdesk.pipeline.validated_path import fit_validated_path
from regdesk.table.table_view import TableView

MAX_SAMPLE_ROW_COUNT = 6000
MAX_CANDIDATE_COUNT = 4
MIN_PERIOD_COUNT = 15
MAX_LAG = 53  # in periods: a year of weeks
MIN_AUTOCORRELATION = 0.25  # between the residuals of single rows
FIRST_LAG_STANDARD_ERRORS = 3.0
LATER_LAG_STANDARD_ERRORS = 4.5  # higher, since many lags are tried
PROBE_LAMBDAS = (0.1, 3.0, 100.0)
MAX_PROBE_LEVEL_COUNT = 100
MAX_PROBE_INPUT_COUNT = 200

_CALENDAR_NAME_PATTERN = re.compile(r"\b(date|year|yr|quarter|qtr|month|week|wk|day|period)\b")
_TIME_NAME_PATTERN = re.compile(r"\b(time|yyyy\w*|ym|yearmon\w*)\b")
# These dates describe a row's subject, not when it was observed.
_ATTRIBUTE_NAME_PATTERN = re.compile(r"birth|born|\bdob\b|\byob\b|built|\bage\b|\bper\b|\bof\b")
_CALENDAR_RANGES = ((1600, 2200), (1600_01, 2200_12), (1600_01_01, 2200_12_31))


class Autocorrelation(NamedTuple):
    column_name: str
    lag: int  # in distinct values of the column
    correlation: float


def find_autocorrelation(sample: ModelingSample) -> Autocorrelation | None:
    """Return the time column with the strongest significant autocorrelation of residuals.

    The residuals are those of a fixed ridge model, so that the folds do not change with the terms
    or the penalty, and models stay comparable.
    """
    sample = sample.select_rows(sample_sorted_indices(len(sample.table_view), MAX_SAMPLE_ROW_COUNT))
    column_names = _list_time_columns(sample.table_view, sample.target.name)
    if not column_names:
        return None
    with suppress(UserError):  # the real fit reports any error that matters
        view, residuals = _compute_probe_residuals(sample)
        results = (_test_column(view, name, residuals) for name in column_names)
        return max(filter(None, results), key=lambda result: result.correlation, default=None)
    return None


def _list_time_columns(table_view: TableView, target_name: str) -> list[str]:
    """Return dates and years; or else counters such as a week number, which restart each year."""
    calendar_names, counter_names, has_calendar = [], [], False
    column_types = table_view.column_accessor.column_types
    for name in table_view.screen_columns(column_types, _may_be_time):
        column_type = column_types[name]
        words = split_name_words(name)
        has_calendar_name = bool(_CALENDAR_NAME_PATTERN.search(words))
        is_named = column_type == "number" and (
            has_calendar_name or _TIME_NAME_PATTERN.search(words)
        )
        if name == target_name or _ATTRIBUTE_NAME_PATTERN.search(words):
            continue
        if column_type == "date" or is_named:
            values = np.unique(table_view.get_numeric_values(name))
            if len(values) < 2 or np.isnan(values[-1]):
                continue
            is_calendar = column_type == "date" or any(
                low <= values[0] and values[-1] <= high for low, high in _CALENDAR_RANGES
            )
            has_calendar |= is_calendar
            if len(values) >= MIN_PERIOD_COUNT and is_calendar:
                calendar_names.append(name)
            elif len(values) >= MIN_PERIOD_COUNT and has_calendar_name and _is_counter(values):
                counter_names.append((name, values[-1]))
    calendar_names += [name for name, end in counter_names if not has_calendar or end > 366]
    return calendar_names[:MAX_CANDIDATE_COUNT]


def _may_be_time(end_values: Array) -> BoolArray:
    return may_be_integer(end_values) | (end_values >= _CALENDAR_RANGES[0][0]).all(axis=0)


def _is_counter(distinct_values: Array) -> bool:
    return not (distinct_values % 1).any() and np.median(np.diff(distinct_values)) == 1


def _compute_probe_residuals(sample: ModelingSample) -> tuple[TableView, Array]:
    """Return the rows in the probe's order, and their out-of-fold residuals (C, rows)."""
    view = sample.table_view
    input_names = [
        name
        for name in sample.input_names
        if view.get_column_type(name) in ("number", "date")
        or len(view.get_category_codes(name).levels) <= MAX_PROBE_LEVEL_COUNT
    ]
    sample = replace(sample, input_names=input_names[:MAX_PROBE_INPUT_COUNT] or sample.input_names)
    design = build_design(sample, TermConfig(), SplitConfig(folds=5))
    path = fit_validated_path(design, PenaltyConfig(lambdas=PROBE_LAMBDAS))
    fits = path.path_fits.select_lambdas(np.array([path.path_fits.min_error_index]))
    row_indices = design.baseline.validation_row_indices
    linear_predictor = predict_out_of_fold(path.fitter.influence, fits, row_indices)[0]
    target = RowPredictions.from_rows(design.problem, linear_predictor, row_indices).target
    losses = design.problem.family.compute_pointwise_loss(linear_predictor, target)
    return design.training_view, losses.residual


def _test_column(view: TableView, column_name: str, residuals: Array) -> Autocorrelation | None:
    """Correlate each period's mean residual with that of the periods up to `MAX_LAG` later.

    The covariance must be significant for the series of means, and large beside the variance of
    single rows: a slight trend in the means of many rows does not make random folds optimistic.
    """
    periods = pd.factorize(view.get_numeric_values(column_name), sort=True)[0]
    residuals = residuals - residuals.mean(axis=1, keepdims=True)
    sizes = np.bincount(periods)
    sums = np.array([np.bincount(periods, row) for row in residuals])
    row_variance = np.vdot(residuals, residuals) / len(periods)
    scores = sums / np.sqrt(sizes)
    if not row_variance:
        return None
    best = None
    for lag in range(1, min(MAX_LAG, len(sizes) // 4) + 1):
        correlation = np.vdot(sums[:, lag:], sums[:, :-lag]) / (sizes[lag:] @ sizes[:-lag])
        correlation /= row_variance
        z_score = (
            np.vdot(scores[:, lag:], scores[:, :-lag]) / np.vdot(scores, scores) * len(sizes) ** 0.5
        )
        threshold = FIRST_LAG_STANDARD_ERRORS if lag == 1 else LATER_LAG_STANDARD_ERRORS
        if z_score > threshold and correlation > (
            best.correlation if best else MIN_AUTOCORRELATION
        ):
            best = Autocorrelation(column_name, lag, float(correlation))
    return best
