"""Regular expressions for date formats, with a named group for each field."""

import re
from functools import lru_cache

from regdesk.readers.missing_markers import normalize_to_ascii

# Listed here because `strptime` depends on the system locale.
_MONTH_NAMES = (
    "january januar janvier enero gennaio janeiro januari jänner",
    "february februar février febrero febbraio fevereiro februari",
    "march märz mars marzo março maart mrz mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august août agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre diciembre dicembre dezembro",
)
MONTH_NUMBER_BY_NAME = frozendict(
    {
        name[:length]: month
        for month, names in enumerate(_MONTH_NAMES, 1)
        for name in names.split()
        for length in (3, 4, None)
        if name[:length] != "jui"  # a prefix of both juin and juillet
    }
)

_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_MONTH_NAME = r"(?P<month_name>[a-zäçéû]{3,10})\.?"
_YEAR = r"(?P<year>\d{4})"
_SHORT_YEAR = r"(?P<year>\d{4}|\d\d)"
_TIME = (
    r"(?:(?:T|,? +|:)(?P<hour>\d\d?)(?:[:.](?P<minute>\d\d)|(?= ?[ap]\.?m))"
    r"(?:[:.](?P<second>\d\d)(?:[.,](?P<fraction>\d{1,6})\d*)?)?"
    r" *(?:(?P<meridiem>[ap])\.?m\.?)? *(?P<zone>Z|UTC|[A-Z]{2,3}T|[-+]\d\d(?::?\d\d)?)?)?"
)
# The date order determines the meaning of the groups `field1`, `field2` and `field3`.
_DATE_PATTERNS = [
    re.compile(rf"\s*'?{_WEEKDAY}{date_pattern}{_TIME}\s*", re.IGNORECASE | re.ASCII)
    for date_pattern in (
        r"(?P<year>\d{4})(?P<separator>[-/.])(?P<month>\d\d?)(?P=separator)(?P<day>\d\d?)",
        rf"{_YEAR}\. ?(?P<month>\d\d?)\. ?(?P<day>\d\d?)\.?",
        r"(?P<field1>\d\d?)(?P<separator>[-/])(?P<field2>\d\d?)(?P=separator)(?P<field3>\d{4}|\d\d)",
        r"(?P<field1>\d\d?)(?P<separator>\.) ?(?P<field2>\d\d?)\. ?(?P<field3>\d{4})\.?",
        r"(?P<field1>\d\d)(?P<separator>\.)(?P<field2>\d\d)\.(?P<field3>\d\d)",
        rf"{_DAY}(?: de |[-/ ]?){_MONTH_NAME}(?: de |,? |[-/]?){_SHORT_YEAR}",
        rf"{_MONTH_NAME}[-/ ]{_DAY}(?:, ?|[-/ ]){_SHORT_YEAR}",
        rf"{_YEAR}[-/ ]{_MONTH_NAME}(?:[-/ ]{_DAY})?",
        rf"{_MONTH_NAME}[-/ ]{_YEAR}",
        rf"{_MONTH_NAME}-(?P<year>\d\d)",  # how spreadsheets show a month
        rf"{_YEAR}(?:[-/]|-?M)(?P<month>\d\d)",
        rf"{_YEAR}[-/ ]?Q(?P<quarter>\d)",
        rf"Q(?P<quarter>\d)[-/ ']{_SHORT_YEAR}",
        rf"(?P<quarter>\d)Q ?{_SHORT_YEAR}",
        rf"(?P<month>\d\d?)/{_YEAR}",
        r"(?P<year>\d{4})[年년] ?(?P<month>\d\d?)[月월](?: ?(?P<day>\d\d?)[日일])?",
    )
]


@lru_cache(maxsize=4096)
def match_date_format(text: str) -> re.Match[str] | None:
    """Return the match of the first format that fits `text`. The date itself may not exist."""
    text = normalize_to_ascii(text)
    for pattern in _DATE_PATTERNS:
        if match := pattern.fullmatch(text):
            month_name = match.groupdict().get("month_name")
            if month_name is None or month_name.casefold() in MONTH_NUMBER_BY_NAME:
                return match
    return None
