"""Training and validation error along a path, as means of the family's row errors."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from regdesk.common.concurrency import map_parallel
from regdesk.common.progress import report_progress
from regdesk.core.arrays import (
    Array,
    BoolArray,
    IndexArray,
    Selector,
    divide_range,
    to_slice_if_contiguous,
)
from regdesk.core.influence import InfluenceEstimator
from regdesk.core.matrices.sufficient_statistics import GramSummary
from regdesk.core.problem import PathSolution, Problem
from regdesk.core.single_precision import convert_to_single_precision, supports_single_precision
from regdesk.core.training_data import BLOCK_ROW_COUNT, RowBlock, TrainingData

CATASTROPHIC_CANCELLATION_RATIO = 1e-8  # a sum this much smaller than its terms has lost its digits
MIN_SPARSE_GRAM_ERROR_RATIO = 1e-4  # likewise: the levels are uncentered, and summed in sequence
# A log loss is summed in single precision for this many λ, if Σ|θⱼxⱼ| is small and the loss is not.
MIN_SINGLE_PRECISION_LAMBDA_COUNT = 10
MAX_SINGLE_PRECISION_MAGNITUDE = 100.0
MIN_SINGLE_PRECISION_ERROR = 0.02
# These keep z (L, C, rows) in the CPU cache.
SCORING_ELEMENT_COUNT, MIN_SCORING_ROW_COUNT = 170_000, 512
LEAVE_ONE_OUT_ROW_COUNT = 1024


@dataclass(frozen=True, eq=False)
class ScoredPath:
    """Every split, solved and scored at decreasing values of λ."""

    lambdas: Array  # (L,)
    coefficients: Array  # (L, S, C, n + 1)
    converged: BoolArray  # (L, S)
    training_error: Array  # (L,): the final split's mean error on its training rows
    cv_mean: Array  # (L,): the mean error over all validation rows
    cv_standard_error: Array  # (L,): from the variance between folds

    def select_lambdas(self, indices: IndexArray) -> Self:
        return type(self)(*(getattr(self, field.name)[indices] for field in fields(self)))

    def merge_path(self, other: Self) -> Self:
        pairs = ((getattr(self, field.name), getattr(other, field.name)) for field in fields(self))
        merged = type(self)(*map(np.concatenate, pairs))
        return merged.select_lambdas(np.argsort(-merged.lambdas))

    @property
    def min_error_index(self) -> int:
        return int(np.argmin(self.cv_mean))

    @property
    def one_standard_error_index(self) -> int:
        """The index of the largest λ within one standard error of the minimum."""
        index = self.min_error_index
        return int(np.argmax(self.cv_mean <= self.cv_mean[index] + self.cv_standard_error[index]))

    def select_best_lambda(self, within_one_standard_error: bool) -> float:
        index = self.one_standard_error_index if within_one_standard_error else self.min_error_index
        return float(self.lambdas[index])


class _ValidationScore(NamedTuple):
    mean: Array  # (L,)
    standard_error: Array  # (L,)


def score_path(influence: InfluenceEstimator, lambdas: Array, solution: PathSolution) -> ScoredPath:
    problem = influence.problem
    coefficients = solution.coefficients
    error_sum = sum_row_errors(problem, coefficients[:, -1], problem.splits.training_mask[-1])
    training_error = error_sum / problem.split_statistics.total_weight[-1]
    if problem.splits.is_leave_one_out:
        predict_rows = influence.build_leave_one_out_predictor(lambdas, coefficients[:, 0])
        validation_score = _score_leave_one_out(problem, predict_rows, len(lambdas))
    else:
        validation_score = _score_folds(problem, coefficients)
    return ScoredPath(lambdas, *solution, training_error, *validation_score)


def sum_row_errors(problem: Problem, coefficients: Array, partition_mask: BoolArray) -> Array:
    """Return the weighted error sums (L,) of θ (L, C, n + 1) over the masked partitions."""
    data, family = problem.training_data, problem.family
    sums: Array = np.zeros(len(coefficients))
    needs_rows: BoolArray = np.ones(len(coefficients), dtype=bool)
    if family.is_quadratic and problem.has_gram_matrices:
        grams = [data.partition_grams[index] for index in np.flatnonzero(partition_mask)]
        gram = GramSummary.merge_summaries(grams)
        sums, needs_rows = _sum_squared_errors_from_gram(gram, coefficients[:, 0])
    elif family.is_quadratic and problem.is_sparse and partition_mask.all():
        sums, needs_rows = _sum_squared_errors_from_sparse_gram(data, coefficients[:, 0])
    elif (
        len(coefficients) >= MIN_SINGLE_PRECISION_LAMBDA_COUNT
        and family.is_classifier
        and supports_single_precision(problem)
    ):
        sums, needs_rows = _sum_errors_in_single_precision(problem, coefficients, partition_mask)
    if not needs_rows.any():
        return sums
    coefficients = coefficients[needs_rows]
    if problem.is_sparse:  # sparse products read θ term by term, and would copy it for each block
        coefficients = np.moveaxis(np.moveaxis(coefficients, -1, 0).copy(), 0, -1)
    sums[needs_rows] = _sum_errors_from_rows(problem, coefficients, partition_mask)
    return sums


def _sum_errors_in_single_precision(
    problem: Problem, coefficients: Array, partition_mask: BoolArray
) -> tuple[Array, BoolArray]:
    """Return the log loss sums (L,), and where rounding may have made them inaccurate."""
    statistics = problem.split_statistics
    term_rms = np.hypot(statistics.term_std[-1], statistics.term_means[-1])
    magnitudes = (np.abs(coefficients) @ np.append(1, term_rms)).max(axis=1)
    is_safe, sums = magnitudes < MAX_SINGLE_PRECISION_MAGNITUDE, np.zeros(len(coefficients))
    if is_safe.any():
        rounded = coefficients[is_safe].astype(np.float32)
        sums[is_safe] = _sum_errors_from_rows(problem, rounded, partition_mask)
    total_weight = problem.training_data.partition_weights @ partition_mask
    return sums, ~(sums > MIN_SINGLE_PRECISION_ERROR * total_weight)


def _sum_errors_from_rows(
    problem: Problem, coefficients: Array, partition_mask: BoolArray
) -> Array:
    """Round the rows to the precision of `coefficients`, and sum their errors in double."""
    data = problem.training_data
    max_row_count = max(MIN_SCORING_ROW_COUNT, SCORING_ELEMENT_COUNT // coefficients[..., 0].size)

    def sum_block(block: RowBlock) -> Array:
        block_sums = np.zeros(len(coefficients))
        for row_slice in divide_range(len(block.rows.target), max_row_count):
            report_progress()
            rows = block.rows.select_rows(row_slice)
            weights = rows.row_weights
            if coefficients.dtype == np.float32:
                rows = convert_to_single_precision(rows)
            linear_predictor = rows.compute_linear_predictor(coefficients)
            errors = problem.family.compute_row_errors(linear_predictor, rows.target)
            block_sums += np.dot(errors, weights)
        return block_sums

    blocks, cost = data.get_row_blocks(partition_mask), data.block_element_count * len(coefficients)
    return np.sum(map_parallel(sum_block, blocks, cost * coefficients.shape[1]), axis=0)


def iterate_held_out_predictions(
    influence: InfluenceEstimator, path: ScoredPath, row_indices: IndexArray
) -> Iterator[tuple[IndexArray, Array]]:
    """Yield blocks of ascending `row_indices`, each with its out-of-fold z (L, C, rows)."""
    data, splits = influence.problem.training_data, influence.problem.splits
    folds: list[tuple[IndexArray, Callable[[Selector], Array]]]
    if splits.is_leave_one_out:
        predict_rows = influence.build_leave_one_out_predictor(
            path.lambdas, path.coefficients[:, 0]
        )
        folds = [(row_indices, predict_rows)]
    else:

        def predict_fold(split: int, rows: Selector) -> Array:
            return data.get_rows(rows).compute_linear_predictor(path.coefficients[:, split])

        bounds = np.searchsorted(row_indices, data.partition_offsets)
        folds = [
            (row_indices[start:stop], partial(predict_fold, split))
            for split, (start, stop) in enumerate(splits.find_validation_ranges(bounds))
        ]
    for fold_indices, predict_rows in folds:
        for start in range(0, len(fold_indices), BLOCK_ROW_COUNT):
            report_progress()
            block_indices = fold_indices[start : start + BLOCK_ROW_COUNT]
            yield block_indices, predict_rows(to_slice_if_contiguous(block_indices))


def _score_folds(problem: Problem, coefficients: Array) -> _ValidationScore:
    data, validation_mask = problem.training_data, problem.splits.validation_mask
    error_sums = map_parallel(
        lambda split: sum_row_errors(problem, coefficients[:, split], validation_mask[split]),
        range(len(validation_mask)),
        0 if problem.family.is_quadratic else data.block_element_count * len(coefficients),
    )
    weights = validation_mask @ data.partition_weights
    fold_means = np.array(error_sums).T / weights
    mean = fold_means @ weights / weights.sum()
    variance = (fold_means - mean[:, None]) ** 2 @ weights / weights.sum()
    return _ValidationScore(mean, np.sqrt(variance / max(len(weights) - 1, 1)))


def _score_leave_one_out(
    problem: Problem, predict_rows: Callable[[Selector], Array], lambda_count: int
) -> _ValidationScore:
    data = problem.training_data

    def sum_error_moments(start: int) -> Array:
        rows = slice(start, start + LEAVE_ONE_OUT_ROW_COUNT)
        errors = problem.family.compute_row_errors(predict_rows(rows), data.target[rows])
        return np.array([errors @ data.row_weights[rows], errors**2 @ data.row_weights[rows]])

    starts = range(0, data.row_count, LEAVE_ONE_OUT_ROW_COUNT)
    cost = LEAVE_ONE_OUT_ROW_COUNT * data.term_count * lambda_count
    moment_sums = np.sum(map_parallel(sum_error_moments, starts, cost), axis=0)
    mean, mean_square = moment_sums / data.row_weights.sum()
    return _ValidationScore(
        mean, np.sqrt(np.maximum(mean_square - mean**2, 0) / (data.row_count - 1))
    )


def _sum_squared_errors_from_gram(
    gram: GramSummary, coefficients: Array
) -> tuple[Array, BoolArray]:
    """Return Σ (z − y)² (L,) for θ (L, n + 1), and where cancellation has made it inaccurate."""
    vectors = np.column_stack([coefficients[:, 1:], np.full(len(coefficients), -1.0)])
    mean_errors = coefficients[:, 0] + vectors @ gram.mean
    sums = np.vecdot(np.dot(vectors, gram.scatter), vectors) + gram.total_weight * mean_errors**2
    return sums, sums < CATASTROPHIC_CANCELLATION_RATIO * (vectors**2 @ gram.sum_of_squares)


def _sum_squared_errors_from_sparse_gram(
    data: TrainingData, coefficients: Array
) -> tuple[Array, BoolArray]:
    """Return the same as `_sum_squared_errors_from_gram`, over all rows."""
    layout, gram, weights = data.sparse_layout, data.sparse_gram, data.row_weights
    target_mean = np.average(data.adjusted_target, weights=weights)
    target, x = data.adjusted_target - target_mean, coefficients[:, layout.column_order]
    x[:, 0] -= target_mean
    target_products, target_squares = (
        layout.multiply_transpose(target * weights),
        target**2 @ weights,
    )
    sums = np.vecdot(gram.multiply_vector(x) - 2 * target_products, x) + target_squares
    return sums, sums < MIN_SPARSE_GRAM_ERROR_RATIO * (x**2 @ gram.diagonal + target_squares)
