import hashlib
import shlex

import pandas as pd
import pytest

import regdesk
from regdesk.cli.commands import run_command
from regdesk.export.fit_command import format_fit_command
from tests.support.assertions import get_notice, raises_user_error


@pytest.fixture
def write_files(tmp_path):
    def write_texts(*texts):
        paths = [tmp_path / f"part{index}.csv" for index in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text, encoding="utf-8")
        return paths

    return write_texts


@pytest.mark.parametrize(
    "cells_by_file",
    [
        (["1.5", "2"], ["3", "4.25"]),
        (["", ""], ["2024-02-13", "2024-02-14"]),
        (["10", "11"], ["01", "02"]),
        (["1.10", "1.1"], ["beta", "rc"]),
        (["North", "North"], ["north", "South"]),
        (["01/02/2024", "01/03/2024"], ["01/13/2024", "01/14/2024"]),
        (['"1,234"', '"2,500"'], ['"1,5"', '"2,25"']),
    ],
)
def test_files_are_typed_as_one_file(write_files, cells_by_file):
    bodies = ["".join(f"{cell},7\n" for cell in cells) for cells in cells_by_file]
    *paths, whole_path = write_files(*(f"x,y\n{body}" for body in (*bodies, "".join(bodies))))
    expected = regdesk.read_table(whole_path).frame
    pd.testing.assert_frame_equal(regdesk.read_table(paths).frame, expected)


def test_each_file_has_its_own_layout(write_files):
    paths = write_files("x,y\n1.5,a\n2.5,b\n", "Sales in March\n\ny;x\nb;3,5\na;4,5\n")
    table = regdesk.read_table(paths, rename={"y": "shop"})
    assert table.frame.to_dict("list") == {"x": [1.5, 2.5, 3.5, 4.5], "shop": list("abba")}
    assert get_notice(table.notices, "rows_skipped").text.startswith("part1.csv")
    assert table.checksum == hashlib.sha256(b"".join(p.read_bytes() for p in paths)).hexdigest()


def test_unparsed_cells_are_indexed_in_the_whole_table(write_files):
    rows = "x,y\n" + "".join(f"{index},1\n" for index in range(30))
    table = regdesk.read_table(write_files(rows, rows.replace("\n5,", "\noops,")))
    assert table.unparsed_cells["x"].to_dict() == {35: "oops"}
    assert list(get_notice(table.notices, "unparsed_cells").row_indices) == [35]


def test_invalid_file_sets_are_rejected(write_files):
    first, other, empty = write_files("x,y\n1,2\n", "x,z\n1,2\n", "x,y\n")
    with raises_user_error("file_columns_differ", path=other, column_names=["y", "z"]):
        regdesk.read_table([first, other])
    with raises_user_error("repeated_file"):
        regdesk.read_table([first, first])
    with pytest.raises(regdesk.UserError, match=r"^part2\.csv"):
        regdesk.read_table([first, empty])
    with raises_user_error("invalid_option", option_name="path"):
        regdesk.read_table([])


def test_fit_command_names_and_protects_every_file(write_files, tmp_path, monkeypatch, capsys):
    rows = [f"{index % 17},{index % 17 * 2 + index % 3}\n" for index in range(40)]
    paths = write_files("x,y\n" + "".join(rows[:20]), "x,y\n" + "".join(rows[20:]))
    result = regdesk.fit(paths, "y")
    with raises_user_error("output_is_input"):
        result.save(paths[1])
    monkeypatch.chdir(tmp_path)
    assert run_command(shlex.split(format_fit_command(result._result))[1:]) == 0
    assert "40 rows" in capsys.readouterr().out
