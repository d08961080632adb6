from datetime import datetime

import pytest
import xlsxwriter

from regdesk.config.read_options import ReadOptions
from regdesk.readers import read_file, read_preview
from tests.readers.helpers import get_values, read_verbatim_cells, write_ods
from tests.support.assertions import get_notice, raises_user_error

ROWS = [["city", "x", "y"], ["Oslo", 1, 2.5], ["Rome", 3, 4.5], ["Oslo", 5, 7.25]]
EXPECTED_VALUES = {"city": ["Oslo", "Rome", "Oslo"], "x": [1, 3, 5], "y": [2.5, 4.5, 7.25]}


@pytest.fixture
def write_workbook(tmp_path):
    def write_sheets(first_row=0, first_column=0, **sheets):
        path = tmp_path / "book.xlsx"
        with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy hh:mm"}) as workbook:
            for name, rows in sheets.items():
                sheet = workbook.add_worksheet(name)
                for index, row in enumerate(rows):
                    sheet.write_row(first_row + index, first_column, row)
        return path

    return write_sheets


def test_offset_table_skips_title_units_totals_and_note(write_workbook):
    rows = [["Sales"], [], ROWS[0], ["", "kg", "m"], *ROWS[1:3], [], ROWS[3]]
    table = read_file(
        write_workbook(2, 3, Data=[*rows, ["Total", 9, 14.25], [], ["From a survey"]])
    )
    assert get_values(table) == EXPECTED_VALUES
    assert table.line_numbers.tolist() == [7, 8, 10]
    reasons = {row.line_number: row.reason for row in table.skipped_rows if row.reason != "blank"}
    assert reasons == {3: "title", 6: "units", 11: "totals", 13: "note"}
    assert table.description == "sheet “Data”, header on line 5"


def test_data_sheet_is_selected_automatically_or_by_name(write_workbook):
    path = write_workbook(
        Empty=[], About=[["Survey"], ["Year", 2024]], Data=ROWS, Other=[["z"], [1]]
    )
    table = read_file(path)
    assert get_values(table) == EXPECTED_VALUES
    assert get_notice(table.notices, "sheet_selected").details["sheet"] == "Data"
    assert read_preview(path, row_count=1).sheets == ("Empty", "About", "Data", "Other")
    assert get_values(read_file(path, ReadOptions(sheet="other"))) == {"z": [1]}
    with raises_user_error("name_not_found", name="Dta", suggestion="Data"):
        read_file(path, ReadOptions(sheet="Dta"))
    with raises_user_error("empty_table"):
        read_file(path, ReadOptions(sheet="Empty"))


def test_stored_values_and_text_cells_are_combined(write_workbook):
    rows = [
        ["when", "price", "code", "ok", "size"],
        [datetime(2024, 2, 1, 6, 30), 1.234, "007", True, 1],
        ["13/02/2024", "1,5", "012", False, "large"],
        [45335, "#N/A", 345, True, "small"],
    ]
    assert get_values(read_file(write_workbook(Data=rows))) == {
        "when": [datetime(2024, 2, 1, 6, 30), datetime(2024, 2, 13), datetime(2024, 2, 13)],
        "price": [1.234, 1.5, None],
        "code": ["007", "012", "345"],
        "ok": ["True", "False", "True"],
        "size": ["1", "large", "small"],
    }


def test_vertically_merged_xlsx_cell_fills_its_rows(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row("C2", ["region", "y"])
        sheet.merge_range("C3:C4", "North")
        sheet.write_column("D3", [1, 2, 3, 4])
        sheet.write("C6", "South")
    assert get_values(read_file(tmp_path / "book.xlsx")) == {
        "region": ["North", "North", None, "South"],
        "y": [1, 2, 3, 4],
    }


def test_verbatim_frame_preserves_stored_values(write_workbook):
    rows = [["when", "code", "y"], [datetime(2024, 2, 1, 6), "007", 1.5], [], ["", 12, "2,5"]]
    path = write_workbook(1, 2, Data=[["Sales"], [], *rows, ["Total", "", 4]])
    assert read_verbatim_cells(path) == {
        "when": [datetime(2024, 2, 1, 6), ""],
        "code": ["007", 12],
        "y": [1.5, "2,5"],
    }


def test_format_is_detected_by_content(write_workbook):
    path = write_workbook(Data=ROWS)
    assert get_values(read_file(path.rename(path.with_suffix(".csv")))) == EXPECTED_VALUES


def build_cell_xml(value, attributes=""):
    if isinstance(value, str):
        start_tag = f'<table:table-cell {attributes} office:value-type="string">'
        return f"{start_tag}<text:p>{value}</text:p></table:table-cell>"
    return f'<table:table-cell office:value-type="float" office:value="{value}"/>'


def test_vertically_merged_ods_cell_fills_its_rows(tmp_path):
    left_padding = '<table:table-cell table:number-columns-repeated="2"/>'
    lines = [
        build_cell_xml("y") + build_cell_xml("region"),
        build_cell_xml(1) + build_cell_xml("North", 'table:number-rows-spanned="2"'),
        build_cell_xml(2) + "<table:covered-table-cell/>",
        build_cell_xml(3),
    ]
    rows = f'<table:table-row table:number-rows-repeated="3">{left_padding}</table:table-row>'
    rows += "".join(f"<table:table-row>{left_padding}{line}</table:table-row>" for line in lines)
    write_ods(tmp_path / "book.ods", rows)
    table = read_file(tmp_path / "book.ods")
    assert get_values(table) == {"y": [1, 2, 3], "region": ["North", "North", None]}


def test_padded_ods_sheet_is_read(tmp_path):
    # LibreOffice pads a formatted sheet out to its last column and row.
    padding = '<table:table-cell table:number-columns-repeated="16000"/></table:table-row>'
    rows = "".join(f"<table:table-row>{''.join(map(build_cell_xml, row))}{padding}" for row in ROWS)
    rows += f'<table:table-row table:number-rows-repeated="1048000">{padding}'
    write_ods(tmp_path / "book.ods", rows)
    assert get_values(read_file(tmp_path / "book.ods")) == EXPECTED_VALUES
