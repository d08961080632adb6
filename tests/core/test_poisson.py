"""A family that is neither quadratic nor a classifier, and whose curvature is unbounded."""

import numpy as np
import pytest
from sklearn.linear_model import PoissonRegressor
from sklearn.metrics import mean_poisson_deviance
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from regdesk.core.families.log_link import PoissonFamily
from regdesk.core.path_fitter import PathFitter, SeparationError
from regdesk.core.penalty import Penalty
from regdesk.core.solvers.gradient_descent import (
    DescentObjective,
    ExactOptimum,
    run_gradient_descent,
)
from regdesk.core.stepwise_search import StepwiseSearch
from regdesk.core.validation.predictions import predict_out_of_fold
from regdesk.core.validation.splits import ValidationSplits
from tests.core.optimality import assert_optimal
from tests.support.problems import (
    assert_close,
    build_problem,
    get_fold_indices,
    sample_arrays,
    sample_weights,
    standardize_coefficients,
)

MEANS = [0.01, 1, 100, 1e6]
SHAPES = [(300, 8), (6000, 8), (40, 90), "collinear"]


def sample_counts(shape, mean, offset=0.0):
    """Return inputs, and counts of about `mean` of which every fold has some above zero."""
    (x, _), rng = sample_arrays(shape), np.random.default_rng(1)
    rates = np.exp((x[:, :4] - x[:, :4].mean(axis=0)) / x[:, :4].std(axis=0) @ [0.5, -0.3, 0, 0.4])
    y = rng.poisson(mean * rates / rates.mean() * np.exp(offset)).astype(float)
    y[[0, -1]] = np.maximum(y[[0, -1]], 1)
    return x, y


def build_poisson_problem(x, y, **options):
    return build_problem(x, y, family=PoissonFamily(), **options)


def fit_oracle(x, y, alpha):
    """scikit-learn's tolerance is absolute, so the target and `alpha` are divided by the mean."""
    regressor = PoissonRegressor(
        alpha=alpha / y.mean(), solver="newton-cholesky", tol=1e-13, max_iter=1000
    )
    model = make_pipeline(StandardScaler(), regressor).fit(x, y / y.mean())
    regressor.intercept_ += np.log(y.mean())
    return model


@pytest.mark.parametrize("mean", MEANS)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_ridge_path_matches_oracle(shape, mean):
    x, y = sample_counts(shape, mean)
    problem = build_poisson_problem(x, y)
    path, folds = (
        PathFitter(problem, Penalty(np.ones(x.shape[1]))).fit_default_path(),
        get_fold_indices(problem),
    )
    assert path.converged.all()
    for index in {0, 30, 60, 99, path.min_error_index}:
        alpha = path.lambdas[index] / len(y)
        actual = standardize_coefficients(problem, path.coefficients[index, -1, 0])
        assert_close(actual, fit_oracle(x, y, alpha)[-1].coef_)
        predictions = [
            fit_oracle(x[folds != fold], y[folds != fold], alpha).predict(x[folds == fold])
            for fold in range(5)
        ]
        expected_error = mean_poisson_deviance(y, np.concatenate(predictions))
        assert path.cv_mean[index] == pytest.approx(expected_error, rel=1e-5)


@pytest.mark.parametrize("mean", MEANS)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_path_and_cold_start_are_optimal(l1_ratio, shape, mean):
    x, y = sample_counts(shape, mean)
    problem = build_poisson_problem(x, y, fold_count=3, weights=sample_weights(len(y)))
    penalty = Penalty(np.ones(x.shape[1]), l1_ratio)
    path = PathFitter(problem, penalty).fit_default_path()
    assert_optimal(problem, penalty, path)
    assert_optimal(problem, penalty, PathFitter(problem, penalty).fit_path(path.lambdas[[70]]))


@pytest.mark.parametrize("mean", MEANS)
@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_default_grid_spans_null_model_to_noise_level(l1_ratio, mean):
    problem = build_poisson_problem(*sample_counts((6000, 8), mean))
    path = PathFitter(problem, Penalty(np.ones(8), l1_ratio)).fit_default_path()
    unpenalized = PathFitter(problem, Penalty(np.zeros(8))).fit_path(np.ones(1))
    slopes = np.abs(standardize_coefficients(problem, path.coefficients[:, -1, 0])).max(axis=1)
    assert slopes[0] < 0.02 * slopes[-1]
    assert path.cv_mean.min() < 1.001 * unpenalized.cv_mean[0]


@pytest.mark.parametrize("mean", MEANS)
@pytest.mark.parametrize("shape", [(150, 5), (40, 90)], ids=str)
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_leave_one_out_path_is_optimal_and_finite(l1_ratio, shape, mean):
    x, y = sample_counts(shape, mean)
    problem = build_poisson_problem(x, y, create_splits=ValidationSplits.create_leave_one_out)
    penalty = Penalty(np.ones(x.shape[1]), l1_ratio)
    path = PathFitter(problem, penalty).fit_default_path()
    assert_optimal(problem, penalty, path, splits=[-1])
    assert np.isfinite([path.cv_mean, path.cv_standard_error]).all()
    assert (path.cv_mean >= path.training_error).all()


@pytest.mark.parametrize("mean", [1, 100, 1e6])
@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_leave_one_out_approximates_refitting(l1_ratio, mean):
    offset = np.random.default_rng(2).normal(size=150) / 2
    x, y = sample_counts((150, 4), mean, offset)
    penalty, lambdas = Penalty(np.ones(4), l1_ratio), np.array([0.01])
    predictions = []
    for create_splits in (ValidationSplits.create_leave_one_out, ValidationSplits.create_k_fold):
        problem = build_poisson_problem(
            x, y, fold_count=150, create_splits=create_splits, offset=offset
        )
        fitter = PathFitter(problem, penalty)
        path = fitter.fit_path(lambdas)
        fitted = problem.training_data.all_rows.compute_linear_predictor(path.coefficients[:, -1])
        predictions.append(predict_out_of_fold(fitter.influence, path, np.arange(150)) - fitted)
    assert_close(*predictions, 0.1)


@pytest.mark.parametrize("mean", [1e-30, 0.01, 1, 1e6, 1e30])
def test_initial_intercept_is_log_of_rate(mean):
    offset = 5 * np.random.default_rng(0).normal(size=300)
    x, y = sample_counts("tall", 3)
    problem = build_poisson_problem(x, y * mean, offset=offset)
    masks = problem.training_data.get_row_mask(problem.splits.training_mask)
    expected = np.log(masks @ (y * mean) / (masks @ np.exp(offset)))
    np.testing.assert_allclose(problem.initial_fit.intercepts, expected, atol=2e-3)
    assert problem.has_finite_intercept.all()


def test_fold_of_zero_counts_has_no_finite_intercept():
    x, y = sample_counts("tall", 3)
    y[60:] = 0
    problem = build_poisson_problem(x, y)
    assert problem.has_finite_intercept.tolist() == [False, *[True] * 5]
    with pytest.raises(SeparationError) as exception_info:
        PathFitter(problem, Penalty(np.ones(8))).fit_default_path()
    assert not len(exception_info.value.term_indices)


@pytest.mark.parametrize("mean", [1, 1e6])
def test_unpenalized_level_of_zero_counts_is_reported_as_separating(mean):
    x, y = sample_counts("tall", mean)
    x[:, 5] = np.arange(300) % 20 == 7
    y[x[:, 5] == 1] = 0
    with pytest.raises(SeparationError) as exception_info:
        PathFitter(build_poisson_problem(x, y), Penalty(np.ones(8))).fit_path(np.zeros(1))
    assert exception_info.value.term_indices.tolist() == [5]


@pytest.mark.parametrize("mean", [1, 1e6])
def test_gradient_descent_converges_at_automatic_rate(mean):
    problem, penalty = build_poisson_problem(*sample_counts((300, 4), mean)), Penalty(np.ones(4))
    coefficients = PathFitter(problem, penalty).solve_path(np.ones(1)).coefficients[0, -1]
    optimum, objective = (
        ExactOptimum(coefficients, 0.0, list("abcd")),
        DescentObjective(problem, penalty, 1.0),
    )
    history = run_gradient_descent(objective, optimum, None, 5000, 1e-5, stop_at_tolerance=True)
    assert history.status == "converged"


@pytest.mark.parametrize("mean", [3, 1e6])
def test_stepwise_search_adds_informative_terms_first(mean):
    problem = build_poisson_problem(*sample_counts((3000, 8), mean))
    steps = list(StepwiseSearch(problem, np.ones(8), np.eye(8, dtype=bool)).iterate_forward_steps())
    assert np.flatnonzero(steps[2]).tolist() == [0, 1, 3]
