"""Array types and small numeric helpers."""

import math
from itertools import pairwise, starmap

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[np.float64]
type IndexArray = NDArray[np.intp]
type BoolArray = NDArray[np.bool_]
type Selector = IndexArray | slice

ALL = slice(None)


def compute_safe_reciprocal(values: Array) -> Array:
    """Return 1/x, and 0 where x is 0."""
    return np.divide(1.0, values, out=np.zeros(values.shape), where=values != 0)


def flatten_batch_axes(vectors: Array) -> Array:
    """Reshape (…, k) to two axes. Unlike `reshape(-1, k)`, this accepts k = 0."""
    return vectors.reshape(math.prod(vectors.shape[:-1]), vectors.shape[-1])


def multiply_batched(vectors: Array, matrix: Array) -> Array:
    """Return `vectors` (…, k) times `matrix` (k, r) as (…, r), in a single BLAS call."""
    return (flatten_batch_axes(vectors) @ matrix).reshape(*vectors.shape[:-1], matrix.shape[1])


def prepend_intercept_entry(values: Array, intercept_value: float) -> Array:
    """Extend per-term `values` (…, n) to (…, n + 1)."""
    return np.concatenate([np.full((*values.shape[:-1], 1), intercept_value), values], axis=-1)


def to_slice_if_contiguous(indices: IndexArray) -> Selector:
    """Return `indices` as a slice if they are consecutive, which avoids a copy."""
    is_contiguous = len(indices) > 0 and (np.diff(indices) == 1).all()
    return slice(indices[0], indices[-1] + 1) if is_contiguous else indices


def divide_range(count: int, max_length: int) -> list[slice]:
    """Return the fewest slices of nearly equal length, up to `max_length`, that cover `count`."""
    slice_count = max(1, -(-count // max_length))
    bounds = [count * index // slice_count for index in range(slice_count + 1)]
    return list(starmap(slice, pairwise(bounds)))


def select_evenly_spaced_indices(count: int, max_count: int) -> IndexArray:
    """Return up to `max_count` of range(count), evenly spaced from the first to the last."""
    return np.unique(np.linspace(0, count - 1, max_count).round().astype(np.intp))


def sample_sorted_indices(count: int, max_count: int) -> IndexArray:
    """Return a sorted, reproducible random sample of up to `max_count` of range(count)."""
    if count <= max_count:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, max_count, replace=False))


def compute_interpolation_weights(knots: Array, points: Array, order: int) -> Array:
    """Return the weights (points, knots) of polynomials through the `order` nearest knots.

    `knots` must be increasing.
    """
    order = min(order, len(knots))
    first_indices = np.clip(np.searchsorted(knots, points) - order // 2, 0, len(knots) - order)
    indices = first_indices[:, None] + np.arange(order)
    weights = np.zeros((len(points), len(knots)))
    np.put_along_axis(weights, indices, compute_lagrange_weights(knots[indices], points), axis=1)
    return weights


def compute_lagrange_weights(knots: Array, points: Array) -> Array:
    """Return the weights (points, k) that evaluate the interpolating polynomial at `points`.

    `knots` is (points, k), or (k,) if all points share them.
    """
    is_diagonal = np.eye(knots.shape[-1], dtype=bool)
    differences = np.where(is_diagonal, 1.0, knots[..., :, None] - knots[..., None, :])
    ratios = (points[:, None] - knots)[:, None, :] / differences
    return np.where(is_diagonal, 1.0, ratios).prod(axis=2)
