"""Properties that hold for any table."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import regdesk
from regdesk.core.solvers.gradient_descent import DescentObjective
from tests.support.frames import fit_frame, make_numeric_frame
from tests.support.problems import assert_close

SEEDS = st.integers(0, 10_000)
CLASS_COUNTS = st.sampled_from([0, 2, 3])
LAMBDAS = st.floats(-1, 3).map(lambda exponent: 10**exponent)


def fit_three_folds(frame, class_count, **options):
    return regdesk.fit(
        frame, "y", model="logistic" if class_count else "linear", folds=3, **options
    )


def predict_response(result, frame, class_count):
    return np.asarray(result.predict_proba(frame) if class_count else result.predict(frame))


@given(SEEDS, CLASS_COUNTS, LAMBDAS)
def test_all_solvers_agree(seed, class_count, lam):
    frame = make_numeric_frame((80, 3), class_count, seed)
    exact = fit_three_folds(frame, class_count, lam=lam, lambdas=[lam])
    for solver in ["newton", "gd"] + ["normal"] * (not class_count):
        alternative = fit_three_folds(
            frame, class_count, lam=lam, lambdas=[lam], solver=solver, iterations=100_000
        )
        assert alternative.converged
        assert_close(
            alternative.scaled_coefficients.to_numpy(), exact.scaled_coefficients.to_numpy()
        )
        assert alternative.cost == pytest.approx(exact.cost, rel=1e-9)


@given(SEEDS, CLASS_COUNTS, LAMBDAS, st.booleans())
def test_cost_gradient_matches_finite_differences(seed, class_count, lam, scale):
    model = "logistic" if class_count else "linear"
    frame = make_numeric_frame((50, 3), class_count, seed)
    result = fit_frame(frame, model=model, lambdas=[lam], scale=scale, penalty_factors={"x1": 3})
    objective = DescentObjective(result.design.problem, result.fitter.penalty, lam)
    phi, direction = np.random.default_rng(seed).normal(size=(2, *result.coefficients.shape)) / 50
    cost_difference = (
        objective.compute_cost_gradient(phi + 1e-4 * direction).loss
        - objective.compute_cost_gradient(phi - 1e-4 * direction).loss
    )
    assert cost_difference / 2e-4 == pytest.approx(
        np.vdot(objective.compute_cost_gradient(phi).gradient, direction), rel=1e-5
    )


@given(SEEDS, CLASS_COUNTS, st.sampled_from([0, 1]), st.sampled_from([(60, 5), (25, 40)]))
def test_penalized_norm_is_nonincreasing_in_lambda(seed, class_count, l1_ratio, shape):
    model, frame = (
        "logistic" if class_count else "linear",
        make_numeric_frame(shape, class_count, seed),
    )
    frame.loc[:5, "y"] = [i % max(class_count, 2) for i in range(6)]
    result = fit_frame(
        frame, model=model, l1_ratio=l1_ratio, folds=2, lambdas=np.geomspace(0.1, 1e3, 12)
    )
    norms = (np.abs(result.validated_path.scaled_coefficient_path) ** (2 - l1_ratio)).sum(
        axis=(1, 2)
    )
    assert (np.diff(norms) >= -1e-9 * norms.max()).all()  # the path runs from large λ to small
    assert norms[-1] > norms[0]


@given(SEEDS, CLASS_COUNTS, LAMBDAS, st.floats(-12, 12), st.sampled_from([0, 1]))
def test_predictions_are_invariant_to_units_and_row_order(
    seed, class_count, lam, exponent, l1_ratio
):
    frame = make_numeric_frame((60, 4), class_count, seed)
    rescaled = frame.assign(x0=frame.x0 * -(10.0**exponent), x1=frame.x1 + 1000)
    options = {"lam": lam, "lambdas": [lam], "l1_ratio": l1_ratio}
    original = fit_three_folds(frame, class_count, **options)
    alternative = fit_three_folds(
        rescaled.sample(frac=1, random_state=seed), class_count, **options
    )
    assert_close(
        predict_response(alternative, rescaled, class_count),
        predict_response(original, frame, class_count),
    )


@given(SEEDS, st.sampled_from([0, 2]))
def test_large_lambda_gives_intercept_only_model(seed, class_count):
    frame = make_numeric_frame((60, 4), class_count, seed)
    mean = frame.y.mean()
    result = fit_three_folds(frame, class_count, lam=1e16, lambdas=[1])
    assert result.intercept == pytest.approx(
        np.log(mean / (1 - mean)) if class_count else mean, abs=1e-8
    )
