"""Normalization of category levels, which decides when two spellings are the same level."""

import re
import unicodedata

GENOTYPE_PATTERN = re.compile(r"(?ai)(?:([a-z])\1)+")  # in AA, Aa and AaBb, the case is the allele

_SYNONYMS = frozendict(y="yes", true="yes", n="no", false="no")
_INVISIBLE_PATTERN = re.compile("[\0\u200b\u200e\u200f\u2060\ufeff]")
_HORIZONTAL_SPACE_PATTERN = re.compile(r"[^\S\n]+")
# Printable ASCII words without a dot, between single spaces: most levels, which are already clean.
_PLAIN_TEXT_PATTERN = re.compile(r"[!-\-/-~]++(?: [!-\-/-~]++)*+")
_WHOLE_NUMBER_PATTERN = re.compile(r"(-?\d+)\.0+")


def clean_level(text: str) -> str:
    """Return `text` for display: NFC, without invisible characters, extra spaces or a final .0."""
    if _PLAIN_TEXT_PATTERN.fullmatch(text):
        return text
    text = unicodedata.normalize("NFC", _INVISIBLE_PATTERN.sub("", text))
    text = _HORIZONTAL_SPACE_PATTERN.sub(" ", text).strip()
    return match[1] if (match := _WHOLE_NUMBER_PATTERN.fullmatch(text)) else text


def normalize_level(text: str) -> str:
    """Return the key that all spellings of one level share."""
    if not _PLAIN_TEXT_PATTERN.fullmatch(text):
        text = " ".join(clean_level(unicodedata.normalize("NFKC", text)).split())
    key = text if GENOTYPE_PATTERN.fullmatch(text) else text.casefold()
    return _SYNONYMS.get(key, key)
