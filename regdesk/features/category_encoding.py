"""Encodes a category as one indicator for each group of its levels."""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from regdesk.common.formatting import format_count, format_list
from regdesk.common.notices import Notice
from regdesk.common.progress import report_progress
from regdesk.config.recipe_options import EncodingOptions
from regdesk.expressions.nodes import CategoryIndicator, MissingIndicator
from regdesk.features.input_encoding import (
    MIN_LEVEL_ROW_COUNT,
    ColumnSchema,
    EncodedInput,
    Indicator,
    LevelGroup,
    build_indicator_terms,
    compute_code_fractions,
)
from regdesk.features.level_groups import (
    MISSING_LABEL,
    POOLED_LABEL,
    find_group_label,
    get_min_level_count,
    group_levels,
    list_unknown_levels,
    make_unique_label,
)
from regdesk.table.levels import normalize_level
from regdesk.table.table_view import FloatArray, TableView


def encode_category(
    table_view: TableView, name: str, config: EncodingOptions, weights: FloatArray | None
) -> EncodedInput:
    report_progress()
    codes, levels = table_view.get_category_codes(name)
    missing_count, *counts = np.bincount(codes + 1, minlength=len(levels) + 1).tolist()
    groups = group_levels(dict(zip(levels, counts, strict=True)), name, config)
    missing_fraction, *fractions = compute_code_fractions(codes + 1, weights, len(levels) + 1)
    fractions_by_key = defaultdict[str, float](float)  # an indicator matches every spelling
    key_by_level = dict(zip(levels, map(normalize_level, levels), strict=True))
    for key, fraction in zip(key_by_level.values(), fractions, strict=True):
        fractions_by_key[key] += fraction

    def create_indicator(group: LevelGroup) -> Indicator:
        keys = {key_by_level[level] for level in group.levels}
        fraction = min(math.fsum([fractions_by_key[key] for key in keys]), 1.0)
        return Indicator(group.row_count, CategoryIndicator(name, group.levels, fraction))

    indicators = {group.label: create_indicator(group) for group in groups}
    known_levels = [level for group in groups for level in group.levels]
    if name not in config.level_order:
        known_levels.sort()
    missing_label = make_unique_label(MISSING_LABEL, {*known_levels, *indicators})
    if missing_count:
        indicators[missing_label] = Indicator(
            missing_count, MissingIndicator(name, missing_fraction)
        )
    reference_label = None
    if (reference := config.reference_levels.get(name)) is not None:
        reference_label = (
            reference if reference in indicators else find_group_label(groups, reference)
        )
    return EncodedInput(
        ColumnSchema(
            name, "category", levels=tuple(known_levels), has_missing_level=missing_count > 0
        ),
        numeric_term=None,
        level_terms=tuple(build_indicator_terms(name, name, indicators, reference_label)),
        level_groups=tuple(groups),
        notices=tuple(_generate_notices(name, levels, groups, reference_label, config)),
    )


def _generate_notices(
    name: str,
    levels: list[str],
    groups: list[LevelGroup],
    reference_label: str | None,
    config: EncodingOptions,
) -> Iterator[Notice]:
    min_row_count = get_min_level_count(name, config) or MIN_LEVEL_ROW_COUNT
    for group in groups:
        if group.is_pooled:
            yield Notice(
                f"{format_count(len(group.levels), 'rare level')} of {name} (under "
                f"{min_row_count:,} rows each) share one term, {name}={POOLED_LABEL}.",
                column_names=(name,),
                code="levels_pooled",
                details={"level_count": len(group.levels)},
            )
    unknown_levels = list_unknown_levels(levels, name, config)
    if name in config.reference_levels and reference_label is None:
        unknown_levels.append(config.reference_levels[name])
    if unknown_levels := list(dict.fromkeys(unknown_levels)):
        yield Notice(
            f"No training row of {name} is {format_list(unknown_levels)}, so merging, ordering or "
            "choosing it as the reference has no effect.",
            is_warning=True,
            column_names=(name,),
            code="unknown_levels",
            details={"levels": tuple(unknown_levels)},
        )
