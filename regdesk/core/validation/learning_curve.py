"""Error against the number of training rows, from folds that train on fewer partitions."""

from dataclasses import dataclass, replace

import numpy as np

from regdesk.common.progress import report_progress, track_stage
from regdesk.core.arrays import Array
from regdesk.core.path_fitter import PathFitter, SeparationError
from regdesk.core.problem import Problem
from regdesk.core.validation.path_scoring import ScoredPath, sum_row_errors
from regdesk.core.validation.splits import ValidationSplits

MAX_TRAINING_SIZE_COUNT = 6


@dataclass(frozen=True, eq=False)
class LearningCurve:
    row_counts: Array  # (k,): the mean number of training rows
    lambdas: Array  # (L,)
    training_error: Array  # (L, k)
    validation_error: Array  # (L, k)


def compute_learning_curve(fitter: PathFitter, lambdas: Array) -> LearningCurve:
    """Sizes at which some fold has no finite fit, for example for lack of a class, are skipped."""
    data = fitter.problem.training_data
    sizes = np.unique(np.geomspace(1, data.partition_count - 1, MAX_TRAINING_SIZE_COUNT).round())
    row_counts, training_errors, validation_errors = [], [], []
    for index, size in enumerate(sizes):
        report_progress(index / len(sizes))
        problem = _limit_training_partitions(fitter.problem, int(size))
        fold_row_counts = problem.splits.training_mask[:-1] @ np.diff(data.partition_offsets)
        if fold_row_counts.min() < 2:
            continue
        try:
            with track_stage("Refitting"):
                path = PathFitter(problem, fitter.penalty).fit_path(lambdas)
        except SeparationError:
            continue
        row_counts.append(fold_row_counts.mean())
        training_errors.append(_compute_fold_training_error(problem, path))
        validation_errors.append(path.cv_mean)
    shape = len(row_counts), len(lambdas)
    return LearningCurve(
        np.array(row_counts),
        lambdas,
        np.reshape(training_errors, shape).T,
        np.reshape(validation_errors, shape).T,
    )


def _limit_training_partitions(problem: Problem, max_count: int) -> Problem:
    """Train each fold on the partitions just before its own, which preserves any time order."""
    partition_count = problem.training_data.partition_count
    is_leave_one_out = problem.splits.is_leave_one_out
    splits = ValidationSplits.create_k_fold(partition_count) if is_leave_one_out else problem.splits
    lags = (splits.validation_partitions[:, None] - np.arange(partition_count)) % partition_count
    training_mask = splits.training_mask[:-1] & (lags <= max_count)
    folds = [*range(len(training_mask)), len(training_mask) - 1]  # the final split is not used
    term_mask = problem.allowed_term_mask
    if term_mask is not None:
        term_mask = term_mask[[0] * len(folds) if is_leave_one_out else folds]
    splits = replace(splits, training_mask=training_mask[folds])
    return replace(problem, splits=splits, allowed_term_mask=term_mask)


def _compute_fold_training_error(problem: Problem, path: ScoredPath) -> Array:
    coefficients = path.coefficients
    error_sums = [
        sum_row_errors(problem, coefficients[:, split], partition_mask)
        for split, partition_mask in enumerate(problem.splits.training_mask[:-1])
    ]
    return np.sum(error_sums, axis=0) / problem.split_statistics.total_weight[:-1].sum()
