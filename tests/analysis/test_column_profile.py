"""The column profile, against pandas and the model's predictions."""

import numpy as np
import pandas as pd
import pytest

from regdesk.analysis.column_profile import compute_column_profile
from regdesk.config.fit_config import FitConfig
from regdesk.config.read_options import ReadOptions
from regdesk.plotting.plots.column_profile import ColumnProfilePlot
from regdesk.readers import read_dataframe
from tests.support.frames import MIXED_FRAME_INPUTS, fit_frame, make_mixed_frame

FRAME = make_mixed_frame()


def profile_fit(result, column_name, **options):
    return compute_column_profile(
        result.prepared_table, column_name, result.config, result, **options
    )


@pytest.mark.parametrize(
    ("target", "class_index", "values"),
    [
        ("price", 0, FRAME.price),
        ("sold", 0, FRAME.sold == "yes"),
        ("grade", 2, FRAME.grade == "C"),
    ],
)
def test_level_counts_and_means_match_pandas(target, class_index, values):
    result = fit_frame(FRAME, target, features=MIXED_FRAME_INPUTS)
    profile = profile_fit(result, "colour", class_index=class_index)
    expected = values.groupby(FRAME.colour.fillna("(missing)")).agg(["size", "mean"])
    expected = expected.loc[list(profile.groups.labels)]
    assert profile.row_counts.tolist() == expected["size"].tolist()
    assert profile.missing_count == FRAME.colour.isna().sum()
    np.testing.assert_allclose(profile.target.group_means, expected["mean"])


def test_means_are_weighted_and_exclude_test_rows():
    result = fit_frame(FRAME, "price", features=["member"], weights="size", test_fraction=0.3)
    rows = FRAME.iloc[result.design.training_view.table_row_indices]
    expected = (rows.price * rows["size"]).groupby(rows.member).sum()
    expected /= rows["size"].groupby(rows.member).sum()
    profile = profile_fit(result, "member")
    assert profile.row_counts.sum() == 210
    np.testing.assert_allclose(profile.target.group_means, expected)


@pytest.mark.parametrize(
    ("column_name", "options", "period"),
    [
        ("age", {"bins": {"age": [20, 40]}}, None),
        ("age", {"bins": {"age": 4}}, None),
        ("colour", {"merge_levels": {"colour": {"cold": ["blue", "green"]}}}, None),
        ("day", {"date_parts": {"day": ["weekday"]}}, "weekday"),
    ],
)
def test_unpenalized_effect_of_only_input_equals_group_means(column_name, options, period):
    result = fit_frame(FRAME, "price", features=[column_name], lam=0, **options)
    profile = profile_fit(result, column_name, period=period)
    effect = profile.effect.compute_values(result)
    np.testing.assert_allclose(effect.by_group, profile.target.group_means, rtol=1e-9)
    shrunk = profile.effect.compute_values(result.interpolate_preview(1e5))
    assert np.ptp(shrunk.by_group) < np.ptp(effect.by_group) / 10


def test_curve_of_linear_input_has_its_slope():
    result = fit_frame(FRAME, "price", features=["size", "age"])
    effect = profile_fit(result, "size").effect
    slopes = np.diff(effect.compute_values(result).curve) / np.diff(effect.curve_x)
    np.testing.assert_allclose(slopes, result.slopes[0, 0])


def test_unused_text_lists_its_commonest_values():
    texts = [f"note number {index}" for index in range(500)] + ["same note"] * 3 + [None]
    table = read_dataframe(pd.DataFrame({"x": texts}), ReadOptions(kinds=frozendict(x="text")))
    profile = compute_column_profile(table, "x", FitConfig(target=""))
    counts = dict(zip(profile.groups.labels, profile.row_counts.tolist(), strict=True))
    assert (counts["(301 other values)"], counts["(missing)"], sum(counts.values())) == (
        301,
        1,
        504,
    )
    assert (profile.groups.labels[0], profile.row_counts[0]) == ("same note", 3)


def test_unused_column_and_target_have_no_effect():
    result = fit_frame(FRAME, "price", features=["size"])
    assert profile_fit(result, "age").effect is None
    assert profile_fit(result, "price").target is None


@pytest.mark.parametrize(
    "values",
    [
        [3.0] * 30,
        [1e-300, 2e-300, np.nan] * 10,
        [0.0] * 999 + [1e90],
        [*np.linspace(0, 1, 999), 1e9],
        [1e15 + index for index in range(30)],
        [0.1] * 29 + [np.nan],
        pd.date_range("2020-01-01", periods=50, freq="h"),
    ],
)
def test_histogram_and_groups_count_every_row(values):
    table = read_dataframe(pd.DataFrame({"x": values}))
    profile = compute_column_profile(table, "x", FitConfig(target=""))
    histogram = profile.numeric.histogram
    assert profile.row_counts.sum() == len(values)
    assert histogram.row_counts.sum() == len(values) - profile.missing_count
    assert (np.diff(histogram.edges) > 0).all()
    x_axis = ColumnProfilePlot(profile, None).count_figure.x_axis
    assert x_axis.lower_limit <= histogram.edges[0] < histogram.edges[-1] <= x_axis.upper_limit
