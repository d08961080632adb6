"""The `offset` option reaches the fit and every prediction, checked against direct minimization."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import regdesk
from regdesk.analysis.row_predictions import RowPredictionView
from regdesk.analysis.scores import predict_baseline_test_rows
from tests.support.assertions import get_notice_codes, raises_user_error
from tests.support.problems import assert_close, get_fold_indices

LAM, ROW_COUNT = 4.0, 400
MODELS = frozendict(
    linear={"model": "linear"},
    log_target={"log_target": True},
    logistic={"positive": "1"},
    poisson={"model": "poisson"},
)
OPTIONS = frozendict(offset="base", weights="weight", lam=LAM, folds=3, test_fraction=0.25)


def make_frame(model):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(ROW_COUNT, 3)), columns=["a", "b", "base"])
    frame["base"] += frame.a / 2
    z = 0.3 + 0.6 * frame.a - 0.4 * frame.b + frame.base
    noisy = z + rng.normal(size=ROW_COUNT) / 2
    targets = {
        "linear": noisy,
        "log_target": np.exp(noisy),
        "logistic": rng.binomial(1, expit(z)),
        "poisson": rng.poisson(np.exp(z)),
    }
    return frame.assign(y=targets[model], weight=rng.uniform(0.5, 2, ROW_COUNT))


def fit_oracle(model, rows, lam, columns):
    """Fit by plain Newton steps, and return a function from rows to z, including smearing."""
    weights, offset = rows.weight.to_numpy(), rows.base.to_numpy()
    y = np.log(rows.y.to_numpy()) if model == "log_target" else rows.y.to_numpy()
    means = weights @ rows[columns].to_numpy() / weights.sum()
    std = np.sqrt(weights @ (rows[columns].to_numpy() - means) ** 2 / weights.sum())

    def build_features(rows):
        return np.column_stack([np.ones(len(rows)), (rows[columns].to_numpy() - means) / std])

    x, ridge = build_features(rows), np.diag([0] + [lam] * len(columns))
    theta = np.zeros(x.shape[1])
    for _ in range(30):
        z = x @ theta + offset
        response, curvature = {
            "logistic": (expit(z), expit(z) * expit(-z)),
            "poisson": (np.exp(z), np.exp(z)),
        }.get(model, (z, 1))
        gradient = x.T @ (weights * (response - y)) + ridge @ theta
        theta -= np.linalg.solve(x.T * (weights * curvature) @ x + ridge, gradient)
    smearing = np.log(np.average(np.exp(y - z), weights=weights)) if model == "log_target" else 0
    return lambda rows: build_features(rows) @ theta + rows.base.to_numpy() + smearing


def predict_out_of_fold(model, rows, folds, columns):
    predictions = []
    for is_held_out in folds == np.unique(folds)[:, None]:
        lam = LAM * rows.weight[~is_held_out].sum() / rows.weight.sum()
        predictions.append(fit_oracle(model, rows[~is_held_out], lam, columns)(rows[is_held_out]))
    return np.concatenate(predictions)


def add_smearing(predictions):
    log_smearing = 0 if predictions.log_smearing is None else predictions.log_smearing
    return (predictions.linear_predictor + log_smearing)[0]


@pytest.mark.parametrize("model", MODELS)
def test_all_predictions_include_offset(model):
    frame = make_frame(model)
    result = regdesk.fit(frame, "y", **OPTIONS, **MODELS[model])
    fit = result._result
    design, folds = fit.design, get_fold_indices(fit.design.problem)
    training, test = frame.iloc[design.training_row_indices], frame.iloc[design.test_row_indices]
    predict_rows = fit_oracle(model, training, LAM, ["a", "b"])
    out_of_fold = predict_out_of_fold(model, training, folds, ["a", "b"])
    baseline_test_predictions = predict_baseline_test_rows(fit, fit.test_predictions)
    for predictions, expected in [
        (fit.training_predictions, predict_rows(training)),
        (fit.test_predictions, predict_rows(test)),
        (fit.validation_predictions, out_of_fold),
        (fit.baseline_predictions, predict_out_of_fold(model, training, folds, [])),
        (baseline_test_predictions, fit_oracle(model, training, LAM, [])(test)),
    ]:
        assert_close(add_smearing(predictions), expected)
    preview = fit.interpolate_preview(LAM)
    assert_close(add_smearing(preview.training_predictions), predict_rows(training), 1e-3)
    # A preview smears every fold with the whole model's factor, so compare z before smearing.
    exact_z = fit.validation_predictions.linear_predictor
    assert_close(preview.validation_predictions.linear_predictor, exact_z, 1e-3)

    for predictions, error in [
        (fit.training_predictions, fit.split_fits.training_error),
        (fit.validation_predictions, fit.split_fits.cv_mean),
        (fit.baseline_predictions, design.baseline.null_model_fit.cv_mean),
    ]:
        assert predictions.compute_weighted_mean(predictions.row_errors) == pytest.approx(error[0])

    expected, is_logistic = (
        fit.target.family.link.apply_inverse(predict_rows(frame)),
        model == "logistic",
    )
    table_columns = RowPredictionView(design).compute_columns(fit, np.arange(ROW_COUNT))
    assert_close(table_columns[1 if is_logistic else 0], expected)
    assert_close(result.predict_proba(frame) if is_logistic else result.predict(frame), expected)


@pytest.mark.parametrize("model", MODELS)
def test_gradient_descent_includes_offset(model):
    frame, options = make_frame(model), OPTIONS | MODELS[model]
    expected = regdesk.fit(frame, "y", **options)
    actual = regdesk.fit(frame, "y", solver="gd", iterations=20_000, tolerance=1e-6, **options)
    assert actual.converged
    assert actual.cost == pytest.approx(expected.cost)
    assert_close(*(r._result.test_predictions.linear_predictor for r in (actual, expected)), 1e-5)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_selection_ignores_input_that_duplicates_offset(direction, model):
    frame = make_frame(model).assign(copy=lambda frame: frame.base)
    result = regdesk.fit(frame, "y", offset="base", select=direction, folds=3, **MODELS[model])
    assert abs(result.coefficients.get("copy", 0)) < 0.25
    assert {"a", "b"} <= set(result.coefficients.index)


def test_leakage_is_judged_against_target_itself():
    frame = make_frame("poisson").assign(copy=lambda frame: frame.y, base=lambda f: 3 * f.base)
    design = regdesk.fit(frame, "y", **OPTIONS, model="poisson")._result.design
    assert "target_leakage" in get_notice_codes(design.notices)


def test_offset_equal_to_target_is_rejected():
    with raises_user_error("constant_target", column_name="y"):
        regdesk.fit(make_frame("linear").assign(base=lambda frame: frame.y), "y", offset="base")


def test_fold_of_zero_counts_is_rejected():
    frame = make_frame("poisson").assign(y=np.append(3, np.zeros(ROW_COUNT - 1)))
    with raises_user_error("infinite_intercept_in_fold", column_name="y"):
        regdesk.fit(frame, "y", model="poisson", offset="base")
