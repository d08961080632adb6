"""Softmax models whose Hessian is approximated by one block per class."""

import tracemalloc

import numpy as np
import pytest

from regdesk.core.families import base
from regdesk.core.path_fitter import PathFitter, SeparationError
from regdesk.core.penalty import Penalty
from regdesk.core.solvers.class_block_hessian import ClassBlockHessian
from tests.core.optimality import assert_optimal
from tests.support.problems import (
    assert_close,
    build_problem,
    sample_arrays,
    sample_weights,
    standardize_coefficients,
)

CLASS_COUNT = 13


def build_class_problem(shape, class_count=CLASS_COUNT, fold_count=3, **options):
    x, y = sample_arrays(shape, class_count)
    y[::2] = np.arange(len(y[::2])) % class_count  # every fold has every class
    return build_problem(x, y, class_count, fold_count, **options)


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize("shape", [(240, 4), (2100, 3), (78, 80)], ids=str)
def test_path_matches_full_hessian(monkeypatch, shape, l1_ratio):
    problem = build_class_problem(shape, weights=sample_weights(shape[0]))
    penalty = Penalty(np.linspace(0.5, 2, shape[1]), l1_ratio)
    lambdas = np.geomspace(30, 5 if problem.is_wide else 0.3, 3 if problem.is_wide else 8)
    path = PathFitter(problem, penalty).fit_path(lambdas)
    assert_optimal(problem, penalty, path)
    monkeypatch.setattr(base, "MAX_COUPLED_CLASS_COUNT", CLASS_COUNT)
    expected = PathFitter(problem.select_final_split(), penalty).solve_path(lambdas[-1:])
    assert_close(
        standardize_coefficients(problem, path.coefficients[-1, -1]),
        standardize_coefficients(problem, expected.coefficients[0, 0]),
    )


def test_unpenalized_coefficients_sum_to_zero_over_classes():
    problem, penalty = build_class_problem((600, 3)), Penalty(np.array([0.0, 1, 1]), 1)
    path = PathFitter(problem, penalty).fit_path(np.array([5.0, 2.0]))
    assert_optimal(problem, penalty, path)
    assert np.abs(path.coefficients[..., 1].sum(axis=-1)).max() < 1e-9


def test_separated_class_without_penalty_raises():
    x, y = sample_arrays((600, 2), CLASS_COUNT)
    y[::2] = np.arange(300) % CLASS_COUNT
    x[:, 1] = y == 3
    problem = build_problem(x, y, CLASS_COUNT, 2)
    with pytest.raises(SeparationError) as error:
        PathFitter(problem, Penalty(np.zeros(2))).solve_path(np.ones(1))
    assert error.value.term_indices.tolist() == [1]


def test_intercept_only_model_predicts_class_frequencies():
    weights = sample_weights(1500)
    problem = build_class_problem((1500, 2), 100, weights=weights).select_terms(np.arange(0))
    path = PathFitter(problem, Penalty(np.zeros(0))).fit_path(np.ones(1))
    probabilities = problem.family.link.apply_inverse(path.coefficients[0, -1])[:, 0]
    frequencies = np.bincount(problem.training_data.target.astype(int), weights) / weights.sum()
    assert_close(probabilities, frequencies, 1e-12)


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_peak_memory_is_linear_in_classes(l1_ratio):
    def measure_peak_bytes(class_count):
        problem = build_class_problem((1500, 8), class_count)
        tracemalloc.start()
        try:
            fitter = PathFitter(problem, Penalty(np.ones(8), l1_ratio))
            coefficients = fitter.fit_path(np.array([10.0])).coefficients[0, -1]
            fitter.influence.compute_effective_terms(10.0, coefficients, np.arange(1500))
            fitter.influence.compute_cook_displacement(10.0, coefficients, np.arange(1500))
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert measure_peak_bytes(150) < 10 * measure_peak_bytes(15)


def test_diagnostics_approximate_full_hessian(monkeypatch):
    problem, rows = build_class_problem((900, 4)), np.arange(900)
    fitter = PathFitter(problem, Penalty(np.ones(4)))
    arguments = 20.0, fitter.solve_path(np.array([20.0])).coefficients[0, -1], rows
    term_count = fitter.influence.compute_effective_terms(*arguments)
    displacements = fitter.influence.compute_cook_displacement(*arguments)
    monkeypatch.setattr(base, "MAX_COUPLED_CLASS_COUNT", CLASS_COUNT)
    assert term_count == pytest.approx(fitter.influence.compute_effective_terms(*arguments), 0.02)
    assert displacements == pytest.approx(
        fitter.influence.compute_cook_displacement(*arguments), 0.2
    )


def test_block_solve_inverts_its_product():
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(2, 5, 3, 9))
    hessian = ClassBlockHessian(factors @ factors.mT, np.zeros((2, 15), dtype=bool))
    is_active, ridge = rng.random((2, 15)) < 0.8, rng.uniform(1e-6, 1, (2, 15))
    expected = rng.normal(size=(2, 15)) * is_active
    right_side = hessian.multiply_vectors(expected) + ridge * expected
    assert_close(hessian.solve_system(is_active, ridge, right_side, expected), expected, 1e-9)
    assert np.abs(hessian.multiply_vectors(np.tile(rng.normal(size=(2, 3)), 5))).max() < 1e-9
