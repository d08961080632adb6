"""Infers the period of a time column, and maps times to period indices."""

import math
from typing import Literal

import msgspec
import numpy as np
import pandas as pd

from regdesk.common.errors import UserError
from regdesk.common.formatting import format_count, format_parsable
from regdesk.table.table_view import FloatArray

type TimeUnit = Literal["number", "second", "business day", "month"]
type TimeEncoding = Literal["number", "date", "yyyymm", "yyyymmdd"]

SECONDS_PER_DAY = 86_400
SECONDS_PER_WEEK = 7 * SECONDS_PER_DAY
MAX_GRID_DEVIATION = 0.2  # in periods: admits decimal years that were rounded to two digits
MIN_YEAR, MAX_YEAR = 1600, 2200
MIN_BUSINESS_DAY_SPAN = 14  # in days: two weekends without a row

_DURATION_SECONDS = frozendict(
    week=SECONDS_PER_WEEK, day=SECONDS_PER_DAY, hour=3600, minute=60, second=1
)
_DURATION_MONTHS = frozendict(year=12, quarter=3, month=1)
_YEAR_FRACTIONS = frozendict({4: "quarter", 12: "month", 52: "week"})
_SEASON_LENGTHS: frozendict[TimeUnit, tuple[int, ...]] = frozendict(
    {
        "number": (),
        "second": (SECONDS_PER_DAY, SECONDS_PER_WEEK),
        "business day": (5,),
        "month": (12,),
    }
)


class TimeGrid(msgspec.Struct, frozen=True):
    """Period i is the interval [`origin` + i·`step`, `origin` + (i + 1)·`step`), in `unit`."""

    encoding: TimeEncoding
    unit: TimeUnit
    step: float = 1.0
    origin: float = 0.0

    def compute_periods(self, times: FloatArray) -> FloatArray:
        """Return each time's period index: NaN if it is missing, or a weekend in business days."""
        values = _convert_times(decode_times(times, self.encoding), self.unit)
        return np.floor((values - self.origin) / self.step)

    def format_duration(self, period_count: int) -> str:
        """Return a text such as "14 days" or "30 minutes"."""
        if self.unit == "business day":
            return format_count(period_count, self.unit)
        if self.unit == "number":
            return format_count(period_count, _YEAR_FRACTIONS.get(self._periods_per_year, "period"))
        durations = _DURATION_MONTHS if self.unit == "month" else _DURATION_SECONDS
        name = next((name for name in durations if self.step % durations[name] == 0), "second")
        count = period_count * self.step / durations[name]
        return f"{format_parsable(count)} {name}{'s' * (count != 1)}"

    def format_period(self) -> str:
        is_plain_number = self.unit == "number" and not self._periods_per_year
        return f"{self.step:.4g}" if is_plain_number else self.format_duration(1)

    @property
    def season_lengths(self) -> list[int]:
        """The number of periods in each calendar cycle: a day, a week or a year."""
        if self._periods_per_year:
            return [self._periods_per_year]
        lengths = _SEASON_LENGTHS[self.unit]
        if self.unit == "second" and self.step >= SECONDS_PER_WEEK:
            lengths = (52 * SECONDS_PER_WEEK,)
        return [int(n // self.step) for n in lengths if n > self.step and n % self.step == 0]

    @property
    def _periods_per_year(self) -> int:
        """For decimal years, such as 1949.25. It is 0 for any other time."""
        is_year = self.unit == "number" and MIN_YEAR < self.origin < MAX_YEAR
        return count if is_year and (count := round(1 / self.step)) in _YEAR_FRACTIONS else 0


def infer_time_grid(
    times: FloatArray, series_codes: FloatArray, is_date: bool, column_name: str
) -> TimeGrid:
    """Return the coarsest grid on which the distinct times of each series have distinct periods.

    `times` holds dates as days since 1970. NaN in either array excludes a row.
    """
    is_valid = ~np.isnan(series_codes + times)
    ranks, distinct_times = pd.factorize(times, sort=True)
    time_count = max(len(distinct_times), 1)
    keys = np.sort(series_codes[is_valid].astype(np.int64) * time_count + ranks[is_valid])
    series, ranks = np.divmod(keys, time_count)
    is_successor = (series[1:] == series[:-1]) & (ranks[1:] != ranks[:-1])
    if not is_successor.any():
        raise UserError(
            f"“{column_name}” has only one time in each series, so there is no earlier period.",
            code="single_time",
            column_name=column_name,
        )
    # Many series share their pairs of successive times, so each pair is inspected once.
    pairs = pd.unique((ranks[:-1] * time_count + ranks[1:])[is_successor])
    pair_times = distinct_times[np.array(np.divmod(pairs, time_count))]
    encoding = "date" if is_date else _detect_number_encoding(distinct_times)
    if encoding == "number":
        return _infer_number_grid(pair_times, column_name)
    grid = _infer_calendar_grid(decode_times(pair_times, encoding), encoding)
    is_daily = grid == TimeGrid(encoding, "second", SECONDS_PER_DAY)
    if is_daily and _has_only_business_days(np.floor(decode_times(distinct_times, encoding))):
        return TimeGrid(encoding, "business day")
    return grid


def _detect_number_encoding(times: FloatArray) -> TimeEncoding:
    encodings: dict[TimeEncoding, int] = {"yyyymm": 100, "yyyymmdd": 10_000}
    for encoding, scale in encodings.items():
        is_in_range = MIN_YEAR * scale < times.min() and times.max() < MAX_YEAR * scale
        if is_in_range and not np.isnan(decode_times(times, encoding)).any():
            return encoding
    return "number"


def decode_times(times: FloatArray, encoding: TimeEncoding) -> FloatArray:
    """Convert yyyymm and yyyymmdd to days since 1970, or to NaN if they are not a date."""
    if encoding in ("number", "date"):
        return times
    digits = times if encoding == "yyyymmdd" else times * 100 + 1
    is_valid = (times % 1 == 0) & (digits > 0) & (digits < 1e8)
    year_month, day = np.divmod(np.where(is_valid, digits, 0).astype(np.int64), 100)
    year, month = np.divmod(year_month, 100)
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    dates = months + (day - 1).astype("timedelta64[D]")
    is_valid &= (month >= 1) & (month <= 12) & (dates.astype("datetime64[M]") == months)
    return np.where(is_valid, dates.astype(float), np.nan)


def _convert_times(days: FloatArray, unit: TimeUnit) -> FloatArray:
    """Return `days` since 1970 as a count of `unit`. Plain numbers are returned unchanged."""
    if unit == "number":
        return days
    seconds = np.round(days * SECONDS_PER_DAY, 3)
    if unit == "second":
        return seconds
    is_valid = ~np.isnan(days)
    dates = np.where(is_valid, seconds // SECONDS_PER_DAY, 0).astype(np.int64).astype("M8[D]")
    if unit == "month":
        return np.where(is_valid, dates.astype("M8[M]").astype(float), np.nan)
    counts = np.busday_count(np.datetime64(0, "D"), dates)
    return np.where(is_valid & np.is_busday(dates), counts, np.nan)


def _infer_number_grid(pair_times: FloatArray, column_name: str) -> TimeGrid:
    differences = pair_times[1] - pair_times[0]
    if not (pair_times % 1).any():
        step = _compute_common_divisor(differences)
    else:
        # Times may be rounded, so the estimate is refined over all differences.
        step = float(differences[differences < 1.5 * differences.min()].mean())
        step = float(differences.sum() / np.round(differences / step).sum())
    grid = TimeGrid("number", "number", step, float(pair_times.min()) - step / 2)
    period_differences = np.diff(grid.compute_periods(pair_times), axis=0)[0]
    if np.abs(differences / step - period_differences).max() > MAX_GRID_DEVIATION:
        raise UserError(
            f"The times in “{column_name}” are not multiples of one period, so a lag is "
            "undefined. Round them with a formula column, and use that as `time_column`.",
            code="irregular_times",
            option_names=["time_column"],
            column_name=column_name,
        )
    return grid


def _infer_calendar_grid(pair_days: FloatArray, encoding: TimeEncoding) -> TimeGrid:
    """`pair_days` (2, pairs) holds successive times of one series."""

    def compute_differences(grid: TimeGrid) -> FloatArray:
        values = np.floor((_convert_times(pair_days, grid.unit) - grid.origin) / grid.step)
        return values[1] - values[0]

    seconds = _convert_times(pair_days, "second")
    durations = seconds[1] - seconds[0]
    shortest = float(durations.min())
    is_regular = shortest >= 1 and not (durations % shortest).any()
    month_differences = compute_differences(TimeGrid(encoding, "month"))
    # Every fourth week is a fixed duration, unlike the first of each month.
    is_weekly = is_regular and not shortest % SECONDS_PER_WEEK and len(durations) > 1
    if month_differences.all() and shortest > 3 * SECONDS_PER_WEEK and not is_weekly:
        step = _compute_common_divisor(month_differences)
        return TimeGrid(encoding, "month", step)
    if is_regular and shortest != SECONDS_PER_DAY:
        return TimeGrid(encoding, "second", shortest, float(seconds.min()) - shortest / 2)
    # A week is centered on the usual weekday, so that a holiday may move a row by some days.
    days = seconds // SECONDS_PER_DAY
    weekday_counts = np.bincount((days.ravel() % 7).astype(np.intp))
    week_origin = float(weekday_counts.argmax() - 3) * SECONDS_PER_DAY
    for name, step in _DURATION_SECONDS.items():
        grid = TimeGrid(encoding, "second", step, week_origin if name == "week" else 0.0)
        if (differences := compute_differences(grid)).all():
            return msgspec.structs.replace(grid, step=step * _compute_common_divisor(differences))
    step = math.ceil(shortest * 1000) / 1000 or 0.001
    return TimeGrid(encoding, "second", step, float(seconds.min()) - step / 2)


def _has_only_business_days(days: FloatArray) -> bool:
    weekdays = np.unique((days + 3) % 7).tolist()  # 1 January 1970 was a Thursday
    return weekdays == [0, 1, 2, 3, 4] and float(np.ptp(days)) >= MIN_BUSINESS_DAY_SPAN


def _compute_common_divisor(integers: FloatArray) -> float:
    return float(math.gcd(*map(int, np.unique(integers).tolist())))
