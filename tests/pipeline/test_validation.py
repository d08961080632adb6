"""Penalties, weights and every validation scheme, against refits by scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import StandardScaler

import regdesk
from regdesk.pipeline.fit_status import collect_notices
from tests.support.assertions import get_notice, raises_user_error
from tests.support.frames import make_numeric_frame
from tests.support.problems import assert_close, compute_oracle_cv_error, solve_with_oracle

LAM = 3.0


def make_weighted_table(class_count=0, shape=(120, 5), seed=0):
    """Return a frame with weights in w, and its x, y and w as arrays."""
    frame = make_numeric_frame(shape, class_count, seed)
    x, y = frame.drop(columns="y").to_numpy(), frame.y.to_numpy()
    w = np.random.default_rng(seed).uniform(0.2, 3, len(y))
    return frame.assign(w=w), x, y, w


def fit_fixed_lambda(frame, class_count=0, **options):
    model = {0: {}, 2: {"positive": "1"}, 3: {"model": "logistic"}}[class_count]
    features = [name for name in frame if name.startswith("x")]
    return regdesk.fit(frame, "y", **{"features": features, "lambdas": [LAM]} | model | options)


def get_partitions(result):
    """Return each table row's partition, or −1 for a test row."""
    design = result._result.design
    offsets = design.problem.training_data.partition_offsets
    partitions = np.full(len(design.sample.table_view), -1)
    partitions[design.training_row_indices] = np.repeat(
        np.arange(len(offsets) - 1), np.diff(offsets)
    )
    return partitions


def get_cv_error(result):
    return result.path.cv_mean.item()


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("rho", [0, 0.4, 1])
@pytest.mark.parametrize("class_count", [0, 2, 3])
def test_coefficients_and_cv_error_match_scikit_learn(class_count, rho, weights):
    frame, x, y, w = make_weighted_table(class_count)
    w = w if weights else None
    result = fit_fixed_lambda(frame, class_count, l1_ratio=rho, weights=weights, folds=3)
    expected = solve_with_oracle(x, y, LAM, class_count, rho, w)[0]
    actual = np.atleast_2d(result.scaled_coefficients.to_numpy().T)
    assert_close(actual, expected)
    assert np.array_equal(actual == 0, expected == 0)
    assert get_cv_error(result) == pytest.approx(
        compute_oracle_cv_error(x, y, get_partitions(result), LAM, class_count, rho, w), 1e-5
    )


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    shape=st.sampled_from(["collinear", "wide"]),
    class_count=st.sampled_from([0, 2, 3]),
    rho=st.sampled_from([0.3, 1.0]),
    lam=st.floats(0.3, 30),
    factor=st.sampled_from([0.2, 5.0]),
    seed=st.integers(0, 20),
)
def test_kkt_conditions_hold(shape, class_count, rho, lam, factor, seed):
    frame, x, y, w = make_weighted_table(class_count, shape, seed)
    options = {"l1_ratio": rho, "lambdas": [lam], "penalty_factors": {"x2": factor}}
    result = fit_fixed_lambda(frame, class_count, weights="w", folds=2, **options)
    coefficients = np.atleast_2d(result.coefficients.to_numpy().T)
    z = x @ coefficients.T + np.asarray(result.intercept)
    if class_count == 3:
        residual = softmax(z, axis=1) - np.eye(3)[y.astype(int)]
    else:
        residual = (1 / (1 + np.exp(-z)) if class_count else z) - y[:, None]
    scaler = StandardScaler().fit(x, sample_weight=w)
    s = 1 if class_count else np.sqrt(np.cov(y, aweights=w, bias=True))
    strength = lam * np.where(np.arange(x.shape[1]) == 2, factor, 1)
    smooth = (
        residual.T * w @ scaler.transform(x) + strength * (1 - rho) * coefficients * scaler.scale_
    )
    bound = strength * rho * s
    excess = np.where(
        coefficients != 0, np.abs(smooth + bound * np.sign(coefficients)), np.abs(smooth) - bound
    )
    assert max(excess.max(), np.abs(w @ residual).max()) < 1e-7 * w.sum() * s


def test_integer_weight_equals_repeated_rows():
    frame = make_weighted_table()[0].assign(w=np.arange(120) % 4, fold=np.arange(120) % 5)
    weighted = fit_fixed_lambda(frame, weights="w", fold_column="fold", l1_ratio=0.5)
    repeated = fit_fixed_lambda(
        frame.loc[frame.index.repeat(frame.w)], fold_column="fold", l1_ratio=0.5
    )
    assert_close(weighted.coefficients, repeated.coefficients)
    assert get_cv_error(weighted) == pytest.approx(get_cv_error(repeated))


def test_stratified_folds_balance_classes():
    frame, _, y, _ = make_weighted_table(3)
    result = fit_fixed_lambda(frame, 3)
    counts = pd.crosstab(get_partitions(result), y)
    assert (counts.max() - counts.min()).max() <= 1
    assert result.validation == "10 stratified folds"


def test_fold_column_defines_folds():
    frame, x, y, _ = make_weighted_table()
    fold = np.random.default_rng(1).choice(list("abcd"), len(y), p=[0.1, 0.2, 0.3, 0.4])
    result = fit_fixed_lambda(frame.assign(fold=fold), fold_column="fold")
    assert get_cv_error(result) == pytest.approx(compute_oracle_cv_error(x, y, fold, LAM), 1e-5)


def test_groups_are_not_split():
    frame, x, y, _ = make_weighted_table()
    group = np.random.default_rng(1).integers(0, 25, len(y))
    result = fit_fixed_lambda(frame.assign(group=group), group_column="group")
    assert pd.Series(get_partitions(result)).groupby(group).nunique().max() == 1
    assert get_cv_error(result) == pytest.approx(
        compute_oracle_cv_error(x, y, get_partitions(result), LAM), 1e-5
    )


def test_time_ordered_folds_train_on_earlier_rows():
    frame, x, y, _ = make_weighted_table()
    time = np.random.default_rng(1).permutation(len(y)) // 2
    errors = []
    for start in (15, 30, 45):
        is_past, next_span = time < start, (time >= start) & (time < start + 15)
        error = solve_with_oracle(x[is_past], y[is_past], LAM * is_past.mean())[1]
        errors.append(error(x[next_span], y[next_span], None))
    result = fit_fixed_lambda(frame.assign(time=time), time_column="time", folds=3)
    assert get_cv_error(result) == pytest.approx(np.mean(errors), 1e-5)


@pytest.mark.parametrize("weights", [None, "w"])
def test_leave_one_out_is_exact_for_ridge(weights):
    frame, x, y, w = make_weighted_table(shape=(40, 5))
    w = w if weights else np.ones(40)
    z, errors = StandardScaler().fit(x, sample_weight=w).transform(x), []
    for is_training in ~np.eye(40, dtype=bool):
        model = Ridge(LAM * 39 / 40).fit(z[is_training], y[is_training], w[is_training])
        errors.append((model.predict(z[~is_training]) - y[~is_training]).item() ** 2)
    result = fit_fixed_lambda(frame, folds="loo", weights=weights)
    assert get_cv_error(result) == pytest.approx(np.average(errors, weights=w), 1e-8)
    assert result.validation == "leave-one-out, exact at fixed scaling"


@pytest.mark.parametrize("class_count", [2, 3])
def test_leave_one_out_is_approximate_for_classifiers(class_count):
    frame, x, y, _ = make_weighted_table(class_count)
    z, errors = StandardScaler().fit_transform(x), []
    model = LogisticRegression(alpha=LAM * 119 / 120, solver="newton-cholesky", tol=1e-8)
    for is_training in ~np.eye(120, dtype=bool):
        probabilities = model.fit(z[is_training], y[is_training]).predict_proba(z[~is_training])
        errors.append(-np.log(probabilities[0, int(y[~is_training].item())]))
    result = fit_fixed_lambda(frame, class_count, folds="loo")
    # One Newton step must close nearly all of the difference between training and left-out error.
    assert abs(get_cv_error(result) - np.mean(errors)) < 0.03 * (
        np.mean(errors) - result.path.train.item()
    )
    assert result.validation == "leave-one-out, approximate"


def test_test_score_matches_fit_to_training_rows():
    frame, x, y, w = make_weighted_table()
    result = fit_fixed_lambda(frame, test_fraction=0.25, weights="w")
    test = get_partitions(result) < 0
    error = solve_with_oracle(x[~test], y[~test], LAM, weights=w[~test])[1](
        x[test], y[test], w[test]
    )
    assert test.sum() == 30
    assert result.scores.test["RMSE"] ** 2 == pytest.approx(error)


@pytest.mark.parametrize("select", [None, "forward", "backward", "auto"])
def test_test_rows_do_not_affect_fit(select):
    frame = make_weighted_table(shape=(80, 3))[0]
    frame.loc[::7, "x1"] = np.nan
    options = {"test_fraction": 0.25, "weights": "w", "splines": "x0", "select": select}
    before = fit_fixed_lambda(frame, lambdas=None, folds=3, **options)
    frame.loc[get_partitions(before) < 0] = (
        frame.loc[get_partitions(before) < 0].fillna(0) ** 2 + 100
    )
    after = fit_fixed_lambda(frame, lambdas=None, folds=3, **options)
    pd.testing.assert_frame_equal(after.path, before.path, check_exact=True)
    pd.testing.assert_series_equal(after.coefficients, before.coefficients, check_exact=True)
    assert after.scores.test["RMSE"] != before.scores.test["RMSE"]


def test_test_rows_are_latest_or_whole_groups():
    frame = make_weighted_table()[0].assign(unit=np.arange(120) % 20)
    latest = get_partitions(fit_fixed_lambda(frame, time_column="unit", test_fraction=0.2)) < 0
    assert np.array_equal(latest, frame.unit >= 16)
    grouped = get_partitions(fit_fixed_lambda(frame, group_column="unit", test_fraction=0.2)) < 0
    assert grouped.sum() == 24
    assert frame.unit[grouped].nunique() == 4


@pytest.mark.parametrize("select", [None, "forward", "backward", "auto"])
@pytest.mark.parametrize("common_classes", ["a", "ac"])
def test_class_with_two_rows_is_fitted(common_classes, select):
    frame = make_numeric_frame((40, 2)).assign(y=[*(common_classes * 38)[:38], "b", "b"])
    result = regdesk.fit(frame, "y", select=select, folds=3)
    assert result.converged
    assert np.isfinite(result.scores.validation).all()


def test_class_missing_from_a_fold_raises():
    frame = make_numeric_frame((40, 2)).assign(y=["a"] * 38 + ["b"] * 2, fold=np.arange(40) // 10)
    with raises_user_error("class_missing_in_fold", class_name="b"):
        regdesk.fit(frame, "y", fold_column="fold")
    with raises_user_error("singleton_class", classes=("b",)):
        regdesk.fit(frame[:-1], "y")


@pytest.mark.parametrize("rho", [0, 1])
def test_level_in_one_fold_is_unseen_in_that_fold(rho):
    frame, x, y, _ = make_weighted_table()
    fold, rare = np.arange(120) // 30, np.arange(120) < 5
    frame = frame.assign(fold=fold, xkind=np.where(rare, "rare", "usual"))
    expected = compute_oracle_cv_error(np.column_stack([x, rare]), y, fold, LAM, l1_ratio=rho)
    result = fit_fixed_lambda(frame, fold_column="fold", l1_ratio=rho, standardize_indicators=True)
    assert get_cv_error(result) == pytest.approx(expected, 1e-5)


def test_fold_count_is_limited_by_group_count():
    frame = make_weighted_table()[0].assign(three=np.arange(120) % 3, one="a")
    notices = collect_notices(fit_fixed_lambda(frame, group_column="three")._result)
    assert get_notice(notices, "fewer_folds").details == {"fold_count": 3}
    with raises_user_error("single_group", column_name="one"):
        fit_fixed_lambda(frame, group_column="one")


@pytest.mark.parametrize(("weight", "defect"), [(-1, "negative"), (np.nan, "missing")])
def test_invalid_weight_raises_with_row_number(weight, defect):
    frame = make_weighted_table()[0]
    frame.loc[6, "w"] = weight
    with raises_user_error(f"{defect}_weight", column_name="w", row_number=7):
        fit_fixed_lambda(frame, weights="w")


def test_empty_lasso_has_no_signal():
    for seed in range(10):
        noise = pd.DataFrame(np.random.default_rng(seed).normal(size=(50, 4))).add_prefix("x")
        result = regdesk.fit(noise, "x0", l1_ratio=1, lambdas=[1e6])
        assert result.verdict.finding == "no signal"
