"""The pages of the Diagnose tab.

Each factory takes an exact fit, and returns a function that draws that fit or any preview of it.
"""

from collections.abc import Callable
from weakref import WeakKeyDictionary

from regdesk.analysis.collinearity import compute_collinearity
from regdesk.analysis.cooks_distance import CooksDistancePath, compute_cooks_distance
from regdesk.analysis.evaluation import get_evaluation_data
from regdesk.common.caching import memoize_weakly
from regdesk.pipeline.model_fit import ModelFit
from regdesk.pipeline.validated_path import ValidatedPath
from regdesk.plotting.figure import Figure
from regdesk.plotting.plots.actual_expected import ActualExpectedPlots
from regdesk.plotting.plots.classification import ClassificationCurvePlots, build_confusion_figure
from regdesk.plotting.plots.forecast import ForecastPlots, ForecastRange
from regdesk.plotting.plots.influence import (
    build_collinearity_figure,
    build_cooks_distance_axis,
    build_influence_figure,
)
from regdesk.plotting.plots.residuals import ResidualPlots

type DiagnosticPageBuilder = Callable[[ModelFit], list[Figure]]

_get_collinearity = memoize_weakly(compute_collinearity)
_distance_paths = WeakKeyDictionary[ValidatedPath, CooksDistancePath]()


def create_residual_page(result: ModelFit, test: bool, output_index: int) -> DiagnosticPageBuilder:
    plots = ResidualPlots(result, get_evaluation_data(result, test))
    return lambda fit: plots(fit, get_evaluation_data(fit, test))


def create_forecast_page(
    result: ModelFit, test: bool, output_index: int, plotted_range: ForecastRange
) -> DiagnosticPageBuilder:
    plots = ForecastPlots(result, get_evaluation_data(result, test), output_index, plotted_range)
    return lambda fit: plots(fit, get_evaluation_data(fit, test))


def create_actual_expected_page(
    result: ModelFit, test: bool, input_name: str
) -> DiagnosticPageBuilder:
    plots = ActualExpectedPlots(result, get_evaluation_data(result, test), input_name)
    return lambda fit: plots(fit, get_evaluation_data(fit, test))


def create_confusion_page(result: ModelFit, test: bool, output_index: int) -> DiagnosticPageBuilder:
    def build_page(fit: ModelFit) -> list[Figure]:
        evaluation = get_evaluation_data(fit, test)
        confusion_matrix = evaluation.predictions.compute_confusion_matrix(fit.config.threshold)
        return [build_confusion_figure(fit.target, confusion_matrix, evaluation.label)]

    return build_page


def create_classification_curve_page(
    result: ModelFit, test: bool, output_index: int
) -> DiagnosticPageBuilder:
    plots = ClassificationCurvePlots(
        get_evaluation_data(result, test).predictions.get_threshold_curve(output_index),
        result.target.get_output_class(output_index),
    )
    threshold = result.config.threshold if result.target.family.task == "binary" else None

    def build_page(fit: ModelFit) -> list[Figure]:
        evaluation = get_evaluation_data(fit, test)
        curve = evaluation.predictions.get_threshold_curve(output_index)
        ranking_curve = evaluation.predictions.get_ranking_curve(output_index)
        return plots(curve, ranking_curve, evaluation.label, threshold)

    return build_page


def create_influence_page(result: ModelFit, test: bool, output_index: int) -> DiagnosticPageBuilder:
    exact_distances, distance_path = compute_cooks_distance(result), _get_distance_path(result)
    table_row_indices = result.design.training_view.table_row_indices
    y_axis = build_cooks_distance_axis(exact_distances)
    collinearity_figure = build_collinearity_figure(_get_collinearity(result.validated_path))

    def build_page(fit: ModelFit) -> list[Figure]:
        if fit.is_exact:
            distances, row_indices = exact_distances, table_row_indices
        else:
            distances = distance_path.interpolate_distances(fit.lam)
            row_indices = table_row_indices[distance_path.row_indices]
        figure = build_influence_figure(distances, row_indices, len(fit.table.frame), y_axis)
        return [figure, collinearity_figure]

    return build_page


def _get_distance_path(result: ModelFit) -> CooksDistancePath:
    """Return the distances along the path, which all fits on that path share."""
    if result.validated_path not in _distance_paths:
        _distance_paths[result.validated_path] = CooksDistancePath(result)
    return _distance_paths[result.validated_path]
