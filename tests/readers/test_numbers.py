import numpy as np
import pytest

from tests.readers.helpers import build_column_text, get_values, get_warnings
from tests.support.assertions import get_notice, get_notice_codes


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,5", "-2,25", "3"], [1.5, -2.25, 3]),
        (["1,234.5", "12,345,678", "9"], [1234.5, 12345678, 9]),
        (["1.234,5", "12.345.678", "1.000"], [1234.5, 12345678, 1000]),
        (["1 234,5", "12\xa0345", "1\u202f000"], [1234.5, 12345, 1000]),
        (["1'234.5", "12’345", "7"], [1234.5, 12345, 7]),
        (["12,34,567.5", "1,000"], [1234567.5, 1000]),
        (["$1,200.50", "-$3", "$-4", "($5.00)", "6"], [1200.5, -3, -4, -5, 6]),
        (["1.200,50 €", "3 €", "-4€"], [1200.5, 3, -4]),
        ([" $1,200.00 ", " $-   ", " $(3.00)"], [1200, 0, -3]),
        (["1 year", "2 years", "3 years"], [1, 2, 3]),
        (["CHF 12.50", "CHF 3"], [12.5, 3]),
        (["12.5%", "7 %", "0", "1.1%"], [0.125, 0.07, 0, 0.011]),
        (["12 kg", "13.5kg", "14"], [12, 13.5, 14]),
        (["80 m²", "95 m²"], [80, 95]),
        (["(12)", "12-", "−12", "–12", "+12"], [-12, -12, -12, -12, 12]),
        (["１２３", "４．５", "－６"], [123, 4.5, -6]),
        (["1e3", "2.5E-2", ".5", "5."], [1000, 0.025, 0.5, 5]),
        (["1.0D+01", "2.5d-02", "-3.0D+00"], [10, 0.025, -3]),
        (["1.200.150.100", "1.000.000.000"], [1200150100, 1e9]),
        (["1,5E+03", "2,25"], [1500, 2.25]),
        (["1,286", "0,435"], [1.286, 0.435]),
        (["1.286", "1234.567"], [1.286, 1234.567]),
    ],
)
def test_number_formats_are_parsed(read_content, cells, expected):
    table = read_content(build_column_text(cells), encoding="utf-8")
    assert get_values(table)["x"] == expected
    assert get_warnings(table) == []


@pytest.mark.parametrize(
    "marker",
    [
        "",
        " ",
        "NA",
        "N/A",
        "n/a",
        "null",
        "NULL",
        "NaN",
        "?",
        "-",
        "–",
        ".",
        ":",
        "#N/A",
        "#DIV/0!",
    ],
)
def test_missing_markers_become_missing(read_content, marker):
    table = read_content(build_column_text(["1", marker, "2.5"]))
    assert get_values(table)["x"] == [1, None, 2.5]
    assert table.unparsed_cells == {}


@pytest.mark.parametrize("infinity", ["inf", "-Infinity", "∞", "1e999"])
def test_infinities_become_missing(read_content, infinity):
    table = read_content(build_column_text(["1", infinity, "2"]))
    assert get_values(table)["x"] == [1, None, 2]
    assert get_notice(table.notices, "infinite_values").column_names == ("x",)


def test_custom_missing_codes_become_missing(read_content):
    table = read_content("x;k\n1,5;a\n-200;refused\n-200,0;b\n2;a", missing=("−200", "Refused"))
    assert get_values(table) == {"x": [1.5, None, None, 2], "k": ["a", None, "b", "a"]}


def test_unparsed_cells_become_missing_and_are_reported(read_content):
    table = read_content(build_column_text([*range(20), "approx. 5", "1,5", "2.5", "3.5", "4 lb"]))
    assert get_values(table)["x"][20:] == [None, None, 2.5, 3.5, None]
    assert table.unparsed_cells["x"].to_dict() == {20: "approx. 5", 21: "1,5", 24: "4 lb"}
    assert get_notice(table.notices, "unparsed_cells").details["examples"][22] == "approx. 5"


@pytest.mark.parametrize(
    "cells",
    [
        ["5 kg", "300 g", "2 kg", "40 g"],
        ["$5", "€6", "$7", "€8"],
        ["12B", "14B", "9B"],
        ["<=50K", ">50K"],
        ["<1", "1", "2", ">2"] * 10,
        ["5E0", "3E2", "1E4"],
        ["59:30", "1:02:10"],
        ["12 Main", "14 Main", "9 Oak"],
        ["1234567890123456789", "1234567890123456788"],
        ["50-", "55-", "60-"],
        ["3G", "4G", "5G"],
        ["1D2", "2D1", "3D4"],
        ["192.168.100.101", "192.168.100.102", "10.0.0.1"],
        ["+48 600 700 800", "+48 512 345 678"],
        ["+4915112345678", "+441512345678"],
        ["1st", "2nd", "3rd"],
        ["1-5", "6-10", "11-15"],
        ["10²", "10³"],
        ["0", "1", "2", "3+"] * 10,
    ],
)
def test_non_quantities_and_mixed_units_remain_labels(read_content, cells):
    assert get_values(read_content(build_column_text(cells), encoding="utf-8"))["x"] == cells


def test_bare_number_among_percentages_is_unparsed(read_content):
    assert get_values(read_content(build_column_text(["5%", "6%", "0.07", "8%"])))["x"] == [
        0.05,
        0.06,
        None,
        0.08,
    ]


def test_other_columns_determine_ambiguous_decimal_mark(read_content):
    for text, expected in [("1.234;2,5", 1234), ("1.234;2.5", 1.234), ("1,234;2.5", 1234)]:
        table = read_content(f"x;y\n{text}\n")
        assert get_values(table)["x"] == [expected]
        assert get_warnings(table) == []


def test_columns_may_have_different_decimal_marks(read_content):
    table = read_content("x;y\n1,5;2.5\n1,286;2.125\n")
    assert get_values(table) == {"x": [1.5, 1.286], "y": [2.5, 2.125]}
    assert table.options.decimal is None


@pytest.mark.parametrize(
    ("text", "expected_default", "requested_mark", "expected_override"),
    [
        ('x,y\n"1,234",1\n', 1234, ",", 1.234),
        ("x;y\n1,234;1\n", 1.234, ".", 1234),
        ("x;y\n1.234;1\n", 1.234, ",", 1234),
    ],
)
def test_assumed_decimal_mark_warns_and_can_be_overridden(
    read_content, text, expected_default, requested_mark, expected_override
):
    default_table, overridden_table = read_content(text), read_content(text, decimal=requested_mark)
    assert get_values(default_table)["x"] == [expected_default]
    assert get_warnings(default_table)[0].code == "decimal_mark_assumed"
    assert get_values(overridden_table)["x"] == [expected_override]
    assert get_warnings(overridden_table) == []


@pytest.mark.parametrize(
    ("text", "expected", "expects_warning"),
    [
        ("x\ty\n1.234\t1\n2.345\t2\n", [1.234, 2.345], False),
        ('x,y\n"1,234",1\n850,2\n', [1234, 850], False),
        ("x;y\n1.200;1\n850;2\n", [1200, 850], True),
        ("x;y\n1,200;1\n850;2\n", [1200, 850], True),
    ],
)
def test_integer_cells_imply_thousands_separator(read_content, text, expected, expects_warning):
    table = read_content(text)
    assert get_values(table)["x"] == expected
    assert "decimal_mark_assumed" in get_notice_codes(table.notices)
    assert bool(get_warnings(table)) == expects_warning


def test_mostly_empty_column_is_numeric(read_content):
    table = read_content(build_column_text([""] * 950 + [f"{index}.5" for index in range(50)]))
    assert table.get_column_type("x") == "number"
    assert table.frame["x"].count() == 50


def test_frequent_placeholder_word_keeps_column_numeric(read_content):
    assert (
        read_content(build_column_text([*range(30), *["unknown"] * 25])).get_column_type("x")
        == "number"
    )


@pytest.mark.parametrize("decimal_mark", ".,")
@pytest.mark.parametrize("template", ["{!r}", "{:.25g}", "{!r} kg"])
def test_floats_are_exact(read_content, template, decimal_mark):
    rng = np.random.default_rng(0)
    numbers = (rng.normal(size=5000) * 10.0 ** rng.integers(-30, 30, 5000)).tolist()
    cells = [template.format(number).replace(".", decimal_mark) for number in numbers]
    assert get_values(read_content(build_column_text(cells)))["x"] == numbers


def test_grouped_floats_are_exact(read_content):
    numbers = np.random.default_rng(0).normal(0, 1e6, 5000).tolist()
    cells = [f"{number:,}".translate(str.maketrans(".,", ",.")) for number in numbers]
    assert get_values(read_content(build_column_text(cells)))["x"] == numbers
