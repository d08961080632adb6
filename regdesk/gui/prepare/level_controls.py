"""Controls that merge, rename, pool and order a category's levels, and choose the reference."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QKeySequence

from regdesk.analysis.column_profile import ColumnProfile
from regdesk.gui.prepare.group_table_model import LABEL_COLUMN
from regdesk.gui.prepare.group_table_view import DropTarget, GroupTableView
from regdesk.gui.prepare.level_edits import ConfigChanges, LevelEditor
from regdesk.gui.prepare.step_controls import StepControls
from regdesk.gui.session import Session
from regdesk.gui.widgets import CountEdit, create_button, create_label
from regdesk.table.levels import clean_level


class LevelControls(StepControls):
    """Acts on the selection of `table_view`, whose context menu it also provides."""

    def __init__(self, session: Session, table_view: GroupTableView) -> None:
        super().__init__(session)
        self.table_view, self.table_model = table_view, table_view.table_model
        self._edited_labels: list[str] = []  # selected again when the next profile arrives
        self.merge_action = self._add_action("Merge", "Ctrl+M", self._merge_selection)
        self.rename_action = self._add_action("Rename", "", table_view.edit_current_row)
        self.split_action = self._add_action("Split", "Ctrl+Shift+M", self._split_selection)
        self.reference_action = self._add_action("Reference", "", self._toggle_reference)
        self.move_actions = [
            self._add_action("Move up", "Alt+Up", partial(self._move_selection, -1)),
            self._add_action("Move down", "Alt+Down", partial(self._move_selection, 1)),
        ]
        self.keep_order_action = self._add_action(
            "Keep this order", "", lambda: self._set_order(self._displayed_groups, [])
        )
        self._buttons = {
            action: create_button(action.text(), description, action.trigger)
            for action, description in {
                self.merge_action: "Give the selected levels one term. Or drag them onto a level.",
                self.rename_action: "Rename the selected level. (F2)",
                self.split_action: "Restore the levels that were merged or renamed.",
                self.reference_action: "Measure the other levels against the selected one.",
            }.items()
        }
        self._buttons[self.reference_action].setCheckable(True)
        self.pool_edit = CountEdit("Pool under", "Levels with fewer rows share one term, (other).")
        self.set_contents(
            "Levels",
            *self._buttons.values(),
            None,
            create_label("Pool under", "muted"),
            self.pool_edit,
            create_label("rows", "muted"),
        )
        self.pool_edit.count_edited.connect(
            lambda count: self.edit_column_options("Pool levels", min_level_counts=count)
        )
        self.pool_edit.input_rejected.connect(session.post_message)
        table_view.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        table_view.selectionModel().selectionChanged.connect(self._update_actions)
        table_view.selection_dropped.connect(self._drop_selection)
        self.table_model.label_edited.connect(self._rename_group)
        self.table_model.modelReset.connect(self._update_actions)

    def is_applicable(self, profile: ColumnProfile) -> bool:
        return profile.has_levels

    def set_profile(self, profile: ColumnProfile | None) -> None:
        is_new_profile = profile is not self.profile
        super().set_profile(profile)
        editor = self._editor
        self.table_model.is_editable = editor is not None
        self.table_model.reference_label = editor.reference_label if editor else None
        if editor and is_new_profile:
            self._select_edited_levels(editor.groups.labels)
        self._update_actions()

    def load_values(self, profile: ColumnProfile) -> None:
        config = self.session.editable_config
        self.pool_edit.set_count(config.min_level_counts.get(profile.name))
        self.pool_edit.setPlaceholderText(str(config.min_level_count or "auto"))

    def _select_edited_levels(self, labels: Sequence[str]) -> None:
        edited_labels, self._edited_labels = self._edited_labels, []
        if edited_labels and edited_labels[0] in labels:
            row_index = self.table_model.group_order.tolist().index(labels.index(edited_labels[0]))
            self.table_view.select_rows(row_index, min(len(edited_labels), len(labels) - row_index))

    @property
    def _editor(self) -> LevelEditor | None:
        if (profile := self.profile) is None:
            return None
        return LevelEditor(self.session.editable_config, profile.name, profile.groups)

    @property
    def _selected_groups(self) -> list[int]:
        return self.table_model.group_order[self.table_view.selected_level_rows].tolist()

    @property
    def _displayed_groups(self) -> list[int]:
        return self.table_model.group_order[: self.table_model.level_count].tolist()

    def _add_action(self, text: str, shortcut: str, callback: Callable[[], None]) -> QAction:
        action = QAction(text, self, shortcut=QKeySequence(shortcut))
        action.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
        action.triggered.connect(lambda: callback())
        self.table_view.addAction(action)
        return action

    def _update_actions(self) -> None:
        editor = self._editor
        labels = [editor.groups.labels[index] for index in self._selected_groups] if editor else []
        self.merge_action.setEnabled(len(labels) > 1)
        self.split_action.setEnabled(bool(editor and editor.merges.keys() & labels))
        for action in (self.rename_action, self.reference_action):
            action.setEnabled(len(labels) == 1)
        for action in self.move_actions:
            action.setEnabled(bool(labels))
        is_sorted_by_header = (np.diff(self.table_model.group_order) < 0).any()
        self.keep_order_action.setEnabled(bool(editor and is_sorted_by_header))
        for action, button in self._buttons.items():
            button.setEnabled(action.isEnabled())
        is_reference = editor is not None and labels == [editor.reference_label]
        self._buttons[self.reference_action].setChecked(is_reference)

    def _apply_changes(self, undo_text: str, changes: ConfigChanges, labels: list[str]) -> None:
        self._edited_labels = labels
        self.session.edit_config(undo_text, step=None, **changes)
        self.table_view.setFocus()

    def _merge_selection(self, *target_groups: int) -> None:
        groups = list(dict.fromkeys([*target_groups, *self._selected_groups]))
        if (editor := self._editor) and len(groups) > 1:
            label = editor.suggest_label(groups)
            self._apply_changes("Merge levels", editor.merge_groups(groups, label), [label])

    def _rename_group(self, group_index: int, text: str) -> None:
        if (editor := self._editor) and (label := clean_level(text)):
            self._apply_changes("Rename level", editor.merge_groups([group_index], label), [label])

    def _split_selection(self) -> None:
        if editor := self._editor:
            self._apply_changes("Split levels", editor.split_groups(self._selected_groups), [])

    def _toggle_reference(self) -> None:
        if editor := self._editor:
            changes = editor.toggle_reference(self._selected_groups[0])
            self._apply_changes("Reference level", changes, [])

    def _move_selection(self, row_offset: int) -> None:
        rows = self.table_view.selected_level_rows
        row_index = rows[0] - 1 if row_offset < 0 else rows[-1] + 2
        self._drop_selection(DropTarget(max(row_index, 0), is_merge=False))

    def _drop_selection(self, target: DropTarget) -> None:
        """Merge the selection into a row, or move it within the rows as they are sorted."""
        groups, moved_groups = self._displayed_groups, self._selected_groups
        if target.is_merge:
            self._merge_selection(groups[target.row_index])
            return
        moved_set = set(moved_groups)
        before = [group for group in groups[: target.row_index] if group not in moved_set]
        after = [group for group in groups[target.row_index :] if group not in moved_set]
        self._set_order([*before, *moved_groups, *after], moved_groups)

    def _set_order(self, groups: list[int], selected_groups: list[int]) -> None:
        if (editor := self._editor) and groups != sorted(groups):
            labels = [editor.groups.labels[index] for index in selected_groups]
            self.table_model.sort_column = LABEL_COLUMN  # the next profile has this order
            self._apply_changes("Order levels", editor.order_groups(groups), labels)
