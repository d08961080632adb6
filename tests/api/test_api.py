"""Fitting through the Python API, checked against scikit-learn where it can be."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import ElasticNet, LogisticRegression, Ridge
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import regdesk
from regdesk.common.resources import EXAMPLE_DATASETS
from regdesk.pipeline.fit_status import collect_notices
from tests.support.assertions import raises_user_error
from tests.support.frames import MIXED_FRAME_INPUTS, fit_frame, make_mixed_frame, make_numeric_frame
from tests.support.problems import assert_close


def make_reference_model(lam, class_count):
    if class_count:
        model = LogisticRegression(alpha=lam, solver="newton-cholesky", tol=1e-12, max_iter=1000)
    else:
        model = Ridge(alpha=lam, solver="svd")
    return make_pipeline(StandardScaler(), model)


@pytest.mark.parametrize("class_count", [0, 2])
@pytest.mark.parametrize("shape", ["tall", "wide", "collinear"])
def test_default_path_matches_scikit_learn(shape, class_count):
    frame = make_numeric_frame(shape, class_count)
    inputs, target, fold_ids = frame.drop(columns="y"), frame.y, np.arange(len(frame)) % 4
    result = regdesk.fit(frame.assign(fold=fold_ids), "y", fold_column="fold")
    assert result.lam == result.path.lam[result.path.cv_mean.idxmin()]
    reference = make_reference_model(result.lam, class_count).fit(inputs, target)
    assert_close(result.scaled_coefficients, reference[-1].coef_.ravel())
    compute_error = log_loss if class_count else mean_squared_error
    for lam, cv_mean in result.path[["lam", "cv_mean"]].to_numpy()[7::11]:
        predictions = np.empty(len(target))
        for fold_id in range(4):
            is_training = fold_ids != fold_id
            reference = make_reference_model(lam * is_training.mean(), class_count)
            reference.fit(inputs[is_training], target[is_training])
            rows = inputs[~is_training]
            predictions[~is_training] = (
                reference.predict_proba(rows)[:, 1] if class_count else reference.predict(rows)
            )
        assert cv_mean == pytest.approx(compute_error(target, predictions), rel=1e-5)


def test_lambda_converts_to_elastic_net_alpha_as_documented():
    frame = make_numeric_frame()
    inputs = StandardScaler().fit_transform(frame.drop(columns="y"))
    target_std = frame.y.std(ddof=0)
    reference = ElasticNet(alpha=20 / len(frame), l1_ratio=0.6, tol=1e-14)
    reference.fit(inputs, frame.y / target_std)
    result = regdesk.fit(frame, "y", lam=20, l1_ratio=0.6)
    assert_close(result.scaled_coefficients, reference.coef_ * target_std)


def test_one_standard_error_rule_selects_largest_lambda_within_bound():
    result = regdesk.fit(make_numeric_frame(), "y", lam="1se")
    path, best_index = result.path, result.path.cv_mean.idxmin()
    max_error = path.cv_mean[best_index] + path.cv_se[best_index]
    assert result.lam == path.lam[path.cv_mean <= max_error].max()
    assert result.at("min").lam == path.lam[best_index] < result.lam


@pytest.mark.parametrize("class_count", [0, 2])
def test_at_solves_exactly_between_grid_points(class_count):
    frame = make_numeric_frame("tall", class_count)
    result = regdesk.fit(frame, "y", lambdas=[0.01, 1e4]).at(12.3)
    reference = make_reference_model(12.3, class_count).fit(frame.drop(columns="y"), frame.y)
    assert_close(result.scaled_coefficients, reference[-1].coef_.ravel())
    assert_close(result.predict(frame), reference.predict(frame.drop(columns="y")))


def test_positive_option_swaps_probabilities():
    frame, options = make_mixed_frame(), {"features": MIXED_FRAME_INPUTS, "lam": 5}
    default_result = regdesk.fit(frame, "sold", positive=None, **options)
    swapped_result = regdesk.fit(frame, "sold", positive="No", **options)
    assert default_result.classes == ["no", "yes"]
    assert_close(swapped_result.predict_proba(frame), 1 - default_result.predict_proba(frame))


def test_input_frame_is_not_modified():
    frame = make_mixed_frame()
    regdesk.fit(frame, "price").predict(frame)
    pd.testing.assert_frame_equal(frame, make_mixed_frame())


@pytest.mark.parametrize(
    ("modify_frame", "code", "details"),
    [
        (lambda frame: frame.assign(price=3.0), "constant_target", {"column_name": "price"}),
        (lambda frame: frame.assign(price="a"), "constant_target", {"column_name": "price"}),
        (lambda frame: frame.head(3), "too_few_rows", {"row_count": 3}),
        (
            lambda frame: frame[["price"]].assign(same=1),
            "no_usable_inputs",
            {"column_names": ("same",)},
        ),
    ],
)
def test_unusable_table_is_rejected(modify_frame, code, details):
    with raises_user_error(code, **details):
        regdesk.fit(modify_frame(make_mixed_frame()), "price")


def test_too_few_rows_error_cites_missing_target():
    with raises_user_error("too_few_rows", row_count=0) as exception_info:
        regdesk.fit(make_mixed_frame().assign(price=np.nan), "price")
    assert "price" in str(exception_info.value)


@pytest.mark.parametrize(
    ("options", "code", "details"),
    [
        ({"target": "prise"}, "name_not_found", {"name": "prise", "suggestion": "price"}),
        ({"lam": -1}, "invalid_option", {"option_name": "lam", "value": -1}),
        ({"degre": 2}, "name_not_found", {"category": "option", "name": "degre"}),
        ({"target": "sold", "solver": "normal"}, "unsupported_solver", {}),
        ({"where": make_mixed_frame().age > 30}, "invalid_option", {"option_name": "where"}),
    ],
)
def test_invalid_fit_option_is_rejected(options, code, details):
    with raises_user_error(code, **details):
        regdesk.fit(make_mixed_frame(), **{"target": "price"} | options)


def test_target_leakage_warning_is_first_notice():
    frame = make_mixed_frame().assign(gross=lambda frame: frame.price * 1.2)
    notices = collect_notices(fit_frame(frame, "price"))
    assert (notices[0].code, notices[0].column_names) == ("target_leakage", ("gross",))
    assert regdesk.fit(frame, "price").notices == [notice.text for notice in notices]


def test_learning_curve_converges_with_row_count():
    curve = regdesk.fit(make_numeric_frame((200, 15)), "y", lam=1).learning_curve()
    error_difference = curve.validation - curve.train
    assert curve.rows.is_monotonic_increasing
    assert error_difference.iloc[0] > 3 * error_difference.iloc[-1] > 0


def test_effective_terms_equal_hat_matrix_trace():
    frame = make_numeric_frame()
    inputs = StandardScaler().fit_transform(frame.drop(columns="y"))
    hat_matrix = inputs @ np.linalg.solve(inputs.T @ inputs + 50 * np.eye(8), inputs.T)
    assert regdesk.fit(frame, "y", lam=50).effective_terms == pytest.approx(np.trace(hat_matrix))


@pytest.mark.parametrize("example", EXAMPLE_DATASETS.values(), ids=list(EXAMPLE_DATASETS))
def test_example_verdict_is_balanced(example):
    assert regdesk.fit(example.path, **example.fit_options).verdict.finding == "balanced"


def test_fit_does_not_import_qt():
    script = (
        "import sys, regdesk; from regdesk.common.resources import EXAMPLE_DATASETS;"
        "regdesk.fit(EXAMPLE_DATASETS['curve'].path, 'y'); sys.exit('PySide6' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize("missing_codes", [[-200], np.array([-200.0]), ("-200",)])
def test_numeric_missing_codes_survive_saving(missing_codes, tmp_path):
    frame = make_mixed_frame().fillna({"age": -200})
    frame.to_csv(tmp_path / "sales.csv", index=False)
    result = regdesk.fit(regdesk.read_table(tmp_path / "sales.csv", missing=missing_codes), "price")
    for name in ("model.json", "sales.regdesk"):
        result.save(tmp_path / name)
    loaded_model = regdesk.load_model(tmp_path / "model.json")
    assert_close(loaded_model.predict(frame), result.predict(make_mixed_frame()))
    assert regdesk.fit(tmp_path / "sales.regdesk", "price").intercept == result.intercept


@pytest.mark.parametrize(
    ("name", "value"),
    [("separator", 3), ("missing", -200), ("kinds", ["x"]), ("sheet", 0), ("rename", {1: "x"})],
)
def test_read_option_of_wrong_type_is_rejected(name, value):
    with raises_user_error("invalid_option", option_name=name):
        regdesk.read_table(EXAMPLE_DATASETS["curve"].path, **{name: value})


def test_unknown_read_option_is_rejected():
    with raises_user_error("name_not_found", name="sep"):
        regdesk.read_table(EXAMPLE_DATASETS["curve"].path, sep=";")


def test_invalid_column_type_error_lists_valid_types():
    with raises_user_error("invalid_option", option_name="kinds", value="float") as exception_info:
        regdesk.read_table(EXAMPLE_DATASETS["curve"].path, kinds={"x": "float"})
    assert "'number'" in exception_info.value.details["requirement"]


def test_compare_rejects_loaded_model(tmp_path):
    result = regdesk.fit(make_numeric_frame(), "y")
    result.save(tmp_path / "model.json")
    with raises_user_error("not_a_fit_result", type_name="Predictor"):
        result.compare(regdesk.load_model(tmp_path / "model.json"))
