"""The contract of `Family`, and the summed likelihood, against finite differences."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from regdesk.core.class_pair_hessians import assemble_hessian
from regdesk.core.families.classification import LogisticFamily, MultinomialFamily
from regdesk.core.families.linear import LinearFamily, LogTargetFamily
from regdesk.core.families.log_link import (
    GammaFamily,
    NegativeBinomialFamily,
    PoissonFamily,
    TweedieFamily,
)
from regdesk.core.families.quantile import QuantileFamily
from regdesk.core.likelihood import SplitLikelihood
from tests.support.problems import assert_close, build_problem, sample_arrays, sample_weights

FAMILIES = [
    LinearFamily(),
    LogTargetFamily(),
    LogisticFamily(),
    MultinomialFamily(4),
    PoissonFamily(),
    GammaFamily(),
    TweedieFamily(1.5),
    TweedieFamily(1.2),
    NegativeBinomialFamily(0.7),
    QuantileFamily(0.8, 2.0, 0.5),
]


def sample_target(family, row_count, rng):
    return move_into_domain(
        family, rng.integers(2 if family.task == "binary" else 4, size=row_count)
    )


def move_into_domain(family, target):
    domain = family.target_domain
    return np.where(domain.contains_values(target) if domain else True, target, 0.5)


def compute_central_differences(function, point, step=1e-5):
    """Differentiate by each entry of the last axis of `point`, along a new last axis."""
    differences = [
        (function(point + delta) - function(point - delta)) / (2 * step)
        for delta in np.eye(point.shape[-1]) * step
    ]
    return np.stack(differences, axis=-1)


@pytest.mark.parametrize("family", FAMILIES, ids=repr)
@given(st.integers(0, 10_000))
def test_derivatives_match_finite_differences(family, seed):
    rng = np.random.default_rng(seed)
    z, y = rng.normal(size=(9, family.output_count)) * 3, sample_target(family, 9, rng)
    gradient = compute_central_differences(lambda z: family.compute_pointwise_loss(z.T, y).loss, z)
    curvature = compute_central_differences(
        lambda z: family.compute_pointwise_loss(z.T, y).residual, z
    )
    assert_close(family.compute_pointwise_loss(z.T, y).residual.T, gradient)
    assert_close(family.compute_curvature(z.T, y), curvature.transpose(0, 2, 1))


@pytest.mark.parametrize("family", FAMILIES, ids=repr)
def test_loss_is_batched_non_negative_and_convex_within_curvature_bound(family):
    rng = np.random.default_rng(0)
    z, y = rng.normal(size=(2, 3, family.output_count, 50)) * 3, sample_target(family, 50, rng)
    original = z.copy()
    loss, residual = family.compute_pointwise_loss(z, y)
    eigenvalues = np.linalg.eigvalsh(np.moveaxis(family.compute_curvature(z, y), -1, 0))
    assert loss.shape == family.compute_row_errors(z, y).shape == (2, 3, 50)
    assert_close(residual[1, 2], family.compute_pointwise_loss(z[1, 2], y).residual, 1e-14)
    assert loss.min() >= 0
    assert -1e-15 <= eigenvalues.min() <= eigenvalues.max() <= family.max_curvature
    assert np.array_equal(z, original)


@pytest.mark.parametrize("family", FAMILIES, ids=repr)
def test_extreme_linear_predictor_gives_finite_values(family):
    z, y = np.zeros((family.output_count, 4)), move_into_domain(family, np.array([0, 0, 1, 1]))
    z[-1] = 1e4, -1e4, 1e4, -1e4
    results = *family.compute_pointwise_loss(z, y), family.compute_curvature(z, y)
    assert all(np.isfinite(values).all() for values in (*results, family.compute_row_errors(z, y)))


@pytest.mark.parametrize("family", [LogisticFamily(), MultinomialFamily(3)], ids=repr)
def test_log_loss_is_accurate_at_extreme_log_odds(family):
    z, y = np.zeros((family.output_count, 2)), np.full(2, max(1.0, family.output_count - 1))
    z[-1] = 1e4, -1e4
    assert family.compute_row_errors(z, y) == pytest.approx([0, 1e4], rel=1e-3)
    assert family.compute_pointwise_loss(z, y).residual[-1] == pytest.approx([0, -1])


def test_near_certain_class_keeps_gradient_and_non_negative_curvature():
    family, z, y = MultinomialFamily(3), np.array([[50.0], [0.0], [1.0]]), np.zeros(1)
    other_probabilities = np.exp([-50, -49])
    residual = family.compute_pointwise_loss(z, y).residual[:, 0]
    np.testing.assert_allclose(residual, [-other_probabilities.sum(), *other_probabilities])
    eigenvalues = np.linalg.eigvalsh(family.compute_curvature(z, y)[..., 0])
    assert eigenvalues.min() > -1e-12 * other_probabilities.sum()


@pytest.mark.parametrize("row_count", [90, 5000])
@pytest.mark.parametrize("family", FAMILIES, ids=repr)
def test_summed_likelihood_matches_finite_differences(family, row_count):
    rng, (x, _) = np.random.default_rng(0), sample_arrays((row_count, 3))
    problem = build_problem(
        x / x.std(axis=0),
        sample_target(family, row_count, rng),
        fold_count=2,
        weights=sample_weights(row_count),
        family=family,
        offset=rng.normal(size=row_count) if family.output_count == 1 else None,
    )
    likelihood = SplitLikelihood(problem)
    coefficients = rng.normal(size=(3, family.output_count, 4)) / 3

    def compute_loss(flat):
        return likelihood.compute_loss_gradient(flat.reshape(coefficients.shape)).loss

    def compute_gradient(flat):
        gradient = likelihood.compute_loss_gradient(flat.reshape(coefficients.shape)).gradient
        return gradient.reshape(3, -1)

    flat = coefficients.reshape(3, -1)
    assert_close(compute_gradient(flat), compute_central_differences(compute_loss, flat))
    hessians = [
        assemble_hessian(pair_grams, np.eye(family.output_count))
        for pair_grams in likelihood.compute_class_pair_grams(coefficients, is_shared=False)
    ]
    assert_close(np.array(hessians), compute_central_differences(compute_gradient, flat))
    assert_close(
        np.array(likelihood.compute_class_pair_grams(coefficients, is_shared=True)),
        likelihood.compute_class_pair_grams(coefficients[[-1, -1, -1]], is_shared=False),
    )
