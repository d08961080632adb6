"""Count, amount and quantile models through `regdesk.fit`, against other implementations."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn.linear_model import QuantileRegressor, TweedieRegressor

import regdesk
from tests.support.assertions import raises_user_error

INPUTS = ["x0", "x1", "x2"]
POWERS = {"poisson": 1.0, "tweedie": 1.5, "gamma": 2.0}
MODELS = [*POWERS, "negative-binomial", "quantile"]


def make_frame(model, row_count=600, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(row_count, 3)) * [1, 10, 0.1], columns=INPUTS)
    frame["years"] = rng.uniform(0.5, 4, row_count)
    mean = frame["years"] * np.exp(0.5 + frame[INPUTS] @ [0.5, -0.03, 0])
    if model == "poisson":
        return frame.assign(y=rng.poisson(mean))
    if model == "negative-binomial":
        return frame.assign(y=rng.poisson(mean * rng.gamma(2, 0.5, row_count)))
    if model == "tweedie":
        return frame.assign(y=rng.gamma(rng.poisson(np.sqrt(mean) / 2), 2 * np.sqrt(mean)))
    return frame.assign(y=rng.gamma(3, mean / 3))


def fit_frame(frame, model, **options):
    exposure = {} if model == "quantile" else {"exposure": "years"}
    return regdesk.fit(frame, "y", model=model, features=INPUTS, **exposure | options)


def assert_coefficients_match(result, expected, frame, tolerance=1e-6):
    scales = np.append(1, frame[INPUTS].std(ddof=0))
    actual = np.append(result.intercept, result.coefficients) * scales
    expected = np.asarray(expected) * scales
    np.testing.assert_allclose(
        actual, expected, atol=tolerance * np.abs(expected[1:]).max(), rtol=0
    )


@pytest.mark.parametrize("model", POWERS)
def test_unpenalized_fit_matches_statsmodels(model):
    frame = make_frame(model)
    family = sm.families.Tweedie(sm.families.links.Log(), var_power=POWERS[model])
    family = sm.families.Poisson() if model == "poisson" else family
    design = sm.add_constant(frame[INPUTS])
    expected = sm.GLM(frame["y"], design, family, exposure=frame["years"]).fit(
        method="newton", tol=1e-12, scale=1.0 if model == "poisson" else "X2"
    )
    result = fit_frame(frame, model, lam=0)
    assert_coefficients_match(result, expected.params, frame)
    np.testing.assert_allclose(result.predict(frame), expected.fittedvalues, rtol=1e-6)
    errors = result.standard_errors()["se"]
    np.testing.assert_allclose(errors, expected.bse, rtol=1e-5)


def test_negative_binomial_matches_joint_maximum_likelihood():
    frame = make_frame("negative-binomial")
    design = sm.add_constant(frame[INPUTS])
    expected = sm.NegativeBinomial(frame["y"], design, exposure=frame["years"]).fit(
        method="newton", tol=1e-12, disp=False
    )
    result = fit_frame(frame, "negative-binomial", lam=0)
    assert_coefficients_match(result, expected.params.iloc[:-1], frame)
    dispersion = result._result.target.family.dispersion
    assert dispersion == pytest.approx(expected.params["alpha"], rel=1e-5)


def test_dispersion_of_many_terms_comes_from_held_out_rows():
    frame = make_frame("negative-binomial", 300)
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(300, 100))).add_prefix("noise")
    result = regdesk.fit(frame.join(noise), "y", model="negative-binomial", exposure="years")
    assert 0.4 < result._result.target.family.dispersion < 0.9  # it is 0.5 given the true mean


@pytest.mark.parametrize("power", [1.0, 1.3, 1.5, 2.0])
def test_weighted_ridge_matches_scikit_learn(power):
    model = {1.0: "poisson", 2.0: "gamma"}.get(power, "tweedie")
    frame, options = make_frame(model), {"tweedie_power": power} if model == "tweedie" else {}
    result = fit_frame(frame, model, exposure=None, weights="years", lam=200, **options)
    weights = frame["years"]
    means = np.average(frame[INPUTS], 0, weights)
    stds = np.sqrt(np.average((frame[INPUTS] - means) ** 2, 0, weights))
    oracle = TweedieRegressor(
        power=power, alpha=200 / weights.sum(), link="log", solver="newton-cholesky", tol=1e-13
    ).fit((frame[INPUTS] - means) / stds, frame["y"], weights)
    slopes = oracle.coef_ / stds
    assert_coefficients_match(result, [oracle.intercept_ - slopes @ means, *slopes], frame)


@pytest.mark.parametrize("lam", [0, 20])
@pytest.mark.parametrize("quantile", [0.05, 0.5, 0.9])
@pytest.mark.parametrize("target_model", ["gamma", "tweedie", "poisson"])
def test_quantile_cost_is_within_a_thousandth_of_the_linear_program(target_model, quantile, lam):
    frame = make_frame(target_model, 150)
    options = {"quantile": quantile, "l1_ratio": 1, "lam": lam, "lambdas": [20], "folds": 2}
    result = fit_frame(frame, "quantile", **options)
    stds = frame[INPUTS].std(ddof=0)
    oracle = QuantileRegressor(quantile=quantile, alpha=lam / len(frame))
    oracle.fit(frame[INPUTS] / stds, frame["y"])

    def compute_cost(predictions, scaled_slopes):
        errors = frame["y"] - predictions
        return (errors * (quantile - (errors < 0))).sum() + lam * np.abs(scaled_slopes).sum()

    cost = compute_cost(result.predict(frame), result.coefficients * stds)
    assert cost <= 1.001 * compute_cost(oracle.predict(frame[INPUTS] / stds), oracle.coef_)


def test_quantile_fit_is_independent_of_target_units():
    frame = make_frame("gamma", 200)
    results = [
        fit_frame(frame.assign(y=frame["y"] * scale), "quantile", l1_ratio=0.5, lambdas=[5])
        for scale in (1, 1e6)
    ]
    np.testing.assert_allclose(results[0].coefficients * 1e6, results[1].coefficients, rtol=1e-5)


@pytest.mark.parametrize("model", MODELS)
def test_prediction_intervals_cover_new_rows(model):
    result = fit_frame(make_frame(model, 2000), model, lambdas=[1], folds=5)
    new_rows = make_frame(model, 5000, seed=1)
    intervals = result.predict_interval(new_rows, level=0.9)
    is_covered = new_rows["y"].between(intervals["low"], intervals["high"])
    by_third = is_covered.groupby(pd.qcut(intervals["prediction"], 3)).mean()
    assert by_third.between(0.85, 0.98).all(), by_third
    assert intervals["low"].min() >= 0


@pytest.mark.parametrize("model", MODELS)
def test_saved_model_keeps_family_and_predictions(model, tmp_path):
    frame = make_frame(model, 100)
    result = fit_frame(frame, model, lambdas=[1], folds=2)
    result.save(tmp_path / "model.json")
    loaded = regdesk.load_model(tmp_path / "model.json")
    assert loaded._model.family == result._result.target.family
    np.testing.assert_array_equal(loaded.predict(frame), result.predict(frame))


def test_overdispersed_counts_widen_poisson_standard_errors():
    frame = make_frame("negative-binomial")
    design = sm.add_constant(frame[INPUTS])
    glm = sm.GLM(frame["y"], design, sm.families.Poisson(), exposure=frame["years"])
    errors = fit_frame(frame, "poisson", lam=0).standard_errors()["se"]
    np.testing.assert_allclose(errors, glm.fit(scale="X2", tol=1e-12).bse, rtol=1e-5)


@pytest.mark.parametrize(
    ("model", "column_name", "value", "code"),
    [
        ("poisson", "y", -1, "target_out_of_range"),
        ("tweedie", "y", -1, "target_out_of_range"),
        ("gamma", "y", 0, "target_out_of_range"),
        ("poisson", "years", 0, "non_positive_exposure"),
    ],
)
def test_value_outside_its_range_names_the_row(model, column_name, value, code):
    frame = make_frame(model, 50)
    frame.loc[16, column_name] = value
    with raises_user_error(code, column_name=column_name, row_number=17):
        fit_frame(frame, model)


def test_options_of_another_family_are_rejected():
    frame = make_frame("gamma", 50)
    with raises_user_error("exposure_without_log_link"):
        fit_frame(frame, "auto")
    for options in ({"quantile": 0.9}, {"tweedie_power": 1.2}):
        with raises_user_error("conflicting_options"):
            fit_frame(frame, "gamma", **options)
