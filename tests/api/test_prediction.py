"""Prediction through the Python API, for frames and tables."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import regdesk
from tests.support.assertions import raises_user_error
from tests.support.frames import MIXED_FRAME_INPUTS, make_mixed_frame, make_numeric_frame


def fit_category_model(levels):
    frame = pd.DataFrame({"code": pd.Categorical(levels * 20)})
    return regdesk.fit(frame.assign(y=frame.code.cat.codes * 10.0), "y", model="linear", lam=1)


@pytest.mark.parametrize("class_values", [(False, True), (0, 1), ("no", "yes"), (2.5, 7.0)])
def test_predicted_classes_keep_their_type(class_values):
    frame = make_numeric_frame("tall", 2)
    frame["y"] = [class_values[int(class_index)] for class_index in frame.y]
    predictions = regdesk.fit(frame, "y").predict(frame)
    assert set(predictions) == set(class_values)
    assert (predictions == frame.y).mean() > 0.6


@pytest.mark.parametrize("target", ["price", "sold", "grade"])
def test_loaded_model_matches_columns_in_any_order_and_case(tmp_path, target):
    frame = make_mixed_frame()
    result = regdesk.fit(
        frame, target, features=MIXED_FRAME_INPUTS, degree=2, interactions=["size", "colour"]
    )
    result.save(tmp_path / "model.json")
    loaded_model = regdesk.load_model(tmp_path / "model.json")
    reordered_frame = frame[MIXED_FRAME_INPUTS[::-1]].rename(columns=str.upper)
    np.testing.assert_array_equal(loaded_model.predict(reordered_frame), result.predict(frame))


def test_missing_column_is_rejected():
    frame = make_mixed_frame()
    result = regdesk.fit(frame, "price", features=MIXED_FRAME_INPUTS)
    with raises_user_error("missing_columns", column_names=("age",)):
        result.predict(frame.drop(columns="age"))


def test_array_input_is_rejected():
    frame = make_numeric_frame()
    with raises_user_error("invalid_rows_type", type_name="ndarray"):
        regdesk.fit(frame, "y").predict(frame.to_numpy())


def test_regression_rejects_predict_proba():
    frame = make_numeric_frame()
    with raises_user_error("not_a_classifier", method_name="predict_proba", family_name="linear"):
        regdesk.fit(frame, "y").predict_proba(frame)


@pytest.mark.parametrize(
    "labels",
    [["1.10", "2.50", "9", ""], ["5%", "10%"], ["2024-01-31", "1/2/2024"], ["1.10"] * 99 + ["A"]],
)
def test_labels_parsed_as_values_match_their_levels(labels, tmp_path):
    result = fit_category_model(["1.10", "2.50", "5%", "10%", "2024-01-31", "1/2/2024", "A"])
    frame = pd.DataFrame({"n": range(len(labels)), "code": labels})
    frame.to_csv(tmp_path / "new.csv")
    table = regdesk.read_table(tmp_path / "new.csv")
    assert table.get_column_type("code") in ("number", "date")
    np.testing.assert_array_equal(result.predict(table), result.predict(frame))


def test_number_among_text_levels_is_unseen_level(tmp_path):
    (tmp_path / "new.csv").write_text("n,code\n1,3\n")
    result, table = fit_category_model(["A", "B"]), regdesk.read_table(tmp_path / "new.csv")
    assert result.predict(table) == result.predict(pd.DataFrame({"code": ["C"]}))


def test_levels_with_equal_parsed_values_are_reread_from_the_file(tmp_path):
    path, result = tmp_path / "new.csv", fit_category_model(["1.1", "1.10", "3", "A"])
    path.write_text("n,code\n1,1.10\n2,3\n3,1.1\n")
    table = regdesk.read_table(path)
    assert table.get_column_type("code") == "number"
    expected = result.predict(pd.DataFrame({"code": ["1.10", "3", "1.1"]}))
    np.testing.assert_array_equal(result.predict(table), expected)

    edited_table = replace(table, frame=table.frame.assign(code=3.0))
    np.testing.assert_array_equal(result.predict(edited_table), expected[[1, 1, 1]])
    path.unlink()
    with raises_user_error("ambiguous_levels", column_name="code", levels=("1.1", "1.10")):
        result.predict(table)


@pytest.mark.parametrize("names", [["x", "x", ""], [1.0, 2.5, 3.0], [("a", "b"), ("a", "c"), "d"]])
def test_duplicate_and_non_string_column_names_are_supported(names):
    frame = make_numeric_frame((40, 3))
    columns = pd.Index([*names, "y"], dtype=object, tupleize_cols=False)
    renamed_frame = frame.set_axis(columns, axis=1)
    expected = regdesk.fit(frame, "y").predict(frame)
    np.testing.assert_array_equal(regdesk.fit(renamed_frame, "y").predict(renamed_frame), expected)


def test_doubtful_cells_are_scored_with_a_warning():
    frame = make_mixed_frame()
    result, rows = regdesk.fit(frame, "price", features=MIXED_FRAME_INPUTS), frame.head(3)
    expected = result.predict(rows.assign(age=[30, np.nan, 40]))
    with pytest.warns(regdesk.PredictionWarning) as records:
        actual = result.predict(rows.assign(age=["30", "old", "40"]))
        result.predict(rows.assign(colour="mauve"))
    np.testing.assert_array_equal(actual, expected)
    assert [record.message.details["flag_counts"] for record in records] == [
        {"age: unreadable, taken as missing": 1},
        {"colour: level not seen in training": 3},
    ]
    assert {(record.message.code, record.filename) for record in records} == {
        ("rows_flagged", __file__)
    }


def test_stored_number_that_fits_two_levels_gives_a_warning():
    with pytest.warns(regdesk.PredictionWarning, match="fits the levels 1.1 and 1.10"):
        fit_category_model(["1.1", "1.10", "A"]).predict(pd.DataFrame({"code": [1.10]}))


@pytest.mark.parametrize(("class_values", "expected"), [((0, 1), "nan"), (("no", "yes"), "None")])
def test_row_without_a_prediction_has_no_class(class_values, expected):
    frame = pd.DataFrame({"x": np.arange(1.0, 41), "y": np.repeat(class_values, 20)})
    result = regdesk.fit(frame, "y", logs=["x"], lam=1)
    with pytest.warns(regdesk.PredictionWarning, match="no logarithm"):
        predictions = result.predict(pd.DataFrame({"x": [0, 40]}))
    assert (str(predictions[0]), predictions[1]) == (expected, class_values[1])


def test_frame_without_rows_gives_no_predictions():
    frame = make_mixed_frame()
    assert regdesk.fit(frame, "sold", lambdas=[1]).predict(frame.head(0)).shape == (0,)
