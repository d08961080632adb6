"""Plots of how well a classifier separates one class from the rest, on held-out rows."""

from dataclasses import replace

import numpy as np

from regdesk.analysis.gains import compute_ks_statistic
from regdesk.common.formatting import format_number, format_percent
from regdesk.core.arrays import Array
from regdesk.core.validation.classification_metrics import ThresholdCurve, compute_calibration
from regdesk.features.target import EncodedTarget
from regdesk.plotting.axes import PlotAxis
from regdesk.plotting.figure import Figure
from regdesk.plotting.marks import (
    AnnotationMark,
    ConfusionMatrixMark,
    DragHandleMark,
    LineMark,
    Mark,
    ReferenceLineMark,
)
from regdesk.plotting.scatter import ScatterMark

MAX_CURVE_POINT_COUNT = 200
FRACTION_AXIS_LIMITS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5)
UNIT_INTERVAL = np.array([0.0, 1.0])
DIAGONAL_MARKS = (LineMark(UNIT_INTERVAL, UNIT_INTERVAL, "muted", "", 1, is_dashed=True),)
UNIT_LIFT_MARKS = (ReferenceLineMark(1, is_vertical=False),)


def build_fraction_axis(label: str, max_value: float = 1.0) -> PlotAxis:
    """Return an axis from 0 to a round limit above `max_value`, which is small for a rare class."""
    limit = next((limit for limit in FRACTION_AXIS_LIMITS if 1.1 * max_value <= limit), 1.0)
    return PlotAxis(label, -0.02 * limit, 1.02 * limit, "percent")


def downsample_threshold_curve(curve: ThresholdCurve) -> ThresholdCurve:
    """Return points evenly spaced along the ROC curve, which suffice to draw any of the curves."""
    path_lengths = np.nan_to_num(curve.recall) + np.nan_to_num(curve.false_positive_rate)
    if len(path_lengths) <= MAX_CURVE_POINT_COUNT:
        return curve
    indices = path_lengths.searchsorted(np.linspace(0, path_lengths[-1], MAX_CURVE_POINT_COUNT))
    initial_indices = np.geomspace(1, indices[1] + 1, 8).astype(int).clip(max=indices[-1])
    return curve.select_points(np.union1d(indices, initial_indices))


class ClassificationCurvePlots:
    """The ROC, precision-recall, calibration and lift figures, on axes fixed from one curve."""

    def __init__(self, curve: ThresholdCurve, class_name: str) -> None:
        bins = compute_calibration(curve)
        max_probability = max(bins.predicted.max(), bins.observed.max())
        self._calibration_axes = (
            build_fraction_axis(f"Predicted probability of {class_name}", max_probability),
            build_fraction_axis("Observed share", max_probability),
        )
        self._recall_axis = build_fraction_axis(f"Recall of {class_name}")
        lift = downsample_threshold_curve(curve).lift
        self._lift_axis = PlotAxis.from_values("Lift", np.append(lift, 1), margin=0.1)
        self._prevalence_marks = [ReferenceLineMark(curve.precision[-1], is_vertical=False)]

    def __call__(
        self,
        curve: ThresholdCurve,
        ranking_curve: ThresholdCurve,
        label: str,
        threshold: float | None,
    ) -> list[Figure]:
        """Draw the lines from `ranking_curve`, and calibration and the threshold from `curve`."""
        points, bins = downsample_threshold_curve(ranking_curve), compute_calibration(curve)
        # The last point is included because it holds the totals that the rates are relative to.
        selected = curve.select_points(np.array([curve.find_threshold_index(threshold or 0), -1]))

        def build_curve_marks(x_attribute: str, y_attribute: str) -> list[Mark]:
            line = LineMark(getattr(points, x_attribute), getattr(points, y_attribute))
            if threshold is None:
                return [line]
            x, y = getattr(selected, x_attribute)[:1], getattr(selected, y_attribute)[:1]
            return [line, ScatterMark(x, y, 1, name="At the threshold", marker_size=8)]

        auc_mark = AnnotationMark(
            f"AUC {format_number(ranking_curve.auc)}, "
            f"KS {format_number(compute_ks_statistic(ranking_curve))}",
            is_right_aligned=True,
            is_bottom_aligned=True,
        )
        average_precision_mark = AnnotationMark(
            f"Average precision {format_number(ranking_curve.average_precision)}",
            is_bottom_aligned=True,
        )
        calibration_marks = [
            LineMark(bins.predicted, bins.observed),
            ScatterMark(bins.predicted, bins.observed, marker_size=6),
        ]
        return [
            Figure(
                f"ROC, {label}",
                build_fraction_axis("False alarm rate"),
                self._recall_axis,
                DIAGONAL_MARKS,
                [*build_curve_marks("false_positive_rate", "recall"), auc_mark],
            ),
            Figure(
                f"Precision and recall, {label}",
                self._recall_axis,
                build_fraction_axis("Precision"),
                self._prevalence_marks,
                [*build_curve_marks("recall", "precision"), average_precision_mark],
            ),
            Figure(
                f"Calibration, {label}", *self._calibration_axes, DIAGONAL_MARKS, calibration_marks
            ),
            Figure(
                f"Lift, {label}",
                build_fraction_axis("Share of rows, likeliest first"),
                self._lift_axis,
                UNIT_LIFT_MARKS,
                build_curve_marks("predicted_positive_rate", "lift"),
            ),
        ]


def build_confusion_figure(target: EncodedTarget, confusion_matrix: Array, label: str) -> Figure:
    return Figure(
        f"Confusion matrix, {label}",
        PlotAxis.from_categories(f"Predicted {target.name}", target.classes),
        PlotAxis.from_categories(f"Actual {target.name}", target.classes[::-1]),
        dynamic_marks=[ConfusionMatrixMark(confusion_matrix)],
    )


def build_threshold_figure(curve: ThresholdCurve, class_name: str, max_threshold: float) -> Figure:
    points = downsample_threshold_curve(curve)
    lines = [
        LineMark(points.thresholds[1:], points.precision[1:], 0, "Precision"),
        LineMark(points.thresholds[1:], points.recall[1:], 1, "Recall"),
    ]
    return Figure(
        "Drag the threshold",
        PlotAxis(f"Predict {class_name} from this probability up", 0, max_threshold, "percent"),
        build_fraction_axis("Share of rows"),
        dynamic_marks=lines,
        legend=[(line.name, line.color_role) for line in lines],
    )


def build_cost_figure(
    curve: ThresholdCurve, costs: tuple[float, float], x_axis: PlotAxis
) -> Figure:
    """Plot the total cost by threshold. `costs` are of a false positive and a false negative."""
    points = downsample_threshold_curve(curve)
    miss_counts = points.true_positives[-1] - points.true_positives
    total_costs = costs[0] * points.false_positives + costs[1] * miss_counts
    # At low thresholds the cost can be many times that of never predicting the class.
    max_cost = min(total_costs.max(), 2 * min(total_costs[0], total_costs[-1]))
    y_axis = PlotAxis.from_values("Total cost", [total_costs.min(), max_cost], margin=0.1)
    line = LineMark(np.minimum(points.thresholds, 1), total_costs, 0, "Total cost")
    return Figure("Cost of the errors", x_axis, y_axis, dynamic_marks=[line])


def add_threshold_marks(figure: Figure, threshold: float, min_cost_threshold: float) -> Figure:
    marks = [
        ReferenceLineMark(min_cost_threshold, "least cost"),
        DragHandleMark(threshold, format_percent(threshold)),
    ]
    return replace(figure, dynamic_marks=[*figure.dynamic_marks, *marks])
