"""Long-running products and factorizations, which release the GIL and can be cancelled.

SciPy's LAPACK wrappers hold the GIL, so routines that NumPy lacks are called through ctypes.
"""

import ctypes
from collections.abc import Callable
from functools import cache, lru_cache

import numpy as np
from scipy.linalg import cython_lapack

from regdesk.common.concurrency import run_cancellable
from regdesk.common.progress import report_progress
from regdesk.core.arrays import Array, IndexArray

type LapackArgument = bytes | int | np.ndarray

MAX_PAIR_PRODUCT_COUNT = 2_000_000


def compute_gram(matrix: Array, out: Array | None = None) -> Array:
    """Return matrix·matrixᵀ."""
    return run_cancellable(lambda: np.dot(matrix, matrix.T, out=out), matrix.size * len(matrix))


def compute_weighted_grams(matrix: Array, weights: Array) -> Array:
    """Return matrix·diag(w)·matrixᵀ (B, k, k) for each non-negative w in `weights` (B, rows)."""
    size = len(matrix)
    if 2 * len(weights) > size and size**2 * matrix.shape[1] <= 2 * MAX_PAIR_PRODUCT_COUNT:
        # The products of all pairs of rows serve every w, in one matrix product.
        first, second, pair_indices = _index_pairs(size)
        pair_products = matrix[first]
        pair_products *= matrix[second]
        return np.dot(weights, pair_products.T).take(pair_indices, axis=1).astype(float, copy=False)
    grams = np.empty((len(weights), size, size), matrix.dtype)
    for roots, gram in zip(np.sqrt(weights, dtype=matrix.dtype), grams, strict=True):
        report_progress()
        compute_gram(matrix * roots, gram)
    return grams.astype(float, copy=False)


def compute_eigh(matrix: Array) -> tuple[Array, Array]:
    return run_cancellable(lambda: np.linalg.eigh(matrix), 6 * _get_cubic_cost(matrix))


def compute_svd(matrix: Array) -> tuple[Array, Array, Array]:
    cost = 15 * _get_cubic_cost(matrix)
    return run_cancellable(lambda: np.linalg.svd(matrix, full_matrices=False), cost)


def compute_qr(matrix: Array) -> tuple[Array, Array]:
    return run_cancellable(lambda: np.linalg.qr(matrix), 8 * _get_cubic_cost(matrix))


def compute_r_factor(matrix: Array) -> Array:
    """Return the R of the QR factorization."""
    cost = 4 * _get_cubic_cost(matrix)
    return np.asarray(run_cancellable(lambda: np.linalg.qr(matrix, mode="r"), cost))


def factorize_cholesky_in_place(matrix: Array) -> bool:
    """Overwrite the upper triangle of a column-major block with its Cholesky factor U.

    Return False if `matrix` is not positive definite.
    """
    assert matrix.strides[0] == matrix.itemsize
    arguments = b"U", len(matrix), matrix, matrix.strides[1] // matrix.itemsize
    return not _call_lapack("dpotrf", _get_cubic_cost(matrix) / 3, *arguments)


def compute_jacobi_svd(matrix: Array) -> tuple[Array, Array, Array]:
    """Return the thin SVD. Slower than `compute_svd`, but accurate under any row scaling."""
    m, n = matrix.shape
    if m < n:
        v, singular_values, u = compute_jacobi_svd(matrix.T)
        return u.T, singular_values, v.T
    a = np.array(matrix, float, order="F")
    u, singular_values, v = np.empty((m, n), order="F"), np.empty(n), np.empty((n, n), order="F")
    workspace = np.empty(2 * m + 6 * n + 2 * n**2 + 7)
    integer_workspace = np.empty(m + 3 * n, dtype=np.intc)
    jobs = b"F", b"U", b"V", b"N", b"N", b"N"  # "F": accuracy under row and column scaling
    operands = m, n, a, m, singular_values, u, m, v, n, workspace, len(workspace), integer_workspace
    if info := _call_lapack("dgejsv", 100 * _get_cubic_cost(matrix), *jobs, *operands):
        raise np.linalg.LinAlgError(f"dgejsv failed on a {m} × {n} matrix with info={info}.")
    return u, singular_values * (workspace[0] / workspace[1]), v.T


@lru_cache(maxsize=4)
def _index_pairs(size: int) -> tuple[IndexArray, IndexArray, IndexArray]:
    """Return the indices of the upper triangle, and each entry's index (size, size) in them."""
    first, second = np.triu_indices(size)
    pair_indices = np.empty((size, size), np.intp)
    pair_indices[first, second] = pair_indices[second, first] = np.arange(len(first))
    return first, second, pair_indices


def _get_cubic_cost(matrix: Array) -> int:
    return matrix.size * min(matrix.shape)


def _call_lapack(name: str, operation_count: float, *arguments: LapackArgument) -> int:
    """Return the routine's `info`, which is 0 on success."""
    info = ctypes.c_int()
    routine = _load_lapack_routine(name)
    run_cancellable(
        lambda: routine(*map(_to_pointer, arguments), ctypes.byref(info)), operation_count
    )
    return info.value


def _to_pointer(value: LapackArgument) -> object:
    if isinstance(value, np.ndarray):
        return ctypes.c_void_p(value.ctypes.data)
    return ctypes.byref(ctypes.c_int(value)) if isinstance(value, int) else value


@cache
def _load_lapack_routine(name: str) -> Callable[..., None]:
    get_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
        ("PyCapsule_GetName", ctypes.pythonapi)
    )
    get_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    capsule = cython_lapack.__pyx_capi__[name]
    signature = get_capsule_name(capsule)
    argument_types = [ctypes.c_void_p] * (signature.count(b",") + 1)
    return ctypes.CFUNCTYPE(None, *argument_types)(get_capsule_pointer(capsule, signature))
