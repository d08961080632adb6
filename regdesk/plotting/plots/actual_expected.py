"""Plots of actual against expected values on held-out rows: by decile, cumulative, and by input."""

import numpy as np

from regdesk.analysis.actual_expected import (
    DECILE_COUNT,
    GroupRates,
    RowTotals,
    compute_decile_rates,
    compute_lorenz_curve,
    group_rows_by_input,
)
from regdesk.analysis.evaluation import EvaluationData
from regdesk.common.formatting import format_number
from regdesk.core.arrays import select_evenly_spaced_indices
from regdesk.pipeline.model_fit import ModelFit
from regdesk.plotting.axes import PlotAxis
from regdesk.plotting.figure import Figure
from regdesk.plotting.marks import AnnotationMark, LineMark, SegmentMark
from regdesk.plotting.plots.classification import (
    DIAGONAL_MARKS,
    MAX_CURVE_POINT_COUNT,
    build_fraction_axis,
)
from regdesk.plotting.scatter import ScatterMark

ACTUAL_COLOR_ROLE, EXPECTED_COLOR_ROLE = 1, 0
LEGEND = (("Actual", ACTUAL_COLOR_ROLE), ("Expected", EXPECTED_COLOR_ROLE))
DECILE_AXIS = PlotAxis.from_categories(
    "Tenth, by prediction", tuple(str(number + 1) for number in range(DECILE_COUNT))
)


class ActualExpectedPlots:
    """The axes and groups are fixed from one fit. The Lorenz curve needs a non-negative target."""

    def __init__(self, result: ModelFit, evaluation: EvaluationData, input_name: str) -> None:
        exposure, target_name = result.config.exposure, result.target.name
        label = f"{target_name} per {exposure}" if exposure else f"Mean {target_name}"
        totals = RowTotals.from_evaluation(result, evaluation)
        self._decile_axis = _build_rate_axis(
            label, compute_decile_rates(totals.merge_by_predicted_rate())
        )
        self._lorenz_axes = None
        if totals.actual.min() >= 0:
            self._lorenz_axes = (
                build_fraction_axis(f"Share of {exposure or 'rows'}, lowest prediction first"),
                build_fraction_axis(f"Share of {target_name}"),
            )
        self._input_name = input_name
        self._groups = group_rows_by_input(result.design.sample.table_view, input_name)
        rates = self._compute_input_rates(totals, evaluation)
        self._group_indices = np.flatnonzero(rates.exposure)[::-1]
        names = tuple(self._groups.labels[index] for index in self._group_indices)
        self._input_axes = _build_rate_axis(label, rates), PlotAxis.from_categories("", names)

    def __call__(self, result: ModelFit, evaluation: EvaluationData) -> list[Figure]:
        totals = RowTotals.from_evaluation(result, evaluation)
        ordered_totals = totals.merge_by_predicted_rate()
        figures = [self._build_decile_figure(ordered_totals, evaluation.label)]
        if self._lorenz_axes:
            curve = compute_lorenz_curve(ordered_totals)
            indices = select_evenly_spaced_indices(len(curve.actual), MAX_CURVE_POINT_COUNT)
            marks = [
                LineMark(curve.exposure[indices], curve.actual[indices]),
                AnnotationMark(f"Gini {format_number(curve.gini)}"),
            ]
            title = f"Lorenz curve, {evaluation.label}"
            figures.append(Figure(title, *self._lorenz_axes, DIAGONAL_MARKS, marks))
        return [*figures, self._build_input_figure(self._compute_input_rates(totals, evaluation))]

    def _compute_input_rates(self, totals: RowTotals, evaluation: EvaluationData) -> GroupRates:
        group_indices, labels = self._groups
        return totals.compute_group_rates(group_indices[evaluation.table_row_indices], len(labels))

    def _build_decile_figure(self, ordered_totals: RowTotals, label: str) -> Figure:
        rates = compute_decile_rates(ordered_totals)
        indices = np.flatnonzero(rates.exposure)
        x = indices.astype(float)
        marks = [
            LineMark(x, rates.expected[indices], EXPECTED_COLOR_ROLE, "Expected"),
            ScatterMark(x, rates.actual[indices], ACTUAL_COLOR_ROLE, name="Actual", marker_size=7),
        ]
        return Figure(f"By tenth, {label}", DECILE_AXIS, self._decile_axis, (), marks, LEGEND)

    def _build_input_figure(self, rates: GroupRates) -> Figure:
        y = np.flatnonzero(rates.exposure[self._group_indices])
        actual, expected = (values[self._group_indices[y]] for values in rates[1:])
        marks = [
            SegmentMark(np.column_stack([actual, expected]), np.column_stack([y, y]), "faint"),
            ScatterMark(expected, y * 1.0, EXPECTED_COLOR_ROLE, name="Expected", marker_size=9),
            ScatterMark(actual, y * 1.0, ACTUAL_COLOR_ROLE, name="Actual", marker_size=6),
        ]
        return Figure(f"By {self._input_name}", *self._input_axes, (), marks, LEGEND)


def _build_rate_axis(label: str, rates: GroupRates) -> PlotAxis:
    return PlotAxis.from_values(label, [rates.actual, rates.expected], margin=0.1)
