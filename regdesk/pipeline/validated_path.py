"""The path stage: from a design and a penalty to validated fits over a grid of λ."""

from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from regdesk.common.errors import UserError
from regdesk.common.formatting import format_list
from regdesk.config.stages import LambdaRule, PenaltyConfig
from regdesk.core.arrays import Array, IndexArray
from regdesk.core.path_fitter import PathFitter, SeparationError
from regdesk.core.penalty import Penalty
from regdesk.core.reference_path import ReferencePath
from regdesk.core.single_precision import supports_single_precision
from regdesk.core.validation.path_scoring import ScoredPath
from regdesk.features.input_encoding import Term
from regdesk.features.penalty_factors import compute_penalty_factors
from regdesk.features.term_constraints import (
    compute_group_ids,
    compute_term_bounds,
    validate_constraints,
)
from regdesk.pipeline.design import ModelDesign
from regdesk.pipeline.path_diagnostics import PathDiagnostics
from regdesk.pipeline.selection_result import SelectionResult
from regdesk.pipeline.separation import (
    LambdaFloor,
    Separation,
    compute_min_lambda,
    detect_separation,
    get_term_unit,
)


class KnownEntityScore(NamedTuple):
    """Mean errors for further rows of the entities in the training rows."""

    column_name: str
    error: float
    baseline_error: float


@dataclass(frozen=True, eq=False)
class ValidatedPath:
    design: ModelDesign
    fitter: PathFitter
    path_fits: ScoredPath
    selection: SelectionResult | None = None
    known_entity_score: KnownEntityScore | None = None
    lambda_floor: LambdaFloor | None = None  # set if separation has truncated the default grid
    has_default_grid: bool = True

    @cached_property
    def term_indices(self) -> IndexArray:
        """The design's terms that the final model may use. Views and exports list only these."""
        is_usable = np.isfinite(self.fitter.penalty.factors)
        if (allowed_term_mask := self.design.problem.allowed_term_mask) is not None:
            is_usable &= allowed_term_mask[-1]
        return np.flatnonzero(is_usable)

    @cached_property
    def terms(self) -> list[Term]:
        return [self.design.terms[index] for index in self.term_indices.tolist()]

    @cached_property
    def input_names(self) -> set[str]:
        """The columns that `terms` use."""
        return {*term.column_names for term in self.terms}

    @cached_property
    def term_std(self) -> Array:
        return self.design.problem.split_statistics.term_std[-1, self.term_indices]

    @cached_property
    def scaled_coefficient_path(self) -> Array:
        """θ (L, C, terms) per standard deviation."""
        return self.path_fits.coefficients[:, -1, :, 1:][..., self.term_indices] * self.term_std

    @cached_property
    def diagnostics(self) -> PathDiagnostics:
        return PathDiagnostics(self.design, self.fitter, self.path_fits)

    @cached_property
    def default_grid_path(self) -> Self:
        """The same model on the default grid, to compare a user's grid with."""
        path = _fit_default_grid(self.design, self.fitter)
        fits = _apply_optimism_correction(path.path_fits, self.selection)
        return replace(self, path_fits=fits, lambda_floor=path.lambda_floor, has_default_grid=True)

    @cached_property
    def separation(self) -> Separation | None:
        if not self.design.problem.family.is_classifier:
            return None
        if self.lambda_floor:
            return self.lambda_floor.separation
        return detect_separation(self.design, self.fitter, self.path_fits)

    def resolve_lambda(self, lam: LambdaRule | float) -> float:
        if not isinstance(lam, str):
            return float(lam)
        return self.path_fits.select_best_lambda(within_one_standard_error=lam == "1se")

    def solve_splits(self, lam: float) -> ScoredPath:
        with translate_separation_error(self.design):
            fits = self.fitter.fit_path(np.array([lam]), warm_start_path=self.path_fits)
        return _apply_optimism_correction(fits, self.selection)

    def apply_selection(self, selection: SelectionResult) -> Self:
        """Return this path as the outcome of `selection`, whose optimism its errors include."""
        fits = _apply_optimism_correction(self.path_fits, selection)
        return replace(self, path_fits=fits, selection=selection)


def build_penalty(design: ModelDesign, config: PenaltyConfig) -> Penalty:
    factors = compute_penalty_factors(design.terms, config)
    bounds = compute_term_bounds(design.terms, config)
    group_ids, is_reference = compute_group_ids(design.terms, config), design.reference_term_mask
    if bounds is not None:
        is_reference = is_reference & np.isinf(bounds).all(axis=0)  # 0 may be out of bounds
    penalty = Penalty(factors, config.l1_ratio, is_reference, bounds, group_ids)
    validate_constraints(design.target.family, penalty)
    return penalty


def fit_validated_path(
    design: ModelDesign, config: PenaltyConfig, similar_path: ValidatedPath | None = None
) -> ValidatedPath:
    """`similar_path`, such as the model before an input was removed, may speed up the fit."""
    reference_path = _build_reference_path(design, similar_path) if similar_path else None
    fitter = PathFitter(design.problem, build_penalty(design, config), reference_path)
    if config.lambdas is None:
        return _fit_default_grid(design, fitter)
    with translate_separation_error(design):
        fits = fitter.fit_path(np.unique(config.lambdas)[::-1])
    return ValidatedPath(design, fitter, fits, has_default_grid=False)


def _build_reference_path(design: ModelDesign, path: ValidatedPath) -> ReferencePath | None:
    """Return `path` for the terms of `design`, if it has the same rows and its passes are long."""
    problem, other_problem, fits = design.problem, path.design.problem, path.path_fits
    if not (
        supports_single_precision(problem)
        and path.fitter.penalty.is_smooth
        and fits.lambdas[-1] > 0
        and fits.converged.all()
        and problem.family == other_problem.family
        and np.array_equal(problem.splits.training_mask, other_problem.splits.training_mask)
        and np.array_equal(problem.training_data.target, other_problem.training_data.target)
    ):
        return None
    columns_by_term = {term: index for index, term in enumerate(path.design.terms, start=1)}
    columns = np.array([0, *(columns_by_term.get(term, -1) for term in design.terms)])
    return ReferencePath(fits.lambdas, np.where(columns >= 0, fits.coefficients[..., columns], 0.0))


def _fit_default_grid(design: ModelDesign, fitter: PathFitter) -> ValidatedPath:
    """Fit the default grid. It ends at a floor if separation drives the best λ below that."""
    with translate_separation_error(design):
        fits = fitter.fit_default_path()
    path = ValidatedPath(design, fitter, fits)
    best_lambda, l1_ratio = path.resolve_lambda("min"), fitter.penalty.l1_ratio
    if design.problem.is_standardized and best_lambda >= compute_min_lambda(l1_ratio):
        return path
    if not (separation := path.separation):
        return path
    min_lambda = compute_min_lambda(l1_ratio, get_term_unit(design, separation))
    retained_indices = np.flatnonzero(fits.lambdas > min_lambda)
    if best_lambda >= min_lambda or not len(retained_indices):
        return path
    floor_fit = path.solve_splits(min_lambda)
    return replace(
        path,
        path_fits=fits.select_lambdas(retained_indices).merge_path(floor_fit),
        lambda_floor=LambdaFloor(min_lambda, best_lambda, separation),
    )


@contextmanager
def translate_separation_error(design: ModelDesign) -> Generator[None]:
    """Convert the core's `SeparationError` to a `UserError` that names the terms."""
    try:
        yield
    except SeparationError as error:
        term_names = tuple(design.terms[index].name for index in error.term_indices.tolist())
        cause = "The classes are separable: with" if design.target.classes else "With"
        raise UserError(
            f"{cause} no penalty on {format_list(term_names)}, some rows are predicted perfectly, "
            "so θ has no finite optimum. Use a λ and penalty factors above 0, or remove them.",
            code="separation",
            term_names=term_names,
        ) from None


def _apply_optimism_correction(fits: ScoredPath, selection: SelectionResult | None) -> ScoredPath:
    return replace(fits, cv_mean=fits.cv_mean + selection.optimism.error) if selection else fits
