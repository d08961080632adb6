"""The decision boundary of a classifier with two numeric inputs."""

from dataclasses import replace

import numpy as np

from regdesk.analysis.input_sweeps import InputSweep, build_input_grid, encode_input_column
from regdesk.core.arrays import Array
from regdesk.features.input_encoding import ColumnSchema
from regdesk.pipeline.model_fit import ModelFit
from regdesk.plotting.figure import Figure
from regdesk.plotting.marks import Mark, SegmentMark
from regdesk.plotting.plots.input_axes import build_input_axis
from regdesk.plotting.scatter import HeatmapMark, build_scatter_marks

GRID_POINTS_PER_AXIS = 90
CELL_CORNERS = np.array([(0, 0), (0, 1), (1, 1), (1, 0)])  # (row, column), in cyclic order


class DecisionBoundaryPlot:
    """Draws the training rows once, and the boundary of a fit or any preview of it."""

    def __init__(self, result: ModelFit, x_schema: ColumnSchema, y_schema: ColumnSchema) -> None:
        cell_margin = 0.5 / (GRID_POINTS_PER_AXIS - 1)  # centres each cell on its grid point
        self._heatmap_x_axis = build_input_axis(x_schema, cell_margin)
        self._heatmap_y_axis = build_input_axis(y_schema, cell_margin)
        self._x_grid = build_input_grid(x_schema, GRID_POINTS_PER_AXIS)
        self._y_grid = build_input_grid(y_schema, GRID_POINTS_PER_AXIS)
        mesh_x, mesh_y = np.meshgrid(self._x_grid, self._y_grid)
        self._sweep = InputSweep.from_values(
            result.validated_path, {x_schema.name: mesh_x.ravel(), y_schema.name: mesh_y.ravel()}
        )
        self._base_figure = _build_class_scatter_figure(result, x_schema, y_schema)

    def __call__(self, result: ModelFit) -> Figure:
        scores = self._sweep.compute_linear_predictor(result)
        if len(scores) == 1:
            threshold = min(max(result.config.threshold, 1e-12), 1 - 1e-12)
            threshold_log_odds = np.log(threshold / (1 - threshold))
            scores = np.vstack([np.zeros_like(scores), scores - threshold_log_odds])
        scores = scores.reshape(-1, GRID_POINTS_PER_AXIS, GRID_POINTS_PER_AXIS)
        second_highest, highest = np.sort(scores, axis=0)[-2:]
        heatmap = HeatmapMark(
            self._heatmap_x_axis,
            self._heatmap_y_axis,
            0.2 * np.tanh((highest - second_highest) / 2),
            range(len(scores)),
            scores.argmax(axis=0),
        )
        # Each class's score minus the highest score of any other class.
        margins = scores[1:] - np.where(scores[1:] == highest, second_highest, highest)
        contours = [compute_zero_contour(self._x_grid, self._y_grid, margin) for margin in margins]
        return replace(self._base_figure, dynamic_marks=[heatmap, *contours])


def compute_zero_contour(x: Array, y: Array, values: Array) -> SegmentMark:
    """Return the zero contour of `values` (y, x) on a uniform grid, by marching squares."""
    corner_values = np.stack(
        [
            values[row : len(y) - 1 + row, column : len(x) - 1 + column]
            for row, column in CELL_CORNERS
        ],
        axis=-1,
    )
    # The edges of a cell are crossed an even number of times, so consecutive crossings pair up.
    is_positive = corner_values > 0
    rows, columns, start_corners = np.nonzero(is_positive != np.roll(is_positive, -1, axis=-1))
    end_corners = (start_corners + 1) % 4
    start_values = corner_values[rows, columns, start_corners]
    end_values = corner_values[rows, columns, end_corners]
    fractions = start_values / (start_values - end_values)
    starts, ends = CELL_CORNERS[start_corners], CELL_CORNERS[end_corners]
    row_offsets, column_offsets = (starts + fractions[:, None] * (ends - starts)).T
    crossing_x = x[columns] + column_offsets * (x[1] - x[0])
    crossing_y = y[rows] + row_offsets * (y[1] - y[0])
    return SegmentMark(crossing_x.reshape(-1, 2), crossing_y.reshape(-1, 2))


def _build_class_scatter_figure(
    result: ModelFit, x_schema: ColumnSchema, y_schema: ColumnSchema
) -> Figure:
    training_view = result.design.training_view
    class_indices = result.design.problem.training_data.target
    x, y = (encode_input_column(training_view, schema) for schema in (x_schema, y_schema))
    x_axis, y_axis = build_input_axis(x_schema, 0.02), build_input_axis(y_schema, 0.02)
    marks: list[Mark] = []
    legend = []
    for class_index, class_name in enumerate(result.target.classes):
        indices, is_square = np.flatnonzero(class_indices == class_index), class_index % 2 == 1
        keys = training_view.table_row_indices[indices]
        marks += build_scatter_marks(
            x[indices], y[indices], x_axis, y_axis, keys, class_index, is_square
        )
        legend.append((f"{'■' if is_square else '●'} {class_name}", class_index))
    title = f"Decision boundary for {result.target.name}"
    return Figure(title, x_axis, y_axis, marks, legend=legend)
