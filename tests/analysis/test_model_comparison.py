"""Paired comparison of two fits."""

import pytest

import regdesk
from regdesk.analysis.model_comparison import ComparisonModel
from tests.support.assertions import raises_user_error
from tests.support.frames import fit_frame, make_numeric_frame


def test_comparison_detects_only_significant_differences():
    result = regdesk.fit(make_numeric_frame(), "y")
    assert result.compare(result.at(1e6)).finding == "worse"
    assert result.compare(result.at(result.lam * 1.01)).finding == "within noise"


@pytest.mark.parametrize(
    ("target_scale", "options", "code", "details"),
    [
        (1, {"seed": 1}, "different_folds", {}),
        (1, {"target": "x0"}, "different_target", {"column_name": "x0"}),
        (0.5, {}, "different_target_values", {"column_name": "y"}),
    ],
)
def test_incomparable_model_is_rejected(target_scale, options, code, details):
    frame = make_numeric_frame()
    other_frame, other_options = frame.assign(y=frame.y * target_scale), {"target": "y"} | options
    with raises_user_error(code, **details) as exception_info:
        ComparisonModel.from_result(fit_frame(other_frame, **other_options), fit_frame(frame))
    with pytest.raises(regdesk.UserError) as api_exception_info:
        regdesk.fit(frame, "y").compare(regdesk.fit(other_frame, **other_options))
    assert str(exception_info.value) in str(api_exception_info.value)
