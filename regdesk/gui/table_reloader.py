"""Reloads the open table with other options, or after its file has changed."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import msgspec

from regdesk.common.errors import UserError
from regdesk.common.formatting import format_list
from regdesk.common.notices import OptionChange
from regdesk.config.column_remapping import remap_columns, replace_target
from regdesk.config.fit_config import FitConfig
from regdesk.config.read_options import ColumnType, ReadOptions
from regdesk.gui.option_labels import OPTION_LABELS
from regdesk.gui.prepare.formula_columns import build_duplicate_name_error
from regdesk.gui.session import Session
from regdesk.gui.worker_tasks import LoadedTable, reload_table, rename_loaded_column

RELOAD_UNDO_TEXT = "Reload"


class TableReloader:
    """Each operation is one undo step, and remaps the configs to the new table's columns."""

    def __init__(self, session: Session) -> None:
        assert session.state.loaded_table
        self.session = session
        self.loaded_table = session.state.loaded_table

    def reload_source(self) -> None:
        self.reload_with_options(RELOAD_UNDO_TEXT, self.loaded_table.requested_options)

    def set_column_type(self, column_name: str, column_type: ColumnType) -> None:
        options = self.loaded_table.requested_options
        original_name = self.loaded_table.table.original_names.get(column_name, column_name)
        column_types = options.kinds | {original_name: column_type}
        self.reload_with_options(
            "Column type", msgspec.structs.replace(options, kinds=column_types)
        )

    def apply_option_change(self, change: OptionChange) -> None:
        options = msgspec.structs.replace(self.loaded_table.requested_options, **change.options)
        self.reload_with_options(change.label, options)

    def rename_column(self, old_name: str, new_name: str) -> None:
        try:
            if new_name in self.session.editable_config.added_column_names:
                raise build_duplicate_name_error(new_name)
            new_table = rename_loaded_column(self.loaded_table, old_name, new_name)
            self._replace_table("Rename", new_table, {old_name: new_name})
        except UserError as error:
            self.session.post_message(error.format_message(OPTION_LABELS))

    def reload_with_options(self, undo_text: str, options: ReadOptions) -> None:
        self.session.read_runner.submit_task(
            partial(reload_table, self.loaded_table, options),
            lambda new_table: self._replace_table(undo_text, new_table, {}),
            self.session.post_message,
        )

    def _replace_table(
        self, undo_text: str, new_table: LoadedTable, new_names: Mapping[str, str]
    ) -> None:
        """Make `new_table` current. `new_names` maps old column names to new ones."""
        config, old_table = self.session.state.config, self.loaded_table
        is_file_changed = old_table.table.checksum != new_table.table.checksum
        is_row_count_changed = len(old_table.table.frame) != len(new_table.table.frame)
        are_rows_changed = is_file_changed or is_row_count_changed

        old_names = {new_names.get(name, name) for name in old_table.column_types}
        added_names = [name for name in new_table.column_types if name not in old_names]

        def remap_config(old_config: FitConfig) -> FitConfig | None:
            if added_names:  # by default they would become inputs
                input_names = tuple(self.session.list_input_names(old_config))
                old_config = old_config.replace_fields(features=input_names)
            if are_rows_changed:  # the row numbers no longer identify the same rows
                old_config = old_config.replace_fields(excluded=())
            return remap_columns(old_config, new_names, new_table.column_types)

        self.session.edit_state(
            undo_text,
            loaded_table=new_table,
            # Without its target, a config still holds the recipe.
            config=config and (remap_config(config) or remap_config(replace_target(config, ""))),
            pinned_models=tuple(
                replace(pin, config=remap_config(pin.config) or pin.config)
                for pin in self.session.state.pinned_models
            ),
        )

        removed_names = [
            name
            for name in old_table.column_types
            if new_names.get(name, name) not in new_table.column_types
        ]
        warnings = []
        if config and removed_names:
            warnings.append(f"No longer in the table: {format_list(removed_names)}.")
        new_config = self.session.config
        if new_config and added_names:
            warnings.append(f"New in the table, and not used: {format_list(added_names)}.")
        if is_file_changed and undo_text != RELOAD_UNDO_TEXT:
            warnings.append("The file has changed on disk, and its new content is now in use.")
        if config and config.excluded and are_rows_changed:
            warnings.append("The rows have changed, so none is excluded any more.")
        if warnings:
            self.session.post_message(" ".join(warnings))
        default_names = set(new_table.list_default_inputs(new_config))
        usable_names = [name for name in added_names if name in default_names]
        if new_config and usable_names:
            features = (*(new_config.features or ()), *usable_names)
            self.session.option_change_offered.emit(
                OptionChange("Add to the inputs", frozendict(features=features, step=None))
            )
