"""Formatting of user text for the report: on one line, and with long names abbreviated."""

import re
from collections import Counter
from collections.abc import Iterable

from regdesk.export.header_text import replace_nonprintable_characters

MAX_NAME_LENGTH = 64
PREFIX_LENGTH = 32
SUFFIX_LENGTH = 14  # survey questions often differ only in their last words


class NameAbbreviator:
    """Abbreviates long names, except those whose abbreviations would collide.

    Attributes:
        used_abbreviations: The full name for each abbreviation that has been output so far.
    """

    def __init__(self, names: Iterable[str]) -> None:
        long_names = {
            replace_nonprintable_characters(name) for name in names if len(name) > MAX_NAME_LENGTH
        }
        candidates = {
            name: f"{name[:PREFIX_LENGTH].rstrip()}…{name[-SUFFIX_LENGTH:].lstrip()}"
            for name in long_names
        }
        counts = Counter(candidates.values())
        self._abbreviations = {name: text for name, text in candidates.items() if counts[text] == 1}
        # Longest first, since one name may be a prefix of another.
        alternatives = sorted(long_names, key=lambda name: (-len(name), name))
        self._name_pattern = re.compile("|".join(map(re.escape, alternatives)) or "(?!)")
        self.used_abbreviations: dict[str, str] = {}

    def abbreviate_names(self, text: str) -> str:
        return self._name_pattern.sub(self._replace_match, replace_nonprintable_characters(text))

    def _replace_match(self, match: re.Match[str]) -> str:
        if (abbreviation := self._abbreviations.get(match[0])) is None:
            return match[0]
        self.used_abbreviations[abbreviation] = match[0]
        return abbreviation
