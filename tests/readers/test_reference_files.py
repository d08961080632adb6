import json

import numpy as np
import pytest

from regdesk.config.read_options import ReadOptions
from regdesk.readers import read_file, read_pasted_text
from tests.readers.helpers import get_values, get_warnings


@pytest.fixture
def read_reference(reference):
    """A function that reads a reference file, and asserts that it parses cleanly."""

    def read_and_check(name, expected_row_count, **options):
        table = read_file(reference / name, ReadOptions(**options))
        assert len(table.frame) == expected_row_count
        assert get_warnings(table) == []
        assert table.unparsed_cells == {}
        return table

    return read_and_check


def test_wine_file_is_read(read_reference):
    wine = read_reference("tables/winequality-red.csv", 1599)
    assert wine.frame["alcohol"].mean() == pytest.approx(10.42298, abs=5e-6)


def test_telco_file_is_read(read_reference):
    telco = read_reference("tables/Telco-Customer-Churn.csv", 7043)
    assert (telco.get_column_type("customerID"), telco.get_column_type("TotalCharges")) == (
        "text",
        "number",
    )
    assert telco.frame["TotalCharges"].isna().sum() == 11


def test_titanic_file_is_read(read_reference):
    titanic = read_reference("tables/titanic.csv", 891)
    assert {titanic.get_column_type(name) for name in ("Name", "Ticket", "Cabin")} == {"text"}
    assert titanic.frame["Age"].isna().sum() == 177


def test_adult_file_is_read(read_reference):
    adult = read_reference("tables/adult.test", 16281).frame
    assert adult["column2"].isna().sum() == 963
    assert adult["column10"].cat.categories.tolist() == ["Female", "Male"]


def test_world_bank_file_is_read(read_reference):
    names = read_reference("tables/API_SP.POP.TOTL_DS2_en_csv_v2.csv", 264).frame.columns.tolist()
    assert names[0] == "Country Name"
    assert names[4:] == [str(year) for year in range(1960, 2017)]


@pytest.mark.parametrize("extension", ["csv", "xlsx"])
def test_air_quality_files_are_read(read_reference, extension):
    air = read_reference(f"tables/AirQualityUCI.{extension}", 9357).frame
    assert air.shape[1] == 15
    assert str(air["Date"][0].date()) == "2004-03-10"
    assert (
        read_reference(f"tables/AirQualityUCI.{extension}", 9357, missing=("-200",))
        .frame["T"]
        .min()
        > -5
    )
    if extension == "csv":  # the workbook holds the values before rounding
        assert air["T"].mean() == pytest.approx(9.778305, abs=5e-7)


def test_gbk_file_is_read(read_reference):
    assert read_reference("tables/moment_gbk.csv", 203).frame.columns[0] == "类别"


def test_xls_file_is_read(read_reference):
    sales = read_reference("tables/catering_sale.xls", 201)
    assert sales.get_column_type("日期") == "date"
    assert sales.frame["销量"].isna().sum() == 1


def test_esl_files_are_read(read_reference):
    assert (read_reference("esl/prostate.data", 97).frame["train"] == "T").sum() == 67
    assert read_reference("esl/SAheart.data", 462).get_column_type("famhist") == "category"


def test_course_files_match_loadtxt(reference):
    paths = sorted(reference.glob("course/*.txt"))
    assert len(paths) == 4
    for path in paths:
        frame = read_file(path).frame
        assert frame.columns[0] == "column1"
        np.testing.assert_array_equal(frame, np.loadtxt(path, delimiter=","))


def test_nist_files_match_loadtxt(reference):
    paths = sorted(reference.glob("nist/*.dat"))
    assert len(paths) == 9
    for path in paths:
        lines = path.read_text().splitlines()[60:]
        np.testing.assert_array_equal(read_pasted_text("\n".join(lines)).frame, np.loadtxt(lines))
        np.testing.assert_array_equal(read_file(path).frame, np.loadtxt(lines))


def test_csv_spectrum_files_match_json(reference):
    paths = sorted(reference.glob("csv-spectrum/*.csv"))
    assert len(paths) == 8
    for path in paths:
        rows = json.loads(path.with_suffix(".json").read_text(encoding="utf-8"))
        table = read_file(path, ReadOptions(kinds=dict.fromkeys(rows[0], "text")))
        assert get_values(table) == {name: [row[name] or None for row in rows] for name in rows[0]}
