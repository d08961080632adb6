"""The return value of `regdesk.fit`."""

import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from regdesk.analysis.coefficient_intervals import DEFAULT_RESAMPLE_COUNT
from regdesk.analysis.evaluation import compute_all_scores
from regdesk.analysis.learning_curves import build_learning_curve_frame
from regdesk.analysis.model_comparison import ComparisonModel, ScoreDifference
from regdesk.analysis.prediction_intervals import fit_prediction_interval
from regdesk.analysis.uncertainty import DEFAULT_CONFIDENCE_LEVEL
from regdesk.analysis.verdict import FitVerdict, classify_fit
from regdesk.api.diagnosis import Diagnosis
from regdesk.api.explanation_frames import (
    WhatIfResult,
    build_bootstrap_frame,
    build_importance_frame,
    build_standard_error_frame,
    evaluate_what_if,
)
from regdesk.api.notice_text import NoticeText
from regdesk.api.prediction_input import PredictionInput, get_input_frame
from regdesk.api.predictor import Predictor
from regdesk.common.concurrency import limit_blas_threads
from regdesk.common.errors import UserError
from regdesk.config.fit_config import FitConfig
from regdesk.export.format_registry import save_result
from regdesk.export.json_summary import build_selection_step_records
from regdesk.pipeline.fit_status import collect_notices, format_validation_label
from regdesk.pipeline.model_builder import build_fitted_model
from regdesk.pipeline.model_fit import ModelFit, solve_at_lambda


class FitResult(Predictor):
    """A model at one λ, with its validated regularization path."""

    def __init__(self, result: ModelFit, class_values: Mapping[str, object] | None = None) -> None:
        super().__init__(build_fitted_model(result), class_values)
        self._result = result

    def __repr__(self) -> str:
        model = self._model
        description = f"{model.family.name} model of {model.target.name}"
        return f"<{description}, λ = {self.lam:.4g}: {model.status}>"

    @property
    def notices(self) -> list[NoticeText]:
        return [NoticeText.from_notice(notice) for notice in collect_notices(self._result)]

    @cached_property
    def path(self) -> pd.DataFrame:
        """The family's mean error at each λ, in ascending order of λ."""
        validated_path = self._result.validated_path
        path = validated_path.path_fits
        columns = {
            "lam": path.lambdas,
            "cv_mean": path.cv_mean,
            "cv_se": path.cv_standard_error,
            "train": path.training_error,
            "nonzero": validated_path.scaled_coefficient_path.any(axis=1).sum(axis=1),
            "converged": path.converged.all(axis=1),
        }
        return pd.DataFrame({name: values[::-1] for name, values in columns.items()})

    @property
    def selection(self) -> pd.DataFrame | None:
        """The steps or candidates that `select` evaluated, indexed by the value for `step`."""
        if selection := self._result.validated_path.selection:
            return pd.DataFrame(build_selection_step_records(selection)).set_index("step")
        return None

    @property
    def validation(self) -> str:
        """A description of the validation method."""
        return format_validation_label(self._result)

    @property
    def cost(self) -> float:
        """The objective J: the mean loss plus the penalty."""
        return self._result.cost

    @property
    def cost_history(self) -> np.ndarray | None:
        """J at each step of gradient descent, starting from θ = 0."""
        return self._result.descent.cost_history if self._result.descent else None

    @property
    def effective_terms(self) -> float:
        return self._result.effective_term_count

    @property
    def scores(self) -> pd.DataFrame:
        return pd.DataFrame(compute_all_scores(self._result)).set_index("name").astype(float)

    @property
    def verdict(self) -> FitVerdict:
        return classify_fit(self._result)

    @property
    def importance(self) -> pd.DataFrame:
        """Each input's typical effect, largest first, with a sentence that describes it."""
        return build_importance_frame(self._result)

    def learning_curve(self) -> pd.DataFrame:
        """Return the training and validation error at this λ, by the number of training rows."""
        with limit_blas_threads():
            return build_learning_curve_frame(self._result)

    def diagnose(self, test: bool = False) -> Diagnosis:
        """Return diagnostics of the out-of-fold predictions, or of the test rows if `test`."""
        return Diagnosis(self._result, self.classes, use_test_rows=test)

    def bootstrap(
        self, resamples: int = DEFAULT_RESAMPLE_COUNT, level: float = DEFAULT_CONFIDENCE_LEVEL
    ) -> pd.DataFrame:
        """Return an interval for each true coefficient, by the method in `attrs["method"]`.

        The interval is free of the penalty's shrinkage, so it need not contain the fitted value.
        `kept` is the fraction of resamples in which the coefficient is not zero at this λ.
        """
        with limit_blas_threads():
            return build_bootstrap_frame(self._result, resamples, level)

    def standard_errors(self) -> pd.DataFrame:
        """Return each coefficient's standard error, with `attrs["method"]`. Requires λ = 0."""
        return build_standard_error_frame(self._result)

    def predict_interval(
        self, rows: PredictionInput, level: float = DEFAULT_CONFIDENCE_LEVEL
    ) -> pd.DataFrame:
        """Return predictions with intervals from the quantiles of the out-of-fold residuals."""
        interval = fit_prediction_interval(self._result, level)
        linear_predictor = self._compute_linear_predictor(rows)
        lower_bounds, upper_bounds = interval.compute_bounds(
            linear_predictor[0], self._model.family
        )
        predictions = self._model.apply_inverse_link(linear_predictor)[0]
        columns = {"prediction": predictions, "low": lower_bounds, "high": upper_bounds}
        return pd.DataFrame(columns, get_input_frame(rows).index)

    def what_if(
        self, values: Mapping[str, Any] | None = None, row: int | None = None
    ) -> WhatIfResult:
        """Predict for typical inputs, or for those of `row` (from 1), overridden by `values`."""
        return evaluate_what_if(self._result, self.classes, values or {}, row)

    def compare(self, other: FitResult) -> ScoreDifference:
        """Return the validation score of `other` minus this one's. Rows and folds must match."""
        if not isinstance(other, FitResult):
            raise UserError(
                "`other` must be a result of `fit`, since a loaded model has no folds; got "
                f"{type(other).__name__}.",
                code="not_a_fit_result",
                type_name=type(other).__name__,
            )
        try:
            comparison_model = ComparisonModel.from_result(other._result, self._result)
            return comparison_model.compare_with(self._result)
        except UserError as error:
            raise UserError(
                f"The other model cannot be compared. {error}",
                code=error.code,
                option_names=error.option_names,
                **error.details,
            ) from None

    def at(self, lam: float | str) -> FitResult:
        """Return the exact solution at `lam`, which is a number, "min" or "1se"."""
        parsed_lambda = FitConfig.parse_options(target="", lam=lam).lam
        config = self._result.config.replace_fields(lam=parsed_lambda)
        with limit_blas_threads():
            result = solve_at_lambda(self._result.validated_path, config)
        return FitResult(result, self._class_values)

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Export to `path`, in the format that its extension selects.

        Without `force`, only an empty file or an earlier export of the same kind is replaced.
        """
        save_result(self._result, Path(path), force)
