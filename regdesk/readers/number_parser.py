"""Parsing of formatted numbers, with one decimal mark and one unit for a whole column."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

import numpy as np
import pyarrow as pa

from regdesk.common.progress import iterate_cancellable
from regdesk.config.read_options import DEFAULT_READ_OPTIONS, DecimalMark, ReadOptions
from regdesk.readers.digit_patterns import DigitPatterns
from regdesk.readers.missing_markers import is_infinity_literal, normalize_to_ascii
from regdesk.readers.number_literal import NumberLiteral, parse_number_literal
from regdesk.readers.parsed_column import ColumnMessage, ParsedColumn
from regdesk.readers.raw_column import EXACT_INTEGER_LIMIT, BooleanMask, Float64Array, RawColumn
from regdesk.readers.units import (
    CURRENCY_PATTERN,
    DEBIT_UNIT,
    allows_bare_number,
    is_currency,
    is_unit,
)

type LiteralCounts = Counter[NumberLiteral]

_ACCOUNTING_ZERO_PATTERN = re.compile(rf"\s*(?:{CURRENCY_PATTERN} *-|- *{CURRENCY_PATTERN})\s*")
# The status letters of statistical offices, such as p for provisional. d and s are also units.
_LETTER_FLAG_PATTERN = re.compile("[bcdefnprsuz]{1,2}")
_MESSAGE_TEXTS = frozendict(
    limits_as_numbers="cells such as “<2” or “>25” were read as their limits",
    flags_removed="flags after numbers, such as the p of “42.0 p”, were ignored",
    scales_applied="k, M and B after numbers were read as thousands, millions and billions",
    percentages_as_fractions="percentages were read as fractions, so 5% is 0.05",
)


class NumberCells(DigitPatterns):
    """The texts of a column, with the number literal of each digit pattern."""

    def __init__(self, texts: pa.Array) -> None:
        super().__init__(texts)
        self.literals = list(map(parse_number_literal, iterate_cancellable(self.patterns)))

    def count_literals(self) -> LiteralCounts:
        counts = zip(self.literals, self.counts.tolist(), strict=True)
        return Counter({literal: count for literal, count in counts if literal})

    def find_rows(self, predicate: Callable[[NumberLiteral], object]) -> BooleanMask:
        matches = [bool(literal and predicate(literal)) for literal in self.literals]
        return self.expand_to_rows(matches, bool)

    def compute_values(self, marks: Sequence[DecimalMark], unit: str = "") -> Float64Array:
        """Convert each cell under the first of `marks` that fits it, whatever its own unit is."""
        negative_side = "cr" if unit.endswith(DEBIT_UNIT) else "dr"
        templates, suffixes, factors, constants = [], [], [], []
        for pattern, literal in zip(self.patterns, self.literals, strict=True):
            template, suffix, factor = "", "", 1.0
            if literal:
                template = next(filter(None, map(literal.templates.get, marks)), "")
                factor = -1.0 if literal.is_negative or literal.side == negative_side else 1.0
                if literal.exponent:
                    factor *= 10.0**literal.power_of_ten
                elif literal.power_of_ten:  # multiplying would round a second time
                    suffix = f"e{literal.power_of_ten}"
            templates.append(template)
            suffixes.append(suffix)
            factors.append(factor)
            constants.append(np.nan if literal else _parse_constant(pattern))
        values = self.parse_floats(templates, suffixes)
        values *= self.expand_to_rows(factors, float)
        if not np.isnan(constants).all():
            values = np.fmax(values, self.expand_to_rows(constants, float))
        return values


def parse_numbers(
    column: RawColumn,
    options: ReadOptions = DEFAULT_READ_OPTIONS,
    fallback_mark: DecimalMark | None = None,
) -> ParsedColumn:
    """Parse with the requested mark, else the mark that most cells require, else the fallback."""
    stored_numbers = column.get_numbers()
    if column.texts is None:
        values = mask_numeric_codes(stored_numbers, options)
        return ParsedColumn(values, decimal_mark=column.decimal_mark)
    cells = NumberCells(column.texts)
    counts = cells.count_literals()
    stored_count = int(np.count_nonzero(~np.isnan(stored_numbers)))
    has_integers = any(literal.digits.isdigit() and literal.digits != "0" for literal in counts)
    required_mark = _find_mode(counts, lambda literal: literal.required_mark)
    mark = options.decimal or column.decimal_mark or required_mark
    example = ""
    if not mark and (literal := next((item for item in counts if item.is_ambiguous), None)):
        example = cells.get_example(cells.literals.index(literal))
        mark = fallback_mark or _guess_mark(literal, has_integers, options.separator)

    has_letter_flags = _has_letter_flags(counts)
    unit = "" if has_letter_flags else _detect_unit(counts, stored_count)
    accepts_scales = _are_scales_plausible(counts)

    def is_accepted(literal: NumberLiteral) -> bool:
        has_unit = literal.unit == unit or (not literal.unit and allows_bare_number(unit))
        return (has_unit or has_letter_flags) and (accepts_scales or not literal.scale)

    is_rejected = cells.find_rows(lambda literal: not is_accepted(literal))
    counts = Counter({literal: count for literal, count in counts.items() if is_accepted(literal)})
    # On a card statement, only the credits are marked, and they oppose the unmarked amounts.
    side_unit = DEBIT_UNIT if {literal.side for literal in counts} == {"", "cr"} else ""
    values = cells.compute_values([mark or "."], side_unit)
    values[is_rejected & ((values != 0) | cells.find_rows(lambda literal: literal.unit))] = np.nan
    is_unparsed = np.isnan(values) & ~cells.find_missing_rows()
    qualified_count = sum(
        count
        for literal, count in counts.items()
        if literal.is_limit or literal.has_flag or (has_letter_flags and literal.unit)
    )
    return ParsedColumn(
        mask_numeric_codes(np.fmax(values, stored_numbers), options),
        np.flatnonzero(is_unparsed),
        tuple(_iterate_messages(counts, unit, has_letter_flags, side_unit)),
        decimal_mark=mark if any(not literal.digits.isdigit() for literal in counts) else None,
        ambiguous_example=example,
        has_integer_cells=has_integers,
        unit=unit + side_unit,
        qualified_count=qualified_count,
        is_code_like=_are_codes(counts, values, stored_count),
    )


def is_letter_flag(unit: str) -> bool:
    return bool(_LETTER_FLAG_PATTERN.fullmatch(unit)) and not is_unit(unit)


def mask_numeric_codes(values: Float64Array, options: ReadOptions) -> Float64Array:
    """Replace missing-value codes by value, so that the code -200 also matches -200,0 and (200)."""
    if not options.missing:
        return values
    return np.where(np.isin(values, parse_missing_codes(tuple(options.missing))), np.nan, values)


@lru_cache(maxsize=8)
def parse_missing_codes(missing_codes: tuple[str, ...]) -> Float64Array:
    """Return the numeric value of each code, or NaN for a code that is not a plain number."""
    cells = NumberCells(RawColumn.from_values(missing_codes).format_cells())
    is_qualified = cells.find_rows(lambda literal: literal.is_limit or literal.has_flag)
    return np.where(is_qualified, np.nan, cells.compute_values([".", ","]))


def _find_mode[T](counts: LiteralCounts, get_key: Callable[[NumberLiteral], T | None]) -> T | None:
    key_counts: Counter[T] = Counter()
    for literal, count in counts.items():
        if key := get_key(literal):
            key_counts[key] += count
    return max(key_counts, key=key_counts.__getitem__, default=None)


def _parse_constant(text: str) -> float:
    if _ACCOUNTING_ZERO_PATTERN.fullmatch(normalize_to_ascii(text)):
        return 0
    return np.inf if is_infinity_literal(text) else np.nan


def _guess_mark(literal: NumberLiteral, has_integers: bool, separator: str | None) -> DecimalMark:
    has_comma = "," in literal.digits
    if has_integers:  # beside 850, 1.200 is an integer too
        return "." if has_comma else ","
    # Locales with a decimal comma separate cells with semicolons.
    return "," if has_comma and separator == ";" else "."


def _has_letter_flags(counts: LiteralCounts) -> bool:
    units = {literal.unit for literal in counts} - {""}
    return any(map(is_letter_flag, units)) and all(map(_LETTER_FLAG_PATTERN.fullmatch, units))


def _detect_unit(counts: LiteralCounts, stored_count: int) -> str:
    """Return the most common unit, or else a currency: accounts show it in only a few cells."""
    unit = _find_mode(counts, lambda literal: literal.unit) or ""
    bare_count = stored_count + sum(counts[literal] for literal in counts if not literal.unit)
    unit_count = sum(counts[literal] for literal in counts if literal.unit == unit)
    return unit if unit_count > bare_count or is_currency(unit) else ""


def _are_scales_plausible(counts: LiteralCounts) -> bool:
    """Distinguish 1.2M, $5M and 40k from the seat 12B and the resolution 4K."""
    return {"K", "M"} <= {literal.scale for literal in counts} or any(
        literal.scale and (literal.unit or literal.scale.islower() or not literal.digits.isdigit())
        for literal in counts
    )


def _are_codes(counts: LiteralCounts, values: Float64Array, stored_count: int) -> bool:
    """Return whether the literals are range labels, or integers that are spelled like codes."""
    if counts and not stored_count:
        for is_range in (lambda item: item.has_trailing_minus, lambda item: item.is_limit):
            if all(map(is_range, counts)):
                return True
    if not all(literal.is_unsigned_integer for literal in counts):
        return False
    lengths = {len(literal.digits + literal.exponent) for literal in counts}
    is_inexact = np.isfinite(values) & (values >= EXACT_INTEGER_LIMIT)
    if max(lengths, default=0) > 15 and is_inexact.any():
        return True
    code_count = sum(count for literal, count in counts.items() if literal.may_be_code)
    return code_count > 0 and (len(lengths) == 1 or 10 * code_count > counts.total())


def _iterate_messages(
    counts: LiteralCounts, unit: str, has_letter_flags: bool, side_unit: str
) -> Iterator[ColumnMessage]:
    is_present_by_code = {
        "limits_as_numbers": any(literal.is_limit for literal in counts),
        "flags_removed": has_letter_flags or any(literal.has_flag for literal in counts),
        "scales_applied": any(literal.scale for literal in counts),
        "percentages_as_fractions": unit == "%",
    }
    for code in filter(is_present_by_code.get, is_present_by_code):
        yield ColumnMessage(code, _MESSAGE_TEXTS[code])
    if any(literal.side for literal in counts):
        text = f"amounts marked {'Cr' if side_unit else 'Dr'} were read as negative"
        yield ColumnMessage("debit_credit_signs", text)
    if unit not in ("", "%"):
        yield ColumnMessage("unit_removed", f"read as numbers in {unit}", {"unit": unit})
