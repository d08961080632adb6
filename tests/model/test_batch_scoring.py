"""The predictions, flags, notices and scores of a scored file."""

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, log_loss, r2_score, root_mean_squared_error

from regdesk.common.formatting import format_number, format_percent
from regdesk.model import row_scoring
from regdesk.pipeline.model_builder import build_fitted_model
from tests.support.assertions import get_notice
from tests.support.export_cases import (
    CASES,
    Predictions,
    assert_predictions_agree,
    fit_export_case,
    make_export_frame,
    make_scoring_frame,
    predict_with_api,
)


@pytest.mark.parametrize("case", CASES)
def test_scoring_agrees_with_api(score_rows, case, monkeypatch):
    monkeypatch.setattr(row_scoring, "MAX_BLOCK_ROW_COUNT", 25)
    model, rows = build_fitted_model(fit_export_case(case)), make_scoring_frame()
    frame = score_rows(model, rows.iloc[:, ::-1].rename(columns=str.upper)).frame
    assert list(frame)[len(rows.columns) :] == [*model.output_column_names, "flags"]
    actual = Predictions(
        frame.prediction.astype(float if model.target.column_type == "number" else str),
        frame[model.output_column_names[1:]].to_numpy() if model.classes else None,
    )
    assert_predictions_agree(actual, predict_with_api(fit_export_case(case), rows))


def test_bad_cells_are_flagged_without_stopping_the_run(score_rows):
    complete_rows = make_export_frame().dropna().query("depth > -200")
    rows = complete_rows.head(9).astype(str).reset_index(drop=True)
    bad_cells = [
        ("colour", "mauve", "colour: level not seen in training"),
        ("age", "", "age: missing"),
        ("age", "old", "age: unreadable, taken as missing"),
        ("size", "0", "size: not above zero, so it has no logarithm"),
        ("age", "400", "age: far above the training range"),
        ("depth", "-200", "depth: missing"),
        ("age", "1e200", "age: far above the training range"),
    ]
    for row_index, (column_name, cell, _) in enumerate(bad_cells, 1):
        rows.loc[row_index, column_name] = cell
    scored = score_rows(build_fitted_model(fit_export_case("two classes")), rows)
    assert scored.frame["flags"].tolist() == ["", *(flag for _, _, flag in bad_cells), ""]
    for name in ("prediction", "probability"):
        assert np.flatnonzero(scored.frame[name].isna()).tolist() == [4]
    notice = get_notice(scored.notices, "rows_flagged")
    assert notice.is_warning
    assert notice.details["unscored_row_count"] == 1
    assert notice.details["flag_counts"]["age: far above the training range"] == 2
    assert dict(scored.scores)["Rows compared"] == "8"


def test_overflowing_raw_power_is_flagged(score_rows, train_model):
    model = train_model(["x,y", *(f"{x},{x * x}" for x in range(20))], degree=2, raw_powers=True)
    frame = score_rows(model, "x\n3\n1e200\n").frame
    assert frame["flags"].tolist() == ["", "x: far above the training range; too large to compute"]
    assert frame.prediction.isna().tolist() == [False, True]


@pytest.mark.parametrize("case", ["logged target", "numbers as classes", "three classes"])
def test_scores_are_computed_if_the_target_is_present(score_rows, case):
    model, rows = build_fitted_model(fit_export_case(case)), make_export_frame(80, seed=2)
    actual = rows[model.target.name]
    predicted, probabilities = predict_with_api(fit_export_case(case), rows)
    if probabilities is None:
        expected = {
            "RMSE": format_number(root_mean_squared_error(actual, predicted)),
            "R²": f"{r2_score(actual, predicted):.3f}",
        }
    else:
        class_indices = [model.class_values.index(value) for value in actual]
        expected = {
            "Log loss": format_number(log_loss(class_indices, probabilities)),
            "Accuracy": format_percent(accuracy_score(actual, predicted)),
        }
    assert dict(score_rows(model, rows).scores) == expected | {"Rows compared": "80"}
    assert score_rows(model, rows.drop(columns=model.target.name)).scores == []
    assert score_rows(model, rows.assign(**{model.target.name: ""})).scores == []


def test_existing_prediction_column_is_preserved(score_rows, doubling_model):
    scored = score_rows(doubling_model, "x,prediction\n1,old\n")
    assert scored.frame.iloc[0].tolist() == ["1", "old", pytest.approx(2), ""]
    notice = get_notice(scored.notices, "output_column_renamed")
    assert notice.is_warning
    assert notice.details == {"default_name": "prediction", "column_name": "prediction_2"}


def test_unconverged_model_gives_a_warning(score_rows, train_model):
    model = train_model(["x,y", *(f"{x},{x}" for x in range(9))], solver="gd", learning_rate=50)
    notice = get_notice(score_rows(model, "x\n1\n").notices, "model_not_converged")
    assert notice.is_warning
    assert "diverged" in notice.details["status"]
