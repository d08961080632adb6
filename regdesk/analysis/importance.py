"""The importance of each input, with all of its terms taken together."""

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from regdesk.analysis.input_sweeps import get_model_inputs
from regdesk.common.progress import report_progress
from regdesk.core.arrays import Array, IndexArray, sample_sorted_indices
from regdesk.core.training_data import RowBatch
from regdesk.core.variance_inflation import build_variance_function
from regdesk.pipeline.fold_models import iterate_held_out_rows
from regdesk.pipeline.model_fit import FitPreview, ModelFit, interpolate_path
from regdesk.pipeline.validated_path import ValidatedPath

MAX_VALIDATION_PREDICTION_COUNT = 50_000  # rows times outputs
STANDARD_ERROR_MARGIN = 0.5


class _TermGroup(NamedTuple):
    """An input with more than one term."""

    input_index: int
    term_indices: IndexArray  # into the design's terms
    compute_variance: Callable[[Array], Array]


class _HeldOutSums(NamedTuple):
    """Weighted sums over the held-out rows of one fold."""

    weight: float
    curvatures: Array  # (L, C)
    squares: Array  # (L, C, inputs), of c²
    products: Array  # (L, C, inputs), of c·r


class FeatureImportance:
    """The standard deviation of an input's contribution Σ θⱼxⱼ, as far as held-out rows confirm it.

    On held-out rows with residuals r = y − ŷ, replacing a contribution c by its mean raises the
    squared error by var(c) + 2·cov(c, r). That gain is var(c) for a true effect, and negative for
    fitted noise. The importance is its root, at most the training rows' standard deviation of c.

    A product counts for each input in it.
    """

    def __init__(self, validated_path: ValidatedPath) -> None:
        self.column_schemas = get_model_inputs(validated_path)
        self._design, self._diagnostics = validated_path.design, validated_path.diagnostics
        indices_by_input = defaultdict[str, list[int]](list)
        for term_index in _list_term_indices(validated_path):
            for name in self._design.terms[term_index].column_names:
                indices_by_input[name].append(term_index)
        index_lists = [indices_by_input[schema.name] for schema in self.column_schemas]
        self._first_term_indices = np.array([indices[0] for indices in index_lists], np.intp)
        self._term_groups: list[_TermGroup] = []
        for input_index, term_indices in enumerate(map(np.array, index_lists)):
            if len(term_indices) > 1:
                report_progress()
                function = build_variance_function(self._design.problem, term_indices)
                self._term_groups.append(_TermGroup(input_index, term_indices, function))
        self._fractions_by_lambda: dict[float, Array] = {}

    def compute_importances(self, result: ModelFit) -> Array:
        """Return the importances (C, inputs), in the units of the linear predictor."""
        variances = self._compute_variances(result.coefficients)
        return np.sqrt(variances * self._get_confirmed_fractions(result))

    def rank_inputs(self, result: ModelFit, output_index: int | None = None) -> IndexArray:
        """Return input indices by falling importance for one output, or by the maximum over all.

        Inputs of zero importance follow the variance of their contributions.
        """
        variances = self._compute_variances(result.coefficients)
        keys = np.array([variances, self.compute_importances(result)])
        return np.lexsort(-(keys.max(axis=1) if output_index is None else keys[:, output_index]))

    def _compute_variances(self, coefficients: Array) -> Array:
        """Return each contribution's training variance (…, C, inputs), for θ (…, C, n + 1)."""
        term_std = self._design.problem.split_statistics.term_std[-1]
        variances = (coefficients[..., 1:] * term_std)[..., self._first_term_indices] ** 2
        for group in self._term_groups:
            slopes = coefficients[..., group.term_indices + 1]
            variances[..., group.input_index] = group.compute_variance(slopes)
        return np.maximum(variances, 0)

    def _get_confirmed_fractions(self, result: ModelFit) -> Array:
        if isinstance(result, FitPreview):
            knot_index = self._diagnostics.find_knot_index(result.lambda_index)
            return interpolate_path(self._knot_fractions, knot_index)[0]
        if result.lam not in self._fractions_by_lambda:
            self._fractions_by_lambda[result.lam] = self._compute_confirmed_fractions(
                result.split_fits.coefficients[:, -1], result.fold_models.coefficients[None]
            )[0]
        return self._fractions_by_lambda[result.lam]

    @cached_property
    def _knot_fractions(self) -> Array:
        diagnostics = self._diagnostics
        coefficients = diagnostics.path_fits.coefficients[diagnostics.knot_indices, -1]
        return self._compute_confirmed_fractions(coefficients, diagnostics.knot_fold_coefficients)

    def _compute_confirmed_fractions(self, coefficients: Array, fold_coefficients: Array) -> Array:
        """Return the held-out gain over the training variance (L, C, inputs), from 0 to 1.

        θ is (L, C, n + 1) for the model, and (L, folds, C, n + 1) for its folds.
        """
        problem, row_indices = self._design.problem, self._design.baseline.validation_row_indices
        row_limit = MAX_VALIDATION_PREDICTION_COUNT // problem.family.output_count
        row_indices = row_indices[sample_sorted_indices(len(row_indices), row_limit)]
        fold_sums = [
            self._sum_held_out_rows(rows, fold_coefficients[:, fold_index])
            for fold_index, rows in iterate_held_out_rows(problem, row_indices)
        ]
        weights, curvatures, squares, products = map(np.array, zip(*fold_sums, strict=True))
        deviations = products - np.multiply.outer(weights / weights.sum(), products.sum(axis=0))
        margin = STANDARD_ERROR_MARGIN * np.linalg.norm(deviations, axis=0)
        # For a loss that is not quadratic, r is the negative gradient over the mean curvature.
        curvature = np.maximum(curvatures.sum(axis=0), 1e-100)[..., None]
        gains = (
            squares.sum(axis=0) / weights.sum() + 2 * (products.sum(axis=0) - margin) / curvature
        )
        variances = self._compute_variances(coefficients)
        return gains.clip(0, variances) / np.where(variances > 0, variances, 1)

    def _sum_held_out_rows(self, rows: RowBatch, coefficients: Array) -> _HeldOutSums:
        problem, matrix, weights = self._design.problem, rows.design_matrix, rows.row_weights
        linear_predictor = rows.compute_linear_predictor(coefficients)
        residuals = -problem.family.compute_pointwise_loss(linear_predictor, rows.target).residual
        if self._design.sample.time_column:
            # Drift in the target's level between periods is not attributed to any input.
            residuals -= np.average(residuals, -1, weights, keepdims=True)
        slopes, means = coefficients[..., 1:], problem.split_statistics.term_means[-1]
        moments = matrix.multiply_transpose(residuals * weights)
        term_products = slopes * (moments[..., 1:] - moments[..., :1] * means)
        term_squares = matrix.compute_gram_diagonal(weights)[1:] + means * (
            means * weights.sum() - 2 * matrix.multiply_transpose(weights)[1:]
        )
        products = term_products[..., self._first_term_indices]
        squares = (slopes**2 * term_squares)[..., self._first_term_indices]
        for input_index, term_indices, _ in self._term_groups:
            contributions = matrix.select_columns(term_indices + 1).multiply_centered(
                slopes[..., term_indices], means[term_indices]
            )
            squares[..., input_index] = contributions**2 @ weights
            products[..., input_index] = term_products[..., term_indices].sum(axis=-1)
        curvatures = (
            problem.family.compute_curvature_diagonal(linear_predictor, rows.target) @ weights
        )
        return _HeldOutSums(weights.sum(), curvatures, squares, products)


def _list_term_indices(validated_path: ValidatedPath) -> list[int]:
    """Return the model's terms, and the folds' own terms of inputs that each fold bins again."""
    design, term_indices = validated_path.design, validated_path.term_indices.tolist()
    binned_names = {item.schema.name for item in design.inputs if item.cut_points is not None}
    if not binned_names:
        return term_indices
    fold_term_indices = (
        index for index, term in enumerate(design.terms) if binned_names & set(term.column_names)
    )
    return list(dict.fromkeys([*term_indices, *fold_term_indices]))


def format_link_scale(result: ModelFit, output_index: int) -> str:
    """Return the quantity that θ₀ + Σ θⱼxⱼ measures, such as "log(price)"."""
    target = result.target
    scale_name = target.family.link.scale_name
    if target.family.is_classifier:
        return f"{scale_name} of {target.get_output_class(output_index)}"
    return f"{scale_name}({target.name})" if scale_name else target.name
