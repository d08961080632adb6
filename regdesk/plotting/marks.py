"""The elements of a figure. A mark holds values in data units, and paints itself."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF

from regdesk.common.formatting import format_number
from regdesk.core.arrays import Array, compute_safe_reciprocal
from regdesk.plotting.canvas import PlotCanvas, PlotViewport, TextAlignment, measure_text_width
from regdesk.plotting.theme import ColorRole


class MarkHit(NamedTuple):
    """The point of a mark that is nearest to the mouse pointer."""

    distance_pixels: float
    x: float
    y: float
    name: str = ""
    key: int | None = None  # the index of the table row, term or step that the point represents


class Mark(ABC):
    is_clipped = True  # to the plot area

    @abstractmethod
    def paint(self, canvas: PlotCanvas) -> None: ...

    def find_nearest_hit(self, viewport: PlotViewport, point: QPointF) -> MarkHit | None:
        """Return the part nearest to `point`, in pixels, or None if the mark has no tooltip."""
        return None


@dataclass(frozen=True, eq=False)
class LineMark(Mark):
    x: Array
    y: Array
    color_role: ColorRole = 0
    name: str = ""
    line_width: float = 2
    is_dashed: bool = False
    key: int | None = None

    def paint(self, canvas: PlotCanvas) -> None:
        canvas.set_stroke(self.color_role, self.line_width, self.is_dashed)
        canvas.painter.drawPolyline(canvas.build_polygon(self.x, self.y))

    def find_nearest_hit(self, viewport: PlotViewport, point: QPointF) -> MarkHit | None:
        if not len(self.x):
            return None
        x_distances = viewport.map_x_to_pixels(self.x) - point.x()
        y_distances = viewport.map_y_to_pixels(self.y) - point.y()
        index, order = int(np.argmin(np.abs(x_distances))), np.argsort(x_distances)
        line_distance = abs(np.interp(0, x_distances[order], y_distances[order], np.inf, np.inf))
        distance = min(line_distance, np.hypot(x_distances[index], y_distances[index]))
        return MarkHit(distance, self.x[index], self.y[index], self.name, self.key)


@dataclass(frozen=True, eq=False)
class BandMark(Mark):
    x: Array
    lower_bounds: Array
    upper_bounds: Array
    color_role: ColorRole = 0

    def paint(self, canvas: PlotCanvas) -> None:
        canvas.set_fill(self.color_role, 0.13)
        outline_x = np.append(self.x, self.x[::-1])
        outline_y = np.append(self.lower_bounds, self.upper_bounds[::-1])
        canvas.painter.drawPolygon(canvas.build_polygon(outline_x, outline_y))


@dataclass(frozen=True, eq=False)
class SegmentMark(Mark):
    """Unconnected line segments, such as error bars or a contour."""

    x: Array  # (segments, 2)
    y: Array  # (segments, 2)
    color_role: ColorRole = "text"
    line_width: float = 2

    def paint(self, canvas: PlotCanvas) -> None:
        canvas.set_stroke(self.color_role, self.line_width)
        start_x, end_x = canvas.viewport.map_x_to_pixels(self.x).T.tolist()
        start_y, end_y = canvas.viewport.map_y_to_pixels(self.y).T.tolist()
        canvas.painter.drawLines(list(map(QLineF, start_x, start_y, end_x, end_y, strict=True)))


@dataclass(frozen=True, eq=False)
class BarMark(Mark):
    """Horizontal bars at the positions 0, 1, 2, … of a category axis."""

    start_values: Array
    end_values: Array
    color_roles: Sequence[ColorRole]
    annotations: Sequence[str] = ()  # drawn to the right of each bar

    def paint(self, canvas: PlotCanvas) -> None:
        viewport, area, bar_count = canvas.viewport, canvas.viewport.plot_area, len(self.end_values)
        starts = viewport.map_x_to_pixels(self.start_values)
        ends = viewport.map_x_to_pixels(self.end_values)
        centers = viewport.map_y_to_pixels(np.arange(bar_count))
        height = min(16.0, 0.7 * area.height() / bar_count)
        for start, end, y, color_role in zip(starts, ends, centers, self.color_roles, strict=True):
            canvas.set_fill(color_role)
            rect = QRectF(min(start, end), y - height / 2, max(abs(end - start), 1), height)
            canvas.painter.drawRoundedRect(rect, 2, 2)
        if self.annotations and area.height() >= 12 * bar_count:
            for text, end, y in zip(self.annotations, ends, centers, strict=True):
                rect = QRectF(end + 6, y - 8, area.right() - end - 6, 16)
                canvas.draw_text(text, rect, TextAlignment.AlignLeft)

    def find_nearest_hit(self, viewport: PlotViewport, point: QPointF) -> MarkHit | None:
        _, y = viewport.map_pixel_to_data(point.x(), point.y())
        index = _round_to_index(y, len(self.end_values))
        return MarkHit(0, self.end_values[index] - self.start_values[index], index, key=index)


@dataclass(frozen=True, eq=False)
class ConfusionMatrixMark(Mark):
    """A square matrix on two category axes, first row at the top, with a distinct diagonal."""

    weighted_counts: Array

    def paint(self, canvas: PlotCanvas) -> None:
        area, counts = canvas.viewport.plot_area, self.weighted_counts
        width, height = area.width() / len(counts), area.height() / len(counts)
        row_fractions = counts * compute_safe_reciprocal(counts.sum(axis=1, keepdims=True))
        is_large = min(width / 2, height) > 36
        font_size = 15 if is_large else 11
        for (row, column), count in np.ndenumerate(counts):
            left, top = area.left() + column * width, area.top() + row * height
            rect = QRectF(left, top, width - 2, height - 2)
            opacity = 0.06 + 0.4 * float(row_fractions[row, column])
            canvas.painter.fillRect(rect, canvas.theme.get_color(int(row != column), opacity))
            if height > 13:
                text = _format_weighted_count(float(count))
                canvas.draw_text(
                    text, rect, TextAlignment.AlignHCenter, "text", font_size, bold=is_large
                )

    def find_nearest_hit(self, viewport: PlotViewport, point: QPointF) -> MarkHit | None:
        values = viewport.map_pixel_to_data(point.x(), point.y())
        x, y = (_round_to_index(value, len(self.weighted_counts)) for value in values)
        return MarkHit(0, x, y, f"Rows: {_format_weighted_count(self.weighted_counts[-1 - y, x])}")


@dataclass(frozen=True, eq=False)
class ReferenceLineMark(Mark):
    """A dashed line across the plot, at a value of x or of y."""

    value: float
    label: str = ""
    is_vertical: bool = True
    prefers_right_label: bool = False  # for a vertical line, if the label fits on that side

    def paint(self, canvas: PlotCanvas) -> None:
        area, width = canvas.viewport.plot_area, measure_text_width(self.label)
        canvas.set_stroke("muted", 1, is_dashed=True)
        if self.is_vertical:
            x = round(float(canvas.viewport.map_x_to_pixels(self.value))) + 0.5
            canvas.painter.drawLine(QLineF(x, area.top(), x, area.bottom()))
            if self.prefers_right_label:
                fits_preferred_side = x + width + 5 < area.right()
            else:
                fits_preferred_side = x - width - 4 > area.left()
            is_on_right = fits_preferred_side == self.prefers_right_label
            left = x + 5 if is_on_right else x - width - 4
            top = area.top() + (16 if fits_preferred_side else 32)
        else:
            y = round(float(canvas.viewport.map_y_to_pixels(self.value))) + 0.5
            canvas.painter.drawLine(QLineF(area.left(), y, area.right(), y))
            left = area.right() - width - 12
            top = y - 17 if y - 17 > area.top() else y + 1
        canvas.draw_caption(self.label, QRectF(left, top, width, 16))


@dataclass(frozen=True, eq=False)
class DragHandleMark(Mark):
    """A vertical line that can be dragged, with a label below it."""

    value: float
    label: str = ""
    color_role: ColorRole = "text"
    line_width: float = 1.5
    is_clipped = False

    def paint(self, canvas: PlotCanvas) -> None:
        area = canvas.viewport.plot_area
        x = float(canvas.viewport.map_x_to_pixels(self.value).clip(area.left(), area.right()))
        canvas.set_stroke(self.color_role, self.line_width)
        canvas.painter.drawLine(QLineF(x, area.top(), x, area.bottom()))
        if self.label:
            width = measure_text_width(self.label, bold=True) + 16
            rect = QRectF(x - width / 2, area.bottom() + 1, width, 19)
            canvas.painter.fillRect(rect.adjusted(-14, 0, 14, 0), canvas.theme.get_color("card"))
            canvas.set_fill("text")
            canvas.painter.drawRoundedRect(rect, 9.5, 9.5)
            canvas.draw_text(self.label, rect, TextAlignment.AlignHCenter, "card", bold=True)


@dataclass(frozen=True, eq=False)
class AnnotationMark(Mark):
    """Text in a corner of the plot area."""

    text: str
    is_right_aligned: bool = False
    is_bottom_aligned: bool = False

    def paint(self, canvas: PlotCanvas) -> None:
        area = canvas.viewport.plot_area
        width = min(measure_text_width(self.text), area.width() - 12)
        left = area.right() - 6 - width if self.is_right_aligned else area.left() + 6
        top = area.bottom() - 18 if self.is_bottom_aligned else area.top()
        canvas.draw_caption(self.text, QRectF(left, top, width, 16))


def _round_to_index(value: float, length: int) -> int:
    return min(max(round(value), 0), length - 1)


def _format_weighted_count(count: float) -> str:
    return f"{count:,.0f}" if abs(count - round(count)) < 1e-6 else format_number(count)
