"""Validation error by step of a stepwise selection, or by candidate of a search."""

import numpy as np

from regdesk.analysis.scores import convert_to_display_error, get_error_metric_name
from regdesk.pipeline.selection_result import SelectionResult
from regdesk.pipeline.validated_path import ValidatedPath
from regdesk.plotting.axes import PlotAxis
from regdesk.plotting.figure import Figure
from regdesk.plotting.marks import LineMark, Mark, ReferenceLineMark, SegmentMark
from regdesk.plotting.scatter import ScatterMark

MAX_VISIBLE_ERROR_RATIO = 3  # to the minimum; larger errors are clipped


def build_selection_figure(validated_path: ValidatedPath, selection: SelectionResult) -> Figure:
    """Return one point for each step, whose key is its step index."""
    is_search, step_indices = selection.strategy == "auto", np.arange(len(selection.steps))
    means = np.array([step.error for step in selection.steps])
    standard_errors = np.array([step.standard_error for step in selection.steps])
    x, y = step_indices.astype(float), convert_to_display_error(validated_path, means)
    bounds = convert_to_display_error(
        validated_path, np.column_stack([means - standard_errors, means + standard_errors])
    )
    selected = [selection.selected_step_index]
    marks: list[Mark] = [SegmentMark(np.column_stack([x, x]), bounds, "faint", 2)]
    if not is_search:
        marks.append(LineMark(x, y, 0, line_width=1.5))
    marks += [
        ReferenceLineMark(selection.best_step_index, "best"),
        ScatterMark(x, y, 0, step_indices, marker_size=8),
        ScatterMark(x[selected], y[selected], 1, step_indices[selected], marker_size=12),
    ]
    visible_bounds = np.minimum(bounds, MAX_VISIBLE_ERROR_RATIO * y.min())
    x_label = "Candidate" if is_search else "Step"
    return Figure(
        f"Validation error by {x_label.lower()}: click one to adopt it",
        PlotAxis.from_values(x_label, x, "count"),
        PlotAxis.from_values(get_error_metric_name(validated_path), visible_bounds, margin=0.1),
        marks,
        legend=[("● adopted", 1)],
    )
