"""Parsing of durations and times of day, as numbers of seconds."""

import re

import numpy as np

from regdesk.common.progress import iterate_cancellable
from regdesk.readers.digit_patterns import DigitPatterns
from regdesk.readers.missing_markers import normalize_to_ascii
from regdesk.readers.parsed_column import ColumnMessage, ParsedColumn
from regdesk.readers.raw_column import RawColumn
from regdesk.readers.units import DURATION_UNIT

DURATIONS_MESSAGE = ColumnMessage(
    "durations_as_seconds", "durations and times of day were read as seconds, so 1:30 is 5,400"
)

_AMOUNT = r"\d+(?:[.,]\d+)?"
_DURATION_PATTERNS = [
    re.compile(rf"\s*(?P<sign>-)?{pattern}\s*", re.IGNORECASE | re.ASCII)
    for pattern in (
        r"(?P<minutes>\d+):(?P<seconds>\d\d[.,]\d+)",
        r"(?:(?P<days>\d+) days?,? )?(?P<hours>\d+):(?P<minutes>\d\d)"
        r"(?::(?P<seconds>\d\d(?:[.,]\d+)?))? *(?:(?P<meridiem>[ap])\.?m\.?)?",
        rf"(?=P?T?\d)(?:P(?=.*T))?(?:(?P<days>{_AMOUNT}) ?(?:days?|d),? ?)?T?"
        rf"(?:(?P<hours>{_AMOUNT}) ?(?:hours?|hrs?|h),? ?)?"
        rf"(?:(?P<minutes>{_AMOUNT}) ?(?:minutes?|mins?|m),? ?)?"
        rf"(?:(?P<seconds>{_AMOUNT}) ?(?:seconds?|secs?|s))?(?<=[a-z])",
    )
]
_FIELD_NAMES = ("days", "hours", "minutes", "seconds")


def match_duration(text: str) -> re.Match[str] | None:
    text = normalize_to_ascii(text)
    return next(filter(None, (pattern.fullmatch(text) for pattern in _DURATION_PATTERNS)), None)


def parse_durations(column: RawColumn) -> ParsedColumn:
    """Parse 18:30, 6:30 PM, 1:02:03, 2:03.5, 1h 30m and PT1H30M. A stored number is seconds."""
    encoded = DigitPatterns(column.get_texts())
    matches = list(map(match_duration, iterate_cancellable(encoded.patterns)))
    captures = [match.groupdict("") if match else {} for match in matches]
    days, hours, minutes, seconds = (encoded.parse_groups(matches, name) for name in _FIELD_NAMES)
    hours = apply_meridiem(hours, encoded, captures)
    signs = [(-1 if groups["sign"] else 1) if groups else np.nan for groups in captures]
    values = (((days * 24 + hours) * 60 + minutes) * 60 + seconds) * encoded.expand_to_rows(
        signs, float
    )
    colon_counts = [
        match.string.count(":") if match and match.groupdict().get("hours") else 0
        for match in matches
    ]
    is_clock = encoded.expand_to_rows(colon_counts, bool)
    values[is_clock & ((minutes >= 60) | (seconds > 60))] = np.nan
    return ParsedColumn(
        np.fmax(values, column.get_numbers()),
        np.flatnonzero(np.isnan(values) & ~encoded.find_missing_rows()),
        (DURATIONS_MESSAGE,),
        unit=DURATION_UNIT,
        is_code_like={1, 2} <= set(colon_counts),  # beside 1:02:10, 59:30 may be minutes
    )


def apply_meridiem(
    hours: np.ndarray, encoded: DigitPatterns, captures: list[dict[str, str]]
) -> np.ndarray:
    """Return `hours` on the 24-hour clock, given the "meridiem" group of each pattern."""
    offsets = [{"a": 0, "p": 12}.get(groups.get("meridiem", "").lower(), -1) for groups in captures]
    if max(offsets, default=-1) < 0:
        return hours
    row_offsets = encoded.expand_to_rows(offsets, np.int8)
    return np.where((row_offsets < 0) | (hours > 12), hours, hours % 12 + row_offsets)
