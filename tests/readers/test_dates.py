from datetime import datetime

import pytest

from tests.readers.helpers import build_column_text, get_values, get_warnings
from tests.support.assertions import get_notice

FEBRUARY_DATES = [datetime(2024, 2, 1), datetime(2024, 2, 13)]


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-02-01", "2024-02-13"],
        ["2024/2/1", "2024/2/13"],
        ["01/02/2024", "13/02/2024"],
        ["2/1/2024", "2/13/2024"],
        ["01-02-2024", "13-02-2024"],
        ["1.2.2024", "13.02.2024"],
        ["01.02.24", "13.02.24"],
        ["01/02/24", "13/02/24"],
        ["1 Feb 2024", "13-FEB-24"],
        ["February 1st, 2024", "Tue, 13 Feb 2024"],
        ["1. Februar 2024", "13 février 2024"],
        ["2024年2月1日", "2024年2月13日"],
        ["2024-02-01", "13/02/2024"],
    ],
)
def test_date_formats_are_parsed(read_content, cells):
    table = read_content(build_column_text(cells))
    assert get_values(table)["x"] == FEBRUARY_DATES
    assert get_warnings(table) == []


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("2024-02-13T18:30:05.25Z", datetime(2024, 2, 13, 18, 30, 5, 250000)),
        ("2024-02-13 18:30+01:00", datetime(2024, 2, 13, 18, 30)),
        ("2/13/2024 6:30 PM", datetime(2024, 2, 13, 18, 30)),
        ("2/13/2024 12:05:00 am", datetime(2024, 2, 13, 0, 5)),
        ("13.02.2024 18.30.00", datetime(2024, 2, 13, 18, 30)),
        ("2/13/2024 6 PM", datetime(2024, 2, 13, 18)),
        ("2024-02-13 18:30 EST", datetime(2024, 2, 13, 18, 30)),
        ("Feb-24", datetime(2024, 2, 1)),
        ("2024-02", datetime(2024, 2, 1)),
        ("Feb 2024", datetime(2024, 2, 1)),
    ],
)
def test_times_and_months_are_parsed(read_content, cell, expected):
    assert get_values(read_content(build_column_text([cell])))["x"] == [expected]


def test_assumed_order_warns_and_can_be_overridden(read_content):
    text = build_column_text(["03/02/2024", "05/04/2024"])
    assert get_values(read_content(text))["x"][0] == datetime(2024, 2, 3)
    assert get_warnings(read_content(text))[0].code == "date_order_assumed"
    overridden_table = read_content(text, date_order="mdy")
    assert get_values(overridden_table)["x"][0] == datetime(2024, 3, 2)
    assert get_warnings(overridden_table) == []
    assert (
        get_values(read_content(build_column_text(["24/02/13"]), date_order="ymd"))["x"]
        == FEBRUARY_DATES[1:]
    )


def test_two_digit_years_are_reported(read_content):
    table = read_content(build_column_text(["24/02/01", "24/02/13"]))
    assert get_values(table)["x"] == FEBRUARY_DATES
    assert get_warnings(table)[0].details["interpretation"] == "year first"
    notice = get_notice(read_content(build_column_text(["15/03/65"])).notices, "two_digit_years")
    assert notice.details == {"year": "65", "example": "15/03/65"}


def test_ambiguous_monthly_dates_are_firsts_of_months(read_content):
    assert get_values(read_content(build_column_text(["1/1/2024", "2/1/2024"])))["x"][
        1
    ] == datetime(2024, 2, 1)


def test_another_column_determines_order(read_content):
    table = read_content("start,end\n03/02/2024,03/25/2024\n")
    assert get_values(table)["start"] == [datetime(2024, 3, 2)]
    assert get_warnings(table) == []
    assert table.options.date_order == "mdy"


def test_nonexistent_date_is_unparsed(read_content):
    table = read_content(build_column_text(["2024-02-01", "2023-02-29", "NA", "2024-02-13"]))
    assert get_values(table)["x"] == [FEBRUARY_DATES[0], None, None, FEBRUARY_DATES[1]]
    assert table.unparsed_cells["x"].to_dict() == {1: "2023-02-29"}


@pytest.mark.parametrize("cells", [["45323", "45335"], ["20240201", "20240213"]])
def test_numbers_become_dates_by_column_name_or_option(read_content, cells):
    text = build_column_text(cells)
    assert read_content(text).get_column_type("x") == "number"
    assert get_values(read_content(text, kinds={"x": "date"}))["x"] == FEBRUARY_DATES
    named_table = read_content(text.replace("x", "order_date"))
    assert get_values(named_table)["order_date"] == FEBRUARY_DATES
    assert get_notice(named_table.notices, "numbers_as_dates").column_names == ("order_date",)


@pytest.mark.parametrize("cells", [["18.00.00", "19.00.00"], ["1.2.10", "1.3.11"], ["May", "June"]])
def test_times_versions_and_month_names_are_labels(read_content, cells):
    assert get_values(read_content(build_column_text(cells)))["x"] == cells
