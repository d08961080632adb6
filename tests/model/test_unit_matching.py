"""Cells whose unit differs from that of the training rows."""

import math

import pandas as pd
import pytest

import regdesk
from regdesk.storage.model_file import encode_fitted_model, read_model


def list_training_lines(template, scale=1):
    """Return lines in which y is the number that is written, for 10 to 29 times `scale`."""
    values = [round(number * scale, 4) for number in range(10, 30)]
    return ["x,y", *(f"{template.format(value)},{value}" for value in values)]


@pytest.mark.parametrize(
    ("template", "cell", "expected", "expected_flag"),
    [
        ("{} kg", "20 kg", 20, ""),
        ("{} kg", "20", 20, ""),
        ("{} kg", "20 lb", math.nan, "x: in lb, but trained in kg"),
        ("${}", "¥20", math.nan, "x: in ¥, but trained in $"),
        ("${}", "20 USD", 20, ""),
        ("{}", "20%", math.nan, "x: in %, but trained without a unit"),
        ("{}", "$20", 20, "x: in $, but trained without a unit"),
        ("{}%", "20%", 20, ""),
        ("{}%", "0.2", 20, ""),
        ("{}%", "20", math.nan, "x: without a unit, but trained in %"),
    ],
)
def test_unit_is_compared_with_that_of_training(
    train_model, score_rows, tmp_path, template, cell, expected, expected_flag
):
    path = tmp_path / "model.json"
    path.write_bytes(encode_fitted_model(train_model(list_training_lines(template))))
    frame = score_rows(read_model(path), f"id,x\na,{cell}\n").frame
    assert frame.prediction[0] == pytest.approx(expected, nan_ok=True)
    assert frame["flags"][0] == expected_flag


def test_percentage_matches_training_fractions_unless_both_scales_fit(train_model, score_rows):
    frame = score_rows(train_model(list_training_lines("{}", 0.01)), "x\n20%\n0.2%\n").frame
    assert frame.prediction.tolist() == pytest.approx([0.2, math.nan], nan_ok=True)


def test_target_in_another_unit_is_not_compared(train_model, score_rows):
    model = train_model(["x,y", *(f"{x},{2 * x} kg" for x in range(20))])
    scored = score_rows(model, "x,y\n1,2 kg\n2,4 kg\n3,13 lb\n")
    assert dict(scored.scores)["Rows compared"] == "2"


@pytest.mark.parametrize("cells", [["20 lb", "21 lb", "22 kg"], ["20 lb", "21 kg", "22 kg"]])
def test_python_checks_the_units_of_frames_and_tables(train_model, tmp_path, cells):
    predictor = regdesk.Predictor(train_model(list_training_lines("{} kg")))
    frame = pd.DataFrame({"id": ["a", "b", "c"], "x": cells})
    frame.to_csv(tmp_path / "new.csv", index=False)
    expected = [float(cell[:2]) if "kg" in cell else math.nan for cell in cells]
    for rows in (frame, regdesk.read_table(tmp_path / "new.csv")):
        with pytest.warns(regdesk.PredictionWarning, match="in lb, but .* in kg"):
            assert predictor.predict(rows).tolist() == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize(("unit", "expected"), [("kg", 20), ("lb", math.nan)])
def test_row_of_units_applies_to_bare_numbers(train_model, score_rows, unit, expected):
    scored = score_rows(train_model(list_training_lines("{} kg")), f"id,x\n,{unit}\na,20\nb,20\n")
    assert scored.frame.prediction.tolist() == pytest.approx([expected] * 2, nan_ok=True)
