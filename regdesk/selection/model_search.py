"""The model search: validates every candidate, then repeats the search inside the folds."""

import numpy as np

from regdesk.common.formatting import format_count
from regdesk.common.progress import report_progress, track_stage
from regdesk.config.fit_config import FitConfig
from regdesk.config.stages import TermConfig
from regdesk.core.arrays import Array
from regdesk.core.path_fitter import PathFitter
from regdesk.core.validation.path_scoring import ScoredPath
from regdesk.core.validation.predictions import compute_paired_standard_error
from regdesk.features.penalty_factors import remove_unknown_terms
from regdesk.pipeline.design import ModelDesign, build_design
from regdesk.pipeline.selection_candidates import SelectionCandidates, build_selection_step
from regdesk.pipeline.selection_result import SelectionResult
from regdesk.pipeline.validated_path import (
    ValidatedPath,
    fit_validated_path,
    translate_separation_error,
)
from regdesk.selection.inner_folds import build_inner_problem
from regdesk.selection.low_variance_products import compute_low_variance_factors
from regdesk.selection.optimism import (
    CandidateFit,
    CandidateIndex,
    estimate_optimism,
    find_minimum_error,
)
from regdesk.selection.search_space import build_search_space

MAX_NESTED_OPERATION_COUNT = 5e10  # for all nested searches together
STANDARD_ERROR_THRESHOLD = 1.5  # paired, against plain ridge
LAMBDA_STRIDE = 3  # a nested search tries every third λ
LAMBDA_BATCH_SIZE = 6
EARLY_STOPPING_ERROR_RATIO = 1.05
SPARSE_ENTRY_COST = 3000  # the dense operations that take as long as one stored entry's path
NEWTON_COST_RATIO = 15  # to a quadratic loss


def search_models(design: ModelDesign, config: FitConfig) -> SelectionCandidates:
    search_space = build_search_space(design, config)
    designs = {TermConfig.from_config(config): design}
    paths, steps = list[ValidatedPath](), []
    for index, (label, overrides) in enumerate(search_space.config_overrides_by_label.items()):
        report_progress(0.5 * index / len(search_space.config_overrides_by_label))
        candidate_config = config.replace_fields(**overrides)
        term_config = TermConfig.from_config(candidate_config)
        with track_stage("Fitting a candidate"):
            if term_config not in designs:
                designs[term_config] = build_design(design.sample, term_config, config, True)
            candidate = designs[term_config]
            factors = remove_unknown_terms(candidate.terms, candidate_config).penalty_factors
            factors |= compute_low_variance_factors(candidate, candidate_config.interaction_factor)
            penalty_config = candidate_config.replace_fields(penalty_factors=factors)
            paths.append(fit_validated_path(candidate, penalty_config))
        overrides = overrides | {"penalty_factors": factors}
        steps.append(build_selection_step(label, paths[-1], overrides))

    fold_count = len(design.problem.splits.validation_partitions)
    affordable_count = MAX_NESTED_OPERATION_COUNT // sum(map(_estimate_operation_count, paths))
    repeat_count = int(np.clip(affordable_count, 1, fold_count))
    nested_winners = {}
    for index, fold_index in enumerate(range(fold_count - repeat_count, fold_count)):
        report_progress(0.5 + 0.5 * index / repeat_count)
        with track_stage("Repeating the search"):
            nested_winners[fold_index] = _find_nested_winner(fold_index, paths, config)
    winner = _find_winner([CandidateFit(path.fitter, path.path_fits) for path in paths])

    is_complete = repeat_count == fold_count
    scope = (
        "each fold" if is_complete else f"{repeat_count} of the {format_count(fold_count, 'fold')}"
    )
    selection = SelectionResult(
        "auto",
        steps,
        best_step_index=winner.step_index,
        selected_step_index=winner.step_index,
        validation_note=(
            f"The whole search was repeated inside {scope} and scored on held-out rows; what the "
            "winner had gained by being selected is added to every error."
        ),
        validation_method=f"search repeated inside {'each' if is_complete else repeat_count}",
        optimism=estimate_optimism(paths.__getitem__, winner, nested_winners),
        notices=search_space.notices,
    )
    return SelectionCandidates(selection, paths.__getitem__)


def _find_winner(candidates: list[CandidateFit]) -> CandidateIndex:
    """Return the least error if it is significantly below plain ridge, the first candidate."""
    best = find_minimum_error([candidate.fits.cv_mean for candidate in candidates])
    ridge = CandidateIndex(0, candidates[0].fits.min_error_index)
    best_predictions = candidates[best.step_index].predict_out_of_fold(best.lambda_index)
    ridge_predictions = candidates[0].predict_out_of_fold(ridge.lambda_index)
    improvement = best_predictions.compute_weighted_mean(
        ridge_predictions.row_errors - best_predictions.row_errors
    )
    standard_error = compute_paired_standard_error(
        best_predictions, ridge_predictions, len(best_predictions.target)
    )
    return best if improvement > STANDARD_ERROR_THRESHOLD * standard_error else ridge


def _find_nested_winner(
    fold_index: int, paths: list[ValidatedPath], config: FitConfig
) -> CandidateIndex:
    """Return the candidate and λ selected from a fold's training rows alone.

    If those are too few to form inner folds, return plain ridge at its largest λ.
    """
    inner_problems = {
        design: build_inner_problem(design, config, fold_index)
        for design in dict.fromkeys(path.design for path in paths)
    }
    if not len(inner_problems[paths[0].design].splits.validation_partitions):
        return CandidateIndex(0, 0)
    stride = 1 if config.lambdas else LAMBDA_STRIDE
    candidates = []
    for path in paths:
        fitter = PathFitter(inner_problems[path.design], path.fitter.penalty)
        training_fraction = path.design.problem.training_fractions[fold_index]
        with translate_separation_error(path.design):
            lambdas = path.path_fits.lambdas[::stride] * training_fraction
            candidates.append(CandidateFit(fitter, _fit_with_early_stopping(fitter, lambdas)))
    winner = _find_winner(candidates)
    return CandidateIndex(winner.step_index, winner.lambda_index * stride)


def _fit_with_early_stopping(fitter: PathFitter, lambdas: Array) -> ScoredPath:
    """Fit decreasing `lambdas` until the error rises, since the smallest are by far the slowest."""
    fits = fitter.fit_path(lambdas[: 2 * LAMBDA_BATCH_SIZE])
    for start in range(2 * LAMBDA_BATCH_SIZE, len(lambdas), LAMBDA_BATCH_SIZE):
        if fits.cv_mean[-1] > EARLY_STOPPING_ERROR_RATIO * fits.cv_mean.min():
            break
        batch = lambdas[start : start + LAMBDA_BATCH_SIZE]
        fits = fits.merge_path(fitter.fit_path(batch, warm_start_path=fits))
    return fits


def _estimate_operation_count(path: ValidatedPath) -> float:
    data, family = path.design.problem.training_data, path.design.problem.family
    if path.design.problem.is_sparse:
        entry_count = data.row_count * data.design_matrix.entries_per_row * family.output_count
        return entry_count * SPARSE_ENTRY_COST * (1 if family.is_quadratic else NEWTON_COST_RATIO)
    coefficient_count = data.term_count * family.output_count
    rank = min(data.row_count, coefficient_count)
    operation_count = coefficient_count * rank * (data.row_count + 20 * rank)
    return operation_count * (1 if family.is_quadratic else NEWTON_COST_RATIO)
