from datetime import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from regdesk.config.read_options import ReadOptions
from regdesk.readers import read_dataframe
from tests.readers.helpers import get_values
from tests.support.assertions import get_notice, raises_user_error


def test_floats_are_shared_and_input_is_not_modified():
    frame = pd.DataFrame(np.arange(6.0).reshape(3, 2), index=[9, 4, 4])
    table = read_dataframe(frame)
    assert np.shares_memory(table.frame["1"].to_numpy(), frame[1].to_numpy())
    assert table.frame.index.tolist() == [0, 1, 2]
    assert (frame.columns.tolist(), frame.index.tolist()) == ([0, 1], [9, 4, 4])


@pytest.mark.parametrize(
    ("column", "column_type", "expected"),
    [
        (pd.Series([1, 2], dtype="uint8"), "number", [1, 2]),
        (pd.Series([1, None], dtype="Int64"), "number", [1, None]),
        (pd.Series([1.5, None], dtype="Float32"), "number", [1.5, None]),
        (pd.Series([0.0, 2], dtype="Sparse[float]"), "number", [0, 2]),
        (pd.Series([True, False]), "category", ["True", "False"]),
        (pd.Series([True, None], dtype="boolean"), "category", ["True", None]),
        (pd.Series([1, "2,5", Decimal("3.5"), pd.NA]), "number", [1, 2.5, 3.5, None]),
        (pd.Series(["$1,200.50", None]), "number", [1200.5, None]),
        (pd.Series(["red", "red ", "RED", None]), "category", ["red", "red", "red", None]),
        (pd.Series([[1], {"a": 2}]), "category", ["[1]", "{'a': 2}"]),
        (pd.Series([None, None]), "number", [None, None]),
        (pd.Categorical([2, 1, None], [3, 2, 1]), "category", ["2", "1", None]),
        (pd.Series(["13/02/2024"]), "date", [datetime(2024, 2, 13)]),
        (pd.Series([datetime(2024, 2, 13).date()]), "date", [datetime(2024, 2, 13)]),
        (pd.date_range("2024-02-13", periods=1, tz="Asia/Tokyo"), "date", [datetime(2024, 2, 13)]),
        (pd.to_timedelta([90, None], unit="s"), "number", [90, None]),
    ],
)
def test_dtypes_map_to_column_types(column, column_type, expected):
    table = read_dataframe(pd.DataFrame({"x": column, "y": 1}))
    assert table.frame.columns.tolist() == ["x", "y"]
    assert (table.get_column_type("x"), get_values(table)["x"]) == (column_type, expected)
    assert table.frame["y"].dtype == np.float64


def test_infinities_and_codes_become_missing():
    frame = pd.DataFrame({"x": [1, np.inf, -200.0], "y": 2.0})
    table = read_dataframe(frame, ReadOptions(missing=("-200",)))
    assert get_values(table)["x"] == [1, None, None]
    assert get_notice(table.notices, "infinite_values").column_names == ("x",)
    assert frame["x"].tolist() == [1, np.inf, -200]


def test_labels_become_unique_strings():
    frame = pd.DataFrame([[1, "a", 3, 4, 5]], columns=["x", "x", 7, ("a", "b"), None])
    table = read_dataframe(frame, ReadOptions(rename={"x_2": "k"}))
    assert get_values(table) == {"x": [1], "k": ["a"], "7": [3], "a b": [4], "column5": [5]}
    assert table.original_names == {"k": "x_2"}


@pytest.mark.parametrize("cells", [[3, 10], [3.0, 10.0], ["3", "10"], ["3.0", 10]])
def test_requested_categories_do_not_depend_on_dtype(cells):
    options = ReadOptions(kinds={"x": "category", "absent": "number"})
    assert get_values(read_dataframe(pd.DataFrame({"x": cells}), options)) == {"x": ["3", "10"]}


def test_every_row_is_preserved():
    frame = pd.DataFrame({"k": ["a", None, "b", "Total"], "y": [1, None, 2, 3]})
    assert len(read_dataframe(frame).frame) == 4
    assert read_dataframe(frame.head(0)).frame.shape == (0, 2)


def test_unparsed_cells_are_reported_by_row():
    table = read_dataframe(pd.DataFrame({"x": ["1", "oops"]}), ReadOptions(kinds={"x": "number"}))
    assert table.unparsed_cells["x"].to_dict() == {1: "oops"}
    assert get_notice(table.notices, "unparsed_cells").details["examples"] == {2: "oops"}


def test_durations_are_reported():
    table = read_dataframe(pd.DataFrame({"wait": pd.to_timedelta([90, 30], unit="s")}))
    (notice,) = table.notices
    assert (notice.code, notice.column_names) == ("durations_as_seconds", ("wait",))


def test_invalid_unicode_is_rejected():
    with raises_user_error("invalid_unicode", text="caf\udce9") as exception_info:
        read_dataframe(pd.DataFrame({"x": ["caf\udce9", "tea"]}, dtype=object))
    assert str(exception_info.value).isascii()  # so that printing it cannot fail
