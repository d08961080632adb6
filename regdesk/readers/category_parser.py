"""Parsing of category and free-text columns, which merges the spellings of each level."""

from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from regdesk.common.formatting import format_list
from regdesk.common.progress import iterate_cancellable, report_progress
from regdesk.readers.missing_markers import MISSING_MARKERS, find_missing_markers
from regdesk.readers.parsed_column import ColumnMessage, ParsedColumn
from regdesk.table.levels import clean_level, normalize_level

_MAX_UNIQUE_LEVEL_COUNT = 12  # this many values form a category even if none repeats
_MAX_DISTINCT_FRACTION = 0.7
_MAX_UNSAMPLED_ROW_COUNT = 100_000
_CONTEXT_SAMPLE_SIZE = 1000


def is_free_text(texts: pa.Array) -> bool:
    """Return whether most of `texts` are distinct, as identifiers and comments are."""
    if len(texts) > _MAX_UNSAMPLED_ROW_COUNT:  # repeats would show in a random tenth of the rows
        sample = texts.filter(np.random.default_rng(0).random(len(texts)) < 0.1)
        if len(pc.unique(pc.utf8_lower(sample))) > 0.999 * len(sample):
            return True
    keys = pc.utf8_lower(texts.filter(pc.not_equal(texts, "")))
    report_progress()
    return len(pc.unique(keys)) > max(_MAX_UNIQUE_LEVEL_COUNT, _MAX_DISTINCT_FRACTION * len(keys))


def parse_free_text(texts: pa.Array) -> ParsedColumn:
    marker_keys = pa.array([*map(str.lower, MISSING_MARKERS), "–", "—"], texts.type)
    candidates = pc.unique(texts.filter(pc.is_in(pc.utf8_lower(texts), marker_keys)))
    labels = candidates.to_pylist() + texts[:_CONTEXT_SAMPLE_SIZE].to_pylist()
    is_missing = pc.is_in(texts, pa.array(find_missing_markers(labels), texts.type))
    texts = pc.if_else(is_missing, None, texts) if is_missing.true_count else texts
    return ParsedColumn(pd.Series(texts, dtype="str"))


def parse_categories(texts: pa.Array) -> ParsedColumn:
    """Return the categorical values. Each level is named by its most frequent spelling."""
    encoded = texts.dictionary_encode()
    text_codes = encoded.indices.to_numpy()
    labels = [clean_level(text) for text in iterate_cancellable(encoded.dictionary.to_pylist())]
    label_counts: Counter[str] = Counter()
    for label, count in iterate_cancellable(zip(labels, np.bincount(text_codes), strict=True)):
        label_counts[label] += int(count)
    for label in find_missing_markers(label_counts):
        del label_counts[label]

    level_by_key: dict[str, str] = {}
    level_by_label = {
        label: level_by_key.setdefault(normalize_level(label), label)
        for label, _ in iterate_cancellable(label_counts.most_common())
    }
    levels = pa.array(level_by_key.values(), pa.large_string()).sort()
    text_levels = pa.array(map(level_by_label.get, labels), levels.type)
    level_codes = pc.index_in(text_levels, levels).fill_null(-1).to_numpy()
    values = pd.Categorical.from_codes(level_codes[text_codes], pd.Index(levels, dtype="str"))
    variants = {label: level for label, level in level_by_label.items() if label != level}
    if not variants:
        return ParsedColumn(values)
    merges = format_list((f"“{label}” as “{level}”" for label, level in variants.items()), 3)
    message = ColumnMessage("spellings_merged", f"counted {merges}", {"level_by_variant": variants})
    return ParsedColumn(values, messages=(message,))
