"""The solvers that advance many λ at once, against the one that solves them in turn."""

import numpy as np
import pytest

from regdesk.core.families.registry import create_family
from regdesk.core.path_fitter import PathFitter
from regdesk.core.penalty import Penalty
from regdesk.core.solvers import elastic_net
from tests.core.optimality import assert_optimal
from tests.support.problems import assert_close, build_problem, sample_arrays, sample_weights

FACTORS = np.array([0, 1, 1, np.inf, 3, 1, 0.2, 1])


def build_family_problem(name, seed):
    x, y = sample_arrays("tall", 2 if name == "logistic" else 0, seed)
    if name == "poisson":
        y = np.random.default_rng(seed).poisson(np.exp((y - 50) / 20))
    family = create_family(name, 2 if name == "logistic" else 0)
    offset = np.random.default_rng(seed).normal(size=len(y)) / 3 if seed else None
    return build_problem(x, y, family=family, weights=sample_weights(len(y), seed), offset=offset)


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize(
    ("name", "l1_ratio", "solver_name"),
    [
        ("linear", 1, "solve_by_homotopy"),
        ("logistic", 1, "solve_in_one_batch"),
        ("logistic", 0.4, "solve_in_one_batch"),
        ("poisson", 1, "solve_in_one_batch"),
    ],
)
def test_path_matches_solving_in_turn(monkeypatch, name, l1_ratio, solver_name, seed):
    problem, penalty = build_family_problem(name, seed), Penalty(FACTORS, l1_ratio)
    lambdas = np.geomspace(300, 0.3, 60)
    with monkeypatch.context() as patch:
        patch.delattr(elastic_net.ElasticNetSolver, "_solve_in_turn")
        path = PathFitter(problem, penalty).fit_path(lambdas)
    assert_optimal(problem, penalty, path)
    monkeypatch.setattr(elastic_net, solver_name, lambda *_: None)
    expected = PathFitter(problem, penalty).solve_path(lambdas).coefficients[..., 1:]
    term_std = problem.split_statistics.term_std[:, None]
    for pair in zip(path.coefficients[..., 1:], expected, strict=True):
        assert_close(*(slopes * term_std for slopes in pair))
    assert np.array_equal(path.coefficients[..., 1:] == 0, expected == 0)


@pytest.mark.parametrize("case", ["collinear", "tied", "separable"])
def test_degenerate_path_is_optimal(case):
    x, y = sample_arrays("collinear" if case == "collinear" else "tall", 2)
    if case == "tied":  # a balanced design in which all terms enter at the same λ
        x = np.tile((np.arange(16)[:, None] >> np.arange(4)) & 1, (10, 1)).astype(float)
        y = x.sum(axis=1)
    elif case == "separable":
        y = (x[:, 0] > np.median(x[:, 0])).astype(float)
    problem, penalty = (
        build_problem(x, y, 0 if case == "tied" else 2),
        Penalty(np.ones(x.shape[1]), 1),
    )
    assert_optimal(
        problem, penalty, PathFitter(problem, penalty).fit_path(np.geomspace(100, 0.02, 70))
    )
