"""A row's prediction and flags depend only on that row, in files and in DataFrames."""

import warnings

import numpy as np
import pandas as pd
import pytest

from regdesk import PredictionWarning, Predictor
from regdesk.export.scored_formats import SCORED_FORMATS, save_scored_rows
from regdesk.model.batch_scoring import score_file

TRAINING_CELLS = {
    "version": ["1.1", "1.10", "1.2", "beta"],
    "branch": ["01", "02", "10", "NA", "EU"],
    "mass": ["40 kg", "55.5 kg", "62.25 kg", "80 kg"],
    "discount": ["5%", "12.5%", "30%"],
    "day": ["13/01/2024", "15/01/2024", "20/01/2024"],
    "x": ["-2.5", "0.25", "1500.5"],
}
OTHER_CELLS = {
    "version": ["1.20", "2", "BETA", "", "=1", "1,1"],
    "branch": ["1", "002", "10.0", "3", "n/a", "true", "-x"],
    "mass": ["70", "70 lb", "150 lb", "heavy", "", "$5", "-"],
    "discount": ["20", "0.2", "0", "none", "-5%"],
    "day": ["2024-01-14", "soon", ""],
    "x": ["1e2", "20%", "007", "inf", "x", "-1.2M", "-nan", "1 kg"],
}
# Cells in the other convention are evidence about the ambiguous ones, so the two are not mixed.
AMBIGUOUS_CELLS = {"day": ["01/02/2024"], "x": ["1,250", "1.250"]}
OTHER_CONVENTION_CELLS = {"day": ["01/20/2024"], "x": ["2,5", "1.250,5"]}


@pytest.fixture
def model(train_model):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({name: rng.choice(cells, 200) for name, cells in TRAINING_CELLS.items()})
    frame["y"] = rng.normal(size=len(frame)).round(4)
    return train_model(frame.to_csv(index=False).splitlines(), features=list(TRAINING_CELLS))


def generate_rows(rng, row_count, extra_cells):
    return pd.DataFrame(
        {
            name: rng.choice(
                [*cells, *OTHER_CELLS[name], *extra_cells.get(name, ())], row_count
            ).tolist()
            for name, cells in TRAINING_CELLS.items()
        }
    )


def predict_quietly(model, frame):
    with warnings.catch_warnings(action="ignore", category=PredictionWarning):
        return Predictor(model).predict(frame)


@pytest.mark.parametrize("extra_cells", [AMBIGUOUS_CELLS, OTHER_CONVENTION_CELLS])
def test_rows_score_alike_in_any_subset_and_order(model, score_rows, extra_cells):
    rng = np.random.default_rng(1)
    rows = generate_rows(rng, 120, extra_cells)
    expected = score_rows(model, rows).frame[["prediction", "flags"]]
    assert 0 < expected.prediction.isna().mean() < 0.8
    np.testing.assert_array_equal(predict_quietly(model, rows), expected.prediction)
    for row_count in [1] * 8 + [2, 2, 3, 3, 5, 8, 20, 60]:
        indices = rng.choice(len(rows), row_count, replace=False)
        subset = rows.iloc[indices]
        actual = score_rows(model, subset).frame
        assert actual["flags"].tolist() == expected["flags"][indices].tolist(), subset
        np.testing.assert_array_equal(actual.prediction, expected.prediction[indices])
        np.testing.assert_array_equal(predict_quietly(model, subset), actual.prediction)


@pytest.mark.parametrize("extension", SCORED_FORMATS)
def test_scored_output_scores_again_to_the_same_predictions(model, score_rows, tmp_path, extension):
    scored = score_rows(model, generate_rows(np.random.default_rng(2), 120, AMBIGUOUS_CELLS))
    path = tmp_path / f"scored{extension}"
    save_scored_rows(scored.rows, path)
    rescored_frame = score_file(model, path).frame
    assert rescored_frame["flags_2"].tolist() == scored.frame["flags"].tolist()
    np.testing.assert_array_equal(rescored_frame.prediction_2, scored.frame.prediction)
