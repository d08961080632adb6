"""The λ control, which is visible below every tab."""

from functools import partial

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QLineEdit, QSizePolicy, QSlider, QSpacerItem, QWidget

from regdesk.common.errors import UserError
from regdesk.common.formatting import format_parsable
from regdesk.config.stages import LambdaRule
from regdesk.gui.option_labels import OPTION_LABELS
from regdesk.gui.session import Session
from regdesk.gui.widgets import (
    ElidedLabel,
    create_button,
    create_hbox,
    create_label,
    create_vbox,
    parse_number_input,
    set_help_text,
)
from regdesk.plotting.figure import LEFT_MARGIN_PIXELS, SIDE_LEGEND_MARGIN_PIXELS
from regdesk.plotting.plots.regularization_path import build_lambda_axis

SLIDER_STEP_COUNT = 1000
HANDLE_HALF_WIDTH_PIXELS = 10
LAMBDA_LABEL = OPTION_LABELS["lam"]


class AbsolutePositionSlider(QSlider):
    """A slider whose handle jumps to the position of a mouse press."""

    def mousePressEvent(self, event: QMouseEvent, /) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self.setSliderDown(True)
            self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent, /) -> None:
        if self.isSliderDown():
            track_x = event.position().x() - HANDLE_HALF_WIDTH_PIXELS
            track_width = self.width() - 2 * HANDLE_HALF_WIDTH_PIXELS
            self.setSliderPosition(round(SLIDER_STEP_COUNT * track_x / track_width))

    def mouseReleaseEvent(self, event: QMouseEvent, /) -> None:
        self.setSliderDown(False)


class LambdaControl(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.slider = AbsolutePositionSlider(Qt.Orientation.Horizontal)
        self.slider.setMaximum(SLIDER_STEP_COUNT)
        self.slider.setSingleStep(10)
        self.slider.setPageStep(100)
        set_help_text(
            self.slider,
            "Penalty strength λ",
            "Left lets the model follow the data; right shrinks its coefficients.",
        )
        self.lambda_edit = set_help_text(
            QLineEdit(), LAMBDA_LABEL, "Type any penalty strength λ. 0 means no penalty."
        )
        self.lambda_edit.setFixedWidth(92)
        self.rule_buttons = {
            "min": create_button(
                "Best (min)",
                "The λ with the least validation error.",
                partial(self._select_rule, "min"),
            ),
            "1se": create_button(
                "Simplest (1 SE)",
                "The largest λ within one standard error of the best.",
                partial(self._select_rule, "1se"),
            ),
        }
        for button in self.rule_buttons.values():
            button.setCheckable(True)
        self.effective_terms_label = ElidedLabel("small", align_right=True)
        self._create_layout()

        self.slider.valueChanged.connect(self._preview_slider_position)
        self.slider.sliderReleased.connect(session.commit_lambda)
        self.lambda_edit.editingFinished.connect(self._commit_edit)
        session.displayed_result_changed.connect(self._display_fitted_lambda)
        session.state_changed.connect(self._display_configured_lambda)
        session.result_changed.connect(self._display_configured_lambda)

    def _create_layout(self) -> None:
        """Align the slider with the λ axis of the plots above it."""
        label = create_label(LAMBDA_LABEL, "figure")
        label.setFixedSize(LEFT_MARGIN_PIXELS - HANDLE_HALF_WIDTH_PIXELS, 28)
        label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        slider_layout = create_hbox(label, self.slider, spacing=0)
        right_margin = SIDE_LEGEND_MARGIN_PIXELS - HANDLE_HALF_WIDTH_PIXELS
        slider_layout.setContentsMargins(0, 0, right_margin, 0)
        edit_layout = create_hbox(
            self.lambda_edit, *self.rule_buttons.values(), self.effective_terms_label
        )
        indent = QSpacerItem(LEFT_MARGIN_PIXELS, 0, QSizePolicy.Policy.Maximum)
        edit_layout.insertSpacerItem(0, indent)
        edit_layout.setStretchFactor(self.effective_terms_label, 1)
        self.setLayout(create_vbox(slider_layout, edit_layout, spacing=2))

    def _preview_slider_position(self, position: int) -> None:
        if not (result := self.session.result):
            return
        axis = build_lambda_axis(result.validated_path)
        lower, upper = axis.transformed_limits
        lam = axis.invert_transform(lower + (upper - lower) * position / SLIDER_STEP_COUNT)
        self.session.preview_lambda(lam)
        if not self.slider.isSliderDown():  # moved by a key or the wheel
            self.session.commit_lambda(mergeable=True)

    def _commit_edit(self) -> None:
        if not self.lambda_edit.isModified():
            return
        self.lambda_edit.setModified(False)
        try:
            self.session.edit_config(LAMBDA_LABEL, lam=parse_number_input(self.lambda_edit.text()))
        except UserError as error:
            self.session.post_message(str(error))
        self._display_configured_lambda()

    def _select_rule(self, rule: LambdaRule) -> None:
        self.session.edit_config(LAMBDA_LABEL, lam=rule)
        self._display_configured_lambda()

    def _display_configured_lambda(self) -> None:
        config, result = self.session.config, self.session.result
        self.setEnabled(config is not None)
        self.slider.setEnabled(result is not None)
        for rule, button in self.rule_buttons.items():
            button.setChecked(config is not None and config.lam == rule)
        if self.lambda_edit.isModified():
            return
        if config and not isinstance(config.lam, str):
            self.lambda_edit.setText(format_parsable(config.lam, 8))
        else:
            self.lambda_edit.setText(_format_rounded_lambda(result.lam) if result else "")

    def _display_fitted_lambda(self) -> None:
        fit = self.session.displayed_result
        self.effective_terms_label.setText(
            f"{fit.effective_term_count:.1f} effective terms of {fit.slopes.size:,}" if fit else ""
        )
        if fit and not fit.is_exact:
            self.lambda_edit.setText(_format_rounded_lambda(fit.lam))
            for button in self.rule_buttons.values():
                button.setChecked(False)
        if self.slider.isSliderDown():
            return
        fraction = 0.0
        if fit:
            axis = build_lambda_axis(fit.validated_path)
            fraction = float(axis.normalize_values(fit.lam).clip(0, 1))
        with QSignalBlocker(self.slider):
            self.slider.setValue(round(SLIDER_STEP_COUNT * fraction))


def _format_rounded_lambda(lam: float) -> str:
    """Return `lam` to 3 significant digits, as "24100" rather than "2.41e+04"."""
    return format_parsable(float(format_parsable(lam, 3)), 8)
