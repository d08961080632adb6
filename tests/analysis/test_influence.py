"""Cook's distance and collinearity."""

import numpy as np
import pytest

import regdesk
from regdesk.analysis.cooks_distance import CooksDistancePath, compute_cooks_distance
from regdesk.pipeline.model_fit import solve_at_lambda
from tests.support.frames import MIXED_FRAME_INPUTS, fit_frame, make_mixed_frame, make_numeric_frame


def test_cooks_distance_matches_closed_form():
    frame = make_numeric_frame((60, 4))
    design_matrix = np.column_stack([np.ones(60), frame.drop(columns="y")])
    hat_matrix = design_matrix @ np.linalg.pinv(design_matrix)
    residuals, leverage = frame.y - hat_matrix @ frame.y, hat_matrix.diagonal()
    expected = residuals**2 * leverage / (1 - leverage) ** 2 / (5 * (residuals**2).sum() / 55)
    distances = regdesk.fit(frame, "y", lam=0).diagnose().influence
    np.testing.assert_allclose(distances.sort_index(), expected, rtol=1e-6)


@pytest.mark.parametrize("options", [{}, {"log_target": True}, {"solver": "gd", "iterations": 2}])
def test_distance_path_matches_exact_distances_at_a_knot(options):
    result = fit_frame(make_mixed_frame(), "price", features=MIXED_FRAME_INPUTS, **options)
    lam = float(result.validated_path.path_fits.lambdas[-1])
    knot_result = solve_at_lambda(result.validated_path, result.config.replace_fields(lam=lam))
    distances = CooksDistancePath(result).interpolate_distances(lam)
    np.testing.assert_allclose(distances, compute_cooks_distance(knot_result), rtol=1e-6)


@pytest.mark.parametrize("class_count", [0, 2, 3])
@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_outlier_has_largest_cooks_distance(class_count, l1_ratio):
    frame = make_numeric_frame((200, 4), class_count)
    model = "logistic" if class_count else "linear"
    magnitudes = regdesk.fit(frame, "y", model=model).scaled_coefficients.abs()
    input_name = (magnitudes.max(axis=1) if class_count == 3 else magnitudes).idxmax()
    # Row index 16 gets an extreme input, and a target unlike that of the nearest row.
    if frame.y[16] == frame.y[frame[input_name].idxmax()]:
        frame.loc[16, "y"] = frame.y[frame.y != frame.y[16]].iloc[0]
    frame.loc[16, input_name] = frame[input_name].max() + 6 * frame[input_name].std()
    distances = regdesk.fit(frame, "y", model=model, l1_ratio=l1_ratio).diagnose().influence
    assert distances.index[0] == 17


def test_vif_matches_inverse_correlation_matrix():
    frame = make_numeric_frame((200, 4))
    frame["near"] = frame.x1 + 0.2 * frame.x1.std() * np.random.default_rng(0).normal(size=200)
    collinearity = regdesk.fit(frame, "y", degree=2).diagnose().collinearity
    correlation = frame.drop(columns="y").corr()
    expected_vif = np.linalg.inv(correlation).diagonal()
    np.testing.assert_allclose(collinearity.vif[correlation.index], expected_vif)
    assert set(collinearity.index[:2]) == {"x1", "near"}
    assert collinearity.loc["near", "closest"] == "x1"
    assert collinearity.loc["near", "correlation"] == pytest.approx(correlation.x1.near)


def test_vif_is_infinite_for_duplicate_column_but_not_for_category():
    frame = make_mixed_frame().assign(duplicate=lambda frame: 2 * frame["size"])
    result = regdesk.fit(frame, "price", features=[*MIXED_FRAME_INPUTS, "duplicate"])
    vif = result.diagnose().collinearity.vif
    assert vif["size"] == vif["duplicate"] == np.inf
    assert vif["colour"] < 1.1


def test_wide_table_has_correlations_but_no_vif():
    collinearity = regdesk.fit(make_numeric_frame((20, 40)), "y").diagnose().collinearity
    assert collinearity.vif.isna().all()
    assert collinearity.correlation.abs().is_monotonic_decreasing
