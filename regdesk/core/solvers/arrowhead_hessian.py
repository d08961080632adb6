"""Hessians that stay cheap when most terms are the levels of one category.

No row has two levels. So their block of the Hessian is diagonal, or block-diagonal for several
classes, as long as they are not centered. Its Schur complement is a system in the other terms.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from regdesk.common.concurrency import map_parallel
from regdesk.core.arrays import Array, BoolArray, IndexArray
from regdesk.core.class_pair_hessians import (
    assemble_hessian,
    build_hessian_blocks,
    extract_pair_curvatures,
)
from regdesk.core.likelihood import SplitBatch
from regdesk.core.linear_algebra import compute_weighted_grams
from regdesk.core.matrices.design_matrix import DesignMatrix
from regdesk.core.solvers.coordinates import ScaledCoordinates
from regdesk.core.solvers.hessians import add_sum_to_zero_curvature, invert_regularized


class ArrowheadLayout(NamedTuple):
    """The design matrix, divided into the k levels of one category and r other columns."""

    level_columns: IndexArray
    other_columns: IndexArray
    batches: list[SplitBatch]
    level_matrices: list[DesignMatrix]  # for each batch

    @classmethod
    def from_batches(cls, batches: list[SplitBatch], level_columns: IndexArray) -> Self:
        matrices = [batch.rows.design_matrix for batch in batches]
        other_columns = np.setdiff1d(range(matrices[0].column_count), level_columns)
        level_matrices = [matrix.select_columns(level_columns) for matrix in matrices]
        return cls(level_columns, other_columns, batches, level_matrices)


class ArrowheadBlocks(NamedTuple):
    """Each split's matrix [[dense, borderᵀ], [border, diagonal]]."""

    dense_block: Array  # (S, C·r, C·r)
    border_block: Array  # (S, k·C, C·r)
    diagonal_blocks: Array  # (S, k, C, C)


class ArrowheadHessian:
    """Internally the levels are uncentered, so its intercepts differ from those of b."""

    def __init__(
        self,
        coordinates: ScaledCoordinates,
        layout: ArrowheadLayout,
        coefficients: Array,
        is_unpenalized: BoolArray,
    ) -> None:
        split_count, output_count, column_count = coordinates.shape
        levels = layout.level_columns
        indices = np.arange(output_count * column_count).reshape(output_count, column_count)
        self._other_indices = indices[:, layout.other_columns].ravel()
        self._level_indices = indices[:, levels].T.ravel()
        self._intercepts = np.s_[:, ::column_count]
        self._level_means = np.zeros((split_count, column_count))
        self._level_means[:, levels] = (coordinates.column_means * coordinates.inverse_std)[
            :, levels
        ]

        split_blocks = map_parallel(
            lambda split: _compute_split_blocks(coordinates, layout, split, coefficients[split]),
            range(split_count),
            coordinates.problem.training_data.row_count * len(self._other_indices) ** 2,
        )
        self._blocks = ArrowheadBlocks(*map(np.array, zip(*split_blocks, strict=True)))
        dense, _, diagonal = self._blocks
        add_sum_to_zero_curvature(dense, output_count, is_unpenalized[:, self._other_indices])
        add_sum_to_zero_curvature(
            diagonal.reshape(-1, output_count, output_count),
            output_count,
            is_unpenalized[:, levels].reshape(-1, 1),
        )
        self.diagonal = self._merge_entries(
            np.einsum("sii->si", dense), np.einsum("skaa->ska", diagonal)
        )
        self.condition_number = np.zeros(split_count)
        # The inverse of the Schur complement, diagonal⁻¹·border, and diagonal⁻¹.
        self._factors = ArrowheadBlocks(*map(np.zeros_like, self._blocks))
        self._factorized_ridge = np.full(self.diagonal.shape, np.nan)  # infinite where inactive

    def multiply_vectors(self, vectors: Array) -> Array:
        dense, border, diagonal = self._blocks
        vectors = vectors.copy()
        self._shift_intercepts(vectors, -1)
        others, levels = vectors[:, self._other_indices], vectors[:, self._level_indices]
        product = self._merge_entries(
            np.matvec(dense, others) + np.vecmat(levels, border),
            np.matvec(border, others) + _multiply_diagonal_blocks(diagonal, levels),
        )
        return product - self._compute_centering_correction(product)

    def solve_system(
        self, is_active: BoolArray, ridge: Array, right_side: Array, b: Array
    ) -> Array:
        ridge = np.where(is_active, ridge, np.inf)
        is_stale = is_active.any(axis=1) & (ridge != self._factorized_ridge).any(axis=1)
        self._factorized_ridge[is_stale] = ridge[is_stale]
        cost = self._blocks.border_block[0].size * len(self._other_indices)
        map_parallel(self._factorize_split, np.flatnonzero(is_stale).tolist(), cost)
        inverse_complement, solved_border, inverse_diagonal = self._factors
        right_side = (right_side + self._compute_centering_correction(right_side)) * is_active
        level_side = right_side[:, self._level_indices]
        reduced_side = right_side[:, self._other_indices] - np.vecmat(level_side, solved_border)
        others = np.matvec(inverse_complement, reduced_side)
        levels = _multiply_diagonal_blocks(inverse_diagonal, level_side) - np.matvec(
            solved_border, others
        )
        solution = self._merge_entries(others, levels) * is_active
        self._shift_intercepts(solution, 1)
        return solution

    def _factorize_split(self, split: int) -> None:
        dense, border, diagonal = (block[split] for block in self._blocks)
        ridge = self._factorized_ridge[split]
        level_ridge = ridge[self._level_indices].reshape(len(diagonal), -1)
        inverse_diagonal = invert_regularized(diagonal, level_ridge)
        solved_border = inverse_diagonal @ border.reshape(*diagonal.shape[:2], -1)
        solved_border = solved_border.reshape(border.shape)
        complement = dense - np.dot(border.T, solved_border)
        inverse_complement = invert_regularized(complement, ridge[self._other_indices])
        self._factors.dense_block[split] = inverse_complement
        self._factors.border_block[split] = solved_border
        self._factors.diagonal_blocks[split] = inverse_diagonal
        self.condition_number[split] = np.abs(inverse_complement.diagonal()) @ dense.diagonal()

    def _merge_entries(self, others: Array, levels: Array) -> Array:
        merged = np.empty((len(others), len(self._other_indices) + len(self._level_indices)))
        merged[:, self._other_indices] = others
        merged[:, self._level_indices] = levels.reshape(len(merged), -1)
        return merged

    def _shift_intercepts(self, vectors: Array, sign: int) -> None:
        """Convert to b's intercepts, or from them if `sign` is −1. Classes keep summing to 0."""
        intercepts = vectors[self._intercepts]
        intercepts += sign * np.matvec(vectors.reshape(*intercepts.shape, -1), self._level_means)
        if intercepts.shape[1] > 1:
            intercepts -= intercepts.mean(axis=1, keepdims=True)

    def _compute_centering_correction(self, gradient: Array) -> Array:
        """Return what centering the levels subtracts from `gradient` (S, q)."""
        correction = gradient[self._intercepts][:, :, None] * self._level_means[:, None]
        return correction.reshape(gradient.shape)


def _compute_split_blocks(
    coordinates: ScaledCoordinates, layout: ArrowheadLayout, split: int, coefficients: Array
) -> ArrowheadBlocks:
    """Return one split's Hessian at θ (C, n + 1), without the S axis."""
    levels, others, batches, level_matrices = layout
    means, inverse_std = coordinates.column_means[split], coordinates.inverse_std[split]
    output_count = len(coefficients)
    pair_count = max(1, math.comb(output_count, 2))
    dense = np.zeros((pair_count, len(others), len(others)))
    border = np.zeros((pair_count, len(levels), len(others)))
    diagonal = np.zeros((pair_count, len(levels)))
    for (rows, is_training), level_matrix in zip(batches, level_matrices, strict=True):
        if not is_training[split].any():
            continue
        linear_predictor = rows.compute_linear_predictor(coefficients)
        curvature = coordinates.problem.family.compute_curvature(linear_predictor, rows.target)
        weights = extract_pair_curvatures(curvature) * (rows.row_weights * is_training[split])
        features = rows.design_matrix.to_dense(others)
        features -= means[others, None]
        features *= inverse_std[others, None]
        dense += compute_weighted_grams(features, weights)
        diagonal += level_matrix.compute_gram_diagonal(weights)
        for pair_border, pair_weights in zip(border, weights, strict=True):
            pair_border += level_matrix.multiply_transpose(features * pair_weights).T
    class_basis, level_scales = np.eye(output_count), inverse_std[levels]
    border = build_hessian_blocks(border * level_scales[:, None], class_basis)
    return ArrowheadBlocks(
        assemble_hessian(dense, class_basis),
        border.transpose(2, 0, 1, 3).reshape(-1, output_count * len(others)),
        build_hessian_blocks(diagonal * level_scales**2, class_basis).transpose(2, 0, 1),
    )


def _multiply_diagonal_blocks(blocks: Array, vectors: Array) -> Array:
    """Return `blocks` (S, k, C, C) times `vectors` (S, k·C)."""
    products = np.einsum("skab,skb->ska", blocks, vectors.reshape(blocks.shape[:3]))
    return products.reshape(vectors.shape)
