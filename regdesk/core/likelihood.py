"""Every split's summed loss and its derivatives, from blocked passes over the rows."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import reduce
from itertools import chain, compress
from operator import iadd
from typing import NamedTuple

import numpy as np

from regdesk.common.concurrency import WORKER_COUNT, map_parallel, sum_parallel
from regdesk.common.progress import report_progress
from regdesk.core.arrays import Array, BoolArray, IndexArray, divide_range
from regdesk.core.class_pair_hessians import extract_pair_curvatures
from regdesk.core.matrices.sufficient_statistics import GramSummary
from regdesk.core.problem import Problem
from regdesk.core.single_precision import SINGLE_PRECISION_GRAM_ERROR, convert_to_single_precision
from regdesk.core.training_data import BLOCK_ROW_COUNT, RowBatch

MAX_BATCH_PREDICTOR_COUNT = 500_000  # of z over all splits and classes; it should fit the CPU cache
MIN_BATCH_ROW_COUNT = 64


class LossGradient(NamedTuple):
    loss: Array  # (S,)
    gradient: Array  # (S, C, n + 1), or (S, q) in a solver's coordinates


class SplitBatch(NamedTuple):
    rows: RowBatch
    is_training: Array  # 1 or 0: (S, 1) within one partition, else (S, rows)


class SplitLikelihood:
    def __init__(self, problem: Problem, is_single_precision: bool = False) -> None:
        """With `is_single_precision`, the batches are copies of the rows."""
        self.problem = problem
        self._uses_grams = problem.family.is_quadratic and not problem.is_wide
        self._dtype = np.float32 if is_single_precision else np.float64
        self.gram_error = SINGLE_PRECISION_GRAM_ERROR if is_single_precision else 0.0
        self.batches = _divide_into_batches(problem)
        if is_single_precision:
            self.batches = map_parallel(
                lambda batch: batch._replace(rows=convert_to_single_precision(batch.rows)),
                self.batches,
                10 * problem.training_data.block_element_count,
            )

    def compute_loss_gradient(
        self, coefficients: Array, split_mask: BoolArray | None = None, batch_stride: int = 1
    ) -> LossGradient:
        """Return Σ loss and its gradient over each split's training rows, at θ (S, C, n + 1).

        Splits outside `split_mask` may be left at 0. A `batch_stride` above 1 sums only a sample
        of the batches.
        """
        data, family = self.problem.training_data, self.problem.family
        split_count = len(coefficients)
        if self._uses_grams:
            vectors = np.column_stack([coefficients[:, 0], np.full(split_count, -1.0)])
            products = _multiply_uncentered_grams(self.problem.grams, vectors)
            return LossGradient(np.vecdot(products, vectors) / 2, products[:, None, :-1])
        coefficients = coefficients.astype(self._dtype, copy=False)

        def sum_batch(batch: SplitBatch) -> Array:
            rows, splits = batch.rows, _find_training_splits(batch)
            sums = np.zeros((split_count, 1 + coefficients[0].size))
            if split_mask is not None and not len(splits := splits[split_mask[splits]]):
                return sums
            linear_predictor = rows.compute_linear_predictor(coefficients[splits])
            loss, residual = family.compute_pointwise_loss(linear_predictor, rows.target)
            if data.explicit_weights is not None or batch.is_training.shape[1] > 1:
                weights = self._get_row_weights(batch, splits)
                loss *= weights
                residual *= weights[:, None]
            gradient = rows.design_matrix.multiply_transpose(residual)
            sums[splits, 0], sums[splits, 1:] = loss.sum(axis=1), gradient.reshape(len(splits), -1)
            return sums

        # A trial step may overflow in single precision, and is then rejected by its loss.
        with np.errstate(all="ignore") if self._dtype == np.float32 else nullcontext():
            sums = self._sum_batches(sum_batch, self.batches[::batch_stride], coefficients)
        return LossGradient(sums[:, 0], sums[:, 1:].reshape(coefficients.shape))

    def multiply_gram(self, vector: Array) -> Array:
        """Return XᵀWX·v over the last split's rows, for v (1, n + 1)."""
        if self._uses_grams:
            padded = np.append(vector, 0)[None]
            return _multiply_uncentered_grams(self.problem.grams[-1:], padded)[:, :-1]

        def multiply_batch(batch: SplitBatch) -> Array:
            matrix, weights = (
                batch.rows.design_matrix,
                batch.is_training[-1] * batch.rows.row_weights,
            )
            return matrix.multiply_transpose(matrix.multiply_coefficients(vector) * weights)

        cost = self.problem.training_data.block_element_count
        return sum_parallel(multiply_batch, self.batches, cost)

    def compute_class_pair_grams(self, coefficients: Array, is_shared: bool) -> list[Array]:
        """Return each split's class-pair Gram matrices (pairs, n + 1, n + 1) at θ (S, C, n + 1).

        If `is_shared`, all take their curvature from the last split's θ, in one pass over the rows.
        """
        family = self.problem.family

        def compute_weights(linear_predictor: Array, target: Array) -> Array:
            curvatures = family.compute_curvature(linear_predictor, target)
            return np.array([extract_pair_curvatures(curvature) for curvature in curvatures])

        return self._compute_grams(coefficients, is_shared, compute_weights)

    def compute_class_grams(self, coefficients: Array) -> list[Array]:
        """Return the diagonal blocks (C, n + 1, n + 1) of each split's Hessian."""
        compute_weights = self.problem.family.compute_curvature_diagonal
        return self._compute_grams(coefficients, False, compute_weights)

    def _compute_grams(
        self, coefficients: Array, is_shared: bool, compute_weights: Callable[[Array, Array], Array]
    ) -> list[Array]:
        """`compute_weights` maps z (S, C, rows) and y to the weights (S, B, rows) of B matrices."""
        data, split_count = self.problem.training_data, len(coefficients)
        coefficients = coefficients.astype(self._dtype, copy=False)
        size = coefficients.shape[-1]

        def compute_batch_grams(batch: SplitBatch, splits: IndexArray) -> Array:
            rows = batch.rows
            is_one_gram = is_shared and batch.is_training.shape[1] == 1
            theta = coefficients[-1:] if is_shared else coefficients[splits]
            weights = compute_weights(rows.compute_linear_predictor(theta), rows.target)
            row_weights = self._get_row_weights(batch, splits[:1] if is_one_gram else splits)
            weights = weights * row_weights[:, None]
            grams = rows.design_matrix.compute_gram(weights.reshape(-1, weights.shape[-1]))
            return grams.reshape(len(weights), -1, size, size)

        def sum_split_group(group: IndexArray) -> list[Array]:
            """Each thread sums some of the splits, so that none holds the matrices of all."""
            totals: dict[int, Array] = {}
            for batch in self.batches:
                report_progress()
                if len(splits := np.intersect1d(group, _find_training_splits(batch), True)):
                    for split, grams in zip(
                        splits.tolist(), compute_batch_grams(batch, splits), strict=True
                    ):
                        totals[split] = np.add(grams, totals.get(split, 0.0), out=grams)
            return [totals[split] for split in group.tolist()]

        cost = data.block_element_count * coefficients[0].size
        if is_shared and split_count > 1 and len(self.batches) > 1:
            return self._sum_shared_grams(compute_batch_grams, cost)
        if split_count == 1:
            splits = np.zeros(1, np.intp)
            return list(
                self._sum_batches(
                    lambda batch: compute_batch_grams(batch, splits), self.batches, coefficients
                )
            )
        groups = np.array_split(np.arange(split_count), min(split_count, WORKER_COUNT))
        return list(chain.from_iterable(map_parallel(sum_split_group, groups, cost)))

    def _sum_shared_grams(
        self, compute_batch_grams: Callable[[SplitBatch, IndexArray], Array], cost: float
    ) -> list[Array]:
        """Sum the batches that the same splits train on, and then add those sums to each split."""
        batches_by_splits = defaultdict[tuple[int, ...], list[SplitBatch]](list)
        for batch in self.batches:
            batches_by_splits[tuple(_find_training_splits(batch).tolist())].append(batch)

        def sum_batch_group(splits: tuple[int, ...]) -> Array:
            batches, indices = batches_by_splits[splits], np.array(splits)
            return sum_parallel(lambda batch: compute_batch_grams(batch, indices), batches, cost)[0]

        group_grams = map_parallel(sum_batch_group, list(batches_by_splits), cost)

        def merge_groups(split: int) -> Array:
            is_member = (split in splits for splits in batches_by_splits)
            return reduce(iadd, compress(group_grams, is_member), np.zeros(group_grams[0].shape))

        merge_cost = group_grams[0].size * len(group_grams)
        return map_parallel(merge_groups, range(len(self.problem.splits)), merge_cost)

    def _sum_batches(
        self,
        sum_batch: Callable[[SplitBatch], Array],
        batches: Sequence[SplitBatch],
        coefficients: Array,
    ) -> Array:
        row_count = self.problem.training_data.row_count / len(self.batches)
        cost = (coefficients.size + 50 * coefficients[..., 0].size) * row_count
        return sum_parallel(sum_batch, batches, cost)

    def _get_row_weights(self, batch: SplitBatch, splits: IndexArray) -> Array:
        """Return the weights (splits, rows), with 0 for the rows that a split does not train on."""
        return batch.is_training[splits].astype(self._dtype) * batch.rows.row_weights


def _divide_into_batches(problem: Problem) -> list[SplitBatch]:
    """Return batches that each lie within one partition, or one batch if the rows are few."""
    data, training_mask = problem.training_data, problem.splits.training_mask
    predictors_per_row = len(training_mask) * problem.family.output_count
    max_row_count = max(MIN_BATCH_ROW_COUNT, MAX_BATCH_PREDICTOR_COUNT // predictors_per_row)
    if data.row_count <= min(BLOCK_ROW_COUNT, max_row_count):
        return [SplitBatch(data.all_rows, data.get_row_mask(training_mask).astype(float))]
    batches = []
    for block in data.get_row_blocks(training_mask.any(axis=0)):
        is_training = training_mask[:, block.partition_index, None].astype(float)
        for rows in divide_range(len(block.rows.target), max_row_count):
            batches.append(SplitBatch(block.rows.select_rows(rows), is_training))
    return batches


def _find_training_splits(batch: SplitBatch) -> IndexArray:
    return batch.is_training.any(axis=1).nonzero()[0]


def _multiply_uncentered_grams(grams: list[GramSummary], vectors: Array) -> Array:
    """Multiply each split's uncentered Gram matrix of [1, X, y] by its vector (S, n + 2)."""
    products = np.empty_like(vectors)
    for product, gram, vector in zip(products, grams, vectors, strict=True):
        product[0] = gram.total_weight * (vector[0] + vector[1:] @ gram.mean)
        product[1:] = gram.scatter @ vector[1:] + product[0] * gram.mean
    return products
