"""The coefficients and predictions of a fitted or loaded model."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from regdesk.api.notice_text import NoticeText
from regdesk.api.prediction_input import PredictionInput, get_input_frame, predict_rows
from regdesk.common.errors import UserError
from regdesk.core.families.base import Family
from regdesk.model.fitted_model import FittedModel


class Predictor:
    """A model's coefficients and predictions. With three or more classes, θ is by class."""

    def __init__(
        self, model: FittedModel, class_values: Mapping[str, object] | None = None
    ) -> None:
        """`class_values` maps each class label to the value that `predict` returns for it."""
        self._model = model
        self._class_values = class_values

    @property
    def lam(self) -> float:
        return self._model.lam

    @property
    def converged(self) -> bool:
        return self._model.is_converged

    @property
    def notices(self) -> list[NoticeText]:
        return [NoticeText(text) for text in self._model.notices]

    @property
    def classes(self) -> list[Any]:
        """The classes, in the target's original type. Of two, the second is the positive class."""
        if self._class_values:
            return [self._class_values[label] for label in self._model.classes]
        return self._model.class_values

    @property
    def intercept(self) -> float | pd.Series:
        values = self._model.intercept
        return pd.Series(values, self.classes) if len(values) > 1 else values[0]

    @property
    def coefficients(self) -> pd.Series | pd.DataFrame:
        """θ in the terms' original units."""
        return self._label_terms([term.values for term in self._model.coefficients])

    @property
    def scaled_coefficients(self) -> pd.Series | pd.DataFrame:
        """θ per standard deviation of each term."""
        terms = self._model.coefficients
        return self._label_terms([np.multiply(term.values, term.term_std) for term in terms])

    def predict(self, rows: PredictionInput) -> np.ndarray:
        """Return each row's value in the target's units, or its class.

        A doubtful cell gives a `PredictionWarning`. A row that cannot be scored gets NaN, or None
        for a class that is not a number.
        """
        response = predict_rows(self._model, rows).responses
        if not self._model.family.is_classifier:
            return response[0]
        classes = pd.Series(self.classes).to_numpy()[self._model.predict_class_indices(response)]
        if (failure_mask := np.isnan(response[0])).any():
            classes = classes.astype(float if classes.dtype.kind in "fiu" else object)
            classes[failure_mask] = None  # NaN in an array of floats
        return classes

    def predict_proba(self, rows: PredictionInput) -> np.ndarray | pd.DataFrame:
        """Return the positive class's probability or, for more classes, a column for each."""
        require_classifier(self._model.family, "predict_proba")
        response = predict_rows(self._model, rows).responses
        if len(response) > 1:
            return pd.DataFrame(response.T, get_input_frame(rows).index, self.classes)
        return response[0]

    def _compute_linear_predictor(self, rows: PredictionInput) -> np.ndarray:
        return predict_rows(self._model, rows).linear_predictor

    def _label_terms(self, values: list[Any]) -> pd.Series | pd.DataFrame:
        """Index `values` (terms, C) by term name, and by class if C > 1."""
        index = pd.Index([term.term_name for term in self._model.coefficients], name="term")
        if self._model.family.output_count > 1:
            return pd.DataFrame(values, index, self.classes)
        return pd.Series(np.ravel(values), index, name="coefficient")


def require_classifier(family: Family, method_name: str) -> None:
    if not family.is_classifier:
        raise UserError(
            f"`{method_name}` needs a model of classes; this is a {family.name} model, which "
            "predicts values.",
            code="not_a_classifier",
            method_name=method_name,
            family_name=family.name,
        )
