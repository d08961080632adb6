"""The drawing context of a mark: a painter, the mapping from data to pixels, and a theme."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from pyqtgraph.functions import create_qpolygonf, ndarray_from_qpolygonf
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QFontMetricsF, QPainter, QPen, QPolygonF

from regdesk.core.arrays import Array
from regdesk.plotting.axes import PlotAxis
from regdesk.plotting.theme import ColorRole, Theme, create_font

TextAlignment = Qt.AlignmentFlag

MAX_NORMALIZED_COORDINATE = 20  # in plot lengths; Qt is slow with coordinates far beyond this


class PlotViewport(NamedTuple):
    """The mapping between data values and pixels."""

    plot_area: QRectF
    x_axis: PlotAxis
    y_axis: PlotAxis

    def map_x_to_pixels(self, values: ArrayLike) -> Array:
        area = self.plot_area
        return area.left() + _normalize_and_clip(self.x_axis, values) * area.width()

    def map_y_to_pixels(self, values: ArrayLike) -> Array:
        area = self.plot_area
        return area.bottom() - _normalize_and_clip(self.y_axis, values) * area.height()

    def map_pixel_to_data(self, pixel_x: float, pixel_y: float) -> tuple[float, float]:
        """Return the data (x, y) at a pixel, clipped to the axis limits."""
        area = self.plot_area
        return (
            self.x_axis.denormalize_value((pixel_x - area.left()) / area.width()),
            self.y_axis.denormalize_value((area.bottom() - pixel_y) / area.height()),
        )


@dataclass(frozen=True)
class PlotCanvas:
    painter: QPainter
    viewport: PlotViewport
    theme: Theme

    def build_polygon(self, x: ArrayLike, y: ArrayLike) -> QPolygonF:
        """Return the finite data points (`x`, `y`) in pixels."""
        viewport = self.viewport
        points = np.column_stack([viewport.map_x_to_pixels(x), viewport.map_y_to_pixels(y)])
        points = points[np.isfinite(points).all(axis=1)]
        if not len(points):
            return QPolygonF()
        polygon = create_qpolygonf(len(points))
        ndarray_from_qpolygonf(polygon)[:] = points
        return polygon

    def set_stroke(self, color_role: ColorRole, width: float = 1, is_dashed: bool = False) -> None:
        pen = QPen(self.theme.get_color(color_role), width)
        if is_dashed:
            pen.setDashPattern([3, 3])
        self.painter.setPen(pen)
        self.painter.setBrush(Qt.BrushStyle.NoBrush)

    def set_fill(self, color_role: ColorRole, opacity: float = 1.0) -> None:
        self.painter.setPen(Qt.PenStyle.NoPen)
        self.painter.setBrush(self.theme.get_color(color_role, opacity))

    def draw_text(
        self,
        text: str,
        rect: QRectF,
        alignment: TextAlignment,
        color_role: ColorRole = "muted",
        font_size: int = 11,
        bold: bool = False,
    ) -> None:
        """Draw `text` as one line of plain text, elided to the width of `rect`."""
        font = create_font(font_size, bold)
        self.painter.setFont(font)
        self.painter.setPen(self.theme.get_color(color_role))
        elided_text = QFontMetricsF(font).elidedText(
            " ".join(text.split()), Qt.TextElideMode.ElideMiddle, rect.width()
        )
        self.painter.drawText(rect, alignment | TextAlignment.AlignVCenter, elided_text)

    def draw_caption(self, text: str, rect: QRectF) -> None:
        """Draw `text` on a translucent background, so that it is legible over other marks."""
        if text:
            self.painter.fillRect(rect.adjusted(-1, 1, 0, -1), self.theme.get_color("card", 0.75))
            self.draw_text(text, rect, TextAlignment.AlignLeft)


def measure_text_width(text: str, font_size: int = 11, bold: bool = False) -> float:
    return QFontMetricsF(create_font(font_size, bold)).horizontalAdvance(text) + 2


def _normalize_and_clip(axis: PlotAxis, values: ArrayLike) -> Array:
    return axis.normalize_values(values).clip(-MAX_NORMALIZED_COORDINATE, MAX_NORMALIZED_COORDINATE)
