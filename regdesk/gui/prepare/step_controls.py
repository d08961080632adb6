"""The base class of a row of controls for one kind of recipe step."""

from typing import Any

from PySide6.QtWidgets import QWidget

from regdesk.analysis.column_profile import ColumnProfile
from regdesk.gui.prepare.level_edits import set_column_options
from regdesk.gui.session import Session
from regdesk.gui.widgets import LayoutChild, create_hbox, create_label

STEP_LABEL_WIDTH_PIXELS = 64


class StepControls(QWidget):
    """Visible only while it has a profile, and its step applies to that column."""

    def __init__(self, session: Session) -> None:
        super().__init__(visible=False)
        self.session = session
        self.profile: ColumnProfile | None = None

    def is_applicable(self, profile: ColumnProfile) -> bool:
        raise NotImplementedError

    def load_values(self, profile: ColumnProfile) -> None:
        raise NotImplementedError

    def set_contents(self, title: str, *children: LayoutChild) -> None:
        label = create_label(title, "muted")
        label.setFixedWidth(STEP_LABEL_WIDTH_PIXELS)
        self.setLayout(create_hbox(label, *children, spacing=6))

    def set_profile(self, profile: ColumnProfile | None) -> None:
        self.profile = profile if profile and self.is_applicable(profile) else None
        self.setVisible(self.profile is not None)
        if self.profile:
            self.load_values(self.profile)

    def edit_column_options(self, undo_text: str, **values: Any) -> None:
        """Set this column's entry in each of the config's mapping fields. None removes it."""
        if self.profile:
            changes = set_column_options(self.session.editable_config, self.profile.name, **values)
            self.session.edit_config(undo_text, step=None, **changes)
