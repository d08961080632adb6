"""Plots of a gradient descent's history, and of the learning curve."""

import numpy as np

from regdesk.analysis.learning_curves import LearningCurveAtLambda
from regdesk.analysis.scores import convert_to_display_error
from regdesk.core.arrays import IndexArray
from regdesk.core.solvers.gradient_descent import DescentHistory
from regdesk.pipeline.metric_path import get_family_metric_path
from regdesk.pipeline.validated_path import ValidatedPath
from regdesk.plotting.axes import PlotAxis
from regdesk.plotting.figure import Figure
from regdesk.plotting.marks import LineMark, Mark, ReferenceLineMark
from regdesk.plotting.plots.regularization_path import build_error_axis
from regdesk.plotting.scatter import ScatterMark


def build_descent_figures(descent: DescentHistory, step_index: int) -> list[Figure]:
    """Plot J, the distance to the exact solution and the largest θ, up to `step_index`."""
    step_indices = _downsample_steps(step_index)
    x = step_indices.astype(float)
    x_axis = PlotAxis.from_values("Iteration", [0, max(step_index, 5)], "count", margin=0.02)

    costs = descent.cost_history[step_indices]
    cost_axis = PlotAxis.from_values("J", [descent.optimal_cost, *costs], margin=0.1)
    cost_marks = [
        ReferenceLineMark(descent.optimal_cost, "minimum", is_vertical=False),
        LineMark(x, costs),
        ScatterMark(x[-1:], costs[-1:], marker_size=7),
    ]

    distances = np.maximum(descent.distance_history[step_indices], 1e-16)
    distance_axis = PlotAxis.from_values(
        "Share of the largest θ", [distances.min() / 2, 1e-2, *distances], "log"
    )
    distance_marks = [LineMark(x, distances), ScatterMark(x[-1:], distances[-1:], marker_size=7)]

    coefficients = descent.coefficient_history[step_indices]
    coefficient_axis = PlotAxis.from_values(
        "θ per SD", np.append(coefficients, descent.optimal_coefficients)
    )
    coefficient_marks = [
        LineMark(x_axis.limits, np.full(2, optimum), index, "Exact", 1, is_dashed=True)
        for index, optimum in enumerate(descent.optimal_coefficients)
    ]
    coefficient_marks += [
        LineMark(x, coefficients[:, index], index, name)
        for index, name in enumerate(descent.tracked_term_names)
    ]
    return [
        Figure("Cost J", x_axis, cost_axis, (), cost_marks),
        Figure("Distance to the exact solution", x_axis, distance_axis, (), distance_marks),
        Figure("θ closing on the exact solution", x_axis, coefficient_axis, (), coefficient_marks),
    ]


def build_learning_curve_axis(
    validated_path: ValidatedPath, curve: LearningCurveAtLambda
) -> PlotAxis:
    errors = convert_to_display_error(validated_path, np.append(curve.train, curve.validation))
    final_validation_error = errors[-1] if len(errors) else 0.0
    return build_error_axis(get_family_metric_path(validated_path), errors, final_validation_error)


def build_learning_curve_figure(
    validated_path: ValidatedPath, curve: LearningCurveAtLambda, y_axis: PlotAxis
) -> Figure:
    marks: list[Mark] = []
    legend = [("Validation", 0), ("Training", 1)]
    for (name, color_role), errors in zip(legend, (curve.validation, curve.train), strict=True):
        y = convert_to_display_error(validated_path, errors)
        marks += [
            LineMark(curve.rows, y, color_role, name),
            ScatterMark(curve.rows, y, color_role, name=name, marker_size=6),
        ]
    unit = "observations" if validated_path.design.training_size.is_expanded else "rows"
    x_axis = PlotAxis.from_values(f"Training {unit}", np.append(curve.rows, 0), "count")
    return Figure("Learning curve", x_axis, y_axis, dynamic_marks=marks, legend=legend)


def _downsample_steps(last_index: int) -> IndexArray:
    """Return step indices that are dense early, where changes are largest, and uniform after."""
    indices = np.append(np.geomspace(1, last_index + 1, 100) - 1, np.linspace(0, last_index, 100))
    return np.unique(indices.round().astype(np.intp))
