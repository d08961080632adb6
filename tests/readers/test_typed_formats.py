import datetime
from decimal import Decimal
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

import regdesk
from regdesk.readers import limits, read_dataframe, read_preview
from tests.support.assertions import get_notice, raises_user_error


def write_arrow_stream(frame, path):
    table = pa.table(frame)
    with pa.ipc.new_stream(path, table.schema) as writer:
        writer.write_table(table)


WRITERS = {
    "parquet": pd.DataFrame.to_parquet,
    "feather": pd.DataFrame.to_feather,
    "arrow stream": write_arrow_stream,
    "sav": pyreadstat.write_sav,
    "zsav": lambda frame, path: pyreadstat.write_sav(frame, path, compress=True),
    "dta": pyreadstat.write_dta,
    "dta 114": lambda frame, path: frame.to_stata(path, version=114, write_index=False),
    "sas7bdat": pyreadstat.write_sas7bdat,
    "xport": pyreadstat.write_xport,
}


@pytest.fixture
def frame():
    generator = np.random.default_rng(0)
    area = generator.integers(40, 200, 60) + 0.5
    return pd.DataFrame(
        {
            "area": np.where(np.arange(60) == 3, np.nan, area),
            "town": generator.choice(["Ely", "Bath", "York"], 60),
            "sold": pd.date_range("2024-01-30", periods=60, unit="us"),
            "price": 3 * area + generator.integers(0, 40, 60),
        }
    )


@pytest.mark.parametrize("format_name", WRITERS)
def test_typed_file_gives_the_table_of_its_frame(frame, tmp_path, format_name):
    path = tmp_path / "houses.bin"
    WRITERS[format_name](frame, path)
    table = regdesk.read_table(path)
    pd.testing.assert_frame_equal(table.frame, read_dataframe(frame).frame)
    assert (table.name, len(table.checksum)) == ("houses", 64)
    assert len(read_preview(path, row_count=5).frame) == 5


@pytest.mark.parametrize("format_name", ["parquet", "feather", "sav", "dta", "sas7bdat"])
def test_truncated_typed_file_is_rejected(frame, tmp_path, format_name):
    path = tmp_path / "houses.bin"
    WRITERS[format_name](frame, path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with raises_user_error("corrupt_table_file"):
        regdesk.read_table(path)


@pytest.mark.parametrize("format_name", WRITERS)
def test_typed_file_over_the_row_limit_is_refused(frame, tmp_path, monkeypatch, format_name):
    monkeypatch.setattr(limits, "MAX_ROW_COUNT", 50)
    WRITERS[format_name](frame, tmp_path / "houses.bin")
    with raises_user_error("table_too_large", dimension="rows"):
        regdesk.read_table(tmp_path / "houses.bin")


def test_text_that_starts_like_a_signature_is_text(read_content):
    assert read_content("PAR1,y\n1,2\n3,4\n").frame.columns.tolist() == ["PAR1", "y"]


def test_unnamed_pandas_index_is_not_a_column(frame, tmp_path):
    frame.iloc[[5, 1, 9]].to_parquet(tmp_path / "houses.parquet")
    assert list(regdesk.read_table(tmp_path / "houses.parquet").frame) == list(frame)


def test_arrow_types_map_to_column_types(tmp_path):
    columns = {
        "amount": [Decimal("1.25"), None, Decimal("-3.50")],
        "count": pa.array([1, None, 3], pa.int8()),
        "day": [datetime.date(2024, 2, 29), None, datetime.date(9999, 12, 31)],
        "flag": [True, None, False],
        "grade": pa.array(["1", "2", "1"]).dictionary_encode(),
        "tags": [["a"], None, ["a", "b"]],
        "empty": pa.nulls(3),
    }
    pq.write_table(pa.table(columns), tmp_path / "types.parquet")
    table = regdesk.read_table(tmp_path / "types.parquet")
    np.testing.assert_array_equal(table.frame["amount"], [1.25, np.nan, -3.5])
    np.testing.assert_array_equal(table.frame["count"], [1, np.nan, 3])
    assert table.frame["day"].dt.day.dropna().tolist() == [29, 31]
    assert table.frame["flag"].isna().tolist() == [False, True, False]
    assert table.frame["grade"].cat.categories.tolist() == ["1", "2"]
    assert table.get_column_type("tags") in ("category", "text")
    assert table.frame["empty"].isna().all()


@pytest.mark.parametrize("convert_frame", [pl.from_pandas, pa.table])
def test_polars_and_arrow_tables_fit_and_predict_like_pandas(frame, convert_frame):
    expected = regdesk.fit(frame, "price")
    result = regdesk.fit(convert_frame(frame), "price")
    pd.testing.assert_series_equal(result.coefficients, expected.coefficients)
    np.testing.assert_array_equal(result.predict(convert_frame(frame)), expected.predict(frame))


def test_lazy_frame_is_rejected(frame):
    with raises_user_error("not_a_dataframe", type_name="LazyFrame"):
        regdesk.fit(pl.from_pandas(frame).lazy(), "price")


@pytest.fixture
def survey_path(tmp_path):
    answers = {
        "sex": [1.0, 2.0, 2.0, 9.0],
        "trust": [0.0, 4.0, 10.0, 99.0],
        "party": [1.0, 7.0, 8.0, 1.0],
    }
    pyreadstat.write_sav(
        pd.DataFrame(answers),
        tmp_path / "survey.sav",
        variable_value_labels={
            "sex": {1: "male", 2: "female", 9: "refused"},
            "trust": {0: "none", 10: "complete"},
            "party": {1: "green", 7: "other", 8: "other"},
        },
        missing_ranges={"sex": [9], "trust": [{"lo": 97, "hi": 99}]},
    )
    return tmp_path / "survey.sav"


def test_spss_labels_and_missing_codes_are_applied(survey_path):
    table = regdesk.read_table(survey_path)
    assert table.frame["sex"].tolist() == ["male", "female", "female", np.nan]
    assert table.frame["party"].tolist() == ["green", "7 other", "8 other", "green"]
    np.testing.assert_array_equal(table.frame["trust"], [0, 4, 10, np.nan])
    assert get_notice(table.notices, "partial_value_labels").column_names == ("trust",)
    assert get_notice(table.notices, "declared_missing_values").column_names == ("sex", "trust")


def test_column_type_selects_codes_or_labels(survey_path):
    table = regdesk.read_table(survey_path, kinds={"sex": "number", "trust": "category"})
    np.testing.assert_array_equal(table.frame["sex"], [1, 2, 2, np.nan])
    assert table.frame["trust"].tolist() == ["none", "4", "complete", np.nan]


def test_stata_labels_and_tagged_missing_values_are_applied(tmp_path):
    pyreadstat.write_dta(
        pd.DataFrame({"sex": pd.Series([1, 2, "a"], dtype=object)}),
        tmp_path / "survey.dta",
        variable_value_labels={"sex": {1: "male", 2: "female", "a": "refused"}},
        missing_user_values={"sex": ["a"]},
    )
    table = regdesk.read_table(tmp_path / "survey.dta")
    assert table.frame["sex"].tolist() == ["male", "female", np.nan]


def test_sas_labels_come_from_the_catalog_beside_the_file(tmp_path, monkeypatch):
    path = tmp_path / "survey.sas7bdat"
    pyreadstat.write_sas7bdat(pd.DataFrame({"sex": [1.0, 2.0]}), path, variable_format={"sex": "S"})
    assert regdesk.read_table(path).frame["sex"].tolist() == [1, 2]
    # pyreadstat cannot write a catalog.
    (tmp_path / "formats.sas7bcat").touch()
    catalog = SimpleNamespace(value_labels={"S": {1.0: "male", 2.0: "female"}})
    monkeypatch.setattr(pyreadstat, "read_sas7bcat", lambda _: (None, catalog))
    assert regdesk.read_table(path).frame["sex"].tolist() == ["male", "female"]
