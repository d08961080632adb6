import pytest

from regdesk.table.levels import normalize_level
from tests.readers.helpers import build_column_text, get_values
from tests.support.assertions import get_notice


@pytest.mark.parametrize(
    ("level", "variant"),
    [
        ("Red", "RED"),
        ("New York", " New\xa0 York "),
        ("Zürich", "Zu\u0308rich"),
        ("AB", "ＡＢ"),
        ("yes", "Y"),
        ("True", "TRUE"),
        ("No", "false"),
    ],
)
def test_spellings_merge_into_most_frequent(read_content, level, variant):
    assert normalize_level(level) == normalize_level(variant)
    table = read_content(build_column_text([variant, level, level, "else"]))
    assert get_values(table)["x"] == [level, level, level, "else"]
    assert table.frame["x"].cat.categories.tolist() == sorted([level, "else"])


def test_merged_spellings_are_reported(read_content):
    notice = get_notice(
        read_content(build_column_text(["red", "red", "RED"])).notices, "spellings_merged"
    )
    assert notice.details["level_by_variant"] == {"RED": "red"}


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "12", "345"],
        [*map(str, range(90210, 90215)), "02134"] * 3,
        ["EU", "NA", "AS"],
        ["None", "Mild", "Severe"],
        ["+", "-", "+"],
        ["2009-10", "2010-11", "2011-12"],
        ["true", "false"],
    ],
)
def test_labels_are_preserved(read_content, cells):
    table = read_content(build_column_text(cells))
    assert table.get_column_type("x") == "category"
    assert get_values(table)["x"] == cells


def test_markers_among_labels_are_missing(read_content):
    table = read_content(build_column_text(["red", "NA", "?", "", "#N/A", "blue"]))
    assert get_values(table)["x"] == ["red", None, None, None, None, "blue"]


def test_identifiers_are_text_unless_overridden(read_content):
    text = build_column_text(f"C-{number}" for number in range(50))
    assert read_content(text).get_column_type("x") == "text"
    assert read_content(text, kinds={"x": "category"}).get_column_type("x") == "category"


def test_column_type_option_converts_numeric_labels(read_content):
    def read_labels(cells):
        return get_values(read_content(build_column_text(cells), kinds={"x": "category"}))["x"]

    assert read_labels(["3", "3.0", "2.50", ""]) == ["3", "3", "2.50", None]
    assert read_labels(["12345678901234567891", "1"]) == ["12345678901234567891", "1"]
    assert get_values(read_content(build_column_text(["007", "1"]), kinds={"x": "number"}))[
        "x"
    ] == [7, 1]
