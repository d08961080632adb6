"""Forward and backward selection of whole columns, repeated inside every fold."""

from functools import lru_cache
from itertools import compress
from typing import Any, Literal

import numpy as np

from regdesk.common.formatting import format_list
from regdesk.common.progress import report_progress, track_stage
from regdesk.config.fit_config import FitConfig
from regdesk.config.stages import FilterCondition
from regdesk.core.arrays import Array, BoolArray, IndexArray
from regdesk.core.lambda_grid import build_grid_extension
from regdesk.core.single_precision import supports_single_precision
from regdesk.core.stepwise_search import (
    MAX_STEPS_WITHOUT_IMPROVEMENT,
    StepwiseSearch,
    compute_term_mask,
)
from regdesk.features.penalty_factors import compute_penalty_factors, remove_unknown_terms
from regdesk.pipeline.design import ModelDesign
from regdesk.pipeline.selection_candidates import SelectionCandidates, build_selection_step
from regdesk.pipeline.selection_result import SelectionResult, SelectionStep
from regdesk.pipeline.size_limits import check_stepwise_limit
from regdesk.pipeline.validated_path import ValidatedPath, fit_validated_path
from regdesk.selection.category_summaries import (
    RankingProblem,
    find_summarized_groups,
    summarize_categories,
)
from regdesk.selection.inner_folds import build_inner_problem
from regdesk.selection.optimism import (
    CandidateIndex,
    compute_fold_errors,
    estimate_optimism,
    find_minimum_error,
)

# A step of a large problem is scored up to this multiple of the previous step's best λ.
MAX_LAMBDA_RATIO = 20.0
MIN_LAMBDA_COUNT = 25
EDGE_LAMBDA_COUNT = 2  # a minimum this near the largest λ may lie beyond it for some folds

type Direction = Literal["forward", "backward"]


def select_columns_stepwise(
    design: ModelDesign, config: FitConfig, direction: Direction
) -> SelectionCandidates:
    input_names, is_forward = design.sample.input_names, direction == "forward"
    incidence = _build_term_input_incidence(design)
    groups = find_summarized_groups(design.problem, incidence)
    summary_count = design.problem.family.output_count * len(groups)
    check_stepwise_limit(len(design.terms) - sum(map(len, groups)) + summary_count, direction)
    sequences = _rank_inputs(design, config, is_forward, incidence, groups)

    @lru_cache(maxsize=2)
    def fit_step(step_index: int) -> ValidatedPath:
        return fit_validated_path(restrict_design(step_index), config)

    def restrict_design(step_index: int) -> ModelDesign:
        masks = np.array([sequence[min(step_index, len(sequence) - 1)] for sequence in sequences])
        return design.restrict_terms(compute_term_mask(masks, incidence))

    def score_step(step_index: int, previous: ValidatedPath | None) -> ValidatedPath:
        if previous and config.lambdas is None and supports_single_precision(design.problem):
            return _fit_near_minimum(restrict_design(step_index), config, previous) or fit_step(
                step_index
            )
        return fit_step(step_index)

    def refit_step(step_index: int) -> ValidatedPath:
        """Return a path on the values of λ that the step was scored on."""
        if (lambdas := shortened_grids.get(step_index)) is None:
            return fit_step(step_index)
        return fit_validated_path(
            restrict_design(step_index), config.replace_fields(lambdas=lambdas)
        )

    shortened_grids: dict[int, tuple[float, ...]] = {}
    path = None
    steps: list[SelectionStep] = []
    fold_errors: list[Array] = []
    previous_mask = np.full(len(input_names), not is_forward)
    for step_index, input_mask in enumerate(sequences[-1]):
        report_progress(0.4 + 0.6 * step_index / len(sequences[-1]))
        changed_names = format_list(compress(input_names, input_mask ^ previous_mask), 3)
        label = f"{'+' if is_forward else '−'} {changed_names}" if changed_names else "All columns"
        with track_stage("Scoring a step"):
            path = score_step(step_index, path)
            fold_errors.append(compute_fold_errors(path))
        if config.lambdas is None and not path.has_default_grid:
            shortened_grids[step_index] = tuple(path.path_fits.lambdas.tolist())
        overrides = _build_config_overrides(path, config, list(compress(input_names, input_mask)))
        steps.append(build_selection_step(label, path, overrides))
        previous_mask = input_mask
        steps_since_best = step_index - np.argmin([step.error for step in steps])
        if is_forward and steps_since_best >= MAX_STEPS_WITHOUT_IMPROVEMENT:
            break

    winner = find_minimum_error([errors.sum(axis=0) for errors in fold_errors])
    nested_winners = _find_nested_winners(fold_errors)
    with track_stage("Scoring the choice"):
        optimism = estimate_optimism(lru_cache(maxsize=2)(refit_step), winner, nested_winners)
    note = "Each fold is scored with columns that were ranked again without its rows"
    if nested_winners:
        note += ", and with the step and λ that the other folds favour"
    selection = SelectionResult(
        direction,
        steps,
        best_step_index=winner.step_index,
        selected_step_index=winner.step_index,
        validation_note=f"{note}.",
        validation_method="selection repeated inside each",
        optimism=optimism,
    )
    return SelectionCandidates(selection, fit_step)


def _fit_near_minimum(
    design: ModelDesign, config: FitConfig, previous: ValidatedPath
) -> ValidatedPath | None:
    """Fit the `previous` step's grid without the large λ, which cost most and are never best.

    Return None if the best λ may lie outside those values.
    """
    lambdas = previous.path_fits.lambdas
    max_lambda = MAX_LAMBDA_RATIO * lambdas[previous.path_fits.min_error_index]
    first_index = min(np.count_nonzero(lambdas > max_lambda), len(lambdas) - MIN_LAMBDA_COUNT)
    grid = tuple(lambdas[max(first_index, 0) :].tolist())
    path = fit_validated_path(design, config.replace_fields(lambdas=grid), previous)
    fits = path.path_fits
    is_inside = fits.min_error_index > EDGE_LAMBDA_COUNT and build_grid_extension(fits) is None
    return path if is_inside else None


def _find_nested_winners(fold_errors: list[Array]) -> dict[int, CandidateIndex]:
    """Return, for each fold, the best step and λ of the others. Each array is (folds, L)."""
    fold_count = len(fold_errors[0])
    return {
        fold_index: find_minimum_error(
            [np.delete(errors, fold_index, axis=0).sum(axis=0) for errors in fold_errors]
        )
        for fold_index in range(fold_count if fold_count > 1 else 0)
    }


def _build_term_input_incidence(design: ModelDesign) -> BoolArray:
    """Return which inputs each term depends on: (terms, inputs)."""
    input_indices = {name: index for index, name in enumerate(design.sample.input_names)}
    incidence = np.zeros((len(design.terms), len(input_indices)), dtype=bool)
    for row, term in zip(incidence, design.terms, strict=True):
        row[[input_indices[name] for name in term.column_names]] = True
    return incidence


def _rank_inputs(
    design: ModelDesign,
    config: FitConfig,
    is_forward: bool,
    incidence: BoolArray,
    groups: list[IndexArray],
) -> list[list[BoolArray]]:
    """Return, for each split, the mask of its inputs after each step."""
    factors = compute_penalty_factors(design.terms, config)
    split_count, sequences = len(design.problem.splits), []
    for split_index in range(split_count):
        report_progress(0.4 * split_index / split_count)
        with track_stage("Ranking the columns"):
            problem = build_inner_problem(design, config, split_index)
            ranking = summarize_categories(RankingProblem(problem, factors, incidence), groups)
            search = StepwiseSearch(*ranking)
            masks = (
                search.iterate_forward_steps() if is_forward else search.iterate_backward_steps()
            )
            sequences.append(list(masks))
    return sequences


def _build_config_overrides(
    path: ValidatedPath, config: FitConfig, selected_names: list[str]
) -> dict[str, Any]:
    """Return the config fields for a model of only `selected_names`, on the same rows."""

    def filter_names(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(name for name in names if name in selected_names)

    sample, interactions = path.design.sample, config.interactions
    frame = sample.table_view.column_accessor.table.frame
    # Rows dropped for a missing value in an unselected input must stay dropped.
    conditions = [
        FilterCondition(name, "is present")
        for name in (sample.input_names if config.drop_incomplete else ())
        if name not in selected_names and frame[name].hasnans
    ]
    if not isinstance(interactions, bool):
        interactions = filter_names(interactions) or False
    return {
        "features": tuple(selected_names),
        "degrees": {name: config.degrees[name] for name in filter_names(tuple(config.degrees))},
        "interactions": interactions,
        "logs": filter_names(config.logs),
        "splines": filter_names(config.splines),
        "penalty_factors": remove_unknown_terms(path.terms, config).penalty_factors,
        "bounds": remove_unknown_terms(path.terms, config).bounds,
        "where": (*config.where, *conditions),
    }
