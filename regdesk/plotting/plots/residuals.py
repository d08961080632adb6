"""Residual plots of a regression, on held-out rows."""

import numpy as np
from scipy.special import ndtri

from regdesk.analysis.evaluation import EvaluationData
from regdesk.analysis.importance import format_link_scale
from regdesk.common.progress import report_progress
from regdesk.core.arrays import Array
from regdesk.pipeline.model_fit import ModelFit
from regdesk.plotting.axes import PlotAxis
from regdesk.plotting.figure import Figure
from regdesk.plotting.marks import LineMark, ReferenceLineMark
from regdesk.plotting.scatter import ScatterMark, build_scatter_marks

QQ_TAIL_MARKER_COUNT = 60  # at each end
QQ_CENTRAL_MARKER_COUNT = 200
ZERO_LINE_MARKS = (ReferenceLineMark(0, is_vertical=False),)


class ResidualPlots:
    """Residuals against the linear predictor, and a normal Q-Q plot, on axes fixed from one fit.

    These are deviance residuals, which for a quadratic loss are y − z.
    """

    def __init__(self, result: ModelFit, evaluation: EvaluationData) -> None:
        is_quadratic = result.target.family.is_quadratic
        self._title = "Residuals (actual − predicted)" if is_quadratic else "Deviance residuals"
        residuals = _compute_deviance_residuals(result, evaluation)
        label = "Residual (log)" if result.target.family.has_log_target else "Residual"
        self._residual_axis = PlotAxis.from_values(label, np.append(residuals, 0), margin=0.1)
        self._prediction_axis = PlotAxis.from_values(
            f"Predicted {format_link_scale(result, 0)}", evaluation.predictions.linear_predictor[0]
        )
        tail = 0.5 / len(residuals)
        self._quantile_axis = PlotAxis.from_values("Normal quantile", ndtri([tail, 1 - tail]))

    def __call__(self, result: ModelFit, evaluation: EvaluationData) -> list[Figure]:
        residuals = _compute_deviance_residuals(result, evaluation)
        axes = self._prediction_axis, self._residual_axis
        marks = build_scatter_marks(
            evaluation.predictions.linear_predictor[0],
            residuals,
            *axes,
            evaluation.table_row_indices,
        )
        figure = Figure(f"{self._title}, {evaluation.label}", *axes, ZERO_LINE_MARKS, marks)
        report_progress()
        return [figure, self._build_qq_figure(residuals, evaluation)]

    def _build_qq_figure(self, residuals: Array, evaluation: EvaluationData) -> Figure:
        predictions, order = evaluation.predictions, np.argsort(residuals)
        last_rank = len(residuals) - 1
        tail_ranks = np.arange(min(QQ_TAIL_MARKER_COUNT, len(residuals)))
        central_ranks = np.linspace(0, last_rank, QQ_CENTRAL_MARKER_COUNT).astype(int)
        ranks = np.unique([*tail_ranks, *central_ranks, *(last_rank - tail_ranks)])
        weights, indices = predictions.row_weights[order], order[ranks]
        quantiles = ndtri((np.cumsum(weights) - weights / 2)[ranks] / weights.sum())
        mean = predictions.compute_weighted_mean(residuals)
        std = np.sqrt(predictions.compute_weighted_mean((residuals - mean) ** 2))
        limits, keys = self._quantile_axis.limits, evaluation.table_row_indices[indices]
        marks = [
            LineMark(limits, mean + limits * std, "muted", "Normal errors", 1, is_dashed=True),
            ScatterMark(quantiles, residuals[indices], keys=keys, marker_size=4.5),
        ]
        title = f"Normal Q-Q plot, {evaluation.label}"
        return Figure(title, self._quantile_axis, self._residual_axis, dynamic_marks=marks)


def _compute_deviance_residuals(result: ModelFit, evaluation: EvaluationData) -> Array:
    """Return ±√(2·loss) for each row, positive where the prediction is too low."""
    family, target = result.target.family, evaluation.predictions.target
    linear_predictor = evaluation.predictions.linear_predictor
    if family.is_quadratic:
        return target - linear_predictor[0]
    loss, derivative = family.compute_pointwise_loss(linear_predictor, target)
    return np.copysign(np.sqrt(2 * loss), -derivative[0])
