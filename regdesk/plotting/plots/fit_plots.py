"""Selection of the plots that show a fit together with its training rows."""

from collections.abc import Callable

from regdesk.analysis.input_sweeps import get_model_inputs, sort_inputs_by_magnitude
from regdesk.pipeline.model_fit import ModelFit
from regdesk.plotting.figure import Figure
from regdesk.plotting.plots.actual_vs_predicted import ActualVsPredictedPlot
from regdesk.plotting.plots.decision_boundary import DecisionBoundaryPlot
from regdesk.plotting.plots.partial_effect import FittedCurvePlot, PartialEffectPlot


def list_selectable_inputs(result: ModelFit) -> list[str]:
    """Return the input names by falling importance, or none if one figure shows every input."""
    schemas = get_model_inputs(result.validated_path)
    has_decision_boundary = (
        result.target.family.is_classifier
        and len(schemas) == 2
        and all(schema.column_type != "category" for schema in schemas)
    )
    if len(schemas) == 1 or has_decision_boundary:
        return []
    return [schema.name for schema in sort_inputs_by_magnitude(result.validated_path)]


def create_fit_plots(
    result: ModelFit, input_name: str | None, output_index: int = 0
) -> list[Callable[[ModelFit], Figure]]:
    """Return the plots. `input_name` is one of `list_selectable_inputs`, or None without any."""
    schemas = get_model_inputs(result.validated_path)
    if input_name is not None:
        schema = next(schema for schema in schemas if schema.name == input_name)
        return [
            ActualVsPredictedPlot(result, output_index),
            PartialEffectPlot(result, schema, output_index),
        ]
    if len(schemas) == 2:
        return [DecisionBoundaryPlot(result, *schemas)]
    if schemas:
        return [FittedCurvePlot(result, *schemas)]
    return [ActualVsPredictedPlot(result, output_index)]
