"""The table of a scenario's inputs, with the value, response curve and contribution of each."""

import numpy as np
from PySide6.QtCore import QRect, QRectF, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter

from regdesk.analysis.input_sweeps import MISSING_VALUE_LABEL, format_encoded_value
from regdesk.analysis.scenario import Scenario
from regdesk.analysis.scenario_prediction import ScenarioPrediction
from regdesk.common.errors import UserError
from regdesk.common.formatting import format_signed
from regdesk.gui import style
from regdesk.gui.painted_table import (
    ALIGN_LEFT,
    ALIGN_RIGHT,
    PaintedTableModel,
    PaintedTableView,
    paint_cell_text,
    paint_effect_bar,
)
from regdesk.gui.widgets import parse_number_input
from regdesk.plotting.axes import PlotAxis
from regdesk.plotting.canvas import PlotCanvas, PlotViewport
from regdesk.plotting.marks import LineMark
from regdesk.plotting.plots.input_axes import build_input_axis
from regdesk.plotting.scatter import ScatterMark

INPUT_COLUMN = 0
VALUE_COLUMN = 1
RESPONSE_CURVE_COLUMN = 2
CONTRIBUTION_BAR_COLUMN = 3
CONTRIBUTION_COLUMN = 4
KEY_STEP_FRACTION = 1 / 40  # of an input's range, per arrow key press
KEY_STEP_COUNTS = frozendict({Qt.Key.Key_Left.value: -1, Qt.Key.Key_Right.value: 1})


class ScenarioInputModel(PaintedTableModel):
    editable_column = VALUE_COLUMN
    input_changed = Signal(str, object)  # the input's name and its new value
    input_rejected = Signal(str)  # the error message

    def __init__(self) -> None:
        super().__init__()
        self.scenario_prediction: ScenarioPrediction | None = None
        self.input_names: list[str] = []
        # All curves use one axis, so that their slopes are comparable.
        self.response_axis = PlotAxis("", 0, 1)

    def set_prediction(self, prediction: ScenarioPrediction | None) -> None:
        input_names = list(prediction.scenario.column_schemas) if prediction else []
        scale_name = prediction.result.target.family.link.scale_name if prediction else ""
        contribution_header = f"Adds to {scale_name}" if scale_name else "Adds"
        headers = ("Input", "Value", "Response", "", contribution_header)
        needs_reset = input_names != self.input_names or headers != self.headers
        if needs_reset:
            self.beginResetModel()
        self.headers = headers
        self.scenario_prediction = prediction
        self.input_names = input_names
        self.row_count = len(input_names)
        if needs_reset:
            self.endResetModel()

    def get_cell_text(self, row_index: int, column_index: int) -> str:
        name = self.input_names[row_index]
        if column_index == VALUE_COLUMN:
            scenario = self._scenario
            schema = scenario.column_schemas[name]
            return format_encoded_value(schema, scenario.encoded_values[name])
        if column_index == CONTRIBUTION_COLUMN:
            if name not in self._scenario.validated_path.input_names:
                return "through a formula"
            return format_signed(self._prediction.contributions[row_index])
        return name if column_index == INPUT_COLUMN else ""

    def get_cell_tooltip(self, row_index: int, column_index: int) -> str:
        if column_index == INPUT_COLUMN:
            return self.input_names[row_index]
        if column_index == VALUE_COLUMN and self._is_out_of_range(row_index):
            return "The training rows held no such value, so the prediction is an extrapolation."
        if column_index == VALUE_COLUMN:
            return "Click to change it. Empty means missing."
        if column_index == RESPONSE_CURVE_COLUMN:
            return "The prediction along this input's range. Drag the dot, or use the arrow keys."
        return "What this value adds to θ₀ + Σ θⱼxⱼ, against the average row."

    def get_column_alignment(self, column_index: int) -> Qt.AlignmentFlag:
        if column_index in (VALUE_COLUMN, CONTRIBUTION_COLUMN):
            return ALIGN_RIGHT
        return ALIGN_LEFT if column_index == INPUT_COLUMN else Qt.AlignmentFlag.AlignCenter

    def paint_cell(self, painter: QPainter, box: QRect, row_index: int, column_index: int) -> None:
        if column_index == RESPONSE_CURVE_COLUMN:
            self._paint_response_curve(painter, box, row_index)
        elif column_index == CONTRIBUTION_BAR_COLUMN:
            contributions = self._prediction.contributions
            max_contribution = max(np.abs(contributions).max(), 1e-300)
            paint_effect_bar(painter, box, contributions[row_index] / max_contribution)
        elif column_index == VALUE_COLUMN:
            text = self.get_cell_text(row_index, column_index)
            if self._is_out_of_range(row_index):
                paint_cell_text(painter, box, f"outside: {text}", ALIGN_RIGHT, "warning")
            else:
                paint_cell_text(painter, box, text, ALIGN_RIGHT, "accent")
        else:
            super().paint_cell(painter, box, row_index, column_index)

    def get_editor_choices(self, row_index: int) -> list[str]:
        levels = self._scenario.column_schemas[self.input_names[row_index]].levels
        return [*levels, MISSING_VALUE_LABEL] if levels else []

    def commit_edit(self, row_index: int, text: str) -> None:
        schema = self._scenario.column_schemas[self.input_names[row_index]]
        if text.strip() in ("", MISSING_VALUE_LABEL) and text not in schema.levels:
            self.input_changed.emit(schema.name, None)
            return
        try:
            value = parse_number_input(text) if schema.column_type == "number" else text.strip()
        except UserError as error:
            self.input_rejected.emit(str(error))
        else:
            self.input_changed.emit(schema.name, value)

    def set_input_position(self, row_index: int, position: float) -> None:
        """Set the input to the valid value nearest to `position` on its axis."""
        name = self.input_names[row_index]
        self.input_changed.emit(name, self._scenario.find_nearest_value(name, position))

    def step_input(self, row_index: int, step_count: int) -> None:
        name = self.input_names[row_index]
        axis = self._build_input_axis(row_index)
        position = float(np.nan_to_num(self._scenario.encoded_values[name], nan=axis.lower_limit))
        step_size = 1.0
        if not axis.category_names:
            range_step = KEY_STEP_FRACTION * (axis.upper_limit - axis.lower_limit)
            step_size = max(range_step, self._scenario.compute_step_size(name))
        self.set_input_position(row_index, position + step_count * step_size)

    def build_curve_viewport(self, box: QRect, row_index: int) -> PlotViewport:
        plot_area = QRectF(box.adjusted(14, 4, -10, -4))
        return PlotViewport(plot_area, self._build_input_axis(row_index), self.response_axis)

    @property
    def _prediction(self) -> ScenarioPrediction:
        assert self.scenario_prediction  # without one, the model has no rows
        return self.scenario_prediction

    @property
    def _scenario(self) -> Scenario:
        return self._prediction.scenario

    def _build_input_axis(self, row_index: int) -> PlotAxis:
        schema = self._scenario.column_schemas[self.input_names[row_index]]
        return build_input_axis(schema, margin=0)

    def _is_out_of_range(self, row_index: int) -> bool:
        return self._scenario.is_out_of_range(self.input_names[row_index])

    def _paint_response_curve(self, painter: QPainter, box: QRect, row_index: int) -> None:
        prediction, name = self._prediction, self.input_names[row_index]
        viewport = self.build_curve_viewport(box, row_index)
        x_limits = (viewport.x_axis.lower_limit, viewport.x_axis.upper_limit)
        y_limits = (self.response_axis.lower_limit, self.response_axis.upper_limit)
        curve_x, curve_y = prediction.compute_response_curve(name)
        marker_x = np.clip([prediction.scenario.encoded_values[name]], *x_limits)
        marker_y = np.clip([prediction.prediction[prediction.output_index]], *y_limits)
        canvas = PlotCanvas(painter, viewport, style.get_active_theme())
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        LineMark(curve_x, curve_y.clip(*y_limits), "muted", line_width=1).paint(canvas)
        if not np.isnan(marker_x[0]):
            is_outside = self._is_out_of_range(row_index)
            marker = ScatterMark(marker_x, marker_y, "warning" if is_outside else 0, marker_size=8)
            marker.paint(canvas)
        painter.restore()


class ScenarioInputView(PaintedTableView):
    """A view in which the mouse and the arrow keys move an input along its response curve."""

    def __init__(self, model: ScenarioInputModel) -> None:
        super().__init__(model, "Inputs", (120, 136, 48, 116))
        self.input_model = model
        self._dragged_row_index: int | None = None

    def mousePressEvent(self, event: QMouseEvent, /) -> None:
        super().mousePressEvent(event)
        index = self.indexAt(event.position().toPoint())
        is_left_button = event.button() == Qt.MouseButton.LeftButton
        starts_drag = is_left_button and index.column() == RESPONSE_CURVE_COLUMN
        self._dragged_row_index = index.row() if starts_drag else None
        self._drag_input(event)

    def mouseMoveEvent(self, event: QMouseEvent, /) -> None:
        if self._dragged_row_index is None:
            super().mouseMoveEvent(event)
        else:
            self._drag_input(event)

    def mouseReleaseEvent(self, event: QMouseEvent, /) -> None:
        self._dragged_row_index = None
        super().mouseReleaseEvent(event)

    def keyPressEvent(self, event: QKeyEvent, /) -> None:
        if event.key() in KEY_STEP_COUNTS and self.currentIndex().isValid():
            self.input_model.step_input(self.currentIndex().row(), KEY_STEP_COUNTS[event.key()])
        else:
            super().keyPressEvent(event)

    def _drag_input(self, event: QMouseEvent) -> None:
        model, row_index = self.input_model, self._dragged_row_index
        if row_index is not None and row_index < model.row_count:
            box = self.visualRect(model.index(row_index, RESPONSE_CURVE_COLUMN))
            viewport = model.build_curve_viewport(box, row_index)
            position, _ = viewport.map_pixel_to_data(event.position().x(), 0)
            model.set_input_position(row_index, position)
