"""The grammar of one number: limit, sign, currency, digits, exponent, scale, unit and flag."""

import re
from dataclasses import dataclass
from functools import lru_cache

from regdesk.config.read_options import DecimalMark
from regdesk.readers.missing_markers import normalize_to_ascii
from regdesk.readers.units import CURRENCY_PATTERN, is_unit, singularize_unit

_NUMBER_PATTERN = re.compile(
    r"\s*(?:'(?=[-+]|.*\d\s*$))?(?P<limit>[<>]=?|[≤≥])?"
    rf"(?P<prefix>[-+( ]*(?P<currency>{CURRENCY_PATTERN})?[-+( ]*)"
    r"(?P<digits>[0-9](?:[0-9.,' ]*[0-9])?\.?|[.,][0-9]+)"
    r"(?P<zero_cents>(?:(?<=\.)|,)--?)?"  # the dash in “12.–” is not a minus
    r"(?P<exponent>(?:[eE][-+]?|[dD][-+])[0-9]+)?"
    r"(?P<scale>(?:[kKMB]| ?[bm]n|(?(currency) ?[kKmMB]|(?!)))(?![\w/]))?"
    r"(?P<suffix>[-)]?(?P<space> *)"
    r"(?P<unit>(?:[^\W\d_]|[%‰°$€£¥₹₩₽₺₪฿₫℃㎡])[^\s()+*†‡\[-]{0,11}|sq ft)?? *[-)]?)"
    r" *(?:(?P<side>(?i:[cd]r))\.?|(?P<flag>\*{1,3}|[†‡]|\[\w{1,3}\]|\([a-z]\)))?\s*"
)
_OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_IP_OR_PHONE_PATTERN = re.compile(rf"\s*(?:{_OCTET}(?:\.{_OCTET}){{3}}|\+(?:\d ?){{10,15}})\s*")
_IS_NEGATIVE_BY_SIGN = frozendict({"": False, "+": False, "-": True, "()": True})
_EXPONENT_BY_SCALE = frozendict(k=3, m=6, mn=6, b=9, bn=9)
_MAX_LITERAL_LENGTH = 99


def _compile_digits_pattern(decimal_mark: str, group_separators: str) -> re.Pattern[str]:
    thousands = rf"[1-9]\d{{0,2}}(?P<group>[{group_separators}])\d{{3}}(?:(?P=group)\d{{3}})*"
    lakhs = r"|[1-9]\d?(?:,\d\d)+,\d{3}" if decimal_mark == "." else ""
    return re.compile(rf"(?:\d*|{thousands}{lakhs})(?:[{decimal_mark}]\d*)?")


_DIGITS_PATTERN_BY_MARK: frozendict[DecimalMark, re.Pattern[str]] = frozendict(
    {".": _compile_digits_pattern(".", ",' "), ",": _compile_digits_pattern(",", ".' ")}
)


@dataclass(frozen=True, eq=False)
class NumberLiteral:
    digits: str  # including any decimal mark and group separators
    exponent: str
    # For `DigitPatterns.parse_floats`, under each decimal mark with which `digits` is well-formed.
    templates: dict[DecimalMark, str]
    is_negative: bool
    unit: str
    scale: str  # such as the M of 1.2M
    side: str  # "cr", "dr" or empty
    is_limit: bool  # such as <2
    has_flag: bool  # such as 42.0* or 42.0 [p]
    is_plain: bool  # only digits, marks, an exponent and a leading sign
    has_trailing_minus: bool  # 50- is a negative amount, or the start of an age range

    @property
    def power_of_ten(self) -> int:
        return _EXPONENT_BY_SCALE.get(self.scale.lower(), 0) - 2 * (self.unit == "%")

    @property
    def required_mark(self) -> DecimalMark | None:
        return next(iter(self.templates)) if len(self.templates) == 1 else None

    @property
    def is_ambiguous(self) -> bool:
        return not self.required_mark and ("." in self.digits or "," in self.digits)

    @property
    def is_unsigned_integer(self) -> bool:
        return self.is_plain and self.digits.isdigit() and not self.is_negative

    @property
    def may_be_code(self) -> bool:
        """Whether this is spelled like 007 or 5E0, which programs do not write for quantities."""
        if self.exponent:
            return self.is_unsigned_integer and self.exponent.removeprefix("E").isdigit()
        return self.is_unsigned_integer and len(self.digits) > 1 and self.digits[0] == "0"


@lru_cache(maxsize=4096)
def parse_number_literal(text: str) -> NumberLiteral | None:
    if len(text) > _MAX_LITERAL_LENGTH:
        return None
    if not (match := _NUMBER_PATTERN.fullmatch(normalize_to_ascii(text))):
        return None
    parts = {name: part.strip() for name, part in match.groupdict("").items()}
    digits, unit, exponent = parts["digits"], parts["unit"], parts["exponent"]
    sign = "".join(filter("+-()".__contains__, parts["prefix"] + parts["suffix"]))
    templates = {
        mark: "\0" * match.start("digits")
        + re.sub(rf"[^\d{mark}]", "\0", digits).replace(",", ".")
        + (exponent and f"e{exponent[1:]}")  # Fortran writes D
        for mark, pattern in _DIGITS_PATTERN_BY_MARK.items()
        if pattern.fullmatch(digits + parts["zero_cents"].rstrip("-"))
    }
    # "12 bags" is a quantity, but "12A", "3rd", "2023 Q1" and "12 Main" are labels.
    is_quantity = not unit or is_unit(unit) or (match["space"] and unit[0].islower())
    is_consistent = sign in _IS_NEGATIVE_BY_SIGN and not (exponent and parts["zero_cents"])
    if not (templates and is_quantity and is_consistent):
        return None
    affixes = [parts[name] for name in ("limit", "zero_cents", "scale", "suffix", "side", "flag")]
    return NumberLiteral(
        digits,
        exponent,
        templates,
        _IS_NEGATIVE_BY_SIGN[sign],
        parts["currency"] + singularize_unit(unit),
        parts["scale"],
        parts["side"].lower(),
        is_limit=bool(parts["limit"]),
        has_flag=bool(parts["flag"]),
        is_plain=parts["prefix"] in ("", "-", "+") and not any(affixes),
        has_trailing_minus=parts["suffix"] == "-" and digits.isdigit(),
    )


def is_ip_or_phone_number(text: str) -> bool:
    """Match an IP address or an international phone number, which both parse as numbers."""
    return bool(_IP_OR_PHONE_PATTERN.fullmatch(text))
