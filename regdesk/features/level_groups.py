"""Merges, pools and orders the levels of a category into the groups that each have a term."""

from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Mapping

from regdesk.common.errors import UserError, build_not_found_error
from regdesk.config.recipe_options import EncodingOptions
from regdesk.features.input_encoding import (
    MAX_UNPOOLED_LEVEL_COUNT,
    MIN_LEVEL_ROW_COUNT,
    LevelGroup,
)
from regdesk.table.levels import normalize_level
from regdesk.table.table_view import TableView

POOLED_LABEL = "(other)"
MISSING_LABEL = "(missing)"


def group_levels(
    level_counts: Mapping[str, int], column_name: str, config: EncodingOptions
) -> list[LevelGroup]:
    """Return the groups that have rows, in display order. `level_counts` is rows by level.

    A merged group is never pooled, and keeps its listed levels that have no rows.
    """
    groups = _merge_levels(level_counts, column_name, config)
    requested_count = get_min_level_count(column_name, config)
    min_row_count = requested_count or MIN_LEVEL_ROW_COUNT
    merged_labels = config.merge_levels.get(column_name, frozendict())
    is_rare = [
        group.row_count < min_row_count and group.label not in merged_labels for group in groups
    ]
    is_automatic = len(groups) > MAX_UNPOOLED_LEVEL_COUNT and sum(is_rare) > 1
    if any(is_rare) and (requested_count or is_automatic):
        rare_groups = [group for group, flag in zip(groups, is_rare, strict=True) if flag]
        pooled_group = LevelGroup(
            make_unique_label(POOLED_LABEL, {group.label for group in groups}),
            tuple(group.label for group in rare_groups),
            sum(group.row_count for group in rare_groups),
            is_pooled=True,
        )
        groups = [group for group, flag in zip(groups, is_rare, strict=True) if not flag]
        groups.append(pooled_group)
    if order := config.level_order.get(column_name):
        ranks = {normalize_level(label): rank for rank, label in reversed(list(enumerate(order)))}
        groups.sort(key=lambda group: ranks.get(normalize_level(group.label), len(order)))
    return groups


def get_min_level_count(column_name: str, config: EncodingOptions) -> int | None:
    return config.min_level_counts.get(column_name, config.min_level_count)


def find_group_label(groups: Iterable[LevelGroup], name: str) -> str | None:
    """Return the label of the group that is called `name`, or else that holds that level."""
    key, labels_by_key = normalize_level(name), dict[str, str]()
    for group in groups:
        if normalize_level(group.label) == key:
            return group.label
        labels_by_key |= dict.fromkeys(map(normalize_level, group.levels), group.label)
    return labels_by_key.get(key)


def list_unknown_levels(
    levels: Collection[str], column_name: str, config: EncodingOptions
) -> list[str]:
    """Return the levels that `config` cites for a column whose table holds only `levels`."""
    merges = config.merge_levels.get(column_name, frozendict())
    merged_levels = [level for members in merges.values() for level in members]
    labels = list(config.level_order.get(column_name, ()))
    if column_name in config.reference_levels:
        labels.append(config.reference_levels[column_name])
    if not (merged_levels or labels):
        return []
    level_keys = set(map(normalize_level, levels))
    label_keys = level_keys.union(map(normalize_level, (*merges, POOLED_LABEL, MISSING_LABEL)))
    unknown_levels = [level for level in merged_levels if normalize_level(level) not in level_keys]
    return unknown_levels + [label for label in labels if normalize_level(label) not in label_keys]


def validate_level_names(table_view: TableView, config: EncodingOptions) -> None:
    for name in (*config.merge_levels, *config.level_order, *config.reference_levels):
        levels = table_view.get_category_codes(name).levels
        for level in list_unknown_levels(levels, name, config):
            raise build_not_found_error(f"level of “{name}”", level, levels)


def make_unique_label(label: str, existing_labels: Container[str]) -> str:
    while label in existing_labels:
        label = f"({label})"
    return label


def _merge_levels(
    level_counts: Mapping[str, int], column_name: str, config: EncodingOptions
) -> list[LevelGroup]:
    if not (merges := config.merge_levels.get(column_name)):
        return [LevelGroup(level, (level,), n) for level, n in level_counts.items() if n]
    labels_by_key: dict[str, str] = {}
    for label, levels in merges.items():
        for level in levels:
            if (other_label := labels_by_key.setdefault(normalize_level(level), label)) != label:
                raise UserError(
                    f"The level “{level}” of “{column_name}” is merged into both "
                    f"“{other_label}” and “{label}”.",
                    code="level_merged_twice",
                    column_name=column_name,
                    level=level,
                )
    for label in merges:  # a group with the name of a level that is not listed includes it
        labels_by_key.setdefault(normalize_level(label), label)
    groups = defaultdict[str, LevelGroup](lambda: LevelGroup("", (), 0))
    for level, row_count in level_counts.items():
        label = labels_by_key.get(normalize_level(level), level)
        group = groups[label]
        groups[label] = LevelGroup(label, (*group.levels, level), group.row_count + row_count)
    return sorted(
        (group for group in groups.values() if group.row_count), key=lambda group: group.label
    )
