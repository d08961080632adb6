"""The decision threshold of a binary classifier, with its confusion matrix and error costs."""

from dataclasses import replace
from typing import NamedTuple, Self

from PySide6.QtWidgets import QWidget

from regdesk.analysis.evaluation import EvaluationData, validate_misclassification_cost
from regdesk.common.errors import UserError
from regdesk.common.formatting import format_parsable
from regdesk.core.validation.classification_metrics import ThresholdCurve
from regdesk.features.target import EncodedTarget
from regdesk.gui.chart_view import ChartView
from regdesk.gui.option_labels import OPTION_LABELS
from regdesk.gui.session import Session
from regdesk.gui.widgets import (
    create_button,
    create_hbox,
    create_label,
    create_short_edit,
    create_vbox,
    parse_number_input,
)
from regdesk.pipeline.metrics import DecisionRule
from regdesk.pipeline.model_fit import ModelFit
from regdesk.pipeline.rare_outcome import find_rare_outcome
from regdesk.plotting.figure import Figure
from regdesk.plotting.plots.classification import (
    add_threshold_marks,
    build_confusion_figure,
    build_cost_figure,
    build_threshold_figure,
)


class ThresholdViewData(NamedTuple):
    target: EncodedTarget
    threshold_curve: ThresholdCurve
    source_label: str
    figure: Figure
    costs: tuple[float, float]

    @classmethod
    def from_evaluation(cls, exact_result: ModelFit, evaluation: EvaluationData) -> Self:
        """Plot `evaluation` on an axis from `exact_result`, which is constant during a drag."""
        target = exact_result.target
        exact_curve = exact_result.validation_predictions.get_threshold_curve(0)
        max_threshold = max(exact_curve.thresholds[1], exact_result.config.threshold)
        curve = evaluation.predictions.get_threshold_curve(0)
        figure = build_threshold_figure(curve, target.classes[1], min(1.0, 1.1 * max_threshold))
        outcome = find_rare_outcome(exact_result.design)
        config, costs = exact_result.config, DecisionRule.from_config(exact_result.config)[1:]
        if (
            outcome
            and config.metric != "cost"
            and not (config.false_alarm_cost or config.miss_cost)
        ):
            costs = outcome.error_costs
        return cls(target, curve, evaluation.label, figure, costs)


class ThresholdPanel(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.view_data: ThresholdViewData | None = None
        self._dragged_threshold: float | None = None
        self._costs = [1.0, 1.0]  # of a false positive and of a false negative
        self._min_cost_threshold = 0.5
        self.threshold_chart = ChartView(session)
        self.cost_chart = ChartView(session)
        self.confusion_chart = ChartView(session)
        self.threshold_edit = create_short_edit(
            OPTION_LABELS["threshold"],
            "The probability from which the class counted as 1 is predicted.",
        )
        self.cost_edits = [
            create_short_edit(
                "Cost of a false alarm", "Of predicting the class counted as 1 when it is not so."
            ),
            create_short_edit("Cost of a miss", "Of failing to predict the class counted as 1."),
        ]
        self._edits = [self.threshold_edit, *self.cost_edits]
        self.minimize_cost_button = create_button(
            "Use least cost",
            "Set the threshold at which these errors cost least.",
            lambda: self._set_threshold(self._min_cost_threshold),
        )
        controls_layout = create_hbox(
            create_label(OPTION_LABELS["threshold"], "muted"),
            self.threshold_edit,
            None,
            create_label("A false alarm costs", "muted"),
            self.cost_edits[0],
            create_label("a miss", "muted"),
            self.cost_edits[1],
            self.minimize_cost_button,
            spacing=6,
        )
        upper_layout = create_hbox(self.confusion_chart, self.cost_chart)
        layout = create_vbox(upper_layout, self.threshold_chart, controls_layout)
        layout.setStretch(0, 4)
        layout.setStretch(1, 5)
        self.setLayout(layout)
        for chart in (self.threshold_chart, self.cost_chart):
            chart.handle_dragged.connect(self._preview_threshold)
            chart.mouse_released.connect(self._commit_dragged_threshold)
        for edit in self._edits:
            edit.editingFinished.connect(self._commit_edits)
        session.state_changed.connect(self._update_widgets)
        self.hide()

    def display_view_data(self, view_data: ThresholdViewData | None) -> None:
        self.view_data = view_data
        self.setVisible(view_data is not None)
        if view_data:
            self._costs = list(view_data.costs)
        self._update_min_cost_threshold()

    def _update_min_cost_threshold(self) -> None:
        if self.view_data:
            curve = self.view_data.threshold_curve
            self._min_cost_threshold = curve.find_min_cost_threshold(*self._costs)
        self._update_widgets()

    def _update_widgets(self) -> None:
        config = self.session.config
        if not (self.view_data and config):
            return
        target, curve, source_label, figure, _ = self.view_data
        threshold = config.threshold if self._dragged_threshold is None else self._dragged_threshold
        self.threshold_chart.set_figure(
            add_threshold_marks(figure, threshold, self._min_cost_threshold)
        )
        x_axis = replace(figure.x_axis, label=OPTION_LABELS["threshold"])
        cost_figure = build_cost_figure(curve, (self._costs[0], self._costs[1]), x_axis)
        self.cost_chart.set_figure(
            add_threshold_marks(cost_figure, threshold, self._min_cost_threshold)
        )
        self.confusion_chart.set_figure(
            build_confusion_figure(target, curve.compute_confusion_matrix(threshold), source_label)
        )
        for edit, value in zip(self._edits, (threshold, *self._costs), strict=True):
            if not edit.isModified() and edit.text() != format_parsable(value):
                edit.setText(format_parsable(value))

    def _preview_threshold(self, value: float) -> None:
        self._dragged_threshold = float(f"{value:.2g}" if value < 0.1 else f"{value:.2f}")
        self._update_widgets()

    def _commit_dragged_threshold(self) -> None:
        threshold, self._dragged_threshold = self._dragged_threshold, None
        if threshold is not None:
            self._set_threshold(threshold)

    def _set_threshold(self, threshold: float) -> None:
        if self.session.config:
            self.session.edit_config(OPTION_LABELS["threshold"], threshold=threshold)

    def _commit_edits(self) -> None:
        text = self.threshold_edit.text().strip() if self.threshold_edit.isModified() else ""
        for edit in self._edits:
            edit.setModified(False)
        try:
            costs = [
                validate_misclassification_cost(parse_number_input(edit.text()))
                for edit in self.cost_edits
            ]
            if costs != self._costs and self.session.config:
                self._costs = costs
                self.session.edit_config("Costs", false_alarm_cost=costs[0], miss_cost=costs[1])
            if text:
                number = parse_number_input(text.removesuffix("%"))
                self._set_threshold(number / 100 if text.endswith("%") else number)
        except UserError as error:
            self.session.post_message(str(error))
        self._update_min_cost_threshold()
