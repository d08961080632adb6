"""The default folds respect entities, duplicates and time order, and are otherwise random."""

import numpy as np
import pandas as pd
import pytest

import regdesk
from regdesk.pipeline.fit_status import collect_notices
from tests.support.assertions import get_notice, get_notice_codes
from tests.support.datasets import load_dataset
from tests.support.frames import fit_frame

TIME_COLUMNS = {
    "date": pd.date_range("2020-01-01", periods=240),
    "year": np.arange(1781, 2021),
    "yyyymm": [200001 + 100 * (index // 12) + index % 12 for index in range(240)],
    "week": np.arange(1, 241),
}


def make_repeated_noise(repeat_count):
    generator = np.random.default_rng(0)
    frame = pd.DataFrame(generator.normal(size=(60, 41)).round(2)).add_prefix("x")
    frame = frame.rename(columns={"x40": "y"}).assign(patient_id=[f"P{n:03}" for n in range(60)])
    return frame.loc[frame.index.repeat(repeat_count)].reset_index(drop=True)


@pytest.mark.parametrize("options", [{}, {"folds": "loo"}, {"select": "forward", "folds": 4}])
@pytest.mark.parametrize("identifier", ["label", "number", "absent"])
def test_repeated_noise_has_no_validated_skill(identifier, options):
    frame = make_repeated_noise(5)
    frame["y"] += np.random.default_rng(1).normal(0, 0.02, len(frame))
    if identifier == "number":
        frame["patient_id"] = frame.patient_id.str[1:].astype(int)
    elif identifier == "absent":
        del frame["patient_id"]
    result = regdesk.fit(frame, "y", **options)
    assert result.scores.validation["R²"] < 0.15
    assert result.verdict.finding == "no signal"
    assert not result.coefficients.index.str.startswith("patient_id").any()


def test_duplicates_share_a_fold_until_undone():
    frame = make_repeated_noise(3).drop(columns="patient_id")
    notice = get_notice(collect_notices(fit_frame(frame)), "grouped_duplicates")
    assert len(notice.row_indices) == 120
    assert regdesk.fit(frame, "y").scores.validation["R²"] < 0.1
    assert regdesk.fit(frame, "y", **notice.undo.options).scores.validation["R²"] > 0.4


def test_known_entity_score_is_reported_beside_grouped_score():
    frame = load_dataset("nlme::Orthodont")
    notice = get_notice(collect_notices(fit_frame(frame, "distance")), "known_entity_score")
    assert notice.details["explained_fraction"] == pytest.approx(0.67, abs=0.05)
    assert regdesk.fit(frame, "distance").scores.validation["R²"] == pytest.approx(0.34, abs=0.05)


def test_entity_named_as_input_keeps_random_folds():
    result = regdesk.fit(load_dataset("nlme::Orthodont"), "distance", features=["age", "Subject"])
    assert result.validation == "10 folds"


def test_row_without_entity_is_kept():
    frame = load_dataset("nlme::Orthodont")
    frame.loc[:2, "Subject"] = None
    assert len(regdesk.fit(frame, "distance").diagnose().rows) == len(frame)


@pytest.mark.parametrize("column_name", ["store", "store_id", "region", "product_code"])
def test_ordinary_category_stays_an_input(column_name):
    generator = np.random.default_rng(0)
    codes = generator.integers(0, 40, 320)
    frame = pd.DataFrame(
        {column_name: [f"S{code:02}" for code in codes], "x": generator.random(320)}
    )
    result = regdesk.fit(frame.assign(y=np.sin(codes) + generator.normal(0, 0.2, 320)), "y")
    assert result.validation == "10 folds"
    assert result.scores.validation["R²"] > 0.85


def test_chance_duplicates_keep_random_folds():
    frame = load_dataset("datasets::Titanic")
    expanded = frame.loc[frame.index.repeat(frame.pop("Freq"))]
    assert regdesk.fit(expanded, "Survived").validation == "10 stratified folds"


@pytest.mark.parametrize("defect", ["duplicate", "missing"])
def test_imperfect_identifier_is_not_an_input(defect):
    frame = pd.DataFrame({"customer_id": np.arange(300.0), "age": np.arange(300) * 7 % 50})
    frame.loc[5, "customer_id"] = 4 if defect == "duplicate" else np.nan
    result = regdesk.fit(frame.assign(churn=frame.index > 150), "churn")
    assert result.coefficients.index.tolist() == ["age"]


@pytest.mark.parametrize("column_name", TIME_COLUMNS)
def test_random_walks_are_validated_in_time_order(column_name):
    for seed in range(5):
        walks = np.random.default_rng(seed).normal(size=(240, 4)).cumsum(axis=0)
        frame = pd.DataFrame(walks, columns=list("abcy"))
        frame[column_name] = TIME_COLUMNS[column_name]
        result = regdesk.fit(frame.sample(frac=1, random_state=0), "y")
        assert result.validation == f"10 folds in order of {column_name}"


def test_seasonal_persistence_is_detected():
    errors = np.random.default_rng(0).normal(size=(20, 12)).cumsum(axis=0).ravel()
    frame = pd.DataFrame({"yyyymm": TIME_COLUMNS["yyyymm"], "y": errors})
    assert get_notice(collect_notices(fit_frame(frame)), "ordered_by_time").details["lag"] == 12


def test_ridership_is_validated_in_time_order():
    result = regdesk.fit(load_dataset("modeldata::Chicago"), "ridership")
    assert result.validation == "10 folds in order of date"


@pytest.mark.parametrize("column_name", TIME_COLUMNS)
def test_trend_with_independent_residuals_keeps_random_folds(column_name):
    for seed in range(10):
        noise, x = np.random.default_rng(seed).normal(size=(2, 240))
        frame = pd.DataFrame({column_name: TIME_COLUMNS[column_name], "x": x})
        result = regdesk.fit(frame.assign(y=0.02 * frame.index + x + noise), "y")
        assert result.validation == "10 folds"


def test_class_confined_to_one_entity_falls_back_with_warning():
    frame = make_repeated_noise(3)[["patient_id", "x0", "x1"]]
    result = fit_frame(frame.assign(y=frame.patient_id == "P007"))
    assert "dependent_rows_ignored" in get_notice_codes(collect_notices(result))
