"""A chart with vertical cut points that can be dragged, added and removed."""

import math
from collections.abc import Callable
from dataclasses import replace

from PySide6.QtCore import QPointF, Qt, Signal
from PySide6.QtGui import QMouseEvent, QWheelEvent

from regdesk.common.formatting import format_parsable
from regdesk.gui.chart_view import HIT_RADIUS_PIXELS, ChartView
from regdesk.gui.session import Session
from regdesk.plotting.figure import Figure
from regdesk.plotting.marks import DragHandleMark

ROUNDING_STEP_COUNT = 50  # a dragged value is rounded to at least this many steps along the axis


class CutPointChart(ChartView):
    """A double-click adds a cut point, or removes the one under the pointer. It does not zoom."""

    cut_points_dragged = Signal(object, float)  # all cut points, and the dragged one
    cut_points_edited = Signal(object)

    def __init__(self, session: Session, key_formatter: Callable[[int], str]) -> None:
        super().__init__(session, key_formatter)
        self.is_editable = False
        self.min_step = 0.0
        self._cut_points: tuple[float, ...] = ()
        self._fixed_points: set[float] | None = None  # during a drag, those that do not move
        self._is_moved = False

    @property
    def is_draggable(self) -> bool:
        return False

    def display_figure(
        self, figure: Figure | None, cut_points: tuple[float, ...], dragged_value: float | None
    ) -> None:
        self._cut_points = cut_points
        if figure:
            has_label = not figure.x_axis.is_hidden
            handles = [
                DragHandleMark(value, format_parsable(value))
                if value == dragged_value and has_label
                else DragHandleMark(value, color_role="muted", line_width=1)
                for value in cut_points
            ]
            figure = replace(figure, dynamic_marks=[*handles, *figure.dynamic_marks])
        self.set_figure(figure)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        value = self._find_cut_point(event.position())
        if value is not None and event.button() == Qt.MouseButton.LeftButton:
            self._fixed_points, self._is_moved = set(self._cut_points) - {value}, False

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._fixed_points is not None and self.figure:
            value, self._is_moved = self._read_value(event.position()), True
            self.cut_points_dragged.emit(tuple(sorted(self._fixed_points | {value})), value)
            return
        is_over_point = self._find_cut_point(event.position()) is not None
        shapes = Qt.CursorShape
        self.viewport().setCursor(shapes.SizeHorCursor if is_over_point else shapes.ArrowCursor)
        super().mouseMoveEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        fixed_points, self._fixed_points = self._fixed_points, None
        if fixed_points is not None and self._is_moved and self.is_editable and self.figure:
            value = self._read_value(event.position())
            self.cut_points_edited.emit(tuple(sorted(fixed_points | {value})))

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        position = event.position()
        if self.is_editable and self.figure and self.plot_frame.plot_area.contains(position):
            value = self._find_cut_point(position)
            toggled_value = self._read_value(position) if value is None else value
            self.cut_points_edited.emit(tuple(sorted(set(self._cut_points) ^ {toggled_value})))

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()

    def _find_cut_point(self, position: QPointF) -> float | None:
        if not (self.is_editable and self.figure and self._cut_points):
            return None
        distances = abs(self.plot_frame.map_x_to_pixels(self._cut_points) - position.x())
        is_near = distances.min() <= HIT_RADIUS_PIXELS
        return self._cut_points[int(distances.argmin())] if is_near else None

    def _read_value(self, position: QPointF) -> float:
        """Return the x value at `position`, rounded to a multiple of a power of ten."""
        viewport = self.plot_frame
        axis = viewport.x_axis
        exponent = math.floor(
            math.log10((axis.upper_limit - axis.lower_limit) / ROUNDING_STEP_COUNT)
        )
        step = max(10.0**exponent, self.min_step)
        value = min(viewport.map_pixel_to_data(position.x(), 0)[0], axis.max_tick_value)
        return float(format_parsable(round(value / step) * step))
