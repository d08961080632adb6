"""The What if tab: the prediction for one row whose inputs can be edited."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from regdesk.analysis.coefficient_intervals import ModelSamples, compute_model_samples
from regdesk.analysis.scenario import Scenario
from regdesk.analysis.scenario_prediction import IntervalSamples, ScenarioPrediction
from regdesk.common.errors import UserError
from regdesk.common.formatting import format_number, format_percent
from regdesk.core.families.decision import predict_class_indices
from regdesk.gui.chart_view import ChartView
from regdesk.gui.session import Session
from regdesk.gui.tabs.background_computation import BackgroundComputation
from regdesk.gui.tabs.live_tab import LiveTab, ViewBuilder
from regdesk.gui.tabs.scenario_inputs import ScenarioInputModel, ScenarioInputView
from regdesk.gui.widgets import (
    ElidedLabel,
    create_button,
    create_hbox,
    create_label,
    create_short_edit,
    create_vbox,
)
from regdesk.pipeline.model_fit import ModelFit
from regdesk.pipeline.validated_path import ValidatedPath
from regdesk.plotting.axes import PlotAxis
from regdesk.plotting.plots.scenario_response import build_response_axis, build_response_figure

PRECOMPUTED_CURVE_COUNT = 12  # the curves of the first inputs are computed on the worker thread
MAX_ROW_NUMBER_LENGTH = 11


class WhatIfViewOptions(NamedTuple):
    start_row_index: int | None  # None for typical values
    class_index: int
    bootstrap: ModelSamples | str  # the samples, or a status message


class PredictionSummary(NamedTuple):
    caption: str = ""
    prediction: str = ""
    interval: str = ""
    interval_method: str = ""


class WhatIfTab(LiveTab[WhatIfViewOptions, ScenarioPrediction]):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._start_row_index: int | None = None
        self._edited_values: dict[str, object] = {}  # by input name; reapplied after a refit
        self._scenario_cache: dict[tuple[ValidatedPath, int | None], Scenario] = {}  # one entry
        self._chart_axis: PlotAxis | None = None
        self.caption_label = ElidedLabel("small")
        self.prediction_label = ElidedLabel("figure")
        self.interval_label = ElidedLabel("strong")
        self.interval_method_label = ElidedLabel("small")
        self.start_row_edit = create_short_edit(
            "Start from row",
            "The number of a row in the Table tab. Empty means typical values.",
            "typical",
        )
        self.reset_button = create_button(
            "Reset", "Undo every change to the inputs.", self._reset_to_start_row
        )
        self.input_model = ScenarioInputModel()
        self.chart = ChartView(session)
        self.bootstrap_computation = BackgroundComputation[ModelSamples](
            session, self, "The bootstrap"
        )
        self.table_view = ScenarioInputView(self.input_model)
        prediction_layout = create_hbox(self.prediction_label, self.interval_label)
        heading_layout = create_hbox(
            create_vbox(self.caption_label, prediction_layout, spacing=0),
            create_label("From row", "muted"),
            self.start_row_edit,
            self.reset_button,
        )
        heading_layout.setStretch(0, 1)
        self.set_contents(
            heading_layout,
            self.interval_method_label,
            self.table_view,
            self.chart,
            stretch_factors=(0, 0, 1, 1),
        )
        self.input_model.input_changed.connect(self._set_input_value)
        self.input_model.input_rejected.connect(session.post_message)
        self.chart.handle_dragged.connect(self._move_selected_input)
        self.table_view.selectionModel().selectionChanged.connect(self._display_selected_input)
        self.start_row_edit.editingFinished.connect(self._commit_start_row)
        self.bootstrap_computation.finished.connect(self.refresh_view)
        session.table_changed.connect(self._clear_edits)

    def sync_view_options(self, result: ModelFit) -> WhatIfViewOptions:
        bootstrap: ModelSamples | str = ""
        # A regression's interval comes from the residuals, so it needs no bootstrap.
        if result.target.family.is_classifier:
            bootstrap = self.bootstrap_computation.request_result(
                (result.validated_path, result.lam), lambda: compute_model_samples(result)
            )
        return WhatIfViewOptions(self._start_row_index, self.session.class_index, bootstrap)

    def create_view_builder(
        self, result: ModelFit, options: WhatIfViewOptions
    ) -> ViewBuilder[ScenarioPrediction]:
        cache_key = (result.validated_path, options.start_row_index)
        scenario = self._scenario_cache.get(cache_key)
        if scenario is None:
            scenario = Scenario(result.validated_path, options.start_row_index)
            self._scenario_cache = {cache_key: scenario}
            for name in list(scenario.column_schemas)[:PRECOMPUTED_CURVE_COUNT]:
                scenario.sweep_input(name)
        return lambda fit: ScenarioPrediction(
            fit, scenario, options.class_index, IntervalSamples.from_result(fit, options.bootstrap)
        )

    def display_view_data(self, view_data: ScenarioPrediction | None) -> None:
        prediction = view_data
        if prediction:
            for name, value in self._edited_values.items():
                with suppress(UserError):  # the model no longer has that input or level
                    prediction = _replace_input_value(prediction, name, value)
        self._display_prediction(prediction, rescale=not prediction or prediction.result.is_exact)

    def release_resources(self) -> None:
        self.bootstrap_computation.discard_result()
        self._scenario_cache = {}
        self.display_view_data(None)

    def _display_prediction(self, prediction: ScenarioPrediction | None, rescale: bool) -> None:
        self.input_model.set_prediction(prediction)
        self.table_view.viewport().update()
        summary = _summarize_prediction(prediction) if prediction else PredictionSummary()
        self.caption_label.setText(summary.caption)
        self.prediction_label.setText(summary.prediction)
        self.interval_label.setText(summary.interval)
        self.interval_method_label.setText(summary.interval_method)
        input_names = self.input_model.input_names
        if not (prediction and input_names):
            self.chart.set_figure(None)
            return
        selected_name = input_names[self._get_selected_index()]
        if rescale or not self._chart_axis:
            self._chart_axis = build_response_axis(prediction, selected_name)
            responses = [
                prediction.compute_response_curve(name).response
                for name in input_names[:PRECOMPUTED_CURVE_COUNT]
            ]
            self.input_model.response_axis = PlotAxis.from_values(
                "", np.concatenate(responses), margin=0
            )
        self.chart.set_figure(build_response_figure(prediction, selected_name, self._chart_axis))

    def _get_selected_index(self) -> int:
        return max(self.table_view.currentIndex().row(), 0)

    def _display_selected_input(self) -> None:
        self._display_prediction(self.input_model.scenario_prediction, rescale=True)

    def _move_selected_input(self, position: float) -> None:
        self.input_model.set_input_position(self._get_selected_index(), position)

    def _set_input_value(self, name: str, value: object) -> None:
        if prediction := self.input_model.scenario_prediction:
            try:
                prediction = _replace_input_value(prediction, name, value)
                self._display_prediction(prediction, rescale=True)
                self._edited_values.pop(name, None)  # edits are replayed in order
                self._edited_values[name] = value
            except UserError as error:
                self.session.post_message(str(error))

    def _commit_start_row(self) -> None:
        if self.start_row_edit.isModified():
            self._reset_to_start_row()

    def _reset_to_start_row(self) -> None:
        loaded_table = self.session.state.loaded_table
        row_count = len(loaded_table.table.frame) if loaded_table else 0
        text = self.start_row_edit.text().strip().replace(",", "")
        is_integer = text.isdecimal() and len(text) <= MAX_ROW_NUMBER_LENGTH
        if not text or (is_integer and 1 <= int(text) <= row_count):
            self._start_row_index = int(text) - 1 if text else None
            self._edited_values = {}
        else:
            self.session.post_message(
                f"The row number must be from 1 to {row_count:,}; got “{text}”."
            )
        row_index = self._start_row_index
        self.start_row_edit.setText("" if row_index is None else str(row_index + 1))
        self.refresh_view()

    def _clear_edits(self) -> None:
        self._start_row_index = None
        self._edited_values = {}
        self.start_row_edit.clear()


def _replace_input_value(
    prediction: ScenarioPrediction, name: str, value: object
) -> ScenarioPrediction:
    return replace(prediction, scenario=prediction.scenario.replace_value(name, value))


def _summarize_prediction(prediction: ScenarioPrediction) -> PredictionSummary:
    target, response = prediction.result.target, prediction.prediction
    caption = f"Predicted {target.name}"
    if target.family.is_classifier:
        threshold = prediction.result.config.threshold
        predicted_class = target.classes[predict_class_indices(response[:, None], threshold)[0]]
        output_class = target.get_output_class(prediction.output_index)
        caption += f": {predicted_class}. Probability of {output_class}"

    def format_response(value: float) -> str:
        return format_percent(value) if target.family.is_classifier else format_number(value)

    bounds = prediction.compute_interval()
    return PredictionSummary(
        caption,
        format_response(response[prediction.output_index]),
        "" if bounds is None else " to ".join(map(format_response, bounds[:, 0])),
        prediction.interval_samples.method,
    )
