"""The fitted curve of one input, with the training rows or their partial residuals.

Each plot fixes its axes from one fit, and then draws that fit or any preview of it.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from regdesk.analysis.importance import format_link_scale
from regdesk.analysis.input_sweeps import (
    InputSweep,
    build_input_grid,
    encode_input_column,
    find_frequent_levels,
)
from regdesk.common.progress import report_progress
from regdesk.config.stages import format_offset
from regdesk.core.arrays import Array, IndexArray
from regdesk.core.validation.predictions import RowPredictions, compute_one_vs_rest_log_odds
from regdesk.features.input_encoding import ColumnSchema
from regdesk.pipeline.model_fit import ModelFit
from regdesk.plotting.axes import PlotAxis
from regdesk.plotting.figure import Figure
from regdesk.plotting.marks import LineMark, Mark, SegmentMark
from regdesk.plotting.plots.input_axes import build_input_axis, compute_jitter
from regdesk.plotting.scatter import ScatterMark, build_scatter_marks

CURVE_POINT_COUNT = 240
RESIDUAL_BIN_COUNT = 20
MAX_COMPLETE_LEVEL_COUNT = 100
FREQUENT_LEVEL_COUNT = 40  # of a category with more levels than that


class _InputCurvePlot:
    """A plot of curves over one input, and of points for the training rows."""

    def __init__(self, result: ModelFit, schema: ColumnSchema) -> None:
        self._sweep = InputSweep.from_grid(result.validated_path, schema, CURVE_POINT_COUNT)
        self._input_values = encode_input_column(result.design.training_view, schema)
        if len(schema.levels) > MAX_COMPLETE_LEVEL_COUNT:
            schema = self._select_frequent_levels(result, schema)
        self._x_axis = build_input_axis(schema)
        self._grid = build_input_grid(schema, CURVE_POINT_COUNT)
        self._table_row_indices = result.design.training_view.table_row_indices
        self._sample_row_indices = result.design.training_row_indices
        report_progress()

    def _select_frequent_levels(self, result: ModelFit, schema: ColumnSchema) -> ColumnSchema:
        """Keep the most frequent levels, in that order. Rows of the others are not drawn."""
        indices = find_frequent_levels(result.design, schema, FREQUENT_LEVEL_COUNT)
        positions = np.full(len(schema.levels) + 1, np.nan)
        positions[indices] = np.arange(len(indices))
        self._input_values = positions[np.nan_to_num(self._input_values, nan=-1).astype(np.intp)]
        self._sweep = self._sweep.select_points(indices)
        label = f"{schema.name}: the {len(indices)} most frequent of {len(schema.levels):,} levels"
        return ColumnSchema(label, "category", levels=tuple(schema.levels[i] for i in indices))

    def _compute_point_x(self, rows: IndexArray | slice) -> Array:
        """Return the input's values for the training `rows`, jittered if they are levels."""
        if self._x_axis.category_names:
            return self._input_values[rows] + compute_jitter(self._sample_row_indices[rows], 0.3)
        return self._input_values[rows]

    def _build_curve_mark(self, y: Array, color_role: int, name: str) -> Mark:
        if self._x_axis.category_names:
            x = self._grid[:, None] + [-0.4, 0.4]
            return SegmentMark(x, np.column_stack([y, y]), color_role, 3)
        return LineMark(self._grid, y, color_role, name, 2.5)


class FittedCurvePlot(_InputCurvePlot):
    """The target and the prediction against the only input of a model."""

    def __init__(self, result: ModelFit, schema: ColumnSchema) -> None:
        super().__init__(result, schema)
        target, x = result.target, self._compute_point_x(slice(None))
        y = target.family.decode_target(result.design.problem.training_data.target)
        if target.family.is_classifier:
            y_axis = PlotAxis("Probability", -0.12, 1.12, "percent")
            marks = self._build_class_rug_marks(x, y, len(target.classes), y_axis)
            self._legend = [(name, index) for index, name in enumerate(target.classes)]
            if target.family.output_count == 1:
                del self._legend[0]  # only the positive class has a curve
        else:
            y_axis = PlotAxis.from_values(target.name, y, margin=0.15)
            marks = build_scatter_marks(x, y, self._x_axis, y_axis, self._table_row_indices)
            self._legend = [("Fitted curve", 1)]
        title = f"{target.name} against {schema.name}"
        if result.config.offset_terms:
            title += f", with {format_offset(result.config.offset_terms)} at its mean"
        self._base_figure = Figure(title, self._x_axis, y_axis, marks, legend=self._legend)

    def __call__(self, result: ModelFit) -> Figure:
        responses = result.apply_inverse_link(self._sweep.compute_linear_predictor(result))
        curves = [
            self._build_curve_mark(response, color_role, name)
            for response, (name, color_role) in zip(responses, self._legend, strict=True)
        ]
        return replace(self._base_figure, dynamic_marks=curves)

    def _build_class_rug_marks(
        self, x: Array, class_indices: Array, class_count: int, y_axis: PlotAxis
    ) -> list[Mark]:
        """Return a strip of points for each class, outside the range of probabilities."""
        if class_count == 2:
            strip_heights, amplitude = np.array([-0.05, 1.05]), 0.035
        else:
            strip_heights, amplitude = np.linspace(-0.1, -0.02, class_count), 0
        marks = []
        for class_index, height in enumerate(strip_heights):
            rows = np.flatnonzero(class_indices == class_index)
            y, keys = height + compute_jitter(rows, amplitude), self._table_row_indices[rows]
            marks += build_scatter_marks(x[rows], y, self._x_axis, y_axis, keys, class_index)
        return marks


class _PartialResiduals(NamedTuple):
    x: Array  # (rows,) or (bins,)
    y: Array
    curve: Array  # the effect at each grid point


class PartialEffectPlot(_InputCurvePlot):
    """The effect of one of several inputs on the link scale, with partial residuals.

    Only a quadratic loss gives a single row an informative residual on that scale. For any other
    loss, such as that of a class or a count, the residuals are pooled in bins of the input.
    """

    def __init__(self, result: ModelFit, schema: ColumnSchema, output_index: int) -> None:
        super().__init__(result, schema)
        target = result.target
        self._output_index, self._is_binned = output_index, not target.family.is_quadratic
        if self._is_binned:
            self._assign_bins()
            report_progress()
        if target.family.output_count > 1:
            label = f"log-odds of {target.get_output_class(output_index)}"
        else:
            label = format_link_scale(result, output_index)
        residuals = self._compute_partial_residuals(result)
        y_axis = PlotAxis.from_values(label, np.append(residuals.y, residuals.curve), margin=0.08)
        title = f"Effect of {schema.name}, other inputs typical"
        self._base_figure = Figure(title, self._x_axis, y_axis)

    def __call__(self, result: ModelFit) -> Figure:
        x, y, curve = self._compute_partial_residuals(result)
        if self._is_binned:
            marks: list[Mark] = [ScatterMark(x, y, name="A bin of rows")]
        else:
            keys = self._table_row_indices[result.training_row_selector]
            marks = build_scatter_marks(x, y, self._x_axis, self._base_figure.y_axis, keys)
        marks.append(self._build_curve_mark(curve, 1, "Effect"))
        return replace(self._base_figure, dynamic_marks=marks)

    def _assign_bins(self) -> None:
        """Bin the training rows by level or quantile. Missing values go after the last bin."""
        values, is_missing = self._input_values, np.isnan(self._input_values)
        if self._x_axis.category_names:
            edges = self._grid
        else:
            probabilities = np.arange(RESIDUAL_BIN_COUNT) / RESIDUAL_BIN_COUNT
            edges = np.unique(np.quantile(values[~is_missing], probabilities))
        self._bin_count = len(edges)
        bin_indices = np.searchsorted(edges, values, "right") - 1
        self._bin_indices = np.where(is_missing, self._bin_count, bin_indices)

    def _compute_partial_residuals(self, result: ModelFit) -> _PartialResiduals:
        predictions, rows = result.training_predictions, result.training_row_selector
        scores = compute_one_vs_rest_log_odds(self._sweep.compute_linear_predictor(result))
        curve = scores[self._output_index]
        loss = result.target.family.compute_pointwise_loss(
            predictions.linear_predictor, predictions.target
        )
        residuals = -loss.residual[self._output_index]
        effects = np.interp(self._input_values[rows], self._grid, curve)
        if not self._is_binned:
            return _PartialResiduals(self._compute_point_x(rows), effects + residuals, curve)

        bin_indices, row_weights = self._bin_indices[rows], predictions.row_weights
        bin_weights = np.bincount(bin_indices, row_weights, self._bin_count)[: self._bin_count]
        occupied_bins = np.flatnonzero(bin_weights)

        def sum_by_bin(values: Array) -> Array:
            return np.bincount(bin_indices, np.nan_to_num(values) * row_weights)[occupied_bins]

        # One Newton step in each bin's intercept. The damping keeps it finite where the curvature
        # vanishes, as it does in a bin of a single class.
        curvatures = _compute_curvatures(predictions, self._output_index)
        steps = sum_by_bin(residuals) / (sum_by_bin(curvatures) + 0.5 * row_weights.mean())
        weights = bin_weights[occupied_bins]
        x = sum_by_bin(self._input_values[rows]) / weights
        return _PartialResiduals(x, sum_by_bin(effects) / weights + steps, curve)


def _compute_curvatures(predictions: RowPredictions, output_index: int) -> Array:
    """Return each row's ∂²loss/∂z² on the plotted scale: one-vs-rest log-odds for many classes."""
    family = predictions.problem.family
    if family.output_count == 1:
        return family.compute_curvature(predictions.linear_predictor, predictions.target)[0, 0]
    probabilities = predictions.predicted_response[output_index]
    return probabilities * (1 - probabilities)
