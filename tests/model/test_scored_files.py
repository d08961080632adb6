"""Scored rows saved as CSV, Excel workbooks and Parquet."""

import codecs
import csv
from dataclasses import replace
from datetime import date, datetime, time
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from regdesk.config.read_options import ReadOptions
from regdesk.export import scored_csv, scored_excel, sheet_writer
from regdesk.export.csv_escaping import escape_spreadsheet_formula, format_csv_fields
from regdesk.export.scored_formats import SCORED_FORMATS, save_scored_rows
from regdesk.model.batch_scoring import score_file
from regdesk.readers import read_file
from tests.support.assertions import raises_user_error
from tests.support.export_cases import HOSTILE_TEXTS

RAW_CELLS = ["007", "-5", "-1.50", "-1,5", "1e3", "12345678901234567890", "a;b", "_x0041_"]
RAW_CELLS += HOSTILE_TEXTS


@pytest.fixture
def scored(score_rows, doubling_model, monkeypatch):
    monkeypatch.setattr(scored_excel, "CELLS_PER_BLOCK", 8)
    frame = pd.DataFrame({"=note": RAW_CELLS, "x": np.arange(len(RAW_CELLS)) + 0.5})
    return score_rows(doubling_model, frame)


def test_csv_preserves_raw_cells_and_escapes_formulas(scored, tmp_path):
    path = tmp_path / "out.csv"
    save_scored_rows(scored.rows, path)
    with path.open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["'=note", "x", "prediction", "flags"]
    assert [row[0] for row in rows] == ["'=1+1" if cell == "=1+1" else cell for cell in RAW_CELLS]
    assert [float(row[2]) for row in rows] == scored.frame.prediction.tolist()
    assert path.read_bytes().startswith(codecs.BOM_UTF8)


@pytest.mark.parametrize("text", ["-5", "-1,234.50", "-1.5e-3", "+7", "-5%", "-$3", "-5 kg", "-"])
def test_signed_amounts_are_not_escaped(text):
    assert escape_spreadsheet_formula(text) == text
    assert format_csv_fields(pa.array(["1", text]), ";").to_pylist() == ["1", text]


@pytest.mark.parametrize(
    "text", ["=1", " =A1", "-2+3", "-A1", "+SUM(1)", "@x", "\t1", "-1|x!A0", "-1-1"]
)
def test_possible_formulas_are_escaped(text):
    assert escape_spreadsheet_formula(text) == f"'{text}"
    assert (
        format_csv_fields(pa.array(["-1", "", text])[1:], ",")[1].as_py().strip('"') == f"'{text}"
    )


def test_excel_preserves_raw_cells_and_contains_no_formula(scored, tmp_path):
    path = tmp_path / "out.xlsx"
    save_scored_rows(scored.rows, path)
    header, *rows = openpyxl.load_workbook(path).active.iter_rows()
    assert [cell.value for cell in header] == ["=note", "x", "prediction", "flags"]
    assert {cell.data_type for row in [header, *rows] for cell in row} == {"s", "n"}
    assert [row[0].value for row in rows[:7]] == ["007", -5, -1.5, *RAW_CELLS[3:7]]
    assert rows[2][0].number_format == "0.00"
    assert [row[2].value for row in rows] == scored.frame.prediction.tolist()
    reloaded = read_file(path, ReadOptions(kinds={"=note": "text"}))
    assert reloaded.frame["=note"].tolist()[6:] == RAW_CELLS[6:]


def test_workbook_cells_keep_their_types(doubling_model, tmp_path):
    workbook, cells = (
        openpyxl.Workbook(),
        [datetime(2024, 1, 31, 9, 30), True, "123", 1.5, time(9, 5), 0.123456789012345],
    )
    for row in (["when", "ok", "id", "x", "at", "sum"], cells, cells):
        workbook.active.append(row)
    workbook.save(tmp_path / "new.xlsx")
    scored = score_file(doubling_model, tmp_path / "new.xlsx")
    for file_name in ("out.xlsx", "out.csv"):
        save_scored_rows(scored.rows, tmp_path / file_name)
    _, row, _ = openpyxl.load_workbook(tmp_path / "out.xlsx").active.values
    assert row[:6] == tuple(cells)
    assert row[6] == pytest.approx(3)
    assert (
        "2024-01-31 09:30:00,True,123,1.5,09:05:00,0.123456789012345,"
        in (tmp_path / "out.csv").read_text()
    )


def test_rows_over_the_excel_limit_are_refused(scored, tmp_path, monkeypatch):
    monkeypatch.setattr(sheet_writer, "MAX_EXCEL_ROW_COUNT", 5)
    with raises_user_error("excel_limit_exceeded", max_count=5):
        save_scored_rows(scored.rows, tmp_path / "out.xlsx")


@pytest.mark.parametrize(
    ("text", "expected_lines"),
    [
        ("id; x ;id\n007;1,25;a b\n", ["id; x ;id;prediction;flags", "007;1,25;a b;2,5;"]),
        ("id\tx\na\t1.250\n", ["id\tx\tprediction\tflags", "a\t1.250\t2.5\t"]),
        ('id|x\n"a|b"|1.25\n', ["id|x|prediction|flags", '"a|b"|1.25|2.5|']),
        ("x\n1,25\n2,25\n", ["x;prediction;flags", "1,25;2,5;", "2,25;4,5;"]),
    ],
)
def test_csv_keeps_separator_decimal_mark_and_header(
    score_rows, doubling_model, tmp_path, text, expected_lines
):
    rows = score_rows(doubling_model, text).rows
    batches = [[*cells, pc.round(values, 6), flags] for *cells, values, flags in rows.batches]
    save_scored_rows(replace(rows, batches=batches), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes().decode().splitlines() == expected_lines


def test_byte_order_mark_is_inserted_for_late_non_ascii_text(
    score_rows, doubling_model, tmp_path, monkeypatch
):
    monkeypatch.setattr(scored_csv, "SHIFT_BLOCK_BYTES", 7)
    batches = [[pa.array([name])] * 4 for name in ("a", "é", "b")]
    rows = replace(score_rows(doubling_model, "id,x\na,1\n").rows, batches=batches)
    save_scored_rows(rows, tmp_path / "out.csv")
    expected = "\ufeffid,x,prediction,flags\r\na,a,a,a\r\né,é,é,é\r\nb,b,b,b\r\n"
    assert (tmp_path / "out.csv").read_bytes().decode() == expected


def test_parquet_columns_keep_their_types_and_digits(doubling_model, tmp_path):
    table = pa.table(
        {
            "id": [2**60 + 1, None],
            "day": [date(2024, 1, 31), None],
            "amount": [Decimal("1.10"), Decimal("12345678901234567.89")],
            "tags": [["a"], []],
            "x": pa.array([1, 2], pa.int8()),
        }
    )
    pq.write_table(table, tmp_path / "new.parquet")
    scored = score_file(doubling_model, tmp_path / "new.parquet")
    for extension in SCORED_FORMATS:
        save_scored_rows(scored.rows, tmp_path / f"out{extension}")
    output_table = pq.read_table(tmp_path / "out.parquet")
    assert output_table.select(table.column_names).equals(pq.read_table(tmp_path / "new.parquet"))
    assert output_table["prediction"].to_pylist() == pytest.approx([2, 4])
    assert f"{2**60 + 1},2024-01-31,1.10," in (tmp_path / "out.csv").read_text()
    _, first_row, second_row = openpyxl.load_workbook(tmp_path / "out.xlsx").active.values
    assert first_row[:3] == (str(2**60 + 1), datetime(2024, 1, 31), 1.1)
    assert second_row[2] == "12345678901234567.89"


@pytest.mark.parametrize("name", ["new.dta", "new.feather", "new.csv.gz"])
def test_other_formats_are_scored(train_model, tmp_path, name):
    model = train_model(["c,x,y", *(f"{'ab'[x % 2]},{x},{2 * x + x % 2}" for x in range(20))])
    frame, path = pd.DataFrame({"c": pd.Categorical(["b", "a"]), "x": [1.5, 2]}), tmp_path / name
    match path.suffix:
        case ".dta":
            frame.to_stata(path, write_index=False)
        case ".feather":
            frame.to_feather(path)
        case _:
            frame.to_csv(path, index=False)
    scored = score_file(model, path)
    for extension in SCORED_FORMATS:
        save_scored_rows(scored.rows, tmp_path / f"out{extension}")
        output_frame = read_file(tmp_path / f"out{extension}").frame
        assert output_frame.c.tolist() == ["b", "a"]
        assert output_frame.prediction.tolist() == pytest.approx([4, 4])


@pytest.mark.parametrize("extension", SCORED_FORMATS)
def test_only_earlier_scored_rows_are_replaced(scored, tmp_path, extension):
    path = tmp_path / f"out{extension}"
    frame = pd.DataFrame({"x": [1], "prediction": [2], "flags": [""], "comment": ["checked"]})
    {".csv": frame.to_csv, ".xlsx": frame.to_excel, ".parquet": frame.to_parquet}[extension](path)
    with raises_user_error("output_exists", path=path):
        save_scored_rows(scored.rows, path)
    save_scored_rows(scored.rows, path, force=True)
    save_scored_rows(scored.rows, path)
    with raises_user_error("output_is_input"):
        save_scored_rows(scored.rows, path, [path], force=True)
