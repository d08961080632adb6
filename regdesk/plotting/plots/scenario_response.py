"""The prediction for a scenario against one of its inputs."""

import numpy as np

from regdesk.analysis.input_sweeps import format_encoded_value
from regdesk.analysis.scenario_prediction import ScenarioPrediction
from regdesk.plotting.axes import PlotAxis
from regdesk.plotting.figure import Figure
from regdesk.plotting.marks import BandMark, DragHandleMark, LineMark, Mark, SegmentMark
from regdesk.plotting.plots.classification import build_fraction_axis
from regdesk.plotting.plots.input_axes import build_input_axis
from regdesk.plotting.scatter import ScatterMark

MAX_HANDLE_LABEL_LENGTH = 24


def build_response_figure(
    prediction: ScenarioPrediction, input_name: str, y_axis: PlotAxis
) -> Figure:
    schema = prediction.scenario.column_schemas[input_name]
    x_axis = build_input_axis(schema)
    x, y = prediction.compute_response_curve(input_name)
    bounds = prediction.compute_interval(input_name)
    marks: list[Mark] = []
    if x_axis.category_names:
        if bounds is not None:
            marks.append(SegmentMark(np.column_stack([x, x]), bounds.T, "faint"))
        marks.append(ScatterMark(x, y, marker_size=8))
    else:
        if bounds is not None:
            marks.append(BandMark(x, *bounds))
        marks.append(LineMark(x, y))
    value = prediction.scenario.encoded_values[input_name]
    label = format_encoded_value(schema, value)[:MAX_HANDLE_LABEL_LENGTH]
    marks.append(DragHandleMark(x_axis.lower_limit if np.isnan(value) else value, label))
    title = f"Response to {input_name}: drag the line to change it"
    return Figure(title, x_axis, y_axis, dynamic_marks=marks)


def build_response_axis(prediction: ScenarioPrediction, input_name: str) -> PlotAxis:
    target = prediction.result.target
    values = prediction.compute_response_curve(input_name).response
    if (bounds := prediction.compute_interval(input_name)) is not None:
        values = np.append(values, bounds)
    if target.family.is_classifier:
        class_name = target.get_output_class(prediction.output_index)
        return build_fraction_axis(f"P({class_name})", values.max())
    return PlotAxis.from_values(target.name, values)
