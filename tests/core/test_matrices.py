"""The contract of `DesignMatrix`: every implementation agrees with plain array arithmetic."""

import numpy as np
import pytest

from regdesk.core.matrices import categorical, dense
from regdesk.core.matrices.categorical import NO_LEVEL, CategoricalMatrix, EncodedCategory
from regdesk.core.matrices.dense import DenseMatrix
from regdesk.core.matrices.stacked import StackedMatrix
from tests.support.problems import assert_close, sample_weights

ROW_COUNT, COLUMN_COUNT, TOLERANCE = 60, 14, 1e-13
ROW_SELECTORS = frozendict(all=slice(None), range=slice(7, 16), indices=np.array([40, 3, 3, 59, 0]))
COLUMN_SELECTORS = frozendict(
    all=slice(None),
    range=slice(1, None),
    indices=np.array([12, 0, 3, 7, 2]),
    levels=np.array([2, 3, 4]),
    dense=np.array([6, 0]),
)


def build_matrix(kind):
    """Return a matrix of `kind` and its values (k, rows). The categories' columns interleave."""
    rng = np.random.default_rng(0)
    categories = [
        EncodedCategory(np.array([2, 3, 4, 5, 13]), rng.integers(NO_LEVEL, 4, ROW_COUNT)),
        EncodedCategory(
            np.array([7, 9, 11]), rng.integers(3, size=ROW_COUNT), rng.normal(size=ROW_COUNT)
        ),
        EncodedCategory(np.array([12, 10, 8]), rng.integers(NO_LEVEL, 3, ROW_COUNT)),
    ][: 1 if kind == "single_category" else 3]
    values = np.zeros((COLUMN_COUNT, ROW_COUNT))
    for level_columns, codes, row_values in categories:
        indicators = codes == np.arange(len(level_columns))[:, None]
        values[level_columns] = indicators if row_values is None else indicators * row_values
    levels = CategoricalMatrix.from_categories(categories, COLUMN_COUNT)
    if kind in ("categorical", "single_category"):
        return levels, values
    dense_columns = np.array([0, 1, 6])
    values[dense_columns] = rng.normal(size=(3, ROW_COUNT))
    if kind == "dense":
        return DenseMatrix(values.copy()), values
    return StackedMatrix(DenseMatrix(values[dense_columns]), dense_columns, levels), values


@pytest.fixture(params=["dense", "categorical", "single_category", "stacked"])
def kind(request):
    return request.param


@pytest.fixture(
    params=[(rows, columns) for rows in ROW_SELECTORS for columns in COLUMN_SELECTORS], ids="-".join
)
def submatrix(request, kind):
    rows, columns = ROW_SELECTORS[request.param[0]], COLUMN_SELECTORS[request.param[1]]
    matrix, values = build_matrix(kind)
    return matrix.select_rows(rows).select_columns(columns), values[columns][:, rows]


def test_values_match_array(submatrix):
    matrix, values = submatrix
    assert (matrix.column_count, matrix.row_count) == values.shape
    assert np.array_equal(matrix.to_dense(), values)
    assert np.array_equal(matrix.max_magnitudes, np.abs(values).max(axis=1))
    assert np.count_nonzero(values, axis=0).max() <= matrix.entries_per_row
    for columns in matrix.category_columns:
        assert np.count_nonzero(values[columns], axis=0).max() <= 1
    matrix.to_dense(np.array([1, 0, 1]))[...] = np.nan  # a copy, which callers overwrite
    assert np.array_equal(matrix.to_dense(np.array([1, 0, 1])), values[[1, 0, 1]])


def test_products_match_array(submatrix):
    (matrix, values), rng = submatrix, np.random.default_rng(1)
    for batch_shape in [(), (3,), (2, 3)]:
        coefficients = rng.normal(size=(*batch_shape, matrix.column_count))
        residuals = rng.normal(size=(*batch_shape, matrix.row_count))
        means = rng.normal(size=matrix.column_count)
        for actual, expected in [
            (matrix.multiply_coefficients(coefficients), coefficients @ values),
            (
                matrix.multiply_centered(coefficients, means),
                coefficients @ (values - means[:, None]),
            ),
            (matrix.multiply_transpose(residuals), residuals @ values.T),
            (matrix.compute_gram_diagonal(residuals), residuals @ values.T**2),
        ]:
            assert actual.shape == expected.shape
            assert_close(actual, expected, TOLERANCE)
        errors = np.abs(matrix.estimate_transpose_product(residuals) - residuals @ values.T)
        bounds = np.abs(residuals).sum(axis=-1, keepdims=True) * matrix.max_magnitudes
        assert (errors <= (matrix.row_count + 2) * 2**-24 * bounds).all()
    weights = rng.random((2, matrix.row_count))
    assert_close(matrix.compute_gram(weights), values * weights[:, None] @ values.T, TOLERANCE)


def test_summaries_match_array(submatrix):
    matrix, values = submatrix
    responses = np.random.default_rng(1).normal(size=(2, matrix.row_count))
    columns = np.vstack([values, responses])
    for weights in (None, sample_weights(matrix.row_count)):
        total_weight = matrix.row_count if weights is None else weights.sum()
        scatter = np.cov(columns, aweights=weights, bias=True) * total_weight
        gram = matrix.compute_gram_summary(responses, weights)
        assert_close(gram.scatter, scatter, TOLERANCE)
        for summary in (gram, matrix.compute_column_moments(responses, weights)):
            assert summary.total_weight == pytest.approx(total_weight)
            assert_close(summary.mean, np.average(columns, axis=1, weights=weights), TOLERANCE)
            assert_close(summary.sum_of_squares, scatter.diagonal(), TOLERANCE)


def test_empty_selections_have_empty_results(kind):
    matrix, _ = build_matrix(kind)
    no_rows, no_columns = matrix.select_rows(np.arange(0)), matrix.select_columns(np.arange(0))
    assert no_rows.multiply_coefficients(np.ones((2, COLUMN_COUNT))).shape == (2, 0)
    assert not no_columns.multiply_centered(np.ones((2, 0)), np.ones(0)).any()
    assert no_columns.compute_gram_summary(np.ones((1, ROW_COUNT)), None).scatter.shape == (1, 1)
    assert matrix.to_dense(np.arange(0)).shape == (0, ROW_COUNT)


def test_parallel_dense_operations_match_array(monkeypatch):
    for name in ("SCAN_ROW_COUNT", "PRODUCT_ELEMENT_COUNT", "MIN_PARALLEL_COPY_ROW_COUNT"):
        monkeypatch.setattr(dense, name, 3)
    (matrix, values), rows = build_matrix("dense"), ROW_SELECTORS["indices"]
    submatrix = matrix.select_rows(rows), values[:, rows]
    test_values_match_array(submatrix)
    test_products_match_array(submatrix)


def test_fully_sparse_operations_match_array(monkeypatch):
    monkeypatch.setattr(categorical, "MAX_EXPANDED_LEVEL_COUNT", 0)
    monkeypatch.setattr(categorical, "MIN_SPARSE_OPERATION_COUNT", 0)
    test_products_match_array(build_matrix("stacked"))
    test_summaries_match_array(build_matrix("stacked"))


def test_implicit_centering_does_not_cancel():
    """A constant level has no variance, and a response's large mean does not affect covariances."""
    rng, row_count = np.random.default_rng(0), 4000
    codes, weights = rng.integers(2, size=row_count), sample_weights(row_count)
    categories = [
        EncodedCategory(np.array([0]), 0 * codes),
        EncodedCategory(np.array([1, 2]), codes),
    ]
    matrix = CategoricalMatrix.from_categories(categories, 3)
    response = (codes + rng.integers(5, size=(1, row_count))).astype(float)
    summary = matrix.compute_gram_summary(response + 1e12, weights)
    assert (summary.mean[0], summary.sum_of_squares[0]) == (1, 0)
    expected = matrix.compute_gram_summary(response, weights).scatter[-1, :-1]
    assert_close(summary.scatter[-1, :-1], expected, 1e-11)
