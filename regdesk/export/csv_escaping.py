"""CSV quoting, and escaping of text that a spreadsheet would evaluate as a formula."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regdesk.model.cell_arrays import FORMULA_GUARD, FORMULA_START_PATTERN
from regdesk.readers.digit_patterns import get_string_buffers
from regdesk.readers.units import CURRENCY_PATTERN, is_unit

# Each of these is the separator in some locale, where it would start a new cell.
SPECIAL_CHARACTERS = '",;\t\r\n'

_SIGNED_AMOUNT_PATTERN = re.compile(
    rf"\s*[-+]+ ?{CURRENCY_PATTERN}?(?:[\d.,'\s]+(?:[eE][-+]?\d+)?(?P<unit>\S*))?\s*"
)
_COMMON_AMOUNT_PATTERN = r"^[-+][$€£]?[0-9.,]{1,40}(?:[eE][-+]?[0-9]{1,3})?(?:%| ?€)?$"
_MAX_AMOUNT_LENGTH = 99
# By a cell's first byte, whether it may start a formula. Non-ASCII bytes include spaces.
_MAY_START_FORMULA = np.array([byte in b"=+-@" or not 32 < byte < 128 for byte in range(256)])


def quote_csv_field(text: str) -> str:
    if any(character in text for character in SPECIAL_CHARACTERS):
        return '"' + text.replace('"', '""') + '"'
    return text


def escape_spreadsheet_formula(text: str) -> str:
    """Prefix an apostrophe if `text` starts like a formula and is not a signed amount."""
    is_formula = re.match(FORMULA_START_PATTERN, text) and not _is_signed_amount(text)
    return FORMULA_GUARD + text if is_formula else text


def format_csv_fields(texts: pa.Array, separator: str) -> pa.Array:
    """Return `texts` with formulas escaped, and quoted where a spreadsheet could split them."""
    offsets, content = get_string_buffers(texts)
    symbols = bytes(content).translate(None, b"0123456789.")
    if not symbols:
        return texts
    first_bytes = content[offsets[:-1][offsets[:-1] < offsets[1:]]]
    # Digits and marks after a leading minus are the commonest cells, and need no pattern.
    is_numeric = len(symbols) == symbols.count(b",") + np.count_nonzero(first_bytes == ord("-"))
    if is_numeric and separator not in ",-":
        return texts
    if not is_numeric and _MAY_START_FORMULA[first_bytes].any():
        texts = _escape_formulas(texts)
    if any(character.encode() in symbols for character in SPECIAL_CHARACTERS + separator):
        # Beside another separator, a comma before a digit is a decimal mark.
        pattern = rf'[";\t\r\n\x{ord(separator):02x}]|,[^0-9]'
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
        texts = pc.if_else(pc.match_substring_regex(texts, pattern), quoted, texts)
    return texts


def _escape_formulas(texts: pa.Array) -> pa.Array:
    candidate_mask = pc.and_not(
        pc.match_substring_regex(texts, r"^[\pZ\pC]*[-=+@\t\r]"),
        pc.match_substring_regex(texts, _COMMON_AMOUNT_PATTERN),
    )
    candidates = texts.filter(candidate_mask).dictionary_encode()
    escaped_texts = map(escape_spreadsheet_formula, candidates.dictionary.to_pylist())
    replacements = pa.array(escaped_texts, pa.string()).take(candidates.indices)
    return pc.replace_with_mask(texts, candidate_mask, replacements)


def _is_signed_amount(text: str) -> bool:
    match = _SIGNED_AMOUNT_PATTERN.fullmatch(text) if len(text) <= _MAX_AMOUNT_LENGTH else None
    return match is not None and (not match["unit"] or is_unit(match["unit"]))
