"""The order in which whole columns enter or leave a model, by validation error.

Each trial is a lightly penalized least-squares fit, computed from the folds' Gram matrices. A loss
that is not quadratic is replaced by its quadratic approximation at the intercept-only model.
"""

from collections.abc import Callable, Iterator
from itertools import compress
from typing import NamedTuple

import numpy as np

from regdesk.common.progress import report_progress
from regdesk.core.arrays import Array, BoolArray, IndexArray, compute_safe_reciprocal
from regdesk.core.matrices.sufficient_statistics import GramSummary
from regdesk.core.problem import Problem

MAX_STEPS_WITHOUT_IMPROVEMENT = 10  # of a forward selection
MAX_SINGLE_STEP_COLUMN_COUNT = 40  # a larger model gains or loses a tenth of its columns per step
MIN_RIDGE_PENALTY = 1e-6
MIN_RELATIVE_CURVATURE = 1e-10  # keeps the working response finite


class FoldScatter(NamedTuple):
    """Sums of products of the scaled [X, Y] about the training mean. Each is (n + R, n + R)."""

    training_scatter: Array
    validation_scatter: Array


class CandidateGroup(NamedTuple):
    """g candidate columns that each add or remove the same number of terms."""

    column_indices: IndexArray  # (g,)
    term_indices: IndexArray  # (g, size)


class CandidateErrors(NamedTuple):
    current_error: float  # of the current model, summed over the validation rows
    error_changes: Array  # for each candidate, in the order of the groups


type CandidateEvaluator = Callable[
    [FoldScatter, Array, IndexArray, list[CandidateGroup]], CandidateErrors
]


def compute_term_mask(column_mask: BoolArray, term_column_mask: BoolArray) -> BoolArray:
    """Return the terms (…, n) that use only the columns in `column_mask` (…, k).

    `term_column_mask` (n, k) holds the columns that each term uses.
    """
    return (~column_mask).astype(np.float32) @ term_column_mask.T.astype(np.float32) == 0


class StepwiseSearch:
    def __init__(
        self, problem: Problem, penalty_factors: Array, term_column_mask: BoolArray
    ) -> None:
        """`term_column_mask` (n, k) holds the columns that each term uses."""
        term_std = np.where(np.isinf(penalty_factors), 0.0, problem.split_statistics.term_std[-1])
        self.row_count = problem.training_data.row_count
        self.term_column_mask, self.varying_term_mask = term_column_mask, term_std > 0
        self.penalty_factors = np.where(self.varying_term_mask, penalty_factors, 1.0)
        if problem.min_term_scales is not None:  # the scatters are of standardized terms
            scale_ratios = problem.min_term_scales * compute_safe_reciprocal(term_std)
            self.penalty_factors *= np.maximum(scale_ratios, 1) ** 2
        self.fold_scatters = _compute_fold_scatters(problem, term_std)
        self.baseline_error = sum(
            fold.validation_scatter.diagonal()[len(term_std) :].sum() for fold in self.fold_scatters
        )
        self.unexplained_fraction = 1.0  # the latest model's error over the baseline's

    def iterate_forward_steps(self) -> Iterator[BoolArray]:
        """Yield the model's columns (k,) after each step."""
        is_selected = np.zeros(self.term_column_mask.shape[1], dtype=bool)
        error_history = []
        while not is_selected.all():
            is_required = self.term_column_mask & ~is_selected
            added_terms = is_required & (is_required.sum(axis=1) == 1)[:, None]
            is_selected = self._toggle_best_columns(
                is_selected, ~is_selected, added_terms, _evaluate_additions, default_change=np.inf
            )
            yield is_selected
            error_history.append(self.unexplained_fraction)
            steps_since_best = len(error_history) - np.argmin(error_history)
            if (
                steps_since_best > MAX_STEPS_WITHOUT_IMPROVEMENT
                or is_selected.sum() >= self.row_count
            ):
                return

    def iterate_backward_steps(self) -> Iterator[BoolArray]:
        """Yield the model's columns (k,) at the start and after each step."""
        is_selected = np.ones(self.term_column_mask.shape[1], dtype=bool)
        yield is_selected
        while is_selected.sum() > 1:
            term_mask = compute_term_mask(is_selected, self.term_column_mask)
            removed_terms = self.term_column_mask & term_mask[:, None]
            is_selected = self._toggle_best_columns(
                is_selected, is_selected, removed_terms, _evaluate_removals, default_change=-np.inf
            )
            yield is_selected

    def _toggle_best_columns(
        self,
        is_selected: BoolArray,
        is_candidate: BoolArray,
        changed_terms: BoolArray,
        evaluate_candidates: CandidateEvaluator,
        default_change: float,
    ) -> BoolArray:
        """Return `is_selected` (k,) with the best candidates toggled.

        `changed_terms` (n, k) holds the terms that each column adds or removes. A column that
        changes no varying term is ranked by `default_change`.
        """
        term_mask = compute_term_mask(is_selected, self.term_column_mask)
        active_terms = np.flatnonzero(term_mask & self.varying_term_mask)
        groups = _group_candidates(changed_terms & self.varying_term_mask[:, None])
        # The best λ if the terms share the target's variance equally, given the remaining noise.
        lam = (len(active_terms) + 1) * self.unexplained_fraction
        ridge = lam * self.penalty_factors + MIN_RIDGE_PENALTY
        error_changes, error = np.full(len(is_selected), default_change), 0.0
        if groups:
            columns = np.concatenate([group.column_indices for group in groups])
            error_changes[columns] = 0
            for fold in self.fold_scatters:
                report_progress()
                fold_errors = evaluate_candidates(fold, ridge, active_terms, groups)
                error_changes[columns] += fold_errors.error_changes
                error += fold_errors.current_error
        candidates, selected_count = np.flatnonzero(is_candidate), int(is_selected.sum())
        step_size = max(1, min(selected_count // 10, selected_count - MAX_SINGLE_STEP_COLUMN_COUNT))
        best_columns = candidates[np.argsort(error_changes[candidates], kind="stable")[:step_size]]
        best_change = error_changes[best_columns[0]]
        if self.baseline_error and np.isfinite(best_change):
            self.unexplained_fraction = float(
                np.clip((error + best_change) / self.baseline_error, 0, 1)
            )
        return is_selected ^ np.isin(np.arange(len(is_selected)), best_columns)


def _build_least_squares_target(problem: Problem) -> tuple[Array, Array | None]:
    """Return the responses Y (R, m) and the row weights (m,) that approximate the loss."""
    data, family = problem.training_data, problem.family
    if family.is_quadratic:
        return data.adjusted_target[None], data.explicit_weights
    if family.is_classifier and data.offset is None:
        indicators = data.target == np.unique(data.target)[:, None]
        return indicators.astype(float), data.explicit_weights
    linear_predictor = np.full((1, data.row_count), problem.initial_fit.intercepts[-1])
    if data.offset is not None:
        linear_predictor += data.offset
    residual = family.compute_pointwise_loss(linear_predictor, data.target).residual
    curvature = family.compute_curvature(linear_predictor, data.target)[0, 0]
    curvature = np.maximum(curvature, MIN_RELATIVE_CURVATURE * curvature.mean() or 1.0)
    return -residual / curvature, curvature * data.row_weights


def _compute_fold_scatters(problem: Problem, term_std: Array) -> list[FoldScatter]:
    responses, weights = _build_least_squares_target(problem)
    grams = problem.training_data.compute_partition_grams(
        responses, None if weights is None else weights / weights.mean()
    )
    scales = np.append(compute_safe_reciprocal(term_std), np.ones(len(responses)))
    for gram in grams:
        gram.mean[...] *= scales
        gram.scatter[...] *= scales
        gram.scatter[...] *= scales[:, None]
    splits, scatters = problem.splits, []
    for mask, validation_mask in zip(splits.training_mask, splits.validation_mask, strict=False):
        report_progress()
        training = GramSummary.merge_summaries(list(compress(grams, mask)))
        validation = GramSummary.merge_summaries(list(compress(grams, validation_mask)))
        mean_difference = validation.mean - training.mean
        recentering = validation.total_weight * np.outer(mean_difference, mean_difference)
        scatters.append(FoldScatter(training.scatter, validation.scatter + recentering))
    return scatters


def _group_candidates(changed_terms: BoolArray) -> list[CandidateGroup]:
    sizes, groups = changed_terms.sum(axis=0), []
    for size in np.unique(sizes[sizes > 0]):
        columns = np.flatnonzero(sizes == size)
        term_indices = np.nonzero(changed_terms.T[columns])[1].reshape(len(columns), size)
        groups.append(CandidateGroup(columns, term_indices))
    return groups


def _evaluate_additions(
    fold: FoldScatter, ridge: Array, active_terms: IndexArray, groups: list[CandidateGroup]
) -> CandidateErrors:
    """Fit each candidate to the responses, after regressing both on the active terms."""
    responses = np.arange(len(ridge), len(fold.training_scatter))[None]
    training, validation = (
        fold.training_scatter[active_terms],
        fold.validation_scatter[active_terms],
    )
    loadings = np.linalg.solve(training[:, active_terms] + np.diag(ridge[active_terms]), training)
    residual_products = validation - validation[:, active_terms] @ loadings

    def compute_training_scatter(a: IndexArray, b: IndexArray) -> Array:
        return _get_blocks(fold.training_scatter, a, b) - _multiply_blocks(training, a, loadings, b)

    def compute_validation_scatter(a: IndexArray, b: IndexArray) -> Array:
        explained = _multiply_blocks(validation, a, loadings, b)
        explained += _multiply_blocks(loadings, a, residual_products, b)
        return _get_blocks(fold.validation_scatter, a, b) - explained

    changes = []
    for _, terms in groups:
        system = compute_training_scatter(terms, terms) + ridge[terms][:, None] * np.eye(
            terms.shape[1]
        )
        step = np.linalg.solve(system, compute_training_scatter(terms, responses))
        curvature = compute_validation_scatter(terms, terms)
        changes.append(
            _compute_error_change(step, curvature, compute_validation_scatter(terms, responses))
        )
    error = np.trace(compute_validation_scatter(responses, responses)[0])
    return CandidateErrors(float(error), np.concatenate(changes))


def _evaluate_removals(
    fold: FoldScatter, ridge: Array, active_terms: IndexArray, groups: list[CandidateGroup]
) -> CandidateErrors:
    """With A the inverse of the system, removing terms g changes θ by −A[:, g]·A[g, g]⁻¹·θ[g]."""
    responses = slice(len(ridge), None)
    training, validation = (
        fold.training_scatter[active_terms],
        fold.validation_scatter[active_terms],
    )
    inverse = np.linalg.inv(training[:, active_terms] + np.diag(ridge[active_terms]))
    coefficients = inverse @ training[:, responses]
    residual_products = validation[:, responses] - validation[:, active_terms] @ coefficients
    report_progress()
    scatter_times_inverse = np.dot(validation[:, active_terms], inverse)
    projections = inverse @ residual_products
    changes = []
    for _, terms in groups:
        indices = np.searchsorted(active_terms, terms)
        step = -np.linalg.solve(_get_blocks(inverse, indices, indices), coefficients[indices])
        curvature = _multiply_blocks(inverse, indices, scatter_times_inverse, indices)
        changes.append(_compute_error_change(step, curvature, projections[indices]))
    explained = np.vdot(coefficients, validation[:, responses] + residual_products)
    error = np.trace(fold.validation_scatter[responses, responses]) - explained
    return CandidateErrors(float(error), np.concatenate(changes))


def _get_blocks(matrix: Array, rows: IndexArray, columns: IndexArray) -> Array:
    """Return matrix[rows, columns] (g, i, j) for `rows` (g, i) and `columns` (g, j)."""
    return matrix[rows[:, :, None], columns[:, None, :]]


def _multiply_blocks(left: Array, a: IndexArray, right: Array, b: IndexArray) -> Array:
    """Return left[:, a]ᵀ·right[:, b] (g, i, j) for `a` (g, i) and `b` (g, j)."""
    return left.T[a] @ right.T[b].mT


def _compute_error_change(step: Array, curvature: Array, projections: Array) -> Array:
    """Return stepᵀ·curvature·step − 2·stepᵀ·projections (g,), summed over the responses."""
    return (step * (curvature @ step - 2 * projections)).sum(axis=(1, 2))
