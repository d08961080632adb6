"""Coefficients and validation curves match scikit-learn."""

import numpy as np
import pytest

from regdesk.core.path_fitter import PathFitter
from regdesk.core.penalty import Penalty
from tests.support.problems import (
    assert_close,
    build_problem,
    compute_oracle_cv_error,
    get_fold_indices,
    sample_arrays,
    sample_weights,
    solve_with_oracle,
    standardize_coefficients,
)


def assert_path_matches_oracle(shape, class_count, l1_ratio, is_weighted, lambda_indices):
    x, y = sample_arrays(shape, class_count)
    weights = sample_weights(len(y), seed=1) if is_weighted else None
    problem = build_problem(x, y, class_count, weights=weights)
    path = PathFitter(problem, Penalty(np.ones(x.shape[1]), l1_ratio)).fit_default_path()
    assert path.converged.all()
    for index in lambda_indices:
        options = path.lambdas[index], class_count, l1_ratio, weights
        expected, _ = solve_with_oracle(x, y, *options)
        actual = standardize_coefficients(problem, path.coefficients[index, -1])
        assert_close(actual, expected)
        assert np.array_equal(actual == 0, expected == 0)
        expected_error = compute_oracle_cv_error(x, y, get_fold_indices(problem), *options)
        assert path.cv_mean[index] == pytest.approx(expected_error, rel=1e-5)


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("class_count", [0, 2, 3])
@pytest.mark.parametrize("shape", ["tall", "wide", "collinear"])
def test_ridge_path_matches_oracle(shape, class_count, is_weighted):
    assert_path_matches_oracle(shape, class_count, 0.0, is_weighted, [0, 22, 47, 50, 75, 99])


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("class_count", [0, 2, 3])
@pytest.mark.parametrize(
    ("shape", "l1_ratio"),
    [("tall", 1), ("tall", 0.5), ("wide", 1), ("wide", 0.3), ("collinear", 0.5)],
)
def test_elastic_net_path_matches_oracle(shape, l1_ratio, class_count, is_weighted):
    assert_path_matches_oracle(shape, class_count, l1_ratio, is_weighted, [12, 35])
