"""The penalty divides every 0/1 term by 0.5, whatever its frequency."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import ElasticNet, LogisticRegression, Ridge

import regdesk
from regdesk.core.stepwise_search import StepwiseSearch
from regdesk.pipeline.fit_status import collect_notices
from tests.core.optimality import assert_optimal
from tests.support.assertions import get_notice, get_notice_codes
from tests.support.datasets import load_dataset
from tests.support.frames import fit_frame

LAMBDA = 8.0
INPUT_NAMES = ["x", "flag", "group"]


def make_rare_level_frame(row_count=200):
    """`group` is "rare" in 2 rows, `flag` is 1 in 5, and `x` is missing in 3."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "x": rng.normal(5, 3, row_count),
            "flag": (np.arange(row_count) % (row_count // 5) == 9).astype(float),
            "group": ["rare"] * 2 + rng.choice(["a", "b"], row_count - 2).tolist(),
        }
    )
    frame["y"] = frame.x / 3 + 2 * frame.flag + (frame.group == "a") + rng.normal(size=row_count)
    frame.loc[:1, "y"] += 8
    frame.loc[20:22, "x"] = np.nan
    return frame.assign(label=np.where(frame.y + rng.logistic(size=row_count) > 2, "yes", "no"))


def build_reference_terms(frame):
    """Return the scaled terms and their scales."""
    x = frame.x.fillna(frame.x.mean())
    terms = pd.DataFrame({"x": x, "x was missing": frame.x.isna(), "flag": frame.flag})
    terms = terms.join(pd.get_dummies(frame.group, prefix="group", prefix_sep="=")).astype(float)
    scales = pd.Series(0.5, terms.columns)
    scales["x"] = x.std(ddof=0)
    return terms / scales, scales


@pytest.mark.parametrize(
    ("case", "solver"),
    [*product(["ridge", "logistic"], ["auto", "newton", "gd"]), ("elastic_net", "auto")],
)
def test_coefficients_match_scikit_learn(case, solver):
    frame = make_rare_level_frame()
    terms, scales = build_reference_terms(frame)
    target, l1_ratio, target_scale = "y", 0.0, 1.0
    if case == "ridge":
        reference = Ridge(LAMBDA).fit(terms, frame.y)
    elif case == "elastic_net":
        l1_ratio, target_scale = 0.5, frame.y.std(ddof=0)
        reference = ElasticNet(LAMBDA / len(frame), l1_ratio=l1_ratio, tol=1e-12)
        reference.fit(terms, frame.y / target_scale)
    else:
        target = "label"
        reference = LogisticRegression(alpha=LAMBDA, solver="newton-cholesky", tol=1e-12)
        reference.fit(terms, frame.label)
    options = {"lam": LAMBDA, "l1_ratio": l1_ratio, "solver": solver, "tolerance": 1e-8}
    result = regdesk.fit(frame, target, features=INPUT_NAMES, **options)
    expected = target_scale * reference.coef_.ravel() / scales
    assert result.converged
    np.testing.assert_allclose(result.coefficients[scales.index], expected, atol=1e-6)
    term_std = (terms * scales).std(ddof=0)
    np.testing.assert_allclose(
        result.scaled_coefficients[scales.index], expected * term_std, atol=1e-6
    )


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("target", ["y", "label"])
@pytest.mark.parametrize("is_wide", [False, True])
def test_every_fold_is_optimal(target, l1_ratio, is_wide):
    frame = make_rare_level_frame(40)
    extra_values = np.random.default_rng(1).random((40, 60 if is_wide else 2)) < 0.15
    extra_inputs = pd.DataFrame(extra_values.astype(float)).add_prefix("b")
    features = [*INPUT_NAMES, *extra_inputs]
    options = {"features": features, "l1_ratio": l1_ratio, "lambdas": [3, 0.3], "folds": 4}
    result = fit_frame(frame.join(extra_inputs), target, **options)
    problem = result.design.problem
    assert problem.is_wide == is_wide
    assert set(problem.min_term_scales) == {0, 0.5}
    assert_optimal(problem, result.fitter.penalty, result.validated_path.path_fits)


@pytest.mark.parametrize("options", [{}, {"interactions": True, "degree": 2}, {"logs": ["flag"]}])
def test_two_valued_column_is_invariant_to_its_units(options):
    frame = make_rare_level_frame().assign(flag=lambda frame: frame.flag + 1)
    frame.loc[30:31, "flag"] = np.nan
    predictions = [
        regdesk.fit(table, "y", features=INPUT_NAMES, lam=LAMBDA, **options).predict(table)
        for table in (frame, frame.assign(flag=1000 * frame.flag))
    ]
    np.testing.assert_allclose(*predictions, rtol=1e-9)


def test_products_with_a_rare_indicator_keep_their_scale():
    frame = make_rare_level_frame()
    design = fit_frame(frame, features=INPUT_NAMES, interactions=True).design
    keys = [term.key for term in design.terms]
    scales = dict(zip(keys, design.problem.term_scales[-1], strict=True))
    assert scales["flag*group=a"] == 0.5
    for key in ("x*group=rare", "x*flag"):
        assert scales[key] == pytest.approx(0.5 * scales["x"], rel=0.01)


def test_gradient_descent_converges_with_a_rare_level():
    frame = make_rare_level_frame(5000)
    result = regdesk.fit(frame, "y", features=INPUT_NAMES, lam=0, solver="gd", iterations=300)
    assert result.converged


def test_stepwise_ranking_shrinks_a_rare_indicator():
    problem = fit_frame(make_rare_level_frame(), features=["flag"]).design.problem
    search = StepwiseSearch(problem, np.ones(1), np.ones((1, 1), dtype=bool))
    assert search.penalty_factors == pytest.approx([0.5**2 / (0.025 * 0.975)])


def test_notice_names_rare_indicators_and_undo_standardizes_them():
    frame = make_rare_level_frame()
    result = fit_frame(frame, features=INPUT_NAMES)
    notice = get_notice(collect_notices(result), "rare_indicators_shrunk")
    assert notice.details["term_names"] == ("x was missing", "flag", "group=rare")

    undone = regdesk.fit(frame, "y", features=INPUT_NAMES, lam=LAMBDA, **notice.undo.options)
    terms, _ = build_reference_terms(frame)
    expected = Ridge(LAMBDA).fit(terms / terms.std(ddof=0), frame.y).coef_
    np.testing.assert_allclose(undone.scaled_coefficients[terms.columns], expected, atol=1e-9)
    assert "rare_indicators_shrunk" not in get_notice_codes(collect_notices(undone._result))


def test_common_indicators_raise_no_notice():
    result = fit_frame(make_rare_level_frame()[2:], features=["group"])
    assert "rare_indicators_shrunk" not in get_notice_codes(collect_notices(result))


def test_blank_marital_status_keeps_the_mean_risk():
    frame = load_dataset("modeldata::credit_data")
    result = regdesk.fit(frame, "Status", positive="bad")
    mean_risk = np.mean(result.predict_proba(frame.assign(Marital=None)))
    assert mean_risk == pytest.approx(0.28, rel=0.25)
