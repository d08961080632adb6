from itertools import product

import pytest

from tests.readers.helpers import get_values, get_warnings
from tests.readers.layout_variants import EXPECTED_VALUES, HEADER, LAYOUT_VARIANTS, ROWS
from tests.support.assertions import get_notice, raises_user_error


@pytest.mark.parametrize("variant", LAYOUT_VARIANTS)
def test_layout_variant_gives_expected_values(read_content, variant):
    table = read_content(LAYOUT_VARIANTS[variant])
    assert get_values(table) == EXPECTED_VALUES
    assert get_warnings(table) == []


@pytest.mark.parametrize("variant", LAYOUT_VARIANTS)
def test_resolved_options_reproduce_values(read_content, variant):
    resolved_options = read_content(LAYOUT_VARIANTS[variant]).options
    fields = {name: getattr(resolved_options, name) for name in resolved_options.__struct_fields__}
    assert get_values(read_content(LAYOUT_VARIANTS[variant], **fields)) == EXPECTED_VALUES


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a;b / 0,435;2,87 / 1,286;4", {"a": [0.435, 1.286], "b": [2.87, 4]}),
        ("x;y / 1,5;2,5 / 3,5;4,5", {"x": [1.5, 3.5], "y": [2.5, 4.5]}),
        ("A,B,C / 1,4,7, / 2,5,8,", {"A": [1, 2], "B": [4, 5], "C": [7, 8]}),
        ("price / 1,5 / 2,25 / 10,75", {"price": [1.5, 2.25, 10.75]}),
        ("price / 1,5 / 2 / 10,75", {"price": [1.5, 2, 10.75]}),
        ("zone,y / EU,1 / NA,2 / AS,3", {"zone": ["EU", "NA", "AS"], "y": [1, 2, 3]}),
        ("1,2 / 3,4", {"column1": [1, 3], "column2": [2, 4]}),
        ("1 2 / 3 4", {"column1": [1, 3], "column2": [2, 4]}),
        ("7 / 8", {"column1": [7, 8]}),
        ("My data /  / 1,2 / 3,4", {"column1": [1, 3], "column2": [2, 4]}),
        ("a,1 / b,2 / a,3", {"column1": ["a", "b", "a"], "column2": [1, 2, 3]}),
        ("x,x,,x_2 / 1,2,3,4", {"x": [1], "x_3": [2], "column3": [3], "x_2": [4]}),
        (",y / 0,5 / 1,6", {"column1": [0, 1], "y": [5, 6]}),
        ("x,y / r1,1,2 / r2,3,4", {"column1": ["r1", "r2"], "x": [1, 3], "y": [2, 4]}),
        ('"x" "y" / "1" 5 6 / "2" 7 8', {"column1": [1, 2], "x": [5, 7], "y": [6, 8]}),
        ("# x y / 1 2 / 3 4", {"x": [1, 3], "y": [2, 4]}),
        (",A,,B / id,n,m,n / 1,2,3,4", {"id": [1], "A n": [2], "A m": [3], "B n": [4]}),
        ("land,2019,2020 / a,5,6 / b,7,8", {"land": ["a", "b"], "2019": [5, 7], "2020": [6, 8]}),
        ("id,2019,2020 / 1,5,6 / 2,7,8", {"id": [1, 2], "2019": [5, 7], "2020": [6, 8]}),
        (
            "By,Ann, / Rows,2, / ,, / k,2019,2020 / a,5,6 / b,7,8",
            {"k": [*"ab"], "2019": [5, 7], "2020": [6, 8]},
        ),
        ("0,1,2 / 5.5,6,7 / 1,9,2", {"0": [5.5, 1], "1": [6, 9], "2": [7, 2]}),
        ("Author,Ann / Rows,2 /  / k,y / a,1 / b,2 / a,3", {"k": [*"aba"], "y": [1, 2, 3]}),
        ("k,y / a,oops / b,2 / c,3", {"k": [*"abc"], "y": [None, 2, 3]}),
        ("k,x,y / a,, / b,2,3 / c,,", {"k": [*"abc"], "x": [None, 2, None], "y": [None, 3, None]}),
        ("x,y / 1,2 / NA,NA / -,- / 3,4", {"x": [1, None, None, 3], "y": [2, None, None, 4]}),
        ("a,b / red,x / blue,y", {"a": ["red", "blue"], "b": ["x", "y"]}),
        ("x,y,z / 1,,3 / 2,,4", {"x": [1, 2], "y": [None, None], "z": [3, 4]}),
        ("city / New York / Oslo / San Jose", {"city": ["New York", "Oslo", "San Jose"]}),
        ('"a / b","c / d" / 100,20 / 200,35', {"a b": [100, 200], "c d": [20, 35]}),
        ('k,y / "a \\"b\\", c",1 / "d",2 / "e",3', {"k": ['a "b", c', "d", "e"], "y": [1, 2, 3]}),
        ("k,y / #1,2 / #2,3 / #3,", {"k": ["#1", "#2", "#3"], "y": [2, 3, None]}),
        ("k,y / '90s,1 / '80s,2 / it's,3", {"k": ["'90s", "'80s", "it's"], "y": [1, 2, 3]}),
        (
            "k,x,y / a,none yet,none yet / b,2,3 / c,4,5",
            {"k": [*"abc"], "x": [None, 2, 4], "y": [None, 3, 5]},
        ),
        (
            "id  name     x / --- -------- --- / 1   Ann Lee  2.5 / 2   Bob      NULL /  / "
            "(2 rows affected) /  / Completion time: 10:00",
            {"id": [1, 2], "name": ["Ann Lee", "Bob"], "x": [2.5, None]},
        ),
        (
            "k,2023,,2024, / ,n,y,n,y / a,1,2,3,4 / b,5,6,7,9",
            {"k": [*"ab"], "2023 n": [1, 5], "2023 y": [2, 6], "2024 n": [3, 7], "2024 y": [4, 9]},
        ),
        (
            "    city  n     y /     Oslo  1   2.5 / New York 20       /     Rome  3 -7.25",
            {"city": ["Oslo", "New York", "Rome"], "n": [1, 20, 3], "y": [2.5, None, -7.25]},
        ),
        (
            "           mpg cyl / Mazda RX4 21.0   6 / Valiant   18.1     / Fiat 128  32.4   4",
            {
                "column1": ["Mazda RX4", "Valiant", "Fiat 128"],
                "mpg": [21, 18.1, 32.4],
                "cyl": [6, None, 4],
            },
        ),
        (
            'x  y\tcar / 1.5  8\t"a b" / 2.5  4\t"c d"',
            {"x": [1.5, 2.5], "y": [8, 4], "car": ["a b", "c d"]},
        ),
        (
            "old town  y / New York  1 /     Oslo  2",
            {"old town": ["New York", "Oslo"], "y": [1, 2]},
        ),
        ("x  y  z / 1  2  3 / 4  5  6 / 7", {"x": [1, 4, 7], "y": [2, 5, None], "z": [3, 6, None]}),
        ("k,y / a\0\0\0,1 / b\0\0\0,2", {"k": ["a", "b"], "y": [1, 2]}),
        ("k;y / a;CHF 12.– / b;CHF 1’200.50", {"k": ["a", "b"], "y": [12, 1200.5]}),
        ("k;y / a;1.200,- € / b;3.400,-- €", {"k": ["a", "b"], "y": [1200, 3400]}),
        ('a b / x "p q" / y r / x "p q"', {"a": [*"xyx"], "b": ["p q", "r", "p q"]}),
        ("A poll of voters /  / a b / x p / y r / x p", {"a": [*"xyx"], "b": [*"prp"]}),
        ("By: Ann, Bob /  / a,b / x,p / y,r / x,p", {"a": [*"xyx"], "b": [*"prp"]}),
        (
            " arm  ill / drug no a / none    a / drug no a",
            {"arm": ["drug", "none", "drug"], "ill": ["no a", "a", "no a"]},
        ),
        (
            "    class  n / 1st class  1 / 2nd class  2 / 1st class  3",
            {"class": ["1st class", "2nd class", "1st class"], "n": [1, 2, 3]},
        ),
        ("By,Ann / Rows,3 /  / a,b / x,p / y,r / x,p", {"a": [*"xyx"], "b": [*"prp"]}),
        ("mass / 12 kg / 13 kg", {"mass": [12, 13]}),
        ("city      y / New York  1 / Oslo      2", {"city": ["New York", "Oslo"], "y": [1, 2]}),
        (
            'k,y / 5" pipe,1 / "a,b",2 / 6" pipe,3',
            {"k": ['5" pipe', "a,b", '6" pipe'], "y": [1, 2, 3]},
        ),
        ('k, y / "a,b", 1 /  "c,d", 2', {"k": ["a,b", "c,d"], "y": [1, 2]}),
    ],
)
def test_small_layout_gives_expected_values(read_content, text, expected):
    assert get_values(read_content(text.replace(" / ", "\n"))) == expected


@pytest.mark.parametrize("labels", [*product(["x", "007", "7"], repeat=2), ["x"] * 9 + ["007"] * 9])
def test_numeric_labels_do_not_shift_header(read_content, labels):
    labels = [*labels, "007", "7", "7"]
    table = read_content("\n".join(["c,y", *(f"{label},{len(label)}" for label in labels)]))
    assert get_values(table) == {"c": labels, "y": list(map(len, labels))}
    assert get_warnings(table) == []


@pytest.mark.parametrize("title", ["", "Sales by city in 2024\n\n"])
@pytest.mark.parametrize("template", ["{:<10}{:<12}{}", "{:>10}{:>12}{:>8}", "{:<9} {:>11}  {:^7}"])
def test_fixed_width_columns_preserve_empty_cells(read_content, title, template):
    columns = {
        "city": ["Oslo", "New York", None, "Köln", "Rome"],
        "unit price": [1.5, None, 20, 300.25, None],
        "y": [None, 2, 3, 4, None],
    }
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    lines = [template.format(*(cell or "" for cell in row)).rstrip() for row in rows]
    table = read_content(title + "\n".join(lines))
    assert get_values(table) == columns
    assert get_warnings(table) == []


def test_fixed_width_layout_applies_beyond_sample(read_content):
    table = read_content("a  b  c\n" + "1  2  3\n" * 500 + "4     6\n10  20  30\n")
    assert [column[-2:] for column in get_values(table).values()] == [[4, 10], [None, 20], [6, 30]]
    with raises_user_error("ragged_row", line_number=502, cell_count=2):
        read_content("a  b  c\n" + "1  2  3\n" * 500 + "4000000 6\n7  8  9\n")


def test_skipped_rows_are_reported_with_line_numbers(read_content):
    table = read_content("Sales\n\n" + HEADER + ",kg,m\n" + ROWS + "Total,9,14.25\n")
    assert [(row.line_number, row.reason, row.text) for row in table.skipped_rows] == [
        (1, "title", "Sales"),
        (2, "blank", ""),
        (4, "units", "kg | m"),
        (8, "totals", "Total | 9 | 14.25"),
    ]
    assert table.line_numbers.tolist() == [5, 6, 7]
    assert get_notice(table.notices, "rows_skipped").details["lines_by_reason"]["totals"] == [8]
    assert table.description == "UTF-8 text, comma-separated, header on line 3, decimal point"


def test_line_numbers_include_quoted_line_breaks(read_content):
    assert read_content('k,y\n"a\nb",1\n\nc,2\n').line_numbers.tolist() == [2, 5]


def test_total_label_in_numeric_column_is_not_unparsed(read_content):
    table = read_content("id,y\n1,10\n2,20\nTotal,30\n")
    assert get_values(table) == {"id": [1, 2], "y": [10, 20]}
    assert table.unparsed_cells == {}


def test_company_named_total_is_data(read_content):
    table = read_content("firm,y\nBP,10\nShell,20\nTotal,12\n")
    assert get_values(table)["firm"] == ["BP", "Shell", "Total"]
    assert get_warnings(table)[0].code == "total_mismatch"


def test_grade_named_average_is_data(read_content):
    table = read_content("grade,y\nGood,3\nPoor,5\nAverage,4\nGood,1\nAverage,7\nPoor,2\n")
    assert get_values(table)["y"] == [3, 5, 4, 1, 7, 2]
    assert table.notices == ()


@pytest.mark.parametrize(
    ("text", "code", "details"),
    [
        (
            "x,y / 1,2 / 2,4 / 3,5 /  / Region,Count / North,10 / South,12",
            "second_table",
            {"line_number": 6},
        ),
        ("name,pay,age / Ann,$52,000,34 / Bob,$61,500,41", "split_numbers", {"line_number": 1}),
        ("a|b,c,d,e / 1|2,3,4,5 / 4|5,6,7,8", "separator_inside_cells", {"separator": "|"}),
        (
            "old town y / New York 1 /     Oslo 2 / New York 3",
            "ambiguous_column_boundary",
            {"names": ("old", "town")},
        ),
        ("n  x,y / 1  2,3 / 4  5,6", "separator_inside_cells", {"separator": "  "}),
        ("a::b / 1::2 / 3::4", "separator_inside_cells", {"separator": ":"}),
        ("a，b，c / 1，2，3 / 3，4，5", "separator_inside_cells", {"separator": "，"}),
        ("a~b / 1~2 / 3~4", "separator_inside_cells", {"separator": "~"}),
        ("x,y / 1,5,2,5 / 3,5,4,5", "no_header", {"line_number": 2}),
    ],
)
def test_ambiguous_layout_warns(read_content, text, code, details):
    warning = get_warnings(read_content(text.replace(" / ", "\n")))[0]
    assert (warning.code, warning.details) == (code, details)


def test_doubled_separator_is_read_when_requested(read_content):
    assert get_values(read_content("a::b\n1::2\n3::4", separator=":")) == {"a": [1, 3], "b": [2, 4]}


def test_unlabeled_last_row_equal_to_sum_is_data(read_content):
    assert len(read_content("x,y\n1,1\n1,2\n1,3\n3,6\n").frame) == 4


def test_requested_header_row_overrides_detection(read_content):
    assert get_values(read_content("1,2\n3,4\n", header_row=1)) == {"1": [3], "2": [4]}
    assert get_values(read_content("a,b\nc,d\n1,2\n", header_row=2)) == {"c": [1], "d": [2]}
    assert get_values(read_content("a,b\nc,d\n", header_row=0)) == {
        "column1": [*"ac"],
        "column2": [*"bd"],
    }


def test_requested_header_row_may_follow_long_preamble(read_content):
    table = read_content("a line of the preamble\n" * 500 + "x;y\n1;2\n", header_row=501)
    assert get_values(table) == {"x": [1], "y": [2]}


def test_requested_separator_overrides_single_column(read_content):
    assert get_warnings(read_content("price\n1,5\n2,25\n"))[0].code == "single_column_assumed"
    assert read_content("price\n1,5\n2,25\n", separator="comma").frame.shape == (2, 2)


def test_rename_and_column_type_options_apply(read_content):
    table = read_content(
        HEADER + ROWS, rename={"x": "rooms"}, kinds={"x": "category", "absent": "text"}
    )
    assert get_values(table)["rooms"] == ["1", "3", "5"]
    assert table.original_names == {"rooms": "x"}
    notice = get_notice(
        read_content(HEADER + ROWS, rename={"z": "w"}).notices, "rename_not_applied"
    )
    assert notice.details["names"] == ("z",)
    with raises_user_error("duplicate_column_name", column_name="y"):
        read_content(HEADER + ROWS, rename={"x": "y"})
