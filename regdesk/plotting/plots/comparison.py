"""The score difference between each pinned model and the current one."""

import numpy as np

from regdesk.analysis.model_comparison import STANDARD_ERROR_THRESHOLD, ScoreDifference
from regdesk.plotting.axes import PlotAxis
from regdesk.plotting.figure import Figure
from regdesk.plotting.marks import AnnotationMark, ReferenceLineMark, SegmentMark
from regdesk.plotting.scatter import ScatterMark


def build_difference_axis(metric_name: str, differences: list[ScoreDifference]) -> PlotAxis:
    limit = max(
        abs(difference) + STANDARD_ERROR_THRESHOLD * standard_error + 0.005 * score
        for score, difference, standard_error in differences
    )
    label = f"{metric_name} less the current model's"
    return PlotAxis.from_values(label, [-limit, limit], margin=0.25)


def build_difference_figure(
    model_names: list[str], differences: list[ScoreDifference], x_axis: PlotAxis
) -> Figure:
    """Return a point with an error bar for each model, with the first model at the top."""
    _, x, standard_errors = np.array(differences[::-1]).T
    y = np.arange(len(model_names), dtype=float)
    bounds = x[:, None] + STANDARD_ERROR_THRESHOLD * standard_errors[:, None] * [-1, 1]
    return Figure(
        f"Difference on the same folds, ± {STANDARD_ERROR_THRESHOLD:g} paired standard errors",
        x_axis,
        PlotAxis.from_categories("Pinned model", tuple(model_names[::-1])),
        dynamic_marks=[
            ReferenceLineMark(0, "current"),
            AnnotationMark("← better", is_bottom_aligned=True),
            AnnotationMark("worse →", is_right_aligned=True, is_bottom_aligned=True),
            SegmentMark(bounds, np.column_stack([y, y]), 0),
            ScatterMark(x, y, marker_size=9),
        ],
    )
