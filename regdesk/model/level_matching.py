"""Matching of the cells of new rows to a category's levels, each cell by its own text."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from regdesk.common.formatting import format_list
from regdesk.common.progress import iterate_cancellable
from regdesk.config.read_options import ReadOptions
from regdesk.model.cell_arrays import remove_formula_guard, stores_numbers
from regdesk.model.input_cleaning import InputColumn, is_missing_label
from regdesk.model.row_flags import RowFlag
from regdesk.readers import Cells, convert_cells
from regdesk.table.level_aliases import build_level_aliases, group_levels_by_number
from regdesk.table.levels import normalize_level


class MatchedLevels(NamedTuple):
    values: pd.Categorical  # a level, or else the cell's own text
    level_by_alias: dict[str, str]  # the texts that matched a level only by their value
    flags: list[RowFlag]


class LevelMatcher:
    """Matches by exact text, then by normalized text, then by value. It is thread-safe."""

    def __init__(self, column: InputColumn, options: ReadOptions) -> None:
        self._name, self._options = column.name, options
        levels = column.schema.levels
        self._levels = frozenset(levels)
        self._levels_by_key = {normalize_level(level): level for level in levels}
        self._missing_keys = {normalize_level(marker).lower() for marker in column.missing_markers}
        self._aliases = build_level_aliases(levels)
        self._equal_levels_by_level = {
            self._levels_by_key[key]: [self._levels_by_key[other_key] for other_key in keys]
            for keys in group_levels_by_number(levels).values()
            if len(keys) > 1
            for key in keys
        }

    def match_cells(self, cells: Cells) -> MatchedLevels:
        categorical = convert_cells(cells, "category", self._options).values
        texts = categorical.categories.tolist()
        other_texts = [text for text in texts if text not in self._levels]
        level_by_alias = self._match_formatted_numbers(other_texts)
        label_by_text: dict[str, str | None] = dict(level_by_alias)
        for text in iterate_cancellable(other_texts):
            if text in label_by_text:
                continue
            key = normalize_level(text)
            if key not in self._levels_by_key:
                key = normalize_level(remove_formula_guard(text))
            if key in self._levels_by_key:
                label_by_text[text] = self._levels_by_key[key]
            elif key.lower() in self._missing_keys or is_missing_label(text):
                label_by_text[text] = None
            elif level := self._levels_by_key.get(self._aliases.resolve_key(key)):
                label_by_text[text] = level_by_alias[text] = level
            else:
                label_by_text[text] = remove_formula_guard(text)
        if other_texts:
            labels = np.array([label_by_text.get(text, text) for text in texts], object)
            label_codes, distinct_labels = pd.factorize(labels)
            codes = np.append(label_codes, -1)[categorical.codes]
            categorical = pd.Categorical.from_codes(codes, pd.Index(distinct_labels, dtype="str"))
        flags = self._flag_ambiguous_numbers(categorical) if stores_numbers(cells) else []
        return MatchedLevels(categorical, level_by_alias, flags)

    def _match_formatted_numbers(self, texts: list[str]) -> dict[str, str]:
        """Match texts such as 2,5 and 1,000, which training stores as the levels 2.5 and 1000."""
        if not (texts and self._levels and self._aliases.is_numeric):
            return {}
        numbers = convert_cells(pa.array(texts), "number", self._options)
        keys = map(self._aliases.keys_by_number.get, numbers.values.tolist())
        return {
            text: self._levels_by_key[key]
            for text, key, unit in zip(texts, keys, numbers.units, strict=True)
            if key and not unit
        }

    def _flag_ambiguous_numbers(self, values: pd.Categorical) -> list[RowFlag]:
        """Flag stored numbers whose spelling is lost, as 1.10 is after `pandas.read_csv`."""
        return [
            RowFlag(
                self._name,
                f"stored as a number, which fits the levels {format_list(equal_levels)}",
                np.asarray(values == level),
            )
            for level in values.categories.tolist()
            if (equal_levels := self._equal_levels_by_level.get(level))
        ]
