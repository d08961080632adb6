"""What-if predictions and contributions."""

import numpy as np
import pytest

import regdesk
from tests.support.assertions import raises_user_error
from tests.support.frames import MIXED_FRAME_INPUTS, make_mixed_frame

NONLINEAR_OPTIONS = frozendict(
    features=MIXED_FRAME_INPUTS, degree=2, interactions=["size", "colour"], logs=["size"]
)


@pytest.mark.parametrize("target", ["price", "sold", "grade"])
def test_what_if_matches_predict(target):
    frame = make_mixed_frame()
    result = regdesk.fit(frame, target, log_target=target == "price", **NONLINEAR_OPTIONS)
    predict = result.predict if target == "price" else result.predict_proba
    changes = {"size": 500.0, "colour": "blue", "age": None, "day": "2023-03-05"}
    for row_index in (0, int(frame.age.isna().idxmax()), int(frame.colour.isna().idxmax())):
        for values in ({}, changes):
            expected = np.asarray(predict(frame.iloc[[row_index]].assign(**values)))[0]
            np.testing.assert_allclose(result.what_if(values, row_index + 1).prediction, expected)


def test_contributions_sum_to_prediction_and_extrapolation_is_flagged():
    frame = make_mixed_frame()
    prediction, inputs = regdesk.fit(frame, "price", **NONLINEAR_OPTIONS).what_if({"size": 500})
    assert inputs.contribution.sum() == pytest.approx(prediction - frame.price.mean())
    assert inputs.query("outside").index.tolist() == ["size"]
    assert inputs.value["colour"] == "red"


def test_starting_row_with_unseen_level():
    frame = make_mixed_frame()
    frame.loc[0, "colour"] = "mauve"
    result = regdesk.fit(frame, "price", features=MIXED_FRAME_INPUTS, excluded=[1])
    prediction, inputs = result.what_if(row=1)
    assert prediction == pytest.approx(result.predict(frame)[0])
    assert inputs.outside["colour"]


@pytest.mark.parametrize(
    ("values", "row_number", "code", "details"),
    [
        ({"sise": 1}, None, "name_not_found", {"suggestion": "size"}),
        ({"size": "big"}, None, "invalid_input_value", {"column_type": "number", "value": "big"}),
        ({"size": -1}, None, "non_positive_logarithm", {"column_name": "size"}),
        ({"age": 1e200}, None, "term_overflow", {"term_name": "age"}),
        ({"colour": "mauve"}, None, "name_not_found", {"category": "level of “colour”"}),
        ({"day": "soon"}, None, "invalid_input_value", {"column_type": "date", "value": "soon"}),
        ({}, 0, "row_not_found", {"row_number": 0, "row_count": 300}),
    ],
)
def test_invalid_scenario_is_rejected(values, row_number, code, details):
    result = regdesk.fit(make_mixed_frame(), "price", **NONLINEAR_OPTIONS)
    with raises_user_error(code, **details):
        result.what_if(values, row_number)
