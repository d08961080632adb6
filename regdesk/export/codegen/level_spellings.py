"""The spellings of a level, enumerated for languages that cannot normalize text themselves."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import product

from regdesk.common.progress import iterate_cancellable
from regdesk.expressions.graph_nodes import InputValue, Lookup
from regdesk.expressions.level_products import split_level_factors
from regdesk.expressions.nodes import CategoryIndicator, LevelKey
from regdesk.model.input_cleaning import InputColumn
from regdesk.table.level_aliases import LevelAliases, build_level_aliases
from regdesk.table.levels import GENOTYPE_PATTERN, normalize_level

BOOLEAN_SYNONYMS = frozendict(
    {word: normalize_level(word) for word in ("y", "yes", "true", "n", "no", "false")}
)


def build_input_aliases(column: InputColumn) -> LevelAliases:
    """A cell may match a level by its value, as 1 matches 01. A formula's text never does."""
    aliases = build_level_aliases(column.schema.levels)
    return aliases if column.aliases else aliases._replace(keys_by_number=frozendict())


def format_case_encoding(text: str, words: Sequence[str], replace_template: str) -> str:
    """Return the expression that spells `text` so that its case survives: Aa becomes ^aa.

    `text` is one of `words` in some case. `replace_template` replaces {1} with {2} in {0}.
    With a final ^, the result is among the `list_level_spellings` of that level only.
    """
    for letter in sorted(set("".join(words))):
        text = replace_template.format(text, letter.upper(), f"^{letter}")
    return text


def list_level_spellings(levels: Iterable[str]) -> list[str]:
    """Return the texts that match `levels` once letter case and extra spaces are ignored."""
    spellings = []
    for level in levels:
        key = normalize_level(level)
        spellings += [" ".join(level.split()), key]
        spellings += [word for word, word_key in BOOLEAN_SYNONYMS.items() if word_key == key]
        if GENOTYPE_PATTERN.fullmatch(key):
            spellings.append(re.sub("[A-Z]", lambda match: f"^{match[0].lower()}", key) + "^")
        if re.fullmatch(r"-?\d+", key):
            spellings.append(f"{key}.0")
    return list(dict.fromkeys(spellings))


def spell_lookup_rows(
    lookup: Lookup, list_spellings: Callable[[list[str]], Iterable[str]]
) -> dict[tuple[LevelKey, ...], tuple[float, ...]]:
    """Return `lookup.weights_by_key`, with a row for each of `list_spellings` of each level."""
    levels_by_key = defaultdict[tuple[str, str], dict[str, None]](dict)
    for term in lookup.terms:
        assert not isinstance(term.operand, InputValue)
        for node in split_level_factors(term.operand).indicators:
            for level in node.levels if isinstance(node, CategoryIndicator) else ():
                levels_by_key[node.column_name, normalize_level(level)][level] = None
    spellings = {key: list(list_spellings([*levels])) for key, levels in levels_by_key.items()}
    rows: dict[tuple[LevelKey, ...], tuple[float, ...]] = {}
    for key, weights in iterate_cancellable(lookup.weights_by_key.items()):
        choices: list[Sequence[LevelKey]] = [
            spellings[name, level] if isinstance(level, str) else [level]
            for name, level in zip(lookup.column_names, key, strict=True)
        ]
        for spelled_key in product(*choices):
            rows.setdefault(spelled_key, weights)
    return rows
