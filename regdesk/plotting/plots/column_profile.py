"""The two figures of a column profile, which share an x axis: mean target and row counts."""

from dataclasses import dataclass, replace

import numpy as np
from PySide6.QtCore import QPointF, QRectF

from regdesk.analysis.column_profile import ColumnProfile, EffectValues, Histogram, TargetSummary
from regdesk.core.arrays import Array, IndexArray
from regdesk.plotting.axes import AxisScale, PlotAxis
from regdesk.plotting.canvas import PlotCanvas, PlotViewport, TextAlignment
from regdesk.plotting.figure import Figure
from regdesk.plotting.marks import LineMark, Mark, MarkHit, ReferenceLineMark, SegmentMark
from regdesk.plotting.scatter import ScatterMark

OBSERVED_COLOR, EFFECT_COLOR = 0, 1
MIN_LARGE_MARKER_ROW_COUNT = 10
# The missing values are drawn beside the range of the others, at these fractions of that range.
MISSING_BAR_FRACTIONS = np.array([1.09, 1.15])


@dataclass(frozen=True, eq=False)
class HistogramMark(Mark):
    histogram: Histogram
    color_role: str = "accent"
    label: str = ""  # drawn below the axis
    is_clipped = False

    def paint(self, canvas: PlotCanvas) -> None:
        viewport, area = canvas.viewport, canvas.viewport.plot_area
        edges = viewport.map_x_to_pixels(self.histogram.edges).tolist()
        tops = viewport.map_y_to_pixels(self.histogram.row_counts).tolist()
        canvas.set_fill(self.color_role, 0.42)
        for index in np.flatnonzero(self.histogram.row_counts).tolist():
            height = max(area.bottom() - tops[index], 1)
            width = edges[index + 1] - edges[index] - 1
            canvas.painter.drawRect(QRectF(edges[index] + 0.5, area.bottom(), width, -height))
        label_rect = QRectF((edges[0] + edges[-1]) / 2 - 30, area.bottom() + 2, 60, 18)
        canvas.draw_text(self.label, label_rect, TextAlignment.AlignHCenter)

    def find_nearest_hit(self, viewport: PlotViewport, point: QPointF) -> MarkHit | None:
        edges, row_counts = self.histogram
        index = int(np.searchsorted(edges, viewport.map_pixel_to_data(point.x(), 0)[0])) - 1
        if not 0 <= index < len(row_counts):
            return None
        return MarkHit(0, edges[index : index + 2].mean(), row_counts[index], self.label)


@dataclass(frozen=True, eq=False)
class BinCountMark(Mark):
    """The row count of each bin, at the top of the plot area, if it fits between the edges."""

    bins: Histogram

    def paint(self, canvas: PlotCanvas) -> None:
        edges = canvas.viewport.map_x_to_pixels(self.bins.edges).tolist()
        top = canvas.viewport.plot_area.top()
        for index, row_count in enumerate(self.bins.row_counts.tolist()):
            text, width = f"{row_count:,}", edges[index + 1] - edges[index]
            if width > 7 * len(text):
                rect = QRectF(edges[index], top, width, 14)
                canvas.draw_text(text, rect, TextAlignment.AlignHCenter)


class ColumnProfilePlot:
    """Fixes the axes from one fit's `effect`, and then draws that of any preview."""

    def __init__(self, profile: ColumnProfile, effect: EffectValues | None) -> None:
        self._profile = profile
        self._group_count = len(profile.row_counts) - profile.groups.has_missing_group
        self._missing_edges: Array | None = None
        if numeric := profile.numeric:
            histogram = numeric.histogram
            extent = np.append(histogram.edges, profile.cut_points or ())
            low, high = extent.min(), extent.max()
            self._edges = np.array([low, *(profile.cut_points or ()), high])
            self._positions = numeric.group_means.clip(low, high)
            if profile.cut_points is not None:
                self._positions[: self._group_count] = (self._edges[1:] + self._edges[:-1]) / 2
            if profile.groups.has_missing_group:
                self._missing_edges = low + (high - low) * MISSING_BAR_FRACTIONS
                self._positions[-1] = self._missing_edges.mean()
                extent = np.append(extent, self._missing_edges)
            scale: AxisScale = "date" if profile.column_type == "date" else "linear"
            x_axis = PlotAxis.from_values(profile.name, extent, scale, margin=0.02)
            x_axis = replace(x_axis, max_tick_value=high)
        else:
            self._positions = np.arange(len(profile.row_counts), dtype=float)
            self._edges = np.append(self._positions, len(self._positions)) - 0.5
            histogram = Histogram(self._edges, profile.row_counts)
            x_axis = PlotAxis.from_categories(
                f"{(profile.period or '').capitalize()} of {profile.name}",
                tuple(profile.groups.labels),
            )
        self.count_figure = self._build_count_figure(x_axis, histogram)
        self._mean_figure = profile.target and self._build_mean_figure(
            replace(x_axis, is_hidden=True), profile.target, effect
        )

    def build_mean_figure(self, effect: EffectValues | None) -> Figure | None:
        """Return the figure of the mean target with `effect`, or None if there is no target."""
        if not (self._mean_figure and effect and self._profile.effect):
            return self._mean_figure
        marks: list[Mark] = []
        if effect.curve is not None and (curve_x := self._profile.effect.curve_x) is not None:
            marks.append(LineMark(curve_x, effect.curve, EFFECT_COLOR, "Fitted effect", 2.5))
        else:
            marks.append(_build_steps(self._edges, effect.by_group[: len(self._edges) - 1]))
        if self._missing_edges is not None:
            marks.append(_build_steps(self._missing_edges, effect.by_group[-1:]))
        return replace(self._mean_figure, dynamic_marks=[*marks, *self._mean_figure.dynamic_marks])

    def _build_count_figure(self, x_axis: PlotAxis, histogram: Histogram) -> Figure:
        profile = self._profile
        marks: list[Mark] = [HistogramMark(histogram)]
        if self._missing_edges is not None:
            missing_bar = Histogram(self._missing_edges, profile.row_counts[-1:])
            marks.append(HistogramMark(missing_bar, "muted", "missing"))
        max_count = max(int(histogram.row_counts.max()), profile.missing_count, 1)
        headroom = 1.05
        if profile.cut_points is not None:
            bins = Histogram(self._edges, profile.row_counts[: self._group_count])
            marks.append(BinCountMark(bins))
            headroom = 1.3
        return Figure("Rows", x_axis, PlotAxis("", 0, headroom * max_count, "count"), marks)

    def _build_mean_figure(
        self, x_axis: PlotAxis, target: TargetSummary, effect: EffectValues | None
    ) -> Figure:
        legend = [("Observed", OBSERVED_COLOR)]
        if effect:
            legend.append(("Fitted, other inputs typical", EFFECT_COLOR))
        y_axis = build_target_axis(target, effect)
        marker_sizes = compute_marker_sizes(self._profile.row_counts)
        points = [
            ScatterMark(
                self._positions[keys], target.group_means[keys], OBSERVED_COLOR, keys, "", size
            )
            for size in np.unique(marker_sizes).tolist()
            for keys in [np.flatnonzero(marker_sizes == size)]
        ]
        overall_mean = ReferenceLineMark(target.overall_mean, is_vertical=False)
        return Figure(target.label, x_axis, y_axis, [overall_mean], points, legend)


def compute_marker_sizes(row_counts: IndexArray) -> Array:
    """Return diameters in pixels. The mean of a few rows gets a small marker."""
    return np.where(row_counts < MIN_LARGE_MARKER_ROW_COUNT, 4.0, 8.0)


def build_target_axis(target: TargetSummary, effect: EffectValues | None) -> PlotAxis:
    """Return an axis that spans the observed means and the fitted effect of all groups."""
    arrays = [target.group_means, *(values for values in effect or () if values is not None)]
    scale: AxisScale = "percent" if target.is_fraction else "linear"
    axis = PlotAxis.from_values("", np.concatenate(arrays), scale, margin=0.1)
    return replace(axis, max_tick_value=1) if target.is_fraction else axis


def _build_steps(edges: Array, heights: Array) -> Mark:
    is_finite = np.isfinite(heights)
    x = np.column_stack([edges[:-1], edges[1:]])[is_finite]
    return SegmentMark(x, np.column_stack([heights, heights])[is_finite], EFFECT_COLOR, 2.5)
