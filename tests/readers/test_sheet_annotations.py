"""Hidden rows, number formats and formulas of workbooks, and HTML tables."""

import openpyxl
import pytest
import xlsxwriter

from regdesk.cli.commands import run_command
from regdesk.config.read_options import ReadOptions
from regdesk.readers import read_file
from tests.readers.helpers import get_values, write_hidden_rows_workbook, write_ods
from tests.support.assertions import get_notice, get_notice_codes


def test_hidden_rows_are_counted_and_can_be_skipped(tmp_path, capsys):
    path = write_hidden_rows_workbook(tmp_path / "book.xlsx")
    table = read_file(path)
    notice = get_notice(table.notices, "hidden_rows")
    assert (len(table.frame), notice.details) == (30, {"row_count": 2, "line_number": 3})
    visible_table = read_file(path, ReadOptions(**notice.undo.options))
    assert get_values(visible_table)["x"] == [0, 2, *range(4, 30)]
    assert "hidden_rows" not in get_notice_codes(visible_table.notices)
    assert run_command(["fit", str(path), "--target", "y"]) == 0
    assert "add --skip-hidden-rows" in "".join(capsys.readouterr())


def test_filtered_ods_row_is_hidden(tmp_path):
    cell = '<table:table-cell office:value-type="float" office:value="7"/>'
    attributes = ["", 'table:visibility="filter"', ""]
    rows = "".join(f"<table:table-row {item}>{cell}</table:table-row>" for item in attributes)
    write_ods(tmp_path / "book.ods", rows)
    table = read_file(tmp_path / "book.ods", ReadOptions(skip_hidden_rows=True))
    assert table.line_numbers.tolist() == [1, 3]


def test_zero_padded_format_gives_codes(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as workbook:
        workbook.add_worksheet("About")
        sheet = workbook.add_worksheet()
        sheet.write_row("B2", ["site", "y"])
        sheet.write_column("B3", [501, 90210], workbook.add_format({"num_format": "00000"}))
        sheet.write_column("C3", [1, 2], workbook.add_format({"num_format": "0.00"}))
    assert get_values(read_file(tmp_path / "book.xlsx")) == {
        "site": ["00501", "90210"],
        "y": [1, 2],
    }


@pytest.mark.parametrize(("results", "expected"), [([0, 0], [None, None]), ([0, 6], [0, 6])])
def test_formulas_that_all_store_zero_are_missing(tmp_path, results, expected):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row("B1", ["x", "y"])
        for index, result in enumerate(results):
            sheet.write(index + 1, 1, 3 * index)
            sheet.write_formula(index + 1, 2, f"=2*B{index + 2}", None, result)
    table = read_file(tmp_path / "book.xlsx")
    assert get_values(table) == {"x": [0, 3], "y": expected}
    assert ("uncalculated_formulas" in get_notice_codes(table.notices)) == (None in expected)


def test_formulas_without_values_are_reported(tmp_path):
    workbook = openpyxl.Workbook()
    for row in (["x", "y"], [1, "=2*A2"], [2, 5]):
        workbook.active.append(row)
    workbook.save(tmp_path / "book.xlsx")
    table = read_file(tmp_path / "book.xlsx")
    assert get_values(table)["y"] == [None, 5]
    assert get_notice(table.notices, "uncalculated_formulas").column_names == ("y",)


def test_largest_html_table_is_read(read_content):
    table = read_content(
        "<html><style>td {}</style><table><tr><td>Menu<td><table>"
        "<tr><th colspan=3>Sales<tr><th>region<th>net<br>price<th>y"
        "<tr><td rowspan=2>R&amp;D<td><b>1,200</b>.5<td>1<tr><td>&nbsp;<td>2"
        "</table></table></html>"
    )
    assert get_values(table) == {"region": ["R&D"] * 2, "net price": [1200.5, None], "y": [1, 2]}
