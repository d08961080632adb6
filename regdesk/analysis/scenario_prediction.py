"""A fit's prediction for a scenario, with its interval and response curves."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

from regdesk.analysis.coefficient_intervals import ModelSamples
from regdesk.analysis.prediction_intervals import fit_prediction_interval
from regdesk.analysis.scenario import Scenario
from regdesk.analysis.uncertainty import DEFAULT_CONFIDENCE_LEVEL, compute_percentile_interval
from regdesk.common.errors import UserError
from regdesk.core.arrays import Array
from regdesk.model.prediction_interval import PredictionInterval
from regdesk.pipeline.model_fit import ModelFit


@dataclass(frozen=True, eq=False)
class IntervalSamples:
    """The source of an interval: residual quantiles for a regression, else bootstrap θ."""

    method: str  # or the reason that there is no interval
    prediction_interval: PredictionInterval | None = None
    coefficient_samples: Array | None = None  # (B, C, n + 1)

    @classmethod
    def from_result(cls, result: ModelFit, bootstrap: ModelSamples | str) -> Self:
        """Select the source. `bootstrap` is a status message while there are no samples."""
        level = f"{DEFAULT_CONFIDENCE_LEVEL:.0%}"
        if not result.target.family.is_classifier:
            try:
                interval = fit_prediction_interval(result)
            except UserError as error:
                return cls(str(error))
            method = f"{level} prediction interval, from the out-of-fold residuals."
            return cls(method, prediction_interval=interval)
        if isinstance(bootstrap, str):
            return cls(bootstrap)
        if not result.is_exact:
            return cls("The range follows on release.")
        method = f"{level} bootstrap range: {bootstrap.method}."
        return cls(method, coefficient_samples=bootstrap.coefficients)


class ResponseCurve(NamedTuple):
    grid: Array  # (points,), the encoded values of the input
    response: Array  # (points,)


@dataclass(frozen=True, eq=False)
class ScenarioPrediction:
    result: ModelFit
    scenario: Scenario
    output_index: int
    interval_samples: IntervalSamples

    @cached_property
    def linear_predictor(self) -> Array:
        """z (C, 1)."""
        return self.scenario.compute_linear_predictor(self.result)

    @property
    def prediction(self) -> Array:
        """The response (C,)."""
        return self.result.apply_inverse_link(self.linear_predictor)[:, 0]

    @cached_property
    def contributions(self) -> Array:
        return self.scenario.compute_contributions(self.result, self.output_index)

    def compute_response_curve(self, name: str) -> ResponseCurve:
        """Return the prediction across the training range of the input `name`."""
        sweep = self.scenario.sweep_input(name)
        changes = sweep.compute_changes(self.result.coefficients)
        response = self.result.apply_inverse_link(self.linear_predictor + changes)
        return ResponseCurve(sweep.grid, response[self.output_index])

    def compute_interval(self, name: str | None = None) -> Array | None:
        """Return the bounds (2, points) along the curve of input `name`, or at the scenario."""
        if interval := self.interval_samples.prediction_interval:
            linear_predictor = self._sweep_linear_predictor(self.result.coefficients, name)
            return interval.compute_bounds(linear_predictor[0], self.result.target.family)
        if (samples := self.interval_samples.coefficient_samples) is not None:
            responses = self.result.apply_inverse_link(self._sweep_linear_predictor(samples, name))
            return compute_percentile_interval(responses[:, self.output_index])
        return None

    def _sweep_linear_predictor(self, coefficients: Array, name: str | None) -> Array:
        """Return z (…, points) for θ (…, n + 1), along the input `name` or at the scenario."""
        scenario = self.scenario
        linear_predictor = coefficients @ scenario.design_vector + scenario.get_offset(self.result)
        if name is None:
            return linear_predictor
        return linear_predictor + scenario.sweep_input(name).compute_changes(coefficients)
