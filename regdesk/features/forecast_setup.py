"""The time grid, series and horizon of a forecast, as found in the training table."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from regdesk.common.errors import InvalidOptionError, UserError
from regdesk.common.formatting import format_count, format_list
from regdesk.common.notices import Notice
from regdesk.config.fit_config import FitConfig
from regdesk.features.time_grid import TimeGrid, infer_time_grid
from regdesk.features.timeline import Timeline
from regdesk.table.levels import normalize_level
from regdesk.table.table_view import FloatArray, IndexArray, TableView

MIN_CONSECUTIVE_FRACTION = 0.5  # of successive rows; below it, the inferred period is doubtful
TIME_COLUMN_NAMES = ("date", "time", "period", "day", "week", "month", "quarter", "year", "t")
MAX_SUGGESTION_ROW_COUNT, MAX_SUGGESTION_COLUMN_COUNT = 50_000, 100


class SeriesCodes(NamedTuple):
    codes: FloatArray  # NaN where the series is missing
    labels: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class ForecastSetup:
    time_column: str
    series_column: str | None
    horizon: int
    grid: TimeGrid
    timeline: Timeline  # of all table rows
    series_labels: tuple[str, ...]  # by series code
    target_lags: tuple[int, ...]

    def get_periods(self, table_view: TableView) -> FloatArray:
        return self.timeline.periods[table_view.table_row_indices]

    def format_horizon(self) -> str:
        return self.grid.format_duration(self.horizon)

    def build_notice(self, unlagged_input_names: list[str]) -> Notice:
        """Report the inferred period, and the inputs that must be known in advance."""
        keys, period = self.timeline.sorted_keys, self.grid.format_period()
        differences = np.diff(keys.imag)[keys.real[1:] == keys.real[:-1]]
        is_sparse = bool(np.mean(differences == 1) < MIN_CONSECUTIVE_FRACTION)
        text = (
            f"A forecast {self.format_horizon()} ahead. A period of {self.time_column} is {period}"
        )
        text += ", though most rows are further apart." if is_sparse else "."
        key_names = (self.time_column, self.series_column)
        if names := [name for name in unlagged_input_names if name not in key_names]:
            text += f" {format_list(names, 3)} must be known that far ahead, or be lagged."
        details = {"period": period, "horizon": self.horizon, "unlagged_names": tuple(names)}
        return Notice(text, is_sparse, (self.time_column,), code="forecast", details=details)

    def build_short_history_error(self) -> UserError:
        return UserError(
            f"“{self.time_column}” spans too few periods to validate a forecast "
            f"{self.format_horizon()} ahead. Lower `horizon`, or use shorter lags.",
            code="history_too_short",
            option_names=["horizon"],
            horizon=self.horizon,
        )


def list_time_candidates(column_types: Mapping[str, str]) -> list[str]:
    """Return the date columns or, without any, the number columns that are named like a time."""
    return [name for name, column_type in column_types.items() if column_type == "date"] or [
        name
        for name, column_type in column_types.items()
        if column_type == "number" and name.casefold() in TIME_COLUMN_NAMES
    ]


def find_time_column(column_types: Mapping[str, str], config: FitConfig) -> str:
    """Return `config.time_column`, or else the only candidate."""
    names = [config.time_column] if config.time_column else list_time_candidates(column_types)
    if len(names) == 1:
        return names[0]
    raise UserError(
        "Lags and forecasts need `time_column`"
        + (f". It could be any of {format_list(names)}." if names else ": dates or numbers."),
        code="time_column_required",
        option_names=["time_column"],
        candidates=tuple(names),
    )


def build_forecast_setup(
    table_view: TableView, config: FitConfig, time_column: str
) -> ForecastSetup:
    time_type = table_view.get_column_type(time_column)
    if time_type not in ("number", "date"):
        raise InvalidOptionError("time_column", "a column of dates or numbers", time_column)
    series_codes, labels = read_series(table_view, config.series_column)
    times = table_view.get_numeric_values(time_column)
    grid = infer_time_grid(times, series_codes, time_type == "date", time_column)
    timeline = Timeline(series_codes, grid.compute_periods(times))
    if len(pairs := timeline.find_repeated_rows(np.ones(len(times), bool))):
        suggestion = None if config.series_column else _suggest_series_column(table_view, timeline)
        raise build_repeated_time_error(pairs, time_column, config.series_column, True, suggestion)
    target_lags = config.lags.get(config.target, ())
    return ForecastSetup(
        time_column, config.series_column, config.horizon, grid, timeline, labels, target_lags
    )


def read_series(table_view: TableView, series_column: str | None) -> SeriesCodes:
    """Return each row's series. Spellings of one level are one series, labelled by the first."""
    if series_column is None:
        return SeriesCodes(np.zeros(len(table_view)), ("",))
    codes, levels = table_view.get_category_codes(series_column)
    series_by_level, _ = pd.factorize(
        np.array([normalize_level(level) for level in levels], object)
    )
    first_indices = np.unique(series_by_level, return_index=True)[1].tolist()
    labels = tuple(levels[index] for index in first_indices)
    return SeriesCodes(np.append(series_by_level, np.nan)[codes], labels)


def build_repeated_time_error(
    row_pairs: IndexArray,
    time_column: str,
    series_column: str | None,
    is_training: bool,
    suggestion: str | None = None,
) -> UserError:
    row_numbers = tuple((row_pairs[row_pairs[:, 0].argmin()] + 1).tolist())
    scope = f"{time_column} and {series_column}" if series_column else time_column
    remedy = "Keep one row for each."
    if is_training and suggestion:
        remedy = f"Set `series_column` to “{suggestion}”, which tells them apart."
    elif is_training:
        remedy = "Set `series_column` to the column that tells them apart, or keep one row each."
    return UserError(
        f"Rows {row_numbers[0]:,} and {row_numbers[1]:,} have the same {scope} "
        f"({format_count(len(row_pairs), 'repeat')} in all), so a lag is ambiguous. {remedy}",
        code="repeated_times",
        option_names=["series_column"] * is_training,
        column_name=time_column,
        row_numbers=row_numbers,
        suggestion=suggestion,
    )


def _suggest_series_column(table_view: TableView, timeline: Timeline) -> str | None:
    """Return the column with the fewest values among those that make every period unique."""
    frame = table_view.column_accessor.table.frame
    rows = timeline.row_order[:MAX_SUGGESTION_ROW_COUNT]
    periods, level_counts = timeline.periods[rows], {}
    max_level_count = 2 * np.unique(periods, return_counts=True)[1].max()
    for name in frame.columns[:MAX_SUGGESTION_COLUMN_COUNT]:
        codes, levels = pd.factorize(frame[name].iloc[rows])
        if len(levels) <= max_level_count and len(np.unique(codes + 1j * periods)) == len(rows):
            level_counts[name] = len(levels)
    return min(level_counts, key=level_counts.__getitem__, default=None)
