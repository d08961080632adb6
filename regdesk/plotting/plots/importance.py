"""Plots of input importance, and of coefficients with their intervals."""

import numpy as np

from regdesk.analysis.importance import FeatureImportance, format_link_scale
from regdesk.core.arrays import Array, IndexArray
from regdesk.pipeline.model_fit import ModelFit
from regdesk.plotting.axes import PlotAxis
from regdesk.plotting.figure import Figure
from regdesk.plotting.marks import BarMark, Mark, ReferenceLineMark, SegmentMark
from regdesk.plotting.scatter import ScatterMark

MAX_BAR_COUNT = 12
ZERO_LINE_MARKS = (ReferenceLineMark(0),)


class ImportancePlot:
    """The most important inputs of one fit, which keep their order in its previews."""

    def __init__(
        self, importance: FeatureImportance, result: ModelFit, output_index: int = 0
    ) -> None:
        self._importance, self._output_index = importance, output_index
        self._input_indices = importance.rank_inputs(result, output_index)[:MAX_BAR_COUNT][::-1]
        values = importance.compute_importances(result)[output_index]
        label = f"Typical effect on {format_link_scale(result, output_index)}, on held-out rows"
        self._x_axis = PlotAxis(label, 0, 1.25 * values.max(initial=0) or 1)
        names = tuple(importance.column_schemas[index].name for index in self._input_indices)
        self._y_axis = PlotAxis.from_categories("Input", names or ("",))
        self._title = format_truncated_title("Importance", len(names), len(values))

    def __call__(self, result: ModelFit) -> Figure:
        importances = self._importance.compute_importances(result)
        values = importances[self._output_index, self._input_indices]
        marks = [BarMark(np.zeros_like(values), values, [0] * len(values))] if len(values) else []
        return Figure(self._title, self._x_axis, self._y_axis, dynamic_marks=marks)


class CoefficientIntervalPlot:
    """The largest scaled coefficients of one fit. Their intervals are greyed out in a preview."""

    def __init__(self, result: ModelFit, output_index: int, intervals: Array | None) -> None:
        """Select the terms. `intervals` is (2, terms), in the units of the unscaled terms."""
        validated_path, slopes = result.validated_path, result.scaled_slopes[output_index]
        self.ranked_term_indices: IndexArray = np.argsort(-np.abs(slopes), kind="stable")
        self._output_index = output_index
        self._term_indices = self.ranked_term_indices[:MAX_BAR_COUNT][::-1]
        self._bounds = None
        x_values = np.append(slopes, 0)
        if intervals is not None:
            self._bounds = (intervals * validated_path.term_std).T[self._term_indices]
            x_values = np.append(x_values, self._bounds)
        self._x_axis = PlotAxis.from_values("θ per standard deviation", x_values, margin=0.1)
        names = tuple(validated_path.terms[index].name for index in self._term_indices)
        self._y_axis = PlotAxis.from_categories("Term", names or ("",))
        self._title = format_truncated_title("Coefficients", len(names), len(slopes))

    def __call__(self, result: ModelFit) -> Figure:
        x = result.scaled_slopes[self._output_index, self._term_indices]
        y = np.arange(len(x), dtype=float)
        marks: list[Mark] = []
        if self._bounds is not None:
            color_role = 0 if result.is_exact else "faint"
            marks.append(SegmentMark(self._bounds, np.column_stack([y, y]), color_role))
        marks.append(ScatterMark(x, y, marker_size=8))
        return Figure(self._title, self._x_axis, self._y_axis, ZERO_LINE_MARKS, marks)


def format_truncated_title(title: str, displayed_count: int, total_count: int) -> str:
    if displayed_count < total_count:
        return f"{title}: the largest {displayed_count} of {total_count:,}"
    return title
