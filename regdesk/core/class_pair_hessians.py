"""Hessians of the summed loss, assembled from one weighted Gram matrix per pair of classes.

The softmax's curvature is Σ hᵃ·hᵇ·(eᵃ − eᵇ)(eᵃ − eᵇ)ᵀ over the pairs of classes (a, b). A single
output counts as one pair.
"""

from itertools import combinations

import numpy as np

from regdesk.core.arrays import Array, compute_safe_reciprocal
from regdesk.core.families.base import Family
from regdesk.core.linear_algebra import compute_gram, compute_weighted_grams
from regdesk.core.training_data import RowBatch


def compute_hessian(features: Array, rows: RowBatch, family: Family, coefficients: Array) -> Array:
    """Return Σᵢ curvatureᵢ ⊗ xᵢxᵢᵀ (C·k, C·k) for the `features` x (k, rows), at θ (C, n + 1)."""
    linear_predictor = rows.compute_linear_predictor(coefficients)
    diagonal = family.compute_curvature_diagonal(linear_predictor, rows.target)
    blocks = compute_weighted_grams(features, np.abs(diagonal) * rows.row_weights)
    if len(blocks) == 1:
        return blocks[0]
    # Between two classes the softmax's curvature is −hᵃ·hᵇ.
    probabilities = family.link.apply_inverse(linear_predictor) * np.sqrt(rows.row_weights)
    hessian = -compute_gram((probabilities[:, None] * features).reshape(-1, features.shape[1]))
    np.einsum("aiaj->aij", hessian.reshape(2 * blocks.shape[:2]))[...] = blocks
    return hessian


def compute_class_block_scales(blocks: Array) -> Array:
    """Return factors (…, C) for the diagonal `blocks` (…, C, k, k) of a softmax Hessian.

    A shift common to all classes has no curvature. Allowing for it removes each class's share of
    the total curvature from its block, which these factors restore. Column 0 is the intercept's.
    """
    curvatures = blocks[..., 0, 0]
    shares = curvatures * compute_safe_reciprocal(curvatures.sum(axis=-1, keepdims=True))
    return 1 / (1 - np.minimum(shares, 0.5))


def extract_pair_curvatures(curvature: Array) -> Array:
    """Return the Gram weights (pairs, rows) from `curvature` (C, C, rows)."""
    if len(curvature) == 1:
        return np.abs(curvature[0])
    return np.abs([curvature[pair] for pair in combinations(range(len(curvature)), 2)])


def build_hessian_blocks(pair_sums: Array, class_basis: Array) -> Array:
    """Return Hessian blocks (c, c, …) in `class_basis` (C, c), from `pair_sums` (pairs, …)."""
    if len(class_basis) == 1:
        return pair_sums[None]
    differences = np.array([a - b for a, b in combinations(class_basis, 2)])
    return np.tensordot(np.einsum("pa,pb->abp", differences, differences), pair_sums, 1)


def assemble_hessian(pair_grams: Array, class_basis: Array) -> Array:
    """Return the Hessian (c·k, c·k) in `class_basis` (C, c), from `pair_grams` (pairs, k, k)."""
    blocks = build_hessian_blocks(pair_grams, class_basis)
    return blocks.transpose(0, 2, 1, 3).reshape(len(blocks) * pair_grams.shape[1], -1)
