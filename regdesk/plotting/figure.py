"""A figure's layout and painting, which are the same on screen, in an image and in a report."""

from collections.abc import Sequence
from dataclasses import dataclass

from PySide6.QtCore import QLineF, QRectF, QSizeF
from PySide6.QtGui import QPainter

from regdesk.plotting.axes import PlotAxis
from regdesk.plotting.canvas import PlotCanvas, PlotViewport, TextAlignment, measure_text_width
from regdesk.plotting.marks import Mark
from regdesk.plotting.theme import ColorRole, Theme

LEFT_MARGIN_PIXELS = 64
RIGHT_MARGIN_PIXELS = 14
SIDE_LEGEND_MARGIN_PIXELS = 118  # the right margin when it contains the legend
TITLE_HEIGHT_PIXELS = 28
TICK_LABEL_HEIGHT_PIXELS = 22
AXIS_LABEL_HEIGHT_PIXELS = 16
LEGEND_ROW_HEIGHT_PIXELS = 18
X_TICK_SPACING_PIXELS = 58
MAX_MEASURED_CATEGORY_COUNT = 60


@dataclass(frozen=True, eq=False)
class Figure:
    title: str
    x_axis: PlotAxis
    y_axis: PlotAxis
    static_marks: Sequence[Mark] = ()  # the window repaints these only if the sequence is replaced
    dynamic_marks: Sequence[Mark] = ()
    legend: Sequence[tuple[str, ColorRole]] = ()
    has_side_legend: bool = False  # otherwise the legend is on the title's line

    def compute_viewport(self, bounds: QRectF) -> PlotViewport:
        left_margin: float = LEFT_MARGIN_PIXELS
        if self.y_axis.category_names:
            text_width = _measure_category_width(self.y_axis) + _get_label_height(self.y_axis)
            left_margin = min(text_width + 14, bounds.width() / 3)
        right_margin = SIDE_LEGEND_MARGIN_PIXELS if self.has_side_legend else RIGHT_MARGIN_PIXELS
        bottom_margin = TICK_LABEL_HEIGHT_PIXELS
        if not self.x_axis.is_hidden:
            bottom_margin += AXIS_LABEL_HEIGHT_PIXELS
        area = bounds.adjusted(left_margin, TITLE_HEIGHT_PIXELS, -right_margin, -bottom_margin)
        area.setSize(area.size().expandedTo(QSizeF(10, 10)))
        return PlotViewport(area, self.x_axis, self.y_axis)

    def paint(self, painter: QPainter, bounds: QRectF, theme: Theme) -> None:
        canvas = PlotCanvas(painter, self.compute_viewport(bounds), theme)
        painter.fillRect(bounds, theme.get_color("card"))
        self.paint_decorations(canvas, bounds)
        paint_marks(canvas, [*self.static_marks, *self.dynamic_marks])

    def paint_decorations(self, canvas: PlotCanvas, bounds: QRectF) -> None:
        """Paint the title, legend, axes and grid lines."""
        self._paint_title_and_legend(canvas, bounds)
        if not self.x_axis.is_hidden:
            _paint_x_axis(canvas)
        _paint_y_axis(canvas, bounds)

    def _paint_title_and_legend(self, canvas: PlotCanvas, bounds: QRectF) -> None:
        area, right = canvas.viewport.plot_area, bounds.right() - RIGHT_MARGIN_PIXELS
        if self.has_side_legend:
            height = LEGEND_ROW_HEIGHT_PIXELS
            rect = QRectF(area.right() + 8, area.top(), SIDE_LEGEND_MARGIN_PIXELS - 10, height)
            for text, color_role in self.legend[: int(area.height() // height)]:
                canvas.draw_text(text, rect, TextAlignment.AlignLeft, color_role, 12)
                rect.translate(0, height)
        else:
            for text, color_role in reversed(self.legend):
                width = min(measure_text_width(text, 12), 0.55 * bounds.width() / len(self.legend))
                rect = QRectF(right - width, bounds.top(), width, 22)
                canvas.draw_text(text, rect, TextAlignment.AlignRight, color_role, 12)
                right -= width + 10
        rect = QRectF(bounds.left() + 4, bounds.top(), right - bounds.left() - 4, 22)
        canvas.draw_text(self.title, rect, TextAlignment.AlignLeft, "text", 13, bold=True)


def paint_marks(canvas: PlotCanvas, marks: Sequence[Mark]) -> None:
    painter = canvas.painter
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    for mark in marks:
        painter.save()
        if mark.is_clipped:
            painter.setClipRect(canvas.viewport.plot_area.toAlignedRect())
        mark.paint(canvas)
        painter.restore()


def _measure_category_width(axis: PlotAxis) -> float:
    return max(map(measure_text_width, axis.category_names[:MAX_MEASURED_CATEGORY_COUNT]))


def _get_label_height(axis: PlotAxis) -> int:
    return AXIS_LABEL_HEIGHT_PIXELS if axis.label else 0


def _paint_x_axis(canvas: PlotCanvas) -> None:
    area, axis = canvas.viewport.plot_area, canvas.viewport.x_axis
    spacing: float = X_TICK_SPACING_PIXELS
    if axis.category_names:
        spacing = min(_measure_category_width(axis) + 8, spacing)
    ticks = axis.compute_ticks(max(3, int(area.width() // spacing)))
    width = area.width() / len(ticks) - 4 if axis.category_names else 100
    for x, text in zip(canvas.viewport.map_x_to_pixels(list(ticks)), ticks.values(), strict=True):
        rect = QRectF(x - width / 2, area.bottom() + 2, width, 18)
        canvas.draw_text(text, rect, TextAlignment.AlignHCenter)
    label_top = area.bottom() + TICK_LABEL_HEIGHT_PIXELS - 2
    rect = QRectF(area.left(), label_top, area.width(), AXIS_LABEL_HEIGHT_PIXELS)
    canvas.draw_text(axis.label, rect, TextAlignment.AlignHCenter)


def _paint_y_axis(canvas: PlotCanvas, bounds: QRectF) -> None:
    area, axis, painter = canvas.viewport.plot_area, canvas.viewport.y_axis, canvas.painter
    spacing = 12 if axis.category_names else 26
    ticks = axis.compute_ticks(max(3, int(area.height() // spacing)))
    left = bounds.left() + _get_label_height(axis)
    for y, text in zip(canvas.viewport.map_y_to_pixels(list(ticks)), ticks.values(), strict=True):
        if not axis.category_names:
            canvas.set_stroke("grid")
            painter.drawLine(QLineF(area.left(), round(y) + 0.5, area.right(), round(y) + 0.5))
        rect = QRectF(left, y - 8, area.left() - left - 6, 16)
        canvas.draw_text(text, rect, TextAlignment.AlignRight)
    painter.save()
    painter.translate(bounds.left(), area.bottom() + 14)
    painter.rotate(-90)
    rect = QRectF(0, 0, area.height() + 20, AXIS_LABEL_HEIGHT_PIXELS)
    canvas.draw_text(axis.label, rect, TextAlignment.AlignHCenter)
    painter.restore()
