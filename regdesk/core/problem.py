"""An optimization problem without its penalty: training rows, splits and a family.

J(θ) = (1/m)·[Σᵢ lossᵢ + λ·Σⱼ wⱼ·((1 − ρ)/2·θⱼ² + ρ·s·|θⱼ|)], with θⱼ in units of
`Problem.term_scales`. Solvers return θ in the terms' original units, for the shifted terms.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import NamedTuple, Self

import numpy as np

from regdesk.core.arrays import Array, BoolArray, IndexArray
from regdesk.core.families.base import Family
from regdesk.core.initial_fit import InitialFit, fit_intercepts
from regdesk.core.matrices.sufficient_statistics import ColumnMoments, GramSummary, QrFactor
from regdesk.core.penalty import Penalty, PenaltyWeights
from regdesk.core.training_data import TrainingData
from regdesk.core.validation.splits import ValidationSplits

RELATIVE_ROUNDING_ERROR = 3e-14  # a standard deviation below this fraction of the RMS is noise
# The sparse solvers need this many levels, in categories of at least MIN_SPARSE_CATEGORY_SIZE.
MIN_SPARSE_LEVEL_COUNT = 400
MIN_SPARSE_CATEGORY_SIZE = 32


class SplitStatistics(NamedTuple):
    """Each split's statistics, from its training rows only."""

    total_weight: Array  # (S,)
    term_means: Array  # (S, n), of the shifted terms
    term_std: Array  # (S, n); exactly 0 where the term is constant or not allowed
    term_rms: Array  # (S, n): the root mean square, before or after shifting, whichever is larger
    target_mean: Array  # (S,), of y − offset
    target_std: Array  # (S,), of y − offset


@dataclass(frozen=True, eq=False)
class Problem:
    training_data: TrainingData
    splits: ValidationSplits
    family: Family
    is_standardized: bool = True
    allowed_term_mask: BoolArray | None = None  # (S, n): the terms that each split may use
    cluster_ids: IndexArray | None = None  # (m,): rows with equal IDs are not independent
    min_term_scales: Array | None = None  # (n,): lower bounds for `term_scales`

    def __post_init__(self) -> None:
        if self.training_data.offset is not None and self.family.output_count > 1:
            raise ValueError(
                f"`offset` needs a family with one output; got {self.family.output_count}."
            )

    @cached_property
    def is_wide(self) -> bool:
        """Whether terms outnumber rows, so that m × m matrices are smaller than n × n ones."""
        row_counts = self.splits.training_mask @ np.diff(self.training_data.partition_offsets)
        return bool(self.training_data.term_count > row_counts.max())

    @cached_property
    def is_sparse(self) -> bool:
        """Whether most terms are levels of large categories, so that no n × n array is formed."""
        sizes = map(len, self.training_data.design_matrix.category_columns)
        level_count = sum(size for size in sizes if size >= MIN_SPARSE_CATEGORY_SIZE)
        return level_count >= max(MIN_SPARSE_LEVEL_COUNT, self.training_data.term_count / 2)

    @property
    def has_gram_matrices(self) -> bool:
        """Whether `grams` is small enough to be computed by default."""
        return not (self.is_wide or self.is_sparse)

    @cached_property
    def training_fractions(self) -> Array:
        """m′/m (S,): a fold that trains on m′ rows uses λ·m′/m, the same penalty per row."""
        weights = self.training_data.partition_weights
        fractions = self.splits.training_mask @ weights / weights.sum()
        if self.splits.is_leave_one_out:
            fractions[0] -= 1 / self.training_data.row_count
        return fractions

    @cached_property
    def grams(self) -> list[GramSummary]:
        """The summary of [X, y − offset] over each split's training rows."""
        return [
            GramSummary.merge_summaries(list(compress(self.training_data.partition_grams, mask)))
            for mask in self.splits.training_mask
        ]

    def compute_qr_factor(self, split: int) -> QrFactor:
        data = self.training_data
        if self.is_wide:
            return data.compute_qr_factor(self.get_training_row_indices(split))
        factors = compress(data.partition_qr_factors, self.splits.training_mask[split])
        return QrFactor.merge_summaries(list(factors))

    def get_training_row_indices(self, split: int) -> IndexArray:
        return np.flatnonzero(self.training_data.get_row_mask(self.splits.training_mask[split]))

    @cached_property
    def split_statistics(self) -> SplitStatistics:
        summaries = self.grams if self.has_gram_matrices else self._merge_moments()
        total_weight = np.array([summary.total_weight for summary in summaries], dtype=float)
        means = np.array([summary.mean for summary in summaries])
        squares = np.array([summary.sum_of_squares for summary in summaries])
        std = np.sqrt(squares / total_weight[:, None])
        term_means, term_std = means[:, :-1], std[:, :-1]
        unshifted_means = term_means + self.training_data.term_shifts
        term_rms = np.hypot(term_std, np.maximum(np.abs(unshifted_means), np.abs(term_means)))
        is_usable = term_std > RELATIVE_ROUNDING_ERROR * term_rms
        if self.allowed_term_mask is not None:
            is_usable &= self.allowed_term_mask
        term_std = np.where(is_usable, term_std, 0.0)
        return SplitStatistics(
            total_weight, term_means, term_std, term_rms, means[:, -1], std[:, -1]
        )

    @cached_property
    def term_scales(self) -> Array:
        """The divisor (S, n) of each term before the penalty applies: 1 if scaling is off."""
        term_std = self.split_statistics.term_std
        if not self.is_standardized:
            return np.ones(term_std.shape)
        if self.min_term_scales is None:
            return term_std
        return np.maximum(term_std, self.min_term_scales)

    @cached_property
    def predictor_scale(self) -> Array:
        """The size (S,) of a typical change in z: 1 on a log or log-odds scale."""
        if self.family.is_predictor_in_target_units:
            return self.split_statistics.target_std
        return np.ones(len(self.splits))

    @cached_property
    def initial_fit(self) -> InitialFit:
        data, family, split_count = self.training_data, self.family, len(self.splits)
        if family.is_quadratic:
            statistics = self.split_statistics
            loss = statistics.total_weight * statistics.target_std**2 / 2
            ones = np.ones(split_count)
            return InitialFit(statistics.target_mean, loss, ones, np.full(split_count, True))
        if family.is_classifier and data.offset is None:
            # Equal probabilities are a safe start, and need no pass over the rows.
            statistics, output_count = self.split_statistics, family.output_count
            loss = statistics.total_weight * np.log(max(2, output_count))
            curvature = statistics.target_std**2 if output_count == 1 else 1 / output_count
            zeros = np.zeros(split_count)
            return InitialFit(zeros, loss, zeros + curvature, self.has_finite_intercept)
        if self.family.is_predictor_in_target_units:
            start = self.split_statistics.target_mean
        else:
            start = np.full(split_count, 0.0 if data.offset is None else -data.offset.mean())
        return fit_intercepts(data, self.splits.training_mask, family, start, self.predictor_scale)

    @cached_property
    def typical_curvature(self) -> float:
        """The family's bound on ∂²loss/∂z² or, without one, the initial fit's mean curvature."""
        if math.isfinite(self.family.max_curvature):
            return self.family.max_curvature
        return float(self.initial_fit.mean_curvature[-1])

    @cached_property
    def curvature_scale(self) -> float:
        """The order of magnitude of a Hessian relative to XᵀX, for error bounds."""
        return 1.0 if math.isfinite(self.family.max_curvature) else self.typical_curvature

    @cached_property
    def has_finite_intercept(self) -> BoolArray:
        """(S,): false for a split that lacks a class or, say, has only zero counts."""
        if self.family.is_classifier:
            return np.all(self._count_classes() > 0, axis=1)
        if self.family.is_quadratic:
            return np.full(len(self.splits), True)
        return self.initial_fit.converged

    def find_missing_class(self) -> int | None:
        """Return the index of a class that is absent from some split's training rows."""
        if not self.family.is_classifier:
            return None
        missing_classes = np.flatnonzero((self._count_classes() == 0).any(axis=0))
        return int(missing_classes[0]) if len(missing_classes) else None

    def compute_usable_term_std(self, penalty: Penalty) -> Array:
        """Return the standard deviations (S, n), with 0 for every term that is fixed at zero."""
        return np.where(penalty.excluded_mask, 0.0, self.split_statistics.term_std)

    def compute_penalty_weights(self, penalty: Penalty) -> PenaltyWeights:
        """Return each split's penalty (S, n) at λ = 1 on the standardized coefficients θ·std."""
        term_std = self.compute_usable_term_std(penalty)
        multipliers = np.where(term_std > 0, self.training_fractions[:, None], 0.0)
        units = np.divide(
            term_std, self.term_scales, out=np.ones(term_std.shape), where=term_std > 0
        )
        return penalty.compute_weights(multipliers, units, self.l1_scale[:, None])

    @property
    def l1_scale(self) -> Array:
        """The s (S,) of the objective, which makes ρ independent of a linear target's units."""
        return self.predictor_scale

    def compute_penalty_value(self, penalty: Penalty, coefficients: Array) -> float:
        """Return the penalty at λ = 1 for the last split's θ (C, n + 1)."""
        scaled = coefficients[:, None, 1:] * self.compute_usable_term_std(penalty)
        return float(self.compute_penalty_weights(penalty).compute_value(scaled)[:, -1].sum())

    def select_terms(self, term_indices: IndexArray) -> Self:
        mask = None if self.allowed_term_mask is None else self.allowed_term_mask[:, term_indices]
        data = self.training_data.select_terms(term_indices)
        min_scales = None if self.min_term_scales is None else self.min_term_scales[term_indices]
        return replace(self, training_data=data, allowed_term_mask=mask, min_term_scales=min_scales)

    def select_final_split(self) -> Self:
        return self.select_splits(np.s_[-1:])

    def select_splits(self, selector: slice | BoolArray) -> Self:
        """Return a problem of some splits, which can be solved but has no validation rows."""
        mask = None if self.allowed_term_mask is None else self.allowed_term_mask[selector]
        splits = ValidationSplits(self.splits.training_mask[selector], np.arange(0))
        return replace(self, splits=splits, allowed_term_mask=mask)

    def _merge_moments(self) -> list[ColumnMoments]:
        moments = self.training_data.partition_moments
        return [
            ColumnMoments.merge_summaries(list(compress(moments, mask)))
            for mask in self.splits.training_mask
        ]

    def _count_classes(self) -> IndexArray:
        """Return the number of training rows (S, classes)."""
        data, class_count = self.training_data, max(2, self.family.output_count)
        partition_counts = [
            np.bincount(target.astype(np.intp), minlength=class_count)
            for target in np.split(data.target, data.partition_offsets[1:-1])
        ]
        return self.splits.training_mask @ np.array(partition_counts)


class PathSolution(NamedTuple):
    coefficients: Array  # (L, S, C, n + 1)
    converged: BoolArray  # (L, S)

    @classmethod
    def create_zeros(cls, problem: Problem, lambda_count: int) -> Self:
        shape = lambda_count, len(problem.splits)
        coefficient_shape = problem.family.output_count, problem.training_data.term_count + 1
        return cls(np.zeros(shape + coefficient_shape), np.zeros(shape, dtype=bool))

    def assign_lambdas(self, selector: slice | BoolArray, solution: PathSolution) -> None:
        self.coefficients[selector], self.converged[selector] = solution

    def assign_split(
        self, problem: Problem, split: int, centered_intercepts: Array, slopes: Array
    ) -> None:
        """Store `slopes` (L, C, n), and θ₀ = `centered_intercepts` − Σ θⱼx̄ⱼ."""
        term_means = problem.split_statistics.term_means[split]
        self.coefficients[:, split, :, 0] = centered_intercepts - slopes @ term_means
        self.coefficients[:, split, :, 1:] = slopes
