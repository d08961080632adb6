"""The solvers for many levels agree with the dense solvers, and form no n × n array."""

import tracemalloc
from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from regdesk.core.families.log_link import PoissonFamily
from regdesk.core.matrices.categorical import NO_LEVEL, CategoricalMatrix, EncodedCategory
from regdesk.core.matrices.dense import DenseMatrix
from regdesk.core.matrices.stacked import StackedMatrix
from regdesk.core.path_fitter import PathFitter, SeparationError
from regdesk.core.penalty import Penalty
from regdesk.core.solvers.registry import select_solver_type
from regdesk.core.solvers.sparse_path import SparsePathSolver
from regdesk.core.sparse import category_blocks, layout
from regdesk.core.sparse.hessians import WeightedGram
from regdesk.core.validation.splits import ValidationSplits
from tests.core.optimality import assert_optimal
from tests.support.problems import assert_close, build_problem, sample_arrays, sample_weights

ROW_COUNT = 720
STRUCTURES = "crossed", "nested", "interaction"


@pytest.fixture(autouse=True)
def lower_size_thresholds(monkeypatch):
    """Give tables that a dense solver fits quickly the block structure of large ones."""
    monkeypatch.setattr("regdesk.core.problem.MIN_SPARSE_LEVEL_COUNT", 32)
    monkeypatch.setattr(category_blocks, "MAX_SMALL_HEAD_LEVEL_COUNT", 4)
    monkeypatch.setattr(category_blocks, "MAX_HEAD_LEVEL_COUNT", 10)
    monkeypatch.setattr("regdesk.core.solvers.coordinates.FOLD_TOLERANCE_FACTOR", 1)


def sample_codes(level_count, row_count, seed):
    frequencies = 1 / np.arange(1, level_count + 1) ** 0.8
    return np.random.default_rng(seed).choice(
        level_count, row_count, p=frequencies / frequencies.sum()
    )


def sample_categories(structure, row_count=ROW_COUNT):
    """Return the codes and the values of each category."""
    small, large = sample_codes(3, row_count, 1), sample_codes(60, row_count, 2)
    if structure == "crossed":
        other = sample_codes(33, row_count, 3)
        return [(large, None), (small, None), (np.where(other == 1, NO_LEVEL, other), None)]
    if structure == "nested":
        return [(large // 15, None), (large, None), (large // 3, None)]
    prices = np.random.default_rng(4).normal(5, 1, row_count)
    return [(small, None), (large, None), (large, prices)]


def build_sparse_problem(model, categories, **options):
    """Return a weighted problem of two numbers, followed by `categories`."""
    row_count, rng = len(categories[0][0]), np.random.default_rng(5)
    class_count = {"logistic": 2, "multinomial": 3}.get(model, 0)
    x, y = sample_arrays((row_count, 2), class_count)
    if not class_count:
        y += sum(rng.normal(0, 3, codes.max() + 1)[codes] for codes, _ in categories)
        options["offset"] = rng.normal(size=row_count)
    if model == "poisson":
        y, options["family"] = rng.poisson(np.exp(y / 50 + options["offset"])), PoissonFamily()
    options = {"fold_count": 2, "weights": sample_weights(row_count)} | options
    problem, encoded, column_count = build_problem(x, y, class_count, **options), [], 3
    for codes, values in categories:
        encoded.append(EncodedCategory(column_count + np.arange(codes.max() + 1), codes, values))
        column_count += codes.max() + 1
    data, categorical = (
        problem.training_data,
        CategoricalMatrix.from_categories(encoded, column_count),
    )
    matrix = StackedMatrix(data.design_matrix, np.arange(3), categorical)
    data = replace(
        data, design_matrix=matrix, term_shifts=np.pad(data.term_shifts, (0, column_count - 3))
    )
    min_scales = np.where(np.arange(column_count - 1) < 2, 0.0, 0.5)
    problem = replace(problem, training_data=data, min_term_scales=min_scales)
    assert problem.is_sparse
    return problem


def build_unit_penalty(problem, l1_ratio=0.0):
    return Penalty(np.ones(problem.training_data.term_count), l1_ratio)


def convert_to_dense(problem):
    matrix = DenseMatrix(problem.training_data.design_matrix.to_dense())
    return replace(problem, training_data=replace(problem.training_data, design_matrix=matrix))


def assert_matches_dense(problem, penalty, path):
    assert_optimal(problem, penalty, path)
    expected = PathFitter(convert_to_dense(problem), penalty).fit_path(path.lambdas)
    np.testing.assert_allclose(path.training_error, expected.training_error, rtol=1e-5)
    if penalty.l1_ratio == 1:  # the lasso's θ, and so its prediction for other rows, is not unique
        return
    np.testing.assert_allclose(path.cv_mean, expected.cv_mean, rtol=1e-5)
    term_std, divisors = problem.split_statistics.term_std[:, None], problem.term_scales[-1]
    slopes = path.coefficients[..., 1:], expected.coefficients[..., 1:]
    for actual_slopes, expected_slopes in zip(*slopes, strict=True):
        assert_close(actual_slopes[-1] * divisors, expected_slopes[-1] * divisors)
        assert_close(actual_slopes * term_std, expected_slopes * term_std)


@pytest.mark.parametrize(
    ("model", "structure", "l1_ratio"),
    [
        *product(["linear", "logistic"], STRUCTURES, [0, 0.5, 1]),
        *product(["poisson", "multinomial"], ["crossed"], [0, 0.5, 1]),
        ("poisson", "interaction", 0),
        ("multinomial", "nested", 0),
    ],
)
def test_path_matches_dense(model, structure, l1_ratio):
    problem = build_sparse_problem(model, sample_categories(structure))
    penalty = build_unit_penalty(problem, l1_ratio)
    penalty.factors[[0, 1, 9, 20]] = 0, 3, np.inf, 0.1
    path = PathFitter(problem, penalty).fit_path(np.geomspace(20, 1, 4))
    assert_matches_dense(problem, penalty, path)


@pytest.mark.parametrize("model", ["linear", "logistic"])
@pytest.mark.parametrize("structure", STRUCTURES)
def test_default_ridge_path_and_single_solve_match_dense(structure, model):
    problem = build_sparse_problem(model, sample_categories(structure))
    fitter = PathFitter(problem, penalty := build_unit_penalty(problem))
    path = fitter.fit_default_path()
    assert 0 < path.min_error_index < len(path.lambdas) - 1
    assert_matches_dense(problem, penalty, path.select_lambdas(np.arange(0, 100, 9)))
    assert_matches_dense(problem, penalty, fitter.fit_path(np.array([1.234]), path))


@pytest.mark.parametrize("model", ["linear", "logistic"])
@pytest.mark.parametrize("l1_ratio", [0, 0.5])
def test_time_ordered_splits_with_term_masks_match_dense(l1_ratio, model):
    problem = build_sparse_problem(
        model,
        sample_categories("crossed"),
        fold_count=3,
        create_splits=lambda count: ValidationSplits(
            np.tri(count, dtype=bool), np.arange(1, count)
        ),
        is_standardized=False,
    )
    mask = np.random.default_rng(0).random((3, problem.training_data.term_count)) < 0.7
    problem, penalty = (
        replace(problem, allowed_term_mask=mask),
        build_unit_penalty(problem, l1_ratio),
    )
    path = PathFitter(problem, penalty).fit_path(np.geomspace(10, 0.1, 4))
    assert_matches_dense(problem, penalty, path)


@pytest.mark.parametrize("has_all_pairs", [True, False])
@pytest.mark.parametrize("structure", STRUCTURES)
def test_gram_matches_dense_product(structure, has_all_pairs, monkeypatch):
    if not has_all_pairs:
        monkeypatch.setattr(layout, "MAX_PAIR_ENTRY_COUNT", 0)
    data = build_sparse_problem("linear", sample_categories(structure)).training_data
    assert data.sparse_layout.has_all_pairs == has_all_pairs
    x = data.design_matrix.to_dense(data.sparse_layout.column_order)
    gram, expected = WeightedGram(data.sparse_layout, data.row_weights), x * data.row_weights @ x.T
    assert_close(gram.multiply_vector(np.eye(len(x))), expected, 1e-13)
    assert_close(gram.diagonal, expected.diagonal(), 1e-13)


@pytest.mark.parametrize("structure", ["nested", "interaction"])
def test_preconditioner_is_exact_for_nested_categories(structure):
    data = build_sparse_problem("linear", sample_categories(structure)).training_data
    gram, rng = WeightedGram(data.sparse_layout, data.row_weights), np.random.default_rng(0)
    is_active = rng.random(data.term_count + 1) < 0.9
    expected, ridge = rng.normal(size=len(is_active)) * is_active, np.ones(len(is_active))
    right_side = gram.multiply_vector(expected) + expected
    assert_close(gram.build_preconditioner(ridge, is_active)(right_side), expected)


def test_unpenalized_fit_matches_dense():
    problem = build_sparse_problem("linear", [(np.arange(ROW_COUNT) % 50, None)])
    is_reference = np.arange(52) == 2
    penalty = replace(build_unit_penalty(problem), reference_level_mask=is_reference)
    assert select_solver_type(problem, penalty.remove_regularization()) is SparsePathSolver
    actual, expected = (
        PathFitter(variant, penalty).fit_path(np.zeros(1))
        for variant in (problem, convert_to_dense(problem))
    )
    assert actual.converged.all()
    assert_close(actual.coefficients[..., 1:], expected.coefficients[..., 1:])


def test_collinear_unpenalized_terms_match_dense():
    problem = build_sparse_problem("linear", sample_categories("nested"))
    penalty = build_unit_penalty(problem)
    penalty.factors[[0, 2, *range(6, 30)]] = 0  # the first parent, its 15 children, and others
    sparse, dense = (PathFitter(p, penalty) for p in (problem, convert_to_dense(problem)))
    assert sparse.find_collinear_terms().tolist() == [2, *range(6, 21)]
    assert_close(*(fitter.fit_path(np.ones(1)).coefficients for fitter in (sparse, dense)))


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_nearly_collinear_numbers_are_resolved(l1_ratio):
    problem = build_sparse_problem("linear", [(np.arange(ROW_COUNT) % 50, None)])
    numbers = problem.training_data.design_matrix._dense.to_dense()
    numbers[2] = numbers[1] + 1e-4 * numbers[2] * numbers[1].std() / numbers[2].std()
    penalty, lambdas = build_unit_penalty(problem, l1_ratio), np.array([1, 1e-5])
    actual, expected = (
        PathFitter(variant, penalty).solve_path(lambdas)
        for variant in (problem, convert_to_dense(problem))
    )
    assert actual.converged.all()
    assert_close(actual.coefficients[1, ..., 1:3], expected.coefficients[1, ..., 1:3])


@pytest.mark.parametrize("model", ["linear", "logistic"])
def test_huge_value_does_not_disturb_the_fold_without_it(model):
    paths = []
    for value in (0.0, 1e9):
        problem = build_sparse_problem(model, sample_categories("crossed"), fold_count=3)
        problem.training_data.design_matrix._dense.to_dense()[1, 0] = value
        fitter = PathFitter(problem.select_splits(np.s_[:1]), build_unit_penalty(problem))
        paths.append(fitter.solve_path(np.array([10.0, 1.0])).coefficients)
    assert_close(*paths)


def test_tiny_lambda_matches_dense():
    problem = build_sparse_problem("linear", sample_categories("crossed"))
    penalty = build_unit_penalty(problem)
    assert_matches_dense(problem, penalty, PathFitter(problem, penalty).fit_path(np.array([1e-10])))


def test_large_target_mean_converges():
    problem = build_sparse_problem("linear", sample_categories("crossed"))
    data = replace(problem.training_data, target=problem.training_data.target + 1e9)
    expected, actual = (
        PathFitter(variant, build_unit_penalty(problem)).solve_path(np.ones(1))
        for variant in (problem, replace(problem, training_data=data))
    )
    assert actual.converged.all()
    assert_close(actual.coefficients[..., 1:], expected.coefficients[..., 1:])


def test_separated_level_is_named():
    codes = np.arange(ROW_COUNT) % 36 - 1
    problem = build_sparse_problem("logistic", [(codes, None)])
    problem.training_data.target[codes == 7] = 0
    with pytest.raises(SeparationError) as error:
        PathFitter(problem, Penalty(np.zeros(37))).fit_path(np.ones(1))
    assert error.value.term_indices.tolist() == [9]


@pytest.mark.parametrize(("model", "l1_ratio"), [("linear", 0), ("logistic", 0), ("linear", 1)])
def test_memory_is_far_below_terms_squared(model, l1_ratio):
    categories = [(sample_codes(3000, 12_000, seed), None) for seed in (1, 2)]
    problem = build_sparse_problem(model, categories)
    fitter = PathFitter(problem, build_unit_penalty(problem, l1_ratio))
    tracemalloc.start()
    try:
        path = fitter.fit_path(np.array([10.0, 5.0]))
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert path.converged.all()
    assert peak_bytes < 8 * problem.training_data.term_count**2 / 4
