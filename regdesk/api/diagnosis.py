"""The results of the Diagnose tab, as DataFrames."""

from typing import Any

import numpy as np
import pandas as pd

from regdesk.analysis.actual_expected import (
    RowTotals,
    compute_decile_rates,
    compute_lorenz_curve,
    group_rows_by_input,
    has_expected_values,
)
from regdesk.analysis.collinearity import InputCollinearity, compute_collinearity
from regdesk.analysis.cooks_distance import compute_cooks_distance
from regdesk.analysis.evaluation import get_evaluation_data, validate_misclassification_cost
from regdesk.analysis.gains import compute_gains_table, compute_ks_statistic
from regdesk.api.predictor import require_classifier
from regdesk.common.errors import InvalidOptionError, UserError
from regdesk.common.formatting import format_list
from regdesk.core.families.decision import predict_class_indices
from regdesk.core.validation.classification_metrics import ThresholdCurve, compute_calibration
from regdesk.pipeline.model_fit import ModelFit


class Diagnosis:
    """Diagnostics of held-out predictions. Table rows are numbered from 1, as in `excluded`."""

    def __init__(self, result: ModelFit, classes: list[Any], use_test_rows: bool) -> None:
        if use_test_rows and not result.test_predictions:
            raise UserError(
                "`test` is True, but there are no test rows. Fit with `test_fraction` above 0.",
                code="no_test_rows",
                option_names=["test_fraction"],
            )
        evaluation_data = get_evaluation_data(result, use_test_rows)
        self._result = result
        self._evaluation_data = evaluation_data
        self._classes = classes
        self._predictions = evaluation_data.predictions
        self._row_numbers = evaluation_data.table_row_indices + 1
        self.evaluation_label = evaluation_data.label

    @property
    def rows(self) -> pd.DataFrame:
        """The actual and predicted values, with the residual or the probabilities."""
        predictions, response = self._predictions, self._predictions.predicted_response
        if self._result.target.family.is_classifier:
            classes = pd.Series(self._classes).to_numpy()
            names = ["probability"]
            if len(response) > 1:
                names = [f"probability_{label}" for label in classes]
            columns = {
                "actual": classes[predictions.target.astype(np.intp)],
                "predicted": classes[
                    predict_class_indices(response, self._result.config.threshold)
                ],
                **dict(zip(names, response, strict=True)),
            }
        else:
            columns = {
                "actual": predictions.actual_values,
                "predicted": response[0],
                "residual": predictions.actual_values - response[0],
            }
        return pd.DataFrame(columns, pd.Index(self._row_numbers, name="row")).sort_index()

    @property
    def influence(self) -> pd.Series:
        """Cook's distance of each training row, largest first."""
        index = pd.Index(self._result.design.training_view.table_row_indices + 1, name="row")
        distances = pd.Series(compute_cooks_distance(self._result), index, name="cooks_distance")
        distances = distances.sort_values(ascending=False)
        return distances[~distances.index.duplicated()]  # frequency weights repeat rows

    @property
    def collinearity(self) -> pd.DataFrame:
        records = compute_collinearity(self._result.validated_path)
        return pd.DataFrame(records, columns=list(InputCollinearity._fields)).set_index("column")

    @property
    def confusion(self) -> pd.DataFrame:
        require_classifier(self._result.target.family, "confusion")
        return pd.DataFrame(
            self._predictions.compute_confusion_matrix(self._result.config.threshold),
            index=pd.Index(self._classes, name="actual"),
            columns=pd.Index(self._classes, name="predicted"),
        )

    def curves(self, of: Any = None, ranked: bool = True) -> pd.DataFrame:
        """Return ROC, precision-recall and lift at each threshold, for the class `of`.

        With `ranked`, rows are ordered as for the AUC, and a threshold is the probability that
        flags as many rows. Otherwise they are ordered by their folds' probabilities.
        """
        output_index = self._get_output_index(of, "curves")
        curve = self._predictions.get_threshold_curve(output_index)
        if ranked:
            curve = self._predictions.get_ranking_curve(output_index).align_thresholds(curve)
        columns = {
            "false_alarm_rate": curve.false_positive_rate,
            "recall": curve.recall,
            "precision": curve.precision,
            "flagged": curve.predicted_positive_rate,
            "lift": curve.lift,
        }
        return pd.DataFrame(columns, pd.Index(curve.thresholds, name="threshold"))

    def calibration(self, of: Any = None) -> pd.DataFrame:
        """Return the predicted and observed frequency of the class `of`, in bins."""
        curve = self._get_threshold_curve(of, "calibration")
        return pd.DataFrame(compute_calibration(curve)._asdict())

    def tabulate_gains(self, of: Any = None) -> pd.DataFrame:
        """Return the gains table of the class `of`, with the KS statistic in `attrs["ks"]`."""
        curve = self._predictions.get_ranking_curve(self._get_output_index(of, "tabulate_gains"))
        frame = pd.DataFrame(compute_gains_table(curve)._asdict())
        frame.attrs["ks"] = compute_ks_statistic(curve)
        return frame.set_axis(pd.RangeIndex(1, len(frame) + 1, name="tenth"))

    def tabulate_rates(self, by: str | None = None) -> pd.DataFrame:
        """Return actual and expected rates by the column `by`, or by tenth of the prediction."""
        totals = self._compute_row_totals("tabulate_rates")
        if by is None:
            rates = compute_decile_rates(totals.merge_by_predicted_rate())
            index: pd.Index = pd.RangeIndex(1, len(rates.exposure) + 1, name="tenth")
        else:
            indices, labels = group_rows_by_input(self._result.design.sample.table_view, by)
            rates = totals.compute_group_rates(indices[self._row_numbers - 1], len(labels))
            index = pd.Index(labels, name=by)
        return pd.DataFrame(rates._asdict(), index)[rates.exposure > 0]

    def tabulate_lorenz(self) -> pd.DataFrame:
        """Return the Lorenz curve, with the Gini coefficient in `attrs["gini"]`."""
        curve = compute_lorenz_curve(
            self._compute_row_totals("tabulate_lorenz").merge_by_predicted_rate()
        )
        frame = pd.DataFrame(curve._asdict())
        frame.attrs["gini"] = curve.gini
        return frame

    def _compute_row_totals(self, method_name: str) -> RowTotals:
        if not has_expected_values(family := self._result.target.family):
            raise UserError(
                f"`{method_name}` needs a model of a mean or of two classes; got {family.name}.",
                code="no_expected_values",
                family_name=family.name,
            )
        return RowTotals.from_evaluation(self._result, self._evaluation_data)

    def best_threshold(self, false_alarm: float = 1, miss: float = 1) -> float:
        """Return the threshold of minimum total cost, given the cost of each type of error."""
        if (class_count := len(self._classes)) > 2:
            raise UserError(
                f"`best_threshold` needs two classes; this model has {class_count}, and predicts "
                "the most probable one.",
                code="threshold_not_binary",
                class_count=class_count,
            )
        return self._get_threshold_curve(None, "best_threshold").find_min_cost_threshold(
            validate_misclassification_cost(false_alarm), validate_misclassification_cost(miss)
        )

    def _get_threshold_curve(self, class_value: Any, method_name: str) -> ThresholdCurve:
        output_index = self._get_output_index(class_value, method_name)
        return self._predictions.get_threshold_curve(output_index)

    def _get_output_index(self, class_value: Any, method_name: str) -> int:
        require_classifier(self._result.target.family, method_name)
        output_classes = self._classes if len(self._classes) > 2 else self._classes[1:]
        if class_value is None and len(output_classes) == 1:
            return 0
        if class_value not in output_classes:
            raise InvalidOptionError("of", f"one of {format_list(output_classes, 12)}", class_value)
        return output_classes.index(class_value)
