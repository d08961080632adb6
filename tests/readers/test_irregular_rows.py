"""Headers of several rows, short rows, and rows among the data that are not data."""

import pytest

from tests.readers.helpers import get_values
from tests.support.assertions import get_notice

HEADER = "shop,staff,sales\n"
ROWS = [f"s{index},{10 + index},{100 + 7 * index}.5\n" for index in range(12)]


def list_skip_reasons(table):
    return [row.reason for row in table.skipped_rows if row.reason != "blank"]


@pytest.mark.parametrize("cells", ["suppressed,suppressed", "x,x", "<5,<2.5"])
def test_rows_of_placeholders_do_not_displace_header(read_content, cells):
    table = read_content(HEADER + f"a,{cells}\nb,{cells}\n" + "".join(ROWS))
    assert (list(table.frame), len(table.frame)) == (["shop", "staff", "sales"], 14)


@pytest.mark.parametrize(
    ("header", "expected_names"),
    [
        (",Supply,Per head / ,Terajoules,Gigajoules", ["column1", "Supply", "Per head"]),
        ("shop,staff,sales / ,people,EUR / ,mean,sum", ["shop", "staff", "sales"]),
        ("By,Ann,HQ / Rows,12,all / ,, / shop,day,week", ["shop", "day", "week"]),
        (
            "shop,Pressure, / ,systolic,diastolic",
            ["shop", "systolic", "diastolic"],
        ),
    ],
)
def test_header_of_several_rows_gives_names(read_content, header, expected_names):
    table = read_content(header.replace(" / ", "\n") + "\n" + "".join(ROWS))
    assert (list(table.frame), len(table.frame)) == (expected_names, 12)


def test_three_header_rows_are_joined(read_content):
    header = ",North,,,,South,,,\n,Men,,Women,,Men,,Women,\nage,n,rate,n,rate,n,rate,n,rate\n"
    text = header + "".join(f"a{index}" + f",{index},0.5" * 4 + "\n" for index in range(6))
    table = read_content(text)
    groups = [f"{region} {sex}" for region in ("North", "South") for sex in ("Men", "Women")]
    assert list(table.frame) == ["age", *(f"{g} {name}" for g in groups for name in ("n", "rate"))]
    assert get_values(read_content(text, header_row=table.options.header_row)) == get_values(table)


@pytest.mark.parametrize("padding", ["", ",,"])
def test_section_titles_and_numbered_footnotes_are_skipped(read_content, padding):
    lines = [f"North{padding}\n", *ROWS[:6], f"South{padding}\n", *ROWS[6:]]
    notes = f"1 Figures were revised after the first publication.{padding}\nSource: HQ{padding}\n"
    table = read_content(HEADER + "".join(lines) + notes)
    assert get_values(table) == get_values(read_content(HEADER + "".join(ROWS)))
    assert list_skip_reasons(table) == ["section", "section", "note", "note"]


def test_rows_with_only_a_label_are_data(read_content):
    table = read_content(HEADER + "".join([*ROWS[:3], "new,,\n", *ROWS[3:], "newer,,\n"]))
    assert (len(table.frame), table.skipped_rows) == (14, ())


@pytest.mark.parametrize("total", ["170,1500", "230,1900"])
def test_stale_total_is_skipped(read_content, total):
    table = read_content(HEADER + "".join(ROWS) + f"Total,{total}\n")
    assert (len(table.frame), list_skip_reasons(table)) == (12, ["totals"])


def test_one_sum_marks_an_unlabeled_total_only_below_many_rows(read_content):
    assert len(read_content(HEADER + "".join(ROWS[:3]) + ",33,104.5\n").frame) == 4
    assert list_skip_reasons(read_content(HEADER + "".join(ROWS) + ",186,139\n")) == ["totals"]


def test_largest_company_named_total_is_data(read_content):
    assert len(read_content(HEADER + "".join(ROWS) + "Total,40,300\n").frame) == 13


def test_padding_with_another_separator_is_removed(read_content):
    table = read_content("t;rh;;,,\n42;19,1;;,\n36,8;19,0;;\n;;;,,,\n")
    assert get_values(table) == {"t": [42, 36.8], "rh": [19.1, 19]}


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("short_indices", [[0], [999], range(0, 1000, 3), range(1, 1000)])
def test_omitted_trailing_cells_are_missing(read_content, short_indices):
    rows = [f"a,{index}.5" + ("" if index in short_indices else ",7.5") for index in range(1000)]
    table = read_content("k,x,y\n" + "\n".join(rows) + "\n")
    assert table.frame.index[table.frame["y"].isna()].tolist() == list(short_indices)
    assert table.frame["x"].tolist() == [index + 0.5 for index in range(1000)]
    details = get_notice(table.notices, "short_rows").details
    assert details == {"row_count": len(short_indices), "line_number": short_indices[0] + 2}


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("line", ["", ",", "x,y", "---,---", "# a comment"])
def test_skipped_row_is_found_in_a_late_block_of_numbers(read_content, line):
    table = read_content("x,y\n" + "1.5,2.5\n" * 900 + f"{line}\n" + "1.5,2.5\n" * 9)
    assert (len(table.frame), [row.line_number for row in table.skipped_rows]) == (909, [902])


def test_comma_in_one_line_of_a_single_column_is_text(read_content):
    names = ["ann", "bob", "cat, jr", "dan"]
    assert get_values(read_content("\n".join(["name", *names]))) == {"name": names}
