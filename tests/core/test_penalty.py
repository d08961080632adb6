"""The penalty's operations, against their definitions."""

import numpy as np
import pytest

from regdesk.core.penalty import Penalty
from tests.support.problems import assert_close

FACTORS = np.array([1.0, 2.5, 0.0, 0.5, np.inf])
IS_USABLE = np.isfinite(FACTORS)
L1_SCALE = 3.0
COEFFICIENTS = np.random.default_rng(0).normal(size=(20, 5)) * 2


@pytest.fixture(params=[0, 0.3, 1])
def penalty(request):
    return Penalty(FACTORS, request.param)


@pytest.fixture
def weights(penalty):
    return penalty.compute_weights(IS_USABLE.astype(float), 1.0, L1_SCALE)


def test_value_matches_formula(penalty):
    units, rho, theta = np.array([1, 2, 3, 4, 5.0]), penalty.l1_ratio, COEFFICIENTS[:, IS_USABLE]
    expected = ((1 - rho) / 2 * theta**2 + rho * L1_SCALE * np.abs(theta)) @ FACTORS[IS_USABLE]
    weights = penalty.compute_weights(0.9 * IS_USABLE, units, L1_SCALE).apply_lambda(7)
    assert_close(weights.compute_value(COEFFICIENTS * units), 7 * 0.9 * expected, 1e-14)


def test_smoothness_depends_on_l1_part(penalty, weights):
    assert penalty.is_smooth == weights.is_smooth == (penalty.l1_ratio == 0)
    assert np.array_equal(weights.nonsmooth_mask, penalty.penalized_mask & (penalty.l1_ratio > 0))


def test_proximal_operator_matches_grid_search(weights):
    step_size, grid = 0.4, np.linspace(-8, 8, 16_001)[:, None, None]
    penalties = weights.l2 * grid**2 / 2 + weights.l1 * np.abs(grid)
    expected = grid.ravel()[((grid - COEFFICIENTS) ** 2 / 2 + step_size * penalties).argmin(axis=0)]
    actual = weights.apply_proximal_operator(COEFFICIENTS, step_size)
    np.testing.assert_allclose(actual, expected, atol=1e-3)


def test_kkt_violation_is_zero_at_minimum(weights):
    minimum = weights.apply_proximal_operator(COEFFICIENTS, 1.0)
    assert np.abs(weights.compute_kkt_violation(minimum, minimum - COEFFICIENTS)).max() < 1e-14


def test_kkt_violation_is_steepest_one_sided_slope(weights):
    point, gradient, step = np.where(COEFFICIENTS > 0.5, 0, COEFFICIENTS), COEFFICIENTS[::-1], 1e-7

    def compute_slopes(direction):
        moved = point[:, None] + direction * step * np.eye(5)
        changes = weights.compute_value(moved) - weights.compute_value(point)[:, None]
        return changes / step + direction * gradient

    expected = np.minimum(compute_slopes(1), 0) - np.minimum(compute_slopes(-1), 0)
    assert_close(weights.compute_kkt_violation(point, gradient), expected, 1e-6)


def test_removing_regularization_fixes_excluded_terms_and_reference_levels():
    penalty = Penalty(FACTORS, 0.5, np.arange(5) == 1).remove_regularization()
    assert penalty.factors.tolist() == [0, np.inf, 0, 0, np.inf]
    assert penalty.is_smooth
