"""Turns an edit of a category's displayed levels into changes of the config."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from regdesk.analysis.column_groups import ColumnGroups
from regdesk.config.fit_config import FitConfig

type ConfigChanges = dict[str, Any]

MAX_JOINED_LABEL_COUNT = 3
MAX_COMPLETE_ORDER_COUNT = 12


def set_column_options(config: FitConfig, column_name: str, **values: Any) -> ConfigChanges:
    """Return changes that set the column's entry in each mapping field. None removes the entry."""
    changes = {}
    for field_name, value in values.items():
        entries = {**getattr(config, field_name), column_name: value}
        changes[field_name] = {name: entry for name, entry in entries.items() if entry is not None}
    return changes


def relabel_levels(
    config: FitConfig,
    column_name: str,
    merges: Mapping[str, tuple[str, ...]],
    new_labels: Mapping[str, tuple[str, ...]],
) -> ConfigChanges:
    """Set `merges`, and replace each key of `new_labels` in the order and the reference."""
    order = dict.fromkeys(
        new_label
        for label in config.level_order.get(column_name, ())
        for new_label in new_labels.get(label, (label,))
    )
    reference = config.reference_levels.get(column_name)
    if reference is not None and reference in new_labels:
        reference = new_labels[reference][0]
    return set_column_options(
        config,
        column_name,
        merge_levels=merges or None,
        level_order=tuple(order) or None,
        reference_levels=reference,
    )


@dataclass(frozen=True)
class LevelEditor:
    """Its methods take indices into `groups`, which are the column's levels under `config`."""

    config: FitConfig
    column_name: str
    groups: ColumnGroups

    @property
    def merges(self) -> Mapping[str, tuple[str, ...]]:
        return self.config.merge_levels.get(self.column_name, {})

    @property
    def reference_label(self) -> str | None:
        return self.config.reference_levels.get(self.column_name)

    def suggest_label(self, group_indices: Sequence[int]) -> str:
        """Return a label for the merged groups that no other group has."""
        labels = [self.groups.labels[index] for index in group_indices]
        if len(labels) > MAX_JOINED_LABEL_COUNT:
            labels = [labels[0], f"{len(labels) - 1:,} more"]
        label = " + ".join(labels)
        while label in self.groups.labels:
            label += "′"
        return label

    def merge_groups(self, group_indices: Sequence[int], label: str) -> ConfigChanges:
        """Merge the groups, with any that is already named `label`. One group is just renamed."""
        labels, member_levels = self.groups.labels, self.groups.member_levels
        indices = {*group_indices}
        if label in labels[: len(member_levels)]:
            indices.add(labels.index(label))
        levels = tuple(level for index in sorted(indices) for level in member_levels[index])
        merges = self._remove_from_merges(set(levels))
        if levels != (label,):
            merges[label] = (*merges.get(label, ()), *levels)
        new_labels = {labels[index]: (label,) for index in indices}
        return relabel_levels(self.config, self.column_name, merges, new_labels)

    def split_groups(self, group_indices: Sequence[int]) -> ConfigChanges:
        """Undo the merging or renaming of the groups."""
        labels, member_levels = self.groups.labels, self.groups.member_levels
        new_labels = {
            labels[index]: member_levels[index]
            for index in group_indices
            if labels[index] in self.merges
        }
        merges = {label: levels for label, levels in self.merges.items() if label not in new_labels}
        return relabel_levels(self.config, self.column_name, merges, new_labels)

    def order_groups(self, group_indices: Sequence[int]) -> ConfigChanges:
        """List the labels only as far as needed: the others follow in their default order."""
        listed_labels = set(self.config.level_order.get(self.column_name, ()))
        labels = tuple(self.groups.labels[index] for index in group_indices)
        count = len(labels) - 1
        while (
            count
            and group_indices[count - 1] < group_indices[count]
            and listed_labels.isdisjoint(labels[count - 1 : count + 1])
        ):
            count -= 1
        # Short lists stay complete, since they read better in the recipe.
        labels = labels if len(labels) <= MAX_COMPLETE_ORDER_COUNT else labels[:count]
        return set_column_options(self.config, self.column_name, level_order=labels)

    def toggle_reference(self, group_index: int) -> ConfigChanges:
        label = self.groups.labels[group_index]
        reference = None if label == self.reference_label else label
        return set_column_options(self.config, self.column_name, reference_levels=reference)

    def _remove_from_merges(self, removed_levels: set[str]) -> dict[str, tuple[str, ...]]:
        remaining_levels = {
            label: tuple(level for level in levels if level not in removed_levels)
            for label, levels in self.merges.items()
        }
        return {label: levels for label, levels in remaining_levels.items() if levels}
