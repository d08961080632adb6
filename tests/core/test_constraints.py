"""Bounds and the group penalty, against their optimality conditions and other solvers."""

import numpy as np
import pytest
from scipy.optimize import linprog, lsq_linear

from regdesk.core.families.log_link import PoissonFamily
from regdesk.core.families.quantile import QuantileFamily
from regdesk.core.path_fitter import PathFitter
from regdesk.core.penalty import Penalty
from tests.support.problems import build_problem, sample_arrays, sample_weights


def build_case(family_name, shape, seed):
    class_count = {"logistic": 2, "multinomial": 3}.get(family_name, 0)
    x, y = sample_arrays(shape, class_count, seed)
    family = None
    if family_name == "poisson":
        y, family = np.random.default_rng(seed).poisson(np.exp((y - 50) / 15)), PoissonFamily()
    return x, build_problem(x, y, class_count, 3, sample_weights(len(y)), family=family)


def sample_bounds(x, seed):
    """Signs, an interval, an interval without zero, a fixed value, and free terms."""
    choices = [(0, np.inf), (-np.inf, 0), (-0.1, 0.1), (0.05, 0.3), (0.1, 0.1), (-np.inf, np.inf)]
    indices = np.random.default_rng(seed).choice(6, x.shape[1], p=[0.3, 0.3, *[0.05] * 3, 0.25])
    return np.array(choices)[indices].T / x.std(axis=0)


def assert_constrained_optimal(x, problem, penalty, path):
    data, l1_ratio = problem.training_data, penalty.l1_ratio
    assert path.converged.all()
    lower, upper = np.array([[-np.inf], [np.inf]]) if penalty.bounds is None else penalty.bounds
    is_cone = np.isin(np.abs([lower, upper]), [0, np.inf]).all(axis=0) & (penalty.factors > 0)
    groups = np.arange(x.shape[1])
    if penalty.group_ids is not None:
        groups = np.where(is_cone, penalty.group_ids + len(groups), groups)
    for split in (0, -1):
        weights = data.row_weights * data.get_row_mask(problem.splits.training_mask[split])
        centered = x - np.average(x, 0, weights)
        std = np.sqrt(np.average(centered**2, 0, weights))
        s = np.sqrt(np.cov(data.target, aweights=weights, bias=True))
        s = s if problem.family.is_quadratic else 1
        for lam, theta in zip(path.lambdas, path.coefficients[:, split], strict=True):
            z = data.all_rows.compute_linear_predictor(theta)
            residuals = problem.family.compute_pointwise_loss(z, data.target).residual * weights
            strengths = lam * weights.sum() / data.row_weights.sum() * penalty.factors
            for slopes, residual in zip(theta[:, 1:], residuals, strict=True):
                is_at_lower, is_at_upper = (
                    np.isclose(slopes, bound, 1e-12, 0) for bound in (lower, upper)
                )
                assert (((lower < slopes) | is_at_lower) & ((slopes < upper) | is_at_upper)).all()
                b, l1 = slopes * std, strengths * l1_ratio * s
                gradient = residual @ centered / std + strengths * (1 - l1_ratio) * b
                sizes = np.bincount(groups)[groups]
                norms = np.sqrt(np.bincount(groups, (l1 * b) ** 2))[groups]
                gradient += np.sqrt(sizes) * l1**2 * b / np.where(norms, norms, 1)
                gradient[(is_at_lower & (gradient > 0)) | (is_at_upper & (gradient < 0))] = 0
                is_kinked = (norms == 0) & (l1 > 0)
                ratios = np.where(is_kinked, gradient / np.where(is_kinked, l1, 1), 0)
                assert (np.bincount(groups, ratios**2)[groups] <= sizes * (1 + 1e-5)).all()
                violations = np.append(gradient[~is_kinked], residual.sum())
                assert np.abs(violations).max() <= 1e-6 * weights.sum() * s


@pytest.mark.parametrize("shape", ["tall", "collinear", (30, 45)])
@pytest.mark.parametrize("family_name", ["linear", "logistic", "poisson"])
@pytest.mark.parametrize(
    ("l1_ratio", "has_bounds", "has_groups"),
    [(0, True, False), (1, True, False), (1, False, True), (0.5, True, True)],
)
def test_path_is_optimal(shape, family_name, l1_ratio, has_bounds, has_groups):
    x, problem = build_case(family_name, shape, seed=1)
    rng, term_count = np.random.default_rng(1), x.shape[1]
    penalty = Penalty(
        np.append(0, rng.choice([1.0, 3.0], term_count - 1)),
        l1_ratio,
        bounds=sample_bounds(x, 1) if has_bounds else None,
        group_ids=rng.integers(term_count // 3, size=term_count) if has_groups else None,
    )
    path = PathFitter(problem, penalty).fit_path(np.geomspace(100, 0.1, 12))
    assert_constrained_optimal(x, problem, penalty, path)


def test_multinomial_group_path_is_optimal():
    x, problem = build_case("multinomial", "tall", seed=0)
    penalty = Penalty(np.ones(8), 1.0, group_ids=np.arange(8) // 3)
    path = PathFitter(problem, penalty).fit_path(np.geomspace(100, 0.1, 12))
    assert_constrained_optimal(x, problem, penalty, path)


def test_groups_enter_whole_from_an_empty_model():
    _, problem = build_case("linear", "tall", seed=0)
    path = PathFitter(
        problem, Penalty(np.ones(8), 1.0, group_ids=np.arange(8) // 4)
    ).fit_default_path()
    counts = (path.coefficients[:, -1, 0, 1:] != 0).reshape(-1, 2, 4).sum(axis=2)
    assert set(counts.ravel()) == {0, 4}
    assert not counts[0].any()


@pytest.mark.parametrize("seed", range(3))
def test_unpenalized_fit_matches_bounded_least_squares(seed):
    x, y = sample_arrays("tall", seed=seed)
    bounds = np.array([[0, -np.inf] * 4, [np.inf, 0.5] * 4]) / x.std(axis=0)
    path = PathFitter(build_problem(x, y), Penalty(np.ones(8), bounds=bounds)).fit_path(np.zeros(1))
    expected = lsq_linear(x - x.mean(axis=0), y - y.mean(), bounds, "bvls", tol=1e-14).x
    scaled_errors = (path.coefficients[0, -1, 0, 1:] - expected) * x.std(axis=0)
    assert np.abs(scaled_errors).max() <= 1e-6 * np.abs(expected * x.std(axis=0)).max()


def test_non_negative_quantile_fit_matches_linear_program():
    x, y = sample_arrays((80, 5))
    family, bounds = QuantileFamily(0.7, y.std(), 1e-3), np.array([[0] * 5, [np.inf] * 5])
    fitter = PathFitter(build_problem(x, y, family=family), Penalty(np.ones(5), bounds=bounds))
    program = linprog(
        np.r_[np.zeros(6), np.full(80, 0.7), np.full(80, 0.3)],
        A_eq=np.hstack([np.ones((80, 1)), x, np.eye(80), -np.eye(80)]),
        b_eq=y,
        bounds=[(None, None)] + [(0, None)] * 165,
    )
    assert (program.x[1:6] == 0).any()
    assert fitter.fit_path(np.zeros(1)).training_error[0] == pytest.approx(program.fun / 80, 1e-3)
