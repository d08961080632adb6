"""The parts of dates that are given as days since 1970."""

import numpy as np

from regdesk.table.table_view import FloatArray

MILLISECONDS_PER_DAY = 86_400_000
MILLISECONDS_PER_HOUR = 3_600_000


def compute_date_part(days: FloatArray, part: str) -> FloatArray:
    """Return the year, month, day, weekday (Monday is 1) or hour. NaN stays NaN."""
    is_missing = np.isnan(days)
    # Rounding keeps 07:00 in its hour, although 7/24 has no exact binary form.
    milliseconds = np.rint(np.where(is_missing, 0, days) * MILLISECONDS_PER_DAY).astype(np.int64)
    whole_days = milliseconds // MILLISECONDS_PER_DAY
    if part == "hour":
        values = milliseconds // MILLISECONDS_PER_HOUR % 24
    elif part == "weekday":
        values = (whole_days + 3) % 7 + 1  # 1970 began on a Thursday
    else:
        months = whole_days.astype("datetime64[D]").astype("datetime64[M]")
        if part == "day":
            values = whole_days - months.astype("datetime64[D]").astype(np.int64) + 1
        elif part == "month":
            values = months.astype(np.int64) % 12 + 1
        else:
            values = months.astype(np.int64) // 12 + 1970
    return np.where(is_missing, np.nan, values)


def convert_days_to_dates(days: FloatArray) -> np.ndarray:
    """Return `days` as datetime64, to the microsecond. NaN becomes NaT."""
    return np.rint(days * (MILLISECONDS_PER_DAY * 1000.0)).astype("datetime64[us]")
