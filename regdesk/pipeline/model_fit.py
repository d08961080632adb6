"""The model at one λ: an exact fit, or a preview interpolated along the path."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import ClassVar

import numpy as np

from regdesk.common.errors import UserError
from regdesk.common.progress import track_stage
from regdesk.config.fit_config import FitConfig
from regdesk.config.stages import DEFAULT_ITERATION_COUNT
from regdesk.core.arrays import Array, IndexArray
from regdesk.core.path_fitter import PathFitter
from regdesk.core.solvers.gradient_descent import (
    DescentHistory,
    DescentObjective,
    ExactOptimum,
    run_gradient_descent,
)
from regdesk.core.training_data import RowBatch
from regdesk.core.validation.path_scoring import ScoredPath
from regdesk.core.validation.predictions import RowPredictions, predict_out_of_fold
from regdesk.features.recipe_steps import PreparedTable
from regdesk.features.target import EncodedTarget
from regdesk.pipeline.binned_smoothing import RowWeighting
from regdesk.pipeline.design import ModelDesign
from regdesk.pipeline.fold_models import FoldModels, solve_fold_coefficients
from regdesk.pipeline.smearing import (
    Smearing,
    apply_out_of_fold_smearing,
    apply_smearing,
    fit_smearing,
    fit_split_smearings,
)
from regdesk.pipeline.validated_path import ValidatedPath
from regdesk.table.table import Table
lazy from regdesk.pipeline import metric_path


@dataclass(frozen=True, eq=False)
class ModelFit(ABC):
    """What views read, from an `ExactFit` or a `FitPreview` alike."""

    is_exact: ClassVar[bool]

    config: FitConfig
    validated_path: ValidatedPath
    lam: float
    split_fits: ScoredPath  # every split at this λ
    descent: DescentHistory | None = None

    @property
    def design(self) -> ModelDesign:
        return self.validated_path.design

    @property
    def table(self) -> Table:
        """The table as it was read, without the recipe's columns."""
        return self.prepared_table.source_table

    @property
    def prepared_table(self) -> PreparedTable:
        table = self.design.sample.table_view.column_accessor.table
        assert isinstance(table, PreparedTable)
        return table

    @property
    def target(self) -> EncodedTarget:
        return self.design.target

    @property
    def fitter(self) -> PathFitter:
        return self.validated_path.fitter.get_fitter_for_lambda(self.lam)

    @property
    def is_converged(self) -> bool:
        is_descent_converged = self.descent is None or self.descent.status == "converged"
        return is_descent_converged and bool(self.split_fits.converged[0, -1])

    @property
    def coefficients(self) -> Array:
        """θ (C, n + 1) for the design's shifted terms."""
        return self.descent.coefficients if self.descent else self.split_fits.coefficients[0, -1]

    @cached_property
    def slopes(self) -> Array:
        """θ (C, terms) of the path's terms, in original units."""
        return self.coefficients[:, self.validated_path.term_indices + 1] + 0.0  # turns −0 into 0

    @property
    def reference_term_indices(self) -> set[int]:
        """The path's terms that are fixed at zero, as reference levels are at λ = 0."""
        factors = self.fitter.penalty.factors[self.validated_path.term_indices]
        return set(np.flatnonzero(np.isinf(factors)).tolist())

    @property
    def scaled_slopes(self) -> Array:
        return self.slopes * self.validated_path.term_std

    @property
    def intercepts(self) -> Array:
        """θ₀ (C,) for the terms in original units."""
        term_shifts = self.design.problem.training_data.term_shifts
        return self.coefficients[:, 0] - self.coefficients[:, 1:] @ term_shifts

    @property
    def scaled_intercepts(self) -> Array:
        """θ₀ (C,) for centered terms."""
        term_means = self.design.problem.split_statistics.term_means[-1]
        return self.coefficients[:, 0] + self.coefficients[:, 1:] @ term_means

    @cached_property
    def smearing(self) -> Smearing | None:
        """The correction of a log target's predictions. None for any other target."""
        if not self.target.family.has_log_target:
            return None
        predictions = self._unsmeared_training_predictions
        weighting = RowWeighting(
            predictions.row_weights,
            self.design.sample.has_frequency_weights,
            predictions.cluster_ids,
        )
        is_constant = self.config.smearing == "constant"
        return fit_smearing(
            predictions.linear_predictor[0], predictions.target, weighting, is_constant
        )

    def compute_linear_predictor(self, rows: RowBatch) -> Array:
        """Return z (C, rows), including the offset."""
        return rows.compute_linear_predictor(self.coefficients)

    def apply_inverse_link(self, linear_predictor: Array) -> Array:
        """Return the response for z, including any smearing."""
        if self.smearing:
            linear_predictor = linear_predictor + self.smearing.compute_log_factors(
                linear_predictor
            )
        return self.target.family.link.apply_inverse(linear_predictor)

    @cached_property
    def training_predictions(self) -> RowPredictions:
        return apply_smearing(self._unsmeared_training_predictions, self.smearing)

    @cached_property
    def penalty_cost(self) -> float:
        """The penalty's part of J."""
        problem = self.design.problem
        value = problem.compute_penalty_value(self.fitter.penalty, self.coefficients)
        return float(self.lam * value / problem.split_statistics.total_weight[-1])

    @cached_property
    def cost(self) -> float:
        """J."""
        family = self.target.family
        if not self.descent:
            error = float(self.split_fits.training_error[0])
            return family.loss_per_error * error + self.penalty_cost
        predictions = self.training_predictions
        losses = family.compute_pointwise_loss(
            predictions.linear_predictor, predictions.target
        ).loss
        return predictions.compute_weighted_mean(losses) + self.penalty_cost

    @cached_property
    def fold_models(self) -> FoldModels:
        # The function must not refer to `self`: a cycle would delay the fit's deallocation.
        fitter, fits = self.validated_path.fitter, self.split_fits
        return FoldModels(self.design.problem, lambda: solve_fold_coefficients(fitter, fits)[0])

    def _build_validation_predictions(
        self, linear_predictor: Array, row_indices: IndexArray
    ) -> RowPredictions:
        predictions = self.design.baseline.build_predictions(linear_predictor, row_indices)
        compute_ranks = partial(self.fold_models.compute_ranks, row_indices)
        return replace(predictions, compute_ranks=compute_ranks)

    def interpolate_preview(self, lam: float) -> FitPreview:
        """Return the path interpolated at `lam` > 0, without solving."""
        path = self.validated_path.path_fits
        index = find_fractional_index(path.lambdas, lam)
        split_fits = replace(
            path.select_lambdas(np.array([round(index)])),
            lambdas=interpolate_path(path.lambdas, index),
            coefficients=interpolate_path(path.coefficients, index),
            training_error=interpolate_path(path.training_error, index),
            cv_mean=interpolate_path(path.cv_mean, index),
            cv_standard_error=interpolate_path(path.cv_standard_error, index),
        )
        config = self.config.replace_fields(lam=lam)
        return FitPreview(config, self.validated_path, lam, split_fits, lambda_index=index)

    @property
    @abstractmethod
    def validation_row_indices(self) -> IndexArray:
        """The problem rows of `validation_predictions` and `baseline_predictions`."""

    @property
    @abstractmethod
    def training_row_selector(self) -> IndexArray | slice:
        """The problem rows of `training_predictions`."""

    @property
    @abstractmethod
    def validation_predictions(self) -> RowPredictions:
        """Each row as predicted by the fold that held it out."""

    @property
    @abstractmethod
    def preview_predictions(self) -> RowPredictions:
        """Out-of-fold predictions for the preview rows."""

    @property
    @abstractmethod
    def baseline_predictions(self) -> RowPredictions:
        """Out-of-fold predictions of the intercept-only model."""

    @property
    @abstractmethod
    def _unsmeared_training_predictions(self) -> RowPredictions: ...

    @property
    @abstractmethod
    def test_predictions(self) -> RowPredictions | None: ...

    @property
    @abstractmethod
    def effective_term_count(self) -> float: ...


@dataclass(frozen=True, eq=False)
class ExactFit(ModelFit):
    """Solved at its λ and evaluated on all rows. Only an exact fit is exported."""

    is_exact = True

    @property
    def validation_row_indices(self) -> IndexArray:
        return self.design.baseline.validation_row_indices

    @property
    def training_row_selector(self) -> slice:
        return slice(None)

    @cached_property
    def validation_predictions(self) -> RowPredictions:
        return self._predict_out_of_fold(self.validation_row_indices)

    @cached_property
    def preview_predictions(self) -> RowPredictions:
        return self._predict_out_of_fold(self.design.baseline.preview_row_indices)

    @property
    def baseline_predictions(self) -> RowPredictions:
        return self.design.baseline.baseline_predictions

    @cached_property
    def _unsmeared_training_predictions(self) -> RowPredictions:
        linear_predictor = self.compute_linear_predictor(self.design.problem.training_data.all_rows)
        return self.design.baseline.build_predictions(linear_predictor, slice(None))

    @cached_property
    def test_predictions(self) -> RowPredictions | None:
        design = self.design
        if not len(design.test_row_indices):
            return None
        rows = design.test_rows
        linear_predictor = self.compute_linear_predictor(rows)
        predictions = RowPredictions(
            design.problem, linear_predictor, rows.target, rows.row_weights
        )
        return apply_smearing(predictions, self.smearing)

    @cached_property
    def effective_term_count(self) -> float:
        row_indices = np.arange(self.design.problem.training_data.row_count)
        coefficients = self.split_fits.coefficients[0, -1]
        return self.fitter.influence.compute_effective_terms(self.lam, coefficients, row_indices)

    @cached_property
    def _split_smearings(self) -> list[Smearing]:
        return fit_split_smearings(
            self.design.problem,
            self.split_fits.coefficients[0],
            self.design.sample.has_frequency_weights,
            is_constant=self.config.smearing == "constant",
        )

    def _predict_out_of_fold(self, row_indices: IndexArray) -> RowPredictions:
        predictors = predict_out_of_fold(self.fitter.influence, self.split_fits, row_indices)
        predictions = self._build_validation_predictions(predictors[0], row_indices)
        if not self.target.family.has_log_target:
            return predictions
        return apply_out_of_fold_smearing(predictions, self._split_smearings, row_indices)


@dataclass(frozen=True, eq=False, kw_only=True)
class FitPreview(ModelFit):
    """Interpolated along the path and evaluated on the preview rows, for drawing during a drag."""

    is_exact = False

    lambda_index: float  # the fractional index on the path

    @property
    def validation_row_indices(self) -> IndexArray:
        return self.design.baseline.preview_row_indices

    @property
    def training_row_selector(self) -> IndexArray:
        return self.validation_row_indices

    @property
    def validation_predictions(self) -> RowPredictions:
        return self.preview_predictions

    @cached_property
    def preview_predictions(self) -> RowPredictions:
        predictors = self.validated_path.diagnostics.preview_linear_predictors
        linear_predictor = interpolate_path(predictors, self.lambda_index)[0]
        row_indices = self.validation_row_indices
        predictions = self._build_validation_predictions(linear_predictor, row_indices)
        return apply_smearing(predictions, self.smearing)

    @cached_property
    def fold_models(self) -> FoldModels:
        problem, diagnostics = self.design.problem, self.validated_path.diagnostics
        if not problem.splits.is_leave_one_out:
            return super().fold_models
        index = diagnostics.find_knot_index(self.lambda_index)
        return FoldModels(
            problem, lambda: interpolate_path(diagnostics.knot_fold_coefficients, index)[0]
        )

    @property
    def baseline_predictions(self) -> RowPredictions:
        return self.design.baseline.preview_baseline_predictions

    @cached_property
    def _unsmeared_training_predictions(self) -> RowPredictions:
        baseline = self.design.baseline
        linear_predictor = self.compute_linear_predictor(baseline.preview_rows)
        return baseline.build_predictions(linear_predictor, baseline.preview_row_indices)

    @property
    def test_predictions(self) -> None:
        """Always None, so that λ cannot be tuned to the test rows by dragging."""

    @cached_property
    def effective_term_count(self) -> float:
        counts = self.validated_path.diagnostics.effective_term_counts
        return float(interpolate_path(counts, self.lambda_index)[0])


def solve_at_lambda(validated_path: ValidatedPath, config: FitConfig) -> ExactFit:
    """Solve exactly at `config.lam` with `config.solver`."""
    design = validated_path.design
    if config.solver == "normal" and not design.problem.family.is_quadratic:
        raise UserError(
            f"`solver` = “normal” solves only linear models, and this one is "
            f"{design.problem.family.name}. Use Newton's method or gradient descent.",
            code="unsupported_solver",
            option_names=["solver"],
        )
    lam = metric_path.resolve_lambda(validated_path, config)
    with track_stage("Solving"):
        result = ExactFit(config, validated_path, lam, validated_path.solve_splits(lam))
    if config.solver != "gd":
        return result
    with track_stage("Descending"):
        descent = run_gradient_descent(
            DescentObjective(design.problem, result.fitter.penalty, lam),
            ExactOptimum(result.coefficients, result.cost, [term.name for term in design.terms]),
            config.learning_rate,
            config.iterations or DEFAULT_ITERATION_COUNT,
            config.tolerance,
            stop_at_tolerance=config.learning_rate is None or config.iterations is None,
        )
    return replace(result, descent=descent)


def find_fractional_index(lambdas: Array, lam: float) -> float:
    """Return the position of `lam` > 0 among decreasing `lambdas`, linear in log λ."""
    return float(np.interp(-np.log(lam), -np.log(lambdas + 1e-300), np.arange(len(lambdas))))


def interpolate_path(values: Array, index: float) -> Array:
    """Return `values` (L, …) at a fractional `index`, with shape (1, …)."""
    lower_index, fraction = int(index), index % 1
    lower = values[lower_index : lower_index + 1]
    return lower * (1 - fraction) + values[lower_index + 1] * fraction if fraction else lower
