"""Long paths in single precision, and from a similar path, against double precision."""

import numpy as np
import pandas as pd
import pytest

import regdesk
from regdesk.core import single_precision
from regdesk.core.families.registry import create_family
from regdesk.core.path_fitter import PathFitter
from regdesk.core.penalty import Penalty
from regdesk.core.reference_path import ReferencePath
from regdesk.core.single_precision import supports_single_precision
from tests.support.problems import assert_close, build_problem, sample_arrays, sample_weights

ROW_COUNT = 17_000
LAMBDAS = np.geomspace(1e3, 1e-3, 12)


def assert_matches_double_precision(monkeypatch, problem, penalty, reference_path=None):
    assert supports_single_precision(problem)
    actual = PathFitter(problem, penalty, reference_path).fit_path(LAMBDAS)
    monkeypatch.setattr(single_precision, "MIN_PREDICTOR_COUNT", np.inf)
    expected = PathFitter(problem, penalty).fit_path(LAMBDAS)
    assert np.array_equal(actual.converged, expected.converged)
    term_std = problem.split_statistics.term_std[-1]
    for pair in zip(actual.coefficients, expected.coefficients, strict=True):
        assert_close(*(coefficients[-1, :, 1:] * term_std for coefficients in pair))
    np.testing.assert_allclose(actual.cv_mean, expected.cv_mean, rtol=1e-6)
    np.testing.assert_allclose(actual.training_error, expected.training_error, rtol=1e-6)


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("case", ["weighted", "collinear", "outlier", "separable", "counts"])
def test_path_matches_double_precision(monkeypatch, case, l1_ratio):
    rng, (x, y), options = np.random.default_rng(1), sample_arrays((ROW_COUNT, 4), 2), {}
    if case == "weighted":
        options = {"weights": sample_weights(ROW_COUNT), "offset": rng.normal(size=ROW_COUNT)}
    elif case == "collinear":
        x[:, 1] = x[:, 0] + rng.normal(size=ROW_COUNT) * x[:, 0].std() / 500
    elif case == "outlier":
        x[5, 2] = 1e4 * x[:, 2].std()
    elif case == "separable":
        y = (x[:, 0] > np.median(x[:, 0])).astype(float)
    else:
        y = rng.poisson(1e4 * np.exp(x[:, 0] / x[:, 0].std() / 3) * (1 + y))
        options = {"family": create_family("poisson", 0)}
    problem = build_problem(x, y, 2, **options)
    assert_matches_double_precision(monkeypatch, problem, Penalty(np.ones(4), l1_ratio))


def test_wrong_reference_path_does_not_change_solution(monkeypatch):
    problem = build_problem(*sample_arrays((ROW_COUNT, 4), 2), 2)
    coefficients = np.random.default_rng(0).normal(size=(20, 6, 1, 5))
    reference_path = ReferencePath(np.geomspace(50, 0.1, 20), coefficients)
    assert_matches_double_precision(monkeypatch, problem, Penalty(np.ones(4)), reference_path)


def test_terms_beyond_single_precision_range_use_double_precision():
    x, y = sample_arrays((ROW_COUNT, 2), 2)
    assert not supports_single_precision(build_problem(x * 1e30, y, 2))


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_stepwise_steps_on_shortened_grid_match_default_grid(monkeypatch, direction):
    x, y = sample_arrays((ROW_COUNT, 4), 2)
    frame = pd.DataFrame(x).add_prefix("x").assign(y=y, noise=np.sin(np.arange(ROW_COUNT) ** 2))
    actual = regdesk.fit(frame, "y", select=direction, folds=5)
    monkeypatch.setattr(single_precision, "MIN_PREDICTOR_COUNT", np.inf)
    expected = regdesk.fit(frame, "y", select=direction, folds=5)
    pd.testing.assert_frame_equal(actual.selection, expected.selection, rtol=1e-3, atol=0)
    assert list(actual.coefficients.index) == list(expected.coefficients.index)
    np.testing.assert_allclose(actual.path.cv_mean, expected.path.cv_mean, rtol=1e-5)
