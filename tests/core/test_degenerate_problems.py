"""Small problems with rare classes, separation, duplicates, outliers and unpenalized terms."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.optimize import linprog

from regdesk.core.path_fitter import PathFitter, SeparationError
from regdesk.core.penalty import Penalty
from tests.core.optimality import assert_optimal
from tests.support.problems import build_problem


def sample_degenerate_problem(seed):
    rng = np.random.default_rng(seed)
    m, n = int(rng.choice([12, 26, 60])), int(rng.choice([1, 3, 14, 30]))
    class_count = int(rng.choice([0, 2, 3, 4]))
    x = rng.normal(size=(m, n)) + rng.choice([0, 1, 5]) * rng.normal(size=(m, 1))
    has_duplicate_column, has_category, is_rounded, has_duplicate_rows = rng.random(4) < 0.3
    has_outlier, has_rare_class, is_weighted, has_unpenalized_term = rng.random(4) < 0.3
    if has_duplicate_column:
        x[:, -1] = x[:, 0]
    if has_category and n > 5:
        x[:, 1:6] = np.eye(5)[rng.choice(5, m, p=[0.5, 0.3, 0.1, 0.06, 0.04])]
    if is_rounded:
        x = x.round()
    if has_duplicate_rows:
        x[m // 2 :] = x[: m // 2]
    signal = x[:, :4] @ rng.normal(size=(min(n, 4), max(class_count, 1))) * rng.choice([0.3, 1, 20])
    if has_outlier:
        x[0, 0] = 1e4
    y = signal[:, 0] + rng.normal(size=m) * rng.choice([0, 1])
    if class_count:
        scores = signal + rng.gumbel(size=signal.shape)
        y = np.argmax(scores[:, :-1] if has_rare_class else scores, axis=1).astype(float)
        y[:class_count] = y[-class_count:] = np.arange(class_count)  # every class in every fold
    factors = 10 ** rng.uniform(-1, 1, n)
    unpenalized_index = rng.integers(n)
    if has_unpenalized_term:
        factors[unpenalized_index] = 0
    weights = rng.uniform(0.05, 5, m) if is_weighted else None
    problem = build_problem(x * 10 ** rng.uniform(-2, 2, n), y, class_count, 2, weights)
    return problem, Penalty(factors, rng.choice([0, 0.5, 1]))


def is_separable(problem, penalty, split):
    """Return whether the unpenalized terms can raise a margin without lowering any, by an LP."""
    if not problem.family.is_classifier:
        return False
    rows = problem.training_data.get_rows(problem.get_training_row_indices(split))
    x = rows.design_matrix.to_dense()[np.append(True, penalty.factors == 0)]
    x = x / np.maximum(np.median(np.abs(x), axis=1, keepdims=True), 1e-3)
    classes = np.eye(max(2, problem.family.output_count))
    contrasts = classes[rows.target.astype(int), None] - classes
    margins = np.einsum("iab,ji->iabj", contrasts, x).reshape(-1, len(classes) * len(x))
    result = linprog(-margins.sum(axis=0), -margins, np.zeros(len(margins)), bounds=(-1, 1))
    return -result.fun > 1e-6


@pytest.mark.parametrize("seed", range(120))
def test_fit_is_optimal_or_reports_nonconvergence(seed):
    problem, penalty = sample_degenerate_problem(seed)
    fitter, lambdas = PathFitter(problem, penalty), np.geomspace(10, 1e-5, 15)
    if seed % 3 == 0:
        lambdas = lambdas[-1:]
    has_minimum = np.array([not is_separable(problem, penalty, split) for split in range(3)])
    if not has_minimum[-1]:
        with pytest.raises(SeparationError):
            fitter.fit_path(lambdas)
        return
    path = fitter.fit_path(lambdas)
    # At the smallest λ, the remaining curvature can be below the rounding error.
    is_checked = path.converged[:, has_minimum].all(axis=1) | (lambdas > 1e-5)
    checked_path = path.select_lambdas(np.flatnonzero(is_checked))
    assert_optimal(problem, penalty, checked_path, splits=np.flatnonzero(has_minimum))
    assert not path.converged[:, ~has_minimum].any()
    term_std = problem.split_statistics.term_std[:, None]
    assert np.abs(path.coefficients[..., 1:] * term_std).max() < 1e6


@pytest.mark.parametrize("seed", range(1, 6))
def test_singleton_class_is_fitted_only_in_splits_that_contain_it(seed):
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=(26, 14)), np.append(3.0, rng.permutation(25) % 3)
    problem, penalty = build_problem(x, y, 4), Penalty(np.ones(14), 1.0)
    lambdas = np.geomspace(9, 9e-6, 30)
    with pytest.raises(SeparationError):
        PathFitter(problem, penalty).fit_path(lambdas)
    final_split = problem.select_final_split()
    solution = PathFitter(final_split, penalty).solve_path(lambdas)
    assert_optimal(final_split, penalty, SimpleNamespace(lambdas=lambdas, **solution._asdict()))
    assert np.abs(solution.coefficients).max() < 1e3
