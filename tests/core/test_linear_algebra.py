"""The LAPACK routines that are called through ctypes."""

import numpy as np
import pytest

from regdesk.core.linear_algebra import compute_jacobi_svd, factorize_cholesky_in_place
from tests.support.problems import assert_close


@pytest.mark.parametrize("shape", [(30, 8), (8, 30), (1, 1)])
def test_jacobi_svd_reconstructs_rows_of_unequal_scale(shape):
    scales = np.geomspace(1, 1e-20, shape[0])[:, None]
    matrix = np.random.default_rng(0).normal(size=shape)
    u, singular_values, vt = compute_jacobi_svd(matrix * scales)
    assert_close(u * singular_values @ vt / scales, matrix, 1e-12)


def test_cholesky_factorizes_submatrix_and_rejects_singular_one():
    x = np.random.default_rng(0).normal(size=(5, 9))
    matrix = np.zeros((8, 8), order="F")
    matrix[2:7, 2:7] = x @ x.T
    assert factorize_cholesky_in_place(matrix[2:7, 2:7])
    assert_close(np.triu(matrix[2:7, 2:7]), np.linalg.cholesky(x @ x.T).T, 1e-13)
    assert not factorize_cholesky_in_place(matrix[:2, :2])
