"""A form whose controls display and edit fields of the `FitConfig`."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from PySide6.QtGui import QStandardItemModel
from PySide6.QtWidgets import QCheckBox, QFormLayout, QLineEdit, QWidget

from regdesk.common.errors import InvalidOptionError, UserError
from regdesk.common.formatting import format_parsable
from regdesk.config.fit_config import FitConfig
from regdesk.gui.option_labels import OPTION_LABELS
from regdesk.gui.session import Session
from regdesk.gui.widgets import (
    CompactComboBox,
    create_label,
    format_tooltip,
    parse_number_input,
    set_help_text,
)

DEFAULT_CONFIG = FitConfig(target="")
INTEGER_FIELD_NAMES = ("seed", "iterations", "min_level_count")
LABEL_WIDTH_PIXELS = 84

type OptionsGetter = Callable[[FitConfig], list[ComboOption]]
type DisabledReasonGetter = Callable[[FitConfig], str | None]  # None enables the control
type VisibilityPredicate = Callable[[FitConfig], object]


class ComboOption(NamedTuple):
    text: str
    config_changes: Mapping[str, Any]
    is_selected: bool
    disabled_reason: str | None = None


class ConfigForm(QFormLayout):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self._row_updaters: list[Callable[[FitConfig], None]] = []
        self.setContentsMargins(0, 0, 0, 0)
        self.setVerticalSpacing(5)
        self.setFieldGrowthPolicy(self.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        session.state_changed.connect(self.update_controls)
        session.result_changed.connect(self.update_controls)

    def update_controls(self) -> None:
        for update_row in self._row_updaters:
            update_row(self.session.config or DEFAULT_CONFIG)

    def add_combo(
        self,
        label: str,
        description: str,
        get_options: OptionsGetter,
        get_disabled_reason: DisabledReasonGetter | None = None,
        is_visible: VisibilityPredicate | None = None,
    ) -> None:
        """Add a combo box. It takes a `label`, since one option may change several fields."""
        combo = CompactComboBox(label, description)
        options: list[ComboOption] = []

        def update_combo(config: FitConfig) -> None:
            stale_indices = {index for index, item in enumerate(options) if item.disabled_reason}
            options[:] = get_options(config)
            selected_text = next((option.text for option in options if option.is_selected), "")
            combo.set_items([option.text for option in options], selected_text)
            model = combo.model()
            assert isinstance(model, QStandardItemModel)
            for index, option in enumerate(options):
                if option.disabled_reason or index in stale_indices:  # a Qt call per column is slow
                    model.item(index).setEnabled(not option.disabled_reason)
                    model.item(index).setToolTip(format_tooltip(option.disabled_reason or ""))

        def apply_option(index: int) -> None:
            if not options[index].is_selected:
                self.session.edit_config(label, **options[index].config_changes)

        combo.activated.connect(apply_option)
        self._add_row(label, combo, update_combo, get_disabled_reason, is_visible)

    def add_number_edit(
        self,
        field_name: str,
        description: str,
        placeholder: str = "",
        is_visible: VisibilityPredicate | None = None,
    ) -> None:
        """Add a line edit. `placeholder` is displayed while the field is None."""
        label = OPTION_LABELS[field_name]
        edit = set_help_text(QLineEdit(placeholderText=placeholder), label, description)

        def update_edit(config: FitConfig) -> None:
            if not edit.isModified():
                value = getattr(config, field_name)
                edit.setText("" if value is None else format_parsable(value))

        def commit_edit() -> None:
            if not edit.isModified():
                return
            edit.setModified(False)
            try:
                value = parse_field_value(field_name, edit.text())
                self.session.edit_config(label, **{field_name: value})
            except UserError as error:
                self.session.post_message(error.format_message(OPTION_LABELS))
            self.update_controls()

        edit.editingFinished.connect(commit_edit)
        self._add_row(label, edit, update_edit, is_visible=is_visible)

    def add_checkbox(
        self,
        field_name: str,
        description: str,
        get_disabled_reason: DisabledReasonGetter | None = None,
        is_visible: VisibilityPredicate | None = None,
    ) -> None:
        label = OPTION_LABELS[field_name]
        checkbox = set_help_text(QCheckBox(label), label, description)

        def update_checkbox(config: FitConfig) -> None:
            checkbox.setChecked(bool(getattr(config, field_name)))

        checkbox.clicked.connect(
            lambda is_checked: self.session.edit_config(label, **{field_name: is_checked})
        )
        self._add_row("", checkbox, update_checkbox, get_disabled_reason, is_visible)

    def _add_row(
        self,
        label: str,
        control: QWidget,
        update_control: Callable[[FitConfig], None],
        get_disabled_reason: DisabledReasonGetter | None = None,
        is_visible: VisibilityPredicate | None = None,
    ) -> None:
        if label:
            label_widget = create_label(label, "muted")
            label_widget.setBuddy(control)
            label_widget.setFixedWidth(LABEL_WIDTH_PIXELS)
            self.addRow(label_widget, control)
        else:
            self.addRow(control)

        def update_row(config: FitConfig) -> None:
            is_shown = is_visible is None or bool(is_visible(config))
            self.setRowVisible(control, is_shown)
            if not is_shown:
                return
            disabled_reason = get_disabled_reason(config) if get_disabled_reason else None
            control.setEnabled(not disabled_reason)
            control.setToolTip(format_tooltip(disabled_reason or control.accessibleDescription()))
            update_control(config)

        self._row_updaters.append(update_row)


def parse_field_value(field_name: str, text: str) -> Any:
    """Return the number in `text`, or the default of `field_name` if `text` is blank."""
    if not text.strip():
        return getattr(DEFAULT_CONFIG, field_name)
    value = parse_number_input(text)
    if field_name not in INTEGER_FIELD_NAMES:
        return value
    if not (value.is_integer() and abs(value) < 2**63):
        raise InvalidOptionError(field_name, "an integer of at most 18 digits", value)
    return int(value)
