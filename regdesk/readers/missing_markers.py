"""Built-in spellings of missing and infinite values, and of ASCII characters."""

from collections.abc import Collection

from regdesk.common.progress import iterate_cancellable

MISSING_MARKERS = (
    *("", "NA", "N/A", "n/a", "n.a.", "n.d.", "k.A.", "<NA>", "NaN", "nan", "-nan", "NaT"),
    *("NULL", "null", "None", "\\N", "?", "-", "--", ".", "..", "...", ":"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!", "#NV", "#WERT!"),
)
_CASEFOLDED_MARKERS = frozenset(marker.casefold() for marker in MISSING_MARKERS)
_INFINITY_LITERALS = frozenset(
    sign + word for sign in ("", "+", "-") for word in ("inf", "infinity", "∞")
)
_BOOLEAN_LABELS = frozenset({"YES", "NO", "TRUE", "FALSE"})
# One character maps to one, which preserves positions. NFKC would also turn 10² into 102.
_ASCII_TRANSLATION = (
    {code_point: code_point - 0xFEE0 for code_point in range(0xFF01, 0xFF5F)}
    | dict.fromkeys(map(ord, "\t\xa0\u2007\u2009\u200b\u200e\u200f\u202f\u3000\ufeff"), ord(" "))
    | dict.fromkeys(map(ord, "−‐‑‒–—"), ord("-"))
    | {ord("’"): ord("'")}
)


def normalize_to_ascii(text: str) -> str:
    """Replace full-width forms and typographic spaces, dashes and apostrophes with ASCII."""
    return text if text.isascii() and "\t" not in text else text.translate(_ASCII_TRANSLATION)


def is_missing_marker(text: str) -> bool:
    key = normalize_to_ascii(text).strip().casefold()
    return key in _CASEFOLDED_MARKERS or (len(key) <= 4 and key.startswith(": "))  # with a flag


def is_infinity_literal(text: str) -> bool:
    return normalize_to_ascii(text).strip().casefold() in _INFINITY_LITERALS


def find_missing_markers(labels: Collection[str]) -> set[str]:
    """Return the `labels` of one column that mean "missing", in the context of the others."""
    markers = {
        label
        for label in iterate_cancellable(labels)
        if is_missing_marker(label) and label.casefold() != "none"
    }
    levels = [label for label in iterate_cancellable(labels) if label not in markers]
    if "+" in levels:
        markers.discard("-")
    # Among other abbreviations, "NA" is North America or Namibia.
    abbreviation_count = sum(
        level.isupper()
        and level.isalpha()
        and 2 <= len(level) <= 5
        and level not in _BOOLEAN_LABELS
        for level in iterate_cancellable(levels)
    )
    if 2 * abbreviation_count >= len(levels):
        markers.discard("NA")
    return markers - {"Na"}  # sodium
