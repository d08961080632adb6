import numpy as np
import pytest

import regdesk
from regdesk.config.fit_config import FitConfig
from regdesk.features import default_inputs, terms
from regdesk.features.row_selection import build_modeling_sample
from regdesk.pipeline.fit_pipeline import FitPipeline
from regdesk.readers import read_dataframe
from tests.support.assertions import get_notice, raises_user_error
from tests.support.frames import make_numeric_frame


def make_level_frame(column_name, level_count, rows_per_level):
    frame = make_numeric_frame((level_count * rows_per_level, 2))
    frame[column_name] = [f"c{index % level_count}" for index in range(len(frame))]
    return frame


def build_sample(frame):
    config = FitConfig.parse_options(target="y")
    return build_modeling_sample(read_dataframe(frame), config, config)


@pytest.mark.parametrize(
    ("column_name", "rows_per_level", "is_input"),
    [
        ("postcode", 3, True),
        ("store_id", 6, True),
        ("origin", 6, True),
        ("origin", 3, False),
        ("session_id", 6, False),
    ],
)
def test_many_level_column_is_default_input_unless_identifier(
    column_name, rows_per_level, is_input
):
    sample = build_sample(make_level_frame(column_name, 2100, rows_per_level))
    assert (column_name in sample.input_names) == is_input
    if not is_input:
        assert get_notice(sample.notices, "columns_not_used").details["reason"] == "an identifier"


def test_column_over_level_limit_is_excluded_or_refused(monkeypatch):
    monkeypatch.setattr(terms, "MAX_LEVEL_COUNT", 40)
    monkeypatch.setattr(default_inputs, "MAX_LEVEL_COUNT", 40)
    frame = make_level_frame("store", 41, 4)
    notice = get_notice(build_sample(frame).notices, "columns_not_used")
    assert notice.details["reason"] == "over 40 levels"
    with raises_user_error("too_many_levels", column_name="store", level_count=41, limit=40):
        regdesk.fit(frame, "y", features=["x0", "store"])
    frame["store"] = frame.store.mask(frame.store == "c0")
    assert "store=(missing)" in regdesk.fit(frame, "y").coefficients.index


def test_path_over_memory_limit_is_refused_with_its_cause():
    frame = make_level_frame("store", 12_000, 3)
    frame["y"] = [f"class {index}" for index in np.arange(len(frame)) % 49]
    with raises_user_error("memory_limit_exceeded", column_name="store"):
        regdesk.fit(frame, "y")


def test_memory_error_becomes_user_error(monkeypatch):
    def raise_memory_error(*_):
        raise MemoryError

    monkeypatch.setattr(FitPipeline, "fit_model", raise_memory_error)
    with raises_user_error("out_of_memory"):
        regdesk.fit(make_numeric_frame((30, 2)), "y")
