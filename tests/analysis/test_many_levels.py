"""Analyses of a sparse problem agree with those of the same table on the dense route."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import regdesk
from regdesk.analysis.cooks_distance import compute_cooks_distance
from regdesk.core import arrow_inverse, coded_hessian, problem, variance_inflation
from regdesk.features import design_matrix
from tests.support.assertions import raises_user_error


def make_frame(row_count=900, store_count=60, product_count=35):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(3, 1, row_count), "weight": rng.uniform(1, 2, row_count)})
    signal = frame.x - 3
    for name, count in (("store", store_count), ("product", product_count), ("size", 3)):
        codes = rng.permutation(row_count) % count
        frame[name] = [f"{name} {code}" for code in codes]
        signal += 0.5 * rng.normal(size=count)[codes]
    noisy = signal + rng.logistic(size=row_count)
    grade = pd.cut(noisy, [-np.inf, -1, 1, np.inf], labels=["low", "middle", "high"])
    return frame.assign(y=noisy, label=noisy > 0, grade=grade, group=np.arange(row_count) // 5)


@pytest.fixture
def analyze_both_routes(monkeypatch):
    def run_analysis(function, target="y", features=("x", "store", "product", "size"), **options):
        outputs = []
        for is_sparse in (True, False):
            with monkeypatch.context() as patch:
                if is_sparse:
                    patch.setattr(problem, "MIN_SPARSE_LEVEL_COUNT", 1)
                    patch.setattr(coded_hessian, "MAX_DENSE_COEFFICIENT_COUNT", 0)
                    patch.setattr(variance_inflation, "MAX_DENSE_COVARIANCE_SIZE", 10)
                else:
                    patch.setattr(design_matrix, "MIN_CODED_TERM_COUNT", np.inf)
                options = {"lambdas": [8.0, 4.0], "lam": 4.0, "folds": 3} | options
                result = regdesk.fit(make_frame(), target, features=features, **options)
                assert result._result.design.problem.is_sparse == is_sparse
                outputs.append(function(result))
        return outputs

    return run_analysis


def collect_diagnostics(result):
    return [
        result.effective_terms,
        *result.path.cv_mean,
        *compute_cooks_distance(result._result),
        *result.importance.select_dtypes("number").to_numpy().ravel(),
        *result.diagnose().collinearity.vif,
        *np.ravel(result.what_if({"store": "store 7"}).prediction),
    ]


@pytest.mark.parametrize(
    "options",
    [
        {"folds": "loo", "weights": "weight"},
        {"target": "label", "folds": "loo"},
        {"l1_ratio": 0.5},
        {"interactions": ("x", "store")},
    ],
)
def test_diagnostics_match_dense_route(analyze_both_routes, options):
    actual, expected = analyze_both_routes(collect_diagnostics, **options)
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-8)


@pytest.mark.parametrize(
    "options", [{}, {"target": "label"}, {"weights": "weight"}, {"group_column": "group"}]
)
def test_standard_errors_match_dense_route(analyze_both_routes, options):
    actual, expected = analyze_both_routes(regdesk.FitResult.standard_errors, lam=0, **options)
    pd.testing.assert_frame_equal(actual, expected, rtol=1e-5)


def compute_interval_widths(result):
    intervals = result.bootstrap(20)
    assert "debiased" in intervals.attrs["method"]
    return intervals.high - intervals.low, intervals.high + intervals.low, intervals.attrs["method"]


@pytest.fixture
def fixed_prior(monkeypatch):
    """The two routes have different default grids, so fix the prior and skip the resampling."""
    monkeypatch.setattr("regdesk.core.ridge_posterior.MAX_LAMBDA_PER_TERM", 0.001)
    monkeypatch.setattr(
        "regdesk.analysis.coefficient_intervals._bootstrap_unpenalized", lambda _: None
    )


@pytest.mark.usefixtures("fixed_prior")
@pytest.mark.parametrize(
    "options", [{"target": "label"}, {"group_column": "group", "scale": False}]
)
def test_intervals_match_dense_route(analyze_both_routes, options):
    actual, expected = analyze_both_routes(compute_interval_widths, **options)
    np.testing.assert_allclose(actual[:2], expected[:2], atol=1e-5)
    assert "uncorrelated" not in actual[2]


@pytest.mark.usefixtures("fixed_prior")
@pytest.mark.parametrize("target", ["y", "grade"])
def test_approximate_hessian_is_close_and_declared(analyze_both_routes, monkeypatch, target):
    from_matrix = arrow_inverse.ArrowLayout.from_matrix
    monkeypatch.setattr(
        arrow_inverse.ArrowLayout, "from_matrix", lambda matrix, _: from_matrix(matrix, 10_000)
    )
    actual, expected = analyze_both_routes(
        lambda result: (result.effective_terms, *compute_interval_widths(result)), target
    )
    assert actual[0] == pytest.approx(expected[0], rel=0.05)
    assert np.median(actual[1] / expected[1]) == pytest.approx(
        1, abs=0.1 if target == "grade" else 0.05
    )
    assert "uncorrelated" in actual[3]
    with raises_user_error("too_many_terms_for_standard_errors"):
        analyze_both_routes(regdesk.FitResult.standard_errors, lam=0)


def test_analyses_allocate_no_square_of_the_levels():
    frame = make_frame(18_000, store_count=6000)
    tracemalloc.start()
    try:
        result = regdesk.fit(frame, "y", features=["x", "store"], folds=2, lambdas=[8, 4])
        compute_cooks_distance(result._result)
        assert result.importance.index[0] == "x"
        result.what_if({"store": "store 7"})
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < 0.2 * 8 * 6000**2
