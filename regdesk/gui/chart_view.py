"""An interactive figure, with hover, zoom, click and drag."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import pyqtgraph as pg
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QContextMenuEvent, QHideEvent, QMouseEvent, QPainter, QResizeEvent
from PySide6.QtWidgets import QGraphicsItem, QSizePolicy, QToolTip

from regdesk.gui import style
from regdesk.gui.chart_menu import create_chart_menu
from regdesk.gui.error_reporting import defer_paint_errors
from regdesk.gui.session import Session
from regdesk.gui.widgets import format_tooltip
from regdesk.plotting.axes import PlotAxis
from regdesk.plotting.canvas import PlotCanvas, PlotViewport
from regdesk.plotting.figure import Figure, paint_marks
from regdesk.plotting.marks import DragHandleMark, MarkHit

HIT_RADIUS_PIXELS = 8
DRAG_THRESHOLD_PIXELS = 4  # a shorter movement between press and release is a click


class ChartLayer(pg.GraphicsWidget):  # type: ignore[misc]
    def __init__(self, paint_callback: Callable[[QPainter], None]) -> None:
        super().__init__()
        self.paint_callback = paint_callback
        self.setAcceptedMouseButtons(Qt.MouseButton.NoButton)

    def paint(self, painter: QPainter, *_: object) -> None:
        with defer_paint_errors():
            self.paint_callback(painter)


class ChartView(pg.GraphicsView):  # type: ignore[misc]
    """Paints a figure in two layers: cached static marks, and dynamic marks that follow a drag.

    One graphics item per curve or marker would take 75 to 222 ms per frame. A figure with a
    `DragHandleMark` is draggable; any other supports zooming, panning and clicking on marks.
    """

    mark_hovered = Signal(object)  # the key of the mark under the pointer, or None
    mark_clicked = Signal(int)
    handle_dragged = Signal(float)
    mouse_released = Signal()

    def __init__(self, session: Session, key_formatter: Callable[[int], str] | None = None) -> None:
        """`key_formatter` returns the tooltip line that describes a mark's key."""
        super().__init__(background=None)
        self.session = session
        self.key_formatter = key_formatter
        self.figure: Figure | None = None  # with the zoom applied to its axes
        self._unzoomed_figure: Figure | None = None
        self._press_position: QPointF | None = None
        # The view box only handles zooming and panning. Its range is in fractions of each axis.
        self._view_box = pg.ViewBox(enableMenu=False, defaultPadding=0)
        self._view_box.setLimits(minXRange=1e-9, minYRange=1e-9, maxXRange=1e100, maxYRange=1e100)
        self._view_box.sigRangeChangedManually.connect(self._apply_zoom)
        self._static_layer = ChartLayer(self._paint_static_layer)
        self._static_layer.setCacheMode(QGraphicsItem.CacheMode.DeviceCoordinateCache)
        self._dynamic_layer = ChartLayer(self._paint_dynamic_layer)
        for item in (self._view_box, self._static_layer, self._dynamic_layer):
            self.addItem(item)
        self.setMinimumSize(170, 120)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # for the context-menu key

    def set_figure(self, figure: Figure | None) -> None:
        """Display `figure`. The zoom is preserved if its axes equal those of the previous one."""
        previous, self._unzoomed_figure = self._unzoomed_figure, figure
        if not (
            previous
            and figure
            and self.figure
            and (previous.x_axis, previous.y_axis) == (figure.x_axis, figure.y_axis)
        ):
            self._reset_zoom()
            return
        self.figure = replace(figure, x_axis=self.figure.x_axis, y_axis=self.figure.y_axis)
        if (
            previous.title != figure.title
            or previous.legend != figure.legend
            or previous.static_marks is not figure.static_marks
        ):
            self._static_layer.update()
        self._dynamic_layer.update()

    @property
    def plot_frame(self) -> PlotViewport:
        assert self.figure
        return self.figure.compute_viewport(QRectF(self.rect()))

    @property
    def is_draggable(self) -> bool:
        marks = self.figure.dynamic_marks if self.figure else ()
        return any(isinstance(mark, DragHandleMark) for mark in marks)

    def find_nearest_mark(self, point: QPointF) -> MarkHit | None:
        """Return the nearest hit within `HIT_RADIUS_PIXELS` of `point`; the top mark wins ties."""
        if not self.figure:
            return None
        viewport = self.plot_frame
        if not viewport.plot_area.adjusted(-4, -4, 4, 4).contains(point):
            return None
        marks = [*self.figure.static_marks, *self.figure.dynamic_marks]
        hits = (mark.find_nearest_hit(viewport, point) for mark in reversed(marks))
        near_hits = [hit for hit in hits if hit and hit.distance_pixels <= HIT_RADIUS_PIXELS]
        return min(near_hits, key=lambda hit: hit.distance_pixels, default=None)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() != Qt.MouseButton.LeftButton:
            return
        self._press_position = event.position()
        if self.is_draggable:
            self._drag_handle(event)
        else:
            super().mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._press_position is None:
            self._show_tooltip(event)
        elif self.is_draggable:
            self._drag_handle(event)
        else:
            super().mouseMoveEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        press_position, self._press_position = self._press_position, None
        if press_position is None:
            return
        self.mouse_released.emit()
        if self.is_draggable:
            return
        super().mouseReleaseEvent(event)
        is_click = (event.position() - press_position).manhattanLength() < DRAG_THRESHOLD_PIXELS
        if is_click and (hit := self.find_nearest_mark(press_position)) and hit.key is not None:
            self.mark_clicked.emit(hit.key)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if self.is_draggable:
            self.mousePressEvent(event)
        else:
            self._reset_zoom()

    def hideEvent(self, event: QHideEvent) -> None:
        """End any drag, because a hidden widget receives no release event."""
        if self._press_position is not None:
            self._press_position = None
            self.mouse_released.emit()

    def leaveEvent(self, event: QEvent) -> None:
        self.mark_hovered.emit(None)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        if self.figure:
            reset_zoom = None if self.is_draggable else self._reset_zoom
            create_chart_menu(self, self.session, self.figure, reset_zoom).popup(event.globalPos())

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        super().resizeEvent(event)
        if event:  # pyqtgraph also calls this with None, before the layers exist
            self._update_geometry()

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        is_theme_change = event.type() in (QEvent.Type.PaletteChange, QEvent.Type.StyleChange)
        if is_theme_change and hasattr(self, "_dynamic_layer"):
            self._update_geometry()

    def _update_geometry(self) -> None:
        for layer in (self._static_layer, self._dynamic_layer):
            layer.setGeometry(QRectF(self.rect()))
            layer.update()
        if self.figure:
            self._view_box.setGeometry(self.plot_frame.plot_area)

    def _reset_zoom(self) -> None:
        self.figure = self._unzoomed_figure
        self._view_box.setRange(xRange=(0, 1), yRange=(0, 1))
        is_zoomable = self.figure is not None and not self.is_draggable
        self._view_box.setMouseEnabled(is_zoomable, is_zoomable)
        self.setAccessibleName(self.figure.title if self.figure else "")
        self.viewport().setCursor(
            Qt.CursorShape.SizeHorCursor if self.is_draggable else Qt.CursorShape.ArrowCursor
        )
        self._update_geometry()

    def _apply_zoom(self) -> None:
        figure = self._unzoomed_figure
        if not figure or self.is_draggable:
            return
        x_fractions, y_fractions = self._view_box.viewRange()
        x_axis = _zoom_axis(figure.x_axis, x_fractions)
        y_axis = _zoom_axis(figure.y_axis, y_fractions)
        if x_axis.lower_limit < x_axis.upper_limit and y_axis.lower_limit < y_axis.upper_limit:
            self.figure = replace(figure, x_axis=x_axis, y_axis=y_axis)
            self._update_geometry()

    def _drag_handle(self, event: QMouseEvent) -> None:
        QToolTip.hideText()
        self.handle_dragged.emit(self.plot_frame.map_pixel_to_data(event.position().x(), 0)[0])

    def _show_tooltip(self, event: QMouseEvent) -> None:
        hit = self.find_nearest_mark(event.position())
        text = "\n".join(filter(None, self._list_tooltip_lines(event.position(), hit)))
        QToolTip.showText(event.globalPosition().toPoint(), format_tooltip(text), self)
        self.mark_hovered.emit(hit.key if hit else None)

    def _list_tooltip_lines(self, point: QPointF, hit: MarkHit | None) -> list[str]:
        if not (self.figure and (hit or self.plot_frame.plot_area.contains(point))):
            return []
        lines = [hit.name] if hit else []
        if hit and hit.key is not None and self.key_formatter:
            lines.append(self.key_formatter(hit.key))
        values = (hit.x, hit.y) if hit else self.plot_frame.map_pixel_to_data(point.x(), point.y())
        for axis, value in zip((self.figure.x_axis, self.figure.y_axis), values, strict=True):
            if value <= axis.max_tick_value:
                text = axis.format_value(value)
                lines.append(f"{axis.label}: {text}" if axis.label else text)
        return lines

    def _paint_static_layer(self, painter: QPainter) -> None:
        theme = style.get_active_theme()
        painter.fillRect(self.rect(), theme.get_color("card"))
        if self.figure:
            canvas = PlotCanvas(painter, self.plot_frame, theme)
            self.figure.paint_decorations(canvas, QRectF(self.rect()))
            paint_marks(canvas, self.figure.static_marks)

    def _paint_dynamic_layer(self, painter: QPainter) -> None:
        if self.figure:
            canvas = PlotCanvas(painter, self.plot_frame, style.get_active_theme())
            paint_marks(canvas, self.figure.dynamic_marks)


def create_row_chart(session: Session) -> ChartView:
    """Return a chart whose mark keys are table row indices. Clicking a mark shows its row."""
    chart = ChartView(session, lambda row_index: f"Row {row_index + 1:,} (click to see it)")
    chart.mark_clicked.connect(
        lambda row_index: session.rows_requested.emit([row_index], f"Row {row_index + 1:,}.")
    )
    return chart


def _zoom_axis(axis: PlotAxis, fractions: Sequence[float]) -> PlotAxis:
    """Return `axis` limited to two `fractions` of its transformed range."""
    lower, upper = axis.transformed_limits
    return axis.replace_transformed_limits(
        *(lower + fraction * (upper - lower) for fraction in fractions)
    )
