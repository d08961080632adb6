"""Inference about θ from a weak ridge penalty, read as a normal prior, where λ = 0 has no answer.

In the normal approximation, the ridge estimate of a term is Rⱼ·θⱼ plus noise and leakage from the
other terms, with 0 < Rⱼ < 1. Dividing by Rⱼ gives its posterior under a flat prior, while the
others keep theirs.
"""

from typing import NamedTuple

import numpy as np

from regdesk.core.arrays import Array, BoolArray, compute_safe_reciprocal
from regdesk.core.path_fitter import PathFitter
from regdesk.core.posterior_moments import (
    PosteriorMoments,
    compute_prior_precisions,
    create_moment_source,
)

# The prior is wider than the one that predicts best, which understates the leakage.
CROSS_VALIDATED_LAMBDA_FRACTION = 0.25
# Bounds on λ per unit of row weight. The upper one is per term: even if validation finds no
# signal, the prior lets the terms together explain more than the noise does.
MAX_LAMBDA_PER_TERM = 0.25
MIN_CLASSIFIER_LAMBDA = 0.0025  # a prior standard deviation of 20 in the log-odds


class DebiasedSlopes(NamedTuple):
    estimates: Array  # (C, n)
    standard_errors: Array  # (C, n)
    is_exact: bool  # whether the Hessian was inverted without approximation


class RidgePosterior:
    def __init__(self, fitter: PathFitter, has_frequency_weights: bool) -> None:
        """`fitter` must put a ridge penalty on every term that it uses."""
        self._fitter, self._has_frequency_weights = fitter, has_frequency_weights
        self._source = create_moment_source(fitter)
        self.project_onto_row_space = self._source.project_onto_row_space

    def compute_debiased_slopes(self, is_identifiable: BoolArray) -> DebiasedSlopes:
        """Return each term's estimate without its own shrinkage.

        Terms in `is_identifiable` (n,) are measured within the row space, so that the common shift
        of a category's levels adds no uncertainty. The others keep the prior's full variance.
        """
        lam, coefficients = self._fit_prior()
        has_counts = self._has_frequency_weights and self._fitter.problem.cluster_ids is None
        moments = self._source.compute_moments(lam, coefficients, has_counts)
        slopes, reductions = coefficients[:, 1:], moments.variance_reductions
        prior_variances = compute_safe_reciprocal(lam * compute_prior_precisions(self._fitter))
        if is_identifiable.any():
            row_space_variances = self._source.compute_row_space_variances()
            prior_variances[is_identifiable] = row_space_variances[is_identifiable] / lam
        if len(slopes) > 1:
            prior_variances *= 1 - 1 / len(slopes)  # θ sums to zero over the classes
        retained_fractions = (reductions * compute_safe_reciprocal(prior_variances)).clip(0, 1)
        dispersion = self._estimate_dispersion(lam, coefficients, moments)
        variances = dispersion * reductions.clip(0) * (1 - retained_fractions)
        # Clusters, weights and uneven noise can make the sampling variance exceed the model's.
        variances += (moments.sampling_variances - dispersion * moments.model_variances).clip(0)
        scales = compute_safe_reciprocal(retained_fractions)
        return DebiasedSlopes(slopes * scales, np.sqrt(variances) * scales, moments.is_exact)

    def _fit_prior(self) -> tuple[float, Array]:
        """Return the prior's λ, and the θ (C, n + 1) that it gives."""
        fitter, problem = self._fitter, self._fitter.problem
        path, row_weights = fitter.fit_default_path(), problem.training_data.row_weights
        unit_weight = 1.0 if self._has_frequency_weights else float(row_weights.mean())
        term_count = max(1, int(np.count_nonzero(compute_prior_precisions(fitter))))
        lam = min(
            CROSS_VALIDATED_LAMBDA_FRACTION * float(path.lambdas[path.min_error_index]),
            MAX_LAMBDA_PER_TERM * term_count * unit_weight * problem.typical_curvature,
        )
        if problem.family.is_classifier:
            lam = max(lam, MIN_CLASSIFIER_LAMBDA * unit_weight)
        return lam, fitter.fit_path(np.array([lam]), path).coefficients[0, -1]

    def _estimate_dispersion(
        self, lam: float, coefficients: Array, moments: PosteriorMoments
    ) -> float:
        """Return the noise variance of a row of weight 1."""
        problem, data = self._fitter.problem, self._fitter.problem.training_data
        count = data.row_weights.sum() if self._has_frequency_weights else data.row_count
        if not problem.family.is_quadratic:
            # With many terms per row, estimates vary more than the Hessian implies.
            term_count = 0 if problem.is_wide else moments.trace
            # The gradients' variance over the curvature is the dispersion, whatever the family.
            dispersion = moments.gradient_ratio
            if problem.family.is_classifier:
                dispersion = data.row_weights.sum() / count
            return float(dispersion * (1 + term_count / count))
        residuals = data.target - data.all_rows.compute_linear_predictor(coefficients[0])
        penalty = 2 * lam * problem.compute_penalty_value(self._fitter.penalty, coefficients)
        residual_sum = residuals**2 @ data.row_weights
        dispersion = (residual_sum + penalty) / (count - 1)
        if count > moments.parameter_count:
            # That estimate is too low if the prior is too wide, unlike one from the residuals.
            degrees_of_freedom = count - 2 * moments.trace + moments.squared_trace
            dispersion = max(dispersion, residual_sum / degrees_of_freedom)
        return float(dispersion)
