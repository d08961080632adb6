"""Intervals of θ that are free of the penalty's shrinkage.

They come from a bootstrap at λ = 0 or, where that has no stable answer, from a debiased ridge fit.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, stdtrit

from regdesk.analysis.uncertainty import (
    DEFAULT_CONFIDENCE_LEVEL,
    ResamplingClusters,
    compute_percentile_interval,
    compute_tail_probability,
    format_selection_caveat,
    get_resampling_clusters,
)
from regdesk.common.errors import UserError
from regdesk.common.progress import track_stage
from regdesk.core.arrays import Array, BoolArray
from regdesk.core.path_fitter import PathFitter, SeparationError
from regdesk.core.penalty import Penalty
from regdesk.core.ridge_posterior import DebiasedSlopes, RidgePosterior
from regdesk.core.validation.bootstrap import bootstrap_coefficients
from regdesk.pipeline.model_fit import ModelFit

DEFAULT_RESAMPLE_COUNT = 200
MIN_RESAMPLE_COUNT = 20
# Requirements of the bootstrap at λ = 0.
MIN_ROWS_PER_TERM = 4
MIN_RAREST_CLASS_ROWS_PER_TERM = 15  # with fewer, maximum likelihood overstates θ
MIN_VALID_RESAMPLE_FRACTION = 0.99  # with a finite fit in which every term varies


@dataclass(frozen=True, eq=False)
class BootstrapSamples:
    slope_distribution: Array | DebiasedSlopes  # samples (B, C, n), or their center and scale
    nonzero_fractions: Array  # (C, n), at the model's own λ
    unit_count: int  # of independent observations
    method: str

    def compute_intervals(self, result: ModelFit, level: float = DEFAULT_CONFIDENCE_LEVEL) -> Array:
        """Return the bounds (2, C, terms) of the true values of `result.slopes`."""
        t_quantile = stdtrit(self.unit_count - 1, 1 - compute_tail_probability(level))
        if isinstance(self.slope_distribution, DebiasedSlopes):
            estimates, errors, _ = self.slope_distribution
            bounds = np.array([estimates - t_quantile * errors, estimates + t_quantile * errors])
        else:
            # Plain percentiles are too narrow when the units are few.
            normal_quantile = t_quantile * np.sqrt(self.unit_count / (self.unit_count - 1))
            expanded_level = min(2 * ndtr(normal_quantile) - 1, 1 - 1e-12)
            bounds = compute_percentile_interval(self.slope_distribution, expanded_level)
        return bounds[..., result.validated_path.term_indices]

    def get_nonzero_fractions(self, result: ModelFit) -> Array:
        """Return the fraction of resamples in which each slope is not zero (C, terms)."""
        return self.nonzero_fractions[:, result.validated_path.term_indices]


class ModelSamples(NamedTuple):
    """Refitted models, for the range of a prediction."""

    coefficients: Array  # (B, C, n + 1), each like `ModelFit.coefficients`
    method: str


class _Resampler(NamedTuple):
    result: ModelFit
    clusters: ResamplingClusters
    resample_count: int

    @property
    def resamples_counts(self) -> bool:
        design = self.result.design
        return design.sample.has_frequency_weights and design.problem.cluster_ids is None

    @property
    def unit_count(self) -> int:
        if self.resamples_counts:
            return round(self.result.design.problem.training_data.row_weights.sum())
        return self.clusters.cluster_count

    def describe_samples(self, samples: Array, condition: str) -> str:
        unit_name = "the counts" if self.resamples_counts else self.clusters.description
        count_text = f"{self.resample_count:,}"
        if len(samples) < self.resample_count:
            count_text = f"{len(samples):,} of {count_text}"
        return f"percentiles of {count_text} resamples of {unit_name}, {condition}"

    def refit_resamples(self, fitter: PathFitter, lam: float, start: Array) -> Array:
        cluster_ids = None if self.resamples_counts else self.clusters.cluster_ids
        seed = self.result.config.seed
        return bootstrap_coefficients(fitter, lam, start, cluster_ids, self.resample_count, seed)


def compute_bootstrap_samples(
    result: ModelFit, resample_count: int = DEFAULT_RESAMPLE_COUNT
) -> BootstrapSamples:
    if resample_count < MIN_RESAMPLE_COUNT:
        raise UserError(
            f"`resamples` must be at least {MIN_RESAMPLE_COUNT}; got {resample_count}.",
            code="too_few_resamples",
            option_names=["resamples"],
            resample_count=resample_count,
        )
    resampler = _Resampler(result, get_resampling_clusters(result), resample_count)
    ridge_fitter, slopes = (
        _create_ridge_fitter(result),
        result.split_fits.coefficients[0, -1, :, 1:],
    )
    has_redundant_levels = (
        result.design.reference_term_mask & ridge_fitter.penalty.penalized_mask
    ).any()
    posterior = RidgePosterior(ridge_fitter, result.design.sample.has_frequency_weights)
    distribution: Array | DebiasedSlopes
    with track_stage("Bootstrapping"):
        nonzero_fractions = _compute_nonzero_fractions(resampler)
        is_identifiable = _find_identifiable_terms(result)
        # No data determine a common shift of a category's levels, so intervals take the model's.
        level_shifts = np.zeros_like(slopes)
        if has_redundant_levels:
            level_shifts = (slopes - posterior.project_onto_row_space(slopes)) * is_identifiable
        samples = _bootstrap_unpenalized(resampler) if is_identifiable.all() else None
        if samples is not None:
            distribution = samples[..., 1:]
            if has_redundant_levels:
                distribution = posterior.project_onto_row_space(distribution) + level_shifts
            method = resampler.describe_samples(samples, "without the penalty")
        else:
            debiased = posterior.compute_debiased_slopes(is_identifiable)
            distribution = debiased._replace(estimates=debiased.estimates + level_shifts)
            reason = "resamples have no stable fit at λ = 0"
            if result.design.problem.is_sparse:
                reason = "the levels are too many to resample"
            method = f"from a debiased ridge fit, since {reason}"
            if not debiased.is_exact:
                method += ", treating large categories and classes as uncorrelated"
    method += format_selection_caveat(result)
    return BootstrapSamples(distribution, nonzero_fractions, resampler.unit_count, method)


def compute_model_samples(result: ModelFit) -> ModelSamples:
    """Refit resamples at λ = 0 or, where that has no stable answer, at the model's own λ."""
    resampler = _Resampler(result, get_resampling_clusters(result), DEFAULT_RESAMPLE_COUNT)
    with track_stage("Bootstrapping"):
        is_identifiable = _find_identifiable_terms(result).all()
        samples = _bootstrap_unpenalized(resampler) if is_identifiable else None
        condition = "without the penalty"
        if samples is None:
            samples, condition = _bootstrap_penalized(resampler), "at this λ"
    method = resampler.describe_samples(samples, condition) + format_selection_caveat(result)
    return ModelSamples(samples, method)


def _create_ridge_fitter(result: ModelFit) -> PathFitter:
    """Return a fitter with the same ridge penalty on each scaled term that `result` may use."""
    factors = np.where(result.fitter.penalty.excluded_mask, np.inf, 1.0)
    return PathFitter(replace(result.design.problem, is_standardized=True), Penalty(factors))


def _find_identifiable_terms(result: ModelFit) -> BoolArray:
    """Return the terms (n,) that the data determine once the reference levels are fixed."""
    terms = result.design.terms
    if result.design.problem.is_wide and not result.validated_path.selection:
        return np.zeros(len(terms), dtype=bool)
    indices = result.fitter.unpenalized_fitter.find_collinear_terms().tolist()
    collinear_columns = {terms[index].column_names for index in indices}
    is_identifiable = np.array(
        [not (term.is_reference and term.column_names in collinear_columns) for term in terms]
    )
    is_identifiable[indices] = False
    return is_identifiable


def _bootstrap_unpenalized(resampler: _Resampler) -> Array | None:
    """Return θ (B, C, n + 1) at λ = 0, or None if the rows do not determine it reliably."""
    fitter, problem = resampler.result.fitter.unpenalized_fitter, resampler.result.design.problem
    data, is_varying = (
        problem.training_data,
        problem.compute_usable_term_std(fitter.penalty)[-1] > 0,
    )
    has_frequency_weights = resampler.result.design.sample.has_frequency_weights
    counts = data.row_weights if has_frequency_weights else np.ones(data.row_count)
    if problem.family.is_classifier:
        rarest_class_count = np.bincount(data.target.astype(np.intp), counts).min()
        max_term_count = rarest_class_count / MIN_RAREST_CLASS_ROWS_PER_TERM
    else:
        max_term_count = counts.sum() / MIN_ROWS_PER_TERM
    if is_varying.sum() > max_term_count or problem.is_sparse:
        return None
    try:
        solution = PathFitter(problem.select_final_split(), fitter.penalty).solve_path(np.zeros(1))
    except SeparationError:
        return None
    samples = resampler.refit_resamples(fitter, 0.0, solution.coefficients[0, 0])
    samples = samples[samples[..., 1:][..., is_varying].any(axis=1).all(axis=1)]
    is_reliable = len(samples) >= MIN_VALID_RESAMPLE_FRACTION * resampler.resample_count
    return samples if is_reliable else None


def _compute_nonzero_fractions(resampler: _Resampler) -> Array:
    if resampler.result.fitter.penalty.is_smooth:
        return (resampler.result.split_fits.coefficients[0, -1, :, 1:] != 0).astype(float)
    return (_bootstrap_penalized(resampler)[..., 1:] != 0).mean(axis=0)


def _bootstrap_penalized(resampler: _Resampler) -> Array:
    """Return θ (B, C, n + 1) at the model's own λ."""
    result = resampler.result
    coefficients = result.split_fits.coefficients[0, -1]
    samples = resampler.refit_resamples(result.fitter, result.lam, coefficients)
    if len(samples) < resampler.resample_count / 2:
        remedy, requirement = "get more rows", "a finite fit"
        if result.target.family.is_classifier:
            remedy, requirement = f"{remedy} of the rarest class", f"every class and {requirement}"
        raise UserError(
            f"Only {len(samples)} of {resampler.resample_count} resamples have {requirement}, "
            f"which is too few for a bootstrap. Raise λ, or {remedy}.",
            code="too_few_valid_resamples",
            valid_count=len(samples),
            resample_count=resampler.resample_count,
        )
    return samples
