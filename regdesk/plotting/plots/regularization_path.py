"""Plots of error and of coefficients against λ."""

from dataclasses import replace

import numpy as np

from regdesk.common.formatting import format_compact
from regdesk.core.arrays import Array
from regdesk.pipeline.metric_path import MetricPath
from regdesk.pipeline.model_fit import ModelFit
from regdesk.pipeline.validated_path import ValidatedPath
from regdesk.plotting.axes import PlotAxis
from regdesk.plotting.figure import Figure
from regdesk.plotting.marks import (
    AnnotationMark,
    BandMark,
    DragHandleMark,
    LineMark,
    ReferenceLineMark,
)
from regdesk.plotting.plots.importance import format_truncated_title

COLORED_CURVE_COUNT = 6
MAX_CURVE_COUNT = 150  # smaller coefficients would only thicken the line at zero


def build_lambda_axis(validated_path: ValidatedPath) -> PlotAxis:
    lambdas = validated_path.path_fits.lambdas
    return PlotAxis.from_values("Penalty strength λ", lambdas[lambdas > 0], "log", margin=0)


def build_error_axis(
    metric_path: MetricPath, displayed_errors: Array, required_visible_error: float = 0.0
) -> PlotAxis:
    """Return an axis that clips errors far above the baseline's, to keep the rest readable."""
    metric, fits, baseline_error = metric_path
    visible_errors = metric.convert_to_display([baseline_error, fits.cv_mean.min()])
    max_error = 1.25 * max(*visible_errors, required_visible_error)
    axis = PlotAxis.from_values(metric.name, np.minimum(displayed_errors, max_error), margin=0.1)
    return replace(axis, lower_limit=max(axis.lower_limit, -0.02 * axis.upper_limit))


def build_validation_curve_figure(validated_path: ValidatedPath, metric_path: MetricPath) -> Figure:
    (metric, path, _), target = metric_path, validated_path.design.target
    validation = metric.convert_to_display(path.cv_mean)
    training = metric.convert_to_display(path.training_error)
    lower_bounds = metric.convert_to_display(path.cv_mean - path.cv_standard_error)
    upper_bounds = metric.convert_to_display(path.cv_mean + path.cv_standard_error)
    marks = [
        BandMark(path.lambdas, lower_bounds, upper_bounds),
        LineMark(path.lambdas, training, 1, "Training"),
        LineMark(path.lambdas, validation, 0, "Validation"),
        ReferenceLineMark(metric_path.select_lambda("min"), "best"),
        ReferenceLineMark(metric_path.select_lambda("1se"), "simplest", prefers_right_label=True),
        AnnotationMark("← over-fitting"),
        AnnotationMark("under-fitting →", is_right_aligned=True, is_bottom_aligned=True),
    ]
    is_squared = metric.is_squared
    is_logged = target.family.has_log_target and metric == target.family.error_metric
    target_label = f"log({target.name})" if is_logged else target.name
    return Figure(
        f"Typical error in {target_label}" if is_squared else f"Error in predicting {target.name}",
        build_lambda_axis(validated_path),
        build_error_axis(metric_path, np.array([validation, training, upper_bounds])),
        marks,
        legend=[("Validation", 0), ("Training", 1)],
        has_side_legend=True,
    )


def build_coefficient_path_figure(validated_path: ValidatedPath, output_index: int = 0) -> Figure:
    """Return one curve for each term, whose key is its index in `validated_path.terms`."""
    path, target = validated_path.path_fits, validated_path.design.target
    slopes = validated_path.scaled_coefficient_path[:, output_index]
    best_magnitudes = np.abs(slopes[path.min_error_index])
    # The second term orders the coefficients that are zero at the best λ.
    sort_keys = best_magnitudes + 1e-6 * np.abs(slopes).max(axis=0)
    term_indices = np.argsort(-sort_keys, kind="stable")[:MAX_CURVE_COUNT].tolist()
    lines = [
        LineMark(
            path.lambdas,
            slopes[:, term_index],
            rank if rank < COLORED_CURVE_COUNT else "faint",
            validated_path.terms[term_index].name,
            2 if rank < COLORED_CURVE_COUNT else 1,
            key=term_index,
        )
        for rank, term_index in enumerate(term_indices)
    ]
    # Coefficients can diverge at small λ. Keep the scale of those near the best λ.
    limit = 4 * best_magnitudes.max() if path.min_error_index > len(path.lambdas) / 4 else np.inf
    y_values = np.append(slopes[:, term_indices].clip(-limit, limit), 0)
    title = "Coefficients"
    if target.family.output_count > 1:
        title += f" for {target.get_output_class(output_index)}"
    return Figure(
        format_truncated_title(title, len(lines), len(sort_keys)),
        build_lambda_axis(validated_path),
        PlotAxis.from_values("θ per standard deviation", y_values),
        lines[::-1],  # the largest is painted last
        legend=[(line.name, line.color_role) for line in lines[:COLORED_CURVE_COUNT]],
        has_side_legend=True,
    )


def add_lambda_handle(figure: Figure, result: ModelFit, is_upper_figure: bool = False) -> Figure:
    """Add a line at `result.lam`. The upper of two figures shows that value instead of an axis."""
    label = f"λ = {format_compact(result.lam)}" if is_upper_figure else ""
    x_axis = replace(figure.x_axis, is_hidden=is_upper_figure)
    return replace(figure, x_axis=x_axis, dynamic_marks=[DragHandleMark(result.lam, label)])
