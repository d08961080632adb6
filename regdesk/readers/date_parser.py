"""Date parsing, with one order of day, month and year for a whole column."""

import re
from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from regdesk.common.progress import iterate_cancellable, report_progress
from regdesk.config.read_options import DateOrder
from regdesk.readers.date_formats import MONTH_NUMBER_BY_NAME, match_date_format
from regdesk.readers.digit_patterns import DigitPatterns
from regdesk.readers.duration_parser import apply_meridiem
from regdesk.readers.number_parser import parse_numbers
from regdesk.readers.parsed_column import ColumnMessage, ParsedColumn
from regdesk.readers.raw_column import Float64Array, IntegerArray, RawColumn

type DatetimeArray = NDArray[np.datetime64]

_NAT = np.datetime64("NaT", "us")
_EXCEL_EPOCH = np.datetime64("1899-12-30", "us")
_FIRST_YEAR = 1000
_MONTH_STARTS = np.arange("1000-01", "3000-02", dtype="M8[M]").astype("M8[D]").astype(np.int32)
_YEAR_RANGE_PATTERN = re.compile(r"\s*(\d{4})[-/](\d\d)\s*")
# The groups that hold the year, the month and the day of a date such as 01/02/03.
_GROUP_NAMES_BY_ORDER = frozendict[DateOrder, tuple[str, str, str]](
    {
        "dmy": ("field3", "field2", "field1"),
        "mdy": ("field3", "field1", "field2"),
        "ymd": ("field1", "field2", "field3"),
    }
)
_DATE_GROUP_NAMES = ("year", "quarter", "month", "day", "field1", "field2", "field3")
_TIME_GROUP_NAMES = ("hour", "minute", "second")


class _DateCells(DigitPatterns):
    """The texts of a column, split into the groups of their date formats."""

    def __init__(self, column: RawColumn) -> None:
        super().__init__(column.get_texts())
        self._matches = list(map(match_date_format, iterate_cancellable(self.patterns)))
        self.captures = [match.groupdict("") if match else {} for match in self._matches]
        # At most 14 digits, which a float holds exactly.
        packed = self.parse_groups(self._matches, *_DATE_GROUP_NAMES, *_TIME_GROUP_NAMES)
        self._packed_digits = packed.astype(np.int64)
        self._fields: dict[str, IntegerArray | int] = {}

    def compute_dates(self, order: DateOrder) -> DatetimeArray:
        """Return each cell's midnight, or NaT."""
        year_name, month_name, day_name = _GROUP_NAMES_BY_ORDER[order]
        short_years, month_offsets, default_days = [], [], []
        for groups in self.captures:
            short_years.append(len(groups.get("year") or groups.get(year_name, "")) == 2)
            named_month = MONTH_NUMBER_BY_NAME.get(groups.get("month_name", "").casefold(), 0)
            month_offsets.append(-2 if groups.get("quarter") else named_month)
            default_days.append(not (groups.get("day") or groups.get(day_name)))
        expand, get_field = self.expand_to_rows, self._get_field
        year = get_field("year") + get_field(year_name)
        year = year + expand(short_years, np.int32) * np.where(
            year < 69, np.int16(2000), 1900
        )  # as in POSIX
        month = get_field("month") + get_field(month_name) + 3 * get_field("quarter")
        day = get_field("day") + get_field(day_name) + expand(default_days, np.int32)
        return _build_dates(year, month + expand(month_offsets, np.int32), day)

    def compute_times(self) -> NDArray[np.timedelta64]:
        hour, minute, second = map(self._get_field, _TIME_GROUP_NAMES)
        self._fields.clear()
        hour = apply_meridiem(np.asarray(hour), self, self.captures)
        scales = [10 ** (6 - len(groups.get("fraction", ""))) for groups in self.captures]
        microseconds = self.parse_groups(self._matches, "fraction")
        microseconds *= self.expand_to_rows(scales, float)
        microseconds += ((hour * 60 + minute) * 60 + second) * 1e6
        microseconds[(hour > 24) | (minute >= 60) | (second > 60)] = np.nan
        return microseconds.astype("m8[us]")

    def iterate_messages(self, order: DateOrder) -> Iterator[ColumnMessage]:
        if len({groups.get("zone", "") for groups in self.captures} - {""}) > 1:
            text = "times were kept as written, without their differing time zones"
            yield ColumnMessage("time_zones_ignored", text)
        if any(groups.get("quarter") for groups in self.captures):
            yield ColumnMessage("quarters_as_dates", "quarters were read as their first days")
        for code, groups in enumerate(self.captures):
            name = "year" if "year" in groups else _GROUP_NAMES_BY_ORDER[order][0]
            if len(groups.get(name, "")) == 2:
                example = self.get_example(code)
                year = (match := match_date_format(example)) and match[name]
                text = f"two-digit years, such as the {year} in “{example}”, were read as "
                details = {"year": year, "example": example}
                yield ColumnMessage("two_digit_years", f"{text}1969 to 2068", details)
                return

    def _get_field(self, name: str) -> IntegerArray | int:
        """Return the value of the group `name` in each cell, which is 0 where it is absent."""
        if name not in self._fields and any(groups.get(name) for groups in self.captures):
            report_progress()
            divisors, moduli = [], []
            for match, groups in zip(self._matches, self.captures, strict=True):
                later_digits = [
                    groups[other]
                    for other in (*_DATE_GROUP_NAMES, *_TIME_GROUP_NAMES)
                    if match and name in groups and other in groups
                    if match.start(other) > match.start(name)
                ]
                divisors.append(10 ** len("".join(later_digits)))
                moduli.append(10 ** len(groups.get(name, "")))
            values = self._packed_digits // self.expand_to_rows(divisors, np.int64)
            values %= self.expand_to_rows(moduli, np.int64)
            self._fields[name] = values.astype(np.int32)
        return self._fields.get(name, 0)


def parse_dates(
    column: RawColumn,
    requested_order: DateOrder | None = None,
    fallback_order: DateOrder | None = None,
) -> ParsedColumn:
    """Parse in `requested_order`, else in the order that fits most cells, else the fallback."""
    cells = _DateCells(column)
    dependent_codes = [code for code, groups in enumerate(cells.captures) if "field1" in groups]
    orders: list[DateOrder] = [requested_order or "dmy"]
    if dependent_codes and not requested_order:
        orders = list(_GROUP_NAMES_BY_ORDER)
    times = cells.compute_times()
    dates_by_order = {order: cells.compute_dates(order) for order in orders}
    is_dotted = all(cells.captures[code]["separator"] == "." for code in dependent_codes)
    orders = _rank_orders(dates_by_order, is_dotted)
    order = fallback_order if fallback_order in orders else orders[0]
    is_ambiguous = any(
        not np.array_equal(dates_by_order[other], dates_by_order[order], equal_nan=True)
        for other in orders
        if other != order
    )
    values = dates_by_order[order]
    dates_by_order.clear()
    values += times
    is_missing = cells.find_missing_rows()
    indices = np.flatnonzero(np.isnat(values) & ~(is_missing & np.isnan(column.get_numbers())))
    if len(indices):
        numbers = parse_numbers(column.select_rows(indices), fallback_mark=".").values
        values[indices] = convert_numbers_to_dates(numbers)
    return ParsedColumn(
        values,
        indices[np.isnat(values[indices])],
        tuple(cells.iterate_messages(order)),
        date_order=order if dependent_codes else None,
        ambiguous_example=cells.get_example(dependent_codes[0]) if is_ambiguous else "",
    )


def is_year_range_column(column: RawColumn) -> bool:
    """Return whether every date-like cell is a year and the next year, as 2010-11 is."""
    start_years = set()
    for scalar in iterate_cancellable(pc.unique(column.get_texts()).drop_null()):
        match = _YEAR_RANGE_PATTERN.fullmatch(scalar.as_py())
        if match and (int(match[1]) + 1) % 100 == int(match[2]):
            start_years.add(match[1])
        elif match_date_format(scalar.as_py()):
            return False
    return len(start_years) > 1


def convert_numbers_to_dates(numbers: Float64Array) -> DatetimeArray:
    """Convert spreadsheet serials (45322.5), packed dates (20240131) and years (2024); else NaT."""
    dates = np.full(len(numbers), _NAT)
    is_serial = (numbers >= 10_000) & (numbers < 80_000)
    dates[is_serial] = _EXCEL_EPOCH + np.round(numbers[is_serial] * 86_400_000).astype("m8[ms]")
    is_year = (numbers >= 1000) & (numbers < 3000)
    packed = np.where(is_year, numbers.clip(0, 3e3) * 1e4 + 101, numbers)
    is_packed = (packed >= 1e7) & (packed < 3e7) & (numbers == np.floor(numbers))
    digits = packed[is_packed].astype(np.int64)
    dates[is_packed] = _build_dates(digits // 10_000, digits // 100 % 100, digits % 100)
    return dates


def _rank_orders(
    dates_by_order: Mapping[DateOrder, DatetimeArray], is_dotted: bool
) -> list[DateOrder]:
    """Return the plausible orders among those that parse the most cells, likeliest first."""
    counts = {order: (~np.isnat(dates)).sum() for order, dates in dates_by_order.items()}
    orders = [order for order, count in counts.items() if count == max(counts.values())]
    if len(orders) == 1 or not counts[orders[0]]:
        return orders[:1]
    valid_dates = {
        order: dates_by_order[order][~np.isnat(dates_by_order[order])] for order in orders
    }
    if is_dotted and "mdy" in orders:  # no locale writes the month first with dots
        orders.remove("mdy")
    # Days vary more than years do, which distinguishes 13/02/24 from 24/02/13.
    if len(orders) > 1 and "ymd" in orders:
        narrowest_order = min(orders, key=lambda order: np.ptp(valid_dates[order].view(np.int64)))
        orders = ["ymd", *orders[:-1]] if narrowest_order == "ymd" else orders[:-1]
    # Prefer only firsts of months to the first days of January.
    return sorted(
        orders, key=lambda order: (valid_dates[order] != valid_dates[order].astype("M8[M]")).any()
    )


def _build_dates(year: IntegerArray, month: IntegerArray, day: IntegerArray) -> DatetimeArray:
    """Return the dates, with NaT for each that is not in the calendar."""
    report_progress()
    month_indices = (year - _FIRST_YEAR) * 12 + month - 1
    days = _MONTH_STARTS.take(month_indices, mode="clip") + day - 1
    is_valid = (month >= 1) & (month <= 12) & (day >= 1)
    is_valid &= days < _MONTH_STARTS.take(month_indices + 1, mode="clip")
    return np.where(is_valid, (days * np.int64(86_400_000_000)).view("M8[us]"), _NAT)
