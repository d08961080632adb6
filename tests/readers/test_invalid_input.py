import gzip
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import xlsxwriter

from regdesk.readers import limits, read_file
from tests.readers.helpers import write_ods
from tests.support.assertions import raises_user_error

OLE_HEADER = b"\xd0\xcf\x11\xe0" + bytes(600)


@pytest.mark.parametrize(
    ("content", "code", "details"),
    [
        ("", "empty_table", {}),
        ("\ufeff\n \n", "empty_table", {}),
        ("a,b\n", "no_data_rows", {"line_number": 1}),
        ('a,b\n1,x\n2,"y\n3,z\n', "unclosed_quote", {"line_number": 3}),
        ('a,b\n1,"x\n2,"y"\n3,"z\n4,"w"\n', "unclosed_quote", {"line_number": 2}),
        (np.random.default_rng(0).bytes(5000), "binary_file", {}),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)), "binary_file", {}),
        (
            gzip.compress(gzip.compress(b"a,b\n", mtime=0), mtime=0),
            "unsupported_file_format",
            {"format_name": "gzip archive inside another archive"},
        ),
        (b"%PDF-1.7", "unsupported_file_format", {"format_name": "PDF document"}),
        ("<html><p>1, 2</p></html>", "markup_file", {}),
        ('[{"a": 1, "b": 2}]', "markup_file", {}),
        (b"PK\x03\x04 truncated", "corrupt_workbook", {}),
        (OLE_HEADER, "corrupt_workbook", {}),
        (OLE_HEADER + "EncryptedPackage".encode("utf-16-le"), "encrypted_workbook", {}),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_invalid_content_is_rejected(read_content, content, code, details):
    with raises_user_error(code, **details):
        read_content(content)


@pytest.mark.parametrize(
    ("content", "line_number", "cell_count", "expected_count", "has_header"),
    [
        ("a,b,c\nx,2,3\ny,7,8\nz,5", 4, 2, 3, True),
        ("a,b\n1,2\n3,4,5\n", 3, 3, 2, True),
        ("a,b\n3,4,5\n1,2\n6,7\n", 2, 3, 2, True),
        ("1,2\n3,4,5\n6,7,8\n", 1, 2, 3, False),
        ("a b c\n1 2 3\n4 6\n7 8 9\n", 3, 2, 3, True),
    ],
)
def test_ragged_row_is_rejected(
    read_content, content, line_number, cell_count, expected_count, has_header
):
    with raises_user_error(
        "ragged_row",
        line_number=line_number,
        cell_count=cell_count,
        expected_count=expected_count,
        has_header=has_header,
    ):
        read_content(content)


@pytest.mark.parametrize(
    ("option_name", "value"),
    [
        ("encoding", "klingon"),
        ("encoding", "base64"),
        ("separator", "ab"),
        ("decimal", ";"),
        ("header_row", -1),
        ("date_order", "ydm"),
        ("kinds", {"a": "float"}),
        ("rename", {"a": " "}),
        ("missing", "-200"),
    ],
)
def test_invalid_option_is_rejected(read_content, option_name, value):
    with raises_user_error("invalid_option", option_name=option_name):
        read_content("a,b\n1,x\n2,é\n", **{option_name: value})


@pytest.mark.parametrize(
    ("options", "code", "details"),
    [
        ({"encoding": "ascii"}, "decode_failed", {"line_number": 3, "encoding": "ascii"}),
        ({"header_row": 9}, "empty_header_row", {"line_number": 9}),
        ({"sheet": "Data"}, "sheet_not_applicable", {"sheet": "Data"}),
    ],
)
def test_option_that_conflicts_with_file_is_cited(read_content, options, code, details):
    with raises_user_error(code, **details) as exception_info:
        read_content("a,b\n1,x\n2,é\n", **options)
    assert "--flag" in exception_info.value.format_message(dict.fromkeys(options, "--flag"))


def test_invalid_path_is_rejected(tmp_path):
    with raises_user_error("file_not_found", path=tmp_path / "absent.csv"):
        read_file(tmp_path / "absent.csv")
    with raises_user_error("path_is_directory", path=tmp_path):
        read_file(tmp_path)
    long_path = tmp_path / ("x" * 300)
    with raises_user_error("read_failed", path=long_path) as exception_info:
        read_file(long_path)
    assert "xxx" in str(exception_info.value)


def test_locked_file_is_rejected(write_file, monkeypatch):
    def raise_permission_error(*_):
        raise PermissionError

    path = write_file("")
    with monkeypatch.context() as patch, raises_user_error("file_locked", path=path):
        patch.setattr(Path, "open", raise_permission_error)
        read_file(path)


def write_oversized_file(path):
    with path.open("wb") as file:
        file.truncate(limits.MAX_FILE_BYTES + 1)


def write_too_many_rows(path):
    with path.open("wb") as file:
        file.write(b"a,b\n" + b"1,2\n" * 100_000)
        file.truncate(200_000_000)


def write_too_many_columns(path):
    path.write_text(("1," * 100_000 + "1\n") * 3)


def write_oversized_line(path):
    path.write_text("x" * 20_000_000)


def write_oversized_archive(path):
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive,
        archive.open("xl/sharedStrings.xml", "w") as entry,
    ):
        entry.write(b"<sst/>")
    content = bytearray(path.read_bytes())
    size_offset = content.index(b"PK\x01\x02") + 24  # the uncompressed size in the directory
    content[size_offset : size_offset + 4] = (3_000_000_000).to_bytes(4, "little")
    path.write_bytes(content)


def write_oversized_xlsx_sheet(path):
    with xlsxwriter.Workbook(path) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write("A1", 1)
        sheet.write("XFD1048576", 2)


def write_oversized_ods_sheet(path):
    write_ods(
        path,
        '<table:table-row table:number-rows-repeated="90000"><table:table-cell '
        'office:value-type="float" office:value="1" table:number-columns-repeated="1000"/>'
        "</table:table-row>",
    )


MEMORY_LIMITED_SCRIPT = """
import json, os, resource, sys
os.environ["OPENBLAS_NUM_THREADS"] = "1"
resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
from regdesk.common.errors import UserError
from regdesk.readers import read_file
for path in sys.argv[1:]:
    try:
        read_file(path)
    except UserError as error:
        print(json.dumps({"code": error.code, **error.details}, default=str))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="requires sparse files and RLIMIT_AS")
def test_oversized_input_is_rejected_within_memory_limit(tmp_path):
    expected_errors = {
        write_oversized_file: {"code": "file_too_large", "limit": 4_000_000_000},
        write_too_many_rows: {"code": "table_too_large", "dimension": "rows", "limit": 20_000_000},
        write_too_many_columns: {
            "code": "table_too_large",
            "dimension": "columns",
            "limit": 20_000,
        },
        write_oversized_line: {"code": "line_too_long"},
        write_oversized_archive: {"code": "workbook_too_large", "size_bytes": 3_000_000_000},
        write_oversized_xlsx_sheet: {"code": "sheet_too_large", "last_column": "XFD"},
        write_oversized_ods_sheet: {
            "code": "sheet_too_large",
            "last_column": "1,000",
            "last_row": 90_000,
        },
    }
    paths = [tmp_path / writer.__name__ for writer in expected_errors]
    for writer, path in zip(expected_errors, paths, strict=True):
        writer(path)
    command = [sys.executable, "-c", MEMORY_LIMITED_SCRIPT, *paths]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    for line, expected in zip(output.splitlines(), expected_errors.values(), strict=True):
        assert json.loads(line).items() >= expected.items()
