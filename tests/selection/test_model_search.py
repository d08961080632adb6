"""The model search, and the splines that it uses."""

import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import CubicSpline

import regdesk
from regdesk.expressions.splines import compute_spline_basis, evaluate_natural_spline, select_knots
from regdesk.pipeline.fit_status import collect_notices, describe_model, format_validation_label
from regdesk.selection import model_search, search_space
from regdesk.selection.selector import create_pipeline
from tests.support.assertions import get_notice, get_notice_codes
from tests.support.frames import fit_frame
from tests.support.problems import assert_close


def make_signal_frame(signal, row_count=300, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.uniform(-2, 2, (row_count, 3)), columns=list("abc"))
    return frame.assign(y=signal(frame) + rng.normal(0, 0.3, row_count))


def compute_linear_signal(frame):
    return frame.a + frame.b - frame.c


def compute_nonlinear_signal(frame):
    return np.sin(2 * frame.a) + frame.b


def compute_interaction_signal(frame):
    return np.sin(2 * frame.a) + frame.b * frame.c


@pytest.mark.parametrize(
    ("signal", "has_splines", "has_products"),
    [
        (compute_linear_signal, 0, 0),
        (compute_nonlinear_signal, 1, 0),
        (compute_interaction_signal, 1, 1),
    ],
)
def test_search_recovers_signal_and_score_holds_on_new_rows(signal, has_splines, has_products):
    result, new_rows = (
        regdesk.fit(make_signal_frame(signal), "y", select="auto"),
        make_signal_frame(signal, 3000, seed=1),
    )
    terms = result.coefficients.index
    assert terms.str.startswith("spline").any() == has_splines
    assert terms.str.contains("*", regex=False).any() >= has_products
    actual = np.sqrt(np.mean((result.predict(new_rows) - new_rows.y) ** 2))
    assert actual < 0.33
    assert result.scores.validation["RMSE"] == pytest.approx(actual, rel=0.1)


def test_search_fits_nonlinear_boundary():
    frame = make_signal_frame(lambda frame: frame.a**2 + frame.b**2 - 2, 200).assign(
        y=lambda frame: frame.y > 0
    )
    result = regdesk.fit(frame, "y", select="auto", folds=3)
    assert result.scores.validation["Accuracy"] > 0.85
    assert regdesk.fit(frame, "y").scores.validation["Accuracy"] < 0.75


@pytest.mark.parametrize("weights", [None, "w"])
def test_score_equals_nested_validation(weights):
    frame = make_signal_frame(lambda frame: 0.1 * frame.a, 80).assign(fold=np.arange(80) % 4)
    frame[list("abc")] = np.sign(frame[list("abc")])  # so that no knot depends on the rows
    lambdas, errors = np.geomspace(1000, 0.1, 9), []
    options = {"select": "auto", "raw_powers": True, "fold_column": "fold", "weights": weights}
    if weights:
        frame["w"] = 1 + np.arange(80) // 4 % 3  # the same in every fold
    for fold in range(4):
        training_rows, held_out_rows = frame[frame.fold != fold], frame[frame.fold == fold]
        model = regdesk.fit(training_rows, "y", lambdas=lambdas * 0.75, **options)
        errors += ((model.predict(held_out_rows) - held_out_rows.y) ** 2).tolist()
    fold_weights = frame.sort_values("fold", kind="stable").get("w")
    result = fit_frame(frame, lambdas=lambdas, **options)
    assert result.validated_path.selection.optimism.error > 0
    assert result.split_fits.cv_mean[0] == pytest.approx(np.average(errors, weights=fold_weights))


def test_expensive_search_repeats_in_fewer_folds(monkeypatch):
    monkeypatch.setattr(model_search, "MAX_NESTED_OPERATION_COUNT", 1)
    result = fit_frame(make_signal_frame(compute_nonlinear_signal), select="auto")
    assert format_validation_label(result) == "10 folds, search repeated inside 1"
    assert "inside 1 of the 10 folds" in result.validated_path.selection.validation_note


def test_plain_ridge_wins_without_significant_improvement():
    results = [
        regdesk.fit(make_signal_frame(compute_linear_signal, 60, seed), "y", select="auto", folds=4)
        for seed in range(6)
    ]
    overruled_results = [
        result
        for result in results
        if result.selection.cv_mean.idxmin() != result.selection.best.idxmax()
    ]
    assert overruled_results
    for result in overruled_results:
        assert result.selection.best[0]
        assert "insignificant_improvement" in get_notice_codes(collect_notices(result._result))


def test_result_config_reproduces_selected_candidate():
    frame = make_signal_frame(compute_nonlinear_signal)
    result = fit_frame(frame, select="auto", degree=3, step=3, folds=3)
    assert result.validated_path.selection.steps[3].label == "Splines, lasso"
    assert describe_model(result).startswith("Linear lasso")
    assert (result.config.splines, result.config.degree) == (("a", "b", "c"), 1)
    assert np.array_equal(
        create_pipeline(result.table).fit_model(result.config).slopes, result.slopes
    )


@pytest.mark.parametrize(("classes", "min_row_count"), [("ABC", 300), ("ABCD", 2000)])
def test_large_multinomial_search_uses_reduced_grid(monkeypatch, classes, min_row_count):
    monkeypatch.setattr(search_space, "REDUCED_SEARCH_MIN_ROW_COUNT", min_row_count)
    frame = make_signal_frame(compute_interaction_signal).assign(
        y=lambda frame: pd.qcut(frame.y, len(classes), labels=list(classes))
    )
    steps = regdesk.fit(frame, "y", select="auto", folds=2).selection
    assert len(steps) == 4
    assert "interactions" in steps.label[steps.best].item()


def test_ridge_only_solver_excludes_lasso():
    labels = regdesk.fit(
        make_signal_frame(compute_nonlinear_signal), "y", select="auto", solver="normal"
    ).selection.label
    assert labels.str.endswith("ridge").all()


def test_omitted_terms_are_reported():
    frame = make_signal_frame(compute_interaction_signal, 600).assign(
        town=[f"t{i % 200}" for i in range(600)]
    )
    result = regdesk.fit(frame, "y", select="auto", folds=2, solver="normal")
    notice = get_notice(collect_notices(result._result), "search_terms_omitted")
    assert notice.details == {"omitted_terms": "interactions with town"}
    assert "b*c" in result.coefficients.index.str.replace(r"[^a-z*]", "", regex=True)


def test_low_variance_product_is_penalized():
    frame = make_signal_frame(compute_interaction_signal).assign(
        kind=["rare"] * 12 + ["usual", "other"] * 144
    )
    frame["a"] += 10
    frame.loc[:11, "a"] = np.nan
    frame.loc[:11, "y"] += 2
    result = regdesk.fit(frame, "y", select="auto", folds=3)
    assert result.coefficients.index.str.contains("*kind=rare", regex=False).any()
    assert np.abs(result.predict(frame[12:].assign(kind="rare"))).max() < 10


@pytest.mark.parametrize("offset", [0, 1e9])
def test_spline_basis_spans_natural_splines(offset):
    x = np.random.default_rng(0).lognormal(size=400) + offset
    knots = select_knots(x)
    heights = compute_spline_basis(x, knots)
    inside = x[(x >= knots[0]) & (x <= knots[-1])]
    terms = [evaluate_natural_spline(inside, knots, tuple(row)) for row in heights]
    basis = np.column_stack([np.ones(len(inside)), inside - offset, *terms])
    expected = CubicSpline(knots, np.cos(np.arange(8) ** 2), bc_type="natural")(inside)
    assert_close(basis @ np.linalg.lstsq(basis, expected)[0], expected)


def test_spline_factors_grow_with_order():
    result = fit_frame(make_signal_frame(compute_nonlinear_signal), splines="a", spline_factor=2)
    assert result.fitter.penalty.factors.tolist() == [1, 2, 8, 18, 32, 50, 72, 1, 1]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("select", ["auto", "forward"])
def test_selection_accepts_a_fold_that_trains_on_one_row(select):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 3)), columns=["a", "b", "y"])
    result = regdesk.fit(frame.assign(g=[0] + [1] * 11), "y", select=select, group_column="g")
    assert np.isfinite(result.scores.validation["RMSE"])
