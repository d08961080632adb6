"""Spellings that identify a level by its value: 1 for 01 or TRUE, and 00501 for 501.

Spreadsheets and databases rewrite such cells. Scoring and every code export apply these aliases
to a cell that matches no level by its text.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from regdesk.table.levels import GENOTYPE_PATTERN, normalize_level

PLAIN_NUMBER_PATTERN = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)")
BOOLEAN_NUMBERS = frozendict(yes=1.0, no=0.0)  # by normalized level
MAX_EXACT_DIGIT_COUNT = 15  # longer codes may differ in digits that a float drops


class LevelAliases(NamedTuple):
    """The aliases of one category. Every level is given by its normalized key.

    Attributes:
        keys_by_number: The level that has each value. A value that several share is omitted.
        keys_by_word: The levels for yes and no, if the category has only 1 and 0, and for the
            lower case of a level such as AA, if no other level differs from it only by case.
        case_sensitive_words: The lower case of levels that differ only by case, as AA and Aa do.
        is_numeric: Whether all levels are numbers. Otherwise a fraction's trailing zero is
            significant: beside `beta`, the version 1.10 is not 1.1.
    """

    keys_by_number: Mapping[float, str]
    keys_by_word: Mapping[str, str]
    case_sensitive_words: tuple[str, ...]
    is_numeric: bool

    @property
    def keys_by_boolean(self) -> dict[str, str]:
        return {word: key for word, key in self.keys_by_word.items() if word in BOOLEAN_NUMBERS}

    def resolve_key(self, key: str) -> str:
        """Return the key of the only level that `key` is an alias of, or else `key`."""
        if PLAIN_NUMBER_PATTERN.fullmatch(key):
            number = float(key)
            if self.is_numeric or number.is_integer() or not key.endswith("0"):
                return self.keys_by_number.get(number, key)
        return self.keys_by_word.get(key.lower(), key)


@lru_cache
def build_level_aliases(levels: tuple[str, ...]) -> LevelAliases:
    keys = dict.fromkeys(map(normalize_level, levels)).keys()
    is_numeric = all(map(PLAIN_NUMBER_PATTERN.fullmatch, keys))
    keys_by_number = {
        number: matching_keys[0]
        for number, matching_keys in group_levels_by_number(levels).items()
        if len(matching_keys) == 1
    }
    genotypes = list(filter(GENOTYPE_PATTERN.fullmatch, keys))
    word_counts = Counter(map(str.lower, genotypes))
    keys_by_word = {key.lower(): key for key in genotypes if word_counts[key.lower()] == 1}
    if keys <= {"0", "1"}:
        keys_by_word = {
            word: keys_by_number[number]
            for word, number in BOOLEAN_NUMBERS.items()
            if number in keys_by_number
        }
    return LevelAliases(
        frozendict(keys_by_number),
        frozendict(keys_by_word),
        tuple(word for word, count in word_counts.items() if count > 1),
        is_numeric,
    )


def group_levels_by_number(levels: tuple[str, ...]) -> dict[float, list[str]]:
    """Return the keys of the `levels` that have each numeric value."""
    keys = dict.fromkeys(map(normalize_level, levels)).keys()
    # N beside S, E and W is not a boolean.
    has_booleans = keys >= BOOLEAN_NUMBERS.keys() or keys <= BOOLEAN_NUMBERS.keys()
    groups = defaultdict(list)
    for key in keys:
        if has_booleans and key in BOOLEAN_NUMBERS:
            groups[BOOLEAN_NUMBERS[key]].append(key)
        elif PLAIN_NUMBER_PATTERN.fullmatch(key):
            digit_count = len(key.replace(".", "").lstrip("-+0"))
            if digit_count <= MAX_EXACT_DIGIT_COUNT:
                groups[float(key)].append(key)
    return dict(groups)
