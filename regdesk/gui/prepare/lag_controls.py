"""Controls for a column's lags and rolling means, and for the forecast that they serve."""

import re
from typing import Any

from PySide6.QtWidgets import QLabel, QLineEdit, QWidget

from regdesk.common.errors import InvalidOptionError, UserError
from regdesk.config.column_remapping import remap_columns
from regdesk.features.forecast_setup import list_time_candidates
from regdesk.gui.option_labels import OPTION_LABELS
from regdesk.gui.prepare.step_controls import STEP_LABEL_WIDTH_PIXELS
from regdesk.gui.session import Session
from regdesk.gui.widgets import (
    CompactComboBox,
    create_hbox,
    create_label,
    create_short_edit,
    create_vbox,
    set_help_text,
)
from regdesk.pipeline.fold_assignment import DEFAULT_FOLD_COUNT

NO_COLUMN_LABEL = "(none)"
HORIZON_WIDTH_PIXELS = 44


class LagControls(QWidget):
    """Visible for a number or category column of a table that has a time column."""

    def __init__(self, session: Session) -> None:
        super().__init__(visible=False)
        self.session = session
        self._column_name = ""
        self.lag_edit = _create_period_edit(
            "lags", "Add this column's value so many periods earlier, such as 1, 7."
        )
        self.mean_edit = _create_period_edit(
            "rolling_means", "Add this column's mean over so many of the latest known periods."
        )
        self.horizon_edit = create_short_edit(
            OPTION_LABELS["horizon"], "How many periods ahead of the last known target to forecast."
        )
        self.horizon_edit.setMaximumWidth(HORIZON_WIDTH_PIXELS)
        self.time_combo = CompactComboBox("Time column", "The column that gives each row's period.")
        self.series_combo = CompactComboBox(
            OPTION_LABELS["series_column"], "Lags stay within each of its values, such as a store."
        )
        self.mean_label = create_label(OPTION_LABELS["rolling_means"], "muted")
        lag_row = create_hbox(
            _create_row_label("Lags"), self.lag_edit, self.mean_label, self.mean_edit, spacing=6
        )
        self.forecast_row = QWidget()
        forecast_layout = create_hbox(
            _create_row_label("Forecast"),
            self.horizon_edit,
            create_label("periods ahead, by", "muted"),
            self.time_combo,
            create_label(OPTION_LABELS["series_column"], "muted"),
            self.series_combo,
            spacing=6,
        )
        for combo in (self.time_combo, self.series_combo):
            forecast_layout.setStretchFactor(combo, 1)
        self.forecast_row.setLayout(forecast_layout)
        self.setLayout(create_vbox(self.forecast_row, lag_row))

        self.lag_edit.editingFinished.connect(lambda: self._commit_edit("lags", self.lag_edit))
        self.mean_edit.editingFinished.connect(
            lambda: self._commit_edit("rolling_means", self.mean_edit)
        )
        self.horizon_edit.editingFinished.connect(
            lambda: self._commit_edit("horizon", self.horizon_edit)
        )
        self.time_combo.activated.connect(
            lambda: self._commit_combo("time_column", self.time_combo)
        )
        self.series_combo.activated.connect(
            lambda: self._commit_combo("series_column", self.series_combo)
        )

    def set_column(self, column_name: str) -> None:
        config = self.session.config
        assert config
        is_new_column, self._column_name = column_name != self._column_name, column_name
        lag_names = {column.name for column in config.lag_columns}
        column_types = {
            name: column_type
            for name, column_type in self.session.column_types.items()
            if name not in lag_names
        }
        time_column, column_type = self._get_time_column(), column_types.get(column_name)
        # A number with a name like "time" may be a duration, so it offers lags of the target only.
        has_time = config.time_column or config.is_forecast or "date" in column_types.values()
        if column_name == config.target:
            has_time = has_time or time_column or bool(list_time_candidates(column_types))
        self.setVisible(bool(has_time) and column_type in ("number", "category"))
        self.forecast_row.setVisible(config.is_forecast or column_name == config.target)
        self.mean_label.setVisible(column_type == "number")
        self.mean_edit.setVisible(column_type == "number")
        for edit, numbers in (
            (self.lag_edit, config.lags.get(column_name, ())),
            (self.mean_edit, config.rolling_means.get(column_name, ())),
            (self.horizon_edit, (config.horizon,)),
        ):
            if is_new_column or not edit.isModified():
                edit.setText(", ".join(map(str, numbers)))
        self.lag_edit.setPlaceholderText(f"such as {config.horizon}, {config.horizon * 2}")
        column_types.pop(config.target, None)
        time_names = [name for name in column_types if column_types[name] in ("date", "number")]
        series_names = [name for name in column_types if column_types[name] != "date"]
        self.time_combo.set_items([NO_COLUMN_LABEL, *time_names], time_column or NO_COLUMN_LABEL)
        self.series_combo.set_items(
            [NO_COLUMN_LABEL, *series_names], config.series_column or NO_COLUMN_LABEL
        )

    def _get_time_column(self) -> str | None:
        """Return the given time column, else the only candidate, else the detected one."""
        config = self.session.config
        assert config
        candidates = list_time_candidates(self.session.column_types)
        if config.time_column or len(candidates) == 1:
            return config.time_column or candidates[0]
        sample = self.session.get_fitted_sample(config)
        return sample.time_column if sample else None

    def _commit_edit(self, field_name: str, edit: QLineEdit) -> None:
        config = self.session.config
        if not (config and edit.isModified()):
            return
        edit.setModified(False)
        try:
            numbers = parse_period_counts(field_name, edit.text())
        except UserError as error:
            self.session.post_message(error.format_message(OPTION_LABELS))
            return
        if field_name == "horizon":
            self._apply_change(field_name, numbers[0] if numbers else 1)
        else:
            entries = getattr(config, field_name) | {self._column_name: numbers}
            self._apply_change(field_name, {name: item for name, item in entries.items() if item})

    def _commit_combo(self, field_name: str, combo: CompactComboBox) -> None:
        self._apply_change(field_name, combo.currentText() if combo.currentIndex() else None)

    def _apply_change(self, field_name: str, value: Any) -> None:
        if value == getattr(self.session.config, field_name):
            return  # it would still switch the validation to time order
        changes = {"time_column": self._get_time_column(), field_name: value}
        edit_forecast_options(self.session, OPTION_LABELS[field_name], **changes)


def edit_forecast_options(session: Session, undo_text: str, **changes: Any) -> None:
    """Apply `changes` as one undo step, which replaces any other kind of folds by time order.

    A new lag becomes an input, and a removed one loses its other options.
    """
    old_config, loaded_table = session.config, session.state.loaded_table
    assert old_config and loaded_table
    config = old_config.replace_fields(group_column=None, fold_column=None, step=None, **changes)
    if config.folds == "loo":
        config = config.replace_fields(folds=DEFAULT_FOLD_COUNT)
    if config.features is not None:
        old_names = set(old_config.added_column_names)
        new_names = [name for name in config.added_column_names if name not in old_names]
        config = config.replace_fields(features=(*config.features, *new_names))
    config = remap_columns(config, {}, loaded_table.column_types) or config
    session.edit_config(undo_text, **vars(config))


def parse_period_counts(field_name: str, text: str) -> tuple[int, ...]:
    """Return the distinct whole numbers in `text`, in ascending order."""
    items = re.findall(r"[^,;\s]+", text)
    is_single = field_name == "horizon"
    if not all(re.fullmatch(r"[0-9]{1,9}", item) for item in items) or (is_single and items[1:]):
        requirement = "a whole number" if is_single else "whole numbers, such as 1, 7"
        raise InvalidOptionError(field_name, requirement, text)
    return tuple(sorted(set(map(int, items))))


def _create_period_edit(field_name: str, description: str) -> QLineEdit:
    return set_help_text(QLineEdit(), OPTION_LABELS[field_name], description)


def _create_row_label(text: str) -> QLabel:
    label = create_label(text, "muted")
    label.setFixedWidth(STEP_LABEL_WIDTH_PIXELS)
    return label
