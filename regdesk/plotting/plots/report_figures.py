"""The figures of a report, in order: forecasts, effects, diagnostics, and tuning."""

from dataclasses import replace

from regdesk.analysis.actual_expected import has_expected_values
from regdesk.analysis.importance import FeatureImportance
from regdesk.common.progress import report_progress
from regdesk.pipeline.metric_path import get_metric_path
from regdesk.pipeline.model_fit import ModelFit
from regdesk.plotting.figure import Figure
from regdesk.plotting.plots.diagnostic_pages import (
    create_actual_expected_page,
    create_classification_curve_page,
    create_confusion_page,
    create_forecast_page,
    create_residual_page,
)
from regdesk.plotting.plots.fit_plots import create_fit_plots, list_selectable_inputs
from regdesk.plotting.plots.forecast import LATEST_PERIOD_COUNT, ForecastRange
from regdesk.plotting.plots.importance import ImportancePlot
from regdesk.plotting.plots.regularization_path import (
    add_lambda_handle,
    build_coefficient_path_figure,
    build_validation_curve_figure,
)
from regdesk.plotting.plots.selection import build_selection_figure
from regdesk.plotting.plots.training import build_descent_figures

type FigureRow = list[Figure]  # side by side


def build_report_figures(result: ModelFit) -> list[FigureRow]:
    """Return the figures. One that shows a single class uses that of the largest importance."""
    importance = FeatureImportance(result.validated_path)
    output_index = int(importance.compute_importances(result).sum(axis=1).argmax())
    return [
        *_build_forecast_rows(result, output_index),
        *_build_effect_rows(result, importance, output_index),
        *_build_diagnostic_rows(result),
        *_build_tuning_rows(result, output_index),
    ]


def _build_forecast_rows(result: ModelFit, output_index: int) -> list[FigureRow]:
    """Plot the forecasts of the latest periods, and the residuals of all."""
    if not result.design.sample.forecast:
        return []
    latest_figures, all_figures = (
        create_forecast_page(result, False, output_index, ForecastRange(None, period_count))(result)
        for period_count in (LATEST_PERIOD_COUNT, None)
    )
    return [[replace(latest_figures[0], x_axis=latest_figures[1].x_axis)], all_figures[1:]]


def _build_effect_rows(
    result: ModelFit, importance: FeatureImportance, output_index: int
) -> list[FigureRow]:
    if not result.slopes.any():
        return []
    input_name = None
    if list_selectable_inputs(result):
        input_name = importance.column_schemas[importance.rank_inputs(result, output_index)[0]].name
    effect_plot = create_fit_plots(result, input_name, output_index)[-1]
    report_progress()
    if len(importance.column_schemas) == 1:
        return [[effect_plot(result)]]
    return [[ImportancePlot(importance, result, output_index)(result)], [effect_plot(result)]]


def _build_diagnostic_rows(result: ModelFit) -> list[FigureRow]:
    """Plot the out-of-fold predictions, because not every fit has test rows."""
    report_progress()
    family = result.target.family
    if not family.is_classifier:
        rows = [create_residual_page(result, test=False, output_index=0)(result)]
        if has_expected_values(family) and not family.is_quadratic:
            page = create_actual_expected_page(result, False, result.design.sample.input_names[0])
            rows.append(page(result)[:-1])
        return rows
    rows = [create_confusion_page(result, test=False, output_index=0)(result)]
    if family.task == "binary":
        build_page = create_classification_curve_page(result, test=False, output_index=0)
        roc_figure, _, calibration_figure, _ = build_page(result)
        rows.append([roc_figure, calibration_figure])
    return rows


def _build_tuning_rows(result: ModelFit, output_index: int) -> list[FigureRow]:
    report_progress()
    validated_path, figures = result.validated_path, list[Figure]()
    if (validated_path.path_fits.lambdas > 0).sum() > 1:
        figure = build_validation_curve_figure(
            validated_path, get_metric_path(validated_path, result.config)
        )
        figure = replace(figure, legend=[*figure.legend, ("| This model’s λ", "text")])
        figures.append(add_lambda_handle(figure, result))
        figure = build_coefficient_path_figure(validated_path, output_index)
        figures.append(add_lambda_handle(figure, result))
    if validated_path.selection:
        figure = build_selection_figure(validated_path, validated_path.selection)
        # The title ends with an instruction to click, which does not apply to a report.
        figures.append(replace(figure, title=figure.title.partition(":")[0]))
    if result.descent:
        figures.append(build_descent_figures(result.descent, result.descent.step_count)[0])
    return [[figure] for figure in figures]
