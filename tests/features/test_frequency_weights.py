"""Counts act as repeated rows; survey weights and exposures do not."""

import numpy as np
import pandas as pd
import pytest

import regdesk
from regdesk.pipeline.fit_status import collect_notices
from tests.support.assertions import get_notice_codes, raises_user_error
from tests.support.datasets import load_dataset
from tests.support.frames import fit_frame


@pytest.mark.parametrize("weight_name", ["Freq", "n"])
@pytest.mark.parametrize(
    ("name", "target"), [("datasets::UCBAdmissions", "Admit"), ("MASS::housing", "Sat")]
)
def test_counts_equal_expanded_rows(name, target, weight_name):
    frame = load_dataset(name).rename(columns={"Freq": weight_name})
    expanded = frame.loc[frame.index.repeat(frame[weight_name])].drop(columns=weight_name)
    weighted, expected = (
        regdesk.fit(frame, target, weights=weight_name),
        regdesk.fit(expanded, target),
    )
    pd.testing.assert_frame_equal(weighted.scores, expected.scores)
    pd.testing.assert_frame_equal(
        weighted.at(0).standard_errors(), expected.at(0).standard_errors()
    )
    assert weighted.scores.validation["AUC"] > 0.6


def test_large_counts_have_standard_errors_of_their_total():
    frame = load_dataset("datasets::UCBAdmissions")
    small = regdesk.fit(frame, "Admit", weights="Freq", lam=0)
    large = regdesk.fit(frame.assign(Freq=frame.Freq * 10_000), "Admit", weights="Freq", lam=0)
    np.testing.assert_allclose(large.coefficients, small.coefficients, atol=1e-6)
    np.testing.assert_allclose(large.standard_errors().se, small.standard_errors().se / 100, 1e-5)
    assert large.scores.validation["AUC"] == pytest.approx(0.73, abs=0.01)


@pytest.mark.parametrize("weight_name", ["Holders", "n", "count"])
def test_exposure_is_not_a_count(weight_name):
    frame = load_dataset("MASS::Insurance")
    frame = frame.assign(rate=frame.pop("Claims") / frame.Holders)
    frame = frame.rename(columns={"Holders": weight_name})
    result = fit_frame(frame, "rate", weights=weight_name)
    assert "importance_weights" in get_notice_codes(collect_notices(result))
    assert len(result.design.training_row_indices) == 64


def test_integer_survey_weights_are_not_counts():
    generator = np.random.default_rng(0)
    frame = pd.DataFrame(generator.choice(list("abc"), (300, 3)), columns=["u", "v", "y"])
    result = fit_frame(frame.assign(w=generator.integers(100, 900, 300)), weights="w")
    assert len(result.design.training_row_indices) == 300


def test_weight_type_overrides_detection():
    frame = load_dataset("datasets::UCBAdmissions")
    result = fit_frame(frame, "Admit", weights="Freq", weight_type="importance")
    assert len(result.design.training_row_indices) == 24
    with raises_user_error("fractional_frequency", row_number=2):
        fit_frame(
            frame.assign(Freq=frame.Freq / 2), "Admit", weights="Freq", weight_type="frequency"
        )
