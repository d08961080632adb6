"""Scores and diagnostic curves, checked against scikit-learn and against brute force."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.calibration import calibration_curve

import regdesk
from regdesk.analysis.evaluation import get_evaluation_data
from regdesk.api.diagnosis import Diagnosis
from tests.support.assertions import raises_user_error
from tests.support.frames import MIXED_FRAME_INPUTS, make_mixed_frame

# These give only about a dozen distinct predictions.
TIED_OPTIONS = {"features": ["colour", "member"], "fold_column": "half"}
OPTIONS_BY_CASE = {
    "plain": {"features": MIXED_FRAME_INPUTS},
    "ties": TIED_OPTIONS,
    "weights": {"features": MIXED_FRAME_INPUTS, "weights": "weight"},
    "ties and weights": TIED_OPTIONS | {"weights": "weight"},
}


class Evaluation(NamedTuple):
    scores: dict[str, float]
    diagnosis: Diagnosis
    weights: pd.Series | None  # of `diagnosis.rows`


def get_ranking_scores(diagnosis):
    """Return the out-of-fold ranks (rows, C), in the order of `diagnosis.rows`."""
    evaluation = get_evaluation_data(diagnosis._result)
    return evaluation.predictions.ranking_scores.T[np.argsort(evaluation.table_row_indices)]


@pytest.fixture(params=OPTIONS_BY_CASE)
def evaluate_fit(request):
    frame = make_mixed_frame(400)
    frame["weight"] = np.random.default_rng(1).uniform(0.1, 5, len(frame))
    frame["half"] = frame.index % 2
    case_options = OPTIONS_BY_CASE[request.param]

    def evaluate_target(target, test=False, **options):
        result = regdesk.fit(frame, target, test_fraction=0.25, **case_options, **options)
        diagnosis = result.diagnose(test)
        rows = frame.loc[diagnosis.rows.index - 1]
        assert rows[target].tolist() == pytest.approx(diagnosis.rows.actual.tolist())
        scores = result.scores["test" if test else "validation"].to_dict()
        return Evaluation(scores, diagnosis, rows.weight if "weights" in case_options else None)

    return evaluate_target


@pytest.mark.parametrize("test", [False, True])
@pytest.mark.parametrize("log_target", [False, True])
def test_linear_scores(evaluate_fit, test, log_target):
    scores, diagnosis, weights = evaluate_fit("price", test, log_target=log_target)
    actual, predicted = diagnosis.rows.actual, diagnosis.rows.predicted
    expected = {
        "RMSE": metrics.root_mean_squared_error(actual, predicted, sample_weight=weights),
        "MAE": metrics.mean_absolute_error(actual, predicted, sample_weight=weights),
        "R²": metrics.r2_score(actual, predicted, sample_weight=weights),
    }
    if log_target:
        log_variance = np.cov(np.log(actual), aweights=weights, ddof=0)
        expected_r_squared = 1 - scores.pop("RMSE (log)") ** 2 / log_variance
        assert scores.pop("R² (log)") == pytest.approx(expected_r_squared, rel=1e-9)
    assert scores == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("test", [False, True])
def test_binary_scores(evaluate_fit, test):
    scores, diagnosis, weights = evaluate_fit("sold", test, threshold=0.4)
    actual, probabilities = diagnosis.rows.actual == "yes", diagnosis.rows.probability
    predicted = probabilities >= 0.4
    ranks = probabilities if test else get_ranking_scores(diagnosis)[:, 0]
    expected = {
        "Log loss": metrics.log_loss(actual, probabilities, sample_weight=weights),
        "AUC": metrics.roc_auc_score(actual, ranks, sample_weight=weights),
        "Brier score": metrics.brier_score_loss(actual, probabilities, sample_weight=weights),
        "Accuracy": metrics.accuracy_score(actual, predicted, sample_weight=weights),
        "Precision": metrics.precision_score(actual, predicted, sample_weight=weights),
        "Recall": metrics.recall_score(actual, predicted, sample_weight=weights),
    }
    assert scores == pytest.approx(expected, rel=1e-9)
    expected_confusion = metrics.confusion_matrix(actual, predicted, sample_weight=weights)
    np.testing.assert_allclose(diagnosis.confusion, expected_confusion)


def test_multiclass_scores(evaluate_fit):
    scores, diagnosis, weights = evaluate_fit("grade")
    actual, predicted = diagnosis.rows.actual, diagnosis.rows.predicted
    probabilities = diagnosis.rows.filter(like="probability")
    macro_options = {"average": "macro", "zero_division": 0, "sample_weight": weights}
    expected = {
        "Log loss": metrics.log_loss(actual, probabilities, sample_weight=weights),
        "AUC": metrics.roc_auc_score(
            pd.get_dummies(actual), get_ranking_scores(diagnosis), sample_weight=weights
        ),
        "Brier score": metrics.brier_score_loss(actual, probabilities, sample_weight=weights),
        "Accuracy": metrics.accuracy_score(actual, predicted, sample_weight=weights),
        "Precision": metrics.precision_score(actual, predicted, **macro_options),
        "Recall": metrics.recall_score(actual, predicted, **macro_options),
    }
    assert scores == pytest.approx(expected, rel=1e-9)
    expected_confusion = metrics.confusion_matrix(actual, predicted, sample_weight=weights)
    np.testing.assert_allclose(diagnosis.confusion, expected_confusion)
    assert diagnosis.curves("B").recall.iloc[-1] == 1
    with raises_user_error("invalid_option", option_name="of"):
        diagnosis.curves()


def test_threshold_curves(evaluate_fit):
    _, diagnosis, weights = evaluate_fit("sold")
    actual, probabilities = diagnosis.rows.actual == "yes", diagnosis.rows.probability
    curves = diagnosis.curves(ranked=False)
    false_positive_rate, recall, thresholds = metrics.roc_curve(
        actual, probabilities, drop_intermediate=False, sample_weight=weights
    )
    np.testing.assert_allclose(curves.false_alarm_rate, false_positive_rate)
    np.testing.assert_allclose(curves.recall, recall)
    np.testing.assert_allclose(curves.index, thresholds)
    precision = metrics.precision_recall_curve(actual, probabilities, sample_weight=weights)[0]
    np.testing.assert_allclose(curves.precision.iloc[1:], precision[-2::-1])
    np.testing.assert_allclose(curves.lift.iloc[1:], precision[-2::-1] / precision[0])


@pytest.mark.parametrize(
    ("false_positive_cost", "false_negative_cost"), [(1, 1), (1, 5), (8, 1), (1e6, 1), (1, 1e6)]
)
def test_best_threshold_minimizes_cost(evaluate_fit, false_positive_cost, false_negative_cost):
    _, diagnosis, weights = evaluate_fit("sold")
    actual = (diagnosis.rows.actual == "yes").to_numpy()
    probabilities = diagnosis.rows.probability.to_numpy()

    def compute_mean_cost(threshold):
        error_costs = np.where(actual, false_negative_cost, false_positive_cost)
        is_error = actual != (probabilities >= threshold)
        return np.average(np.where(is_error, error_costs, 0), weights=weights)

    best_threshold = diagnosis.best_threshold(false_positive_cost, false_negative_cost)
    min_cost = min(map(compute_mean_cost, [*probabilities, 1]))
    assert compute_mean_cost(best_threshold) == pytest.approx(min_cost)


def test_calibration():
    diagnosis = regdesk.fit(make_mixed_frame(400), "sold", features=MIXED_FRAME_INPUTS).diagnose()
    expected = calibration_curve(
        diagnosis.rows.actual == "yes", diagnosis.rows.probability, n_bins=10, strategy="quantile"
    )
    np.testing.assert_allclose(diagnosis.calibration()[["observed", "predicted"]].T, expected)
