"""Scatter plots: one marker per point for a few points, and a density heatmap for many."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pyqtgraph.functions import ndarray_to_qimage
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QImage, QPaintEngine, QPainter, QPixmap
from shiboken6 import Shiboken

from regdesk.core.arrays import Array, IndexArray
from regdesk.plotting.axes import PlotAxis
from regdesk.plotting.canvas import PlotCanvas, PlotViewport
from regdesk.plotting.marks import Mark, MarkHit
from regdesk.plotting.theme import ColorRole

MIN_SPRITE_MARKER_COUNT = 50
MAX_LARGE_MARKER_COUNT = 300
MAX_MARKER_COUNT = 2000
DENSITY_GRID_SHAPE = (80, 120)  # rows, columns

# Over a heatmap, a point has a marker only if its block of grid cells contains few points.
OUTLIER_BLOCK_SIZE = 4
MAX_OUTLIER_BLOCK_POINT_COUNT = 3
MAX_OUTLIER_MARKER_COUNT = 150


@dataclass(frozen=True, eq=False)
class ScatterMark(Mark):
    x: Array
    y: Array
    color_role: ColorRole = 0
    keys: IndexArray | None = None  # the `MarkHit.key` of each point
    name: str = ""
    marker_size: float | None = None  # None gives translucent markers, sized by their number
    has_square_markers: bool = False

    def paint(self, canvas: PlotCanvas) -> None:
        if self.marker_size:
            size, opacity = self.marker_size, 1.0
        else:
            size, opacity = (4.5, 0.45) if len(self.x) > MAX_LARGE_MARKER_COUNT else (7, 0.75)
        canvas.set_fill(self.color_role, opacity)
        painter, viewport = canvas.painter, canvas.viewport
        x, y = viewport.map_x_to_pixels(self.x), viewport.map_y_to_pixels(self.y)
        centers = np.column_stack([x, y])[np.isfinite(x + y)]
        is_raster = painter.paintEngine().type() == QPaintEngine.Type.Raster
        if is_raster and len(centers) >= MIN_SPRITE_MARKER_COUNT:
            self._draw_sprites(painter, centers, size)
        else:
            for center_x, center_y in centers.tolist():
                self._draw_marker(painter, center_x, center_y, size)

    def find_nearest_hit(self, viewport: PlotViewport, point: QPointF) -> MarkHit | None:
        distances = np.hypot(
            viewport.map_x_to_pixels(self.x) - point.x(),
            viewport.map_y_to_pixels(self.y) - point.y(),
        )
        if not np.isfinite(distances).any():
            return None
        index = int(np.nanargmin(distances))
        key = None if self.keys is None else int(self.keys[index])
        return MarkHit(distances[index] - 4, self.x[index], self.y[index], self.name, key)

    def _draw_sprites(self, painter: QPainter, centers: Array, size: float) -> None:
        """Copy one marker image to all `centers` (points, 2): far faster than drawing each."""
        pixel_ratio = painter.deviceTransform().m11()
        width, scale = int(size * pixel_ratio) + 2, 1 / pixel_ratio
        sprite = QImage(width, width, QImage.Format.Format_ARGB32_Premultiplied)
        sprite.fill(Qt.GlobalColor.transparent)
        with QPainter(sprite) as sprite_painter:
            sprite_painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            sprite_painter.setPen(painter.pen())
            sprite_painter.setBrush(painter.brush())
            self._draw_marker(sprite_painter, width / 2, width / 2, size * pixel_ratio)
        # The fields of a PixmapFragment: center, source rectangle, scales, rotation and opacity.
        fragments = np.empty((len(centers), 10))
        fragments[:, :2], fragments[:, 2:] = centers, (0, 0, width, width, scale, scale, 0, 1)
        # PySide takes the first element of a C array, and has no overload for a list.
        first_fragment: Any = Shiboken.wrapInstance(fragments.ctypes.data, QPainter.PixmapFragment)
        painter.drawPixmapFragments(first_fragment, len(centers), QPixmap.fromImage(sprite))

    def _draw_marker(self, painter: QPainter, x: float, y: float, size: float) -> None:
        if self.has_square_markers:
            width = 0.88 * size  # the same area as the circle
            painter.drawRect(QRectF(x - width / 2, y - width / 2, width, width))
        else:
            painter.drawEllipse(QPointF(x, y), size / 2, size / 2)


@dataclass(frozen=True, eq=False)
class HeatmapMark(Mark):
    """A uniform grid between the limits of two axes, with a colour and opacity for each cell."""

    x_axis: PlotAxis
    y_axis: PlotAxis
    opacity: Array  # (rows, columns), lowest y first
    color_roles: Sequence[ColorRole] = (0,)
    color_indices: IndexArray | int = 0  # into `color_roles`

    def paint(self, canvas: PlotCanvas) -> None:
        palette = np.array(
            [canvas.theme.get_color(role).rgb() & 0xFFFFFF for role in self.color_roles], np.uint32
        )
        pixels = palette[self.color_indices] | (255 * self.opacity).astype(np.uint32) << 24
        pixels = np.ascontiguousarray(pixels[::-1])
        left, right = canvas.viewport.map_x_to_pixels(self.x_axis.limits)
        bottom, top = canvas.viewport.map_y_to_pixels(self.y_axis.limits)
        image = ndarray_to_qimage(pixels, QImage.Format.Format_ARGB32)
        canvas.painter.drawImage(QRectF(left, top, right - left, bottom - top), image.copy())


def build_scatter_marks(
    x: Array,
    y: Array,
    x_axis: PlotAxis,
    y_axis: PlotAxis,
    keys: IndexArray,
    color_role: ColorRole = 0,
    has_square_markers: bool = False,
) -> list[Mark]:
    """Return markers, or above `MAX_MARKER_COUNT` a heatmap with markers for isolated points."""
    if len(x) <= MAX_MARKER_COUNT:
        return [ScatterMark(x, y, color_role, keys, has_square_markers=has_square_markers)]
    row_count, column_count = DENSITY_GRID_SHAPE
    x_fractions, y_fractions = x_axis.normalize_values(x), y_axis.normalize_values(y)
    visible_indices = np.flatnonzero(
        (x_fractions >= 0) & (x_fractions < 1) & (y_fractions >= 0) & (y_fractions < 1)
    )
    rows = (y_fractions[visible_indices] * row_count).astype(np.intp)
    columns = (x_fractions[visible_indices] * column_count).astype(np.intp)
    flat_counts = np.bincount(rows * column_count + columns, minlength=row_count * column_count)
    counts = flat_counts.reshape(DENSITY_GRID_SHAPE)
    opacity = np.where(counts > 0, 0.28 + 0.67 * np.sqrt(counts / counts.max(initial=1)), 0)

    size = OUTLIER_BLOCK_SIZE
    block_counts = counts.reshape(row_count // size, size, -1, size).sum(axis=(1, 3))
    neighbor_counts = block_counts[rows // size, columns // size]
    is_outlier = neighbor_counts <= MAX_OUTLIER_BLOCK_POINT_COUNT
    order = np.argsort(neighbor_counts[is_outlier], kind="stable")[:MAX_OUTLIER_MARKER_COUNT]
    outlier_indices = visible_indices[is_outlier][order]
    markers = ScatterMark(
        x[outlier_indices],
        y[outlier_indices],
        color_role,
        keys[outlier_indices],
        marker_size=4,
        has_square_markers=has_square_markers,
    )
    return [HeatmapMark(x_axis, y_axis, opacity, (color_role,)), markers]
