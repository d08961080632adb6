"""Every split's summed loss as a function of b, in forms that suit different design matrices."""

import numpy as np

from regdesk.common.memory import check_allocation
from regdesk.common.progress import report_progress
from regdesk.core.arrays import Array, IndexArray
from regdesk.core.likelihood import LossGradient, SplitLikelihood
from regdesk.core.penalty import PenaltyWeights
from regdesk.core.single_precision import supports_single_precision
from regdesk.core.solvers.arrowhead_hessian import ArrowheadHessian, ArrowheadLayout
from regdesk.core.solvers.class_block_hessian import build_hessians
from regdesk.core.solvers.coordinates import ScaledCoordinates
from regdesk.core.solvers.hessians import (
    HessianOperator,
    create_dense_hessian,
    multiply_symmetric_matrices,
)
from regdesk.core.solvers.protocols import ObjectiveTraits, SmoothObjective
from regdesk.core.solvers.split_features import SplitFeaturesObjective

# A category is eliminated if it has this fraction of the terms, in a matrix below this density.
MIN_ARROWHEAD_TERM_FRACTION = 0.6
MAX_ARROWHEAD_DENSITY = 0.1
MAX_COPIED_ELEMENT_COUNT = 2e5  # up to here, a copy of the rows for each split fits the CPU cache
MAX_ROUNDING_SAMPLE_ROW_COUNT = 20_000
ROUNDING_SAMPLE_INTERVAL = 3  # in computations of the Hessians


def create_objective(coordinates: ScaledCoordinates, is_path: bool = False) -> SmoothObjective:
    """Only with `is_path` do enough passes follow to repay a single-precision copy of the rows."""
    problem, data = coordinates.problem, coordinates.problem.training_data
    if problem.family.is_quadratic:
        return GramObjective(coordinates)
    matrix = data.design_matrix
    level_columns = max(matrix.category_columns, key=len, default=np.arange(0))
    if (
        len(level_columns) > MIN_ARROWHEAD_TERM_FRACTION * data.term_count
        and matrix.entries_per_row < MAX_ARROWHEAD_DENSITY * matrix.column_count
        and not problem.family.has_many_classes
    ):
        return ArrowheadObjective(coordinates, level_columns)
    if is_path and supports_single_precision(problem):
        return MixedPrecisionObjective(coordinates)
    split_count, output_count, column_count = coordinates.shape
    if (
        split_count * data.row_count * max(column_count + 1, output_count)
        > MAX_COPIED_ELEMENT_COUNT
    ):
        return SharedRowsObjective(coordinates)
    return SplitFeaturesObjective.from_columns(coordinates, np.arange(column_count))


class GramObjective:
    """Up to a constant, the squared loss is ½·bᵀHb − `target_products`ᵀb."""

    def __init__(self, coordinates: ScaledCoordinates) -> None:
        problem, data = coordinates.problem, coordinates.problem.training_data
        split_count, _, column_count = coordinates.shape
        self.traits = ObjectiveTraits(
            data.row_count, 1, data.term_count, is_quadratic=True, can_share_hessians=False
        )
        self.target_products = np.zeros((split_count, column_count))
        self.hessian_matrices = np.zeros((split_count, column_count, column_count))
        for split, gram in enumerate(problem.grams):
            report_progress()
            inverse_std = coordinates.inverse_std[split, 1:]
            scatter = gram.scatter[:-1] * inverse_std[:, None]
            self.target_products[split, 1:] = scatter[:, -1]
            self.hessian_matrices[split, 0, 0] = gram.total_weight
            np.multiply(scatter[:, :-1], inverse_std, out=self.hessian_matrices[split, 1:, 1:])

    def compute_loss_gradient(self, b: Array) -> LossGradient:
        gradient = multiply_symmetric_matrices(self.hessian_matrices, b) - self.target_products
        return LossGradient(np.vecdot(gradient - self.target_products, b) / 2, gradient)

    def compute_hessians(
        self, b: Array, is_shared: bool, penalty: PenaltyWeights
    ) -> HessianOperator:
        return create_dense_hessian(self.hessian_matrices)

    def compute_predictor_drift(self, b: Array) -> Array:
        return np.zeros(len(b))


class SharedRowsObjective:
    """One pass over the design matrix serves all splits."""

    def __init__(self, coordinates: ScaledCoordinates) -> None:
        self.coordinates, self.likelihood = coordinates, SplitLikelihood(coordinates.problem)
        split_count, output_count, column_count = coordinates.shape
        is_exact = not coordinates.problem.family.has_many_classes
        self.traits = ObjectiveTraits(
            coordinates.problem.training_data.row_count,
            output_count,
            column_count,
            is_quadratic=False,
            can_share_hessians=split_count > 1 and is_exact,
            has_exact_hessians=is_exact,
        )
        self._discard_last_evaluation()

    def _discard_last_evaluation(self) -> None:
        undefined = np.full(self.coordinates.penalty.l1.shape, np.nan)
        self._last_evaluation = undefined, LossGradient(undefined[:, 0], undefined)

    def compute_loss_gradient(self, b: Array) -> LossGradient:
        """A split whose b is unchanged since the last call needs no pass."""
        coordinates, (last_b, last_result) = self.coordinates, self._last_evaluation
        has_changed = (b != last_b).any(axis=1)
        coefficients = coordinates.unscale_coefficients(b)
        loss, gradient = self.likelihood.compute_loss_gradient(coefficients, has_changed)
        gradient = coordinates.scale_derivative_in_place(gradient).reshape(b.shape)
        result = LossGradient(
            np.where(has_changed, loss, last_result.loss),
            np.where(has_changed[:, None], gradient, last_result.gradient),
        )
        self._last_evaluation = b.copy(), result
        return result

    def compute_hessians(
        self, b: Array, is_shared: bool, penalty: PenaltyWeights
    ) -> HessianOperator:
        coefficients = self.coordinates.unscale_coefficients(b)
        self._hessian_point = coefficients[-1] if is_shared else coefficients
        if self.traits.has_exact_hessians:
            grams = self.likelihood.compute_class_pair_grams(coefficients, is_shared)
        else:
            _, class_count, column_count = coefficients.shape
            subject = f"The Hessians of {column_count - 1:,} terms and {class_count} classes"
            check_allocation(6 * coefficients.size * column_count, subject)
            grams = self.likelihood.compute_class_grams(coefficients)

        def scale_grams(split: int) -> Array:
            np.einsum("bii->bi", grams[split])[...] *= 1 + self.likelihood.gram_error
            self.coordinates.scale_derivative_in_place(grams[split].mT, split)
            return self.coordinates.scale_derivative_in_place(grams[split], split)

        return build_hessians(scale_grams, self.traits, penalty, 10 * grams[0].size)

    def compute_predictor_drift(self, b: Array) -> Array:
        coordinates = self.coordinates
        magnitudes = coordinates.problem.training_data.design_matrix.max_magnitudes
        magnitudes = np.where(coordinates.column_std > 0, magnitudes, 0.0)[:, None]
        changes = np.abs(coordinates.unscale_coefficients(b) - self._hessian_point)
        return (changes * magnitudes).max(axis=(1, 2))


class MixedPrecisionObjective(SharedRowsObjective):
    """Passes run in single precision while the minimizer finds their rounding error harmless."""

    def __init__(self, coordinates: ScaledCoordinates) -> None:
        super().__init__(coordinates)
        self._double, self._single = self.likelihood, SplitLikelihood(coordinates.problem, True)
        self._hessian_count = 0
        # A typical error (S, q) of the single-precision gradient, near the last Hessians.
        self.rounding_error = np.zeros(coordinates.penalty.l1.shape)

    @property
    def is_single_precision(self) -> bool:
        return self.likelihood is self._single

    @is_single_precision.setter
    def is_single_precision(self, is_single: bool) -> None:
        if is_single != self.is_single_precision:
            self.likelihood = self._single if is_single else self._double
            self._discard_last_evaluation()

    def compute_loss_gradient(self, b: Array) -> LossGradient:
        loss, gradient = super().compute_loss_gradient(b)
        return LossGradient(loss, self._remove_class_sums(gradient))

    def compute_hessians(
        self, b: Array, is_shared: bool, penalty: PenaltyWeights
    ) -> HessianOperator:
        # The error changes quickly only at the start of a path, where b is small.
        if (
            self._hessian_count < ROUNDING_SAMPLE_INTERVAL
            or not self._hessian_count % ROUNDING_SAMPLE_INTERVAL
        ):
            self.rounding_error = self._measure_rounding_error(b)
        self._hessian_count += 1
        return super().compute_hessians(b, is_shared, penalty)

    def _measure_rounding_error(self, b: Array) -> Array:
        """Compare both precisions on a sample of the last split's rows. The folds are alike."""
        stride = self.traits.row_count // MAX_ROUNDING_SAMPLE_ROW_COUNT + 1
        is_last = np.arange(len(b)) == len(b) - 1
        arguments = self.coordinates.unscale_coefficients(b), is_last, stride
        error = self._single.compute_loss_gradient(*arguments).gradient
        error[:] = stride * (error - self._double.compute_loss_gradient(*arguments).gradient)[-1]
        error = self.coordinates.scale_derivative_in_place(error)
        return self._remove_class_sums(error.reshape(b.shape))

    def _remove_class_sums(self, gradient: Array) -> Array:
        """A softmax gradient sums to zero over the classes, and no curvature resists any error.

        The large classes cause most of that error, and are the least sensitive to it.
        """
        if self.traits.output_count == 1:
            return gradient
        by_class, weights = gradient.reshape(self.coordinates.shape), self.coordinates.class_weights
        fractions = weights / weights.sum(axis=1, keepdims=True)
        by_class = by_class - fractions[..., None] * by_class.sum(axis=1, keepdims=True)
        return by_class.reshape(gradient.shape)


class ArrowheadObjective(SharedRowsObjective):
    """Most terms are the levels of one category, at `level_columns` of the design matrix."""

    def __init__(self, coordinates: ScaledCoordinates, level_columns: IndexArray) -> None:
        super().__init__(coordinates)
        self._layout = ArrowheadLayout.from_batches(self.likelihood.batches, level_columns)
        self.traits = self.traits._replace(
            dense_column_count=len(self._layout.other_columns), can_share_hessians=False
        )

    def compute_hessians(
        self, b: Array, is_shared: bool, penalty: PenaltyWeights
    ) -> HessianOperator:
        self._hessian_point = self.coordinates.unscale_coefficients(b)
        return ArrowheadHessian(
            self.coordinates, self._layout, self._hessian_point, penalty.unpenalized_mask
        )
