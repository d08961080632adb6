"""Missing-value codes and entry errors are treated as missing; real tails are not."""

import numpy as np
import pandas as pd
import pytest

import regdesk
from regdesk.pipeline.fit_status import collect_notices
from tests.support.assertions import get_notice, get_notice_codes
from tests.support.datasets import load_dataset
from tests.support.frames import fit_frame

EXTREME_CODES = {"missing_code_detected", "entry_error_detected"}


def make_linear_frame(row_count=200):
    generator = np.random.default_rng(0)
    humidity = generator.uniform(20, 70, row_count).round(1)
    return pd.DataFrame(
        {"humidity": humidity, "y": 2 * humidity + generator.normal(0, 5, row_count)}
    )


@pytest.mark.parametrize(
    ("column_name", "value"),
    [("horsepower", 9999), ("year", 1970), ("weight", 350_400), ("mpg", 1800)],
)
def test_entry_error_does_not_affect_other_rows(column_name, value):
    clean = load_dataset("ISLR::Auto").drop(columns="name")
    corrupted = clean.copy()
    corrupted.loc[16, column_name] = value

    def compute_rmse(frame):
        rows = regdesk.fit(frame, "mpg").diagnose().rows.drop(17, errors="ignore")
        return np.sqrt(((rows.actual - rows.predicted) ** 2).mean())

    assert compute_rmse(corrupted) == pytest.approx(compute_rmse(clean), rel=0.05)
    notices = collect_notices(fit_frame(corrupted, "mpg"))
    (notice,) = (notice for notice in notices if notice.code in EXTREME_CODES)
    assert (notice.column_names, list(notice.row_indices)) == ((column_name,), [16])


@pytest.mark.parametrize("column_name", ["humidity", "y"])
@pytest.mark.parametrize("codes", [[-999], [-200], [9999], [-9], [998, 999]])
def test_missing_code_gives_the_fit_of_empty_cells(column_name, codes):
    coded, empty = make_linear_frame(), make_linear_frame()
    coded.loc[::10, column_name] = np.resize(codes, 20)
    empty.loc[::10, column_name] = np.nan
    pd.testing.assert_frame_equal(regdesk.fit(coded, "y").scores, regdesk.fit(empty, "y").scores)
    notice = get_notice(collect_notices(fit_frame(coded)), "missing_code_detected")
    assert notice.details["values"] == tuple(codes)


def test_undo_option_keeps_values_as_typed():
    frame = make_linear_frame()
    frame.loc[::10, "humidity"] = -999
    undo = get_notice(collect_notices(fit_frame(frame)), "missing_code_detected").undo
    result = regdesk.fit(frame, "y", lam=0, **undo.options)
    assert result.coefficients["humidity"] == pytest.approx(
        np.polyfit(frame.humidity, frame.y, 1)[0]
    )


def test_saved_model_treats_code_as_missing_in_its_column_only(tmp_path):
    frame = make_linear_frame().assign(balance=np.linspace(-2000, 2000, 200))
    frame.loc[::10, "humidity"] = -999
    regdesk.fit(frame, "y").save(tmp_path / "model.json")
    rows = pd.DataFrame({"humidity": [-999, np.nan, 50, 50], "balance": [0, 0, -999, np.nan]})
    predictions = regdesk.load_model(tmp_path / "model.json").predict(rows)
    assert predictions[0] == predictions[1]
    assert predictions[2] != predictions[3]


@pytest.mark.parametrize(
    "draw_values",
    [
        lambda generator, size: generator.lognormal(10, 2, size).round(),
        lambda generator, size: generator.pareto(1.0, size),
        lambda generator, size: generator.standard_t(2, size),
        lambda generator, size: generator.lognormal(5, 2, size) * (generator.random(size) < 0.05),
        lambda generator, size: generator.choice([92.0, 95.0, 99.0], size),
        lambda generator, size: generator.integers(0, 100, size) * 1.0,
    ],
    ids=["incomes", "pareto", "student", "mostly zero", "two-digit years", "percentages"],
)
@pytest.mark.parametrize("row_count", [40, 2000])
def test_heavy_tails_are_not_flagged(draw_values, row_count):
    generator = np.random.default_rng(0)
    frame = pd.DataFrame({f"x{index}": draw_values(generator, row_count) for index in range(50)})
    result = fit_frame(frame.assign(y=generator.normal(size=row_count)), lambdas=[1])
    assert not EXTREME_CODES & get_notice_codes(collect_notices(result))


def test_lot_sizes_are_not_flagged():
    frame = load_dataset("modeldata::ames").select_dtypes("number")
    assert not EXTREME_CODES & get_notice_codes(collect_notices(fit_frame(frame, "Sale_Price")))
