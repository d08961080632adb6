"""Solutions satisfy the conditions that define them."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from regdesk.core.path_fitter import PathFitter
from regdesk.core.penalty import Penalty
from regdesk.core.solvers.gradient_descent import (
    DescentObjective,
    ExactOptimum,
    run_gradient_descent,
)
from regdesk.core.solvers.registry import SOLVER_TYPES
from regdesk.core.validation.predictions import predict_out_of_fold
from regdesk.core.validation.splits import ValidationSplits
from tests.core.optimality import assert_optimal
from tests.support.problems import assert_close, build_problem, sample_arrays, sample_weights

SEEDS = st.integers(0, 10_000)


def sample_factors(term_count, seed):
    """Return unequal factors. The last term is unpenalized, and the one before it is excluded."""
    return np.append(np.random.default_rng(seed).uniform(0.5, 2, term_count - 2), [np.inf, 0])


@pytest.mark.parametrize("class_count", [0, 2, 3])
@pytest.mark.parametrize("shape", ["tall", "wide", "collinear"])
@pytest.mark.parametrize("l1_ratio", [0, 0.02, 0.5, 1])
@pytest.mark.parametrize("is_uniform", [True, False])
def test_default_path_is_optimal(is_uniform, l1_ratio, shape, class_count):
    x, y = sample_arrays(shape, class_count, seed=3)
    weights = None if is_uniform else sample_weights(len(y), 3)
    factors = np.ones(x.shape[1]) if is_uniform else sample_factors(x.shape[1], 3)
    problem, penalty = build_problem(x, y, class_count, 3, weights), Penalty(factors, l1_ratio)
    assert_optimal(problem, penalty, PathFitter(problem, penalty).fit_default_path())


def create_forward_chaining(partition_count):
    starts = np.arange(1, partition_count)
    return ValidationSplits.create_forward_chaining(starts, starts, partition_count)


@given(
    seed=SEEDS,
    shape=st.sampled_from(["tall", "wide", "collinear", (60, 50), (5000, 6)]),
    class_count=st.sampled_from([0, 2, 4]),
    l1_ratio=st.sampled_from([0, 0.01, 0.3, 1]),
    lam=st.floats(0.05, 50),
    is_weighted=st.booleans(),
    is_standardized=st.booleans(),
    create_splits=st.sampled_from([ValidationSplits.create_k_fold, create_forward_chaining]),
)
def test_single_lambda_from_cold_start_is_optimal(
    seed, shape, class_count, l1_ratio, lam, is_weighted, is_standardized, create_splits
):
    x, y = sample_arrays(shape, class_count, seed)
    if class_count:  # each partition gets every class, at both extremes of the unpenalized term
        for start in (0, len(y) // 2):
            rows = slice(start, start + 2 * class_count)
            y[rows] = np.arange(2 * class_count) % class_count
            x[rows, -1] = np.repeat(np.sort(x[:, -1])[[0, -1]], class_count)
    weights = sample_weights(len(y), seed) if is_weighted else None
    problem = build_problem(x, y, class_count, 2, weights, is_standardized, create_splits)
    is_allowed = np.random.default_rng(seed).random((len(problem.splits), x.shape[1])) < 0.9
    problem = replace(problem, allowed_term_mask=is_allowed)
    penalty = Penalty(sample_factors(x.shape[1], seed), l1_ratio)
    assert_optimal(problem, penalty, PathFitter(problem, penalty).fit_path(np.array([lam])))


@pytest.mark.parametrize("class_count", [0, 2, 4])
def test_lasso_is_optimal_with_all_levels_and_duplicate_columns(class_count):
    x, y = sample_arrays((400, 45), class_count)
    x = np.hstack([x, x[:, :3], np.eye(6)[np.arange(400) % 6]])
    problem, penalty = build_problem(x, y, class_count, 2), Penalty(np.ones(x.shape[1]), 1.0)
    assert_optimal(problem, penalty, PathFitter(problem, penalty).fit_default_path())


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_rare_level_that_separates_one_fold_converges(l1_ratio):
    """Its curvature is far below the full model's, so steps on a shared Hessian are too short."""
    x, y = sample_arrays((6000, 12), class_count=2)
    level_rows = [0, 1, 2, 3000, 3001, 5999]
    x[:, -1] = 0
    x[level_rows, -1], y[level_rows] = 1, [1, 1, 1, 1, 1, 0]
    problem, penalty = build_problem(x, y, 2), Penalty(np.ones(12), l1_ratio)
    path = PathFitter(problem, penalty).fit_default_path()
    fold, term_std = problem.select_splits(np.s_[4:5]), problem.split_statistics.term_std[4]
    for index in (60, 80, 99):
        expected = PathFitter(fold, penalty).solve_path(path.lambdas[[index]]).coefficients[0, 0]
        assert_close(path.coefficients[index, 4, :, 1:] * term_std, expected[:, 1:] * term_std)


def test_ill_conditioned_lasso_is_accurate_or_reports_nonconvergence():
    t = np.linspace(1, 2, 200)[np.random.default_rng(0).permutation(200)]
    x, y = t[:, None] ** np.arange(1, 11), np.sin(12 * t)
    problem, lambdas = build_problem(x, y, fold_count=2), np.geomspace(10, 1e-13, 29)
    path = PathFitter(problem, Penalty(np.ones(10), 1.0)).fit_path(lambdas)
    assert path.converged[:6].all() and not path.converged[-1].any()
    standardized = (x - x.mean(axis=0)) / x.std(axis=0)
    for index in np.flatnonzero(path.converged[:, -1]):
        b = path.coefficients[index, -1, 0, 1:] * x.std(axis=0)
        u, s, vt = np.linalg.svd(standardized[:, b != 0], full_matrices=False)
        subgradient = lambdas[index] * y.std() * np.sign(b[b != 0])
        assert_close(b[b != 0], vt.T @ (u.T @ (y - y.mean()) / s - vt @ subgradient / s**2))


@given(SEEDS, st.sampled_from([(30, 5), (20, 45)]), st.booleans())
def test_leave_one_out_equals_refitting_at_fixed_scaling(seed, shape, is_weighted):
    x, y = sample_arrays(shape, seed=seed)
    m, factors, lambdas = len(y), sample_factors(shape[1], seed), np.array([30, 0.1])
    problem = build_problem(
        x,
        y,
        weights=sample_weights(m, seed) if is_weighted else None,
        create_splits=ValidationSplits.create_leave_one_out,
    )
    fitter, weights = PathFitter(problem, Penalty(factors)), problem.training_data.row_weights
    path = fitter.fit_path(lambdas)
    predictions = predict_out_of_fold(fitter.influence, path, np.arange(m))[:, 0]

    is_usable = np.isfinite(factors)
    standardized = (x - x.mean(axis=0)) / problem.split_statistics.term_std[-1]
    features = np.column_stack([np.ones(m), standardized[:, is_usable]])
    for lam, actual, error in zip(lambdas, predictions, path.cv_mean, strict=True):
        ridge, expected = np.diag(np.append(0, factors[is_usable])) * lam * (m - 1) / m, np.empty(m)
        for row in range(m):
            weighted = features.T * weights * (np.arange(m) != row)
            expected[row] = features[row] @ np.linalg.solve(
                weighted @ features + ridge, weighted @ y
            )
        assert_close(actual, expected, 1e-9)
        assert error == pytest.approx(np.average((expected - y) ** 2, weights=weights), rel=1e-7)


@pytest.mark.parametrize("class_count", [0, 2, 3])
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_gradient_descent_reaches_exact_solution(l1_ratio, class_count):
    problem = build_problem(*sample_arrays("tall", class_count), class_count)
    penalty, lam = Penalty(sample_factors(8, 0), l1_ratio), 10.0
    coefficients = PathFitter(problem, penalty).solve_path(np.array([lam])).coefficients[0, -1]
    optimum = ExactOptimum(coefficients, 0.0, list("abcdefgh"))
    objective = DescentObjective(problem, penalty, lam)
    history = run_gradient_descent(objective, optimum, None, 5000, 1e-6, stop_at_tolerance=True)
    assert history.status == "converged"
    assert np.array_equal(history.coefficients == 0, coefficients == 0)


@pytest.mark.parametrize("class_count", [0, 2, 3])
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_exactly_one_solver_supports_each_problem(l1_ratio, class_count):
    problem = build_problem(*sample_arrays("tall", class_count), class_count)
    penalty = Penalty(np.ones(8), l1_ratio)
    assert sum(solver.supports_problem(problem, penalty) for solver in SOLVER_TYPES) == 1
