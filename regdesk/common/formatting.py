"""Formatting of numbers, counts and lists for display."""

import math
from collections.abc import Iterable


def format_number(value: float, digits: int = 3) -> str:
    """Return `value` to `digits` significant figures: '12,400', '0.0312', '−3.40' or '1.2e−7'.

    Fixed-point notation keeps all integer digits, even if there are more than `digits`.
    """
    if not math.isfinite(value):
        return "–"
    magnitude = abs(float(f"{value:.{digits}g}"))
    if magnitude == 0:
        return "0"
    if 1e-4 <= magnitude < 1e9:
        decimal_count = max(0, digits - 1 - math.floor(math.log10(magnitude)))
        text = f"{value:,.{decimal_count}f}"
    else:
        mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
        text = f"{mantissa}e{int(exponent)}"
    return text.replace("-", "−")


def format_compact(value: float, digits: int = 3) -> str:
    """Return `format_number` without trailing zeros, with a 'k' or 'M' suffix if one applies."""
    magnitude = abs(float(f"{value:.{digits}g}"))
    if 1e6 <= magnitude < 1e9:
        divisor, suffix = 1e6, "M"
    elif 1e3 <= magnitude < 1e6:
        divisor, suffix = 1e3, "k"
    else:
        divisor, suffix = 1, ""
    mantissa, separator, exponent = format_number(value / divisor, digits).partition("e")
    if "." in mantissa:
        mantissa = mantissa.rstrip("0").rstrip(".")
    return mantissa + separator + exponent + suffix


def format_parsable(value: float, digits: int = 15) -> str:
    """Return `value` as a literal that `float` parses: '3', '12.5' or '1e-07'."""
    return f"{value + 0.0:.{digits}g}"  # adding 0.0 turns −0.0 into 0.0


def floor_to_significant_digits(value: float, digits: int) -> float:
    """Return the positive `value` rounded down to `digits` significant figures."""
    step = 10.0 ** (math.floor(math.log10(value)) - digits + 1)
    return float(format_parsable(math.floor(value / step) * step, digits))


def format_percent(fraction: float) -> str:
    """Return a percentage with one decimal. Only 0 gives '0.0%', and only 1 gives '100.0%'."""
    if 0 < fraction < 0.0005:
        return "<0.1%"
    if 0.9995 <= fraction < 1:
        return ">99.9%"
    return f"{100 * fraction:.1f}%" if math.isfinite(fraction) else "–"


def format_signed(value: float, digits: int = 3) -> str:
    return ("+" if value > 0 else "") + format_number(value, digits)


def format_list(items: Iterable[object], max_count: int = 5) -> str:
    """Return 'a, b and c', or 'a, b and 7 more' for more than `max_count` items."""
    texts = [str(item) for item in items]
    if len(texts) > max_count:
        texts = [*texts[: max_count - 1], f"{len(texts) - max_count + 1:,} more"]
    return " and ".join(filter(None, [", ".join(texts[:-1]), *texts[-1:]]))


def format_count(count: int, noun: str) -> str:
    """Return '1 row' or '1,200 rows'."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
