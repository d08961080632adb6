"""Controls that bin a number: by quantiles, at cut points, or from the target."""

import re
from itertools import pairwise

from PySide6.QtWidgets import QCheckBox, QLineEdit

from regdesk.analysis.column_profile import ColumnProfile
from regdesk.common.errors import UserError
from regdesk.common.formatting import format_parsable
from regdesk.gui.prepare.step_controls import StepControls
from regdesk.gui.session import Session
from regdesk.gui.widgets import CompactComboBox, CountEdit, parse_number_input, set_help_text

NO_BINS, QUANTILES, CUT_POINTS, FROM_TARGET = "None", "Quantiles", "Cut points", "From the target"
DEFAULT_QUANTILE_COUNT = 5
FIXED_CUT_POINTS_MESSAGE = (
    "These cut points came from the target and are now fixed, so folds no longer choose their own. "
    "The validation score may be slightly optimistic."
)


def parse_cut_points(text: str) -> tuple[float, ...]:
    """Parse increasing numbers. A comma separates them, as it does on the command line."""
    words = re.findall(r"[^,;\s]+", text)
    cut_points = tuple(map(parse_number_input, words))
    is_increasing = all(lower < upper for lower, upper in pairwise(cut_points))
    if not is_increasing or any(re.match(r"0\d", word) for word in words):
        raise UserError(
            f"Cut points must be increasing numbers without thousands separators, like 0.5, 18, "
            f"1500; got “{text}”.",
            code="invalid_cut_points",
            text=text,
        )
    return cut_points


class BinControls(StepControls):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.method_combo = CompactComboBox(
            "Bins", "Give each range of values its own term. Missing values have their own bin.", 12
        )
        self.method_combo.addItems([NO_BINS, QUANTILES, CUT_POINTS, FROM_TARGET])
        self.count_edit = CountEdit("Number of bins", "Each bin has about the same number of rows.")
        self.monotone_checkbox = set_help_text(
            QCheckBox("Monotone"), "Monotone", "The mean target only rises, or only falls, by bin."
        )
        self.cut_points_edit = set_help_text(
            QLineEdit(),
            "Cut points",
            "Like 18, 30, 50. A bin includes its lower cut point. In the chart, drag a cut point "
            "to move it, and double-click to add or remove one.",
        )
        self.set_contents(
            "Bins", self.method_combo, self.count_edit, self.monotone_checkbox, self.cut_points_edit
        )
        self.method_combo.textActivated.connect(self._set_method)
        self.count_edit.count_edited.connect(self._set_rule)
        self.count_edit.input_rejected.connect(session.post_message)
        self.monotone_checkbox.clicked.connect(
            lambda is_checked: self._set_rule("monotone" if is_checked else "auto")
        )
        self.cut_points_edit.editingFinished.connect(self._commit_cut_points)

    def is_applicable(self, profile: ColumnProfile) -> bool:
        return profile.column_type == "number" and profile.numeric is not None

    def set_profile(self, profile: ColumnProfile | None) -> None:
        if not (profile and self.profile and profile.name == self.profile.name):
            self.cut_points_edit.setModified(False)  # rejected text belongs to the previous column
        super().set_profile(profile)

    def load_values(self, profile: ColumnProfile) -> None:
        rule, method = self._rule, self._method
        self.method_combo.setCurrentText(method)
        self.count_edit.setVisible(method == QUANTILES)
        self.count_edit.set_count(rule if isinstance(rule, int) else None)
        result = self.session.result
        has_direction = rule == "monotone" or not (result and len(result.coefficients) > 1)
        self.monotone_checkbox.setVisible(method == FROM_TARGET and has_direction)
        self.monotone_checkbox.setChecked(rule == "monotone")
        placeholder = "Type cut points, or double-click the chart"
        if method == FROM_TARGET:
            placeholder = "Chosen by the fit" if profile.cut_points is None else "No cut helps"
        self.cut_points_edit.setPlaceholderText(placeholder)
        if not self.cut_points_edit.isModified():
            self.cut_points_edit.setText(", ".join(map(format_parsable, profile.cut_points or ())))
            self.cut_points_edit.setCursorPosition(0)

    def set_cut_points(self, cut_points: tuple[float, ...]) -> None:
        if cut_points and self._method == FROM_TARGET:
            self.session.post_message(FIXED_CUT_POINTS_MESSAGE, is_warning=False)
        self._set_rule(cut_points or None)

    @property
    def _rule(self) -> object:
        return self.session.editable_config.bins.get(self.profile.name) if self.profile else None

    @property
    def _method(self) -> str:
        match self._rule:
            case int():
                return QUANTILES
            case tuple():
                return CUT_POINTS
            case str():
                return FROM_TARGET
        return NO_BINS

    def _set_rule(self, rule: object) -> None:
        self.cut_points_edit.setModified(False)
        self.edit_column_options("Bins", bins=rule)

    def _set_method(self, method: str) -> None:
        if method == self._method or not (self.profile and self.profile.numeric):
            return
        if method == CUT_POINTS:
            median = float(format_parsable(self.profile.numeric.median, 4))
            self.set_cut_points(self.profile.cut_points or (median,))
        else:
            self._set_rule({QUANTILES: DEFAULT_QUANTILE_COUNT, FROM_TARGET: "auto"}.get(method))

    def _commit_cut_points(self) -> None:
        if self.cut_points_edit.isModified():
            try:
                self.set_cut_points(parse_cut_points(self.cut_points_edit.text()))
            except UserError as error:
                self.session.post_message(str(error))
