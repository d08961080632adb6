"""The periodic terms of a date input: hour, weekday, month and smooth yearly seasonality."""

import numpy as np

from regdesk.config.recipe_options import DatePart
from regdesk.expressions.nodes import (
    CalendarIndicator,
    CalendarPart,
    SeasonalWave,
    extract_calendar_part,
)
from regdesk.features.input_encoding import (
    Indicator,
    Term,
    build_indicator_terms,
    compute_code_fractions,
)
from regdesk.table.table_view import FloatArray

MIN_MONTH_SPAN_DAYS = 330
MIN_WEEKDAY_SPAN_DAYS = 14
MIN_HOUR_SPAN_DAYS = 2
HARMONIC_COUNT = 3
WAVE_SCALE = 0.5**0.5  # the standard deviation of a wave over a whole period
LABELS_BY_PART: frozendict[CalendarPart, list[str]] = frozendict(
    {
        "month": "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(),  # noqa: SIM905
        "weekday": "Mon Tue Wed Thu Fri Sat Sun".split(),  # noqa: SIM905
        "hour": [f"{hour:02}:00" for hour in range(24)],
    }
)


def select_default_date_parts(days: FloatArray) -> tuple[DatePart, ...]:
    """Return the trend, and each calendar part that varies and recurs among `days`."""
    days = days[~np.isnan(days)]
    span_days, parts = np.ptp(days), list[DatePart](["trend"])
    if span_days >= MIN_HOUR_SPAN_DAYS and (days % 1).any():
        parts += ["hour"] if np.ptp(extract_calendar_part(days, "hour")) else []
    if span_days >= MIN_WEEKDAY_SPAN_DAYS and np.median(np.diff(np.unique(np.floor(days)))) < 7:
        parts.append("weekday")
    if span_days > MIN_MONTH_SPAN_DAYS:
        parts.append("month")
    return tuple(parts)


def build_periodic_terms(
    days: FloatArray, column_name: str, parts: tuple[DatePart, ...], weights: FloatArray | None
) -> list[Term]:
    """Return the terms of `parts`. One that has a single value gets none, unless it is alone."""
    terms = list[Term]()
    for part in LABELS_BY_PART:
        if part in parts:
            indicators = _build_indicators(days, column_name, part, weights)
            if len(indicators) > 1 or not (terms or {"trend", "season"} & set(parts)):
                terms += build_indicator_terms(column_name, f"{column_name} {part}", indicators)
    for harmonic in range(1, HARMONIC_COUNT + 1) if "season" in parts else ():
        for function_name in ("sin", "cos"):
            name = f"{column_name} season {function_name}{harmonic}"
            node = SeasonalWave(column_name, harmonic, is_cosine=function_name == "cos")
            terms.append(Term(name, name, (column_name,), node, min_scale=WAVE_SCALE))
    return terms


def _build_indicators(
    days: FloatArray, column_name: str, part: CalendarPart, weights: FloatArray | None
) -> dict[str, Indicator]:
    values, labels = extract_calendar_part(days, part).astype(np.intp), LABELS_BY_PART[part]
    counts = np.bincount(values, minlength=len(labels) + 1).tolist()
    fractions = compute_code_fractions(values, weights, len(counts))
    unseen_values = tuple(value for value, count in enumerate(counts) if not count)
    return {
        label: Indicator(
            counts[value],
            CalendarIndicator(column_name, part, value, fractions[value], unseen_values),
        )
        for value, label in enumerate(labels, 1)
        if counts[value]
    }
