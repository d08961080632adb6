import gzip
import io
import zipfile

import pandas as pd
import pytest

from regdesk.readers import limits
from tests.readers.helpers import get_values
from tests.support.assertions import get_notice, raises_user_error

TEXT = b"a;b\n1,5;2\n3,25;4\n"
VALUES = {"a": [1.5, 3.25], "b": [2, 4]}


def build_zip(members):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


def build_workbook():
    stream = io.BytesIO()
    pd.DataFrame(VALUES).to_excel(stream, index=False)
    return stream.getvalue()


@pytest.mark.parametrize(
    "build_content",
    [
        lambda: gzip.compress(TEXT),
        lambda: gzip.compress(pd.DataFrame(VALUES).to_parquet()),
        lambda: build_zip({"data/a.CSV": TEXT, "__MACOSX/._a.csv": bytes(99), "a.pdf": bytes(99)}),
        lambda: build_zip({"a.xlsx": build_workbook()}),
    ],
)
def test_archive_gives_its_table(read_content, build_content):
    table = read_content(build_content())
    assert get_values(table) == VALUES
    assert not any(notice.is_warning for notice in table.notices)


def test_sheet_selects_among_several_tables(read_content):
    content = build_zip({"codes.csv": b"c,d\n1,2\n", "data.csv": TEXT})
    table = read_content(content)
    assert get_values(table) == VALUES
    assert (table.sheets, table.options.sheet) == (("data.csv", "codes.csv"), "data.csv")
    assert get_notice(table.notices, "archive_member_selected").is_warning
    assert get_values(read_content(content, sheet="codes.csv")) == {"c": [1], "d": [2]}
    with raises_user_error("name_not_found", suggestion="codes.csv"):
        read_content(content, sheet="code.csv")


@pytest.mark.parametrize("compress", [gzip.compress, lambda text: build_zip({"a.csv": text})])
def test_size_limit_applies_to_the_unpacked_file(read_content, monkeypatch, compress):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 2000)
    with raises_user_error("file_too_large", limit=2000):
        read_content(compress(b"a,b\n" + b"1,2\n" * 1000))


def test_invalid_archives_are_rejected(read_content):
    with raises_user_error("corrupt_archive"):
        read_content(gzip.compress(TEXT)[:-9])
    with raises_user_error("no_table_in_archive"):
        read_content(build_zip({"notes.pdf": b"%PDF"}))
