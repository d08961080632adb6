"""Actual values, forecasts and residuals over time."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from regdesk.analysis.evaluation import EvaluationData
from regdesk.core.arrays import Array, BoolArray, IndexArray
from regdesk.features.time_grid import decode_times
from regdesk.pipeline.future_rows import build_future_rows
from regdesk.pipeline.model_fit import ModelFit
from regdesk.plotting.axes import PlotAxis
from regdesk.plotting.figure import Figure
from regdesk.plotting.marks import LineMark, Mark
from regdesk.plotting.plots.residuals import ZERO_LINE_MARKS
from regdesk.plotting.scatter import ScatterMark, build_scatter_marks
from regdesk.plotting.theme import ColorRole

LATEST_PERIOD_COUNT = 120
MAX_LINE_POINT_COUNT = 400  # longer spans are averaged over several periods
FORECAST_COLOR, FUTURE_COLOR = 0, 1


class ForecastRange(NamedTuple):
    """The rows to plot: one series or the mean of all, over the latest periods or all."""

    series_code: int | None = None
    period_count: int | None = None


class _Rows(NamedTuple):
    table_row_indices: IndexArray
    actual: Array
    forecast: Array


class _Line(NamedTuple):
    times: Array
    values: Array


class ForecastPlots:
    """Two figures on one time axis, which is fixed from one fit. A class is plotted as 0 or 1."""

    def __init__(
        self,
        result: ModelFit,
        evaluation: EvaluationData,
        output_index: int,
        plotted_range: ForecastRange,
    ) -> None:
        design, target = result.design, result.target
        forecast = design.sample.forecast
        assert forecast
        self._output_index, self._periods = output_index, forecast.timeline.periods
        times = design.training_view.column_accessor.get_numeric_values(forecast.time_column)
        self._times = decode_times(times, forecast.grid.encoding)
        self._is_plotted: BoolArray = np.ones(len(times), bool)  # by table row
        if plotted_range.series_code is not None:
            self._is_plotted &= forecast.timeline.series_codes == plotted_range.series_code
        periods = self._periods[self._select_rows(evaluation).table_row_indices]
        if plotted_range.period_count and len(periods):
            self._is_plotted &= self._periods > periods.max() - plotted_range.period_count
        rows, future_rows = self._select_rows(evaluation), self._select_future_rows(result)
        periods = self._periods[rows.table_row_indices]
        self._last_period = periods.max() if len(periods) else 0.0
        self._bin_width = 1
        if len(periods) and np.ptp(periods) > MAX_LINE_POINT_COUNT:
            # Whole seasons are averaged, so that the cycle does not alias.
            season = min(forecast.grid.season_lengths, default=1)
            width = int(np.ptp(periods) // MAX_LINE_POINT_COUNT) + 1
            self._bin_width = -(-width // season) * season if season <= 4 * width else width

        name = target.name
        if target.family.is_classifier:
            name = f"P({target.get_output_class(output_index)})"
        averages = [
            f"over {forecast.series_column}"
            if forecast.series_column and plotted_range.series_code is None
            else "",
            f"of {forecast.grid.format_duration(self._bin_width)}" if self._bin_width > 1 else "",
        ]
        mean_text = f" (mean {', '.join(filter(None, averages))})" if any(averages) else ""
        self._title = f"Forecast {forecast.format_horizon()} ahead{mean_text}"
        self._time_axis = PlotAxis.from_values(
            forecast.time_column,
            self._times[np.append(rows.table_row_indices, future_rows.table_row_indices)],
            "linear" if forecast.grid.encoding == "number" else "date",
            margin=0.01,
        )
        actual_line = self._compute_line(rows.table_row_indices, rows.actual)
        self._actual_marks = [LineMark(*actual_line, "muted", "Actual", 1.2)]
        lines = [actual_line, *self._compute_forecast_lines(rows, future_rows)]
        self._value_axis = PlotAxis.from_values(
            name, np.concatenate([line.values for line in lines])
        )
        residuals = np.append(rows.actual - rows.forecast, 0)
        self._residual_axis = PlotAxis.from_values("Residual", residuals, margin=0.1)

    def __call__(self, result: ModelFit, evaluation: EvaluationData) -> list[Figure]:
        rows, future_rows = self._select_rows(evaluation), self._select_future_rows(result)
        forecast_line, future_line = self._compute_forecast_lines(rows, future_rows)
        marks: list[Mark] = [LineMark(*forecast_line, FORECAST_COLOR, "Forecast", 1.6)]
        legend: list[tuple[str, ColorRole]] = [
            ("— Actual", "muted"),
            ("— Forecast", FORECAST_COLOR),
        ]
        if len(future_line.times):
            marks += [
                LineMark(*future_line, FUTURE_COLOR, "Future", 1.6),
                ScatterMark(*future_line, FUTURE_COLOR, name="Future", marker_size=4),
            ]
            legend.append(("• Future", FUTURE_COLOR))
        axes = self._time_axis, self._residual_axis
        residual_marks = build_scatter_marks(
            self._times[rows.table_row_indices],
            rows.actual - rows.forecast,
            *axes,
            rows.table_row_indices,
        )
        residual_title = f"Residuals (actual − forecast), {evaluation.label}"
        shared_axis = replace(self._time_axis, is_hidden=True)
        return [
            Figure(self._title, shared_axis, self._value_axis, self._actual_marks, marks, legend),
            Figure(residual_title, *axes, ZERO_LINE_MARKS, residual_marks),
        ]

    def _select_rows(self, evaluation: EvaluationData) -> _Rows:
        predictions, mask = evaluation.predictions, self._is_plotted[evaluation.table_row_indices]
        actual = predictions.actual_values
        if predictions.problem.family.is_classifier:
            actual = predictions.get_class_mask(self._output_index).astype(float)
        forecast = predictions.predicted_response[self._output_index]
        return _Rows(evaluation.table_row_indices[mask], actual[mask], forecast[mask])

    def _select_future_rows(self, result: ModelFit) -> _Rows:
        """Return the rows with an empty target that follow the last known one."""
        row_indices, rows = build_future_rows(result.design)
        if rows is None:
            return _Rows(row_indices, np.empty(0), np.empty(0))
        sample_periods = self._periods[result.design.sample.table_view.table_row_indices]
        mask = self._is_plotted[row_indices] & (self._periods[row_indices] > sample_periods.max())
        response = result.apply_inverse_link(result.compute_linear_predictor(rows))
        return _Rows(row_indices[mask], np.empty(0), response[self._output_index, mask])

    def _compute_forecast_lines(self, rows: _Rows, future_rows: _Rows) -> list[_Line]:
        return [
            self._compute_line(item.table_row_indices, item.forecast)
            for item in (rows, future_rows)
        ]

    def _compute_line(self, row_indices: IndexArray, values: Array) -> _Line:
        """Return the mean time and value in each bin of periods."""
        spans = (self._periods[row_indices] - self._last_period - 1) // self._bin_width
        _, indices, counts = np.unique(spans, return_inverse=True, return_counts=True)
        times = self._times[row_indices]
        return _Line(np.bincount(indices, times) / counts, np.bincount(indices, values) / counts)
