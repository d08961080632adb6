"""The actual target against the prediction, for the training rows."""

from dataclasses import replace

from regdesk.pipeline.model_fit import ModelFit
from regdesk.plotting.axes import PlotAxis
from regdesk.plotting.figure import Figure
from regdesk.plotting.marks import LineMark, Mark
from regdesk.plotting.plots.input_axes import compute_jitter
from regdesk.plotting.scatter import build_scatter_marks


class ActualVsPredictedPlot:
    """Fixes the axes from one fit, and then draws that fit or any preview of it."""

    def __init__(self, result: ModelFit, output_index: int = 0) -> None:
        self._output_index = output_index
        target, marks = result.target, list[Mark]()
        y_label = f"Actual {target.name}"
        if target.family.is_classifier:
            x_label = f"Predicted probability of {target.get_output_class(output_index)}"
            x_axis = PlotAxis(x_label, -0.02, 1.02, "percent")
            y_axis = PlotAxis.from_categories(y_label, target.classes)
        else:
            y_axis = PlotAxis.from_values(y_label, result.training_predictions.actual_values)
            x_axis = replace(y_axis, label=f"Predicted {target.name}")
            limits = y_axis.limits
            marks = [LineMark(limits, limits, "muted", "A perfect prediction", 1, is_dashed=True)]
        title = "Actual against predicted, on training rows"
        self._base_figure = Figure(title, x_axis, y_axis, marks)

    def __call__(self, result: ModelFit) -> Figure:
        figure, predictions = self._base_figure, result.training_predictions
        row_indices = result.design.training_view.table_row_indices[result.training_row_selector]
        x, y = predictions.predicted_response[self._output_index], predictions.actual_values
        if result.target.family.is_classifier:
            # By sample row, so that the observations of a counted table row spread out.
            sample_row_indices = result.design.training_row_indices[result.training_row_selector]
            y = y + compute_jitter(sample_row_indices, 0.35)
        marks = build_scatter_marks(x, y, figure.x_axis, figure.y_axis, row_indices)
        return replace(figure, dynamic_marks=marks)
