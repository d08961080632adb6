"""Limits, flags, signs, scales, durations, quarters and codes."""

from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from regdesk.config.read_options import ReadOptions
from regdesk.readers import convert_cells, read_dataframe
from tests.readers.helpers import build_column_text, get_values
from tests.support.assertions import get_notice_codes


@pytest.mark.parametrize(
    ("cells", "expected", "code"),
    [
        (["<2", "4.5", "> 25", "≤0.5", ">=7"], [2, 4.5, 25, 0.5, 7], "limits_as_numbers"),
        (["<0,5 mg/l", "1,25 mg/l"], [0.5, 1.25], "limits_as_numbers"),
        (["42.0 p", "36.8 e", "7.5 s", ": c", "9.1"], [42, 36.8, 7.5, None, 9.1], "flags_removed"),
        (["1.5*", "2.5 [p]", "3.5(e)", "4.5†"], [1.5, 2.5, 3.5, 4.5], "flags_removed"),
        (["1,200.50 Cr", "30.00 Dr", "4.00DR"], [1200.5, -30, -4], "debit_credit_signs"),
        (["12.50", "30.00 CR", "4.10"], [12.5, -30, 4.1], "debit_credit_signs"),
        (["1.2M", "850K", "4.35B", "900"], [1.2e6, 85e4, 4.35e9, 900], "scales_applied"),
        (["£5m", "£1.1bn", "-£40k"], [5e6, 1.1e9, -4e4], "scales_applied"),
        (["18:30", "6:05 AM", "12:00 am"], [66_600, 21_900, 0], "durations_as_seconds"),
        (
            ["1:02:03", "-0:00:01.5", "2 days 01:00:00"],
            [3723, -1.5, 176_400],
            "durations_as_seconds",
        ),
        (["1h 30m", "45m", "2h", "PT1M5S"], [5400, 2700, 7200, 65], "durations_as_seconds"),
        (["2:03.5", "1:59.25"], [123.5, 119.25], "durations_as_seconds"),
        (["5 m", "12 m"], [5, 12], "unit_removed"),
        (["5 min", "12 min"], [5, 12], "unit_removed"),
    ],
)
def test_notation_gives_numbers_and_a_notice(read_content, cells, expected, code):
    table = read_content(build_column_text(cells), encoding="utf-8")
    assert get_values(table)["x"] == expected
    assert code in get_notice_codes(table.notices)
    assert table.unparsed_cells == {}
    converted = convert_cells(pa.array(cells), "number", table.options, table.units.get("x", ""))
    np.testing.assert_array_equal(converted.values, table.frame["x"])


@pytest.mark.parametrize(
    "cell",
    ["2023.04.01.", "2023. 4. 1.", "1.4.2023.", "2023 Q2", "2023-Q2", "Q2 2023", "2Q23", "2023M04"],
)
def test_dotted_dates_and_periods_are_dates(read_content, cell):
    assert get_values(read_content(build_column_text([cell])))["x"] == [datetime(2023, 4, 1)]


def test_pence_among_pounds_are_not_flagged_numbers(read_content):
    table = read_content(build_column_text(["£1.20", "£3.10", "50 p", "£2.00"]), encoding="utf-8")
    assert table.unparsed_cells["x"].to_dict() == {2: "50 p"}


@pytest.mark.parametrize("name", ["ZIP", "zip_code", "BillingZip", "Postal code", "PLZ"])
def test_postal_codes_are_labels_unless_overridden(read_content, name):
    text = f"{name},y\n90210,1\n10001,2\n90210,3\n"
    assert get_values(read_content(text))[name] == ["90210", "10001", "90210"]
    assert read_content(text, kinds={name: "number"}).get_column_type(name) == "number"


@pytest.mark.parametrize("name", ["gzip", "zip_population"])
def test_other_names_with_zip_stay_numbers(read_content, name):
    assert read_content(f"{name},y\n90210,1\n10001,2\n").get_column_type(name) == "number"


def test_units_are_recorded():
    frame = pd.DataFrame({"mass": ["70 kg", "8 kg"], "rate": ["5%", "6%"], "count": ["1", "2"]})
    table = read_dataframe(frame, ReadOptions(rename={"mass": "weight"}))
    assert table.units == {"weight": "kg", "rate": "%"}


@pytest.mark.parametrize("column_type", ["number", "date", "category"])
@pytest.mark.parametrize("decimal_mark", [None, ".", ","])
def test_conversion_of_a_cell_does_not_depend_on_other_cells(column_type, decimal_mark):
    cells = ["1.10", "01", "1,234", "2,5", "70 lb", "20%", "", "NA", "x", "<2", "1e3", "inf", " 7"]
    cells += ["03/02/2024", "02/13/2024", "45335", "-9", "１２"]
    options = ReadOptions(decimal=decimal_mark, missing=("-9",))
    together = convert_cells(pa.array(cells), column_type, options)
    for index, cell in enumerate(cells):
        alone = convert_cells(pa.array([cell]), column_type, options)
        assert [str(part[0]) for part in alone] == [str(part[index]) for part in together]


def test_conversion_reports_each_unit_and_keeps_labels_as_typed():
    converted = convert_cells(pa.array(["70 lb", "20%", "3", "x"]), "number", ReadOptions())
    np.testing.assert_array_equal(converted.values, [70, 0.2, 3, np.nan])
    assert converted.units.tolist() == ["lb", "%", "", ""]
    assert converted.unparsed_mask.tolist() == [False, False, False, True]
    labels = convert_cells(pa.array(["1.10", " 01", "NA"]), "category", ReadOptions())
    assert labels.values.tolist() == ["1.10", "01", "NA"]
