"""The recipe step of a lag or rolling mean, with the history that future rows need."""

from typing import ClassVar, NamedTuple, Self

import msgspec
import numpy as np
import pandas as pd

from regdesk.common.errors import UserError
from regdesk.common.progress import report_progress
from regdesk.config.forecast_options import LagColumn
from regdesk.features.forecast_setup import ForecastSetup, build_repeated_time_error, read_series
from regdesk.features.recipe_steps import StepOutput
from regdesk.features.time_grid import TimeGrid
from regdesk.features.timeline import NO_ROW, Timeline
from regdesk.table.levels import normalize_level
from regdesk.table.table_view import FloatArray, TableView


class SeriesHistory(msgspec.Struct, frozen=True):
    """The last values of one series in the training table."""

    series: str
    periods: tuple[int, ...]  # ascending
    values: tuple[float | str, ...]


class _SourceValues(NamedTuple):
    values: FloatArray  # numbers, or codes into `levels`; NaN where missing
    levels: list[str] | None


class LagStep(msgspec.Struct, frozen=True, kw_only=True):
    """The value `lag` periods earlier, or the mean of the `window_length` periods up to then.

    Earlier values come from the rows themselves, and from `history` where those have none.
    """

    is_row_wise: ClassVar[bool] = False

    name: str
    source_name: str
    lag: int
    window_length: int | None
    time_column: str
    series_column: str | None
    grid: TimeGrid
    missing_codes: tuple[float, ...] = ()
    history: tuple[SeriesHistory, ...] = ()

    @classmethod
    def fit_step(
        cls, table_view: TableView, column: LagColumn, forecast: ForecastSetup, target_name: str
    ) -> Self:
        source_type = table_view.get_column_type(column.source_name)
        allowed_types = ("number",) if column.window_length else ("number", "category")
        if source_type not in allowed_types:
            option_name = "rolling_means" if column.window_length else "lags"
            raise UserError(
                f"`{option_name}` needs a {' or '.join(allowed_types)} column, and "
                f"“{column.source_name}” is a {source_type} column.",
                code="invalid_lag_source",
                option_names=[option_name],
                column_name=column.source_name,
            )
        step = cls(
            name=column.name,
            source_name=column.source_name,
            lag=column.lag,
            window_length=column.window_length,
            time_column=forecast.time_column,
            series_column=forecast.series_column,
            grid=forecast.grid,
            missing_codes=table_view.column_accessor.missing_codes.get(column.source_name, ()),
        )
        history = step._collect_history(table_view, forecast, target_name)
        return msgspec.structs.replace(step, history=history)

    @property
    def key_names(self) -> tuple[str, ...]:
        """The columns that identify a row's period and series."""
        return self.time_column, *filter(None, [self.series_column])

    @property
    def source_names(self) -> tuple[str, ...]:
        return self.source_name, *self.key_names

    @property
    def description(self) -> str:
        scope = f" by {self.time_column}"
        if self.series_column:
            scope += f", within each {self.series_column}"
        lag = self.grid.format_duration(self.lag)
        if self.window_length is None:
            return f"{self.source_name} {lag} earlier{scope}"
        length = self.grid.format_duration(self.window_length)
        return f"the mean of {self.source_name} over {length}, ending {lag} earlier{scope}"

    def compute_column(self, table_view: TableView) -> StepOutput:
        report_progress()
        row_count = len(table_view)
        timeline, (values, levels) = self._append_history(table_view)
        pairs = timeline.find_repeated_rows(~np.isnan(values))
        is_conflict = (pairs[:, 1] < row_count) & (values[pairs[:, 0]] != values[pairs[:, 1]])
        if is_conflict.any():
            raise build_repeated_time_error(
                pairs[is_conflict], self.time_column, self.series_column, is_training=False
            )
        distinct_values = values.copy()
        distinct_values[pairs[:, 1]] = np.nan  # a row takes precedence over the history
        if self.window_length is not None:
            means = timeline.compute_rolling_means(distinct_values, self.lag, self.window_length)
            is_incomplete = self._find_windows_in_gap(timeline, values, row_count)
            return StepOutput(np.where(is_incomplete, np.nan, means)[:row_count])
        rows = timeline.find_lagged_rows(~np.isnan(distinct_values), self.lag)[:row_count]
        if levels is None:
            return StepOutput(np.where(rows == NO_ROW, np.nan, values[rows]))
        codes = np.where(rows == NO_ROW, -1, values[rows]).astype(np.intp)
        return StepOutput(pd.Categorical.from_codes(codes, pd.Index(levels, dtype="str")))

    @property
    def _depth(self) -> int:
        """The age in periods of the oldest value that a row reads."""
        return self.lag + (self.window_length or 1) - 1

    def _read_source(self, table_view: TableView) -> _SourceValues:
        if table_view.get_column_type(self.source_name) != "number":
            codes, levels = table_view.get_category_codes(self.source_name)
            return _SourceValues(np.where(codes < 0, np.nan, codes), levels)
        values = table_view.get_numeric_values(self.source_name)
        return _SourceValues(np.where(np.isin(values, self.missing_codes), np.nan, values), None)

    def _append_history(self, table_view: TableView) -> tuple[Timeline, _SourceValues]:
        """Return the rows of `table_view`, followed by the history of their series."""
        series_codes, labels = read_series(table_view, self.series_column)
        codes_by_key = {normalize_level(label): code for code, label in enumerate(labels)}
        entries = [
            (code, period, value)
            for history in self.history
            if (code := codes_by_key.get(normalize_level(history.series))) is not None
            for period, value in zip(history.periods, history.values, strict=True)
        ]
        codes, periods, history_values = zip(*entries, strict=True) if entries else ((), (), ())
        values, levels = self._read_source(table_view)
        if levels is not None:
            all_levels = sorted({*levels, *history_values})
            index = pd.Index(all_levels)
            new_codes = np.append(index.get_indexer(pd.Index(levels)), np.nan)
            values = new_codes[np.nan_to_num(values, nan=-1).astype(np.intp)]
            history_values, levels = tuple(index.get_indexer(pd.Index(history_values))), all_levels
        row_periods = self.grid.compute_periods(table_view.get_numeric_values(self.time_column))
        return (
            Timeline(np.append(series_codes, codes), np.append(row_periods, periods)),
            _SourceValues(np.append(values, history_values), levels),
        )

    def _find_windows_in_gap(
        self, timeline: Timeline, values: FloatArray, row_count: int
    ) -> np.ndarray:
        """Return the rows whose window reaches periods between the history and the known rows.

        Unlike a missing day inside either, those periods may have values that were not supplied.
        """
        is_known, is_history = ~np.isnan(values), np.arange(len(values)) >= row_count
        row_first, row_last = timeline.compute_series_limits(is_known & ~is_history)
        history_first, history_last = timeline.compute_series_limits(is_known & is_history)
        gap_first = np.minimum(row_last, history_last) + 1
        gap_last = np.maximum(row_first, history_first) - 1
        window_first, window_last = timeline.periods - self._depth, timeline.periods - self.lag
        return np.maximum(gap_first, window_first) <= np.minimum(gap_last, window_last)

    def _collect_history(
        self, table_view: TableView, forecast: ForecastSetup, target_name: str
    ) -> tuple[SeriesHistory, ...]:
        """Return the values that the periods after each series' last known target can read."""
        timeline, (values, levels) = forecast.timeline, self._read_source(table_view)
        is_known = ~np.isnan(values)
        _, last_periods = timeline.compute_series_limits(is_known)
        if target_name in table_view.column_accessor.column_types:
            has_target = ~table_view.get_missing_mask(target_name)
            last_periods = np.fmin(last_periods, timeline.compute_series_limits(has_target)[1])
        first_periods = last_periods + 1 - self._depth
        if self.window_length:
            # One value at or before the window's start shows that the series began before it.
            _, known_periods = timeline.compute_series_limits(
                is_known & (timeline.periods <= first_periods)
            )
            first_periods = np.fmin(first_periods, known_periods)
        is_needed = is_known & (timeline.periods >= first_periods)
        rows = timeline.row_order[is_needed[timeline.row_order]]
        codes, starts = np.unique(timeline.series_codes[rows].astype(np.intp), return_index=True)
        entries = (
            values
            if levels is None
            else np.array([*levels, ""], object)[np.nan_to_num(values, nan=-1).astype(np.intp)]
        )
        return tuple(
            SeriesHistory(
                forecast.series_labels[code],
                tuple(timeline.periods[series_rows].astype(np.int64).tolist()),
                tuple(entries[series_rows].tolist()),
            )
            for code, series_rows in zip(codes.tolist(), np.split(rows, starts[1:]), strict=False)
        )
