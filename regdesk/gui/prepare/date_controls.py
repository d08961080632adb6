"""Check boxes for the parts of a date that the model uses."""

from PySide6.QtWidgets import QCheckBox

from regdesk.analysis.column_profile import ColumnProfile
from regdesk.config.recipe_options import DATE_PARTS
from regdesk.gui.option_labels import OPTION_LABELS
from regdesk.gui.prepare.step_controls import StepControls
from regdesk.gui.session import Session
from regdesk.gui.widgets import create_button, create_hbox, set_help_text

DATE_PART_DESCRIPTIONS = frozendict(
    trend="A term for the days that have passed.",
    hour="A term for each hour of the day.",
    weekday="A term for each day of the week.",
    month="A term for each month of the year.",
    season="A smooth curve that repeats every year.",
)


class DateControls(StepControls):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.checkboxes = {
            part: set_help_text(
                QCheckBox(part.capitalize()), part.capitalize(), DATE_PART_DESCRIPTIONS[part]
            )
            for part in DATE_PARTS
        }
        self.reset_button = create_button(
            "Automatic",
            "Let the span and spacing of the dates decide the parts.",
            lambda: self.edit_column_options("Date parts", date_parts=None),
            "link",
        )
        self.setAccessibleName(OPTION_LABELS["date_parts"])
        checkbox_layout = create_hbox(*self.checkboxes.values(), spacing=14)
        self.set_contents("Parts", checkbox_layout, None, self.reset_button)
        for checkbox in self.checkboxes.values():
            checkbox.clicked.connect(self._commit_parts)

    def is_applicable(self, profile: ColumnProfile) -> bool:
        return profile.column_type == "date"

    def load_values(self, profile: ColumnProfile) -> None:
        chosen_parts = self.session.editable_config.date_parts.get(profile.name)
        self.reset_button.setVisible(chosen_parts is not None)
        parts = profile.default_date_parts if chosen_parts is None else chosen_parts
        for part, checkbox in self.checkboxes.items():
            checkbox.setVisible(part != "hour" or profile.has_time_of_day or part in parts)
            checkbox.setChecked(part in parts)
            checkbox.setEnabled(tuple(parts) != (part,))  # an input needs at least one term

    def _commit_parts(self) -> None:
        parts = tuple(part for part, checkbox in self.checkboxes.items() if checkbox.isChecked())
        self.edit_column_options("Date parts", date_parts=parts or None)
