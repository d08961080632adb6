"""Standard errors of θ, and the definitions that all intervals share."""

from typing import NamedTuple

import numpy as np

from regdesk.analysis.evaluation import compute_training_residuals
from regdesk.common.errors import UserError
from regdesk.common.formatting import format_number
from regdesk.core.arrays import Array, IndexArray
from regdesk.core.validation.dispersion import DispersionEstimate
from regdesk.pipeline.model_fit import ModelFit

DEFAULT_CONFIDENCE_LEVEL = 0.9
MIN_CLUSTER_COUNT = 10


class ResamplingClusters(NamedTuple):
    """The independent units: rows, groups, or spans of time."""

    cluster_ids: IndexArray  # by training row, from 0
    cluster_count: int
    description: str


def get_resampling_clusters(result: ModelFit) -> ResamplingClusters:
    problem, sample = result.design.problem, result.design.sample
    if problem.cluster_ids is None:
        cluster_ids, description = np.arange(problem.training_data.row_count), "rows"
    elif sample.groups:
        cluster_ids, description = problem.cluster_ids, f"{sample.groups.name} groups"
    else:
        cluster_ids, description = problem.cluster_ids, f"spans of {sample.time_column}"
    cluster_count = int(cluster_ids.max()) + 1
    if cluster_count < MIN_CLUSTER_COUNT:
        raise UserError(
            f"Estimating the uncertainty of θ needs at least {MIN_CLUSTER_COUNT} {description}; "
            f"got {cluster_count}.",
            code="too_few_clusters",
            cluster_count=cluster_count,
            min_cluster_count=MIN_CLUSTER_COUNT,
            description=description,
        )
    return ResamplingClusters(cluster_ids, cluster_count, description)


def compute_percentile_interval(samples: Array, level: float = DEFAULT_CONFIDENCE_LEVEL) -> Array:
    """Return the bounds (2, …) of the central fraction `level` of `samples` (B, …)."""
    tail = compute_tail_probability(level)
    return np.quantile(samples, [tail, 1 - tail], axis=0, method="weibull")


class CoefficientStandardErrors(NamedTuple):
    intercepts: Array  # (C,)
    slopes: Array  # (C, terms); NaN where θ is not identifiable
    method: str


def compute_coefficient_standard_errors(result: ModelFit) -> CoefficientStandardErrors:
    """Return classical standard errors, or sandwich estimates for weighted or clustered rows.

    The dispersion is estimated where the family leaves it free, and for counts that vary more
    than the family expects. Otherwise it is 1.
    """
    family = result.target.family
    if not family.predicts_mean:
        raise UserError(
            f"A {family.name} model has no classical standard errors. Use the bootstrap instead.",
            code="standard_errors_unsupported",
        )
    if result.lam:
        raise UserError(
            f"Standard errors need λ = 0, since a penalty biases θ; got λ = {result.lam:.4g}. "
            "Use the bootstrap instead.",
            code="standard_errors_penalized",
            lam=result.lam,
        )
    clusters, training_data = get_resampling_clusters(result), result.design.problem.training_data
    row_count, cluster_count = training_data.row_count, clusters.cluster_count
    has_frequency_weights = result.design.sample.has_frequency_weights
    term_count = 0 if family.is_classifier else round(result.effective_term_count)
    observation_count = training_data.row_weights.sum() if has_frequency_weights else row_count
    degrees_of_freedom = observation_count - term_count - 1
    if degrees_of_freedom < 1:
        raise UserError(
            f"Standard errors need more rows than terms, counting the intercept; got {row_count:,} "
            f"rows and {term_count + 1:,} independent terms.",
            code="no_degrees_of_freedom",
            row_count=row_count,
            term_count=term_count + 1,
        )
    has_importance_weights = (
        training_data.explicit_weights is not None and not has_frequency_weights
    )
    is_robust = has_importance_weights or cluster_count < row_count
    variances = result.fitter.influence.compute_coefficient_variances(
        result.split_fits.coefficients[0, -1], clusters.cluster_ids if is_robust else None
    )
    method = f"sandwich, by {clusters.description}" if is_robust else "classical"
    if is_robust:
        variances *= (
            cluster_count / (cluster_count - 1) * (observation_count - 1) / degrees_of_freedom
        )
    elif not family.is_classifier:
        dispersion = DispersionEstimate.from_residuals(
            compute_training_residuals(result),
            training_data.row_weights,
            observation_count / degrees_of_freedom,
        )
        if family.has_free_dispersion:
            variances *= dispersion.value
        elif dispersion.is_above_one:
            variances *= dispersion.value
            method = f"classical, scaled for a dispersion of {format_number(dispersion.value)}"
    if len(collinear_indices := result.fitter.find_collinear_terms()):
        variances[:, np.append(0, collinear_indices + 1)] = np.nan
    errors = np.sqrt(np.where(variances > 0, variances, np.nan))
    return CoefficientStandardErrors(
        errors[:, 0],
        errors[:, result.validated_path.term_indices + 1],
        method + format_selection_caveat(result),
    )


def compute_tail_probability(level: float) -> float:
    if not 0 < level < 1:
        raise UserError(
            f"`level` must be between 0 and 1, like 0.9; got {level}.",
            code="invalid_confidence_level",
            option_names=["level"],
            level=level,
        )
    return (1 - level) / 2


def format_selection_caveat(result: ModelFit) -> str:
    return ", taking the selected terms as given" if result.validated_path.selection else ""
