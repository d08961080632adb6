"""Problems whose categories are stored as codes have the same solutions as dense ones."""

from dataclasses import replace

import numpy as np
import pytest

from regdesk.core.families.log_link import PoissonFamily
from regdesk.core.matrices.categorical import CategoricalMatrix, EncodedCategory
from regdesk.core.matrices.dense import DenseMatrix
from regdesk.core.matrices.stacked import StackedMatrix
from regdesk.core.path_fitter import PathFitter
from regdesk.core.penalty import Penalty
from regdesk.core.solvers.coordinates import ScaledCoordinates
from regdesk.core.solvers.objectives import ArrowheadObjective, create_objective
from regdesk.core.validation.splits import ValidationSplits
from tests.core.optimality import assert_optimal
from tests.support.problems import assert_close, build_problem, sample_arrays


def append_categories(problem, codes_by_category):
    """Return `problem` with a term for each non-negative code of each category."""
    data, categories = problem.training_data, []
    column_count = data.term_count + 1
    for codes in codes_by_category:
        categories.append(EncodedCategory(column_count + np.arange(codes.max() + 1), codes))
        column_count += codes.max() + 1
    categorical = CategoricalMatrix.from_categories(categories, column_count)
    matrix = StackedMatrix(data.design_matrix, np.arange(data.term_count + 1), categorical)
    shifts = np.pad(data.term_shifts, (0, column_count - 1 - data.term_count))
    return replace(problem, training_data=replace(data, design_matrix=matrix, term_shifts=shifts))


def convert_to_dense(problem):
    matrix = DenseMatrix(problem.training_data.design_matrix.to_dense())
    return replace(problem, training_data=replace(problem.training_data, design_matrix=matrix))


def sample_problem(row_count, model, level_counts, **options):
    """Return three numbers, a rare indicator, and categories whose levels are common to rare."""
    class_count = {"logistic": 2, "multinomial": 3}.get(model, 0)
    (x, y), rng = sample_arrays((row_count, 3), class_count), np.random.default_rng(1)
    frequencies = [np.append(count, np.linspace(1, 0.05, count - 1)) for count in level_counts]
    codes = [rng.choice(len(p), row_count, p=p / p.sum()) for p in frequencies]
    x = np.hstack([x, rng.random((row_count, 1)) < 0.005])
    if model == "poisson":
        offset = rng.normal(size=row_count)
        y = rng.poisson(np.exp(y / 25 + offset))
        options |= {"family": PoissonFamily(), "offset": offset}
    weights = np.random.default_rng(2).uniform(0.5, 2, row_count)
    return append_categories(build_problem(x, y, class_count, 2, weights, **options), codes)


def test_largest_category_is_eliminated():
    problem = sample_problem(3000, "logistic", [20, 90])
    penalty = Penalty(np.ones(problem.training_data.term_count))
    objective = create_objective(ScaledCoordinates(problem, penalty))
    assert isinstance(objective, ArrowheadObjective)
    assert objective.traits.dense_column_count == 25


@pytest.mark.parametrize("model", ["linear", "logistic", "multinomial", "poisson"])
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize(
    ("row_count", "level_counts"), [(700, [80]), (4500, [70, 12]), (700, [45, 45]), (50, [45, 45])]
)
def test_path_is_optimal_and_matches_dense(row_count, level_counts, l1_ratio, model):
    problem = sample_problem(row_count, model, level_counts)
    factors = np.ones(problem.training_data.term_count)
    factors[[0, 9]] = 0, np.inf
    penalty, lambdas = Penalty(factors, l1_ratio), np.geomspace(30, 0.3, 8)
    path = PathFitter(problem, penalty).fit_path(lambdas)
    assert_optimal(problem, penalty, path)

    expected = PathFitter(convert_to_dense(problem), penalty).fit_path(lambdas)
    assert_close(path.training_error, expected.training_error)
    if l1_ratio < 1:  # the lasso's minimum need not be unique
        assert_close(path.cv_mean, expected.cv_mean)
        assert_close(path.coefficients, expected.coefficients)


@pytest.mark.parametrize("model", ["linear", "logistic"])
@pytest.mark.parametrize("l1_ratio", [0, 0.5])
def test_leave_one_out_and_influence_match_dense(l1_ratio, model):
    problem = sample_problem(400, model, [70], create_splits=ValidationSplits.create_leave_one_out)
    penalty, rows = Penalty(np.ones(problem.training_data.term_count), l1_ratio), np.arange(400)
    results = []
    for fitter in (PathFitter(problem, penalty), PathFitter(convert_to_dense(problem), penalty)):
        path = fitter.fit_path(np.array([3.0]))
        distances = fitter.influence.compute_cook_displacement(3.0, path.coefficients[0, -1], rows)
        results.append((path.cv_mean, distances))
    for actual, expected in zip(*results, strict=True):
        assert_close(actual, expected)


@pytest.mark.parametrize("class_count", [2, 3])
def test_unpenalized_levels_predict_their_class_frequencies(class_count):
    levels = np.repeat(np.arange(70), 12)
    y = np.random.default_rng(0).integers(class_count, size=(70, 12))
    y[:, :class_count] = np.arange(class_count)
    problem = build_problem(np.empty((len(levels), 0)), y.ravel(), class_count, 1)
    problem = append_categories(problem, [levels - 1]).select_final_split()
    solution = PathFitter(problem, Penalty(np.r_[1.0, np.zeros(68)])).solve_path(np.array([1e-6]))
    assert solution.converged.all()
    z = problem.training_data.all_rows.compute_linear_predictor(solution.coefficients[0, 0])
    frequencies = (y == class_count - 1).mean(axis=1)[levels]
    assert_close(problem.family.link.apply_inverse(z)[-1], frequencies, 1e-5)
