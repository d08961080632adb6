"""Recognition of currencies and units of measure, beside numbers and in rows of units."""

import re

DURATION_UNIT = "s"
DEBIT_UNIT = "Dr"  # ends the unit of a column whose unmarked amounts are debits
CURRENCY_PATTERN = (
    r"(?:[A-Z]{0,2}\$|[€£¥￥₹₩₽₺₪฿₫元円]|zł|Kč|kr\.?|Fr\.|Rs\.?"
    r"|USD|EUR|GBP|CHF|JPY|CNY|RMB|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|BRL|MXN|ZAR)"
)
_MEASURE_PATTERN = (
    r"(?:[kcmµμn]?m[²³23]?|[kmµμn]?g|[mµμd]?[lL]|[mµμn]?s|[kMGm]?Wh?|[kMG]?Hz|[kMGT]B|[hkM]?Pa"
    r"|[km]?V|mA|k?J|k?N|k?cal|m?mol|m?bar|mmHg|psi|pp[mb]|dB|rpm|bpm|mp[gh]|hp|cc|ha|t|°[CF]?|℃|㎡"
    r"|lbs?|oz|in|ft[²2]?|sq ?ft|mi|h|hrs?|min|sec|d|yrs?|pcs|(?:year|month|week|day|hour)s?|%|‰)"
)
_UNIT_PATTERN = re.compile(
    rf"(?:{CURRENCY_PATTERN}|{_MEASURE_PATTERN})(?:/(?:{_MEASURE_PATTERN}|\w+))?"
)
_UNIT_LABEL_PATTERN = re.compile(
    r"[(\[].*[)\]]|(?:in )?units?:?|text|number|count|date|[dmy]+[-/.][-/.dmy]+"
)


def is_currency(text: str) -> bool:
    return bool(re.fullmatch(CURRENCY_PATTERN, text))


def is_unit(text: str) -> bool:
    return bool(_UNIT_PATTERN.fullmatch(text))


def singularize_unit(unit: str) -> str:
    """Map "years" to "year", but keep "ms" distinct from "m"."""
    return unit.removesuffix("s") if len(unit) > 2 else unit


def is_unit_label(cell: str) -> bool:
    """Return whether `cell` is plausible in a row of units."""
    return is_unit(cell.removeprefix("in ")) or bool(_UNIT_LABEL_PATTERN.fullmatch(cell.casefold()))


def allows_bare_number(unit: str) -> bool:
    """Return whether 7 must be in `unit`. Among "5%" or "5 million", it could be on any scale."""
    unit = unit.removesuffix(DEBIT_UNIT)
    return not unit or (unit not in "%‰" and (is_unit(unit) or is_unit(f"{unit}s")))


def parse_unit_label(cell: str) -> str:
    """Return the unit that a cell in a row of units gives its bare numbers, or ""."""
    unit = singularize_unit(cell.strip("()[]").removeprefix("in "))
    return unit if allows_bare_number(unit) else ""
