"""Plots of Cook's distance by row, and of collinearity by input."""

import math

import numpy as np

from regdesk.analysis.collinearity import InputCollinearity
from regdesk.common.formatting import format_compact, format_number
from regdesk.core.arrays import Array, IndexArray
from regdesk.plotting.axes import PlotAxis
from regdesk.plotting.figure import Figure
from regdesk.plotting.marks import AnnotationMark, BarMark
from regdesk.plotting.scatter import ScatterMark, build_scatter_marks

MAX_BAR_COUNT = 7
HIGHLIGHTED_ROW_COUNT = 5
COLLINEARITY_R_SQUARED_THRESHOLD = 0.9  # a variance inflation factor of 10


def build_cooks_distance_axis(distances: Array) -> PlotAxis:
    return PlotAxis.from_values("Cook's distance", [0, distances.max()], margin=0.08)


def build_influence_figure(
    distances: Array, row_indices: IndexArray, table_row_count: int, y_axis: PlotAxis
) -> Figure:
    """Plot `distances` against the numbers of the table rows `row_indices`."""
    x_axis = PlotAxis.from_values("Row", [1, table_row_count], "count", margin=0.02)
    unit = "a row"
    if np.bincount(row_indices).max() > 1:  # frequency weights repeat rows
        row_indices, first_indices = np.unique(row_indices, return_index=True)
        distances, unit = distances[first_indices], "one observation of a row"
    row_numbers = row_indices + 1.0
    pivot_index = min(HIGHLIGHTED_ROW_COUNT, len(row_indices) - 1)
    largest = np.argpartition(-distances, pivot_index)[:HIGHLIGHTED_ROW_COUNT]
    marks = [
        *build_scatter_marks(row_numbers, distances, x_axis, y_axis, row_indices),
        ScatterMark(
            row_numbers[largest], distances[largest], 1, row_indices[largest], marker_size=8
        ),
    ]
    title = f"Influence: how far leaving {unit} out moves the model"
    return Figure(title, x_axis, y_axis, dynamic_marks=marks)


def build_collinearity_figure(records: list[InputCollinearity]) -> Figure:
    """Plot the first `MAX_BAR_COUNT` of `records`, with the first at the top."""
    title = "Collinearity: inputs that the others can stand in for"
    records = records[:MAX_BAR_COUNT][::-1]
    if not records:
        x_axis, y_axis = PlotAxis("", 0, 1, is_hidden=True), PlotAxis.from_categories("", ("",))
        marks = [AnnotationMark("It takes two inputs to be collinear.")]
        return Figure(title, x_axis, y_axis, marks)
    if math.isnan(records[0].vif):
        r_squared = np.array([record.correlation**2 for record in records])
        label = "Share of its variance explained by the closest input"
    else:
        r_squared = np.array([1 - 1 / record.vif for record in records])
        label = "Share of its variance explained by the other inputs"
    bars = BarMark(
        np.zeros_like(r_squared),
        r_squared,
        (r_squared >= COLLINEARITY_R_SQUARED_THRESHOLD).astype(int).tolist(),
        [_format_collinearity(record) for record in records],
    )
    return Figure(
        title,
        PlotAxis(label, 0, 1.9, "percent", max_tick_value=1),
        PlotAxis.from_categories("Input", tuple(record.column for record in records)),
        [bars],
    )


def _format_collinearity(record: InputCollinearity) -> str:
    correlation = f"r = {format_number(record.correlation, 2)} with {record.closest}"
    if math.isnan(record.vif):
        return correlation
    vif = "∞" if math.isinf(record.vif) else format_compact(record.vif, 2)
    return f"VIF {vif}, {correlation}"
