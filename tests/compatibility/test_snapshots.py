"""The snapshot comparison accepts rounding error and detects other changes."""

import math

import pytest

from tests.compatibility.snapshots import assert_matches_snapshot, create_snapshot


def test_tolerance_is_relative_to_largest_magnitude():
    assert_matches_snapshot([1000.0, 5e-7], [1000.0, 0.0])


@pytest.mark.parametrize(
    ("actual", "expected"),
    [
        pytest.param([1000.0, 2e-6], [1000.0, 0.0], id="array_item"),
        pytest.param(1 + 2e-9, 1.0, id="scalar"),
        pytest.param([math.nan], [1.0], id="nan"),
        pytest.param([1.0], [1.0, 1.0], id="length"),
        pytest.param({"a": 1}, {"b": 1}, id="key"),
        pytest.param([1.0] * 99 + [1.001], [1.0] * 100, id="unsampled_float"),
        pytest.param(["a"] * 99 + ["b"], ["a"] * 100, id="unsampled_label"),
    ],
)
def test_difference_is_detected(actual, expected):
    with pytest.raises(AssertionError, match="differences"):
        assert_matches_snapshot(actual, create_snapshot(expected))
