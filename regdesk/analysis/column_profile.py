"""The profile of one column: its distribution, and the mean target and fitted effect by group."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from regdesk.analysis.column_groups import (
    ColumnGroups,
    group_by_cut_points,
    group_by_frequency,
    group_by_level,
    group_by_period,
    group_by_quantile,
)
from regdesk.analysis.input_sweeps import InputSweep, encode_input_column, get_model_inputs
from regdesk.common.progress import report_progress
from regdesk.config.fit_config import FitConfig
from regdesk.config.read_options import ColumnType
from regdesk.config.recipe_options import DatePart
from regdesk.core.arrays import Array, IndexArray
from regdesk.expressions.nodes import CalendarPart
from regdesk.features.cut_points import select_quantile_cut_points
from regdesk.features.date_terms import select_default_date_parts
from regdesk.pipeline.model_fit import ModelFit
from regdesk.table.table import Table
from regdesk.table.table_view import ColumnAccessor, TableView

HISTOGRAM_BIN_COUNT = 40
TAIL_FRACTION = 0.005  # a long tail beyond this quantile is counted in the last histogram bin
CURVE_POINT_COUNT = 120
EFFECT_ROWS_PER_GROUP = 100


class Histogram(NamedTuple):
    edges: Array
    row_counts: IndexArray


class NumericSummary(NamedTuple):
    """Of the non-missing values. Dates are days since 1970."""

    minimum: float
    median: float
    maximum: float
    is_integer: bool
    histogram: Histogram
    group_means: Array


class TargetSummary(NamedTuple):
    """The weighted mean of the target, or the fraction of one class."""

    label: str
    is_fraction: bool
    overall_mean: float
    group_means: Array  # NaN for an empty group


class EffectValues(NamedTuple):
    """The predicted response with the other inputs typical."""

    by_group: Array
    curve: Array | None  # at `FittedEffect.curve_x`


@dataclass(frozen=True, eq=False)
class FittedEffect:
    """Evaluates the column's effect for a fit, or for any preview on its path."""

    output_index: int
    group_sweep: InputSweep  # the same number of points for each group
    is_group_empty: np.ndarray
    curve_x: Array | None = None
    curve_sweep: InputSweep | None = None

    def compute_values(self, result: ModelFit) -> EffectValues:
        predictors = self.group_sweep.compute_linear_predictor(result)
        predictors = predictors.reshape(len(predictors), len(self.is_group_empty), -1).mean(axis=2)
        by_group = result.apply_inverse_link(predictors)[self.output_index]
        curve = None
        if self.curve_sweep:
            curve_predictors = self.curve_sweep.compute_linear_predictor(result)
            curve = result.apply_inverse_link(curve_predictors)[self.output_index]
        return EffectValues(np.where(self.is_group_empty, np.nan, by_group), curve)


@dataclass(frozen=True, eq=False)
class ColumnProfile:
    """Of the training rows if there is a fit, so that it reveals nothing about the test rows.

    Attributes:
        row_counts: By group.
        numeric: None for a category, an empty column, or dates that are grouped by `period`.
        cut_points: Those of the groups, if the column is binned.
        target: None without a fit, and for the target column itself.
        effect: None unless the column is an input of a fit of the current config.
    """

    name: str
    column_type: ColumnType
    groups: ColumnGroups
    row_counts: IndexArray
    period: CalendarPart | None = None
    numeric: NumericSummary | None = None
    cut_points: tuple[float, ...] | None = None
    default_date_parts: tuple[DatePart, ...] = ()
    has_time_of_day: bool = False
    target: TargetSummary | None = None
    effect: FittedEffect | None = None

    @property
    def missing_count(self) -> int:
        return int(self.row_counts[-1]) if self.groups.has_missing_group else 0

    @property
    def has_levels(self) -> bool:
        return bool(self.groups.member_levels)


def compute_column_profile(
    table: Table,
    column_name: str,
    config: FitConfig,
    result: ModelFit | None = None,
    *,
    is_result_current: bool = True,
    class_index: int = 0,
    period: CalendarPart | None = None,
) -> ColumnProfile:
    """Profile a column of `table`, which includes the columns that the recipe adds.

    Args:
        result: A fit to the same rows. It provides the training rows and the target.
        is_result_current: Whether `result` has the terms of `config`, and so its bins and effect.
        class_index: The profiled class of a multiclass target.
        period: Groups a date column by this period instead of by time.
    """
    table_view = TableView(ColumnAccessor(table))
    if result:
        training_view = result.design.training_view
        table_view = table_view.mask_values(training_view.column_accessor.missing_codes)
        table_view = table_view.select_rows(training_view.table_row_indices)
    current_result = result if is_result_current else None
    profile = _profile_values(table_view, column_name, config, current_result, period)
    report_progress()
    if profile.column_type == "date" and profile.missing_count < len(table_view):
        days = table_view.get_numeric_values(column_name)
        profile = replace(
            profile,
            default_date_parts=select_default_date_parts(days),
            has_time_of_day=bool((days % 1 > 0).any()),
        )
    if result and column_name != result.target.name:
        profile = replace(profile, target=_summarize_target(result, profile.groups, class_index))
    if current_result:
        effect = _build_effect(current_result, table_view, profile, class_index)
        profile = replace(profile, effect=effect)
    return profile


def _profile_values(
    table_view: TableView,
    name: str,
    config: FitConfig,
    result: ModelFit | None,
    period: CalendarPart | None,
) -> ColumnProfile:
    column_type = table_view.get_column_type(name)

    def build_profile(groups: ColumnGroups) -> ColumnProfile:
        row_counts = np.bincount(groups.group_indices, minlength=len(groups.labels))
        return ColumnProfile(name, column_type, groups, row_counts)

    if column_type == "text" and name not in (config.features or ()):
        return build_profile(group_by_frequency(table_view, name))
    if column_type in ("category", "text"):
        return build_profile(group_by_level(table_view, name, config))
    values = table_view.get_numeric_values(name)
    if period and column_type == "date":
        return replace(build_profile(group_by_period(values, period)), period=period)
    sorted_values = np.sort(values[~np.isnan(values)])
    if not len(sorted_values):
        return build_profile(group_by_quantile(values, sorted_values, is_date=False))
    report_progress()
    cut_points = _find_cut_points(name, sorted_values, config, result)
    if cut_points is None:
        groups = group_by_quantile(values, sorted_values, column_type == "date")
    else:
        groups = group_by_cut_points(values, cut_points)
    is_integer = bool((sorted_values % 1 == 0).all())
    numeric = NumericSummary(
        float(sorted_values[0]),
        float(np.median(sorted_values)),
        float(sorted_values[-1]),
        is_integer,
        _compute_histogram(sorted_values, is_integer),
        _average_by_group(values, groups),
    )
    return replace(build_profile(groups), numeric=numeric, cut_points=cut_points)


def _find_cut_points(
    name: str, sorted_values: Array, config: FitConfig, result: ModelFit | None
) -> tuple[float, ...] | None:
    """Return the typed cut points, else those of the fit, else any unweighted quantiles."""
    if isinstance(rule := config.bins.get(name), tuple):
        return tuple(sorted(set(rule)))
    for encoded_input in result.design.inputs if result else ():
        if encoded_input.schema.name == name:
            return encoded_input.cut_points
    if isinstance(rule, int):
        return select_quantile_cut_points(sorted_values, np.ones(len(sorted_values)), rule)
    return None


def _compute_histogram(sorted_values: Array, is_integer: bool) -> Histogram:
    """Return bins of equal width. For integers, each bin spans the same number of them."""
    tail_count = int(TAIL_FRACTION * len(sorted_values))
    minimum, low, high, maximum = sorted_values[[0, tail_count, -1 - tail_count, -1]].tolist()
    max_tail_length = (high - low) / 2 or math.inf
    low = minimum if low - minimum <= max_tail_length else low
    high = maximum if maximum - high <= max_tail_length else high
    max_bin_count = min(HISTOGRAM_BIN_COUNT, 5 + 2 * math.isqrt(len(sorted_values)))
    if is_integer and high - low < 1e12:
        width = math.ceil((high - low + 1) / max_bin_count)
        edges = low - 0.5 + width * np.arange(math.ceil((high - low + 1) / width) + 1)
    elif low == high:
        edges = low + np.array([-0.5, 0.5]) * max(abs(low), 1) / 10
    else:
        edges = np.linspace(low, high, max_bin_count + 1)
    offsets = np.searchsorted(sorted_values, edges[1:-1])
    return Histogram(edges, np.diff(offsets, prepend=0, append=len(sorted_values)))


def _average_by_group(values: Array, groups: ColumnGroups, weights: Array | None = None) -> Array:
    indices, group_count = groups.group_indices, len(groups.labels)
    sums = np.bincount(indices, values if weights is None else values * weights, group_count)
    with np.errstate(invalid="ignore"):
        return sums / np.bincount(indices, weights, group_count)


def _summarize_target(result: ModelFit, groups: ColumnGroups, class_index: int) -> TargetSummary:
    target, data = result.target, result.design.problem.training_data
    values, label = target.family.decode_target(data.target), f"Mean {target.name}"
    if target.family.is_classifier:
        class_name = target.get_output_class(class_index)
        values = (values == target.classes.index(class_name)).astype(float)
        label = f"{target.name} = {class_name}"
    return TargetSummary(
        label,
        target.family.is_classifier,
        float(np.average(values, weights=data.row_weights)),
        _average_by_group(values, groups, data.row_weights),
    )


def _build_effect(
    result: ModelFit, table_view: TableView, profile: ColumnProfile, output_index: int
) -> FittedEffect | None:
    path, name = result.validated_path, profile.name
    schema = next((schema for schema in get_model_inputs(path) if schema.name == name), None)
    if schema is None:
        return None
    is_constant_in_group = profile.has_levels or profile.cut_points is not None
    row_indices = profile.groups.sample_rows(1 if is_constant_in_group else EFFECT_ROWS_PER_GROUP)
    values = encode_input_column(table_view.select_rows(row_indices.ravel()), schema)
    effect = FittedEffect(
        output_index, InputSweep.from_values(path, {name: values}), profile.row_counts == 0
    )
    if is_constant_in_group or not (numeric := profile.numeric):
        return effect
    low, high = numeric.histogram.edges[[0, -1]].clip(numeric.minimum, numeric.maximum)
    curve_x, step_size = np.linspace(low, high, CURVE_POINT_COUNT, retstep=True)
    curve_sweep = InputSweep.from_values(path, {name: curve_x}, step_size=float(step_size))
    return replace(effect, curve_x=curve_x, curve_sweep=curve_sweep)
