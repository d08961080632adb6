"""Actual against expected, gains, scorecards, relativities and the suggestion of a family."""

import numpy as np
import pandas as pd
import pytest
from openpyxl import load_workbook
from scipy.stats import ks_2samp

import regdesk
from regdesk.common.resources import EXAMPLE_DATASETS
from regdesk.pipeline.family_suggestion import suggest_family
from tests.support.assertions import raises_user_error


def fit_example(name, **options):
    example = EXAMPLE_DATASETS[name]
    return regdesk.fit(example.path, **example.fit_options | {"lambdas": [1]} | options)


def read_sheet_numbers(result, path, sheet_name):
    result.save(path)
    rows = load_workbook(path)[sheet_name].values
    return {row[0]: row[1] for row in rows if isinstance(row[1], int | float)}


@pytest.fixture(scope="module")
def claims():
    result = fit_example("claims")
    frame = pd.read_csv(EXAMPLE_DATASETS["claims"].path)
    return result, frame.assign(expected=result.diagnose().rows["predicted"].to_numpy())


def test_rates_by_level_are_totals_over_exposure(claims):
    result, frame = claims
    totals = frame.groupby("area")[["years_insured", "claims", "expected"]].sum()
    rates = result.diagnose().tabulate_rates("area")
    assert rates.index.tolist() == totals.index.tolist()
    np.testing.assert_allclose(rates["actual"], totals["claims"] / totals["years_insured"])
    np.testing.assert_allclose(rates["expected"], totals["expected"] / totals["years_insured"])


@pytest.mark.parametrize("by", [None, "driver_age", "policy_id"])
def test_groups_partition_exposure_and_claims(claims, by):
    result, frame = claims
    rates = result.diagnose().tabulate_rates(by)
    assert 10 <= len(rates) <= 13
    assert rates["exposure"].sum() == pytest.approx(frame["years_insured"].sum())
    assert rates["exposure"] @ rates["actual"] == pytest.approx(frame["claims"].sum())


def test_gini_equals_pairwise_definition(claims):
    result, frame = claims
    rate = (frame["expected"] / frame["years_insured"]).to_numpy()
    exposure, actual = (frame[name] / frame[name].sum() for name in ("years_insured", "claims"))
    expected = actual @ np.sign(rate[:, None] - rate) @ exposure
    assert result.diagnose().tabulate_lorenz().attrs["gini"] == pytest.approx(expected, abs=1e-6)


def test_quantile_model_has_no_expected_values():
    with raises_user_error("no_expected_values"):
        fit_example("houses", model="quantile").diagnose().tabulate_rates()


def test_gains_and_ks_match_sorted_rows():
    result = fit_example("churn")
    predictions = result._result.validation_predictions
    scores, is_positive = predictions.ranking_scores[0], predictions.target == 1
    gains = result.diagnose().tabulate_gains()
    shared_positives = pd.Series(is_positive).groupby(scores).transform("mean").to_numpy()
    expected_counts = shared_positives[np.argsort(-scores)].reshape(10, -1).sum(axis=1)
    np.testing.assert_allclose(gains["positives"], expected_counts)
    expected_ks = ks_2samp(scores[is_positive], scores[~is_positive]).statistic
    assert gains.attrs["ks"] == pytest.approx(expected_ks)


def test_workbook_points_add_up_to_the_scaled_odds(tmp_path):
    inputs = ["months", "monthly_fee"]
    result = fit_example("churn", features=inputs, base_score=500, base_odds=4, points_to_double=30)
    points = read_sheet_numbers(result, tmp_path / "model.xlsx", "Points")
    rows = pd.DataFrame({"months": [3.0, 60.0], "monthly_fee": [90.0, 20.0]})
    scores = points["(intercept)"] + rows @ [points[name] for name in inputs]
    probabilities = result.predict_proba(rows)
    np.testing.assert_allclose(scores, 500 + 30 * np.log2((1 - probabilities) / probabilities / 4))


def test_workbook_relativities_multiply_to_the_prediction(tmp_path):
    result = fit_example("claims", features=["driver_age"])
    factors = read_sheet_numbers(result, tmp_path / "model.xlsx", "Relativity")
    prediction = result.predict(pd.DataFrame({"driver_age": [30], "years_insured": [2]})).item()
    assert prediction == pytest.approx(2 * factors["(intercept)"] * factors["driver_age"] ** 30)


@pytest.mark.parametrize(
    ("sample_target", "model", "expected_family"),
    [
        (lambda rng, mean: rng.poisson(mean), "linear", "poisson"),
        (lambda rng, mean: rng.gamma(8, mean), "linear", "gamma"),
        (lambda rng, mean: rng.gamma(rng.poisson(mean), 1.0), "linear", "tweedie"),
        (
            lambda rng, mean: rng.poisson(mean * rng.gamma(1, 1, 800)),
            "poisson",
            "negative-binomial",
        ),
        (lambda rng, mean: rng.poisson(mean), "poisson", None),
        (lambda rng, mean: np.log(mean) + 5 + rng.lognormal(0, 1, 800), "linear", None),
    ],
)
def test_verdict_suggests_the_family_that_fits(sample_target, model, expected_family):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(800, 2)), columns=["a", "b"])
    frame["y"] = sample_target(rng, np.exp(0.7 * frame["a"] + 0.4 * frame["b"]))
    result = regdesk.fit(frame, "y", model=model)
    suggestion = suggest_family(result._result.validated_path)
    assert (suggestion and suggestion.family.name) == expected_family
    if suggestion:
        assert result.verdict.advice.startswith(suggestion.reason)
        change = suggestion.build_option_change(result._result.config)
        assert change.options == {"model": expected_family}
